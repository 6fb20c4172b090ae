// The one place where kernels meet CUDA: its `native` instructions, and what it can do beyond
// simt/instructions.h. The tests supply another `native`, which runs on the host.
#pragma once

#include <cstring>

#include "device/simt/runtime.h"

#ifdef __CUDACC__
#define RIDGE_DEVICE __device__ __forceinline__
#define RIDGE_HOST_DEVICE __host__ __device__ __forceinline__
#define RIDGE_UNROLLED _Pragma("unroll")
#define RIDGE_ROLLED _Pragma("unroll 1")
#else
#define RIDGE_DEVICE inline
#define RIDGE_HOST_DEVICE inline
#define RIDGE_UNROLLED
#define RIDGE_ROLLED
#endif

/// Instantiates run(Queue&, const Job<T>&) for s, d, c and z.
#define RIDGE_RUNS(Job)                                  \
  template void run(Queue&, const Job<float>&);          \
  template void run(Queue&, const Job<double>&);         \
  template void run(Queue&, const Job<Complex<float>>&); \
  template void run(Queue&, const Job<Complex<double>>&);

#include "device/simt/words.h"

namespace ridge::cuda {

/// What a block can have on every GPU from compute capability 8.0 on.
inline constexpr Index kMostSharedBytes = 99 << 10;

/// Four or two registers of a warp's matrix, each with two 16-bit elements.
using Fragment4 = Pack<std::uint32_t, 4>;
using Fragment2 = Pack<std::uint32_t, 2>;
enum class Half : std::uint8_t { f16, bf16 };

}  // namespace ridge::cuda

#ifndef __CUDACC__
#include "emulator/native.h"
#else
namespace ridge::cuda::native {

template <int kBytes>
using Word = std::conditional_t<
    kBytes == 16, uint4,
    std::conditional_t<
        kBytes == 8, uint2,
        std::conditional_t<kBytes == 4, unsigned,
                           std::conditional_t<kBytes == 2, unsigned short, unsigned char>>>>;

RIDGE_DEVICE int thread() { return threadIdx.x; }
RIDGE_DEVICE int block() { return blockIdx.x; }
RIDGE_DEVICE int blocks() { return gridDim.x; }
RIDGE_DEVICE void* arena() {
  extern __shared__ __align__(128) unsigned char bytes[];
  return bytes;
}
RIDGE_DEVICE void barrier(Site) { __syncthreads(); }
RIDGE_DEVICE void warp_barrier(Site) { __syncwarp(); }
RIDGE_DEVICE void fence() { __threadfence(); }
RIDGE_DEVICE void count_fma() {}
RIDGE_DEVICE void skip(bool, int, Site) {}
RIDGE_DEVICE BFloat16 to_bfloat16(float value) {
  std::uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return BFloat16::from_bits(bits);
}

template <int kBytes, Route kRoute>
RIDGE_DEVICE Word<kBytes> load(const void* from, Site) {
  const auto* word = static_cast<const Word<kBytes>*>(from);
  if constexpr (kRoute == Route::input) return __ldg(word);
  if constexpr (kRoute == Route::fresh) return __ldcg(word);
  return *word;
}
// As one integer: nvcc takes a uint4 apart, and does not always put its four stores together again.
template <int kBytes>
RIDGE_DEVICE void store(void* to, Word<kBytes> word, Site) {
  using Whole = std::conditional_t<kBytes == 16, unsigned __int128,
                                   std::conditional_t<kBytes == 8, std::uint64_t, Word<kBytes>>>;
  *static_cast<Whole*>(to) = bits_as<Whole>(word);
}

template <bool kXor, class T>
RIDGE_DEVICE T shuffle(T value, int lane, Site) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  RIDGE_UNROLLED for (unsigned& word : words) {
    word = kXor ? __shfl_xor_sync(~0U, word, lane) : __shfl_sync(~0U, word, lane);
  }
  memcpy(&value, words, sizeof(T));
  return value;
}
RIDGE_DEVICE unsigned ballot(bool vote, Site) { return __ballot_sync(~0U, vote); }

RIDGE_DEVICE int atomic_add(int* to, int value, Site) { return atomicAdd(to, value); }
RIDGE_DEVICE int atomic_max(int* to, int value, Site) { return atomicMax(to, value); }
RIDGE_DEVICE void publish(int* flag, int value, Site) {
  asm volatile("st.release.gpu.s32 [%0], %1;" ::"l"(flag), "r"(value) : "memory");
}
RIDGE_DEVICE int await(const int* flag, int least, Site) {
  int seen;
  do {
    asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(flag) : "memory");
  } while (seen < least);
  return seen;
}

RIDGE_DEVICE unsigned shared_offset(const void* address) {
  return static_cast<unsigned>(__cvta_generic_to_shared(address));
}
template <int kBytes>
RIDGE_DEVICE void copy_async(void* to, const void* from, int bytes, Site) {
  const auto source = __cvta_generic_to_global(from);
  if constexpr (kBytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_offset(to)),
                 "l"(source), "r"(bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_offset(to)),
                 "l"(source), "n"(kBytes), "r"(bytes)
                 : "memory");
  }
}
RIDGE_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int kPending>
RIDGE_DEVICE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

#define RIDGE_LDMATRIX(modifier)                                                           \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])                    \
               : "r"(shared_offset(row))                                                   \
               : "memory")
RIDGE_DEVICE Fragment4 load_matrices(const void* row, bool transposed, Site) {
  Fragment4 out;
  if (transposed) {
    RIDGE_LDMATRIX(".trans");
  } else {
    RIDGE_LDMATRIX("");
  }
  return out;
}

#define RIDGE_MMA(type)                                                     \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type       \
               ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])     \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
RIDGE_DEVICE void mma(Half type, Pack<float, 4>& sum, Fragment4 a, Fragment2 b, Site) {
  if (type == Half::f16) {
    RIDGE_MMA("f16");
  } else {
    RIDGE_MMA("bf16");
  }
}

// Compute capability 8.0 has no plain product of bfloat16, and adding -0 changes nothing.
RIDGE_DEVICE std::uint32_t multiply_pairs(Half type, std::uint32_t a, std::uint32_t b) {
  if (type == Half::f16) {
    asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  } else {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(0x80008000U));
  }
  return a;
}

template <class Kernel, int kBlocksPerCore>
__global__ void __launch_bounds__(Kernel::kThreads, kBlocksPerCore)
    enter(const __grid_constant__ Kernel kernel) {
  kernel();
}
template <class Kernel>
const char* name() {
  return "";
}

}  // namespace ridge::cuda::native
#endif

namespace ridge::cuda::native {

template <class Kernel>
void start(Stream stream, Index blocks, const Kernel& kernel, Index shared_bytes) {
  const void* function = nullptr;
  if constexpr (requires { Kernel::kBlocksPerCore; }) {
    function = reinterpret_cast<const void*>(&enter<Kernel, Kernel::kBlocksPerCore>);
  } else {
    function = reinterpret_cast<const void*>(&enter<Kernel, 1>);
  }
  runtime().launch(stream, {function, &kernel, sizeof(Kernel), blocks, Kernel::kThreads,
                            shared_bytes, name<Kernel>()});
}

}  // namespace ridge::cuda::native

#include "device/simt/instructions.h"

namespace ridge::cuda {

RIDGE_DEVICE int block_count() { return native::blocks(); }

/// It orders memory among the lanes of the warp.
RIDGE_DEVICE void warp_barrier(RIDGE_SITE) { native::warp_barrier(site); }

/// Bit l is lane l's vote.
RIDGE_DEVICE unsigned ballot(bool vote, RIDGE_SITE) { return native::ballot(vote, site); }

RIDGE_DEVICE double fma(double a, double b, double c) {
  return native::count_fma(), ::fma(a, b, c);
}

/// Two 16-bit products at once, rounded to nearest even, with subnormal numbers.
RIDGE_DEVICE std::uint32_t multiply_pairs(Half type, std::uint32_t a, std::uint32_t b) {
  return native::multiply_pairs(type, a, b);
}

/// Orders this thread's global accesses, as other blocks see them.
RIDGE_DEVICE void fence() { native::fence(); }
/// In global memory. They return the old value, and order nothing.
RIDGE_DEVICE int atomic_add(int* to, int value, RIDGE_SITE) {
  return native::atomic_add(to, value, site);
}
RIDGE_DEVICE int atomic_max(int* to, int value, RIDGE_SITE) {
  return native::atomic_max(to, value, site);
}
/// A releasing store, and an acquiring spin until the flag is at least `least`; it returns the
/// flag. Blocks start in any order, so wait only for one that is known to have started.
RIDGE_DEVICE void publish(int* flag, int value, RIDGE_SITE) { native::publish(flag, value, site); }
RIDGE_DEVICE int await(const int* flag, int least, RIDGE_SITE) {
  return native::await(flag, least, site);
}

/// Starts to copy the first `bytes` of 4, 8 or 16 from global to shared memory; the rest become
/// zero. Both addresses are aligned to kBytes. The copy has arrived, for this thread, after
/// commit_copies and an await_copies that leaves only the kPending later groups in flight.
template <int kBytes>
RIDGE_DEVICE void copy_async(void* to, const void* from, int bytes = kBytes, RIDGE_SITE) {
  static_assert(kBytes == 4 || kBytes == 8 || kBytes == 16);
  native::copy_async<kBytes>(to, from, bytes, site);
}
template <int kBytes>
RIDGE_DEVICE void copy_async_if(bool active, void* to, const void* from, int bytes, RIDGE_SITE) {
  if (active) return copy_async<kBytes>(to, from, bytes, site);
  native::skip(true, kBytes, site), native::skip(false, kBytes, site);
}
RIDGE_DEVICE void commit_copies() { native::commit_copies(); }
template <int kPending>
RIDGE_DEVICE void await_copies() {
  native::await_copies<kPending>();
}

// Below, g is lane / 4 and t is lane % 4, and elements fill a register from its low bits.

/// Four 8 x 8 matrices of 16-bit elements from shared memory. Lane 8 j + r points at row r of
/// matrix j, and register j receives that matrix's (g, 2t) and (g, 2t + 1), or those of its
/// transpose.
RIDGE_DEVICE Fragment4 load_matrices(const void* row, bool transposed, RIDGE_SITE) {
  return native::load_matrices(row, transposed, site);
}
/// Adds a 16 x 16 A times a 16 x 8 B to `sum`, on a tensor core. Register j of A starts at
/// (g + 8 (j % 2), 2t + 8 (j / 2)), register j of B at (2t + 8j, g), and sum[i] is at
/// (g + 8 (i / 2), 2t + i % 2).
RIDGE_DEVICE void mma(Half type, Pack<float, 4>& sum, Fragment4 a, Fragment2 b, RIDGE_SITE) {
  native::mma(type, sum, a, b, site);
}

}  // namespace ridge::cuda
