// The kernels for batches.
#pragma once

#include "batch/jobs.h"

namespace ridge::cpu {

/// kernels/factor.cpp. Both ways give the same bits. `memory` is for the job's copy.
template <class T>
struct FactorKernels {
  Index lanes;
  /// `lanes` members from `begin`, or as many as are left.
  void (*interleaved)(const batched::Factorings<T>& job, Index begin, T* memory);
  void (*single)(const batched::Factorings<T>& job, Index member, T* memory);
};

}  // namespace ridge::cpu
