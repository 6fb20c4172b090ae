// A = Z diag(w) Z^H. An upper triangle is reduced from its last column, as in LAPACK: that is how
// a caller has a graded matrix taken from its large end.
#include "cpu/eigen/run.h"
#include "cpu/lapack/algebra.h"
#include "cpu/lapack/run.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

template <class T>
Block<Real<T>> as_parts(const Block<T>& a, Index rows) {
  return {reinterpret_cast<Real<T>*>(a.data), rows, a.cols, a.step * kParts<T>};
}

// Off the diagonal.
template <class T>
Block<T> column_of_triangle(const Block<T>& a, Uplo uplo, Index j) {
  return uplo == Uplo::upper ? a.block(0, j, j, 1) : a.block(j + 1, j, a.rows - j - 1, 1);
}

// Mirrors the upper triangle in the other diagonal. Its transpose is then the lower triangle of the
// same matrix, with the rows and columns in reverse order.
template <class T>
void reverse_upper(const Block<T>& a) {
  constexpr Index kSide = 16;
  const Index last = a.rows - 1;
  for (Index top = 0; 2 * top < last; top += kSide) {
    for (Index j = top; j < last - top; ++j) {
      for (Index i = top; i < std::min({top + kSide, j + 1, last - j}); ++i)
        std::swap(a(i, j), a(last - j, last - i));
    }
  }
}

// Overwrites A with the Q of its reduction, whose reflectors are one column too far left for that.
template <class T>
void form_q(const Backend& on, const Block<T>& a, const Matrix<T>& lower, const T* tau) {
  const Index n = a.rows;
  for (Index j = n - 3; j >= 0; --j) {
    for (Index i = j + 2; i < n; ++i) a(i, j + 1) = lower(i, j);
  }
  for (Index j = 0; j < n; ++j) a(0, j) = a(j, 0) = j == 0;
  const Matrix<T> rest = a.block(1, 1, n - 1, n - 1).view();
  generate_q<T>(on, {rest, tau}, rest);
}

}  // namespace

template <class T>
bool solve_symmetric(const Backend& on, const Spectrum<T>& job) {
  using R = Real<T>;
  const Block<T>&a = job.a, &z = job.u;
  const Index n = a.rows;
  if (n == 0) return true;
  const bool is_in_place = z.data == a.data;
  const Index rows = z.data == nullptr ? 0 : is_in_place ? n * kParts<T> : n;
  const Index lists = 2 * round_up(n * kBytes<T>, kLineBytes);
  const Workspace memory(lists + std::max(tridiagonal_bytes<T>(n), division_bytes<R>(n, rows)));
  if (memory.is_short()) return false;
  Arena arena(memory.as<char>());
  T* const tau = arena.take<T>(n);
  R* const e = arena.take<R>(n);

  R size = 0;
  for (Index j = 0; j < n && std::isfinite(size); ++j) {
    for (const R own : {std::abs(std::real(a(j, j))), norm_of<T>(column_of_triangle(a, job.uplo, j),
                                                                 Norm::largest_part, nullptr)}) {
      size = std::isless(own, size) || std::isnan(size) ? size : own;
    }
  }
  if (!std::isfinite(size)) {
    std::fill_n(job.d, n, std::numeric_limits<R>::quiet_NaN());
    if (z.data != nullptr) Algebra<T>::fill(z.view(), job.d[0]);
    *job.info = 1;
    return true;
  }
  // So that the reduction may square its elements.
  constexpr R kMost = sizeof(R) == 4 ? 0x1p20 : 0x1p200;
  const R scale = size == 0 || (size > 1 / kMost && size < kMost) ? 1 : unit_scale(size);
  for (Index j = 0; j < n && scale != 1; ++j) {
    a(j, j) = std::real(a(j, j)) * scale;
    Algebra<T>::scale(column_of_triangle(a, job.uplo, j).view(), scale);
  }

  const bool is_reversed = job.uplo == Uplo::upper;
  if (is_reversed) reverse_upper(a);
  const Matrix<T> lower = is_reversed ? transposed(a.view()) : a.view();
  tridiagonalise(on, lower, job.d, e, tau, arena);
  if (is_in_place) form_q(on, a, lower, tau);
  divide_tridiagonal(on, n, job.d, e, as_parts(z, rows), is_in_place, arena);
  if (z.data != nullptr && !is_in_place) {
    // Each column has its real elements in its first half.
    for (Index j = 0; j < n && kComplex<T>; ++j) {
      for (Index i = n - 1; i >= 0; --i) z(i, j) = as_parts(z, n)(i, j);
    }
    const Reflectors<T> q{lower.block(1, 0, n - 1, n - 1), tau};
    apply_q(on, q, false, z.block(1, 0, n - 1, n).view());
  }
  for (Index j = 0; j < z.cols && is_reversed; ++j) std::reverse(z.at(0, j), z.at(n, j));
  if (z.data != nullptr && job.routine == Lapack::syevd) Algebra<T>::copy(z.view(), a.view());
  for (Index j = 0; j < n && scale != 1; ++j) job.d[j] /= scale;
  return true;
}

#define RIDGE_INSTANTIATE(T) RIDGE_INSTANCE(solve_symmetric<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
