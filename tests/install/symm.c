/* Each program here multiplies the same matrices, and prints the product by columns. */
#include <cblas.h>
#include <stdio.h>

int main(void) {
  const float a[] = {1, 99, 2, 3}, b[] = {1, 1, 0, 1};
  float c[4];
  cblas_ssymm(CblasColMajor, CblasLeft, CblasUpper, 2, 2, 1, a, 2, b, 2, 0, c, 2);
  printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);
  return 0;
}
