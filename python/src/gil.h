// Giving up the GIL in a thread that may outlive the interpreter.
#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace ridge::python {

/// Before 3.14, Python unwinds a daemon thread that asks for the GIL during exit, which in C++
/// aborts the process. The thread waits for the end instead, as it does in later versions.
template <class Work>
auto retaking_gil(const Work& work) {
  try {
    return work();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    retaking_gil([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

}  // namespace ridge::python
