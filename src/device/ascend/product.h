#pragma once

#include "device/simt/queue.h"

namespace ridge::ascend {

/// gemm or symm, on up to `cores` Cube cores.
void multiply(cuda::Queue& queue, const job::Product<float>& job, int cores);

}  // namespace ridge::ascend
