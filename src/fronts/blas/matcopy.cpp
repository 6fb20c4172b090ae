#include "matcopy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace ridge::abi {
namespace {

// Moves the columns of `a` to a new leading dimension, each before it would be overwritten.
template <class T>
void change_leading(T* a, Index rows, Index cols, Index lda, Index ldb) {
  for (Index step = 1; step < cols && lda != ldb; ++step) {
    const Index j = ldb < lda ? step : cols - step;
    std::memmove(a + j * ldb, a + j * lda, rows * sizeof(T));
  }
}

// Transposes without memory. Sending each element to its new place links the places into cycles,
// and into chains that start outside the new matrix and end outside the old one. A chain is moved
// from its start, and a cycle from its lowest address.
template <class T>
void transpose_by_cycles(T* a, Index rows, Index cols, Index lda, Index ldb) {
  const auto in_old = [&](Index at) { return at % lda < rows && at / lda < cols; };
  const auto in_new = [&](Index at) { return at % ldb < cols && at / ldb < rows; };
  const auto next = [&](Index at) { return at / lda + at % lda * ldb; };
  const auto leads_cycle = [&](Index start) {
    Index at = next(start);
    while (at > start && in_old(at)) at = next(at);
    return at == start;
  };
  for (Index j = 0; j < cols; ++j) {
    for (Index start = j * lda; start < j * lda + rows; ++start) {
      if (in_new(start) && !leads_cycle(start)) continue;
      T carried = a[start];
      Index at = start;
      do {
        at = next(at);
        std::swap(carried, a[at]);
      } while (at != start && in_old(at));
    }
  }
}

}  // namespace

template <Scalar T>
void scale_in_place(T alpha, const Matrix<const T>& r, const Matrix<T>& d) {
  const Form& from = detail::Access::form(r);
  const Form& to = detail::Access::form(d);
  T* const a = d.data();
  if (from.rows == 0 || from.cols == 0) return;

  if (from.transposed == to.transposed) {
    change_leading(a, from.rows, from.cols, from.ld, to.ld);
  } else if (T* const copy = static_cast<T*>(std::malloc(from.rows * from.cols * sizeof(T)))) {
    for (Index j = 0; j < from.cols; ++j) {
      std::copy_n(a + j * from.ld, from.rows, copy + j * from.rows);
    }
    Form compact = from;
    compact.ld = from.rows;
    add(unchecked(), alpha, Matrix<const T>(copy, compact), d);
    std::free(copy);
    return;
  } else {
    transpose_by_cycles(a, from.rows, from.cols, from.ld, to.ld);
  }
  Form moved = to;
  moved.conjugated = from.conjugated;
  add(unchecked(), alpha, Matrix<const T>(a, moved), d);
}

#define RIDGE_INSTANTIATE(T) \
  template void scale_in_place(T, const Matrix<const T>&, const Matrix<T>&)
RIDGE_INSTANTIATE(float);
RIDGE_INSTANTIATE(double);
RIDGE_INSTANTIATE(std::complex<float>);
RIDGE_INSTANTIATE(std::complex<double>);

}  // namespace ridge::abi
