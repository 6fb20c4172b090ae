// matmul against its definition in double, on whichever device the tests run on.
#include <algorithm>
#include <cfenv>
#include <cmath>

#include "support/device.h"
#include "support/matmul_trial.h"
#include "support/modes.h"

namespace ridge::test {
namespace {

using enum detail::Encoding;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

struct Shape {
  Index m;
  Index n;
  Index k;
};

FactorType any_factor(Random& random) {
  return kFactorTypes[random.below(std::size(kFactorTypes))];
}

// Random in all but its shape.
MatmulTrial any_trial(Random& random, Shape shape, bool is_exact, Index count = 1) {
  MatmulTrial trial(random, shape.m, shape.n, shape.k, is_exact);
  const auto arrangement = [&](bool is_batch) {
    Arrangement chosen = any_arrangement(random, wide);
    if (count == 1 || !is_batch) return chosen;
    chosen.batching = random.among({Batching::strided, Batching::pointers});
    chosen.count = count;
    return chosen;
  };
  trial.choose_a(any_factor(random), arrangement(random.below(4) != 0));
  trial.choose_b(any_factor(random), arrangement(random.below(4) != 0));
  trial.d = {random.among({wide, wide, bfloat16, float16, e4m3, e5m2}), shape.m, shape.n,
             arrangement(true)};
  trial.prepacks = random.below(4) == 0;
  trial.choose_epilogue();
  return trial;
}

AnyMatrix column_of(Encoding type, const std::vector<float>& values) {
  AnyMatrix column(type, std::ssize(values), 1);
  column.fill([&](Index i, Index, Index) { return values[i]; });
  return column;
}

// What the options make of each of these values of Z.
std::vector<double> finished(const std::vector<float>& z, const MatmulOptions& options,
                             Encoding type = wide) {
  AnyMatrix d(type, std::ssize(z), 1);
  matmul(context(), column_of(wide, z).view(), column_of(wide, {1}).view(), d.view(), options);
  d.download();
  std::vector<double> values;
  d.for_each([&](Index i, Index, Index) { values.push_back(d.value(i, 0)); });
  return values;
}

TEST(Matmul, MultipliesEveryPairOfTypesExactly) {
  Random random("pairs");
  for (const FactorType a : kFactorTypes) {
    for (const FactorType b : kFactorTypes) {
      for (int layouts = 0; layouts < 8; ++layouts) {
        if (layouts != 0 && random.below(thinning()) != 0) continue;
        MatmulTrial trial(random, 67, 35, 75, true);
        trial.choose_a(a, {.transposed = (layouts & 1) != 0});
        trial.choose_b(b, {.transposed = (layouts & 2) != 0});
        trial.d = {wide, trial.m, trial.n, {.transposed = (layouts & 4) != 0}};
        trial.run();
        ASSERT_TRUE(trial.is_right());
      }
    }
  }
}

TEST(Matmul, StreamsEveryTypeOfWeightsInEveryLayout) {
  Random random("streams");
  for (const FactorType weights : kFactorTypes) {
    for (const Index rows : {1, 2, 3, 4, 5, 6, 7, 8, 13, 16, 23, 24, 29, 48}) {
      for (int layout = 0; layout < 3; ++layout) {
        if (random.below(thinning()) != 0) continue;
        MatmulTrial trial(random, rows, random.among<Index>({64, 135, 202}),
                          random.among<Index>({32, 97, 160}), true);
        trial.choose_a(any_factor(random), any_arrangement(random, wide));
        trial.choose_b(weights, {.transposed = layout == 1, .gap = random.below(2)});
        trial.prepacks = layout == 2;
        trial.d = {wide, trial.m, trial.n, any_arrangement(random, wide)};
        trial.run();
        ASSERT_TRUE(trial.is_right());
      }
    }
  }
}

// k crosses each kind of piece, and ends within a pair.
TEST(Matmul, StreamsFloatWeightsAsALinearLayerStoresThem) {
  Random random("linear");
  for (const Index rows : {13, 16, 19, 32, 41}) {
    if (random.below(thinning()) != 0) continue;
    MatmulTrial trial(random, rows, 139, 4401, false);
    trial.choose_a(any_factor(random), any_arrangement(random, wide));
    trial.choose_b({wide}, kByColumns);
    trial.d = {wide, trial.m, trial.n, kByRows};
    const auto alone = trial.run();
    ASSERT_TRUE(trial.is_right());
    ASSERT_TRUE(trial.run(2) == alone);
  }
}

TEST(Matmul, MatchesDoubleWithAnyOptions) {
  Random random("options");
  const auto size = [&] { return random.among<Index>({1, 2, 5, 8, 17, 32, 63, 64, 70, 129}); };
  for (Index i = 0; i < 1000 / thinning(); ++i) {
    MatmulTrial trial =
        any_trial(random, {size(), size(), size()}, false, random.among({1, 1, 1, 3}));
    trial.run();
    ASSERT_TRUE(trial.is_right());
  }
}

// Without options these are gemm's batches, so each option comes by itself.
TEST(Matmul, TakesAnyOneOptionOnSmallFloats) {
  Random random("small floats");
  for (Index i = 0; i < 440 / thinning(); ++i) {
    const auto size = [&] { return 1 + random.below(19); };
    MatmulTrial trial(random, size(), size(), size(), false);
    const bool by_rows = random.below(2) == 0;
    const auto arranged = [&] {
      return Arrangement{Order::columns, by_rows != (random.below(8) == 0), random.below(2),
                         random.among({Batching::strided, Batching::pointers}), 3};
    };
    trial.choose_a({wide}, arranged());
    trial.choose_b({wide}, arranged());
    trial.d = {wide, trial.m, trial.n, arranged()};
    trial.options.alpha = random.among({1.0F, -0.3F});
    const auto whole = [&](bool is_output) {
      return trial.any({wide}, trial.m, trial.n, is_output);
    };
    const Index option = i % 11;
    if (option < 3) {
      trial.c_is_d = option != 0;
      trial.c = trial.c_is_d ? trial.d : AnyMatrix(wide, trial.m, trial.n, arranged());
      trial.c.fill([&](Index, Index, Index) { return random.fraction(24); });
      trial.options.beta = random.among({1.0F, 0.7F});
    }
    if (option == 3) trial.options.d_scale = 2;
    if (option == 4) trial.options.activation = Activation::relu;
    if (option == 5) trial.bias = trial.any({wide}, 1, trial.n, false);
    if (option == 6) trial.pre_activation = whole(true);
    if (option == 7) trial.gradient_at = whole(false), trial.options.activation = Activation::relu;
    if (option == 8) trial.bias_gradient = trial.any({wide}, 1, trial.n, true);
    if (option == 9) trial.amax = {wide, 1, 1};
    trial.run();
    ASSERT_TRUE(trial.is_right()) << "option " << option;
  }
}

TEST(Matmul, TakesEmptyShapesAndBatches) {
  Random random("empty");
  const auto size = [&] { return random.among<Index>({0, 3, 70}); };
  for (Index i = 0; i < 200 / thinning(); ++i) {
    MatmulTrial trial =
        any_trial(random, {size(), size(), random.below(2) * 5}, true, random.among({0, 1, 1, 2}));
    trial.run();
    ASSERT_TRUE(trial.is_right());
  }
}

// Each shape crosses a different kind of block.
TEST(Matmul, GivesTheSameBitsOnAnyThreadsAndEveryRun) {
  Random random("threads");
  for (const Shape shape : {Shape{150, 130, 800},
                            {1100, 30, 400},
                            {30, 1100, 400},
                            {4200, 12, 40},
                            {3, 4300, 70},
                            {7, 70, 4200},
                            {1, 130, 17000},
                            {600, 5, 1100},
                            {20, 700, 400},
                            {2, 2, 9000},
                            {20, 35, 8300},
                            {70, 3, 8200},
                            {1100, 1100, 9}}) {
    for (Index i = 0; i < (shape.m == shape.n ? 1 : 4); ++i) {
      if (random.below(thinning()) != 0) continue;
      MatmulTrial trial = any_trial(random, shape, i % 2 == 1, i == 3 ? 2 : 1);
      const auto alone = trial.run();
      ASSERT_TRUE(trial.is_right());
      ASSERT_TRUE(trial.run(random.among({2, 3, 4, 6})) == alone) << trial.d.describe();
    }
  }
}

TEST(Matmul, SumsABiasGradientInAFixedOrder) {
  Random random("bias gradient");
  for (int variant = 0; variant < 8; ++variant) {
    MatmulTrial trial(random, on_gpu() ? 200 : 4300, variant < 4 ? 150 : 20, 20, false);
    trial.choose_a({bfloat16}, kByColumns);
    trial.choose_b({bfloat16}, kByColumns);
    trial.d = {bfloat16, trial.m, trial.n, variant % 4 < 2 ? kByColumns : kByRows};
    trial.bias_gradient =
        variant % 2 == 0 ? AnyMatrix(wide, 1, trial.n) : AnyMatrix(wide, trial.m, 1);
    const auto alone = trial.run();
    ASSERT_TRUE(trial.is_right());
    ASSERT_TRUE(trial.run(3) == alone);
  }
}

// The decoders in the kernels are not those of convert, and must know the same codes.
TEST(Matmul, WidensEveryEightBitWeight) {
  for (const Encoding type : {e4m3, e5m2}) {
    for (const Index rows : {1, 16}) {
      for (const Arrangement layout : {kByColumns, kByRows}) {
        AnyMatrix a(bfloat16, rows, 64);
        AnyMatrix b(type, 64, 256, layout);
        AnyMatrix d(wide, rows, 256, kByRows);
        a.fill([](Index, Index, Index) { return 1; });
        b.for_each([&](Index p, Index j, Index) { b.set_code(p, j, 0, p == j % 64 ? j : 0); });
        b.upload();
        matmul(context(), a.view(), b.view(), d.view());
        d.download();
        for (Index j = 0; j < 256; ++j) {
          const double found = d.value(rows - 1, j);
          ASSERT_TRUE(std::isnan(b.value_of(j)) ? std::isnan(found) : found == b.value_of(j)) << j;
        }
      }
    }
  }
}

// A scale may be applied to a sum only if that neither overflows nor underflows without it.
TEST(Matmul, ScalesWeightsToMeetHugeAndTinyActivations) {
  if (on_gpu()) GTEST_SKIP() << "The streams are the CPU's.";
  for (const auto& [type, weight] :
       {std::pair(e4m3, 0x1p-9), {e5m2, 0x1p-16}, {e5m2, 57344.0}, {e2m1, 6.0}}) {
    for (const auto& [x, scale] :
         {std::pair(0x3p-149, 0x1p100), {0x3p78, 0x1p-127}, {0x3p126, 0x1p-60}}) {
      AnyMatrix a(wide, 1, 64);
      AnyMatrix b(type, 64, 256, kByRows);
      AnyMatrix scales(e8m0, 2, 256, kByRows);
      AnyMatrix d(wide, 1, 256, kByRows);
      a.fill([x = x](Index, Index, Index) { return x; });
      b.fill([weight = weight](Index, Index, Index) { return weight; });
      scales.fill([scale = scale](Index, Index, Index) { return scale; });
      MatrixIn weights = b.view();
      weights.scales = scales.view().elements;
      matmul(context(), a.view(), weights, d.view());
      d.download();
      d.for_each([&, wanted = 64 * x * weight * scale](Index, Index j, Index) {
        ASSERT_EQ(d.value(0, j), wanted);
      });
    }
  }
}

// One row is streamed, and forty are not.
TEST(Matmul, GivesOneResultAtTheEndsOfAScalesRangeForAnyShape) {
  if (on_gpu()) GTEST_SKIP() << "The streams are the CPU's.";
  const auto first_row = [](Encoding type, Index rows, Arrangement layout, bool flushes) {
    AnyMatrix a(wide, rows, 64, kByRows);
    AnyMatrix b(type, 64, 256, layout);
    AnyMatrix scales(e8m0, 2, 256, layout);
    AnyMatrix d(wide, rows, 256, kByRows);
    // Each column has a scale of its own for its first block, and a plain second block.
    a.fill([&](Index, Index, Index) { return flushes ? 0x1p20 : 0x1p-20; });
    b.fill([](Index p, Index j, Index) { return p >= 32 ? 0 : j % 2 == 0 ? 0.5 : 6; });
    scales.fill([&](Index block, Index j, Index) {
      const int inward = static_cast<int>(j % 100 / 2);
      return block == 1 ? 1 : std::ldexp(1.0, flushes ? inward - 127 : 127 - inward);
    });
    MatrixIn weights = b.view();
    weights.scales = scales.view().elements;
    const std::uint64_t usual = control_bits();
    if (flushes) set_control_bits(usual | kFlushToZero);
    matmul(context(), a.view(), weights, d.view());
    set_control_bits(usual);
    d.download();
    std::vector<double> values(256);
    for (Index j = 0; j < 256; ++j) values[j] = d.value(0, j);
    return values;
  };
  for (const Encoding type : {e4m3, e5m2, e2m1}) {
    for (const bool flushes : {false, true}) {
      const std::vector<double> tiled = first_row(type, 40, kByRows, flushes);
      EXPECT_EQ(tiled[1], flushes ? 0 : kInfinity);
      EXPECT_EQ(tiled[99], std::ldexp(6 * 32, flushes ? -58 : 58));
      for (const Arrangement layout : {kByRows, kByColumns}) {
        for (const Index rows : {1, 5}) EXPECT_EQ(first_row(type, rows, layout, flushes), tiled);
      }
    }
  }
}

TEST(Matmul, GivesADotProductTheSameBitsAtAnyLeadingDimension) {
  const auto dot = [](Index gap) {
    Random random("dot");
    AnyMatrix a(wide, 1, 3000, {.gap = gap});
    AnyMatrix b(bfloat16, 3000, 1, {.transposed = true, .gap = gap});
    AnyMatrix d(wide, 1, 1);
    for (AnyMatrix* x : {&a, &b}) x->fill([&](Index, Index, Index) { return random.fraction(24); });
    matmul(context(), a.view(), b.view(), d.view());
    d.download();
    return d.code(0, 0);
  };
  EXPECT_EQ(dot(0), dot(1));
}

TEST(Matmul, AddsCUnlessBetaSaysOtherwise) {
  const AnyMatrix c = column_of(wide, {100});
  EXPECT_EQ(finished({6}, {.c = c.view()})[0], 106);
  EXPECT_EQ(finished({6}, {.beta = 0, .c = c.view()})[0], 6);
  AnyMatrix sum(wide, 1, 1);
  convert(context(), column_of(wide, {6}).view(), sum.view(), {.addend = c.view()});
  sum.download();
  EXPECT_EQ(sum.value(0, 0), 106);
}

TEST(Matmul, KeepsAllOfAFloatsDigits) {
  AnyMatrix a(wide, 40, 64);
  AnyMatrix b(bfloat16, 64, 40);
  AnyMatrix d(wide, 40, 40);
  a.fill([](Index i, Index p, Index) { return i == p ? 1 + 0x1p-23 : 0; });
  b.fill([](Index, Index, Index) { return 1; });
  matmul(context(), a.view(), b.view(), d.view());
  d.download();
  d.for_each([&](Index i, Index j, Index) { ASSERT_EQ(d.value(i, j), 1 + 0x1p-23); });
}

// Instructions for bfloat16 flush subnormal numbers, always round to nearest and raise no flags.
// One row of A and one column of B are scaled to where that would show.
TEST(Matmul, GivesBFloat16TheBitsAndFlagsOfFloats) {
  if (on_gpu()) GTEST_SKIP() << "Tensor cores round otherwise.";
  constexpr Index kM = 83, kN = 53, kK = 601;
  Random random("bits of floats");
  for (const auto& [a_power, b_power, mode] : {std::tuple(0, 0, FE_TONEAREST),
                                               {0, 0, FE_UPWARD},
                                               {0, 0, FE_TOWARDZERO},
                                               {-56, -56, FE_TONEAREST},
                                               {-64, -64, FE_TONEAREST},
                                               {-130, 20, FE_TONEAREST},
                                               {20, -130, FE_TONEAREST},
                                               {100, 40, FE_TONEAREST}}) {
    std::vector<BFloat16> a(kM * kK), b(kK * kN);
    const auto number = [&](bool is_scaled, int power) {
      const auto digits = static_cast<float>(128 + random.below(128)) * random.among({-1.0F, 1.0F});
      return BFloat16(std::ldexp(digits, (is_scaled ? power : -random.among({0, 9})) - 7));
    };
    for (Index i = 0; i < kM * kK; ++i) a[i] = number(i / kK == kM - 1, a_power);
    for (Index i = 0; i < kK * kN; ++i) b[i] = number(i / kK == 30, b_power);
    const std::vector<float> wide_a(a.begin(), a.end());
    const auto product = [&, mode = mode](const MatrixIn& first) {
      std::vector<float> d(kM * kN);
      std::feclearexcept(FE_ALL_EXCEPT);
      std::fesetround(mode);
      matmul(context(), first, col_major(b.data(), kK, kN), col_major(d.data(), kM, kN));
      std::fesetround(FE_TONEAREST);
      const int flags = std::fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
      std::vector<std::uint32_t> bits(d.size());
      std::ranges::transform(d, bits.begin(), detail::bits_of);
      return std::pair(bits, flags);
    };
    EXPECT_TRUE(product(row_major(a.data(), kM, kK)) == product(row_major(wide_a.data(), kM, kK)))
        << a_power << " " << b_power << " " << mode;
  }
}

// Rounded after any part of k, the sum would lose its small terms.
TEST(Matmul, RoundsALongSumOnce) {
  for (const Index m : {1, 20}) {
    AnyMatrix a(bfloat16, m, 4097);
    AnyMatrix b(bfloat16, 4097, 64);
    AnyMatrix d(bfloat16, m, 64);
    a.fill([](Index, Index p, Index) { return p == 0 ? 256 : 0x1p-11; });
    b.fill([](Index, Index, Index) { return 1; });
    matmul(context(), a.view(), b.view(), d.view());
    d.download();
    d.for_each([&](Index i, Index j, Index) { ASSERT_EQ(d.value(i, j), 258); });
  }
}

// Rounding the exponent's argument costs its size in units, as one unit in z would.
TEST(Matmul, ActivationsKeepTheirSmallTails) {
  std::vector<float> z;
  for (int step = -1400; step <= 1400; ++step) z.push_back(static_cast<float>(step) / 100);
  for (const Activation kind :
       {Activation::gelu_tanh, Activation::gelu_erf, Activation::sigmoid, Activation::swish}) {
    const MatmulOptions options{.activation = kind};
    const std::vector<double> found = finished(z, options);
    for (std::size_t i = 0; i < z.size(); ++i) {
      const double wanted = activation_in_double(options, z[i]);
      const double units = 4 + (z[i] < -1 ? 2 * std::abs(std::log(std::abs(wanted))) : 0);
      ASSERT_NEAR(found[i], wanted, units * 0x1p-23 * std::abs(wanted) + 1e-36)
          << static_cast<int>(kind) << " at " << z[i];
    }
  }
}

TEST(Matmul, ActivationsGiveNaNForNaNAlone) {
  const std::vector<float> z = {-kInfinity, -3e38F, -1e20F,    -200, 200,
                                1e20F,      3e38F,  kInfinity, kNaN};
  for (const Activation kind : {Activation::relu, Activation::gelu_tanh, Activation::gelu_erf,
                                Activation::swish, Activation::sigmoid}) {
    const AnyMatrix at = column_of(wide, z);
    const auto values = finished(z, {.activation = kind});
    const auto slopes =
        finished(std::vector<float>(z.size(), 1), {.activation = kind, .gradient_at = at.view()});
    for (std::size_t i = 0; i + 1 < z.size(); ++i) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(kind) << " at " << z[i]);
      EXPECT_EQ(values[i], z[i] < 0 ? 0 : kind == Activation::sigmoid ? 1 : z[i]);
      EXPECT_EQ(slopes[i], z[i] > 0 && kind != Activation::sigmoid);
    }
    EXPECT_TRUE(std::isnan(values.back()));
  }
}

TEST(Matmul, ActivationsRaiseNoFlagAndHoldInAnyRoundingMode) {
  if (on_gpu()) GTEST_SKIP() << "The host's flags and modes do not reach a GPU.";
  const std::vector<float> z = {-30, -0.9, 0, 0.9, 30};
  const AnyMatrix at = column_of(wide, z);
  for (int kind = 0; kind < 7; ++kind) {
    for (const int mode : {FE_UPWARD, FE_DOWNWARD}) {
      const MatmulOptions options{.activation = static_cast<Activation>(kind)};
      std::feclearexcept(FE_ALL_EXCEPT);
      std::fesetround(mode);
      const auto found = finished(z, options);
      finished(z, {.activation = options.activation, .gradient_at = at.view()});
      std::fesetround(FE_TONEAREST);
      EXPECT_EQ(std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW), 0) << kind;
      for (const int i : {1, 3})
        EXPECT_NEAR(found[i], activation_in_double(options, z[i]), 5e-7) << kind;
    }
  }
}

TEST(Matmul, SaturatesOnlyOnRequest) {
  const std::vector<float> z = {1e6, -kInfinity, kNaN};
  const MatmulOptions saturate{.overflow = Overflow::saturate};
  EXPECT_EQ(finished(z, {}, float16)[0], kInfinity);
  EXPECT_TRUE(std::isnan(finished(z, {}, e4m3)[0]));
  for (const auto& [type, largest] : {std::pair(float16, 65504), {e4m3, 448}, {e5m2, 57344}}) {
    const auto found = finished(z, saturate, type);
    EXPECT_EQ(found[0], largest);
    EXPECT_EQ(found[1], -largest);
    EXPECT_TRUE(std::isnan(found[2]));
  }
}

TEST(Matmul, AmaxIsNaNIfAnyResultIs) {
  const DeviceArray<float> amax(std::vector<float>{1e9});
  finished({1, -7, 2}, {.d_scale = 100, .amax = amax.data()});
  EXPECT_EQ(amax.values()[0], 7);
  finished({kInfinity, kNaN, 2}, {.amax = amax.data()});
  EXPECT_TRUE(std::isnan(amax.values()[0]));
}

// Every element of a fresh AnyMatrix is NaN.
TEST(Matmul, DoesNotReadWhatZeroMultiplies) {
  const DeviceArray<float> zero(std::vector<float>{0});
  for (const Factor<float> factor : {Factor<float>(0), on_device<float>(zero.data())}) {
    const AnyMatrix nan(bfloat16, 3, 3);
    const AnyMatrix bias = column_of(wide, {1, 2, 3});
    AnyMatrix d(wide, 3, 3);
    matmul(context(), nan.view(), nan.view(), d.view(),
           {.alpha = factor, .beta = factor, .c = d.view(), .bias = bias.view()});
    d.download();
    d.for_each([&](Index i, Index j, Index) { EXPECT_EQ(d.value(i, j), i + 1); });
  }
}

TEST(Matmul, TakesAGradientInPlace) {
  AnyMatrix a(bfloat16, 20, 500);
  AnyMatrix b(bfloat16, 500, 20);
  AnyMatrix d(wide, 20, 20);
  a.fill([](Index, Index, Index) { return 1; });
  b.fill([](Index, Index, Index) { return 1; });
  d.fill([](Index i, Index j, Index) { return i - j; });
  matmul(context(), a.view(), b.view(), d.view(),
         {.activation = Activation::relu, .gradient_at = d.view()});
  d.download();
  d.for_each([&](Index i, Index j, Index) { ASSERT_EQ(d.value(i, j), i > j ? 500 : 0); });
}

// More members than a GPU's grid has in its second or third dimension.
TEST(Matmul, ComputesAHugeBatch) {
  if (emulator() != nullptr) GTEST_SKIP() << "It would take the emulator minutes.";
  Random random("huge batch");
  const Arrangement many{.batching = Batching::strided, .count = 70000};
  MatmulTrial trial(random, 2, 1, 2, true);
  trial.choose_a({float16}, many);
  trial.choose_b({float16}, many);
  trial.d = {float16, 2, 1, many};
  trial.run(2);
  EXPECT_TRUE(trial.is_right());
}

}  // namespace
}  // namespace ridge::test
