// Batched gemm and gemv, the errors of all batched operations, and level 1 on 16-bit vectors.
#include <gtest/gtest.h>
#include <ridge/batched.h>
#include <ridge/level1_half.h>
#include <ridge/level3.h>

#include <cfenv>
#include <functional>
#include <list>

#include "support/device.h"
#include "support/stack.h"

namespace ridge::test {
namespace {

constexpr Type kTypes[] = {Type::s, Type::d, Type::c, Type::z};

Number small_real(Random& random) { return static_cast<double>(random.below(9) - 4); }
Number small_complex(Random& random) {
  return {small_real(random).real(), small_real(random).real()};
}
Number fraction(Random& random) { return random.fraction(20); }

struct Shape {
  Index count, m, n, k;
};

// One batch, with its exact answer if the data is small integers. A gemv's n is 1.
struct Group {
  Group(Type type, bool is_gemv, Shape s, Number alpha, Number beta, Random& random)
      : alpha(alpha), beta(beta) {
    const auto element = is_complex(type) ? small_complex : small_real;
    const Members as = make_members(s.count, s.m, s.k, random, element);
    const Members bs = make_members(s.count, s.k, s.n, random, element);
    expected = make_members(s.count, s.m, s.n, random, element);
    const Stacking how[] = {Stacking::drawn(random, true), Stacking::drawn(random, true, is_gemv),
                            Stacking::drawn(random, false, is_gemv)};
    const bool is_left_alone = is_gemv && s.k == 0;
    a = std::make_unique<Stack>(type, as, how[0], alpha == 0.0);
    b = std::make_unique<Stack>(type, bs, how[1], alpha == 0.0);
    c = std::make_unique<Stack>(type, expected, how[2], beta == 0.0 && !is_left_alone);
    for (Index p = 0; p < s.count && !is_left_alone; ++p) {
      expected[p].for_each([&](Index i, Index j) {
        Number sum = 0;
        for (Index k = 0; k < s.k; ++k) sum += as[p](i, k) * bs[p](k, j);
        expected[p](i, j) = alpha * sum + beta * expected[p](i, j);
      });
    }
    text << "type " << static_cast<int>(type) << ": " << s.count << " of " << s.m << " x " << s.n
         << " x " << s.k << ", alpha " << alpha << ", beta " << beta << how[0].text()
         << how[1].text() << how[2].text();
  }

  testing::AssertionResult is_right() const {
    const Members found = c->values();
    for (std::size_t p = 0; p < found.size(); ++p) {
      bool same = true;
      found[p].for_each([&](Index i, Index j) { same &= found[p](i, j) == expected[p](i, j); });
      if (!same) return testing::AssertionFailure() << "member " << p << " of " << text;
    }
    return testing::AssertionSuccess();
  }

  Number alpha, beta;
  std::unique_ptr<Stack> a, b, c;
  Members expected;
  testing::Message text;
};

template <class T>
void multiply_as(std::list<Group>& groups, bool is_gemv, bool factors_on_device, int threads) {
  std::vector<T> numbers;
  for (const Group& g : groups) {
    for (const Number x : {g.alpha, g.beta}) {
      if constexpr (std::floating_point<T>) {
        numbers.emplace_back(x.real());
      } else {
        numbers.emplace_back(x);
      }
    }
  }
  const DeviceArray<T> there(numbers);
  auto next = [&, i = 0]() mutable {
    return factors_on_device ? on_device(there.data() + i++) : Factor<T>(numbers[i++]);
  };
  std::vector<GemmGroup<T>> gemms;
  std::vector<GemvGroup<T>> gemvs;
  for (Group& g : groups) {
    const auto a = g.a->matrices<const T>();
    if (is_gemv) {
      gemvs.push_back({next(), a, g.b->vectors<const T>(), next(), g.c->vectors<T>()});
    } else {
      gemms.push_back({next(), a, g.b->matrices<const T>(), next(), g.c->matrices<T>()});
    }
  }
  std::feclearexcept(FE_ALL_EXCEPT);
  is_gemv ? gemv<T>(context(threads), gemvs) : gemm<T>(context(threads), gemms);
  EXPECT_TRUE(on_gpu() || std::fetestexcept(FE_INVALID | FE_OVERFLOW) == 0) << groups.front().text;
  context().wait();
}

void expect_right(Type type, bool is_gemv, const std::vector<Shape>& shapes, Random& random) {
  std::list<Group> groups;
  const Number other = is_complex(type) ? Number(2, -1) : -3;
  for (Shape s : shapes) {
    if (is_gemv) s.n = 1;
    groups.emplace_back(type, is_gemv, s, random.among<Number>({1, 1, other, other, 0}),
                        random.among<Number>({0, 1, other}), random);
  }
  constexpr std::array kMultiply = {multiply_as<float>, multiply_as<double>,
                                    multiply_as<std::complex<float>>,
                                    multiply_as<std::complex<double>>};
  kMultiply[static_cast<int>(type)](groups, is_gemv, random.below(2) == 0, 3);
  for (const Group& group : groups) EXPECT_TRUE(group.is_right());
}

TEST(BatchProducts, AreExactInEveryArrangementAndReadNothingThatAZeroMultiplies) {
  Random random("batch products");
  const Shape shapes[] = {{1, 1, 1, 1},   {150, 3, 3, 3}, {19, 4, 5, 7},   {5, 17, 9, 2},
                          {3, 32, 32, 8}, {2, 7, 31, 32}, {3, 1, 6, 5},    {3, 6, 1, 5},
                          {5, 27, 15, 6}, {2, 33, 5, 9},  {2, 40, 35, 37}, {2, 3, 2, 70},
                          {3, 5, 4, 0},   {2, 35, 4, 0},  {3, 0, 4, 5},    {3, 4, 0, 5}};
  for (int round = 0; round < (on_gpu() ? 2 : 8); ++round) {
    for (const Type type : kTypes) {
      for (const Shape& shape : shapes) {
        for (const bool is_gemv : {false, true}) expect_right(type, is_gemv, {shape}, random);
      }
    }
  }
}

// Small members go to the tiles together, and the smallest single calls avoid the tiles.
template <class T>
void expect_bits_of_gemm(Type type) {
  Random random("small members");
  const auto any_number = [](Random& from) {
    return Number(from.fraction(20), std::floating_point<T> ? 0 : from.fraction(20));
  };
  for (const Index m : {1, 2, 3, 4, 7, 8, 13, 16, 17, 24, 29, 32, 33}) {
    for (Index n = 1; n <= 25; n += 1 + n / 9) {
      for (const bool by_rows : {false, true}) {
        const Index k = by_rows ? 33 - n : 1 + (n + m) % 8;
        const T beta = random.among<T>({0, -0.3});
        const Stacking how{.at_back = true, .padding = random.among({0, 2})};
        const Members before = make_members(2, m, n, random, any_number);
        Stack a(type, make_members(2, m, k, random, any_number), how);
        Stack b(type, make_members(2, k, n, random, any_number), {.by_rows = by_rows});
        Stack c(type, before, how, beta == T{0}), alone(type, {before[0]}, how);
        const auto as = a.matrices<const T>(), bs = b.matrices<const T>();
        gemm(context(), 0.7, as, bs, beta, c.matrices<T>());
        gemm(context(), 0.7, as.first(), bs.first(), beta, alone.matrices<T>().first());
        ASSERT_TRUE(same_bits(c.values()[0], alone.values()[0])) << m << " x " << n << " x " << k;
      }
    }
  }
}

TEST(BatchProducts, HaveTheBitsOfSingleCallsOnTheCpu) {
  if (on_gpu()) GTEST_SKIP() << "A GPU sums a small member in another order";
  expect_bits_of_gemm<float>(Type::s);
  expect_bits_of_gemm<double>(Type::d);
  expect_bits_of_gemm<std::complex<float>>(Type::c);
}

// Enough work for three threads, whose shares end inside groups.
TEST(BatchProducts, ComputeEveryMemberOfEveryGroupOnce) {
  Random random("groups");
  const Index many = on_gpu() ? 9 : 1501;
  for (const Type type : kTypes) {
    for (const bool is_gemv : {false, true}) {
      expect_right(type, is_gemv,
                   {{many, 5, 4, 6}, {1, 34, 9, 3}, {2, 0, 3, 3}, {many, 2, 3, 2}, {7, 9, 8, 20}},
                   random);
    }
  }
}

TEST(BatchProducts, GiveAMemberTheSameBitsWhateverItsPlaceTheCountAndTheThreads) {
  Random random("product bits");
  for (const Shape s : {Shape{on_gpu() ? 40 : 1001, 11, 7, 13}, Shape{3, 37, 5, 300},
                        Shape{on_gpu() ? 2 : 120, 27, 29, 31}, Shape{on_gpu() ? 2 : 17, 70, 1, 200},
                        Shape{on_gpu() ? 2 : 13, 70, 65, 90}}) {
    const Members a = make_members(s.count, s.m, s.k, random, fraction);
    const Members b = make_members(s.count, s.k, s.n, random, fraction);
    const auto multiply = [&](Index first, Index count, bool by_pointers, int threads) {
      const auto part = [&](const Members& all) {
        return Members(all.begin() + first, all.begin() + first + count);
      };
      Stack left(Type::s, part(a), {.by_pointers = by_pointers});
      Stack right(Type::s, part(b), {.step = s.n == 1});
      Stack out(Type::s, Members(count, Values({s.m, s.n})), {.step = s.n == 1}, true);
      if (s.n == 1) {
        gemv(context(threads), 0.7, left.matrices<const float>(), right.vectors<const float>(), 0,
             out.vectors<float>());
      } else {
        gemm(context(threads), 0.7, left.matrices<const float>(), right.matrices<const float>(), 0,
             out.matrices<float>());
      }
      return out.values();
    };
    const Members all = multiply(0, s.count, false, 1);
    const Members shifted = multiply(1, s.count - 1, true, 3);
    for (Index p = 1; p < s.count; ++p) ASSERT_TRUE(same_bits(all[p], shifted[p - 1])) << s.m;
    EXPECT_TRUE(same_bits(all.back(), multiply(s.count - 1, 1, false, 3)[0])) << s.m;
  }
}

TEST(BatchProducts, ShareAnInputRunBackwardsAndInterleaveTheirOutputs) {
  const DeviceArray<float> a({1, 2, 3, 4});
  const DeviceArray<float> x({1, 0, 0, 1, 1, 1});
  const DeviceArray<float> y({9, 9, 9, 9, 9, 9});
  gemv(context(), 1, batch(col_major(a.data(), 2, 2), 3, 0), batch(vector(x.data() + 4, 2), 3, -2),
       0, batch(vector(y.data(), 2, 3), 3, 1));
  EXPECT_EQ(y.values(), (std::vector<float>{4, 3, 1, 6, 4, 2}));
}

TEST(BatchProducts, DoNotFollowPointersThatTheyDoNotNeed) {
  for (const Index n : {2, 33}) {
    const DeviceArray<float> c(std::vector<float>(2 * n * n, 3));
    const auto absent = batch(static_cast<float* const*>(nullptr), 2, col_major(c.data(), n, n));
    gemm(context(), 0, absent, absent, 2, batch(col_major(c.data(), n, n), 2, n * n));
    EXPECT_EQ(c.values(), std::vector<float>(2 * n * n, 6));
  }
}

// No result is above 256, so each is exact in bf16.
TEST(BatchProducts, TakeHalfInputs) {
  Random random("half products");
  for (int round = 0; round < 12; ++round) {
    for (const Shape s : {Shape{5, 3, 1, 7}, {3, 70, 1, 6}, {2, 4, 1, 0}, {4, 9, 11, 7}}) {
      const float beta = random.among({0, -3});
      Group g(Type::bf16, s.n == 1, s, 2, beta, random);
      const auto a = g.a->matrices<const BFloat16>();
      if (s.n == 1) {
        gemv(context(), 2, a, g.b->vectors<const BFloat16>(), beta, g.c->vectors<BFloat16>());
      } else {
        gemm(context(), 2, a, g.b->matrices<const BFloat16>(), beta, g.c->matrices<BFloat16>());
      }
      EXPECT_TRUE(g.is_right());
    }
  }
  // A Float16 cannot hold 2049.
  const DeviceArray<Float16> halves({Float16(2048), Float16(1), Float16(1)});
  const DeviceArray<float> y({0, 0});
  gemv(context(), 1, batch(row_major(halves.data(), 1, 2), 2, 1),
       batch(vector(halves.data() + 1, 2), 2, 0), 0, batch(vector(y.data(), 1), 2, 1));
  EXPECT_EQ(y.values(), (std::vector<float>{2049, 2}));
}

std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(BatchErrors, NameTheArgumentAndLeaveEverythingUnwritten) {
  const Context ctx = context();
  const std::vector<float> ones(300, 1);
  const DeviceArray<float> memory(ones);
  const auto at = [&](Index start, Index rows, Index cols, Index count = 2, Index stride = 20) {
    return batch(col_major(memory.data() + start, rows, cols), count, stride);
  };
  const auto row = [&](Index start, Index size, Index step = 1) {
    return batch(vector(memory.data() + start, size, step), 2, 20);
  };
  const auto a = at(0, 3, 3), b = at(100, 3, 3), c = at(200, 3, 3);
  const auto absent = batch(static_cast<float* const*>(nullptr), 2, a.first());
  const GemmGroup<float> groups[] = {{1, a, b, 0, c}, {1, a, b, 0, at(250, 3, 2)}};
#define EXPECT_ERROR(call, text) EXPECT_EQ(error_of([&] { call; }), text)
  EXPECT_ERROR(gemm<float>(ctx, groups), "gemm: c has shape 3 x 2; expected 3 x 3, in group 1");
  EXPECT_ERROR(gemm(ctx, 1, a, at(100, 3, 3, 3), 0, c), "gemm: b has count 3; expected 2");
  EXPECT_ERROR(gemm(ctx, 1, a, at(100, 2, 3), 0, c), "gemm: b has shape 2 x 3; expected 3 x 3");
  EXPECT_ERROR(gemm(ctx, 1, absent, b, 0, c), "gemm: a is a null pointer");
  EXPECT_ERROR(gemm(ctx, 1, a, b, 0, a), "gemm: c overlaps a; expected separate memory");
  EXPECT_ERROR(gemm(ctx, 1, a, b, on_device<float>(nullptr), c), "gemm: beta is a null pointer");
  EXPECT_ERROR(gemm(ctx, 1, a, b, 0, at(200, 3, 3, 2, 8)),
               "gemm: c overlaps its next member; expected separate memory");
  EXPECT_ERROR(gemv(ctx, 1, a, row(100, 2), 0, row(200, 3)), "gemv: x has size 2; expected 3");
  EXPECT_ERROR(gemv(ctx, 1, a, row(100, 3, 0), 0, row(200, 3)),
               "gemv: x has stride 0; expected any other");
  EXPECT_ERROR(getrf(ctx, at(0, 3, 3, -1), nullptr, nullptr),
               "getrf: a has count -1; expected 0 or more");
  EXPECT_ERROR(getrf(ctx, at(0, 3, 3, 2, Index{1} << 60), nullptr, nullptr),
               "getrf: a spans more than 2^56 bytes");
  EXPECT_ERROR(getrf(ctx, batch(col_major(memory.data(), 3, 3, 2), 2, 9), nullptr, nullptr),
               "getrf: a has leading dimension 2; expected at least 3");
  EXPECT_ERROR(getrf(ctx, a, nullptr, nullptr, AtZeroPivot{2}),
               "getrf: at_zero is 2; expected one of its enumerators");
  EXPECT_ERROR(getrs(ctx, at(0, 3, 2), nullptr, b), "getrs: lu has shape 3 x 2; expected 3 x 3");
  EXPECT_ERROR(getrs(ctx, a, nullptr, at(100, 2, 4)), "getrs: b has shape 2 x 4; expected 3 x 4");
  EXPECT_ERROR(getri(ctx, a, nullptr, at(100, 2, 2), nullptr),
               "getri: x has shape 2 x 2; expected 3 x 3");
  EXPECT_ERROR(invert(ctx, a, at(0, 3, 3, 2, 10), nullptr),
               "invert: x starts where a does, but has another stride");
  EXPECT_ERROR(geqrf(ctx, at(0, 4, 3), row(100, 4)), "geqrf: tau has size 4; expected 3");
  EXPECT_ERROR(gels(ctx, at(0, 2, 4), b, nullptr), "gels: b has shape 3 x 3; expected 4 x 3");
  if (!on_gpu()) {
    float* const pointers[] = {memory.data(), nullptr};
    EXPECT_ERROR(getrf(ctx, batch(pointers, 2, a.first()), nullptr, nullptr),
                 "getrf: a has a null pointer for member 1");
  }
  auto* const halves = reinterpret_cast<Float16*>(memory.data());
  EXPECT_ERROR(axpy(ctx, 1, vector(halves, 3), vector(halves + 9, 4)),
               "axpy: y has size 4; expected 3");
  EXPECT_ERROR(scal(ctx, 2, vector<Float16>(nullptr, 3)), "scal: x is a null pointer");
  EXPECT_ERROR(nrm2(ctx, vector(halves, 3), nullptr), "nrm2: result is a null pointer");
  EXPECT_ERROR(getrf(ctx, batch(col_major<float>(nullptr, 3, 3), 0, 9), nullptr, nullptr),
               "no error");
  EXPECT_EQ(memory.values(), ones);
}

// A vector of T, with signalling NaNs between its elements.
template <class T>
class Halves {
 public:
  Halves(const std::vector<double>& values, Index step)
      : size_(std::ssize(values)),
        step_(step),
        image_(size_ == 0 ? 0 : (size_ - 1) * std::abs(step) + 1, kPoison) {
    for (Index i = 0; i < size_; ++i) image_[place(i)] = rounded(values[i]);
    memory_ = std::make_unique<Fenced>(image_.data(), std::ssize(image_) * 2, step != 2);
  }

  template <class U = T>
  Vector<U> view() const {
    return vector(reinterpret_cast<U*>(memory_->lend(std::is_const_v<U>)), size_, step_);
  }

  /// These values must be exact in float, so that they are rounded once.
  bool holds(const std::vector<double>& values) {
    for (Index i = 0; i < size_; ++i) image_[place(i)] = rounded(values[i]);
    std::vector<std::uint16_t> found(image_.size());
    memory_->read(found.data());
    return found == image_;
  }

 private:
  static constexpr std::uint16_t kPoison = std::same_as<T, Float16> ? 0x7D25 : 0x7FA5;

  static std::uint16_t rounded(double value) { return T(static_cast<float>(value)).bits(); }
  Index place(Index i) const { return (step_ < 0 ? i + 1 - size_ : i) * step_; }

  Index size_, step_;
  std::vector<std::uint16_t> image_;
  std::unique_ptr<Fenced> memory_;
};

// With 8 bits in the data and 11 in the factors, float is exact and neither 16-bit type is.
template <class T>
void expect_one_rounding() {
  Random random("halves");
  constexpr double kC = 1365.0 / 2048, kS = -1171.0 / 2048;
  const DeviceArray<float> factors({kC, kS});
  const DeviceArray<float> result({0, 0});
  for (const Index n : {0, 1, 15, 33, 513, on_gpu() ? 5001 : 150001}) {
    for (const auto& [x_step, y_step] : {std::pair{1, 1}, {-1, 1}, {2, -3}}) {
      SCOPED_TRACE(testing::Message() << n << " at " << x_step << " and " << y_step);
      const Context ctx = context(3);
      std::vector<double> x(n), y(n);
      double sum = 0, sizes = 0, squares = 0;
      for (Index i = 0; i < n; ++i) {
        x[i] = random.fraction(8), y[i] = random.fraction(8);
        sum += x[i] * y[i], sizes += std::abs(x[i] * y[i]), squares += x[i] * x[i];
      }
      const auto mixed = [&](double a, double b) {
        std::vector<double> z(n);
        for (Index i = 0; i < n; ++i) z[i] = a * x[i] + b * y[i];
        return z;
      };
      Halves<T> xs(x, x_step), ys(y, y_step), zs(y, y_step), ws(x, x_step);
      const float product = dot(ctx, xs.template view<const T>(), ys.view());
      const float norm = nrm2(ctx, xs.template view<const T>());
      EXPECT_NEAR(product, sum, 0x1p-21 * sizes);
      EXPECT_NEAR(norm, std::sqrt(squares), 0x1p-21 * std::sqrt(squares));
      dot(context(1), xs.view(), ys.view(), result.data());
      nrm2(context(1), xs.view(), result.data() + 1);
      EXPECT_EQ(result.values(), (std::vector{product, norm}));

      axpy(ctx, on_device(factors.data()), xs.template view<const T>(), zs.view());
      EXPECT_TRUE(zs.holds(mixed(kC, 1)));
      scal(ctx, kS, ws.view());
      EXPECT_TRUE(ws.holds(mixed(kS, 0)));
      rot(ctx, xs.view(), ys.view(), kC, on_device(factors.data() + 1));
      EXPECT_TRUE(xs.holds(mixed(kC, kS)));
      EXPECT_TRUE(ys.holds(mixed(-kS, kC)));
    }
  }
}

TEST(HalfVectors, AreComputedInFloatAndRoundedOnce) {
  expect_one_rounding<Float16>();
  expect_one_rounding<BFloat16>();
}

TEST(HalfVectors, KeepTheRulesForZerosRangeAndZeroStrides) {
  const Context ctx = context();
  Halves<Float16> large({60000, -60000, kInfinity}, 1);
  EXPECT_EQ(dot(ctx, vector(large.view().data(), 2), vector(large.view().data(), 2)), 7.2e9F);
  scal(ctx, 2, large.view());
  EXPECT_TRUE(large.holds({kInfinity, -kInfinity, kInfinity}));
  EXPECT_EQ(nrm2(ctx, large.view()), kInfinity);
  Halves<Float16> y({1, 2, 3}, 1);
  axpy(ctx, 0, large.view(), y.view());
  EXPECT_TRUE(y.holds({1, 2, 3}));
  scal(ctx, 0, large.view());
  EXPECT_TRUE(std::isnan(nrm2(ctx, large.view())));

  for (const double unit : {0x1p120, 0x1p-130}) {
    EXPECT_EQ(nrm2(ctx, Halves<BFloat16>({3 * unit, -4 * unit}, 1).view()), 5 * unit);
  }
  Halves<Float16> total({10}, 1);
  axpy(ctx, 1, y.view(), vector(total.view().data(), 3, 0));
  EXPECT_TRUE(total.holds({16}));
}

}  // namespace
}  // namespace ridge::test
