// Exact sums of products of small integers, which lie side by side in the lanes of a vector.
#pragma once

#include "cpu/simd/codes.h"

RIDGE_BEGIN_KERNELS

/// The sum of the two products of int16_t in each lane.
RIDGE_INLINE Words dot_shorts(Words a, Words b) {
#if defined(RIDGE_USE_AVX512)
  return as<Words>(_mm512_madd_epi16(as<__m512i>(a), as<__m512i>(b)));
#elif defined(RIDGE_AVX2)
  return as<Words>(_mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b)));
#elif defined(RIDGE_NEON)
  const auto x = as<int16x8_t>(a), y = as<int16x8_t>(b);
  return as<Words>(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
#elif defined(RIDGE_EMULATE_AVX512)
  return as<Words>((as<Ints>(a << 16) >> 16) * (as<Ints>(b << 16) >> 16)) +
         as<Words>((as<Ints>(a) >> 16) * (as<Ints>(b) >> 16));
#else
  return as<Words>(_mm_madd_epi16(as<__m128i>(a), as<__m128i>(b)));
#endif
}

#ifdef RIDGE_FEATURES
constexpr bool kHasBytePairs = true;
#else
constexpr bool kHasBytePairs = false;
#endif

// The next two are in assembly because GCC adds into the product's register, and copies it back.

/// Adds dot_shorts.
RIDGE_INLINE Words dot_shorts(Words a, Words b, Words sum) {
#ifdef RIDGE_FEATURES
  asm("vpaddd %1, %0, %0" : "+v"(sum) : "v"(dot_shorts(a, b)));
  return sum;
#else
  return sum + dot_shorts(a, b);
#endif
}

/// Adds two products of an unsigned byte and a signed one to each half of a lane. They would
/// saturate, so the first must be small. The sum wraps.
RIDGE_INLINE Shorts dot_byte_pairs([[maybe_unused]] Words small, [[maybe_unused]] Words b,
                                   Shorts sum) {
#ifdef RIDGE_FEATURES
  Shorts products;
  asm("vpmaddubsw %2, %1, %0" : "=v"(products) : "v"(small), "v"(b));
  asm("vpaddw %1, %0, %0" : "+v"(sum) : "v"(products));
#endif
  return sum;
}

/// Whether this instruction set may have `dot_bytes`, and whether that takes a's bytes as signed.
constexpr bool kMayDotBytes = kHasBytePairs || kIsa == Isa::neon;
constexpr bool kDotsSignedBytes = kIsa == Isa::neon;

/// Adds the four products of bytes in each lane. In assembly, so that nothing else is compiled for
/// the feature.
RIDGE_INLINE Words dot_bytes([[maybe_unused]] Words a, [[maybe_unused]] Words b, Words sum) {
#if defined(RIDGE_USE_AVX512)
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(RIDGE_AVX2)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif defined(RIDGE_NEON)
  // sdot, by its encoding: GCC's assembler and Clang 14's share no directive that would allow it.
  asm(".irp "
      "n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
      ".set .Lridge_v\\n, \\n\n.endr\n"
      ".inst 0x4E809400 | .Lridge_%0 | (.Lridge_%1 << 5) | (.Lridge_%2 << 16)"
      : "+w"(sum)
      : "w"(a), "w"(b));
#endif
  return sum;
}

/// Replaces each byte, which is under 16, by that entry of the table.
RIDGE_INLINE Words look_up(const std::array<std::uint8_t, 16>& table, Words places) {
#if defined(RIDGE_USE_AVX512)
  return as<Words>(_mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(0xFFFF, as<__m128i>(table)),
                                       as<__m512i>(places)));
#elif defined(RIDGE_AVX2)
  return as<Words>(
      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(as<__m128i>(table)), as<__m256i>(places)));
#elif defined(RIDGE_NEON)
  return as<Words>(vqtbl1q_u8(as<uint8x16_t>(table), as<uint8x16_t>(places)));
#else
  auto bytes = as<std::array<std::uint8_t, sizeof places>>(places);
  for (std::uint8_t& byte : bytes) byte = table[byte];
  return as<Words>(bytes);
#endif
}

RIDGE_END_KERNELS
