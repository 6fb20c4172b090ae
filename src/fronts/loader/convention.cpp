#include "fronts/loader/convention.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "fronts/loader/slots.h"
#include "job/lapack.h"
#include "job/routines.h"
#include "netlib_names.h"

namespace ridge::loader {
namespace {

// A ? stands for the letter of a type.
constexpr std::string_view kUnlisted =
    "?rotg ?rotmg ?cabs1 sbgemm ?omatcopy ?imatcopy ?gemm_batch ?gemm_batch_strided ";
// MKL and f2c return a complex number through a hidden argument, and f2c a float as a double.
constexpr std::string_view kDisputedResults =
    "?dotu ?dotc sdot sdsdot snrm2 scnrm2 sasum scasum scabs1 ";
// Ours have OpenBLAS's arguments. AMD's BLIS has others under the same names.
constexpr std::string_view kFromOpenBlas = "?omatcopy ?imatcopy ";

bool is_among(std::string_view patterns, std::string_view routine) {
  const auto matches = [](char pattern, char letter) {
    return pattern == '?' ? std::string_view("sdcz").find(letter) != std::string_view::npos
                          : pattern == letter;
  };
  while (!patterns.empty()) {
    const std::string_view pattern = patterns.substr(0, patterns.find(' '));
    if (std::ranges::equal(pattern, routine, matches)) return true;
    patterns.remove_prefix(pattern.size() + 1);
  }
  return false;
}

Name joined(std::initializer_list<std::string_view> parts) {
  Name name{};
  std::size_t length = 0;
  for (const std::string_view part : parts)
    length += part.copy(name.data() + length, name.size() - 1 - length);
  return name;
}

bool is_blas_routine(const Spelling& spelling) {
  const std::string_view sub = spelling.is_c ? "_sub" : "sub", routine = spelling.routine;
  const std::string_view name = routine.substr(0, routine.rfind(sub));
  const auto has_name = [&](const job::Signature& listed) {
    return std::ranges::any_of(std::array{0, 1, 2, 3},
                               [&](int type) { return name == listed.name(type).data(); });
  };
  return !name.empty() &&
         (is_among(kUnlisted, name) || std::ranges::any_of(job::kRoutines, has_name));
}

// Whether we have written it ourselves.
bool is_own_lapack(const Spelling& spelling) {
  const std::string_view routine = spelling.routine;
  const std::size_t type =
      routine.empty() || spelling.is_c ? routine.npos : std::string_view("sdcz").find(routine[0]);
  return type != routine.npos &&
         std::ranges::any_of(job::kLapackRoutines, [&](const job::LapackSignature& listed) {
           return routine.substr(1) == (type < 2 ? listed.real_name : listed.complex_name);
         });
}

bool is_netlibs(const Spelling& spelling) {
  return !spelling.is_c && !spelling.routine.empty() &&
         std::ranges::binary_search(kNetlibNames, spelling.routine);
}

// The library's own routine that is spelt likewise, or null.
template <class Function>
Function* beside(const Object& library, const Spelling& spelling, const char* other) {
  return reinterpret_cast<Function*>(library.own(spelling.of(other).data()));
}

// Both architectures are little-endian, and pass a narrower integer in the low half of a register.
using Wide = std::int64_t;

// 32, 64, or 0 if the library has no daxpy or dlacpy that behaves as one.
int integer_bits(const Object& library, const Spelling& spelling) {
  const auto adds = [&](Wide n) {
    const Wide one = 1;
    const double x = 1;
    double y = 0;
    if (spelling.is_c) {
      using Axpy = void(Wide, double, const double*, Wide, double*, Wide);
      if (auto* axpy = beside<Axpy>(library, spelling, "daxpy")) axpy(n, x, &x, one, &y, one);
    } else {
      using Axpy =
          void(const Wide*, const double*, const double*, const Wide*, double*, const Wide*);
      if (auto* axpy = beside<Axpy>(library, spelling, "daxpy")) axpy(&n, &x, &x, &one, &y, &one);
      using Copy = void(const char*, const Wide*, const Wide*, const double*, const Wide*, double*,
                        const Wide*, std::size_t);
      auto* const copy = beside<Copy>(library, spelling, "dlacpy");
      if (copy != nullptr && y == 0) copy("A", &n, &one, &x, &one, &y, &one, 1);
    }
    return y == 1;
  };
  constexpr Wide kOneIfNarrow = 1 - (Wide{1} << 32);  // Otherwise negative, which means nothing.
  return adds(kOneIfNarrow) ? 32 : adds(1) ? 64 : 0;
}

// An empty dot product. Its first argument is either n, or where the result goes.
bool returns_complex_by_value(const Object& library, const Spelling& spelling) {
  using Dot = void(void*, const void*, const void*, const void*, const void*, const void*);
  auto* const dot = beside<Dot>(library, spelling, "zdotc");
  if (dot == nullptr) return false;
  const std::array<Wide, 2> zeros{};
  std::array<Wide, 2> first{0, 1};
  dot(&first, &zeros, &zeros, &zeros, &zeros, &zeros);
  return first[1] == 1;
}

// OpenBLAS has netlib's code for most of LAPACK, as we do. Where that calls a BLAS through slots,
// those calls are ours anyway. In Python's wheels it is bound to OpenBLAS's own, so all of it has
// to be taken.
bool is_sealed_openblas(const Object& library, const Spelling& spelling) {
  const Name config = joined({spelling.prefix, "openblas_get_config", spelling.suffix.substr(1)});
  const std::optional<Slots> slots = slots_of(library);
  const Name gemm = spelling.of("dgemm");
  return library.own(config.data()) != nullptr && slots &&
         !slots->any([&](const Slot& slot) { return std::strcmp(slot.name, gemm.data()) == 0; });
}

// Its routines' arguments have stayed the same throughout version 3.
bool is_lapack_3(const Object& library, const Spelling& spelling) {
  Wide major = 3, minor = 0, patch = 0;
  if (auto* const version = beside<void(Wide*, Wide*, Wide*)>(library, spelling, "ilaver"))
    version(&major, &minor, &patch);
  return major == 3;
}

}  // namespace

Spelling::Spelling(std::string_view symbol) : routine(symbol) {
  if (routine.starts_with("scipy_")) routine.remove_prefix((prefix = "scipy_").size());
  is_c = routine.starts_with("cblas_");
  if (is_c) routine.remove_prefix(sizeof "cblas");
  for (const std::string_view ending : {is_c ? "64_" : "_64_", is_c ? "_64" : "_"}) {
    if (suffix.empty() && routine.ends_with(ending)) suffix = ending;
  }
  routine.remove_suffix(suffix.size());
}

Name Spelling::of(std::string_view other) const {
  return joined({prefix, is_c ? "cblas_" : "", other, suffix});
}
Name Spelling::plain() const { return joined({is_c ? "cblas_" : "", routine, is_c ? "" : "_"}); }

bool is_routine(std::string_view symbol) {
  if (symbol.starts_with('_') || symbol.size() >= sizeof(Name)) return false;
  const Spelling spelling(symbol);
  if (!spelling.is_c && spelling.suffix.empty()) return false;
  return is_netlibs(spelling) || is_own_lapack(spelling) || is_blas_routine(spelling);
}

Verdict judge(const Object& library, std::string_view symbol) {
  if (!library.is_blas())
    return {nullptr, "it has neither dgemm nor dgetrf, so it may be no BLAS or LAPACK"};
  const Spelling spelling(symbol);
  const bool is_said_wide = std::getenv(kWideVariable) != nullptr && spelling.prefix.empty();
  if (!is_blas_routine(spelling)) {
    if (!is_lapack_3(library, spelling))
      return {nullptr, "its LAPACK is of a version that we do not know", true};
    if (!is_own_lapack(spelling) && !is_said_wide && !is_sealed_openblas(library, spelling)) {
      return {nullptr, "we have nothing faster than its own code"};
    }
  } else if (library.find("ridgeblas_get_num_threads") != nullptr) {
    if (!is_said_wide) return {nullptr, "it is ridgeblas already"};
  } else if (is_among(kFromOpenBlas, spelling.routine) &&
             library.find("openblas_get_config") == nullptr) {
    return {nullptr, "its arguments differ between libraries"};
  } else if (!spelling.is_c && is_among(kDisputedResults, spelling.routine) &&
             !returns_complex_by_value(library, spelling)) {
    return {nullptr, "it returns its result in another way"};
  }
  const int bits = is_said_wide ? 64 : integer_bits(library, spelling);
  if (bits == 0) return {nullptr, "the width of its integers cannot be found", true};
  return {bits == 64 ? "libridgeblas_whole64.so" : "libridgeblas_whole.so"};
}

}  // namespace ridge::loader
