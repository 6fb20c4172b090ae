// What the machine can do with no BLAS in the way. It shares no code with the library's kernels,
// and always uses the widest vectors that the CPU has.
#include <atomic>
#include <cstring>
#include <thread>

#include "bench/calls.h"
#include "cpu/machine/features.h"

namespace ridge::cli {
namespace {

// Makes the compiler believe that `value` was used, and that it and all memory may have changed.
template <class T>
[[gnu::always_inline]] inline void escape(T& value) {
  asm volatile("" : "+m"(value) : : "memory");
}

// One thread's share of an operand.
struct Stream {
  std::array<char*, Case::kSets> sets;
  Index bytes;
  bool read, written;
};

// Does the arithmetic if `flops` is not zero, and else touches the streams `calls` times.
template <class Floats, class Bits>
[[gnu::always_inline]] inline void kernel(double flops, const std::vector<Stream>& streams,
                                          Index calls) {
  // Enough independent sums to hide the latency, and few enough to stay in registers.
#ifdef __x86_64__
  constexpr int kChains = 12;
#else
  constexpr int kChains = 24;
#endif
  Floats start[kChains + 1] = {}, sums[kChains];
  escape(start);
  const Floats factor = start[kChains] + 1e-10F;  // Too small to change a sum.
#pragma GCC unroll 24
  for (int j = 0; j < kChains; ++j) sums[j] = start[j] + 1.1F;
  for (auto i = static_cast<Index>(flops * 2 / kChains / sizeof(Floats)); i > 0; --i) {
#pragma GCC unroll 24
    for (Floats& sum : sums) sum += sum * factor;
  }
#pragma GCC unroll 24
  for (int j = 0; j < kChains; ++j) start[j] = sums[j];
  escape(start);

  // Four places at once keep more cache misses in flight than one does.
  Bits hidden{};
  escape(hidden);
  const Bits zero = hidden;
  Bits seen[4] = {};
  for (Index call = turn; call < turn + calls; ++call) {
    for (const auto [sets, bytes, read, written] : streams) {
      char* const data = sets[call % Case::kSets];
      auto* at = reinterpret_cast<Bits*>(data);
      const Index quarter = bytes / static_cast<Index>(4 * sizeof(Bits));
      if (!read) std::memset(data, 0, bytes);
      for (Index i = 0, end = read && written ? quarter : 0; i < end; ++i)
#pragma GCC unroll 4
        for (int j = 0; j < 4; ++j) at[j * quarter + i] ^= zero;
      for (Index i = 0, end = written ? 0 : quarter; i < end; ++i)
#pragma GCC unroll 4
        for (int j = 0; j < 4; ++j) seen[j] ^= at[j * quarter + i];
    }
    escape(hidden);
  }
  hidden = seen[0] ^ seen[1] ^ seen[2] ^ seen[3];
  escape(hidden);
}

#define RIDGE_KERNEL(name, bytes)                                            \
  void name(double flops, const std::vector<Stream>& streams, Index calls) { \
    using Floats = float __attribute__((vector_size(bytes)));                \
    using Bits = int __attribute__((vector_size(bytes)));                    \
    kernel<Floats, Bits>(flops, streams, calls);                             \
  }

RIDGE_KERNEL(kernel_baseline, 16)
#ifdef __x86_64__
[[gnu::target("avx2,fma")]] RIDGE_KERNEL(kernel_avx2, 32)
    [[gnu::target("avx512f")]] RIDGE_KERNEL(kernel_avx512, 64)
#endif

        auto widest_kernel() {
#ifdef __x86_64__
  static const cpu::Features features = cpu::detect_features();
  if (features.avx512) return kernel_avx512;
  if (features.avx2) return kernel_avx2;
#endif
  return kernel_baseline;
}

// From when all threads are ready until the last is done.
template <class Work>
double time_team(int threads, Work work) {
  std::atomic<int> arrivals = 0;
  const auto meet = [&](int round) {
    for (++arrivals; arrivals < round * threads;) std::this_thread::yield();
  };
  std::vector<std::thread> team;
  team.reserve(threads);
  for (int t = 1; t < threads; ++t)
    team.emplace_back([&, t] { meet(1), meet(2), work(t), meet(3); });
  meet(1);
  const double start = now();
  meet(2), work(0), meet(3);
  const double seconds = now() - start;
  for (std::thread& member : team) member.join();
  return seconds;
}

}  // namespace

double time_arithmetic(int threads, Index calls) {
  const double flops = kFlopsPerCall * static_cast<double>(calls) / threads;
  return time_team(threads, [&](int) { widest_kernel()(flops, {}, 0); });
}

double time_traffic(const Case& c, char* memory, int threads, Index calls) {
  const double seconds = time_team(threads, [&](int t) {
    std::vector<Stream> streams;
    for (const Operand& x : c.operands) {
      const Index share = x.stored * x.element_bytes() / threads / 64 * 64;
      char* data = memory + x.start / 64 * 64 + t * share;
      if (share == 0 || (!x.read && !x.written)) continue;
      streams.push_back({{c.set(data, 0), c.set(data, 1)}, share, x.read, x.written});
    }
    widest_kernel()(0, streams, calls);
  });
  turn += calls;
  return seconds;
}

double time_memcpy(const Case& c, char* memory, int threads, Index calls) {
  const auto bytes = static_cast<Index>(c.bytes / 2);  // Each is read, then written.
  const double seconds = time_team(threads, [&](int t) {
    Index first = bytes * t / threads;
    const Index share = bytes * (t + 1) / threads - first;
    for (Index call = turn; call < turn + calls; ++call) {
      std::memcpy(c.set(memory, call) + c.scratch + first, c.set(memory, call) + first, share);
      escape(first);
    }
  });
  turn += calls;
  return seconds;
}

}  // namespace ridge::cli
