// convert against the scalar types of ridge/narrow.h, and those against their definition.
#include <gtest/gtest.h>

#include <cmath>

#include "support/any_matrix.h"
#include "support/device.h"

namespace ridge::test {
namespace {

using enum detail::Encoding;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr std::array kNarrow = {bfloat16, float16, e4m3, e5m2, e2m1};

testing::AssertionResult are_the_same(double found, double wanted) {
  if (std::isnan(wanted) ? std::isnan(found)
                         : found == wanted && std::signbit(found) == std::signbit(wanted)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << found << " is not " << wanted;
}

AnyMatrix converted(const std::vector<float>& values, Encoding type,
                    const ConvertOptions& options = {}) {
  AnyMatrix from(wide, std::ssize(values), 1);
  AnyMatrix to(type, std::ssize(values), 1);
  from.fill([&](Index i, Index, Index) { return values[i]; });
  convert(context(), from.view(), to.view(), options);
  EXPECT_TRUE(to.download());
  return to;
}

TEST(Convert, WidensEveryCode) {
  for (const Encoding type : {bfloat16, float16, e4m3, e5m2, e2m1, e8m0, bit}) {
    const Index codes = Index{1} << bits_in(type);
    AnyMatrix from(type, codes + 101, 1);
    AnyMatrix to(wide, codes + 101, 1);
    from.for_each([&](Index i, Index, Index) { from.set_code(i, 0, 0, (i + i / codes) % codes); });
    from.upload();
    convert(context(), from.view(), to.view());
    to.download();
    to.for_each([&](Index i, Index, Index) {
      ASSERT_TRUE(are_the_same(to.value(i, 0), from.value(i, 0))) << from.describe();
    });
  }
}

// Each code, the tie above it, and the floats on either side of the tie.
TEST(Convert, RoundsToNearestWithTiesToEven) {
  for (const Encoding type : kNarrow) {
    const detail::Format format = format_of(type);
    std::vector<float> values;
    std::vector<std::uint32_t> codes;
    for (std::uint32_t code = 0; code <= format.largest;
         code += code < 300 || code + 300 > format.largest ? 1 : thinning()) {
      const float low = decode(type, code);
      const float gap =
          code < format.largest ? decode(type, code + 1) - low : low - decode(type, code - 1);
      const float tie = low + gap / 2;
      for (const float sign : {1.0F, -1.0F}) {
        for (const float x :
             {low, std::nextafter(tie, 0.0F), tie, std::nextafter(tie, kInfinity)}) {
          values.push_back(sign * x);
          codes.push_back(code + (x > tie || (x == tie && code % 2 == 1)));
        }
      }
    }
    for (const Overflow overflow : {Overflow::infinity, Overflow::saturate}) {
      const AnyMatrix to = converted(values, type, {.overflow = overflow});
      const bool saturate = overflow == Overflow::saturate;
      to.for_each([&](Index i, Index, Index) {
        const std::uint32_t wanted =
            std::min(codes[i], saturate ? format.largest : format.overflow) |
            (std::signbit(values[i]) ? format.sign() : 0);
        ASSERT_EQ(to.code(i, 0), wanted) << to.describe() << " from " << values[i];
        ASSERT_EQ(to.rounded(values[i], saturate), wanted);
      });
    }
  }
}

TEST(Convert, RoundsTheExtremesAsTheScalarTypesDo) {
  std::vector<float> values;
  for (int repeat = 0; repeat < 5; ++repeat) {
    for (const float x : {kInfinity, kNaN, std::bit_cast<float>(0x7FFFFFFF), 3.4e38F, 1e-45F,
                          1e-39F, 2e-38F, 0.0F}) {
      values.insert(values.end(), {x, -x});
    }
  }
  for (const Encoding type : {bfloat16, float16, e4m3, e5m2, e2m1, bit}) {
    for (const Overflow overflow : {Overflow::infinity, Overflow::saturate}) {
      const AnyMatrix to = converted(values, type, {.overflow = overflow});
      to.for_each([&](Index i, Index, Index) {
        const double wanted = to.value_of(to.rounded(values[i], overflow == Overflow::saturate));
        // Arithmetic need not keep a NaN's sign, which decides the sign of its FP4 zero.
        if (type == e2m1 && std::isnan(values[i])) {
          ASSERT_EQ(to.value(i, 0), 0);
        } else {
          ASSERT_TRUE(are_the_same(to.value(i, 0), wanted))
              << to.describe() << " from " << values[i];
        }
      });
    }
  }
}

TEST(Convert, RoundsAScaleAsMlDtypesDoes) {
  for (const auto& [value, code] :
       {std::pair(0x1p-127F, 0), {0x1.1p-127F, 1}, {1.49F, 127}, {1.5F, 128}, {0.0F, 255}}) {
    EXPECT_EQ(Float8E8M0(value).bits(), code) << value;
  }
}

TEST(Convert, RoundsInOtherWaysOnRequest) {
  EXPECT_EQ(converted({2.501}, e2m1).value(0, 0), 3);
  EXPECT_EQ(converted({2.501}, e2m1, {.rounding = Rounding::through_bfloat16}).value(0, 0), 2);
  EXPECT_EQ(converted({57345}, e5m2).value(0, 0), 57344);
  EXPECT_EQ(converted({57345}, e5m2, {.rounding = Rounding::overflow_first}).value(0, 0),
            kInfinity);
}

// A floating matrix of any type and layout, with MX scales if its type may have them.
struct Sample {
  Sample(Random& random, Index rows, Index cols, Index count) : down(random.below(2) == 0) {
    const Encoding type = random.among({wide, bfloat16, float16, e4m3, e5m2, e2m1, bit});
    const auto arrangement = [&] {
      Arrangement chosen = any_arrangement(random, type);
      if (count != 1) chosen.batching = random.among({Batching::strided, Batching::pointers});
      chosen.count = count;
      return chosen;
    };
    elements = {type, rows, cols, arrangement()};
    elements.fill([&](Index, Index, Index) { return 7 * random.fraction(24); });
    if (type < e4m3 || type == bit || random.below(2) == 0) return;
    scales = {e8m0, down ? (rows + 31) / 32 : rows, down ? cols : (cols + 31) / 32, arrangement()};
    scales.fill([&](Index, Index, Index) { return random.among({0.125F, 1.0F, 8.0F}); });
  }

  float scale(Index i, Index j, Index b) const {
    return scales.is_present()
               ? static_cast<float>(scales.value(down ? i / 32 : i, down ? j : j / 32, b))
               : 1;
  }
  float value(Index i, Index j, Index b) const {
    return static_cast<float>(elements.value(i, j, b)) * scale(i, j, b);
  }

  bool down;
  AnyMatrix elements;
  AnyMatrix scales;
};

// The OCP rule: the power of two at or under the largest magnitude, over the type's largest.
float scale_by_the_rule(Encoding type, float largest) {
  const int top = type == e4m3 ? 8 : type == e5m2 ? 15 : 2;
  return std::ldexp(1.0F, largest == 0 ? -127 : std::max(std::ilogb(largest) - top, -127));
}

TEST(Convert, ChangesAnyTypeAndLayoutToAnyOther) {
  Random random("layouts");
  for (Index trial = 0; trial < 600 / thinning(); ++trial) {
    const auto size = [&] { return random.among<Index>({0, 1, 1, 3, 3, 32, 32, 45, 45, 70, 70}); };
    Index rows = trial % 40 == 0 ? 2100 : size();
    Index cols = size();
    if (random.below(2) == 0) std::swap(rows, cols);
    const Index count = random.among({1, 1, 2});
    const Sample from(random, rows, cols, count);
    const Sample addend(random, rows, cols, random.among<Index>({1, count}));
    Sample to(random, rows, cols, count);
    const float alpha = random.among({1.0F, 1.0F, -0.3F});
    const float beta = random.among({0.0F, 0.0F, 1.7F});
    convert(context(3), from.elements.view(from.scales), to.elements.view(to.scales),
            {.alpha = alpha, .beta = beta, .addend = addend.elements.view(addend.scales)});
    SCOPED_TRACE(from.elements.describe() + " to " + to.elements.describe() + ", " +
                 to.scales.describe());
    ASSERT_TRUE(to.elements.download());
    const auto wanted = [&](Index i, Index j, Index b) {
      return beta == 0 ? alpha * from.value(i, j, b)
                       : std::fma(alpha, from.value(i, j, b), beta * addend.value(i, j, b));
    };
    const bool is_scaled = to.scales.is_present();
    if (is_scaled) {
      ASSERT_TRUE(to.scales.download());
    }
    to.scales.for_each([&](Index i, Index j, Index b) {
      float largest = 0;
      for (Index p = 32 * (to.down ? i : j), end = std::min(p + 32, to.down ? rows : cols); p < end;
           ++p) {
        largest = std::max(largest, std::abs(wanted(to.down ? p : i, to.down ? j : p, b)));
      }
      ASSERT_EQ(to.scales.value(i, j, b), scale_by_the_rule(to.elements.type(), largest));
    });
    Index wrong = 0;
    to.elements.for_each([&](Index i, Index j, Index b) {
      wrong += to.elements.code(i, j, b) !=
               to.elements.rounded(wanted(i, j, b) / to.scale(i, j, b), is_scaled);
    });
    ASSERT_EQ(wrong, 0);
  }
}

TEST(Convert, GivesABlockThatIsNotFiniteANaNScale) {
  AnyMatrix from(wide, 32, 3);
  const AnyMatrix to(e2m1, 32, 3);
  AnyMatrix scales(e8m0, 1, 3);
  from.fill([](Index i, Index j, Index) {
    return i == 9 ? std::array{kNaN, -kInfinity, 3e38F}[j] : 1;
  });
  convert(context(), from.view(), to.view(scales));
  scales.download();
  EXPECT_EQ(scales.bytes(), (std::vector<std::uint8_t>{255, 255, 252}));
}

TEST(Convert, CopiesCodesAsTheyAre) {
  Random random("copies");
  for (Index trial = 0; trial < 100 / thinning(); ++trial) {
    const auto type = static_cast<Encoding>(trial % 10);
    AnyMatrix from(type, 67, 40, any_arrangement(random, type));
    AnyMatrix to(type, 67, 40, any_arrangement(random, type));
    from.for_each([&](Index i, Index j, Index) { from.set_code(i, j, 0, random.next()); });
    from.upload();
    convert(context(), from.view(), to.view());
    ASSERT_TRUE(to.download());
    to.for_each([&](Index i, Index j, Index) {
      ASSERT_EQ(to.code(i, j), from.code(i, j)) << to.describe();
    });
  }
}

TEST(Convert, WorksInPlace) {
  AnyMatrix x(float16, 100, 50);
  x.fill([](Index i, Index j, Index) { return i - j; });
  convert(context(), x.view(), x.view(), {.alpha = 2, .beta = 1, .addend = x.view()});
  x.download();
  x.for_each([&](Index i, Index j, Index) { ASSERT_EQ(x.value(i, j), 3 * (i - j)); });
}

TEST(Convert, CombinesIntegersExactlyAndClamps) {
  const std::array<std::int32_t, 5> values = {-0x7FFFFFFF - 1, -50, 7, 0x1000001, 0x7FFFFFFF};
  AnyMatrix from(int32, 5, 1);
  AnyMatrix addend(int8, 5, 1);
  from.for_each([&](Index i, Index, Index) { from.set_code(i, 0, 0, values[i]); });
  from.upload();
  addend.fill([](Index i, Index, Index) { return i - 3; });
  for (const auto& [type, most] : {std::pair(int8, 127.0), {int32, 0x1p31 - 1}}) {
    AnyMatrix to(type, 5, 1);
    convert(context(), from.view(), to.view(), {.alpha = 3, .beta = -2, .addend = addend.view()});
    to.download();
    for (Index i = 0; i < 5; ++i) {
      EXPECT_EQ(to.value(i, 0),
                std::clamp(3.0 * values[i] - 2 * addend.value(i, 0), -most - 1, most));
    }
  }
}

}  // namespace
}  // namespace ridge::test
