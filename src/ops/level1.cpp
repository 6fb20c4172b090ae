#include "cpu/level1.h"

#include <ridge/level1.h>

#include <functional>

#include "ops/check.h"

namespace ridge {
namespace {

using cpu::footprint;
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
  cpu::spread<T>(ctx, y.size(), strided(x), strided(y), false,
                 [=, from = strided(x), to = strided(y)](Index i, Index count) RIDGE_LAMBDA {
                   cpu::run_kernel<T>(kernel, count, alpha, from.from(i), 0, to.from(i));
                 });
}

template <class T, class Kernel, class... Factors>
RIDGE_INLINE void update_both(const Context& ctx, Kernel kernel, const Vector<T>& x,
                              const Vector<T>& y, Factors... factors) {
  cpu::spread<T>(ctx, x.size(), strided(x).read_only(), strided(y), true,
                 [=, a = strided(x), b = strided(y)](Index i, Index count)
                     RIDGE_LAMBDA { kernel(count, &a[i], a.step, &b[i], b.step, factors...); });
}

template <class T, class R>
RIDGE_INLINE void transform(const Context& ctx, const Vector<T>& x, const Vector<T>& y, R h11,
                            R h12, R h21, R h22) {
  update_both(ctx, kernels<MapKernels<T>>().transform, x, y, h11, h12, h21, h22);
}

template <class T, class Kernel, class... Factors>
RIDGE_INLINE auto sum(const Context& ctx, Kernel kernel, const Vector<const T>& x,
                      Factors... factors) {
  return cpu::reduce<double>(ctx, x.size(), footprint(x.size(), strided(x)), std::plus(),
                             [=, a = strided(x)](Index i, Index count)
                                 RIDGE_LAMBDA { return kernel(count, &a[i], a.step, factors...); });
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
      cpu::with_modified_rotation(param,
                                  [&](auto... h) RIDGE_LAMBDA { transform(ctx, x, y, h...); });
    }
  });
}

}  // namespace

template <class T, class>
void copy(const Context& ctx, const detail::In<Vector<const T>>& x, const Vector<T>& y) {
  const auto checks = [&] { check_two("copy", x, y).memory({"y", y}, {{"x", x}}); };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (x.size() == 0) return;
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
      update_both(ctx, kernels<MapKernels<T>>().swap, x, y);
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
    if (x.size() == 0 || on.knows(alpha, 0)) return;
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
    if (x.size() == 0) return;
    if constexpr (on.kGpu) {
      on.run(map_job(Formula::combine, on.knows(alpha, 0) ? y : x, y, alpha, beta));
    } else {
      const T a = value_of(alpha);
      const auto from = a == T{0} ? strided(y).read_only() : strided(x);
      cpu::spread<T>(ctx, y.size(), from, strided(y), false,
                     [a, b = value_of(beta), from, to = strided(y)](Index i, Index count)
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
  const auto checks = [&] { check_dot("dot", x, y); };
  return measured<T>(ctx, Measure::dot, x, y, checks, [&]() RIDGE_LAMBDA {
    const auto a = strided(x);
    const auto b = strided(y);
    const Index bytes = footprint(x.size(), a) + footprint(x.size(), b);
    // x conj(y) is conj(conj(x) y).
    const auto part = [a, b](Index i, Index count) RIDGE_LAMBDA {
      return std::bit_cast<T>(kernels<ReduceKernels<T>>().dot(count, &a[i], a.step, &b[i], b.step,
                                                              a.conjugated != b.conjugated));
    };
    return cpu::conjugate_if(b.conjugated,
                             cpu::reduce<cpu::Total<T>>(ctx, x.size(), bytes, std::plus(), part));
  });
}

double dsdot(const Context& ctx, const Vector<const float>& x, const Vector<const float>& y) {
  const auto checks = [&] { check_dot("dsdot", x, y); };
  return measured<double>(ctx, Measure::dot_in_double, x, y, checks, [&]() RIDGE_LAMBDA {
    const auto a = strided(x);
    const auto b = strided(y);
    return cpu::reduce<double>(ctx, x.size(), footprint(x.size(), a) + footprint(x.size(), b),
                               std::plus(), [a, b](Index i, Index count) RIDGE_LAMBDA {
                                 return kernels<ReduceKernels<float>>().dot_in_double(
                                     count, &a[i], a.step, &b[i], b.step);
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
    constexpr Real<T> kUp = kSingle ? 0x1p90 : 0x1p600;
    constexpr Real<T> kDown = kSingle ? 0x1p-75 : 0x1p-600;
    const auto& table = kernels<ReduceKernels<T>>();
    const double total = sum(ctx, table.squares, x);
    if (table.is_in_range(total)) return static_cast<Real<T>>(std::sqrt(total));
    const Real<T> scale = total < 1 ? kUp : kDown;
    return static_cast<Real<T>>(std::sqrt(sum(ctx, table.scaled_squares, x, scale)) / scale);
  });
}

template <class T, class>
Real<T> detail::asum(const Context& ctx, const Vector<const T>& x) {
  const auto checks = [&] { check_one("asum", x); };
  return measured<Real<T>>(ctx, Measure::magnitudes, x, x, checks, [&]() RIDGE_LAMBDA {
    return sum(ctx, kernels<ReduceKernels<T>>().magnitudes, x);
  });
}

template <class T, class>
Index detail::extreme(const Context& ctx, const Vector<const T>& x, bool largest) {
  const auto checks = [&, largest] { check_one(largest ? "iamax" : "iamin", x); };
  const Measure measure = largest ? Measure::largest : Measure::smallest;
  return measured<Index>(ctx, measure, x, x, checks, [&, largest]() RIDGE_LAMBDA -> Index {
    const auto a = strided(x);
    if (cpu::wins_at_once(a[0])) return 0;
    const auto better = [](cpu::Extreme best, cpu::Extreme next) {
      return next.key > best.key ? next : best;
    };
    const auto search = [=](Index i, Index count) RIDGE_LAMBDA {
      cpu::Extreme found = kernels<ReduceKernels<T>>().extreme[largest](count, &a[i], a.step);
      found.index += i;
      return found;
    };
    return cpu::reduce<cpu::Extreme>(ctx, x.size(), footprint(x.size(), a), better, search).index;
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
