// What an algorithm takes from a view.
#include <gtest/gtest.h>
#include <ridge/ridge.h>

#include <numeric>
#include <vector>

namespace ridge {
namespace {

std::vector<double> counting(Index size) {
  std::vector<double> values(size);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST(Views, BlocksRowsAndColumnsKeepTheirElementsInEitherLayout) {
  std::vector<double> data = counting(70);
  for (const auto& [a, down, across] : {std::tuple{col_major(data.data(), 5, 6, 9), 1, 9},
                                        {row_major(data.data(), 5, 6, 9), 9, 1},
                                        {transposed(col_major(data.data(), 6, 5, 9)), 9, 1}}) {
    const Matrix<double> part = a.block(1, 2, 3, 4);
    EXPECT_EQ(std::tuple(part.rows(), part.cols(), part.ld()), std::tuple(3, 4, 9));
    EXPECT_EQ(std::tuple(part.row(0).size(), part.col(0).size()), std::tuple(4, 3));
    for (Index i = 0; i < 3; ++i) {
      for (Index j = 0; j < 4; ++j) {
        const double* const expected = &data[(1 + i) * down + (2 + j) * across];
        EXPECT_EQ(&part(i, j), expected);
        EXPECT_EQ(&part.row(i)[j], expected);
        EXPECT_EQ(&part.col(j)[i], expected);
      }
    }
  }
}

TEST(Views, AVectorWithANegativeStrideStartsAtItsHighestAddress) {
  std::vector<double> data = counting(13);
  const Vector<double> x = vector(data.data(), 5, -3), part = x.block(1, 3);
  EXPECT_EQ(std::tuple(x[0], x[4]), std::tuple(12, 0));
  EXPECT_EQ(std::tuple(part.size(), part[0], part[2]), std::tuple(3, 9, 3));
}

TEST(Views, PartsOfAConjugatedMatrixStayConjugated) {
  using Z = std::complex<double>;
  const Z data[] = {{0, 1}, {0, 2}, {0, 3}, {0, 4}}, ones[] = {1, 1};
  const auto a = adjoint(col_major(data, 2, 2));
  EXPECT_EQ(dot(Context(), a.block(1, 0, 1, 2).row(0), vector(ones, 2)), Z(0, -7));
}

TEST(Views, BlocksOfOneMatrixMayBeTheInputsAndTheOutput) {
  std::vector<double> data = counting(16);
  const Matrix<double> a = col_major(data.data(), 4, 4);
  gemm(Context(), -1, a.block(2, 0, 2, 2), a.block(0, 2, 2, 2), 1, a.block(2, 2, 2, 2));
  EXPECT_EQ(a(2, 2), 10 - (2 * 8 + 6 * 9));
  EXPECT_EQ(a(3, 3), 15 - (3 * 12 + 7 * 13));
  EXPECT_THROW(gemm(Context(), 1, a.block(1, 1, 2, 2), a.block(0, 0, 2, 2), 1, a.block(2, 2, 2, 2)),
               Error);
}

}  // namespace
}  // namespace ridge
