// The level-2 engine: cuts a matrix into pieces, and gives the kernels contiguous vectors.
#pragma once

#include <ridge/context.h>

#include "cpu/level1.h"
#include "cpu/level2_kernels.h"

namespace ridge::cpu {

template <class T>
void plan_and_multiply(const Context& ctx, const Sweep<T>& sweep, T alpha,
                       const Strided<const T>& x, T beta, const Strided<T>& y);
template <class T>
void plan_and_update(const Context& ctx, const Update<T>& job);
/// An element at a time: for the very smallest, and for when memory has run out.
template <class T>
void update_singly(const Update<T>& job);

/// y = alpha (the sweep's product with x) + beta y. y may be x.
template <class T>
RIDGE_INLINE void multiply(const Context& ctx, const Sweep<T>& sweep, T alpha,
                           const Strided<const T>& x, T beta, const Strided<T>& y) {
  // Each branch makes its own copies, so that nothing goes to memory before the test.
  const auto* small = kernels_if_chosen<SmallKernels<T>>();
  const auto kernel = small != nullptr ? small->kernel_for(sweep) : nullptr;
  if (kernel == nullptr || !x.is_plain() || !y.is_plain()) [[unlikely]] {
    return plan_and_multiply(ctx, Sweep<T>(sweep), alpha, Strided<const T>(x), beta, Strided<T>(y));
  }
  kernel(Sweep<T>(sweep), alpha, x.first, beta, y.first);
}

/// Solves in place with a triangle that includes its diagonal, which is not read if `unit`.
template <class T>
void solve(const Context& ctx, const Sweep<T>& sweep, bool unit, const Strided<T>& x);

template <class T>
RIDGE_INLINE void update(const Context& ctx, const Update<T>& job) {
  if (job.a.rows <= 3 && job.a.cols <= 3) return update_singly(job);
  // A second term has the first one's vectors.
  const Term<T>& term = job.terms[0];
  const auto* small = kernels_if_chosen<SmallKernels<T>>();
  const auto kernel = small != nullptr ? small->kernel_for(job) : nullptr;
  if (kernel == nullptr || !term.x.is_plain() || term.y.step != 1 ||
      (job.count == 2 && !job.terms[1].x.is_plain())) [[unlikely]] {
    return plan_and_update(ctx, job);
  }
  kernel(job);
}

}  // namespace ridge::cpu
