// Checks and times matmul beside other libraries, and beside other ways to do it with this one.
#pragma once

#include "bench/bench.h"

namespace ridge::cli {

bool names_matmul(const BenchOptions& options);

// Returns whether all of our own results were right.
bool bench_matmul(const BenchOptions& options);

}  // namespace ridge::cli
