// Vector types, and moves between their lanes.
#pragma once

#include "cpu/simd/target.h"

RIDGE_BEGIN_KERNELS

template <class Lane, int kCount>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
  typedef Lane Type __attribute__((vector_size(kCount * sizeof(Lane))));
};
template <class Lane, int kCount = kVectorBytes / sizeof(Lane)>
using Lanes = typename VectorOf<Lane, kCount>::Type;

/// A register of T. Complex elements lie in it as in memory.
template <class T>
using Vec = Lanes<Real<T>>;
/// How many elements of T that is.
template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class V>
using LaneOf = std::remove_cvref_t<decltype(V{}[0])>;
template <class V>
constexpr int kCountOf = sizeof(V) / sizeof(LaneOf<V>);
/// Signed integers in V's lanes.
template <class V>
using BitsOf =
    Lanes<std::conditional_t<sizeof(LaneOf<V>) == 4, std::int32_t, std::int64_t>, kCountOf<V>>;

/// One bit for each real lane. Lanes that are off are never touched in memory.
using Mask = std::uint32_t;
/// In place of a Mask: every lane.
struct Whole {};

constexpr bool kMasksAreFree = kIsa == Isa::avx512;
// Emulated masks go lane by lane, and would take GCC minutes to inline.
#if defined(RIDGE_EMULATE_AVX512) && defined(RIDGE_AVX512)
#define RIDGE_MASKED __attribute__((noinline))
#else
#define RIDGE_MASKED RIDGE_INLINE
#endif

/// The first `count` elements. They may be more than a vector has, up to 31 real lanes.
template <class T>
RIDGE_INLINE Mask first(Index count) {
  return (Mask{1} << count * kParts<T>)-1;
}

/// The elements from `begin` up to `end`, of the first `most`.
template <class T>
RIDGE_INLINE Mask between(Index begin, Index end, Index most = kLanes<T>) {
  return first<T>(std::min(std::max<Index>(end, 0), most)) &
         ~first<T>(std::min(std::max<Index>(begin, 0), most));
}

constexpr Mask kImaginaryLanes = 0xAAAAAAAA;

template <class To, class From>
RIDGE_INLINE To as(From from) {
  return __builtin_bit_cast(To, from);
}

template <class V, class Lane, int... kLane>
RIDGE_INLINE V alternate(Lane even, Lane odd, std::integer_sequence<int, kLane...>) {
  return V{(kLane % 2 == 0 ? even : odd)...};
}
template <class V>
constexpr auto kEachLane = std::make_integer_sequence<int, kCountOf<V>>();

template <class V>
RIDGE_INLINE V alternate(LaneOf<V> even, LaneOf<V> odd) {
  return alternate<V>(even, odd, kEachLane<V>);
}
template <class V>
RIDGE_INLINE V splat(LaneOf<V> value) {
  return alternate<V>(value, value);
}

/// Makes the compiler keep a loaded value, where it would load it again for each use.
template <class V>
RIDGE_INLINE V in_register(V v) {
#if defined(RIDGE_FEATURES) && !defined(__clang__)
  asm("" : "+v"(v));
#endif
  return v;
}

template <auto kSource, class V, int... kLane>
RIDGE_INLINE auto shuffle(V a, V b, std::integer_sequence<int, kLane...>) {
  return __builtin_shufflevector(a, b, kSource(kLane)...);
}

template <int kDistance>
constexpr int partner_lane(int lane) {
  return lane ^ kDistance;
}
/// Swaps neighbouring groups of kDistance lanes; by default, real and imaginary parts.
template <int kDistance = 1, class V>
RIDGE_INLINE V swapped(V v) {
  return shuffle<partner_lane<kDistance>>(v, v, kEachLane<V>);
}

template <int kDistance, int kCount, int kOffset>
constexpr int exchanged_lane(int lane) {
  return (lane & ~kDistance) + kOffset + ((lane & kDistance) != 0 ? kCount : 0);
}
/// Exchanges a's odd groups of kDistance lanes with b's even ones: one step of a transposition.
template <int kDistance, class V>
RIDGE_INLINE void exchange(V& a, V& b) {
  const V even = shuffle<exchanged_lane<kDistance, kCountOf<V>, 0>>(a, b, kEachLane<V>);
  b = shuffle<exchanged_lane<kDistance, kCountOf<V>, kDistance>>(a, b, kEachLane<V>);
  a = even;
}

/// Transposes a square of elements of T.
template <class T, int kDistance = kLanes<T> / 2>
RIDGE_INLINE void transpose(Vec<T> (&square)[kLanes<T>]) {
  if constexpr (kDistance > 0) {
    RIDGE_UNROLL
    for (int i = 0; i < kLanes<T>; ++i) {
      if ((i & kDistance) == 0) exchange<kDistance * kParts<T>>(square[i], square[i | kDistance]);
    }
    transpose<T, kDistance / 2>(square);
  }
}

template <int kStep>
constexpr int every(int lane) {
  return lane * kStep;
}
template <int kDistance, int kCount, bool kCrosses>
constexpr int merged_lane(int lane) {
  return (kCrosses ? lane ^ kDistance : lane) + ((lane & kDistance) != 0 ? kCount : 0);
}
/// Adds neighbouring groups of kDistance lanes: a's into the even groups, and b's into the odd.
template <int kDistance, class V>
RIDGE_INLINE V sums_of_pairs(V a, V b) {
  if constexpr (kMasksAreFree) {
    exchange<kDistance>(a, b);
    return a + b;
  } else {
    // Blends take the place of shuffles, for which there are fewer units.
    const auto blend = [](V even, V odd) RIDGE_LAMBDA {
      return shuffle<merged_lane<kDistance, kCountOf<V>, false>>(even, odd, kEachLane<V>);
    };
    if constexpr (kDistance * sizeof(LaneOf<V>) == 4) return blend(a, b) + swapped(blend(b, a));
#ifdef RIDGE_AVX2
    // GCC would use vperm2f128 for both terms, which is microcode on the first Zen.
    if constexpr (kDistance * sizeof(LaneOf<V>) == 16) {
      const auto even = as<__m256>(a), odd = as<__m256>(b);
      const __m256 low = _mm256_castps128_ps256(_mm256_extractf128_ps(even, 1));
      return as<V>(_mm256_blend_ps(even, odd, 0xF0)) +
             as<V>(_mm256_insertf128_ps(low, _mm256_castps256_ps128(odd), 1));
    }
#endif
    return blend(a, b) + shuffle<merged_lane<kDistance, kCountOf<V>, true>>(a, b, kEachLane<V>);
  }
}

/// Adds up each of kCount vectors until kLeast of its lanes are left. The result has them in
/// order, evenly spaced. Halves are added to halves, so rotating a vector's lanes does not change
/// the bits of its sum. That is what lets kernels align their loads and still give the same bits
/// at any address.
template <int kCount, int kLeast, int kHalf, class V>
RIDGE_INLINE V folded(V* v) {
  if constexpr (kHalf < kLeast) {
    return v[0];
  } else {
    RIDGE_UNROLL
    for (int i = 0; i < kCount / 2; ++i) v[i] = sums_of_pairs<kHalf>(v[i], v[i + kCount / 2]);
    if constexpr (kCount <= 1) v[0] += swapped<kHalf>(v[0]);
    return folded<kCount / 2, kLeast, kHalf / 2>(v);
  }
}

template <int kFirst>
constexpr int lane_from(int lane) {
  return kFirst + lane;
}
/// The low half of a vector, or with kWhich 1 the high one.
template <int kWhich, class V>
RIDGE_INLINE Lanes<LaneOf<V>, kCountOf<V> / 2> half_of(V v) {
  constexpr int kHalf = kCountOf<V> / 2;
#ifdef RIDGE_FEATURES
  // GCC would use vperm2f128, which is microcode on the first Zen.
  if constexpr (kWhich == 1 && sizeof v == 32) {
    return as<Lanes<LaneOf<V>, kHalf>>(_mm256_extractf128_ps(as<__m256>(v), 1));
  }
#endif
  return shuffle<lane_from<kWhich * kHalf>>(v, v, std::make_integer_sequence<int, kHalf>());
}

/// Lane i of the result is the sum of v[i]'s lanes; there are kCount of them, a power of two.
template <int kCount, class V>
RIDGE_INLINE Lanes<LaneOf<V>, kCount> sum_each(V* v) {
  if constexpr (sizeof(V) > 16 && kCount <= 2) {
    // The same sums, in narrower and so cheaper operations.
    decltype(half_of<0>(*v)) halves[kCount];
    RIDGE_UNROLL
    for (int i = 0; i < kCount; ++i) halves[i] = half_of<0>(v[i]) + half_of<1>(v[i]);
    return sum_each<kCount>(halves);
  } else if constexpr (const V sums = folded<kCount, 1, kCountOf<V> / 2>(v); kCount == 1) {
    return Lanes<LaneOf<V>, 1>{sums[0]};
  } else {
    return shuffle<every<kCountOf<V> / kCount>>(sums, sums,
                                                std::make_integer_sequence<int, kCount>());
  }
}

RIDGE_END_KERNELS
