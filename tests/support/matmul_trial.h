// One call of matmul, with its operands, checked against the definition in double.
#pragma once

#include <gtest/gtest.h>

#include "support/any_matrix.h"

namespace ridge::test {

/// The type of A or B.
struct FactorType {
  Encoding elements;
  bool is_scaled = false;
};
inline constexpr FactorType kFactorTypes[] = {
    {Encoding::wide}, {Encoding::bfloat16},   {Encoding::float16},    {Encoding::e4m3},
    {Encoding::e5m2}, {Encoding::e4m3, true}, {Encoding::e5m2, true}, {Encoding::e2m1, true}};

double activation_in_double(const MatmulOptions& options, double z);
double derivative_in_double(const MatmulOptions& options, double z);

struct MatmulTrial {
  /// With `is_exact`, A and B hold small multiples of a quarter, whose sums no order can round.
  MatmulTrial(Random& random, Index m, Index n, Index k, bool is_exact);

  void choose_a(FactorType type, Arrangement arrangement);
  void choose_b(FactorType type, Arrangement arrangement);
  /// Random options, and random types and layouts for all that they need.
  void choose_epilogue();
  /// Of a random type and layout; a batch if D is one and it `is_output`, and otherwise perhaps.
  AnyMatrix any(std::initializer_list<Encoding> types, Index rows, Index cols, bool is_output);

  /// Returns the bytes of all outputs.
  std::vector<std::uint8_t> run(int threads = 1);
  /// After `run`.
  testing::AssertionResult is_right() const;

  Random& random;
  Index m;
  Index n;
  Index k;
  bool is_exact;
  bool prepacks = false;
  bool c_is_d = false;
  /// Its matrices and amax are ignored, and its factors are on the host.
  MatmulOptions options;
  bool factors_on_device = false;
  AnyMatrix a, a_scales, b, b_scales, c, d, bias, pre_activation, gradient_at, bias_gradient,
      a_sums, b_sums, amax;
  bool padding_is_intact = true;
};

}  // namespace ridge::test
