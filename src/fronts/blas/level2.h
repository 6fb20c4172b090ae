// Level 2, checked in reference BLAS's order. Here a complex symmetric matrix is Hermitian.
#pragma once

#include "call.h"

namespace ridge::abi {

template <class T, class A>
RIDGE_INLINE void multiply_vector(T alpha, const A& a, const void* x, Index incx, T beta, void* y,
                                  Index incy) {
  ops::multiply(default_backend(), alpha, a, strided<const T>(x, a.cols(), incx), beta,
                strided<T>(y, a.rows(), incy));
}

template <class T>
RIDGE_INLINE void gemv(Call call, char op, Index m, Index n, T alpha, const void* a, Index lda,
                       const void* x, Index incx, T beta, void* y, Index incy) {
  const Index rows = op == 'N' ? m : n;
  const Index cols = op == 'N' ? n : m;
  auto matrix = call.matrix<const T>(a, rows, cols, lda, op);
  if (call.layout() && call.op(1, op) && call.size(2, m) && call.size(3, n) &&
      call.leading(6, matrix) && call.increment(8, incx) && call.increment(11, incy)) {
    multiply_vector(alpha, matrix, x, incx, beta, y, incy);
  }
}

template <class T>
RIDGE_INLINE void gbmv(Call call, char op, Index m, Index n, Index below, Index above, T alpha,
                       const void* a, Index lda, const void* x, Index incx, T beta, void* y,
                       Index incy) {
  auto matrix = call.band<const T>(a, m, n, below, above, lda, op);
  if (call.layout() && call.op(1, op) && call.size(2, m) && call.size(3, n) &&
      call.size(4, below) && call.size(5, above) && call.leading(8, matrix) &&
      call.increment(10, incx) && call.increment(13, incy)) {
    multiply_vector(alpha, matrix, x, incx, beta, y, incy);
  }
}

// symv, sbmv, spmv, hemv, hbmv and hpmv.
template <class T>
RIDGE_INLINE void symv(Call call, char uplo, Index n, T alpha, const void* a, Stored stored,
                       const void* x, Index incx, T beta, void* y, Index incy) {
  auto matrix = call.symmetric<const T>(a, n, stored, uplo, kComplex<T>);
  if (call.layout() && call.uplo(1, uplo) && call.size(2, n) && call.size(3, stored.width) &&
      call.leading(stored.after(5), matrix) && call.increment(stored.after(7), incx) &&
      call.increment(stored.after(10), incy)) {
    multiply_vector(alpha, matrix, x, incx, beta, y, incy);
  }
}

// trmv or trsv, for any storage.
template <class T, bool kSolve>
RIDGE_INLINE void triangular_vector(Call call, char uplo, char op, char diag, Index n,
                                    const void* a, Stored stored, void* x, Index incx) {
  auto matrix = call.triangular<const T>(a, n, stored, uplo, op, diag);
  if (call.layout() && call.uplo(1, uplo) && call.op(2, op) && call.diag(3, diag) &&
      call.size(4, n) && call.size(5, stored.width) && call.leading(stored.after(6), matrix) &&
      call.increment(stored.after(8), incx)) {
    ops::apply_triangle<kSolve>(default_backend(), matrix, strided<T>(x, n, incx));
  }
}

// ger, geru and gerc.
template <class T>
RIDGE_INLINE void ger(Call call, bool conjugate, Index m, Index n, T alpha, const void* x,
                      Index incx, const void* y, Index incy, void* a, Index lda) {
  auto matrix = call.matrix<T>(a, m, n, lda);
  if (call.layout() && call.size(1, m) && call.size(2, n) && call.increment(5, incx) &&
      call.increment(7, incy) && call.leading(9, matrix)) {
    ops::update(default_backend(), alpha, strided<const T>(x, m, incx),
                detail::Access::vector(static_cast<const T*>(y), n, incy, conjugate), matrix);
  }
}

// syr, spr, her and hpr.
template <class T>
RIDGE_INLINE void syr(Call call, char uplo, Index n, Real<T> alpha, const void* x, Index incx,
                      void* a, Stored stored) {
  auto matrix = call.symmetric<T>(a, n, stored, uplo, kComplex<T>);
  if (call.layout() && call.uplo(1, uplo) && call.size(2, n) && call.increment(5, incx) &&
      call.leading(7, matrix)) {
    ops::update(default_backend(), alpha, strided<const T>(x, n, incx),
                strided<const T>(x, n, incx), matrix, false);
  }
}

// syr2, spr2, her2 and hpr2.
template <class T>
RIDGE_INLINE void syr2(Call call, char uplo, Index n, T alpha, const void* x, Index incx,
                       const void* y, Index incy, void* a, Stored stored) {
  auto matrix = call.symmetric<T>(a, n, stored, uplo, kComplex<T>);
  if (call.layout() && call.uplo(1, uplo) && call.size(2, n) && call.increment(5, incx) &&
      call.increment(7, incy) && call.leading(9, matrix)) {
    ops::update(default_backend(), alpha, strided<const T>(x, n, incx),
                strided<const T>(y, n, incy), matrix, true);
  }
}

}  // namespace ridge::abi
