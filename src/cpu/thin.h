// Products with a large symmetric matrix and only a few vectors, where packing the matrix would
// cost more than multiplying by it.
#pragma once

#include "cpu/gemm.h"

namespace ridge::cpu {

/// Returns false, having done nothing, if the product is of another kind. C is a full matrix.
template <class T>
bool multiply_thin(const Context& ctx, const Product<T>& product);

}  // namespace ridge::cpu
