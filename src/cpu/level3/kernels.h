// What level 3's kernel files offer. Kernels run on one thread and allocate nothing.
#pragma once

#include "cpu/level1/kernels.h"

namespace ridge::cpu {

/// A tile this deep fetches its own part of C, one column in each of as many turns: a burst of
/// misses would stall the loads of A. A shallower one has a single turn.
inline constexpr Index kDeep = 96;

/// How A's rows are laid out, as in Panels. A height of zero means a plain matrix.
struct Tiling {
  Index height = 0;
  Index panel_step = 0;
  bool streams = false;  ///< Whether operands come from far enough away to be worth prefetching.
  bool by_rows = false;  ///< Whether to finish with each panel of A before the next is begun.
  Index c_extent = 0;    ///< Elements in the part of C that the block is from: how far away it is.
};

/// The height of A's panels that suits a block with this many rows.
template <class T>
constexpr Index panel_height(Index rows, Isa isa) {
  const Index vectors = ceil_div(rows, lanes<T>(isa)), most = registers(isa) / 8;
  // A last tile one vector tall would be bound by its loads.
  // Complex blocks are up to 5% faster in threes on Ice Lake.
  const bool shorter = most == 4 && vectors > 4 &&
                       (vectors < 10 ? vectors % 4 % 3 != 0 : kComplex<T> && vectors > 16);
  return std::min(vectors, most - shorter) * lanes<T>(isa);
}

/// kernels/tile.cpp. An element's bits do not depend on the tile that it falls in.
template <class T>
struct TileKernels {
  /// For general operands that fit in cache, where A's rows are adjacent.
  void (*multiply)(const Product<T>& block, const Tiling& tiling);
};

/// kernels/dots.cpp.
template <class T>
struct DotKernels {
  /// For an A that lies by rows, and a B that lies by columns.
  void (*multiply)(const Product<T>& block, bool streams);
};

/// B = alpha B U, or B = alpha B U^-1, for a small upper triangular U. Steps may be negative.
template <class T>
struct PanelJob {
  Operand<T> u;
  Index order;
  bool unit;
  bool solve;
  T alpha;
  const T* reciprocals;  ///< Of the diagonal, for a solve.
};

/// kernels/panel.cpp.
template <class T>
struct PanelKernels {
  void (*apply)(const PanelJob<T>& job, T* b, Index rows, Index col_step);
};

/// kernels/pairs.cpp: TileKernels::multiply, to the bit, for floats that are exact in bfloat16.
struct PairKernels {
  static constexpr Index b_step(Index depth) { return staggered<float>(ceil_div(depth, 2)); }
  /// In floats.
  static constexpr Index a_size(Index rows, Index depth) {
    return round_up(rows, 64) * ceil_div(depth, 2);
  }
  static constexpr Index b_size(Index depth, Index cols) {
    return round_up(cols, 6) * b_step(depth);
  }

  /// On this CPU and in this rounding mode.
  bool (*is_usable)();
  /// These two return false, and leave C as it is, if an element is too large or too small.
  bool (*pair_a)(const Panels<float>& from, Index rows, Index depth, float* pairs);
  /// alpha is 1, beta is 0 or 1, and B runs down.
  bool (*multiply)(const Product<float>& block, const float* pairs, float* room_for_b);
};

}  // namespace ridge::cpu
