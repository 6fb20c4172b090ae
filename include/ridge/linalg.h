// Factorisations, solves and spectra of one matrix, in place and in LAPACK's storage. They run on
// the CPU. A matrix may have either layout, but a general row-major one is copied, except by qr and
// form_q. An Index result is 0, or the place from 1 of the first pivot that is zero, or for
// Cholesky that is not positive. B then holds no solution.
#pragma once

#include <ridge/context.h>
#include <ridge/views.h>

#include <optional>
#include <span>

namespace ridge {

/// Overwrites A with the L and U of P A = L U. Row i was exchanged with row pivots[i], for each i
/// below min(rows, cols).
template <class T, class = detail::IfScalar<T>>
[[nodiscard]] RIDGE_API Index lu(const Context& ctx, const Matrix<T>& a, std::span<Index> pivots);

/// Overwrites the stored triangle with the L of A = L L^H, or the U of A = U^H U.
template <class T, class = detail::IfScalar<T>>
[[nodiscard]] RIDGE_API Index cholesky(const Context& ctx, const Symmetric<T>& a);

/// Overwrites A with the R of A = Q R and, below it, the min(rows, cols) reflectors that make Q.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void qr(const Context& ctx, const Matrix<T>& a, detail::In<std::span<T>> tau);

/// Fills `q` with the first columns of Q. It starts with qr's first tau.size() columns, and is not
/// wide.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void form_q(const Context& ctx, const Matrix<T>& q, detail::In<std::span<const T>> tau);

/// Overwrites B with the X of A X = B, and A with its L and U, or with its Cholesky factor.
template <class T, class = detail::IfScalar<T>>
[[nodiscard]] RIDGE_API Index solve(const Context& ctx, const Matrix<T>& a, const Matrix<T>& b);
template <class T, class = detail::IfScalar<T>>
[[nodiscard]] RIDGE_API Index solve(const Context& ctx, const Symmetric<T>& a, const Matrix<T>& b);

/// The same, given what `lu` left.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void solve(const Context& ctx, const detail::In<Matrix<const T>>& factors,
                     std::span<const Index> pivots, const Matrix<T>& b);

/// The X that minimises |A X - B| if A is tall, or the smallest with A X = B if it is wide. A must
/// have full rank, and is overwritten. `b` has max(rows, cols) rows, and starts with B before and
/// with X after.
template <class T, class = detail::IfScalar<T>>
[[nodiscard]] RIDGE_API Index least_squares(const Context& ctx, const Matrix<T>& a,
                                            const Matrix<T>& b);

// The rest destroy A. They return 0, or 1 if an element is not finite or the iteration has failed.

/// The eigenvalues, ascending, and perhaps their orthonormal vectors as columns.
template <class T, class = detail::IfScalar<T>>
[[nodiscard]] RIDGE_API Index eigh(const Context& ctx, const Symmetric<T>& a,
                                   detail::In<std::span<Real<T>>> values,
                                   const detail::In<std::optional<Matrix<T>>>& vectors = {});

// These two throw if the library was built without netlib's LAPACK.

/// A = U diag(values) V^H, where the values descend. U and V^H are square, or have min(rows, cols)
/// vectors.
template <class T, class = detail::IfScalar<T>>
[[nodiscard]] RIDGE_API Index svd(const Context& ctx, const Matrix<T>& a,
                                  detail::In<std::span<Real<T>>> values,
                                  const detail::In<std::optional<Matrix<T>>>& u = {},
                                  const detail::In<std::optional<Matrix<T>>>& vh = {});

/// The eigenvalues of a general matrix, and perhaps their right vectors, of length 1.
template <class T, class = detail::IfScalar<T>>
[[nodiscard]] RIDGE_API Index
eig(const Context& ctx, const Matrix<T>& a, detail::In<std::span<std::complex<Real<T>>>> values,
    const detail::In<std::optional<Matrix<std::complex<Real<T>>>>>& vectors = {});

}  // namespace ridge
