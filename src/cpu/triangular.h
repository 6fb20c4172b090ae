// trmm and trsm: halves the triangle until it is small, and leaves the rest to the level-3 engine.
#pragma once

#include <ridge/context.h>

#include "cpu/kernels.h"

namespace ridge::cpu {

/// B = alpha A B or alpha B A, with the inverse of A if `solve`. No size is zero.
template <class T>
struct TriangularJob {
  Side side;
  Operand<T> a;
  Uplo uplo;
  bool unit;
  bool solve;
  T alpha;
  Columns<T> b;
};

template <class T>
void apply_triangle(const Context& ctx, const TriangularJob<T>& job);

}  // namespace ridge::cpu
