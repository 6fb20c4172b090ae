// Arithmetic on single elements and on sizes.
#pragma once

#include <ridge/types.h>

#include <algorithm>
#include <cmath>
#include <limits>

#define RIDGE_INLINE inline __attribute__((always_inline))
#define RIDGE_LAMBDA __attribute__((always_inline))
#define RIDGE_RARELY(condition) __builtin_expect(condition, false)

#define RIDGE_FOR_EACH_SCALAR(apply) \
  apply(float) apply(double) apply(std::complex<float>) apply(std::complex<double>)
/// Instantiates a function template that is not overloaded, without repeating its parameters.
#define RIDGE_INSTANCE(...) template std::type_identity_t<decltype(__VA_ARGS__)> __VA_ARGS__;

namespace ridge::job {

using detail::kComplex;

/// How many real numbers an element holds.
template <class T>
inline constexpr int kParts = kComplex<std::remove_const_t<T>> ? 2 : 1;

template <class T>
inline constexpr Index kBytes = sizeof(T);

/// A complex number as a function's result. The x86-64 and AArch64 ABIs return it as they do C's
/// complex types, which GCC would put together in memory, and stall on loading.
template <class R>
struct Parts {
  R real;
  R imaginary;
};
template <class T>
using Returned = std::conditional_t<kComplex<T>, Parts<Real<T>>, T>;

template <class T>
RIDGE_INLINE Returned<T> returned(T value) {
  if constexpr (kComplex<T>) {
    return {value.real(), value.imag()};
  } else {
    return value;
  }
}

template <class R>
RIDGE_INLINE std::complex<R> received(Parts<R> value) {
  return {value.real, value.imaginary};
}
RIDGE_INLINE auto received(std::floating_point auto value) { return value; }

/// An alpha or a beta.
template <class T>
struct Scale {
  constexpr Scale() = default;
  template <std::convertible_to<T> Number>
  constexpr Scale(Number number) : value(number) {}

  /// Whether the host can tell that it is `whole`. A device's kernels test the others themselves.
  constexpr bool is(int whole) const { return address == nullptr && value == T(whole); }

  T value{};
  const void* address = nullptr;  ///< In the device's own memory. If set, it replaces `value`.
  bool is_real = false;           ///< Whether only a real part is to be read there.
  bool conjugated = false;        ///< For a device.
};

/// A cache line, which is also the widest vector.
inline constexpr Index kLineBytes = 64;
template <class T>
inline constexpr Index kPerLine = kLineBytes / kBytes<T>;

constexpr Index ceil_div(Index size, Index unit) { return (size + unit - 1) / unit; }
constexpr Index round_up(Index size, Index unit) { return ceil_div(size, unit) * unit; }

/// A step between the columns of a buffer. An odd number of lines keeps them in different cache
/// sets.
template <class T>
constexpr Index staggered(Index length) {
  return round_up(length, kPerLine<T>) | kPerLine<T>;
}

/// The length, a multiple of `unit`, that cuts `size` most evenly into the fewest blocks of about
/// `most`.
constexpr Index even_block(Index size, Index most, Index unit) {
  return round_up(size <= most ? size : ceil_div(size, ceil_div(size, most)), unit);
}

/// Where part `part` of `parts` starts, when `size` is dealt out in multiples of `unit`.
constexpr Index share(Index size, Index part, Index parts, Index unit = 1) {
  return std::min(size, ceil_div(size, unit) * part / parts * unit);
}

/// How many whole elements lie between the last multiple of `bytes` and `address`.
template <class T>
Index misalignment(const T* address, Index bytes = kLineBytes) {
  return static_cast<Index>(reinterpret_cast<std::uintptr_t>(address) % bytes / sizeof(T));
}

/// A real T has no use for the second part.
template <class T>
RIDGE_INLINE T number(Real<T> real, Real<T> imaginary) {
  if constexpr (kComplex<T>) {
    return {real, imaginary};
  } else {
    return real;
  }
}

template <class T>
RIDGE_INLINE T conjugate_if(bool condition, T value) {
  if constexpr (kComplex<T>) return {value.real(), condition ? -value.imag() : value.imag()};
  return value;
}

/// The textbook product, as Fortran has it. C++'s calls a library function to recover infinities.
template <class T>
RIDGE_INLINE T times(T a, T b) {
  if constexpr (!std::floating_point<T>) {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  } else {
    return a * b;
  }
}

template <class T>
RIDGE_INLINE Real<T> largest_part(T value) {
  return std::max(std::abs(std::real(value)), std::abs(std::imag(value)));
}

template <class T>
inline constexpr Real<T> kLargestReciprocal = sizeof(Real<T>) == 4 ? 0x1p60 : 0x1p500;
/// No number up to this overflows when it is multiplied by a safe reciprocal.
template <class T>
inline constexpr Real<T> kLargestSafeDividend =
    std::numeric_limits<Real<T>>::max() / kLargestReciprocal<T> / 4;

/// Whether `reciprocal` can neither overflow nor underflow on the way.
template <class T>
RIDGE_INLINE bool has_safe_reciprocal(T value) {
  const Real<T> size = largest_part(value);
  return std::isgreater(size, 1 / kLargestReciprocal<T>) &&
         std::isless(size, kLargestReciprocal<T>);
}

/// Whether the true reciprocal has all its digits.
template <class T>
RIDGE_INLINE bool has_normal_reciprocal(T value) {
  constexpr Real<T> kLeast = std::numeric_limits<Real<T>>::min() * 16;
  const Real<T> size = largest_part(value);
  return std::isgreater(size, kLeast) && std::isless(size, 1 / kLeast);
}

template <class T>
RIDGE_INLINE T reciprocal(T value) {
  if constexpr (!std::floating_point<T>) {
    return std::conj(value) / (value.real() * value.real() + value.imag() * value.imag());
  } else {
    return 1 / value;
  }
}

/// a / b, which overflows or underflows only if the result does.
template <class T>
RIDGE_INLINE T divide(T a, T b) {
  if constexpr (kComplex<T>) {
    const auto is_huge = [](Real<T> x) {
      return std::isgreater(std::abs(x), kLargestSafeDividend<T>);
    };
    if (has_safe_reciprocal(b) && !is_huge(a.real()) && !is_huge(a.imag())) [[likely]] {
      return times(a, reciprocal(b));
    }
    if ((std::isinf(b.real()) || std::isinf(b.imag())) && !std::isunordered(b.real(), b.imag())) {
      return times(a, T(std::copysign(0, b.real()), -std::copysign(0, b.imag())));
    }
    // long double has the range for the square of any double on both architectures.
    using Long = std::complex<long double>;
    return T(times(Long(a), reciprocal(Long(b))));
  } else {
    return a / b;
  }
}

}  // namespace ridge::job

namespace ridge::cpu {
using namespace job;
}
