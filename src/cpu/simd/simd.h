// Vectors, as the compiler's own extension has them. This folder holds every intrinsic.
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

/// Lane i of the result is the sum of v[i]'s lanes; there are kCount of them, a power of two.
template <int kCount, class V>
RIDGE_INLINE Lanes<LaneOf<V>, kCount> sum_each(V* v) {
  const V sums = folded<kCount, 1, kCountOf<V> / 2>(v);
  if constexpr (kCount == 1) {
    return Lanes<LaneOf<V>, 1>{sums[0]};
  } else {
    return shuffle<every<kCountOf<V> / kCount>>(sums, sums,
                                                std::make_integer_sequence<int, kCount>());
  }
}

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
  if constexpr (kCountOf<V> == 16) return _mm512_maskz_max_ps(0xFFFF, candidate, best);
  if constexpr (kCountOf<V> == 8) return _mm512_maskz_max_pd(0xFF, candidate, best);
#else
  return candidate > best ? candidate : best;
#endif
}

template <class V>
RIDGE_INLINE V absolute(V v) {
  return as<V>(as<BitsOf<V>>(v) & ~as<BitsOf<V>>(splat<V>(-0.0)));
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
  const auto words = as<Signed>(absolute(v));
  return as<V>(words < most ? words : most);
}

using Words = Lanes<std::uint32_t>;
using Halves = Lanes<std::uint16_t, kCountOf<Words>>;

// GCC 12 would convert each half of the vector apart.
RIDGE_INLINE Words to_words(Halves v) {
#if defined(RIDGE_USE_AVX512)
  return as<Words>(_mm512_maskz_cvtepu16_epi32(0xFFFF, as<__m256i>(v)));
#elif defined(RIDGE_AVX2)
  return as<Words>(_mm256_cvtepu16_epi32(as<__m128i>(v)));
#else
  return __builtin_convertvector(v, Words);
#endif
}
RIDGE_INLINE Halves to_halves(Words v) { return __builtin_convertvector(v, Halves); }

template <class V>
RIDGE_INLINE V load_as(const void* address) {
  V v;
  std::memcpy(&v, address, sizeof v);
  return v;
}

RIDGE_INLINE Vec<double> load_widened(const float* address) {
#if defined(RIDGE_USE_AVX512)
  return _mm512_maskz_cvtps_pd(0xFF, _mm256_loadu_ps(address));
#elif defined(RIDGE_AVX2)
  return _mm256_cvtps_pd(_mm_loadu_ps(address));
#else
  return __builtin_convertvector(load_as<Lanes<float, kLanes<double>>>(address), Vec<double>);
#endif
}

template <class T>
RIDGE_INLINE Vec<T> load(const T* address, Whole = {}) {
  return load_as<Vec<T>>(address);
}

/// The same 4, 8 or 16 bytes all along a vector, which takes no more than a load.
template <int kSize, class T>
RIDGE_INLINE Vec<T> load_repeated(const T* address) {
  if constexpr (kSize == 4) return as<Vec<T>>(splat<Vec<float>>(load_as<float>(address)));
  if constexpr (kSize == 8) return as<Vec<T>>(splat<Vec<double>>(load_as<double>(address)));
#if defined(RIDGE_USE_AVX512)
  return as<Vec<T>>(_mm512_maskz_broadcast_f32x4(0xFFFF, load_as<__m128>(address)));
#elif defined(RIDGE_AVX2)
  return as<Vec<T>>(_mm256_broadcast_ps(reinterpret_cast<const __m128*>(address)));
#else
  std::array<Lanes<float, 4>, kVectorBytes / 16> copies;
  copies.fill(load_as<Lanes<float, 4>>(address));
  return as<Vec<T>>(copies);
#endif
}

#ifdef RIDGE_AVX2
template <class T>
RIDGE_INLINE Vec<T> load_halves(const T* low, const T* high) {
  return as<Vec<T>>(
      _mm256_insertf128_ps(_mm256_castps128_ps256(load_as<__m128>(low)), load_as<__m128>(high), 1));
}
template <class V>
RIDGE_INLINE void store_halves(void* low, void* high, V v) {
  _mm_storeu_ps(static_cast<float*>(low), _mm256_castps256_ps128(as<__m256>(v)));
  _mm_storeu_ps(static_cast<float*>(high), _mm256_extractf128_ps(as<__m256>(v), 1));
}
#endif

/// Lanes that are off hold zero.
template <class T>
RIDGE_MASKED Vec<T> load_or_zero(const T* address, Mask mask) {
  const auto* reals = reinterpret_cast<const Real<T>*>(address);
#if defined(RIDGE_USE_AVX512)
  if constexpr (sizeof *reals == 4) return _mm512_maskz_loadu_ps(mask, reals);
  if constexpr (sizeof *reals == 8) return _mm512_maskz_loadu_pd(mask, reals);
#elif defined(RIDGE_AVX2)
  const auto lanes = as<__m256i>(spread<Vec<T>>(mask, kEachLane<Vec<T>>));
  if constexpr (sizeof *reals == 4) return _mm256_maskload_ps(reals, lanes);
  if constexpr (sizeof *reals == 8) return _mm256_maskload_pd(reals, lanes);
#else
  Vec<T> v{};
  for (int i = 0; i < kCountOf<Vec<T>>; ++i) {
    if ((mask >> i & 1) != 0) v[i] = reals[i];
  }
  return v;
#endif
}
template <class T>
RIDGE_INLINE Vec<T> load_or_zero(const T* address, Whole) {
  return load(address);
}

/// The same, under a mask that is a vector.
template <class T>
RIDGE_INLINE Vec<T> load_or_zero(const T* address, BitsOf<Vec<T>> lanes) {
  const auto* reals = reinterpret_cast<const Real<T>*>(address);
#ifdef RIDGE_AVX2
  if constexpr (sizeof *reals == 4) return _mm256_maskload_ps(reals, as<__m256i>(lanes));
  if constexpr (sizeof *reals == 8) return _mm256_maskload_pd(reals, as<__m256i>(lanes));
#else
  Vec<T> v{};
  for (int i = 0; i < kCountOf<Vec<T>>; ++i) {
    if (lanes[i] != 0) v[i] = reals[i];
  }
  return v;
#endif
}

/// Quiet NaNs, the one value on which arithmetic never raises a flag.
template <class V>
RIDGE_INLINE V blank() {
  return as<V>(splat<BitsOf<V>>(-1));
}

/// Lanes that are off are blank.
template <class T>
RIDGE_INLINE Vec<T> load(const T* address, Mask mask) {
  const auto nan = blank<Vec<T>>();
#ifdef RIDGE_USE_AVX512
  if constexpr (sizeof(Real<T>) == 4) return _mm512_mask_loadu_ps(nan, mask, address);
  if constexpr (sizeof(Real<T>) == 8) return _mm512_mask_loadu_pd(nan, mask, address);
#else
  return select(mask, load_or_zero(address, mask), nan);
#endif
}

/// As load, for a V that may be half of a 512-bit vector.
template <class V>
RIDGE_INLINE V load_as(const LaneOf<V>* address, Mask mask) {
  if constexpr (sizeof(V) == kVectorBytes) {
    return load(address, mask);
  } else {
    V v = blank<V>();
#ifdef RIDGE_USE_AVX512
    if constexpr (sizeof *address == 4) return _mm256_mask_loadu_ps(v, mask, address);
    if constexpr (sizeof *address == 8) return _mm256_mask_loadu_pd(v, mask, address);
#endif
    for (int i = 0; i < kCountOf<V>; ++i) v[i] = (mask >> i & 1) != 0 ? address[i] : v[i];
    return v;
  }
}

/// For use under the same mask only. AVX-512 then raises no flag whatever the other lanes hold.
template <class T, class M>
RIDGE_INLINE Vec<T> load_for_masked(const T* address, M mask) {
  return kMasksAreFree ? load_or_zero(address, mask) : load(address, mask);
}

template <class V>
RIDGE_INLINE void store(void* address, V v, Whole = {}) {
  std::memcpy(address, &v, sizeof v);
}
template <class V>
RIDGE_MASKED void store(void* address, V v, Mask mask) {
  auto* reals = static_cast<LaneOf<V>*>(address);
#if defined(RIDGE_USE_AVX512)
  if constexpr (sizeof v == 64 && sizeof *reals == 4) _mm512_mask_storeu_ps(reals, mask, v);
  if constexpr (sizeof v == 64 && sizeof *reals == 8) _mm512_mask_storeu_pd(reals, mask, v);
  if constexpr (sizeof v == 32 && sizeof *reals == 4) _mm256_mask_storeu_ps(reals, mask, v);
  if constexpr (sizeof v == 32 && sizeof *reals == 8) _mm256_mask_storeu_pd(reals, mask, v);
#elif defined(RIDGE_AVX2)
  const auto lanes = as<__m256i>(spread<V>(mask, kEachLane<V>));
  if constexpr (sizeof *reals == 4) _mm256_maskstore_ps(reals, lanes, v);
  if constexpr (sizeof *reals == 8) _mm256_maskstore_pd(reals, lanes, v);
#else
  for (int i = 0; i < kCountOf<V>; ++i) {
    if ((mask >> i & 1) != 0) reals[i] = v[i];
  }
#endif
}

/// As store, for lanes that are adjacent. AVX2's masked store takes a dozen cycles on AMD, so this
/// copies two pieces, which may overlap.
template <class V, class M>
RIDGE_INLINE void store_run(void* address, V v, M mask) {
  if constexpr (sizeof v > 32 || kMasksAreFree || std::same_as<M, Whole>) {
    store(address, v, mask);
  } else {
    constexpr Index kLane = sizeof(LaneOf<V>);
    mask &= (Mask{1} << kCountOf<V>)-1;
    const Index begin = std::countr_zero(mask) * kLane;
    const Index end = std::bit_width(mask) * kLane;
    alignas(sizeof v) char bytes[sizeof v];
    store(bytes, v);
    const auto copy = [&](Index from, Index size) RIDGE_LAMBDA {
      std::memcpy(static_cast<char*>(address) + from, bytes + from, size);
    };
    if (end - begin >= 16) {
      copy(begin, 16);
      copy(end - 16, 16);
    } else if (end - begin >= 8) {
      copy(begin, 8);
      if (kLane < 8) copy(end - 8, 8);
    } else if (kLane < 8 && end > begin) {
      copy(begin, 4);
    }
  }
}

/// Holds kSize bytes of T. Fewer than 16 are repeated, so that no lane raises a flag of its own.
template <class T, int kSize = sizeof(T)>
using Piece = Lanes<Real<T>, std::max(kSize, 16) / sizeof(Real<T>)>;
template <int kSize>
using RealOfSize = std::conditional_t<kSize == 4, float, double>;

template <int kSize, class T>
RIDGE_INLINE Piece<T, kSize> load_piece(const T* address) {
  using Unit = RealOfSize<kSize>;
  if constexpr (kSize >= 16) {
    return load_as<Piece<T, kSize>>(address);
  } else {
    return as<Piece<T, kSize>>(splat<Piece<Unit>>(load_as<Unit>(address)));
  }
}
template <int kSize, class V>
RIDGE_INLINE void store_piece(void* address, V v) {
  if constexpr (kSize >= 16) {
    store(address, v);
  } else {
    store(address, as<Piece<RealOfSize<kSize>>>(v)[0]);
  }
}

/// A store, aligned to its size, that neither reads the line first nor keeps it in cache.
template <class V>
RIDGE_INLINE void store_past_cache(void* address, V v) {
#ifdef RIDGE_USE_AVX512
  if constexpr (sizeof v == 64) {
    return _mm512_stream_si512(static_cast<__m512i*>(address), as<__m512i>(v));
  }
#endif
#ifdef RIDGE_FEATURES
  if constexpr (sizeof v == 32) {
    return _mm256_stream_si256(static_cast<__m256i*>(address), as<__m256i>(v));
  }
#endif
#ifdef __x86_64__
  if constexpr (sizeof v == 16) {
    return _mm_stream_si128(static_cast<__m128i*>(address), as<__m128i>(v));
  }
#endif
  store(address, v);
}

/// Orders stores past the cache before later ones.
inline void fence() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

/// Makes the compiler keep a loaded value, where it would load it again for each use.
template <class V>
RIDGE_INLINE V in_register(V v) {
#if defined(RIDGE_FEATURES) && !defined(__clang__)
  asm("" : "+v"(v));
#endif
  return v;
}

/// address + step. In an unrolled loop the compiler would keep every multiple of the step instead,
/// on the stack.
template <class T>
RIDGE_INLINE T* stepped(T* address, Index step) {
  address += step;
  asm("" : "+r"(address));
  return address;
}

RIDGE_INLINE void prefetch(const void* address, Index bytes_ahead = 0) {
  __builtin_prefetch(static_cast<const char*>(address) + bytes_ahead, 0, 3);
}
RIDGE_INLINE void prefetch_to_l2(const void* address, Index bytes_ahead = 0) {
  __builtin_prefetch(static_cast<const char*>(address) + bytes_ahead, 0, 2);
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
