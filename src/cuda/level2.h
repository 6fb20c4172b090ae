// What level 3 takes from level 2.
#pragma once

#include "cuda/numbers.h"
#include "cuda/queue.h"

#define RIDGE_FOR_EACH_ELEMENT(apply) \
  apply(float) apply(double) apply(Complex<float>) apply(Complex<double>)

namespace ridge::cuda {

template <class T>
void run(Queue& queue, const VectorProduct<T>& job);

/// How many members of a batch to take at a time, if each needs `bytes` of the workspace and
/// `blocks` of a grid.
constexpr Index members_at_once(Index count, Index bytes, Index blocks) {
  return within(least((Index{4} << 20) / most(bytes, 1), (Index{1} << 30) / blocks), 1, count);
}

}  // namespace ridge::cuda
