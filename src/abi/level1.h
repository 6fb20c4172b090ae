// Level 1 by reference BLAS's rules: it has no errors, only arguments for which nothing happens.
#pragma once

#include <cmath>

#include "call.h"

namespace ridge::abi {

template <class T>
RIDGE_INLINE void copy(Index n, const void* x, Index incx, void* y, Index incy) {
  if (n > 0) ridge::copy(context, strided<const T>(x, n, incx), strided<T>(y, n, incy));
}

template <class T>
RIDGE_INLINE void swap(Index n, void* x, Index incx, void* y, Index incy) {
  if (n > 0) ridge::swap(context, strided<T>(x, n, incx), strided<T>(y, n, incy));
}

// Alpha is T or its real type.
template <class T, class Alpha>
RIDGE_INLINE void scal(Index n, Alpha alpha, void* x, Index incx) {
  // Multiplying by a complex one would turn an infinity into NaN.
  if (n <= 0 || incx <= 0 || alpha == Alpha{1}) return;
  if constexpr (std::same_as<Alpha, T>) {
    ridge::scal(context, alpha, strided<T>(x, n, incx));
  } else {
    scal_real(context, alpha, strided<T>(x, n, incx));
  }
}

template <class T>
RIDGE_INLINE void axpy(Index n, T alpha, const void* x, Index incx, void* y, Index incy) {
  if (n > 0) ridge::axpy(context, alpha, strided<const T>(x, n, incx), strided<T>(y, n, incy));
}

template <class T>
RIDGE_INLINE void axpby(Index n, T alpha, const void* x, Index incx, T beta, void* y, Index incy) {
  if (n <= 0) return;
  ridge::axpby(context, alpha, strided<const T>(x, n, incx), beta, strided<T>(y, n, incy));
}

template <class T>
RIDGE_INLINE T dot(bool conjugate, Index n, const void* x, Index incx, const void* y, Index incy) {
  if (n <= 0) return 0;
  return detail::dot<T>(context,
                        detail::Access::vector(static_cast<const T*>(x), n, incx, conjugate),
                        strided<const T>(y, n, incy));
}

RIDGE_INLINE double dsdot(Index n, const float* x, Index incx, const float* y, Index incy) {
  return n > 0 ? ridge::dsdot(context, vector(x, n, incx), vector(y, n, incy)) : 0;
}

RIDGE_INLINE float sdsdot(Index n, float first, const float* x, Index incx, const float* y,
                          Index incy) {
  return static_cast<float>(first + dsdot(n, x, incx, y, incy));
}

template <class T>
RIDGE_INLINE Real<T> nrm2(Index n, const void* x, Index incx) {
  return n > 0 ? ridge::nrm2(context, strided<const T>(x, n, incx)) : 0;
}

template <class T>
RIDGE_INLINE Real<T> asum(Index n, const void* x, Index incx) {
  return n > 0 && incx > 0 ? ridge::asum(context, strided<const T>(x, n, incx)) : 0;
}

// i?amax or i?amin: the index from 0, or -1 if there is none.
template <class T>
RIDGE_INLINE Index extreme(bool largest, Index n, const void* x, Index incx) {
  return n > 0 && incx > 0 ? detail::extreme(context, strided<const T>(x, n, incx), largest) : -1;
}

template <class Part>
RIDGE_INLINE Part cabs1(const void* z) {
  const auto* parts = static_cast<const Part*>(z);
  return std::abs(parts[0]) + std::abs(parts[1]);
}

template <class T>
RIDGE_INLINE void rot(Index n, void* x, Index incx, void* y, Index incy, Real<T> c, Real<T> s) {
  if (n > 0) ridge::rot(context, strided<T>(x, n, incx), strided<T>(y, n, incy), c, s);
}

template <class T>
RIDGE_INLINE void rotg(T* a, T* b, Real<T>* c, T* s) {
  ridge::rotg(context, a, b, c, s);
}

template <class T>
RIDGE_INLINE void rotm(Index n, T* x, Index incx, T* y, Index incy, const T* param) {
  if (n <= 0) return;
  ridge::rotm(context, vector(x, n, incx), vector(y, n, incy), param);
}

template <class T>
RIDGE_INLINE void rotmg(T* d1, T* d2, T* x, T y, T* param) {
  const auto [flag, h11, h21, h12, h22] = ridge::rotmg(*d1, *d2, *x, y);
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
