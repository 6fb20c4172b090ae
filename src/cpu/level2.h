// The level-2 engine: cuts a matrix into pieces, and gives the kernels contiguous vectors.
#pragma once

#include <ridge/context.h>

#include <span>

#include "cpu/kernels.h"
#include "cpu/level1.h"

namespace ridge::cpu {

template <class T>
void plan_and_multiply(const Context& ctx, const Sweep<T>& sweep, T alpha,
                       const Strided<const T>& x, T beta, const Strided<T>& y);
template <class T>
void plan_and_update(const Context& ctx, const Columns<T>& a, std::span<const Term<T>> terms);

/// y = alpha (the sweep's product with x) + beta y. y may be x.
template <class T>
RIDGE_INLINE void multiply(const Context& ctx, const Sweep<T>& sweep, T alpha,
                           const Strided<const T>& x, T beta, const Strided<T>& y) {
  // Each branch makes its own copies, so that nothing goes to memory before the test.
  const auto* small = kernels_if_chosen<SmallKernels<T>>();
  if (small == nullptr || !x.is_plain() || !y.is_plain() || !small->suit(sweep)) [[unlikely]] {
    return plan_and_multiply(ctx, Sweep<T>(sweep), alpha, Strided<const T>(x), beta, Strided<T>(y));
  }
  small->set_for(sweep.a).multiply[static_cast<int>(sweep.pass)](Sweep<T>(sweep), alpha, x.first,
                                                                 beta, y.first);
}

/// Solves in place with a triangle that includes its diagonal, which is not read if `unit`.
template <class T>
void solve(const Context& ctx, const Sweep<T>& sweep, bool unit, const Strided<T>& x);

template <class T>
RIDGE_INLINE bool suit_small_update(const Band& a, std::span<const Term<T>> terms) {
  return terms.size() == 1 && kernels<SmallKernels<T>>().suit(a) && terms[0].x.is_plain() &&
         terms[0].y.step == 1;
}

/// Adds one or two terms to the stored elements.
template <class T>
RIDGE_INLINE void update(const Context& ctx, const Columns<T>& a, std::span<const Term<T>> terms) {
  if (!suit_small_update(a, terms) || a.rows * a.cols * kBytes<T> >= kBytesPerThread) {
    return plan_and_update(ctx, a, terms);
  }
  kernels<SmallKernels<T>>().set_for(a).update(a, terms[0]);
}

}  // namespace ridge::cpu
