// matmul with a few columns, where reading A is all the cost. So A is not packed.
#pragma once

#include "cpu/mixed_kernels.h"

namespace ridge::cpu {

/// Beyond six, A is read again from the L2 cache, which beats packing it up to about here.
inline constexpr Index kMostStreamed = 24;

/// Whether the shape and A's layout suit.
bool can_stream(const mixed::Matmul& p);

/// How many floats `stream` needs.
Index streaming_memory(const mixed::Matmul& p);

/// sums = A B for some rows of a member, from a multiple of 64. `sums` has room for the rows
/// rounded up to 64, and the columns to 2.
void stream(const mixed::Matmul& member, Range rows, float* sums, Index step, float* memory);

}  // namespace ridge::cpu
