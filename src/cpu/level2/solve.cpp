// Level 2's triangular solves.
#include "cpu/level2/plan.h"
#include "cpu/level2/room.h"
#include "cpu/level2/run.h"

namespace ridge::cpu {
namespace {

template <class T>
__attribute__((noinline)) void solve_directly(const Sweep<T>& sweep, bool unit, Index whole_bytes,
                                              Strided<T> x) {
  const Index order = sweep.a.cols;
  const Index room = sweep.pass == Pass::down ? room_for<T>(order) : 0;
  const Workspace memory((room + (x.is_plain() ? 0 : order)) * kBytes<T>);
  if (memory.is_short()) [[unlikely]] {
    for (Index done = 0; done < order; ++done) {
      const Index i = sweep.acts_as_lower() ? done : order - 1 - done;
      x[i] -= row_times(sweep, i, x, true);
      if (!unit) x[i] = divide(x[i], conjugate_if(sweep.conjugate_down, sweep.a.column(i)[i]));
    }
    return;
  }
  T* plain = x.is_plain() ? x.first : memory.as<T>() + room;
  gathered(order, x.read_only(), plain);
  kernels<BandKernels<T>>().solve(sweep, unit, prefetches(sweep.a, whole_bytes, tuning), plain,
                                  memory.as<T>() + kMargin<T>);
  if (plain != x.first) run_kernel<T>(kernels<MapKernels<T>>().copy, order, 0, {plain, 1}, 0, x);
}

template <class T>
void solve_in_halves(const Backend& on, const Sweep<T>& sweep, bool unit, Index whole_bytes,
                     const Strided<T>& x) {
  const Columns<const T>& a = sweep.a;
  const Index middle = middle_of<T>(a);
  if (middle == 0) return solve_directly(sweep, unit, whole_bytes, x);
  Range earlier{0, middle}, later{middle, a.cols};
  if (!sweep.acts_as_lower()) std::swap(earlier, later);
  const auto part = [&](Range rows, Range cols) {
    Sweep<T> result = sweep;
    result.a = a.block(rows, cols);
    return result;
  };
  solve_in_halves(on, part(earlier, earlier), unit, whole_bytes, x.from(earlier.begin));
  // Only the corner within the band links the halves.
  const Index reach = std::min(a.cols, a.above + a.below);
  const auto near = [&](Range r) {
    return Range{std::max(r.begin, middle - reach), std::min(r.end, middle + reach)};
  };
  const Range in = near(earlier), out = near(later);
  run_as_large<T>(on, {sweep.pass == Pass::down ? part(out, in) : part(in, out), -1,
                       x.from(in.begin).read_only(), 1, x.from(out.begin)});
  solve_in_halves(on, part(later, later), unit, whole_bytes, x.from(later.begin));
}

template <class T>
__attribute__((noinline)) void solve_small(const VectorSolve<T>& job) {
  alignas(kLineBytes) std::byte sums[kLongestSmallBytes + 3 * kMargin<T> * kBytes<T>];
  kernels<BandKernels<T>>().solve(job.sweep, job.unit, false, job.x.first,
                                  reinterpret_cast<T*>(sums) + kMargin<T>);
}

}  // namespace

template <class T>
void run(const Backend& on, const VectorSolve<T>& job) {
  const Route route = route_for(job);
  if (route == Route::solve_diagonals) return kernels<ElementKernels<T>>().solve_diagonals(job);
  if (route == Route::solve_small) return solve_small(job);
  solve_in_halves(on, job.sweep, job.unit, bytes_of<T>(job.sweep.a), job.x);
}

#define RIDGE_INSTANTIATE(T) template void run(const Backend&, const VectorSolve<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
