// What the tiles on weights in panels share.
#pragma once

#include "cpu/mixed/weights.h"
#include "cpu/simd/codes.h"

RIDGE_BEGIN_KERNELS

using mixed::kBlock;

static_assert(kPair == panel_width(kIsa));

/// Where each of a tile's panels starts.
template <int kPanels>
struct Starts {
  RIDGE_INLINE Starts(const std::byte* first, Index step, Index count) {
    RIDGE_UNROLL
    for (int i = 0; i < kPanels; ++i) of[i] = first + std::min<Index>(i, count - 1) * step;
  }

  template <Index kBytes>
  RIDGE_INLINE void fetch(Index offset) const {
    RIDGE_UNROLL
    for (const std::byte* start : of) {
      RIDGE_UNROLL
      for (Index line = 0; line < kBytes; line += kLineBytes) prefetch_to_l2(start, offset + line);
    }
  }

  const std::byte* of[kPanels];
};

/// Calls visit(j, v, address) for each vector of a tile's sums.
template <int kCols, int kVectors, class Visit>
RIDGE_INLINE void for_each_sum(const PackedTile& tile, const Visit& visit) {
  float* column = tile.sums;
  RIDGE_UNROLL
  for (int j = 0; j < kCols; ++j, column = stepped(column, tile.sum_step)) {
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) visit(j, v, column + Index{v} * kWide);
  }
}

RIDGE_END_KERNELS
