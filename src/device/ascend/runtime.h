// The host side's only contact with CANN's runtime. Includes nothing of CANN's.
#pragma once

#include "device/simt/runtime.h"

namespace ridge::ascend {

const cuda::Driver& driver();

/// How many Cube cores the device has. Throws if it cannot be used, and says why.
int check_device(int device);

/// A launch returns nothing, and leaves any error with its thread. So these go around launches.
void forget_error();
void check_launches();

}  // namespace ridge::ascend
