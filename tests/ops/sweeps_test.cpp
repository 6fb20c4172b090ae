// The promises that all routines share. Besides its own point, every case here checks that nothing
// outside the operands is touched, that nothing unread is used, and that the bits do not depend on
// where the operands lie: see Stage and fault().
#include <ridge/ridge.h>

#include "support/suite.h"

namespace ridge::test {
namespace {

constexpr int kEveryShape = kShapes | kTypes | kLayouts;

class EveryRoutine : public RoutineTest {};

TEST_P(EveryRoutine, IsExactForEveryMixOfFlags) {
  EXPECT_TRUE(
      none(faults(sweep(small_shapes, kTypes | kLayouts | kFlags | kAliases), Data::integers)));
}

TEST_P(EveryRoutine, IsExactAroundEveryTile) {
  // Level 3 and add have up to 32 layouts, of which each shape and type gets two.
  const auto all = GetParam().is_level_1_or_2() ? sweep(tile_shapes, kEveryShape)
                                                : sweep(tile_shapes, kShapes | kTypes, 2);
  EXPECT_TRUE(none(faults(all, Data::integers)));
}

TEST_P(EveryRoutine, IsExactAroundEveryBlock) {
  const auto all = GetParam().is_level_1_or_2() ? sweep(block_shapes, kShapes | kLayouts)
                                                : sweep(block_shapes, kShapes, 8);
  EXPECT_TRUE(none(faults(all, Data::integers)));
}

TEST_P(EveryRoutine, StaysWithinItsErrorBound) {
  EXPECT_TRUE(none(faults(sweep(tile_shapes, kShapes | kTypes | kAliases), Data::random)));
  EXPECT_TRUE(none(faults(sweep(block_shapes, kShapes), Data::random)));
}

TEST_P(EveryRoutine, IgnoresWhatAZeroFactorMultiplies) {
  EXPECT_TRUE(none(faults(sweep(small_shapes, kTypes | kFactors, 2), Data::integers)));
  EXPECT_TRUE(none(
      faults(cases(GetParam(), {block_shapes(GetParam().family)[1]}, kFactors), Data::integers)));
}

TEST_P(EveryRoutine, TakesEmptyOperands) {
  const auto empty = cases(GetParam(), empty_shapes(), kShapes | kTypes | kFactors, 2);
  EXPECT_TRUE(none(faults(empty, Data::integers)));
}

// What is left of them is oblong, square, a triangle, a single element, or still large.
TEST(Bands, AreExactWhenMostRowsOrColumnsAreEmpty) {
  const Shapes shapes = {{55, 1500, 0, 18, 5}, {1500, 35, 0, 20, 16}, {1500, 40, 0, 0, 50},
                         {40, 1500, 0, 50, 0}, {1, 1500, 0, 9, 0},    {700, 1900, 0, 30, 4},
                         {3, 40, 0, 1, 1},     {40, 3, 0, 0, 2}};
  for (const Routine& each : routines()) {
    if (std::string_view(each.label) != "gbmv") continue;
    EXPECT_TRUE(none(faults(cases(each, shapes, kShapes | kTypes | kLayouts), Data::integers)));
    EXPECT_TRUE(none(faults(cases(each, shapes, kShapes | kFactors), Data::integers)));
    return;
  }
  FAIL() << "no gbmv";
}

// The first element's terms overflow in their imaginary parts alone.
TEST(HermitianDiagonals, KeepTheirRealPartsWhenTheOthersOverflow) {
  using Z = std::complex<double>;
  constexpr Index kOrder = 16, kDepth = 4;
  std::vector<Z> a(kOrder * kDepth, 1), b = a, c(kOrder * kOrder, 1);
  a[0] = 1e200, b[0] = {0, 1e200};
  syr2k<Z>(Context(), -1, col_major(a.data(), kOrder, kDepth), col_major(b.data(), kOrder, kDepth),
           1, hermitian(col_major(c.data(), kOrder, kOrder), Uplo::upper));
  EXPECT_EQ(c[0], Z(1 - 2 * (kDepth - 1)));
}

// The bytes of the output, with each matrix in full storage at a multiple of `unit`.
std::vector<std::byte> output_at_steps_of(Index unit, Problem problem) {
  for (Layout& layout : problem.layouts) {
    if (layout.storage != Storage::full) continue;
    layout.step = (layout.least_leading_dimension() + unit - 1) / unit * unit;
  }
  const Image image = Stage(problem).run(context(), Placement::front).back();
  const Layout& output = problem.layouts.back();
  std::vector<std::byte> bytes;
  output.for_each([&](Index, Index, Index offset) {
    const auto first = image.begin() + Stage::kMargin + offset;
    bytes.insert(bytes.end(), first, first + size_of(output.type));
  });
  return bytes;
}

class EveryMatrixRoutine : public RoutineTest {};

// Some kernels are for columns with no gaps, and some for columns whole pages apart.
TEST_P(EveryMatrixRoutine, GivesTheSameBitsAtAnyLeadingDimension) {
  const int exhaustive = kShapes | kTypes | (GetParam().is_level_1_or_2() ? kLayouts : 0);
  const Shapes shapes = {{3, 70, 5}, {70, 4, 3}, {5, 70, 20}, {7, 70, 9}, {300, 290, 40}};
  for (const Case& c : cases(GetParam(), shapes, exhaustive)) {
    const Problem problem(c, Data::random);
    EXPECT_TRUE(output_at_steps_of(1, problem) == output_at_steps_of(1024, problem)) << describe(c);
  }
}

// There both steps of a matrix may be 1, and do not tell how it lies.
TEST_P(EveryMatrixRoutine, GivesTheSameBitsOnASingleRowOrColumn) {
  const Shapes shapes = {{1, 1, 1},   {1, 1, 70},  {1, 70, 1},   {70, 1, 1},  {1, 70, 50},
                         {70, 1, 50}, {50, 40, 1}, {130, 70, 1}, {512, 1, 40}};
  for (const Case& c : cases(GetParam(), shapes, kShapes | kLayouts, 2)) {
    const Problem problem(c, Data::random);
    EXPECT_TRUE(output_at_steps_of(1, problem) == output_at_steps_of(3, problem)) << describe(c);
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryMatrixRoutine,
                         routines_where(
                             [](const Routine& routine) {
                               return std::ranges::count(routine.parameters, Storage::full,
                                                         &Parameter::storage) > 0 &&
                                      !routine.copies_triangle();
                             },
                             thinning()),
                         testing::PrintToStringParamName());

// Returns false if the element drawn is not one that the routine would use.
bool plant(Problem& problem, std::size_t operand, double value, Random& random) {
  const Layout& layout = problem.layouts[operand];
  Values& values = problem.values[operand];
  if (!problem.reads(operand) || layout.step == 0) return false;
  const Index j = random.below(values.cols);
  if (values.first_row(j) >= values.end_row(j)) return false;
  const Index i = values.first_row(j) + random.below(values.end_row(j) - values.first_row(j));
  // A test of its own has the infinite divisors.
  const bool divides = problem.routine->solves() && operand == 0 && std::isinf(value);
  if (i == j && (layout.diag == Diag::unit || divides)) return false;
  values(i, j).real(value);
  return true;
}

// With zeros all around, this also shows that no work is skipped because an element is zero.
TEST_P(EveryRoutine, CarriesNaNAndInfinityJustWhereArithmeticDoes) {
  Random random(GetParam().label);
  std::vector<Case> all = sweep(small_shapes, kEveryShape);
  for (Case& c : sweep(block_shapes, kShapes)) all.push_back(std::move(c));
  for (const Case& c : all) {
    for (std::size_t operand = 0; operand < c.layouts.size(); ++operand) {
      Problem problem(c, random.among({Data::zeros, Data::integers}));
      const double value = random.among({kNaN, kInfinity, -kInfinity});
      if (!plant(problem, operand, value, random)) continue;
      ASSERT_TRUE(none(fault(problem, {.flags = false})))
          << "with " << value << " in " << GetParam().parameters[operand].name;
    }
  }
}

// The first call leaves values in the library's buffers that the second must not compute with.
TEST_P(EveryRoutine, RaisesNoFlagFromSpareLanesOrStaleBuffers) {
  const Case dirtier = cases(GetParam(), {{70, 66, 60, 40, 30}}, 0).front();
  std::vector<Case> all =
      cases(GetParam(), {{15, 15, 15, 3, 2}, {33, 33, 33, 9, 1}}, kShapes | kTypes);
  for (Case& c : cases(GetParam(), {{67, 59, 57, 35, 20}}, 0)) all.push_back(std::move(c));
  for (const Case& c : all) {
    Problem dirty(dirtier, Data::zeros);
    dirty.type = c.type;
    for (std::size_t i = 0; i < c.layouts.size(); ++i) {
      dirty.layouts[i].type = c.layouts[i].type;
      Values& values = dirty.values[i];
      values.for_each([&](Index row, Index col) { values(row, col) = {kInfinity, kInfinity}; });
    }
    dirty.alpha = dirty.beta = 2;
    Stage(dirty).run(context(), Placement::front);
    ASSERT_TRUE(none(fault(Problem(c, Data::zeros))));
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryRoutine, testing::ValuesIn(routines()),
                         testing::PrintToStringParamName());

class LongAndThin : public RoutineTest {};

TEST_P(LongAndThin, IsExact) {
  EXPECT_TRUE(none(faults(sweep(long_shapes, kShapes), Data::integers)));
}

INSTANTIATE_TEST_SUITE_P(, LongAndThin, routines_where([](auto&) { return true; }, thinning()),
                         testing::PrintToStringParamName());

// Only the widest type has blocks so small that one cheap product crosses those of m and of n.
TEST(Gemm, IsExactOverSeveralBlocksOfRowsAndColumnsAtOnce) {
  // B lies by rows, so that it is packed.
  const Case c{
      .routine = &routine(Op::gemm),
      .type = Type::z,
      .alpha = {2, -3},
      .beta = {-3, 1},
      .layouts = {{.type = Type::z, .rows = 200, .cols = 256, .step = 201},
                  {.type = Type::z, .transposed = true, .rows = 256, .cols = 2100, .step = 2100},
                  {.type = Type::z, .rows = 200, .cols = 2100, .step = 203}}};
  EXPECT_TRUE(none(fault(Problem(c, Data::integers))));
}

// Long columns of short sums have a kernel for each depth.
TEST(Gemm, IsExactOnLongColumnsOfShortSums) {
  const Shapes shapes = {{103, 18, 1}, {205, 18, 2}, {290, 18, 3}, {391, 18, 4}, {1033, 18, 4}};
  EXPECT_TRUE(none(faults(cases(routine(Op::gemm), shapes, kShapes | kTypes), Data::integers)));
}

class EverySolve : public RoutineTest {};

// Scaling A and B alike leaves X as it is, and by a power of two keeps it exact. At the smallest
// scale the diagonal has no reciprocal; at two thirds of the range it has no square.
TEST_P(EverySolve, DividesSafelyOverTheWholeRange) {
  std::vector<Case> all = sweep(small_shapes, kEveryShape);
  for (Case& c : sweep(block_shapes, kShapes)) all.push_back(std::move(c));
  Random random(GetParam().label);
  for (Case& c : all) {
    c.layouts[0].diag = Diag::stored;
    const int top = max_exponent(c.type);
    const bool is_small = c.layouts[1].rows * c.layouts[1].cols < 50;
    for (const int exponent :
         {least_exponent(c.type), -top - 2, -top * 2 / 3, top * 2 / 3, top - 18}) {
      // Arithmetic on subnormal numbers is slow, so the large ones are diagonal.
      Problem problem(c, is_small || exponent > -top ? Data::integers : Data::zeros);
      if (!is_small && exponent <= -top) {
        Values& b = problem.values[1];
        b.for_each([&](Index i, Index j) {
          const Index p = c.side == Side::left ? i : j;
          b(i, j) = random.among({1.0, -3.0}) * problem.values[0](p, p);
        });
      }
      const Expected expected = reference(problem);
      problem.scale(0, exponent);
      problem.scale(1, exponent);
      ASSERT_TRUE(none(fault_against(problem, expected))) << "scaled by 2^" << exponent;
    }
  }
}

// On a diagonal matrix. The unknowns are zero but for the one that is found last.
void expect_quotient(Case c, Number dividend, Number divisor, Estimate quotient) {
  c.alpha = 1;
  c.layouts[0].diag = Diag::stored;
  Problem problem(c, Data::zeros);
  Expected expected = reference(problem);
  Values &a = problem.values[0], &b = problem.values[1];
  const bool left = c.side == Side::left;
  const Index last = left == (c.layouts[0].uplo == Uplo::lower) ? a.rows - 1 : 0;
  a(last, last) = divisor;
  b.for_each([&](Index i, Index j) {
    if ((left ? i : j) != last) return;
    b(i, j) = dividend;
    expected[1](i, j) = quotient;
  });
  ASSERT_TRUE(none(fault_against(problem, expected))) << dividend << " / " << divisor;
}

TEST_P(EverySolve, DividesComplexNumbersAtTheEndsOfTheRange) {
  std::vector<Case> all = sweep(small_shapes, kEveryShape);
  for (Case& c : sweep(tile_shapes, kShapes)) all.push_back(std::move(c));
  for (const Case& c : all) {
    if (!is_complex(c.type)) continue;
    for (const Number infinite : {Number(kInfinity, 0), {3, -kInfinity}, {kInfinity, kInfinity}}) {
      expect_quotient(c, {1, 2}, infinite, {0});
    }
    // Each part of the quotient is finite, but not every term of a product with the reciprocal.
    const double unit = std::ldexp(1.0, max_exponent(c.type) - 3);
    for (const Number quotient : {Number(15, 15), {15, -15}}) {
      for (const Number divisor : {Number(2, 1), {2, -1}, {1, 2}, {1, -2}}) {
        expect_quotient(c, quotient * divisor * (unit / 8), divisor / 8.0,
                        {quotient * unit, unit_roundoff(c.type) * unit * 30 * 4});
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, EverySolve,
                         routines_where([](auto& routine) { return routine.solves(); }),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ridge::test
