// The emulated device while it runs a kernel. Each of the GPU's threads runs on a fiber until it
// has to wait for others. The runtime lets one host thread in at a time.
#pragma once

#include <memory>
#include <vector>

#include "device/cuda/dialect.h"
#include "emulator/emulator.h"
#include "emulator/memory.h"
#include "emulator/races.h"
#include "emulator/traffic.h"

namespace ridge::emulator {

class Fiber;
using cuda::kWarp;
using cuda::Site;

struct AsyncCopy {
  std::size_t offset;
  int bytes;
  int group;
  std::array<std::byte, 16> value;
};

struct Thread {
  int index = 0;
  Fiber* fiber = nullptr;  ///< Null until it starts.
  int collectives = 0;
  int copy_groups = 0;
  std::vector<AsyncCopy> copies;
};

/// Of the threads that have reached a barrier or a collective instruction.
struct Meeting {
  int arrived = 0;
  Site site = 0;
};

struct Warp {
  Meeting meeting;
  Stamp time = 0;
  /// Two sets, since a lane may reach the next collective before the others have read this one.
  cuda::native::Slot slots[2][kWarp];
};

struct Spinner {
  Thread* thread;
  const int* flag;
  int least;
};

struct Block {
  int index = 0;
  int unfinished = 0;
  Meeting barrier;
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  std::vector<Thread*> order;        ///< Warp by warp, from the last to run to the first.
  std::vector<Thread**> warp_order;  ///< Where each warp is in `order`.
  std::vector<Thread*> ready;        ///< The last runs next.
  std::vector<Spinner> spinning;
  std::vector<std::byte> shared;
  Races races;
  Traffic traffic;
};

struct Machine {
  /// Shared memory's addresses, which lead nowhere, have this much of the same on either side.
  static constexpr Address kArenaMargin = 1 << 20;
  Address arena = reserve(2 * kArenaMargin) + kArenaMargin;

  Block* block = nullptr;
  Thread* thread = nullptr;
  Stamp time = 0;
  Settings settings;
  Counts counts;
  GlobalMemory memory;
};
/// The emulator's state is never destroyed, since a static Context may outlive it.
extern Machine& machine;

/// Throws an Error that describes the kernel's first fault.
void run(const cuda::Launch& launch);
/// Reproducible from Settings::seed.
unsigned random_below(std::size_t bound);
void reseed();

// For the thread that is running.
inline Warp& warp() { return machine.block->warps[machine.thread->index / kWarp]; }
inline Stamp stamp() { return warp().time + machine.thread->index; }
[[noreturn]] __attribute__((format(printf, 2, 3))) void fault(Site site, const char* format, ...);
void meet_block(Site site);
void meet_warp(Site site, bool orders_memory);
void spin(const int* flag, int least);
void let_other_blocks_run();
/// Completes the asynchronous copies of the groups before this one.
void land_copies(int group);

}  // namespace ridge::emulator
