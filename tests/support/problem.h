// A case with its data.
#pragma once

#include "support/cases.h"

namespace ridge::test {

enum class Data : std::uint8_t {
  integers,  ///< So small that every sum is exact in any order: no tolerance to hide in.
  zeros,     ///< But for the diagonal of a triangular matrix.
  random,    ///< With full significands, so that nearly every operation rounds.
};

struct Problem : Case {
  Problem(const Case& c, Data data);

  /// Multiplies one operand by 2^exponent.
  void scale(std::size_t operand, int exponent);

  /// False for an operand that the routine must ignore, such as one whose factor is zero.
  bool reads(std::size_t operand) const;

  /// True where BLAS returns early, and so leaves even a Hermitian diagonal's imaginary parts.
  bool changes_nothing() const;

  bool is_exact;
  std::vector<Values> values;  ///< As the routine sees them, after conjugation.
};

}  // namespace ridge::test
