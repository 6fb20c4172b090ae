// Level 1's plans.
#pragma once

#include "cpu/level1/kernels.h"
#include "cpu/machine/tuning.h"
#include "cpu/runtime/route.h"

namespace ridge::cpu {

/// The bytes of cache that n elements take up.
template <class T>
Index footprint(Index n, Strided<T> x) {
  return n * std::clamp(std::abs(x.step) * kBytes<T>, Index{sizeof(T)}, kLineBytes);
}

/// Vectors are cut into cells of `length` elements.
struct VectorPlan {
  Route route;
  Index cells;
  Index length;
  Index threads;
};

template <class S, class T>
Index threads_for(const Map<S, T>& job, const Tuning& tuning) {
  // A vector that is updated in place counts twice, as its lines also go back.
  const Index worth =
      (footprint(job.size, job.x) + footprint(job.size, job.y)) / tuning.vector_share;
  const bool is_sequential = worth < 2 || (job.formula >= Formula::swap && job.x.step == 0) ||
                             !are_independent(job.size, job.x.read_only(), job.y.read_only());
  return is_sequential ? 1 : worth;
}

template <class S, class T>
VectorPlan plan_for(const Map<S, T>& job, const Tuning& tuning, Index threads) {
  const Index own = (footprint(job.size, job.x) + footprint(job.size, job.y)) / threads;
  const Index cells = threads > 1 ? threads * std::clamp<Index>(own / tuning.vector_cell, 1,
                                                                tuning.cells_per_thread)
                                  : 1;
  const Index length = round_up(ceil_div(job.size, cells), kPerLine<S>);
  return {Route::elements, ceil_div(job.size, length), length, threads};
}

/// The shape alone fixes the chunks, and their results are merged in order.
template <class S, class T>
VectorPlan plan_for(const Reduction<S, T>& job, const Tuning& tuning) {
  const Index n = job.size;
  const Index bytes = !std::same_as<S, T> ? 2 * n * kBytes<T>
                      : job.measure <= Measure::dot_in_double
                          ? footprint(n, job.x) + footprint(n, job.y)
                          : footprint(n, job.x);
  if (bytes <= kShortBytes) return {Route::elements, 1, n, 1};
  // While the L1 cache is a fair part of the whole, a chunk fits in it; but not a search's, which
  // ends in a second look.
  const Index most_small = job.measure >= Measure::largest ? 1 : 8;
  const Index wanted = std::max(std::min(most_small, ceil_div(bytes, kShortBytes * 2 / 3)),
                                ceil_div(bytes, kChunkBytes * 3 / 4));
  const Index most = std::max<Index>(128, most_pieces(std::same_as<S, T> ? bytes : n * kBytes<S>));
  const Index length = round_up(ceil_div(n, std::min(most, round_up(wanted, 2))), 16);
  const Index chunks = ceil_div(n, length);
  return {Route::chunks, chunks, length, std::min(chunks, bytes / tuning.vector_share)};
}

/// For a matrix that is taken an element at a time.
template <class T>
Index threads_for_elements(Index count, const Tuning& tuning) {
  return count * kBytes<T> / tuning.element_share;
}

}  // namespace ridge::cpu
