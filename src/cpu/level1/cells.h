// Deals the cells of a plan for vectors out to threads.
#pragma once

#include <numeric>

#include "cpu/level1/plan.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {

/// Calls work(count, x, y) for runs that cover the job's vectors.
template <class S, class T, class Work>
void for_each_run(const Backend& on, const Map<S, T>& job, Work work) {
  const Lease lease(on, threads_for(job, tuning));
  if (lease.size() == 1) return work(job.size, job.x, job.y);
  const VectorPlan plan = plan_for(job, tuning, lease.size());
  lease.run(plan.cells,
            [work, n = job.size, length = plan.length, x = job.x, y = job.y](Index cell, int) {
              const Index i = cell * length;
              work(std::min(length, n - i), x.from(i), y.from(i));
            });
}

/// Merges, in order and as a Wide, reduce(first, count) over the plan's chunks.
template <class Wide, class S, class T, class Merge, class Reduce>
auto reduce_chunks(const Backend& on, const Reduction<S, T>& job, Merge merge, Reduce reduce) {
  const auto [route, chunks, length, threads] = plan_for(job, tuning);
  const Index n = job.size;
  if (route == Route::elements) return reduce(0, n);
  const auto chunk = [=, length = length](Index c) -> Wide {
    return reduce(c * length, std::min(length, n - c * length));
  };
  const Workspace memory(chunks * kBytes<Wide>);
  Wide* const results = memory.as<Wide>();
  if (!memory.is_short())
    Lease(on, threads).run(chunks, [=](Index c, int) { results[c] = chunk(c); });
  const auto result = [&](Index c) { return memory.is_short() ? chunk(c) : results[c]; };
  Wide total = result(0);
  for (Index c = 1; c < chunks; ++c) total = merge(total, result(c));
  return decltype(reduce(0, n))(total);
}

}  // namespace ridge::cpu
