// Vectors of narrow codes, to and from float. They agree with ridge/narrow.h to the bit, but for
// the payloads of widened NaNs.
#pragma once

#include "cpu/simd/simd.h"
#include "job/grid.h"

RIDGE_BEGIN_KERNELS

using detail::Encoding;
using Floats = Vec<float>;
using Ints = Lanes<std::int32_t>;
constexpr int kWide = kLanes<float>;

/// Codes are widened two vectors at a time, so that steps on 16-bit lanes fill a register.
struct Pair {
  Floats half[2];
};
constexpr int kPair = 2 * kWide;

template <Encoding kEncoding>
constexpr Index bytes_for(Index count) {
  return count * mixed::bits_in(kEncoding) / 8;
}

template <int... kLane>
constexpr Words lane_numbers(std::integer_sequence<int, kLane...>) {
  return Words{kLane...};
}

RIDGE_INLINE Ints larger(Ints a, Ints b) { return a > b ? a : b; }

/// Every lane of the result combines all of v's that are a multiple of kKept away.
template <int kDistance = kWide / 2, int kKept = 1, class Combine>
RIDGE_INLINE Ints over_lanes(Ints v, const Combine& combine) {
  if constexpr (kDistance < kKept) {
    return v;
  } else {
    return over_lanes<kDistance / 2, kKept>(combine(v, swapped<kDistance>(v)), combine);
  }
}
RIDGE_INLINE std::uint32_t largest_lane(Ints v) {
  return over_lanes(v, [](Ints a, Ints b) RIDGE_LAMBDA { return larger(a, b); })[0];
}

/// Halves go away from zero, in any rounding mode.
RIDGE_INLINE Ints nearest_integers(Floats t) {
  const Words half = (as<Words>(t) & 0x80000000) | detail::bits_of(0.5F);
  return __builtin_convertvector(t + as<Floats>(half), Ints);
}

/// Passes over a NaN in `candidate`, as `greater` does.
RIDGE_INLINE Floats lesser(Floats candidate, Floats best) {
#ifdef RIDGE_USE_AVX512
  return _mm512_maskz_min_ps(0xFFFF, candidate, best);
#else
  return candidate < best ? candidate : best;
#endif
}

/// The nearest integers plus 127, in the last 9 bits of a lane, and what is left, for t from -127
/// to 128. The rounding mode cannot move the remainder beyond a half.
struct Rounded {
  Words biased;
  Floats remainder;
};
RIDGE_INLINE Rounded nearest_exponent(Floats t) {
#ifdef RIDGE_USE_AVX512
  const Floats shift = splat<Floats>(0x1.8p23F + 127);
  const Floats sum =
      _mm512_maskz_add_round_ps(-1, t, shift, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  return {as<Words>(sum), t - (sum - shift)};
#else
  // Unsigned, since a NaN converts to the least integer.
  const auto biased = as<Words>(__builtin_convertvector(t + 127.5F, Ints));
  return {biased, t - __builtin_convertvector(as<Ints>(biased - 127), Floats)};
#endif
}

#ifdef RIDGE_USE_AVX512
/// 2^t for any t, given a function for it from -1/2 to 1/2. Overflow raises no flag.
template <auto kNear>
RIDGE_INLINE Floats extend_power(Floats t) {
  constexpr int kQuietly = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
  const Floats remainder = _mm512_maskz_reduce_ps(-1, t, kQuietly);
  return _mm512_maskz_scalef_round_ps(-1, kNear(remainder), t - remainder, kQuietly);
}
#endif

/// Copies at most a vector's bytes, and fills the rest of a vector at `to` with zeros.
RIDGE_INLINE void read_few(std::byte* to, const std::byte* from, Index bytes) {
#ifdef RIDGE_USE_AVX512
  store(to, _mm512_maskz_loadu_epi8(_bzhi_u64(~0ULL, bytes), from));
#else
  std::memset(to, 0, kVectorBytes);
  std::memcpy(to, from, bytes);
#endif
}

// GCC 12 would take the bytes one by one.
RIDGE_INLINE Words load_bytes(const std::byte* from) {
#if defined(RIDGE_USE_AVX512)
  return as<Words>(_mm512_maskz_cvtepu8_epi32(0xFFFF, load_as<__m128i>(from)));
#elif defined(RIDGE_AVX2)
  return as<Words>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load_as<std::int64_t>(from))));
#else
  using Bytes = Lanes<std::uint8_t, kWide>;
  return to_words(__builtin_convertvector(load_as<Bytes>(from), Halves));
#endif
}
RIDGE_INLINE void store_bytes(std::byte* to, Words codes) {
#if defined(RIDGE_USE_AVX512)
  store(to, _mm512_maskz_cvtepi32_epi8(0xFFFF, as<__m512i>(codes)));
#elif defined(RIDGE_AVX2)
  const __m128i halves = _mm_packus_epi32(_mm256_castsi256_si128(as<__m256i>(codes)),
                                          _mm256_extracti128_si256(as<__m256i>(codes), 1));
  store(to, _mm_cvtsi128_si64(_mm_packus_epi16(halves, halves)));
#else
  store(to, __builtin_convertvector(codes, Lanes<std::uint8_t, kWide>));
#endif
}

/// Each code in the low bits of a lane, under bits that may be anything.
template <int kBits>
RIDGE_INLINE Words load_codes(const std::byte* from) {
  const Words lane = lane_numbers(kEachLane<Words>);
  if constexpr (kBits == 16) {
    return to_words(load_as<Halves>(from));
  } else if constexpr (kBits == 8) {
    return load_bytes(from);
  } else {
    using Chunk = std::conditional_t<(kWide * kBits > 16), std::uint32_t, std::uint16_t>;
    Words all = splat<Words>(load_as<Chunk>(from));
    if constexpr (kWide * kBits > 32) all = lane < 8 ? all : splat<Words>(load_as<Chunk>(from + 4));
    return all >> (lane * kBits & 31);
  }
}

// As detail::decode.
template <Encoding kEncoding>
RIDGE_INLINE Floats decode_by_rule(Words code) {
  constexpr detail::Format kFormat = format_of(kEncoding);
  constexpr float kLeast = detail::float_of((128 - kFormat.bias() - kFormat.mantissa) << 23);
  const Ints size = as<Ints>(code & (kFormat.sign() - 1));
  const Ints aligned = size << (23 - kFormat.mantissa);
  Ints bits = aligned + int{(127 - kFormat.bias()) << 23};
  bits = size > int{kFormat.largest} ? aligned | 0x7F800000 : bits;
  bits = size < 1 << kFormat.mantissa ? as<Ints>(__builtin_convertvector(size, Floats) * kLeast)
                                      : bits;
  return as<Floats>(as<Words>(bits) | (code << (32 - kFormat.bits) & 0x80000000));
}

#if defined(RIDGE_FEATURES) || defined(RIDGE_NEON)
constexpr bool kWidensFloat16 = true;
#else
constexpr bool kWidensFloat16 = false;
#endif

RIDGE_INLINE Floats decode_float16(Halves codes) {
#if defined(RIDGE_USE_AVX512)
  return _mm512_maskz_cvtph_ps(0xFFFF, as<__m256i>(codes));
#elif defined(RIDGE_AVX2)
  // In assembly, so that the other kernels need not be compiled for F16C.
  Floats wide;
  asm("vcvtph2ps %1, %0" : "=x"(wide) : "x"(codes));
  return wide;
#elif defined(RIDGE_NEON)
  return vcvt_f32_f16(as<float16x4_t>(codes));
#else
  return decode_by_rule<Encoding::float16>(to_words(codes));
#endif
}

using Shorts = Lanes<std::uint16_t>;

RIDGE_INLINE Shorts load_signed_bytes(const std::byte* from) {
#if defined(RIDGE_USE_AVX512)
  return as<Shorts>(_mm512_maskz_cvtepi8_epi16(~0U, load_as<__m256i>(from)));
#elif defined(RIDGE_AVX2)
  return as<Shorts>(_mm256_cvtepi8_epi16(load_as<__m128i>(from)));
#else
  return __builtin_convertvector((load_as<Lanes<std::int8_t, kPair>>(from)), Shorts);
#endif
}

template <int kOffset>
constexpr int later_lane(int lane) {
  return lane + kOffset;
}
RIDGE_INLINE Pair decode_float16(Shorts codes) {
#ifdef RIDGE_AVX2
  // From memory, which spares three shuffles. Half of a 512-bit store would come back too late.
  Halves halves[2];
  store(halves, codes);
  Pair wide;
  asm("vcvtph2ps %1, %0" : "=x"(wide.half[0]) : "m"(halves[0]), "m"(halves));
  asm("vcvtph2ps %1, %0" : "=x"(wide.half[1]) : "m"(halves[1]), "m"(halves));
  return wide;
#else
  return {{decode_float16(shuffle<later_lane<0>>(codes, codes, kEachLane<Halves>)),
           decode_float16(shuffle<later_lane<kWide>>(codes, codes, kEachLane<Halves>))}};
#endif
}

RIDGE_INLINE Floats decode_e2m1(Words code) {
#if defined(RIDGE_USE_AVX512)
  const Floats values = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};
  return _mm512_maskz_permutexvar_ps(0xFFFF, as<__m512i>(code), values);
#elif defined(RIDGE_AVX2)
  // The table has room for magnitudes only. Each carries its own code, so that one exclusive or
  // both removes that and sets the sign.
  const Words marked =
      as<Words>(Floats{0, 0.5, 1, 1.5, 2, 3, 4, 6}) ^ lane_numbers(kEachLane<Words>) << 28;
  return as<Floats>(as<Words>(_mm256_permutevar8x32_epi32(as<__m256i>(marked), as<__m256i>(code))) ^
                    code << 28);
#else
  return decode_by_rule<Encoding::e2m1>(code);
#endif
}

template <Encoding kEncoding>
RIDGE_INLINE Floats decode_vector(const std::byte* from) {
  constexpr int kBits = mixed::bits_in(kEncoding);
  if constexpr (kEncoding == Encoding::wide) {
    return load_as<Floats>(from);
  } else if constexpr (kEncoding == Encoding::bfloat16) {
    return as<Floats>(load_codes<kBits>(from) << 16);
  } else if constexpr (kEncoding == Encoding::float16) {
    return decode_float16(load_as<Halves>(from));
  } else if constexpr (kEncoding == Encoding::e2m1) {
    return decode_e2m1(load_codes<kBits>(from));
  } else if constexpr (kEncoding == Encoding::int8) {
    return __builtin_convertvector(as<Ints>(load_bytes(from) << 24) >> 24, Floats);
  } else if constexpr (kEncoding == Encoding::e8m0) {
    const Words code = load_codes<kBits>(from);
    return as<Floats>(((code + 1) & 0xFE) == 0 ? code << 23 | 0x400000 : code << 23);
  } else {
    return decode_by_rule<kEncoding>(load_codes<kBits>(from));
  }
}

/// Reads exactly the bytes of kPair codes.
template <Encoding kEncoding>
RIDGE_INLINE Pair decode_pair(const std::byte* from) {
  if constexpr (kEncoding == Encoding::e5m2 && kWidensFloat16) {
    return decode_float16(load_signed_bytes(from) << 8);
  } else if constexpr (kEncoding == Encoding::e4m3 && kWidensFloat16) {
    // As a Float16 it is 2^-8 of its value, subnormal numbers too. The exponent's top bit starts as
    // a copy of the sign, which a carry inverts for NaN alone.
    const Shorts shifted = load_signed_bytes(from) << 7;
    const Pair small = decode_float16(shifted ^ ((shifted + 0x80) & 0x4000));
    return {{small.half[0] * 256, small.half[1] * 256}};
  } else if constexpr (kEncoding == Encoding::bit) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, from, kPair / 8);
    return {{select(bits, splat<Floats>(1), Floats{}),
             select(bits >> kWide, splat<Floats>(1), Floats{})}};
  } else {
    return {{decode_vector<kEncoding>(from),
             decode_vector<kEncoding>(from + bytes_for<kEncoding>(kWide))}};
  }
}

#if defined(RIDGE_EMULATE_BF16) || defined(RIDGE_USE_AVX512)
constexpr bool kHasDotPairs = true;
#else
constexpr bool kHasDotPairs = false;
#endif

RIDGE_INLINE bool can_dot_pairs() {
#ifdef RIDGE_EMULATE_BF16
  return true;
#else
  return kHasDotPairs && has_fast_bfloat16();
#endif
}

/// Adds the products of the bfloat16 numbers in each lane's high halves, and then in its low ones.
RIDGE_INLINE Floats dot_pairs([[maybe_unused]] Words a, [[maybe_unused]] Words b, Floats sum) {
#if defined(RIDGE_EMULATE_BF16)
  // For the tests, as Intel's manual defines it: to nearest, flushing both ways, with no flags.
  const unsigned mode = _mm_getcsr();
  _mm_setcsr(0x9FC0);
  asm volatile("" : "+m"(a), "+m"(b), "+m"(sum));
  sum = mul_add(as<Floats>(a & 0xFFFF0000), as<Floats>(b & 0xFFFF0000), sum);
  sum = mul_add(as<Floats>(a << 16), as<Floats>(b << 16), sum);
  asm volatile("" : "+m"(sum));
  _mm_setcsr(mode);
#elif defined(RIDGE_USE_AVX512)
  // Volatile, so that it cannot move ahead of the test for it.
  asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#endif
  return sum;
}

/// As detail::encode.
template <Encoding kEncoding>
RIDGE_INLINE Words encode_vector(Floats value, bool saturate) {
  constexpr detail::Format kFormat = format_of(kEncoding);
  constexpr int kDropped = 23 - kFormat.mantissa;
  constexpr int kLeast = 128 - kFormat.bias();
  const auto at_most = [](Ints x, int most) RIDGE_LAMBDA { return x < most ? x : most; };
  const Ints size = as<Ints>(value) & 0x7FFFFFFF;
  const Ints sign = as<Ints>(as<Words>(value) >> (32 - kFormat.bits) & kFormat.sign());
  Ints code;
  if constexpr (kLeast == 1) {
    code = as<Ints>((as<Words>(size) + 0x7FFF + (as<Words>(size) >> 16 & 1)) >> 16);
  } else {
    // A subnormal float is taken for a normal one, as both round to zero.
    const Ints exponent = at_most(size >> 23, kLeast);
    const Words kept = as<Words>(size - ((exponent - 1) << 23));
    const Words dropped = as<Words>(at_most(kDropped + kLeast - exponent, 25));
    code = as<Ints>((kept + (0x7FFFFFFFU >> (32 - dropped)) + (kept >> dropped & 1)) >> dropped);
  }
  code = sign | at_most(code, saturate ? kFormat.largest : kFormat.overflow);
  Ints nan = sign | int{kFormat.overflow} | ((size | 0x400000) & 0x7FFFFF) >> kDropped;
  if (kEncoding == Encoding::e2m1) nan = sign ^ int { kFormat.sign() };
  if (kEncoding == Encoding::e4m3 && saturate) nan = splat<Ints>(kFormat.overflow);
  return as<Words>(size > 0x7F800000 ? nan : code);
}

template <int kOffset>
constexpr int alternate_lane(int lane) {
  return 2 * lane + kOffset;
}

/// Writes exactly the bytes of kPair codes.
template <Encoding kEncoding>
RIDGE_INLINE void encode_pair(const Pair& values, bool saturate, std::byte* to) {
  if constexpr (kEncoding == Encoding::wide) {
    store(to, values.half[0]);
    store(to + sizeof(Floats), values.half[1]);
  } else if constexpr (kEncoding == Encoding::bit) {
    const auto positive = [](Floats x) RIDGE_LAMBDA {
      return equal_lanes(as<Words>(x) - 1 < 0x7F800000 ? splat<Floats>(1) : Floats{},
                         splat<Floats>(1));
    };
    const std::uint32_t bits = positive(values.half[0]) | positive(values.half[1]) << kWide;
    std::memcpy(to, &bits, kPair / 8);
  } else {
    const Words low = encode_vector<kEncoding>(values.half[0], saturate);
    const Words high = encode_vector<kEncoding>(values.half[1], saturate);
    if constexpr (kEncoding == Encoding::e2m1) {
      store_bytes(to, shuffle<alternate_lane<0>>(low, high, kEachLane<Words>) |
                          shuffle<alternate_lane<1>>(low, high, kEachLane<Words>) << 4);
    } else if constexpr (mixed::bits_in(kEncoding) == 8) {
      store_bytes(to, low);
      store_bytes(to + kWide, high);
    } else {
      store(to, to_halves(low));
      store(to + sizeof(Halves), to_halves(high));
    }
  }
}

RIDGE_END_KERNELS
