// An array between unmapped pages. Its element type is data, so that one sweep serves all four.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>

#include "calls.h"

namespace ridge::abi_test {

using Number = std::complex<double>;

constexpr bool is_complex(char type) { return type == 'c' || type == 'z'; }
constexpr bool is_double(char type) { return type == 'd' || type == 'z'; }
constexpr Index real_size(char type) { return is_double(type) ? 8 : 4; }
constexpr Index element_size(char type) { return real_size(type) * (is_complex(type) ? 2 : 1); }

inline Number load(char type, const void* address) {
  const auto part = [&](int i) {
    return is_double(type) ? static_cast<const double*>(address)[i]
                           : static_cast<const float*>(address)[i];
  };
  return {part(0), is_complex(type) ? part(1) : 0};
}

inline void store(char type, void* address, Number value) {
  const auto part = [&](int i, double x) {
    if (is_double(type)) {
      static_cast<double*>(address)[i] = x;
    } else {
      static_cast<float*>(address)[i] = static_cast<float>(x);
    }
  };
  part(0, value.real());
  if (is_complex(type)) part(1, value.imag());
}

// Columns in memory. A vector is one row, and a packed triangle one column.
struct Layout {
  Index rows, cols, ld;

  Index extent() const { return rows == 0 || cols == 0 ? 0 : (cols - 1) * ld + rows; }
};

class Operand {
 public:
  // The two layouts differ only for imatcopy. What lies outside both holds NaN.
  Operand(char type, Layout before, Layout after, Placement placement);
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;
  ~Operand();

  void* data() const { return data_; }
  Number get(Index at) const { return load(type_, data_ + at * element_size(type_)); }
  void set(Index at, Number value) { store(type_, data_ + at * element_size(type_), value); }
  const Layout& before() const { return before_; }
  const Layout& after() const { return after_; }

  void forbid_writes();
  // A hash of the values, and of whether the gaps between them are intact. Destroys the values.
  std::uint64_t take_digest();

 private:
  char type_;
  Layout before_, after_;
  bool has_gaps_;
  std::size_t bytes_, mapped_;
  std::byte* mapping_;
  std::byte* data_;
};

// Adds `value` to a hash, with no regard to the sign of a zero.
std::uint64_t mix(std::uint64_t hash, Number value);

}  // namespace ridge::abi_test
