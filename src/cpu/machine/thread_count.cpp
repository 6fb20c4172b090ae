// How many threads a call may use.
#include "cpu/machine/machine.h"

#include <ridge/threads.h>

#include <climits>

namespace ridge::cpu {
namespace {

constexpr std::array kVariables = {"RIDGEBLAS_NUM_THREADS", "OPENBLAS_NUM_THREADS",
                                   "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "OMP_NUM_THREADS"};

constinit std::atomic<int> process_limit = 0;
constinit thread_local int local_limit = 0;

// A hierarchy of control groups, where it is usually mounted. Version 2 has no controllers.
class Hierarchy {
 public:
  explicit Hierarchy(std::string_view controllers) : controllers_(controllers) {}

  // The tightest quota, in CPUs, on the way from a group up to the root.
  Index quota(std::string_view group) {
    // A container's mount starts at the container's own group, but the name starts at the host's.
    while (!group.empty() && access(path(group, ""), F_OK) != 0) {
      group.remove_prefix(std::min(group.find('/', 1), group.size()));
    }
    for (Index tightest = kMostThreads;; group = group.substr(0, group.rfind('/'))) {
      tightest = std::min(tightest, own_quota(group));
      if (!group.starts_with('/')) return tightest;
    }
  }

 private:
  const char* path(std::string_view group, const char* file) {
    std::snprintf(path_, sizeof path_, "/sys/fs/cgroup/%.*s%.*s/%s",
                  static_cast<int>(controllers_.size()), controllers_.data(),
                  static_cast<int>(group.size()), group.data(), file);
    return path_;
  }

  Index own_quota(std::string_view group) {
    char texts[2][64];
    const bool version_2 = controllers_.empty();
    const std::string_view first =
        read_file(path(group, version_2 ? "cpu.max" : "cpu.cfs_quota_us"), texts[0]);
    const Index quota = positive_number(first.substr(0, first.find(' ')));
    const Index period =
        positive_number(version_2 ? first.substr(first.find(' ') + 1)
                                  : read_file(path(group, "cpu.cfs_period_us"), texts[1]));
    return quota > 0 && period > 0 ? ceil_div(quota, period) : kMostThreads;
  }

  std::string_view controllers_;
  char path_[PATH_MAX];
};

Index cgroup_quota() {
  char buffer[8192];
  Index tightest = kMostThreads;
  for (std::string_view rest = read_file("/proc/self/cgroup", buffer); !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));  // number:controllers:group
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    line.remove_prefix(line.find(':') + 1);
    const std::string_view controllers = line.substr(0, line.find(':'));
    const bool limits_cpu = controllers.ends_with("cpu") || controllers.find("cpu,") != line.npos;
    if (!controllers.empty() && !limits_cpu) continue;
    // Version 1 is mounted under all of its controllers' names, or under each, or both.
    for (const std::string_view mount : {controllers, std::string_view(limits_cpu ? "cpu" : "")}) {
      tightest = std::min(tightest, Hierarchy(mount).quota(line.substr(line.find(':') + 1)));
    }
  }
  return tightest;
}

Choice<int> available_cpus() {
  const CpuSet cpus = process_cpus();
  const int allowed = std::clamp(CPU_COUNT_S(sizeof cpus, cpus.sets), 1, kMostThreads);
  const Index quota = cgroup_quota();
  if (quota < allowed) return {static_cast<int>(quota), "the cgroup's CPU quota"};
  return {allowed, "the CPUs in the process's affinity mask"};
}

Choice<int> default_count() {
  static std::array<std::atomic_flag, kVariables.size()> warned;
  for (std::size_t i = 0; i < kVariables.size(); ++i) {
    std::string_view text = environment(kVariables[i]);
    if (text.empty()) continue;
    // OpenMP's variable lists a count for each level of nesting.
    if (i + 1 == kVariables.size()) text = text.substr(0, text.find(','));
    const Index count = positive_number(text);
    if (count > 0 && count <= kMostThreads) return {static_cast<int>(count), kVariables[i]};
    warn_ignored(warned[i], kVariables[i], "a whole number from 1 to 1024");
  }
  return available_cpus();
}

}  // namespace

Choice<int> thread_count() {
  if (local_limit > 0) return {local_limit, "ridgeblas_set_num_threads_local"};
  return process_thread_count();
}

int thread_limit(const Backend& on) { return on.threads > 0 ? on.threads : thread_count().value; }

Choice<int> process_thread_count() {
  if (const int limit = process_limit; limit > 0) return {limit, "ridgeblas_set_num_threads"};
  // Threads that race here find the same answer. A lock could be left held by a fork.
  static constinit std::atomic<int> count = 0;
  static constinit std::atomic<const char*> reason = nullptr;
  if (count == 0) {
    const Choice<int> choice = default_count();
    reason = choice.reason;
    count = choice.value;
  }
  return {count, reason};
}

}  // namespace ridge::cpu

int ridgeblas_get_num_threads() { return ridge::cpu::thread_count().value; }

void ridgeblas_set_num_threads(int threads) {
  ridge::cpu::process_limit = std::clamp(threads, 0, ridge::cpu::kMostThreads);
}

int ridgeblas_set_num_threads_local(int threads) {
  const int previous = ridge::cpu::local_limit;
  ridge::cpu::local_limit = std::clamp(threads, 0, ridge::cpu::kMostThreads);
  return previous;
}
