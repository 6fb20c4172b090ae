// trmm and trsm: halves the triangle until it fits in shared memory, and leaves the rest to gemm.
#include "device/simt/numbers.h"

namespace ridge::cuda {
namespace {

// Applies a lower triangle, or its inverse, to 32 vectors in each block. A lane has a vector and a
// warp has eight of its rows, so the triangle's elements are broadcast and never masked.
template <class T>
struct ApplyTriangle {
  static constexpr int kOrder = sizeof(T) == 4 ? 128 : 64;
  static constexpr int kEach = 8;
  static constexpr int kThreads = kOrder / kEach * kWarp;
  struct Shared {
    Cell<T> a[kOrder * (kOrder + 1) / 2];  // Packed by rows.
    Cell<T> x[kOrder][kWarp + 1];
  };
  Operand<T> a;  // Its steps, and b's, may be negative.
  int order;
  bool unit;
  bool solve;
  Scale<T> alpha;
  Scale<T> gate;  // If it is zero, nothing is read and B becomes zero.
  T* b;
  Index row_step;
  Index vector_step;
  Index vectors;

  RIDGE_DEVICE static Cell<T>& cell(int i, int j) {
    return shared<Shared>()->a[i * (i + 1) / 2 + j];
  }

  // Calls visit(exists, address, cell) for this thread's element u of the block's vectors, where
  // lanes follow whichever direction is adjacent in memory.
  template <class Visit>
  RIDGE_DEVICE void visit_b(int u, const Visit& visit) const {
    const int index = u * kThreads + thread_index();
    const int i = vector_step == 1 ? index / kWarp : index % kOrder;
    const int lane = vector_step == 1 ? index % kWarp : index / kOrder;
    const Index vector = Index{block_index()} * kWarp + lane;
    visit(i < order && vector < vectors, b + i * row_step + vector * vector_step,
          shared<Shared>()->x[i][lane]);
  }

  // Rows past the order, up to a multiple of eight, are those of the identity.
  RIDGE_DEVICE void fetch() const {
    T values[kEach];
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) visit_b(
        u, [&](bool exists, T* address, Cell<T>&) { values[u] = read_if(exists, address); });
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u)
        visit_b(u, [&](bool, T*, Cell<T>& to) { to.set(values[u]); });
    const bool by_rows = a.col_step == 1 || a.col_step == -1;
    const int inner = thread_index() % kOrder;
    RIDGE_ROLLED for (int done = 0; done < order; done += kEach * kThreads / kOrder) {
      const int outer = done + thread_index() / kOrder * kEach;
      const auto row = [&](int u) { return by_rows ? outer + u : inner; };
      const auto col = [&](int u) { return by_rows ? inner : outer + u; };
      const auto is_stored = [&](int u) {
        return row(u) < order && col(u) + (unit ? 1 : 0) <= row(u);
      };
      RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) values[u] =
          read_if<Route::input>(is_stored(u), a.at(row(u), col(u)));
      RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
        cell(row(u), col(u))
            .set_if(col(u) <= row(u), is_stored(u) ? conjugate_if(a.conjugated, values[u])
                                                   : number<T>(row(u) == col(u) ? 1 : 0));
      }
    }
  }

  RIDGE_DEVICE void apply() const {
    auto& x = shared<Shared>()->x;
    const int top = warp_index() * kEach, lane = lane_index();
    const T factor = value_of(alpha);
    T own[kEach];
    RIDGE_UNROLLED for (int i = 0; i < kEach; ++i) {
      own[i] = combine(solve ? factor : number<T>(1), x[top + i][lane].get(), {}, {});
    }
    if (!solve && top < order) {
      RIDGE_UNROLLED for (int i = kEach - 1; i >= 0; --i) {
        if (!unit) own[i] = cell(top + i, top + i).get() * own[i];
        RIDGE_UNROLLED for (int j = 0; j < i; ++j) own[i] =
            fma(cell(top + i, top + j).get(), own[j], own[i]);
      }
    }
    RIDGE_ROLLED for (int left = 0; left < order; left += kEach) {
      if (solve && left == top) {
        RIDGE_UNROLLED for (int i = 0; i < kEach; ++i) {
          RIDGE_UNROLLED for (int j = 0; j < i; ++j) own[i] =
              fma(cell(top + i, top + j).get(), -own[j], own[i]);
          if (!unit) own[i] = divide(own[i], cell(top + i, top + i).get());
          x[top + i][lane].set(own[i]);
        }
      }
      if (solve) barrier();
      if (left >= top || top >= order) continue;
      RIDGE_UNROLLED for (int j = 0; j < kEach; ++j) {
        const T known = solve ? -x[left + j][lane].get() : x[left + j][lane].get();
        RIDGE_UNROLLED for (int i = 0; i < kEach; ++i) own[i] =
            fma(cell(top + i, left + j).get(), known, own[i]);
      }
    }
    if (solve) return;
    barrier();
    RIDGE_UNROLLED for (int i = 0; i < kEach; ++i) x[top + i][lane].set(
        combine(factor, own[i], {}, {}));
    barrier();
  }

  RIDGE_DEVICE void operator()() const {
    const bool reads = !equals(value_of(gate), 0);
    if (reads) {
      fetch();
      barrier();
      apply();
    }
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
      visit_b(u, [&](bool exists, T* address, Cell<T>& from) {
        write_if(exists, address, from.get_if(reads));
      });
    }
  }
};

struct Span {
  Index begin;
  Index size;
};

// Works on the part of the triangle, and of B's vectors, that `span` picks out.
template <class T>
void apply_triangle(Queue& queue, const TriangularProduct<T>& job, Span span,
                    const Scale<T>& alpha) {
  using Kernel = ApplyTriangle<T>;
  const Columns<T>& b = job.b;
  const bool is_left = job.side == Side::left;
  // X A = B is A^T X^T = B^T, and numbering backwards turns an upper triangle into a lower one.
  const bool is_lower = (job.uplo == Uplo::lower) == is_left;
  const Index row_step = is_left ? 1 : b.step;
  if (span.size <= Kernel::kOrder) {
    const Index corner = is_lower ? span.begin : span.begin + span.size - 1;
    const Index sign = is_lower ? 1 : -1;
    Operand<T> a{job.a.at(corner, corner), sign * job.a.row_step, sign * job.a.col_step,
                 job.a.conjugated};
    if (!is_left) std::swap(a.row_step, a.col_step);
    const Index vectors = is_left ? b.cols : b.rows;
    return launch(
        queue.stream(), ceil_div(vectors, kWarp),
        Kernel{a, static_cast<int>(span.size), job.unit, job.solve, alpha, job.alpha,
               b.base + corner * row_step, sign * row_step, is_left ? b.step : 1, vectors});
  }

  // The `later` half depends on the `earlier` one.
  const Index half = ceil_div(span.size / 2, Kernel::kOrder) * Kernel::kOrder;
  Span earlier{span.begin, half};
  Span later{span.begin + half, span.size - half};
  if (!is_lower) std::swap(earlier, later);
  Operand<T> block = job.a;
  block.data =
      is_left ? job.a.at(later.begin, earlier.begin) : job.a.at(earlier.begin, later.begin);
  const Operand<T> known{b.base + earlier.begin * row_step, 1, b.step};
  const Index rows = is_left ? later.size : b.rows;
  const Index cols = is_left ? b.cols : later.size;
  const Scale<T> one{number<T>(1)};
  const Product<T> between{{Band::full(rows, cols), b.base + later.begin * row_step, b.step},
                           earlier.size,
                           is_left ? block : known,
                           is_left ? known : block,
                           job.solve ? Scale<T>{number<T>(-1)} : alpha,
                           job.solve ? alpha : one};
  apply_triangle(queue, job, job.solve ? earlier : later, alpha);
  multiply_in_one_pass(queue, between, job.alpha);
  apply_triangle(queue, job, job.solve ? later : earlier, job.solve ? one : alpha);
}

}  // namespace

template <class T>
void run(Queue& queue, const TriangularProduct<T>& job) {
  apply_triangle(queue, job, {0, job.side == Side::left ? job.b.rows : job.b.cols}, job.alpha);
}

RIDGE_RUNS(TriangularProduct)

}  // namespace ridge::cuda
