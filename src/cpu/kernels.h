// What each file under kernels/ offers. Kernels run on one thread and allocate nothing.
#pragma once

#include <ridge/elementwise.h>

#include "cpu/isa.h"
#include "cpu/layout.h"

namespace ridge::cpu {

/// What a thread can expect to find in its L2 cache.
inline constexpr Index kNearBytes = Index{1} << 20;
/// Anything larger comes mostly from memory.
inline constexpr Index kFarBytes = 12 * kNearBytes;

/// Rows in panels of `height`: element (i, j) is at (i / height) * panel_step + i % height +
/// j * col_step. If panel_step is `height`, that is a plain matrix.
template <class T>
struct Panels {
  T* data;
  Index col_step;
  Index height;
  Index panel_step;
  /// Whether `pack` may fill up each column's last vector, which is faster to store and to load.
  bool is_padded = false;
};

/// kernels/pack.cpp.
template <class T>
struct PackKernels {
  /// Copies a block, mirroring it if it is symmetric or Hermitian. from.conjugated is not applied.
  /// The panels' height is a multiple of the vector length, or at least `rows`.
  void (*pack)(const Operand<T>& from, Index rows, Index cols, const Panels<T>& to);
};

/// C = alpha A B + beta C, on the elements that C holds. No size is zero.
template <class T>
struct Product {
  Columns<T> c;
  Index depth;
  Operand<T> a;
  Operand<T> b;
  T alpha;
  T beta;
};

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

/// kernels/tile.cpp. An element's bits do not depend on the tile that it falls in.
template <class T>
struct TileKernels {
  Index lanes;
  /// The height of A's panels that suits a block with this many rows.
  Index (*panel_height)(Index rows);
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

/// A run of D = alpha R + beta C. R or C is null if its factor is zero.
template <class T>
struct AddRun {
  T alpha;
  T beta;
  const void* r;
  const void* c;
  void* d;
  detail::Encoding r_encoding;
  detail::Encoding c_encoding;
  detail::Encoding d_encoding;
  bool conjugate_r;
  bool conjugate_c;
  bool saturate;
  bool bypass_cache;  ///< Then call `fence` before D is handed on.
};

/// kernels/add.cpp.
template <class T>
struct AddKernels {
  void (*add)(const AddRun<T>& run, Index n);
  void (*fence)();
};

}  // namespace ridge::cpu
