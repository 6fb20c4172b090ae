#include "loader/objects.h"

#include <algorithm>

namespace ridge::loader {

const link_map* owner_of(const void* address) {
  Dl_info ignored{};
  void* map = nullptr;
  const bool found = dladdr1(address, &ignored, &map, RTLD_DL_LINKMAP) != 0;
  return found ? static_cast<const link_map*>(map) : nullptr;
}

Object::Object(const char* name) {
  if (name == nullptr) return;
  handle_ = dlopen(name[0] != 0 ? name : nullptr, RTLD_LAZY | RTLD_NOLOAD);
  if (handle_ != nullptr) dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map_));
}

Object::~Object() {
  if (handle_ != nullptr) dlclose(handle_);
  dlerror();  // Our failed look-ups are not for the program to find.
}

void* Object::find(const char* symbol) const {
  return handle_ != nullptr ? dlsym(handle_, symbol) : nullptr;
}

void* Object::own(const char* symbol) const {
  void* const found = find(symbol);
  return found != nullptr && owner_of(found) == map_ ? found : nullptr;
}

bool Object::is_blas() const {
  const std::array names = {"dgemm_", "cblas_dgemm", "dgemm_64_"};
  return !is_program() &&
         std::ranges::any_of(names, [&](const char* name) { return own(name) != nullptr; });
}

}  // namespace ridge::loader
