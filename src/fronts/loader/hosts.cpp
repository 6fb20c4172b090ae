#include "fronts/loader/hosts.h"

#include <pthread.h>
#include <ridge/threads.h>
#include <unistd.h>

#include <atomic>

#include "python_source.h"

namespace ridge::loader {
namespace {

// Whoever has loaded us has loaded the core.
#define RIDGE_FROM_CORE(name) reinterpret_cast<decltype(&(name))>(Object(RIDGE_CORE).find(#name))

// LLVM's and Intel's runtimes have GNU's entry too.
struct OpenMp {
  void (*parallel)(void (*work)(void*), void* argument, unsigned threads, unsigned flags);
  int (*in_parallel)(), (*max_threads)(), (*team_size)(), (*own_number)();
};
constinit std::array<OpenMp, 8> runtimes{};
constinit std::atomic<std::size_t> runtime_count = 0;
constinit std::atomic<const OpenMp*> latest = nullptr;
constinit std::atomic<decltype(&ridgeblas_lend_threads)> lend = nullptr;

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

template <class Function>
Function* global(const char* name) {
  return reinterpret_cast<Function*>(Object("").find(name));
}

// Python calls it on its main thread, between two statements. These functions are in its stable
// ABI.
int run_python_source(void*) {
  constexpr int kFileInput = 257;
  const auto release = global<void(void*)>("Py_DecRef");
  void* const code = global<void*(const char*, const char*, int)>("Py_CompileString")(
      kThreadpoolctlSource, "<ridgeblas>", kFileInput);
  if (code != nullptr)
    release(global<void*(const char*, void*)>("PyImport_ExecCodeModule")("_ridgeblas_threadpoolctl",
                                                                         code));
  release(code);
  global<void()>("PyErr_Clear")();
  return 0;
}

}  // namespace

bool opens_region(std::string_view symbol) {
  return symbol == "GOMP_parallel" || symbol == "__kmpc_fork_call";
}

void borrow_threads(const Object& runtime) {
  const auto number = [&](const char* name) {
    return reinterpret_cast<int (*)()>(runtime.own(name));
  };
  const OpenMp found{reinterpret_cast<decltype(OpenMp::parallel)>(runtime.own("GOMP_parallel")),
                     number("omp_in_parallel"), number("omp_get_max_threads"),
                     number("omp_get_num_threads"), number("omp_get_thread_num")};
  lend = RIDGE_FROM_CORE(ridgeblas_lend_threads);
  if (!found.parallel || !found.in_parallel || !found.max_threads || !found.team_size ||
      !found.own_number || !lend)
    return;
  const std::size_t place = runtime_count++;
  // GNU's runtime hangs in the child of a fork, so there we go back to our own threads.
  if (place >= runtimes.size() ||
      pthread_atfork(nullptr, nullptr, [] { lend.load()(nullptr); }) != 0)
    return;
  if (!runtime.is_program()) dlopen(runtime.map()->l_name, RTLD_LAZY | RTLD_NOLOAD);  // For good.
  latest = &(runtimes[place] = found);
  lend.load()(run_on_openmp);
}

bool limits_threads(std::string_view symbol) {
  return symbol == "openblas_set_num_threads" || symbol == "MKL_Set_Num_Threads" ||
         symbol == "MKL_Set_Num_Threads_Local";
}

void limit_threads(std::string_view symbol, int count) {
  // Some programs call these around every product, and a look-up takes the loader's lock.
  static const auto set = RIDGE_FROM_CORE(ridgeblas_set_num_threads);
  static const auto set_local = RIDGE_FROM_CORE(ridgeblas_set_num_threads_local);
  if (set != nullptr) symbol.ends_with("Local") ? void(set_local(count)) : set(count);
}

void introduce_to_python() {
  static constinit std::atomic_flag is_done;
  const auto is_running = global<int()>("Py_IsInitialized");
  const auto call_later = global<int(int (*)(void*), void*)>("Py_AddPendingCall");
  if (is_running != nullptr && call_later != nullptr && is_running() != 0 &&
      !is_done.test_and_set()) {
    // Only the main thread makes pending calls, and it may be waiting for this one.
    if (gettid() != getpid() && global<int()>("PyGILState_Check")() != 0) {
      const int state = global<int()>("PyGILState_Ensure")();
      run_python_source(nullptr);
      global<void(int)>("PyGILState_Release")(state);
    } else {
      call_later(run_python_source, nullptr);
    }
  }
}

}  // namespace ridge::loader
