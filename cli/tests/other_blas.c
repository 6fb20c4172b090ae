/* Another BLAS, in the convention that the macros choose. Its gemm and its copy mark their output,
 * so that a caller can tell that they were not taken over. */
#include "other_blas.h"

#include <stdlib.h>

#ifdef SETTLES_LATE
/* As MKL's single library does, it has 32-bit integers unless told otherwise before the first call.
 */
static int bits = 0;
void choose_64_bits(void) { bits = bits != 0 ? bits : 64; }
static Int value(const Int* n) { return (bits = bits != 0 ? bits : 32) == 64 ? *n : (int)*n; }
#else
static Int value(const Int* n) { return *n; }
#endif

void daxpy_(const Int* n, const double* alpha, const double* x, const Int* incx, double* y) {
  for (Int i = 0; i < value(n); ++i) y[i] += *alpha * x[i * *incx];
}

void cblas_daxpy(Int n, double alpha, const double* x, Int incx, double* y) {
  daxpy_(&n, &alpha, x, &incx, y);
}

void dgemm_(GEMM_PARAMETERS) { *c = -1; }

void cblas_drot(Int n, double* x, Int incx, double* y, Int incy, double c, double s) { *x = -1; }

void domatcopy_(const char* op, const Int* rows, double* b) { *b = -1; }

Float sdot_(const Int* n, const float* x, const Int* incx, const float* y, const Int* incy) {
  return *n > 0 ? *x * *y : 0;
}

#ifdef HIDDEN_RESULT
void zdotu_(Complex* out, DOT_PARAMETERS) { *out = *n > 0 ? *n * *x * *y : 0; }
void zdotc_(Complex* out, DOT_PARAMETERS) { *out = *n > 0 ? *n * ~*x * *y : 0; }
#else
Complex zdotu_(DOT_PARAMETERS) { return *n > 0 ? *n * *x * *y : 0; }
Complex zdotc_(DOT_PARAMETERS) { return *n > 0 ? *n * ~*x * *y : 0; }
#endif

void xerbla_(void) { exit(255); }
void cblas_xerbla(void) { abort(); }
