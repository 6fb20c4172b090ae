// The CPU's back end.
#pragma once

#include "job/backend.h"

namespace ridge::cpu {

/// Chooses the kernels and the Tuning at the first call. `state` points to the Tuning.
const job::Backend& opened_backend();

/// Does nothing unless the trace is loaded.
void offer_to_trace(job::Backend& backend);

}  // namespace ridge::cpu
