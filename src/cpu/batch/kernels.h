// The kernels for batches.
#pragma once

#include "cpu/level3/plan.h"
#include "job/batch.h"
#include "job/layout.h"

namespace ridge::cpu {

/// For a batch with products to add. Small members go to the tiles together, where they lie.
template <class T>
Route route_for(const batched::Products<T>& p) {
  const auto& a = p.a.shape;
  const auto& c = p.c.shape;
  const bool is_small = std::max({c.rows, c.cols, a.cols}) <= kTiny;
  const bool runs_down = !p.a.by_rows && a.row_step == 1 && c.row_step == 1;
  return is_small && runs_down ? Route::shallow : Route::members;
}

/// kernels/factor.cpp. Both ways give the same bits. `memory` is for the job's copy.
template <class T>
struct FactorKernels {
  /// A vector's worth of members from `begin`, or as many as are left.
  void (*interleaved)(const batched::Factorings<T>& job, Index begin, T* memory);
  void (*single)(const batched::Factorings<T>& job, Index member, T* memory);
};

}  // namespace ridge::cpu
