// gecon and pocon: Hager's estimate of the 1-norm of an inverse, with Higham's refinements (ACM
// TOMS 14, 1988), which is the one that LAPACK gives.
#include "cpu/lapack/run.h"

namespace ridge::cpu {
namespace {

// apply(is_adjoint) multiplies x by the matrix. The vectors that it is given are `scale` times the
// usual ones, and so is the result. `signs` has room for n more elements.
template <class T, class Apply>
Real<T> estimate_norm(Index n, T* x, T* signs, Real<T> scale, const Apply& apply) {
  using R = Real<T>;
  constexpr int kMostSteps = 5;
  const auto norm_of_product = [&] {
    apply(false);
    R sum = 0;
    for (Index i = 0; i < n; ++i) sum += modulus(x[i]);
    return sum;
  };
  // Returns whether they are the same as last time.
  const auto take_signs = [&] {
    bool are_same = true;
    for (Index i = 0; i < n; ++i) {
      const R size = modulus(x[i]);
      const T sign = !kComplex<T>                           ? T(std::real(x[i]) > 0 ? 1 : -1)
                     : size > std::numeric_limits<R>::min() ? x[i] / size
                                                            : T{1};
      are_same = std::exchange(signs[i], sign) == sign && are_same;
      x[i] = sign * scale;
    }
    return are_same && !kComplex<T>;
  };
  std::fill_n(x, n, scale / static_cast<R>(n));
  std::fill_n(signs, n, T{0});
  R estimate = norm_of_product();
  if (n == 1) return estimate;
  for (Index step = 1, column = -1; std::isfinite(estimate) && !take_signs(); ++step) {
    apply(true);
    const Index last = column;
    column = std::max_element(x, x + n, [](T a, T b) { return modulus(a) < modulus(b); }) - x;
    if (last >= 0 && (step == kMostSteps ||
                      (kComplex<T> ? modulus(x[last]) : std::real(x[last])) == modulus(x[column])))
      break;
    std::fill_n(x, n, T{0});
    x[column] = scale;
    const R before = std::exchange(estimate, norm_of_product());
    if (estimate <= before) break;
  }
  // A vector that defeats the known counter-examples.
  for (Index i = 0; i < n; ++i) {
    x[i] = (i % 2 == 0 ? scale : -scale) * (1 + static_cast<R>(i) / static_cast<R>(n - 1));
  }
  const R other = norm_of_product() / static_cast<R>(3 * n) * 2;
  return other < estimate || std::isnan(estimate) ? estimate : other;
}

}  // namespace

// Where an ordinary solve overflows, the condition is beyond the type's range too.
template <class T>
Real<T> reciprocal_condition(const Backend& on, const LinearSystem<T>& job) {
  using R = Real<T>;
  const Index n = job.a.rows;
  const R norm = *job.norm, scale = std::min<R>(norm, 1);
  if (n == 0) return 1;
  if (std::isnan(norm)) return norm;
  if (norm == 0 || first_zero_on_diagonal(job.a) != 0) return 0;
  const Block<T> x{job.b.data, n, 1, n};
  const R estimate = estimate_norm(n, x.data, x.data + n, scale, [&](bool is_adjoint) {
    if (job.routine == Lapack::pocon) return solve_cholesky(on, job.a, job.uplo, x);
    const Op op = is_adjoint == (job.op == Op::plain) ? Op::adjoint : Op::plain;
    if (op == Op::plain) solve_triangle(on, job.a, Uplo::lower, Diag::unit, op, x);
    solve_triangle(on, job.a, Uplo::upper, Diag::stored, op, x);
    if (op != Op::plain) solve_triangle(on, job.a, Uplo::lower, Diag::unit, op, x);
  });
  return std::isfinite(estimate) && estimate != 0 ? scale / norm / estimate : 0;
}

#define RIDGE_INSTANTIATE(T) RIDGE_INSTANCE(reciprocal_condition<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
