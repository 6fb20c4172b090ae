// What a back end is asked to do. A job is plain data that says all about one call. Its arguments
// have been checked, and no output is empty. Most go on unchanged to be a kernel's parameter.
#pragma once

#include <ridge/elementwise.h>

#include "job/layout.h"
#include "job/routines.h"

/// Declares a back end's run(On on, const Job<T>& job), for any T.
#define RIDGE_RUNNER(On, Job) \
  template <class T>          \
  void run(On on, const Job<T>& job);

namespace ridge::job {

/// Returns when all earlier jobs have finished.
struct Wait {};

// Level 1. S is the type in memory, and T the one that arithmetic is done in.

enum class Formula : std::uint8_t {
  copy,         ///< y = x.
  scale,        ///< y = alpha y, even if alpha is zero.
  scale_parts,  ///< The same, where alpha is real and meets each part of y by itself.
  add,          ///< y = alpha x + y, where beta is 1.
  combine,      ///< y = alpha x + beta y, reading nothing whose factor is zero.
  swap,         ///< (x, y) = (y, x).
  rotate,       ///< (x, y) = (alpha x + beta y, alpha y - beta x), where both are real.
  rotate_by_h,  ///< As rotm.
};

template <class S, class T = S>
struct Map {
  Formula formula;
  Index size;
  Strided<S> x;  ///< Written only by the last three formulas. Where it is not read, it is y.
  Strided<S> y;
  Scale<T> alpha{};
  Scale<T> beta{};
  Scale<T> param[5]{};  ///< rotm's.
};

using detail::Measure;

/// `size` may be zero. The result is a T, a double, a real number or an Index, as in level1.h.
template <class S, class T = S>
struct Reduction {
  Measure measure;
  Index size;
  Strided<const S> x;
  Strided<const S> y;
  void* result;
  bool is_for_host;  ///< If so, the job waits for the result.
};

template <class T>
struct MakeRotation {
  T* a;
  T* b;
  void* c;
  T* s;
};

template <class T>
struct MakeModifiedRotation {
  T* d1;
  T* d2;
  T* x;
  const T* y;
  T* param;
};

// Level 2.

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

  constexpr Index inputs() const { return pass == Pass::across ? a.rows : a.cols; }
  RIDGE_CONSTEXPR Index outputs() const { return pass == Pass::across ? a.cols : a.rows; }
  /// Whether each row of a triangular sweep's matrix ends at the diagonal.
  constexpr bool acts_as_lower() const { return (a.above <= 0) == (pass == Pass::down); }
};

/// y = alpha (the sweep's product with x) + beta y. y may be x.
template <class T>
struct VectorProduct {
  Sweep<T> sweep;
  Scale<T> alpha;
  Strided<const T> x;
  Scale<T> beta;
  Strided<T> y;
  Routine routine = Routine::gemv;
};

/// Solves in place with a triangle that includes its diagonal, which is not read if `unit`.
template <class T>
struct VectorSolve {
  Sweep<T> sweep;
  bool unit;
  Strided<T> x;
  Routine routine = Routine::trsv;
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
  Scale<T> alpha;
  Strided<const T> x;
  Strided<const T> y;
  bool mirrored = false;   ///< Whether a triangle also gets the mirror image, as a second term.
  bool hermitian = false;  ///< Then the diagonal's imaginary parts become zero.
  Routine routine = Routine::ger;

  RIDGE_INLINE Term term(int t) const {
    const bool conjugate = t == 1 && kComplex<T> && hermitian;
    return {conjugate_if(conjugate, alpha.value), (t == 0 ? x : y).conjugated_if(conjugate),
            (t == 0 ? y : x).conjugated_if(conjugate)};
  }
};

// Level 3.

/// C = alpha A B + beta C, on the elements that C holds. Only the depth may be zero.
template <class T>
struct Product {
  Columns<T> c;
  Index depth;
  Operand<T> a;
  Operand<T> b;
  Scale<T> alpha;
  Scale<T> beta;
  bool hermitian = false;  ///< Then the diagonal's imaginary parts become zero.
  bool mirrored = false;   ///< Whether to add the transpose of alpha A B too, or its adjoint.
  Routine routine = Routine::gemm;

  Product part(Range rows, Range cols) const {
    return {c.block(rows, cols), depth, a.from(rows.begin, 0), b.from(0, cols.begin), alpha, beta};
  }
  /// The second term of a mirrored one, but for the conjugation of alpha.
  Product mirror(T one) const {
    Product second{c.copy(), depth, b.transposed(), a.transposed(), alpha, one, hermitian};
    second.a.conjugated ^= hermitian;
    second.b.conjugated ^= hermitian;
    return second;
  }
};

/// The sweep that multiplies a vector by `a`, which is rows x cols.
template <class T>
Sweep<T> sweep_of(const Operand<T>& a, Index rows, Index cols) {
  const Columns<const T> stored{a.by_rows ? Band::full(cols, rows) : Band::full(rows, cols), a.data,
                                a.by_rows ? a.row_step : a.col_step};
  const Pass pass = a.by_rows ? Pass::across : a.is_general() ? Pass::down : Pass::both;
  Sweep<T> sweep{stored, pass, a.conjugated, a.conjugated != a.is_hermitian()};
  if (!a.is_general()) (a.uplo == Uplo::upper ? sweep.a.below : sweep.a.above) = 0;
  return sweep;
}

/// For a C of one column, if B is general; or else of one row.
template <class T>
VectorProduct<T> as_vector_product(const Product<T>& p) {
  const bool is_column = p.c.cols == 1 && p.b.is_general();
  const Operand<T> a = is_column ? p.a : p.b.transposed(), b = is_column ? p.b : p.a.transposed();
  const Strided<const T> x{b.data, b.row_step, b.conjugated, b.by_rows};
  const Strided<T> y{p.c.base, is_column ? 1 : p.c.step, false, !is_column};
  return {sweep_of(a, is_column ? p.c.rows : p.c.cols, p.depth), p.alpha, x, p.beta, y};
}

/// B = alpha A B or alpha B A, with the inverse of A if `solve`.
template <class T>
struct TriangularProduct {
  Side side;
  Operand<T> a;
  Uplo uplo;
  bool unit;
  bool solve;
  Scale<T> alpha;
  Columns<T> b;

  constexpr Index order() const { return side == Side::left ? b.rows : b.cols; }
  /// B's columns (left) or rows (right), which are independent problems.
  constexpr Index vectors() const { return side == Side::left ? b.cols : b.rows; }
  constexpr Columns<T> part_of_b(Range unknowns, Range some_vectors) const {
    const auto [rows, cols] =
        side == Side::left ? std::pair(unknowns, some_vectors) : std::pair(some_vectors, unknowns);
    return {Band::full(rows.size(), cols.size()), b.column(cols.begin) + rows.begin, b.step};
  }
  /// Whether each unknown depends on those before it, rather than on those after.
  constexpr bool runs_forwards() const { return (side == Side::left) == (uplo == Uplo::lower); }
};

/// For a B of one vector. A product leaves out a unit diagonal.
template <class T>
Sweep<T> sweep_of(const TriangularProduct<T>& job) {
  const Operand<T> a = job.side == Side::left ? job.a : job.a.transposed();
  Sweep<T> sweep = sweep_of(a, job.order(), job.order());
  (job.runs_forwards() != a.by_rows ? sweep.a.above : sweep.a.below) =
      job.unit && !job.solve ? -1 : 0;
  return sweep;
}

// Element by element.

/// D = alpha R + beta C. An operand whose factor is zero is not read.
template <class T>
struct Sum {
  Scale<T> alpha;
  detail::Encoded<const void> r;
  Scale<T> beta;
  detail::Encoded<const void> c;
  detail::Encoded<void> d;
  bool saturate;
};

/// C = diag(x) A or A diag(x).
template <class T>
struct DiagonalProduct {
  Side side;
  Strided<const T> x;
  Operand<T> a;
  Columns<T> c;
};

/// Copies the elements that `packed` holds to their places in `full`, or from them.
template <class T>
struct TriangleCopy {
  Columns<T> packed;
  Operand<T> full;
  bool unpacks;
  bool conjugates;
};

}  // namespace ridge::job
