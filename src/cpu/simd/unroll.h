// Loops whose index is a constant from the start, so that the arrays it indexes stay in registers.
#pragma once

#include "cpu/simd/target.h"

RIDGE_BEGIN_KERNELS

/// Calls visit(k) for each constant k below kCount, until one returns false. GCC unrolls a loop
/// with several exits too late for the arrays that it indexes to stay in registers.
template <int kCount, class Visit>
RIDGE_INLINE void unrolled(const Visit& visit) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) RIDGE_LAMBDA {
    static_cast<void>((... && visit(std::integral_constant<int, kIndex>())));
  }
  (std::make_integer_sequence<int, kCount>());
}

template <class Visit, int... kIndex>
RIDGE_INLINE void for_each_in([[maybe_unused]] Index count, const Visit& visit,
                              std::integer_sequence<int, kIndex...>) {
  static_cast<void>((... && ((kIndex == 0 || kIndex < count) && (visit(kIndex), true))));
}
/// Calls visit(k) for each k below `count`, which is 1 to kCount.
template <int kCount, class Visit>
RIDGE_INLINE void for_each_below(Index count, const Visit& visit) {
  for_each_in(count, visit, std::make_integer_sequence<int, kCount>());
}
template <int kCount, class Visit>
RIDGE_INLINE void for_each(const Visit& visit) {
  for_each_below<kCount>(kCount, visit);
}

/// Calls visit(std::integral_constant<int, count>()), for a count from kLeast to kMost.
template <int kLeast, int kMost, class Visit>
RIDGE_INLINE void with_constant(Index count, const Visit& visit) {
  if constexpr (kLeast < kMost) {
    if (count > kLeast) return with_constant<kLeast + 1, kMost>(count, visit);
  }
  visit(std::integral_constant<int, kLeast>());
}

RIDGE_END_KERNELS
