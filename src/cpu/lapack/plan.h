// The factorisations' plans. What is said to be an order fixes the bits, and sees only the sizes
// and the instruction set. The rest is schedule.
#pragma once

#include "cpu/lapack/kernels.h"
#include "cpu/level3/plan.h"
#include "cpu/machine/tuning.h"

#include <cstdlib>
#define KNOB(name, value)                           \
  ([&] {                                            \
    static const char* const e = std::getenv(name); \
    return e ? Index{std::atol(e)} : Index(value);  \
  }())

namespace ridge::cpu {

struct PanelOrder {
  Route route;
  Index width = 0;  ///< Of a panel.
};

/// What the least L2 cache holds beside a strip of columns.
inline constexpr Index kInCache = 320 << 10;

/// An order.
template <class T>
RIDGE_INLINE PanelOrder lu_order(Index m, Index n, Isa isa) {
  if (m == n && n <= TinyKernels<T>::kLargestLu) return {Route::unrolled};
  if (std::max(m, n) <= LuKernels<T>::largest_small(isa)) return {Route::in_registers};
  const Index count = std::min(m, n);
  const bool is_tall = m >= KNOB("LU_TALL", 16) * n;
  if (n <= m && (is_tall || m * n * kBytes<T> * kParts<T> <= KNOB("LU_CACHE", kInCache)))
    return {Route::halves};
  // One thread factors each panel and brings the next up to date, so that must be a small part of
  // the work. But wider panels pass over the rest less often.
  const Index width =
      std::clamp<Index>(count / KNOB("LU_DIV", 8), 24, deepest_block<T>(isa)) / 24 * 24;
  return {Route::panels, KNOB("LU_NB", width)};
}

/// An order: the columns of a panel's first half, or 0 if it is not halved.
template <class T>
Index lu_half(Index m, Index n) {
  const bool is_leaf =
      n * kParts<T> <= KNOB("LU_WIDE", 96) || m * n * kBytes<T> <= KNOB("LU_LEAF", kInCache);
  return is_leaf ? 0 : round_up(n / 2 - 5, 12);
}

template <class T>
Index threads_for_strips(Index m, Index n, const Tuning& tuning) {
  return m < 8 * n
             ? 1
             : tuning.threads_worth<T>(static_cast<double>(m * n) * LuKernels<T>::kStrip / 2) /
                   KNOB("LU_SH", 2);
}

/// An order. The triangle of a panel stays in the L2 cache, or near it.
template <class T>
RIDGE_INLINE PanelOrder cholesky_order(Index n) {
  if (n <= TinyKernels<T>::kLargest) return {Route::unrolled};
  const Index most = KNOB("CH_NB", sizeof(T) == 4 ? 672 : sizeof(T) == 8 ? 480 : 336);
  return n <= most ? PanelOrder{Route::in_cache, n}
                   : PanelOrder{Route::panels, even_block(n, KNOB("CH_NB2", most), 48)};
}

/// The rows that one thread takes at a time. They stay in its L2 cache.
template <class T>
Index cholesky_rows(Index rows, Index width, Index threads, const Tuning& tuning) {
  const Index unit = CholeskyKernels<T>::tile_height(tuning.isa);
  Index most = KNOB("CH_BLOCK", tuning.brief_block) / (width * kBytes<T>);
  // Each block waits for the one before, for a time in proportion to its height.
  if (threads > 1) most = std::min(most, rows / (KNOB("CH_DIV", 10) * threads));
  return std::max(unit, most / unit * unit);
}

/// An order: whether a QR goes an element at a time.
template <class T>
RIDGE_INLINE bool is_tiny_qr(Index m, Index n) {
  return std::max(m, n) <= TinyKernels<T>::kLargest;
}

/// An order: whether a panel of reflectors meets a matrix of m x n through products. Its triangular
/// factor is extra work, which only a large matrix repays.
template <class T>
bool uses_products(Index count, Index m, Index n, Isa isa) {
  const Index least = KNOB("QR_LEAST", isa == Isa::avx512 ? 192 : 400) / kParts<T>;
  return count >= 32 && std::min(m, n) >= least;
}

/// An order.
template <class T>
PanelOrder reflection_order(Index count, Index m, Index n, Isa isa) {
  if (!uses_products<T>(count, m, n, isa)) return {Route::fours};
  return {Route::panels,
          KNOB("QR_NB", std::clamp<Index>(std::min(count, n) / 16, 48, 128) / 16 * 16)};
}

/// An order: whether a matrix is factored in a copy whose columns are whole vectors.
template <class T>
bool pads_columns(Index m, Index n, Isa isa) {
  return m % lanes<T>(isa) != 0 && n > 1 && m <= KNOB("QR_PAD", 24) * lanes<T>(isa) && n <= 2 * m;
}

/// An order: the columns, or on the right the rows, that one reflector meets at a time.
template <class T>
Index reflected_piece(Index length, Index others, bool is_left) {
  const Index most = kInCache / (length * kBytes<T>), least = is_left ? 8 : 64 * kPerLine<T>;
  // A matrix that is too large for any cache is worth the threads of level 2.
  return length * others * kBytes<T> > 16 << 20 ? others
                                                : even_block(others, std::max(most, least), 8);
}

/// Of the strips that pass over a matrix together, and of the columns that stay in cache meanwhile.
template <class T>
Index reflection_panel(Index count, Index threads) {
  return threads > 1 && count < 128 * threads ? ReflectKernels<T>::kUnit : KNOB("QR_PANEL", 32);
}
template <class T>
Index reflected_columns(Index rows, const Tuning& tuning) {
  return std::max<Index>(KNOB("QR_BATCH", tuning.a_block * 3 / 4) / (rows * kBytes<T>) / 24, 1) *
         24;
}

/// Panels wait for each other, so a thread needs more work than in a product.
template <class T>
Index threads_for_panels(double multiply_adds, const Tuning& tuning) {
  return tuning.threads_worth<T>(multiply_adds) / KNOB("SHARES", tuning.shares_in_panels);
}

/// An order: the largest triangle that is inverted or squared without being halved.
inline constexpr Index kLargestCorner = 32;

/// An order: whether a solve goes an element at a time.
template <class T>
RIDGE_INLINE bool substitutes(Index order, Index vectors) {
  return order <= TinyKernels<T>::kLargest && order * vectors * kParts<T> <= 64;
}

/// The threads that invert a triangle's halves at the same time. Those of a large one have enough
/// work in their products, and a copy would take too much memory.
template <class T>
Index halves_side_by_side(Index order, Index threads, const Tuning& tuning) {
  const auto half = static_cast<double>(order) / 2;
  if (half * half * kBytes < T >> static_cast<double>(tuning.b_block)) return 1;
  return std::min(threads, threads_for_panels<T>(half * half * half / 3, tuning));
}

}  // namespace ridge::cpu
