// Level 2's runners.
#pragma once

#include "job/backend.h"

namespace ridge::cpu {

RIDGE_RUNNER(const Backend&, VectorProduct)
RIDGE_RUNNER(const Backend&, VectorSolve)
RIDGE_RUNNER(const Backend&, Update)

/// For a part of a larger job, which takes no route for small ones.
template <class T>
void run_as_large(const Backend& on, const VectorProduct<T>& job);

}  // namespace ridge::cpu
