// matmul on the CPU.
#pragma once

#include "mixed/problem.h"

namespace ridge::cpu {

void run(const Context& ctx, const mixed::Matmul& problem);

/// The columns in a panel of prepacked weights, or 1 if they should be plain columns.
Index prepacked_width(mixed::Encoding encoding);

}  // namespace ridge::cpu
