// How the number of threads and the instruction set are chosen.
#include <gtest/gtest.h>
#include <ridge/threads.h>
#include <sched.h>
#include <sys/mount.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

#include "invocation.h"
#include "process.h"

namespace ridge::abi_test {
namespace {

// In order of precedence.
constexpr const char* kVariables[] = {"RIDGEBLAS_NUM_THREADS", "OPENBLAS_NUM_THREADS",
                                      "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "OMP_NUM_THREADS"};

class Settings : public testing::Test {
 public:
  static void SetUpTestSuite() {
    for (const char* variable : kVariables) unsetenv(variable);
    unsetenv("RIDGEBLAS_ISA");
  }
};

int limit() { return FROM(Library::lp64(), ridgeblas_get_num_threads)(); }

void expect_right_product() {
  for (const Case& c : large_cases()) {
    if (c.routine->name != "zgemm") continue;
    EXPECT_EQ(digest(c, Library::lp64()), right_digest(c));
  }
}

// What the library prints from its loading to the end of a few calls.
std::string warnings() {
  testing::internal::CaptureStderr();
  limit();
  expect_right_product();
  return testing::internal::GetCapturedStderr();
}

void expect_one_warning_naming(const std::string& variable, const std::string& value) {
  const std::string text = warnings();
  EXPECT_EQ(std::ranges::count(text, '\n'), 1) << text;
  EXPECT_NE(text.find(variable), std::string::npos) << text;
  EXPECT_NE(text.find(value), std::string::npos) << text;
}

void keep_one_core() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  ASSERT_EQ(sched_setaffinity(0, sizeof cores, &cores), 0);
}

TEST_F(Settings, EachVariableOverridesTheLaterOnes) {
  for (int first = 0; first < 5; ++first) {
    in_child([&] {
      for (int i = first; i < 5; ++i) setenv(kVariables[i], std::to_string(3 + i).c_str(), 1);
      EXPECT_EQ(warnings(), "");
      EXPECT_EQ(limit(), 3 + first);
      EXPECT_LE(thread_count(), limit());
    });
  }
}

TEST_F(Settings, SpacesAreToleratedAndOpenMpMayGiveAList) {
  const auto expect_five = [](const char* variable, const char* value) {
    in_child([&] {
      setenv(variable, value, 1);
      EXPECT_EQ(warnings(), "");
      EXPECT_EQ(limit(), 5) << variable << "=" << value;
    });
  };
  for (const char* variable : kVariables) expect_five(variable, " 5 ");
  for (const char* list : {"5,2", "5,2,1", " 5 , 2"}) expect_five("OMP_NUM_THREADS", list);
}

TEST_F(Settings, AnUnusableCountGetsOneWarningAndTheNextIsUsed) {
  for (const char* value : {"many", "-2", "4x", "2.5", "99999999999999999999"}) {
    for (const char* variable : {"RIDGEBLAS_NUM_THREADS", "MKL_NUM_THREADS"}) {
      in_child([&] {
        setenv(variable, value, 1);
        setenv("OMP_NUM_THREADS", "3", 1);
        expect_one_warning_naming(variable, value);
        EXPECT_EQ(limit(), 3);
      });
    }
  }
}

TEST_F(Settings, AnUnusableInstructionSetGetsOneWarning) {
#ifdef __x86_64__
  const char* const foreign = "neon";
#else
  const char* const foreign = "avx2";
#endif
  for (const char* value : {"abacus", foreign}) {
    in_child([&] {
      setenv("RIDGEBLAS_ISA", value, 1);
      expect_one_warning_naming("RIDGEBLAS_ISA", value);
    });
  }
}

TEST_F(Settings, AnUnusableMachineGetsOneWarning) {
  in_child([] {
    setenv("RIDGEBLAS_MACHINE", "sockets=2", 1);
    expect_one_warning_naming("RIDGEBLAS_MACHINE", "sockets=2");
  });
}

TEST_F(Settings, ACallTakesNoMoreThreadsThanThereAreCores) {
  in_child([] {
    keep_one_core();
    setenv("RIDGEBLAS_NUM_THREADS", "64", 1);
    expect_right_product();
    EXPECT_EQ(std::pair(limit(), thread_count()), std::pair(64, 1));
  });
}

TEST_F(Settings, AWorkerThatStartsLateStaysWhereTheProcessIsConfined) {
  in_child([] {
    std::thread(expect_right_product).join();
    while (thread_count() > 1) usleep(10'000);
    keep_one_core();
    expect_right_product();
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      EXPECT_EQ(status("Cpus_allowed_list", task.path()), std::to_string(sched_getcpu()));
    }
  });
}

TEST_F(Settings, TheDefaultRespectsAffinity) {
  in_child([] {
    keep_one_core();
    EXPECT_EQ(limit(), 1);
    expect_right_product();
    EXPECT_EQ(thread_count(), 1);
  });
}

TEST_F(Settings, APinnedMainThreadDoesNotConfineTheOthers) {
  in_child([] {
    cpu_set_t all;
    ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
    setenv("RIDGEBLAS_NUM_THREADS", "2", 1);
    keep_one_core();
    std::thread([&] {
      ASSERT_EQ(sched_setaffinity(0, sizeof all, &all), 0);
      expect_right_product();
    }).join();
    for (int i = 0; i < 10; ++i) expect_right_product();
    int workers = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      const int thread = std::stoi(task.path().filename());
      cpu_set_t own;
      if (thread == getpid() || sched_getaffinity(thread, sizeof own, &own) != 0) continue;
      EXPECT_TRUE(CPU_EQUAL(&own, &all));
      ++workers;
    }
    EXPECT_GE(workers, 1);
  });
}

// The child covers the cgroup files with its own, in a namespace that no one else sees. `limited`
// is the folder of the group that has a quota of one CPU.
void expect_one_thread(const std::string& membership, const std::string& limited,
                       const std::string& own) {
  in_child([&] {
    if (unshare(CLONE_NEWNS) != 0 ||
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("quota", "/sys/fs/cgroup", "tmpfs", 0, nullptr) != 0) {
      GTEST_SKIP() << "needs the right to mount";
    }
    std::filesystem::current_path("/sys/fs/cgroup");
    std::filesystem::create_directories(own);
    std::ofstream(limited + "/cpu.max") << "100000 100000\n";
    std::ofstream(limited + "/cpu.cfs_quota_us") << "50000\n";
    std::ofstream(limited + "/cpu.cfs_period_us") << "50000\n";
    std::ofstream("membership") << membership;
    ASSERT_EQ(mount("membership", "/proc/self/cgroup", nullptr, MS_BIND, nullptr), 0);
    EXPECT_EQ(limit(), 1) << membership;
  });
}

TEST_F(Settings, TheDefaultRespectsACgroupQuota) {
  expect_one_thread("0::/\n", ".", ".");
  expect_one_thread("0::/a/b\n", "a", "a/b");
  expect_one_thread("3:cpuset:/\n2:cpu,cpuacct:/a/b\n", "cpu/a", "cpu/a/b");
  // In a container, whose own group is the root of what is mounted.
  expect_one_thread("2:cpu,cpuacct:/docker/1f\n", "cpu", "cpu");
  expect_one_thread("2:cpu,cpuacct:/docker/1f/job\n", "cpu/job", "cpu/job");
  expect_one_thread("2:cpuacct,cpu:/docker/1f/job/step\n", "cpuacct,cpu/job",
                    "cpuacct,cpu/job/step");
  expect_one_thread("0::/docker/1f/job\n", "job", "job");
}

TEST_F(Settings, TheProcessSetterOverridesVariablesAndCanBeUndone) {
  in_child([] {
    setenv("RIDGEBLAS_NUM_THREADS", "5", 1);
    setenv("RIDGEBLAS_MACHINE", "cores=8", 1);
    const auto set = FROM(Library::lp64(), ridgeblas_set_num_threads);
    for (const auto& [given, expected] : {std::pair{5000, 1024}, {0, 5}, {2, 2}, {-1, 5}}) {
      set(given);
      EXPECT_EQ(limit(), expected);
    }
    for (const int threads : {1, 2, 3}) {
      set(threads);
      expect_right_product();
      EXPECT_EQ(thread_count(), threads);
    }
    std::thread([] { EXPECT_EQ(limit(), 3); }).join();
  });
}

TEST_F(Settings, TheLocalSetterBindsOnlyItsThread) {
  in_child([] {
    FROM(Library::lp64(), ridgeblas_set_num_threads)(3);
    const auto set_local = FROM(Library::lp64(), ridgeblas_set_num_threads_local);
    EXPECT_EQ(set_local(1), 0);
    expect_right_product();
    EXPECT_EQ(thread_count(), 1);
    std::thread([] { EXPECT_EQ(limit(), 3); }).join();
    EXPECT_EQ(set_local(6), 1);
    EXPECT_EQ(limit(), 6);
    EXPECT_EQ(set_local(0), 6);
    EXPECT_EQ(limit(), 3);
  });
}

}  // namespace
}  // namespace ridge::abi_test
