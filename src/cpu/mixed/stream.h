// matmul with a few columns, where reading A is all the cost. So A is not packed.
#pragma once

#include "cpu/mixed/kernels.h"

namespace ridge::cpu {

inline bool is_across(const mixed::Grid& a) {
  return a.storage == mixed::Storage::full && a.col_step == 1;
}
/// A single row counts as running across, whatever its step: it is all edge, and so is copied.
inline bool is_across(const mixed::Matmul& p) { return p.m == 1 || is_across(p.a.elements); }

/// Whether A is floats with k adjacent, as a linear layer keeps its weights.
inline bool are_floats_across(const mixed::Grid& a) {
  return is_across(a) && a.encoding == mixed::Encoding::wide;
}

/// The most columns for which streaming this A beats packing it. Beyond six, most kernels read A
/// again from the L2 cache. But floats that run across need no packing if the problem is
/// transposed.
inline Index most_streamed(const mixed::Grid& a, Isa isa) {
  return !are_floats_across(a) ? 24 : isa == Isa::avx512 ? StreamKernels::kWidestSpread : 12;
}

/// Floats for the scales of a piece of A, or for a piece that has to be widened first.
inline constexpr Index kRoom = 2048;

/// Whether the shape and A's layout suit. Padding the edges would cost a small A more than packing.
inline bool can_stream(const mixed::Matmul& p, Isa isa) {
  const mixed::Grid& a = p.a.elements;
  if (p.n > most_streamed(a, isa) || p.m * p.k < kRoom || a.encoding == mixed::Encoding::ones) {
    return false;
  }
  if (is_across(p)) return p.k >= mixed::kBlock * ceil_div(p.n, 4);
  return p.m >= StreamKernels::down_height(isa) && a.storage == mixed::Storage::full &&
         runs_down(a);
}

/// The columns, with those that pad them.
Index streamed_cols(const mixed::Matmul& p);

/// How many floats `stream` needs.
Index streaming_memory(const mixed::Matmul& p);

/// sums = A B for some rows of a member, from a multiple of 64. `sums` has room for the rows
/// rounded up to 64, and for `streamed_cols`.
void stream(const mixed::Matmul& member, Range rows, float* sums, Index step, float* memory);

}  // namespace ridge::cpu
