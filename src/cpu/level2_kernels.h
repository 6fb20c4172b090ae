// What the level-2 files under kernels/ offer. Kernels run on one thread and allocate nothing.
#pragma once

#include "cpu/isa.h"
#include "cpu/layout.h"

namespace ridge::cpu {

/// How a pass over stored columns uses them.
enum class Pass : std::uint8_t {
  down,    ///< sums = A x: each column is added, times its element of x.
  across,  ///< dots = A^T x: each column gives a dot product.
  both,    ///< Both at once and the diagonal once, which is the product with a symmetric matrix.
};

template <class T>
struct Sweep {
  Columns<const T> a;
  Pass pass;
  bool conjugate_down = false;
  bool conjugate_across = false;  ///< If it differs from conjugate_down, `both` is Hermitian.
};

/// One term alpha x y^T of a rank update.
template <class T>
struct Term {
  T alpha;
  Strided<const T> x;
  Strided<const T> y;
};

/// Adds one term to a general matrix, or one or two to a triangle.
template <class T>
struct Update {
  Columns<T> a;
  const Term<T>* terms;
  int count;
  bool hermitian;  ///< Then the diagonal's imaginary parts become zero.
};

/// As much of a matrix's work as these columns hold, which start at a multiple of kUnit. Shares
/// that cover all columns do each column once, though a share may do its neighbour's instead of
/// its own.
struct Share {
  static constexpr Index kUnit = 8;

  Range cols;
  bool backwards = false;  ///< Ignored where the order of columns decides the bits.
};

/// Kernels may read and write this many elements on either side of `sums`.
template <class T>
inline constexpr Index kMargin = 2 * kPerLine<T>;

/// Sets the dots of the share's columns, and the sums of the rows that it returns.
template <class T>
using MultiplyShare = Range (*)(const Sweep<T>& sweep, Share share, const T* x, T* sums, T* dots);

/// kernels/sweep.cpp: general matrices and whole triangles.
template <class T>
struct SweepKernels {
  MultiplyShare<T> multiply;
  /// Each term's x is plain.
  void (*update)(const Update<T>& update, Share share);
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
  struct Set {
    /// y = alpha (the product with x) + beta y, for each Pass. y may be x, unless the matrix is
    /// general. Then it is in full storage, and may be of any size.
    void (*multiply[3])(const Sweep<T>& sweep, T alpha, const T* x, T beta, T* y);
    /// For one term and for two.
    void (*update[2])(const Update<T>& update);
    /// The sides up to which they beat the other kernels; zero if the instruction set has none.
    Index largest[3];
    Index largest_aligned;  ///< For a whole number of lines, where the columns tend to be aligned.
    Index largest_to_update;
  };
  /// No largest side is longer.
  static constexpr Index kLongestBytes = 1024;

  Set sets[4];  ///< For each Shape.

  /// Null unless it is small.
  auto kernel_for(const Sweep<T>& sweep) const {
    const Set& set = sets[static_cast<int>(sweep.a.shape())];
    const auto pass = static_cast<int>(sweep.pass);
    const Index side = std::max(sweep.a.rows, sweep.a.cols);
    const Index largest = side % kPerLine<T> == 0 ? set.largest_aligned : set.largest[pass];
    return side <= largest ? set.multiply[pass] : nullptr;
  }
  auto kernel_for(const Update<T>& job) const {
    const Set& set = sets[static_cast<int>(job.a.shape())];
    const bool is_small = std::max(job.a.rows, job.a.cols) <= set.largest_to_update;
    return is_small ? set.update[job.count - 1] : nullptr;
  }
};

}  // namespace ridge::cpu
