// Level 3, checked in reference BLAS's order.
#pragma once

#include "call.h"

namespace ridge::abi {

// A and B are of type In.
template <class T, class In = T>
RIDGE_INLINE void gemm(Call call, char op_a, char op_b, Index m, Index n, Index k, T alpha,
                       const void* a, Index lda, const void* b, Index ldb, T beta, void* c,
                       Index ldc) {
  auto left = call.matrix<const In>(a, m, k, lda, op_a);
  auto right = call.matrix<const In>(b, k, n, ldb, op_b);
  auto result = call.matrix<T>(c, m, n, ldc);
  if (call.layout() && call.op(1, op_a) && call.op(2, op_b) && call.size(3, m) && call.size(4, n) &&
      call.size(5, k) && call.leading(8, left) && call.leading(10, right) &&
      call.leading(13, result)) {
    if constexpr (std::same_as<In, T>) {
      ops::multiply(default_backend(), Routine::gemm, alpha, left, right, beta, result);
    } else {
      matmul(unchecked(), left, right, result, {.alpha = alpha, .beta = beta, .c = result});
    }
  }
}

template <class T>
RIDGE_INLINE void gemmt(Call call, char uplo, char op_a, char op_b, Index n, Index k, T alpha,
                        const void* a, Index lda, const void* b, Index ldb, T beta, void* c,
                        Index ldc) {
  auto left = call.matrix<const T>(a, n, k, lda, op_a);
  auto right = call.matrix<const T>(b, k, n, ldb, op_b);
  auto result = call.symmetric<T>(c, n, Stored::full(ldc), uplo, false);
  if (call.layout() && call.uplo(1, uplo) && call.op(2, op_a) && call.op(3, op_b) &&
      call.size(4, n) && call.size(5, k) && call.leading(8, left) && call.leading(10, right) &&
      call.leading(13, result)) {
    ops::multiply(default_backend(), Routine::gemmt, alpha, left, right, beta, result);
  }
}

// symm and hemm.
template <class T>
RIDGE_INLINE void symm(Call call, bool hermitian, char side, char uplo, Index m, Index n, T alpha,
                       const void* a, Index lda, const void* b, Index ldb, T beta, void* c,
                       Index ldc) {
  const Index order = side == 'L' ? m : n;
  auto square = call.symmetric<const T>(a, order, Stored::full(lda), uplo, hermitian);
  auto other = call.matrix<const T>(b, m, n, ldb);
  auto result = call.matrix<T>(c, m, n, ldc);
  if (call.layout() && call.side(1, side) && call.uplo(2, uplo) && call.size(3, m) &&
      call.size(4, n) && call.leading(7, square) && call.leading(9, other) &&
      call.leading(12, result)) {
    ops::symm(default_backend(), side_of(side), alpha, square, other, beta, result);
  }
}

// A complex rank update allows only the kind of transposition that its result has.
template <class T>
RIDGE_INLINE bool is_rank_op(char op, bool hermitian) {
  return op == 'N' || (op == 'T' && !hermitian) || (op == 'C' && (hermitian || !kComplex<T>));
}

// syrk and herk.
template <class T>
RIDGE_INLINE void syrk(Call call, bool hermitian, char uplo, char op, Index n, Index k, T alpha,
                       const void* a, Index lda, T beta, void* c, Index ldc) {
  auto left = call.matrix<const T>(a, n, k, lda, op);
  auto result = call.symmetric<T>(c, n, Stored::full(ldc), uplo, hermitian);
  if (call.layout() && call.uplo(1, uplo) && call.require(2, is_rank_op<T>(op, hermitian)) &&
      call.size(3, n) && call.size(4, k) && call.leading(7, left) && call.leading(10, result)) {
    ops::rank_k_update(default_backend(), Routine::syrk, alpha, left, left, beta, result);
  }
}

// syr2k and her2k.
template <class T>
RIDGE_INLINE void syr2k(Call call, bool hermitian, char uplo, char op, Index n, Index k, T alpha,
                        const void* a, Index lda, const void* b, Index ldb, T beta, void* c,
                        Index ldc) {
  auto left = call.matrix<const T>(a, n, k, lda, op);
  auto right = call.matrix<const T>(b, n, k, ldb, op);
  auto result = call.symmetric<T>(c, n, Stored::full(ldc), uplo, hermitian);
  if (call.layout() && call.uplo(1, uplo) && call.require(2, is_rank_op<T>(op, hermitian)) &&
      call.size(3, n) && call.size(4, k) && call.leading(7, left) && call.leading(9, right) &&
      call.leading(12, result)) {
    ops::rank_k_update(default_backend(), Routine::syr2k, alpha, left, right, beta, result);
  }
}

// trmm or trsm.
template <class T, bool kSolve>
RIDGE_INLINE void triangular_matrix(Call call, char side, char uplo, char op, char diag, Index m,
                                    Index n, T alpha, const void* a, Index lda, void* b,
                                    Index ldb) {
  const Index order = side == 'L' ? m : n;
  auto square = call.triangular<const T>(a, order, Stored::full(lda), uplo, op, diag);
  auto result = call.matrix<T>(b, m, n, ldb);
  if (call.layout() && call.side(1, side) && call.uplo(2, uplo) && call.op(3, op) &&
      call.diag(4, diag) && call.size(5, m) && call.size(6, n) && call.leading(9, square) &&
      call.leading(11, result)) {
    ops::apply_triangle<kSolve>(default_backend(), side_of(side), alpha, square, result);
  }
}

}  // namespace ridge::abi
