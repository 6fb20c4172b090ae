// The model of a Cube core: that it lays data out as the chip does, and reports each broken rule.
#include <acl/acl.h>
#include <gtest/gtest.h>
#include <kernel_operator.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

namespace ridge::model::cube {
namespace {

using Kernel = std::function<void()>;
using enum HardEvent;

const Local kL1(TPosition::A1, 0, 4096), kLeft(TPosition::A2, 0, 4096);
const Local kRight(TPosition::B2, 0, 4096), kSums(TPosition::CO1, 0, 4096);
// 20 x 12 with a pitch of 13, where (r, c) holds 100 r + c.
constexpr Nd2NzParams kCopy{{20, 12, 13, 32, 1}, 1};
constexpr LoadData2DParamsV2 kLoad{1, 1, 1, 1, 2, 1};
constexpr MmadParams kSmall{20, 18, 10}, kLarge{32, 80, 8, false};
constexpr ToRows kRows{20, 32, 32, 32};

void enter(const Kernel* kernel) { (*kernel)(); }

// The fault, or "".
std::string run_bare(const Kernel& kernel, int cores = 1) {
  RIDGE_LAUNCH(enter, cores, 0, nullptr)(&kernel);
  aclrtSynchronizeStream(nullptr);
  return aclrtGetLastError(ACL_RT_THREAD_LEVEL) == 0 ? "" : aclGetRecentErrMsg();
}
std::string run(const Kernel& body, int cores = 1) {
  const auto whole = [&] {
    InitSocState(), SetHF32Mode(HF32Mode::DISABLE), SetCtrlSpr<48, 48>(1);
    body();
    PipeBarrier<PIPE_ALL>(), SetCtrlSpr<48, 48>(0);
  };
  return run_bare(whole, cores);
}

template <class Fields, class Base>
Fields with(Fields fields, Field Base::*field, Field value) {
  fields.*field = value;
  return fields;
}

class CubeModel : public testing::Test {
 protected:
  CubeModel() {
    for (int i = 0; i < 20 * 13; ++i) host[i] = float(100 * int(i / 13) + i % 13);
    aclrtSetDevice(0);
    aclrtMalloc(reinterpret_cast<void**>(&gm.data), sizeof host, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(gm.data, sizeof host, &host, sizeof host, ACL_MEMCPY_HOST_TO_DEVICE);
  }

  static bool is_undefined(const Local& x, Field first, Field last) {
    return std::all_of(&element(x, first), &element(x, last) + 1, [](float v) { return v != v; });
  }

  std::array<float, 640> host{};
  Global gm;
};

TEST_F(CubeModel, CopiesIntoStripsAndLoadsWholeFractals) {
  ASSERT_EQ(
      run([&] { DataCopy(kL1, gm, kCopy), PipeBarrier<PIPE_ALL>(), LoadData(kLeft, kL1, kLoad); }),
      "");
  for (const auto& [index, value] : {std::pair{7, 7},
                                     {8, 100},
                                     {159, 1907},
                                     {256, 8},
                                     {393, 1709},
                                     {411, 1911},
                                     {260, 0},
                                     {261, 0},
                                     {262, 0},
                                     {263, 0}}) {
    EXPECT_EQ(element(kL1, index), value) << index;
  }
  for (const auto& [index, value] : {std::pair{0, 1608}, {9, 1709}, {27, 1911}, {28, 0}}) {
    EXPECT_EQ(element(kLeft, index), value) << index;
  }
  EXPECT_TRUE(is_undefined(kL1, 160, 255));
  EXPECT_TRUE(is_undefined(kLeft, 32, 127));

  ASSERT_EQ(run([&] { element(kL1, 6144 / 4) = 5, LoadData(kLeft, kL1, {2, 2, 1, 1, 5, 1}); }), "");
  EXPECT_EQ(element(kLeft, 0), 5);
  ASSERT_EQ(run([&] { DataCopy(kL1, gm, Dn2NzParams{{12, 20, 13, 16, 1}, 1}); }), "");
  EXPECT_EQ(element(kL1, 2 * 128 + 9 * 8 + 1), 1709);
}

// A(i, 9) is i + 1, B(9, 0) is 1, B(9, 16) is 100 and B(9, 17) is 1000. All else is zero.
TEST_F(CubeModel, MultipliesInStripsAndWritesByRows) {
  const auto multiply = [&] {
    std::fill_n(&element(kLeft, 0), 512, 0), std::fill_n(&element(kRight, 0), 512, 0);
    for (int i = 0; i < 20; ++i) element(kLeft, 257 + 8 * i) = float(i + 1);
    element(kRight, 257) = 1, element(kRight, 385) = 100, element(kRight, 393) = 1000;
    Mmad(kSums, kLeft, kRight, kSmall), PipeBarrier<PIPE_ALL>();
    Fixpipe<float, float, CFG_ROW_MAJOR>(gm, kSums, kRows);
  };
  ASSERT_EQ(run(multiply), "");
  for (const auto& [index, value] : {std::pair{16, 2}, {256, 17}, {512, 100}, {817, 20000}}) {
    EXPECT_EQ(element(kSums, index), value) << index;
  }
  aclrtMemcpy(&host, sizeof host, gm.data, sizeof host, ACL_MEMCPY_DEVICE_TO_HOST);
  EXPECT_EQ(host[625], 20000);
  EXPECT_TRUE(std::isnan(host[626]));
}

TEST_F(CubeModel, ReportsEachBrokenRule) {
  const Kernel copy = [&] { DataCopy(kL1, gm, kCopy); }, load = [] { LoadData(kLeft, kL1, kLoad); };
  const auto mmad = [](const MmadParams& shape) { Mmad(kSums, kLeft, kRight, shape); };
  const auto out = [&](const ToRows& rows) {
    Fixpipe<float, float, CFG_ROW_MAJOR>(gm, kSums, rows);
  };
  const auto pass = [](Field id) { SetFlag<MTE2_MTE1>(id), WaitFlag<MTE2_MTE1>(id); };
  EXPECT_EQ(run([&] { copy(), pass(5), load(); }), "");
  EXPECT_EQ(run([&] { mmad(kLarge), mmad(kLarge), PipeBarrier<PIPE_M>(), mmad(kSmall); }), "");
#define EXPECT_FAULT(fault, text) EXPECT_PRED_FORMAT2(testing::IsSubstring, text, fault)
#define EXPECT_BROKEN(text, ...) EXPECT_FAULT(run([&] { __VA_ARGS__; }), text)
  EXPECT_BROKEN("wrong buffer", DataCopy(kLeft, gm, kCopy));
  EXPECT_BROKEN("past its buffer", DataCopy({TPosition::B1, 512 * 1024 - 32, 512}, gm, kCopy));
  EXPECT_BROKEN("past its buffer", LoadData({TPosition::B2, 64 * 1024, 128}, kL1, kLoad));
  EXPECT_BROKEN("past its tensor", DataCopy({TPosition::A1, 0, 511}, gm, kCopy));
  EXPECT_BROKEN("out of bounds", DataCopy(kL1, gm, with(kCopy, &ToStrips::srcDValue, 34)));
  EXPECT_BROKEN("misaligned", DataCopy({TPosition::A1, 16, 512}, gm, kCopy));
  EXPECT_BROKEN("misaligned", LoadData({TPosition::A2, 256, 128}, kL1, kLoad));
  EXPECT_BROKEN("misaligned", Mmad({TPosition::CO1, 512, 1024}, kLeft, kRight, kSmall));
  EXPECT_BROKEN("srcDValue is 65536", DataCopy(kL1, gm, with(kCopy, &ToStrips::srcDValue, 65536)));
  EXPECT_BROKEN("kStep is 256", LoadData(kLeft, kL1, with(kLoad, &LoadData2DParamsV2::kStep, 256)));
  EXPECT_BROKEN("k is 4096", mmad(with(kSmall, &MmadParams::k, 4096)));
  EXPECT_BROKEN("nSize % kFractal is 2", out(with(kRows, &ToRows::nSize, 18)));
  EXPECT_BROKEN("read is not ordered after a write", copy(), load());
  EXPECT_BROKEN("read is not ordered after a write", pass(0), copy(), load());
  EXPECT_BROKEN("write is not ordered after a read", load(), copy());
  EXPECT_BROKEN("write is not ordered after a write", copy(), copy());
  EXPECT_BROKEN("write is not ordered after a write", mmad(kSmall), mmad(kSmall));
  EXPECT_BROKEN("would hang", WaitFlag<M_FIX>(0));
  EXPECT_BROKEN("while it is up", SetFlag<M_FIX>(0), SetFlag<M_FIX>(0));
  EXPECT_BROKEN("no order after its last wait", pass(0), pass(0));
  EXPECT_BROKEN("left up", SetFlag<M_FIX>(0));
  EXPECT_BROKEN("from 0 to 5", pass(6));
  EXPECT_BROKEN("would saturate", SetCtrlSpr<48, 48>(0), mmad(kSmall));
  EXPECT_FAULT(run([&] { out(kRows); }, 2), "two cores write one word");
  EXPECT_FAULT(run_bare(copy), "InitSocState");
  EXPECT_FAULT(run_bare([&] { InitSocState(), copy(); }), "does not end with a barrier");
  EXPECT_FAULT(run_bare([&] { InitSocState(), mmad(kSmall); }), "HF32");
  EXPECT_FAULT(run_bare([] { SetCtrlSpr<48, 48>(1); }), "not restored");
  EXPECT_FAULT(run(copy, 65536), "more than 65535 blocks");
}

}  // namespace
}  // namespace ridge::model::cube
