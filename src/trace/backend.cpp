// A back end that times each job and passes it on. `ridgeblas run` preloads it, and a program that
// is run in any other way never loads it.
#include "job/backend.h"

#include <chrono>
#include <map>
#include <mutex>

#include "trace/work.h"

namespace ridge::profile {
namespace {

struct Timer {
  template <class Job>
  static void run(const Backend& on, const Job& job) {
    const auto start = std::chrono::steady_clock::now();
    on.inner->Entry<Job>::run(on, job);
    if constexpr (requires { work_of(job); }) {
      const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
      add_to_record(work_of(job), elapsed.count());
    }
  }
};

}  // namespace
}  // namespace ridge::profile

void ridgeblas_trace(ridge::job::Backend& backend, const char* version) {
  using namespace ridge::profile;
  // A Python package may bring a core of its own, whose table is not this one.
  if (!note_call() || std::string_view(version) != RIDGE_VERSION) return;
  // One copy of each kind of table, never destroyed, as a program's destructors may make calls.
  static std::mutex mutex;
  static auto* const tables = new std::map<std::uintptr_t, Backend>;
  const std::lock_guard lock(mutex);
  const auto kind = reinterpret_cast<std::uintptr_t>(backend.Entry<Wait>::run);
  backend.inner = &tables->try_emplace(kind, backend).first->second;
  // Level 1's short cuts go too, so that those calls arrive as jobs.
  static_cast<Backend::Table&>(backend) = Backend::of<Timer>(nullptr);
}
