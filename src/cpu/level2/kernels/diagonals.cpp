// Products with a narrow band, a row at a time. Vectors that ran down its columns would stay nearly
// empty.
#include "cpu/level2/kernels.h"
#include "cpu/simd/simd.h"
#include "cpu/simd/unroll.h"

RIDGE_BEGIN_KERNELS

// A real one stays a scalar, whose multiply-add can do its own load.
template <class T>
RIDGE_INLINE auto entry_at(const T* address) {
  if constexpr (kComplex<T>) {
    return load_piece<sizeof(T)>(address);
  } else {
    return *address;
  }
}
template <class T>
using Entry = decltype(entry_at<T>(nullptr));

// A sum for each part of the matrix's elements.
template <class T>
struct RowSum {
  Entry<T> parts[2] = {};

  RIDGE_INLINE void add(const T* a, Entry<T> x, bool is_real) {
    if constexpr (kComplex<T>) {
      parts[0] = mul_add(x, splat<Entry<T>>(a->real()), parts[0]);
      if (!is_real) parts[1] = mul_add(x, splat<Entry<T>>(a->imag()), parts[1]);
    } else {
      parts[0] = plus_product(parts[0], *a, x);
    }
  }
};

// alpha or beta. As in `combine`, a real one leaves the parts apart.
template <class T>
struct Factor {
  Multiplier<T, Piece<T>> by;
  bool is_real;

  RIDGE_INLINE Factor(T value, bool conjugates)
      : by(decltype(by)::of(value, conjugates)), is_real(std::imag(value) == 0) {}
  RIDGE_INLINE Entry<T> times(Entry<T> v) const {
    if constexpr (kComplex<T>) {
      return is_real ? v * by.straight : by.times(v);
    } else {
      return v * by.straight[0];
    }
  }
};

// Row i of the product has terms from column i - before to i + after. Those on the left of the
// diagonal and those on its right each lie along a stored row, or along a stored column.
template <class T, bool kBoth>
struct Rows {
  const T* diagonal;
  const T* x;
  T* y;
  Index onward, left_step, right_step, x_step, y_step;
  Index before, after;
  Piece<T> left_turn, right_turn;  // For the imaginary parts' sums, once they are swapped.
  Factor<T> alpha, beta;
  bool adds, is_hermitian;

  RIDGE_INLINE Rows(const VectorProduct<T>& job, Index first)
      : diagonal(job.sweep.a.base),
        x(job.x.first),
        y(job.y.first),
        onward(job.sweep.a.step + 1),
        x_step(job.x.step),
        y_step(job.y.step),
        alpha(job.alpha.value, job.x.conjugated),
        beta(job.beta.value, false),
        adds(job.beta.value != T{0}),
        is_hermitian(kBoth && job.sweep.conjugate_down != job.sweep.conjugate_across) {
    const Sweep<T>& sweep = job.sweep;
    const Columns<const T>& a = sweep.a;
    const bool is_down = kBoth ? a.above == 0 : sweep.pass == Pass::down;
    left_step = is_down ? a.step : 1;
    before = is_down ? a.below : a.above;
    after = kBoth ? before : a.above + a.below - before;
    // In place, a row must not need what an earlier one has overwritten. So they count from the
    // last.
    const bool reverses = !kBoth && x == y && before > 0;
    move(reverses ? a.rows - 1 - first : first);
    if (reverses) {
      onward = -onward, left_step = -left_step, x_step = -x_step, y_step = -y_step;
      std::swap(before, after);
    }
    right_step = kBoth ? onward - left_step : left_step;
    // A conj(x) is conj(conj(A) x).
    const bool conjugates =
        (is_down ? sweep.conjugate_down : sweep.conjugate_across) != job.x.conjugated;
    left_turn = conjugates ? alternate<Piece<T>>(1, -1) : alternate<Piece<T>>(-1, 1);
    right_turn = is_hermitian ? -left_turn : left_turn;
  }

  RIDGE_INLINE void move(Index rows) {
    diagonal += rows * onward, x += rows * x_step, y += rows * y_step;
  }

  template <bool kHasLeft>
  RIDGE_INLINE void finish(const RowSum<T>& left, const RowSum<T>& right) {
    Entry<T> sum = kHasLeft ? left.parts[0] + right.parts[0] : right.parts[0];
    if constexpr (kComplex<T>) {
      if (kHasLeft) sum = mul_add(swapped(left.parts[1]), left_turn, sum);
      sum = mul_add(swapped(right.parts[1]), right_turn, sum);
    }
    sum = alpha.times(sum);
    if (adds) sum += beta.times(entry_at(y));
    if constexpr (kComplex<T>) {
      store_piece<sizeof(T)>(y, sum);
    } else {
      *y = sum;
    }
    move(1);
  }

  // One row, with the terms from `lowest` to `highest` columns past the diagonal.
  RIDGE_INLINE void take(Index lowest, Index highest) {
    RowSum<T> left, right;
    const T* a = diagonal + lowest * left_step;
    const T* factor = x + lowest * x_step;
    const auto add = [&](RowSum<T>& sum, Index count, Index step, bool is_real) RIDGE_LAMBDA {
      for (; count > 0; --count, a += step, factor += x_step) {
        sum.add(a, entry_at(factor), is_real);
      }
    };
    if constexpr (kBoth) {
      add(left, -lowest, left_step, false);
      add(right, 1, right_step, is_hermitian);
    }
    add(right, kBoth ? highest : highest - lowest + 1, right_step, false);
    finish<kBoth>(left, right);
  }
};

// Rows that have all kTerms, whose elements of x slide through registers.
template <class T, bool kBoth, int kTerms>
__attribute__((noinline)) void take_whole(const VectorProduct<T>& job, Index first, Index count) {
  constexpr int kLeft = kBoth || (!kComplex<T> && kTerms > 3) ? kTerms / 2 : 0;
  Rows<T, kBoth> rows(job, first);
  rows.diagonal -= rows.before * rows.left_step;
  rows.x -= rows.before * rows.x_step;
  Entry<T> window[kTerms];
  RIDGE_UNROLL
  for (int t = 1; t < kTerms; ++t, rows.x += rows.x_step) window[t] = entry_at(rows.x);
  do {
    RowSum<T> left, right;
    const T* a = rows.diagonal;
    RIDGE_UNROLL
    for (int t = 0; t < kTerms; ++t) {
      window[t] = t + 1 < kTerms ? window[t + 1] : entry_at(rows.x);
      (t < kLeft ? left : right).add(a, window[t], t == kLeft && rows.is_hermitian);
      a = stepped(a, t < kLeft ? rows.left_step : rows.right_step);
    }
    rows.template finish<(kLeft > 0)>(left, right);
  } while (--count != 0);
}

template <class T, bool kBoth, int... kIndex>
constexpr auto all_wholes(std::integer_sequence<int, kIndex...>) {
  return std::array{take_whole<T, kBoth, (kIndex << kBoth) + 1>...};
}

template <class T, bool kBoth>
void multiply(const VectorProduct<T>& job, Range some) {
  constexpr int kMost = DiagonalKernels<T>::kMostTerms;
  static constexpr auto kWholes =
      all_wholes<T, kBoth>(std::make_integer_sequence<int, (kMost + kBoth) / (1 + kBoth)>());
  const Index size = job.sweep.inputs();
  Rows<T, kBoth> rows(job, some.begin);
  const Index reach = rows.before + rows.after;
  const Range whole =
      reach >= 0 && reach < kMost ? some.among({rows.before, size - rows.after}) : Range{};
  for (Index i = some.begin; i < some.end; ++i) {
    if (i == whole.begin && whole.size() > 0) {
      kWholes[reach >> kBoth](job, i, whole.size());
      if (whole.end == some.end) return;
      rows.move(whole.size());
      i = whole.end;
    }
    rows.take(-std::min(rows.before, i), std::min(rows.after, size - 1 - i));
  }
}

template <class T>
constexpr DiagonalKernels<T> kTable = {{multiply<T, false>, multiply<T, true>}};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
