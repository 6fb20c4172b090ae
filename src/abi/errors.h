// How a bad argument reaches the program.
#pragma once

namespace ridge::abi {

// Calls cblas_xerbla if `routine` starts with "cblas_", and otherwise xerbla_. The program's
// handler may throw or longjmp, so callers hold nothing that needs releasing.
[[gnu::cold]] void report_bad_argument(const char* routine, int position);

}  // namespace ridge::abi
