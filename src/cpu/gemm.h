// The level-3 engine: blocks a product for the caches, packs what needs it, and shares it out.
#pragma once

#include <ridge/context.h>

#include "cpu/kernels.h"

namespace ridge::cpu {

/// Sizes up to this need no blocks and no threads.
inline constexpr Index kTiny = 32;

template <class T>
RIDGE_INLINE bool is_tiny(const Product<T>& p) {
  return p.c.rows <= kTiny && p.c.cols <= kTiny && p.depth <= kTiny;
}

template <class T>
RIDGE_INLINE bool must_pack_a(const Product<T>& p) {
  return !p.a.is_general() || p.a.row_step != 1;
}

template <class T>
void plan_and_multiply(const Context& ctx, const Product<T>& product);

template <class T>
RIDGE_INLINE void multiply(const Context& ctx, const Product<T>& p) {
  if (!is_tiny(p) || must_pack_a(p) || !p.b.is_general()) return plan_and_multiply(ctx, p);
  kernels<TileKernels<T>>().multiply(p, {});
}

/// As multiply, but an element's bits depend only on its row of A and its column of B, so that a
/// caller may cut C as it likes. `threads` is the most to use.
template <class T>
void multiply_part(const Context& ctx, const Product<T>& product, Index threads);

/// The deepest block of floats, and the most of A to pack at once.
struct BlockLimits {
  Index depth;
  Index a_bytes;
};
BlockLimits float_block_limits();

/// How many threads this many multiply-adds are worth.
template <class T>
Index threads_worth(double multiply_adds) {
  constexpr double kPerThread = 4e5 * sizeof(float) / sizeof(T) / kParts<T>;
  return static_cast<Index>(std::min(multiply_adds / kPerThread, 1e6));
}

}  // namespace ridge::cpu
