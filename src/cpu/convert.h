// convert on the CPU.
#pragma once

#include "mixed/problem.h"

namespace ridge::cpu {

void run(const Context& ctx, const mixed::Conversion& problem);

}  // namespace ridge::cpu
