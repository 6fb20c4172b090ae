// The error handlers. Each default passes the error on to the next, and the last one prints it, so
// a program hears of it by defining whichever handler it knows:
//   cblas_xerbla_64 -> cblas_xerbla64_ -> cblas_xerbla -> xerbla_64_ -> xerbla_
// They are weak so that no compiler inlines them past the program's own.
#include "errors.h"

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <string_view>

#include "export.h"

#define RIDGE_HANDLER RIDGE_EXPORT __attribute__((weak)) void

// Prints the caller's own explanation, if there is one.
#define RIDGE_PRINT_DETAILS(format)       \
  std::va_list details;                   \
  va_start(details, format);              \
  std::vfprintf(stderr, format, details); \
  va_end(details)

// Reference CBLAS's state. Its testers link to these, and set the first.
extern "C" {
__attribute__((visibility("default"))) int RowMajorStrg = 0;
__attribute__((visibility("default"))) int CBLAS_CallFromC = 0;
}

using ridge::abi::Int;

namespace {
constexpr std::size_t kLongestName = 32;
}

RIDGE_HANDLER xerbla_(const char* routine, const Int* position, std::size_t length) {
  // A C caller may have left the length out, but then its string has a terminator.
  int shown = 0;
  const int limit = static_cast<int>(std::min(length, kLongestName));
  while (shown < limit && routine[shown] > ' ') ++shown;
  std::fprintf(stderr, "ridgeblas: argument %lld of %.*s has an illegal value\n",
               static_cast<long long>(*position), shown, routine);
}

#ifdef RIDGEBLAS_ILP64
RIDGE_HANDLER xerbla_64_(const char* routine, const Int* position, std::size_t length) {
  xerbla_(routine, position, length);
}
RIDGE_HANDLER cblas_xerbla64_(Int position, const char* routine, const char* format, ...) {
  RIDGE_PRINT_DETAILS(format);
  cblas_xerbla(position, routine, "");
}
RIDGE_HANDLER cblas_xerbla_64(Int position, const char* routine, const char* format, ...) {
  RIDGE_PRINT_DETAILS(format);
  cblas_xerbla64_(position, routine, "");
}
#define RIDGE_FIRST_XERBLA xerbla_64_
#define RIDGE_FIRST_CBLAS_XERBLA cblas_xerbla_64
#else
#define RIDGE_FIRST_XERBLA xerbla_
#define RIDGE_FIRST_CBLAS_XERBLA cblas_xerbla
#endif

RIDGE_HANDLER cblas_xerbla(Int position, const char* routine, const char* format, ...) {
  RIDGE_PRINT_DETAILS(format);
  RIDGE_FIRST_XERBLA(routine, &position, std::string_view(routine).size());
}

RIDGE_FORTRAN(void, xerbla_array, const char* routine, const Int* length, const Int* position) {
  std::array<char, kLongestName + 1> name{};
  std::fill_n(name.begin(), kLongestName, ' ');
  std::copy_n(routine, std::clamp<Int>(*length, 0, kLongestName), name.begin());
  RIDGE_FIRST_XERBLA(name.data(), position, kLongestName);
}

void ridge::abi::report_bad_argument(const char* routine, int position) {
  const std::string_view given = routine;
  if (given.starts_with("cblas_")) {
    // While this is set, a reference-style handler would renumber the true position.
    if (RowMajorStrg != 0) RowMajorStrg = 0;
    return RIDGE_FIRST_CBLAS_XERBLA(position, routine, "");
  }
  // Fortran handlers compare against a name in capitals, padded with blanks to six characters.
  constexpr std::size_t kShortestName = 6;
  std::array<char, kLongestName + 1> name{};
  std::fill_n(name.begin(), kShortestName, ' ');
  std::transform(given.begin(), given.end(), name.begin(),
                 [](char c) { return c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c; });
  const Int number = position;
  RIDGE_FIRST_XERBLA(name.data(), &number, std::max(given.size(), kShortestName));
}
