// Finds two threads that use a byte of shared memory, one to write it, with no barrier between.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace ridge::emulator {

/// Who made an access, and when: the time of the warp's last barrier, above the thread's index.
/// Time never goes back, so the accesses of earlier blocks need no clearing.
using Stamp = std::uint64_t;
inline constexpr Stamp kTick = 1 << 12;

class Races {
 public:
  /// What a method finds, unless it is the other thread of a race.
  static constexpr int kNone = -1;
  static constexpr int kCopyInFlight = -2;
  static constexpr int kSeveral = -3;

  void prepare(std::size_t bytes) {
    if (!bytes_.empty()) *this = {};  // Split words are slow, and the next kernel may need none.
    words_.resize(std::max(words_.size(), (bytes + 3) / 4));
  }
  void barrier(Stamp time) { barrier_ = time; }

  int read(std::size_t offset, int bytes, Stamp now) {
    return visit(offset, bytes, [&](Cell& cell) {
      if (cell.read < barrier_) {
        cell.read = now;
      } else if (cell.read != kManyWarps + barrier_) {
        cell.read = joined(cell.read, now);
      }
      return rival(cell.write, now);
    });
  }

  int write(std::size_t offset, int bytes, Stamp now, bool is_async = false) {
    return visit(offset, bytes, [&](Cell& cell) {
      const int writer = rival(cell.write, now);
      cell.write = is_async ? kInFlight : now;
      return writer != kNone ? writer : rival(cell.read, now);
    });
  }

  void land(std::size_t offset, int bytes, Stamp now) {
    visit(offset, bytes, [&](Cell& cell) { return cell.write = now, kNone; });
  }

 private:
  struct Cell {
    Stamp write = 0;
    Stamp read = 0;
  };
  // Flags beside the thread's index, for reads that cannot be put down to one thread.
  static constexpr Stamp kManyLanes = 1 << 10;
  static constexpr Stamp kManyWarps = 1 << 11;
  static constexpr Stamp kInFlight = ~Stamp{0};
  static constexpr Stamp kSplit = kInFlight - 1;  ///< The word's bytes have cells of their own.

  static bool same_thread(Stamp a, Stamp b) { return (a ^ b) % kTick == 0; }
  static bool same_warp(Stamp a, Stamp b) { return ((a ^ b) & ~kManyLanes) % kTick < 32; }
  static bool is_earlier(Stamp a, Stamp b) { return a / kTick < b / kTick; }

  int rival(Stamp then, Stamp now) const {
    if (then < barrier_) [[likely]] {
      return kNone;
    }
    if (then == kInFlight) return kCopyInFlight;
    if (same_thread(then, now) || (same_warp(then, now) && is_earlier(then, now))) return kNone;
    return (then & (kManyLanes | kManyWarps)) != 0 ? kSeveral : static_cast<int>(then % kTick);
  }

  Stamp joined(Stamp then, Stamp now) const {
    if (!same_warp(then, now)) return kManyWarps + barrier_;
    return same_thread(then, now) || is_earlier(then, now) ? now : now | kManyLanes;
  }

  template <class Visit>
  __attribute__((always_inline)) int visit(std::size_t offset, int bytes, Visit cell) {
    const std::size_t end = offset + bytes;
    for (std::size_t at = offset; at < end;) {
      Cell& word = words_[at / 4];
      const bool is_whole = bytes >= 4 && word.write != kSplit;
      if (!is_whole && word.write != kSplit) split(at / 4);
      if (const int found = cell(is_whole ? word : bytes_[at]); found != kNone) return found;
      at += is_whole ? 4 : 1;
    }
    return kNone;
  }

  void split(std::size_t word) {
    bytes_.resize(4 * words_.size());
    std::fill_n(&bytes_[4 * word], 4, words_[word]);
    words_[word].write = kSplit;
  }

  std::vector<Cell> words_;
  std::vector<Cell> bytes_;
  Stamp barrier_ = 0;
};

}  // namespace ridge::emulator
