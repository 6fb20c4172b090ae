// The paths of matmul that only a GPU has, and what matmul and convert cost there.
#include <sys/mman.h>

#include <cmath>

#include "support/counters.h"
#include "support/matmul_trial.h"

namespace ridge::test {
namespace {

using enum detail::Encoding;

// With lines that start on 16 bytes, as asynchronous copies need, unless they are `skewed`.
Arrangement padded(Index rows, Index cols, bool by_rows, bool skewed = false) {
  return {.transposed = by_rows, .gap = (-(by_rows ? cols : rows) & 31) + (skewed ? 2 : 0)};
}

MatmulTrial padded_trial(Random& random, std::array<Index, 3> shape, FactorType a, FactorType b,
                         bool is_exact, bool skewed = false) {
  const auto [m, n, k] = shape;
  MatmulTrial trial(random, m, n, k, is_exact);
  trial.choose_a(a, padded(m, k, random.below(2) == 0, skewed));
  trial.choose_b(b, padded(k, n, random.below(2) == 0, skewed));
  trial.d = {wide, m, n, padded(m, n, random.below(2) == 0)};
  return trial;
}

class GpuMatmul : public testing::Test {
  void SetUp() override {
    if (!on_gpu()) GTEST_SKIP() << "needs a GPU, real or emulated";
  }
};

// Every size ends inside a chunk, and k takes the slabs round all of their slots.
TEST_F(GpuMatmul, CopiesAndWidensEveryPairOfTypes) {
  Random random("aligned pairs");
  for (const FactorType a : kFactorTypes) {
    for (const FactorType b : kFactorTypes) {
      for (const auto& shape : {std::array<Index, 3>{36, 68, 452}, {4, 68, 900}}) {
        if (random.below(std::min<Index>(thinning(), 2)) != 0) continue;
        MatmulTrial trial = padded_trial(random, shape, a, b, true);
        trial.run();
        ASSERT_TRUE(trial.is_right());
      }
    }
  }
}

// Shapes with several tiles, and with slices of k.
TEST_F(GpuMatmul, GivesTheSameBitsInAnyOrderAndAtAnyAlignment) {
  for (const auto& shape : {std::array<Index, 3>{132, 140, 132}, {36, 36, 1100}, {132, 4, 1100}}) {
    for (const FactorType a : kFactorTypes) {
      std::vector<std::uint8_t> first;
      for (const auto order : {emulator::Order::forwards, emulator::Order::shuffled}) {
        Random random(static_cast<int>(a.elements) + 8 * a.is_scaled + 16 * shape[0] + shape[2]);
        const bool is_second = !first.empty();
        const FactorType b = kFactorTypes[random.below(std::size(kFactorTypes))];
        MatmulTrial trial = padded_trial(random, shape, a, b, false, is_second);
        trial.choose_epilogue();
        if (emulator() != nullptr) emulator()->configure({.order = order});
        const auto bytes = trial.run();
        if (emulator() != nullptr) emulator()->configure({});
        ASSERT_TRUE(is_second ? testing::AssertionResult(bytes == first) : trial.is_right());
        first = bytes;
      }
    }
  }
}

// Neither 16-bit type holds the other's values, so the float16 goes in as two terms.
TEST_F(GpuMatmul, MultipliesEveryFloat16ByBFloat16Exactly) {
  const std::array<float, 4> factors = {-0x1.FEp100F, 0x1p-90F, 0, INFINITY};
  AnyMatrix a(float16, 1 << 16, 1);
  AnyMatrix b(bfloat16, 1, 4);
  AnyMatrix d(wide, 1 << 16, 4);
  a.for_each([&](Index i, Index, Index) { a.set_code(i, 0, 0, i); });
  a.upload();
  b.fill([&](Index, Index j, Index) { return factors[j]; });
  matmul(context(), a.view(), b.view(), d.view());
  d.download();
  d.for_each([&](Index i, Index j, Index) {
    const double wanted = a.value(i, 0) * factors[j];
    ASSERT_TRUE(std::isnan(wanted) ? std::isnan(d.value(i, j)) : d.value(i, j) == wanted)
        << i << " times " << factors[j];
  });
}

// On tensor cores a scaled element is a bfloat16, whose least value is 2^-133.
TEST_F(GpuMatmul, AppliesEveryScale) {
  for (const Encoding type : {wide, bfloat16}) {
    AnyMatrix a(type, 1, 1);
    AnyMatrix b(e4m3, 1, 256);
    AnyMatrix scales(e8m0, 1, 256);
    AnyMatrix d(wide, 1, 256);
    a.fill([](Index, Index, Index) { return 1; });
    b.fill([](Index, Index, Index) { return 0x1.Ep-5; });
    scales.for_each([&](Index, Index j, Index) { scales.set_code(0, j, 0, j); });
    scales.upload();
    matmul(context(), a.view(), b.view(scales), d.view());
    d.download();
    for (Index j = 0; j < 255; ++j) {
      const auto exact = static_cast<float>(0x1.Ep-5 * scales.value(0, j));
      ASSERT_EQ(d.value(0, j), a.value_of(a.rounded(exact))) << j;
    }
    EXPECT_TRUE(std::isnan(d.value(0, 255)));
  }
}

// The parts of this bias gradient fill more than half of the workspace, so members take turns.
TEST_F(GpuMatmul, TakesABatchInSeveralLaunches) {
  Random random("turns");
  const Arrangement pair{.batching = Batching::pointers, .count = 2};
  MatmulTrial trial(random, 1, (1 << 19) + 1, 0, true);
  trial.choose_a({bfloat16}, pair);
  trial.choose_b({bfloat16}, pair);
  trial.d = {bfloat16, 1, trial.n, pair};
  trial.bias_gradient = {wide, 1, trial.n, pair};
  trial.bias = {wide, 1, 1, pair};
  trial.bias.fill([](Index, Index, Index member) { return 3 + member; });
  trial.run();
  EXPECT_TRUE(trial.is_right());
}

TEST_F(GpuMatmul, ComputesAtAddressesThatSplitElements) {
  Random random("askew");
  for (const Encoding type : {wide, float16}) {
    MatmulTrial trial = padded_trial(random, {36, 40, 20}, {type}, {type}, true);
    trial.run();
    ASSERT_TRUE(trial.is_right());
    std::vector<std::shared_ptr<std::byte>> rooms;
    const auto moved = [&](const AnyMatrix& matrix, bool is_input) {
      std::vector<std::uint8_t> bytes = matrix.bytes();
      if (!is_input) std::ranges::fill(bytes, 0xFF);
      std::byte* const odd = rooms.emplace_back(allocate(std::ssize(bytes) + 1)).get() + 1;
      copy_bytes(odd, bytes.data(), std::ssize(bytes));
      MatrixOut view = matrix.view();
      view.elements.data = odd;
      return view;
    };
    const MatrixOut d = moved(trial.d, false);
    matmul(context(), moved(trial.a, true), moved(trial.b, true), d);
    std::vector<std::uint8_t> found(trial.d.bytes().size());
    copy_bytes(found.data(), d.elements.data, std::ssize(found));
    EXPECT_TRUE(found == trial.d.bytes());
  }
}

// Slices and amax both keep state in memory, which each replay must start afresh.
TEST_F(GpuMatmul, CanBeCapturedAndReplayed) {
  const cuda::Stream stream = runtime().create_stream();
  const Context ctx = Context::cuda(0, stream);
  AnyMatrix a(bfloat16, 1, 2048);
  AnyMatrix d(wide, 1, 1);
  const DeviceArray<float> amax(std::vector<float>{1e9});
  runtime().begin_capture(stream);
  MatrixOut column = a.view();
  column.elements.form.transposed = true;
  matmul(ctx, a.view(), column, d.view(), {.amax = amax.data()});
  const cuda::Graph graph = runtime().end_capture(stream);
  for (const float value : {3.0F, 2.0F}) {
    a.fill([&](Index, Index, Index) { return value; });
    runtime().replay(stream, graph);
    runtime().synchronize(stream);
    d.download();
    EXPECT_EQ(d.value(0, 0), 2048 * value * value);
    EXPECT_EQ(amax.values()[0], 2048 * value * value);
  }
  runtime().destroy_graph(graph);
  runtime().destroy_stream(stream);
}

// The last rows are more than 2^32 elements from the first. Only touched pages have memory.
TEST_F(GpuMatmul, OffsetsMayPass32Bits) {
  if (emulator() == nullptr) GTEST_SKIP() << "needs the emulator's sparse memory";
  constexpr Index kSide = 40;
  constexpr Index kBytes = Index{11} << 30;
  void* const vast = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (vast == MAP_FAILED) GTEST_SKIP() << "there is too little address space";
  madvise(vast, kBytes, MADV_NOHUGEPAGE);
  emulator()->adopt(vast, kBytes);
  for (const Index ld : {Index{1} << 27, (Index{1} << 27) + 1}) {
    auto* const a = static_cast<BFloat16*>(vast);
    for (Index i = 0; i < kSide; ++i) std::fill_n(a + i * ld, kSide, BFloat16(i % 3));
    const auto square = [&](Index which) { return row_major(a + 64 * which, kSide, kSide, ld); };
    convert(context(), square(0), transposed(square(1)));
    matmul(context(), square(0), square(1), square(2));
    runtime().synchronize(nullptr);
    for (Index n = 0; n < kSide * kSide; ++n) {
      const Index i = n / kSide;
      const Index j = n % kSide;
      EXPECT_EQ(static_cast<float>(a[128 + i * ld + j]), kSide * (i % 3) * (j % 3));
    }
  }
  emulator()->disown(vast);
  munmap(vast, kBytes);
}

class MatmulCounters : public CounterTest {};

// Views by type, over memory whose contents do not matter.
class Blank {
 public:
  Blank(FactorType type, Index rows, Index cols, bool by_rows, bool blocks_down = false)
      : elements_(type.elements, rows, cols, {.transposed = by_rows}) {
    if (!type.is_scaled) return;
    scales_ = {e8m0,
               blocks_down ? rows / 32 : rows,
               blocks_down ? cols : cols / 32,
               {.transposed = by_rows}};
  }
  MatrixOut view() const { return elements_.view(scales_); }
  Index sectors() const {
    return std::ssize(elements_.bytes()) / kSectorBytes +
           std::ssize(scales_.bytes()) / kSectorBytes;
  }

 private:
  AnyMatrix elements_;
  AnyMatrix scales_;
};

testing::AssertionResult has_no_conflicts(const Counts& counts) {
  testing::AssertionResult result(counts.read_conflicts + counts.write_conflicts == 0);
  for (const auto& [line, passes] : counts.conflicts_by_line)
    result << passes << " at line " << line << "\n";
  return result;
}

// One tile, so each operand is read exactly once.
TEST_F(MatmulCounters, EveryTypeAndLayoutIsFreeOfBankConflicts) {
  for (const FactorType type : kFactorTypes) {
    for (const Encoding other : {wide, bfloat16}) {
      for (int variant = 0; variant < 4; ++variant) {
        const bool is_thin = variant >= 2;
        const bool by_rows = variant % 2 == 0;
        const bool is_float = other == wide || type.elements == wide;
        SCOPED_TRACE(testing::Message() << static_cast<int>(type.elements) << " "
                                        << static_cast<int>(other) << " " << variant);
        const Index m = is_thin ? 8 : is_float ? 64 : 128;
        const Index n = is_thin ? 64 : 128;
        const Blank a({other}, m, 128, is_thin || by_rows);
        const Blank b(type, 128, n, by_rows, true);
        const Blank d({bfloat16}, m, n, by_rows);
        const Counts counts = count([&] { matmul(context(), a.view(), b.view(), d.view()); });
        EXPECT_TRUE(has_no_conflicts(counts));
        EXPECT_EQ(counts.block_sectors_read, a.sectors() + b.sectors());
        EXPECT_EQ(counts.sectors_written, d.sectors());
        // A float never meets a tensor core, and nothing else avoids one.
        const Index terms = type.elements == float16 ? 2 : 1;
        EXPECT_EQ(counts.tensor_fmas, is_float ? 0 : terms * m * n * 128);
        EXPECT_EQ(counts.fmas, m * n * (is_float ? 129 : 1));
      }
    }
  }
}

// A block of 128 x 128 can reach 64 flops a byte in 16 bits, and a warp of 64 x 64 takes 64
// multiply-adds from a word of shared memory. For floats the tiles are 64 x 128 and 8 x 8.
TEST_F(MatmulCounters, LargeProductsReuseWhatTheyLoad) {
  struct Case {
    FactorType type;
    double flops_per_byte;
    double fmas_per_word;
  };
  for (const auto& [type, flops_per_byte, fmas_per_word] :
       {Case{{bfloat16}, 60, 60}, {{e4m3}, 115, 48}, {{e2m1, true}, 115, 48}, {{wide}, 20, 3.9}}) {
    const Blank a(type, 1024, 2048, true);
    const Blank b(type, 2048, 1024, false, true);
    const Blank d({bfloat16}, 1024, 1024, true);
    const Counts counts = count([&] { matmul(context(), a.view(), b.view(), d.view()); }, 128);
    EXPECT_GE(flops_per_global_byte(counts), flops_per_byte);
    EXPECT_GE(fmas_per_shared_word(counts), fmas_per_word);
    EXPECT_EQ(counts.launches, 1);
  }
}

TEST_F(MatmulCounters, OneRowReadsEachWeightOnce) {
  for (const FactorType type : {FactorType{bfloat16}, {e4m3}, {e2m1, true}}) {
    for (const bool by_rows : {false, true}) {
      const Blank x({bfloat16}, 1, 4096, true);
      const Blank w(type, 4096, 512, by_rows, true);
      const Blank y({bfloat16}, 1, 512, true);
      const Counts counts = count([&] { matmul(context(), x.view(), w.view(), y.view()); }, 8);
      const double traffic =
          ratio(counts.block_sectors_read + counts.block_sectors_written, w.sectors());
      EXPECT_LE(traffic, type.is_scaled ? 1.2 : 1.06);
    }
  }
}

TEST_F(MatmulCounters, KIsSlicedOnlyIfTheGpuWouldBeIdle) {
  const auto launches = [](Index members) {
    const Blank a({bfloat16}, 64, 1024, true);
    const Blank b({bfloat16}, 1024, 64, false);
    const AnyMatrix d(bfloat16, 64, 64, {.batching = Batching::strided, .count = members});
    return count([&] { matmul(context(), a.view(), b.view(), d.view()); }, 256).launches;
  };
  EXPECT_EQ(launches(1), 2);
  EXPECT_EQ(launches(256), 1);
}

TEST_F(MatmulCounters, TheEpilogueTouchesEachOperandOnceInOneLaunch) {
  for (const bool by_rows : {false, true}) {
    const Blank a({bfloat16}, 128, 64, true);
    const Blank b({bfloat16}, 64, 128, false);
    const Blank c({float16}, 128, 128, by_rows);
    const Blank bias({bfloat16}, 1, 128, true);
    const Blank z({bfloat16}, 128, 128, by_rows);
    const Blank d({e4m3}, 128, 128, true);
    const Counts counts = count([&] {
      matmul(context(), a.view(), b.view(), d.view(),
             {.beta = 1,
              .c = c.view(),
              .bias = bias.view(),
              .activation = Activation::gelu_tanh,
              .pre_activation = z.view()});
    });
    EXPECT_TRUE(has_no_conflicts(counts));
    EXPECT_EQ(counts.block_sectors_read, a.sectors() + b.sectors() + c.sectors() + bias.sectors());
    EXPECT_EQ(counts.sectors_written, z.sectors() + d.sectors());
    EXPECT_EQ(counts.launches, 1);
    EXPECT_EQ(counts.allocations, 0);
  }
}

TEST_F(MatmulCounters, ConvertMovesWholeSectorsOnce) {
  for (const FactorType type : {FactorType{wide}, {float16}, {e4m3}}) {
    for (const Index rows : {1, 64}) {
      for (const bool by_rows : {false, true}) {
        const Blank from({bfloat16}, rows, 8192 / rows, true);
        const Blank to(type, rows, 8192 / rows, by_rows);
        const Counts counts = count([&] { convert(context(), from.view(), to.view()); });
        EXPECT_TRUE(has_no_conflicts(counts));
        EXPECT_EQ(counts.sectors_read, from.sectors());
        EXPECT_EQ(counts.block_sectors_written, to.sectors());
      }
    }
  }
}

}  // namespace
}  // namespace ridge::test
