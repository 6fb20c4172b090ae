// An operation's views, restated as a job. Inline, so that what a BLAS front
// knows of the storage folds away.
#pragma once

#include "job/jobs.h"

namespace ridge::job {

using detail::Access;

template <class T, detail::Kind kKind>
RIDGE_INLINE bool is_hermitian(const detail::View<T, kKind>& a) {
  return kParts<T> == 2 && Access::form(a).structure == detail::Structure::hermitian;
}

template <class T, detail::Kind kKind>
RIDGE_INLINE Columns<T> stored(const detail::View<T, kKind>& a) {
  return columns(a.data(), Access::form(a));
}

template <class T, detail::Kind kKind>
RIDGE_INLINE Sweep<T> sweep_of(const detail::View<const T, kKind>& a) {
  const detail::Form& form = Access::form(a);
  if constexpr (kKind == detail::Kind::symmetric) {
    // Transposing a Hermitian matrix conjugates it.
    const bool conjugate = form.conjugated != (is_hermitian(a) && form.transposed);
    return {stored(a), Pass::both, conjugate, conjugate != is_hermitian(a)};
  }
  return {stored(a), form.transposed ? Pass::across : Pass::down, form.conjugated, form.conjugated};
}

/// The routine for a's storage, given the one for full storage.
template <class T, detail::Kind kKind>
RIDGE_INLINE Routine for_storage(Routine full, const detail::View<T, kKind>& a) {
  return full + static_cast<int>(Access::form(a).storage);
}

/// gemv and symv.
template <class T, class A>
RIDGE_INLINE VectorProduct<T> vector_product(Scale<T> alpha, const A& a, const Vector<const T>& x,
                                             Scale<T> beta, const Vector<T>& y) {
  const Routine full = std::same_as<A, Triangular<const T>> ? Routine::trmv : Routine::symv;
  constexpr bool kBand = std::same_as<A, Banded<const T>>,
                 kGeneral = std::same_as<A, Matrix<const T>>;
  const Routine routine = kBand || kGeneral ? Routine::gemv + kBand : for_storage(full, a);
  return {sweep_of(a), alpha, strided(x), beta, strided(y), routine};
}

/// trmv. A unit diagonal is left out of the product, and x added to it instead.
template <class T>
RIDGE_INLINE VectorProduct<T> vector_product(const Triangular<const T>& a, const Vector<T>& x) {
  const detail::Form& form = Access::form(a);
  const bool unit = form.diag == Diag::unit;
  auto job = vector_product<T>(1, a, x, static_cast<Real<T>>(unit), x);
  if (unit) (form.uplo == Uplo::upper ? job.sweep.a.below : job.sweep.a.above) = -1;
  return job;
}

template <class T>
RIDGE_INLINE VectorSolve<T> vector_solve(const Triangular<const T>& a, const Vector<T>& x) {
  return {sweep_of(a), Access::form(a).diag == Diag::unit, strided(x),
          for_storage(Routine::trsv, a)};
}

/// ger.
template <class T>
RIDGE_INLINE Update<T> rank_update(Scale<T> alpha, const Vector<const T>& x,
                                   const Vector<const T>& y, const Matrix<T>& a) {
  const bool flip = Access::form(a).transposed;
  return {stored(a), alpha, flip ? strided(y) : strided(x),      flip ? strided(x) : strided(y),
          false,     false, Routine::ger + strided(y).conjugated};
}

/// Adds alpha x y^T, and its mirror image if `mirrored`; to a Hermitian matrix, x y^H.
template <class T>
RIDGE_INLINE Update<T> rank_update(Scale<T> alpha, const Vector<const T>& x,
                                   const Vector<const T>& y, const Symmetric<T>& a, bool mirrored) {
  // A transposed Hermitian view stores the conjugate.
  const bool flip = is_hermitian(a) && Access::form(a).transposed;
  alpha.value = conjugate_if(flip, alpha.value);
  alpha.conjugated = flip && alpha.address != nullptr;
  // GCC would copy them with wide loads, which stall, if they were const.
  auto down = strided(x).conjugated_if(flip);
  auto across = strided(y).conjugated_if(flip != is_hermitian(a));
  const Routine routine = for_storage(mirrored ? Routine::syr2 : Routine::syr, a);
  return {stored(a), alpha, down, across, mirrored, is_hermitian(a), routine};
}

/// C = alpha A B + beta C on what C stores, which for a transposed C is B^T A^T.
template <class T, class A, class B, class C>
RIDGE_INLINE Product<T> product(Scale<T> alpha, const A& a, const B& b, Scale<T> beta, const C& c,
                                Routine routine) {
  const bool flip = Access::form(c).transposed;
  const Operand<T> left = flip ? operand(b, true) : operand(a, false);
  const Operand<T> right = flip ? operand(a, true) : operand(b, false);
  const bool is_mirrored = routine == Routine::syr2k || routine == Routine::her2k;
  return {stored(c), a.cols(), left, right, alpha, beta, is_hermitian(c), is_mirrored, routine};
}

/// A^T for a symmetric C, and A^H for a Hermitian one.
template <class T>
RIDGE_INLINE Matrix<const T> mirrored(const Matrix<const T>& a, const Symmetric<T>& c) {
  return is_hermitian(c) ? adjoint(a) : transposed(a);
}

/// trmm and trsm. A transposed B stores B^T, which A^T meets from the other side.
template <class T>
RIDGE_INLINE TriangularProduct<T> triangular_product(Side side, Scale<T> alpha,
                                                     const Triangular<const T>& a,
                                                     const Matrix<T>& b, bool solve) {
  const bool flip = Access::form(b).transposed;
  const detail::Form& form = Access::form(a);
  if (flip) side = side == Side::left ? Side::right : Side::left;
  const Uplo uplo = form.transposed != flip ? detail::opposite(form.uplo) : form.uplo;
  return {side, operand(a, flip), uplo, form.diag == Diag::unit, solve, alpha, stored(b)};
}

}  // namespace ridge::job
