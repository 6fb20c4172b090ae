// Loads, stores and prefetches.
#pragma once

#include "cpu/simd/arithmetic.h"

RIDGE_BEGIN_KERNELS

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

RIDGE_END_KERNELS
