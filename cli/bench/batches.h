// Checks and times batches of small problems beside MKL's strided routines.
#pragma once

#include "bench/bench.h"

namespace ridge::cli {

// Whether a case names one of those routines.
bool names_batches(const BenchOptions& options);

// Returns whether all of our own results were right.
bool bench_batches(const BenchOptions& options);

}  // namespace ridge::cli
