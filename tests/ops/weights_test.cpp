// matmul on integer weights and on prepacked ones, and the conversions that make and read the
// first.
#include <sys/resource.h>

#include <cfenv>
#include <cmath>
#include <span>
#include <thread>

#include "support/device.h"
#include "support/matmul_trial.h"

namespace ridge::test {
namespace {

using enum detail::Encoding;

constexpr Encoding kCodeTypes[] = {int8, uint8, int4, uint4, e2m1};

void fill_with_any_codes(Random& random, AnyMatrix& x) {
  x.for_each([&](Index i, Index j, Index b) { x.set_code(i, j, b, random.below(256)); });
  x.upload();
}

// Random in all but its shape and the type of its codes.
struct Weights {
  Weights(Random& random, Encoding type, Index k, Index n, Arrangement batching = {})
      : group(random.among<Index>({32, 32, 64, 96, 128, 512, k + 1})) {
    const auto any = [&](Encoding element, Index rows) {
      Arrangement arrangement = any_arrangement(random, element);
      arrangement.batching = batching.batching, arrangement.count = batching.count;
      return AnyMatrix(element, rows, n, arrangement);
    };
    const Index groups = group >= k ? 1 : (k + group - 1) / group;
    codes = any(type, k);
    fill_with_any_codes(random, codes);
    scales = any(random.among({wide, bfloat16, float16, e8m0}), groups);
    scales.fill([&](Index, Index, Index) { return 1.5 + random.fraction(24); });
    if (type == e2m1 || random.below(2) == 0) return;
    zero_points = any(random.among({int8, uint8, int4, uint4}), groups);
    fill_with_any_codes(random, zero_points);
  }

  double value(Index p, Index j, Index b = 0) const {
    const double zero = zero_points.is_present() ? zero_points.value(p / group, j, b) : 0;
    return (codes.value(p, j, b) - zero) * scales.value(p / group, j, b);
  }
  MatrixOut view() const {
    MatrixOut all = quantized(vector<std::int8_t>(nullptr, 0), vector<float>(nullptr, 0), group);
    all.elements = codes.view().elements;
    all.scales = scales.view().elements;
    all.zero_points = zero_points.view().elements;
    return all;
  }

  Index group;
  AnyMatrix codes, scales, zero_points;
};

struct Prepacked {
  explicit Prepacked(const MatrixIn& b)
      : memory(prepacked_bytes(context(), b), std::byte{0x7F}),
        view(prepack(context(2), b, memory.data(), std::ssize(memory))) {}

  std::vector<std::byte> memory;
  MatrixIn view;
};

// Rows of floats, by rows.
std::vector<float> product(const float* a, Index m, const MatrixIn& b, Index k, Index n,
                           int threads = 1, const MatmulOptions& options = {}) {
  std::vector<float> d(m * n);
  matmul(context(threads), row_major(a, m, k), b, row_major(d.data(), m, n), options);
  return d;
}

std::vector<float> any_floats(Random& random, Index count) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.fraction(24));
  return values;
}

// Each block of A is whole numbers up to 127 times a power of two, which rounding leaves as they
// are. So all that may be lost is a few roundings of each block's exact sum.
TEST(IntegerWeights, MatchTheirDefinitionInEveryTypeAndLayout) {
  Random random("integer weights");
  for (Index trial = 0; trial < 120 / thinning(); ++trial) {
    const auto m = random.among<Index>({1, 2, 3, 4, 5, 6, 7, 13}),
               n = random.among<Index>({1, 31, 64, 130, 300});
    const auto k = random.among<Index>({0, 1, 33, 64, 255, 544, 1100});
    const Arrangement batching =
        trial % 7 != 0
            ? Arrangement{}
            : Arrangement{.batching = random.among({Batching::strided, Batching::pointers}),
                          .count = 2};
    const Weights weights(random, kCodeTypes[trial % 5], k, n, batching);
    const Encoding type = random.among({wide, wide, bfloat16, int8});
    AnyMatrix a(type, m, k, any_arrangement(random, type)), d(wide, m, n, batching);
    a.fill([&](Index i, Index p, Index) {
      if (type == int8) return static_cast<double>(random.below(256) - 128);
      const auto whole = static_cast<double>(p % 32 == 0 ? -127 : random.below(255) - 127);
      return (p / 32 + i) % 5 == 4 ? 0 : std::ldexp(whole, static_cast<int>((p / 32 + i) % 3));
    });
    matmul(context(), a.view(), weights.view(), d.view());
    ASSERT_TRUE(d.download());
    d.for_each([&](Index i, Index j, Index b) {
      double sum = 0, sizes = 0;
      for (Index block = 0; block < k; block += 32) {
        double exact = 0;
        for (Index p = block; p < std::min(block + 32, k); ++p)
          exact += a.value(i, p) * weights.value(p, j, b);
        sum += exact, sizes += std::abs(exact);
      }
      ASSERT_NEAR(d.value(i, j, b), sum, sizes * 0x1p-24 * (3 + k / 32.0))
          << weights.codes.describe();
    });
    const std::vector<std::uint8_t> plain = d.bytes();
    matmul(context(3), a.view(), Prepacked(weights.view()).view, d.view());
    d.download();
    ASSERT_TRUE(d.bytes() == plain) << weights.codes.describe();
  }
}

TEST(IntegerWeights, RoundEachBlockOfAToHalfAStep) {
  constexpr Index kK = 70;
  Random random("steps");
  std::vector<std::int8_t> identity(kK * kK);
  for (Index i = 0; i < kK; ++i) identity[i * kK + i] = 1;
  std::vector<float> a = any_floats(random, kK);
  for (Index p = 0; p < kK; ++p) a[p] *= p < 32 ? 1e30F : p < 64 ? 1e-30F : 1;
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD}) {
    std::feclearexcept(FE_ALL_EXCEPT);
    std::fesetround(mode);
    const auto found = product(a.data(), 1, row_major(identity.data(), kK, kK), kK, kK);
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT), 0);
    for (Index p = 0; p < kK; ++p) {
      double largest = 0;
      for (Index q = p / 32 * 32; q < std::min(p / 32 * 32 + 32, kK); ++q)
        largest = std::max<double>(largest, std::abs(a[q]));
      EXPECT_NEAR(found[p], a[p], largest * (0.5 / 127 + 0x1p-21)) << p;
    }
  }
  for (const float bad :
       {std::numeric_limits<float>::infinity(), std::numeric_limits<float>::quiet_NaN()}) {
    std::vector<float> rows(2 * kK, 1);
    rows[40] = bad;
    const auto found = product(rows.data(), 2, row_major(identity.data(), kK, kK), kK, kK);
    for (Index j = 0; j < kK; ++j)
      EXPECT_TRUE(std::isnan(found[j]) && std::abs(found[kK + j] - 1) < 1e-6) << j;
  }
}

// The extremes would saturate sums of 16 bits, and the longest sum just fits in 32.
TEST(IntegerWeights, GiveExactSumsInInt32) {
  Random random("int32");
  for (const Encoding type : {int8, uint8, int4, uint4}) {
    for (const auto& [m, n, k] : {std::array<Index, 3>{1, 1, type == uint8 ? 65'793 : 131'071},
                                  {7, 70, 64},
                                  {13, 35, 601},
                                  {3, 5, 0}}) {
      for (const std::uint32_t code : {0x80, 0x88, 0xFF, 0x77, 0}) {
        AnyMatrix a(int8, m, k, any_arrangement(random, int8)),
            b(type, k, n, any_arrangement(random, type));
        AnyMatrix d(int32, m, n, any_arrangement(random, int32));
        for (AnyMatrix* x : {&a, &b}) {
          x->for_each([&](Index i, Index j, Index) {
            x->set_code(i, j, 0, code == 0 ? random.below(256) : x == &a ? 0x80 : code);
          });
          x->upload();
        }
        const Prepacked packed(b.view());
        matmul(context(2), a.view(), random.below(2) == 0 ? packed.view : MatrixIn(b.view()),
               d.view());
        ASSERT_TRUE(d.download());
        d.for_each([&, k = k](Index i, Index j, Index) {
          double sum = 0;
          for (Index p = 0; p < k; ++p) sum += a.value(i, p) * b.value(p, j);
          ASSERT_EQ(d.value(i, j), sum) << b.describe();
        });
      }
    }
  }
}

TEST(IntegerWeights, MeetTheEpilogue) {
  constexpr Index kM = 9, kN = 300, kK = 96;
  Random random("integer epilogue");
  const Weights weights(random, int4, kK, kN);
  const auto a = any_floats(random, kM * kK), c = any_floats(random, kM * kN),
             bias = any_floats(random, kN);
  std::vector<float> totals(kN);
  const auto plain = product(a.data(), kM, weights.view(), kK, kN);
  const auto fused = product(a.data(), kM, weights.view(), kK, kN, 2,
                             {.alpha = 2,
                              .c = row_major(c.data(), kM, kN),
                              .bias = vector(bias.data(), kN),
                              .activation = Activation::relu,
                              .bias_gradient = vector(totals.data(), kN)});
  for (Index j = 0; j < kN; ++j) {
    float total = 0;
    for (Index i = j; i < kM * kN; total += fused[i], i += kN)
      ASSERT_EQ(fused[i], std::max(2 * plain[i] + (c[i] + bias[j]), 0.0F));
    ASSERT_EQ(totals[j], total);
  }
}

// By ggml's layouts: a scale, and then 32 bytes, or 16 whose low halves come first.
TEST(IntegerWeights, AreReadFromGgmlsBlocks) {
  constexpr Index kK = 288, kN = 37;
  Random random("ggml");
  const auto a = any_floats(random, 3 * kK);
  for (const auto& [format, type] :
       {std::pair(Ggml::q8_0, int8), {Ggml::q4_0, int4}, {Ggml::mxfp4, e2m1}}) {
    Weights same(random, type, kK, kN);
    same.group = 32, same.zero_points = {};
    same.scales = {type == e2m1 ? e8m0 : float16, kK / 32, kN};
    same.scales.fill([&](Index, Index, Index) { return 1.5 + random.fraction(24); });
    std::vector<std::uint8_t> blocks;
    same.scales.for_each([&, type = type](Index g, Index j, Index) {
      for (int bit = 0; bit < bits_in(same.scales.type()); bit += 8)
        blocks.push_back(same.scales.code(g, j) >> bit);
      const auto half = [&](Index p) {
        return type == int4 ? static_cast<unsigned>(same.codes.value(p, j) + 8)
                            : same.codes.code(p, j);
      };
      for (Index p = 32 * g; p < 32 * g + (type == int8 ? 32 : 16); ++p)
        blocks.push_back(type == int8 ? half(p) : half(p) | half(p + 16) << 4);
    });
    const MatrixIn b = ggml_blocks(format, blocks.data(), kK, kN);
    const auto wanted = product(a.data(), 3, same.view(), kK, kN);
    EXPECT_EQ(product(a.data(), 3, b, kK, kN), wanted);
    EXPECT_EQ(product(a.data(), 3, Prepacked(b).view, kK, kN), wanted);
    AnyMatrix values(wide, kK, kN);
    convert(context(), b, values.view());
    values.download();
    values.for_each(
        [&](Index p, Index j, Index) { ASSERT_EQ(values.value(p, j), same.value(p, j)); });
  }
}

// GPTQ has eight codes of a column in each word, and its words by rows.
TEST(IntegerWeights, AreReadFromGptqsWords) {
  constexpr Index kK = 32, kN = 2;
  std::uint32_t words[kK / 8][kN];
  for (auto& row : words) row[0] = 0x76543210, row[1] = 0xFFFFFFF8;
  const float scales[] = {1, 0.5};
  const std::uint8_t zero_points[] = {3, 16};
  float values[kK][kN];
  const auto codes =
      transposed(tiled(reinterpret_cast<UInt4x2*>(words), kN, kK, 8 * kN, Tiles::col8));
  convert(context(), quantized(codes, vector(scales, kN), kK, vector(zero_points, kN)),
          row_major(values[0], kK, kN));
  for (int p = 0; p < kK; ++p) {
    EXPECT_EQ(values[p][0], p % 8 - 3);
    EXPECT_EQ(values[p][1], p % 8 == 0 ? -4 : -0.5);
  }
}

// The search is held to plain rounding, with the scale that just covers a group.
TEST(IntegerWeights, AreFittedAtLeastAsWellAsByPlainRounding) {
  Random random("fit");
  for (int trial = 0; trial < 40; ++trial) {
    const Encoding type = kCodeTypes[trial % 4];
    const auto k = random.among<Index>({5, 64, 333}), n = random.among<Index>({1, 17, 40});
    Weights made(random, type, k, n);
    made.scales = {wide, made.scales.rows(), n, any_arrangement(random, wide)};
    const bool has_zeros = trial % 2 == 1 || trial % 8 < 4;
    made.zero_points = has_zeros
                           ? AnyMatrix(type, made.scales.rows(), n, any_arrangement(random, type))
                           : AnyMatrix();
    AnyMatrix from(wide, k, n, any_arrangement(random, wide)),
        back(wide, k, n, any_arrangement(random, wide));
    from.fill([&](Index, Index j, Index) {
      return j == 3 ? 0
                    : std::ldexp(random.fraction(24) + random.fraction(24) + 0.3,
                                 static_cast<int>(j % 3 - 1) * 100);
    });
    convert(context(3), from.view(), made.view());
    convert(context(), made.view(), back.view());
    for (AnyMatrix* x : {&made.codes, &made.scales, &made.zero_points, &back})
      ASSERT_TRUE(!x->is_present() || x->download());
    made.scales.for_each([&](Index g, Index j, Index) {
      const Index begin = g * made.group, end = std::min(begin + made.group, k);
      double least = 0, most = 0, error = 0, plain_error = 0;
      for (Index p = begin; p < end; ++p)
        least = std::min(least, from.value(p, j)), most = std::max(most, from.value(p, j));
      const double levels = (1 << bits_in(type)) - 1, extreme = most > -least ? most : least;
      const double step = has_zeros      ? (most - least) / levels
                          : type == int4 ? extreme / -8
                                         : extreme / 127;
      const double low = has_zeros ? std::round(least / step) : -(levels + 1) / 2;
      for (Index p = begin; p < end; ++p) {
        const double x = from.value(p, j);
        ASSERT_EQ(back.value(p, j), static_cast<float>(made.value(p, j)));
        const double weight = step == 0 ? 1 : std::abs(x / extreme);
        error += weight * std::pow(made.value(p, j) - x, 2);
        if (step != 0)
          plain_error +=
              weight * std::pow(std::clamp(std::round(x / step), low, low + levels) * step - x, 2);
      }
      ASSERT_LE(std::sqrt(error), std::sqrt(plain_error) + 1e-5 * std::abs(extreme))
          << made.codes.describe();
    });
  }
}

TEST(IntegerWeights, GetANaNScaleForAGroupThatIsNotFinite) {
  std::vector<float> values(64, 1), scales(2);
  values[40] = std::numeric_limits<float>::infinity();
  Int4x2 codes[32];
  convert(context(), col_major(values.data(), 64, 1),
          quantized(col_major(codes, 64, 1), col_major(scales.data(), 2, 1), 32));
  EXPECT_TRUE(std::isfinite(scales[0]) && std::isnan(scales[1]));
}

// The counts cross every change of tile, of route and of block.
TEST(Prepacked, GivesARowTheSameBitsAmongAnyOthers) {
  Random random("rows");
  const auto check = [&](const MatrixIn& b, Index k, Index n) {
    constexpr Index kM = 203;
    const Prepacked packed(b);
    const auto floats = any_floats(random, kM * k), bias = any_floats(random, n);
    const std::vector<BFloat16> halves(floats.begin(), floats.end());
    const bool is_narrow = random.below(2) == 0;
    const auto rows = [&](Index first, Index m, int threads) {
      std::vector<std::uint32_t> d(m * n);
      matmul(context(threads),
             is_narrow ? MatrixIn(row_major(&halves[first * k], m, k))
                       : row_major(&floats[first * k], m, k),
             packed.view, row_major(reinterpret_cast<float*>(d.data()), m, n),
             {.bias = vector(bias.data(), n), .activation = Activation::gelu_tanh});
      return d;
    };
    const auto all = rows(0, kM, 1);
    for (const Index m : {1, 2, 3, 5, 6, 7, 13, 24, 25, 32, 49, 129}) {
      const Index first = random.below(kM - m);
      ASSERT_TRUE(std::ranges::equal(rows(first, m, random.among({1, 3})),
                                     std::span(&all[first * n], m * n)))
          << m << " rows, of depth " << k;
    }
  };
  for (const auto& [k, n] : {std::pair<Index, Index>(45, 70), {1101, 135}, {8300, 9}}) {
    for (const FactorType type : kFactorTypes) {
      if (random.below(thinning()) != 0) continue;
      MatmulTrial trial(random, 1, n, k, false);
      trial.choose_b(type, kByColumns);
      check(trial.b.view(trial.b_scales), k, n);
    }
    for (const Encoding type : {int8, int4, e2m1}) check(Weights(random, type, k, n).view(), k, n);
  }
}

TEST(Prepacked, RaisesNoFlagInThePadding) {
  const std::vector<float> a(64, std::numeric_limits<float>::infinity()), ones(Index{64} * 3, 1);
  const Prepacked packed(row_major(ones.data(), 64, 3));
  std::feclearexcept(FE_ALL_EXCEPT);
  EXPECT_EQ(product(a.data(), 1, packed.view, 64, 3), std::vector(3, a[0]));
  const std::vector<float> large(64, 1e30F);
  product(large.data(), 1, packed.view, 64, 3);
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT), 0);
}

TEST(Prepacked, KeepsItsBitsWhenMemoryRunsOut) {
  constexpr Index kM = 70, kN = 150, kK = 1100;
  Random random("no memory");
  const auto floats = any_floats(random, kN * kK);
  const std::vector<BFloat16> a(floats.begin(), floats.end());
  const Weights weights(random, uint8, kK, kN);
  const Prepacked integers(weights.view()), plain(row_major(floats.data(), kK, kN));
  for (const MatrixIn& b : {MatrixIn(weights.view()), integers.view, plain.view}) {
    std::vector<float> wanted(kM * kN), found(kM * kN);
    const Context alone = Context::cpu(1);
    const auto run = [&](std::vector<float>& d) {
      matmul(alone, row_major(a.data(), kM, kK), b, row_major(d.data(), kM, kN));
    };
    run(wanted);
    // A new thread has kept no workspace.
    std::thread([&] {
      rlimit usual{};
      getrlimit(RLIMIT_AS, &usual);
      const rlimit none{0, usual.rlim_max};
      setrlimit(RLIMIT_AS, &none);
      run(found);
      setrlimit(RLIMIT_AS, &usual);
    }).join();
    EXPECT_EQ(found, wanted);
  }
}

}  // namespace
}  // namespace ridge::test
