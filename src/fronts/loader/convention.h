// Whether another library's routine is called as one of ours is. Its name does not say: libraries
// differ in the width of their integers, in how they return results, and in their extensions.
#pragma once

#include <string_view>

#include "fronts/blas/objects.h"

namespace ridge::loader {

/// The environment variable by which `ridgeblas run --ilp64` says that plain names are 64-bit.
inline constexpr const char* kWideVariable = "RIDGEBLAS_RUN_ILP64";

/// Whether the drop-ins may have a routine of this name.
bool is_routine(std::string_view symbol);

/// The file name of the drop-in whose `symbol` is called just as `library`'s is, or null. It finds
/// out by calling `library`, so it is for when the program is about to: MKL settles its integers at
/// its first call.
const char* matching_drop_in(const Object& library, std::string_view symbol);

}  // namespace ridge::loader
