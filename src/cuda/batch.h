// The job for batches of small products. Batched LAPACK's is in batch/jobs.h.
#pragma once

#include "cuda/jobs.h"

namespace ridge::cuda {

/// With members so small that a block should take many. C is general, and may be a vector.
template <class T>
struct SmallProducts {
  static constexpr Index kLargestSide = 32;

  Product<T> product;
  Index c_row_step;
};

}  // namespace ridge::cuda
