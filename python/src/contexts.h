// The contexts of calls on a GPU. Each owns a workspace, which is worth keeping between calls.
#pragma once

#include <ridge/context.h>

namespace ridge::python {

/// Needs the GIL. `is_capturing` says whether the call's work goes into a graph.
Context context_for(int device, void* stream, bool is_capturing);

}  // namespace ridge::python
