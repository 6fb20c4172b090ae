// A context's stream and working memory.
#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "device/simt/jobs.h"
#include "device/simt/runtime.h"

namespace ridge::cuda {

class Queue {
 public:
  /// Owns its working memory if `workspace` is null.
  Queue(const Driver& driver, int device, Stream stream, void* workspace, std::size_t bytes);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  Stream stream() const { return stream_; }

  /// Aligned to 256 bytes and not cleared. Each call gives the same memory, so a job asks once, and
  /// before it launches anything: this throws if a borrowed workspace is too small.
  template <class T>
  T* workspace(Index count) {
    return static_cast<T*>(reserve(count * Index{sizeof(T)}));
  }

  /// With the device current and other threads kept out, since jobs share the workspace.
  template <class Work>
  void enter(const Work& work) {
    check_thread();
    const std::lock_guard lock(mutex_);
    const Scope scope(driver_, device_);
    work();
  }

 private:
  struct Block {
    void* address = nullptr;
    std::size_t bytes = 0;
    int device = 0;
  };

  Block allocate(std::size_t bytes);
  void check_thread() const;
  void* reserve(Index bytes);

  const Driver& driver_;
  int device_;
  Stream stream_;
  // A graph may be replayed on any stream and at any time, so each has memory of its own.
  Block own_, graphs_;
  std::uint64_t capture_ = 0;  // The latest, which graphs_ is for.
  std::vector<Block> owned_;
  std::mutex mutex_;
  // Left by threads that have ended. Never destroyed, as a program's destructors may make calls.
  static inline auto& spare_ = *new std::vector<Block>;
  static inline std::mutex spare_mutex_;
  std::thread::id maker_ = std::this_thread::get_id();
};

}  // namespace ridge::cuda
