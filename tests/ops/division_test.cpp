// The planners' plans for machines with more cores than a test machine has.
#include <gtest/gtest.h>

#include <vector>

#include "cpu/level1/plan.h"
#include "cpu/level2/plan.h"
#include "cpu/level3/schedule.h"
#include "cpu/machine/machine.h"

namespace ridge::cpu {
namespace {

constexpr Index kLongSum = 4096;

Product<float> product(const Band& c, Index depth = kLongSum) {
  return {{c, nullptr, c.rows}, depth, {nullptr, 1, c.rows}, {nullptr, 1, depth}, 1, 1};
}

class Division : public testing::TestWithParam<const char*> {
 protected:
  struct Load {
    double total = 0;    // Elements of C.
    double largest = 0;  // Of any thread, if none claims another's cells.
    double packed = 0;   // Rows of A and columns of B, over all cells.
    Index threads = 0, cells = 0;
  };

  Index threads_of(const Product<float>& p) const {
    return std::clamp<Index>(threads_for(p, order_for(p, tuning.isa).route, tuning), 1,
                             machine.cores);
  }

  Load load_of(const Product<float>& p) const {
    Load load{.threads = threads_of(p), .cells = cells_for(p, tuning, threads_of(p))};
    for (Index member = 0; member < load.threads; ++member) {
      double elements = 0;
      const Range own = share_of(load.cells, member, load.threads);
      for (Index cell = own.begin; cell < own.end; ++cell) {
        const auto [rows, cols] = cell_of(p, cell, load.cells, load.threads, tuning);
        for (Index j = cols.begin; j < cols.end; ++j) {
          elements += static_cast<double>(
              std::max<Index>(0, rows.among({j - p.c.above, j + p.c.below + 1}).size()));
        }
        load.packed += static_cast<double>(rows.size() + cols.size());
      }
      load.total += elements;
      load.largest = std::max(load.largest, elements);
    }
    return load;
  }

  struct Solve {
    double slowest = 0;        // Multiply-adds, where each step waits for its slowest thread.
    double packed_by_all = 0;  // Elements of the triangle.
  };

  void follow_halving(Side side, Index order, Index vectors, Solve& solve) const {
    const auto b = [&](Index unknowns) {
      return side == Side::left ? Band::full(unknowns, vectors) : Band::full(vectors, unknowns);
    };
    const TriangularProduct<float> job{side, {}, Uplo::lower,           false,
                                       true, 1,  {b(order), nullptr, 0}};
    const Index threads = std::clamp<Index>(threads_for(job, tuning), 1, machine.cores);
    if (const Index sharers = sharers_of_vectors(job, tuning, threads); sharers > 0) {
      const double triangle = static_cast<double>(order * order) / 2;
      solve.slowest +=
          triangle * static_cast<double>(round_up(ceil_div(vectors, sharers), kPerLine<float>));
      solve.packed_by_all += triangle;
      return;
    }
    const Index half = first_half(order);
    solve.slowest += load_of(product(b(order - half), half)).largest * static_cast<double>(half);
    for (const Index part : {half, order - half}) follow_halving(side, part, vectors, solve);
  }

  const Machine machine = described({}, GetParam()).value_or(Machine{});
  const Tuning tuning = Tuning::of(machine.isa, machine.l2);
  const double cores = machine.cores;
};

TEST_P(Division, GivesEachElementToOneCell) {
  for (const Band& c : {Band::full(203, 97), Band::full(3, 2), Band::full(1000, 3),
                        Band{150, 150, 0, 150}, Band{150, 150, 150, 0}, Band{100, 100, 0, 100}}) {
    const Index cells = machine.cores * (1 + c.rows % 4);
    std::vector<int> owners(c.rows * c.cols);
    for (Index cell = 0; cell < cells; ++cell) {
      const auto [rows, cols] = cell_of(product(c, c.rows), cell, cells, machine.cores, tuning);
      for (Index j = cols.begin; j < cols.end; ++j) {
        for (Index i = rows.begin; i < rows.end; ++i) ++owners.at(i + j * c.rows);
      }
    }
    for (Index at = 0; at < std::ssize(owners); ++at) {
      ASSERT_TRUE(owners[at] == 1 || !c.holds(at % c.rows, at / c.rows)) << c.rows << ": " << at;
    }
  }
}

TEST_P(Division, UsesEveryCoreAndBalancesWithinATenth) {
  for (const Band& c : {Band::full(4096, 4096), Band::full(5001, 4999), Band::full(100'000, 16),
                        Band::full(16, 100'000), Band::full(20'000, 300), Band::full(300, 20'000),
                        Band{6000, 6000, 0, 6000}, Band{8191, 8191, 8191, 0}}) {
    for (const Index depth : {Index{32}, kLongSum}) {
      const Load load = load_of(product(c, depth));
      EXPECT_EQ(load.threads, machine.cores);
      EXPECT_LE(load.largest, 1.1 * load.total / cores)
          << c.rows << " x " << c.cols << " x " << depth;
    }
  }
}

TEST_P(Division, LeavesCellsToClaimInALargeProduct) {
  ASSERT_GE(machine.cores, 16);
  EXPECT_GE(load_of(product(Band::full(16'384, 16'384))).cells, 4 * machine.cores);
}

// If every cell packed all of one operand, each line would be packed cells / 2 times on average.
// Cells with short columns are taller on purpose, so the product grows with the machine.
TEST_P(Division, PacksEachOperandForAboutTheSquareRootOfTheCells) {
  const Index side = machine.cores > 128 ? 8192 : 4096, order = side * 3 / 2;
  for (const Band& c :
       {Band::full(side, side), Band{order, order, 0, order}, Band{order, order, order, 0}}) {
    const Load load = load_of(product(c));
    EXPECT_LE(load.packed / static_cast<double>(c.rows + c.cols), 1.15 * std::sqrt(load.cells));
  }
  // The long operand of a skinny product is packed once.
  for (const Band& c : {Band::full(100'000, 16), Band::full(16, 100'000)}) {
    const Load load = load_of(product(c));
    EXPECT_LE(load.packed, 100'000 + 16 * load.cells);
  }
}

TEST_P(Division, BalancesTheSlicesOfALongSum) {
  for (const Index depth : {5000, 40'000, 4'000'000}) {
    const Product<float> p = product(Band::full(64, 64), depth);
    const ProductOrder order = order_for(p, machine.isa);
    ASSERT_EQ(order.route, Route::slices);
    const Index threads = threads_of(p),
                cells = order.parts * cells_per_slice(order.parts, threads);
    EXPECT_LE(10 * round_up(cells, threads), 11 * cells);
  }
}

// With few vectors the leaves, which depend on each other, leave most threads idle.
TEST_P(Division, BalancesATriangularSolveAndPacksLittleOfItOnEveryThread) {
  constexpr double kTriangle = 8192.0 * 8192 / 2;
  for (const Index vectors : {std::max(2048, 16 * machine.cores), 8192, 20'000}) {
    for (const Side side : {Side::left, Side::right}) {
      Solve solve;
      follow_halving(side, 8192, vectors, solve);
      EXPECT_LE(solve.slowest, 1.1 * static_cast<double>(vectors) * kTriangle / cores) << vectors;
      EXPECT_LE(solve.packed_by_all, kTriangle / 7) << vectors;
    }
  }
}

TEST_P(Division, CutsLargeSumsOfLevels1And2ForEveryCore) {
  const Reduction<double> dot{Measure::dot, Index{1} << 28, {}, {}, nullptr, true};
  EXPECT_GE(plan_for(dot, tuning).threads, machine.cores);
  for (const Pass pass : {Pass::down, Pass::across, Pass::both}) {
    constexpr Index kOrder = 32'768;
    const VectorProduct<double> job{
        {{{kOrder, kOrder, kOrder, pass == Pass::both ? 0 : kOrder}, nullptr, kOrder}, pass},
        1,
        {},
        1,
        {}};
    EXPECT_GE(threads_for(job, order_for(job.sweep, machine.isa), tuning), machine.cores);
  }
}

INSTANTIATE_TEST_SUITE_P(, Division,
                         testing::Values("isa=avx2, l2=512k, cores=16, domains=2",
                                         "isa=avx2, cores=17", "isa=neon, l2=1m, cores=64",
                                         "isa=avx512, l2=2m, cores=96, nodes=2",
                                         "isa=avx512, l2=1m, cores=256, domains=32, nodes=2"));

}  // namespace
}  // namespace ridge::cpu
