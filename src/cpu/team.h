// The thread pool, as one call borrows it.
#pragma once

#include <ridge/context.h>

#include "cpu/scalar.h"

namespace ridge::cpu {

/// The caller and as many workers as can be had without waiting: none if another call has the
/// pool, if the caller is in an OpenMP region, or if no thread can be started.
class Team {
 public:
  /// `useful` is the most threads that the work is worth.
  Team(const Context& ctx, Index useful) {
    if (useful > 1) gather(ctx, useful);
  }
  ~Team() {
    if (counted_) disband();
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  int size() const { return size_; }

  /// Calls work(part) for each part below size(). Parts must not wait for each other. A part goes
  /// to the same thread each time, whose cache may still hold its data, unless that one is late.
  template <class Work>
  void run(const Work& work) const {
    if (size_ == 1) return work(0);
    dispatch([](const void* erased, int part) { (*static_cast<const Work*>(erased))(part); },
             &work);
  }

 private:
  void gather(const Context& ctx, Index useful);
  void disband() const;
  void dispatch(void (*call)(const void*, int), const void* work) const;

  int size_ = 1;
  bool counted_ = false;
  bool has_pool_ = false;
};

}  // namespace ridge::cpu
