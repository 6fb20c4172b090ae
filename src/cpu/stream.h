// matmul with a few columns, where reading A is all the cost. So A is not packed.
#pragma once

#include "cpu/mixed_kernels.h"

namespace ridge::cpu {

/// Whether A is floats with k adjacent, as a linear layer keeps its weights.
bool are_floats_across(const mixed::Grid& a);

/// The most columns for which streaming this A beats packing it.
Index most_streamed(const mixed::Grid& a);

/// Whether the shape and A's layout suit.
bool can_stream(const mixed::Matmul& p);

/// The columns, with those that pad them.
Index streamed_cols(const mixed::Matmul& p);

/// How many floats `stream` needs.
Index streaming_memory(const mixed::Matmul& p);

/// sums = A B for some rows of a member, from a multiple of 64. `sums` has room for the rows
/// rounded up to 64, and for `streamed_cols`.
void stream(const mixed::Matmul& member, Range rows, float* sums, Index step, float* memory);

}  // namespace ridge::cpu
