// The tiniest factorisations and solves, fully unrolled.
#include "cpu/lapack/kernels/column.h"

RIDGE_BEGIN_KERNELS

// In registers. A branch that is mispredicted costs less than a swap through memory.
template <class T, int kOrder>
Index factor_lu(T* data, Index step, const Pivots& given) {
  const Pivots pivots{given.data, given.is_wide, given.origin};
  const auto size_of = [](T x) RIDGE_LAMBDA {
    return kComplex<T> ? std::abs(std::real(x)) + std::abs(std::imag(x)) : std::abs(std::real(x));
  };
  T a[kOrder][kOrder];
  RIDGE_UNROLL
  for (int j = 0; j < kOrder; ++j) {
    RIDGE_UNROLL
    for (int i = 0; i < kOrder; ++i) a[j][i] = data[i + j * step];
  }
  Index bad = 0;
  int rows[kOrder];
  unrolled<kOrder>([&](auto k) RIDGE_LAMBDA {
    T(&column)[kOrder] = a[k];
    int row = k;
    Real<T> best = size_of(column[k]);
    RIDGE_UNROLL
    for (int i = k + 1; i < kOrder; ++i) {
      if (size_of(column[i]) > best) row = i, best = size_of(column[i]);
    }
    rows[k] = row;
    RIDGE_UNROLL
    for (int i = k + 1; i < kOrder; ++i) {
      if (i != row) continue;
      RIDGE_UNROLL
      for (int j = 0; j < kOrder; ++j) std::swap(a[j][k], a[j][i]);
    }
    T pivot = column[k];
    if (RIDGE_RARELY(k + 1 < kOrder ? !has_safe_reciprocal(pivot) : best == 0)) {
      if (pivot == T{0}) bad = bad != 0 ? bad : k + 1, pivot = 1;
      const Real<T> scale = safe_scale(pivot);
      pivot *= scale;
      RIDGE_UNROLL
      for (int i = k + 1; i < kOrder; ++i) column[i] *= scale;
    }
    RIDGE_UNROLL
    for (int i = k + 1; i < kOrder; ++i) {
      column[i] = times(column[i], reciprocal(pivot));
      RIDGE_UNROLL
      for (int j = k + 1; j < kOrder; ++j) a[j][i] -= times(column[i], a[j][k]);
    }
    RIDGE_UNROLL
    for (int j = 0; j < kOrder; ++j) data[k + j * step] = a[j][k];
    return true;
  });
  RIDGE_UNROLL
  for (int k = 0; k < kOrder; ++k) pivots.set(k, rows[k]);
  return bad;
}

// The loops are short, and their chains are what takes the time.
template <class T, int kRows>
void factor_qr(const Block<T>& a, T* tau) {
  const Index step = a.step, cols = a.cols;
  T* column = a.data;
  unrolled<kRows>([&](auto k) RIDGE_LAMBDA {
    T v[kRows];
    Real<T> squares = 0;
    bool are_modest = k + 1 < kRows ||
                      (kComplex<T> && std::imag(column[k]) != 0 && has_safe_reciprocal(column[k]));
    RIDGE_UNROLL
    for (int i = k + 1; i < kRows; ++i) are_modest &= Reflector<T>::is_modest(column[i]);
    RIDGE_UNROLL
    for (int i = k + 1; i < kRows && are_modest; ++i)
      squares += std::real(times(column[i], conjugate_if(true, column[i])));
    if (are_modest && Reflector<T>::is_safe(column[k], k + 1 < kRows ? squares : 1)) [[likely]] {
      const auto reflector = Reflector<T>::of(column[k], squares);
      column[k] = reflector.beta, tau[k] = reflector.tau;
      RIDGE_UNROLL
      for (int i = k + 1; i < kRows; ++i) column[i] = v[i] = times(column[i], reflector.scale);
    } else {
      tau[k] = kComplex<T> || k + 1 < kRows
                   ? make_reflector<T>(column[k], kRows - k - 1, {column + k + 1, 1})
                   : T{0};
      RIDGE_UNROLL
      for (int i = k + 1; i < kRows; ++i) v[i] = column[i];
    }
    const T by = conjugate_if(true, tau[k]);
    T* other = column += step;
    for (Index j = k + 1; j < cols; ++j, other += step) {
      T sums[2] = {other[k], 0};
      RIDGE_UNROLL
      for (int i = k + 1; i < kRows; ++i)
        sums[(i - k) % 2] += times(conjugate_if(true, v[i]), other[i]);
      const T w = times(by, sums[0] + sums[1]);
      other[k] -= w;
      RIDGE_UNROLL
      for (int i = k + 1; i < kRows; ++i) other[i] = plus_product(other[i], -v[i], w);
    }
    return k + 1 < cols;
  });
}

template <class T, int kOrder>
Index factor_cholesky(T* a, Index row_step, Index col_step) {
  return factor_elements<T, kOrder>(
      [&](int i, int j) RIDGE_LAMBDA { return a[i * row_step + j * col_step]; },
      [&](int i, int j, T value) RIDGE_LAMBDA { a[i * row_step + j * col_step] = value; },
      [](int, Real<T>) RIDGE_LAMBDA {});
}

// With a conjugated triangle it solves for the conjugate of x.
template <class T, int kOrder, bool kIsLower>
RIDGE_INLINE void substitute(const typename Substitution<T>::Triangle& a, T (&x)[kOrder]) {
  const Index row_step = a.row_step, col_step = a.col_step;
  const bool is_unit = a.is_unit, is_conjugated = a.is_conjugated;
  const auto conjugate = [&]() RIDGE_LAMBDA {
    RIDGE_UNROLL
    for (int i = 0; i < kOrder; ++i) x[i] = conjugate_if(is_conjugated, x[i]);
  };
  conjugate();
  const T* diagonal = a.data + (kIsLower ? 0 : (kOrder - 1) * (row_step + col_step));
  constexpr int kWay = kIsLower ? 1 : -1;
  RIDGE_UNROLL
  for (int done = 0; done < kOrder; ++done, diagonal += kWay * (row_step + col_step)) {
    const int k = kIsLower ? done : kOrder - 1 - done;
    if (!is_unit) x[k] = divide(x[k], *diagonal);
    const T* at = diagonal;
    RIDGE_UNROLL
    for (int i = k + kWay; i >= 0 && i < kOrder; i += kWay) {
      at = stepped(at, kWay * row_step);
      x[i] = plus_product(x[i], -*at, x[k]);
    }
  }
  conjugate();
}

template <class T, int kOrder>
void solve(const Substitution<T>& job, const Block<T>& b) {
  const auto place = [](std::uint64_t places, int i) RIDGE_LAMBDA { return places >> 4 * i & 15; };
  const std::uint64_t from = job.from, to = job.to;
  const Index step = b.step;
  T* column = b.data;
  for (Index left = b.cols; left > 0; --left, column += step) {
    T x[kOrder];
    RIDGE_UNROLL
    for (int i = 0; i < kOrder; ++i) x[i] = column[place(from, i)];
    if (job.lower.data != nullptr) substitute<T, kOrder, true>(job.lower, x);
    if (job.upper.data != nullptr) substitute<T, kOrder, false>(job.upper, x);
    RIDGE_UNROLL
    for (int i = 0; i < kOrder; ++i) column[place(to, i)] = x[i];
  }
}

// Entry i is entry(the constant i + 1).
template <int kCount, class Entry>
constexpr auto by_order(Entry entry) {
  return [&]<int... kLess>(std::integer_sequence<int, kLess...>) {
    return std::array{entry(std::integral_constant<int, kLess + 1>())...};
  }
  (std::make_integer_sequence<int, kCount>());
}
template <class T>
constexpr TinyKernels<T> kTable = {
    by_order<TinyKernels<T>::kLargestLu>([](auto order) { return &factor_lu<T, order>; }),
    by_order<TinyKernels<T>::kLargest>([](auto order) { return &factor_qr<T, order>; }),
    by_order<TinyKernels<T>::kLargestCholesky>(
        [](auto order) { return &factor_cholesky<T, order>; }),
    by_order<TinyKernels<T>::kLargestSolve>([](auto order) { return &solve<T, order>; })};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
