// trsv, tpsv and tbsv in one launch. A block takes the next 32 unknowns by ticket, subtracts the
// earlier ones' terms as they are published, and solves for its own by substitution.
#include "device/simt/numbers.h"

namespace ridge::cuda {
namespace {

struct Progress {
  int tickets;
  int solved;  // Blocks, which finish in the order of their tickets.
};

// Equations and unknowns are numbered in the order of their solution, so the triangle is lower.
template <class T>
struct Substitute {
  static constexpr int kThreads = 256;
  static constexpr int kWarps = kThreads / kWarp;
  static constexpr int kEach = kWarp / kWarps;  // Of a tile's elements, for one thread.
  struct Shared {
    Cell<T> diagonal[kWarp][kWarp + 1];
    Cell<T> sums[kWarp][kWarp + 1];
    int ticket;
  };
  VectorSolve<T> job;
  Progress* progress;

  RIDGE_DEVICE bool is_across() const { return job.sweep.pass == Pass::across; }
  RIDGE_DEVICE Index original(Index position) const {
    return (job.sweep.a.above == 0) != is_across() ? position : job.sweep.a.rows - 1 - position;
  }
  // Of this thread's element u in a tile. Lanes follow the stored columns.
  RIDGE_DEVICE int row(int u) const {
    return is_across() ? warp_index() + u * kWarps : lane_index();
  }
  RIDGE_DEVICE int col(int u) const {
    return is_across() ? lane_index() : warp_index() + u * kWarps;
  }

  RIDGE_DEVICE Index reach() const { return job.sweep.a.above + job.sweep.a.below; }
  RIDGE_DEVICE bool holds(Index equation, Index unknown) const {
    return equation < job.sweep.a.rows && equation - unknown >= (job.unit ? 1 : 0) &&
           equation - unknown <= reach();
  }
  RIDGE_DEVICE T element(Index equation, Index unknown) const {
    const Index i = original(is_across() ? unknown : equation);
    const Index j = original(is_across() ? equation : unknown);
    return conjugate_if(job.sweep.conjugate_down,
                        read_if<Route::input>(holds(equation, unknown), job.sweep.a.column(j) + i));
  }

  RIDGE_DEVICE void operator()() const {
    Shared& memory = *shared<Shared>();
    if (thread_index() == 0) store(&memory.ticket, atomic_add(&progress->tickets, 1));
    barrier();
    const int ticket = load(&memory.ticket);
    const Index top = Index{ticket} * kWarp;
    const int lane = lane_index();
    const bool owns = warp_index() == 0 && top + lane < job.sweep.a.rows;
    T* const own = job.x.at(original(top + lane));
    T x = read_if<Route::fresh>(owns, own);
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) memory.diagonal[row(u)][col(u)].set(
        element(top + row(u), top + col(u)));

    // Even a diagonal matrix waits for the block before, which keeps `solved` rising.
    T sums[kEach] = {};
    int solved = 0;
    for (auto tile = static_cast<int>(most(top - most(reach(), 1), 0) / kWarp); tile < ticket;
         ++tile) {
      const Index left = Index{tile} * kWarp;
      T elements[kEach];
      RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) elements[u] =
          element(top + row(u), left + col(u));
      if (thread_index() == 0 && solved <= tile) solved = await(&progress->solved, tile + 1);
      barrier();
      RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
        const T known = read_if<Route::fresh>(true, job.x.at(original(left + col(u))));
        if (holds(top + row(u), left + col(u))) sums[u] = fma(elements[u], known, sums[u]);
      }
    }
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) memory.sums[row(u)][col(u)].set(sums[u]);
    barrier();
    if (warp_index() != 0) return;

    T sum{};
    RIDGE_UNROLLED for (int c = 0; c < kWarp; ++c) sum = sum + memory.sums[lane][c].get();
    x = x + -sum;
    const T divisor = memory.diagonal[lane][lane].get();
    const auto count = static_cast<int>(least(kWarp, job.sweep.a.rows - top));
    for (int c = 0; c < count; ++c) {
      const T coefficient = memory.diagonal[lane][c].get();
      if (lane == c && !job.unit) x = divide(x, divisor);
      const T known = shuffle(x, c);
      if (lane > c && lane - c <= reach()) x = fma(-coefficient, known, x);
    }
    write_if(owns, own, x);
    warp_barrier();
    if (lane == 0) publish(&progress->solved, ticket + 1);
  }
};

}  // namespace

template <class T>
void run(Queue& queue, const VectorSolve<T>& job) {
  auto* const progress = queue.workspace<Progress>(1);
  runtime().fill(queue.stream(), progress, 0, sizeof(Progress));
  launch(queue.stream(), ceil_div(job.sweep.a.rows, kWarp), Substitute<T>{job, progress});
}

RIDGE_RUNS(VectorSolve)

}  // namespace ridge::cuda
