// Ways into the core that spare a BLAS front the C++ API, whose views can take longer to pass than
// a small call takes.
#pragma once

#include <atomic>
#include <tuple>

#include "cpu/gemm.h"
#include "cpu/level1_kernels.h"
#include "cpu/level2.h"
#include "cpu/triangular.h"

namespace ridge::cpu {

/// For jobs in which neither alpha nor any size is zero.
template <class T>
struct Engines {
  template <class Job>
  using Engine = void (*)(const Context&, const Job&);

  Engine<VectorProduct<T>> multiply_vector;
  Engine<VectorSolve<T>> solve;
  Engine<Update<T>> update;
  Engine<Product<T>> multiply;
  Engine<SymmetricProduct<T>> multiply_symmetric;
  Engine<TriangularJob<T>> apply_triangle;
};

template <class T>
struct Shortcut {
  std::atomic<const MapKernels<T>*> map;
  std::atomic<const ReduceKernels<T>*> reduce;
  std::atomic<const Engines<T>*> engines;
};

struct Shortcuts {
  std::tuple<Shortcut<float>, Shortcut<double>, Shortcut<std::complex<float>>,
             Shortcut<std::complex<double>>>
      by_type;
};

}  // namespace ridge::cpu

namespace ridge::detail {

/// Fills them in, unless the front is of another `version` or the calls are being profiled. So the
/// tables and the jobs may change their layouts only together with the version.
RIDGE_API void open_shortcuts(cpu::Shortcuts& shortcuts, const char* version);

}  // namespace ridge::detail
