// The little that netlib's routines ask of Fortran's runtime, so that users need none installed.
#include <algorithm>
#include <ctime>
#include <string_view>

#include "call.h"

// Fortran's //, which fills the rest of the result with blanks.
// NOLINTNEXTLINE(bugprone-reserved-identifier): gfortran has chosen the name.
extern "C" void _gfortran_concat_string(std::size_t length, char* result, std::size_t first_length,
                                        const char* first, std::size_t second_length,
                                        const char* second) {
  std::size_t done = std::string_view(first, first_length).copy(result, length);
  done += std::string_view(second, second_length).copy(result + done, length - done);
  std::fill(result + done, result + length, ' ');
}

// The processor time so far, in seconds.
RIDGE_LAPACK(double, dsecnd) { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }
RIDGE_LAPACK(float, second) { return static_cast<float>(dsecnd_()); }
