// An operation's views, restated as a job for the CPU's engines. Inline, so that what a BLAS front
// knows of the storage folds away.
#pragma once

#include "cpu/gemm.h"
#include "cpu/level2.h"
#include "cpu/triangular.h"

namespace ridge::ops {

template <class T, detail::Kind kKind>
RIDGE_INLINE bool is_hermitian(const detail::View<T, kKind>& a) {
  return cpu::kParts<T> == 2 && detail::Access::form(a).structure == detail::Structure::hermitian;
}

template <class T, detail::Kind kKind>
RIDGE_INLINE cpu::Columns<T> stored(const detail::View<T, kKind>& a) {
  return cpu::columns(a.data(), detail::Access::form(a));
}

template <class T, detail::Kind kKind>
RIDGE_INLINE cpu::Sweep<T> sweep_of(const detail::View<const T, kKind>& a) {
  const detail::Form& form = detail::Access::form(a);
  if constexpr (kKind == detail::Kind::symmetric) {
    // Transposing a Hermitian matrix conjugates it.
    const bool conjugate = form.conjugated != (is_hermitian(a) && form.transposed);
    return {stored(a), cpu::Pass::both, conjugate, conjugate != is_hermitian(a)};
  }
  return {stored(a), form.transposed ? cpu::Pass::across : cpu::Pass::down, form.conjugated,
          form.conjugated};
}

/// gemv and symv.
template <class T, class A>
RIDGE_INLINE cpu::VectorProduct<T> vector_product(T alpha, const A& a, const Vector<const T>& x,
                                                  T beta, const Vector<T>& y) {
  return {sweep_of(a), alpha, cpu::strided(x), beta, cpu::strided(y)};
}

/// trmv. A unit diagonal is left out of the product, and x added to it instead.
template <class T>
RIDGE_INLINE cpu::VectorProduct<T> vector_product(const Triangular<const T>& a,
                                                  const Vector<T>& x) {
  const detail::Form& form = detail::Access::form(a);
  const bool unit = form.diag == Diag::unit;
  auto job = vector_product<T>(1, a, x, static_cast<Real<T>>(unit), x);
  if (unit) (form.uplo == Uplo::upper ? job.sweep.a.below : job.sweep.a.above) = -1;
  return job;
}

template <class T>
RIDGE_INLINE cpu::VectorSolve<T> vector_solve(const Triangular<const T>& a, const Vector<T>& x) {
  return {sweep_of(a), detail::Access::form(a).diag == Diag::unit, cpu::strided(x)};
}

/// ger.
template <class T>
RIDGE_INLINE cpu::Update<T> rank_update(T alpha, const Vector<const T>& x, const Vector<const T>& y,
                                        const Matrix<T>& a) {
  const bool flip = detail::Access::form(a).transposed;
  return {stored(a), alpha, flip ? cpu::strided(y) : cpu::strided(x),
          flip ? cpu::strided(x) : cpu::strided(y)};
}

/// A transposed Hermitian view stores the conjugate.
template <class T>
RIDGE_INLINE bool stores_conjugate(const Symmetric<T>& a) {
  return is_hermitian(a) && detail::Access::form(a).transposed;
}

/// Adds alpha x y^T, and its mirror image if `mirrored`; to a Hermitian matrix, x y^H.
template <class T>
RIDGE_INLINE cpu::Update<T> rank_update(T alpha, const Vector<const T>& x, const Vector<const T>& y,
                                        const Symmetric<T>& a, bool mirrored) {
  const bool flip = stores_conjugate(a);
  return {stored(a),
          cpu::conjugate_if(flip, alpha),
          cpu::strided(x).conjugated_if(flip),
          cpu::strided(y).conjugated_if(flip != is_hermitian(a)),
          mirrored,
          is_hermitian(a)};
}

/// C = alpha A B + beta C on what C stores, which for a transposed C is B^T A^T.
template <class T, class A, class B, class C>
RIDGE_INLINE cpu::Product<T> product(T alpha, const A& a, const B& b, T beta, const C& c) {
  const bool flip = detail::Access::form(c).transposed;
  return {stored(c),
          a.cols(),
          flip ? cpu::operand(b, true) : cpu::operand(a, false),
          flip ? cpu::operand(a, true) : cpu::operand(b, false),
          alpha,
          beta};
}

/// A^T for a symmetric C, and A^H for a Hermitian one.
template <class T>
RIDGE_INLINE Matrix<const T> mirrored(const Matrix<const T>& a, const Symmetric<T>& c) {
  return is_hermitian(c) ? adjoint(a) : transposed(a);
}

/// trmm and trsm. A transposed B stores B^T, which A^T meets from the other side.
template <class T>
RIDGE_INLINE cpu::TriangularJob<T> triangular_job(Side side, T alpha, const Triangular<const T>& a,
                                                  const Matrix<T>& b, bool solve) {
  const bool flip = detail::Access::form(b).transposed;
  const detail::Form& form = detail::Access::form(a);
  return {(side == Side::left) != flip ? Side::left : Side::right,
          cpu::operand(a, flip),
          form.transposed != flip ? detail::opposite(form.uplo) : form.uplo,
          form.diag == Diag::unit,
          solve,
          alpha,
          stored(b)};
}

}  // namespace ridge::ops
