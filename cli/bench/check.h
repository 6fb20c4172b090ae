// Makes a case's data, and judges a result by the routine's definition alone.
#pragma once

#include "bench/cases.h"

namespace ridge::cli {

enum class Fill : std::uint8_t {
  all,
  outputs,
  for_timing,  // The outputs, and a triangle so near the identity that repeating a call is safe.
};

void fill(const Case& c, char* memory, Fill what);

// After fill and one call. It takes time in proportion to the operands, even in level 3.
bool is_right(const Case& c, const char* memory);

}  // namespace ridge::cli
