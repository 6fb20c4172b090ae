#include "cpu/level1/run.h"

#include <cstring>

#include "cpu/level1/cells.h"
#include "job/rotation.h"

namespace ridge::cpu {

template <class S, class T>
void run(const Backend& on, const Map<S, T>& job) {
  const auto* table = &kernels<MapKernels<T>>();
  const Formula formula = job.formula;
  const T alpha = job.alpha.value, beta = job.beta.value;
  if (formula < Formula::combine) {
    const auto kernel = formula == Formula::copy    ? table->copy
                        : formula == Formula::add   ? table->by_any.axpy
                        : formula == Formula::scale ? table->by_any.scale
                                                    : table->by_real.scale;
    return for_each_run(on, job, [=](Index n, Strided<T> x, Strided<T> y) {
      run_kernel<T>(kernel, n, alpha, x.read_only(), 0, y);
    });
  }
  // h11, h12, h21 and h22.
  const auto given = [&](int i) { return std::real(job.param[i].value); };
  const Real<T> c = std::real(alpha), s = std::real(beta);
  const auto h = formula == Formula::rotate ? std::array{c, s, -s, c}
                                            : std::array{given(1), given(3), given(2), given(4)};
  for_each_run(on, job, [=](Index n, Strided<T> x, Strided<T> y) {
    if (formula == Formula::combine) return combine(n, alpha, x.read_only(), beta, y);
    if (formula == Formula::swap) return table->swap(n, x.first, x.step, y.first, y.step);
    table->transform(n, x.first, x.step, y.first, y.step, h[0], h[1], h[2], h[3]);
  });
}

template <class R>
R root_of(double total) {
  return static_cast<R>(std::sqrt(total));
}
template float root_of(double);
template double root_of(double);

template <class S, class T>
void run(const Backend& on, const Reduction<S, T>& job) {
  using R = Real<T>;
  const auto* table = &kernels<ReduceKernels<T>>();
  const Strided<const T> x = job.x, y = job.y;
  const auto store = [&](auto result) { std::memcpy(job.result, &result, sizeof result); };
  const auto sum = [&]<class Wide = double>(auto part) {
    return job.size > 0 ? reduce_chunks<Wide>(on, job, std::plus(), part) : decltype(part(0, 0)){};
  };
  if (job.measure == Measure::dot) {
    // x conj(y) is conj(conj(x) y).
    const auto part = [=](Index i, Index n) {
      const bool differ = x.conjugated != y.conjugated;
      return received(table->dot(n, x.at(i), x.step, y.at(i), y.step, differ));
    };
    store(conjugate_if(y.conjugated && job.size > 0, sum.template operator()<Total<T>>(part)));
  } else if (job.measure == Measure::dot_in_double) {
    if constexpr (std::same_as<T, float>) {
      store(sum([=](Index i, Index n) {
        return table->dot_in_double(n, x.at(i), x.step, y.at(i), y.step);
      }));
    }
  } else if (job.measure == Measure::magnitudes) {
    store(sum([=](Index i, Index n) { return table->magnitudes(n, x.at(i), x.step); }));
  } else if (job.measure == Measure::norm) {
    // One pass does for ordinary numbers. If the squares were too large or too small to trust, a
    // second scales them by a power of two.
    constexpr R kUp = sizeof(R) == 4 ? 0x1p90 : 0x1p600,
                kDown = sizeof(R) == 4 ? 0x1p-75 : 0x1p-600;
    const double total = sum([=](Index i, Index n) { return table->squares(n, x.at(i), x.step); });
    if (table->is_in_range(total)) return store(root_of<R>(total));
    const R by = total < 1 ? kUp : kDown;
    const auto scaled = [=](Index i, Index n) {
      return table->scaled_squares(n, x.at(i), x.step, by);
    };
    store(static_cast<R>(std::sqrt(sum(scaled)) / by));
  } else if (job.size == 0 || wins_at_once(x[0])) {
    store(Index{job.size == 0 ? -1 : 0});
  } else {
    const auto better = [](Extreme best, Extreme next) {
      return next.key > best.key ? next : best;
    };
    const auto search = [=, kernel = table->extreme[job.measure == Measure::largest]](Index i,
                                                                                      Index n) {
      const Extreme found = kernel(n, x.at(i), x.step);
      return Extreme{found.key, found.index + i};
    };
    store(reduce_chunks<Extreme>(on, job, better, search).index);
  }
}

// long double holds the square of any double, so nothing needs scaling.
template <class T>
void run(const Backend&, const MakeRotation<T>& job) {
  using R = Real<T>;
  const T a = *job.a, b = *job.b;
  R c = 1;
  T s = 0, r = a;
  if constexpr (kComplex<T>) {
    using Long = std::complex<long double>;
    const auto square = [](Long z) { return z.real() * z.real() + z.imag() * z.imag(); };
    if (b != T{0}) {
      const long double length = std::sqrt(square(a) + square(b)), size = std::sqrt(square(a));
      const Long direction = a == T{0} ? Long{1} : Long(a) / size;
      c = static_cast<R>(size / length);
      s = T(times(direction, std::conj(Long(b))) / length);
      r = T(direction * length);
    }
  } else {
    const long double x = a, y = b;
    if (b != 0 && a == 0) c = 0, s = 1, r = b;
    if (b != 0 && a != 0) {
      const long double length =
          std::copysign(std::sqrt(x * x + y * y), std::abs(a) > std::abs(b) ? x : y);
      c = static_cast<R>(x / length), s = static_cast<R>(y / length), r = static_cast<R>(length);
    }
    *job.b = rotation_code(a, b, c, s);
  }
  *job.a = r;
  *static_cast<R*>(job.c) = c;
  *job.s = s;
}

template <class T>
void run(const Backend&, const MakeModifiedRotation<T>& job) {
  std::ranges::copy(modified_rotation(*job.d1, *job.d2, *job.x, *job.y), job.param);
}

#define RIDGE_INSTANTIATE(T)                              \
  template void run(const Backend&, const Map<T>&);       \
  template void run(const Backend&, const Reduction<T>&); \
  template void run(const Backend&, const MakeRotation<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)
template void run(const Backend&, const MakeModifiedRotation<float>&);
template void run(const Backend&, const MakeModifiedRotation<double>&);

}  // namespace ridge::cpu
