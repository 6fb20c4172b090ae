// Level 2 an element at a time, on a few diagonals or a tiny square, where vectors that ran down
// the columns would stay nearly empty.
#include "cpu/level2/kernels/group.h"

RIDGE_BEGIN_KERNELS

// Takes whichever of a square's elements are held.
template <class T, Pass kPass, int kOrder>
void multiply_square(const VectorProduct<T>& job) {
  const Sweep<T>& sweep = job.sweep;
  T x[kOrder];
  T sums[kOrder];
  RIDGE_UNROLL
  for (int i = 0; i < kOrder; ++i) {
    x[i] = job.x.value(i);
    sums[i] = 0;
  }
  RIDGE_PRAGMA(GCC unroll 64)
  for (int n = 0; n < kOrder * kOrder; ++n) {
    const int i = n % kOrder;
    const int j = n / kOrder;
    const bool is_mirrored = kPass == Pass::both && i != j;
    const bool is_held = i < j   ? sweep.a.above >= j - i
                         : i > j ? sweep.a.below >= i - j
                                 : kPass == Pass::both || (sweep.a.above | sweep.a.below) >= 0;
    if (!is_held) continue;
    T entry = sweep.a.column(j)[i];
    if (kPass == Pass::both && i == j && sweep.conjugate_down != sweep.conjugate_across)
      entry = std::real(entry);
    if (kPass != Pass::across)
      sums[i] = plus_product(sums[i], conjugate_if(sweep.conjugate_down, entry), x[j]);
    if (kPass == Pass::across || is_mirrored)
      sums[j] = plus_product(sums[j], conjugate_if(sweep.conjugate_across, entry), x[i]);
  }
  // As in `combine`, real factors leave the parts apart.
  const auto scaled = [](T factor, T value) RIDGE_LAMBDA {
    return std::imag(factor) == 0 ? value * std::real(factor) : times(factor, value);
  };
  const T alpha = job.alpha.value;
  const T beta = job.beta.value;
  RIDGE_UNROLL
  for (int i = 0; i < kOrder; ++i) {
    T& y = job.y[i];
    y = beta == T{0} ? scaled(alpha, sums[i]) : scaled(alpha, sums[i]) + scaled(beta, y);
  }
}

template <class T, Pass kPass, int... kIndex>
constexpr auto squares_of(std::integer_sequence<int, kIndex...>) {
  return std::array{multiply_square<T, kPass, kIndex + 1>...};
}
template <class T, Pass kPass>
constexpr auto kSquares =
    squares_of<T, kPass>(std::make_integer_sequence<int, ElementKernels<T>::kLargestSquare>());

// Each unknown depends on the kWidth that were found before it.
template <class T, int kWidth>
void substitute(const VectorSolve<T>& job) {
  const Columns<const T>& a = job.sweep.a;
  const Index order = a.cols;
  const bool forwards = job.sweep.acts_as_lower();
  const Index direction = forwards ? 1 : -1;
  const Index start = forwards ? 0 : order - 1;
  const Index back = -direction * (job.sweep.pass == Pass::down ? a.step : 1);
  const Index onward = direction * (a.step + 1);
  const Index x_step = direction * job.x.step;
  const bool unit = job.unit;
  const bool conjugate = job.sweep.conjugate_down;
  const T* diagonal = a.base + start * (a.step + 1);
  T* x = &job.x[start];
  T found[kWidth + 1] = {};
  // Conjugating the vector on the way in and out is the same as conjugating the matrix.
  const auto take = [&](Index known) RIDGE_LAMBDA {
    T value = conjugate_if(conjugate, *x);
    RIDGE_UNROLL
    for (int k = kWidth; k > 0; --k) {
      found[k] = found[k - 1];
      if (k <= known) value = plus_product(value, -diagonal[k * back], found[k]);
    }
    found[0] = unit ? value : quotient(value, *diagonal);
    *x = conjugate_if(conjugate, found[0]);
    diagonal += onward;
    x += x_step;
  };
  Index i = 0;
  for (; i < kWidth; ++i) take(i);
  for (; i < order; ++i) take(kWidth);
}

template <class T>
void solve(const VectorSolve<T>& job) {
  const Band& a = job.sweep.a;
  with_constant<0, ElementKernels<T>::kMostDiagonals - 1>(
      std::min(a.above + a.below, a.cols - 1),
      [&](auto width) RIDGE_LAMBDA { substitute<T, width>(job); });
}

template <class T>
constexpr ElementKernels<T> kTable = {
    solve<T>, {kSquares<T, Pass::down>, kSquares<T, Pass::across>, kSquares<T, Pass::both>}};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
