#include "cpu/level1.h"

#include <ridge/level1.h>

#include <functional>

#include "ops/check.h"

namespace ridge {
namespace {

using cpu::gathered;
using cpu::kernels;
using cpu::MapKernels;
using cpu::ReduceKernels;
using cpu::strided;
using cuda::Formula;
using cuda::Measure;
using ops::dispatch;
using ops::for_gpu;
using ops::OnGpu;
using ops::value_of;

constexpr ops::Rules kRules{.zero_strides = true, .in_place = true};

template <class X>
ops::Check check_one(const char* name, const Vector<X>& x) {
  const ops::Check check(name, {{"x", x}}, kRules);
  check.memory({"x", x});
  return check;
}

template <class X, class Y>
ops::Check check_two(const char* name, const Vector<X>& x, const Vector<Y>& y) {
  const ops::Check check(name, {{"x", x}, {"y", y}}, kRules);
  check.size({"y", y}, x.size());
  return check;
}

template <class T>
ops::Check check_dot(const char* name, const Vector<const T>& x, const Vector<const T>& y) {
  const ops::Check check = check_two(name, x, y);
  check.memory({"x", x});
  check.memory({"y", y});
  return check;
}

template <class X, class T>
cuda::Map<ops::GpuType<T>> map_job(Formula formula, const Vector<X>& x, const Vector<T>& y,
                                   const detail::In<Factor<T>>& alpha = 0,
                                   const detail::In<Factor<T>>& beta = 0) {
  const auto [first, step, conjugated] = for_gpu(x);
  return {formula,    y.size(),       {const_cast<ops::GpuType<T>*>(first), step, conjugated},
          for_gpu(y), for_gpu(alpha), for_gpu(beta)};
}

template <class T>
void reduce_on_gpu(OnGpu gpu, Measure measure, const Vector<const T>& x, const Vector<const T>& y,
                   void* result, bool is_for_host) {
  gpu.run(cuda::Reduction<ops::GpuType<T>>{measure, x.size(), for_gpu(x), for_gpu(y), result,
                                           is_for_host});
}

// A reduction that returns its result. on_cpu() may assume that there are elements.
template <class Result, class T, class Checks, class Work>
RIDGE_INLINE Result measured(const Context& ctx, Measure measure, const Vector<const T>& x,
                             const Vector<const T>& y, const Checks& checks, const Work& on_cpu) {
  return dispatch(ctx, checks, [&x, &y, measure, on_cpu](auto on) RIDGE_LAMBDA -> Result {
    if (x.size() == 0) return std::same_as<Result, Index> ? -1 : 0;
    if constexpr (on.kGpu) {
      Result result{};
      reduce_on_gpu(on, measure, x, y, &result, true);
      return result;
    } else {
      return on_cpu();
    }
  });
}

// One that stores it in the device's memory. On the CPU, that is what `returned` gives.
template <class Result, class T, class Work>
void store_measure(const Context& ctx, const ops::Check& check, Measure measure,
                   const Vector<const T>& x, const Vector<const T>& y, Result* result,
                   const Work& returned) {
  check.pointer("result", result);
  if (cuda::Queue* queue = ops::queue_of(ctx)) {
    return reduce_on_gpu({queue}, measure, x, y, result, false);
  }
  *result = returned();
}

template <class T>
RIDGE_INLINE void update(const Context& ctx, typename MapKernels<T>::Update kernel, T alpha,
                         const Vector<const T>& x, const Vector<T>& y) {
  cpu::spread<T>(ctx, y.size(), y.stride() != 0,
                 [=, from = strided(x), to = strided(y)](Index i, Index count) RIDGE_LAMBDA {
                   cpu::run_kernel<T>(kernel, count, alpha, from.from(i), 0, to.from(i));
                 });
}

template <class T, class R>
RIDGE_INLINE void transform(const Context& ctx, const Vector<T>& x, const Vector<T>& y, R h11,
                            R h12, R h21, R h22) {
  cpu::spread<T>(ctx, x.size(), x.stride() != 0 && y.stride() != 0,
                 [=, a = strided(x), b = strided(y)](Index i, Index count) RIDGE_LAMBDA {
                   kernels<MapKernels<T>>().transform(count, &a[i], a.step, &b[i], b.step, h11, h12,
                                                      h21, h22);
                 });
}

// Conjugation changes no magnitude.
template <class T>
cpu::Strided<const T> unconjugated(const Vector<const T>& x) {
  return {strided(x).first, x.stride()};
}

template <class T>
RIDGE_INLINE double sum_of_squares(const Context& ctx, const Vector<const T>& x, Real<T> scale) {
  return cpu::reduce<T>(ctx, x.size(), x.stride() != 1, std::plus(),
                        [=, a = unconjugated(x)](Index i, Index count, T* buffer, T*) RIDGE_LAMBDA {
                          return kernels<ReduceKernels<T>>().squares(
                              count, gathered(count, a.from(i), buffer), scale);
                        });
}

template <class T>
__attribute__((noinline)) T any_dot(const Context& ctx, const Vector<const T>& x,
                                    const Vector<const T>& y) {
  const auto checks = [&] { check_dot("dot", x, y); };
  return measured<T>(ctx, Measure::dot, x, y, checks, [&]() RIDGE_LAMBDA {
    // x conj(y) is conj(conj(x) y).
    const bool flipped = strided(y).conjugated;
    const auto total = cpu::reduce<T>(
        ctx, x.size(), x.stride() != 1 || y.stride() != 1, std::plus(),
        [a = unconjugated(x), b = unconjugated(y), conjugate = strided(x).conjugated != flipped](
            Index i, Index count, T* buffer, T* other) RIDGE_LAMBDA {
          return kernels<ReduceKernels<T>>().dot(count, gathered(count, a.from(i), buffer),
                                                 gathered(count, b.from(i), other), conjugate);
        });
    return cpu::conjugate_if(flipped, T(total));
  });
}

// A GPU reads `param` itself if it `is_on_device`.
template <class T>
RIDGE_INLINE void rotate_by_h(const Context& ctx, const Vector<T>& x, const Vector<T>& y,
                              const T* param, bool is_on_device) {
  const auto checks = [&, param] {
    const ops::Check check = check_two("rotm", x, y);
    check.pointer("param", param);
    check.memory({"y", y}, {{"x", x}});
  };
  dispatch(ctx, checks, [&, param, is_on_device](auto on) RIDGE_LAMBDA {
    const auto entry = [&](int i) { return is_on_device ? on_device(param + i) : param[i]; };
    if (x.size() == 0 || on.knows(entry(0), -2)) return;
    if constexpr (on.kGpu) {
      auto job = map_job(Formula::rotate_by_h, x, y);
      for (int i = 0; i < 5; ++i) job.param[i] = for_gpu(entry(i));
      on.run(job);
    } else {
      if (param[0] < 0) return transform(ctx, x, y, param[1], param[3], param[2], param[4]);
      if (param[0] == 0) return transform(ctx, x, y, T{1}, param[3], param[2], T{1});
      transform(ctx, x, y, param[1], T{1}, T{-1}, param[4]);
    }
  });
}

}  // namespace

template <class T, class>
void copy(const Context& ctx, const detail::In<Vector<const T>>& x, const Vector<T>& y) {
  const auto checks = [&] { check_two("copy", x, y).memory({"y", y}, {{"x", x}}); };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (y.size() == 0) return;
    if constexpr (on.kGpu) {
      on.run(map_job(Formula::copy, x, y));
    } else {
      update<T>(ctx, kernels<MapKernels<T>>().copy, 0, x, y);
    }
  });
}

template <class T, class>
void swap(const Context& ctx, const Vector<T>& x, const Vector<T>& y) {
  const auto checks = [&] { check_two("swap", x, y).memory({"y", y}, {{"x", x}}); };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (x.size() == 0) return;
    if constexpr (on.kGpu) {
      on.run(map_job(Formula::swap, x, y));
    } else {
      cpu::spread<T>(ctx, x.size(), x.stride() != 0 && y.stride() != 0,
                     [a = strided(x), b = strided(y)](Index i, Index count) RIDGE_LAMBDA {
                       kernels<MapKernels<T>>().swap(count, &a[i], a.step, &b[i], b.step);
                     });
    }
  });
}

template <class T, class>
void scal(const Context& ctx, const detail::In<Factor<T>>& alpha, const Vector<T>& x) {
  const auto checks = [&] { check_one("scal", x).value(ctx, "alpha", alpha); };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (x.size() == 0 || on.knows(alpha, 1)) return;
    if constexpr (on.kGpu) {
      on.run(map_job(Formula::scale, x, x, alpha));
    } else {
      update<T>(ctx, kernels<MapKernels<T>>().by_any.scale, value_of(alpha), x, x);
    }
  });
}

template <class T, class>
void scal_real(const Context& ctx, const Factor<Real<T>>& alpha, const Vector<T>& x) {
  const auto checks = [&] { check_one("scal_real", x).value(ctx, "alpha", alpha); };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (x.size() == 0 || on.knows(alpha, 1)) return;
    if constexpr (on.kGpu) {
      on.run(map_job(Formula::scale_parts, x, x, alpha));
    } else {
      update<T>(ctx, kernels<MapKernels<T>>().by_real.scale, value_of(alpha), x, x);
    }
  });
}

template <class T, class>
void axpy(const Context& ctx, const detail::In<Factor<T>>& alpha,
          const detail::In<Vector<const T>>& x, const Vector<T>& y) {
  const auto checks = [&] {
    const ops::Check check = check_two("axpy", x, y);
    check.memory({"y", y}, {{"x", x}}, check.value(ctx, "alpha", alpha) != T{0});
  };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (y.size() == 0 || on.knows(alpha, 0)) return;
    if constexpr (on.kGpu) {
      on.run(map_job(Formula::combine, x, y, alpha, 1));
    } else {
      update<T>(ctx, kernels<MapKernels<T>>().by_any.axpy, value_of(alpha), x, y);
    }
  });
}

template <class T, class>
void axpby(const Context& ctx, const detail::In<Factor<T>>& alpha,
           const detail::In<Vector<const T>>& x, const detail::In<Factor<T>>& beta,
           const Vector<T>& y) {
  const auto checks = [&] {
    const ops::Check check = check_two("axpby", x, y);
    check.value(ctx, "beta", beta);
    check.memory({"y", y}, {{"x", x}}, check.value(ctx, "alpha", alpha) != T{0});
  };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (y.size() == 0) return;
    if constexpr (on.kGpu) {
      on.run(map_job(Formula::combine, on.knows(alpha, 0) ? y : x, y, alpha, beta));
    } else {
      const T a = value_of(alpha);
      cpu::spread<T>(
          ctx, y.size(), y.stride() != 0,
          [a, b = value_of(beta), from = a == T{0} ? cpu::Strided<const T>{} : strided(x),
           to = strided(y)](Index i, Index count)
              RIDGE_LAMBDA { cpu::combine(count, a, from.from(i), b, to.from(i)); });
    }
  });
}

template <class T, class>
void rot(const Context& ctx, const Vector<T>& x, const Vector<T>& y, const Factor<Real<T>>& c,
         const Factor<Real<T>>& s) {
  const auto checks = [&] {
    const ops::Check check = check_two("rot", x, y);
    check.value(ctx, "c", c);
    check.value(ctx, "s", s);
    check.memory({"y", y}, {{"x", x}});
  };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (x.size() == 0) return;
    if constexpr (on.kGpu) {
      on.run(map_job(Formula::rotate, x, y, c, s));
    } else {
      transform(ctx, x, y, value_of(c), value_of(s), -value_of(s), value_of(c));
    }
  });
}

template <class T, class>
void rotm(const Context& ctx, const Vector<T>& x, const Vector<T>& y,
          const std::array<T, 5>& param) {
  rotate_by_h(ctx, x, y, param.data(), false);
}

template <class T, class>
void rotm(const Context& ctx, const Vector<T>& x, const Vector<T>& y, const detail::In<T>* param) {
  rotate_by_h(ctx, x, y, param, true);
}

template <class T, class>
T detail::dot(const Context& ctx, const Vector<const T>& x, const Vector<const T>& y) {
  // A short dot product takes a dozen cycles, fewer than setting up the general case.
  const auto* table = cpu::kernels_if_chosen<ReduceKernels<T>>();
  const bool direct = table != nullptr && !ContextAccess::checks_arguments(ctx) &&
                      x.stride() == 1 && y.stride() == 1 &&
                      x.size() * cpu::kBytes<T> < cpu::kBytesPerThread && !strided(y).conjugated;
  if (!direct) return any_dot(ctx, x, y);
  return table->rounded_dot(x.size(), x.data(), y.data(), strided(x).conjugated);
}

double dsdot(const Context& ctx, const Vector<const float>& x, const Vector<const float>& y) {
  const auto checks = [&] { check_dot("dsdot", x, y); };
  return measured<double>(ctx, Measure::dot_in_double, x, y, checks, [&]() RIDGE_LAMBDA {
    const auto widen = kernels<ReduceKernels<double>>().widen;
    return cpu::reduce<double>(
        ctx, x.size(), true, std::plus(),
        [widen, a = strided(x), b = strided(y)](Index i, Index count, double* wide_x,
                                                double* wide_y) RIDGE_LAMBDA {
          widen(count, &a[i], a.step, wide_x);
          widen(count, &b[i], b.step, wide_y);
          return kernels<ReduceKernels<double>>().dot(count, wide_x, wide_y, false);
        });
  });
}

// One pass does for ordinary numbers. If the squares were too large or too small to trust, a second
// scales them by a power of two.
template <class T, class>
Real<T> detail::nrm2(const Context& ctx, const Vector<const T>& x) {
  const auto checks = [&] { check_one("nrm2", x); };
  return measured<Real<T>>(ctx, Measure::norm, x, x, checks, [&]() RIDGE_LAMBDA {
    constexpr bool kSingle = sizeof(Real<T>) == 4;
    constexpr double kLargest = ReduceKernels<T>::kLargestSquared;
    constexpr double kSmallestSum = kSingle ? 0x1p-70 : 0x1p-800;
    constexpr Real<T> kUp = kSingle ? 0x1p90 : 0x1p600;
    constexpr Real<T> kDown = kSingle ? 0x1p-75 : 0x1p-600;
    const double sum = sum_of_squares<T>(ctx, x, 1);
    if (sum >= kSmallestSum && sum < kLargest * kLargest)
      return static_cast<Real<T>>(std::sqrt(sum));
    const Real<T> scale = sum < kSmallestSum ? kUp : kDown;
    return static_cast<Real<T>>(std::sqrt(sum_of_squares(ctx, x, scale)) / scale);
  });
}

template <class T, class>
Real<T> detail::asum(const Context& ctx, const Vector<const T>& x) {
  const auto checks = [&] { check_one("asum", x); };
  return measured<Real<T>>(ctx, Measure::magnitudes, x, x, checks, [&]() RIDGE_LAMBDA {
    return static_cast<Real<T>>(cpu::reduce<T>(
        ctx, x.size(), x.stride() != 1, std::plus(),
        [a = unconjugated(x)](Index i, Index count, T* buffer, T*) RIDGE_LAMBDA {
          return kernels<ReduceKernels<T>>().magnitudes(count, gathered(count, a.from(i), buffer));
        }));
  });
}

template <class T, class>
Index detail::extreme(const Context& ctx, const Vector<const T>& x, bool largest) {
  const auto checks = [&, largest] { check_one(largest ? "iamax" : "iamin", x); };
  const Measure measure = largest ? Measure::largest : Measure::smallest;
  return measured<Index>(ctx, measure, x, x, checks, [&, largest]() RIDGE_LAMBDA -> Index {
    const auto a = unconjugated(x);
    if (std::isnan(std::real(a[0])) || std::isnan(std::imag(a[0]))) return 0;
    const auto better = [](cpu::Extreme best, cpu::Extreme next) {
      return next.key > best.key ? next : best;
    };
    const auto search = [=](Index i, Index count, T* buffer, T*) RIDGE_LAMBDA {
      cpu::Extreme found =
          kernels<ReduceKernels<T>>().extreme(count, gathered(count, a.from(i), buffer), largest);
      found.index += i;
      return found;
    };
    return cpu::reduce<T>(ctx, x.size(), x.stride() != 1, better, search).index;
  });
}

template <class T, class>
void detail::dot(const Context& ctx, const Vector<const T>& x, const Vector<const T>& y,
                 T* result) {
  store_measure(ctx, check_dot("dot", x, y), Measure::dot, x, y, result,
                [&] { return detail::dot(ctx, x, y); });
}

void dsdot(const Context& ctx, const Vector<const float>& x, const Vector<const float>& y,
           double* result) {
  store_measure(ctx, check_dot("dsdot", x, y), Measure::dot_in_double, x, y, result,
                [&] { return dsdot(ctx, x, y); });
}

template <class T, class>
void detail::nrm2(const Context& ctx, const Vector<const T>& x, Real<T>* result) {
  store_measure(ctx, check_one("nrm2", x), Measure::norm, x, x, result,
                [&] { return detail::nrm2(ctx, x); });
}

template <class T, class>
void detail::asum(const Context& ctx, const Vector<const T>& x, Real<T>* result) {
  store_measure(ctx, check_one("asum", x), Measure::magnitudes, x, x, result,
                [&] { return detail::asum(ctx, x); });
}

template <class T, class>
void detail::extreme(const Context& ctx, const Vector<const T>& x, bool largest, Index* result) {
  store_measure(ctx, check_one(largest ? "iamax" : "iamin", x),
                largest ? Measure::largest : Measure::smallest, x, x, result,
                [&] { return extreme(ctx, x, largest); });
}

#define RIDGE_INSTANTIATE(T)                                                                       \
  template void copy<T>(const Context&, const Vector<const T>&, const Vector<T>&);                 \
  template void swap<T>(const Context&, const Vector<T>&, const Vector<T>&);                       \
  template void scal<T>(const Context&, const Factor<T>&, const Vector<T>&);                       \
  template void scal_real<T>(const Context&, const Factor<Real<T>>&, const Vector<T>&);            \
  template void axpy<T>(const Context&, const Factor<T>&, const Vector<const T>&,                  \
                        const Vector<T>&);                                                         \
  template void axpby<T>(const Context&, const Factor<T>&, const Vector<const T>&,                 \
                         const Factor<T>&, const Vector<T>&);                                      \
  template void rot<T>(const Context&, const Vector<T>&, const Vector<T>&, const Factor<Real<T>>&, \
                       const Factor<Real<T>>&);                                                    \
  template T detail::dot<T>(const Context&, const Vector<const T>&, const Vector<const T>&);       \
  template Real<T> detail::nrm2<T>(const Context&, const Vector<const T>&);                        \
  template Real<T> detail::asum<T>(const Context&, const Vector<const T>&);                        \
  template Index detail::extreme<T>(const Context&, const Vector<const T>&, bool);                 \
  template void detail::dot<T>(const Context&, const Vector<const T>&, const Vector<const T>&,     \
                               T*);                                                                \
  template void detail::nrm2<T>(const Context&, const Vector<const T>&, Real<T>*);                 \
  template void detail::asum<T>(const Context&, const Vector<const T>&, Real<T>*);                 \
  template void detail::extreme<T>(const Context&, const Vector<const T>&, bool, Index*);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)
template void rotm(const Context&, const Vector<float>&, const Vector<float>&,
                   const std::array<float, 5>&);
template void rotm(const Context&, const Vector<double>&, const Vector<double>&,
                   const std::array<double, 5>&);
template void rotm(const Context&, const Vector<float>&, const Vector<float>&, const float*);
template void rotm(const Context&, const Vector<double>&, const Vector<double>&, const double*);

}  // namespace ridge
