// The memory traffic of the kernels, which bounds their speed and can be counted without a GPU.
#include "support/counters.h"

#include "support/suite.h"

namespace ridge::test {
namespace {

const Routine& labelled(std::string_view label) {
  return *std::ranges::find(routines(), label, &Routine::label);
}

// Each layout that differs in memory, with the factors and steps that are usual.
std::vector<Case> plain_cases(const char* label, Type type, const Shape& shape) {
  std::vector<Case> all = cases(labelled(label), {shape}, kLayouts);
  std::erase_if(all, [](const Case& c) {
    return std::ranges::any_of(c.layouts, [](const Layout& layout) {
      return layout.transposed && layout.structure != Structure::general &&
             layout.structure != Structure::triangular;
    });
  });
  for (Case& c : all) {
    c.type = type, c.alpha = 2, c.beta = 3, c.factors_on_device = false;
    for (Layout& layout : c.layouts) {
      layout.type = type;
      layout.step = layout.storage == Storage::vector ? 1 : layout.least_leading_dimension();
    }
  }
  return all;
}

// The operands hold NaN, which costs what any number does.
Counts cost_of(const Case& c, int one_block_in = 1) {
  Call call{c, {}};
  std::vector<std::shared_ptr<std::byte>> memory;
  for (const Layout& layout : c.layouts) {
    call.data.push_back(
        memory.emplace_back(allocate(layout.extent() * size_of(layout.type))).get());
  }
  return count([&] { invoke(context(), call); }, one_block_in);
}

// Those that hold an element, once to read and once to write.
Index least_sectors(const Case& c) {
  Index total = 0;
  for (std::size_t operand = 0; operand < c.layouts.size(); ++operand) {
    const Layout& layout = c.layouts[operand];
    const Index passes = c.routine->parameters[operand].access == Access::update ? 2 : 1;
    Index last = -1;
    layout.for_each([&](Index i, Index j, Index offset) {
      if (layout.diag == Diag::unit && i == j) return;
      if (std::exchange(last, offset / kSectorBytes) != offset / kSectorBytes) total += passes;
    });
  }
  return total;
}

// The figures of docs/ascend.md, which it also prints.
TEST(AscendCounters, AreAsTheManualSays) {
  if (!on_ascend() || thinning() != 1)
    GTEST_SKIP() << "needs RIDGEBLAS_TEST_DEVICE=modelled, and no thinning";
  const auto expect = [](const char* label, Type type, const Shape& shape, Index least_fmas,
                         double bytes, double fmas) {
    const Case c = plain_cases(label, type, shape).front();
    const Counts counts = cost_of(c);
    const Index made = counts.fmas + counts.tensor_fmas;
    std::printf("%s: %td bytes, at least %td; %td multiply-adds, at least %td\n",
                describe(c).c_str(), sectors(counts) * kSectorBytes,
                least_sectors(c) * kSectorBytes, made, least_fmas);
    EXPECT_NEAR(ratio(sectors(counts), least_sectors(c)), bytes, 0.005) << label;
    EXPECT_NEAR(ratio(made, least_fmas), fmas, 0.005) << label;
  };
  constexpr Index kSide = 512, kLong = 2048, kTriangle = kLong * (kLong + 1) / 2;
  expect("symm", Type::s, {kSide, kSide}, kSide * kSide * kSide, 3.81, 1.00);
  expect("symv", Type::s, {kLong}, kLong * kLong, 1.06, 1.00);
  expect("trmv", Type::c, {kLong}, 4 * kTriangle, 1.04, 1.00);
  expect("spr", Type::s, {kLong}, kTriangle, 1.06, 1.16);
  expect("add", Type::s, {kSide, kSide}, kSide * kSide, 1.00, 1.00);
}

class StreamingCounters : public CounterTest {
 protected:
  static constexpr double kMostExcess = 1.15;

  // With `has_l1`, a block pays only once for a sector that several of its instructions touch.
  void expect_few_sectors(const Case& c, bool has_l1 = false) {
    const Counts counts = cost_of(c);
    const double excess =
        ratio(has_l1 ? counts.block_sectors_read + counts.block_sectors_written : sectors(counts),
              least_sectors(c));
    EXPECT_GE(excess, 1) << describe(c);
    EXPECT_LE(excess, kMostExcess) << describe(c);
    worst_ = std::max(worst_, excess);
    RecordProperty("worst", std::to_string(worst_));
  }

  // Every layout in one type, and one layout in each of the others.
  void expect_few_sectors(const char* label, const Shape& shape, Type main = Type::s) {
    for (const Type type : {Type::s, Type::d, Type::c, Type::z}) {
      const std::vector<Case> all = plain_cases(label, type, shape);
      for (std::size_t i = 0; i < all.size(); ++i) {
        if (type == main || i == static_cast<std::size_t>(type) % all.size())
          expect_few_sectors(all[i]);
      }
    }
  }

 private:
  double worst_ = 0;
};

// An odd order puts most columns off the start of a sector, which is the worst case.
constexpr Index kOrder = 2049;

TEST_F(StreamingCounters, Gemv) { expect_few_sectors("gemv", {kOrder, 1025}); }
TEST_F(StreamingCounters, Symv) { expect_few_sectors("symv", {kOrder}); }
TEST_F(StreamingCounters, Spmv) { expect_few_sectors("spmv", {kOrder}); }
TEST_F(StreamingCounters, Trmv) { expect_few_sectors("trmv", {kOrder}, Type::c); }
TEST_F(StreamingCounters, Tpmv) { expect_few_sectors("tpmv", {kOrder}); }
TEST_F(StreamingCounters, Spr) { expect_few_sectors("spr", {kOrder}); }

// With up to 128 stored rows a warp takes several columns, and a load uses only part of a sector.
TEST_F(StreamingCounters, GemvOfShortColumns) {
  for (const Index length : {3, 17, 65, 127}) {
    for (const Case& c : plain_cases("gemv", Type::s, {3001, length})) {
      expect_few_sectors(c, c.layouts[0].transposed);
    }
  }
}

TEST_F(StreamingCounters, OtherRankUpdates) {
  for (const char* label : {"ger", "syr", "spr2"}) {
    expect_few_sectors(plain_cases(label, Type::s, {kOrder, 513}).back());
  }
}

TEST_F(StreamingCounters, Bands) {
  for (const char* label : {"gbmv", "sbmv", "tbmv"}) {
    for (const Index width : {1, 4, 40, 128}) {
      expect_few_sectors(label, {3001, 3001, 0, width, width});
    }
  }
}

// Operands that lie differently in their sectors cannot all be read in whole ones.
TEST_F(StreamingCounters, Add) {
  for (int mix = 0; mix < 8; ++mix) {
    Case c = plain_cases("add_mixed", Type::s, {2048, 128})[mix];
    for (int i = 0; i < 3; ++i)
      c.layouts[i].type = ((mix + 3) >> i & 1) != 0 ? Type::bf16 : Type::s;
    expect_few_sectors(c);
    for (Layout& layout : c.layouts) layout.transposed = false, layout.step = 2048 + 16;
    expect_few_sectors(c);
    for (Layout& layout : c.layouts) layout.step = 2048 + 3;
    expect_few_sectors(c, true);
  }
}

// What a 128 x 128 tile with 8 x 8 sums for each thread achieves in fp32.
class ReuseCounters : public CounterTest {
 protected:
  // Of the multiply-adds, the share that is done by launches which reach it.
  static double share_with_reuse(const Case& c, int one_block_in) {
    const Counts all = cost_of(c, one_block_in);
    Index fmas = 0;
    for (const Counts& launch : all.by_launch) {
      if (flops_per_global_byte(launch) >= 28 && fmas_per_shared_word(launch) >= 4 &&
          launch.read_conflicts + launch.write_conflicts == 0) {
        fmas += launch.fmas;
      }
    }
    return ratio(fmas, all.fmas);
  }

  // Each side and triangle. Between them, A and B each lie both by rows and by columns.
  static std::vector<Case> few_cases(const char* label, const Shape& shape) {
    std::vector<Case> all = plain_cases(label, Type::s, shape);
    std::erase_if(all, [](const Case& c) {
      const bool is_by_rows = c.layouts[c.routine->op == Op::symm ? 1 : 0].transposed;
      return c.layouts.back().transposed ||
             is_by_rows != (c.routine->op == Op::gemm
                                ? c.layouts[1].transposed
                                : c.layouts[c.routine->op == Op::syrk ? 1 : 0].uplo == Uplo::lower);
    });
    return all;
  }
};

TEST_F(ReuseCounters, GemmSymmAndSyrk) {
  for (const char* label : {"gemm", "symm", "syrk"}) {
    for (const Case& c : few_cases(label, {2048, 2048, 2048})) {
      EXPECT_EQ(share_with_reuse(c, 149), 1) << describe(c);
    }
  }
}

// A slab then ends within a sector, which only L1 can keep for the next.
TEST_F(ReuseCounters, GemmWithAnOddLeadingDimension) {
  for (Case& c : few_cases("gemm", {2048, 2048, 2048})) {
    for (Layout& layout : c.layouts) layout.step = 2049;
    const Counts counts = cost_of(c, 149);
    const Index bytes = kSectorBytes * (counts.block_sectors_read + counts.block_sectors_written);
    EXPECT_GE(ratio(2 * counts.fmas, bytes), 28) << describe(c);
  }
}

// The products whose k is 1024 or more make up three quarters. Shorter ones pay more for C.
TEST_F(ReuseCounters, TheBulkOfTrmmAndTrsm) {
  for (const Case& c :
       {few_cases("trmm", {4096, 2048}).front(), few_cases("trsm", {4096, 2048}).back()}) {
    EXPECT_GE(share_with_reuse(c, 149), 0.7) << describe(c);
  }
}

}  // namespace
}  // namespace ridge::test
