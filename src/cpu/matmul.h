// matmul on the CPU.
#pragma once

#include "mixed/problem.h"

namespace ridge::cpu {

void run(const Context& ctx, const mixed::Matmul& problem);

/// The columns in a panel of prepacked weights.
Index prepacked_width();

}  // namespace ridge::cpu
