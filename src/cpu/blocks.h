// Level 3 on one thread: blocks a product for the caches, and packs what needs it.
#pragma once

#include "cpu/method.h"

namespace ridge::cpu {

template <class T>
void multiply_here(const Product<T>& product, Method method);

/// Adds a second product in the same pass over C. It has p's sizes, alpha and conjugation.
template <class T>
void multiply_both_here(const Product<T>& p, const Product<T>& other);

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
