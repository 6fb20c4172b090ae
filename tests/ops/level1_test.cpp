// What only level 1 promises: zero strides, searches, the range of norms, long sums, rotations.
#include <ridge/level1.h>

#include "support/guarded.h"
#include "support/suite.h"

namespace ridge::test {
namespace {

class ZeroStrideOutput : public RoutineTest {};

TEST_P(ZeroStrideOutput, IsUpdatedInOrderAndNotByThreads) {
  std::vector<Case> all = cases(GetParam(), {{1}, {2}, {3}, {37}}, kShapes | kTypes | kFlags);
  for (Case& c : sweep(threaded_shapes, 0, 2)) all.push_back(std::move(c));
  Random random(GetParam().label);
  for (Case& c : all) {
    const std::size_t which =
        GetParam().parameters[0].access == Access::read ? 1 : random.below(c.layouts.size());
    c.layouts[which].step = 0;
    if (c.layouts[0].rows > 3) {
      // Factors of size one keep a long recurrence exact.
      c.alpha = GetParam().op == Op::rot ? 0 : c.alpha_is_real() ? Number(-1) : Number(0, 1);
      c.beta = GetParam().factors == 2 ? -1 : 1;
      c.param = {-1, 0, -1, 1, 0};
    }
    ASSERT_TRUE(none(fault(Problem(c, Data::integers), {.threads = 3})));
  }
}

INSTANTIATE_TEST_SUITE_P(, ZeroStrideOutput, routines_where([](auto& routine) {
                           return routine.family == Family::vector &&
                                  routine.parameters.back().access != Access::result;
                         }),
                         testing::PrintToStringParamName());

// Vectors with one stride are reversed together, or taken several elements at a time under masks.
class CommonStride : public RoutineTest {};

TEST_P(CommonStride, IsExactAndSparesTheGaps) {
  for (const Index step : {2, 3, 4, 5, 7, 8, 9, -1, -2, -3}) {
    for (Case& c : cases(GetParam(), {{7}, {19}, {33}, {131}, {3301}}, kShapes | kTypes)) {
      for (Layout& layout : c.layouts) {
        if (layout.storage == Storage::vector) layout.step = step;
      }
      ASSERT_TRUE(none(fault(Problem(c, Data::integers))));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, CommonStride, routines_where([](auto& routine) {
                           return routine.family == Family::vector;
                         }),
                         testing::PrintToStringParamName());

TEST(ProductsThatUnderflow, SumToTheSameZeroAtAnyAddress) {
  const std::vector<float> x(2100, 1e-30F);
  const std::vector<float> y(2100, -1e-30F);
  for (const Index n : {5, 16, 64, 512, 2048}) {
    const auto is_negative = [&](Index offset) {
      return std::signbit(dot(Context::cpu(1), vector(&x[offset], n), vector(&y[offset], n)));
    };
    for (Index offset = 1; offset < 16; ++offset)
      EXPECT_EQ(is_negative(offset), is_negative(0)) << n;
  }
}

// Sums of vectors this long take several stretches at once, and copies go past the cache.
TEST(BeyondTheCaches, EveryElementCountsOnceAtAnyAddress) {
  constexpr Index kSize = 2'800'003;
  std::vector<double> memory(2 * kSize + 16);
  std::vector<std::array<double, 3>> rounded;
  for (const Index offset : {0, 1, 5}) {
    double* const first = memory.data() + offset;
    double* const second = first + kSize + offset;
    const auto x = vector(first, kSize);
    const auto y = vector(second, kSize);
    const Context ctx = Context::cpu(offset == 5 ? 3 : 1);
    double total = 0;
    for (Index i = 0; i < kSize; ++i) total += first[i] = static_cast<double>(1 + i % 1009);
    for (int direction = 0; direction < 2; ++direction) {
      std::fill_n(second, kSize, 0);
      copy(ctx, x, y);
      ASSERT_TRUE(std::equal(first, first + kSize, second));
    }
    std::fill_n(second, kSize, 1);
    EXPECT_EQ(dot(ctx, x, y), total);
    EXPECT_EQ(asum(ctx, x), total);
    scal(ctx, 0.1, x);
    rounded.push_back({dot(ctx, x, x), asum(ctx, x), nrm2(ctx, x)});
    EXPECT_EQ(rounded.back(), rounded.front());
  }
}

// Leaves out zero strides, with which all elements are one.
std::vector<Case> distinct_elements(Op op, const Shapes& shapes) {
  std::vector<Case> all = cases(routine(op), shapes, kShapes | kTypes | kLayouts);
  for (Case& c : all) {
    if (c.layouts[0].step == 0) c.layouts[0].step = 1;
  }
  return all;
}

TEST(Scal, MultipliesEvenByZeroOrNaN) {
  for (const Op op : {Op::scal, Op::scal_real}) {
    for (const Case& c : distinct_elements(op, {{1}, {37}})) {
      Problem problem(c, Data::integers);
      problem.alpha = kNaN;
      ASSERT_TRUE(none(fault(problem, {.flags = false})));
      problem.alpha = 0;
      Values& x = problem.values[0];
      x.for_each([&](Index i, Index) { x(i) = i % 2 == 0 ? kInfinity : kNaN; });
      ASSERT_TRUE(none(fault(problem, {.flags = false})));
    }
  }
}

TEST(ScalReal, KeepsAnInfinityOutOfTheOtherPart) {
  const DeviceArray x(std::vector<Number>(37, {kInfinity, 3}));
  scal_real(context(), 2, vector(x.data(), 37));
  EXPECT_EQ(x.values(), std::vector<Number>(37, {kInfinity, 6}));
}

// Puts the winner at `position` with a tie after it, and then NaNs before and after it.
std::string search_fault(const Case& c, Index position, Random& random) {
  Problem problem(c, Data::integers);
  Values& x = problem.values[0];
  const double best = c.routine->op == Op::iamax ? 16 : 0.5;
  x(position + random.below(x.rows - position)) = best;
  x(position) = is_complex(c.type) ? Number(-best / 2, best / 2) : -best;
  const std::string found = fault(problem, {.threads = 3});
  x(random.below(x.rows)) = x(position / 2) = kNaN;
  return found + fault(problem, {.threads = 3, .flags = false});
}

TEST(Search, FindsTheFirstExtremeInAnyLaneAndPassesOverNaN) {
  Random random("search");
  for (const Op op : {Op::iamax, Op::iamin}) {
    for (const Case& c : distinct_elements(op, {{3}, {37}, {150}})) {
      for (Index position = 0; position < c.layouts[0].rows; ++position) {
        ASSERT_TRUE(none(search_fault(c, position, random))) << "at " << position;
      }
    }
  }
}

TEST(Search, FindsTheFirstExtremeAcrossBlocksAndThreads) {
  Random random("search");
  for (const Op op : {Op::iamax, Op::iamin}) {
    for (const Case& c : distinct_elements(op, {{20'000}, {200'003}})) {
      // A NaN then starts a block, where it must not win as it does at the start of the vector.
      const Index position = 16'384 << random.below(c.layouts[0].rows > 20'000 ? 4 : 1);
      ASSERT_TRUE(none(search_fault(c, position, random))) << "at " << position;
    }
  }
}

TEST(Search, FindsTheFirstExtremeInAnyStretch) {
  Random random("search");
  for (const Op op : {Op::iamax, Op::iamin}) {
    for (const Case& c : distinct_elements(op, {{170}, {333}, {651}, {5003}})) {
      const Index n = c.layouts[0].rows;
      for (Index from_end = 1; from_end < n; from_end += 1 + random.below(from_end)) {
        for (const Index position : {from_end, n - from_end}) {
          ASSERT_TRUE(none(search_fault(c, position, random))) << "at " << position;
        }
      }
    }
  }
}

TEST(Search, GivesTheFirstPlaceWhenNoneIsBetter) {
  for (const Op op : {Op::iamax, Op::iamin}) {
    for (const Case& c : distinct_elements(op, {{1}, {37}, {9000}})) {
      for (const double value : {kNaN, kInfinity, 0.0}) {
        Problem problem(c, Data::zeros);
        Values& x = problem.values[0];
        x.for_each([&](Index i, Index) { x(i) = value; });
        ASSERT_TRUE(none(fault(problem, {.flags = false}))) << "all " << value;
      }
    }
  }
}

TEST(Nrm2, IsAccurateOverTheWholeRange) {
  Random random("nrm2");
  for (const Case& c : distinct_elements(Op::nrm2, {{1}, {2}, {37}, {9000}})) {
    const int least = least_exponent(c.type);
    const int most = max_exponent(c.type) - 7;
    const Index count = c.layouts[0].rows;
    for (int exponent = most; exponent >= least;
         exponent -= count > 37 ? most / 2 : 1 + most / 100) {
      Problem problem(c, Data::random);
      Values& x = problem.values[0];
      // Half the time one element is of another size, which no scale chosen early can foresee.
      const int other =
          random.below(2) == 0 ? exponent : least + static_cast<int>(random.below(most - least));
      const Index odd_one = random.below(count);
      for (Index i = 0; i < count; ++i) {
        std::array<std::byte, sizeof(Number)> rounded{};
        store(c.type, rounded.data(), x(i) * std::ldexp(1.0, i == odd_one ? other : exponent));
        x(i) = load(c.type, rounded.data());
      }
      ASSERT_TRUE(none(fault(problem))) << "at 2^" << exponent << " and 2^" << other;
    }
  }
}

TEST(Nrm2, OfOneElementIsThatElement) {
  const auto norm = [](auto value) {
    return nrm2(context(), vector(DeviceArray(std::vector{value}).data(), 1));
  };
  EXPECT_EQ(norm(2e20F), 2e20F);
  EXPECT_EQ(norm(-2e-28F), 2e-28F);
  EXPECT_EQ(norm(7e-310), 7e-310);
  EXPECT_EQ(norm(std::numeric_limits<float>::max()), std::numeric_limits<float>::max());
  EXPECT_EQ(norm(std::numeric_limits<double>::max()), std::numeric_limits<double>::max());
  EXPECT_EQ(norm(Number(0, 5e-324)), 5e-324);
}

TEST(Nrm2, IsInfiniteWithInfinitiesUnlessThereIsANaN) {
  for (const Case& c : distinct_elements(Op::nrm2, {{3}, {37}, {9000}})) {
    for (const auto& [first, last] :
         {std::pair{kInfinity, -kInfinity}, {kInfinity, kNaN}, {kNaN, kInfinity}}) {
      Problem problem(c, Data::zeros);
      problem.values[0](0) = first;
      problem.values[0](c.layouts[0].rows - 1) = last;
      ASSERT_TRUE(none(fault(problem, {.flags = false}))) << first << " and " << last;
    }
  }
}

// SciPy's tests ask for this.
TEST(Nrm2, KeepsSmallElementsThatFollowALargeOne) {
  std::vector<float> x(10'001, 1);
  x[0] = 1e4;
  EXPECT_NEAR(nrm2(context(), vector(DeviceArray(x).data(), 10'001)), 10'000.5, 0.01);
}

// A float stops counting at 2^24, and so do 16 lanes of them at 2^28.
TEST(LongSums, CountEveryOneOnThreads) {
  constexpr Index kChunk = 1 << 18;
  const int repeats = thinning() > 1 ? 1 << 4 : 1 << 11;
  const Guarded pages(kChunk * sizeof(float), repeats);
  std::fill_n(reinterpret_cast<float*>(pages.writable()), kChunk, 1);
  const DeviceArray one(std::vector{1.0F});  // A GPU cannot repeat pages.
  const auto ones =
      on_gpu() ? vector<const float>(one.data(), kChunk * repeats, 0)
               : vector(reinterpret_cast<const float*>(pages.read_only()), kChunk * repeats);
  EXPECT_EQ(dot(context(2), ones, ones), ones.size());
  EXPECT_EQ(asum(context(1), ones), ones.size());
}

// The bound for a plain sum grows with the length, to 6% here for float. This one is what the
// library holds itself to, not one that follows from the order of its sums.
TEST(LongSums, AreRightToAFewUnitsInTheLastPlace) {
  for (const Op op : {Op::dot, Op::nrm2, Op::asum}) {
    for (Case& c : cases(routine(op), {{1'000'000}}, kTypes)) {
      for (Layout& layout : c.layouts) layout.step = 1;
      Problem problem(c, Data::random);
      if (op == Op::dot) {
        // Squares, so that nothing cancels.
        const Values& x = problem.values[0];
        x.for_each([&](Index i, Index) { problem.values[1](i) = std::conj(x(i)); });
      }
      Expected expected = reference(problem);
      Estimate& sum = expected.back()(0);
      sum.tolerance = 16 * unit_roundoff(c.type) * abs1(sum.value);
      ASSERT_TRUE(none(fault_against(problem, expected)));
    }
  }
}

using Precise = std::complex<long double>;

// Reference BLAS's conventions: a real r has the sign of the larger input, a complex one a's phase.
std::array<Precise, 3> true_rotation(Precise a, Precise b, bool is_real) {
  if (b == 0.0L) return {1, 0, a};
  Precise phase = a == 0.0L ? 1 : a / std::abs(a);
  if (is_real && std::abs(b) >= std::abs(a)) phase = b / std::abs(b);
  const Precise r = phase * std::hypot(std::abs(a), std::abs(b));
  return {a / r, std::conj(b / r), r};
}

template <class T>
std::array<Precise, 3> rotation_in(Number a, Number b) {
  const auto narrow = [](Number value) {
    if constexpr (std::floating_point<T>) {
      return static_cast<T>(value.real());
    } else {
      return static_cast<T>(value);
    }
  };
  // On the CPU, this form is made of the one that takes values.
  const DeviceArray<T> numbers({narrow(a), narrow(b), T{0}, T{0}});
  T* const at = numbers.data();
  rotg(context(), at, at + 1, reinterpret_cast<Real<T>*>(at + 2), at + 3);
  const std::vector<T> after = numbers.values();
  return {Precise(after[2]), Precise(after[3]), Precise(after[0])};
}

TEST(Rotg, LeavesInBTheNumberThatEncodesARealRotation) {
  const auto code = [](double a, double b) {
    const DeviceArray<double> numbers({a, b, 0, 0});
    rotg(context(), numbers.data(), numbers.data() + 1, numbers.data() + 2, numbers.data() + 3);
    return numbers.values()[1];
  };
  EXPECT_DOUBLE_EQ(code(4, 3), 0.6);
  EXPECT_DOUBLE_EQ(code(3, 4), 1 / 0.6);
  EXPECT_EQ(code(0, 4), 1);
  EXPECT_EQ(code(4, 0), 0);
}

TEST(Rotg, IsAccurateOverTheWholeRangeWithTheReferencesSigns) {
  constexpr std::array kByType{rotation_in<float>, rotation_in<double>,
                               rotation_in<std::complex<float>>, rotation_in<Number>};
  Random random("rotg");
  for (const Type type : {Type::s, Type::d, Type::c, Type::z}) {
    const int least = least_exponent(type) + digits(type);
    const auto exponent = [&] {
      return least + static_cast<int>(random.below(max_exponent(type) - least));
    };
    const auto draw = [&](int scale) {
      const auto part = [&] {
        return random.below(6) == 0 ? 0 : std::ldexp(random.fraction(digits(type)), scale);
      };
      return Number{part(), is_complex(type) ? part() : 0};
    };
    for (int trial = 0; trial < 4000 / thinning(); ++trial) {
      const int scale = exponent();
      const Number a = draw(scale);
      const Number b =
          trial % 8 == 0 ? (trial % 16 == 0 ? a : -a) : draw(trial % 2 == 0 ? scale : exponent());
      const auto actual = kByType[static_cast<int>(type)](a, b);
      const auto expected = true_rotation(a, b, !is_complex(type));
      for (int i = 0; i < 3; ++i) {
        // Two moduli, a hypotenuse, two quotients and a complex product: under 12 roundings.
        const long double tolerance = 12 * unit_roundoff(type) * std::abs(expected[i]) +
                                      std::ldexp(4.0L, least_exponent(type));
        ASSERT_TRUE(std::abs(actual[i] - expected[i]) <= tolerance)
            << "csr"[i] << " of " << a << " and " << b << " is " << actual[i] << ", not "
            << expected[i];
      }
    }
  }
}

// H must zero y and keep the weighted norm of every vector: H^T D' H = D.
template <class T>
void expect_modified_rotation(T d1, T d2, T x, T y) {
  SCOPED_TRACE(testing::Message() << "rotmg(" << d1 << ", " << d2 << ", " << x << ", " << y << ")");
  const long double eps = std::numeric_limits<T>::epsilon();
  T new_d1 = d1;
  T new_d2 = d2;
  T new_x = x;
  const std::array<T, 5> param = rotmg(new_d1, new_d2, new_x, y);
  const DeviceArray<T> numbers({d1, d2, x, y, 7, 7, 7, 7, 7});
  T* const at = numbers.data();
  rotmg(context(), at, at + 1, at + 2, at + 3, at + 4);
  EXPECT_EQ(numbers.values(), (std::vector{new_d1, new_d2, new_x, y, param[0], param[1], param[2],
                                           param[3], param[4]}));
  const DeviceArray<T> identity({1, 0, 0, 1});
  rotm(context(), vector(identity.data(), 2), vector(identity.data() + 2, 2), param);
  const std::vector<T> h = identity.values();
  const long double h11 = h[0], h12 = h[1], h21 = h[2], h22 = h[3];

  // No entry of H or D' takes more than 8 roundings, and a term below has at most three of them.
  const auto expect_sum = [&](long double first, long double second, long double sum) {
    EXPECT_LE(std::abs(first + second - sum), 12 * eps * (std::abs(first) + std::abs(second)));
  };
  expect_sum(h11 * x, h12 * y, new_x);
  expect_sum(h21 * x, h22 * y, 0);
  expect_sum(new_d1 * h11 * h11, new_d2 * h21 * h21, d1);
  expect_sum(new_d1 * h12 * h12, new_d2 * h22 * h22, d2);
  expect_sum(new_d1 * h11 * h12, new_d2 * h21 * h22, 0);
  for (const T weight : {new_d1, new_d2})
    EXPECT_TRUE(weight >= 0x1p-24 && weight <= 0x1p24) << weight;
}

TEST(Rotmg, ZeroesYHoweverOftenItRescales) {
  expect_modified_rotation<double>(1.6e9, 8e8, 8, 7);
  expect_modified_rotation<float>(1.6e9, 8e8, 8, 7);
  Random random("rotmg");
  const auto weight = [&] {
    return std::ldexp(1 + std::abs(random.fraction(23)), static_cast<int>(random.below(121)) - 60);
  };
  for (int trial = 0; trial < 500 && !HasFailure(); ++trial) {
    const std::array in{weight(), weight(), random.fraction(24), random.fraction(24)};
    expect_modified_rotation<double>(in[0], in[1], in[2], in[3]);
    expect_modified_rotation(float(in[0]), float(in[1]), float(in[2]), float(in[3]));
  }
}

TEST(Rotmg, GivesTheShortFormsWhenNothingIsRescaled) {
  using Outputs = std::pair<std::array<double, 5>, std::array<double, 3>>;
  const auto outputs = [](double d1, double d2, double x, double y) {
    const std::array<double, 5> param = rotmg(d1, d2, x, y);
    return Outputs{param, {d1, d2, x}};
  };
  EXPECT_EQ(outputs(5, 5, 2, 1), Outputs({0, 0, -0.5, 0.5, 0}, {4, 4, 2.5}));
  EXPECT_EQ(outputs(5, 5, 1, 2), Outputs({1, 0.5, 0, 0, 0.5}, {4, 4, 2.5}));
  EXPECT_EQ(outputs(5, 3, 2, 0), Outputs({-2, 0, 0, 0, 0}, {5, 3, 2}));
  EXPECT_EQ(outputs(5, 0, 2, 1), Outputs({-2, 0, 0, 0, 0}, {5, 0, 2}));
  // No real rotation exists for these two, and BLAS then zeroes everything.
  EXPECT_EQ(outputs(-5, 3, 2, 1), Outputs({-1, 0, 0, 0, 0}, {0, 0, 0}));
  EXPECT_EQ(outputs(1, -3, 1, 2), Outputs({-1, 0, 0, 0, 0}, {0, 0, 0}));
}

}  // namespace
}  // namespace ridge::test
