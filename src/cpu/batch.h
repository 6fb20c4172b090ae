// Batches: shares the members among threads. A member's bits are the same whoever computes it.
#pragma once

#include <ridge/context.h>

#include <functional>

#include "batch/jobs.h"

namespace ridge::cpu {

/// Runs group(0) to group(groups - 1), any of which may be empty.
template <class T>
void multiply_batches(const Context& ctx, Index groups,
                      const std::function<batched::Products<T>(Index)>& group);

/// Throws std::bad_alloc, with nothing written, if there is no memory for a member's copy.
template <class T>
void factor_batch(const Context& ctx, const batched::Factorings<T>& job);

}  // namespace ridge::cpu
