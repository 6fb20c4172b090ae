// Working memory for the length of a scope.
#pragma once

#include <cstddef>

#include "job/scalar.h"

namespace ridge::cpu {

/// Aligned to a cache line and not initialised. A small request is met from the stack, a larger
/// one from a mapping that the thread keeps for its next call.
class Workspace {
 public:
  static constexpr Index kSmallBytes = 4096;

  explicit Workspace(Index bytes) : data_(small_) {
    if (bytes > kSmallBytes) borrow(bytes);
  }
  ~Workspace() {
    if (mapped_bytes_ != 0) give_back();
  }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  /// If so, memory has run out and there are only kSmallBytes.
  bool is_short() const { return is_short_; }

  template <class T>
  T* as() const {
    return static_cast<T*>(data_);
  }

 private:
  void borrow(Index bytes);
  void give_back() const;

  void* data_;
  Index mapped_bytes_ = 0;
  bool is_short_ = false;
  alignas(kLineBytes) std::byte small_[kSmallBytes];
};

}  // namespace ridge::cpu
