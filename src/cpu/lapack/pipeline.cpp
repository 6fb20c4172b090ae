#include "cpu/lapack/pipeline.h"

#include <memory>

#include "cpu/runtime/lease.h"
#include "cpu/runtime/workers.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {

void run_in_order(const Lease& lease, Index tasks, const std::function<void(Index, int)>& work) {
  alignas(kLineBytes) std::atomic<Index> next = 0;
  lease.run(lease.size(), [&](Index, int member) {
    for (Index task = next++; task < tasks; task = next++) work(task, member);
  });
}

void wait_for(const std::atomic<Index>& progress, Index least) {
  spin_until([&] { return progress.load(std::memory_order_acquire) >= least; },
             std::chrono::nanoseconds::max());
}

void factor_in_panels(const Backend& on, Index threads, Panelling shape,
                      const std::function<void(Range)>& factor,
                      const std::function<void(Range, Range)>& update) {
  const Index panels = ceil_div(shape.count, shape.width);
  const Index blocks = panels + ceil_div(shape.cols - shape.count, shape.width);
  const auto columns_of = [&](Range some) {
    const auto start = [&](Index block) {
      return block < panels ? block * shape.width
                            : std::min(shape.count + (block - panels) * shape.width, shape.cols);
    };
    return Range{start(some.begin), start(some.end)};
  };
  factor(columns_of({0, 1}));  // Its own products may use the threads.

  // For each block, how many panels it has had. Being factored counts as one more.
  const Workspace memory(blocks * kBytes<std::atomic<Index>>);
  const Lease lease(on, memory.is_short() ? 1 : std::min(threads, blocks - 1));
  if (lease.size() == 1) {
    for (Index k = 0; k < panels; ++k) {
      if (k > 0) factor(columns_of({k, k + 1}));
      if (k + 1 < blocks) update(columns_of({k, k + 1}), columns_of({k + 1, blocks}));
    }
    return;
  }
  auto* const steps = memory.as<std::atomic<Index>>();
  for (Index block = 0; block < blocks; ++block) std::construct_at(steps + block, block == 0);

  // Each panel gives a task for the next one, and then a share of the rest for each thread.
  const Index each = lease.size() + 1;
  const auto work = [&](Index task, int) {
    const Index k = task / each, part = task % each - 1;
    const Index rest = std::min(k + 1 < panels ? k + 2 : k + 1, blocks);
    const Range share = share_of(blocks - rest, std::max<Index>(part, 0), each - 1);
    const Range own = part < 0 ? Range{k + 1, rest} : Range{rest + share.begin, rest + share.end};
    if (own.size() <= 0) return;
    wait_for(steps[k], k + 1);
    for (Index block = own.begin; block < own.end; ++block) wait_for(steps[block], k);
    update(columns_of({k, k + 1}), columns_of(own));
    if (part < 0) factor(columns_of(own));
    for (Index block = own.begin; block < own.end; ++block) {
      steps[block].store(k + 1 + (part < 0), std::memory_order_release);
    }
  };
  run_in_order(lease, panels * each, std::cref(work));
}

}  // namespace ridge::cpu
