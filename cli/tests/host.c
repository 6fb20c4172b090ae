/* A program, or a plug-in, that calls a BLAS in other_blas.h's convention and prints what it gets.
 */
#include <complex.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "other_blas.h"

void choose_64_bits(void);
void dgemm_(GEMM_PARAMETERS);
void daxpy_(const Int*, const double*, const double*, const Int*, double*, const Int*);
void cblas_drot(Int, double*, Int, double*, Int, double, double);
void cblas_dgemv(int, int, Int, Int, double, const double*, Int, const double*, Int, double,
                 double*, Int) __attribute__((weak));
void domatcopy_(const char*, const Int*, double*) __attribute__((weak));
Float sdot_(const Int*, const float*, const Int*, const float*, const Int*);
#ifdef HIDDEN_RESULT
void zdotu_(Complex*, DOT_PARAMETERS);
#else
Complex zdotu_(DOT_PARAMETERS);
#endif

#ifdef HANDLER
void xerbla_(const char* routine, const Int* position) {
  printf("heard %.5s:%d ", routine, (int)*position);
}
#endif

static const Int one = 1, two = 2;
static const double unit = 1, zero = 0;
#ifdef BY_POINTER
void (*volatile gemm)(GEMM_PARAMETERS) = dgemm_;
#else
#define gemm dgemm_
#endif

static double square(Int n, const double* a, double* c) {
  gemm("N", "N", &n, &n, &n, &unit, a, &n, a, &n, &zero, c, &n);
  return *c;
}

static void call_each(void) {
  double three = 3, product = 0, x = 1, y = 2, sum = 0;
  const Complex pair[2] = {1 + 2 * I, 1 + 2 * I};
  const float single = 1.5F;
  Complex dot = 0;
#ifdef HIDDEN_RESULT
  zdotu_(&dot, &two, pair, &one, pair, &one);
#else
  dot = zdotu_(&two, pair, &one, pair, &one);
#endif
  cblas_drot(1, &x, 1, &y, 1, 2, 5);
  /* With 64 bits it is negative, and with 32 it is 0. Cut from the first to the second, it is 1. */
  const Int nothing = sizeof(Int) == 8 ? (Int)(1 - (1LL << 32)) : 0;
  daxpy_(&nothing, &unit, &three, &one, &sum, &one);
  printf("gemm=%g rot=%g zdotu=%g%+gj sdot=%g axpy=%g\n", square(1, &three, &product), x,
         creal(dot), cimag(dot), (double)sdot_(&one, &single, &one, &single, &one), sum);
}

int act(const char* what) {
  static double a[400 * 400], c[400 * 400];
#ifdef SETTLES_LATE
  choose_64_bits();
#endif
  if (strcmp(what, "bad") == 0) {
    square(-1, a, c);
    if (cblas_dgemv != NULL) cblas_dgemv(102, 111, -1, 1, 1, a, 1, a, 1, 0, c, 1);
    puts("carried on");
  } else if (strcmp(what, "copy") == 0) {
    domatcopy_("N", &one, c);
    printf("%g\n", *c);
  } else if (strcmp(what, "leave") == 0) {
    square(400, a, c);
    pthread_exit(NULL);
  } else {
    call_each();
  }
  return fflush(stdout);
}

int main(int argc, char** argv) { return act(argc > 1 ? argv[1] : ""); }
