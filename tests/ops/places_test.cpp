// An entry of gemm's result has the same bits wherever it lies.
#include <gtest/gtest.h>
#include <ridge/batched.h>
#include <ridge/level3.h>

#include <bit>
#include <set>

#include "cpu/level3/plan.h"
#include "job/restate.h"
#include "support/random.h"

namespace ridge::test {
namespace {

struct Size {
  Index m, n, k;
};

// Every size past two of the tallest tiles, and then a few for each route.
std::vector<Size> sizes() {
  std::vector<Size> all = {{33, 40, 40}, {65, 35, 70},   {130, 66, 33}, {34, 70, 600},
                           {203, 5, 70}, {5, 203, 70},   {2, 67, 900},  {67, 3, 900},
                           {7, 9, 8200}, {19, 37, 4100}, {301, 203, 9}, {150, 90, 400}};
  all.insert(all.end(), {{4, 2, 1}, {2, 2, 6}, {103, 70, 1}, {205, 70, 2}});
  for (Index size = 2; size <= 70; ++size) {
    all.push_back({size, 2 + size * 7 % 19, 1 + size * 5 % 43});
    all.push_back({2 + size * 3 % 17, size, 1 + size * 11 % 47});
  }
  return all;
}

template <class T>
auto bits_of(T value) {
  return std::bit_cast<std::array<std::byte, sizeof(T)>>(value);
}

template <class T>
struct Dense {
  Dense(Index rows, Index cols, bool by_rows)
      : rows(rows), cols(cols), by_rows(by_rows), values(rows * cols) {}

  T& operator()(Index i, Index j) { return values[by_rows ? i * cols + j : i + j * rows]; }
  Matrix<T> view() {
    return by_rows ? row_major(values.data(), rows, cols) : col_major(values.data(), rows, cols);
  }

  Index rows, cols;
  bool by_rows;
  std::vector<T> values;
};

template <class T>
class Places : public testing::Test {
 protected:
  // All digits are used, so that nearly every sum depends on its order.
  T number() {
    constexpr int kDigits = std::numeric_limits<Real<T>>::digits;
    return job::number<T>(random.fraction(kDigits), random.fraction(kDigits));
  }
  T factor() { return random.among<T>({0, 1, number()}); }

  Random random{"places"};
};

using Scalars = testing::Types<float, double, std::complex<float>, std::complex<double>>;
TYPED_TEST_SUITE(Places, Scalars);

// A's rows and B's columns repeat after three, which divides no vector's length.
TYPED_TEST(Places, EqualRowsAndColumnsGiveEqualEntries) {
  using T = TypeParam;
  std::set<cpu::Route> routes;
  for (const auto [m, n, k] : sizes()) {
    for (int layouts = 0; layouts < 8; ++layouts) {
      Dense<T> a(m, k, layouts & 1), b(k, n, layouts & 2), c(m, n, layouts & 4);
      for (Index p = 0; p < k; ++p) {
        for (Index i = 0; i < m; ++i) a(i, p) = i < 3 ? this->number() : a(i - 3, p);
        for (Index j = 0; j < n; ++j) b(p, j) = j < 3 ? this->number() : b(p, j - 3);
      }
      std::ranges::fill(c.values, this->number());
      const T alpha = this->random.template among<T>({1, this->number()}), beta = this->factor();
      gemm(Context::cpu(3), alpha, a.view(), b.view(), beta, c.view());
      Index unlike = 0;
      for (Index j = 0; j < n; ++j) {
        for (Index i = 0; i < m; ++i) unlike += bits_of(c(i, j)) != bits_of(c(i % 3, j % 3));
      }
      ASSERT_EQ(unlike, 0) << m << " x " << n << " x " << k << ", layouts " << layouts;

      const auto job = job::product<T>(alpha, Matrix<const T>(a.view()), Matrix<const T>(b.view()),
                                       beta, c.view(), job::Routine::gemm);
      for (const auto isa : {cpu::Isa::baseline, cpu::Isa::avx2, cpu::Isa::avx512}) {
        routes.insert(cpu::order_for(job, isa).route);
      }
    }
  }
  using enum cpu::Route;
  for (const auto route : {elements, tiny, unpacked, tiles, stream, dots, slices}) {
    EXPECT_TRUE(routes.contains(route)) << name_of(route);
  }
}

TYPED_TEST(Places, AMatrixTimesItsTransposeIsSymmetricAndTimesItsAdjointHermitian) {
  using T = TypeParam;
  for (const auto [order, unused, k] : sizes()) {
    for (int turn = 0; turn < 4; ++turn) {
      const bool is_hermitian = turn & 2;
      Dense<T> a(order, k, turn & 1), c(order, order, this->random.below(2));
      for (T& value : a.values) value = this->number();
      const T alpha = is_hermitian ? std::real(this->number()) : this->number();
      const Matrix<const T> left = a.view();
      gemm(Context::cpu(3), alpha, left, is_hermitian ? adjoint(left) : transposed(left), 0,
           c.view());
      Index unlike = 0;
      for (Index j = 0; j < order; ++j) {
        for (Index i = 0; i <= j; ++i)
          unlike += c(i, j) != job::conjugate_if(is_hermitian, c(j, i));
      }
      ASSERT_EQ(unlike, 0) << order << " x " << k << ", turn " << turn;
    }
  }
}

}  // namespace
}  // namespace ridge::test
