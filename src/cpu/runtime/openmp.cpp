// An OpenMP runtime's threads in place of our workers. It is found by name, and never linked.
#include <dlfcn.h>
#include <pthread.h>
#include <ridge/threads.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace {

// LLVM's and Intel's runtimes have GNU's entry too.
struct OpenMp {
  void (*parallel)(void (*work)(void*), void* argument, unsigned threads, unsigned flags);
  int (*in_parallel)(), (*max_threads)(), (*team_size)(), (*own_number)();
};
constinit std::array<OpenMp, 8> runtimes{};
constinit std::atomic<std::size_t> runtime_count = 0;
constinit std::atomic<const OpenMp*> latest = nullptr;

void run_on_openmp(int count, void (*task)(void*, int), void* argument) {
  struct Team {
    const OpenMp& runtime;
    int count;
    void (*task)(void*, int);
    void* argument;
  } team{*latest, count, task, argument};
  if (team.runtime.in_parallel() != 0) {
    for (int i = 0; i < count; ++i) task(argument, i);
    return;
  }
  const auto work = [](void* erased) {
    const Team& own = *static_cast<const Team*>(erased);
    for (int i = own.runtime.own_number(); i < own.count; i += own.runtime.team_size())
      own.task(own.argument, i);
  };
  // For a team smaller than the host's, GNU's runtime would end threads and then start them again.
  team.runtime.parallel(work, &team, std::max(count, team.runtime.max_threads()), 0);
}

}  // namespace

int ridgeblas_lend_openmp(const char* library) {
  // It stays open for good.
  void* const handle = library == nullptr
                           ? nullptr
                           : dlopen(library[0] != 0 ? library : nullptr, RTLD_LAZY | RTLD_NOLOAD);
  const auto find = [&](const char* name) {
    return handle != nullptr ? dlsym(handle, name) : nullptr;
  };
  const auto number = [&](const char* name) { return reinterpret_cast<int (*)()>(find(name)); };
  const OpenMp found{reinterpret_cast<decltype(OpenMp::parallel)>(find("GOMP_parallel")),
                     number("omp_in_parallel"), number("omp_get_max_threads"),
                     number("omp_get_num_threads"), number("omp_get_thread_num")};
  dlerror();  // Our failed look-ups are not for the program to find.
  if (!found.parallel || !found.in_parallel || !found.max_threads || !found.team_size ||
      !found.own_number)
    return 0;
  if (const OpenMp* const last = latest; last == nullptr || last->parallel != found.parallel) {
    const std::size_t place = runtime_count++;
    // GNU's runtime hangs in the child of a fork, so there we go back to our own threads.
    if (place >= runtimes.size() ||
        pthread_atfork(nullptr, nullptr, [] { ridgeblas_lend_threads(nullptr); }) != 0)
      return 0;
    latest = &(runtimes[place] = found);
  }
  ridgeblas_lend_threads(run_on_openmp);
  return 1;
}
