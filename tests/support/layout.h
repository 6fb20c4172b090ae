// Where an operand's elements lie, written from the BLAS definitions and not from the library.
#pragma once

#include "support/grid.h"

namespace ridge::test {

enum class Storage : std::uint8_t { vector, full, packed, band };
enum class Structure : std::uint8_t { general, symmetric, hermitian, triangular };

/// Sizes, diagonals and the triangle are those that the operation sees, after any transposition.
struct Layout {
  Type type = Type::s;
  Storage storage = Storage::full;
  Structure structure = Structure::general;
  Uplo uplo = Uplo::upper;
  Diag diag = Diag::stored;
  bool transposed = false;
  bool conjugated = false;
  /// Spells the view as transposed(symmetric(col_major())), not as symmetric(row_major()).
  bool transposes_last = false;
  /// This input is the very memory of the output.
  bool is_output = false;
  Index rows = 0;
  Index cols = 1;
  Index below = 0;  ///< In band storage; with a structure, both are the width.
  Index above = 0;
  Index step = 1;  ///< The leading dimension, or a vector's stride.

  /// The elements that are stored, or implied by a unit diagonal.
  Region region() const {
    Region region =
        storage == Storage::band ? Region{rows, cols, below, above} : Region{rows, cols};
    if (structure != Structure::general) (uplo == Uplo::upper ? region.below : region.above) = 0;
    return region;
  }

  /// The same memory, read by columns.
  Layout untransposed() const {
    Layout stored = *this;
    if (!transposed) return stored;
    stored.transposed = false;
    std::swap(stored.rows, stored.cols);
    std::swap(stored.below, stored.above);
    stored.uplo = uplo == Uplo::upper ? Uplo::lower : uplo == Uplo::lower ? Uplo::upper : uplo;
    return stored;
  }

  Index least_leading_dimension() const {
    if (storage == Storage::band) return region().below + region().above + 1;
    return transposed ? cols : rows;
  }

  /// Elements from the first address to the last: the last column has no padding.
  Index extent() const {
    if (rows == 0 || cols == 0) return 0;
    if (storage == Storage::vector) return (rows - 1) * std::abs(step) + 1;
    if (storage == Storage::packed) return rows * (rows + 1) / 2;
    return (untransposed().cols - 1) * step + least_leading_dimension();
  }

  /// Calls visit(i, j, offset in bytes) for each element of the region.
  template <class Visit>
  void for_each(Visit visit) const {
    const Layout stored = untransposed();
    const Region held = stored.region();
    const Index size = size_of(type);
    const Index stride = storage == Storage::vector ? step : 1;
    for (Index j = 0; j < held.cols; ++j) {
      const Index origin = stored.offset_of_row_zero(j);
      for (Index i = held.first_row(j), end = held.end_row(j); i < end; ++i) {
        visit(transposed ? j : i, transposed ? i : j, (origin + i * stride) * size);
      }
    }
  }

 private:
  Index offset_of_row_zero(Index j) const {
    if (storage == Storage::vector) return step < 0 ? (1 - rows) * step : 0;
    if (storage == Storage::full) return j * step;
    if (storage == Storage::band) return region().above - j + j * step;
    return uplo == Uplo::upper ? j * (j + 1) / 2 : j * (2 * rows - j - 1) / 2;
  }
};

}  // namespace ridge::test
