// Conversions, and level 1 on 16-bit vectors.
#pragma once

#include "job/backend.h"
#include "job/mixed.h"

namespace ridge::cpu {

void run(const Backend& on, const mixed::Conversion& job);
void run(const Backend& on, const Map<Float16, float>& job);
void run(const Backend& on, const Map<BFloat16, float>& job);
void run(const Backend& on, const Reduction<Float16, float>& job);
void run(const Backend& on, const Reduction<BFloat16, float>& job);

}  // namespace ridge::cpu
