// Level 2 on a general matrix with few columns or few rows, whose sums stay in registers.
#pragma once

#include "cpu/level2/kernels/group.h"

RIDGE_BEGIN_KERNELS

/// y = alpha sum + beta y. As in `combine`, real factors leave the parts apart.
template <class T, class M>
RIDGE_INLINE void finish(Vec<T> sum, T alpha, T beta, T* y, M rows) {
  using V = Vec<T>;
  const auto scaled = [](T factor, V v) RIDGE_LAMBDA {
    return std::imag(factor) == 0 ? v * std::real(factor) : Multiplier<T>::of(factor).times(v);
  };
  if constexpr (std::same_as<M, Mask>) sum = select(rows, sum, blank<V>());
  sum = scaled(alpha, sum);
  store_run(y, beta == T{0} ? sum : sum + scaled(beta, load(y, rows)), rows);
}

// kVectors of a general matrix's rows times a vector, with the sums in registers.
template <class T, int kVectors, class M>
RIDGE_INLINE void multiply_strip(const Sweep<T>& sweep, Index i, M last, T alpha, const T* x,
                                 T beta, T* y) {
  using V = Vec<T>;
  // Enough separate sums to keep the multiply-add units busy.
  constexpr int kSets = (kVectors <= 2 ? 4 : 2) / kParts<T>;
  V sums[kSets][kVectors][kParts<T>];
  for_each<kSets * kVectors * kParts<T>>([&](int n) RIDGE_LAMBDA {
    sums[n % kSets][n / kSets % kVectors][n / kSets / kVectors] = V{};
  });
  const auto add = [&](int set, const T* column, const T* factor) RIDGE_LAMBDA {
    const auto* parts = reinterpret_cast<const Real<T>*>(factor);
    const auto add_vector = [&](int v, auto rows) RIDGE_LAMBDA {
      V a = load_for_masked(column + v * kLanes<T>, rows);
      if constexpr (kComplex<T>) a = in_register(a);
      RIDGE_UNROLL
      for (int p = 0; p < kParts<T>; ++p) {
        sums[set][v][p] = mul_add(a, splat<V>(parts[p]), sums[set][v][p], rows);
      }
    };
    RIDGE_UNROLL
    for (int v = 0; v < kVectors - 1; ++v) add_vector(v, Whole{});
    add_vector(kVectors - 1, last);
  };
  const T* column = sweep.a.base + i;
  const Index step = sweep.a.step;
  const T* end = x + sweep.a.cols;
  for (; end - x >= 4; x += 4) {
    RIDGE_UNROLL
    for (int k = 0; k < 4; ++k, column = stepped(column, step)) add(k % kSets, column, x + k);
  }
  for (; x != end; ++x, column += step) add(0, column, x);

  const Real<T> sign = sweep.conjugate_down ? -1 : 1;
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    V total[kParts<T>];
    RIDGE_UNROLL
    for (int p = 0; p < kParts<T>; ++p) {
      total[p] = sums[0][v][p];
      RIDGE_UNROLL
      for (int set = 1; set < kSets; ++set) total[p] += sums[set][v][p];
    }
    if constexpr (kComplex<T>) {
      total[0] =
          mul_add(swapped(total[1]), alternate<V>(-sign, 1), total[0] * alternate<V>(1, sign));
    }
    T* out = y + i + v * kLanes<T>;
    v < kVectors - 1 ? finish(total[0], alpha, beta, out, Whole{})
                     : finish(total[0], alpha, beta, out, last);
  }
}

/// y = alpha A x + beta y.
template <class T>
void multiply_strips(const Sweep<T>& sweep, const T& alpha, const T* x, const T& beta, T* y) {
  constexpr Index kSide = kLanes<T>;
  const Index rows = sweep.a.rows;
  Index i = 0;
  if (rows >= 4 * kSide) {
    // Copies, which the stores to y cannot change.
    Sweep<T> own{sweep.a.copy(), Pass::down, sweep.conjugate_down};
    const T own_alpha = alpha;
    const T own_beta = beta;
    for (; rows - i >= 4 * kSide; i += 4 * kSide) {
      multiply_strip<T, 4>(own, i, Whole{}, own_alpha, x, own_beta, y);
    }
    if (i == rows) return;
  }
  const Mask last = first<T>(((rows - 1) & (kSide - 1)) + 1);
  if (rows - i <= kSide) return multiply_strip<T, 1>(sweep, i, last, alpha, x, beta, y);
  if (rows - i <= 2 * kSide) return multiply_strip<T, 2>(sweep, i, last, alpha, x, beta, y);
  if (rows - i <= 3 * kSide) return multiply_strip<T, 3>(sweep, i, last, alpha, x, beta, y);
  multiply_strip<T, 4>(sweep, i, last, alpha, x, beta, y);
}

// For picking row kRow from columns of kRows that fill several vectors, one vector at a time: lanes
// from vector kNext join those that are in place.
template <int kCount, int kRows, int kRow, int kNext>
constexpr int row_lane(int lane) {
  const int source = lane * kRows + kRow;
  return source / kCount == kNext        ? kCount + source % kCount
         : kNext == 1 && source < kCount ? source
                                         : lane;
}

/// Dot products with real columns so short that adding up lanes would be most of the work.
template <class T, int kRows>
void multiply_short_columns(const Columns<const T>& a, T alpha, const T* x, T beta, T* y) {
  using V = Vec<T>;
  T factors[kRows];
  for_each<kRows>([&](int i) RIDGE_LAMBDA { factors[i] = x[i]; });
  const bool adds = beta != 0;
  const Index step = a.step;
  const T* column = a.base;
  const T* const end = y + a.cols;
  // With no gaps, a lane can do what the loop below does for a column.
  for (; step == kRows && end - y >= kLanes<T>; y += kLanes<T>, column += kRows * kLanes<T>) {
    V sum{};
    unrolled<kRows>([&](auto i) RIDGE_LAMBDA {
      V row = load(column);
      unrolled<kRows - 1>([&](auto v) RIDGE_LAMBDA {
        row = shuffle<row_lane<kLanes<T>, kRows, i, v + 1>>(row, load(column + (v + 1) * kLanes<T>),
                                                            kEachLane<V>);
        return true;
      });
      sum = mul_add(row, splat<V>(factors[i]), sum);
      return true;
    });
    store(y, adds ? mul_add(sum, splat<V>(alpha), load(y) * beta) : sum * alpha);
  }
  for (; y != end; ++y, column += step) {
    T sum = 0;
    for_each<kRows>([&](int i) RIDGE_LAMBDA { sum = plus_product(sum, column[i], factors[i]); });
    *y = adds ? plus_product(*y * beta, sum, alpha) : sum * alpha;
  }
}

/// Dot products with real columns that fit in half a vector. Two share one, which spares the first
/// and longest round of adding up lanes. There are at least kLanes columns, as there are in any
/// thread's share. The kernel for fewer may give a sum that underflows the other sign of zero.
template <class T>
void multiply_column_pairs(const Columns<const T>& a, T alpha, const T* x, T beta, T* y) {
  using V = Vec<T>;
  constexpr int kHalf = kLanes<T> / 2;
  const Mask low = first<T>(a.rows);
  const Mask high = low << kHalf;
  const V xs = load_or_zero(x, low);
  const V xs_high = swapped<kHalf>(xs);
  const Index step = a.step;
  const Index cols = a.cols;
  const auto take = [&, base = a.base](Index j, auto unfinished) RIDGE_LAMBDA {
    V dots[kHalf];
    const T* column = base + j * step;
    for_each<kHalf>([&](int k) RIDGE_LAMBDA {
      dots[k] = mul_add(load_for_masked(column, low), xs, V{}, low);
      dots[k] = mul_add(load_for_masked(column + kHalf * (step - 1), high), xs_high, dots[k], high);
      column = stepped(column, step);
    });
    finish(sum_each<kLanes<T>, kHalf, kHalf / 2>(dots), alpha, beta, y + j, unfinished);
  };
  Index j = 0;
  for (; j + kLanes<T> <= cols; j += kLanes<T>) take(j, Whole{});
  if (j < cols) take(cols - kLanes<T>, first<T>(kLanes<T>) & ~first<T>(j + kLanes<T> - cols));
}

RIDGE_END_KERNELS
