// The workers that one call has borrowed.
#pragma once

#include <functional>

#include "cpu/machine/machine.h"
#include "job/layout.h"

namespace ridge::cpu {

/// The caller, and as many idle workers as are its fair share. That is none inside an OpenMP region
/// or another lease's cell, or if no thread can be started.
class Lease {
 public:
  /// `useful` is the most threads that the work is worth.
  Lease(const Backend& on, Index useful) {
    if (useful > 1) gather(on, useful);
  }
  ~Lease() {
    if (is_counted_) release();
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  int size() const { return size_; }

  /// Calls work(cell, member) for each cell. None may wait for another, so that the caller alone
  /// can finish. A member starts on the same cells each time, which its cache may still hold, and
  /// then claims its neighbours' last ones.
  template <class Work>
  void run(Index cells, const Work& work) const {
    if (size_ == 1) {
      for (Index cell = 0; cell < cells; ++cell) work(cell, 0);
      return;
    }
    dispatch(cells, &work, [](const void* erased, Index cell, int member) {
      (*static_cast<const Work*>(erased))(cell, member);
    });
  }

  /// Calls work(range) for one run of `count` things on each member, cut at multiples of `unit`.
  template <class Work>
  void share(Index count, Index unit, const Work& work) const {
    run(size_, [&, count, unit, parts = size_](Index part, int) {
      work(share_of(count, part, parts, unit));
    });
  }

  /// Calls work(0) with the first `count` members, and beside it work(1) with the rest. Each has at
  /// least one, and the leases that its jobs make are drawn from those.
  void split(int count, const std::function<void(Index)>& work) const;

 private:
  Lease(const Lease& whole, int first, int size)
      : members_(whole.members_ + first), size_(size), is_lent_(whole.is_lent_) {}

  void gather(const Backend& on, Index useful);
  void release() const;
  void dispatch(Index cells, const void* work, void (*call)(const void*, Index, int)) const;

  // Places in the Topology. The first is whoever calls `run`.
  const std::uint16_t* members_ = own_members_;
  int size_ = 1;
  bool is_counted_ = false;
  bool is_lent_ = false;  // Whether the host's threads stand in for the workers.
  std::uint16_t own_members_[kMostThreads];
};

}  // namespace ridge::cpu
