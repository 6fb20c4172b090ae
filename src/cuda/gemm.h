// What trmm and trsm take from the level-3 engine.
#pragma once

#include "cuda/numbers.h"
#include "cuda/queue.h"

namespace ridge::cuda {

/// Runs the job without the workspace, so that it cannot fail for want of one. If `gate` turns out
/// to be zero, so does alpha.
template <class T>
void multiply_in_one_pass(Queue& queue, const Product<T>& job, const Factor<T>& gate);

}  // namespace ridge::cuda
