// Memory in which a stray access crashes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ridge::test {

/// Whole pages between two inaccessible ranges. The pages are mapped twice, so that the library
/// can be given inputs that it cannot write, not even for a moment, at no system call per case.
class Guarded {
 public:
  /// With `repeats`, the same pages follow each other that often: a huge array in little memory.
  explicit Guarded(std::int64_t least_bytes, int repeats = 1);
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded();

  /// Of one repeat.
  std::int64_t size() const { return size_; }
  std::byte* writable() const { return base_ + kGuard; }
  std::byte* read_only() const { return writable() + size_ + kGuard; }

 private:
  // Wide enough that a step of one leading dimension does not leap over it.
  static constexpr std::int64_t kGuard = 1 << 21;

  std::int64_t size_;
  std::int64_t reserved_;
  std::byte* base_;
};

}  // namespace ridge::test
