// omatcopy and imatcopy, with OpenBLAS's arguments.
#pragma once

#include "call.h"

namespace ridge::abi {

// D = alpha R, where both start at the same address but may differ in layout. Writes only to
// elements of one or the other.
template <Scalar T>
void scale_in_place(T alpha, const Matrix<const T>& r, const Matrix<T>& d);

// B = alpha op(A), where A is rows x cols. In place, there is no argument b.
template <class T>
void matcopy(Call call, bool in_place, char op, Index rows, Index cols, T alpha, const void* a,
             Index lda, void* b, Index ldb) {
  const bool transposes = op == 'T' || op == 'C';
  const auto to = call.matrix<T>(b, transposes ? cols : rows, transposes ? rows : cols, ldb);
  const auto from = call.matrix<const T>(a, to.rows(), to.cols(), lda, op);
  if (call.layout() && call.require(1, transposes || op == 'N' || op == 'R') &&
      call.size(2, rows) && call.size(3, cols) && call.leading(6, from) &&
      call.leading(in_place ? 7 : 8, to)) {
    in_place ? scale_in_place(alpha, from, to) : add(unchecked(), alpha, from, to);
  }
}

}  // namespace ridge::abi
