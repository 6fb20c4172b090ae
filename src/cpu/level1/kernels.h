// What the kernel files of level 1 offer. Kernels run on one thread and allocate nothing.
#pragma once

#include <functional>

#include "cpu/machine/isa.h"
#include "job/backend.h"

namespace ridge::cpu {

/// A reduction over no more than this is one call of its kernel.
inline constexpr Index kShortBytes = Index{48} << 10;

/// Whether vectors with these steps are certain to take up no more than that.
template <class T>
RIDGE_INLINE bool is_short(Index n, auto... steps) {
  constexpr Index kEach = kShortBytes / sizeof...(steps);
  return __builtin_expect(n <= kEach / kLineBytes, true) ||
         (n <= kEach / kBytes<T> && (... | steps) == 1);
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
  Maps<T> entries;  ///< For the back end's table. They take short calls straight to those above.
};

template <class T>
RIDGE_INLINE void run_kernel(typename MapKernels<T>::Update kernel, Index n, T alpha,
                             Strided<const T> x, T beta, Strided<T> y) {
  kernel(n, x.first, x.step, x.conjugated, y.first, y.step, std::real(alpha), std::imag(alpha),
         std::real(beta), std::imag(beta));
}

/// Long sums are kept in double.
template <class T>
using Total = std::conditional_t<kComplex<T>, std::complex<double>, double>;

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
  Reductions<T> entries;  ///< As MapKernels::entries.
};

/// Not in a kernel's file, where Clang may move it ahead of the test that guards it.
template <class R>
R root_of(double total);

/// Whether a search is over before it begins: a NaN in first place wins.
template <class T>
RIDGE_INLINE bool wins_at_once(const T& first) {
  return std::isunordered(std::real(first), std::imag(first));
}

/// Rows in panels of `height`: element (i, j) is at (i / height) * panel_step + i % height +
/// j * col_step. If panel_step is `height`, that is a plain matrix.
template <class T>
struct Panels {
  T* data;
  Index col_step;
  Index height;
  Index panel_step;
  /// Whether `pack` may fill up each column's last vector, which is faster to store and to load.
  bool is_padded = false;
};

/// kernels/pack.cpp.
template <class T>
struct PackKernels {
  /// Copies a block, mirroring it if it is symmetric or Hermitian. from.conjugated is not applied.
  /// The panels' height is a multiple of the vector length, or at least `rows`.
  void (*pack)(const Operand<T>& from, Index rows, Index cols, const Panels<T>& to);
};

/// A run of D = alpha R + beta C. R or C is null if its factor is zero, and alpha is zero only
/// if beta is.
template <class T>
struct AddRun {
  T alpha;
  T beta;
  const void* r;
  const void* c;
  void* d;
  detail::Encoding r_encoding;
  detail::Encoding c_encoding;
  detail::Encoding d_encoding;
  bool conjugate_r;
  bool conjugate_c;
  bool saturate;
  bool prefetches;
  bool bypass_cache;  ///< Then call `fence` before D is handed on.
};

/// kernels/add.cpp.
template <class T>
struct AddKernels {
  using Add = void (*)(const AddRun<T>& run, Index n);
  /// The kernel for these factors and encodings.
  Add (*choose)(const AddRun<T>& run);
  void (*fence)();
};

}  // namespace ridge::cpu
