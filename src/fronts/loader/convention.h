// Whether another library's routine is called as one of ours is. Its name does not say: libraries
// differ in the width of their integers, in how they return results, and in their extensions.
#pragma once

#include <string_view>

#include "fronts/blas/objects.h"

namespace ridge::loader {

/// The environment variable by which `ridgeblas run --ilp64` says that plain names are 64-bit.
inline constexpr const char* kWideVariable = "RIDGEBLAS_RUN_ILP64";

using Name = std::array<char, 48>;

/// cblas_dgemm64_, scipy_dgesv_ and so on, taken apart.
struct Spelling {
  explicit Spelling(std::string_view symbol);

  /// Another routine's name in the same library, and this one's in ours.
  Name of(std::string_view other) const;
  Name plain() const;

  bool is_c = false;
  std::string_view prefix, routine, suffix;
};

/// Whether we may have a routine of this name.
bool is_routine(std::string_view symbol);

struct Verdict {
  const char* file = nullptr;  ///< Our library that serves the calls, or else null and why not.
  const char* reason = nullptr;
  bool is_unknown = false;  ///< Whether that is because nothing of the library can be taken.
};

/// It finds out by calling `library`, so it is for when the program is about to: MKL settles its
/// integers at its first call.
Verdict judge(const Object& library, std::string_view symbol);

}  // namespace ridge::loader
