// Plane rotations, which are scalar by nature.
#include "cuda/rotation.h"

#include <ridge/level1.h>

#include "ops/check.h"

namespace ridge {
namespace {

void check_pointers(const char* operation,
                    std::initializer_list<std::pair<const char*, const void*>> pointers) {
  const ops::Check check(operation, {});
  for (const auto& [name, address] : pointers) check.pointer(name, address);
}

}  // namespace

// long double holds the square of any double, so nothing needs scaling.
template <class T, class>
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

template <class T, class>
std::array<T, 5> rotmg(T& d1, T& d2, T& x, T y) {
  return cuda::modified_rotation(d1, d2, x, y);
}

template <class T, class>
void rotg(const Context& ctx, T* a, T* b, Real<T>* c, T* s) {
  const auto checks = [&] { check_pointers("rotg", {{"a", a}, {"b", b}, {"c", c}, {"s", s}}); };
  ops::dispatch(ctx, checks, [&](auto on) {
    if constexpr (on.kGpu) {
      on.run(cuda::MakeRotation<ops::GpuType<T>>{ops::for_gpu(a), ops::for_gpu(b), c,
                                                 ops::for_gpu(s)});
    } else {
      const Rotation<T> rotation = rotg(*a, *b);
      if constexpr (!cpu::kComplex<T>) *b = cuda::rotation_code(*a, *b, rotation.c, rotation.s);
      *a = rotation.r;
      *c = rotation.c;
      *s = rotation.s;
    }
  });
}

template <class T, class>
void rotmg(const Context& ctx, T* d1, T* d2, T* x, const detail::In<T>* y, T* param) {
  const auto checks = [&] {
    check_pointers("rotmg", {{"d1", d1}, {"d2", d2}, {"x", x}, {"y", y}, {"param", param}});
  };
  ops::dispatch(ctx, checks, [&](auto on) {
    if constexpr (on.kGpu) {
      on.run(cuda::MakeModifiedRotation<T>{d1, d2, x, y, param});
    } else {
      std::ranges::copy(rotmg(*d1, *d2, *x, *y), param);
    }
  });
}

#define RIDGE_INSTANTIATE(T)       \
  template Rotation<T> rotg(T, T); \
  template void rotg(const Context&, T*, T*, Real<T>*, T*);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)
template void rotmg(const Context&, float*, float*, float*, const float*, float*);
template void rotmg(const Context&, double*, double*, double*, const double*, double*);
template std::array<float, 5> rotmg(float&, float&, float&, float);
template std::array<double, 5> rotmg(double&, double&, double&, double);

}  // namespace ridge
