// Checks and times LAPACK's routines.
#pragma once

#include "bench/bench.h"

namespace ridge::cli {

// Whether a case names one.
bool names_lapack(const BenchOptions& options);

// Returns whether all of our own results were right.
bool bench_lapack(const BenchOptions& options);

}  // namespace ridge::cli
