// Reductions to tridiagonal and bidiagonal form. Each step passes over the matrix once: it makes
// the update that the step before has left, and takes its own products while the elements are at
// hand.
#include "cpu/eigen/kernels.h"
#include "cpu/lapack/kernels/column.h"

RIDGE_BEGIN_KERNELS

// y = A v, after A -= p q^H + q p^H. The squares on the diagonal are stored whole, so nothing is
// masked.
template <class T>
RIDGE_INLINE void symmetric_pass(const Block<T>& a, Index from, const T* p, const T* q, const T* v,
                                 T* y, T* dots) {
  using V = Vec<T>;
  using By = Multiplier<T>;
  constexpr int kCols = std::min(kRegisters / 8 / kParts<T>, kLanes<T>);
  const Index step = a.step, n = a.cols;
  for (Index j = from & -kCols; j < n; j += kCols) {
    By by_p[kCols], by_q[kCols], by_v[kCols];
    Dot<T> sums[kCols];
    RIDGE_UNROLL
    for (int c = 0; c < kCols; ++c) {
      by_p[c] = By::of(-conjugate_if(true, q[j + c])),
      by_q[c] = By::of(-conjugate_if(true, p[j + c])), by_v[c] = By::of(v[j + c]);
    }
    T* const column = a.at(0, j);
    const auto visit = [&](Index i, bool is_below) RIDGE_LAMBDA {
      const V own_p = in_register(load(p + i)), own_q = in_register(load(q + i)),
              own_v = in_register(load(v + i));
      V own_y = load(y + i), elements[kCols];
      RIDGE_UNROLL
      for (int c = 0; c < kCols; ++c)
        elements[c] =
            by_q[c].times_plus(own_q, by_p[c].times_plus(own_p, load(column + i + c * step)));
      RIDGE_UNROLL
      for (int c = 0; c < kCols; ++c) {
        store(column + i + c * step, elements[c]);
        sums[c].add(elements[c], own_v);
        own_y = by_v[c].times_plus(elements[c], own_y);
      }
      if (is_below) store(y + i, own_y);
    };
    const Index top = j & -kLanes<T>;
    visit(top, false);
    for (Index i = top + kLanes<T>; i < n; i += kLanes<T>) visit(i, true);
    RIDGE_UNROLL
    for (int c = 0; c < kCols; ++c) dots[j + c] = sums[c].total();
  }
}

template <class T>
void tridiagonalise(const Block<T>& given, Real<T>* d, Real<T>* e, T* tau) {
  using V = Vec<T>;
  using By = Multiplier<T>;
  const Block<T> a{given.data, given.rows, given.cols, given.step};
  const Index n = a.cols, room = round_up(n, 4);
  T *p = a.at(0, room), *q = a.at(0, room + 1), *v = a.at(0, room + 2), *y = a.at(0, room + 3);
  T* const dots = a.at(0, room + 4);
  for (Index k = 0; k < n; ++k) {
    // Rows up to k count as zero from now on.
    const Index top = k & -kLanes<T>;
    const auto for_each_row = [&](Index first_wanted, const auto& visit) RIDGE_LAMBDA {
      for (Index i = top; i < n; i += kLanes<T>) {
        i < first_wanted ? visit(i, ~between<T>(0, first_wanted - i)) : visit(i, Whole{});
      }
    };
    T* const column = a.at(0, k);
    const By by_p = By::of(-conjugate_if(true, q[k])), by_q = By::of(-conjugate_if(true, p[k]));
    V squares{};
    for_each_row(k + 2, [&](Index i, auto wanted) RIDGE_LAMBDA {
      const V x = by_q.times_plus(load(q + i), by_p.times_plus(load(p + i), load(column + i)));
      store(column + i, x);
      squares = mul_add(select(wanted, x, V{}), select(wanted, x, V{}), squares);
    });
    d[k] = std::real(column[k]);
    if (k + 1 == n) return;
    T scale = 1;
    if (const Real<T> sum = sum_across(squares)[0]; Reflector<T>::is_safe(column[k + 1], sum))
        [[likely]] {
      const auto reflector = Reflector<T>::of(column[k + 1], sum);
      e[k] = reflector.beta, tau[k] = reflector.tau, scale = reflector.scale;
    } else {
      tau[k] = make_reflector<T>(column[k + 1], n - k - 2, {column + k + 2, 1});
      e[k] = std::real(column[k + 1]);
    }
    const By by_scale = By::of(scale), by_tau = By::of(tau[k]);
    for_each_row(k + 2, [&](Index i, auto wanted) RIDGE_LAMBDA {
      V own = by_scale.times(select(wanted, load(column + i), V{}));
      if constexpr (!std::same_as<decltype(wanted), Whole>) {
        own = select(between<T>(k + 1 - i, k + 2 - i), alternate<V>(1, kComplex<T> ? 0 : 1), own);
      }
      store(v + i, own), store(y + i, V{});
    });
    symmetric_pass(a, k + 1, p, q, v, y, dots);

    Dot<T> dot;
    for_each_row(k + 1, [&](Index i, auto wanted) RIDGE_LAMBDA {
      const V own = by_tau.times(select(wanted, load(y + i) + load(dots + i), V{}));
      store(y + i, own), store(column + i, load(v + i));
      dot.add(own, load(v + i));
    });
    const By by_half = By::of(times(tau[k], dot.total()) * Real<T>{-0.5});
    for (Index i = top; i < n; i += kLanes<T>)
      store(y + i, by_half.times_plus(load(v + i), load(y + i)));
    std::swap(p, v), std::swap(q, y);
  }
}

template <class T, int kCols>
RIDGE_INLINE void bidiagonal_group(const BidiagonalPass<T>& job, Index j) {
  using V = Vec<T>;
  using By = Multiplier<T>;
  const Index step = job.a.step, rows = job.a.rows;
  const T *const p = job.p, *const q = job.q, *const v = job.v;
  T *const column = job.a.at(0, j), *const sums = job.sums;
  // The part of a vector comes first, so that the others stay where they are as the rows grow
  // fewer.
  const auto for_each_row = [&](const auto& visit) RIDGE_LAMBDA {
    const Index spare = rows % kLanes<T>;
    if (spare != 0) visit(spare - kLanes<T>, first<T>(kLanes<T>) & ~first<T>(kLanes<T> - spare));
    for (Index i = spare; i < rows; i += kLanes<T>) visit(i, Whole{});
  };
  By by_p[kCols], by_q[kCols];
  Dot<T> dots[kCols];
  RIDGE_UNROLL
  for (int c = 0; c < kCols; ++c)
    by_p[c] = By::of(-job.p_factors[j + c]), by_q[c] = By::of(-job.q_factors[j + c]);
  for_each_row([&](Index i, auto mask) RIDGE_LAMBDA {
    const V own_p = in_register(load_or_zero(p + i, mask)),
            own_q = in_register(load_or_zero(q + i, mask)),
            own_v = in_register(load_or_zero(v + i, mask));
    RIDGE_UNROLL
    for (int c = 0; c < kCols; ++c) {
      T* const at = column + i + c * step;
      const V element =
          by_q[c].times_plus(own_q, by_p[c].times_plus(own_p, load_or_zero(at, mask)));
      store_run(at, element, mask);
      dots[c].add(own_v, element);
    }
  });
  By by_row[kCols];
  RIDGE_UNROLL
  for (int c = 0; c < kCols; ++c) {
    const T y = times(job.factor, dots[c].total()), own = column[c * step] - y;
    job.p_factors[j + c] = y, job.q_factors[j + c] = own;
    by_p[c] = By::of(-y), by_row[c] = By::of(conjugate_if(true, own));
  }
  // The reflection is made here too, but not stored: to correct the sums for it later would cancel.
  // There is room before them.
  for_each_row([&](Index i, auto mask) RIDGE_LAMBDA {
    V sum = load(sums + i);
    const V own_v = in_register(load_or_zero(v + i, mask));
    RIDGE_UNROLL
    for (int c = 0; c < kCols; ++c) {
      sum = by_row[c].times_plus(
          by_p[c].times_plus(own_v, load_or_zero(column + i + c * step, mask)), sum);
      if (c % 2 == 0) prefetch_to_l2(column + i + (kCols + c + (i / kLanes<T> & 1)) * step);
    }
    store(sums + i, sum);
  });
}

template <class T>
void bidiagonal_pass(const BidiagonalPass<T>& job) {
  constexpr int kCols = 4 / kParts<T>;
  Index j = 0;
  for (; j + kCols <= job.a.cols; j += kCols) bidiagonal_group<T, kCols>(job, j);
  for (; j < job.a.cols; ++j) bidiagonal_group<T, 1>(job, j);
}

template <class T>
Real<T> largest(const T* x, Index n, Real<T> scale) {
  using V = Vec<T>;
  V best[2] = {};
  BitsOf<V> is_nan{};
  const auto see = [&](V v, int chain) RIDGE_LAMBDA {
    is_nan |= v != v;  // NOLINT(misc-redundant-expression): not for NaN.
    v = absolute(v) * scale;
    if constexpr (kComplex<T>) v *= v, v += swapped(v);
    best[chain] = greater(v, best[chain]);
  };
  Index i = 0;
  for (; i + 2 * kLanes<T> <= n; i += 2 * kLanes<T>)
    see(load(x + i), 0), see(load(x + i + kLanes<T>), 1);
  for (; i < n; i += kLanes<T>) see(load_or_zero(x + i, between<T>(0, n - i)), 0);
  const V most =
      across(greater(best[0], best[1]), [](V a, V b) RIDGE_LAMBDA { return greater(a, b); });
  return as<V>(as<BitsOf<V>>(most) |
               across(is_nan, [](auto a, auto b) RIDGE_LAMBDA { return a | b; }))[0];
}

template <class T>
constexpr ReductionKernels<T> kTable = {tridiagonalise<T>, bidiagonal_pass<T>, largest<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
