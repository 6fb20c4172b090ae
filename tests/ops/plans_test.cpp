// Every route is reached, and no threshold changes a bit.
#include <ridge/ridge.h>

#include <cstring>
#include <random>
#include <set>

#include "explain/routes.h"
#include "support/suite.h"

namespace ridge::test {
namespace {

using cpu::Route;
using cpu::Tuning;
using job::Backend;

Backend& cpu_backend() {
  Context().wait();
  return const_cast<Backend&>(*detail::default_backend.load());
}
Tuning& live_tuning() { return *static_cast<Tuning*>(cpu_backend().state); }

// Wraps the CPU's table as the trace does.
struct Watcher {
  Watcher() {
    static_cast<Backend::Table&>(live) = Backend::of<Watcher>(nullptr);
    live.inner = &real;
  }
  ~Watcher() { live = real; }

  template <class Job>
  static void run(const Backend& on, const Job& given) {
    const Tuning& tuning = *static_cast<const Tuning*>(on.state);
    if constexpr (requires { cpu::route_of(given, tuning); })
      seen.insert(cpu::route_of(given, tuning));
    on.inner->job::Entry<Job>::run(on, given);
  }

  Backend& live = cpu_backend();
  const Backend real = live;
  static inline std::set<Route> seen;
};

std::vector<Case> cases_of(std::string_view label, const Shapes& shapes) {
  const auto named = std::ranges::find(routines(), label, &Routine::label);
  std::vector<Case> all =
      cases(routines().at(named - routines().begin()), shapes, kShapes | kTypes | kLayouts);
  for (Case& c : all) c.alpha = named->factors > 0 ? 2 : 1;
  return all;
}

template <class T = BFloat16>
void expect_sums_of_ones(Index m, Index n, Index k) {
  const std::vector<T> ones(std::max(m, n) * k, T(1));
  std::vector<float> d(m * n);
  matmul(Context(), row_major(ones.data(), m, k), row_major(ones.data(), k, n),
         row_major(d.data(), m, n));
  EXPECT_EQ(std::ranges::count(d, static_cast<float>(k)), m * n);
}

void expect_batch_of_ones(Index n) {
  const std::vector<float> ones(n * n, 1);
  std::vector<float> c(3 * n * n);
  const auto a = batch(col_major(ones.data(), n, n), 3, 0);
  gemm(Context(), 1, a, a, 0, batch(col_major(c.data(), n, n), 3, n * n));
  EXPECT_EQ(std::ranges::count(c, static_cast<float>(n)), std::ssize(c));
}

// Both leave an upper triangle of ones as it is.
void expect_own_factors(Index n) {
  std::vector<double> a(n * n), tau(n);
  for (Index j = 0; j < n; ++j) std::fill_n(&a[j * n], j + 1, 1);
  std::vector<double> factors = a;
  std::vector<Index> pivots(n);
  EXPECT_EQ(lu(Context(), col_major(factors.data(), n, n), pivots), 0);
  qr(Context(), col_major(factors.data(), n, n), tau);
  EXPECT_TRUE(factors == a);
}

TEST(Plans, ReachEveryRouteAndEachGivesTheExactResult) {
  if (thinning() > 1) GTEST_SKIP() << "a part of the cases reaches a part of the routes";
  const Watcher watcher;
  for (const auto& [label, shapes] : std::initializer_list<std::pair<const char*, Shapes>>{
           {"dot", {{9, 9}, {20'000, 20'000}}},
           {"gemv", {{2, 2}, {12, 12}, {600, 1}, {20, 600}, {301, 301}}},
           {"gbmv", {{300, 300, 0, 1, 1}, {300, 300, 0, 9, 9}}},
           {"tbsv", {{50, 50, 0, 1}}},
           {"trmv", {{300, 300}}},
           {"trsv", {{20, 20}, {300, 300}, {800, 800}}},
           {"ger", {{10, 10}, {901, 900}}},
           {"gemm",
            {{5, 5, 0},
             {5, 5, 5},
             {50, 1, 50},
             {32, 33, 34},
             {8, 8, 20'000},
             {70, 70, 70},
             {200, 4, 200}}},
           {"symm", {{256, 4}}},
           {"syr2k", {{20, 20, 20}, {60, 60, 2}, {100, 100, 8}}},
           {"trsm", {{1, 1}, {40, 1}, {40, 40}, {100, 20}}}}) {
    EXPECT_TRUE(none(faults(cases_of(label, shapes), Data::integers))) << label;
  }
  expect_sums_of_ones(1, 256, 256), expect_sums_of_ones(70, 70, 70),
      expect_sums_of_ones(8, 8, 9000);
  expect_sums_of_ones<std::int8_t>(3, 40, 40);
  expect_batch_of_ones(4), expect_batch_of_ones(40);
  for (const Index n : {3, 12, 50, 150}) expect_own_factors(n);

  // Each of these pays only at some widths of vectors.
  std::set<Route> absent;
  if (cpu::vector_bytes(live_tuning().isa) < 32) absent = {Route::strips};
  if (cpu::vector_bytes(live_tuning().isa) == 64) absent = {Route::triangle};
  for (std::size_t i = 0; i < cpu::kRouteNames.size(); ++i) {
    const auto route = static_cast<Route>(i);
    EXPECT_NE(Watcher::seen.contains(route), absent.contains(route)) << name_of(route);
  }
}

// Every threshold times a power of two of its own, from 1/256 to 16.
Tuning scrambled(const Tuning& usual, unsigned seed) {
  std::array<Index, sizeof(Tuning) / sizeof(Index) - 1> thresholds{};
  Tuning result = usual;
  std::memcpy(thresholds.data(), &usual.nearest, sizeof thresholds);
  std::minstd_rand random(seed);
  for (Index& threshold : thresholds)
    threshold = std::max<Index>(threshold * 16 >> random() % 13, 1);
  std::memcpy(&result.nearest, thresholds.data(), sizeof thresholds);
  return result;
}
static_assert(offsetof(Tuning, nearest) == sizeof(Index));

// `bits` must give the same for any of a few such Tunings.
void expect_same_bits(unsigned seed, const auto& bits) {
  const Tuning usual = live_tuning();
  const auto expected = bits(Context::cpu(1));
  for (const int threads : {1, 5}) {
    live_tuning() = scrambled(usual, seed + threads);
    EXPECT_TRUE(same_bits(bits(Context::cpu(threads)), expected)) << threads << " threads";
    live_tuning() = usual;
  }
}

class AnyTuning : public RoutineTest {};

TEST_P(AnyTuning, LeavesTheBitsAlone) {
  for (const Sizes sizes : {block_shapes, threaded_shapes}) {
    for (const Case& c : sweep(sizes, kShapes)) {
      SCOPED_TRACE(describe(c));
      Stage stage(Problem(c, Data::random));
      expect_same_bits(c.seed,
                       [&](const Context& ctx) { return stage.run(ctx, Placement::front); });
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, AnyTuning, routines_where([](auto&) { return true; }, thinning()),
                         testing::PrintToStringParamName());

TEST(AnyTuningOfMatmul, LeavesTheBitsAlone) {
  std::vector<BFloat16> values(1 << 20);
  std::minstd_rand random(values.size());
  for (BFloat16& value : values) value = BFloat16(static_cast<float>(random() % 2001) / 1000 - 1);
  unsigned seed = 0;
  for (const auto& size : {std::array<Index, 3>{1, 700, 900},
                           {7, 700, 900},
                           {300, 200, 900},
                           {40, 30, 9000},
                           {700, 300, 20}}) {
    for (int turn = 0; turn < 5; ++turn) {
      expect_same_bits(seed += 10, [&](const Context& ctx) {
        const auto [m, n, k] = size;
        Images d(1);
        d[0].resize(m * n * sizeof(float));
        MatrixIn b = row_major(values.data() + 1, k, n);
        if (turn % 3 == 1) b = col_major(reinterpret_cast<Int4x2*>(values.data()), k, n);
        std::vector<std::byte> memory(prepacked_bytes(ctx, b));
        if (turn >= 2) b = prepack(ctx, b, memory.data(), std::ssize(memory));
        matmul(ctx, row_major(values.data(), m, k), b,
               row_major(reinterpret_cast<float*>(d[0].data()), m, n),
               {.activation = Activation::gelu_tanh});
        return d;
      });
    }
  }
}

}  // namespace
}  // namespace ridge::test
