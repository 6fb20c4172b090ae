#include "process.h"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>
#include <climits>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <utility>

namespace {
std::atomic<int> allowed = INT_MAX;
std::atomic<int> refused = 0;
}  // namespace

// Stands in for RLIMIT_NPROC, which does not bind root.
extern "C" __attribute__((visibility("default"))) int pthread_create(
    pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*), void* argument) {
  if (allowed-- <= 0) {
    ++refused;
    return EAGAIN;
  }
  const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return real(thread, attributes, start, argument);
}

namespace ridge::abi_test {
namespace {

void limit_address_space(rlim_t bytes) {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = std::min(bytes, limit.rlim_max);
  setrlimit(RLIMIT_AS, &limit);
}

}  // namespace

void in_child(const std::function<void()>& body) {
  const auto failures = [] {
    const auto& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    int count = 0;
    for (int i = 0; i < result.total_part_count(); ++i)
      count += result.GetTestPartResult(i).failed();
    return count;
  };
  std::fflush(nullptr);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int inherited = failures();
    EXPECT_NO_THROW(body());
    std::exit(failures() > inherited ? 1 : 0);  // Not _exit: the library's ending is on trial too.
  }
  int ending = 0;
  ASSERT_EQ(waitpid(child, &ending, 0), child);
  EXPECT_EQ(ending, 0) << (WIFSIGNALED(ending) ? strsignal(WTERMSIG(ending)) : "the child failed");
}

std::string status(const std::string& field, const std::string& directory) {
  std::ifstream file(directory + "/status");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(field + ":\t")) return line.substr(field.size() + 2);
  }
  throw std::runtime_error("no " + field + " in " + directory + "/status");
}

int thread_count() { return std::stoi(status("Threads")); }

Index mapped_bytes(const std::string& field) { return std::stoll(status(field)) * 1024; }

std::vector<std::string> other_threads() {
  std::vector<std::string> directories;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task")) {
    if (entry.path().filename() != std::to_string(gettid())) directories.push_back(entry.path());
  }
  return directories;
}

void allow_threads(int count) { allowed = count; }

int threads_refused() { return refused; }

MemoryShortage::MemoryShortage(Index headroom) {
  const Index mapped = mapped_bytes("VmSize");
  limit_address_space(0);
  // malloc keeps a list for each small size, so each of those is emptied in turn.
  for (std::size_t size = 1 << 20; size >= 16; size = size > 2048 ? size / 2 : size - 16) {
    while (void* const block = std::malloc(size)) {
      *static_cast<void**>(block) = hoard_;
      hoard_ = block;
    }
  }
  if (headroom > 0) limit_address_space(mapped + headroom);
}

MemoryShortage::~MemoryShortage() {
  limit_address_space(RLIM_INFINITY);
  while (hoard_ != nullptr) std::free(std::exchange(hoard_, *static_cast<void**>(hoard_)));
}

}  // namespace ridge::abi_test
