// Random numbers that are the same on every platform, which <random>'s distributions are not.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

namespace ridge::test {

/// An environment variable's value if that is a positive number, and otherwise 1.
inline std::int64_t setting(const char* name) {
  const char* text = std::getenv(name);
  const std::int64_t value = text == nullptr ? 1 : std::strtoll(text, nullptr, 10);
  return value > 0 ? value : 1;
}

/// Sweeps run one case in this many.
inline std::int64_t thinning() { return setting("RIDGEBLAS_TEST_THIN"); }

/// Steele, Lea and Flood's SplitMix64.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}
  explicit Random(std::string_view name) : state_(setting("RIDGEBLAS_TEST_SEED")) {
    for (const char letter : name) state_ = next() + letter;
  }

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  /// From 0 to count - 1, for a count under 2^32.
  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>((next() >> 32) * count >> 32);
  }

  template <class T>
  T among(std::initializer_list<T> options) {
    return options.begin()[below(std::ssize(options))];
  }

  /// Between -1 and 1, never zero, and exact with a significand of `digits` bits.
  double fraction(int digits) {
    const std::int64_t odd = static_cast<std::int64_t>(next()) >> (63 - digits) | 1;
    return static_cast<double>(odd) / static_cast<double>(std::int64_t{1} << digits);
  }

 private:
  std::uint64_t state_;
};

}  // namespace ridge::test
