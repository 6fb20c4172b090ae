// Level 2's products and solves.
#include "cpu/level2.h"

#include <span>

#include "cpu/pieces.h"
#include "cpu/workspace.h"

namespace ridge::cpu {
namespace {

// The sums are aligned as the kernel's vectors will be, if those are alike in all columns. A band
// needs room only from the first row that these columns hold.
template <class T>
T* sums_in(T* room, const Columns<const T>& a, Range cols) {
  if (a.shape() != Shape::band) return room + kMargin<T> + misalignment(a.base);
  return room + kMargin<T> - (a.rows_of(cols).begin & -kPerLine<T>);
}

template <class T>
bool needs_copy(const Sweep<T>& sweep, const Strided<const T>& x) {
  if (sweep.pass == Pass::down || sweep.a.shape() == Shape::band) return !x.is_plain();
  return is_worth_copying(x, sweep.a);
}

// The small kernel, if it beats the others on this matrix: for having few rows, or for keeping sums
// in registers where there are few columns or those tend to be aligned.
template <class T>
auto thin_kernel(const Sweep<T>& sweep) {
  const Columns<const T>& a = sweep.a;
  const Index bytes = a.extent() * kBytes<T>;
  const bool is_aligned = a.rows % kPerLine<T> == 0 && a.rows * kBytes<T> < 4096 &&
                          bytes < kernels<SweepKernels<T>>().least_aligned_bytes;
  const bool is_narrow = a.cols <= 8 || (a.cols <= 16 && bytes < kNearBytes / 16);
  const bool is_thin =
      a.rows <= 8 * kPerLine<T> || (sweep.pass == Pass::down && (is_narrow || is_aligned));
  const auto& set = kernels<SmallKernels<T>>().sets[static_cast<int>(Shape::full)];
  const bool suits = is_thin && a.curve == 0 && a.shape() == Shape::full;
  return suits ? set.multiply[static_cast<int>(sweep.pass)] : nullptr;
}

template <class T>
Range multiply_thin_share(const Sweep<T>& sweep, Share share, const T* x, T* sums, T* dots) {
  const Range cols = share.cols;
  Sweep<T> part = sweep;
  part.a = sweep.a.block({0, sweep.a.rows}, cols);
  if (cols.size() == 0) return {};
  if (sweep.pass == Pass::down) {
    thin_kernel(part)(part, 1, x + cols.begin, 0, sums);
  } else {
    thin_kernel(part)(part, 1, x, 0, dots + cols.begin);
  }
  return {0, sweep.a.rows};
}

// The dot products of a single row are a multiple of it.
template <class T>
Range multiply_row(const Sweep<T>& sweep, Share share, const T* x, T*, T* dots) {
  const auto [begin, end] = share.cols;
  run_kernel<T>(kernels<MapKernels<T>>().by_any.scale, end - begin, x[0],
                {sweep.a.column(begin), sweep.a.step, sweep.conjugate_across}, 0,
                {dots + begin, 1});
  return {};
}

template <class T>
bool is_row(const Sweep<T>& sweep) {
  return sweep.pass == Pass::across && sweep.a.rows == 1 && sweep.a.curve == 0;
}

template <class T>
MultiplyShare<T> kernel_for(const Sweep<T>& sweep) {
  const Shape shape = sweep.a.shape();
  if (shape == Shape::band) return kernels<BandKernels<T>>().multiply;
  if (shape == Shape::full && is_row(sweep)) return multiply_row<T>;
  return thin_kernel(sweep) != nullptr ? multiply_thin_share<T>
                                       : kernels<SweepKernels<T>>().multiply;
}

// Row i of the sweep's matrix times x: the way that needs no memory, for when it has run out.
template <class T, class X>
T row_times(const Sweep<T>& sweep, Index i, Strided<X> x, bool skip_diagonal = false) {
  const Columns<const T>& a = sweep.a;
  const bool hermitian = sweep.pass == Pass::both && sweep.conjugate_down != sweep.conjugate_across;
  T sum = 0;
  const Range down = sweep.pass == Pass::across ? Range{} : a.cols_of({i, i + 1});
  for (Index j = down.begin; j < down.end; ++j) {
    if (j == i && (skip_diagonal || sweep.pass == Pass::both)) continue;
    sum += times(conjugate_if(sweep.conjugate_down, a.column(j)[i]), x.value(j));
  }
  const Range across = sweep.pass == Pass::down ? Range{} : a.rows_of({i, i + 1});
  for (Index j = across.begin; j < across.end; ++j) {
    if (j == i && skip_diagonal) continue;
    const T entry = conjugate_if(sweep.conjugate_across, a.column(i)[j]);
    sum += times(j == i && hermitian ? T{std::real(entry)} : entry, x.value(j));
  }
  return sum;
}

template <class T>
__attribute__((cold)) void multiply_without_memory(const Sweep<T>& sweep, T alpha,
                                                   Strided<const T> x, T beta, Strided<T> y) {
  const Index count = outputs(sweep);
  for (Index done = 0; done < count; ++done) {
    // In place, this order overwrites only what no later row needs.
    const Index i = acts_as_lower(sweep) ? count - 1 - done : done;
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
__attribute__((noinline)) void multiply_in_pieces(const Context& ctx, const Sweep<T>& sweep,
                                                  Cut plan, T alpha, Strided<const T> x, T beta,
                                                  Strided<T> y) {
  const Columns<const T>& a = sweep.a;
  const Team team(ctx, plan.pieces);
  const bool is_band = a.shape() == Shape::band;
  // Pieces with rows to themselves finish them at once, while the sums are in cache.
  const bool separate = sweep.pass == Pass::down && plan.by_rows;
  // Pieces with columns to themselves share one window of dot products.
  const bool shares_dots = sweep.pass != Pass::down && !plan.by_rows;
  const bool only_dots = shares_dots && sweep.pass == Pass::across;
  if (only_dots && !is_band) plan.pieces = team.size();

  Index longest = sweep.pass == Pass::across ? a.cols : a.rows;
  if (separate || (is_band && !only_dots)) {
    longest = 0;
    for (Index p = 0; p < plan.pieces; ++p) {
      longest = std::max(longest, (is_band ? a.rows_of(plan.cols(a, p)) : plan.rows(a, p)).size());
    }
  }
  const Index room = only_dots ? 0 : room_for<T>(longest);
  const Index all_rooms = room * (separate ? team.size() : plan.pieces);
  const Index dots_room = shares_dots ? round_up(a.cols, kPerLine<T>) : 0;
  const bool copies = needs_copy(sweep, x);
  const Workspace memory((all_rooms + dots_room + (copies ? room_for<T>(inputs(sweep)) : 0)) *
                         kBytes<T>);
  if (memory.is_short()) return multiply_without_memory(sweep, alpha, x, beta, y);
  T* const rooms = memory.as<T>();
  T* const dots = rooms + all_rooms;
  const T* const plain_x = copied_if(copies, inputs(sweep), x, dots + dots_room, a.base);

  std::array<Window<T>, kMostPieces + 1> windows;
  const bool backwards = goes_backwards(bytes_of<T>(a));
  const MultiplyShare<T> kernel = kernel_for(sweep);
  const auto direct = separate && y.is_plain() ? thin_kernel(sweep) : nullptr;
  for_each_piece(team, plan.pieces, backwards, [=, &windows](Index p, int part) {
    const Range rows = plan.rows(sweep.a, p);
    const Range cols = plan.cols(sweep.a, p);
    Sweep<T> piece = sweep;
    if (plan.by_rows) piece.a = sweep.a.block(rows, cols);
    if (direct != nullptr) return direct(piece, alpha, plain_x, beta, &y[rows.begin]);
    T* sums = sums_in(rooms + room * (separate ? part : p), piece.a, cols);
    const Range held =
        kernel(piece, {cols, backwards}, plain_x + (sweep.pass == Pass::across ? rows.begin : 0),
               sums, shares_dots ? dots : sums);
    if (separate) return combine(rows.size(), alpha, {sums, 1}, beta, y.from(rows.begin));
    if (only_dots) return;
    windows[p] = {plan.by_rows ? cols : held, sums};
  });
  if (separate) return;

  Index count = only_dots ? 0 : plan.pieces;
  if (shares_dots) windows[count++] = {{0, a.cols}, dots};
  const int finishers = (all_rooms + dots_room) * kBytes<T> >= kPieceBytes / 8 ? team.size() : 1;
  const auto finish = [&](int part) {
    const Index all = outputs(sweep);
    add_windows<T>(
        std::span(windows).first(count),
        {share(all, part, finishers, kCutUnit), share(all, part + 1, finishers, kCutUnit)}, alpha,
        beta, y);
  };
  finishers > 1 ? team.run(finish) : finish(0);
}

template <class T>
__attribute__((noinline)) void multiply_large(const Context& ctx, const Sweep<T>& sweep, T alpha,
                                              const Strided<const T>& x, T beta,
                                              const Strided<T>& y) {
  const Columns<const T>& a = sweep.a;
  const Index bytes = bytes_of<T>(a);
  // A window of rows costs about as much as three more columns.
  const Cut plan = cut<T>(a, bytes, sweep.pass == Pass::across ? kCutUnit : 64);
  if (plan.pieces > 1) return multiply_in_pieces(ctx, sweep, plan, alpha, x, beta, y);
  if (const auto direct = thin_kernel(sweep);
      direct && x.is_plain() && y.is_plain() && !is_row(sweep)) {
    return direct(sweep, alpha, x.first, beta, y.first);
  }

  const Index room = sweep.pass == Pass::across ? 0 : room_for<T>(a.rows);
  const Index dots_room = sweep.pass == Pass::down ? 0 : round_up(a.cols, kPerLine<T>);
  const bool copies = needs_copy(sweep, x);
  const Workspace memory((room + dots_room + (copies ? room_for<T>(inputs(sweep)) : 0)) *
                         kBytes<T>);
  if (memory.is_short()) return multiply_without_memory(sweep, alpha, x, beta, y);
  T* sums = memory.as<T>() + kMargin<T> + (a.shape() == Shape::band ? 0 : misalignment(a.base));
  T* dots = memory.as<T>() + room;
  const Range held =
      kernel_for(sweep)(sweep, {{0, a.cols}, goes_backwards(bytes)},
                        copied_if(copies, inputs(sweep), x, dots + dots_room, a.base), sums, dots);
  if (sweep.pass == Pass::both) combine<T>(a.rows, 1, {sums, 1}, 1, {dots, 1});
  if (sweep.pass == Pass::down && held.size() < a.rows) [[unlikely]] {
    std::fill(sums, sums + held.begin, T{0});
    std::fill(sums + held.end, sums + a.rows, T{0});
  }
  combine(outputs(sweep), alpha, {sweep.pass == Pass::down ? sums : dots, 1}, beta, y);
}

// The small kernels take plain vectors, and give the same bits for copies of others.
template <class T, class Kernel>
void multiply_small(Kernel kernel, const VectorProduct<T>& job) {
  const auto& [sweep, alpha, x, beta, y] = job;
  alignas(kLineBytes) std::byte buffers[2][SmallKernels<T>::kLongestBytes];
  T* plain_y = y.is_plain() ? y.first : reinterpret_cast<T*>(buffers[1]);
  if (beta != T{0}) gathered(outputs(sweep), y.read_only(), plain_y);
  kernel(sweep, alpha, gathered(inputs(sweep), x, reinterpret_cast<T*>(buffers[0])), beta, plain_y);
  if (plain_y == y.first) return;
  run_kernel<T>(kernels<MapKernels<T>>().copy, outputs(sweep), 0, {plain_y, 1}, 0, y);
}

template <class T>
__attribute__((noinline)) void plan_and_multiply(const Context& ctx, const VectorProduct<T>& job) {
  const auto small = kernels<SmallKernels<T>>().kernel_for(job.sweep);
  if (small != nullptr) return multiply_small(small, job);
  multiply_large(ctx, job.sweep, job.alpha, job.x, job.beta, job.y);
}

template <class T>
__attribute__((noinline, cold)) void choose_and_multiply(const Context& ctx,
                                                         const VectorProduct<T>& job) {
  kernels<ElementKernels<T>>();
  multiply(ctx, job);
}

constexpr Index kRowsPerThread = 2048;

// A row's bits do not depend on who computes it. In place, a thread would overwrite what the next
// one needs.
template <class T>
__attribute__((noinline)) void multiply_diagonals(const Context& ctx, const VectorProduct<T>& job) {
  const Index rows = outputs(job.sweep);
  const auto kernel = kernels<ElementKernels<T>>().multiply_diagonals;
  const Team team(ctx, job.x.first == job.y.first ? 1 : rows / kRowsPerThread);
  team.run([&](int part) {
    kernel(job, {share(rows, part, team.size(), kCutUnit),
                 share(rows, part + 1, team.size(), kCutUnit)});
  });
}

template <class T>
__attribute__((noinline)) void solve_directly(const Sweep<T>& sweep, bool unit, bool is_far,
                                              Strided<T> x) {
  const Index order = sweep.a.cols;
  const Index room = sweep.pass == Pass::down ? room_for<T>(order) : 0;
  const Workspace memory((room + (x.is_plain() ? 0 : order)) * kBytes<T>);
  if (memory.is_short()) [[unlikely]] {
    for (Index done = 0; done < order; ++done) {
      const Index i = acts_as_lower(sweep) ? done : order - 1 - done;
      x[i] -= row_times(sweep, i, x, true);
      if (!unit) x[i] = divide(x[i], conjugate_if(sweep.conjugate_down, sweep.a.column(i)[i]));
    }
    return;
  }
  T* plain = x.is_plain() ? x.first : memory.as<T>() + room;
  gathered(order, x.read_only(), plain);
  // From the L2 cache, prefetching pays only for loads that straddle two lines.
  const bool straddles = sweep.a.curve != 0 || sweep.a.step % kPerLine<T> != 0;
  const bool is_wide = sweep.a.above + sweep.a.below >= 8 * kPerLine<T>;
  const bool prefetches =
      is_wide && (is_far || (straddles && bytes_of<T>(sweep.a) > kNearBytes / 16));
  kernels<BandKernels<T>>().solve(sweep, unit, prefetches, plain, memory.as<T>() + kMargin<T>);
  if (plain != x.first) run_kernel<T>(kernels<MapKernels<T>>().copy, order, 0, {plain, 1}, 0, x);
}

// Halving a wide triangle puts most of the work in products, whose loads are aligned and which
// threads can share. What links the halves of a band is a band itself, and gains only the threads.
template <class T>
void solve_in_halves(const Context& ctx, const Sweep<T>& sweep, bool unit, bool is_far,
                     const Strided<T>& x) {
  const Columns<const T>& a = sweep.a;
  const Index width = std::min(a.cols, a.above + a.below + 1);
  if (width == a.cols ? width * kBytes<T> <= 3072 : width * width * kBytes<T> < 4 * kPieceBytes) {
    return solve_directly(sweep, unit, is_far, x);
  }
  const Index middle = round_up(a.cols / 2, 4 * kCutUnit);
  Range earlier{0, middle};
  Range later{middle, a.cols};
  if (!acts_as_lower(sweep)) std::swap(earlier, later);
  const auto part = [&](Range rows, Range cols) {
    Sweep<T> result = sweep;
    result.a = a.block(rows, cols);
    return result;
  };
  solve_in_halves(ctx, part(earlier, earlier), unit, is_far, x.from(earlier.begin));
  // Only the corner within the band links the halves.
  const Index reach = std::min(a.cols, a.above + a.below);
  const auto near = [&](Range r) {
    return Range{std::max(r.begin, middle - reach), std::min(r.end, middle + reach)};
  };
  const Range in = near(earlier);
  const Range out = near(later);
  multiply_large<T>(ctx, sweep.pass == Pass::down ? part(out, in) : part(in, out), -1,
                    x.from(in.begin).read_only(), 1, x.from(out.begin));
  solve_in_halves(ctx, part(later, later), unit, is_far, x.from(later.begin));
}

template <class T>
__attribute__((noinline)) void solve_small(const VectorSolve<T>& job) {
  alignas(kLineBytes) std::byte sums[SmallKernels<T>::kLongestBytes + 2 * kMargin<T> * kBytes<T>];
  kernels<BandKernels<T>>().solve(job.sweep, job.unit, false, job.x.first,
                                  reinterpret_cast<T*>(sums) + kMargin<T>);
}

}  // namespace

// A small call passes through here without a stack frame.
template <class T>
void multiply(const Context& ctx, const VectorProduct<T>& job) {
  const Index rows = outputs(job.sweep);
  if (ElementKernels<T>::is_tiny_square(job.sweep.a)) {
    const auto* table = kernels_if_chosen<ElementKernels<T>>();
    if (table == nullptr) return choose_and_multiply(ctx, job);
    return table->multiply_square[static_cast<int>(job.sweep.pass)][rows - 1](job);
  }
  // Near the ends of the diagonals each term needs a test, and then the vectors are faster.
  if (!kComplex<T> && rows > 8 && ElementKernels<T>::has_few_diagonals(job.sweep)) {
    const auto* table = kernels_if_chosen<ElementKernels<T>>();
    return table != nullptr && rows < 2 * kRowsPerThread ? table->multiply_diagonals(job, {0, rows})
                                                         : multiply_diagonals(ctx, job);
  }
  const auto* small = kernels_if_chosen<SmallKernels<T>>();
  const auto kernel = small != nullptr ? small->kernel_for(job.sweep) : nullptr;
  if (kernel == nullptr || !job.x.is_plain() || !job.y.is_plain())
    return plan_and_multiply(ctx, job);
  kernel(job.sweep, job.alpha, job.x.first, job.beta, job.y.first);
}

template <class T>
void solve(const Context& ctx, const VectorSolve<T>& job) {
  const auto& [sweep, unit, x] = job;
  if (ElementKernels<T>::has_few_diagonals(sweep))
    return kernels<ElementKernels<T>>().solve_diagonals(job);
  if (sweep.a.cols * kBytes<T> <= SmallKernels<T>::kLongestBytes && x.is_plain()) {
    return solve_small(job);
  }
  solve_in_halves(ctx, sweep, unit, bytes_of<T>(sweep.a) > kNearBytes, x);
}

#define RIDGE_INSTANTIATE(T)                                       \
  template void multiply(const Context&, const VectorProduct<T>&); \
  template void solve(const Context&, const VectorSolve<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
