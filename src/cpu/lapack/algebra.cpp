#include "cpu/lapack/algebra.h"

#include <cstring>

#include "cpu/level1/run.h"
#include "cpu/level3/run.h"
#include "job/restate.h"

namespace ridge::cpu {

template <class T>
void Algebra<T>::multiply(const Backend& on, T alpha, const Read& a, const Read& b, T beta,
                          const Matrix<T>& c) {
  if (c.rows() > 0 && c.cols() > 0) run(on, product<T>(alpha, a, b, beta, c, Routine::gemm));
}
template <class T>
void Algebra<T>::multiply(const Backend& on, T alpha, const Read& a, const Read& b, T beta,
                          const Symmetric<T>& c) {
  if (c.rows() > 0) run(on, product<T>(alpha, a, b, beta, c, Routine::gemmt));
}
template <class T>
void Algebra<T>::multiply_part(T alpha, const Read& a, const Read& b, T beta, const Matrix<T>& c) {
  if (c.rows() == 0 || c.cols() == 0 || a.cols() == 0) return;
  multiply_here(product<T>(alpha, a, b, beta, c, Routine::gemm),
                {Route::tiles, deepest_block<T>(tuning.isa)});
}

template <class T>
void Algebra<T>::multiply(const Backend& on, Side side, T alpha, const Triangular<const T>& a,
                          const Matrix<T>& b) {
  if (b.rows() == 0 || b.cols() == 0) return;
  alpha == T{0} ? fill(b, 0) : run(on, triangular_product<T>(side, alpha, a, b, false));
}
template <class T>
void Algebra<T>::solve(const Backend& on, Side side, T alpha, const Triangular<const T>& a,
                       const Matrix<T>& b) {
  if (b.rows() > 0 && b.cols() > 0) run(on, triangular_product<T>(side, alpha, a, b, true));
}

template <class T>
void Algebra<T>::copy(const Read& from, const Matrix<T>& to) {
  const Block<T> out = as_stored(to);
  if (out.rows == 0 || out.cols == 0) return;
  if (from.is_row_major() != to.is_row_major() && from.ld() > 1) {
    return kernels<PackKernels<T>>().pack({from.data(), from.ld(), 1}, out.rows, out.cols,
                                          {out.data, out.step, out.rows, out.rows});
  }
  const Index step = from.is_row_major() == to.is_row_major() ? from.ld() : 1;
  for (Index j = 0; j < out.cols; ++j) std::copy_n(from.data() + j * step, out.rows, out.at(0, j));
}

template <class T>
void Algebra<T>::fill(const Matrix<T>& a, T value) {
  const Block<T> out = as_stored(a);
  for (Index j = 0; j < out.cols; ++j) {
    value == T{0} ? void(std::memset(static_cast<void*>(out.at(0, j)), 0, out.rows * sizeof(T)))
                  : void(std::fill_n(out.at(0, j), out.rows, value));
  }
}

template <class T>
void Algebra<T>::scale(const Matrix<T>& a, Real<T> factor) {
  const Block<T> out = as_stored(a);
  for (Index j = 0; j < out.cols && out.rows > 0; ++j)
    combine<T>(out.rows, 0, {}, factor, {out.at(0, j), 1});
}

template <class T>
Real<T> Algebra<T>::largest(const Read& a) {
  const Block<const T> in = as_stored(a);
  const auto search = kernels<ReduceKernels<Real<T>>>().extreme[1];
  const bool is_dense = in.step == in.rows;
  const Index length = in.rows * (is_dense ? in.cols : 1) * kParts<T>;
  constexpr Index kMost = kChunkBytes / kBytes<Real<T>>;
  double most = 0;
  for (Index j = 0; j < (is_dense ? 1 : in.cols); ++j) {
    const auto* const parts = reinterpret_cast<const Real<T>*>(in.at(0, j));
    for (Index i = 0; i < length; i += kMost) {
      most = std::max(most, search(std::min(kMost, length - i), parts + i, 1).key);
    }
  }
  return static_cast<Real<T>>(most);
}

#define RIDGE_INSTANTIATE(T) template struct Algebra<T>;
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
