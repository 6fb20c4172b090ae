/* How many threads the CPU back end may use. Valid as C and as C++. */
#ifndef RIDGE_THREADS_H_
#define RIDGE_THREADS_H_

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/** The most threads that a call from this thread will use. */
int ridgeblas_get_num_threads(void);

/** Sets the limit for the process. Zero or less restores the default; above 1024 means 1024. */
void ridgeblas_set_num_threads(int threads);

/** Sets a limit for the calling thread alone, which overrides the process's; zero or less removes
 *  it. Returns the one it replaces, or 0 if there was none. */
int ridgeblas_set_num_threads_local(int threads);

/** Calls task(argument, i) for each i below count, on any threads and in any order, and returns
 * when all have returned. No task waits for another. Several threads may call it at once. */
typedef void (*ridgeblas_parallel_for)(int count, void (*task)(void* argument, int i),
                                       void* argument);

/** From now on, calls use the host's threads through `run`, and our own stay asleep. The limits
 * above still hold. Null goes back to our own. */
void ridgeblas_lend_threads(ridgeblas_parallel_for run);

/** The same with the threads of the OpenMP runtime that a loaded library is, or needs. `library` is
 * its path or SONAME, or "" for the program. Returns 0, and changes nothing, if there is none. */
int ridgeblas_lend_openmp(const char* library);

/** Such as "0.2.0". */
const char* ridgeblas_get_version(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
