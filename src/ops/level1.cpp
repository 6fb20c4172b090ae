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
using ops::check_arguments;
using ops::value_of;

constexpr ops::Rules kRules{.zero_strides = true, .in_place = true};

template <class X, class... Factors>
void check_one(const char* name, const Vector<X>& x, const Factors&... alpha) {
  const ops::Check check(name, {{"x", x}}, kRules);
  (check.value("alpha", alpha), ...);
  check.memory({"x", x});
}

template <class X, class Y>
ops::Check check_two(const char* name, const Vector<X>& x, const Vector<Y>& y) {
  const ops::Check check(name, {{"x", x}, {"y", y}}, kRules);
  check.size({"y", y}, x.size());
  return check;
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
  check_arguments(ctx, [&] {
    const ops::Check check = check_two("dot", x, y);
    check.memory({"x", x});
    check.memory({"y", y});
  });
  if (x.size() == 0) return 0;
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
}

}  // namespace

template <Scalar T>
void copy(const Context& ctx, const detail::In<Vector<const T>>& x, const Vector<T>& y) {
  check_arguments(ctx, [&] { check_two("copy", x, y).memory({"y", y}, {{"x", x}}); });
  if (y.size() > 0) update<T>(ctx, kernels<MapKernels<T>>().copy, 0, x, y);
}

template <Scalar T>
void swap(const Context& ctx, const Vector<T>& x, const Vector<T>& y) {
  check_arguments(ctx, [&] { check_two("swap", x, y).memory({"y", y}, {{"x", x}}); });
  if (x.size() == 0) return;
  cpu::spread<T>(ctx, x.size(), x.stride() != 0 && y.stride() != 0,
                 [a = strided(x), b = strided(y)](Index i, Index count) RIDGE_LAMBDA {
                   kernels<MapKernels<T>>().swap(count, &a[i], a.step, &b[i], b.step);
                 });
}

template <Scalar T>
void scal(const Context& ctx, const detail::In<Factor<T>>& alpha, const Vector<T>& x) {
  check_arguments(ctx, [&] { check_one("scal", x, alpha); });
  if (x.size() == 0 || value_of(alpha) == T{1}) return;
  update<T>(ctx, kernels<MapKernels<T>>().by_any.scale, value_of(alpha), x, x);
}

template <Scalar T>
void scal_real(const Context& ctx, const Factor<Real<T>>& alpha, const Vector<T>& x) {
  check_arguments(ctx, [&] { check_one("scal_real", x, alpha); });
  if (x.size() == 0 || value_of(alpha) == 1) return;
  update<T>(ctx, kernels<MapKernels<T>>().by_real.scale, value_of(alpha), x, x);
}

template <Scalar T>
void axpy(const Context& ctx, const detail::In<Factor<T>>& alpha,
          const detail::In<Vector<const T>>& x, const Vector<T>& y) {
  check_arguments(ctx, [&] {
    const ops::Check check = check_two("axpy", x, y);
    check.memory({"y", y}, {{"x", x}}, check.value("alpha", alpha) != T{0});
  });
  if (y.size() == 0 || value_of(alpha) == T{0}) return;
  update<T>(ctx, kernels<MapKernels<T>>().by_any.axpy, value_of(alpha), x, y);
}

template <Scalar T>
void axpby(const Context& ctx, const detail::In<Factor<T>>& alpha,
           const detail::In<Vector<const T>>& x, const detail::In<Factor<T>>& beta,
           const Vector<T>& y) {
  check_arguments(ctx, [&] {
    const ops::Check check = check_two("axpby", x, y);
    check.value("beta", beta);
    check.memory({"y", y}, {{"x", x}}, check.value("alpha", alpha) != T{0});
  });
  if (y.size() == 0) return;
  const T a = value_of(alpha);
  cpu::spread<T>(ctx, y.size(), y.stride() != 0,
                 [a, b = value_of(beta), from = a == T{0} ? cpu::Strided<const T>{} : strided(x),
                  to = strided(y)](Index i, Index count)
                     RIDGE_LAMBDA { cpu::combine(count, a, from.from(i), b, to.from(i)); });
}

template <Scalar T>
void rot(const Context& ctx, const Vector<T>& x, const Vector<T>& y, const Factor<Real<T>>& c,
         const Factor<Real<T>>& s) {
  check_arguments(ctx, [&] {
    const ops::Check check = check_two("rot", x, y);
    check.value("c", c);
    check.value("s", s);
    check.memory({"y", y}, {{"x", x}});
  });
  if (x.size() > 0) transform(ctx, x, y, value_of(c), value_of(s), -value_of(s), value_of(c));
}

template <detail::RealScalar T>
void rotm(const Context& ctx, const Vector<T>& x, const Vector<T>& y,
          const std::array<T, 5>& param) {
  check_arguments(ctx, [&] { check_two("rotm", x, y).memory({"y", y}, {{"x", x}}); });
  const auto [flag, h11, h21, h12, h22] = param;
  if (x.size() == 0 || flag == -2) return;
  if (flag < 0) return transform(ctx, x, y, h11, h12, h21, h22);
  if (flag == 0) return transform(ctx, x, y, T{1}, h12, h21, T{1});
  transform(ctx, x, y, h11, T{1}, T{-1}, h22);
}

template <Scalar T>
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
  check_arguments(ctx, [&] {
    const ops::Check check = check_two("dsdot", x, y);
    check.memory({"x", x});
    check.memory({"y", y});
  });
  if (x.size() == 0) return 0;
  const auto widen = kernels<ReduceKernels<double>>().widen;
  return cpu::reduce<double>(
      ctx, x.size(), true, std::plus(),
      [widen, a = strided(x), b = strided(y)](Index i, Index count, double* wide_x, double* wide_y)
          RIDGE_LAMBDA {
            widen(count, &a[i], a.step, wide_x);
            widen(count, &b[i], b.step, wide_y);
            return kernels<ReduceKernels<double>>().dot(count, wide_x, wide_y, false);
          });
}

// One pass does for ordinary numbers. If the squares were too large or too small to trust, a second
// scales them by a power of two.
template <Scalar T>
Real<T> detail::nrm2(const Context& ctx, const Vector<const T>& x) {
  check_arguments(ctx, [&] { check_one("nrm2", x); });
  if (x.size() == 0) return 0;
  constexpr bool kSingle = sizeof(Real<T>) == 4;
  constexpr double kLargest = ReduceKernels<T>::kLargestSquared;
  constexpr double kSmallestSum = kSingle ? 0x1p-70 : 0x1p-800;
  constexpr Real<T> kUp = kSingle ? 0x1p90 : 0x1p600;
  constexpr Real<T> kDown = kSingle ? 0x1p-75 : 0x1p-600;
  const double sum = sum_of_squares<T>(ctx, x, 1);
  if (sum >= kSmallestSum && sum < kLargest * kLargest) return static_cast<Real<T>>(std::sqrt(sum));
  const Real<T> scale = sum < kSmallestSum ? kUp : kDown;
  return static_cast<Real<T>>(std::sqrt(sum_of_squares(ctx, x, scale)) / scale);
}

template <Scalar T>
Real<T> detail::asum(const Context& ctx, const Vector<const T>& x) {
  check_arguments(ctx, [&] { check_one("asum", x); });
  if (x.size() == 0) return 0;
  return static_cast<Real<T>>(cpu::reduce<T>(
      ctx, x.size(), x.stride() != 1, std::plus(),
      [a = unconjugated(x)](Index i, Index count, T* buffer, T*) RIDGE_LAMBDA {
        return kernels<ReduceKernels<T>>().magnitudes(count, gathered(count, a.from(i), buffer));
      }));
}

template <Scalar T>
Index detail::extreme(const Context& ctx, const Vector<const T>& x, bool largest) {
  check_arguments(ctx, [&] { check_one(largest ? "iamax" : "iamin", x); });
  if (x.size() == 0) return -1;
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
  template Index detail::extreme<T>(const Context&, const Vector<const T>&, bool);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)
template void rotm(const Context&, const Vector<float>&, const Vector<float>&,
                   const std::array<float, 5>&);
template void rotm(const Context&, const Vector<double>&, const Vector<double>&,
                   const std::array<double, 5>&);

}  // namespace ridge
