// The level-3 engine: finds the way that suits a product's shape, and shares it among threads.
#pragma once

#include <ridge/context.h>

#include "cpu/blocks.h"

namespace ridge::cpu {

/// Sizes up to this need no blocks and no threads.
inline constexpr Index kTiny = 32;

template <class T>
void multiply(const Context& ctx, const Product<T>& product);

/// A product for one triangle of C.
template <class T>
struct SymmetricProduct {
  Product<T> product;
  bool hermitian;  ///< Then the diagonal's imaginary parts become zero.
  bool mirrored;   ///< Whether to add the transpose of alpha A B too, or its adjoint.
};
template <class T>
void multiply(const Context& ctx, const SymmetricProduct<T>& job);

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
