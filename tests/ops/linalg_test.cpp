// The C++ API's factorisations, in each layout. tests/lapack has the numerical cases.
#include <gtest/gtest.h>
#include <ridge/linalg.h>

#include <random>

#include "job/scalar.h"

namespace ridge::test {
namespace {

using job::conjugate_if;

template <class T>
struct Dense {
  Dense(Index rows, Index cols, bool is_row_major)
      : rows(rows), cols(cols), is_row_major(is_row_major), elements((rows + 1) * (cols + 1)) {
    std::minstd_rand random(rows * 1000 + cols);
    std::uniform_real_distribution<Real<T>> part(-1, 1);
    for (T& element : elements) element = job::number<T>(part(random), part(random));
  }

  Matrix<T> view() {
    return is_row_major ? row_major(elements.data(), rows, cols, cols + 1)
                        : col_major(elements.data(), rows, cols, rows + 1);
  }
  T& operator()(Index i, Index j) { return view()(i, j); }

  Index rows, cols;
  bool is_row_major;
  std::vector<T> elements;
};

// Each is a function of (i, j).
template <class T>
void expect_product(Index m, Index n, Index depth, auto&& a, auto&& b, auto&& wanted) {
  double worst = 0;
  for (Index i = 0; i < m; ++i) {
    for (Index j = 0; j < n; ++j) {
      T sum = 0;
      double size = 1;
      for (Index k = 0; k < depth; ++k)
        sum += a(i, k) * b(k, j), size += std::abs(a(i, k) * b(k, j));
      const double error = std::abs(sum - wanted(i, j)) / size;
      worst = error < worst ? worst : error;
    }
  }
  EXPECT_LT(worst, 8 * std::sqrt(depth + 1) * std::numeric_limits<Real<T>>::epsilon())
      << m << " x " << n;
}

template <class T>
class Linalg : public testing::Test {};
using Scalars = testing::Types<float, double, std::complex<float>, std::complex<double>>;
TYPED_TEST_SUITE(Linalg, Scalars);

constexpr Index kOrders[] = {0, 1, 3, 7, 14, 37, 150};

TYPED_TEST(Linalg, SolvesGeneralAndDefiniteSystems) {
  using T = TypeParam;
  for (const Index n : kOrders) {
    for (const int layouts : {0, 1, 2, 3}) {
      Dense<T> a(n, n, layouts & 1), b(n, 2, layouts & 2), factors = a, x = b, again = b;
      ASSERT_EQ(solve(Context(), factors.view(), x.view()), 0);
      expect_product<T>(n, 2, n, a, x, b);
      std::vector<Index> pivots(n);
      ASSERT_EQ(lu(Context(), (factors = a).view(), pivots), 0);
      solve(Context(), factors.view(), pivots, again.view());
      EXPECT_TRUE(again.elements == x.elements);

      for (Index i = 0; i < n; ++i) {
        for (Index j = 0; j <= i; ++j)
          a(j, i) = i == j ? static_cast<Real<T>>(n) : conjugate_if(true, a(i, j));
      }
      const Uplo uplo = n % 2 == layouts % 2 ? Uplo::lower : Uplo::upper;
      ASSERT_EQ(solve(Context(), hermitian((factors = a).view(), uplo), (x = b).view()), 0);
      expect_product<T>(n, 2, n, a, x, b);
      ASSERT_EQ(cholesky(Context(), hermitian((factors = a).view(), uplo)), 0);
      const auto l = [&](Index i, Index j) {
        return i < j                 ? T{0}
               : uplo == Uplo::lower ? factors(i, j)
                                     : conjugate_if(true, factors(j, i));
      };
      expect_product<T>(
          n, n, n, l, [&](Index i, Index j) { return conjugate_if(true, l(j, i)); }, a);
    }
  }
}

TYPED_TEST(Linalg, FactorsIntoQAndRAndFits) {
  using T = TypeParam;
  for (const Index n : kOrders) {
    for (const bool is_row_major : {false, true}) {
      const Index m = n + n / 3;
      Dense<T> a(m, n, is_row_major), factors = a, x(m, 2, is_row_major), b = x;
      std::vector<T> tau(n);
      qr(Context(), factors.view(), tau);
      Dense<T> q = factors;
      form_q(Context(), q.view(), tau);
      expect_product<T>(
          m, n, n, q, [&](Index i, Index j) { return i <= j ? factors(i, j) : T{0}; }, a);

      Dense<T> wide(n, m, is_row_major);
      ASSERT_EQ(least_squares(Context(), (factors = wide).view(), x.view()), 0);
      expect_product<T>(n, 2, m, wide, x, b);
    }
  }
}

TYPED_TEST(Linalg, FindsSpectra) {
  using T = TypeParam;
  for (const Index n : {0, 1, 3, 37, 90}) {
    for (const bool is_row_major : {false, true}) {
      Dense<T> a(n, n, is_row_major), own = a, z(n, n, !is_row_major), vh = a;
      std::vector<Real<T>> values(n);
#ifdef RIDGE_HAS_NETLIB
      ASSERT_EQ(svd(Context::cpu(2), own.view(), values, z.view(), vh.view()), 0);
      expect_product<T>(
          n, n, n, z, [&](Index i, Index j) { return values[i] * vh(i, j); }, a);
      using Complex = std::complex<Real<T>>;
      std::vector<Complex> roots(n);
      Dense<Complex> vectors(n, n, is_row_major);
      ASSERT_EQ(eig(Context(), (own = a).view(), roots, vectors.view()), 0);
      expect_product<Complex>(n, n, n, a, vectors,
                              [&](Index i, Index j) { return vectors(i, j) * roots[j]; });
#else
      EXPECT_THROW(static_cast<void>(svd(Context(), own.view(), values)), Error);
#endif
      ASSERT_EQ(eigh(Context(), hermitian((own = a).view(), Uplo::upper), values, z.view()), 0);
      const auto whole = [&](Index i, Index j) {
        return i == j ? std::real(a(i, i)) : i < j ? a(i, j) : conjugate_if(true, a(j, i));
      };
      expect_product<T>(n, n, n, whole, z, [&](Index i, Index j) { return z(i, j) * values[j]; });
    }
  }
}

TEST(LinalgErrors, NameTheArgumentOrThePivot) {
  std::vector<double> a{1, 2, 2, 4}, b{1, 2, 3};
  std::vector<Index> pivots{0, 2};
  const auto square = col_major(a.data(), 2, 2), column = col_major(b.data(), 2, 1);
  const auto expect_error = [&](const std::string& words, const auto& call) {
    try {
      call();
      ADD_FAILURE() << words;
    } catch (const Error& error) {
      EXPECT_TRUE(std::string(error.what()).starts_with(words)) << error.what();
    }
    EXPECT_TRUE((a == std::vector<double>{1, 2, 2, 4} && b == std::vector<double>{1, 2, 3}));
  };
  const Context ctx;
  expect_error("lu: pivots", [&] { return lu(ctx, square, std::span(pivots).first(1)); });
  expect_error("lu: a", [&] { return lu(ctx, col_major(a.data(), 2, 2, 1), pivots); });
  expect_error("qr: tau", [&] { qr(ctx, square, b); });
  expect_error("qr: a", [&] { qr(ctx, square, std::span(a).first(2)); });
  expect_error("form_q: ", [&] { form_q(ctx, col_major(a.data(), 1, 2), {}); });
  expect_error("solve: b", [&] { return solve(ctx, square, col_major(b.data(), 3, 1)); });
  expect_error("solve: b", [&] { return solve(ctx, square, square); });
  expect_error("solve: a", [&] { return solve(ctx, col_major(a.data(), 2, 1), column); });
  expect_error("solve: pivots", [&] { solve(ctx, square, pivots, column); });
  expect_error("cholesky: a",
               [&] { return cholesky(ctx, symmetric(packed(a.data(), 2), Uplo::lower)); });
  expect_error("least_squares: b",
               [&] { return least_squares(ctx, col_major(a.data(), 1, 3), column); });
  expect_error("eigh: values", [&] { return eigh(ctx, symmetric(square, Uplo::lower), b); });
  expect_error("svd: u", [&] { return svd(ctx, square, std::span(b).first(2), square); });
  std::complex<float> z = 1;
  expect_error("cholesky: a",
               [&] { return cholesky(ctx, symmetric(col_major(&z, 1, 1), Uplo::lower)); });

  std::vector<double> copy = a;
  EXPECT_EQ(cholesky(ctx, symmetric(col_major(copy.data(), 2, 2), Uplo::lower)), 2);
  EXPECT_EQ(solve(ctx, square, column), 2);
}

}  // namespace
}  // namespace ridge::test
