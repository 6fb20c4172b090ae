// The level-3 engine: blocks a product for the caches, packs what needs it, and shares it out.
#pragma once

#include <ridge/context.h>

#include "cpu/kernels.h"

namespace ridge::cpu {

/// C = alpha A B + beta C, on the elements that C holds. No size is zero.
template <class T>
struct Product {
  Columns<T> c;
  Index depth;
  Operand<T> a;
  Operand<T> b;
  T alpha;
  T beta;
};

template <class T>
void multiply(const Context& ctx, const Product<T>& product);

/// As multiply, but an element's bits depend only on its row of A and its column of B, so that a
/// caller may cut C as it likes. `threads` is the most to use.
template <class T>
void multiply_part(const Context& ctx, const Product<T>& product, Index threads);

/// How many threads this many multiply-adds are worth.
template <class T>
Index threads_worth(double multiply_adds) {
  constexpr double kPerThread = 4e5 * sizeof(float) / sizeof(T) / kParts<T>;
  return static_cast<Index>(std::min(multiply_adds / kPerThread, 1e6));
}

}  // namespace ridge::cpu
