// The kind of device that RIDGEBLAS_DEVICE chooses.
#pragma once

#include <string>

#include "device/simt/runtime.h"

namespace ridge::acl {

struct Choice {
  const cuda::Runtime* gpu;  ///< Null for the CPU.
  std::string reason;

  const char* name() const { return gpu != nullptr ? "cuda" : "cpu"; }
};

/// Made once. A value that cannot be used gets a warning, and the CPU.
const Choice& chosen_device();

}  // namespace ridge::acl
