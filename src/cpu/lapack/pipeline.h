// The order in which threads take a factorisation's work.
#pragma once

#include <atomic>
#include <functional>

#include "job/backend.h"

namespace ridge::cpu {

/// The first `count` of `cols` columns are factored in panels of `width`.
struct Panelling {
  Index count;
  Index cols;
  Index width;
};

/// Calls factor(panel) for each panel, and update(panel, columns) so as to cover all columns after
/// it, each as soon as the earlier panels have reached those columns. The next panel comes first,
/// so that it is ready before any thread needs it.
void factor_in_panels(const Backend& on, Index threads, Panelling shape,
                      const std::function<void(Range)>& factor,
                      const std::function<void(Range, Range)>& update);

/// Calls work(task, member) for each task, beginning them in order. So a task may wait for an
/// earlier one, which is always under way, and the caller can still finish alone.
class Lease;
void run_in_order(const Lease& lease, Index tasks, const std::function<void(Index, int)>& work);

/// Returns once another task has raised `progress` that far.
void wait_for(const std::atomic<Index>& progress, Index least);

}  // namespace ridge::cpu
