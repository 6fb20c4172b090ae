#include "fronts/loader/hosts.h"

#include <ridge/threads.h>
#include <unistd.h>

#include <atomic>

#include "python_source.h"

namespace ridge::loader {
namespace {

// Whoever has loaded us has loaded the core.
#define RIDGE_FROM_CORE(name) reinterpret_cast<decltype(&(name))>(Object(RIDGE_CORE).find(#name))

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
  if (const auto lend = RIDGE_FROM_CORE(ridgeblas_lend_openmp); lend && runtime.map() != nullptr)
    lend(runtime.map()->l_name);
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
