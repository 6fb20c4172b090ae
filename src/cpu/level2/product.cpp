// Level 2's products.
#include <span>

#include "cpu/level2/plan.h"
#include "cpu/level2/room.h"
#include "cpu/level2/run.h"
#include "cpu/runtime/lease.h"

namespace ridge::cpu {
namespace {

// The sums are aligned as the kernel's vectors will be, if those are alike in all columns. A band
// needs room only from the first row that these columns hold.
template <class T>
T* sums_in(T* room, Route route, const Columns<const T>& a, Range cols) {
  if (route == Route::band) return room + kMargin<T> - (a.rows_of(cols).begin & -kPerLine<T>);
  if (route != Route::triangle) return room + kMargin<T> + misalignment(a.base);
  return room + kMargin<T> + (a.above <= 0 ? -a.rows & (kPerLine<T> - 1) : 0);
}

template <class T>
bool needs_copy(const Sweep<T>& sweep, Route route, const Strided<const T>& x) {
  if (sweep.pass == Pass::down || route == Route::band || route == Route::triangle) {
    return !x.is_plain();
  }
  return is_worth_copying(x, sweep.a);
}

template <class T>
RIDGE_INLINE const ProductKernel<T>& band_or_triangle(const Sweep<T>& sweep, Shape shape) {
  const auto pass = static_cast<int>(sweep.pass);
  return shape == Shape::band ? kernels<BandKernels<T>>().multiply[pass]
                              : kernels<TriangleKernels<T>>().multiply[shape == Shape::lower][pass];
}

template <class T>
RIDGE_INLINE MultiplySmall<T> small_kernel(const Sweep<T>& sweep, Shape shape) {
  if (shape != Shape::full) return band_or_triangle(sweep, shape).small;
  return kernels<StripKernels<T>>().multiply[static_cast<int>(sweep.pass)];
}

template <class T>
Range multiply_strips(const Sweep<T>& sweep, Range cols, const T* x, T* sums, T* dots) {
  if (cols.size() == 0) return {};
  Sweep<T> part = sweep;
  part.a = sweep.a.block({0, sweep.a.rows}, cols);
  const bool down = sweep.pass == Pass::down;
  small_kernel(part, Shape::full)(part, 1, down ? x + cols.begin : x, 0,
                                  down ? sums : dots + cols.begin);
  return {0, sweep.a.rows};
}

// The dot products of a single row are a multiple of it.
template <class T>
Range multiply_row(const Sweep<T>& sweep, Range cols, const T* x, T*, T* dots) {
  run_kernel<T>(kernels<MapKernels<T>>().by_any.scale, cols.size(), x[0],
                {sweep.a.column(cols.begin), sweep.a.step, sweep.conjugate_across}, 0,
                {dots + cols.begin, 1});
  return {};
}

template <class T>
MultiplyShare<T> kernel_for(const Sweep<T>& sweep, Route route) {
  return route == Route::groups   ? kernels<SweepKernels<T>>().multiply
         : route == Route::row    ? multiply_row<T>
         : route == Route::strips ? multiply_strips<T>
                                  : band_or_triangle(sweep, sweep.a.shape()).share;
}

template <class T>
__attribute__((cold)) void multiply_without_memory(const Sweep<T>& sweep, T alpha,
                                                   Strided<const T> x, T beta, Strided<T> y) {
  const Index count = sweep.outputs();
  for (Index done = 0; done < count; ++done) {
    // In place, this order overwrites only what no later row needs.
    const Index i = sweep.acts_as_lower() ? count - 1 - done : done;
    const T sum = row_times(sweep, i, x);
    combine(1, alpha, {&sum, 1}, beta, y.from(i));
  }
}

// One piece contributes sums[i] to each output i in `range`.
template <class T>
struct Window {
  Range range;
  const T* sums;
};

template <class T>
void add_windows(std::span<const Window<T>> windows, Range range, T alpha, T beta, Strided<T> y) {
  if (windows.size() == 1 && windows[0].range.begin <= range.begin &&
      windows[0].range.end >= range.end) {
    return combine(range.size(), alpha, {windows[0].sums + range.begin, 1}, beta,
                   y.from(range.begin));
  }
  constexpr Index kLength = 4096 / kBytes<T>;
  alignas(kLineBytes) std::byte storage[kLength * kBytes<T>];
  T* total = reinterpret_cast<T*>(storage);
  for (Index start = range.begin; start < range.end; start += kLength) {
    const Index count = std::min(kLength, range.end - start);
    std::fill_n(total, count, T{0});
    for (const auto& [held, sums] : windows) {
      const Index begin = std::max(start, held.begin);
      const Index end = std::min(start + count, held.end);
      if (begin >= end) continue;
      combine<T>(end - begin, 1, {sums + begin, 1}, 1, {total + (begin - start), 1});
    }
    combine(count, alpha, {total, 1}, beta, y.from(start));
  }
}

// Each piece sums into a window of its own, and the windows are added in order. So the bits do not
// depend on which thread took which piece.
template <class T>
__attribute__((noinline)) void multiply_in_pieces(const Backend& on, const VectorProduct<T>& job,
                                                  const SweepOrder& order) {
  const Sweep<T>& sweep = job.sweep;
  const Columns<const T>& a = sweep.a;
  const T alpha = job.alpha.value, beta = job.beta.value;
  const Strided<const T> x = job.x;
  const Strided<T> y = job.y;
  const Lease lease(on, threads_for(job, order, tuning));
  const Cut plan = cells_for(sweep, order, tuning, lease.size());
  const bool is_band = order.route == Route::band;
  const bool separate = order.is_separate(sweep.pass);
  const bool shares_dots = order.shares_dots(sweep.pass);
  const bool only_dots = shares_dots && sweep.pass == Pass::across;

  Index longest = sweep.pass == Pass::across ? a.cols : a.rows;
  if (separate || (is_band && !only_dots)) {
    longest = 0;
    for (Index p = 0; p < plan.pieces; ++p) {
      longest = std::max(longest, (is_band ? a.rows_of(plan.cols(a, p)) : plan.rows(a, p)).size());
    }
  }
  const Index room = only_dots ? 0 : room_for<T>(longest);
  const Index all_rooms = room * (separate ? lease.size() : plan.pieces);
  const Index dots_room = shares_dots ? room_for<T>(a.cols) : 0;
  const bool copies = needs_copy(sweep, order.route, x);
  const Index elements = all_rooms + dots_room + (copies ? room_for<T>(sweep.inputs()) : 0);
  const Workspace memory(elements * kBytes<T> + (plan.pieces + 1) * kBytes<Window<T>>);
  if (memory.is_short()) return multiply_without_memory(sweep, alpha, x, beta, y);
  T* const rooms = memory.as<T>();
  T* const dots = rooms + all_rooms + kMargin<T>;
  const T* const plain_x =
      copied_if(copies, sweep.inputs(), x, rooms + all_rooms + dots_room, a.base);

  auto* const windows = reinterpret_cast<Window<T>*>(rooms + elements);
  const MultiplyShare<T> kernel = kernel_for(sweep, order.route);
  const bool is_direct = separate && y.is_plain() && order.route == Route::strips;
  const auto direct = is_direct ? small_kernel(sweep, Shape::full) : nullptr;
  lease.run(plan.pieces, [=, route = order.route](Index p, int part) {
    const Range rows = plan.rows(sweep.a, p), cols = plan.cols(sweep.a, p);
    Sweep<T> piece = sweep;
    if (plan.by_rows) piece.a = sweep.a.block(rows, cols);
    if (direct != nullptr) return direct(piece, alpha, plain_x, beta, &y[rows.begin]);
    T* sums = sums_in(rooms + room * (separate ? part : p), route, piece.a, cols);
    const Range held = kernel(piece, cols, plain_x + (sweep.pass == Pass::across ? rows.begin : 0),
                              sums, shares_dots ? dots : sums);
    if (separate) return combine(rows.size(), alpha, {sums, 1}, beta, y.from(rows.begin));
    if (only_dots) return;
    windows[p] = {plan.by_rows ? cols : held, sums};
  });
  if (separate) return;

  Index count = only_dots ? 0 : plan.pieces;
  if (shares_dots) windows[count++] = {{0, a.cols}, dots};
  const auto finish = [&](Range some) {
    add_windows<T>(std::span(windows, count), some, alpha, beta, y);
  };
  const bool is_shared = (all_rooms + dots_room) * kBytes<T> >= tuning.matrix_share / 8;
  is_shared ? lease.share(sweep.outputs(), kCutUnit, finish) : finish({0, sweep.outputs()});
}

// The small kernels take plain vectors, and give the same bits for copies of others.
template <class T>
__attribute__((noinline)) void multiply_small_copies(const VectorProduct<T>& job) {
  const auto& [sweep, alpha, x, beta, y, routine] = job;
  alignas(kLineBytes) std::byte buffers[2][kLongestSmallBytes];
  T* plain_y = y.is_plain() ? y.first : reinterpret_cast<T*>(buffers[1]);
  if (beta.value != T{0}) gathered(sweep.outputs(), y.read_only(), plain_y);
  small_kernel(sweep, sweep.a.shape())(
      sweep, alpha.value, gathered(sweep.inputs(), x, reinterpret_cast<T*>(buffers[0])), beta.value,
      plain_y);
  if (plain_y == y.first) return;
  run_kernel<T>(kernels<MapKernels<T>>().copy, sweep.outputs(), 0, {plain_y, 1}, 0, y);
}

template <class T>
RIDGE_INLINE void multiply_diagonals(const VectorProduct<T>& job, Range rows) {
  kernels<DiagonalKernels<T>>().multiply[job.sweep.pass == Pass::both](job, rows);
}

// A row's bits do not depend on who computes it.
template <class T>
__attribute__((noinline)) void share_diagonals(const Backend& on, const VectorProduct<T>& job) {
  Lease(on, threads_for(job, {Route::diagonals}, tuning))
      .share(job.sweep.outputs(), kCutUnit, [&](Range rows) { multiply_diagonals(job, rows); });
}

// A small call passes through here without a stack frame.
template <class T>
RIDGE_INLINE void multiply(const Backend& on, const VectorProduct<T>& job) {
  const Sweep<T>& sweep = job.sweep;
  switch (route_if_small(sweep, tuning.isa)) {
    case Route::square:
      return kernels<ElementKernels<T>>()
          .multiply_square[static_cast<int>(sweep.pass)][sweep.a.rows - 1](job);
    case Route::diagonals:
      if (sweep.outputs() >= tuning.diagonal_rows) return share_diagonals(on, job);
      return multiply_diagonals(job, {0, sweep.outputs()});
    case Route::small:
      if (!job.x.is_plain() || !job.y.is_plain()) return multiply_small_copies(job);
      return small_kernel(sweep, sweep.a.shape())(sweep, job.alpha.value, job.x.first,
                                                  job.beta.value, job.y.first);
    default:
      return run_as_large(on, job);
  }
}

template <class T>
__attribute__((noinline)) void multiply_trimmed(const Backend& on, const VectorProduct<T>& job) {
  const VectorProduct<T> part = trimmed(job);
  const Index done = part.sweep.outputs(), left = job.sweep.outputs() - done;
  if (left > 0) combine<T>(left, 0, job.x, job.beta.value, job.y.from(done));
  multiply(on, part);
}

}  // namespace

template <class T>
__attribute__((noinline)) void run_as_large(const Backend& on, const VectorProduct<T>& job) {
  const auto& [sweep, alpha, x, beta, y, routine] = job;
  const Columns<const T>& a = sweep.a;
  const SweepOrder order = order_for_large(sweep, tuning.isa);
  if (order.cut.pieces > 1) return multiply_in_pieces(on, job, order);
  if (order.route == Route::strips && x.is_plain() && y.is_plain()) {
    return small_kernel(sweep, Shape::full)(sweep, alpha.value, x.first, beta.value, y.first);
  }

  const Index room = sweep.pass == Pass::across ? 0 : room_for<T>(a.rows);
  const Index dots_room = sweep.pass == Pass::down ? 0 : room_for<T>(a.cols);
  const bool copies = needs_copy(sweep, order.route, x);
  const Workspace memory((room + dots_room + (copies ? room_for<T>(sweep.inputs()) : 0)) *
                         kBytes<T>);
  if (memory.is_short()) return multiply_without_memory(sweep, alpha.value, x, beta.value, y);
  T* const rooms = memory.as<T>();
  T* const sums = sums_in(rooms, order.route, a, {0, a.cols});
  T* const dots = rooms + room + kMargin<T>;
  const Range held = kernel_for(sweep, order.route)(
      sweep, {0, a.cols}, copied_if(copies, sweep.inputs(), x, rooms + room + dots_room, a.base),
      sums, dots);
  if (sweep.pass == Pass::both) combine<T>(a.rows, 1, {sums, 1}, 1, {dots, 1});
  if (sweep.pass == Pass::down && held.size() < a.rows) [[unlikely]] {
    std::fill(sums, sums + held.begin, T{0});
    std::fill(sums + held.end, sums + a.rows, T{0});
  }
  combine(sweep.outputs(), alpha.value, {sweep.pass == Pass::down ? sums : dots, 1}, beta.value, y);
}

template <class T>
void run(const Backend& on, const VectorProduct<T>& job) {
  if (RIDGE_RARELY(has_empty_lines(job.sweep.a))) return multiply_trimmed(on, job);
  multiply(on, job);
}

#define RIDGE_INSTANTIATE(T)                                  \
  template void run(const Backend&, const VectorProduct<T>&); \
  template void run_as_large(const Backend&, const VectorProduct<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
