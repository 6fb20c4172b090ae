// Streams, graphs, the workspace and errors, as a program meets them through a CUDA context.
#include <ridge/ridge.h>

#include <thread>

#include "gpu/suite.h"

namespace ridge::test {
namespace {

using Floats = std::vector<float>;

bool contains(const std::string& text, const char* words) {
  return text.find(words) != std::string::npos;
}

TEST(MissingGpu, IsAnErrorInPlainWords) {
  if (on_gpu()) GTEST_SKIP() << "a GPU is in use";
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  const std::string error = error_of([] { Context::cuda(); });
  EXPECT_TRUE(contains(error, "no NVIDIA driver is installed") ||
              contains(error, "the NVIDIA driver") ||
              contains(error, "the CUDA back end is not installed"))
      << error;
}

class GpuContext : public OnGpu<testing::Test> {};

TEST_F(GpuContext, NamesABadDeviceOrWorkspace) {
  std::array<float, 64> on_host{};
  EXPECT_EQ(error_of([] { Context::cuda(-1); }), "Context::cuda: device is -1; expected 0 or more");
  EXPECT_PRED2(contains, error_of([] { Context::cuda(999); }), "device is 999; expected less than");
  EXPECT_PRED2(contains, error_of([] { Context::cuda(0, nullptr, nullptr, 0); }),
               "workspace is a null pointer");
  EXPECT_PRED2(contains, error_of([&] { Context::cuda(0, nullptr, on_host.data(), 256); }),
               "workspace is not in the memory of device 0");
}

TEST_F(GpuContext, AlignsABorrowedWorkspaceWithinItsBounds) {
  const DeviceArray x(Floats(9, 2));
  const DeviceArray room(Floats(128, 7));
  const auto norm_with = [&](std::size_t bytes) {
    return nrm2(Context::cuda(0, nullptr, room.data() + 1, bytes), vector(x.data(), 9));
  };
  EXPECT_PRED2(contains, error_of([&] { norm_with(260); }), "the context has 8");
  EXPECT_EQ(room.values(), Floats(128, 7));
  EXPECT_EQ(norm_with(508), 6);
}

// Its two products are two jobs, with A and B changing places.
TEST_F(GpuContext, NeverRefusesHalfOfASyr2k) {
  const DeviceArray ones(Floats(1400, 1));
  const DeviceArray room(Floats(64));
  for (const Index k : {400, 1400}) {
    for (const Index bytes : {0, 12, 256}) {
      const DeviceArray c(Floats{5});
      const Context on = Context::cuda(0, nullptr, room.data(), bytes);
      const std::string error = error_of([&] {
        syr2k(on, 1, col_major(ones.data(), 1, k), row_major(ones.data(), 1, k), 1,
              symmetric(col_major(c.data(), 1, 1), Uplo::upper));
      });
      EXPECT_EQ(c.values()[0], error.empty() ? 5 + 2 * k : 5) << error;
    }
  }
}

// The sums are jobs of their own. This D has tiles enough to need no workspace, but they do not.
TEST_F(GpuContext, NeverRefusesHalfOfAMatmul) {
  constexpr Index kLong = 12800;
  constexpr Index kDepth = 600;
  const DeviceArray ones(Floats(kDepth, 1));
  const DeviceArray unread(Floats(kDepth * kLong));
  const DeviceArray room(Floats(128));
  for (const bool sums_a : {true, false}) {
    for (const Index bytes : {0, 512}) {
      const DeviceArray out(Floats(kLong + 1, 5));
      const Context on = Context::cuda(0, nullptr, room.data(), bytes);
      const auto sum = vector(out.data() + kLong, 1);
      const std::string error = error_of([&] {
        if (sums_a) {
          matmul(on, row_major(ones.data(), 1, kDepth), row_major(unread.data(), kDepth, kLong),
                 row_major(out.data(), 1, kLong), {.alpha = 0, .a_sums = sum});
        } else {
          matmul(on, row_major(unread.data(), kLong, kDepth), row_major(ones.data(), kDepth, 1),
                 row_major(out.data(), kLong, 1), {.alpha = 0, .b_sums = sum});
        }
      });
      EXPECT_EQ(contains(error, "needs a workspace"), bytes == 0) << error;
      EXPECT_EQ(out.values().front(), bytes == 0 ? 5 : 0);
      EXPECT_EQ(out.values().back(), bytes == 0 ? 5 : kDepth);
    }
  }
}

// Each call takes from the device's memory what the one before has left there.
TEST_F(GpuContext, ChainsResultsIntoFactorsWithoutTheHost) {
  const DeviceArray x(Floats(4096, 0));
  const DeviceArray numbers(Floats{0, 0, 0, /* rotm's: */ -1, 0, 1, 1, 0});
  const DeviceArray place(std::vector<Index>{-7});
  const DeviceArray wide(std::vector<double>{0});
  const auto all = vector(x.data(), 4096);
  float* const number = numbers.data();
  Stream stream;
  const Context& on = stream.context();
  const auto replay = stream.capture([&] {
    nrm2(on, all, number);
    scal(on, on_device(number), vector(x.data() + 3000, 1));
    asum(on, all, number + 1);
    rotm(on, vector(x.data() + 3000, 1), vector(x.data() + 17, 1), number + 3);
    iamax(on, all, place.data());
    dot(on, all, all, number + 2);
    dsdot(on, all, all, wide.data());
  });
  for (const float value : {1.0F, 2.0F}) {
    copy_bytes(x.data(), Floats(4096, value).data(), 4096 * sizeof(float));
    replay();
    const float scaled = 64 * value * value;
    const float squares = 4095 * value * value + scaled * scaled;
    EXPECT_EQ(numbers.values(),
              (Floats{64 * value, 4095 * value + scaled, squares, -1, 0, 1, 1, 0}));
    EXPECT_EQ(place.values()[0], 17);
    EXPECT_EQ(wide.values()[0], squares);
  }
}

TEST_F(GpuContext, RefusesToReturnAResultDuringACaptureAndLeavesItIntact) {
  const DeviceArray x(Floats(9, 2));
  Stream stream;
  stream.capture([&] {
    EXPECT_PRED2(contains, error_of([&] { asum(stream.context(), vector(x.data(), 9)); }),
                 "pass its device address");
    scal(stream.context(), 3, vector(x.data(), 9));
  })();
  EXPECT_EQ(x.values(), Floats(9, 6));
}

// Its partial sums need more than a new context's workspace. With alpha zero, A is never read.
class Hungry {
 public:
  void negate(const Context& on) const {
    gemv(on, on_device(zero_.data()), col_major(reinterpret_cast<double*>(a_.get()), kRows, kCols),
         vector(zero_.data(), kCols), -1, vector(y_.data(), kRows));
  }
  bool is_all(double value) const { return y_.values() == std::vector<double>(kRows, value); }

 private:
  static constexpr Index kRows = 270'000;
  static constexpr Index kCols = 65;
  std::shared_ptr<std::byte> a_ = allocate(kRows * kCols * Index{sizeof(double)});
  DeviceArray<double> zero_{std::vector<double>(kCols)};
  DeviceArray<double> y_{std::vector<double>(kRows, 1)};
};

TEST_F(GpuContext, GrowsItsWorkspaceInACaptureAndKeepsEarlierGraphsValid) {
  const DeviceArray x(Floats(5000, 1));
  const DeviceArray sum(Floats{0});
  const Hungry hungry;
  Stream stream;
  const auto earlier =
      stream.capture([&] { asum(stream.context(), vector(x.data(), 5000), sum.data()); });
  stream.capture([&] { hungry.negate(stream.context()); })();
  earlier();
  EXPECT_TRUE(hungry.is_all(-1));
  EXPECT_EQ(sum.values()[0], 5000);
}

TEST_F(GpuContext, AllocatesOnceAndNeverWaits) {
  if (emulator() == nullptr) GTEST_SKIP() << "only the emulator counts them";
  const Hungry hungry;
  const Stream stream;
  for (const Index allocations : {1, 0}) {
    emulator()->take_counts();
    hungry.negate(Context(stream.context()));
    const emulator::Counts counts = emulator()->take_counts();
    EXPECT_EQ(counts.allocations, allocations);
    EXPECT_EQ(counts.synchronizations, 0);
  }
}

// The emulator's streams take turns launch by launch, so one workspace for both would show.
TEST_F(GpuContext, KeepsTheWorkOfTwoStreamsApart) {
  const DeviceArray ones(Floats(50'000, 1));
  const DeviceArray sums(Floats(2));
  const std::array<Stream, 2> streams;
  asum(streams[0].context(), vector(ones.data(), 50'000), sums.data());
  asum(streams[1].context(), vector(ones.data(), 9000), sums.data() + 1);
  for (const Stream& stream : streams) stream.context().wait();
  EXPECT_EQ(sums.values(), (Floats{50'000, 9000}));
}

TEST_F(GpuContext, ServesSeveralThreadsAtOnce) {
  const DeviceArray ones(Floats(9000, 1));
  std::vector<std::jthread> threads;
  for (const Index size : {3000, 5000, 7000, 9000}) {
    threads.emplace_back([&, size] {
      for (int call = 0; call < 50; ++call) {
        ASSERT_EQ(asum(context(), vector(ones.data(), size)), size);
      }
    });
  }
}

TEST_F(GpuContext, OnThePerThreadStreamServesOnlyItsMaker) {
  const DeviceArray ones(Floats(9, 1));
  const Context own = Context::cuda(0, std::bit_cast<void*>(std::uintptr_t{2}));
  const auto count = [&] { EXPECT_EQ(asum(own, vector(ones.data(), 9)), 9); };
  count();
  std::thread([&] { EXPECT_PRED2(contains, error_of(count), "cudaStreamPerThread"); }).join();
}

TEST_F(GpuContext, LeavesAThreadBoundAsItWas) {
  std::thread([] {
    const int last = runtime().device_count() - 1;
    for (const bool has_device : {false, true}) {
      if (has_device) runtime().set_device(last);
      const cuda::Binding before = runtime().binding();
      EXPECT_EQ(before != nullptr, has_device);
      Context::cuda(0).wait();
      EXPECT_EQ(runtime().binding(), before);
    }
  }).join();
}

TEST_F(GpuContext, OnTheSecondGpuNeverOpensTheFirst) {
  if (emulator() == nullptr) GTEST_SKIP() << "only the emulator lists the devices used";
  emulator()->take_counts();
  std::thread([] {
    const auto second = [] { return cuda::DeviceScope(runtime(), 1); };
    auto* const x = static_cast<float*>(second()->allocate(1024));
    second()->fill(nullptr, x, 0, 1024);
    EXPECT_EQ(asum(Context::cuda(1), vector(x, 9)), 0);
    EXPECT_EQ(asum(Context::cuda(1, nullptr, x + 64, 768), vector(x, 9)), 0);
    second()->release(x);
  }).join();
  EXPECT_EQ(emulator()->take_counts().devices, std::set{1});
}

TEST_F(GpuContext, KeepsItsWorkspaceUntilItsWorkIsDoneEvenIfTheStreamHasGone) {
  const DeviceArray ones(Floats(50'000, 1));
  const DeviceArray sum(Floats{0});
  const cuda::Stream stream = runtime().create_stream();
  {
    const Context brief = Context::cuda(0, stream);
    asum(brief, vector(ones.data(), 50'000), sum.data());
    runtime().destroy_stream(stream);
  }
  EXPECT_EQ(sum.values()[0], 50'000);
}

TEST_F(GpuContext, OutlivesAFailedAllocation) {
  EXPECT_PRED2(contains, error_of([] { runtime().allocate(Index{1} << 50); }), "out of memory");
  const DeviceArray ones(Floats(9, 1));
  EXPECT_EQ(asum(context(), vector(ones.data(), 9)), 9);
}

// In a process of its own, since a real GPU refuses everything after a fault.
using GpuDeathTest = GpuContext;

TEST_F(GpuDeathTest, AKernelsFaultIsAnErrorFromWait) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto stray = [] {
    scal(context(), 2, vector(std::bit_cast<float*>(std::uintptr_t{256}), 9));
    std::fputs(error_of([] { context().wait(); }).c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(stray(), testing::ExitedWithCode(0), "CUDA.*(not device memory|illegal)");
}

}  // namespace
}  // namespace ridge::test
