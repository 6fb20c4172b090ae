// Level 1 by reference BLAS's rules: it has no errors, only arguments for which nothing happens.
#pragma once

#include <cmath>

#include "shortcuts.h"

namespace ridge::abi {

// A call that fits in the L1 cache needs neither threads nor chunks, and can take less time than
// building its views. It goes straight to the kernels, if this gives them.
template <class T, class Table>
RIDGE_INLINE const Table* if_short(const std::atomic<const Table*>& table, Index n,
                                   auto... increments) {
  constexpr std::size_t kEach = cpu::kShortBytes / sizeof...(increments);
  const auto last = static_cast<std::size_t>(n - 1);
  const bool fits = __builtin_expect(last < kEach / cpu::kLineBytes, true) ||
                    (last < kEach / sizeof(T) && (... | increments) == 1);
  return __builtin_expect(fits, true) ? table.load(std::memory_order_relaxed) : nullptr;
}
template <class T>
RIDGE_INLINE auto* short_map(Index n, auto... increments) {
  return if_short<T>(shortcut<T>().map, n, increments...);
}
template <class T>
RIDGE_INLINE auto* short_reduce(Index n, auto... increments) {
  return if_short<T>(shortcut<T>().reduce, n, increments...);
}

template <class T>
RIDGE_INLINE T* first(Array<T> x, Index n, Index increment) {
  auto* lowest = static_cast<T*>(x);
  if (increment < 0) [[unlikely]] {
    return lowest + (1 - n) * increment;
  }
  return lowest;
}

template <class T>
RIDGE_INLINE void copy(Index n, const void* x, Index incx, void* y, Index incy) {
  if (const auto* table = short_map<T>(n, incx, incy)) {
    return cpu::run_kernel<T>(table->copy, n, 0, {first<const T>(x, n, incx), incx}, 0,
                              {first<T>(y, n, incy), incy});
  }
  if (n > 0) ridge::copy(general(), strided<const T>(x, n, incx), strided<T>(y, n, incy));
}

template <class T>
RIDGE_INLINE void swap(Index n, void* x, Index incx, void* y, Index incy) {
  if (const auto* table = short_map<T>(n, incx, incy)) {
    return table->swap(n, first<T>(x, n, incx), incx, first<T>(y, n, incy), incy);
  }
  if (n > 0) ridge::swap(general(), strided<T>(x, n, incx), strided<T>(y, n, incy));
}

// Alpha is T or its real type.
template <class T, class Alpha>
RIDGE_INLINE void scal(Index n, Alpha alpha, void* x, Index incx) {
  constexpr bool kIsReal = !std::same_as<Alpha, T>;
  // Multiplying by a complex one would turn an infinity into NaN.
  if (incx <= 0 || alpha == Alpha{1}) [[unlikely]] {
    return;
  }
  if (const auto* table = short_map<T>(n, incx)) {
    const cpu::Strided<T> own{static_cast<T*>(x), incx};
    return cpu::run_kernel<T>((kIsReal ? table->by_real : table->by_any).scale, n, alpha,
                              own.read_only(), 0, own);
  }
  if (n <= 0) return;
  if constexpr (kIsReal) {
    scal_real(general(), alpha, strided<T>(x, n, incx));
  } else {
    ridge::scal(general(), alpha, strided<T>(x, n, incx));
  }
}

template <class T>
RIDGE_INLINE void axpy(Index n, T alpha, const void* x, Index incx, void* y, Index incy) {
  if (const auto* table = short_map<T>(n, incx, incy)) {
    if (alpha == T{0}) [[unlikely]] {
      return;
    }
    return cpu::run_kernel<T>(table->by_any.axpy, n, alpha, {first<const T>(x, n, incx), incx}, 0,
                              {first<T>(y, n, incy), incy});
  }
  if (n > 0) ridge::axpy(general(), alpha, strided<const T>(x, n, incx), strided<T>(y, n, incy));
}

template <class T>
RIDGE_INLINE void axpby(Index n, T alpha, const void* x, Index incx, T beta, void* y, Index incy) {
  if (n <= 0) return;
  ridge::axpby(context, alpha, strided<const T>(x, n, incx), beta, strided<T>(y, n, incy));
}

template <class T>
RIDGE_INLINE cpu::Returned<T> dot(bool conjugate, Index n, const void* x, Index incx, const void* y,
                                  Index incy) {
  if (const auto* table = short_reduce<T>(n, incx, incy)) {
    return table->dot(n, first<const T>(x, n, incx), incx, first<const T>(y, n, incy), incy,
                      conjugate);
  }
  if (n <= 0) return {};
  return cpu::returned(detail::dot<T>(
      general(), detail::Access::vector(static_cast<const T*>(x), n, incx, conjugate),
      strided<const T>(y, n, incy)));
}

RIDGE_INLINE double dsdot(Index n, const float* x, Index incx, const float* y, Index incy) {
  if (const auto* table = short_reduce<float>(n, incx, incy)) {
    return table->dot_in_double(n, first<const float>(x, n, incx), incx,
                                first<const float>(y, n, incy), incy);
  }
  return n > 0 ? ridge::dsdot(general(), vector(x, n, incx), vector(y, n, incy)) : 0;
}

RIDGE_INLINE float sdsdot(Index n, float first, const float* x, Index incx, const float* y,
                          Index incy) {
  return static_cast<float>(first + dsdot(n, x, incx, y, incy));
}

// Out of line, so that one real element needs no stack frame.
template <class T>
__attribute__((noinline)) Real<T> root_of_squares(Index n, const void* x, Index incx) {
  if (const auto* table = short_reduce<T>(n, incx)) {
    const double total = table->squares(n, first<const T>(x, n, incx), incx);
    if (table->is_in_range(total)) return static_cast<Real<T>>(std::sqrt(total));
  }
  return n > 0 ? ridge::nrm2(general(), strided<const T>(x, n, incx)) : 0;
}

template <class T>
RIDGE_INLINE Real<T> nrm2(Index n, const void* x, Index incx) {
  if (!kComplex<T> && n == 1) return std::abs(*static_cast<const Real<T>*>(x));
  return root_of_squares<T>(n, x, incx);
}

template <class T>
RIDGE_INLINE Real<T> asum(Index n, const void* x, Index incx) {
  if (const auto* table = short_reduce<T>(n, incx); table && incx > 0) {
    return table->magnitudes(n, static_cast<const T*>(x), incx);
  }
  return n > 0 && incx > 0 ? ridge::asum(general(), strided<const T>(x, n, incx)) : 0;
}

// i?amax or i?amin: the index from 0, or -1 if there is none.
template <class T>
RIDGE_INLINE Index extreme(bool largest, Index n, const void* x, Index incx) {
  if (n <= 0 || incx <= 0) return -1;
  const auto* elements = static_cast<const T*>(x);
  if (n == 1 || cpu::wins_at_once(*elements)) return 0;
  if (const auto* table = short_reduce<T>(n, incx)) {
    return table->extreme[largest](n, elements, incx).index;
  }
  return detail::extreme(general(), vector(elements, n, incx), largest);
}

template <class Part>
RIDGE_INLINE Part cabs1(const void* z) {
  const auto* parts = static_cast<const Part*>(z);
  return std::abs(parts[0]) + std::abs(parts[1]);
}

template <class T>
RIDGE_INLINE void rot(Index n, void* x, Index incx, void* y, Index incy, Real<T> c, Real<T> s) {
  if (const auto* table = short_map<T>(n, incx, incy)) {
    return table->transform(n, first<T>(x, n, incx), incx, first<T>(y, n, incy), incy, c, s, -s, c);
  }
  if (n > 0) ridge::rot(general(), strided<T>(x, n, incx), strided<T>(y, n, incy), c, s);
}

template <class T>
RIDGE_INLINE void rotg(T* a, T* b, Real<T>* c, T* s) {
  ridge::rotg(context, a, b, c, s);
}

template <class T>
RIDGE_INLINE void rotm(Index n, T* x, Index incx, T* y, Index incy, const T* param) {
  if (const auto* table = short_map<T>(n, incx, incy)) {
    return cpu::with_modified_rotation(param, [&](auto... h) RIDGE_LAMBDA {
      table->transform(n, first<T>(x, n, incx), incx, first<T>(y, n, incy), incy, h...);
    });
  }
  if (n > 0) ridge::rotm(general(), vector(x, n, incx), vector(y, n, incy), param);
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
