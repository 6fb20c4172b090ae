// What the level-2 files under kernels/ offer. Kernels run on one thread and allocate nothing.
#pragma once

#include <array>

#include "cpu/machine/isa.h"
#include "job/jobs.h"

namespace ridge::cpu {

/// A share is as much of a matrix's work as some columns hold, which start at a multiple of this.
/// Shares that cover all columns do each column once, though one may do its neighbour's instead.
inline constexpr Index kShareUnit = 8;

/// Kernels may read and write this many elements on either side of `sums`.
template <class T>
inline constexpr Index kMargin = 2 * kPerLine<T>;

/// Sets the dots of the share's columns, and the sums of the rows that it returns.
template <class T>
using MultiplyShare = Range (*)(const Sweep<T>& sweep, Range share, const T* x, T* sums, T* dots);

/// kernels/sweep.cpp: general matrices and whole triangles.
template <class T>
struct SweepKernels {
  MultiplyShare<T> multiply;
  /// Each term's x is plain.
  void (*update)(const Update<T>& update, Range share);
};

/// kernels/rank.cpp: updates that take one column at a time.
template <class T>
struct RankKernels {
  /// Each term's x is plain.
  void (*update)(const Update<T>& update, Range cols);
};

/// kernels/elements.cpp: a few terms for each row, and vectors with any steps.
template <class T>
struct ElementKernels {
  static constexpr int kMostDiagonals = 5;
  static constexpr int kLargestSquare = kComplex<T> ? 4 : 5;

  /// For these elements of y, which must be all if it is x. Real types only, and more rows than
  /// diagonals.
  void (*multiply_diagonals)(const VectorProduct<T>& job, Range rows);
  void (*solve_diagonals)(const VectorSolve<T>& job);
  /// In any storage, by Pass and by the order less one.
  std::array<void (*)(const VectorProduct<T>& job), kLargestSquare> multiply_square[3];
};

/// kernels/band.cpp: where columns have to be taken in order.
template <class T>
struct BandKernels {
  /// Does just the share's own columns.
  MultiplyShare<T> multiply;
  /// Solves a triangular system in place. sweep.a includes the diagonal; `sums` is scratch.
  void (*solve)(const Sweep<T>& sweep, bool unit, bool prefetches, T* x, T* sums);
};

/// kernels/small.cpp: small matrices and contiguous vectors, start to finish.
template <class T>
struct SmallKernels {
  /// No side is longer, unless the matrix is general. Then it is in full storage.
  static constexpr Index kLongestBytes = 1024;

  /// y = alpha (the product with x) + beta y, for each Shape and Pass. y may be x, unless the
  /// matrix is general. Null with vectors under 32 bytes.
  using Kernel = void (*)(const Sweep<T>& sweep, const T& alpha, const T* x, const T& beta, T* y);
  std::array<Kernel, 3> multiply[4];
};

}  // namespace ridge::cpu
