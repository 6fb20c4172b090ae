// LAPACK's runners, and the steps that they share.
#pragma once

#include "cpu/lapack/kernels.h"

namespace ridge::cpu {

RIDGE_RUNNER(const Backend&, LinearSystem)
RIDGE_RUNNER(const Backend&, Reflection)

// Those that return an Index return 0, or the place from 1 of the first bad pivot.

// lu.cpp.
template <class T>
Index factor_lu(const Backend& on, const Block<T>& a, const Pivots& pivots);
template <class T>
void solve_lu(const Backend& on, const Block<T>& lu, const Pivots& pivots, Op op,
              const Block<T>& b);
/// `work` holds a column.
template <class T>
Index invert_lu(const Backend& on, const Block<T>& lu, const Pivots& pivots, T* work);
template <class T>
void swap_rows(const Backend& on, const Block<T>& a, const Pivots& pivots, Range rows,
               bool is_forwards);

// cholesky.cpp.
template <class T>
Index factor_cholesky(const Backend& on, const Block<T>& a, Uplo uplo);
template <class T>
void solve_cholesky(const Backend& on, const Block<T>& factor, Uplo uplo, const Block<T>& b);

// triangles.cpp.
template <class T>
Index first_zero_on_diagonal(const Block<T>& a);
/// B = op(A)^-1 B.
template <class T>
void solve_triangle(const Backend& on, const Block<T>& a, Uplo uplo, Diag diag, Op op,
                    const Block<T>& b);
template <class T>
Index invert_triangle(const Backend& on, const Block<T>& a, Uplo uplo, Diag diag);
/// U = U U^H, or L = L^H L.
template <class T>
void square_triangle(const Backend& on, const Block<T>& a, Uplo uplo);

// condition.cpp.
template <class T>
Real<T> reciprocal_condition(const Backend& on, const LinearSystem<T>& job);

// qr.cpp. Matrices may lie either way.
template <class T>
void factor_qr(const Backend& on, const Matrix<T>& a, T* tau);
/// C = Q C, or Q^H C.
template <class T>
void apply_q(const Backend& on, const Reflectors<T>& q, bool is_adjoint, const Matrix<T>& c);
/// Fills A with the first columns of Q, whose reflectors are A's first columns.
template <class T>
void generate_q(const Backend& on, const Reflectors<T>& q, const Matrix<T>& a);

// least_squares.cpp.
template <class T>
Index solve_least_squares(const Backend& on, const Block<T>& a, bool is_adjoint, const Block<T>& b,
                          T* tau);

}  // namespace ridge::cpu
