#include "fronts/loader/convention.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "job/routines.h"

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

// cblas_dgemm64_, dgemm_ and so on, taken apart.
struct Spelling {
  explicit Spelling(std::string_view symbol) : is_c(symbol.starts_with("cblas_")), routine(symbol) {
    if (is_c) routine.remove_prefix(sizeof "cblas");
    for (const std::string_view ending : {is_c ? "64_" : "_64_", is_c ? "_64" : "_"}) {
      if (suffix.empty() && routine.ends_with(ending)) suffix = ending;
    }
    routine.remove_suffix(suffix.size());
  }

  // The library's own routine that is spelt likewise, or null.
  template <class Function>
  Function* beside(const Object& library, const char* other) const {
    std::array<char, 32> name{};
    const int length = std::snprintf(name.data(), name.size(), "%s%s", is_c ? "cblas_" : "", other);
    suffix.copy(name.data() + length, suffix.size());
    return reinterpret_cast<Function*>(library.own(name.data()));
  }

  bool is_c;
  std::string_view routine, suffix = "";
};

// Both architectures are little-endian, and pass a narrower integer in the low half of a register.
using Wide = std::int64_t;

// 32, 64, or 0 if the library's daxpy is missing or does not behave as one.
int integer_bits(const Object& library, const Spelling& spelling) {
  const auto adds = [&](Wide n) {
    const Wide one = 1;
    const double x = 1;
    double y = 0;
    if (spelling.is_c) {
      using Axpy = void(Wide, double, const double*, Wide, double*, Wide);
      if (auto* axpy = spelling.beside<Axpy>(library, "daxpy")) axpy(n, x, &x, one, &y, one);
    } else {
      using Axpy =
          void(const Wide*, const double*, const double*, const Wide*, double*, const Wide*);
      if (auto* axpy = spelling.beside<Axpy>(library, "daxpy")) axpy(&n, &x, &x, &one, &y, &one);
    }
    return y == 1;
  };
  constexpr Wide kOneIfNarrow = 1 - (Wide{1} << 32);  // Otherwise negative, which means nothing.
  return adds(kOneIfNarrow) ? 32 : adds(1) ? 64 : 0;
}

// An empty dot product. Its first argument is either n, or where the result goes.
bool returns_complex_by_value(const Object& library, const Spelling& spelling) {
  using Dot = void(void*, const void*, const void*, const void*, const void*, const void*);
  auto* const dot = spelling.beside<Dot>(library, "zdotc");
  if (dot == nullptr) return false;
  const std::array<Wide, 2> zeros{};
  std::array<Wide, 2> first{0, 1};
  dot(&first, &zeros, &zeros, &zeros, &zeros, &zeros);
  return first[1] == 1;
}

}  // namespace

bool is_routine(std::string_view symbol) {
  const Spelling spelling(symbol);
  if (symbol.starts_with('_') || (!spelling.is_c && spelling.suffix.empty())) return false;
  const std::string_view sub = spelling.is_c ? "_sub" : "sub", routine = spelling.routine;
  const std::string_view name = routine.substr(0, routine.rfind(sub));
  const auto has_name = [&](const job::Signature& listed) {
    return std::ranges::any_of(std::array{0, 1, 2, 3},
                               [&](int type) { return name == listed.name(type).data(); });
  };
  return !name.empty() &&
         (is_among(kUnlisted, name) || std::ranges::any_of(job::kRoutines, has_name));
}

const char* matching_drop_in(const Object& library, std::string_view symbol) {
  if (!library.is_blas()) return nullptr;
  const Spelling spelling(symbol);
  const bool is_ours = library.find("ridgeblas_get_num_threads") != nullptr;
  const bool is_said_wide = std::getenv(kWideVariable) != nullptr;
  if (is_ours) return is_said_wide ? "libblas64.so.3" : nullptr;
  if (is_among(kFromOpenBlas, spelling.routine) && library.find("openblas_get_config") == nullptr) {
    return nullptr;
  }
  if (!spelling.is_c && is_among(kDisputedResults, spelling.routine) &&
      !returns_complex_by_value(library, spelling)) {
    return nullptr;
  }
  const int bits = is_said_wide ? 64 : integer_bits(library, spelling);
  return bits == 64 ? "libblas64.so.3" : bits == 32 ? "libblas.so.3" : nullptr;
}

}  // namespace ridge::loader
