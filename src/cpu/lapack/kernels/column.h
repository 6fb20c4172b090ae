// What LAPACK's kernels share: a pass down part of a column, and sums across a vector.
#pragma once

#include "cpu/lapack/kernels.h"
#include "cpu/level3/kernels/sums.h"
#include "cpu/simd/unroll.h"

RIDGE_BEGIN_KERNELS

/// Calls visit(row, exists, wanted) for the vectors that cover rows `begin` to `end`. They start at
/// multiples of their length, so that one pass loads just what the last one stored. The masks are
/// for the lanes before `end`, and for those of them from `begin` on.
template <class T, class Visit>
RIDGE_INLINE void for_each_vector(Index begin, Index end, const Visit& visit) {
  constexpr Index kStep = kLanes<T>;
  Index i = begin & -kStep;
  if (i + kStep <= end) {
    visit(i, Whole{}, first<T>(kStep) & ~first<T>(begin - i));
    for (i += kStep; i + kStep <= end; i += kStep) visit(i, Whole{}, Whole{});
  }
  if (i < end) visit(i, first<T>(end - i), between<T>(begin - i, end - i));
}

template <class V>
RIDGE_INLINE V select(Whole, V on, V) {
  return on;
}

template <int kDistance, int kCount>
constexpr int crossing_lane(int lane) {
  return (lane ^ kDistance) + ((lane & kDistance) != 0 ? kCount : 0);
}

/// Every lane gets the result of `join` over all lanes that are a multiple of kLeast from it.
template <int kLeast = 1, int kDistance = 0, class V, class Join>
RIDGE_INLINE V across(V v, const Join& join) {
  constexpr int kHalf = kDistance == 0 ? kCountOf<V> / 2 : kDistance;
  if constexpr (kHalf < kLeast) {
    return v;
  } else if constexpr (kHalf == 1) {
    return join(v, swapped<1>(v));
  } else {
    // From two registers, AVX2's halves are swapped in half the time (Zen 3).
    const V other = shuffle<crossing_lane<kHalf, kCountOf<V>>>(v, in_register(v), kEachLane<V>);
    return across<kLeast, kHalf / 2>(
        join(v, sizeof v == 32 && 2 * kHalf == kCountOf<V> ? other : swapped<kHalf>(v)), join);
  }
}

template <int kLeast = 1, class V>
RIDGE_INLINE V sum_across(V v) {
  return across<kLeast>(v, [](V a, V b) RIDGE_LAMBDA { return a + b; });
}

/// A power of two that gives a pivot a safe reciprocal. Unlike unit_scale it makes no call, which
/// would put all registers in memory.
template <class T>
RIDGE_INLINE Real<T> safe_scale(T pivot) {
  constexpr Real<T> kUp = sizeof(Real<T>) == 4 ? 0x1p96 : 0x1p700;
  return has_safe_reciprocal(pivot) ? 1 : std::isless(largest_part(pivot), 1) ? kUp : 1 / kUp;
}

/// The sum of conj(x) y.
template <class T>
struct Dot {
  Vec<T> straight{};
  Vec<T> crossed{};

  RIDGE_INLINE void add(Vec<T> x, Vec<T> y) {
    straight = mul_add(x, y, straight);
    if constexpr (kComplex<T>) crossed = mul_add(x, swapped(y), crossed);
  }
  RIDGE_INLINE T total() const {
    if constexpr (kComplex<T>) {
      Vec<T> parts[] = {straight, crossed * alternate<Vec<T>>(1, -1)};
      const auto sums = sum_each<2>(parts);
      return {sums[0], sums[1]};
    } else {
      return sum_across(straight)[0];
    }
  }
};

/// The Cholesky factor of a tiny lower triangle, given get(i, j), by put(i, j, value). It stops
/// after putting a pivot that is not positive. The roots are taken aside from the eliminations,
/// which more than halves the chain from one pivot to the next.
template <class T, int kOrder, class Get, class Put, class PutReciprocal>
RIDGE_INLINE Index factor_elements(const Get& get, const Put& put, const PutReciprocal& keep) {
  T a[kOrder][kOrder];
  RIDGE_UNROLL
  for (int j = 0; j < kOrder; ++j) {
    RIDGE_UNROLL
    for (int i = j; i < kOrder; ++i) a[j][i] = i == j ? T{std::real(get(j, j))} : get(i, j);
  }
  Index bad = 0;
  unrolled<kOrder>([&](auto k) RIDGE_LAMBDA {
    const Real<T> pivot = std::real(a[k][k]);
    if (RIDGE_RARELY(!std::isgreater(pivot, 0))) return put(k, k, T{pivot}), bad = k + 1, false;
    // Division is exact more often, but many would queue for the divider.
    constexpr bool kDivides = (kOrder - k) * kParts<T> <= 5;
    T factors[kOrder];
    if (kDivides || RIDGE_RARELY(!has_normal_reciprocal(pivot))) {
      RIDGE_UNROLL
      for (int j = k + 1; j < kOrder; ++j) factors[j] = conjugate_if(true, a[k][j]) / pivot;
    } else {
      RIDGE_UNROLL
      for (int j = k + 1; j < kOrder; ++j) factors[j] = conjugate_if(true, a[k][j]) * (1 / pivot);
    }
    RIDGE_UNROLL
    for (int j = k + 1; j < kOrder; ++j) {
      RIDGE_UNROLL
      for (int i = j; i < kOrder; ++i)
        a[j][i] = kDivides ? a[j][i] - times(a[k][i], factors[j])
                           : plus_product(a[j][i], -a[k][i], factors[j]);
    }
    const Real<T> root = std::sqrt(pivot), by = 1 / root;
    put(k, k, T{root});
    keep(k, by);
    RIDGE_UNROLL
    for (int i = k + 1; i < kOrder; ++i) put(i, k, a[k][i] * by);
    return true;
  });
  return bad;
}

RIDGE_END_KERNELS
