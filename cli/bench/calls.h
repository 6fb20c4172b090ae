// The things that get timed. Each repeats its work `calls` times and returns the seconds taken.
#pragma once

#include <chrono>

#include "bench/cases.h"

namespace ridge::cli {

inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// How long a batch must last. The command line sets it, before any worker starts.
inline double turn_seconds = 0.008;

// Batches grow until one is long enough to time. The short ones wake threads and fill caches, which
// takes a few calls on each set of operands, unless those are too large for any cache.
template <class Batch>
double seconds_per_call(Batch batch) {
  for (double calls = 1, earlier = 0;;) {
    const double seconds = batch(static_cast<Index>(calls));
    const bool is_warm = earlier >= 3 * Case::kSets || seconds / calls > 2e-3;
    if (seconds >= turn_seconds && is_warm) return seconds / calls;
    earlier += calls;
    calls = std::ceil(calls * std::min(1.2 * turn_seconds / seconds, 10.0));
  }
}

// Counts a worker's calls, so that even batches of one take turns on the sets of operands. A check
// sets it to zero.
inline Index turn = 0;

// `routine` has the Fortran ABI. What it returns is stored as the first set's operand C.
double time_blas(const Case& c, char* memory, void* routine, Index calls);
double time_add(const Case& c, char* memory, Index calls);

// The machine's limits, with the work shared among `threads`.
inline constexpr double kFlopsPerCall = 1e6;  // In fp32.
double time_arithmetic(int threads, Index calls);
double time_traffic(const Case& c, char* memory, int threads, Index calls);
double time_memcpy(const Case& c, char* memory, int threads, Index calls);

}  // namespace ridge::cli
