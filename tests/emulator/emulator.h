// What tests can set and read of the emulator. It runs the kernels' own source on the host.
//
// As on a GPU, the host cannot touch device memory, kernels cannot touch pageable memory, and work
// is done only when something waits for it. A kernel's fault is an Error from the call that waited.
// It promises no more than CUDA's manual: neither releasing memory nor copying pageable memory
// waits.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "device/simt/runtime.h"

namespace ridge::emulator {

/// Of the lanes in a warp, the warps in a block, and the blocks. In a shuffle, several blocks are
/// live at once and take turns at their atomics, fences and flags.
enum class Order : std::uint8_t { forwards, backwards, shuffled };

inline constexpr int kDevices = 2;

struct Settings {
  Order order = Order::forwards;
  unsigned seed = 1;
  bool finds_races = true;
  /// The counts of memory traffic, which are slow. The other counts are always kept.
  bool counts_traffic = false;
  /// Few, so that small problems take the kernels that large ones take on a GPU.
  int multiprocessors = 4;
  /// Runs a sample of each launch, which includes its last block, and scales the counts up to the
  /// whole. Results are then partial, and blocks must not wait for each other.
  int one_block_in = 1;
};

struct Counts {
  Index launches = 0;
  Index allocations = 0;
  /// How often the host waited for the device, for whatever reason.
  Index synchronizations = 0;
  /// Those that CUDA would have opened, had they not been open.
  std::set<int> devices;
  Index fmas = 0;         ///< By fma(), one for each lane.
  Index tensor_fmas = 0;  ///< By mma(), 2048 for each warp.

  /// The distinct 32-byte sectors of each instruction of each warp, added up: no cache is assumed.
  Index sectors_read = 0;
  Index sectors_written = 0;
  /// The distinct sectors of each block, added up: what a perfect L1 would ask of L2.
  Index block_sectors_read = 0;
  Index block_sectors_written = 0;
  /// In words of 4 bytes, for each lane.
  Index shared_words_read = 0;
  Index shared_words_written = 0;
  /// The passes through the banks beyond the one that each warp, half or quarter needs.
  Index read_conflicts = 0;
  Index write_conflicts = 0;
  /// Both kinds, by the line of source that caused them.
  std::map<int, Index> conflicts_by_line;
  /// Each launch by itself, if traffic is counted.
  std::vector<Counts> by_launch;
};

class Emulator {
 public:
  // All of these first finish the work in flight.
  virtual void configure(const Settings& settings) const = 0;
  /// Since the last time.
  virtual Counts take_counts() const = 0;
  /// Lets kernels use only these bytes of the allocation that holds them, until the next such call.
  virtual void confine(const void* address, Index bytes, bool is_writable) const = 0;
  /// Makes the caller's own memory count as the device's, in place of any such that it overlaps.
  virtual void adopt(const void* address, Index bytes) const = 0;
  virtual void disown(const void* address) const = 0;

 protected:
  ~Emulator() = default;
};

/// Only the emulated library has this symbol.
extern "C" RIDGE_API const Emulator* ridge_cuda_emulator();

}  // namespace ridge::emulator
