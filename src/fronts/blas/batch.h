// MKL's batches of gemm.
#pragma once

#include <vector>

#include "call.h"

namespace ridge::abi {

// The shapes of one batch. `leading` holds the positions of lda, ldb and ldc.
template <class T>
struct GemmShapes {
  GemmShapes(Call call, char op_a, char op_b, Index m, Index n, Index k, const void* a, Index lda,
             const void* b, Index ldb, void* c, Index ldc)
      : op_a(op_a),
        op_b(op_b),
        left(call.matrix<const T>(a, m, k, lda, op_a)),
        right(call.matrix<const T>(b, k, n, ldb, op_b)),
        result(call.matrix<T>(c, m, n, ldc)) {}

  bool are_legal(Call call, std::array<int, 3> leading) const {
    return call.op(1, op_a) && call.op(2, op_b) && call.size(3, left.rows()) &&
           call.size(4, right.cols()) && call.size(5, left.cols()) &&
           call.leading(leading[0], left) && call.leading(leading[1], right) &&
           call.leading(leading[2], result);
  }

  char op_a;
  char op_b;
  Matrix<const T> left;
  Matrix<const T> right;
  Matrix<T> result;
};

template <class T>
void gemm_strided(Call call, const GemmShapes<T>& shapes, T alpha, T beta, Index stride_a,
                  Index stride_b, Index stride_c, Index count) {
  const bool one_output = count <= 1 || shapes.result.rows() == 0 || shapes.result.cols() == 0;
  if (call.layout() && shapes.are_legal(call, {8, 11, 15}) && call.size(9, stride_a) &&
      call.size(12, stride_b) && call.size(16, stride_c - !one_output) && call.size(17, count)) {
    ridge::gemm(unchecked(), alpha, batch(shapes.left, count, stride_a),
                batch(shapes.right, count, stride_b), beta, batch(shapes.result, count, stride_c));
  }
}

// shapes_of(g) is group g's GemmShapes. Every group is checked before any is computed.
template <class T, class Int, class ShapesOf>
void gemm_grouped(Call call, const ShapesOf& shapes_of, const void* alphas, const void* a,
                  const void* b, const void* betas, const void* c, Index groups, const Int* sizes) {
  if (!call.layout() || !call.size(14, groups)) return;
  for (Index g = 0; g < groups; ++g) {
    if (!shapes_of(g).are_legal(call, {8, 10, 13}) || !call.size(15, sizes[g])) return;
  }
  // Threads share the members of all groups if there is memory to list them.
  std::vector<GemmGroup<T>> listed;
  try {
    if (groups > 1) listed.reserve(groups);
  } catch (const std::bad_alloc&) {
  }
  for (Index g = 0, first = 0; g < groups; first += sizes[g++]) {
    const GemmShapes<T> shapes = shapes_of(g);
    const GemmGroup<T> group{static_cast<const T*>(alphas)[g],
                             batch(static_cast<const T* const*>(a) + first, sizes[g], shapes.left),
                             batch(static_cast<const T* const*>(b) + first, sizes[g], shapes.right),
                             static_cast<const T*>(betas)[g],
                             batch(static_cast<T* const*>(c) + first, sizes[g], shapes.result)};
    listed.capacity() > 0 ? listed.push_back(group) : ridge::gemm<T>(unchecked(), {&group, 1});
  }
  ridge::gemm<T>(unchecked(), listed);
}

}  // namespace ridge::abi
