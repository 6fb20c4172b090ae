// Plane rotations, which are scalar by nature.
#include <ridge/level1.h>

#include "cpu/scalar.h"

namespace ridge {

// long double holds the square of any double, so nothing needs scaling.
template <Scalar T>
Rotation<T> rotg(T a, T b) {
  using R = Real<T>;
  if (b == T{0}) return {1, 0, a};
  if constexpr (cpu::kComplex<T>) {
    using Long = std::complex<long double>;
    const auto square = [](Long z) { return z.real() * z.real() + z.imag() * z.imag(); };
    const long double length = std::sqrt(square(a) + square(b));
    const long double size = std::sqrt(square(a));
    const Long direction = a == T{0} ? Long{1} : Long(a) / size;
    return {static_cast<R>(size / length), T(cpu::times(direction, std::conj(Long(b))) / length),
            T(direction * length)};
  } else {
    if (a == 0) return {0, 1, b};
    const long double x = a;
    const long double y = b;
    const long double r =
        std::copysign(std::sqrt(x * x + y * y), std::abs(a) > std::abs(b) ? x : y);
    return {static_cast<R>(x / r), static_cast<R>(y / r), static_cast<R>(r)};
  }
}

template <detail::RealScalar T>
std::array<T, 5> rotmg(T& d1, T& d2, T& x, T y) {
  const auto give_up = [&] {
    d1 = d2 = x = 0;
    return std::array<T, 5>{-1, 0, 0, 0, 0};
  };
  if (d1 < 0) return give_up();
  const T p2 = d2 * y;
  if (p2 == 0) return {-2, 0, 0, 0, 0};
  const T p1 = d1 * x;
  const T q1 = p1 * x;
  const T q2 = p2 * y;

  // H is kept whole, implied entries too, so that a rescaling can simply scale a row.
  const bool keeps_order = std::abs(q1) > std::abs(q2);
  if (!keeps_order && q2 < 0) return give_up();
  T h11 = keeps_order ? 1 : p1 / p2;
  T h12 = keeps_order ? p2 / p1 : 1;
  T h21 = keeps_order ? -y / x : -1;
  T h22 = keeps_order ? 1 : x / y;
  const T growth = h11 * h22 - h12 * h21;
  if (growth <= 0) return give_up();
  if (!keeps_order) std::swap(d1, d2);
  d1 /= growth;
  d2 /= growth;
  x = (keeps_order ? x : y) * growth;

  bool rescaled = false;
  const auto rescale = [&](T& d, std::initializer_list<T*> row) {
    constexpr T kStep = 4096;
    constexpr T kLimit = kStep * kStep;
    while (d != 0 && std::isfinite(d) && (std::abs(d) <= 1 / kLimit || std::abs(d) >= kLimit)) {
      const T factor = std::abs(d) < 1 ? 1 / kStep : kStep;
      d /= factor * factor;
      for (T* entry : row) *entry *= factor;
      rescaled = true;
    }
  };
  rescale(d1, {&h11, &h12, &x});
  rescale(d2, {&h21, &h22});
  if (rescaled) return {-1, h11, h21, h12, h22};
  if (keeps_order) return {0, 0, h21, h12, 0};
  return {1, h11, 0, 0, h22};
}

#define RIDGE_INSTANTIATE(T) template Rotation<T> rotg(T, T);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)
template std::array<float, 5> rotmg(float&, float&, float&, float);
template std::array<double, 5> rotmg(double&, double&, double&, double);

}  // namespace ridge
