// Puts the accesses of a warp's lanes back together into instructions, and counts what they cost.
#pragma once

#include <array>
#include <vector>

#include "emulator/emulator.h"
#include "emulator/memory.h"

namespace ridge::emulator {

/// Of one block. The nth access that each lane makes from one line is taken as one instruction.
class Traffic {
 public:
  /// For an idle lane the address is 0, and for shared memory it is kShared plus the offset.
  static constexpr Address kShared = Address{1} << 63;
  void note(int thread, int line, bool is_write, int bytes, Address address);

  /// Where the lanes are known to be in step.
  void finish_warp(int warp, Counts& counts);
  void finish_block(Counts& counts);

 private:
  using Instruction = std::array<Address, 32>;
  struct Log {
    int line;
    bool is_write;
    int bytes;
    std::array<std::size_t, 32> made{};
    std::vector<Instruction> instructions{};
  };

  void count_sectors(const Log& log, const Instruction& instruction, Counts& counts);
  static void count_banks(const Log& log, const Instruction& instruction, Counts& counts);

  std::array<std::vector<Log>, 32> logs_;
  std::array<std::vector<Address>, 2> sectors_;  ///< Read, and written.
};

}  // namespace ridge::emulator
