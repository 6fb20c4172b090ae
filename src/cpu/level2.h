// The level-2 engine: chooses a kernel, and cuts a large matrix into pieces for it.
#pragma once

#include <ridge/context.h>

#include "cpu/level2_kernels.h"

namespace ridge::cpu {

template <class T>
void multiply(const Context& ctx, const VectorProduct<T>& job);
template <class T>
void solve(const Context& ctx, const VectorSolve<T>& job);
template <class T>
void update(const Context& ctx, const Update<T>& job);

}  // namespace ridge::cpu
