// gels: the least residual of a tall system, or the least solution of a wide one.
#include "cpu/lapack/algebra.h"
#include "cpu/lapack/run.h"

namespace ridge::cpu {
namespace {

// 1, unless the matrix is so near an end of the range that its factors would overflow, or lose
// digits.
template <class T>
Real<T> scale_for(Real<T> largest) {
  using Limits = std::numeric_limits<Real<T>>;
  constexpr Real<T> kLeast = Limits::min() / Limits::epsilon();
  if (largest == 0 || (largest >= kLeast && largest <= 1 / kLeast)) return 1;
  return largest < 1 ? 1 / Limits::epsilon() / Limits::epsilon() : Limits::epsilon();
}

template <class T>
bool is_zero(const Block<T>& a) {
  for (Index j = 0; j < a.cols; ++j) {
    if (std::any_of(a.at(0, j), a.at(a.rows, j), [](T x) { return x != T{0}; })) return false;
  }
  return true;
}

}  // namespace

// Either A or A^H is tall, and is Q R. The system's matrix is that one, or its adjoint.
template <class T>
Index solve_least_squares(const Backend& on, const Block<T>& a, bool is_adjoint, const Block<T>& b,
                          T* tau) {
  using A = Algebra<T>;
  const bool is_wide = a.rows < a.cols, fits = is_wide == is_adjoint;
  const Index longer = std::max(a.rows, a.cols), count = std::min(a.rows, a.cols);
  if (b.cols == 0) return 0;
  const Real<T> largest = A::largest(a.view());
  if (largest == 0 && is_zero(a)) return A::fill(b.view(), 0), 0;
  const Block<T> top = b.block(0, 0, count, b.cols),
                 rest = b.block(count, 0, longer - count, b.cols);
  const Matrix<T> given = (fits ? b : top).view(), solution = (fits ? top : b).view();
  const Real<T> a_scale = scale_for<T>(largest), b_scale = scale_for<T>(A::largest(given));
  if (a_scale != 1) A::scale(a.view(), a_scale);
  if (b_scale != 1) A::scale(given, b_scale);

  const Matrix<T> tall = is_wide ? transposed(a.view()) : a.view();
  factor_qr(on, tall, tau);
  const Reflectors<T> own{tall, tau}, q = is_wide ? own.conjugate() : own;
  if (fits) apply_q(on, q, true, b.view());
  if (const Index bad = first_zero_on_diagonal(a); bad != 0) return bad;
  solve_triangle(on, a.block(0, 0, count, count), is_wide ? Uplo::lower : Uplo::upper, Diag::stored,
                 is_adjoint ? Op::adjoint : Op::plain, top);
  if (!fits) {
    A::fill(rest.view(), 0);
    apply_q(on, q, false, b.view());
  }
  for (Index j = 0; j < count && a_scale != 1; ++j)
    A::scale(tall.block(0, j, j + 1, 1), 1 / a_scale);
  if (a_scale != b_scale) A::scale(solution, a_scale / b_scale);
  if (fits && b_scale != 1) A::scale(rest.view(), 1 / b_scale);
  return 0;
}

#define RIDGE_INSTANTIATE(T) RIDGE_INSTANCE(solve_least_squares<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
