// One QR sweep with many shifts. A chain of bulges moves through a window on the diagonal, and the
// rest of the matrix gets the product of its reflectors by level 3.
#include "cpu/eigen/run.h"
#include "cpu/lapack/algebra.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {

template <class T>
bool sweep(const Backend& on, const Spectrum<T>& job) {
  using A = Algebra<T>;
  constexpr Index kMostLines = 1024;
  const Block<T>& h = job.a;
  const auto [top, end] = job.active;
  const Index count = std::ssize(job.shifts) / 2, most = 4 * count,
              lines = std::min(std::max(h.rows, job.u.rows), kMostLines);
  if (count == 0 || end - top < 2) return true;
  const Workspace memory(
      (staggered<T>(most) * most + round_up(most * lines, kPerLine<T>) + 3 * count) * kBytes<T> +
      kLineBytes);
  if (memory.is_short()) return false;
  Arena arena(memory.as<char>());
  T *const product = arena.take<T>(staggered<T>(most) * most), *const copy =
                                                                   arena.take<T>(most * lines);
  auto* const bulges = arena.take<Bulge<T>>(count);

  if (top + 2 < end) h(top + 2, top) = 0;
  for (Index step = top - 2 * (count - 1); step < end - 1; step += 2 * count) {
    const Range window{std::max(step, top), std::min(step + most, end)};
    const Index size = window.size();
    const Block<T> u = staggered_block(product, size, size);
    A::fill(col_major(product, u.step, size), 0);
    for (Index j = 0; j < size; ++j) u(j, j) = 1;
    kernels<BulgeKernels<T>>().chase(
        {h, job.active, window, {step, step + 2 * count}, count, job.shifts.data(), bulges, u});

    for (const auto& [matrix, rows] : {std::pair(h, Range{job.is_whole ? 0 : top, window.begin}),
                                       std::pair(job.u, Range{0, job.u.rows})}) {
      for (Index i = rows.begin; i < rows.end; i += lines) {
        const Matrix<T> part = matrix.block(i, window.begin, std::min(lines, rows.end - i), size)
                                   .view(),
                        old = col_major(copy, part.rows(), size);
        A::copy(part, old);
        A::multiply(on, 1, old, u.view(), 0, part);
      }
    }
    for (Index j = window.end, right = job.is_whole ? h.cols : end; j < right; j += lines) {
      const Matrix<T> part = h.block(window.begin, j, size, std::min(lines, right - j)).view(),
                      old = col_major(copy, size, part.cols());
      A::copy(part, old);
      A::multiply(on, 1, adjoint(u.view()), old, 0, part);
    }
  }
  // The caller looks only for zeros.
  for (Index k = top + 1; k < end; ++k) {
    if (is_negligible(h, k, job.active)) h(k, k - 1) = 0;
  }
  return true;
}

#define RIDGE_INSTANTIATE(T) RIDGE_INSTANCE(sweep<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
