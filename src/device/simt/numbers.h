// Arithmetic on elements, and the other small things that most kernels need.
#pragma once

#include "dialect.h"  // Each chip supplies its own. First, as it may define RIDGE_CONSTEXPR.

// The rest of what every kernel's file needs.
#include "device/simt/queue.h"

namespace ridge::cuda {

template <class T>
inline constexpr bool kIsComplex = false;
template <class R>
inline constexpr bool kIsComplex<Complex<R>> = true;

template <class T>
RIDGE_CONSTEXPR auto real_part(T value) {
  if constexpr (kIsComplex<T>) {
    return value.re;
  } else {
    return value;
  }
}
/// The type of a real or imaginary part.
template <class T>
using Part = decltype(real_part(T{}));

template <class T>
RIDGE_CONSTEXPR Part<T> imaginary_part(T value) {
  if constexpr (kIsComplex<T>) {
    return value.im;
  } else {
    return 0;
  }
}
/// A real T drops `im`.
template <class T>
RIDGE_CONSTEXPR T number(Part<T> re, Part<T> im = 0) {
  if constexpr (kIsComplex<T>) {
    return {re, im};
  } else {
    return re;
  }
}

template <class T>
RIDGE_CONSTEXPR bool equals(T value, int whole) {
  return real_part(value) == static_cast<Part<T>>(whole) && imaginary_part(value) == 0;
}
template <class T>
RIDGE_CONSTEXPR T conjugate_if(bool condition, T value) {
  return number<T>(real_part(value), condition ? -imaginary_part(value) : imaginary_part(value));
}
template <class T>
RIDGE_CONSTEXPR T real_if(bool condition, T value) {
  return number<T>(real_part(value), condition ? 0 : imaginary_part(value));
}

template <class R>
RIDGE_CONSTEXPR Complex<R> operator+(Complex<R> a, Complex<R> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class R>
RIDGE_CONSTEXPR Complex<R> operator-(Complex<R> a) {
  return {-a.re, -a.im};
}
template <class R>
RIDGE_CONSTEXPR Complex<R> operator*(R a, Complex<R> b) {
  return {a * b.re, a * b.im};
}
template <class R>
RIDGE_DEVICE Complex<R> operator*(Complex<R> a, Complex<R> b) {
  return {fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re)};
}
template <class R>
RIDGE_DEVICE Complex<R> fma(R a, Complex<R> b, Complex<R> c) {
  return {fma(a, b.re, c.re), fma(a, b.im, c.im)};
}
template <class R>
RIDGE_DEVICE Complex<R> fma(Complex<R> a, Complex<R> b, Complex<R> c) {
  return fma(a.re, b, fma(a.im, Complex<R>{-b.im, b.re}, c));
}

template <class T>
RIDGE_DEVICE Part<T> largest_part(T value) {
  return std::fmax(std::fabs(real_part(value)), std::fabs(imaginary_part(value)));
}
/// value 2^exponent.
template <class T>
RIDGE_DEVICE T shifted(T value, int exponent) {
  return number<T>(std::ldexp(real_part(value), exponent),
                   std::ldexp(imaginary_part(value), exponent));
}

/// a / b, which overflows or underflows only if the result does, or nearly.
template <class T>
RIDGE_DEVICE T divide(T a, T b) {
  if constexpr (kIsComplex<T>) {
    const auto plainly = [](T x, T y) {
      return x * (1 / fma(y.re, y.re, y.im * y.im) * conjugate_if(true, y));
    };
    const Part<T> size = largest_part(b), dividend = largest_part(a);
    if (size > Part<T>(0x1p-40) && size < Part<T>(0x1p40) && !(dividend > Part<T>(0x1p80))) {
      return plainly(a, b);
    }
    // An infinity's reciprocal is zero, unless its other part is NaN.
    if (std::isinf(size) && !std::isnan(b.re) && !std::isnan(b.im)) return Part<T>(0) * a;
    int above = 0, below = 0;
    if (std::isfinite(dividend)) std::frexp(dividend, &above);
    std::frexp(size, &below);
    return shifted(plainly(shifted(a, -above), shifted(b, -below)), above - below);
  } else {
    return a / b;
  }
}

/// alpha x + beta y, for real types exactly fma(alpha, x, beta y). What a zero multiplies is
/// ignored, and a real factor keeps the parts apart, so that an infinity in one spares the other.
template <class T>
RIDGE_DEVICE T combine(T alpha, T x, T beta, T y) {
  const auto times = [](T a, T b) { return imaginary_part(a) == 0 ? real_part(a) * b : a * b; };
  if (equals(beta, 0)) return equals(alpha, 0) ? T{} : times(alpha, x);
  if (equals(alpha, 0)) return times(beta, y);
  return imaginary_part(alpha) == 0 ? fma(real_part(alpha), x, times(beta, y))
                                    : fma(alpha, x, times(beta, y));
}

// The caller's complex numbers may be aligned only as their parts are, but usually move at once.

template <Route kRoute = Route::plain, class T>
RIDGE_DEVICE T read_if(bool active, const T* from, RIDGE_SITE) {
  if constexpr (kIsComplex<T>) {
    if (is_aligned(from, sizeof(T))) return load_if<kRoute>(active, as_pack<1>(from), site)[0];
  }
  return load_if<kRoute>(active, from, site);
}
template <class T>
RIDGE_DEVICE void write_if(bool active, T* to, const std::type_identity_t<T>& value, RIDGE_SITE) {
  if constexpr (kIsComplex<T>) {
    if (is_aligned(to, sizeof(T))) return store_if(active, as_pack<1>(to), {{value}}, site);
  }
  store_if(active, to, value, site);
}
/// Element i of x, conjugated if x says so.
template <Route kRoute = Route::plain, class T>
RIDGE_DEVICE auto read_if(bool active, const Strided<T>& x, Index i, RIDGE_SITE) {
  return conjugate_if(x.conjugated, read_if<kRoute>(active, x.at(i), site));
}

/// An element of shared memory or the workspace, where it is aligned to its size.
template <class T>
struct Cell {
  RIDGE_DEVICE T get(RIDGE_SITE) const { return load(&element, site)[0]; }
  RIDGE_DEVICE T get_if(bool active, RIDGE_SITE) const {
    return load_if(active, &element, site)[0];
  }
  RIDGE_DEVICE void set(T value, RIDGE_SITE) { store(&element, {{value}}, site); }
  RIDGE_DEVICE void set_if(bool active, T value, RIDGE_SITE) {
    store_if(active, &element, {{value}}, site);
  }

  Pack<T, 1> element;
};

template <class T>
RIDGE_DEVICE T value_of(const Scale<T>& factor, RIDGE_SITE) {
  T value = factor.value;
  if (factor.address != nullptr) {
    const auto* parts = static_cast<const Part<T>*>(factor.address);
    value =
        number<T>(load(parts, site), load_if(kIsComplex<T> && !factor.is_real, parts + 1, site));
  }
  return conjugate_if(factor.conjugated, value);
}

/// What `first` becomes in one member of a batch. A pointer is loaded only if it `is_needed`.
template <class T>
RIDGE_DEVICE T* member(T* first, const Members& members, Index index, bool is_needed = true,
                       RIDGE_SITE) {
  if (members.pointers == nullptr) return first + index * members.stride;
  const void* pointer = load_if(is_needed, members.pointers + index, site);
  return static_cast<T*>(const_cast<void*>(pointer)) + members.offset;
}

/// The sum over each aligned group of `lanes` lanes, a power of two, for all of them.
template <class T>
RIDGE_DEVICE T sum_over_lanes(T value, int lanes = kWarp, RIDGE_SITE) {
  RIDGE_UNROLLED for (int mask = kWarp / 2; mask > 0; mask /= 2) {
    if (mask < lanes) value = value + shuffle_xor(value, mask, site);
  }
  return value;
}

// By value, since device code cannot take the address of a constant as std::min would.
RIDGE_CONSTEXPR Index least(Index a, Index b) { return a < b ? a : b; }
RIDGE_CONSTEXPR Index most(Index a, Index b) { return a < b ? b : a; }
RIDGE_CONSTEXPR Index within(Index value, Index low, Index high) {
  return least(most(value, low), high);
}
/// The least power, up to `limit`, to which 2 must be raised to reach `size`.
constexpr int log2_above(Index size, int limit) {
  int power = 0;
  while (power < limit && Index{1} << power < size) ++power;
  return power;
}

/// How many members of a batch to take at a time, if each needs `bytes` of the workspace and
/// `blocks` of a grid.
constexpr Index members_at_once(Index count, Index bytes, Index blocks) {
  return within(least((Index{4} << 20) / most(bytes, 1), (Index{1} << 30) / blocks), 1, count);
}

}  // namespace ridge::cuda
