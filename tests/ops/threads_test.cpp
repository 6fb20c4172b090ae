// Calls large enough for several threads. TSan selects these tests by the word Threads.
#include <ridge/level3.h>
#include <ridge/threads.h>

#include <cfenv>
#include <filesystem>
#include <thread>

#include "support/modes.h"
#include "support/suite.h"

namespace ridge::test {
namespace {

class Threads : public RoutineTest {};

TEST_P(Threads, GiveTheExactResult) {
  // Level 2 has another kernel, and cuts the matrix another way, for each layout.
  const auto all = GetParam().is_level_1_or_2() ? sweep(threaded_shapes, kShapes | kLayouts)
                                                : sweep(threaded_shapes, kShapes, 3);
  EXPECT_TRUE(none(faults(all, Data::integers, {.threads = 3})));
}

TEST_P(Threads, AndPlacementLeaveTheBitsAlone) {
  for (const Case& c : sweep(threaded_shapes, kShapes, 2)) {
    Stage stage(Problem(c, Data::random));
    const Images alone = stage.run(Context::cpu(1), Placement::front);
    for (const auto& [threads, placement] :
         {std::pair{2, Placement::one_element}, {3, Placement::one_part}, {7, Placement::back}}) {
      ASSERT_TRUE(same_bits(stage.run(Context::cpu(threads), placement), alone))
          << threads << " threads: " << describe(c);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Threads, testing::ValuesIn(routines()),
                         testing::PrintToStringParamName());

class ThreadsThatRound : public RoutineTest {
 protected:
  static Problem problem_that_rounds(int variant) {
    const std::vector<Case> all = sweep(threaded_shapes, 0, 2);
    Case c = all[variant % all.size()];
    c.alpha = c.beta = 3;
    for (Layout& layout : c.layouts) layout.step += layout.step == 0 ? 1 : 0;
    c.param = {-1, 0.3F, 0.7F, -0.9F, 0.1F};
    if (c.routine->op == Op::add_mixed) c.layouts.back().type = Type::s;
    return {c, Data::random};
  }

  // The first run starts the workers in the usual mode, and the last shows that they return to it.
  static void expect_workers_to_follow(const Problem& problem, std::uint64_t mode) {
    SCOPED_TRACE(describe(problem));
    const std::uint64_t usual = control_bits();
    Stage stage(problem);
    const auto run = [&](int threads, std::uint64_t bits) {
      const Call call = stage.place(Placement::front);
      set_control_bits(bits);
      invoke(Context::cpu(threads), call);
      const std::uint64_t after = control_bits();
      set_control_bits(usual);
      EXPECT_EQ(after, bits) << "the call changed the caller's mode";
      return stage.outputs();
    };
    const Images before = run(7, usual);
    const Images alone = run(1, mode);
    EXPECT_FALSE(same_bits(alone, before)) << "the mode had no effect";
    EXPECT_TRUE(same_bits(run(7, mode), alone)) << "workers ignored the mode";
    EXPECT_TRUE(same_bits(run(7, usual), before)) << "workers kept the mode";
  }
};

TEST_P(ThreadsThatRound, FollowTheCallersRoundingMode) {
  ASSERT_EQ(std::fesetround(FE_UPWARD), 0);
  const std::uint64_t upward = control_bits();
  std::fesetround(FE_TONEAREST);
  expect_workers_to_follow(problem_that_rounds(0), upward);
}

TEST_P(ThreadsThatRound, FollowTheCallersFlushToZero) {
  ASSERT_EQ(control_bits() & kFlushToZero, 0U) << "loading the library turned it on";
  Problem problem = problem_that_rounds(1);
  // All but one in 61 of the elements are zero, since arithmetic on subnormal numbers is slow.
  // A factor of a product stays as it is where no other term would give a subnormal result.
  const bool keeps_first = GetParam().is({Op::dot, Op::dsdot, Op::dgmm}) ||
                           problem.layouts[0].structure == Structure::triangular;
  for (std::size_t operand = keeps_first ? 1 : 0; operand < problem.values.size(); ++operand) {
    Values& values = problem.values[operand];
    values.for_each([&](Index i, Index j) { values(i, j) *= (i + 7 * j) % 61 == 0 ? 1 : 0; });
    problem.scale(operand, min_exponent(problem.type) - 2);
  }
  expect_workers_to_follow(problem, control_bits() | kFlushToZero);
}

INSTANTIATE_TEST_SUITE_P(, ThreadsThatRound,
                         routines_where(
                             [](auto& routine) {
                               return !routine.copies_triangle() &&
                                      !routine.is({Op::copy, Op::swap, Op::iamax, Op::iamin});
                             },
                             thinning()),
                         testing::PrintToStringParamName());

#ifdef __x86_64__
// Threads move the edges of tiles, so every kind of tile must flush the same results.
TEST(ThreadsThatFlushOnlyResults, LeaveTheBitsAlone) {
  const std::uint64_t usual = control_bits();
  constexpr Index kCols = 5;
  constexpr Index kDepth = 300;
  for (Index m = 500; m < 600; m += 16) {
    const std::vector<float> a(m * kDepth, 0x1p-63F);
    const auto run = [&](int threads) {
      std::vector<float> c(m * kCols, 0x1p-127F);
      set_control_bits(usual | 0x8000);
      gemm(Context::cpu(threads), 1, col_major(a.data(), m, kDepth),
           col_major(a.data(), kDepth, kCols), 1, col_major(c.data(), m, kCols));
      std::vector<float> square(m * m, 0x1p-127F);
      syrk(Context::cpu(threads), 1, col_major(a.data(), m, kCols), 1,
           symmetric(col_major(square.data(), m, m), Uplo::lower));
      set_control_bits(usual);
      return std::pair(c, square);
    };
    EXPECT_TRUE(run(1) == run(7)) << m;
  }
}
#endif

// Without this, the tests above would pass on a library that never used a second thread.
TEST(ThreadsInUse, ReachTheNumberAskedFor) {
  const Case c = cases(routine(Op::gemm), {threaded_shapes(Family::product).front()}, 0).front();
  Stage(Problem(c, Data::random)).run(Context::cpu(7), Placement::front);
  EXPECT_GE(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}), 7);
}

TEST(ThreadsAllowed, AreSetForTheProcessAndOverriddenForOneThread) {
  const auto seen_by_another_thread = [] {
    int threads = 0;
    std::thread([&] { threads = ridgeblas_get_num_threads(); }).join();
    return threads;
  };
  const int usual = ridgeblas_get_num_threads();
  ridgeblas_set_num_threads(5);
  EXPECT_EQ(info().threads, 5);
  EXPECT_EQ(ridgeblas_set_num_threads_local(3), 0);
  EXPECT_EQ(ridgeblas_get_num_threads(), 3);
  EXPECT_EQ(seen_by_another_thread(), 5);
  EXPECT_EQ(ridgeblas_set_num_threads_local(-1), 3);
  EXPECT_EQ(ridgeblas_get_num_threads(), 5);
  ridgeblas_set_num_threads(5000);
  EXPECT_EQ(ridgeblas_get_num_threads(), 1024);
  ridgeblas_set_num_threads(0);
  EXPECT_EQ(ridgeblas_get_num_threads(), usual);
}

}  // namespace
}  // namespace ridge::test
