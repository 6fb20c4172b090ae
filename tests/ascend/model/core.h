// Around a kernel's run on one Cube core. Cores run one after another.
#pragma once

#include <keywords.h>

namespace ridge::model::cube {

void begin_core(std::int64_t launch);
void end_core();

}  // namespace ridge::model::cube
