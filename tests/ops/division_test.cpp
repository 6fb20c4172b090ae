// Level 3's plans for more threads than a test machine has cores.
#include "cpu/division.h"

#include <gtest/gtest.h>

#include <vector>

namespace ridge::cpu {
namespace {

constexpr Index kRowUnit = kPerLine<float>;
constexpr Index kLongSum = 4096;

Band general(Index rows, Index cols) { return {rows, cols, cols, rows}; }

struct Load {
  double total = 0;    // Elements of C.
  double largest = 0;  // Of any thread.
  double packed = 0;   // Rows of A and columns of B, over all threads.
};

Load load_of(const Band& c, Index threads, Index depth = kLongSum) {
  Load load;
  for (Index part = 0; part < threads; ++part) {
    const auto [rows, cols] = cell_of(c, depth, part, threads, kRowUnit);
    double elements = 0;
    for (Index j = cols.begin; j < cols.end; ++j) {
      const Index end = std::min(rows.end, j + c.below + 1);
      elements += static_cast<double>(std::max<Index>(0, end - std::max(rows.begin, j - c.above)));
    }
    load.total += elements;
    load.largest = std::max(load.largest, elements);
    load.packed += static_cast<double>(rows.size() + cols.size());
  }
  return load;
}

class Division : public testing::TestWithParam<Index> {
 protected:
  static double threads() { return static_cast<double>(GetParam()); }
};

TEST_P(Division, GivesEachElementToOneThread) {
  for (const Band& c : {general(203, 97), general(3, 2), general(1000, 3), Band{150, 150, 0, 150},
                        Band{150, 150, 150, 0}, Band{100, 100, 0, 100}}) {
    std::vector<int> owners(c.rows * c.cols);
    for (Index part = 0; part < GetParam(); ++part) {
      const auto [rows, cols] = cell_of(c, c.rows, part, GetParam(), kRowUnit);
      for (Index j = cols.begin; j < cols.end; ++j) {
        for (Index i = rows.begin; i < rows.end; ++i) ++owners.at(i + j * c.rows);
      }
    }
    for (Index at = 0; at < std::ssize(owners); ++at) {
      ASSERT_TRUE(owners[at] == 1 || !c.holds(at % c.rows, at / c.rows)) << c.rows << ": " << at;
    }
  }
}

TEST_P(Division, BalancesWithinATenth) {
  for (const Band& c : {general(4096, 4096), general(5001, 4999), general(100'000, 16),
                        general(16, 100'000), general(20'000, 300), general(300, 20'000),
                        Band{6000, 6000, 0, 6000}, Band{8191, 8191, 8191, 0}}) {
    for (const Index depth : {Index{32}, kLongSum}) {
      const Load load = load_of(c, GetParam(), depth);
      EXPECT_LE(load.largest, 1.1 * load.total / threads())
          << c.rows << " x " << c.cols << " x " << depth;
    }
  }
}

// If every thread packed all of one operand, each line would be packed threads / 2 times on
// average.
TEST_P(Division, PacksEachOperandOnAboutTheSquareRootOfTheThreads) {
  for (const Band& c :
       {general(4096, 4096), Band{6000, 6000, 0, 6000}, Band{6000, 6000, 6000, 0}}) {
    EXPECT_LE(load_of(c, GetParam()).packed / static_cast<double>(c.rows + c.cols),
              1.15 * std::sqrt(threads()));
  }
  // The long operand of a skinny product is packed once.
  for (const Band& c : {general(100'000, 16), general(16, 100'000)}) {
    EXPECT_LE(load_of(c, GetParam()).packed, 100'000 + 16 * threads());
  }
}

TEST_P(Division, BalancesTheSlicesOfALongSum) {
  for (const Index slices : {2, 16, 64}) {
    const Index jobs = slices * cells_per_slice(slices, GetParam());
    EXPECT_LE(static_cast<double>(ceil_div(jobs, GetParam())),
              1.1 * static_cast<double>(jobs) / threads());
  }
}

struct Solve {
  double slowest = 0;        // Multiply-adds, where each step waits for its slowest thread.
  double packed_by_all = 0;  // Elements of the triangle.
};

void follow_halving(Index order, Index vectors, bool are_rows, Index threads, Solve& solve) {
  const Index sharers = threads_for_vectors(order, vectors, are_rows, threads, kRowUnit);
  if (sharers > 0) {
    const double triangle = static_cast<double>(order * order) / 2;
    solve.slowest +=
        triangle * static_cast<double>(ceil_div(ceil_div(vectors, kRowUnit), sharers) * kRowUnit);
    solve.packed_by_all += triangle;
    return;
  }
  const Index half = first_half(order);
  const Band c = are_rows ? general(vectors, order - half) : general(order - half, vectors);
  solve.slowest += load_of(c, threads).largest * static_cast<double>(half);
  for (const Index part : {half, order - half})
    follow_halving(part, vectors, are_rows, threads, solve);
}

// With few vectors the leaves, which depend on each other, leave most threads idle.
TEST_P(Division, BalancesATriangularSolveAndPacksLittleOfItOnEveryThread) {
  constexpr double kTriangle = 8192.0 * 8192 / 2;
  for (const Index vectors : {2048, 8192, 20'000}) {
    for (const bool are_rows : {false, true}) {
      Solve solve;
      follow_halving(8192, vectors, are_rows, GetParam(), solve);
      EXPECT_LE(solve.slowest, 1.1 * static_cast<double>(vectors) * kTriangle / threads())
          << vectors;
      EXPECT_LE(solve.packed_by_all, kTriangle / 7) << vectors;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Division, testing::Values(16, 17, 64, 96, 128),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ridge::cpu
