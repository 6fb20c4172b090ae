// What the level-2 files under kernels/ offer. Kernels run on one thread and allocate nothing.
#pragma once

#include <array>

#include "cpu/machine/isa.h"
#include "job/jobs.h"

namespace ridge::cpu {

/// A share is as much of a matrix's work as some columns hold, which start at a multiple of this.
/// Shares that cover all columns do each element once, though one may do another's instead.
inline constexpr Index kShareUnit = 8;

/// Kernels may read and write this many elements on either side of `sums` and `dots`.
template <class T>
inline constexpr Index kMargin = 2 * kPerLine<T>;

/// Sets the dots of the share's columns, and the sums of the rows that it returns.
template <class T>
using MultiplyShare = Range (*)(const Sweep<T>& sweep, Range share, const T* x, T* sums, T* dots);

/// y = alpha (the product with x) + beta y, start to finish, for contiguous vectors. Unless the
/// matrix is general, y may be x, and no side is longer than kLongestSmallBytes.
template <class T>
using MultiplySmall = void (*)(const Sweep<T>& sweep, const T& alpha, const T* x, const T& beta,
                               T* y);
inline constexpr Index kLongestSmallBytes = 2048;

template <class T>
struct ProductKernel {
  MultiplyShare<T> share;
  MultiplySmall<T> small;
};

/// kernels/triangle.cpp: whole triangles.
template <class T>
struct TriangleKernels {
  /// By whether it is a lower one, and by Pass. Sums are best aligned at the edge of the
  /// matrix that all columns reach.
  std::array<ProductKernel<T>, 3> multiply[2];
};

/// kernels/sweep.cpp: general matrices and whole triangles.
template <class T>
struct SweepKernels {
  MultiplyShare<T> multiply;
  /// Each term's x is plain.
  void (*update)(const Update<T>& update, Range share);
};

/// kernels/rank.cpp: updates that need no masks.
template <class T>
struct RankKernels {
  /// Each term's x is plain.
  void (*update)(const Update<T>& update, Range cols);
};

/// kernels/diagonals.cpp: bands in full or band storage, and vectors with any steps.
template <class T>
struct DiagonalKernels {
  /// Rows of up to this many terms have loops of their own.
  static constexpr int kMostTerms = 11;

  /// By whether the pass is `both`. For these elements of y, which must be all if it is x.
  void (*multiply[2])(const VectorProduct<T>& job, Range rows);
};

/// kernels/elements.cpp: a few terms for each row, and vectors with any steps.
template <class T>
struct ElementKernels {
  /// In a solve. With more, vectors are faster on complex types, and real ones run out of
  /// registers.
  static constexpr int kMostDiagonals = kComplex<T> ? 7 : 11;
  static constexpr int kLargestSquare = kComplex<T> ? 4 : 7;

  void (*solve_diagonals)(const VectorSolve<T>& job);
  /// In any storage, by Pass and by the order less one.
  std::array<void (*)(const VectorProduct<T>& job), kLargestSquare> multiply_square[3];
};

/// kernels/band.cpp: where columns have to be taken in order.
template <class T>
struct BandKernels {
  /// By Pass. Does just the share's own columns.
  ProductKernel<T> multiply[3];
  /// Solves a triangular system in place. sweep.a includes the diagonal; `sums` is scratch.
  void (*solve)(const Sweep<T>& sweep, bool unit, bool prefetches, T* x, T* sums);
};

/// kernels/strips.cpp: general matrices in full storage.
template <class T>
struct StripKernels {
  /// By Pass. Null with vectors under 32 bytes.
  MultiplySmall<T> multiply[2];
};

}  // namespace ridge::cpu
