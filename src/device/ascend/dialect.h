// The one place where kernels meet the vector cores of an Ascend 950, in Huawei's "pure SIMT" form.
// Device code there has no double and no standard library, and may call only marked functions.
#pragma once

#include <simt_api/asc_simt.h>

#include "device/ascend/syntax.h"

#define RIDGE_DEVICE __aicore__ inline
#define RIDGE_HOST_DEVICE __host__ __aicore__ inline
#define RIDGE_CONSTEXPR __host__ __aicore__ constexpr

/// Instantiates run(Queue&, const Job<T>&) for s and c.
#define RIDGE_RUNS(Job)                         \
  template void run(Queue&, const Job<float>&); \
  template void run(Queue&, const Job<Complex<float>>&);

#include <algorithm>

#include "device/simt/runtime.h"
#include "device/simt/words.h"

namespace ridge::cuda::native {

inline constexpr Index kMostBlocks = 65535;
/// The chip's limit is not documented. The self-test tries this much.
inline constexpr int kMostArgumentBytes = 384;
/// A larger grid is cut into several launches. Each block keeps its number in the whole grid at the
/// start of shared memory, where block() can find it, and the kernel's own part follows.
inline constexpr int kHeaderBytes = 128;

template <int kBytes>
using Word = std::conditional_t<
    kBytes == 16, uint4,
    std::conditional_t<kBytes == 8, uint2,
                       std::conditional_t<kBytes == 4, std::uint32_t, std::uint16_t>>>;

RIDGE_DEVICE char* header() {
  RIDGE_SHARED_BYTES(shared_bytes);
  return shared_bytes;
}
RIDGE_DEVICE void* arena() { return header() + kHeaderBytes; }
RIDGE_DEVICE int thread() { return threadIdx.x; }
RIDGE_DEVICE int block() { return RIDGE_LOAD(reinterpret_cast<int*>(header()), __LINE__); }
RIDGE_DEVICE void barrier(Site) { asc_syncthreads(); }
RIDGE_DEVICE void count_fma() { RIDGE_COUNT(fma()); }
RIDGE_DEVICE void skip([[maybe_unused]] bool is_write, [[maybe_unused]] int bytes,
                       [[maybe_unused]] Site site) {
  RIDGE_COUNT(idle_lane(is_write, bytes, site));
}
// In integers. Whether the chip's own conversion saturates, and turns NaN into zero, depends on a
// register that this form of kernel cannot set.
RIDGE_DEVICE BFloat16 to_bfloat16(float value) { return BFloat16(value); }

template <int kBytes, Route kRoute>
RIDGE_DEVICE Word<kBytes> load(const void* from, [[maybe_unused]] Site site) {
  static_assert(kRoute != Route::fresh, "the cores' data caches are not coherent");
  return RIDGE_LOAD(static_cast<const Word<kBytes>*>(from), site);
}
template <int kBytes>
RIDGE_DEVICE void store(void* to, Word<kBytes> word, [[maybe_unused]] Site site) {
  RIDGE_STORE(static_cast<Word<kBytes>*>(to), word, site);
}

template <bool kXor, class T>
RIDGE_DEVICE T shuffle(T value, int lane, Site) {
  auto words = bits_as<Pack<std::uint32_t, sizeof(T) / 4>>(value);
  RIDGE_UNROLLED for (std::uint32_t& word : words.at) {
    word = kXor ? asc_shfl_xor(word, lane) : asc_shfl(word, lane);
  }
  return bits_as<T>(words);
}

/// A kernel's struct has member initialisers, which an argument may not.
template <class Kernel>
struct Plain {
  static_assert(sizeof(Kernel) <= kMostArgumentBytes);
  alignas(Kernel) unsigned char bytes[sizeof(Kernel)];
};

template <class Kernel>
__global__ __launch_bounds__(Kernel::kThreads) void enter(Plain<Kernel> kernel, int first_block) {
  if (thread() == 0) {
    RIDGE_STORE(reinterpret_cast<int*>(header()), first_block + int(blockIdx.x), __LINE__);
  }
  asc_syncthreads();
  __builtin_bit_cast(Kernel, kernel)();
}

template <class Kernel>
void start(Stream stream, Index blocks, const Kernel& kernel, Index shared_bytes) {
  if (blocks > INT32_MAX) throw Error("Ascend: cannot launch a kernel: it has too many blocks");
  const auto plain = bits_as<Plain<Kernel>>(kernel);
  const auto bytes = static_cast<std::uint32_t>(kHeaderBytes + shared_bytes);
  for (Index first = 0; first < blocks; first += kMostBlocks) {
    const auto count = static_cast<std::uint32_t>(std::min(blocks - first, kMostBlocks));
    RIDGE_LAUNCH(enter<Kernel>, count, Kernel::kThreads, bytes, stream)(plain, int(first));
  }
}

}  // namespace ridge::cuda::native

#include "device/simt/instructions.h"
