// The dialect's instructions, as calls into the emulator. Included by src/device/cuda/dialect.h.
#pragma once

#include <cmath>
#include <typeinfo>

namespace ridge::cuda::native {

template <int kBytes>
using Word = Pack<unsigned char, kBytes>;

/// Of the thread that is running.
struct Registers {
  int thread;
  int block;
  int blocks;
  void* arena;
  Index fmas;
};
extern Registers registers;

/// What each lane brings to a warp's collective instruction.
using Slot = Pack<unsigned char, 64>;

// These check and count an access, and return where the bytes really are.
template <int kBytes>
const void* read(const void* address, Route route, Site site);
template <int kBytes>
void* write(void* address, Site site);
/// Waits for the warp, and returns all of its slots.
const Slot* gather(const void* value, int bytes, Site site);
void copy_async(void* to, const void* from, int width, int bytes, Site site);
void await_copies(int pending);

void barrier(Site site);
void warp_barrier(Site site);
void fence();
void skip(bool is_write, int bytes, Site site);
unsigned ballot(bool vote, Site site);
int atomic_add(int* to, int value, Site site);
int atomic_max(int* to, int value, Site site);
void publish(int* flag, int value, Site site);
int await(const int* flag, int least, Site site);
void commit_copies();
Fragment4 load_matrices(const void* row, bool transposed, Site site);
void mma(Half type, Pack<float, 4>& sum, Fragment4 a, Fragment2 b, Site site);
std::uint32_t multiply_pairs(Half type, std::uint32_t a, std::uint32_t b);

inline int thread() { return registers.thread; }
inline int block() { return registers.block; }
inline int blocks() { return registers.blocks; }
inline void* arena() { return registers.arena; }
inline BFloat16 to_bfloat16(float value) { return BFloat16(value); }
inline void count_fma() { ++registers.fmas; }

template <int kBytes, Route kRoute>
Word<kBytes> load(const void* from, Site site) {
  Word<kBytes> word;
  std::memcpy(&word, read<kBytes>(from, kRoute, site), kBytes);
  return word;
}
template <int kBytes>
void store(void* to, Word<kBytes> word, Site site) {
  std::memcpy(write<kBytes>(to, site), &word, kBytes);
}

template <bool kXor, class T>
T shuffle(T value, int lane, Site site) {
  static_assert(sizeof(T) <= sizeof(Slot));
  const int source = (kXor ? thread() ^ lane : lane) & (kWarp - 1);
  std::memcpy(static_cast<void*>(&value), gather(&value, sizeof(T), site) + source, sizeof(T));
  return value;
}

template <int kBytes>
void copy_async(void* to, const void* from, int bytes, Site site) {
  copy_async(to, from, kBytes, bytes, site);
}
template <int kPending>
void await_copies() {
  await_copies(kPending);
}

template <class Kernel, int kBlocksPerCore>
void enter(const void* kernel) {
  (*static_cast<const Kernel*>(kernel))();
}
template <class Kernel>
const char* name() {
  return typeid(Kernel).name();
}

}  // namespace ridge::cuda::native
