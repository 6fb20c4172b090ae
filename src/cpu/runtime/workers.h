// The pool's threads: one for each core, started at its first lease.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include <cfenv>
#include <chrono>

#include "cpu/machine/machine.h"

namespace ridge::cpu {

/// A member's cells that no one has claimed: the first in the low half, and the end in the high.
using Cells = std::atomic<std::uint64_t>;

/// One run of a lease. It lies on the caller's stack, and the workers get their own copies of what
/// they always need.
struct Phase {
  struct Task {
    void (*call)(const void* work, Index cell, int member);
    const void* work;
    femode_t mode;
    /// Whether members have more than one cell, and whether some are woken by others.
    bool has_spare_cells, has_tree;
  };

  Task task;
  std::span<const std::uint16_t> members;
  Cells callers_cells;
  std::atomic<int> callers_cpu = -1;  ///< Kept only where workers have spare cells.
};

/// All that passes between caller and worker lies in the first cache line.
struct alignas(kLineBytes) Worker {
  enum class State : std::uint8_t { idle, assigned, running };

  /// Whether it was assigned, and is now `next`.
  bool claim(State next) {
    State expected = State::assigned;
    return state.load() == expected && state.compare_exchange_strong(expected, next);
  }
  void wake() {
    if (asleep && asleep.exchange(false)) sem_post(&alarm);
  }

  std::atomic<State> state = State::idle;
  std::atomic<bool> asleep = false;
  std::uint16_t rank = 0;
  int raised =
      0;  ///< The caller's exception flags on the way out, and the worker's on the way back.
  Cells cells = 0;
  std::atomic<Phase*> phase = nullptr;
  Phase::Task task{};
  alignas(kLineBytes) sem_t alarm{};
  // The rest belongs to whoever has taken it.
  alignas(kLineBytes) std::atomic<bool> is_taken = false;
  bool is_started = false;
  pthread_t thread{};
  unsigned missed = 0;  ///< Phases in a row that it came too late for.
};
static_assert(offsetof(Worker, alarm) == kLineBytes);

/// By their places in the Topology. Zero-initialised, so that untouched ones cost no memory.
inline constinit Worker workers[kMostThreads];

/// Whether this thread is doing a cell.
inline constinit thread_local bool is_in_cell = false;

/// Does the cells of member `rank`, and then any that it can claim from others.
void do_cells(const Phase::Task& task, Phase& phase, int rank, Cells& own);
/// Wakes those that member `rank` answers for.
void wake_children(const Phase& phase, int rank);

/// For a thread that is about to use workers, which then stay until it has ended. It may fail.
bool become_user();
/// For one that the caller has taken. It may fail.
bool start(Worker& worker);
/// Linux often wakes a thread on its waker's core, and takes milliseconds to move it to an idle
/// one.
void move_away(const Worker& worker);
/// In the child of a fork.
void forget_workers();

/// Returns whether `done` came true in time. Yields after a moment, for when cores are too few.
template <class Done>
bool spin_until(const Done& done, std::chrono::nanoseconds limit) {
  using Clock = std::chrono::steady_clock;
  const auto spin = [&] {
    for (int i = 0; i < 64; ++i) {
      if (done()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    return false;
  };
  if (spin()) return true;
  for (const auto start = Clock::now(); !spin();) {
    const auto waited = Clock::now() - start;
    if (waited > limit) return false;
    if (waited > std::chrono::microseconds(50)) sched_yield();
  }
  return true;
}

}  // namespace ridge::cpu
