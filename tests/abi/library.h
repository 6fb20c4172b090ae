// A BLAS opened at run time, so that one process can hold ours and the reference side by side.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace ridge::abi_test {

class Library {
 public:
  static Library lp64() { return {LP64_LIBRARY, false}; }
  static Library ilp64() { return {ILP64_LIBRARY, true}; }
  static Library reference() { return {REFERENCE_LIBRARY, false}; }

  bool is_ilp64() const { return is_ilp64_; }
  int close() const { return dlclose(handle_); }

  template <class Function = void>
  Function* find(const std::string& name) const {
    void* const address = dlsym(handle_, name.c_str());
    if (address == nullptr) throw std::runtime_error("no symbol " + name);
    return reinterpret_cast<Function*>(address);
  }

 private:
  Library(const char* path, bool is_ilp64) : handle_(dlopen(path, RTLD_NOW)), is_ilp64_(is_ilp64) {
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }

  void* handle_;
  bool is_ilp64_;
};

}  // namespace ridge::abi_test

// The function that a header declares as `name`, from `library`.
#define FROM(library, name) (library).template find<decltype(name)>(#name)
