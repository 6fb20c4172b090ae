// How a bad argument reaches the program.
#pragma once

#include <array>

namespace ridge::abi {

// The first of these that the program defines hears of it. A Fortran routine starts at the first
// that does not begin with "cblas_", and the 32-bit library passes over those with a 64.
inline constexpr std::array kHandlers = {"cblas_xerbla_64", "cblas_xerbla64_", "cblas_xerbla",
                                         "xerbla_64_", "xerbla_"};

// The program's handler may throw or longjmp, so callers hold nothing that needs releasing.
[[gnu::cold]] void report_bad_argument(const char* routine, int position);

}  // namespace ridge::abi
