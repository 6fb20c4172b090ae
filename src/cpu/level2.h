// The level-2 engine: cuts a matrix into pieces, and gives the kernels contiguous vectors.
#pragma once

#include <ridge/context.h>

#include <span>

#include "cpu/kernels.h"

namespace ridge::cpu {

/// y = alpha (the sweep's product with x) + beta y. y may be x.
template <class T>
void multiply(const Context& ctx, const Sweep<T>& sweep, T alpha, const Strided<const T>& x, T beta,
              const Strided<T>& y);

/// Solves in place with a triangle that includes its diagonal, which is not read if `unit`.
template <class T>
void solve(const Context& ctx, const Sweep<T>& sweep, bool unit, const Strided<T>& x);

/// Adds one or two terms to the stored elements.
template <class T>
void update(const Context& ctx, const Columns<T>& a, std::span<const Term<T>> terms);

}  // namespace ridge::cpu
