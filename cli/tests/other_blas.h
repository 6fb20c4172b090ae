/* The convention of other_blas.c, and of the programs that are built for it. */
#pragma once

#ifdef WIDE
typedef long Int;
#else
typedef int Int;
#endif
#ifdef F2C
typedef double Float;
#else
typedef float Float;
#endif
typedef double _Complex Complex;

#define DOT_PARAMETERS \
  const Int *n, const Complex *x, const Int *incx, const Complex *y, const Int *incy
#define GEMM_PARAMETERS                                                                      \
  const char *op_a, const char *op_b, const Int *m, const Int *n, const Int *k,              \
      const double *alpha, const double *a, const Int *lda, const double *b, const Int *ldb, \
      const double *beta, double *c, const Int *ldc
