// Element types narrower than float. They only store: arithmetic is done in float.
#pragma once

#include <cstdint>

// Marks what Ascend kernels call. Their compiler takes any other constexpr function for the host's.
#ifndef RIDGE_CONSTEXPR
#define RIDGE_CONSTEXPR constexpr
#endif

namespace ridge {

/// What a result too large for a narrow type becomes: infinity, or the largest finite value.
/// Float8E4M3 has NaN in place of infinity, and Float4x2 always saturates.
enum class Overflow : std::uint8_t { infinity, saturate };

namespace detail {

// How elements lie in memory: as the type that arithmetic is done in, or otherwise.
enum class Encoding : std::uint8_t {
  wide,
  bfloat16,
  float16,
  e4m3,
  e5m2,
  e2m1,
  e8m0,
  bit,
  int8,
  int32,
  uint8,
  int4,
  uint4,
  ones,  // No memory: every element is 1.
};

// A sign, an exponent and a mantissa, with subnormal numbers. Codes are given without the sign.
struct Format {
  int bits;
  int mantissa;
  std::uint32_t largest;
  std::uint32_t overflow;  // The code of anything larger.

  RIDGE_CONSTEXPR std::uint32_t sign() const { return 1U << (bits - 1); }
  RIDGE_CONSTEXPR std::uint32_t bias() const { return (1U << (bits - mantissa - 2)) - 1; }
};

RIDGE_CONSTEXPR Format format_of(Encoding encoding) {
  return encoding == Encoding::bfloat16  ? Format{16, 7, 0x7F7F, 0x7F80}
         : encoding == Encoding::float16 ? Format{16, 10, 0x7BFF, 0x7C00}
         : encoding == Encoding::e4m3    ? Format{8, 3, 0x7E, 0x7F}
         : encoding == Encoding::e5m2    ? Format{8, 2, 0x7B, 0x7C}
                                         : Format{4, 1, 7, 7};
}

RIDGE_CONSTEXPR std::uint32_t bits_of(float value) {
  return __builtin_bit_cast(std::uint32_t, value);
}
RIDGE_CONSTEXPR float float_of(std::uint32_t bits) { return __builtin_bit_cast(float, bits); }

// For bfloat16 to e2m1. It works in integers, so the floating-point mode does not matter.
RIDGE_CONSTEXPR std::uint32_t encode(Encoding encoding, float value, bool saturate = false) {
  const Format format = format_of(encoding);
  const std::uint32_t size = bits_of(value) & 0x7FFFFFFF;
  const std::uint32_t sign = bits_of(value) == size ? 0 : format.sign();
  int dropped = 23 - format.mantissa;
  if (size > 0x7F800000) {
    if (encoding == Encoding::e2m1) return sign ^ format.sign();
    if (encoding == Encoding::e4m3 && saturate) return format.overflow;
    return sign | format.overflow | ((size | 0x400000) & 0x7FFFFF) >> dropped;
  }
  // Below the format's least exponent, the leading one joins the mantissa and more bits go.
  const std::uint32_t least = 128 - format.bias();
  const std::uint32_t exponent = size >> 23 == 0 ? 1 : size >> 23;
  const std::uint32_t kept = size - (((exponent < least ? exponent : least) - 1) << 23);
  if (exponent < least) dropped += static_cast<int>(least - exponent);
  if (dropped > 24) return sign;
  const std::uint32_t code = (kept + (1U << (dropped - 1)) - 1 + (kept >> dropped & 1)) >> dropped;
  return sign | (code <= format.largest ? code : saturate ? format.largest : format.overflow);
}

// For bfloat16 to e8m0.
RIDGE_CONSTEXPR float decode(Encoding encoding, std::uint32_t code) {
  if (encoding == Encoding::bfloat16) return float_of(code << 16);
  if (encoding == Encoding::e8m0) {
    return float_of(code << 23 | (code == 0 || code == 0xFF ? 0x400000 : 0));
  }
  const Format format = format_of(encoding);
  const std::uint32_t size = code & (format.sign() - 1);
  const std::uint32_t aligned = size << (23 - format.mantissa);
  std::uint32_t bits = aligned + ((127 - format.bias()) << 23);
  if (size > format.largest) bits = aligned | 0x7F800000;
  if (size >> format.mantissa == 0) {
    const float unit = float_of((128 - format.bias() - format.mantissa) << 23);
    bits = bits_of(static_cast<float>(size) * unit);
  }
  return float_of((size == code ? 0 : 0x80000000) | bits);
}

template <Encoding kEncoding, class Bits>
class Narrow {
 public:
  Narrow() = default;
  /// Rounds to nearest, ties to even. NaN stays NaN.
  RIDGE_CONSTEXPR explicit Narrow(float value, Overflow overflow = Overflow::infinity)
      : bits_(static_cast<Bits>(encode(kEncoding, value, overflow == Overflow::saturate))) {}
  RIDGE_CONSTEXPR explicit operator float() const { return decode(kEncoding, bits_); }
  static constexpr Narrow from_bits(Bits bits) { return __builtin_bit_cast(Narrow, bits); }
  constexpr Bits bits() const { return bits_; }

 private:
  Bits bits_;
};

}  // namespace detail

/// The upper half of a float.
using BFloat16 = detail::Narrow<detail::Encoding::bfloat16, std::uint16_t>;
/// IEEE binary16.
using Float16 = detail::Narrow<detail::Encoding::float16, std::uint16_t>;
/// Up to 448, with NaN but no infinity (E4M3FN).
using Float8E4M3 = detail::Narrow<detail::Encoding::e4m3, std::uint8_t>;
/// The upper half of a Float16.
using Float8E5M2 = detail::Narrow<detail::Encoding::e5m2, std::uint8_t>;

/// The scale of an MX block: code b means 2^(b - 127), and 255 is NaN.
class Float8E8M0 {
 public:
  Float8E8M0() = default;
  /// Rounds to nearest, ties upwards. What is not positive, or is too large, gives NaN.
  /// As in ml_dtypes and PyTorch, all between the two least scales rounds upwards.
  constexpr explicit Float8E8M0(float value) : bits_(round(detail::bits_of(value))) {}
  constexpr explicit operator float() const { return decode(detail::Encoding::e8m0, bits_); }
  static constexpr Float8E8M0 from_bits(std::uint8_t bits) {
    return __builtin_bit_cast(Float8E8M0, bits);
  }
  constexpr std::uint8_t bits() const { return bits_; }

 private:
  static constexpr std::uint8_t round(std::uint32_t wide) {
    if (wide == 0 || wide >= 0x7F800000) return 0xFF;
    return wide <= 0x400000 ? 0 : static_cast<std::uint8_t>((wide + 0x400000) >> 23);
  }
  std::uint8_t bits_;
};

/// Two E2M1 elements, the first in the low bits: 0, 0.5, 1, 1.5, 2, 3, 4 or 6, with a sign.
/// Views count elements, and round leading dimensions and strides up to whole bytes.
class Float4x2 {
 public:
  Float4x2() = default;
  /// Rounds to nearest, ties to even. NaN gives a zero.
  constexpr Float4x2(float first, float second)
      : bits_(static_cast<std::uint8_t>(encode(detail::Encoding::e2m1, first) |
                                        encode(detail::Encoding::e2m1, second) << 4)) {}
  constexpr float operator[](int i) const {
    return decode(detail::Encoding::e2m1, bits_ >> 4 * i & 0xF);
  }
  static constexpr Float4x2 from_bits(std::uint8_t bits) {
    return __builtin_bit_cast(Float4x2, bits);
  }
  constexpr std::uint8_t bits() const { return bits_; }

 private:
  std::uint8_t bits_;
};

/// Eight elements, the first in the lowest bit, that are 1 for a positive value and otherwise 0:
/// all that ReLU's gradient needs. Views count as for Float4x2.
enum class Bitx8 : std::uint8_t {};

/// Two integers, the first in the low bits: from -8 to 7 in two's complement, or from 0 to 15.
/// Views count as for Float4x2.
enum class Int4x2 : std::uint8_t {};
enum class UInt4x2 : std::uint8_t {};

namespace detail {
template <class T>
inline constexpr Encoding kEncodingOf = Encoding::wide;
template <Encoding kEncoding, class Bits>
inline constexpr Encoding kEncodingOf<Narrow<kEncoding, Bits>> = kEncoding;
template <>
inline constexpr Encoding kEncodingOf<Float4x2> = Encoding::e2m1;
template <>
inline constexpr Encoding kEncodingOf<Float8E8M0> = Encoding::e8m0;
template <>
inline constexpr Encoding kEncodingOf<Bitx8> = Encoding::bit;
template <>
inline constexpr Encoding kEncodingOf<std::int8_t> = Encoding::int8;
template <>
inline constexpr Encoding kEncodingOf<std::int32_t> = Encoding::int32;
template <>
inline constexpr Encoding kEncodingOf<std::uint8_t> = Encoding::uint8;
template <>
inline constexpr Encoding kEncodingOf<Int4x2> = Encoding::int4;
template <>
inline constexpr Encoding kEncodingOf<UInt4x2> = Encoding::uint4;
}  // namespace detail

}  // namespace ridge
