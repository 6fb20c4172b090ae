// Each of LAPACK's routines, in terms of the steps.
#include "cpu/eigen/run.h"

#include "cpu/lapack/algebra.h"
#include "cpu/machine/tuning.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

template <class R>
void transpose_in_place(const Block<R>& a) {
  constexpr Index kSide = 32;
  R buffer[kSide * kSide];
  for (Index j = 0; j < a.cols; j += kSide) {
    for (Index i = j; i < a.rows; i += kSide) {
      const Index rows = std::min(kSide, a.rows - i), cols = std::min(kSide, a.cols - j);
      const Matrix<R> own = a.block(i, j, rows, cols).view(),
                      mirror = transposed(a.block(j, i, cols, rows).view());
      Algebra<R>::copy(own, col_major(buffer, rows, cols));
      if (i != j) Algebra<R>::copy(mirror, own);
      Algebra<R>::copy(col_major(buffer, rows, cols), mirror);
    }
  }
}

// bdsdc. A lower matrix is the transpose of an upper one.
template <class R>
bool solve_bidiagonal(const Backend& on, const Spectrum<R>& job) {
  const Index n = job.u.rows;
  const Workspace memory(division_bytes<R>(n, n));
  if (memory.is_short()) return false;
  const bool is_upper = job.uplo == Uplo::upper;
  divide_bidiagonal(on, n, job.d, job.e, is_upper ? job.u : job.v, is_upper ? job.v : job.u,
                    Arena(memory.as<char>()));
  transpose_in_place(job.v);
  return true;
}

// lasr. A complex element's parts turn alike, and rows turn as the columns of a transposed copy.
template <class T>
bool rotate_in_sequence(const Backend& on, const Spectrum<T>& job) {
  using R = Real<T>;
  const auto rotate = [&](const Block<T>& part, Index first) {
    const Block<R> parts{reinterpret_cast<R*>(part.data), part.rows * kParts<T>, part.cols,
                         part.step * kParts<T>};
    kernels<RotationKernels<R>>().columns(parts, job.d + first, job.e + first, job.is_forwards);
  };
  const Block<T>& a = job.a;
  const Index threads = a.rows * a.cols * kBytes<T> / tuning.matrix_share;
  if (job.side == Side::right) {
    Lease(on, threads).share(a.rows, 4 * kPerLine<T>, [&](Range rows) {
      rotate(a.block(rows.begin, 0, rows.size(), a.cols), 0);
    });
    return true;
  }
  // The copy is of a few columns, and of as many rows as the L1 cache holds. Its last row starts
  // the next.
  Lease(on, threads).share(a.cols, 4 * kPerLine<T>, [&](Range cols) {
    constexpr Index kWidth = 4 * kPerLine<T>, kHeight = 64;
    alignas(kLineBytes) std::byte storage[kWidth * (kHeight + 1) * sizeof(T)];
    const Index pieces = ceil_div(a.rows - 1, kHeight);
    for (Index j = cols.begin; j < cols.end; j += kWidth) {
      for (Index done = 0; done < pieces; ++done) {
        const Index top = (job.is_forwards ? done : pieces - 1 - done) * kHeight;
        const Matrix<T> part = transposed(
            a.block(top, j, std::min(kHeight + 1, a.rows - top), std::min(kWidth, cols.end - j))
                .view());
        const Block<T> copy{reinterpret_cast<T*>(storage), part.rows(), part.cols(), kWidth};
        Algebra<T>::copy(part, copy.view());
        rotate(copy, top);
        Algebra<T>::copy(copy.view(), part);
      }
    }
  });
  return true;
}

template <class T>
bool follow(const Backend& on, const Spectrum<T>& job) {
  switch (job.routine) {
    case Lapack::lange:
      return *job.d = norm_of(job.a, job.norm, job.e), true;
    case Lapack::lasr:
      return rotate_in_sequence(on, job);
    case Lapack::gebrd:
      return bidiagonalise(on, job);
    case Lapack::laqr5:
      return sweep(on, job);
    case Lapack::lahqr:
      if constexpr (!kComplex<T>)
        *job.info = kernels<BulgeKernels<T>>().iterate(job.a, job.active, job.is_whole, job.u);
      return true;
    case Lapack::bdsdc:
      if constexpr (!kComplex<T>) return solve_bidiagonal(on, job);
      [[fallthrough]];
    default:
      return solve_symmetric(on, job);
  }
}

}  // namespace

template <class T>
void run(const Backend& on, const Spectrum<T>& job) {
  if (!follow(on, job)) *job.info = kOutOfMemory;
}

#define RIDGE_INSTANTIATE(T) template void run(const Backend&, const Spectrum<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
