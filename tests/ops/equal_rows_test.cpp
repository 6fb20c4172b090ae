// In gemv, an entry's bits do not depend on where it lies in y.
#include <ridge/level2.h>

#include <array>
#include <bit>

#include "support/suite.h"

namespace ridge::test {
namespace {

template <class T>
class EqualRowsOfGemv : public testing::Test {
 protected:
  T draw() {
    const auto part = [&] {
      return static_cast<Real<T>>(random_.fraction(std::numeric_limits<Real<T>>::digits));
    };
    if constexpr (detail::kComplex<T>) {
      return {part(), part()};
    } else {
      return part();
    }
  }
  std::vector<T> draw(Index count) {
    std::vector<T> values(count);
    for (T& value : values) value = draw();
    return values;
  }

  static auto bits_of(T value) { return std::bit_cast<std::array<std::byte, sizeof(T)>>(value); }

  // Padding, alignment, conjugation, strides and factors are drawn.
  void expect_equal_entries(Index rows, Index cols, int threads) {
    for (const bool by_rows : {false, true}) {
      const Index ld = (by_rows ? cols : rows) + random_.among({0, 0, 1, 5});
      const Index offset = random_.below(16);
      const std::vector<T> row = draw(cols);
      std::vector<T> stored(offset + ld * (by_rows ? rows : cols));
      const Matrix<T> a = by_rows ? row_major(stored.data() + offset, rows, cols, ld)
                                  : col_major(stored.data() + offset, rows, cols, ld);
      for (Index j = 0; j < cols; ++j) {
        for (Index i = 0; i < rows; ++i) a(i, j) = row[j];
      }
      for (const Index stride : {1, -2}) {
        const std::vector<T> x = draw(2 * cols);
        std::vector<T> y(2 * rows + offset, draw());
        const T alpha = random_.among<T>({1, std::real(draw()), draw()});
        const T beta = random_.among<T>({0, 1, draw()});
        gemv(Context::cpu(threads), alpha, random_.among<Matrix<const T>>({a, conjugated(a)}),
             vector(x.data(), cols, random_.among<Index>({1, stride})), beta,
             vector(y.data() + offset, rows, stride));
        for (Index i = 1; i < rows; ++i) {
          ASSERT_TRUE(bits_of(y[offset + i * std::abs(stride)]) == bits_of(y[offset]))
              << "entry " << i << " of " << rows << " x " << cols << (by_rows ? " by rows" : "")
              << ", ld " << ld << ", stride " << stride << ", " << threads << " threads";
        }
      }
    }
  }

 private:
  Random random_{"equal rows"};
};

using Scalars = testing::Types<float, double, std::complex<float>, std::complex<double>>;
TYPED_TEST_SUITE(EqualRowsOfGemv, Scalars);

TYPED_TEST(EqualRowsOfGemv, GiveEqualEntriesAtEverySmallSize) {
  for (Index rows = 2; rows <= 150; ++rows) {
    for (const Index cols : {Index{1}, 2 + rows % 7, Index{4}, 9 + rows % 23, rows, Index{261}}) {
      this->expect_equal_entries(rows, cols, 1);
    }
  }
}

// Those that are cut into pieces by rows, and by columns.
TYPED_TEST(EqualRowsOfGemv, GiveEqualEntriesInEveryPiece) {
  for (const auto& [rows, cols] : {std::pair<Index, Index>{2309, 139},
                                   {4099, 70},
                                   {20'011, 7},
                                   {9001, 19},
                                   {70'001, 1},
                                   {40'003, 3},
                                   {523, 517},
                                   {512, 300},
                                   {37, 4111},
                                   {3, 30'011}}) {
    for (const int threads : {1, 3}) this->expect_equal_entries(rows, cols, threads);
  }
}

}  // namespace
}  // namespace ridge::test
