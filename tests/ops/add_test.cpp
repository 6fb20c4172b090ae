// What add promises to the bit: the fused sum, one rounding to bf16, and saturation.
#include <ridge/elementwise.h>

#include "support/suite.h"

namespace ridge::test {
namespace {

using Bits = std::uint32_t;

bool same_bits_or_both_nan(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

// Every bf16, and after each the floats just past it, at and around the tie, and just before the
// next. Among them are the NaNs whose payload truncation would drop.
std::vector<float> ties_and_boundaries() {
  std::vector<float> values;
  for (Bits high = 0; high <= 0xFFFF; ++high) {
    for (const Bits low : {0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF, 0x8000}) {
      // Seven to a group, so that ties pass through every lane.
      values.push_back(std::bit_cast<float>(high << 16 | low));
    }
  }
  return values;
}

testing::AssertionResult is_rounded(const std::vector<float>& values, const BFloat16* narrow,
                                    Overflow overflow) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (same_bits_or_both_nan(float(narrow[i]), rounded_to_bf16(values[i], overflow))) continue;
    return testing::AssertionFailure()
           << testing::PrintToString(values[i]) << " at " << i << " became " << float(narrow[i]);
  }
  return testing::AssertionSuccess();
}

TEST(BFloat16, RoundsEveryTieAndBoundaryToNearestEven) {
  const std::vector<float> values = ties_and_boundaries();
  const std::vector<BFloat16> narrow(values.begin(), values.end());
  EXPECT_TRUE(is_rounded(values, narrow.data(), Overflow::infinity));
  EXPECT_EQ(BFloat16(1.00390625F).bits(), 0x3F80);
  EXPECT_EQ(BFloat16(1.01171875F).bits(), 0x3F82);
  EXPECT_EQ(float(BFloat16::from_bits(0xC040)), -3);
}

TEST(Add, RoundsEveryTieAndBoundaryToNearestEven) {
  const std::vector<float> values = ties_and_boundaries();
  const Index count = std::ssize(values);
  const DeviceArray r(values);
  for (const Overflow overflow : {Overflow::infinity, Overflow::saturate}) {
    const DeviceArray column{std::vector<BFloat16>(count)};
    add(context(), 1, col_major(r.data(), count, 1), col_major(column.data(), count, 1), overflow);
    std::vector<BFloat16> d = column.values();
    EXPECT_TRUE(is_rounded(values, d.data(), overflow));

    // Again with short columns, which are all tail, and through the transposing path.
    const DeviceArray rows{std::vector<BFloat16>(count)};
    add(context(), 1, col_major(r.data(), 7, count / 7), row_major(rows.data(), 7, count / 7),
        overflow);
    const std::vector<BFloat16> by_rows = rows.values();
    for (Index i = 0; i < count; ++i) d[i] = by_rows[i % 7 * (count / 7) + i / 7];
    EXPECT_TRUE(is_rounded(values, d.data(), overflow));
  }
}

TEST(Add, WidensEveryBFloat16Exactly) {
  std::vector<BFloat16> r;
  for (Bits bits = 0; bits <= 0xFFFF; ++bits) r.push_back(BFloat16::from_bits(bits));
  const DeviceArray narrow(r);
  const DeviceArray wide{std::vector<float>(r.size())};
  add(context(), 1, row_major(narrow.data(), 256, 256), row_major(wide.data(), 256, 256));
  const std::vector<float> d = wide.values();
  for (Bits bits = 0; bits <= 0xFFFF; ++bits) {
    ASSERT_TRUE(same_bits_or_both_nan(d[bits], std::bit_cast<float>(bits << 16))) << bits;
  }
}

// Every pair of awkward values under every pair of factors, in each mix of types.
TEST(Add, IsTheFusedSumOfSpecialValues) {
  for (Case c : cases(routine(Op::add_mixed), {{17, 17}}, kTypes | kFlags, 2)) {
    constexpr std::array<double, 17> kSpecial{
        0,          -0.0,        1,         -1,         0x1.02p0, -0x1.FEp-1,
        3,          0x1p-133,    -0x1p-126, 0x1p-100,   0x1p119,  0x1p127,
        0x1.FEp127, -0x1.FEp127, kInfinity, -kInfinity, kNaN};
    for (const float alpha : {0.0F, 1.0F, -1.0F, 0x1.000002p0F, 0x1p-30F}) {
      for (const float beta : {0.0F, 1.0F, -0x1.000002p0F, 2.0F}) {
        c.alpha = alpha;
        c.beta = beta;
        Problem problem(c, Data::zeros);
        problem.values[0].for_each([&](Index i, Index j) {
          problem.values[0](i, j) = kSpecial[i];
          problem.values[1](i, j) = kSpecial[j];
        });
        ASSERT_TRUE(none(fault(problem, {.flags = false})));
      }
    }
  }
}

// The sweeps compare values, for which the two zeros are equal.
TEST(Add, KeepsTheSignOfZero) {
  const DeviceArray<float> r({0.0F, -0.0F, 0.0F, -0.0F});
  const DeviceArray<float> c({0.0F, 0.0F, -0.0F, -0.0F});
  const auto signs = [&](float alpha, float beta) {
    const DeviceArray<float> d({1, 1, 1, 1});
    add(context(), alpha, col_major(r.data(), 4, 1), beta, col_major(c.data(), 4, 1),
        col_major(d.data(), 4, 1));
    std::string text;
    for (const float value : d.values()) text += value != 0 ? '?' : std::signbit(value) ? '-' : '+';
    return text;
  };
  EXPECT_EQ(signs(2, 3), "+++-");
  EXPECT_EQ(signs(2, 0), "+-+-");
  EXPECT_EQ(signs(0, 3), "++--");
}

// Where there is no fused instruction, a sum in double rounds these twice and ends one float off.
TEST(Add, RoundsTheFusedSumOnce) {
  const DeviceArray r(std::vector<float>(37, 0x1.FFFFFCp-1F));
  const DeviceArray c(std::vector<float>(37, 0x1.000002p0F));
  const DeviceArray d(std::vector<float>(37));
  add(context(), 0x1.000002p-24F, col_major(r.data(), 37, 1), 1, col_major(c.data(), 37, 1),
      col_major(d.data(), 37, 1));
  EXPECT_EQ(d.values(), c.values());
}

// Above 16 MB the stores bypass the cache. That needs whole aligned vectors, which an odd leading
// dimension puts somewhere else in each column.
template <class D>
void expect_large_output_to_match_small_ones() {
  constexpr Index kRows = 4099;
  constexpr Index kLd = kRows + 2;
  constexpr Index kDistinct = 112;
  constexpr Index kCols = (17 << 20) / (kRows * sizeof(D));
  std::vector<float> r = ties_and_boundaries();
  r.resize(kRows * kDistinct);
  std::vector<D> expected(kLd * kDistinct, D(7.0F));
  const auto small_r = col_major(r.data(), kRows, kDistinct);
  add(Context::cpu(1), 1, small_r, col_major(expected.data(), kRows, kDistinct, kLd),
      Overflow::saturate);

  r.resize(kRows * kCols);
  for (Index j = kDistinct; j < kCols; ++j)
    std::copy_n(&r[j % kDistinct * kRows], kRows, &r[j * kRows]);
  std::vector<D> d(kLd * kCols, D(7.0F));
  add(Context::cpu(3), 1, col_major(r.data(), kRows, kCols), col_major(d.data(), kRows, kCols, kLd),
      Overflow::saturate);
  for (Index j = 0; j < kCols; ++j) {
    const void* const column = &d[j * kLd];
    const void* const wanted = &expected[j % kDistinct * kLd];
    ASSERT_EQ(std::memcmp(column, wanted, kLd * sizeof(D)), 0) << "column " << j;
  }
}

TEST(Add, GivesTheSameBitsWhenThreadsStorePastTheCache) {
  if (on_gpu()) GTEST_SKIP() << "only the CPU has this path";
  expect_large_output_to_match_small_ones<BFloat16>();
  expect_large_output_to_match_small_ones<float>();
}

}  // namespace
}  // namespace ridge::test
