// What the eigenproblems' kernel files offer. Kernels run on one thread and allocate nothing.
#pragma once

#include "cpu/lapack/kernels.h"

namespace ridge::cpu {

/// 1 + the sum of z_i^2 / (p_i - x) = 0, where the poles p_i are d_i, or their squares. It is
/// solved in double for every type. The arrays have room for a vector beyond `count`.
struct Secular {
  static constexpr Index kRoom = 8;

  Index count;
  bool is_squared;
  const double* d;  ///< Ascending, and distinct.
  double* z;        ///< None is zero.
  /// Root j lies `offsets[j]` from the nearer of its poles, whose d is `origins[j]`. Its distances
  /// from all poles then have all their digits.
  double *origins, *offsets;
};

/// kernels/secular.cpp. Ranges start at multiples of Secular::kRoom.
struct SecularKernels {
  void (*solve)(const Secular& equation, Range roots);
  /// The z whose exact roots those are, which makes the vectors orthogonal (Gu and Eisenstat,
  /// 1995).
  void (*refit)(const Secular& equation, Range poles, double* z);
  /// For each root's vector x_i = z_i / (p_i - root): sums[0] is 1 / |x|, and the next two are the
  /// products of its direction with `rows`. If squared, sums[3] is 1 / |(-1, d_1 x_1, ...)|.
  void (*measure)(const Secular& equation, Range roots, const double* const (&rows)[2],
                  double* const (&sums)[4]);
  /// out[i] = scale numerators[i] / (the pole of d[i] - the root), for floats and for doubles.
  void (*vector[2])(const Secular& equation, Index root, double scale, const double* d,
                    const double* numerators, Index count, void* out);
};

/// One pass of a reduction to bidiagonal form. Each column j first loses p p_factors[j] and q
/// q_factors[j], which the step before owes it. Then p_factors[j] becomes `factor` v^H times the
/// column, q_factors[j] its first element less that, and `sums` gains the
/// reflected column times the
/// conjugate of that.
template <class T>
struct BidiagonalPass {
  Block<T> a;
  const T *p, *q, *v;
  T *p_factors, *q_factors;
  T factor;
  T* sums;
};

/// kernels/condense.cpp.
template <class T>
struct ReductionKernels {
  /// Reduces a Hermitian matrix as sytd2 does its lower triangle. `a` is a whole copy, whose
  /// columns are aligned and have zeros up to a whole cache line, with eight more columns of zeros
  /// to work in.
  void (*tridiagonalise)(const Block<T>& a, Real<T>* d, Real<T>* e, T* tau);
  void (*pass)(const BidiagonalPass<T>& job);
  /// The largest size, times `scale`; for complex numbers, its square. NaN if there is any.
  Real<T> (*largest)(const T* x, Index n, Real<T> scale);
};

/// kernels/rotate.cpp. For real types.
template <class R>
struct RotationKernels {
  /// For each j in turn, columns j and j + 1 become c x + s y and c y - s x, with that j's c and s.
  void (*columns)(const Block<R>& a, const R* c, const R* s, bool is_forwards);
};

/// I - tau v v^H, where v is (1, second, third).
template <class T>
struct Bulge {
  T tau, second, third;
};

/// Some steps of a QR sweep. At step s, bulge m has its reflector at row s + 2 m, if that is
/// active.
template <class T>
struct Chase {
  Block<T> h;
  Range active, window, steps;
  Index count;
  const std::complex<Real<T>>* shifts;
  Bulge<T>* bulges;
  Block<T> u;  ///< The product of the reflectors, over the window. It has zeros up to a whole line.
};

/// Whether H(k, k - 1) may be taken as zero, by the test of Ahues and Tisseur.
template <class T>
RIDGE_INLINE bool is_negligible(const Block<T>& h, Index k, Range active) {
  using R = Real<T>;
  constexpr R kPrecision = std::numeric_limits<R>::epsilon();
  const auto size = [](T x) { return std::abs(std::real(x)) + std::abs(std::imag(x)); };
  const R below = size(h(k, k - 1)),
          least = std::numeric_limits<R>::min() / kPrecision * static_cast<R>(active.size());
  if (below <= least) return true;
  R beside = size(h(k - 1, k - 1)) + size(h(k, k));
  if (beside == 0)
    beside = (k - 2 >= active.begin ? size(h(k - 1, k - 2)) : 0) +
             (k + 1 < active.end ? size(h(k + 1, k)) : 0);
  if (!(below <= kPrecision * beside)) return false;
  const auto [small_link, link] = std::minmax({below, size(h(k - 1, k))});
  const auto [small_gap, gap] = std::minmax({size(h(k, k)), size(h(k - 1, k - 1) - h(k, k))});
  return small_link * (link / (link + gap)) <=
         std::max(least, kPrecision * (small_gap * (gap / (link + gap))));
}

/// kernels/bulges.cpp.
template <class T>
struct BulgeKernels {
  /// Changes H only within the window, and in the column before it.
  void (*chase)(const Chase<T>& job);
  /// lahqr for a real matrix, but that its blocks of order 2 are left in any form.
  Index (*iterate)(const Block<Real<T>>& h, Range active, bool is_whole, const Block<Real<T>>& z);
};

}  // namespace ridge::cpu
