// What the library does to the process that hosts it, and what it withstands from it.
#include <gtest/gtest.h>
#include <ridge/threads.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <csignal>
#include <ctime>
#include <latch>
#include <thread>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "invocation.h"
#include "process.h"

namespace ridge::abi_test {
namespace {

constexpr int kThreads = 3;
constexpr Index kMiB = 1 << 20;

struct Known {
  Case c;
  Digest right;
};

std::vector<Known> with_answers(const std::vector<Case>& cases) {
  std::vector<Known> known;
  known.reserve(cases.size());
  for (const Case& c : cases) known.push_back({c, right_digest(c)});
  return known;
}

// Worked out once, in the parent, and never destroyed, so that exit handlers can use them.
const std::vector<Known>* large;
const std::vector<Known>* tiny;

class Host : public testing::Test {
 public:
  static void SetUpTestSuite() {
    setenv("RIDGEBLAS_MACHINE", "cores=64", 1);
    large = new std::vector(with_answers(large_cases()));
    tiny = new std::vector(with_answers(every_case(Interface::fortran, {5, 3, 2, -2, 1})));
  }
};

// More threads than a small machine has cores, so that the pool is always in play.
Library load() {
  const Library library = Library::lp64();
  FROM(library, ridgeblas_set_num_threads)(kThreads);
  return library;
}

// Runs every `step`th case. Seven still reaches each family that has four types.
void sweep(const Library& library, const std::vector<Known>& known, std::size_t first = 0,
           std::size_t step = 1) {
  for (std::size_t i = first; i < known.size(); i += step) {
    EXPECT_EQ(digest(known[i].c, library), known[i].right) << known[i].c.description();
  }
}

const Known& large_product() {
  return *std::ranges::find_if(*large, [](const Known& k) { return k.c.routine->name == "zgemm"; });
}

void start_pool(const Library& library) {
  EXPECT_EQ(digest(large_product().c, library), large_product().right);
  EXPECT_GT(thread_count(), 1);
}

TEST_F(Host, LoadingAndTinyCallsStartNoThreadsAndReserveLittle) {
  in_child([] {
    const Index before = mapped_bytes("VmSize");
    const Library library = load();
    const Index loaded = mapped_bytes("VmSize");
    sweep(library, *tiny);
    EXPECT_EQ(thread_count(), 1);
    EXPECT_LT(loaded - before, 16 * kMiB);  // The code, with room for a build that has symbols.
    EXPECT_LT(mapped_bytes("VmPeak") - loaded, kMiB);
  });
}

// A process's first call goes through the C++ API, and opens the shortcuts for later ones.
TEST_F(Host, TheFirstCallGivesTheBitsOfLaterOnes) {
  in_child([] {
    const Library library = load();
    for (Case c : every_case(Interface::row_major, {21, 13, 3, -2, 1})) {
      c.values = Values::inexact;
      in_child([&] {
        const Digest first = digest(c, library);
        EXPECT_EQ(digest(c, library), first) << c.description();
      });
    }
  });
}

TEST_F(Host, CallsWorkOnBothSidesOfAFork) {
  in_child([] {
    const Library library = load();
    sweep(library, *large, 0, 7);
    in_child([&] {
      sweep(library, *large);
      EXPECT_EQ(thread_count(), kThreads);
      in_child([&] { start_pool(library); });
    });
    sweep(library, *large, 1, 7);
  });
}

TEST_F(Host, ForkingWhileAnotherThreadIsInsideACall) {
  in_child([] {
    const Library library = load();
    Invocation product(large_product().c);
    product.bind(library);
    const std::jthread caller([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) product.run();
    });
    for (int i = 0; i < 20; ++i) in_child([&] { start_pool(library); });
  });
}

TEST_F(Host, HundredsOfCallersAtOnceFromTheFirstCall) {
  in_child([] {
    const Library library = load();
    const auto count = static_cast<std::ptrdiff_t>(large->size());
    std::latch ready(count);
    std::latch finished(count);
    std::latch counted(1);
    std::vector<std::jthread> callers;
    callers.reserve(count);
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      callers.emplace_back([&, i] {
        const Known& known = (*large)[i];
        Invocation invocation(known.c);
        invocation.bind(library);
        ready.arrive_and_wait();
        EXPECT_EQ(invocation.run().take_digest(), known.right) << known.c.description();
        sweep(library, *tiny, i, count);
        finished.count_down();
        counted.wait();
      });
    }
    finished.wait();
    EXPECT_GT(count, 300);
    EXPECT_LE(thread_count(), count + kThreads);
    counted.count_down();
  });
}

TEST_F(Host, CallersInsideAnOpenMpRegionDoNotMultiplyThreads) {
#ifdef _OPENMP
  in_child([] {
    constexpr int kTeam = 4;
    const Library library = load();
#pragma omp parallel for num_threads(kTeam)
    for (int i = 0; i < kTeam; ++i) sweep(library, *large, i, kTeam);
    EXPECT_EQ(thread_count(), kTeam);
  });
#else
  GTEST_SKIP() << "this compiler has no OpenMP";
#endif
}

double seconds_used_by_others() {
  const auto used = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  };
  return used(CLOCK_PROCESS_CPUTIME_ID) - used(CLOCK_THREAD_CPUTIME_ID);
}

TEST_F(Host, IdleWorkersFallAsleep) {
  in_child([] {
    const Library library = load();
    start_pool(library);
    for (std::size_t i = 0; i < large->size(); i += 7) {
      sweep(library, *large, i, large->size());
      // Only processor time that workers spin away ends the wait, so a busy machine cannot fail it.
      const double start = seconds_used_by_others();
      for (const std::string& worker : other_threads()) {
        while (status("State", worker)[0] != 'S') {
          ASSERT_LT(seconds_used_by_others() - start, 0.1) << (*large)[i].c.description();
          std::this_thread::yield();
        }
      }
    }
  });
}

TEST_F(Host, RightAnswersWhenThreadsCannotStart) {
  for (const int allowed : {0, 1}) {
    in_child([&] {
      allow_threads(allowed);
      sweep(load(), *large);
      EXPECT_GT(threads_refused(), 0);
      EXPECT_EQ(thread_count(), 1 + allowed);
    });
  }
}

// Calls on a new thread with a small stack. Below it lies more unmapped memory than a frame can
// skip.
void on_small_stack(std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::max<std::size_t>(64 << 10, PTHREAD_STACK_MIN));
  pthread_attr_setguardsize(&attributes, 16 * kMiB);
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_F(Host, CallsFitA64KibStack) {
  in_child([] {
    on_small_stack([] {
      const Library library = load();
      sweep(library, *tiny);
      sweep(library, *large);
      FROM(library, ridgeblas_set_num_threads)(64);
      sweep(library, *large, 0, 7);
    });
  });
}

void sweep_short_of_memory(const Library& library, const std::vector<Known>& known, Index headroom,
                           std::size_t step = 1) {
  for (std::size_t i = 0; i < known.size(); i += step) {
    Invocation invocation(known[i].c);
    invocation.bind(library);
    {
      const MemoryShortage shortage(headroom);
      invocation.run();
    }
    EXPECT_EQ(invocation.take_digest(), known[i].right) << known[i].c.description();
  }
}

TEST_F(Host, RightAnswersWithNoMemoryFromTheFirstCall) {
  in_child([] {
    setenv("RIDGEBLAS_NUM_THREADS", "3", 1);
    const Library library = Library::lp64();
    on_small_stack([&] {
      sweep_short_of_memory(library, *large, 0);
      sweep_short_of_memory(library, *tiny, 0);
      const Shape small = {37, 45, 19, -2, 3};
      sweep_short_of_memory(library, with_answers(every_case(Interface::fortran, small)), 0);
    });
    // The shortage was real, and has left no lasting harm.
    while (thread_count() > 1) std::this_thread::yield();
    start_pool(library);
  });
}

TEST_F(Host, RightAnswersWhenMemoryRunsOutLater) {
  for (const Index headroom : {Index{0}, kMiB / 4, 2 * kMiB, 10 * kMiB}) {
    in_child([&] {
      const Library library = load();
      if (headroom == 0) start_pool(library);
      sweep_short_of_memory(library, *large, headroom, headroom == 0 ? 1 : 7);
    });
  }
}

TEST_F(Host, CallsWorkWhileTheProcessExits) {
  in_child([] {
    // Registered first, so it runs after every destructor of the library's.
    std::atexit([] {
      sweep(load(), *large, 0, 7);
      if (testing::Test::HasFailure()) _exit(1);
    });
    start_pool(load());
  });
}

TEST_F(Host, ExitsWhileAnotherThreadIsInsideACall) {
  in_child([] {
    const Library library = load();
    start_pool(library);
    static std::atomic<int> calls = 0;
    std::thread([library] {
      Invocation product(large_product().c);
      for (product.bind(library);; ++calls) product.run();
    }).detach();
    while (calls < 2) std::this_thread::yield();
  });
}

TEST_F(Host, WorkersLeaveAfterTheirLastUserAndReturnForTheNext) {
  in_child([] {
    for (int round = 0; round < 3; ++round) {
      std::thread([] { start_pool(load()); }).join();
      for (int waited = 0; thread_count() > 1; ++waited) {
        ASSERT_LT(waited, 60'000);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
  });
}

TEST_F(Host, UnloadsAndLoadsAgain) {
  in_child([] {
    for (std::size_t round = 0; round < 7; ++round) {
      // The thread ends after the unloading, and runs whatever the library left for that moment.
      std::thread([&] {
        const Library library = load();
        sweep(library, *large, round, 7);
        EXPECT_EQ(library.close(), 0);
      }).join();
      EXPECT_EQ(dlopen(LP64_LIBRARY, RTLD_NOW | RTLD_NOLOAD), nullptr);
    }
    EXPECT_LE(thread_count(), kThreads + 1);  // A joined thread may still be counted.
  });
}

constexpr unsigned kFlushToZero = 0x8040;  // In MXCSR: results, and inputs.

std::string state_of_process() {
  std::string state;
  for (const char* field : {"SigBlk", "SigIgn", "SigCgt", "Cpus_allowed", "Umask"}) {
    state += status(field) + " ";
  }
  for (int resource = 0; resource < RLIMIT_NLIMITS; ++resource) {
    rlimit limit{};
    getrlimit(static_cast<__rlimit_resource>(resource), &limit);
    state += std::to_string(limit.rlim_cur) + " ";
  }
#ifdef __x86_64__
  state += std::to_string(_mm_getcsr() & ~_MM_EXCEPT_MASK) + " ";
#endif
  return state + std::to_string(std::fegetround());
}

TEST_F(Host, SignalsLimitsAffinityAndFloatingPointModeStayAsTheyWere) {
  in_child([] {
    std::thread([] {}).join();  // The C library takes a signal of its own at the first thread.
    std::fesetround(FE_TOWARDZERO);
    const std::string before = state_of_process();
    const Library library = load();
    for (const Known& known : *large) digest(known.c, library);
    EXPECT_EQ(state_of_process(), before);

    // A signal that the program blocks must wait for it, not kill it through a worker.
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    kill(getpid(), SIGUSR1);
    start_pool(library);
    int received = 0;
    sigwait(&signals, &received);
    EXPECT_EQ(received, SIGUSR1);
  });
}

// Sets a floating-point mode for the call alone.
Digest digest_in_mode(const Case& c, const Library& library, int threads, void (*set_mode)()) {
  Invocation invocation(c);
  FROM(library, ridgeblas_set_num_threads)(threads);
  invocation.bind(library);
  set_mode();
  invocation.run();
  std::fesetenv(FE_DFL_ENV);
  return invocation.take_digest();
}

void expect_workers_follow(Values values, void (*set_mode)(), std::size_t step) {
  const Library library = load();
  start_pool(library);
  for (std::size_t i = 0; i < large->size(); i += step) {
    Case c = (*large)[i].c;
    c.values = values;
    const Digest alone = digest_in_mode(c, library, 1, set_mode);
    c.placement = Placement::misaligned;
    EXPECT_EQ(digest_in_mode(c, library, 7, set_mode), alone) << c.description();
  }
  // The mode does change the result, and the workers leave it again.
  Case c = large_product().c;
  c.values = values;
  c.shape.k = 16;  // Subnormal arithmetic is slow.
  const Digest in_mode = digest_in_mode(c, library, 7, set_mode);
  const Digest normal = digest_in_mode(c, library, 7, [] {});
  EXPECT_NE(normal, in_mode);
  EXPECT_EQ(normal, digest_in_mode(c, library, 1, [] {}));
}

TEST_F(Host, SameBitsWithAnyThreadsAndAlignmentInTheCallersRoundingMode) {
  in_child([] {
    expect_workers_follow(
        Values::inexact, [] { std::fesetround(FE_UPWARD); }, 1);
  });
}

#ifdef __x86_64__
TEST_F(Host, WorkersFlushToZeroWhenTheCallerDoes) {
  in_child([] {
    expect_workers_follow(
        Values::subnormal, [] { _mm_setcsr(_mm_getcsr() | kFlushToZero); }, 7);
  });
}
#endif

}  // namespace
}  // namespace ridge::abi_test
