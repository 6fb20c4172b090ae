#include "cpu/runtime/lease.h"

#include <ridge/threads.h>

#include <utility>

#include "cpu/runtime/placement.h"
#include "cpu/runtime/workers.h"

namespace ridge::cpu {
namespace {

using State = Worker::State;

constinit std::atomic<ridgeblas_parallel_for> hosts_threads = nullptr;
constinit std::atomic<bool> handles_fork = false;
// Calls in progress that are large enough to want threads, and their workers. Each occupies a core.
constinit std::atomic<int> callers = 0;
constinit std::atomic<int> leased = 0;
constinit thread_local const Lease* own_half = nullptr;  // Of a split lease.

void start_afresh() {
  callers = leased = 0;
  forget_workers();
  forget_topology();  // A child often pins itself.
}

// The place that the caller fills: the first in the domain that it is running in.
std::uint16_t callers_place(const Topology& topology) {
  const int cpu = topology.is_real && topology.domains() > 1 ? sched_getcpu() : -1;
  std::uint16_t first = 0;
  for (std::uint16_t i = 0; cpu >= 0 && i < topology.count; ++i) {
    if (topology.cores[i].domain != topology.cores[first].domain) first = i;
    if (topology.cores[i].cpu == cpu) return first;
  }
  return 0;
}

// Returns the exception flags that the cells raised. The host's threads keep their own modes.
int run_on_hosts_threads(Phase& phase) {
  struct Shared {
    Phase& phase;
    std::atomic<int> raised = 0;
  } shared{phase};
  const auto task = [](void* argument, int rank) {
    auto& [phase, raised] = *static_cast<Shared*>(argument);
    std::fenv_t own;
    std::feholdexcept(&own);
    fesetmode(&phase.task.mode);
    do_cells(phase.task, phase, rank,
             rank == 0 ? phase.callers_cells : workers[phase.members[rank]].cells);
    raised |= std::fetestexcept(FE_ALL_EXCEPT);
    std::fesetenv(&own);
  };
  if (const auto run = hosts_threads.load())
    run(static_cast<int>(phase.members.size()), task, &shared);
  return shared.raised;
}

}  // namespace

void Lease::gather(const Backend& on, Index useful) {
  const int limit = thread_limit(on);
  if (limit == 1 || is_in_cell) return;
  if (own_half != nullptr) {
    members_ = own_half->members_, is_lent_ = own_half->is_lent_;
    size_ = static_cast<int>(std::min<Index>(useful, own_half->size_));
    return;
  }
  if (in_openmp_region()) return;
  // Before anything is taken, or a child forked in between would never get it back. Callers that
  // race may each register the handler, which does no harm.
  if (!handles_fork) {
    if (pthread_atfork(nullptr, nullptr, start_afresh) != 0) return;
    handles_fork = true;
  }
  is_lent_ = hosts_threads != nullptr;
  if (!is_lent_ && !become_user()) return;
  is_counted_ = true;

  // More threads than cores would only take turns.
  const Topology& topology = this_topology();
  const int capacity = std::min(topology.count, std::max(limit, process_thread_count().value));
  const int sharers = ++callers;
  const int fair = static_cast<int>(std::min<Index>({useful, limit, ceil_div(capacity, sharers)}));
  int wanted = 0;
  for (int busy = leased; (wanted = std::min(fair - 1, capacity - sharers - busy)) > 0 &&
                          !leased.compare_exchange_weak(busy, busy + wanted);) {
  }
  if (wanted <= 0) return;

  own_members_[0] = callers_place(topology);
  bool can_start = true;
  size_ = choose_members(topology, std::span(own_members_, wanted + 1), [&](int place) {
    Worker& worker = workers[place];
    if (worker.is_taken || worker.is_taken.exchange(true)) return false;
    if (!is_lent_ && !worker.is_started) can_start = can_start && start(worker);
    return is_lent_ || worker.is_started || (worker.is_taken = false);
  });
  if (size_ <= wanted) leased -= wanted + 1 - size_;
}

void Lease::split(int count, const std::function<void(Index)>& work) const {
  count = std::clamp(count, 1, std::max(size_ - 1, 1));
  const Lease halves[] = {{*this, 0, count},
                          {*this, size_ > 1 ? count : 0, std::max(size_ - count, 1)}};
  Lease leaders(*this, 0, std::min(size_, 2));
  leaders.members_ = leaders.own_members_;
  for (int i = 0; i < leaders.size_ && size_ > 1; ++i)
    leaders.own_members_[i] = halves[i].members_[0];
  leaders.run(2, [&](Index half, int) {
    const auto outer =
        std::pair(std::exchange(is_in_cell, false), std::exchange(own_half, halves + half));
    work(half);
    std::tie(is_in_cell, own_half) = outer;
  });
}

void Lease::release() const {
  for (int i = 1; i < size_; ++i) {
    workers[members_[i]].is_taken.store(false, std::memory_order_release);
  }
  leased -= size_ - 1;
  --callers;
}

void Lease::dispatch(Index cells, const void* work, void (*call)(const void*, Index, int)) const {
  const auto cells_of = [&](int rank) {
    const Range own = share_of(cells, rank, size_);
    return static_cast<std::uint64_t>(own.end) << 32 | own.begin;
  };
  Phase phase{{call, work, {}, cells > size_, size_ > 2}, std::span(members_, size_), cells_of(0)};
  if (phase.task.has_spare_cells && !is_lent_) phase.callers_cpu = sched_getcpu();
  fegetmode(&phase.task.mode);
  int raised = std::fetestexcept(FE_ALL_EXCEPT);
  // Every member has its cells before any other can come to claim them.
  for (int rank = 1; rank < size_; ++rank) {
    workers[members_[rank]].cells.store(cells_of(rank), std::memory_order_relaxed);
  }
  const int assigned = is_lent_ ? 1 : size_;
  // Backwards, so that each is assigned before the one that wakes it.
  for (int rank = assigned - 1; rank > 0; --rank) {
    Worker& worker = workers[members_[rank]];
    worker.rank = rank;
    worker.raised = raised;
    worker.phase.store(&phase, std::memory_order_relaxed);
    worker.task = phase.task;
    // With no fence, a worker that is just falling asleep may be missed. Its cells are claimed.
    worker.state.store(State::assigned, std::memory_order_release);
  }
  is_lent_ ? void(raised |= run_on_hosts_threads(phase)) : wake_children(phase, 0);
  do_cells(phase.task, phase, 0, phase.callers_cells);

  for (int rank = 1; rank < assigned; ++rank) {
    Worker& worker = workers[members_[rank]];
    // One that has not begun may be waiting for a core, perhaps for this one. One miss is the time
    // it takes to wake, and trying ever more rarely suits a machine with no idle core.
    worker.missed = worker.claim(State::idle) ? worker.missed + 1 : 0;
    if (worker.missed > 1 && std::has_single_bit(worker.missed)) move_away(worker);
    spin_until([&] { return worker.state.load() == State::idle; }, std::chrono::nanoseconds::max());
    raised |= worker.raised;
  }
  // The caller sees the same exception flags as if it had done all the work.
  raised &= ~std::fetestexcept(FE_ALL_EXCEPT);
  if (raised != 0) std::feraiseexcept(raised);
}

}  // namespace ridge::cpu

void ridgeblas_lend_threads(ridgeblas_parallel_for run) { ridge::cpu::hosts_threads = run; }
