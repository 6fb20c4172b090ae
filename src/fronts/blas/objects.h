// The program and the libraries that the dynamic loader has loaded.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace ridge::loader {

/// The object with a segment that holds the address and has these flags, or null. dladdr would
/// search all of its symbols too.
inline const link_map* owner_of(const void* address, unsigned flags = 0) {
  struct Search {
    std::uintptr_t address;
    unsigned flags;
    const link_map* owner = nullptr;
  } search{reinterpret_cast<std::uintptr_t>(address), flags};
  const auto look = [](dl_phdr_info* object, std::size_t, void* state) -> int {
    Search& s = *static_cast<Search*>(state);
    const auto holds = [&](const ElfW(Phdr) & segment) {
      return segment.p_type == PT_LOAD && (segment.p_flags & s.flags) == s.flags &&
             s.address - object->dlpi_addr - segment.p_vaddr < segment.p_memsz;
    };
    if (std::none_of(object->dlpi_phdr, object->dlpi_phdr + object->dlpi_phnum, holds)) return 0;
    s.owner = _r_debug.r_map;
    while (s.owner != nullptr && s.owner->l_name != object->dlpi_name) s.owner = s.owner->l_next;
    return 1;
  };
  dl_iterate_phdr(look, &search);
  return search.owner;
}

inline bool is_code(const void* address) { return owner_of(address, PF_X) != nullptr; }

/// Keeps one loaded while it lives. It is empty if that one is not loaded.
class Object {
 public:
  /// The loader's name for it, which for the program is empty.
  explicit Object(const char* name);
  explicit Object(const link_map* map) : Object(map != nullptr ? map->l_name : nullptr) {}
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  ~Object();

  const link_map* map() const { return map_; }
  bool is_program() const { return map_ != nullptr && map_->l_name[0] == 0; }
  /// A symbol of its own or of a library that it needs, or null.
  void* find(const char* symbol) const;
  /// A symbol of its own, or null.
  void* own(const char* symbol) const;
  /// Whether it is a library with its own gemm or getrf. Its error handlers are then defaults, not
  /// choices.
  bool is_blas() const;

 private:
  void* handle_ = nullptr;
  link_map* map_ = nullptr;
};

inline Object::Object(const char* name) {
  if (name == nullptr) return;
  handle_ = dlopen(name[0] != 0 ? name : nullptr, RTLD_LAZY | RTLD_NOLOAD);
  if (handle_ != nullptr) dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map_));
}

inline Object::~Object() {
  if (handle_ != nullptr) dlclose(handle_);
  dlerror();  // Our failed look-ups are not for the program to find.
}

inline void* Object::find(const char* symbol) const {
  return handle_ != nullptr ? dlsym(handle_, symbol) : nullptr;
}

inline void* Object::own(const char* symbol) const {
  void* const found = find(symbol);
  return found != nullptr && owner_of(found) == map_ ? found : nullptr;
}

inline bool Object::is_blas() const {
  const std::array names = {"dgemm_",  "cblas_dgemm",  "dgemm_64_",
                            "dgetrf_", "scipy_dgemm_", "scipy_dgemm_64_"};
  return !is_program() &&
         std::ranges::any_of(names, [&](const char* name) { return own(name) != nullptr; });
}

/// Calls visit(const Object&) for each from `first` on, or from the program if that is null, in the
/// order of loading, until that returns true. `wanted(const dl_phdr_info&)` may pass over some
/// cheaply. It runs under the loader's lock, perhaps on an object that is not yet relocated.
template <class Wanted, class Visit>
void for_each_object(const link_map* first, Wanted wanted, Visit visit) {
  struct Search {
    const link_map* first;
    Wanted& wanted;
    int next = 0;  // Positions count from `first`.
    int position = -1;
    std::array<char, PATH_MAX> name{};
  } search{first, wanted};
  const auto look = [](dl_phdr_info* object, std::size_t, void* state) -> int {
    Search& s = *static_cast<Search*>(state);
    if (s.position < 0 && s.first != nullptr && object->dlpi_name != s.first->l_name) return 0;
    if (++s.position < s.next || !s.wanted(*object)) return 0;
    std::strncpy(s.name.data(), object->dlpi_name, s.name.size() - 1);
    return 1;
  };
  // One at a time, since dlopen must not be called under that lock.
  while (dl_iterate_phdr(look, &search) != 0 && !visit(Object(search.name.data()))) {
    search.next = search.position + 1;
    search.position = -1;
  }
}

}  // namespace ridge::loader
