// P A = L U, and what is done with the factors.
#include <numeric>

#include "cpu/lapack/algebra.h"
#include "cpu/lapack/pipeline.h"
#include "cpu/lapack/plan.h"
#include "cpu/lapack/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

template <class T>
Panels<T> unpacked(const Block<T>& l) {
  const Index height = LuKernels<T>::panel_height(tuning.isa);
  return {l.data, l.step, height, height};
}

// Swaps B's rows as the panel's were, and solves for those beside the panel's triangle.
template <class T>
__attribute__((noinline)) void solve_beside(const Block<T>& panel, const Pivots& pivots,
                                            const Block<T>& b) {
  const Index order = panel.cols, height = LuKernels<T>::panel_height(tuning.isa);
  const bool packs = order * order * kBytes<T> > tuning.nearest;
  const Workspace memory(packs ? round_up(order, height) * order * kBytes<T> : 0);
  Panels<T> l = unpacked(panel);
  if (packs && !memory.is_short()) {
    l = {memory.as<T>(), height, height, height * order, true};
    kernels<PackKernels<T>>().pack({panel.data, 1, panel.step}, order, order, l);
  }
  kernels<LuKernels<T>>().eliminate(l, order, pivots, b, {0, order});
}

// Gives B, which has the same rows, what a factored panel owes it. Either way has the same bits.
template <class T>
void update(const Block<T>& panel, const Pivots& pivots, const Block<T>& b) {
  const Index order = panel.cols, rest = panel.rows - order;
  if (panel.rows * order * kBytes<T> <= tuning.unpacked_panel) {
    return kernels<LuKernels<T>>().eliminate(unpacked(panel), order, pivots, b, {0, b.rows});
  }
  solve_beside(panel, pivots, b);
  Algebra<T>::multiply_part(-1, panel.block(order, 0, rest, order).view(),
                            b.block(0, 0, order, b.cols).view(), 1,
                            b.block(order, 0, rest, b.cols).view());
}

// Each strip takes all that the earlier ones give it, and is then factored. If it is tall, threads
// share its rows, and each comes back to the same ones.
template <class T>
__attribute__((noinline)) Index factor_strips(const Backend& on, const Block<T>& a,
                                              const Pivots& pivots) {
  constexpr Index kStrip = LuKernels<T>::kStrip;
  const auto& table = kernels<LuKernels<T>>();
  const Panels<T> l = unpacked(a);
  const Lease lease(on, threads_for_strips<T>(a.rows, a.cols, tuning));
  const Index top = lease.size() == 1 ? a.rows : round_up(a.cols, l.height);
  Index bad = 0;
  // A narrow strip comes first, where no tile has to repeat its columns.
  for (Range cols{0, (a.cols - 1) % kStrip + 1}; cols.begin < a.cols;
       cols = {cols.end, cols.end + kStrip}) {
    const Block<T> strip = a.columns(cols);
    if (cols.begin > 0) table.eliminate(l, cols.begin, pivots, strip, {0, top});
    if (cols.begin > 0 && top < a.rows) {
      lease.share(a.rows - top, l.height, [&](Range rows) {
        table.eliminate(l, cols.begin, pivots, strip, {top + rows.begin, top + rows.end});
      });
    }
    const Index own = table.factor_strip(strip, cols.begin, pivots);
    bad = bad != 0 ? bad : own;
    table.swap(a.columns({0, cols.begin}), pivots, cols, true);
  }
  return bad;
}

// Swaps that reach only these rows. If there are many, they are composed, and each column then
// passes from end to end through a buffer: swapping in place would wait for memory at every step.
template <class T>
__attribute__((noinline)) void permute(const Block<T>& a, const Pivots& pivots, Range rows,
                                       bool is_forwards) {
  const Index count = rows.size();
  bool composes = count >= tuning.composed_swaps && a.cols >= 8 &&
                  count <= std::numeric_limits<std::int32_t>::max();
  for (Index i = rows.begin; i < rows.end && composes; ++i) composes = rows.holds(pivots[i]);
  const Workspace memory(composes ? count * (kBytes<T> + kBytes<std::int32_t>) : 0);
  if (!composes || memory.is_short())
    return kernels<LuKernels<T>>().swap(a, pivots, rows, is_forwards);
  T* const buffer = memory.as<T>();
  auto* const sources = reinterpret_cast<std::int32_t*>(buffer + count);
  std::iota(sources, sources + count, 0);
  for (Index done = 0; done < count; ++done) {
    const Index i = is_forwards ? done : count - 1 - done;
    std::swap(sources[i], sources[pivots[rows.begin + i] - rows.begin]);
  }
  if (std::is_sorted(sources, sources + count)) return;
  for (Index j = 0; j < a.cols; ++j) {
    T* const column = a.at(rows.begin, j);
    std::copy_n(column, count, buffer);
    Index i = 0;
    for (; i + kPerLine<T> <= count; i += kPerLine<T>) {
      __builtin_prefetch(column + a.step + i);
#pragma GCC unroll 16
      for (Index k = 0; k < kPerLine<T>; ++k) column[i + k] = buffer[sources[i + k]];
    }
    for (; i < count; ++i) column[i] = buffer[sources[i]];
  }
}

// For a panel that is not wide.
template <class T>
Index factor_halves(const Backend& on, const Block<T>& a, const Pivots& pivots) {
  const Index m = a.rows, n = a.cols, h = lu_half<T>(m, n);
  if (h == 0) return factor_strips(on, a, pivots);
  const Block<T> a21 = a.block(h, 0, m - h, h), a22 = a.block(h, h, m - h, n - h);
  const Index earlier = factor_halves(on, a.columns({0, h}), pivots);
  solve_beside(a.columns({0, h}), pivots, a.columns({h, n}));
  Algebra<T>::multiply(on, -1, a21.view(), a.block(0, h, h, n - h).view(), 1, a22.view());
  const Index later = factor_halves(on, a22, pivots.from(h));
  kernels<LuKernels<T>>().swap(a.columns({0, h}), pivots, {h, n}, true);
  return earlier != 0 ? earlier : later != 0 ? later + h : 0;
}

template <class T>
__attribute__((noinline)) Index factor_panels(const Backend& on, const Block<T>& a,
                                              const Pivots& pivots, Index width) {
  const Index count = std::min(a.rows, a.cols);
  const auto from = [&](Range panel, Range cols) {
    return a.block(panel.begin, cols.begin, a.rows - panel.begin, cols.size());
  };
  Index bad = 0;
  const auto factor = [&](Range panel) {
    const Index own = factor_halves(on, from(panel, panel), pivots.from(panel.begin));
    if (bad == 0 && own != 0) bad = panel.begin + own;
  };
  const auto bring_up = [&](Range panel, Range cols) {
    update(from(panel, panel), pivots.from(panel.begin), from(panel, cols));
  };
  const Index threads = threads_for_panels<T>(Lapack::getrf, a.rows, a.cols, tuning);
  factor_in_panels(on, threads, {count, a.cols, width}, std::cref(factor), std::cref(bring_up));

  // L's swaps come last, when no one is reading it, and each column then takes all in one visit.
  const Index panels = ceil_div(count, width) - 1;
  Lease(on, std::min(threads, panels)).run(panels, [&](Index k, int) {
    const Range panel{k * width, (k + 1) * width};
    permute(a.columns(panel), pivots, {panel.end, count}, true);
  });
  return bad;
}

}  // namespace

template <class T>
Index factor_lu(const Backend& on, const Block<T>& a, const Pivots& pivots) {
  if (a.rows == 0 || a.cols == 0) return 0;
  const auto [route, width] = lu_order<T>(a.rows, a.cols, tuning.isa);
  if (route == Route::unrolled)
    return kernels<TinyKernels<T>>().lu[a.rows - 1](a.data, a.step, pivots);
  if (route == Route::in_registers) return kernels<LuKernels<T>>().small(a, pivots);
  return route == Route::one_panel ? factor_halves(on, a, pivots)
                                   : factor_panels(on, a, pivots, width);
}

template <class T>
__attribute__((noinline)) void swap_rows(const Backend& on, const Block<T>& a, const Pivots& pivots,
                                         Range rows, bool is_forwards) {
  const Index bytes = rows.size() * a.cols * kLineBytes, share = 4 * tuning.matrix_share;
  Lease(on, bytes < 2 * share ? 1 : std::min(bytes / share, a.cols))
      .share(a.cols, 1, [&](Range cols) { permute(a.columns(cols), pivots, rows, is_forwards); });
}

template <class T>
void solve_lu(const Backend& on, const Block<T>& lu, const Pivots& pivots, Op op,
              const Block<T>& b) {
  const bool is_plain = op == Op::plain;
  if (substitutes<T>(lu.rows, b.cols)) {
    using Job = Substitution<T>;
    std::uint64_t places = Job::kInOrder;
    for (Index i = 0; i < lu.rows; ++i) {
      const Index other = pivots[i] & 15;
      const std::uint64_t difference = (places >> 4 * i ^ places >> 4 * other) & 15;
      places ^= difference << 4 * i | difference << 4 * other;
    }
    const Job job{Job::Triangle::of(lu, op, is_plain ? Diag::unit : Diag::stored),
                  Job::Triangle::of(lu, op, is_plain ? Diag::stored : Diag::unit),
                  is_plain ? places : Job::kInOrder, is_plain ? Job::kInOrder : places};
    kernels<TinyKernels<T>>().solve[lu.rows - 1](job, b);
  } else if (is_plain) {
    swap_rows(on, b, pivots, {0, lu.rows}, true);
    solve_triangle(on, lu, Uplo::lower, Diag::unit, op, b);
    solve_triangle(on, lu, Uplo::upper, Diag::stored, op, b);
  } else {
    solve_triangle(on, lu, Uplo::upper, Diag::stored, op, b);
    solve_triangle(on, lu, Uplo::lower, Diag::unit, op, b);
    swap_rows(on, b, pivots, {0, lu.rows}, false);
  }
}

// X L = U^-1, from the last panel of L backwards. Each is moved aside to make room for X.
template <class T>
Index invert_lu(const Backend& on, const Block<T>& lu, const Pivots& pivots, T* work) {
  using A = Algebra<T>;
  const Index n = lu.rows, bad = invert_triangle(on, lu, Uplo::upper, Diag::stored);
  if (bad != 0 || n == 0) return bad;
  Index width = even_block(n, deepest_block<T>(tuning.isa), 1);
  const Workspace memory(staggered<T>(n) * width * kBytes<T>);
  if (memory.is_short()) width = 1;
  const Block<T> l = staggered_block(memory.is_short() ? work : memory.as<T>(), n, width);
  for (Index j = (n - 1) / width * width; j >= 0; j -= width) {
    const Index end = std::min(j + width, n), count = end - j;
    for (Index c = j; c < end; ++c) {
      std::copy(lu.at(c + 1, c), lu.at(n, c), l.at(c + 1, c - j));
      std::fill(lu.at(c + 1, c), lu.at(n, c), T{0});
    }
    const Matrix<T> x = lu.columns({j, end}).view();
    if (end < n)
      A::multiply(on, -1, lu.columns({end, n}).view(), l.block(end, 0, n - end, count).view(), 1,
                  x);
    A::solve(on, Side::right, 1,
             triangular(l.block(j, 0, count, count).view(), Uplo::lower, Diag::unit), x);
  }
  for (Index j = n - 1; j >= 0; --j) {
    if (pivots[j] != j) kernels<MapKernels<T>>().swap(n, lu.at(0, j), 1, lu.at(0, pivots[j]), 1);
  }
  return 0;
}

#define RIDGE_INSTANTIATE(T)   \
  RIDGE_INSTANCE(factor_lu<T>) \
  RIDGE_INSTANCE(swap_rows<T>) RIDGE_INSTANCE(solve_lu<T>) RIDGE_INSTANCE(invert_lu<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
