// What level 3's kernel files offer. Kernels run on one thread and allocate nothing.
#pragma once

#include <numeric>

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

/// In vectors. A tile of one is bound by its loads. So with 16 registers, and no need of one for
/// products, an odd number ends in a tile of 3 x 4.
constexpr int tallest_tile(Isa isa) { return isa == Isa::avx2 ? 3 : registers(isa) / 8; }

/// The height of A's panels that suits a block with this many rows.
template <class T>
constexpr Index panel_height(Index rows, Isa isa) {
  const Index vectors = ceil_div(rows, lanes<T>(isa)), most = registers(isa) / 8;
  if (vectors <= tallest_tile(isa)) return vectors * lanes<T>(isa);
  // A last tile one vector tall would be bound by its loads.
  // Complex blocks are up to 5% faster in threes on Ice Lake.
  const bool shorter =
      most == 4 && (vectors < 10 ? vectors % 4 % 3 != 0 : kComplex<T> && vectors > 16);
  return (most - shorter) * lanes<T>(isa);
}

/// kernels/tile.cpp. An element's bits do not depend on the tile that it falls in.
template <class T>
struct TileKernels {
  /// For general operands that fit in cache, where A's rows are adjacent.
  void (*multiply)(const Product<T>& block, const Tiling& tiling);
  /// The same for at least one member of a batch. The tiles are chosen once for all.
  void (*multiply_members)(const batched::Products<T>& batch, Range members);
  /// Any product with terms, an element at a time. Unless it is mirrored it has the tiles' bits.
  void (*multiply_elements)(const Product<T>& p);
};

/// kernels/mirror.cpp.
template <class T>
struct MirrorKernels {
  /// Multiplies a packed block by `factor`.
  void (*scale)(T factor, Index rows, Index cols, const Panels<T>& block);
  /// Finishes a mirrored product from its `unfolded` one, which is at least a vector tall. `room`
  /// is as large, and has the same step.
  void (*fold)(const Product<T>& p, const T* whole, T* room, Index step);
};

/// kernels/shallow.cpp: TileKernels::multiply, to the bit, for a plain A that stays in the L1 cache
/// and is at least a vector tall.
template <class T>
struct ShallowKernels {
  /// Only AVX2 has been measured. Tiles of 32 registers start and finish half as often.
  static constexpr int deepest(Isa isa) { return isa == Isa::avx2 ? 4 * kParts<T> : 0; }
  /// It pays on long columns of the shortest sums, and on a triangle, whose edge tiles are slow.
  static RIDGE_INLINE bool suits(const Band& c, Index depth, Isa isa) {
    if (depth > deepest(isa)) return false;
    return c.is_full() ? depth * kParts<T> <= 4 && c.rows >= 12 * depth * lanes<T>(isa)
                       : c.rows >= 2 * lanes<T>(isa);
  }

  void (*multiply[4 * kParts<T>])(const Product<T>& block);  ///< By the depth less one.
};

/// kernels/dots.cpp.
template <class T>
struct DotKernels {
  /// For an A that lies by rows, and a B that lies by columns.
  void (*multiply)(const Product<T>& block, bool streams);
};

/// A few long columns, woven together in panels: a vector holds 16 bytes of each of a panel's
/// columns. So any 16 bytes of a matrix, repeated, line up with them, and few lanes are spare.
template <class T>
struct Woven {
  T* data;
  Index step;  ///< From one panel to the next.
  Index panels;
};

/// Some columns of a symmetric matrix's triangle. Rows and columns count as in the woven copies.
template <class T>
struct ThinBlock {
  const T* stored;  ///< The first of `rows`.
  Index step;
  const T* diagonal;  ///< A mirrored copy of the square on the diagonal, if the block has that.
  Range rows;
  Index first_col;
  Index next = 0;  ///< From here to the block that should be prefetched.
  bool conjugated;
  bool hermitian;
};

/// kernels/thin.cpp. Y is laid out as X is.
template <class T>
struct ThinKernels {
  static constexpr Index kRows = 16 / kBytes<T>;  ///< In a woven vector.
  static constexpr Index panel_width(Isa isa) { return vector_bytes(isa) / 16; }
  /// Each takes two registers for each part.
  static constexpr Index held_columns(Isa isa) { return registers(isa) * 3 / 8 / kParts<T>; }
  static constexpr Index block_width(Isa isa) { return std::lcm(held_columns(isa), kRows); }

  /// Row 0 of `from`, which lies by columns, becomes row rows.begin.
  void (*weave)(const Operand<T>& from, Range rows, Index cols, const Woven<T>& to);
  /// Adds to Y the products of X with a block and with its mirror image.
  void (*add_block)(const ThinBlock<T>& block, const Woven<T>& x, T* y);
  /// The same for one column of a block that is kRows wide.
  void (*add_column)(const ThinBlock<T>& block, Index column, const Woven<T>& x, T* y);
  /// to = alpha Y + beta to, where Y is the sum of `pieces` that follow each other.
  void (*unweave)(const Woven<T>& y, Index pieces, Range rows, T alpha, T beta,
                  const Columns<T>& to);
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
  /// The same bits a row at a time, for rows that are not adjacent.
  void (*apply_singly)(const PanelJob<T>& job, T* b, Index rows, Index col_step, Index row_step);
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
