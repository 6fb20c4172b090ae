#include "cpu/level2.h"

#include "cpu/level1.h"
#include "cpu/workspace.h"

namespace ridge::cpu {
namespace {

constexpr Index kMostPieces = 64;
// A whole number of every kernel's groups and vectors.
constexpr Index kCutUnit = 16;

// Iterative methods pass over one matrix again and again. Every other pass goes through the pieces
// backwards, starting with what the last pass left in cache. No sum's order depends on it.
bool goes_backwards() {
  static constinit thread_local bool backwards = false;
  return backwards = !backwards;
}

// Calls visit(piece, part) for each piece.
template <class Visit>
void for_each_piece(const Team& team, Index pieces, const Visit& visit) {
  team.run([&, backwards = goes_backwards()](int part) {
    const Index begin = share(pieces, part, team.size());
    const Index end = share(pieces, part + 1, team.size());
    for (Index i = begin; i < end; ++i) visit(backwards ? begin + end - 1 - i : i, part);
  });
}

// `visits` is 2 if each element is written as well as read.
template <class T>
bool is_small(const Band& a, int visits = 1) {
  return a.extent() * kBytes<T> * visits < 2 * kBytesPerThread;
}

template <class T>
bool is_far(const Band& a, int threads) {
  return a.area(a.cols) * sizeof(T) > static_cast<double>(kNearBytes * threads);
}

struct Piece {
  Range rows;
  Range cols;
};

// A cut of the matrix that its shape alone decides.
struct Cut {
  Index pieces;
  bool by_rows;

  Piece piece(const Band& a, Index index) const {
    if (by_rows) {
      const Range rows{share(a.rows, index, pieces, kCutUnit),
                       share(a.rows, index + 1, pieces, kCutUnit)};
      return {rows, {0, a.cols}};
    }
    const Range cols = a.share_of_columns(index, pieces, kCutUnit);
    return {a.rows_of(cols), cols};
  }
};

template <class T>
Cut cut(const Band& a, Index narrowest, int visits = 1) {
  constexpr Index kShortest = 4096 / kBytes<T>;
  const auto worth = static_cast<Index>(a.area(a.cols) * sizeof(T) * visits / kBytesPerThread);
  const Index most = std::min(worth, kMostPieces);
  const Index by_cols = std::min(most, a.cols / narrowest);
  const Index by_rows = a.is_full() ? std::min(most, a.rows / kShortest) : 0;
  const auto pieces = static_cast<std::uint64_t>(std::max({by_cols, by_rows, Index{1}}));
  return {static_cast<Index>(std::bit_floor(pieces)), by_rows > by_cols};
}

// Room for `count` sums, with the kernels' margins and any phase.
template <class T>
Index room_for(Index count) {
  return round_up(count, kPerLine<T>) + 3 * kPerLine<T>;
}
template <class T>
T* sums_in(T* room, const Columns<const T>& a) {
  return room + kPerLine<T> + a.phase();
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

// Whether each row of a triangular sweep's matrix ends at the diagonal.
template <class T>
bool acts_as_lower(const Sweep<T>& sweep) {
  return (sweep.a.above <= 0) == (sweep.pass == Pass::down);
}

template <class T>
Index inputs(const Sweep<T>& sweep) {
  return sweep.pass == Pass::across ? sweep.a.rows : sweep.a.cols;
}
template <class T>
Index outputs(const Sweep<T>& sweep) {
  return sweep.pass == Pass::across ? sweep.a.cols : sweep.a.rows;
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

// The sums that one piece contributes to the outputs in `range`.
template <class T>
struct Window {
  Range range;
  const T* sums;
};

template <class T>
void add_windows(std::span<const Window<T>> windows, Range range, T alpha, T beta, Strided<T> y) {
  constexpr Index kLength = kGatherBytes / kBytes<T>;
  alignas(kLineBytes) std::byte storage[kGatherBytes];
  T* total = reinterpret_cast<T*>(storage);
  for (Index start = range.begin; start < range.end; start += kLength) {
    const Index count = std::min(kLength, range.end - start);
    std::fill_n(total, count, T{0});
    for (const auto& [held, sums] : windows) {
      const Index begin = std::max(start, held.begin);
      const Index end = std::min(start + count, held.end);
      if (begin >= end) continue;
      combine<T>(end - begin, 1, {sums + (begin - held.begin), 1}, 1, {total + (begin - start), 1});
    }
    combine(count, alpha, {total, 1}, beta, y.from(start));
  }
}

// Each piece sums into a window of its own, and the windows are added in order. So the bits do not
// depend on which thread took which piece.
template <class T>
void multiply_in_pieces(const Context& ctx, const Sweep<T>& sweep, Cut plan, T alpha,
                        Strided<const T> x, T beta, Strided<T> y) {
  const bool across = sweep.pass == Pass::across;
  // Pieces with outputs to themselves finish them at once, while the sums are in cache.
  const bool separate = (across ? !plan.by_rows : plan.by_rows) && x.first != y.first;
  Index longest = 0;
  std::array<Piece, kMostPieces> pieces;
  for (Index p = 0; p < plan.pieces; ++p) {
    pieces[p] = plan.piece(sweep.a, p);
    longest = std::max(longest, (across ? pieces[p].cols : pieces[p].rows).size());
  }

  const Team team(ctx, plan.pieces);
  const Index room = room_for<T>(longest);
  const Index all_rooms = room * (separate ? team.size() : plan.pieces);
  const Workspace memory((all_rooms + (x.is_plain() ? 0 : inputs(sweep))) * kBytes<T>);
  if (memory.is_short()) return multiply_without_memory(sweep, alpha, x, beta, y);
  const T* plain_x = gathered(inputs(sweep), x, memory.as<T>() + all_rooms);

  std::array<Window<T>, kMostPieces> windows;
  const bool far = is_far<T>(sweep.a, team.size());
  for_each_piece(team, plan.pieces, [&](Index p, int part) {
    const auto [rows, cols] = pieces[p];
    Sweep<T> piece = sweep;
    piece.is_far |= far;
    piece.a = sweep.a.block(rows, cols);
    T* sums = sums_in(memory.as<T>() + room * (separate ? part : p), piece.a);
    kernels<SweepKernels<T>>().multiply(piece, cols.begin - rows.begin,
                                        plain_x + (sweep.pass == Pass::down ? cols : rows).begin,
                                        sums);
    const Range range = across ? cols : rows;
    windows[p] = {range, sums};
    if (separate) combine(range.size(), alpha, {sums, 1}, beta, y.from(range.begin));
  });
  if (separate) return;

  const int finishers = all_rooms * kBytes<T> >= 2 * kBytesPerThread ? team.size() : 1;
  const auto finish = [&](int part) {
    const Index count = outputs(sweep);
    add_windows<T>(
        std::span(windows).first(plan.pieces),
        {share(count, part, finishers, kCutUnit), share(count, part + 1, finishers, kCutUnit)},
        alpha, beta, y);
  };
  finishers > 1 ? team.run(finish) : finish(0);
}

// The small kernels take plain vectors, and give the same bits for copies of others.
template <class T>
void multiply_small(const SmallKernels<T>& small, const Sweep<T>& sweep, T alpha,
                    Strided<const T> x, T beta, Strided<T> y) {
  alignas(kLineBytes) std::byte buffers[2][SmallKernels<T>::kLongestBytes];
  T* plain_y = y.is_plain() ? y.first : reinterpret_cast<T*>(buffers[1]);
  if (beta != T{0}) gathered(outputs(sweep), y.read_only(), plain_y);
  small.set_for(sweep.a).multiply[static_cast<int>(sweep.pass)](
      sweep, alpha, gathered(inputs(sweep), x, reinterpret_cast<T*>(buffers[0])), beta, plain_y);
  if (plain_y == y.first) return;
  run_kernel<T>(kernels<MapKernels<T>>().copy, outputs(sweep), 0, {plain_y, 1}, 0, y);
}

template <class T>
__attribute__((noinline)) void solve_directly(const Sweep<T>& sweep, bool unit, Strided<T> x) {
  const Index order = sweep.a.cols;
  const Index room = room_for<T>(order);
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
  kernels<SweepKernels<T>>().solve(sweep, unit, plain, sums_in(memory.as<T>(), sweep.a));
  if (plain != x.first) run_kernel<T>(kernels<MapKernels<T>>().copy, order, 0, {plain, 1}, 0, x);
}

// Gathers each x a stretch at a time, so that it needs no memory beyond the stack.
template <class T>
void update_block(const Columns<T>& a, std::span<const Term<T>> terms, Range rows, Range cols) {
  const Workspace memory(0);
  const auto count = static_cast<int>(terms.size());
  const bool plain = terms.front().x.is_plain() && terms.back().x.is_plain();
  const Index length = plain ? rows.size() : Workspace::kSmallBytes / kBytes<T> >> (count - 1);
  for (Index i = rows.begin; i < rows.end; i += length) {
    const Range stretch{i, std::min(i + length, rows.end)};
    const Range held = a.cols_of(stretch);
    const Range reached{std::max(cols.begin, held.begin), std::min(cols.end, held.end)};
    Term<T> local[2];
    for (int t = 0; t < count; ++t) {
      T* buffer = memory.as<T>() + (plain ? 0 : t * length);
      local[t] = {terms[t].alpha,
                  {gathered(stretch.size(), terms[t].x.from(i), buffer), 1},
                  terms[t].y.from(reached.begin)};
    }
    kernels<SweepKernels<T>>().update(a.block(stretch, reached), local, count);
  }
}

// An element's bits do not depend on the part that it falls in.
template <class T>
void update_small(const Context& ctx, const Columns<T>& a, const Term<T>& term) {
  const auto& small = kernels<SmallKernels<T>>();
  const Team team(ctx, cut<T>(a, 2 * kCutUnit, 2).pieces);
  if (team.size() == 1) return small.set_for(a).update(a, term);
  team.run([&small, a, term, parts = team.size()](int part) {
    const auto [rows, cols] = Cut{parts, false}.piece(a, part);
    if (rows.size() <= 0 || cols.size() <= 0) return;
    const Columns<T> block = a.block(rows, cols);
    small.set_for(block).update(block,
                                {term.alpha, term.x.from(rows.begin), term.y.from(cols.begin)});
  });
}

}  // namespace

template <class T>
void plan_and_multiply(const Context& ctx, const Sweep<T>& sweep, T alpha,
                       const Strided<const T>& x, T beta, const Strided<T>& y) {
  const auto& small = kernels<SmallKernels<T>>();
  if (small.suit(sweep)) return multiply_small(small, sweep, alpha, x, beta, y);
  if (!is_small<T>(sweep.a)) {
    // A window of rows costs about as much as two more columns.
    const Cut plan = cut<T>(sweep.a, sweep.pass == Pass::across ? kCutUnit : 96);
    if (plan.pieces > 1) return multiply_in_pieces(ctx, sweep, plan, alpha, x, beta, y);
  }
  const Index room = room_for<T>(outputs(sweep));
  const Workspace memory((room + (x.is_plain() ? 0 : inputs(sweep))) * kBytes<T>);
  if (memory.is_short()) return multiply_without_memory(sweep, alpha, x, beta, y);
  T* sums = sums_in(memory.as<T>(), sweep.a);
  kernels<SweepKernels<T>>().multiply(sweep, 0, gathered(inputs(sweep), x, memory.as<T>() + room),
                                      sums);
  combine(outputs(sweep), alpha, {sums, 1}, beta, y);
}

// Halving a wide triangle puts most of the work in products, which threads can share.
template <class T>
void solve(const Context& ctx, const Sweep<T>& sweep, bool unit, const Strided<T>& x) {
  const Columns<const T>& a = sweep.a;
  const Index width = std::min(a.cols, a.above + a.below + 1);
  if (width * width * kBytes<T> < 8 * kBytesPerThread) return solve_directly(sweep, unit, x);
  const Index middle = round_up(a.cols / 2, kCutUnit);
  Range earlier{0, middle};
  Range later{middle, a.cols};
  if (!acts_as_lower(sweep)) std::swap(earlier, later);
  const auto part = [&](Range rows, Range cols) {
    Sweep<T> result = sweep;
    result.a = a.block(rows, cols);
    result.is_far |= is_far<T>(a, 1);
    return result;
  };
  solve(ctx, part(earlier, earlier), unit, x.from(earlier.begin));
  // Only the corner within the band links the halves.
  const auto near = [&](Range r) {
    return Range{std::max(r.begin, middle - width), std::min(r.end, middle + width)};
  };
  const Range in = near(earlier);
  const Range out = near(later);
  multiply<T>(ctx, sweep.pass == Pass::down ? part(out, in) : part(in, out), -1,
              x.from(in.begin).read_only(), 1, x.from(out.begin));
  solve(ctx, part(later, later), unit, x.from(later.begin));
}

template <class T>
void plan_and_update(const Context& ctx, const Columns<T>& a, std::span<const Term<T>> terms) {
  if (suit_small_update(a, terms)) return update_small(ctx, a, terms[0]);
  if (is_small<T>(a, 2)) {
    if (terms.front().x.is_plain() && terms.back().x.is_plain()) {
      return kernels<SweepKernels<T>>().update(a, terms.data(), static_cast<int>(terms.size()));
    }
    return update_block(a, terms, {0, a.rows}, {0, a.cols});
  }
  // Gathers x once for all pieces, if there is the memory.
  std::array<Term<T>, 2> local;
  const bool plain = terms.front().x.is_plain() && terms.back().x.is_plain();
  const Workspace memory(plain ? 0 : std::ssize(terms) * a.rows * kBytes<T>);
  for (Index t = 0; t < std::ssize(terms); ++t) {
    local[t] = terms[t];
    if (plain || memory.is_short()) continue;
    local[t].x = {gathered(a.rows, terms[t].x, memory.as<T>() + t * a.rows), 1};
  }
  const Cut plan = cut<T>(a, kCutUnit, 2);
  const Team team(ctx, plan.pieces);
  for_each_piece(team, plan.pieces, [&](Index p, int) {
    const auto [rows, cols] = plan.piece(a, p);
    update_block<T>(a, std::span(local).first(terms.size()), rows, cols);
  });
}

#define RIDGE_INSTANTIATE(T)                                                                      \
  template void plan_and_multiply(const Context&, const Sweep<T>&, T, const Strided<const T>&, T, \
                                  const Strided<T>&);                                             \
  template void solve(const Context&, const Sweep<T>&, bool, const Strided<T>&);                  \
  template void plan_and_update(const Context&, const Columns<T>&, std::span<const Term<T>>);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
