// The level-3 engine: finds the way that suits a product's shape, and shares it among threads.
#pragma once

#include <ridge/context.h>

#include "cpu/blocks.h"

namespace ridge::cpu {

/// Sizes up to this need no blocks and no threads.
inline constexpr Index kTiny = 32;

template <class T>
RIDGE_INLINE bool is_tiny(const Product<T>& p) {
  return p.c.rows <= kTiny && p.c.cols <= kTiny && p.depth <= kTiny;
}

template <class T>
void plan_and_multiply(const Context& ctx, const Product<T>& product);

template <class T>
RIDGE_INLINE void multiply(const Context& ctx, const Product<T>& p) {
  if (!is_tiny(p) || must_pack_a(p) || !p.b.is_general()) return plan_and_multiply(ctx, p);
  kernels<TileKernels<T>>().multiply(p, {});
}

/// As multiply, and then adds the transpose of alpha A B, or its adjoint.
template <class T>
void multiply_with_mirror(const Context& ctx, const Product<T>& product, bool hermitian);

/// For a part of a product whose whole decided the method. `threads` is the most to use.
template <class T>
void multiply_part(const Context& ctx, const Product<T>& product, Method method, Index threads);

/// How many threads this many multiply-adds are worth.
template <class T>
Index threads_worth(double multiply_adds) {
  constexpr double kPerThread = 1.5e5 * sizeof(float) / sizeof(T) / kParts<T>;
  return static_cast<Index>(std::min(multiply_adds / kPerThread, 1e6));
}

}  // namespace ridge::cpu
