// What the kernel files of matmul and convert offer. Grids here are single members.
#pragma once

#include <array>

#include "cpu/level1/kernels.h"
#include "job/mixed.h"

namespace ridge::cpu {

/// Elements of a grid, from some row of a column downwards, that are a constant step apart.
struct Run {
  Index place;
  Index step;
  Index length;

  /// Whether vectors can load and store them.
  bool is_plain(const mixed::Grid& grid) const { return step == 1 && place * grid.bits() % 8 == 0; }
  std::byte* address(const mixed::Grid& grid) const {
    return static_cast<std::byte*>(grid.data) + (place * grid.bits() >> 3);
  }
};

/// The run from (i, j), of at most `most` elements.
RIDGE_INLINE Run run_from(const mixed::Grid& grid, Index i, Index j, Index most) {
  const Index place = grid.place(i, j);
  const Index width = Index{1} << grid.panel_shift;
  if (grid.storage == mixed::Storage::full) return {place, grid.row_step, most};
  if (grid.storage != mixed::Storage::panels) return {place, 0, 1};
  if (!grid.rows_form_panels) return {place, width, most};
  return {place, 1, std::min(most, width - (i & (width - 1)))};
}

/// Whether elements are adjacent down a column, and whether they are along a row.
inline bool runs_down(const mixed::Grid& grid) {
  return grid.storage == mixed::Storage::full ? grid.row_step == 1 : grid.rows_form_panels;
}
inline bool runs_across(const mixed::Grid& grid) { return runs_down(grid.transposed()); }

/// Writes an element's code, and leaves its neighbours in the byte as they are.
RIDGE_INLINE void set_code(void* data, Index place, int bits, std::uint32_t code) {
  std::byte* at = static_cast<std::byte*>(data) + (place * bits >> 3);
  if (bits == 32) {
    __builtin_memcpy(at, &code, 4);
  } else if (bits == 16) {
    __builtin_memcpy(at, &code, 2);  // Both architectures are little-endian.
  } else {
    const int shift = static_cast<int>(place * bits & 7);
    const auto others = static_cast<std::byte>(~(((1U << bits) - 1) << shift));
    *at = (bits == 8 ? std::byte{} : *at & others) | static_cast<std::byte>(code << shift);
  }
}

/// kernels/recode.cpp: between float and any floating encoding, in any layout.
struct RecodeKernels {
  /// A block, times its scales. It is fast if the block runs down. The panels'
  /// height is a multiple of the vector length, or at least rows.size().
  void (*widen)(const mixed::Scaled& from, Range rows, Range cols, const Panels<float>& to);
  /// Part of a column, times `factor`.
  void (*narrow)(const float* from, float factor, bool saturate, const mixed::Grid& to, Range rows,
                 Index col);
  /// Copies the whole squares of a block, whose codes are whole bytes, from rows to columns. The
  /// block starts on multiples of 32. Returns the row and column where the squares end.
  std::array<Index, 2> (*flip)(const mixed::Grid& from, const mixed::Grid& to, Range rows,
                               Range cols);
  /// y = x y, element by element.
  void (*multiply)(const float* x, float* y, Index n);
  /// The bits of the largest magnitude, which are a NaN's if there is one.
  std::uint32_t (*largest)(const float* x, Index n);
  /// The same for each element of `sizes` and x.
  void (*keep_larger)(const float* x, std::uint32_t* sizes, Index n);
};

/// kernels/curve.cpp: the arithmetic of the epilogue. Any output may be an input.
struct CurveKernels {
  /// out = curve(fma(factor, x, addend)). The addend's step is 1, or 0 to repeat a whole vector.
  void (*activate)(const mixed::Curve& curve, float factor, const float* x, const float* addend,
                   Index addend_step, float* out, Index n);
  /// y = y curve'(factor z).
  void (*differentiate)(const mixed::Curve& curve, float factor, const float* z, float* y, Index n);
  /// totals[i] += y[i], or with `folds` totals[i % the vector length] += y[i], in order.
  void (*accumulate)(const float* y, float* totals, Index n, bool folds);
};

/// sums += W X, where the weights W are read once and X has few columns.
struct Stream {
  const std::byte* weights = nullptr;
  Index step = 0;   ///< In bytes: between the columns of a W that runs down, or else its rows.
  Index rows = 0;   ///< A multiple of the kernel's height.
  Index depth = 0;  ///< If W runs across, a multiple of 32.
  /// Null, or one for each 32 of the depth, laid out as W is.
  const float* scales = nullptr;
  Index scale_step = 0;
  const float* x;
  Index x_step;
  float* sums;
  Index sum_step;
};

/// kernels/stream.cpp.
struct StreamKernels {
  static constexpr std::array<Index, 4> kWidths = {1, 2, 4, 6};
  struct Set {
    Index height;
    /// For each encoding from wide to e2m1, and each of kWidths.
    std::array<std::array<void (*)(const Stream&), kWidths.size()>, 6> multiply;
  };
  static constexpr Index down_height(Isa isa) { return 4 * lanes<float>(isa); }
  static constexpr Index kWidestSpread = 48;
  Set down;
  Set across;
  /// For floats that run across, of any size. X lies by rows `width` long, whose elements are
  /// `group` consecutive floats of a column. Without AVX-512's registers, the widths are 0.
  struct Spread {
    Index width;
    Index group;
    void (*multiply)(const Stream&);
  };
  std::array<Spread, 4> spread;
};

}  // namespace ridge::cpu
