// What kernels can do on every chip. A chip's dialect.h includes this after its own `native`.
//
// A kernel is a trivially copyable struct of its arguments, with kThreads (a multiple of 32) and a
// const call operator. Optionally it has a type Shared, its shared memory, and kBlocksPerCore, how
// many blocks its registers must leave room for. Grids and blocks have one dimension. Kernels touch
// global and shared memory only through the dialect. Every thread of a block must reach each
// barrier, and every lane of a warp each shuffle, vote and matrix instruction.
#pragma once

#include "device/simt/runtime.h"
#include "device/simt/words.h"

namespace ridge::cuda {

RIDGE_DEVICE int thread_index() { return native::thread(); }
RIDGE_DEVICE int lane_index() { return native::thread() & (kWarp - 1); }
RIDGE_DEVICE int warp_index() { return native::thread() >> 5; }
RIDGE_DEVICE int block_index() { return native::block(); }

/// The block's shared memory, aligned to 128 bytes and not cleared.
template <class T>
RIDGE_DEVICE T* shared() {
  return static_cast<T*>(native::arena());
}

/// It orders memory among the threads of the block. A shuffle does not.
RIDGE_DEVICE void barrier(RIDGE_SITE) { native::barrier(site); }

/// The value of lane `lane` % 32, or of the lane whose index differs in the bits of `mask`.
template <class T>
RIDGE_DEVICE T shuffle(T value, int lane, RIDGE_SITE) {
  return native::shuffle<false>(value, lane, site);
}
template <class T>
RIDGE_DEVICE T shuffle_xor(T value, int mask, RIDGE_SITE) {
  return native::shuffle<true>(value, mask, site);
}

/// From global or shared memory, in words of alignof(T). Route::input is for global memory that
/// this launch never writes, and Route::fresh for what other blocks of this launch wrote.
template <Route kRoute = Route::plain, class T>
RIDGE_DEVICE T load(const T* from, RIDGE_SITE) {
  constexpr int kBytes = alignof(T);
  native::Word<kBytes> words[sizeof(T) / kBytes];
  RIDGE_UNROLLED for (std::size_t word = 0; word < sizeof(T) / kBytes; ++word) {
    words[word] =
        native::load<kBytes, kRoute>(reinterpret_cast<const char*>(from) + word * kBytes, site);
  }
  return bits_as<T>(words);
}
template <class T>
RIDGE_DEVICE void store(T* to, const std::type_identity_t<T>& value, RIDGE_SITE) {
  constexpr int kBytes = alignof(T);
  native::Word<kBytes> words[sizeof(T) / kBytes];
  __builtin_memcpy(static_cast<void*>(words), &value, sizeof(T));
  RIDGE_UNROLLED for (std::size_t word = 0; word < sizeof(T) / kBytes; ++word) {
    native::store<kBytes>(reinterpret_cast<char*>(to) + word * kBytes, words[word], site);
  }
}

/// Zero for an idle lane. Unlike an `if`, these keep the lanes in step for the emulator's counters.
template <Route kRoute = Route::plain, class T>
RIDGE_DEVICE T load_if(bool active, const T* from, RIDGE_SITE) {
  if (active) return load<kRoute>(from, site);
  RIDGE_UNROLLED for (unsigned word = 0; word < sizeof(T) / alignof(T); ++word) {
    native::skip(false, alignof(T), site);
  }
  return T{};
}
template <class T>
RIDGE_DEVICE void store_if(bool active, T* to, const std::type_identity_t<T>& value, RIDGE_SITE) {
  if (active) return store(to, value, site);
  RIDGE_UNROLLED for (unsigned word = 0; word < sizeof(T) / alignof(T); ++word) {
    native::skip(true, alignof(T), site);
  }
}

/// As in load(as_pack<4>(address)). The address must be aligned as the pack is.
template <int kCount, class T>
RIDGE_HOST_DEVICE auto* as_pack(T* address) {
  using Packed = Pack<std::remove_const_t<T>, kCount>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Packed, Packed>*>(address);
}
RIDGE_HOST_DEVICE bool is_aligned(const void* address, int bytes) {
  return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
}

/// Nothing else is ever fused.
RIDGE_DEVICE float fma(float a, float b, float c) { return native::count_fma(), fmaf(a, b, c); }

/// As BFloat16(value), but which NaN comes out is not fixed.
RIDGE_DEVICE BFloat16 to_bfloat16(float value) { return native::to_bfloat16(value); }

/// Does nothing for an empty grid. `shared_bytes` is for a kernel that has no type Shared.
template <class Kernel>
void launch(Stream stream, Index blocks, const Kernel& kernel, Index shared_bytes = 0) {
  static_assert(std::is_trivially_copyable_v<Kernel>);
  if constexpr (requires { typename Kernel::Shared; }) {
    shared_bytes = sizeof(typename Kernel::Shared);
  }
  if (blocks != 0) native::start(stream, blocks, kernel, shared_bytes);
}

}  // namespace ridge::cuda
