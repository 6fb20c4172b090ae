// Levels 1 to 3 on views, for the factorisations. An operand may be empty, and may lie either way.
#pragma once

#include "cpu/lapack/kernels.h"

namespace ridge::cpu {

using detail::In;

/// A routine that is a member, so that the other arguments need only convert.
template <class T>
struct Algebra {
  using Read = Matrix<const T>;

  /// C = alpha A B + beta C, for all of C or for a triangle.
  static void multiply(const Backend& on, T alpha, const Read& a, const Read& b, T beta,
                       const Matrix<T>& c);
  static void multiply(const Backend& on, T alpha, const Read& a, const Read& b, T beta,
                       const Symmetric<T>& c);
  /// The same on this thread. An element's bits do not depend on how much of C is in the call.
  static void multiply_part(T alpha, const Read& a, const Read& b, T beta, const Matrix<T>& c);

  /// trmm and trsm.
  static void multiply(const Backend& on, Side side, T alpha, const Triangular<const T>& a,
                       const Matrix<T>& b);
  static void solve(const Backend& on, Side side, T alpha, const Triangular<const T>& a,
                    const Matrix<T>& b);

  /// The elements as they are stored: a conjugated view's are not conjugated.
  static void copy(const Read& from, const Matrix<T>& to);
  static void fill(const Matrix<T>& a, T value);
  static void scale(const Matrix<T>& a, Real<T> factor);
  /// Of the sizes of the parts. It passes over NaN.
  static Real<T> largest(const Read& a);
};

template <class T>
Matrix<T> columns_of(const Matrix<T>& a, Range some) {
  return a.block(0, some.begin, a.rows(), some.size());
}
template <class T>
Matrix<T> rows_of(const Matrix<T>& a, Range some) {
  return a.block(some.begin, 0, some.size(), a.cols());
}
/// The elements as they lie, which for a row-major view are those of its transpose.
template <class T>
Block<T> as_stored(const Matrix<T>& a) {
  const detail::Form& form = detail::Access::form(a);
  return {a.data(), form.rows, form.cols, form.ld};
}
/// A buffer's matrix, whose columns start on cache lines in different sets.
template <class T>
Block<T> staggered_block(T* data, Index rows, Index cols) {
  return {data, rows, cols, staggered<T>(rows)};
}

template <class T, detail::Kind kKind>
detail::View<const T, kKind> with_op(Op op, const detail::View<const T, kKind>& a) {
  return op == Op::plain ? a : op == Op::adjoint ? adjoint(a) : transposed(a);
}

}  // namespace ridge::cpu
