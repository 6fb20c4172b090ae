// The factorisations' plans. An order fixes the bits, and sees only the sizes and the instruction
// set. The rest is schedule. The numbers were measured on Zen 3.
#pragma once

#include "cpu/lapack/kernels.h"
#include "cpu/level3/plan.h"
#include "cpu/machine/tuning.h"

namespace ridge::cpu {

struct PanelOrder {
  Route route;
  Index width = 0;  ///< Of a panel.
};

// ---- Orders ----

/// What the least L2 cache holds beside a strip of columns.
inline constexpr Index kInCache = 320 << 10;

template <class T>
RIDGE_INLINE PanelOrder lu_order(Index m, Index n, Isa isa) {
  if (m == n && n <= TinyKernels<T>::kLargestLu) return {Route::unrolled};
  if (std::max(m, n) <= LuKernels<T>::largest_small(isa)) return {Route::in_registers};
  // Threads can share a tall panel by its rows, and a small one is not worth sharing.
  if (n <= m && (m >= 16 * n || m * n * kBytes<T> * kParts<T> <= kInCache / 2))
    return {Route::one_panel, n};
  // One thread factors each panel and brings the next up to date, so that must be a small part of
  // the work. But wider panels pass over the rest less often.
  return {Route::panels,
          std::clamp<Index>(std::min(m, n) / 11, 24, deepest_block<T>(isa)) / 24 * 24};
}

/// The columns of a panel's first half, or 0 if it is not halved.
template <class T>
Index lu_half(Index m, Index n) {
  return n * kParts<T> <= 96 || m * n * kBytes<T> <= kInCache ? 0 : round_up(n / 2 - 5, 12);
}

/// A panel's packed triangle takes under a megabyte.
template <class T>
RIDGE_INLINE PanelOrder cholesky_order(Index n) {
  if (n <= TinyKernels<T>::kLargestCholesky) return {Route::unrolled};
  constexpr Index kMost = sizeof(T) == 4 ? 672 : sizeof(T) == 8 ? 480 : 336;
  return n <= kMost ? PanelOrder{Route::one_panel, n}
                    : PanelOrder{Route::panels, even_block(n, kMost, 48)};
}

/// Whether a panel of reflectors meets a matrix of m x n through products. Its triangular factor is
/// extra work, which only a large matrix repays; or wide vectors, which outrun the L2 cache.
template <class T>
bool uses_products(Index count, Index m, Index n, Isa isa) {
  return count >= 32 && std::min(m, n) >= (isa == Isa::avx512 ? 240 : 600) * 2 / (1 + kParts<T>);
}

template <class T>
PanelOrder reflection_order(Index count, Index m, Index n, Isa isa) {
  if (!uses_products<T>(count, m, n, isa)) return {Route::fours};
  return {Route::panels, std::clamp<Index>(std::min(count, n) / 16, 48, 128) / 16 * 16};
}

template <class T>
RIDGE_INLINE PanelOrder qr_order(Index m, Index n, bool is_by_rows, Isa isa) {
  if (!is_by_rows && std::max(m, n) <= TinyKernels<T>::kLargest) return {Route::unrolled};
  if (!is_by_rows && std::max(m, n) <= ReflectKernels<T>::largest_small(isa))
    return {Route::in_registers};
  return reflection_order<T>(std::min(m, n), m, n, isa);
}

/// The columns, or on the right the rows, that one reflector meets at a time.
template <class T>
Index reflected_piece(Index length, Index others, bool is_left) {
  // A matrix that is too large for any cache is worth the threads of level 2.
  if (length * others * kBytes < T >> 16 << 20) return others;
  return even_block(others,
                    std::max(kInCache / (length * kBytes<T>), is_left ? 8 : 64 * kPerLine<T>), 8);
}

/// The largest triangle that is inverted or squared without being halved.
inline constexpr Index kLargestCorner = 32;

/// Whether a solve goes an element at a time.
template <class T>
RIDGE_INLINE bool substitutes(Index order, Index vectors) {
  return order > 0 && order <= TinyKernels<T>::kLargestSolve &&
         (vectors == 1 || order * order * vectors * kParts<T> <= 400);
}

// ---- Schedules ----

template <class T>
Index threads_for_panels(Lapack routine, Index m, Index n, const Tuning& tuning) {
  const double work =
      multiply_adds_in(routine, true, static_cast<double>(m), static_cast<double>(n), 0, 0);
  return tuning.threads_worth<T>(work) / tuning.shares_in_panels;
}

/// For an LU's panel. They meet once for each strip.
template <class T>
Index threads_for_strips(Index m, Index n, const Tuning& tuning) {
  return m < 8 * n ? 1
                   : tuning.threads_worth<T>(static_cast<double>(m * n) * LuKernels<T>::kStrip / 2);
}

template <class T>
Index threads_for_cholesky(Index rows, Index width, const Tuning& tuning) {
  const auto m = static_cast<double>(rows), n = static_cast<double>(width);
  return tuning.threads_worth<T>(n * n * (m / 2 - n / 3)) / tuning.shares_in_panels;
}

/// The rows of a Cholesky panel that one thread takes at a time.
template <class T>
Index cholesky_rows(Index rows, Index width, Index threads, const Tuning& tuning) {
  const Index unit = CholeskyKernels<T>::tile_height(tuning.isa);
  Index most = tuning.brief_block / (width * kBytes<T>);
  // Each block waits for the one before, for a time in proportion to its height.
  if (threads > 1) most = std::min(most, rows / (10 * threads));
  return std::max(unit, most / unit * unit);
}

/// The reflectors that pass in fours over some columns while those are in cache.
template <class T>
Index reflection_panel(Index count, Index threads, Isa isa) {
  constexpr Index kMost = 64;
  const Index unit = ReflectKernels<T>::unit(isa);
  return threads <= 1 ? kMost : std::clamp(count / (12 * threads) / unit * unit, unit, kMost);
}
/// And those columns. If few would fit, it is the reflectors that should be read seldom.
template <class T>
Index reflected_columns(Index rows, const Tuning& tuning) {
  const Index most = tuning.a_block * 3 / 4 / (rows * kBytes<T>);
  return most >= 24 ? most : 96;
}

/// The threads that invert a triangle's halves at the same time. Those of a large one have enough
/// work in their products, and a copy would take too much memory.
template <class T>
Index halves_side_by_side(Index order, const Tuning& tuning) {
  const Index half = order / 2;
  return half * half * kBytes<T> > tuning.b_block
             ? 1
             : 2 * threads_for_panels<T>(Lapack::trtri, half, half, tuning);
}

}  // namespace ridge::cpu
