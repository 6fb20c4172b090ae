// What the level-2 files under kernels/ offer. Kernels run on one thread and allocate nothing.
#pragma once

#include <array>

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

template <class T>
Index inputs(const Sweep<T>& sweep) {
  return sweep.pass == Pass::across ? sweep.a.rows : sweep.a.cols;
}
template <class T>
Index outputs(const Sweep<T>& sweep) {
  return sweep.pass == Pass::across ? sweep.a.cols : sweep.a.rows;
}

/// Whether each row of a triangular sweep's matrix ends at the diagonal.
template <class T>
bool acts_as_lower(const Sweep<T>& sweep) {
  return (sweep.a.above <= 0) == (sweep.pass == Pass::down);
}

/// y = alpha (the sweep's product with x) + beta y. y may be x.
template <class T>
struct VectorProduct {
  Sweep<T> sweep;
  T alpha;
  Strided<const T> x;
  T beta;
  Strided<T> y;
};

/// Solves in place with a triangle that includes its diagonal, which is not read if `unit`.
template <class T>
struct VectorSolve {
  Sweep<T> sweep;
  bool unit;
  Strided<T> x;
};

/// Adds alpha x y^T to a general matrix or a triangle.
template <class T>
struct Update {
  struct Term {
    T alpha;
    Strided<const T> x;
    Strided<const T> y;
  };

  Columns<T> a;
  T alpha;
  Strided<const T> x;
  Strided<const T> y;
  bool mirrored = false;   ///< Whether a triangle also gets the mirror image, as a second term.
  bool hermitian = false;  ///< Then the diagonal's imaginary parts become zero.

  RIDGE_INLINE Term term(int t) const {
    const bool conjugate = t == 1 && kComplex<T> && hermitian;
    return {conjugate_if(conjugate, alpha), (t == 0 ? x : y).conjugated_if(conjugate),
            (t == 0 ? y : x).conjugated_if(conjugate)};
  }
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
  Index least_cut_bytes;      ///< Of a matrix that repays a second thread.
  Index least_aligned_bytes;  ///< Of one with aligned columns on which these beat SmallKernels.
};

/// kernels/rank.cpp: updates that take one column at a time.
template <class T>
struct RankKernels {
  /// Each term's x is plain.
  void (*update)(const Update<T>& update, Range cols);
  Index most_bytes;  ///< Of a matrix on which it beats SweepKernels.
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

  static bool has_few_diagonals(const Sweep<T>& sweep) {
    const Columns<const T>& a = sweep.a;
    const Index reach = a.above + a.below;
    return reach < kMostDiagonals && a.curve == 0 &&
           (sweep.pass != Pass::both || 2 * reach < kMostDiagonals);
  }
  /// Vectors take over sooner on a general complex matrix.
  static bool is_tiny_square(const Band& a) {
    return a.rows <= kLargestSquare && a.rows == a.cols &&
           (!kComplex<T> || a.rows <= 2 || !a.is_full());
  }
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
    void (*multiply[3])(const Sweep<T>& sweep, const T& alpha, const T* x, const T& beta, T* y);
    /// The sides up to which they beat the other kernels; zero if the instruction set has none.
    Index largest[3];
    Index largest_aligned;  ///< For a whole number of lines, where the columns tend to be aligned.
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
};

}  // namespace ridge::cpu
