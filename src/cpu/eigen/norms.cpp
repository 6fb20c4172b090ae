#include "cpu/eigen/run.h"

namespace ridge::cpu {
namespace {

// NaN wins, as in LAPACK.
template <class R>
R greater_or_nan(R best, R next) {
  return std::isless(best, next) || std::isnan(next) ? next : best;
}

template <class T>
Real<T> largest_of(const Block<T>& a, Real<T> scale) {
  const auto largest = kernels<ReductionKernels<T>>().largest;
  if (a.step == a.rows) return largest(a.data, a.rows * a.cols, scale);
  Real<T> best = 0;
  for (Index j = 0; j < a.cols; ++j)
    best = greater_or_nan(best, largest(a.at(0, j), a.rows, scale));
  return best;
}

}  // namespace

template <class T>
Real<T> norm_of(const Block<T>& a, Norm norm, Real<T>* work) {
  using R = Real<T>;
  if (a.rows <= 0 || a.cols <= 0) return 0;
  const auto& table = kernels<ReduceKernels<T>>();
  R best = 0;
  if (norm == Norm::by_rows) {
    std::fill_n(work, a.rows, R{0});
    for (Index j = 0; j < a.cols; ++j) {
      for (Index i = 0; i < a.rows; ++i) work[i] += modulus(a(i, j));
    }
    for (Index i = 0; i < a.rows; ++i) best = greater_or_nan(best, work[i]);
    return best;
  }
  if (norm == Norm::by_columns) {
    for (Index j = 0; j < a.cols; ++j) {
      R sum = kComplex<T>
                  ? 0
                  : static_cast<R>(sum_in_chunks<T>(a.rows, {a.at(0, j), 1}, table.magnitudes));
      for (Index i = 0; i < a.rows && kComplex<T>; ++i) sum += modulus(a(i, j));
      best = greater_or_nan(best, sum);
    }
    return best;
  }
  const R part = largest_of<R>(
      {reinterpret_cast<R*>(a.data), a.rows * kParts<T>, a.cols, a.step * kParts<T>}, 1);
  if (!std::isfinite(part) || (norm == Norm::largest_part) ||
      (norm == Norm::largest && !kComplex<T>))
    return part;
  const R scale = unit_scale(part);
  if (norm == Norm::largest) return std::sqrt(largest_of(a, scale)) / scale;
  double squares = 0;
  for (Index j = 0; j < a.cols; ++j) {
    squares += sum_in_chunks<T>(a.rows, {a.at(0, j), 1}, [&](auto... piece) {
      return table.scaled_squares(piece..., scale);
    });
  }
  return static_cast<R>(std::sqrt(squares)) / scale;
}

#define RIDGE_INSTANTIATE(T) RIDGE_INSTANCE(norm_of<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
