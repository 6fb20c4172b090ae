// Single reflectors, and blocks of them as I - V T V^H.
#pragma once

#include "cpu/lapack/algebra.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {

/// V's columns are the reflectors. Its first square is unit lower triangular if they run forwards;
/// otherwise its last is unit upper triangular. The rest of that square is not read.
template <class T>
struct Trapezoid {
  Matrix<const T> v;
  bool is_forwards = true;

  Index count() const { return v.cols(); }
  Range square_rows() const {
    return is_forwards ? Range{0, count()} : Range{v.rows() - count(), v.rows()};
  }
  Range other_rows() const {
    return is_forwards ? Range{count(), v.rows()} : Range{0, v.rows() - count()};
  }
  /// T's.
  Uplo triangle() const { return is_forwards ? Uplo::upper : Uplo::lower; }

  /// With the ones, the zeros and the conjugation.
  T value(Index i, Index j) const {
    const Index below = i - square_rows().begin - j;
    if (is_forwards ? below <= 0 : below >= 0) return below == 0;
    return conjugate_if(detail::Access::form(v).conjugated, v(i, j));
  }
};

inline constexpr Index kWidestBlock = Workspace::kSmallBytes / 16;

/// A block with its two triangles written out, so that it is applied by products alone.
template <class T>
struct BlockReflector {
  static Index elements(Index count) { return 2 * staggered<T>(count) * count; }
  BlockReflector(const Trapezoid<T>& v, T* room)
      : v(v),
        square(staggered_block(room, v.count(), v.count())),
        t(staggered_block(square.at(0, v.count()), v.count(), v.count())) {}

  /// Each fills `square` and `t`.
  void form(const Backend& on, const T* tau, bool conjugates_tau) const;
  void take(const Matrix<const T>& given_t) const;

  /// C = (I - V T V^H) C, or with T^H, on this thread. A column's bits do not depend on the others.
  /// A block that is wider than kWidestBlock needs `work`, for a number for each reflector.
  void apply(bool is_adjoint, const Matrix<T>& c, Strided<T> work = {}) const;
  /// The same, with C's columns shared among threads.
  void apply(const Backend& on, bool is_adjoint, const Matrix<T>& c) const;

  Trapezoid<T> v;
  Block<T> square;
  Block<T> t;
};

/// larft.
template <class T>
void form_triangle(const Backend& on, const Trapezoid<T>& v, const T* tau, bool conjugates_tau,
                   const Block<T>& t);

/// As BlockReflector::apply, with no memory but `work`. It reads only T's triangle.
template <class T>
void reflect_elements(const Trapezoid<T>& v, const Matrix<const T>& t, bool is_adjoint,
                      const Matrix<T>& c, Strided<T> work);

/// larf. `work` holds a row of C, or on the right a column.
template <class T>
void reflect_once(const Backend& on, Side side, Strided<const T> v, T tau, const Block<T>& c,
                  T* work);

}  // namespace ridge::cpu
