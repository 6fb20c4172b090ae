// What `ridgeblas run` preloads, and ridgeblas.accelerate loads. It takes over at once, and after
// each dlopen.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>

#include "fronts/blas/objects.h"
#include "fronts/loader/gates.h"
#include "fronts/loader/takeover.h"

namespace ridge::loader {
namespace {

using Open = void*(const char*, int);

__attribute__((constructor)) void take_over_at_the_start() { take_over(nullptr); }

unsigned long long objects_ever_loaded() {
  unsigned long long count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* out) {
        return *static_cast<unsigned long long*>(out) = object->dlpi_adds, 1;
      },
      &count);
  return count;
}

// The folders in which the loader looks for what the object at an address opens by a bare name.
class SearchPath {
 public:
  explicit SearchPath(const void* address) {
    // glibc's handles are its link maps. Asking dlopen for one could run constructors out of turn.
    auto* const handle = const_cast<link_map*>(owner_of(address));
    Dl_serinfo size{};
    if (handle == nullptr || dlinfo(handle, RTLD_DI_SERINFOSIZE, &size) != 0) return;
    list_.reset(static_cast<Dl_serinfo*>(std::malloc(std::max(size.dls_size, sizeof size))));
    if (list_ == nullptr) return;
    *list_ = size;
    dlinfo(handle, RTLD_DI_SERINFO, list_.get());
  }

  bool is_known() const { return list_ != nullptr; }
  std::span<const Dl_serpath> folders() const { return {&list_->dls_serpath[0], list_->dls_cnt}; }

 private:
  std::unique_ptr<Dl_serinfo, void (*)(void*)> list_{nullptr, std::free};
};

// dlopen goes by its return address for $ORIGIN and for the caller's run path.
__attribute__((noinline)) bool depends_on_caller(const char* file, const void* caller) {
  if (std::strchr(file, '$') != nullptr) return true;
  if (std::strchr(file, '/') != nullptr) return false;
  const SearchPath theirs(caller), ours(reinterpret_cast<void*>(take_over));
  if (!theirs.is_known() || !ours.is_known()) return true;
  // Theirs is ours with the run path's folders put in.
  std::size_t shared = 0;
  return std::ranges::any_of(theirs.folders(), [&](const Dl_serpath& folder) {
    if (shared < ours.folders().size() &&
        std::strcmp(ours.folders()[shared].dls_name, folder.dls_name) == 0) {
      return ++shared, false;
    }
    const auto has = [&](const char* name) {
      std::array<char, PATH_MAX> path{};
      std::snprintf(path.data(), path.size(), "%s/%s", folder.dls_name, name);
      return access(path.data(), F_OK) == 0;
    };
    return has(file) || has("glibc-hwcaps");
  });
}

__attribute__((noinline)) void* open_and_take_over(Open* open, const char* file, int flags) {
  const unsigned long long before = objects_ever_loaded();
  ++openings, ++own_openings;
  void* const handle = open(file, flags);
  --openings, --own_openings;
  if (handle != nullptr && objects_ever_loaded() != before) take_over(handle);
  return handle;
}

}  // namespace

bool is_preloaded() { return Object("").find("ridgeblas_survey") != nullptr; }

// The one after ours. If we were loaded late, that is the C library's, which we need.
decltype(&watched_dlopen) real_dlopen() {
  void* volatile const next =
      dlsym(RTLD_NEXT, "dlopen");  // As a jump, it would be our caller's next.
  return reinterpret_cast<decltype(&watched_dlopen)>(next);
}

void* watched_dlopen(const char* file, int flags) noexcept {
  // Without an exception specification, the call below could not be a jump.
  auto* const open = real_dlopen();
  if (file != nullptr && (flags & RTLD_NOLOAD) == 0 &&
      !depends_on_caller(file, __builtin_return_address(0))) {
    return open_and_take_over(open, file, flags);
  }
  return open(file, flags);  // A jump, which leaves the caller's return address in place.
}

}  // namespace ridge::loader

extern "C" __attribute__((visibility("default"))) void* dlopen(const char* file,
                                                               int flags) noexcept {
  return ridge::loader::watched_dlopen(file, flags);
}
