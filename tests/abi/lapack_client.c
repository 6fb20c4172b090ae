/* Solves a system, and then gives a bad argument to one of our routines and to one of netlib's. */
#include <cblas.h>
#include <stdio.h>

#ifdef LAPACKE
#include <lapacke.h>

int main(void) {
  double a[] = {1, 2, 3, 4}, b[] = {5, 11};
  int pivots[2];
  if (LAPACKE_dgesv(LAPACK_ROW_MAJOR, 2, 1, a, 2, pivots, b, 1) != 0) return 1;
  /* LAPACKE counts the layout too. */
  const int ours = LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, -1, 1, a, 1, pivots) + 1;
  printf("%g %g %d %d\n", b[0], b[1], ours, LAPACKE_dpttrf_work(-1, a, b));
}
#else
typedef CBLAS_INT Int;
void dgesv_(Int* n, Int* count, double* a, Int* lda, Int* pivots, double* b, Int* ldb, Int* info);
void dgetrf_(Int* m, Int* n, double* a, Int* lda, Int* pivots, Int* info);
void dpttrf_(Int* n, double* d, double* e, Int* info);

int main(void) {
  double a[] = {1, 3, 2, 4}, b[] = {5, 11};
  Int one = 1, two = 2, pivots[2], info = 0;
  dgesv_(&two, &one, a, &two, pivots, b, &two, &info);
  printf("%g %g", b[0], b[1]);
#ifndef NO_ERRORS
  Int bad = -1, ours = 0, netlibs = 0;
  dgetrf_(&bad, &one, a, &one, pivots, &ours);
  dpttrf_(&bad, a, b, &netlibs);
  printf(" %d %d", (int)ours, (int)netlibs);
#endif
  printf("\n");
  return (int)info;
}
#endif
