#include "cpu/triangular.h"

#include "cpu/gemm.h"
#include "cpu/level1.h"
#include "cpu/level2.h"
#include "cpu/thread_count.h"
#include "cpu/workspace.h"

namespace ridge::cpu {
namespace {

template <class T>
Index order_of(const TriangularJob<T>& job) {
  return job.side == Side::left ? job.b.rows : job.b.cols;
}
// B's columns (left) or rows (right), which are independent problems.
template <class T>
Index vectors_of(const TriangularJob<T>& job) {
  return job.side == Side::left ? job.b.cols : job.b.rows;
}
template <class T>
Columns<T> part_of_b(const TriangularJob<T>& job, Range unknowns, Range vectors) {
  const Columns<T> part =
      job.side == Side::left ? job.b.block(unknowns, vectors) : job.b.block(vectors, unknowns);
  return {{part.rows, part.cols, part.cols, part.rows}, part.base, part.step};
}
// Whether each unknown depends on those before it, rather than on those after.
template <class T>
bool runs_forwards(const TriangularJob<T>& job) {
  return (job.side == Side::left) == (job.uplo == Uplo::lower);
}

// The kernel knows only B U. A B is (B^T A^T)^T, and numbering the unknowns backwards makes a lower
// triangle an upper one. Only the left side moves data, a panel at a time.
template <class T>
__attribute__((noinline)) void apply_small(const TriangularJob<T>& job) {
  const Index order = order_of(job);
  const Index vectors = vectors_of(job);
  const bool left = job.side == Side::left;
  const bool forwards = runs_forwards(job);
  PanelJob<T> panel{left ? job.a.transposed() : job.a, order, job.unit, job.solve, job.alpha};
  if (!forwards) {
    panel.u = {panel.u.at(order - 1, order - 1), -panel.u.row_step, -panel.u.col_step,
               panel.u.conjugated};
  }

  alignas(T) std::byte storage[PanelJob<T>::kLargestOrder * sizeof(T)];
  T* reciprocals = job.solve && !job.unit ? reinterpret_cast<T*>(storage) : nullptr;
  for (Index j = 0; j < order && reciprocals != nullptr; ++j) {
    const T diagonal = panel.u.value(j, j);
    if (has_safe_reciprocal(diagonal)) {
      reciprocals[j] = reciprocal(diagonal);
    } else {
      reciprocals = nullptr;
    }
  }

  const auto& tiles = kernels<TileKernels<T>>();
  Index height = tiles.panel_height(vectors);
  const Workspace memory(left ? order * height * kBytes<T> : 0);
  if (memory.is_short()) height = tiles.lanes;
  const auto pack = kernels<PackKernels<T>>().pack;
  for (Index i = 0; i < vectors; i += height) {
    const Index count = std::min(height, vectors - i);
    T* in_b = left ? job.b.column(i) : job.b.base + i;
    T* data = left ? memory.as<T>() : in_b;
    const Index step = left ? height : job.b.step;
    if (left) pack({in_b, job.b.step, 1}, count, order, {data, step, count, count});
    kernels<PanelKernels<T>>().apply(panel, reciprocals,
                                     forwards ? data : data + (order - 1) * step, count,
                                     forwards ? step : -step);
    if (left) pack({data, step, 1}, order, count, {in_b, job.b.step, order, order});
  }
}

template <class T>
void apply_halves(const Context& ctx, const TriangularJob<T>& job, Index threads) {
  constexpr Index kSmall = PanelJob<T>::kLargestOrder;
  const Index order = order_of(job);
  if (order <= kSmall) return apply_small(job);
  const Index middle = round_up(order / 2, kSmall);
  Range earlier{0, middle};
  Range later{middle, order};
  if (!runs_forwards(job)) std::swap(earlier, later);
  const Range all{0, vectors_of(job)};
  const auto recurse = [&](Range half, T alpha) {
    TriangularJob<T> part = job;
    part.a = job.a.from(half.begin, half.begin);
    part.alpha = alpha;
    part.b = part_of_b(job, half, all);
    apply_halves(ctx, part, threads);
  };
  // What the earlier half of B gives the later half.
  const auto link = [&](T alpha, T beta) {
    const Operand<T> known{part_of_b(job, earlier, all).base, 1, job.b.step};
    const bool left = job.side == Side::left;
    multiply_part<T>(ctx,
                     {part_of_b(job, later, all), earlier.size(),
                      left ? job.a.from(later.begin, earlier.begin) : known,
                      left ? known : job.a.from(earlier.begin, later.begin), alpha, beta},
                     threads);
  };
  if (job.solve) {
    recurse(earlier, job.alpha);
    link(-1, job.alpha);
    recurse(later, 1);
  } else {
    recurse(later, job.alpha);
    link(job.alpha, 1);
    recurse(earlier, job.alpha);
  }
}

// One vector is a level-2 problem, in which A is read once and never packed.
template <class T>
void apply_to_vector(const Context& ctx, const TriangularJob<T>& job) {
  const Index order = order_of(job);
  const bool left = job.side == Side::left;
  const Operand<T> a = left ? job.a : job.a.transposed();
  const bool down = a.row_step == 1;
  const bool lower = runs_forwards(job) == down;
  const Index edge = job.unit && !job.solve ? -1 : 0;
  const Sweep<T> sweep{{{order, order, lower ? edge : order, lower ? order : edge},
                        a.data,
                        down ? a.col_step : a.row_step},
                       down ? Pass::down : Pass::across,
                       a.conjugated,
                       a.conjugated};
  const Strided<T> x{job.b.base, left ? 1 : job.b.step};
  combine<T>(order, 0, {}, job.alpha, x);
  if (job.solve) return solve(ctx, sweep, job.unit, x);
  multiply<T>(ctx, sweep, 1, x.read_only(), job.unit ? 1 : 0, x);
}

}  // namespace

template <class T>
void apply_triangle(const Context& ctx, const TriangularJob<T>& job) {
  const Index order = order_of(job);
  const Index vectors = vectors_of(job);
  if (vectors == 1) return apply_to_vector(ctx, job);
  const Index worth = threads_worth<T>(static_cast<double>(order) * static_cast<double>(order) *
                                       static_cast<double>(vectors) / 2);
  // Too few vectors to share leave the threads to the products. The bits are the same either way.
  const Index shares = vectors / (2 * kPerLine<T>);
  if (worth < 2 || shares < std::min<Index>(worth, thread_limit(ctx)))
    return apply_halves(ctx, job, worth);
  const Team team(ctx, std::min(worth, shares));
  team.run([&](int part) {
    TriangularJob<T> own = job;
    own.b = part_of_b(job, {0, order},
                      {share(vectors, part, team.size(), kPerLine<T>),
                       share(vectors, part + 1, team.size(), kPerLine<T>)});
    apply_halves(ctx, own, 1);
  });
}

#define RIDGE_INSTANTIATE(T) template void apply_triangle(const Context&, const TriangularJob<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
