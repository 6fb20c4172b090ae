// Operations on a matrix and vectors. Strides may be negative, but not zero.
// If alpha is zero, nothing that it multiplies is read; if beta is zero, neither is the old y.
#pragma once

#include <ridge/context.h>
#include <ridge/views.h>

namespace ridge {

/// y = alpha A x + beta y. As in reference BLAS, y is left as it is if A has no columns.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void gemv(const Context& ctx, const detail::In<Factor<T>>& alpha,
                    const detail::In<Matrix<const T>>& a, const detail::In<Vector<const T>>& x,
                    const detail::In<Factor<T>>& beta, const Vector<T>& y);
template <class T, class = detail::IfScalar<T>>
RIDGE_API void gemv(const Context& ctx, const detail::In<Factor<T>>& alpha,
                    const detail::In<Banded<const T>>& a, const detail::In<Vector<const T>>& x,
                    const detail::In<Factor<T>>& beta, const Vector<T>& y);

/// y = alpha A x + beta y. Also hemv, spmv, hpmv, sbmv and hbmv.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void symv(const Context& ctx, const detail::In<Factor<T>>& alpha,
                    const detail::In<Symmetric<const T>>& a, const detail::In<Vector<const T>>& x,
                    const detail::In<Factor<T>>& beta, const Vector<T>& y);

/// x = A x. Also tpmv and tbmv.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void trmv(const Context& ctx, const detail::In<Triangular<const T>>& a,
                    const Vector<T>& x);

/// Overwrites x with the solution z of A z = x. Also tpsv and tbsv. A singular A is not detected.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void trsv(const Context& ctx, const detail::In<Triangular<const T>>& a,
                    const Vector<T>& x);

/// A = A + alpha x y^T. Pass conjugated(y) for gerc.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void ger(const Context& ctx, const detail::In<Factor<T>>& alpha,
                   const detail::In<Vector<const T>>& x, const detail::In<Vector<const T>>& y,
                   const Matrix<T>& a);

/// A = A + alpha x x^T; for a Hermitian A, alpha x x^H with a real alpha. Also spr, her and hpr.
/// A is in full or packed storage.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void syr(const Context& ctx, const detail::In<Factor<T>>& alpha,
                   const detail::In<Vector<const T>>& x, const Symmetric<T>& a);

/// A = A + alpha x y^T + alpha y x^T; for a Hermitian A, alpha x y^H + conj(alpha) y x^H.
/// Also spr2, her2 and hpr2. A is in full or packed storage.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void syr2(const Context& ctx, const detail::In<Factor<T>>& alpha,
                    const detail::In<Vector<const T>>& x, const detail::In<Vector<const T>>& y,
                    const Symmetric<T>& a);

}  // namespace ridge
