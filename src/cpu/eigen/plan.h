// The sizes that fix the eigenproblems' bits. They were measured on Zen 3.
#pragma once

#include "cpu/lapack/plan.h"

namespace ridge::cpu {

/// Up to this order, updating a triangle at every step costs less than keeping a panel aside.
template <class T>
constexpr Index largest_fused_order() {
  return sizeof(T) == 4 ? 512 : sizeof(T) == 8 ? 352 : 224;
}
inline constexpr Index kReductionPanel = 24;

/// Into how many parts a pass of the bidiagonal reduction is cut. Each has sums of its own.
template <class T>
Index bidiagonal_pieces(Index rows, Index cols) {
  const auto most =
      static_cast<std::uint64_t>(std::min(rows * cols * kBytes<T> / (160 << 10), cols / 32));
  return static_cast<Index>(
      std::bit_floor(std::clamp<std::uint64_t>(most, 1, most_pieces(rows * cols * kBytes<T>))));
}

/// A tridiagonal matrix up to this order is not divided.
inline constexpr Index kLargestUndivided = 16;
/// A merge takes this many rows of the vectors at a time, and makes this many new columns.
inline constexpr Index kMergedRows = 512, kMergedCols = 240;

}  // namespace ridge::cpu
