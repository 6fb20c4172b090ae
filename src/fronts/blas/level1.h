// Level 1 by reference BLAS's rules: it has no errors, only arguments for which nothing happens.
#pragma once

#include <cmath>

#include "call.h"

namespace ridge::abi {

template <Formula kFormula, class T>
RIDGE_INLINE void map(Index n, const void* x, Index incx, void* y, Index incy, T alpha = 0,
                      T beta = kFormula == Formula::add) {
  ops::map<kFormula>(default_backend(), strided<const T>(x, n, incx), strided<T>(y, n, incy), alpha,
                     beta);
}

// Alpha is T or its real type.
template <class T, class Alpha>
RIDGE_INLINE void scal(Index n, Alpha alpha, void* x, Index incx) {
  constexpr Formula kFormula = std::same_as<Alpha, T> ? Formula::scale : Formula::scale_parts;
  if (incx > 0) [[likely]] {
    map<kFormula, T>(n, x, incx, x, incx, alpha);
  }
}

template <class T>
RIDGE_INLINE job::Returned<T> dot(bool conjugate, Index n, const void* x, Index incx, const void* y,
                                  Index incy) {
  const job::Backend& on = default_backend();
  return ops::reduce(on, on.reductions<T>().dot[conjugate], strided<const T>(x, n, incx),
                     strided<const T>(y, n, incy));
}

RIDGE_INLINE double dsdot(Index n, const float* x, Index incx, const float* y, Index incy) {
  const job::Backend& on = default_backend();
  return ops::reduce(on, on.reductions<float>().dot_in_double, vector(x, n, incx),
                     vector(y, n, incy));
}

RIDGE_INLINE float sdsdot(Index n, float first, const float* x, Index incx, const float* y,
                          Index incy) {
  return static_cast<float>(first + dsdot(n, x, incx, y, incy));
}

template <class T>
RIDGE_INLINE Real<T> nrm2(Index n, const void* x, Index incx) {
  if (!kComplex<T> && n == 1) return std::abs(*static_cast<const Real<T>*>(x));
  const job::Backend& on = default_backend();
  const auto all = strided<const T>(x, n, incx);
  return ops::reduce(on, on.reductions<T>().norm, all, all);
}

template <class T>
RIDGE_INLINE Real<T> asum(Index n, const void* x, Index incx) {
  const job::Backend& on = default_backend();
  const auto all = strided<const T>(x, n, incx);
  return incx > 0 ? ops::reduce(on, on.reductions<T>().magnitudes, all, all) : 0;
}

// i?amax or i?amin: the index from 0, or -1 if there is none.
template <class T>
RIDGE_INLINE Index extreme(bool largest, Index n, const void* x, Index incx) {
  const job::Backend& on = default_backend();
  const auto all = strided<const T>(x, n, incx);
  return incx > 0 ? ops::reduce(on, on.reductions<T>().extreme[largest], all, all, -1) : -1;
}

template <class Part>
RIDGE_INLINE Part cabs1(const void* z) {
  const auto* parts = static_cast<const Part*>(z);
  return std::abs(parts[0]) + std::abs(parts[1]);
}

template <class T>
RIDGE_INLINE void rotg(T* a, T* b, Real<T>* c, T* s) {
  default_backend().run(job::MakeRotation<T>{a, b, c, s});
}

template <class T>
RIDGE_INLINE void rotm(Index n, T* x, Index incx, T* y, Index incy, const T* param) {
  ops::rotm(default_backend(), vector(x, n, incx), vector(y, n, incy), param);
}

template <class T>
RIDGE_INLINE void rotmg(T* d1, T* d2, T* x, T y, T* param) {
  const auto [flag, h11, h21, h12, h22] = job::modified_rotation(*d1, *d2, *x, y);
  // Entries that the flag implies are left as they were.
  param[0] = flag;
  if (flag == -1 || flag == 1) {
    param[1] = h11;
    param[4] = h22;
  }
  if (flag == -1 || flag == 0) {
    param[2] = h21;
    param[3] = h12;
  }
}

}  // namespace ridge::abi
