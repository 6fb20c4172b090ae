// Level 2 an element at a time, on a few diagonals or a tiny square, where vectors that ran down
// the columns would stay nearly empty.
#include "cpu/level2/kernels/group.h"

RIDGE_BEGIN_KERNELS

// Row i of the product takes x[i + lowest] and the kTerms - 1 after it, which slide through
// registers.
template <class T, int kTerms>
void multiply_rows(const VectorProduct<T>& job, Range rows, Index lowest) {
  const Sweep<T>& sweep = job.sweep;
  const Index step = sweep.a.step;
  // From the diagonal, a row of the product goes along a stored row, or along a stored column.
  const bool is_lower = sweep.a.above == 0;
  const bool is_both = sweep.pass == Pass::both;
  const Index before = sweep.pass == Pass::down || (is_both && is_lower) ? step : 1;
  const Index after = is_both ? step + 1 - before : before;
  const Index size = sweep.inputs();
  const auto exists = [=](Index j) RIDGE_LAMBDA {
    return static_cast<std::uint64_t>(j) < static_cast<std::uint64_t>(size);
  };
  const Strided<const T> x{job.x.first, job.x.step};
  Index offsets[kTerms];
  T window[kTerms];
  for_each<kTerms>([&](int t) RIDGE_LAMBDA {
    offsets[t] = (lowest + t) * (lowest + t < 0 ? before : after);
    window[t] = exists(rows.begin + lowest + t) ? x[rows.begin + lowest + t] : 0;
  });
  const T alpha = job.alpha.value;
  const T beta = job.beta.value;
  const bool adds = beta != 0;
  const T* diagonal = sweep.a.base + rows.begin * (step + 1);
  T* y = &job.y[rows.begin];
  const Index y_step = job.y.step;
  const auto take = [&](Index j, bool is_inside) RIDGE_LAMBDA {
    T sum = 0;
    for_each<kTerms>([&](int t) RIDGE_LAMBDA {
      if (is_inside || exists(j + t)) sum = plus_product(sum, diagonal[offsets[t]], window[t]);
      // Before y is written, which may be x.
      window[t] = t + 1 < kTerms                    ? window[t + 1]
                  : is_inside || exists(j + kTerms) ? x[j + kTerms]
                                                    : 0;
    });
    *y = adds ? plus_product(beta * *y, alpha, sum) : alpha * sum;
    diagonal += step + 1;
    y += y_step;
  };
  const Index end = rows.end + lowest;
  const Index inside_end = std::min(end, size - kTerms);
  for (Index j = rows.begin + lowest; j < end; ++j) {
    if (j >= 0) {
      for (; j < inside_end; ++j) take(j, true);
      if (j == end) break;
    }
    take(j, false);
  }
}

template <class T>
void multiply(const VectorProduct<T>& job, Range rows) {
  const Band& a = job.sweep.a;
  const Pass pass = job.sweep.pass;
  const Index before = (pass != Pass::across ? a.below : 0) + (pass != Pass::down ? a.above : 0);
  const Index after = pass == Pass::both ? before : a.above + a.below - before;
  const Index lowest = -before;
  const Index terms = std::min(after, job.sweep.inputs() - 1) - lowest + 1;
  // With no terms at all, one that lies outside the matrix will do.
  with_constant<1, ElementKernels<T>::kMostDiagonals>(terms, [&](auto count) RIDGE_LAMBDA {
    multiply_rows<T, count>(job, rows, terms > 0 ? lowest : job.sweep.inputs());
  });
}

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
  for (Index i = 0; i < order; ++i) take(i);
}

template <class T>
void solve(const VectorSolve<T>& job) {
  const Band& a = job.sweep.a;
  with_constant<0, ElementKernels<T>::kMostDiagonals - 1>(
      std::min(a.above + a.below, a.cols - 1),
      [&](auto width) RIDGE_LAMBDA { substitute<T, width>(job); });
}

template <class T>
constexpr ElementKernels<T> make_table() {
  ElementKernels<T> table{
      nullptr,
      solve<T>,
      {kSquares<T, Pass::down>, kSquares<T, Pass::across>, kSquares<T, Pass::both>}};
  if constexpr (!kComplex<T>) table.multiply_diagonals = multiply<T>;
  return table;
}
template <class T>
constexpr ElementKernels<T> kTable = make_table<T>();

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
