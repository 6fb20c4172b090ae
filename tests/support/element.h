// Element types as run-time data, so that data, references and checks are compiled once.
#pragma once

#include <ridge/types.h>

#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>

namespace ridge::test {

enum class Type : std::uint8_t { s, d, c, z, bf16 };

/// Holds an element of any type exactly.
using Number = std::complex<double>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

constexpr bool is_complex(Type type) { return type == Type::c || type == Type::z; }
constexpr bool is_double(Type type) { return type == Type::d || type == Type::z; }
constexpr Type real_type(Type type) {
  return type == Type::c ? Type::s : type == Type::z ? Type::d : type;
}
constexpr Index size_of(Type type) {
  return Index{type == Type::bf16 ? 2 : is_double(type) ? 8 : 4} * (is_complex(type) ? 2 : 1);
}

/// Bits in the significand.
constexpr int digits(Type type) { return type == Type::bf16 ? 8 : is_double(type) ? 53 : 24; }
/// The exponents of the largest, the smallest normal and the smallest subnormal power of two.
constexpr int max_exponent(Type type) { return is_double(type) ? 1023 : 127; }
constexpr int min_exponent(Type type) { return 1 - max_exponent(type); }
constexpr int least_exponent(Type type) { return min_exponent(type) - digits(type) + 1; }
constexpr double unit_roundoff(Type type) {
  return 1 / static_cast<double>(Index{1} << digits(type));
}

/// BLAS's measure of size. It is a norm, and the size of a product is at most that of its factors.
template <class T>
double abs1(const T& value) {
  return static_cast<double>(std::abs(std::real(value)) + std::abs(std::imag(value)));
}

/// Rounds to bf16 by arithmetic, so as to share nothing with the library's work on the bits.
inline float rounded_to_bf16(float value, Overflow overflow) {
  if (std::isnan(value) || value == 0) return value;
  const int exponent = std::max(std::ilogb(value), min_exponent(Type::bf16));
  const double spacing = std::ldexp(1.0, std::min(exponent, 128) - 7);
  const double nearest = std::nearbyint(value / spacing) * spacing;
  constexpr double kLargest = 0x1.FEp127;
  if (std::abs(nearest) <= kLargest) return static_cast<float>(nearest);
  return static_cast<float>(
      std::copysign(overflow == Overflow::saturate ? kLargest : kInfinity, nearest));
}

template <class T>
void store_as(std::byte* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
T load_as(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// A bf16 value must be exact.
inline void store(Type type, std::byte* to, const Number& value) {
  switch (type) {
    case Type::s:
      return store_as(to, static_cast<float>(value.real()));
    case Type::d:
      return store_as(to, value.real());
    case Type::c:
      store_as(to, static_cast<float>(value.real()));
      return store_as(to + sizeof(float), static_cast<float>(value.imag()));
    case Type::z:
      store_as(to, value.real());
      return store_as(to + sizeof(double), value.imag());
    case Type::bf16:
      const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value.real()));
      return store_as(to, static_cast<std::uint16_t>(bits >> 16));
  }
}

inline Number load(Type type, const std::byte* from) {
  switch (type) {
    case Type::s:
      return load_as<float>(from);
    case Type::d:
      return load_as<double>(from);
    case Type::c:
      return load_as<std::complex<float>>(from);
    case Type::z:
      return load_as<Number>(from);
    case Type::bf16:
      break;
  }
  return std::bit_cast<float>(std::uint32_t{load_as<std::uint16_t>(from)} << 16);
}

/// Fills memory that must be neither used nor changed with signalling NaNs. Arithmetic on one
/// raises the invalid flag and changes its bits, so even adding zero to it shows.
inline void poison(Type type, std::byte* to, Index bytes) {
  const std::uint64_t word = type == Type::bf16 ? 0x7FA57FA57FA57FA5
                             : is_double(type)  ? 0x7FF5A5A5A5A5A5A5
                                                : 0x7FA5A5A57FA5A5A5;
  if (bytes == 0) return;
  std::memcpy(to, &word, std::min<Index>(bytes, sizeof word));
  for (Index done = sizeof word; done < bytes; done *= 2) {
    std::memcpy(to + done, to, std::min(done, bytes - done));
  }
}

}  // namespace ridge::test
