// Offsets have 64 bits in every kernel.
#include <ridge/level2.h>
#include <sys/mman.h>

#include "gpu/suite.h"

namespace ridge::test {
namespace {

// Room for a little over 2^32 floats. The emulator's is backed only where it is touched.
class GpuOffsets : public OnGpu<RoutineTest> {
 protected:
  static constexpr Index kBytes = Index{17} << 30;

  static std::shared_ptr<std::byte> vast_memory() {
    if (emulator() == nullptr) {
      if (runtime().device_info().free_bytes < kBytes + (Index{4} << 30)) return nullptr;
      std::shared_ptr<std::byte> memory;
      error_of([&] { memory = allocate(kBytes); });  // Another process may have been quicker.
      return memory;
    }
    void* const mapped = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    madvise(mapped, kBytes, MADV_NOHUGEPAGE);
    emulator()->adopt(mapped, kBytes);
    return {static_cast<std::byte*>(mapped), [](std::byte* address) {
              emulator()->disown(address);
              munmap(address, kBytes);
            }};
  }
};

// Bytes of one operand, in runs that its leading dimension or stride separates.
struct Runs {
  explicit Runs(const Layout& layout)
      : count(layout.storage == Storage::vector ? layout.rows : layout.untransposed().cols),
        bytes(size_of(layout.type) *
              (layout.storage == Storage::vector ? 1 : layout.least_leading_dimension())),
        pitch(size_of(layout.type) * std::abs(layout.step)) {}

  Index count;
  Index bytes;
  Index pitch;
};

// Each operand in turn has its columns or elements spread over more than 2^32 floats.
TEST_P(GpuOffsets, MayPass32Bits) {
  const auto vast = vast_memory();
  if (vast == nullptr) GTEST_SKIP() << "there is too little free memory";
  Case c = cases(GetParam(), {{133, 35, 19, 3, 2}}, 0).front();
  c.type = Type::s, c.alpha = 2, c.beta = 3;
  for (Layout& layout : c.layouts) layout.type = Type::s;
  Stage stage(Problem(c, Data::random));
  const Images expected = stage.run(context(), Placement::front);
  for (std::size_t i = 0; i < c.layouts.size(); ++i) {
    if (c.layouts[i].storage == Storage::packed || c.layouts[i].step == 0 || c.layouts[i].rows == 1)
      continue;
    Call call = stage.place(Placement::front);
    const Runs near(c.layouts[i]);
    call.layouts[i].step =
        ((Index{1} << 32) / (near.count - 1) + 1) * (c.layouts[i].step < 0 ? -1 : 1);
    const Runs far(call.layouts[i]);
    std::byte* const home = std::exchange(call.data[i], vast.get());
    for (Index run = 0; run < near.count; ++run) {
      copy_bytes(vast.get() + run * far.pitch, home + run * near.pitch, near.bytes);
    }
    invoke(context(), call);
    for (Index run = 0; run < near.count; ++run) {
      copy_bytes(home + run * near.pitch, vast.get() + run * far.pitch, near.bytes);
    }
    ASSERT_TRUE(same_bits(stage.outputs(), expected))
        << GetParam().parameters[i].name << " of " << describe(c);
  }
}

INSTANTIATE_TEST_SUITE_P(, GpuOffsets, testing::ValuesIn(routines()),
                         testing::PrintToStringParamName());

class GpuPackedOffsets : public GpuOffsets {};

// The emulator runs a few of the blocks, among them the last.
TEST_F(GpuPackedOffsets, MayPass32Bits) {
  const auto vast = vast_memory();
  if (vast == nullptr) GTEST_SKIP() << "there is too little free memory";
  constexpr Index kOrder = 363 * 256 + 100;
  constexpr Index kSize = kOrder * (kOrder + 1) / 2;
  static_assert(kSize > Index{1} << 32);
  std::vector<float> values(kOrder);
  for (Index i = 0; i < kOrder; ++i) values[i] = static_cast<float>(1 + i % 1009);
  const DeviceArray x(values);
  auto* const ap = reinterpret_cast<float*>(vast.get());
  if (emulator() != nullptr) emulator()->configure({.one_block_in = 10'007});
  for (const Uplo uplo : {Uplo::upper, Uplo::lower}) {
    std::array<float, 3> last{7, 7, 7};
    copy_bytes(ap + kSize - 3, last.data(), sizeof last);
    syr(context(), 2, vector(x.data(), kOrder), symmetric(packed(ap, kOrder), uplo));
    copy_bytes(last.data(), ap + kSize - 3, sizeof last);
    const auto sum = [&](Index i, Index j) {
      return 7 + 2 * values[kOrder - i] * values[kOrder - j];
    };
    EXPECT_EQ(last,
              (std::array{uplo == Uplo::upper ? sum(3, 1) : sum(2, 2), sum(2, 1), sum(1, 1)}));
  }
}

}  // namespace
}  // namespace ridge::test
