// The error handlers. Ours pass an error on to the next in `kHandlers` that is the program's, and
// print it if there is none. They are weak so that no compiler takes them for the program's own.
#include "errors.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "export.h"
#include "fronts/blas/objects.h"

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
using ridge::abi::kHandlers;

RIDGE_HANDLER xerbla_(const char* routine, const Int* position, std::size_t length);
RIDGE_HANDLER cblas_xerbla(Int position, const char* routine, const char* format, ...);
#ifdef RIDGEBLAS_ILP64
RIDGE_HANDLER xerbla_64_(const char* routine, const Int* position, std::size_t length);
RIDGE_HANDLER cblas_xerbla64_(Int position, const char* routine, const char* format, ...);
RIDGE_HANDLER cblas_xerbla_64(Int position, const char* routine, const char* format, ...);
#endif

namespace {

using ridge::loader::Object;
using ridge::loader::owner_of;

constexpr std::size_t kLongestName = 32;

// Places in kHandlers.
enum Handler : std::size_t { kC64, kJuliaC64, kC, kFortran64, kFortran };

// What the loader has bound each name to.
void* bound(std::size_t handler) {
  const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
#ifdef RIDGEBLAS_ILP64
  return std::array{address(cblas_xerbla_64), address(cblas_xerbla64_), address(cblas_xerbla),
                    address(xerbla_64_), address(xerbla_)}[handler];
#else
  return handler == kC ? address(cblas_xerbla) : handler == kFortran ? address(xerbla_) : nullptr;
#endif
}

bool is_preloaded(const link_map* library) {
  const char* const list = std::getenv("LD_PRELOAD");
  const std::string_view path = library->l_name;
  return list != nullptr && std::strstr(list, library->l_name + (path.rfind('/') + 1)) != nullptr;
}

// Null if the program has none. Another BLAS's default is not the program's choice: it may end the
// process, and MKL's takes other arguments.
void* programs(std::size_t handler) {
  void* found = bound(handler);
  if (found == nullptr || !Object(owner_of(found)).is_blas()) return found;
  // Preloading puts us ahead of the handlers in libraries, such as R's and NumPy's.
  const link_map* const ours = owner_of(reinterpret_cast<void*>(is_preloaded));
  found = nullptr;
  if (!is_preloaded(ours)) return found;
  const auto all = [](const dl_phdr_info&) { return true; };
  ridge::loader::for_each_object(ours, all, [&](const Object& object) {
    found = object.own(kHandlers[handler]);
    if (found != nullptr && object.is_blas()) found = nullptr;
    return found != nullptr;
  });
  return found;
}

void report(std::size_t first, const char* routine, Int position, std::size_t length) {
  for (std::size_t handler = first; handler < kHandlers.size(); ++handler) {
    void* const found = programs(handler);
    if (found == nullptr) continue;
    return handler < kFortran64
               ? reinterpret_cast<decltype(&cblas_xerbla)>(found)(position, routine, "")
               : reinterpret_cast<decltype(&xerbla_)>(found)(routine, &position, length);
  }
  // A C caller may have left the length out, but then its string has a terminator.
  int shown = 0;
  const int limit = static_cast<int>(std::min(length, kLongestName));
  while (shown < limit && routine[shown] > ' ') ++shown;
  std::fprintf(stderr, "ridgeblas: argument %lld of %.*s has an illegal value\n",
               static_cast<long long>(position), shown, routine);
}

// If the name is bound to the program's handler, it is that one which has called ours.
void pass_on(Handler own, const char* routine, Int position, std::size_t length) {
  const bool was_passed_over = Object(owner_of(bound(own))).is_blas();
  report(was_passed_over ? own : own + 1, routine, position, length);
}

}  // namespace

#define RIDGE_FORTRAN_HANDLER(name, place)                                           \
  RIDGE_HANDLER name(const char* routine, const Int* position, std::size_t length) { \
    pass_on(place, routine, *position, length);                                      \
  }
#define RIDGE_C_HANDLER(name, place)                                               \
  RIDGE_HANDLER name(Int position, const char* routine, const char* format, ...) { \
    RIDGE_PRINT_DETAILS(format);                                                   \
    pass_on(place, routine, position, std::strlen(routine));                       \
  }

RIDGE_FORTRAN_HANDLER(xerbla_, kFortran)
RIDGE_C_HANDLER(cblas_xerbla, kC)
#ifdef RIDGEBLAS_ILP64
RIDGE_FORTRAN_HANDLER(xerbla_64_, kFortran64)
RIDGE_C_HANDLER(cblas_xerbla64_, kJuliaC64)
RIDGE_C_HANDLER(cblas_xerbla_64, kC64)
#endif

RIDGE_FORTRAN(void, xerbla_array, const char* routine, const Int* length, const Int* position) {
  std::array<char, kLongestName + 1> name{};
  std::fill_n(name.begin(), kLongestName, ' ');
  std::copy_n(routine, std::clamp<Int>(*length, 0, kLongestName), name.begin());
  report(kFortran64, name.data(), *position, kLongestName);
}

void ridge::abi::report_bad_argument(const char* routine, int position) {
  const std::string_view given = routine;
  if (given.starts_with("cblas_")) {
    // While this is set, a reference-style handler would renumber the true position.
    if (RowMajorStrg != 0) RowMajorStrg = 0;
    return report(kC64, routine, position, given.size());
  }
  // Fortran handlers compare against a name in capitals, padded with blanks to six characters.
  constexpr std::size_t kShortestName = 6;
  std::array<char, kLongestName + 1> name{};
  std::fill_n(name.begin(), kShortestName, ' ');
  std::transform(given.begin(), given.end(), name.begin(),
                 [](char c) { return c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c; });
  report(kFortran64, name.data(), position, std::max(given.size(), kShortestName));
}
