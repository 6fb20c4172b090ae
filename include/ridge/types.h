// Element types, options, scalar factors and the error type.
#pragma once

#include <ridge/narrow.h>

#include <bit>
#include <complex>
#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <type_traits>

#define RIDGE_API __attribute__((visibility("default")))

namespace ridge {

using Index = std::int64_t;

enum class Side : std::uint8_t { left, right };
enum class Uplo : std::uint8_t { upper, lower };
enum class Diag : std::uint8_t { stored, unit };

/// A bad argument. Thrown before anything is written; what() names the operation and the argument.
class RIDGE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {
template <class T>
inline constexpr bool kComplex =
    std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;
template <class T>
concept RealScalar = std::same_as<T, float> || std::same_as<T, double>;
}  // namespace detail

/// The four types of BLAS: s, d, c and z.
template <class T>
concept Scalar = detail::RealScalar<T> || detail::kComplex<T>;

namespace detail {
// Compilers differ in how they put a constraint or a decltype into a symbol's name, so the
// library's own templates have neither: a default argument carries their constraint.
template <Scalar>
using IfScalar = void;
template <RealScalar>
using IfReal = void;

template <class T>
struct RealOf {
  using Type = T;
};
template <class Part>
struct RealOf<std::complex<Part>> {
  using Type = Part;
};
}  // namespace detail

/// float for float and complex<float>; double for the other two.
template <class T>
using Real = typename detail::RealOf<std::remove_cvref_t<T>>::Type;

/// An alpha or a beta: a number, or the address of one in the memory of the context's device.
template <Scalar T>
class Factor {
 public:
  template <class Number>
  requires std::is_arithmetic_v<Number>
  constexpr Factor(Number value) : value_(static_cast<Real<T>>(value)) {}

  template <class Part>
  requires detail::kComplex<T>
  constexpr Factor(std::complex<Part> value) : value_(value) {}

  /// A real number, or the address of one, serves as a complex factor too.
  template <detail::RealScalar Part>
  requires std::same_as<T, std::complex<Part>>
  constexpr Factor(const Factor<Part>& real)
      : value_(real.value()),
        address_(real.address()),
        is_on_device_(real.is_on_device()),
        is_real_(true) {}

  constexpr bool is_on_device() const { return is_on_device_; }
  /// Meaningful on the host only.
  constexpr T value() const { return value_; }
  /// Meaningful on the device only: where a T is, or a Real<T> if is_real().
  constexpr const void* address() const { return address_; }
  /// Whether it was made from a Factor<Real<T>>.
  constexpr bool is_real() const { return is_real_; }

 private:
  template <Scalar U>
  friend constexpr Factor<U> on_device(const U* address);

  T value_;
  const void* address_ = nullptr;
  bool is_on_device_ = false;
  bool is_real_ = false;
};

/// A factor that is read when the operation runs. The CPU's device memory is ordinary memory.
template <Scalar T>
constexpr Factor<T> on_device(const T* address) {
  Factor<T> factor(0);
  factor.address_ = address;
  factor.is_on_device_ = true;
  return factor;
}

namespace detail {
enum class Measure : std::uint8_t { dot, dot_in_double, norm, magnitudes, largest, smallest };

// An operation takes its element type from its output; the other arguments convert to match.
template <class Argument>
using In = std::type_identity_t<Argument>;
}  // namespace detail

}  // namespace ridge
