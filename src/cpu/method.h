// Level 3: chooses how a product is summed.
#pragma once

#include "cpu/kernels.h"

namespace ridge::cpu {

/// What fits in the L1 cache whatever its layout.
inline constexpr Index kNearestBytes = Index{32} << 10;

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

/// Deeper blocks spare C a pass. CPUs with AVX-512 have the L2 cache for wider elements' too.
template <class T>
Index deepest_block() {
  const bool has_room = kernels<TileKernels<T>>().lanes == kPerLine<T>;
  return has_room ? (kComplex<T> ? 256 : 384) : (sizeof(T) == 16 ? 192 : 2048 / kBytes<T>);
}

}  // namespace ridge::cpu
