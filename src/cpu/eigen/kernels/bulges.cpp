// QR sweeps on a Hessenberg matrix: bulges of two shifts each, moved by reflectors of order 3.
#include "cpu/eigen/kernels.h"
#include "cpu/lapack/kernels/column.h"

RIDGE_BEGIN_KERNELS

// Overwrites x with (beta, 0, 0).
template <class T>
RIDGE_INLINE Bulge<T> reflector_of(T* x, Index order) {
  T v[] = {x[1], order == 3 ? x[2] : T{0}};
  x[1] = x[order - 1] = 0;
  if (Reflector<T>::is_modest(v[0]) && Reflector<T>::is_modest(v[1])) [[likely]] {
    const Real<T> squares =
        std::real(times(v[0], conjugate_if(true, v[0])) + times(v[1], conjugate_if(true, v[1])));
    if (Reflector<T>::is_safe(x[0], squares)) [[likely]] {
      const auto reflector = Reflector<T>::of(x[0], squares);
      x[0] = reflector.beta;
      return {reflector.tau, times(v[0], reflector.scale), times(v[1], reflector.scale)};
    }
  }
  T copy[] = {v[0], v[1]};
  const T tau = make_reflector<T>(x[0], 2, {copy, 1});
  return {tau, copy[0], copy[1]};
}

// Each of `count` lines, which are `across` apart, loses (x0 + a x1 + b x2) times (t, u, v).
template <class T, int kOrder>
RIDGE_INLINE void reflect_lines(T* at, Index along, Index across, Index count, T a, T b, T t, T u,
                                T v) {
  for (; count > 0; --count, at += across) {
    const T x0 = at[0], x1 = at[along], x2 = kOrder == 3 ? at[2 * along] : T{0};
    const T sum =
        kOrder == 3 ? plus_product(plus_product(x0, a, x1), b, x2) : plus_product(x0, a, x1);
    at[0] = plus_product(x0, -t, sum), at[along] = plus_product(x1, -u, sum);
    if constexpr (kOrder == 3) at[2 * along] = plus_product(x2, -v, sum);
  }
}

// The rows from `at`, in `count` columns.
template <class T, int kOrder>
RIDGE_INLINE void reflect_left(const Bulge<T>& h, T* at, Index step, Index count) {
  const T t = conjugate_if(true, h.tau);
  reflect_lines<T, kOrder>(at, 1, step, count, conjugate_if(true, h.second),
                           conjugate_if(true, h.third), t, times(t, h.second), times(t, h.third));
}

// The columns from `at`, in `count` rows.
template <class T, int kOrder>
RIDGE_INLINE void reflect_right(const Bulge<T>& h, T* at, Index step, Index count) {
  using By = Multiplier<T>;
  const T u = times(h.tau, conjugate_if(true, h.second)),
          v = times(h.tau, conjugate_if(true, h.third));
  const By a = By::of(h.second), b = By::of(h.third),
           by[] = {By::of(-h.tau), By::of(-u), By::of(-v)};
  const auto visit = [&](auto mask) RIDGE_LAMBDA {
    Vec<T> x[3] = {};
    RIDGE_UNROLL
    for (int j = 0; j < kOrder; ++j) x[j] = load_or_zero(at + j * step, mask);
    const Vec<T> sum =
        kOrder == 3 ? b.times_plus(x[2], a.times_plus(x[1], x[0])) : a.times_plus(x[1], x[0]);
    RIDGE_UNROLL
    for (int j = 0; j < kOrder; ++j) store(at + j * step, by[j].times_plus(sum, x[j]), mask);
  };
  for (; count >= kLanes<T>; count -= kLanes<T>, at += kLanes<T>) visit(Whole{});
  if (kMasksAreFree && count > 3) return visit(first<T>(count));
  reflect_lines<T, kOrder>(at, step, 1, count, h.second, h.third, h.tau, u, v);
}

// The reflector of rows and columns k to k + 2, or to the end. It meets these rows of H, its
// columns up to `right`, and the columns from `z`.
template <class T>
RIDGE_INLINE void reflect(const Bulge<T>& bulge, Index order, const Block<T>& h, Index k,
                          Range rows, Index right, T* z, Index z_step, Index z_rows) {
  with_constant<2, 3>(order, [&](auto size) RIDGE_LAMBDA {
    reflect_left<T, size>(bulge, h.at(k, k), h.step, right - k);
    reflect_right<T, size>(bulge, z, z_step, z_rows);
    reflect_right<T, size>(bulge, h.at(rows.begin, k), h.step, rows.size());
  });
}

// The first column of (H - s)(H - t) from row k, scaled. For a real H the shifts are real or
// conjugate.
template <class T>
RIDGE_INLINE Bulge<T> first_reflector(const Block<T>& h, Index k, Index order,
                                      std::complex<Real<T>> s, std::complex<Real<T>> t) {
  using Complex = std::complex<Real<T>>;
  const auto own = [](Complex z) RIDGE_LAMBDA { return number<T>(z.real(), z.imag()); };
  const Complex to_t = Complex(h(k, k)) - t;
  const Real<T> size = std::abs(to_t.real()) + std::abs(to_t.imag()) + largest_part(h(k + 1, k));
  if (size == 0) return {};
  const T below = h(k + 1, k) / size;
  T x[] = {own(times(Complex(h(k, k)) - s, to_t / size)) + times(h(k, k + 1), below),
           times(below, h(k, k) + h(k + 1, k + 1) - own(s + t)),
           order == 3 ? times(below, h(k + 2, k + 1)) : T{0}};
  return reflector_of(x, order);
}

// Bulges are two rows apart (Karlsson, Kressner and Lang, 2014). So each leaves the row below it
// until the bulge ahead has moved on.
template <class T>
void chase(const Chase<T>& job) {
  const Block<T> h{job.h.data, job.h.rows, job.h.cols, job.h.step};
  const Index top = job.active.begin, end = job.active.end, begin = job.window.begin,
              right = job.window.end;
  for (Index step = job.steps.begin; step < job.steps.end; ++step) {
    const Index reach = std::min(step + 2 * job.count + 1, right) - begin;
    for (Index m = job.count - 1; m >= 0; --m) {
      const Index k = step + 2 * m, order = std::min<Index>(3, end - k);
      if (k < top || order < 2) continue;
      Bulge<T>& bulge = job.bulges[m];
      if (k == top) {
        bulge = first_reflector(h, k, order, job.shifts[2 * m], job.shifts[2 * m + 1]);
      } else {
        if (order == 3) {
          h(k + 2, k - 1) = h(k + 2, k) = 0;
          reflect_right<T, 3>(bulge, h.at(k + 2, k - 1), h.step, 1);
        }
        bulge = reflector_of(h.at(k, k - 1), order);
      }
      const Index first = std::max<Index>(job.steps.begin + 2 * m - begin, 0) & -kLanes<T>;
      reflect(bulge, order, h, k, {begin, k + order}, right, job.u.at(first, k - begin), job.u.step,
              round_up(reach - first, kLanes<T>));
    }
  }
}

// Francis's double shifts, with LAPACK's exceptional ones.
template <class R>
Index iterate(const Block<R>& given, Range active, bool is_whole, const Block<R>& z) {
  const Block<R> h{given.data, given.rows, given.cols, given.step};
  for (Index j = active.begin; j + 2 < active.end; ++j)
    h(j + 2, j) = h(std::min(j + 3, active.end - 1), j) = 0;
  const Index most_steps = 30 * std::max<Index>(10, active.size());
  for (Index last = active.end - 1, steps = 0; last > active.begin;) {
    Index top = last;
    while (top > active.begin && !is_negligible(h, top, active)) --top;
    if (top > active.begin) h(top, top - 1) = 0;
    if (last - top < 2) {
      last = top - 1, steps = 0;
      continue;
    }
    if (++steps > most_steps) return last + 1;
    R a = h(last - 1, last - 1), b = h(last - 1, last), c = h(last, last - 1), d = h(last, last);
    if (steps % 10 == 0) {
      const bool is_at_bottom = steps % 20 == 0;
      c = is_at_bottom ? std::abs(c) + std::abs(h(last - 1, last - 2))
                       : std::abs(h(top + 1, top)) + std::abs(h(top + 2, top + 1));
      a = d = R{0.75} * c + (is_at_bottom ? d : h(top, top)), b = R{-0.4375} * c;
    }
    const R size = std::abs(a) + std::abs(b) + std::abs(c) + std::abs(d),
            half = (a / size - d / size) / 2;
    const R discriminant = half * half + b / size * (c / size),
            root = std::sqrt(std::abs(discriminant));
    // Of two real shifts, the one nearer the corner is used twice.
    const std::complex<R> shift = discriminant < 0 ? std::complex<R>(a / 2 + d / 2, root * size)
                                                   : d + (half - std::copysign(root, half)) * size;
    for (Index k = top; k < last; ++k) {
      const Index order = std::min<Index>(3, last + 1 - k);
      const Bulge<R> bulge = k == top ? first_reflector(h, k, order, shift, std::conj(shift))
                                      : reflector_of(h.at(k, k - 1), order);
      reflect(bulge, order, h, k, {is_whole ? 0 : top, std::min(k + 3, last) + 1},
              is_whole ? h.cols : last + 1, z.data + k * z.step, z.step, z.rows);
    }
  }
  return 0;
}

template <class T>
constexpr BulgeKernels<T> kTable = {chase<T>, iterate<Real<T>>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
