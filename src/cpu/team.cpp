#include "cpu/team.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include <cfenv>
#include <chrono>
#include <csignal>

#include "cpu/affinity.h"
#include "cpu/thread_count.h"

namespace ridge::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

enum class State : std::uint8_t { idle, assigned, running, dismissed };

// All that passes between caller and worker for one part lies in the first cache line.
struct alignas(kLineBytes) Worker {
  std::atomic<State> state = State::idle;
  std::atomic<bool> asleep = false;
  int raised = 0;  // The caller's exception flags on the way out, and the worker's on the way back.
  void (*call)(const void*, int) = nullptr;
  std::atomic<const void*> work = nullptr;
  femode_t mode{};
  sem_t alarm{};
  alignas(kLineBytes) pthread_t thread{};  // The rest is the caller's.
  unsigned missed = 0;                     // Parts in a row that the caller had to take back.
};

// Worker i runs part i + 1. Zero-initialised, so that untouched entries cost no memory.
constinit Worker workers[kMostThreads - 1];
constinit int started = 0;
constinit std::atomic<bool> handles_fork = false;
constinit std::atomic<bool> pool_taken = false;
// Calls in progress that are large enough to want threads. Each occupies a core.
constinit std::atomic<int> callers = 0;

// A process ends with its last thread, so the workers must not outlive the threads that use them.
constinit std::atomic<int> users = 0;
constinit thread_local bool is_user = false;
// They wait this long for another, as a server may make each call on a new thread.
constexpr auto kLingering = 100ms;
// What the first worker was allowed when it left, for its successors. A new user may be pinned.
constinit CpuSet former_cpus{};

// Returns whether `done` came true in time. Yields after a moment, for when cores are too few.
template <class Done>
bool spin_until(const Done& done, Clock::duration limit) {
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
    if (waited > 50us) sched_yield();
  }
  return true;
}

bool claim(Worker& worker, State next) {
  State expected = State::assigned;
  return worker.state.load() == expected && worker.state.compare_exchange_strong(expected, next);
}

void wake(Worker& worker) {
  if (worker.asleep.exchange(false)) sem_post(&worker.alarm);
}

// The first worker's last act. Returns false if the pool has a user after all.
bool dismiss_workers() {
  if (users != 0 || pool_taken.exchange(true)) return false;
  for (int i = 1; i < started; ++i) {
    workers[i].state = State::dismissed;
    wake(workers[i]);
  }
  for (int i = 1; i < started; ++i) pthread_join(workers[i].thread, nullptr);
  pthread_getaffinity_np(pthread_self(), sizeof former_cpus, former_cpus.sets);
  pthread_detach(pthread_self());
  started = 0;
  pool_taken = false;
  return true;
}

// Returns false if the pool has had no user for all of kLingering.
bool sleep(Worker& self) {
  self.asleep = true;
  bool is_wanted = true;
  if (self.state == State::idle && &self == workers && users == 0) {
    const auto end = (Clock::now() + kLingering).time_since_epoch();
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
  const auto has_news = [&] { return self.state.load() != State::idle; };
  while (self.state != State::dismissed) {
    if (!spin_until(has_news, 1ms) && !sleep(self) && dismiss_workers()) break;
    // What the work refers to lies near it on the caller's stack. Fetched together, those lines
    // cost one trip between the cores instead of one for each reference.
    const auto* work = static_cast<const char*>(self.work.load(std::memory_order_relaxed));
    for (Index line = -2; line < 8; ++line) __builtin_prefetch(work + line * kLineBytes);
    if (!claim(self, State::running)) continue;
    fesetmode(&self.mode);
    // Clearing is slow, and flags that the caller has already do no harm.
    const int stale = std::fetestexcept(FE_ALL_EXCEPT) & ~self.raised;
    if (stale != 0) std::feclearexcept(stale);
    self.call(self.work, static_cast<int>(&self - workers) + 1);
    self.raised = std::fetestexcept(FE_ALL_EXCEPT);
    self.state.store(State::idle, std::memory_order_release);
  }
  return nullptr;
}

// Linux often wakes a thread on its waker's core, and takes milliseconds to move it to an idle one.
// This moves it now, and leaves it free to run on any of `allowed`.
void move_away(const Worker& worker, CpuSet allowed) {
  const int here = sched_getcpu();
  if (here >= 0 && CPU_ISSET_S(here, sizeof allowed, allowed.sets)) {
    CPU_CLR_S(here, sizeof allowed, allowed.sets);
    pthread_setaffinity_np(worker.thread, sizeof allowed, allowed.sets);
    CPU_SET_S(here, sizeof allowed, allowed.sets);
  }
  pthread_setaffinity_np(worker.thread, sizeof allowed, allowed.sets);
}

void move_away(const Worker& worker) {
  CpuSet own;
  if (pthread_getaffinity_np(worker.thread, sizeof own, own.sets) == 0) move_away(worker, own);
}

bool start(Worker& worker) {
  worker.state = State::idle;
  worker.asleep = false;
  sem_init(&worker.alarm, 0, 0);

  // The program's signals are for its own threads. Faults stay deliverable, for its crash handler.
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  const bool running = pthread_create(&worker.thread, nullptr, serve, &worker) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (!running) return false;

  pthread_setname_np(worker.thread, "ridgeblas");
  CpuSet allowed = process_cpus();
  CPU_OR_S(sizeof allowed, allowed.sets, allowed.sets, former_cpus.sets);
  move_away(worker, allowed);
  return true;
}

void forget_workers() {
  started = 0;
  callers = 0;
  users = is_user;
  former_cpus = {};
  pool_taken = false;
}

// For the thread that has the pool. A key rather than a thread_local destructor, which would not
// run at the main thread's pthread_exit.
bool become_user() {
  static pthread_key_t key;
  static bool has_key = false;
  const auto leave = [](void*) {
    is_user = false;
    if (--users == 0) wake(workers[0]);
  };
  has_key = has_key || pthread_key_create(&key, leave) == 0;
  is_user = has_key && pthread_setspecific(key, &key) == 0;
  users += is_user;
  return is_user;
}

}  // namespace

void Team::gather(const Context& ctx, Index useful) {
  const int limit = thread_limit(ctx);
  if (limit == 1 || in_openmp_region()) return;
  // Before anything is taken, or a child forked in between would never get it back. Callers that
  // race may each register the handler, which does no harm.
  if (!handles_fork) {
    if (pthread_atfork(nullptr, nullptr, forget_workers) != 0) return;
    handles_fork = true;
  }
  counted_ = true;
  const int wanted = static_cast<int>(std::min<Index>(useful, limit - callers++));
  if (wanted <= 1 || pool_taken.exchange(true)) return;
  has_pool_ = true;
  if (!is_user && !become_user()) return;
  while (started + 1 < wanted && start(workers[started])) ++started;
  size_ = std::min(wanted, started + 1);
}

void Team::disband() const {
  if (has_pool_) pool_taken.store(false, std::memory_order_release);
  --callers;
}

void Team::dispatch(void (*call)(const void*, int), const void* work) const {
  femode_t mode;
  fegetmode(&mode);
  int raised = std::fetestexcept(FE_ALL_EXCEPT);
  for (int i = 0; i + 1 < size_; ++i) {
    Worker& worker = workers[i];
    // With no fence, a worker that is just falling asleep may be missed. Its part is taken back.
    const bool asleep = worker.asleep;
    worker.call = call;
    worker.work.store(work, std::memory_order_relaxed);
    worker.mode = mode;
    worker.raised = raised;
    worker.state.store(State::assigned, std::memory_order_release);
    if (asleep) wake(worker);
  }
  call(work, 0);
  // A worker that has not begun may be waiting for a core, perhaps for this one.
  for (int i = 0; i + 1 < size_; ++i) {
    Worker& worker = workers[i];
    if (!claim(worker, State::idle)) {
      worker.missed = 0;
      continue;
    }
    // One miss is the time it takes to wake. Trying ever more rarely suits a machine with no idle
    // core.
    if (++worker.missed > 1 && std::has_single_bit(worker.missed)) move_away(worker);
    call(work, i + 1);
  }
  for (int i = 0; i + 1 < size_; ++i) {
    spin_until([&] { return workers[i].state.load() == State::idle; }, Clock::duration::max());
    raised |= workers[i].raised;
  }
  // The caller sees the same exception flags as if it had done all the work.
  raised &= ~std::fetestexcept(FE_ALL_EXCEPT);
  if (raised != 0) std::feraiseexcept(raised);
}

}  // namespace ridge::cpu
