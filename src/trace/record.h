// What the processes under `ridgeblas run` tell it: a file that all of them map. It starts as
// zeros, has a fixed size, and needs no lock, so it is sound whenever and however a process dies.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace ridge::profile {

/// The environment variable that holds the file's path.
inline constexpr const char* kVariable = "RIDGEBLAS_RUN_RECORD";

using Name = std::array<char, 24>;

/// Calls with the same routine and flags, and with sizes between the same powers of two.
struct Group {
  std::atomic<std::uint64_t> key;  ///< 0 while it is free.
  Name name;                       ///< The routine and its flags, as `ridgeblas bench` takes them.
  int size_count;
  bool is_double;
  std::array<std::atomic<std::uint64_t>, 4> most;
  std::array<std::atomic<std::uint64_t>, 4> not_least;  ///< Inverted, so that 0 is a good start.
  std::atomic<std::uint64_t> calls, nanoseconds;
  std::atomic<double> flops, bytes_read, bytes_updated;
};

struct Record {
  bool is_profiling;
  std::atomic<bool> was_loaded, was_called;
  std::atomic<bool> has_other_blas;
  std::array<char, 1024> other_blas;  ///< The path of one that a process had loaded when it ended.
  /// Libraries whose calls were left alone, each with the reason.
  struct Left {
    std::atomic<std::uint64_t> key;  ///< 0 while it is free.
    std::array<char, 1024> text;
  };
  std::array<Left, 8> left;
  Group overflow;  ///< Takes the calls that find no room.
  std::array<Group, 4096> groups;
};

static_assert(std::atomic<double>::is_always_lock_free);

}  // namespace ridge::profile
