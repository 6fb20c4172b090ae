// Stacks to run a GPU's threads on, and switches between them that make no system call.
#pragma once

#include <sys/mman.h>

#include <boost/context/detail/fcontext.hpp>
#include <new>

#if defined(__SANITIZE_ADDRESS__)
#define RIDGE_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define RIDGE_ASAN
#endif
#endif
#ifdef RIDGE_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace ridge::emulator {

// On Boost's lowest layer, because its fiber class tells ASan of a switch only when built on
// swapcontext, and cannot be abandoned without unwinding.
class Fiber {
 public:
  /// Stands for the stack of whoever first switches away from it.
  Fiber() = default;

  /// `body` never returns. `index` staggers the stacks, whose tops would share a cache set.
  Fiber(void (*body)(), std::size_t index) : body_(body) {
    void* mapped =
        mmap(nullptr, kGuard + kStack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED || mprotect(mapped, kGuard, PROT_NONE) != 0) throw std::bad_alloc();
    mapped_ = static_cast<char*>(mapped);
    bottom_ = mapped_ + kGuard;
    size_ = kStack - index * 11 % 64 * 64;
    context_ = boost::context::detail::make_fcontext(mapped_ + kGuard + size_, size_, start);
  }
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() {
    if (mapped_ == nullptr) return;
#ifdef RIDGE_ASAN
    ASAN_UNPOISON_MEMORY_REGION(bottom_, kStack);
#endif
    munmap(mapped_, kGuard + kStack);
  }

  /// Called on the fiber that is running. Returns when another switches back to it.
  __attribute__((always_inline)) void switch_to(Fiber& next) {
    next_ = &next;
    void* frames = nullptr;
#ifdef RIDGE_ASAN
    __sanitizer_start_switch_fiber(&frames, next.bottom_, next.size_);
#endif
    arrive(boost::context::detail::jump_fcontext(next.context_, this), frames);
  }

 private:
  using Transfer = boost::context::detail::transfer_t;
  static constexpr std::size_t kGuard = 68 << 10;
  static constexpr std::size_t kStack = 256 << 10;

  __attribute__((always_inline)) static Fiber& arrive(Transfer transfer,
                                                      [[maybe_unused]] void* frames) {
    Fiber& previous = *static_cast<Fiber*>(transfer.data);
    previous.context_ = transfer.fctx;
#ifdef RIDGE_ASAN
    __sanitizer_finish_switch_fiber(frames, &previous.bottom_, &previous.size_);
#endif
    return previous;
  }
  static void start(Transfer transfer) { arrive(transfer, nullptr).next_->body_(); }

  boost::context::detail::fcontext_t context_ = nullptr;
  Fiber* next_ = nullptr;
  void (*body_)() = nullptr;
  char* mapped_ = nullptr;
  const void* bottom_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace ridge::emulator
