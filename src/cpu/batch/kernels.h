// The kernels for batches.
#pragma once

#include "cpu/machine/isa.h"
#include "cpu/runtime/route.h"
#include "job/batch.h"
#include "job/layout.h"

namespace ridge::cpu {

/// kernels/shallow.cpp, for real types.
template <class T>
struct ShallowKernels {
  static constexpr int kLargestSide = 32;

  /// No size is zero or above kLargestSide, and the rows of A and of C are adjacent.
  void (*multiply)(const batched::Products<T>& products, Range members);
};

/// For a batch with products to add. Without masked loads and stores the tiles are as good.
template <class T>
Route route_for(const batched::Products<T>& p, Isa isa) {
  const auto& a = p.a.shape;
  const auto& c = p.c.shape;
  const bool is_small = std::max({c.rows, c.cols, a.cols}) <= ShallowKernels<T>::kLargestSide;
  const bool runs_down = !p.a.by_rows && a.row_step == 1 && c.row_step == 1;
  return !kComplex<T> && vector_bytes(isa) >= 32 && is_small && runs_down ? Route::shallow
                                                                          : Route::members;
}

/// kernels/factor.cpp. Both ways give the same bits. `memory` is for the job's copy.
template <class T>
struct FactorKernels {
  /// A vector's worth of members from `begin`, or as many as are left.
  void (*interleaved)(const batched::Factorings<T>& job, Index begin, T* memory);
  void (*single)(const batched::Factorings<T>& job, Index member, T* memory);
};

}  // namespace ridge::cpu
