// What the kernel files of level 1 offer. The BLAS fronts see these too.
#pragma once

#include <functional>

#include "cpu/layout.h"

namespace ridge::cpu {

/// Vectors that take up no more than this, in all, may stay in the L1 cache from call to call.
inline constexpr Index kShortBytes = Index{48} << 10;

/// Iterative methods pass over the same vectors again and again. Every other long pass on a thread
/// goes backwards, starting with what the last left in cache. No sum's order depends on it.
inline bool vectors_go_backwards() {
  static constinit thread_local bool backwards = false;
  return backwards = !backwards;
}

/// Whether pairs of elements may be updated in any order. Programs do shift a vector by copying it
/// onto itself, which works with reference BLAS's loop.
template <class T>
bool are_independent(Index n, Strided<const T> x, Strided<const T> y) {
  if (y.step == 0) return false;
  const auto [x_low, x_high] = std::minmax({&x[0], &x[n - 1]}, std::less());
  const auto [y_low, y_high] = std::minmax({&y[0], &y[n - 1]}, std::less());
  return (x.first == y.first && x.step == y.step) || std::less()(x_high, y_low) ||
         std::less()(y_high, x_low);
}

/// kernels/map.cpp: element by element, at any steps; in order if an output's step is zero.
template <class T>
struct MapKernels {
  using R = Real<T>;
  /// Factors go by parts, since compilers pack a complex float into its register through memory.
  using Update = void (*)(Index n, const T* x, Index x_step, bool conjugated, T* y, Index y_step,
                          R alpha_real, R alpha_imaginary, R beta_real, R beta_imaginary);
  struct Updates {
    Update scale;  ///< y = alpha x, where y may be x.
    Update axpy;
    Update axpby;
  };
  Updates by_any;
  /// Ignores the factors' imaginary parts, so that an infinity in one part spares the other.
  Updates by_real;
  Update copy;
  Update multiply;  ///< y = x y.
  void (*swap)(Index n, T* x, Index x_step, T* y, Index y_step);
  /// (x, y) = (h11 x + h12 y, h21 x + h22 y).
  void (*transform)(Index n, T* x, Index x_step, T* y, Index y_step, R h11, R h12, R h21, R h22);
};

template <class T>
RIDGE_INLINE void run_kernel(typename MapKernels<T>::Update kernel, Index n, T alpha,
                             Strided<const T> x, T beta, Strided<T> y) {
  kernel(n, x.first, x.step, x.conjugated, y.first, y.step, std::real(alpha), std::imag(alpha),
         std::real(beta), std::imag(beta));
}

/// Calls visit(h11, h12, h21, h22) with the matrix that rotm's `param` stands for.
template <class T, class Visit>
RIDGE_INLINE void with_modified_rotation(const T* param, const Visit& visit) {
  const T flag = param[0];
  if (flag == -2) return;
  const bool is_given = flag < 0;
  const bool has_unit_diagonal = flag == 0;
  const bool has_rest = is_given || has_unit_diagonal;
  visit(has_unit_diagonal ? 1 : param[1], has_rest ? param[3] : 1, has_rest ? param[2] : -1,
        has_unit_diagonal ? 1 : param[4]);
}

/// Long sums are kept in double.
template <class T>
using Total = std::conditional_t<kComplex<T>, std::complex<double>, double>;

/// A complex number as a function's result. The x86-64 and AArch64 ABIs return it as they do C's
/// complex types, which GCC would put together in memory, and stall on loading.
template <class R>
struct Pair {
  R real;
  R imaginary;
};
template <class T>
using Returned = std::conditional_t<kComplex<T>, Pair<Real<T>>, T>;
static_assert(sizeof(Pair<float>) == sizeof(std::complex<float>) &&
              sizeof(Pair<double>) == sizeof(std::complex<double>));

template <class T>
RIDGE_INLINE Returned<T> returned(T value) {
  if constexpr (kComplex<T>) {
    return {value.real(), value.imag()};
  } else {
    return value;
  }
}

struct Extreme {
  double key;  ///< The magnitude, negated when looking for the smallest.
  Index index;
};

/// The most that one call of a reduction's kernel covers, unless the whole is too large for a
/// cache.
inline constexpr Index kChunkBytes = Index{160} << 10;

/// kernels/reduce.cpp: at any steps.
template <class T>
struct ReduceKernels {
  /// `squares` counts anything larger than this, and NaN, as about this.
  static constexpr Real<T> kLargestSquared = sizeof(Real<T>) == 4 ? 0x1p55 : 0x1p480;

  /// Whether the result of `squares` is neither too large nor too small to trust.
  static constexpr bool is_in_range(double total) {
    constexpr double kSmallest = sizeof(Real<T>) == 4 ? 0x1p-70 : 0x1p-800;
    return total >= kSmallest && total < double{kLargestSquared} * kLargestSquared;
  }

  Returned<T> (*dot)(Index n, const T* x, Index x_step, const T* y, Index y_step, bool conjugate_x);
  Real<T> (*magnitudes)(Index n, const T* x, Index step);
  double (*squares)(Index n, const T* x, Index step);
  double (*scaled_squares)(Index n, const T* x, Index step, Real<T> scale);
  /// The first with the greatest key, for the smallest and for the largest. The key is -infinity
  /// if none is greater.
  Extreme (*extreme[2])(Index n, const T* x, Index step);
  double (*dot_in_double)(Index n, const float* x, Index x_step, const float* y, Index y_step);
};

/// Whether a search is over before it begins: a NaN in first place wins.
template <class T>
RIDGE_INLINE bool wins_at_once(const T& first) {
  return std::isunordered(std::real(first), std::imag(first));
}

}  // namespace ridge::cpu
