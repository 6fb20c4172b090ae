// The order among the instructions of a Cube core. The model runs each at once, so it has to work
// out whether the chip would have: every pipe numbers its instructions, and has a vector clock of
// those that are known to finish before its next one starts. Even a pipe's own may overlap.
#pragma once

#include <kernel_operator.h>

#include "emulator/machine.h"

namespace ridge::model::cube {

inline void require(bool holds, const char* rule) {
  if (!holds) emulator::fault(0, "Cube: %s", rule);
}

class Pipes {
 public:
  using Clock = std::array<int, PIPE_ALL>;
  /// Of 32 bytes of a buffer: each pipe's last write, and its last read.
  struct Uses {
    Clock written, read;
    bool is_from_large_mmad;
  };

  /// Starts an instruction, to which the accesses that follow belong.
  void issue(Pipe pipe) { ++issued_[pipe_ = pipe]; }

  void read(Uses& uses) const {
    require(follows(pipe_, uses.written), "a read is not ordered after a write");
    uses.read[pipe_] = issued_[pipe_];
  }
  /// The chip itself orders two Mmads into the same sums, if both are large.
  void write(Uses& uses, bool is_large_mmad = false) const {
    require(follows(pipe_, uses.read), "a write is not ordered after a read");
    require((is_large_mmad && uses.is_from_large_mmad) || follows(pipe_, uses.written),
            "a write is not ordered after a write");
    uses = {{}, {}, is_large_mmad};
    uses.written[pipe_] = issued_[pipe_];
  }

  void set(HardEvent event, Field id) {
    const Pipe from = kEnds[int(event)][0];
    Flag& flag = flag_of(event, id);
    require(!flag.is_up, "a flag is set while it is up");
    require(follows(from, flag.clock), "a flag is set with no order after its last wait");
    flag = {true, known_[from]};
    flag.clock[from] = issued_[from];
  }
  void wait(HardEvent event, Field id) {
    const Pipe to = kEnds[int(event)][1];
    Flag& flag = flag_of(event, id);
    require(flag.is_up, "a wait on a flag that is down would hang");
    std::ranges::transform(known_[to], flag.clock, known_[to].begin(), std::ranges::max);
    flag = {};
    flag.clock[to] = ++issued_[to];
  }
  void barrier(Pipe pipe) {
    if (pipe == PIPE_ALL) return known_.fill(finished_ = issued_);
    known_[pipe][pipe] = issued_[pipe];
  }

  bool are_idle() const { return finished_ == issued_; }
  void check_exit() const {
    for (const Flag& flag : flags_) require(!flag.is_up, "a flag is left up");
    require(are_idle(), "the kernel does not end with a barrier on all pipes");
  }

 private:
  static constexpr int kIds = 6;
  static constexpr Pipe kEnds[][2] = {{PIPE_MTE2, PIPE_MTE1}, {PIPE_MTE1, PIPE_MTE2},
                                      {PIPE_MTE1, PIPE_M},    {PIPE_M, PIPE_MTE1},
                                      {PIPE_M, PIPE_FIX},     {PIPE_FIX, PIPE_M}};
  struct Flag {
    bool is_up;
    Clock clock;  ///< Of the set, if it is up, and otherwise of the wait.
  };

  Flag& flag_of(HardEvent event, Field id) {
    require(id >= 0 && id < kIds, "a flag's id is not from 0 to 5");
    return flags_[Field(event) * kIds + id];
  }
  bool follows(Pipe pipe, const Clock& earlier) const {
    return std::ranges::equal(earlier, known_[pipe], std::less_equal());
  }

  Pipe pipe_ = PIPE_M;
  Clock issued_{}, finished_{};
  std::array<Clock, PIPE_ALL> known_{};
  std::array<Flag, std::size(kEnds) * kIds> flags_{};
};

}  // namespace ridge::model::cube
