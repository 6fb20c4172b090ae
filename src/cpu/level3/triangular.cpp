// trmm and trsm: halves the triangle until it is small, with products between the halves.
#include "cpu/level1/run.h"
#include "cpu/level2/run.h"
#include "cpu/level3/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

// Element by element, for a few elements, or for a diagonal with no normal reciprocal.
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

// B's vectors are columns, which go to the kernel in transposed panels. Returns false, having done
// nothing, if memory has run out.
template <class T>
__attribute__((noinline)) bool apply_to_copies(const PanelJob<T>& job, const Columns<T>& b,
                                               Index direction, Index height) {
  const Index order = job.order, start = direction > 0 ? 0 : order - 1;
  const Workspace memory(order * height * kBytes<T>);
  if (memory.is_short()) return false;
  T* const copy = memory.as<T>();
  const auto pack = kernels<PackKernels<T>>().pack;
  // Columns that share a few cache sets go back a few at a time, so that no line is fetched twice.
  const Index lanes = cpu::lanes<T>(tuning.isa);
  const Index at_once = lanes < kPerLine<T> && b.step * kBytes<T> % 2048 == 0 ? lanes : height;
  for (Index i = 0; i < b.cols; i += height) {
    const Index count = std::min(height, b.cols - i);
    pack({b.column(i), b.step, 1}, count, order, {copy, height, height, height, true});
    kernels<PanelKernels<T>>().apply(job, copy + start * height, count, direction * height);
    for (Index j = 0; j < count; j += at_once) {
      pack({copy + j, height, 1}, order, std::min(at_once, count - j),
           {b.column(i + j), b.step, order, order});
    }
  }
  return true;
}

// The kernel knows only B U. A B is (B^T A^T)^T, and numbering the unknowns backwards makes a lower
// triangle an upper one.
template <class T>
__attribute__((noinline)) void apply_leaf(const TriangularProduct<T>& job, bool by_elements) {
  const Index order = job.order(), vectors = job.vectors();
  const bool left = job.side == Side::left;
  const Index direction = job.runs_forwards() ? 1 : -1;
  const Index start = direction > 0 ? 0 : order - 1;
  const Operand<T> u = left ? job.a.transposed() : job.a;
  alignas(T) std::byte storage[kLargestLeaf * sizeof(T)];
  T* reciprocals = reinterpret_cast<T*>(storage);
  const Operand<T> ordered{u.at(start, start), direction * u.row_step, direction * u.col_step,
                           u.conjugated};
  const PanelJob<T> panel{ordered, order, job.unit, job.solve, job.alpha.value, reciprocals};
  for (Index j = 0; j < order && job.solve && !job.unit && !by_elements; ++j) {
    const T diagonal = panel.u.value(j, j);
    if (has_safe_reciprocal(diagonal)) [[likely]] {
      reciprocals[j] = reciprocal(diagonal);
    } else if (has_normal_reciprocal(diagonal)) {
      reciprocals[j] = divide(T{1}, diagonal);
    } else {
      by_elements = true;
    }
  }

  const auto [along, across] =
      left ? std::pair(Index{1}, job.b.step) : std::pair(job.b.step, Index{1});
  T* const first = job.b.base + start * along;
  const Index step = direction * along;
  if (by_elements) {
    for (Index i = 0; i < vectors; ++i) substitute(panel, {first + i * across, step});
    return;
  }
  const auto& table = kernels<PanelKernels<T>>();
  if (goes_singly(job, tuning)) return table.apply_singly(panel, first, vectors, step, across);
  Index height = 4 * kPerLine<T>;
  while (height < vectors && 2 * height * order * kBytes<T> <= tuning.panel) height *= 2;
  if (vectors < height) height = round_up(vectors, kPerLine<T>);
  if (!left) {
    for (Index i = 0; i < vectors; i += height) {
      table.apply(panel, first + i, std::min(height, vectors - i), step);
    }
  } else if (!apply_to_copies(panel, job.b, direction, height)) {
    table.apply_singly(panel, first, vectors, step, across);
  }
}

// Apart, so that the recursion's frames hold no lease.
template <class T>
__attribute__((noinline)) void share_lines(const Backend& on, Index threads, Index count,
                                           const auto& work) {
  Lease(on, threads).share(count, kPerLine<T>, work);
}

// `job` may have only some of `all_vectors`, whose number decides how the products are summed.
template <class T>
void apply_halves(const Backend& on, const TriangularProduct<T>& job, Index all_vectors,
                  Index threads) {
  const Index order = job.order();
  const Range all{0, job.vectors()};
  const bool left = job.side == Side::left;
  if (threads > 1) threads = std::min(threads, threads_for(job, tuning));
  if (const Index sharers = threads > 1 ? sharers_of_vectors(job, tuning, threads) : 0;
      sharers > 1) {
    return share_lines<T>(on, sharers, all.end, [&](Range vectors) {
      TriangularProduct<T> own = job;
      own.b = job.part_of_b({0, order}, vectors);
      apply_halves(on, own, all_vectors, 1);
    });
  }
  if (order <= kLargestLeaf) return apply_leaf(job, false);

  const Index middle = first_half(order);
  Range earlier{0, middle}, later{middle, order};
  if (!job.runs_forwards()) std::swap(earlier, later);
  const auto recurse = [&](Range half, Scale<T> alpha) {
    TriangularProduct<T> part = job;
    part.a = job.a.from(half.begin, half.begin);
    part.alpha = alpha;
    part.b = job.part_of_b(half, all);
    apply_halves(on, part, all_vectors, threads);
  };
  // What the earlier half of B gives the later half.
  const auto link = [&](Scale<T> alpha, Scale<T> beta) {
    const Operand<T> known{job.part_of_b(earlier, all).base, 1, job.b.step};
    const Operand<T> a = left ? job.a.from(later.begin, earlier.begin) : known;
    const Operand<T> b = left ? known : job.a.from(earlier.begin, later.begin);
    Product<T> product{job.part_of_b(later, {0, all_vectors}), earlier.size(), a, b, alpha, beta};
    const Method method = method_for(product, tuning.isa);
    product.c = job.part_of_b(later, all);
    multiply_in_cells(on, product, method, threads);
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
void apply_to_vector(const Backend& on, const TriangularProduct<T>& job) {
  const Index order = job.order();
  const bool left = job.side == Side::left;
  const Sweep<T> sweep = sweep_of(job);
  const Strided<T> x{job.b.base, left ? 1 : job.b.step, false, !left};
  combine<T>(order, 0, {}, job.alpha.value, x);
  if (job.solve) return run(on, VectorSolve<T>{sweep, job.unit, x});
  run(on, VectorProduct<T>{sweep, 1, x.read_only(), job.unit ? T{1} : T{0}, x});
}

}  // namespace

template <class T>
void run(const Backend& on, const TriangularProduct<T>& job) {
  const Route route = route_for(job);
  if (route == Route::one_vector) return apply_to_vector(on, job);
  if (std::max(job.b.rows, job.b.cols) <= kTiny)
    return apply_leaf(job, route == Route::substitution);
  apply_halves(on, job, job.vectors(), thread_limit(on));
}

#define RIDGE_INSTANTIATE(T) template void run(const Backend&, const TriangularProduct<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
