// The emulator is trusted with every kernel, so each of its checks meets a kernel that fails it.
#include "emulator/emulator.h"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "device/cuda/dialect.h"
#include "emulator/buffer.h"
#include "emulator/probes.h"

namespace ridge::emulator {
namespace {

using namespace cuda;
using Ints = std::vector<int>;

constexpr Order kOrders[] = {Order::forwards, Order::backwards, Order::shuffled};
constexpr int kInts = 1024;

const Emulator& emulator() { return *ridge_cuda_emulator(); }

// A kernel of `kSize` threads that has kInts ints of global and of shared memory.
using Body = void (*)();
int* global;
int* local;

template <int kSize>
struct Kernel {
  static constexpr int kThreads = kSize;
  Body body;
  int* memory;
  void operator()() const { global = memory, local = shared<int>(), body(); }
};

Ints run(Body body, int blocks = 1) {
  const Buffer memory(runtime(), Ints(kInts));
  launch(nullptr, blocks, Kernel<64>{body, memory.data()}, kInts * sizeof(int));
  return memory.values();
}

testing::AssertionResult says(const std::string& words, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string(error.what()).find(words) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the error is: " << error.what();
  }
  return testing::AssertionFailure() << "there is no error";
}

// In whatever order the threads run. With null words, that there is no fault.
testing::AssertionResult finds(const char* words, Body body) {
  for (const Order order : kOrders) {
    emulator().configure({.order = order});
    if (words == nullptr) {
      run(body);
    } else if (auto result = says(words, [&] { run(body); }); !result) {
      return result << " in order " << static_cast<int>(order);
    }
  }
  return testing::AssertionSuccess();
}

int me() { return thread_index(); }

TEST(Emulator, FindsAccessOutOfBounds) {
  EXPECT_TRUE(finds(nullptr, [] { store(global + kInts - 1, load(local + kInts - 1)); }));
  EXPECT_TRUE(finds("read of 4 bytes at offset 4096 of 4096", [] { load(global + kInts); }));
  EXPECT_TRUE(finds("write of 4 bytes at offset -4 of 4096", [] { store(global - 1, 0); }));
  EXPECT_TRUE(finds("at offset 4096 of 4096 in shared", [] { load(local + kInts); }));
  EXPECT_TRUE(finds("at offset -4 of 4096 in shared", [] { store(local - 1, 0); }));
  EXPECT_TRUE(finds("not device memory", [] { load(&kInts); }));
  EXPECT_TRUE(finds("out-of-bounds read", [] { copy_async<4>(local + me(), global + kInts); }));
  EXPECT_TRUE(finds(nullptr, [] { copy_async<4>(local + me(), global + kInts, 0); }));
  EXPECT_TRUE(finds("needs global memory", [] { load<Route::input>(local); }));
}

TEST(Emulator, ConfinesKernelsToAnOperand) {
  const Buffer memory(runtime(), Ints(kInts));
  const auto attempt = [&](Body body) {
    launch(nullptr, 1, Kernel<32>{body, memory.data()});
    runtime().synchronize(nullptr);
  };
  emulator().confine(memory.data() + 1, 6 * sizeof(int), false);
  attempt([] { load(global + 1), load(global + 6); });
  EXPECT_TRUE(says("offset -4 of 24", [&] { attempt([] { load(global); }); }));
  EXPECT_TRUE(says("offset 12 of 24", [&] { attempt([] { load(as_pack<4>(global + 4)); }); }));
  EXPECT_TRUE(says("read-only", [&] { attempt([] { store(global + 1, 0); }); }));
}

TEST(Emulator, AdoptsHostMemory) {
  Ints mine(32);
  const Kernel<32> kernel{[] { store(global + me(), 7); }, mine.data()};
  emulator().adopt(mine.data(), 32 * sizeof(int));
  launch(nullptr, 1, kernel);
  emulator().disown(mine.data());
  EXPECT_EQ(mine, Ints(32, 7));
  launch(nullptr, 1, kernel);
  EXPECT_TRUE(says("out-of-bounds", [] { runtime().synchronize(nullptr); }));
}

TEST(EmulatorDeathTest, KeepsTheHostAndRawPointersOutOfDeviceMemory) {
  EXPECT_DEATH(*static_cast<volatile int*>(runtime().allocate(4)) = 1, "");
  EXPECT_DEATH(run([] { *static_cast<volatile int*>(local) = 1; }), "");
}

TEST(Emulator, FindsMisalignedAccess) {
  EXPECT_TRUE(finds("misaligned read of 16", [] { load(as_pack<4>(global + 2)); }));
  EXPECT_TRUE(finds("misaligned write of 8", [] { store(as_pack<2>(local + 1), {}); }));
  EXPECT_TRUE(finds("misaligned", [] { copy_async<16>(local + Index{4} * me(), global + 1); }));
  EXPECT_TRUE(finds("misaligned", [] { load_matrices(local + 2, false); }));
}

TEST(Emulator, FindsRaces) {
  EXPECT_TRUE(finds("race", [] { store(local + me() % 63, 1); }));
  EXPECT_TRUE(finds("race", [] { store(local + me(), 1), load(local + (me() ^ 32)); }));
  EXPECT_TRUE(finds("race", [] { load(local), store_if(me() == 63, local, 1); }));
  EXPECT_TRUE(finds("race", [] { load_if(me() < 2, local), store_if(me() == 1, local, 1); }));
  EXPECT_TRUE(finds(nullptr, [] {
    store(local + me(), load(local + me()) + load(local + 99)), barrier();
    load(local + (me() ^ 32)), barrier();
    store(local + me(), 2);
  }));
}

TEST(Emulator, KnowsWhatOrdersAWarp) {
  EXPECT_TRUE(finds(nullptr, [] {
    store(local + me(), 1), warp_barrier();
    load(local + (me() ^ 1)), load(local + (me() ^ 2)), warp_barrier();
    store(local + me(), 2);
  }));
  EXPECT_TRUE(
      finds("race", [] { store(local + me(), 1), shuffle(0, 0), load(local + (me() ^ 1)); }));
  EXPECT_TRUE(
      finds("race", [] { store(local + me(), 1), warp_barrier(), load(local + (me() ^ 32)); }));
}

TEST(Emulator, TellsTheBytesOfAWordApart) {
  EXPECT_TRUE(finds(nullptr, [] { store(shared<char>() + me(), 1), barrier(), load(local); }));
  EXPECT_TRUE(finds("race", [] { store(shared<char>() + me(), 1), load_if(me() == 0, local); }));
}

TEST(Emulator, FindsACopyThatWasNotAwaited) {
  EXPECT_TRUE(finds("not been awaited", [] {
    copy_async<4>(local + me(), global), commit_copies(), await_copies<1>(), barrier();
    load(local + me());
  }));
  EXPECT_TRUE(finds("not been awaited", [] {
    copy_async<4>(local + me(), global), await_copies<0>(), load(local + me());
  }));
  EXPECT_TRUE(finds("race", [] {
    copy_async<4>(local + me(), global), commit_copies(), await_copies<0>();
    load(local + (me() ^ 1));
  }));
}

TEST(Emulator, FindsDivergence) {
  // Not inside a macro, where they would share a line.
  const Body two_barriers = [] {
    if (me() < 32) barrier();
    if (me() >= 32) barrier();
  };
  const Body two_votes = [] {
    if (me() % 2 == 0) ballot(true);
    if (me() % 2 == 1) ballot(true);
  };
  EXPECT_TRUE(finds("divergent barrier: other threads wait", two_barriers));
  EXPECT_TRUE(finds("divergent warp instruction: other threads wait", two_votes));
  EXPECT_TRUE(finds("divergent barrier: only 63 of 64", [] {
    if (me() != 9) barrier();
  }));
  EXPECT_TRUE(finds("warp instruction: only 31 of 32", [] {
    if (me() != 40) shuffle(0, 0);
  }));
  EXPECT_TRUE(finds("deadlock", [] { await(global, 1); }));
}

TEST(Emulator, EnforcesLaunchLimits) {
  constexpr Body kIdle = [] {};
  launch(nullptr, 1, Kernel<1024>{kIdle, nullptr}, kMostSharedBytes);
  runtime().synchronize(nullptr);
  EXPECT_TRUE(says("1056 threads", [] { launch(nullptr, 1, Kernel<1056>{kIdle, nullptr}); }));
  EXPECT_TRUE(says("whole warps", [] { launch(nullptr, 1, Kernel<48>{kIdle, nullptr}); }));
  EXPECT_TRUE(says("blocks", [] { launch(nullptr, Index{1} << 31, Kernel<32>{kIdle, nullptr}); }));
  EXPECT_TRUE(says("shared memory", [] {
    launch(nullptr, 1, Kernel<32>{kIdle, nullptr}, kMostSharedBytes + 1);
  }));
}

TEST(Emulator, PoisonsMemory) {
  EXPECT_EQ(
      run([] { store_if(me() == 0, global, load(local + 99)), store(local + me(), 0); }, 2)[0], -1);
  void* fresh = runtime().allocate(sizeof(float));
  float value = 0;
  runtime().copy(nullptr, &value, fresh, sizeof value);
  runtime().synchronize(nullptr);
  runtime().release(fresh);
  EXPECT_TRUE(std::isnan(value));
}

TEST(Emulator, RunsInTheOrderAskedFor) {
  const auto arrivals = [](Order order, unsigned seed) {
    emulator().configure({.order = order, .seed = seed});
    const Ints all = run(
        [] {
          const int place = load(global) + 1;
          store(global, place), store(global + place, 64 * block_index() + me());
        },
        8);
    return Ints(all.begin() + 1, all.begin() + 513);
  };
  Ints upwards(512);
  std::iota(upwards.begin(), upwards.end(), 0);
  EXPECT_EQ(arrivals(Order::forwards, 1), upwards);
  EXPECT_EQ(arrivals(Order::backwards, 1), Ints(upwards.rbegin(), upwards.rend()));
  const Ints shuffled = arrivals(Order::shuffled, 1);
  EXPECT_EQ(shuffled, arrivals(Order::shuffled, 1));
  EXPECT_NE(shuffled, arrivals(Order::shuffled, 2));
  EXPECT_TRUE(std::ranges::is_permutation(shuffled, upwards));
  for (const int unit : {1, 32, 64}) {  // Neither lanes, nor warps, nor blocks start the same.
    std::set<int> firsts;
    for (unsigned seed = 0; seed < 8; ++seed) {
      firsts.insert(arrivals(Order::shuffled, seed)[0] / unit % 2);
    }
    EXPECT_EQ(firsts.size(), 2U) << unit;
  }
}

// Each block takes a ticket and adds one to what the block before it has left.
template <bool kWaits>
void chain() {
  if (me() != 0) return;
  const int ticket = atomic_add(global, 1);
  if (kWaits) await(global + 1, ticket);
  store(global + 2 + ticket + 1, load<Route::fresh>(global + 2 + ticket) + 1);
  publish(global + 1, ticket + 1);
}

TEST(Emulator, InterleavesBlocksInAShuffle) {
  emulator().configure({.order = Order::shuffled});
  EXPECT_EQ(run(chain<true>, 50)[52], 50);
  EXPECT_NE(run(chain<false>, 50)[52], 50);
}

Counts count(Body body) {
  emulator().configure({.counts_traffic = true});
  emulator().take_counts();
  run(body);
  return emulator().take_counts();
}

TEST(Emulator, CountsSectors) {
  EXPECT_EQ(count([] { load(global + me()); }).sectors_read, 8);
  EXPECT_EQ(count([] { load(global + Index{8} * me()); }).sectors_read, 64);
  EXPECT_EQ(count([] { store(as_pack<4>(global) + me(), {}); }).sectors_written, 32);
  const Counts shifted = count([] { load(global + 1 + me()); });
  EXPECT_EQ(shifted.sectors_read, 10);
  EXPECT_EQ(shifted.block_sectors_read, 9);
  // Rows of 1, 2, ... 32 elements, by each of two warps.
  EXPECT_EQ(count([] {
              for (int row = 0; row < 32; ++row) {
                load_if(lane_index() <= row, global + Index{32} * row + lane_index());
              }
            }).sectors_read,
            2 * 8 * (1 + 2 + 3 + 4));
}

TEST(Emulator, CountsBankConflicts) {
  EXPECT_EQ(count([] { load(local + me()); }).read_conflicts, 0);
  EXPECT_EQ(count([] { load(local + me() / 8); }).read_conflicts, 0);
  EXPECT_EQ(count([] { load(shared<char>() + me()); }).read_conflicts, 0);
  EXPECT_EQ(count([] { load(local + Index{32} * lane_index()); }).read_conflicts, 2 * 31);
  EXPECT_EQ(count([] { store(local + Index{2} * me(), 0); }).write_conflicts, 2 * 1);
  EXPECT_EQ(count([] { load(as_pack<2>(local) + Index{2} * me()); }).read_conflicts, 2 * 2);
  EXPECT_EQ(count([] { load_matrices(local + Index{32} * lane_index(), false); }).read_conflicts,
            2 * 4 * 7);
  const Counts wide = count([] { load(as_pack<4>(local) + me()); });
  EXPECT_EQ(wide.read_conflicts, 0);
  EXPECT_EQ(wide.shared_words_read, 256);
}

TEST(Emulator, CountsArithmetic) {
  const Counts counts = count([] {
    Pack<float, 4> sum{cuda::fma(1.0F, 2.0F, 3.0F)};
    mma(Half::f16, sum, {}, {});
  });
  EXPECT_EQ(counts.fmas, 64);
  EXPECT_EQ(counts.tensor_fmas, 2 * 2048);
  EXPECT_EQ(counts.launches, 1);
  EXPECT_EQ(counts.allocations, 1);
}

TEST(Emulator, ScalesASampleOfBlocksUpToEachLaunch) {
  constexpr Body kMark = [] { store_if(me() == 0, global + block_index(), 1); };
  emulator().configure({.counts_traffic = true, .one_block_in = 3});
  emulator().take_counts();
  const Ints marks = run(kMark, 8);
  run(kMark, 30);
  const Counts counts = emulator().take_counts();
  emulator().configure({});
  EXPECT_EQ(Ints(marks.begin(), marks.begin() + 8), (Ints{0, 1, 0, 0, 1, 0, 0, 1}));
  ASSERT_EQ(counts.by_launch.size(), 2U);
  EXPECT_EQ(counts.by_launch[0].sectors_written, 8);
  EXPECT_EQ(counts.sectors_written, 38);
}

constexpr Body kIncrement = [] { store_if(me() == 0, global, load_if(me() == 0, global) + 1); };

TEST(Emulator, WorksOnlyWhenWaitedFor) {
  int* pinned = static_cast<int*>(runtime().allocate_pinned(sizeof(int)));
  *pinned = 0;
  launch(nullptr, 1, Kernel<32>{kIncrement, pinned});
  EXPECT_EQ(*pinned, 0);
  runtime().synchronize(nullptr);
  EXPECT_EQ(*pinned, 1);
  runtime().release_pinned(pinned);
}

TEST(Emulator, WaitsNeitherToCopyPageableMemoryNorToRelease) {
  const Buffer memory(runtime(), Ints{5});
  int pageable = 0;
  runtime().copy(nullptr, &pageable, memory.data(), sizeof pageable);
  EXPECT_EQ(pageable, 0);
  runtime().synchronize(nullptr);
  EXPECT_EQ(pageable, 5);

  int* brief = static_cast<int*>(runtime().allocate(sizeof(int)));
  launch(nullptr, 1, Kernel<32>{kIncrement, brief});
  runtime().release(brief);
  EXPECT_TRUE(says("not device memory", [] { runtime().synchronize(nullptr); }));
}

TEST(Emulator, OpensTheFirstDeviceForAThreadThatHasNone) {
  emulator().take_counts();
  std::thread([] {
    const Stream stream = DeviceScope(runtime(), 1)->create_stream();
    EXPECT_EQ(emulator().take_counts().devices, std::set{1});
    EXPECT_TRUE(says("another device", [&] { launch(stream, 1, Kernel<32>{kIncrement, {}}); }));
    EXPECT_EQ(emulator().take_counts().devices, std::set{0});
    runtime().destroy_stream(stream);
  }).join();
}

TEST(Emulator, OrdersStreamsByEventsAlone) {
  const Stream first = runtime().create_stream();
  const Stream second = runtime().create_stream();
  const Event event = runtime().create_event();
  emulator().configure({.order = Order::backwards});
  for (const bool waits : {false, true}) {
    const Buffer memory(runtime(), Ints{5});
    runtime().fill(first, memory.data(), 0, sizeof(int));
    runtime().record(first, event);
    if (waits) runtime().wait(second, event);
    launch(second, 1, Kernel<32>{kIncrement, memory.data()});
    EXPECT_EQ(memory.values()[0], waits ? 1 : 0);
  }
  runtime().destroy_event(event);
  for (const Stream stream : {first, second}) runtime().destroy_stream(stream);
}

TEST(Emulator, CapturesAndRefusesWhatCannotBe) {
  const Runtime& cuda = runtime();
  const Buffer memory(cuda, Ints{0});
  const Stream stream = cuda.create_stream();
  cuda.begin_capture(stream);
  launch(stream, 1, Kernel<32>{kIncrement, memory.data()});
  const Graph graph = cuda.end_capture(stream);
  EXPECT_EQ(memory.values()[0], 0);
  cuda.replay(stream, graph), cuda.replay(stream, graph);
  EXPECT_EQ(memory.values()[0], 2);
  cuda.destroy_graph(graph);

  int pageable = 0;
  for (const auto& forbidden : std::vector<std::function<void()>>{
           [&] { cuda.allocate_pinned(4); }, [&] { cuda.release(memory.data()); },
           [&] { cuda.synchronize(stream); },
           [&] { cuda.copy(stream, &pageable, memory.data(), 4); }}) {
    cuda.begin_capture(stream);
    EXPECT_TRUE(says("being captured", forbidden));
    EXPECT_TRUE(says("invalidated", [&] { cuda.end_capture(stream); }));
  }
  cuda.destroy_stream(stream);
}

Words random_words(unsigned seed) {
  std::mt19937 random(seed);
  Words words(kProbeWords);
  std::generate(words.begin(), words.end(), std::ref(random));
  return words;
}

// Inputs for an mma probe, and the exact result. Elements are multiples of 1/8, which sum exactly,
// or have all of bf16's digits and a spread of exponents.
struct Product {
  Product(Probe probe, bool is_exact, unsigned seed) : words(random_words(seed)) {
    float values[3][16][16];
    std::uint16_t halves[512];
    for (int i = 0; i < 768; ++i) {
      const int whole = static_cast<int>(words[i] % 511) - 255;
      const float value = std::ldexp(whole, is_exact ? -3 : -static_cast<int>(words[i] >> 29));
      const auto bits = std::bit_cast<std::uint32_t>(values[i / 256][i / 16 % 16][i % 16] = value);
      const std::uint32_t f16 = (bits >> 16 & 0x8000) | (((bits >> 13) - (112 << 10)) & 0x7FFF);
      if (i < 512) halves[i] = probe == Probe::mma_bf16 || whole == 0 ? bits >> 16 : f16;
    }
    std::memcpy(words.data(), halves, sizeof halves);
    std::memcpy(&words[256], values[2], sizeof values[2]);
    for (int i = 0; i < 256; ++i) {
      size[i] = std::abs(exact[i] = values[2][i / 16][i % 16]);
      for (int k = 0; k < 16; ++k) {
        const double term = double{values[0][i / 16][k]} * values[1][k][i % 16];
        exact[i] += term, size[i] += std::abs(term);
      }
    }
  }
  Words words;
  double exact[256];
  double size[256];
};

TEST(Emulator, MultipliesMatricesFromTheirFragments) {
  for (const Probe probe : {Probe::mma_f16, Probe::mma_bf16}) {
    const Product product(probe, true, 1);
    Words out;
    ridge_probe(probe, product.words, out);
    for (int i = 0; i < 256; ++i) ASSERT_EQ(std::bit_cast<float>(out[i]), product.exact[i]) << i;
  }
}

using ProbeFunction = decltype(&ridge_probe);

// Bit for bit, except where a tensor core rounds: it cuts each of 17 terms two bits below the last
// place of the largest, and then the sum, while the emulator cuts only the sum.
void compare_probes(ProbeFunction theirs) {
  for (unsigned run = 0; run < 16 * kProbeNames.size(); ++run) {
    const auto probe = static_cast<Probe>(run / 16);
    SCOPED_TRACE(kProbeNames[run / 16]);
    const Product product(probe, run % 2 == 0, run);
    const Words in = probe < Probe::mma_f16 ? random_words(run) : product.words;
    Words ours;
    Words other;
    emulator().configure({});
    ridge_probe(probe, in, ours);
    emulator().configure({.order = Order::shuffled, .seed = run});
    theirs(probe, in, other);
    ASSERT_NE(ours, Words(kProbeWords));
    if (probe < Probe::mma_f16 || run % 2 == 0) {
      EXPECT_EQ(ours, other);
      continue;
    }
    for (int i = 0; i < 256; ++i) {
      ASSERT_NEAR(std::bit_cast<float>(ours[i]), std::bit_cast<float>(other[i]),
                  (17.0 / 4 + 2) * 0x1p-23 * product.size[i]);
    }
  }
}

TEST(Emulator, ProbesDoNotDependOnOrder) { compare_probes(ridge_probe); }

TEST(Gpu, InstructionsDoWhatTheEmulatorDoes) {
  const auto path = std::filesystem::read_symlink("/proc/self/exe").parent_path() /
                    "../lib/libridgeblas_probes.so";
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  ASSERT_NE(library, nullptr) << dlerror();
  const Runtime* gpu =
      reinterpret_cast<decltype(&ridge_cuda_runtime)>(dlsym(library, "ridge_cuda_runtime"))();
  try {
    gpu->device_count();
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  ASSERT_NE(gpu->device_info().name, runtime().device_info().name);
  compare_probes(reinterpret_cast<ProbeFunction>(dlsym(library, "ridge_probe")));
}

}  // namespace
}  // namespace ridge::emulator
