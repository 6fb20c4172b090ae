#include "trace/recorder.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace ridge::profile {
namespace {

constexpr int kMostProbes = 64;

// Null if the process has outlived the run, or was not started by one.
Record* map_record() {
  const int error = errno;
  const char* path = secure_getenv(kVariable);
  const int file = path != nullptr ? open(path, O_RDWR | O_CLOEXEC) : -1;
  struct stat status {};
  void* mapped = MAP_FAILED;
  if (file >= 0) {
    if (fstat(file, &status) == 0 && status.st_size == sizeof(Record)) {
      mapped = mmap(nullptr, sizeof(Record), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    close(file);
  }
  errno = error;
  return mapped == MAP_FAILED ? nullptr : static_cast<Record*>(mapped);
}

// Another library's constructor may call BLAS before ours has run.
Record* record() {
  static Record* const mapped = map_record();
  return mapped;
}

__attribute__((constructor)) void note_loading() {
  if (record() != nullptr) record()->was_loaded = true;
}

int note_if_blas(dl_phdr_info* library, std::size_t, void*) {
  const std::string_view path = library->dlpi_name, file = path.substr(path.rfind('/') + 1);
  const auto is_named = [&](const char* part) { return file.find(part) != file.npos; };
  if (!std::ranges::any_of(std::array{"openblas", "libmkl", "libblis", "libtorch_cpu"}, is_named)) {
    return 0;
  }
  if (!record()->has_other_blas.exchange(true)) {
    path.copy(record()->other_blas.data(), record()->other_blas.size() - 1);
  }
  return 1;
}

__attribute__((destructor)) void look_for_another_blas() {
  if (record() != nullptr && !record()->was_called) dl_iterate_phdr(note_if_blas, nullptr);
}

Group& group_of(const Work& work) {
  std::uint64_t key = std::hash<std::string_view>()({work.name.data(), work.name.size()});
  for (const Index size : work.sizes) {
    key = (key ^ std::bit_width(static_cast<std::uint64_t>(size - 1))) * 0x9E3779B97F4A7C15;
  }
  key |= 1;
  auto& groups = record()->groups;
  for (int probe = 0; probe < kMostProbes; ++probe) {
    Group& group = groups[((key >> 40) + probe) % groups.size()];
    std::uint64_t found = group.key.load(std::memory_order_relaxed);
    if (found == 0 && group.key.compare_exchange_strong(found, key)) {
      group.name = work.name;
      group.size_count = work.size_count;
      group.is_double = work.is_double;
      return group;
    }
    if (found == key) return group;
  }
  return record()->overflow;
}

void raise_to(std::atomic<std::uint64_t>& most, std::uint64_t value) {
  std::uint64_t old = most.load(std::memory_order_relaxed);
  while (old < value && !most.compare_exchange_weak(old, value)) {
  }
}

}  // namespace

bool note_call() {
  if (record() == nullptr) return false;
  if (!record()->was_called) record()->was_called = true;
  return record()->is_profiling;
}

void add_to_record(const Work& work, std::uint64_t nanoseconds) {
  Group& group = group_of(work);
  for (int i = 0; i < work.size_count; ++i) {
    raise_to(group.most[i], work.sizes[i]);
    raise_to(group.not_least[i], ~static_cast<std::uint64_t>(work.sizes[i]));
  }
  group.nanoseconds += nanoseconds;
  group.flops += work.flops;
  group.bytes_read += work.bytes_read;
  group.bytes_updated += work.bytes_updated;
  ++group.calls;
}

}  // namespace ridge::profile

// These two are for the loader.

extern "C" RIDGE_API void ridgeblas_note_time(const char* routine, long nanoseconds) {
  using namespace ridge::profile;
  if (record() == nullptr) return;
  Work work;
  std::string_view(routine).copy(work.name.data(), work.name.size() - 1);
  Group& group = group_of(work);
  group.nanoseconds += nanoseconds;
  ++group.calls;
}

extern "C" RIDGE_API void ridgeblas_note_left(const char* library, const char* reason) {
  using namespace ridge::profile;
  if (record() == nullptr) return;
  const std::uint64_t key = std::hash<std::string_view>()(library) | 1;
  for (Record::Left& left : record()->left) {
    std::uint64_t found = 0;
    if (left.key.compare_exchange_strong(found, key))
      std::snprintf(left.text.data(), left.text.size(), "%s: %s", library, reason);
    if (found == 0 || found == key) return;
  }
}
