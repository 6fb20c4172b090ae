// The five core operations, on matrices small enough to check by eye.
#include <ridge/ridge.h>

#include <cstdio>

int main() {
  using namespace ridge;
  const Context ctx;

  // Only the upper triangle is read, so the zero stands for a 2.
  const float a[] = {1, 2, 0, 3};
  const float b[] = {1, 0, 1, 1};
  const auto s = symmetric(row_major(a, 2, 2), Uplo::upper);
  float c[4];
  symm(ctx, Side::left, 1, s, row_major(b, 2, 2), 0, row_major(c, 2, 2));  // 3 2, 5 3

  const float x[] = {1, 1};
  float y[2];
  symv(ctx, 1, s, vector(x, 2), 0, vector(y, 2));  // 3 5

  const std::complex<float> z[] = {1, {0, 1}, 0, 1};
  std::complex<float> w[] = {1, 1};
  trmv(ctx, adjoint(triangular(row_major(z, 2, 2), Uplo::upper)), vector(w, 2));  // 1, 1 - i

  float triangle[3] = {};
  syr(ctx, 1, vector(y, 2), symmetric(packed(triangle, 2), Uplo::lower));  // 9 15 25

  BFloat16 d[4];
  add(ctx, 0.5, row_major(c, 2, 2), 1, row_major(b, 2, 2), row_major(d, 2, 2));  // 2.5 1, 3.5 2.5

  const auto d10 = static_cast<float>(d[2]);
  std::printf("c10 = %g, y1 = %g, Im w1 = %g, ap1 = %g, d10 = %g\n", c[2], y[1], w[1].imag(),
              triangle[1], d10);
  return c[2] == 5 && y[1] == 5 && w[1].imag() == -1 && triangle[1] == 15 && d10 == 3.5F ? 0 : 1;
}
