// Level 3 on one thread: blocks a product for the caches, and packs what needs it.
#pragma once

#include "cpu/kernels.h"

namespace ridge::cpu {

/// All that decides the order of summation. With the same method, an element's bits depend only on
/// its row of A and its column of B, so C may be cut in any way.
struct Method {
  enum class Kind : std::uint8_t {
    tiles,   ///< Both operands are used many times.
    stream,  ///< A is read once where it lies, a few columns at a time.
    dots,    ///< Each row of A is read once, for dot products.
  };
  Kind kind;
  Index depth;              ///< Of the deepest block.
  bool transposed = false;  ///< Whether all that is said of C' = B' A'.
};

/// From the sizes, the layouts and the instruction set alone.
template <class T>
Method method_for(const Product<T>& product);

template <class T>
void multiply_here(const Product<T>& product, Method method);

template <class T>
RIDGE_INLINE bool must_pack_a(const Product<T>& p) {
  return !p.a.is_general() || p.a.row_step != 1;
}

template <class T>
Product<T> part_of(const Product<T>& p, Range rows, Range cols) {
  return {p.c.block(rows, cols),   p.depth, p.a.from(rows.begin, 0),
          p.b.from(0, cols.begin), p.alpha, p.beta};
}

/// The deepest block of floats, and the most of A to pack at once.
struct BlockLimits {
  Index depth;
  Index a_bytes;
};
BlockLimits float_block_limits();

}  // namespace ridge::cpu
