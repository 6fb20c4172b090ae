// The kernels for batches.
#pragma once

#include "batch/jobs.h"
#include "cpu/layout.h"

namespace ridge::cpu {

/// kernels/shallow.cpp, for real types.
template <class T>
struct ShallowKernels {
  static constexpr int kLargestSide = 32;

  /// No size is zero or above kLargestSide. Returns false, with nothing done, if it has no kernel
  /// for their shape and layout.
  bool (*multiply)(const batched::Products<T>& products, Range members);
};

/// kernels/factor.cpp. Both ways give the same bits. `memory` is for the job's copy.
template <class T>
struct FactorKernels {
  Index lanes;
  /// `lanes` members from `begin`, or as many as are left.
  void (*interleaved)(const batched::Factorings<T>& job, Index begin, T* memory);
  void (*single)(const batched::Factorings<T>& job, Index member, T* memory);
};

}  // namespace ridge::cpu
