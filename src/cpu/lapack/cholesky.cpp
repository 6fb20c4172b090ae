// A = L L^H. An upper triangle is the lower one of A^T, whose factor is U^T.
#include "cpu/lapack/algebra.h"
#include "cpu/lapack/pipeline.h"
#include "cpu/lapack/plan.h"
#include "cpu/lapack/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

// A panel's packed triangle, a block of rows for each thread, and the diagonal's reciprocals.
template <class T>
struct Room {
  Room(Index width, Index own_rows, Index threads) : lanes(cpu::lanes<T>(tuning.isa)) {
    const Index side = round_up(width, std::max(lanes, CholeskyKernels<T>::strip(tuning.isa)));
    step = staggered<T>(side * lanes);
    triangle = side / lanes * step;
    own = own_rows / lanes * step;
    reciprocals = triangle + threads * own;
    bytes = (reciprocals + side) * kBytes<T>;
  }

  Index lanes, step, triangle, own, reciprocals, bytes;
};

// For a panel that is all triangle, on this thread.
template <class T>
Index factor_alone(const Matrix<T>& a, const Room<T>& room, T* memory) {
  const auto& table = kernels<CholeskyKernels<T>>();
  const Index n = a.rows();
  Slivers<T> all{memory, room.step, {0, n}};
  table.copy[0](a, all, n);
  const Index bad = table.advance(all, {0, n}, memory,
                                  reinterpret_cast<Real<T>*>(memory + room.reciprocals), nullptr);
  if (bad != 0) all.rows.end = bad;
  table.copy[1](a, all, n);
  return bad;
}

// Blocks of rows go to the threads in order. Each follows the one before across the triangle, and
// then adds its own part to that. After a bad pivot no later row is written, whatever the blocks
// are.
template <class T>
Index factor_blocks(const Lease& lease, const Matrix<T>& panel, Index height, const Room<T>& room,
                    T* memory) {
  const auto& table = kernels<CholeskyKernels<T>>();
  const Index m = panel.rows(), n = panel.cols(), upper_blocks = ceil_div(n, height);
  auto* const reciprocals = reinterpret_cast<Real<T>*>(memory + room.reciprocals);
  alignas(kLineBytes) std::atomic<Index> finished = 0;
  std::atomic<Index> bad = 0;
  const auto work = [&](Index task, int member) {
    const bool is_upper = task < upper_blocks;
    const Index top = is_upper ? task * height : n + (task - upper_blocks) * height;
    Slivers<T> block{
        memory + (is_upper ? top / room.lanes * room.step : room.triangle + member * room.own),
        room.step,
        {top, std::min(top + height, is_upper ? n : m)}};
    table.copy[0](panel, block, n);
    // This thread is likely to take those rows next.
    const Index ahead = std::min(block.rows.end + (lease.size() - 1) * height, m);
    const Matrix<T> next = rows_of(panel, {ahead, std::min(ahead + height, m)});
    for (Index j = 0, end = std::min(top, n); j < end;) {
      wait_for(finished, j + 1);
      const Index ready = std::min<Index>(finished, end);
      if (bad != 0) return;
      table.advance(block, {std::exchange(j, ready), ready}, memory, reciprocals,
                    next.rows() > 0 ? &next : nullptr);
    }
    if (is_upper) {
      const Index own = table.advance(block, block.rows, memory, reciprocals, nullptr);
      if (own != 0) bad = block.rows.end = own;
      finished.store(own != 0 ? n : block.rows.end, std::memory_order_release);
    }
    table.copy[1](panel, block, n);
  };
  run_in_order(lease, upper_blocks + ceil_div(m - n, height), std::cref(work));
  return bad;
}

// Without memory: a column at a time.
template <class T>
Index factor_unpacked(const Backend& on, const Matrix<T>& a) {
  for (Index j = 0, n = a.rows(); j < n; ++j) {
    a(j, j) = std::real(a(j, j));
    Algebra<T>::multiply(on, -1, a.block(j, 0, n - j, j), adjoint(a.block(j, 0, 1, j)), 1,
                         a.block(j, j, n - j, 1));
    const Real<T> pivot = std::real(a(j, j));
    a(j, j) = pivot;
    if (!std::isgreater(pivot, 0)) return j + 1;
    a(j, j) = std::sqrt(pivot);
    Algebra<T>::scale(a.block(j + 1, j, n - j - 1, 1), 1 / std::sqrt(pivot));
  }
  return 0;
}

// The first `width` columns of A, which is square. Nothing, if memory has run out.
template <class T>
__attribute__((noinline)) std::optional<Index> factor_panel(const Backend& on, const Matrix<T>& a,
                                                            Index width) {
  const Lease lease(on, threads_for_cholesky<T>(a.rows(), width, tuning));
  const Index height = cholesky_rows<T>(a.rows(), width, lease.size(), tuning);
  const Room<T> room(width, width < a.rows() ? height : 0, lease.size());
  const Workspace memory(room.bytes);
  if (memory.is_short()) return {};
  if (height >= a.rows() && width == a.rows()) return factor_alone(a, room, memory.as<T>());
  return factor_blocks(lease, columns_of(a, {0, width}), height, room, memory.as<T>());
}

template <class T>
__attribute__((noinline)) Index factor_panels(const Backend& on, Matrix<T> a, Index width) {
  for (Index done = 0;; done += width) {
    const Index count = std::min(width, a.rows()), rest = a.rows() - count;
    const std::optional<Index> own = factor_panel(on, a, count);
    if (const Index bad = own ? *own : factor_unpacked(on, a); bad != 0) return done + bad;
    if (rest == 0 || !own) return 0;
    const Matrix<T> below = a.block(count, 0, rest, count);
    a = a.block(count, count, rest, rest);
    Algebra<T>::multiply(on, -1, below, adjoint(below), 1, hermitian(a, Uplo::lower));
  }
}

}  // namespace

template <class T>
Index factor_cholesky(const Backend& on, const Block<T>& a, Uplo uplo) {
  const Index n = a.rows;
  if (n == 0) return 0;
  const bool is_lower = uplo == Uplo::lower;
  const auto [route, width] = cholesky_order<T>(n);
  if (route == Route::unrolled) {
    return kernels<TinyKernels<T>>().cholesky[n - 1](a.data, is_lower ? 1 : a.step,
                                                     is_lower ? a.step : 1);
  }
  const Matrix<T> lower = is_lower ? a.view() : transposed(a.view());
  if (n > kTiny) return factor_panels(on, lower, width);
  alignas(kLineBytes) std::byte storage[(kTiny + 1) * (kTiny * sizeof(T) + 2 * kLineBytes)];
  return factor_alone(lower, Room<T>(n, 0, 0), reinterpret_cast<T*>(storage));
}

template <class T>
void solve_cholesky(const Backend& on, const Block<T>& factor, Uplo uplo, const Block<T>& b) {
  const bool is_lower = uplo == Uplo::lower;
  const Op first = is_lower ? Op::plain : Op::adjoint, second = is_lower ? Op::adjoint : Op::plain;
  if (substitutes<T>(factor.rows, b.cols)) {
    const auto triangle = [&](Op op) {
      return Substitution<T>::Triangle::of(factor, op, Diag::stored);
    };
    return kernels<TinyKernels<T>>().solve[factor.rows - 1]({triangle(first), triangle(second)}, b);
  }
  solve_triangle(on, factor, uplo, Diag::stored, first, b);
  solve_triangle(on, factor, uplo, Diag::stored, second, b);
}

#define RIDGE_INSTANTIATE(T) RIDGE_INSTANCE(factor_cholesky<T>) RIDGE_INSTANCE(solve_cholesky<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
