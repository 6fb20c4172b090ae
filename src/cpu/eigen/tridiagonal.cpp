// Q^H A Q = T. A large matrix goes by panels, whose updates are put off and made by level 3.
#include <cstring>

#include "cpu/eigen/plan.h"
#include "cpu/eigen/run.h"
#include "cpu/lapack/algebra.h"
#include "cpu/level1/run.h"
#include "cpu/level2/run.h"
#include "cpu/level3/run.h"
#include "job/restate.h"

namespace ridge::cpu {
namespace {

constexpr Index kSpareColumns = 8;

template <class T>
void reduce_in_cache(const Matrix<T>& a, Real<T>* d, Real<T>* e, T* tau, Arena arena) {
  const Index n = a.rows(), size = staggered<T>(n) * (n + kSpareColumns);
  const Block<T> copy = staggered_block(arena.take<T>(size), n, n);
  std::memset(static_cast<void*>(copy.data), 0, size * sizeof(T));
  const Index side = lanes<T>(tuning.isa);
  for (Index j = 0; j < n; ++j) {
    for (Index i = j & -side; i < j; ++i) copy(i, j) = conjugate_if(true, a(j, i));
    copy(j, j) = std::real(a(j, j));
    run_kernel<T>(kernels<MapKernels<T>>().copy, n - j - 1, 0,
                  strided(a.col(j)).from(j + 1).read_only(), 0, {copy.at(j + 1, j), 1});
  }
  kernels<ReductionKernels<T>>().tridiagonalise(copy, d, e, tau);
  for (Index j = 0; j + 2 < n; ++j) {
    run_kernel<T>(kernels<MapKernels<T>>().copy, n - j - 2, 0, {copy.at(j + 2, j), 1}, 0,
                  strided(a.col(j)).from(j + 2));
  }
}

// The update so far is V W^H + W V^H. `pairs` holds a column of each in turn, so that one product
// takes both, with factors whose pairs are exchanged.
template <class T>
void reduce_panel(const Backend& on, const Matrix<T>& a, Real<T>* d, Real<T>* e, T* tau,
                  const Block<T>& pairs, T* factors) {
  using Read = Matrix<const T>;
  const Index n = a.rows(), width = pairs.cols / 2;
  const auto product = [&](T alpha, const auto& matrix, const T* x, T beta, T* y) {
    if (matrix.rows() > 0 && matrix.cols() > 0) {
      run(on, vector_product<T>(alpha, matrix, vector(x, matrix.cols()), beta,
                                vector(y, matrix.rows())));
    }
  };
  for (Index k = 0; k < width; ++k) {
    const Index rest = n - k - 1;
    T *const v = pairs.at(k + 1, 2 * k), *const w = pairs.at(k + 1, 2 * k + 1);
    for (Index i = -1; i < rest; ++i) v[i] = i < 0 ? std::real(a(k, k)) : a(k + 1 + i, k);
    for (Index c = 0; c < 2 * k; ++c) factors[c] = conjugate_if(true, pairs(k, c ^ 1));
    product(-1, Read(pairs.block(k, 0, rest + 1, 2 * k).view()), factors, 1, v - 1);
    d[k] = std::real(v[-1]);
    tau[k] = make_reflector<T>(v[0], rest - 1, {v + 1, 1});
    e[k] = std::real(std::exchange(v[0], 1));
    for (Index i = 1; i < rest; ++i) a(k + 1 + i, k) = v[i];

    const Read earlier = pairs.block(k + 1, 0, rest, 2 * k).view();
    product(tau[k], hermitian(Read(a.block(k + 1, k + 1, rest, rest)), Uplo::lower), v, 0, w);
    product(1, adjoint(earlier), v, 0, factors);
    for (Index c = 0; c < 2 * k; c += 2) std::swap(factors[c], factors[c + 1]);
    product(-tau[k], earlier, factors, 1, w);
    const T dot = std::bit_cast<T>(kernels<ReduceKernels<T>>().dot(rest, w, 1, v, 1, true));
    combine<T>(rest, times(tau[k], dot) * Real<T>{-0.5}, {v, 1}, 1, {w, 1});
  }
  const auto every_other = [&](Index first) {
    return col_major<const T>(pairs.at(width, first), n - width, width, 2 * pairs.step);
  };
  const Symmetric<T> rest = hermitian(a.block(width, width, n - width, n - width), Uplo::lower);
  run(on, job::product<T>(-1, every_other(0), adjoint(every_other(1)), 1, rest, Routine::her2k));
}

}  // namespace

template <class T>
Index tridiagonal_bytes(Index n) {
  const Index fused = std::min(n, largest_fused_order<T>());
  const Index panels = n > fused ? (staggered<T>(n) + kPerLine<T>)*2 * kReductionPanel : 0;
  return std::max(staggered<T>(fused) * (fused + kSpareColumns), panels) * kBytes<T> + kLineBytes;
}

template <class T>
void tridiagonalise(const Backend& on, const Matrix<T>& a, Real<T>* d, Real<T>* e, T* tau,
                    Arena arena) {
  const Index n = a.rows();
  Index k = 0;
  for (; n - k > largest_fused_order<T>(); k += kReductionPanel) {
    Arena own = arena;
    const Block<T> pairs = staggered_block(own.take<T>(staggered<T>(n - k) * 2 * kReductionPanel),
                                           n - k, 2 * kReductionPanel);
    reduce_panel(on, a.block(k, k, n - k, n - k), d + k, e + k, tau + k, pairs,
                 own.take<T>(pairs.cols));
  }
  reduce_in_cache(a.block(k, k, n - k, n - k), d + k, e + k, tau + k, arena);
}

#define RIDGE_INSTANTIATE(T) RIDGE_INSTANCE(tridiagonal_bytes<T>) RIDGE_INSTANCE(tridiagonalise<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
