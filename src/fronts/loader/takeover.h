// Sends a program's BLAS calls to the drop-ins, where they would have gone to a library that is
// called in the same way. The loader binds everything as it would without us, and we then change
// the slots that hold such routines. So whatever we miss stays right.
#pragma once

namespace ridge::loader {

/// Takes over the object that dlopen has just returned as `handle` and those loaded since, or
/// everything if it is null.
void take_over(void* handle);

}  // namespace ridge::loader
