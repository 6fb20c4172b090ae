// Every threshold that affects speed alone. A number that can change a result's bits belongs to the
// instruction set instead, and stands beside the `order_for` that uses it.
#pragma once

#include "cpu/machine/isa.h"

namespace ridge::cpu {

/// Sizes are in bytes. The defaults were tuned on Ice Lake and on Zen 3, 4 and 5, whose L2 caches
/// are from 0.5 to 1.25 MiB, and served all of those.
struct Tuning {
  static constexpr Tuning of(Isa isa, Index l2) {
    Tuning tuning{isa};
    if (l2 > 0) tuning.a_block = std::clamp<Index>(l2 * 9 / 16, 192 << 10, 1 << 20);
    return tuning;
  }

  Isa isa = Isa::baseline;

  // Where operands come from.
  Index nearest = 32 << 10;     ///< Fits in the L1 cache whatever its layout.
  Index l1_vectors = 48 << 10;  ///< Vectors, in all, that may stay there from call to call.
  Index near = 1 << 20;         ///< What a thread can expect to find in its L2 cache.
  Index far = 12 << 20;         ///< Anything larger comes mostly from memory.

  // A larger output would leave the cache before it is read, and only push other data out.
  Index cached_copy = 8 << 20;
  Index cached_sum = 16 << 20;

  // From these sizes, prefetching pays.
  Index far_to_pack = 64 << 10;  ///< A block that is packed: its columns are short runs.
  Index far_packed = 256 << 10;  ///< Its copy, if it is transposed.
  Index long_column = 6 << 10;   ///< A column that is used twice.

  // The fewest rows and columns that repay transposing a triangle's right-hand sides (first Zen).
  Index transposed_order = 8;
  Index transposed_vectors = 4;

  // Level 3's blocks.
  Index a_block = 400 << 10;      ///< Stays in the L2 cache, beside what streams through it.
  Index b_block = 8 << 20;        ///< Stays in the L3 cache.
  Index brief_block = 100 << 10;  ///< What few tiles use is still in cache when they come to it.
  Index panel = 16 << 10;         ///< Of B, in the L1 cache beside a triangle.
  Index waiting_sums = 4 << 20;   ///< matmul widens each operand once for this much of D.
  Index widened_rows = 4096;      ///< And for at most these rows and columns.
  Index widened_cols = 1056;
  Index reflected_cols = 768;        ///< Of C, that meet a block of reflectors at a time.
  Index unpacked_panel = 400 << 10;  ///< An LU's, up to which its columns are used where they lie.
  Index composed_swaps = 64;         ///< From this many, a column's are made in one pass.
  Index interleaved = 640 << 10;     ///< Members of a batch that are factored together, in the L2.

  // A thread's least share, which takes a few times as long as handing it over.
  Index vector_share = 72 << 10;  ///< Of all vectors in a pass.
  Index element_share = 96 << 10;
  Index converted_share = 1 << 16;  ///< Elements.
  Index matrix_share = 192 << 10;
  Index diagonal_rows = 2048;     ///< Rows of a product with a few diagonals.
  Index product_share = 150'000;  ///< Multiply-adds of floats.
  Index shares_in_panels = 4;     ///< Of those, where each panel waits for the one before.
  Index secular_share = 8000;     ///< Terms of a secular equation.
  /// A smaller rank update may lose all that a second thread gains on the lines they share (Zen 3).
  Index least_shared_update = 96 << 10;

  // From these shares, a thread's work is cut into cells that others can claim if it is slow.
  Index vector_cell = 32 << 20;  ///< Shorter runs would not bypass the cache.
  Index matrix_cell = 1 << 20;
  Index shares_in_cell = 600;      ///< Of product_share. They outlast a time slice.
  Index cell_elements = 96 << 10;  ///< Of C, the fewest that repay packing.
  Index cells_per_thread = 8;      ///< At most.

  // Level 3's threads take cache lines of C from each other.
  Index short_sum = 128;     ///< With sums up to this long, that is much of the time.
  Index short_column = 40;   ///< Or with columns of fewer lines than this.
  Index few_threads = 4;     ///< These may each pack all of a large triangle,
  Index many_vectors = 512;  ///< if each has this many vectors.

  /// How many threads this many multiply-adds are worth.
  template <class T>
  Index threads_worth(double multiply_adds) const {
    const double in_floats = multiply_adds * kBytes<T> * kParts<T> / kBytes<float>;
    return static_cast<Index>(std::min(in_floats / static_cast<double>(product_share), 1e6));
  }
};

/// This machine's, once the back end is open.
inline constinit Tuning tuning;

}  // namespace ridge::cpu
