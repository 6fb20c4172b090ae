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

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
