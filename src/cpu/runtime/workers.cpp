#include "cpu/runtime/workers.h"

#include <csignal>
#include <utility>

#include "cpu/runtime/placement.h"

namespace ridge::cpu {
namespace {

using namespace std::chrono_literals;
using State = Worker::State;

// A process ends with its last thread, so the workers must not outlive the threads that use them.
constinit std::atomic<int> users = 0;
constinit thread_local bool is_user = false;
// They wait this long for another, as a server may make each call on a new thread.
constexpr auto kLingering = 100ms;
constinit std::atomic<int> ever_started = 0;  // None from this place on.

// Returns -1 if there are none. The owner takes the first, and others the last.
Index claim_cell(Cells& cells, bool is_own) {
  for (std::uint64_t left = cells.load(std::memory_order_relaxed);;) {
    const auto begin = static_cast<Index>(left & 0xFFFFFFFF), end = static_cast<Index>(left >> 32);
    if (begin == end) return -1;
    if (cells.compare_exchange_weak(left, is_own ? left + 1 : left - (1ULL << 32),
                                    std::memory_order_relaxed)) {
      return is_own ? begin : end - 1;
    }
  }
}

// Returns false if the pool has had no user for all of kLingering.
bool sleep(Worker& self) {
  self.asleep = true;
  bool is_wanted = true;
  if (self.state == State::idle && users == 0) {
    const auto end = (std::chrono::steady_clock::now() + kLingering).time_since_epoch();
    const timespec deadline{end / 1s, end % 1s / 1ns};
    if (sem_clockwait(&self.alarm, CLOCK_MONOTONIC, &deadline) == 0) return true;
    is_wanted = false;
  }
  // Whoever clears the flag first decides: if another thread did, it also posts.
  if ((is_wanted && self.state == State::idle) || !self.asleep.exchange(false)) {
    while (sem_wait(&self.alarm) != 0) continue;
  }
  return is_wanted;
}

void* serve(void* argument) {
  Worker& self = *static_cast<Worker*>(argument);
  for (;;) {
    if (!spin_until([&] { return self.state.load() == State::assigned; }, 1ms) && !sleep(self) &&
        users == 0 && !self.is_taken.exchange(true)) {
      self.is_started = false;
      self.is_taken = false;
      return nullptr;
    }
    // The work and what it refers to lie just above the phase on the caller's stack. Fetched
    // together, those lines cost one trip between the cores instead of one for each reference.
    if (!self.claim(State::running)) continue;
    const auto* work = static_cast<const char*>(self.task.work);
    for (Index line = -2; line < 8; ++line) __builtin_prefetch(work + line * kLineBytes);
    if (self.task.has_tree) wake_children(*self.phase, self.rank);
    fesetmode(&self.task.mode);
    // Clearing is slow, and flags that the caller has already do no harm.
    const int stale = std::fetestexcept(FE_ALL_EXCEPT) & ~self.raised;
    if (stale != 0) std::feclearexcept(stale);
    do_cells(self.task, *self.phase, self.rank, self.cells);
    self.raised = std::fetestexcept(FE_ALL_EXCEPT);
    self.state.store(State::idle, std::memory_order_release);
  }
}

// Moves it off this core now, and leaves it free to run on any of `allowed`.
void move_away(const Worker& worker, CpuSet allowed) {
  const int here = sched_getcpu();
  if (here >= 0 && CPU_ISSET_S(here, sizeof allowed, allowed.sets)) {
    CPU_CLR_S(here, sizeof allowed, allowed.sets);
    pthread_setaffinity_np(worker.thread, sizeof allowed, allowed.sets);
    CPU_SET_S(here, sizeof allowed, allowed.sets);
  }
  pthread_setaffinity_np(worker.thread, sizeof allowed, allowed.sets);
}

}  // namespace

void do_cells(const Phase::Task& task, Phase& phase, int rank, Cells& own) {
  std::size_t woken = task.has_tree ? 1 : kMostThreads;
  const auto drain = [&](Cells& cells) {
    for (Index cell = 0; (cell = claim_cell(cells, &cells == &own)) >= 0;) {
      // Linux sees no harm in two of ours on one core, if a stranger has the other to itself.
      if (task.has_spare_cells && phase.callers_cpu >= 0) {
        const int here = sched_getcpu();
        if (rank == 0) phase.callers_cpu = here;
        if (rank != 0 && phase.callers_cpu == here) move_away(workers[phase.members[rank]]);
      }
      task.call(task.work, cell, rank);
      // One that is held up has not woken those that it answers for.
      for (; rank == 0 && woken < phase.members.size(); ++woken) {
        if (Worker& other = workers[phase.members[woken]]; other.state == State::assigned)
          other.wake();
      }
    }
  };
  const bool was_in_cell = std::exchange(is_in_cell, true);
  drain(own);
  // Nearest first. Only the caller goes beyond its domain, since it must be able to finish alone.
  const int size = rank == 0 || task.has_spare_cells ? static_cast<int>(phase.members.size()) : 0;
  const auto domain = [&](int i) { return this_topology().cores[phase.members[i]].domain; };
  for (int step = 1; step < size; ++step) {
    for (const int other : {rank + step, rank - step}) {
      if (other < 0 || other >= size || (rank != 0 && domain(other) != domain(rank))) continue;
      drain(other == 0 ? phase.callers_cells : workers[phase.members[other]].cells);
    }
  }
  is_in_cell = was_in_cell;
}

void wake_children(const Phase& phase, int rank) {
  for_each_child(this_topology(), phase.members, rank,
                 [&](int child) { workers[phase.members[child]].wake(); });
}

// A key rather than a thread_local destructor, which would not run at the main thread's
// pthread_exit.
bool become_user() {
  if (is_user) return true;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static pthread_key_t key;
  static bool has_key = false;
  pthread_once(&once, [] {
    has_key = pthread_key_create(&key, [](void*) {
                is_user = false;
                const int count = --users == 0 ? ever_started.load() : 0;
                for (int i = 0; i < count; ++i) workers[i].wake();
              }) == 0;
  });
  is_user = has_key && pthread_setspecific(key, &key) == 0;
  users += is_user;
  return is_user;
}

bool start(Worker& worker) {
  const int place = static_cast<int>(&worker - workers);
  for (int seen = 0; seen <= place && !ever_started.compare_exchange_weak(seen, place + 1);) {
  }
  sem_init(&worker.alarm, 0, 0);
  // The program's signals are for its own threads. Faults stay deliverable, for its crash handler.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  worker.is_started = pthread_create(&worker.thread, nullptr, serve, &worker) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (!worker.is_started) return false;
  pthread_setname_np(worker.thread, "ridgeblas");
  pthread_detach(worker.thread);

  // It stays in its domain, and so does the memory that it is the first to touch.
  const Topology& topology = this_topology();
  const CpuSet now = process_cpus();  // The process may have been confined since.
  CpuSet allowed{};
  for (const Topology::Core& core : std::span(topology.cores.data(), topology.count)) {
    if (topology.is_real && core.domain == topology.cores[place].domain &&
        CPU_ISSET_S(core.cpu, sizeof now, now.sets)) {
      CPU_SET_S(core.cpu, sizeof allowed, allowed.sets);
    }
  }
  move_away(worker, CPU_COUNT_S(sizeof allowed, allowed.sets) > 0 ? allowed : now);
  return true;
}

void move_away(const Worker& worker) {
  CpuSet own;
  if (pthread_getaffinity_np(worker.thread, sizeof own, own.sets) == 0) move_away(worker, own);
}

void forget_workers() {
  for (Worker& worker : workers) {
    if (worker.is_started || worker.is_taken) std::construct_at(&worker);
  }
  users = is_user;
}

}  // namespace ridge::cpu
