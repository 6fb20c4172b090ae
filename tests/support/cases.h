// Sweeps: lists of calls, each with all its flags and sizes but no data yet.
#pragma once

#include <array>
#include <string>

#include "support/shapes.h"

namespace ridge::test {

struct Case {
  const Routine* routine = nullptr;
  Type type = Type::s;
  Side side = Side::left;
  Overflow overflow = Overflow::infinity;
  Number alpha = 1;
  Number beta = 1;
  bool factors_on_device = false;  ///< And likewise a result, or rotm's param.
  std::array<double, 5> param{};   ///< rotm's.
  std::vector<Layout> layouts;     ///< One for each of the routine's parameters.
  std::uint64_t seed = 0;

  bool has_hermitian_output() const {
    return is_complex(type) && layouts.back().structure == Structure::hermitian;
  }
  bool alpha_is_real() const;
  bool beta_is_real() const;
  /// Whether alpha (0) or beta (1) is passed as a Real<T>: some must be, and others may.
  bool has_real_type(int factor) const;
};

std::string describe(const Case& c);

/// The groups of choices that make a case.
enum Choices : std::uint8_t {
  kShapes = 1,
  kTypes = 2,
  kLayouts = 4,   ///< Side, triangle and transposition; in level 1, contiguous or not.
  kFlags = 8,     ///< Conjugation, Hermitian or symmetric, unit diagonal, strides, saturation.
  kFactors = 16,  ///< Zero, one and other values of alpha and beta.
  kAliases = 32,  ///< Which inputs are the output, where the routine allows that.
};

/// Every combination of the choices in `exhaustive`, `repeats` times, with the other choices and
/// the padding drawn at random. RIDGEBLAS_TEST_THIN=n keeps one case in n, and at least one.
std::vector<Case> cases(const Routine& routine, const Shapes& shapes, int exhaustive,
                        int repeats = 1);

}  // namespace ridge::test
