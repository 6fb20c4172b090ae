#include "support/problem.h"

#include "support/random.h"
#include "support/reference.h"

namespace ridge::test {
namespace {

inline Number draw(Type type, Data data, Random& random) {
  if (data == Data::zeros) return 0;
  if (data == Data::random) {
    const double real = random.fraction(digits(type));
    return {real, is_complex(type) ? random.fraction(digits(type)) : 0};
  }
  // No zeros, which would hide a missing term.
  static constexpr std::array<double, 8> kIntegers{-4, -3, -2, -1, 1, 2, 3, 4};
  const std::uint64_t bits = random.next();
  return {kIntegers[bits % 8], is_complex(type) ? kIntegers[bits / 8 % 8] : 0};
}

// Division by the exact ones is exact, whether or not it goes through a reciprocal.
Number draw_divisor(Type type, Data data, Random& random) {
  if (data == Data::random) {
    const Number value = draw(type, data, random);
    return abs1(value) < 0.5 ? draw_divisor(type, data, random) : 2.0 * value;
  }
  if (!is_complex(type)) return random.among({1, -1, 2, -4});
  return random.among<Number>({1, -2, Number(0, 1), Number(0, -2), Number(1, 1), Number(-2, 2)});
}

Values draw_values(const Layout& layout, Data data, bool is_divisor, Random& random) {
  Values values(layout.region());
  // A dominant diagonal keeps a random solve well conditioned, and so its error bound tight.
  const auto width = static_cast<std::uint64_t>(values.below + values.above);
  const double scale =
      is_divisor && data == Data::random ? 0.5 / static_cast<double>(std::bit_ceil(width)) : 1;
  values.for_each(
      [&](Index i, Index j) { values(i, j) = scale * draw(layout.type, data, random); });
  if (layout.storage == Storage::vector && layout.step == 0) {
    values.for_each([&](Index i, Index) { values(i) = values(0); });
  }
  for (Index i = 0; layout.structure != Structure::general && i < layout.rows; ++i) {
    if (layout.structure == Structure::hermitian) values(i, i).imag(0);
    if (is_divisor) values(i, i) = draw_divisor(layout.type, data, random);
    if (layout.diag == Diag::unit) values(i, i) = 1;
  }
  return values;
}

// Zero and one keep their special paths; other factors get a full float significand.
Number inexact(Number factor) {
  if (factor == 0.0 || factor == 1.0) return factor;
  return std::complex<float>(factor) * 0.37F;
}

}  // namespace

Problem::Problem(const Case& c, Data data) : Case(c), is_exact(data != Data::random) {
  Random random(seed);
  for (const Layout& layout : layouts) {
    const bool is_divisor = routine->solves() && layout.structure == Structure::triangular;
    values.push_back(draw_values(layout, data, is_divisor, random));
  }
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    if (layouts[i].is_output) values[i] = values.back();
  }
  if (!is_exact) {
    alpha = inexact(alpha);
    beta = inexact(beta);
  } else if (routine->solves()) {
    // The integers just drawn become the solution.
    values[1] = side == Side::left ? product(values[0], values[1]) : product(values[1], values[0]);
  }
}

void Problem::scale(std::size_t operand, int exponent) {
  Values& scaled = values[operand];
  const double factor = std::ldexp(1.0, exponent);
  scaled.for_each([&](Index i, Index j) { scaled(i, j) *= factor; });
}

bool Problem::reads(std::size_t operand) const {
  const Access access = routine->parameters[operand].access;
  if (access == Access::result) return false;
  if (access == Access::write) {
    return std::any_of(layouts.begin(), layouts.end(), [](auto& input) { return input.is_output; });
  }
  if (routine->is({Op::scal, Op::scal_real, Op::rot})) return true;
  if (routine->is({Op::trmm, Op::trsm})) return alpha != 0.0;
  if (routine->is({Op::add, Op::add_mixed})) return (operand == 0 ? alpha : beta) != 0.0;
  return (access == Access::read ? alpha : beta) != 0.0;
}

bool Problem::changes_nothing() const {
  if (routine->op == Op::rotm) return param[0] == -2;
  if (routine->op == Op::gemv && layouts[0].cols == 0) return true;
  const bool accumulates = routine->parameters[0].access == Access::read &&
                           routine->parameters.back().access == Access::update &&
                           layouts[0].structure != Structure::triangular;
  return accumulates && beta == 1.0 && (alpha == 0.0 || layouts[0].cols == 0);
}

}  // namespace ridge::test
