// Arithmetic on vectors, lane by lane.
#pragma once

#include "cpu/simd/lanes.h"

RIDGE_BEGIN_KERNELS

template <class V, int... kLane>
RIDGE_INLINE BitsOf<V> spread(Mask mask, std::integer_sequence<int, kLane...>) {
  const BitsOf<V> bit = {(1 << kLane)...};
  return (splat<BitsOf<V>>(static_cast<std::int32_t>(mask)) & bit) == bit;
}

/// `on` where the mask is on, and `off` elsewhere.
template <class V>
RIDGE_MASKED V select(Mask mask, V on, V off) {
#ifdef RIDGE_USE_AVX512
  if constexpr (kCountOf<V> == 16) return _mm512_mask_blend_ps(mask, off, on);
  if constexpr (kCountOf<V> == 8) return _mm512_mask_blend_pd(mask, off, on);
#else
  return spread<V>(mask, kEachLane<V>) ? on : off;
#endif
}

template <class V>
RIDGE_INLINE Mask equal_lanes(V a, V b) {
#if defined(RIDGE_USE_AVX512)
  if constexpr (kCountOf<V> == 16) return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
  if constexpr (kCountOf<V> == 8) return _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ);
#elif defined(RIDGE_AVX2)
  if constexpr (kCountOf<V> == 8) return _mm256_movemask_ps(as<V>(a == b));
  if constexpr (kCountOf<V> == 4) return _mm256_movemask_pd(as<V>(a == b));
#else
  Mask mask = 0;
  for (int i = 0; i < kCountOf<V>; ++i) mask |= Mask{a[i] == b[i]} << i;
  return mask;
#endif
}

/// a b + c with one rounding, whatever that costs.
template <class V>
RIDGE_INLINE V fused(V a, V b, V c) {
  [[maybe_unused]] constexpr bool kSingle = sizeof(LaneOf<V>) == 4;
#ifdef RIDGE_USE_AVX512
  if constexpr (sizeof(V) == 64 && kSingle) return _mm512_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 64 && !kSingle) return _mm512_fmadd_pd(a, b, c);
#endif
#if defined(RIDGE_FEATURES)
  if constexpr (sizeof(V) == 32 && kSingle) return _mm256_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 32 && !kSingle) return _mm256_fmadd_pd(a, b, c);
  if constexpr (sizeof(V) == 16 && kSingle) return _mm_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 16 && !kSingle) return _mm_fmadd_pd(a, b, c);
#elif defined(RIDGE_NEON)
  if constexpr (sizeof(V) == 16 && kSingle) return vfmaq_f32(c, a, b);
  if constexpr (sizeof(V) == 16 && !kSingle) return vfmaq_f64(c, a, b);
#endif
  RIDGE_UNROLL
  for (int i = 0; i < kCountOf<V>; ++i) c[i] = std::fma(a[i], b[i], c[i]);
  return c;
}

/// a b + c, fused if the instruction set can.
template <class V>
RIDGE_INLINE V mul_add(V a, V b, V c, Whole = {}) {
#if defined(RIDGE_FEATURES) || defined(RIDGE_NEON)
  return fused(a, b, c);
#else
  return a * b + c;
#endif
}
/// Keeps c where the mask is off. Adding zero times b instead would turn infinity into NaN.
template <class V>
RIDGE_MASKED V mul_add(V a, V b, V c, Mask mask) {
#ifdef RIDGE_USE_AVX512
#ifndef __clang__
  // GCC's intrinsic takes a signed mask, and extends it in a general register each time.
  if constexpr (kCountOf<V> == 16) {
    asm("vfmadd231ps %2, %1, %0%{%3%}" : "+v"(c) : "v"(a), "vm"(b), "Yk"(__mmask16(mask)));
    return c;
  }
#endif
  if constexpr (kCountOf<V> == 16) return _mm512_mask3_fmadd_ps(a, b, c, mask);
  if constexpr (kCountOf<V> == 8) return _mm512_mask3_fmadd_pd(a, b, c, mask);
#elif defined(RIDGE_EMULATE_AVX512)
  // Lanes that are off raise no flag, as with the instruction.
  return select(mask, mul_add(select(mask, a, V{}), select(mask, b, V{}), select(mask, c, V{})), c);
#else
  return select(mask, mul_add(a, b, c), c);
#endif
}

/// c + a b, for single elements.
template <class T>
RIDGE_INLINE T plus_product(T c, T a, T b) {
  if constexpr (kComplex<T>) {
    return {plus_product(plus_product(c.real(), a.real(), b.real()), -a.imag(), b.imag()),
            plus_product(plus_product(c.imag(), a.imag(), b.real()), a.real(), b.imag())};
  } else {
    using One = Lanes<T, 1>;
    return mul_add(One{a}, One{b}, One{c})[0];
  }
}

/// Passes over a NaN in `candidate`.
template <class V>
RIDGE_INLINE V greater(V candidate, V best) {
#ifdef RIDGE_USE_AVX512
  if constexpr (std::same_as<V, Vec<float>>) return _mm512_maskz_max_ps(0xFFFF, candidate, best);
  if constexpr (std::same_as<V, Vec<double>>) return _mm512_maskz_max_pd(0xFF, candidate, best);
#endif
  return candidate > best ? candidate : best;
}

template <class V>
RIDGE_INLINE V absolute(V v) {
  // GCC 12 loads a floating constant, but would build one of integers, in three steps.
  return as<V>(as<BitsOf<V>>(v) & ~as<BitsOf<V>>(in_register(splat<V>(-0.0))));
}

/// The absolute value, or about `limit` in place of a larger one or NaN.
template <class V>
RIDGE_INLINE V absolute_up_to(V v, LaneOf<V> limit) {
#ifdef RIDGE_USE_AVX512
  constexpr int kLesserMagnitude = 0b1010;
  if constexpr (sizeof v == 64 && sizeof limit == 4) {
    return _mm512_maskz_range_ps(-1, v, splat<V>(limit), kLesserMagnitude);
  } else if constexpr (sizeof v == 64) {
    return _mm512_maskz_range_pd(-1, v, splat<V>(limit), kLesserMagnitude);
  }
#endif
  // Every instruction set can compare 32-bit words. A double's low word passes.
  using Signed = Lanes<std::int32_t, sizeof v / 4>;
  auto most = as<Signed>(splat<V>(limit));
  if constexpr (sizeof limit == 8) most |= alternate<Signed>(0x7FFFFFFF, 0);
  most = as<Signed>(in_register(as<V>(most)));
  const auto words = as<Signed>(absolute(v));
  return as<V>(words < most ? words : most);
}

/// A number, ready to multiply vectors of T, or their conjugates, by.
/// Without kCross, only its real part counts.
template <class T, class V = Vec<T>, bool kCross = kComplex<T>>
struct Multiplier {
  V straight;
  V crossed;

  static RIDGE_INLINE Multiplier of(T factor, bool conjugate = false) {
    const V real = splat<V>(std::real(factor));
    if constexpr (kComplex<T>) {
      const V imaginary = splat<V>(factor.imag());
      const V flip = alternate<V>(1, -1);
      return {conjugate ? real * flip : real, conjugate ? imaginary : imaginary * -flip};
    } else {
      return {real, V{}};
    }
  }
  RIDGE_INLINE V times(V v) const {
    if constexpr (kCross) return mul_add(swapped(v), crossed, v * straight);
    return v * straight;
  }
  RIDGE_INLINE V times_plus(V v, V addend) const {
    if constexpr (kCross) addend = mul_add(swapped(v), crossed, addend);
    return mul_add(v, straight, addend);
  }
};

RIDGE_END_KERNELS
