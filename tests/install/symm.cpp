#include <ridge/ridge.h>

#include <cstdio>

int main() {
  using namespace ridge;
  const float a[] = {1, 99, 2, 3}, b[] = {1, 1, 0, 1};
  float c[4];
  const auto s = symmetric(col_major(a, 2, 2), Uplo::upper);
  try {
    symm(Context{}, Side::left, 1, s, col_major(b, 1, 4), 0, col_major(c, 2, 2));
  } catch (const Error&) {  // Its type has to be known outside the library.
    symm(Context{}, Side::left, 1, s, col_major(b, 2, 2), 0, col_major(c, 2, 2));
    std::printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);
  }
}
