#include "cpu/triangular.h"

#include "cpu/division.h"
#include "cpu/gemm.h"
#include "cpu/level1.h"
#include "cpu/level2.h"
#include "cpu/thread_count.h"
#include "cpu/workspace.h"

namespace ridge::cpu {
namespace {

// A panel of B that stays in the L1 cache beside the triangle.
constexpr Index kPanelBytes = Index{16} << 10;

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

// Element by element, for a few elements, or for a diagonal with no safe reciprocal.
template <class T>
void substitute(const PanelJob<T>& job, Strided<T> x) {
  for (Index done = 0; done < job.order; ++done) {
    const Index j = job.solve ? done : job.order - 1 - done;
    T sum = job.solve ? T{0} : job.unit ? x[j] : times(x[j], job.u.value(j, j));
    for (Index k = 0; k < j; ++k) sum += times(x[k], job.u.value(k, j));
    const T scaled = job.solve ? x[j] : sum;
    x[j] = job.alpha == T{1} ? scaled : times(job.alpha, scaled);
    if (job.solve) x[j] = job.unit ? x[j] - sum : divide(x[j] - sum, job.u.value(j, j));
  }
}

// The kernel knows only B U. A B is (B^T A^T)^T, and numbering the unknowns backwards makes a lower
// triangle an upper one. Only the left side moves data, a panel at a time.
template <class T>
__attribute__((noinline)) void apply_leaf(const TriangularJob<T>& job, bool by_elements) {
  const Index order = order_of(job);
  const Index vectors = vectors_of(job);
  const bool left = job.side == Side::left;
  const Index direction = runs_forwards(job) ? 1 : -1;
  const Index start = direction > 0 ? 0 : order - 1;
  const Operand<T> u = left ? job.a.transposed() : job.a;
  alignas(T) std::byte storage[kLargestLeaf * sizeof(T)];
  T* reciprocals = reinterpret_cast<T*>(storage);
  const PanelJob<T> panel{
      {u.at(start, start), direction * u.row_step, direction * u.col_step, u.conjugated},
      order,
      job.unit,
      job.solve,
      job.alpha,
      reciprocals};
  for (Index j = 0; j < order && job.solve && !job.unit && !by_elements; ++j) {
    const T diagonal = panel.u.value(j, j);
    by_elements = !has_safe_reciprocal(diagonal);
    if (!by_elements) reciprocals[j] = reciprocal(diagonal);
  }

  const Index unit = 4 * kPerLine<T>;
  Index height = unit;
  while (height < vectors && 2 * height * order * kBytes<T> <= kPanelBytes) height *= 2;
  if (vectors < height) height = round_up(vectors, kPerLine<T>);
  const Workspace memory(left && !by_elements ? order * height * kBytes<T> : 0);
  if (by_elements || memory.is_short()) {
    const auto [along, across] =
        left ? std::pair(Index{1}, job.b.step) : std::pair(job.b.step, Index{1});
    for (Index i = 0; i < vectors; ++i) {
      substitute(panel, {job.b.base + i * across + start * along, direction * along});
    }
    return;
  }
  const auto pack = kernels<PackKernels<T>>().pack;
  // Columns that share a few cache sets go back a few at a time, so that no line is fetched twice.
  const Index lanes = kernels<TileKernels<T>>().lanes;
  const Index at_once = lanes < kPerLine<T> && job.b.step * kBytes<T> % 2048 == 0 ? lanes : height;
  for (Index i = 0; i < vectors; i += height) {
    const Index count = std::min(height, vectors - i);
    T* in_b = left ? job.b.column(i) : job.b.base + i;
    T* data = left ? memory.as<T>() : in_b;
    const Index step = left ? height : job.b.step;
    if (left) pack({in_b, job.b.step, 1}, count, order, {data, step, step, step, true});
    kernels<PanelKernels<T>>().apply(panel, data + start * step, count, direction * step);
    for (Index j = 0; left && j < count; j += at_once) {
      pack({data + j, step, 1}, order, std::min(at_once, count - j),
           {in_b + j * job.b.step, job.b.step, order, order});
    }
  }
}

// `job` may have only some of `all_vectors`, whose number decides how the products are summed.
template <class T>
void apply_halves(const Context& ctx, const TriangularJob<T>& job, Index all_vectors,
                  Index threads) {
  const Index order = order_of(job);
  const Range all{0, vectors_of(job)};
  const bool left = job.side == Side::left;
  if (threads > 1) {
    // Moving an element of B in and out takes about as long as 32 multiply-adds.
    const double elements = static_cast<double>(order) * static_cast<double>(all.end);
    threads = std::min(threads, threads_worth<T>(elements * (static_cast<double>(order) / 2 + 32)));
  }
  const Index sharers =
      threads > 1 ? threads_for_vectors(order, all.end, !left, threads, kPerLine<T>) : 0;
  if (sharers > 1) {
    const Team team(ctx, sharers);
    return team.run([&](int part) {
      TriangularJob<T> own = job;
      own.b = part_of_b(job, {0, order},
                        {share(all.end, part, team.size(), kPerLine<T>),
                         share(all.end, part + 1, team.size(), kPerLine<T>)});
      apply_halves(ctx, own, all_vectors, 1);
    });
  }
  if (order <= kLargestLeaf) return apply_leaf(job, false);

  const Index middle = first_half(order);
  Range earlier{0, middle};
  Range later{middle, order};
  if (!runs_forwards(job)) std::swap(earlier, later);
  const auto recurse = [&](Range half, T alpha) {
    TriangularJob<T> part = job;
    part.a = job.a.from(half.begin, half.begin);
    part.alpha = alpha;
    part.b = part_of_b(job, half, all);
    apply_halves(ctx, part, all_vectors, threads);
  };
  // What the earlier half of B gives the later half.
  const auto link = [&](T alpha, T beta) {
    const Operand<T> known{part_of_b(job, earlier, all).base, 1, job.b.step};
    Product<T> product{part_of_b(job, later, {0, all_vectors}),
                       earlier.size(),
                       left ? job.a.from(later.begin, earlier.begin) : known,
                       left ? known : job.a.from(earlier.begin, later.begin),
                       alpha,
                       beta};
    const Method method = method_for(product);
    product.c = part_of_b(job, later, all);
    multiply_part(ctx, product, method, threads);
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
  const bool down = !a.by_rows;
  const bool lower = runs_forwards(job) == down;
  const Index edge = job.unit && !job.solve ? -1 : 0;
  const Sweep<T> sweep{{{order, order, lower ? edge : order, lower ? order : edge},
                        a.data,
                        down ? a.col_step : a.row_step},
                       down ? Pass::down : Pass::across,
                       a.conjugated,
                       a.conjugated};
  const Strided<T> x{job.b.base, left ? 1 : job.b.step, false, !left};
  combine<T>(order, 0, {}, job.alpha, x);
  if (job.solve) return solve<T>(ctx, {sweep, job.unit, x});
  multiply(ctx, VectorProduct<T>{sweep, 1, x.read_only(), job.unit ? T{1} : T{0}, x});
}

}  // namespace

template <class T>
void apply_triangle(const Context& ctx, const TriangularJob<T>& job) {
  const Index order = order_of(job);
  const Index vectors = vectors_of(job);
  const bool is_small = std::max(order, vectors) <= kTiny;
  if (is_small && order * order * vectors * kParts<T> <= 64) return apply_leaf(job, true);
  if (vectors == 1) return apply_to_vector(ctx, job);
  is_small ? apply_leaf(job, false) : apply_halves(ctx, job, vectors, thread_limit(ctx));
}

#define RIDGE_INSTANTIATE(T) template void apply_triangle(const Context&, const TriangularJob<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
