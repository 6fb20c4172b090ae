#include "cpu/runtime/workspace.h"

#include <pthread.h>
#include <sys/mman.h>

#include <utility>

namespace ridge::cpu {
namespace {

constexpr Index kHugePage = Index{2} << 20;
constexpr Index kSmallestMapping = Index{128} << 10;
constexpr Index kLargestKept = Index{16} << 20;
// Kernels prefetch less than this past their copies. On a page that has never been touched, each
// prefetch would walk the page tables anew, which took 40% of a product's time in a virtual
// machine.
constexpr Index kOvershoot = 1024;

struct Mapping {
  void* data = nullptr;
  Index bytes = 0;
};

// Three, because a call may hold partial sums and a transposed copy of them while it packs.
struct Spares {
  Mapping mappings[3];
  bool freed_at_exit = false;
};
constinit thread_local Spares spares;

void unmap(Mapping mapping) {
  if (mapping.bytes != 0) munmap(mapping.data, mapping.bytes);
}

// Packed blocks on huge pages need few TLB entries and cannot collide in the L2 cache.
Mapping map(Index wanted) {
  const bool huge = wanted > kSmallestMapping;
  const Index bytes = huge ? round_up(wanted, kHugePage) : kSmallestMapping;
  const Index slack = huge ? kHugePage : 0;
  void* start =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return {};
  if (!huge) return {start, bytes};
  const Index before = slack - misalignment(static_cast<char*>(start), kHugePage);
  char* aligned = static_cast<char*>(start) + before;
  unmap({start, before});
  unmap({aligned + bytes, slack - before});
  madvise(aligned, bytes, MADV_HUGEPAGE);
  return {aligned, bytes};
}

// A key rather than a thread_local destructor, whose registration aborts if memory has run out.
bool free_spares_at_thread_exit() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static pthread_key_t key;
  static bool has_key = false;
  pthread_once(&once, [] {
    has_key = pthread_key_create(&key, [](void*) {
                for (const Mapping& mapping : std::exchange(spares, {}).mappings) unmap(mapping);
              }) == 0;
  });
  return has_key && pthread_setspecific(key, &spares) == 0;
}

}  // namespace

void Workspace::borrow(Index bytes) {
  bytes += kOvershoot;
  // The spares form a stack, so that nested scopes get back the ones they had last time.
  auto& [top, next, last] = spares.mappings;
  Mapping mapping = std::exchange(top, std::exchange(next, std::exchange(last, {})));
  if (mapping.bytes < bytes) {
    unmap(mapping);
    mapping = map(bytes);
  }
  is_short_ = mapping.bytes == 0;
  mapped_bytes_ = mapping.bytes;
  if (is_short_) return;
  data_ = mapping.data;
  as<char>()[bytes - 1] = 0;
}

void Workspace::give_back() const {
  const Mapping mapping{data_, mapped_bytes_};
  if (!spares.freed_at_exit) spares.freed_at_exit = free_spares_at_thread_exit();
  if (!spares.freed_at_exit || mapping.bytes > kLargestKept) return unmap(mapping);
  auto& [top, next, last] = spares.mappings;
  unmap(std::exchange(last, std::exchange(next, std::exchange(top, mapping))));
}

}  // namespace ridge::cpu
