// Where the libraries that are loaded on demand are.
#pragma once

#include <string>

namespace ridge::ops {

/// The core's own, with its last slash.
std::string own_directory();

}  // namespace ridge::ops
