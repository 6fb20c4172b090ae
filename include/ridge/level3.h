// Products and solves of matrices in full storage, each in either layout.
// If alpha is zero, nothing that it multiplies is read; if beta is zero, neither is the old C.
#pragma once

#include <ridge/context.h>
#include <ridge/views.h>

namespace ridge {

/// C = alpha A B + beta C.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void gemm(const Context& ctx, const detail::In<Factor<T>>& alpha,
                    const detail::In<Matrix<const T>>& a, const detail::In<Matrix<const T>>& b,
                    const detail::In<Factor<T>>& beta, const Matrix<T>& c);

/// As gemm, but only C's stored triangle is computed. For a Hermitian C, beta is real and the
/// diagonal keeps only its real part.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void gemmt(const Context& ctx, const detail::In<Factor<T>>& alpha,
                     const detail::In<Matrix<const T>>& a, const detail::In<Matrix<const T>>& b,
                     const detail::In<Factor<T>>& beta, const Symmetric<T>& c);

/// C = alpha A B + beta C (left) or alpha B A + beta C (right). Also hemm.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void symm(const Context& ctx, Side side, const detail::In<Factor<T>>& alpha,
                    const detail::In<Symmetric<const T>>& a, const detail::In<Matrix<const T>>& b,
                    const detail::In<Factor<T>>& beta, const Matrix<T>& c);

/// C = alpha A A^T + beta C; for a Hermitian C, A A^H with real factors (herk).
template <class T, class = detail::IfScalar<T>>
RIDGE_API void syrk(const Context& ctx, const detail::In<Factor<T>>& alpha,
                    const detail::In<Matrix<const T>>& a, const detail::In<Factor<T>>& beta,
                    const Symmetric<T>& c);

/// C = alpha A B^T + alpha B A^T + beta C; for a Hermitian C, alpha A B^H + conj(alpha) B A^H
/// with a real beta (her2k).
template <class T, class = detail::IfScalar<T>>
RIDGE_API void syr2k(const Context& ctx, const detail::In<Factor<T>>& alpha,
                     const detail::In<Matrix<const T>>& a, const detail::In<Matrix<const T>>& b,
                     const detail::In<Factor<T>>& beta, const Symmetric<T>& c);

/// B = alpha A B (left) or alpha B A (right).
template <class T, class = detail::IfScalar<T>>
RIDGE_API void trmm(const Context& ctx, Side side, const detail::In<Factor<T>>& alpha,
                    const detail::In<Triangular<const T>>& a, const Matrix<T>& b);

/// Overwrites B with the X that solves A X = alpha B (left) or X A = alpha B (right).
/// A singular A is not detected.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void trsm(const Context& ctx, Side side, const detail::In<Factor<T>>& alpha,
                    const detail::In<Triangular<const T>>& a, const Matrix<T>& b);

}  // namespace ridge
