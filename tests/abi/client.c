/* A C program, built against an installation with nothing but pkg-config's flags. */
#include <cblas.h>
#include <stdio.h>

void dgemv_(const char*, const CBLAS_INT*, const CBLAS_INT*, const double*, const double*,
            const CBLAS_INT*, const double*, const CBLAS_INT*, const double*, double*,
            const CBLAS_INT*);

#ifdef HANDLER
void HANDLER(const char* routine, const CBLAS_INT* position, size_t length) {
  printf("%.*s:%d ", (int)length, routine, (int)*position);
}
#endif

int main(void) {
  const double a[] = {1, 2, 3, 4}, x[] = {5, 6}, alpha = 1;
  const CBLAS_INT two = 2, zero = 0;
  const enum CBLAS_ORDER layout = CblasRowMajor;
  double y[2];
  cblas_dgemv(layout, CblasNoTrans, 2, 2, 1, a, 2, x, 1, 0, y, 1);
  /* Both have a bad argument, and must return with y as it was. */
  cblas_dgemv(layout, CblasNoTrans, 2, -1, 1, a, 2, x, 1, 0, y, 1);
  dgemv_("No transpose", &two, &two, &alpha, a, &two, x, &zero, &alpha, y, &two);
  printf("%g %g\n", y[0], y[1]);
  return 0;
}
