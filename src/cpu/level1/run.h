// Level 1, and operations that take matrices an element at a time.
#pragma once

#include "cpu/level1/kernels.h"

namespace ridge::cpu {

template <class S, class T>
void run(const Backend& on, const Map<S, T>& job);
template <class S, class T>
void run(const Backend& on, const Reduction<S, T>& job);
RIDGE_RUNNER(const Backend&, MakeRotation)
RIDGE_RUNNER(const Backend&, MakeModifiedRotation)
RIDGE_RUNNER(const Backend&, Sum)
RIDGE_RUNNER(const Backend&, DiagonalProduct)
RIDGE_RUNNER(const Backend&, TriangleCopy)

/// C = beta C, where a zero beta overwrites.
template <class T>
void scale(const Backend& on, const Columns<T>& c, T beta);

/// y = alpha x + beta y on the calling thread, reading nothing whose factor is zero.
template <class T>
RIDGE_INLINE void combine(Index n, T alpha, Strided<const T> x, T beta, Strided<T> y) {
  const auto& table = kernels<MapKernels<T>>();
  if (alpha == T{0}) [[unlikely]] {
    if (beta == T{1}) return;
    if (beta == T{0}) {
      for (Index i = 0; i < n; ++i) y[i] = 0;
      return;
    }
    x = y.read_only();
    std::swap(alpha, beta);
  }
  const bool real = kComplex<T> && std::imag(alpha) == 0 && std::imag(beta) == 0;
  const auto& by = real ? table.by_real : table.by_any;
  run_kernel(beta == T{0} ? by.scale : beta == T{1} ? by.axpy : by.axpby, n, alpha, x, beta, y);
}

/// x itself if it is plain, and otherwise a plain copy of it in `buffer`.
template <class T>
RIDGE_INLINE const T* gathered(Index n, Strided<const T> x, T* buffer) {
  if (x.is_plain()) return x.first;
  run_kernel<T>(kernels<MapKernels<T>>().copy, n, 0, x, 0, {buffer, 1});
  return buffer;
}

}  // namespace ridge::cpu
