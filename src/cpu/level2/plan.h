// Level 2's plans. Inline, since choosing must take a small call next to no time.
#pragma once

#include <bit>

#include "cpu/level2/kernels.h"
#include "cpu/machine/tuning.h"
#include "cpu/runtime/route.h"

namespace ridge::cpu {

/// A whole number of every kernel's groups and vectors.
inline constexpr Index kCutUnit = 16;
/// The least piece of a matrix that is summed apart.
inline constexpr Index kPieceBytes = 192 << 10;

/// A cut of the matrix that its shape alone decides.
struct Cut {
  Index pieces = 1;
  bool by_rows = false;
  double lead = 0;      ///< The part of the work that the caller does before a worker has begun.
  double overhead = 0;  ///< How many more elements a column of a triangle seems to have.

  Range rows(const Band& a, Index piece) const {
    if (!by_rows) return {0, a.rows};
    return {share(a.rows, piece, pieces, kCutUnit), share(a.rows, piece + 1, pieces, kCutUnit)};
  }
  Range cols(const Band& a, Index piece) const {
    if (by_rows) return {0, a.cols};
    // Nearly all columns of a narrow band are alike, which spares a search.
    const bool is_even = 8 * (a.above + a.below) <= a.cols && a.cols <= a.rows + a.above;
    const Shape shape = is_even ? Shape::full : a.shape();
    if (shape == Shape::band) return a.share_of_columns(piece, pieces, kShareUnit);
    return {start_of(piece, shape, a.cols), start_of(piece + 1, shape, a.cols)};
  }

  Index start_of(Index piece, Shape shape, Index all) const {
    if (piece == 0 || piece == pieces) return piece == 0 ? 0 : all;
    const double part =
        lead + (1 - lead) * static_cast<double>(piece) / static_cast<double>(pieces);
    const auto order = static_cast<double>(all);
    const auto from_tip = [&](double some) {
      return std::sqrt(overhead * overhead + some * order * (order + 2 * overhead)) - overhead;
    };
    const double column = shape == Shape::full    ? part * order
                          : shape == Shape::upper ? from_tip(part)
                                                  : order - from_tip(1 - part);
    return std::min(all, static_cast<Index>(column) + kShareUnit / 2) & -kShareUnit;
  }
};

/// Narrow vectors take longer over the same bytes. Cutting from 120 KiB slows one thread by up to a
/// tenth, and usually speeds two up by a third (Zen 3).
constexpr Index least_to_cut(Isa isa) { return (vector_bytes(isa) < kLineBytes ? 120 : 240) << 10; }

/// The work is as much as reading `bytes`.
template <class T>
Cut cut(const Band& a, Index bytes, Index narrowest, Isa isa) {
  constexpr Index kShortest = 4096 / kBytes<T>;
  if (bytes < least_to_cut(isa)) return {};
  const Index most = std::clamp<Index>(bytes / kPieceBytes, 2, most_pieces(bytes));
  const Index by_cols = std::min(most, a.cols / narrowest);
  const Index by_rows = a.shape() == Shape::full ? std::min(most, a.rows / kShortest) : 0;
  const auto pieces = static_cast<std::uint64_t>(std::max({by_cols, by_rows, Index{1}}));
  return {static_cast<Index>(std::bit_floor(pieces)), by_rows > by_cols,
          24e3 / static_cast<double>(bytes), 8 * kPerLine<T>};
}

/// Where pieces share no sum, they can be as many as suits the threads.
inline Index free_cells(Index bytes, const Tuning& tuning, Index threads) {
  return threads > 1 ? threads * std::clamp<Index>(bytes / threads / tuning.matrix_cell, 1,
                                                   tuning.cells_per_thread)
                     : 1;
}
inline Index threads_for_free_cells(const Band& a, Index bytes, Cut cut, const Tuning& tuning) {
  return cut.pieces < 64
             ? cut.pieces
             : std::max(cut.pieces, std::min(bytes / tuning.matrix_share, a.cols / kCutUnit));
}

// Products.

/// Whether single elements of a band are faster than vectors that are mostly masked off. They are
/// about level at the most terms that are allowed here (first Zen). AVX-512's masks cost less.
template <class T>
RIDGE_INLINE bool has_few_diagonals(const Sweep<T>& sweep, Isa isa) {
  const Columns<const T>& a = sweep.a;
  const Index terms = ((a.above + a.below) << (sweep.pass == Pass::both)) + 1;
  const bool masks_cost_more = kBytes<T> == 16 || sweep.pass == Pass::both;
  const Index most = isa == Isa::avx512 ? 5 : masks_cost_more ? DiagonalKernels<T>::kMostTerms : 9;
  return terms <= most && a.curve == 0 && std::max(a.above, a.below) < std::max(a.rows, a.cols);
}

struct SweepOrder {
  Route route;
  Cut cut{};

  /// Pieces with rows to themselves finish them at once, while the sums are in cache.
  bool is_separate(Pass pass) const { return pass == Pass::down && cut.by_rows; }
  /// Pieces with columns to themselves share one window of dot products.
  bool shares_dots(Pass pass) const { return pass != Pass::down && !cut.by_rows; }
  bool has_free_cells(Pass pass) const {
    return pass == Pass::across && !cut.by_rows && route != Route::band;
  }
};

/// For a small matrix, and otherwise Route::groups, which `order_for_large` then refines.
template <class T>
RIDGE_INLINE Route route_if_small(const Sweep<T>& sweep, Isa isa) {
  const Band& a = sweep.a;
  // Vectors take over sooner on a general matrix, and where masks cost nothing.
  constexpr Index kSoonest = kComplex<T> ? 2 : 5;
  if (a.rows <= ElementKernels<T>::kLargestSquare && a.rows == a.cols &&
      (a.rows <= kSoonest || (!a.is_full() && (kComplex<T> || isa != Isa::avx512)))) {
    return Route::square;
  }
  if (has_few_diagonals(sweep, isa)) return Route::diagonals;
  const Index side = std::max(a.rows, a.cols) * kBytes<T>;
  const Shape shape = a.shape();
  if (shape == Shape::full) {
    // The other kernels catch up about where the matrix leaves the L1 cache.
    constexpr Index kFull = kBytes<T> == 4 ? 512 : kBytes<T> == 8 ? 704 : 1024;
    const int shift = isa == Isa::avx512 ? 0 : isa == Isa::avx2 ? 1 : 16;
    return side <= kFull >> shift ? Route::small : Route::groups;
  }
  // So they do on a triangle, if each vector that is not aligned straddles two lines.
  const Index longest = shape != Shape::band && isa == Isa::avx512 ? 896 : kLongestSmallBytes;
  const bool is_small = side <= 256 || (side <= longest && bytes_of<T>(a) < least_to_cut(isa));
  return is_small ? Route::small : Route::groups;
}

template <class T>
Route route_if_large(const Sweep<T>& sweep, Isa isa) {
  const Columns<const T>& a = sweep.a;
  const Shape shape = a.shape();
  if (shape == Shape::band) return Route::band;
  // With narrow vectors, fewer operations count for more than aligned loads and long streams do,
  // up to this size (first Zen).
  const bool is_narrow = vector_bytes(isa) < kLineBytes;
  const bool is_cached = is_narrow && bytes_of<T>(a) <= (kComplex<T> ? 3 : 1) << 20;
  if (shape != Shape::full) return is_cached ? Route::triangle : Route::groups;
  if (a.curve != 0) return Route::groups;
  if (sweep.pass == Pass::across && a.rows == 1) return Route::row;
  // Strips win with few rows, or by keeping sums in registers where those are complex, the columns
  // are few or they tend to be aligned.
  const Index extent = a.extent() * kBytes<T>;
  const bool is_aligned = a.rows % kPerLine<T> == 0 && a.rows * kBytes<T> < 4096 &&
                          extent < (1 << 20) / (is_narrow ? 10 : 1);
  const bool collides =
      a.rows * kBytes<T> % 4096 == 0;  // A strip then has few of the cache's sets.
  const bool has_few_columns = a.cols <= 8 || (a.cols <= 16 && extent < 64 << 10);
  // Groups take longer to start and to finish. With narrow vectors, they repay that only over many
  // real columns (first Zen).
  const bool is_brief = is_cached && (kComplex<T> || a.cols <= 32 || extent <= 80 << 10);
  const bool suits_strips =
      a.rows <= 8 * kPerLine<T> ||
      (sweep.pass == Pass::down ? has_few_columns || is_aligned || (is_brief && !collides)
                                : is_brief);
  return suits_strips && vector_bytes(isa) >= 32 ? Route::strips : Route::groups;
}

RIDGE_INLINE bool has_empty_lines(const Band& a) {
  return a.rows != a.cols && (a.cols > a.rows + a.above || a.rows > a.cols + a.below);
}

/// A job without the rows or columns of a band that hold nothing, which may be most of them.
template <class T>
VectorProduct<T> trimmed(VectorProduct<T> job) {
  Band& a = job.sweep.a;
  // An infinite alpha makes NaN even of an empty sum.
  if (!has_empty_lines(a) || !std::isfinite(std::real(job.alpha.value)) ||
      !std::isfinite(std::imag(job.alpha.value))) {
    return job;
  }
  a = {a.rows_of({0, a.cols}).end, a.cols_of({0, a.rows}).end, a.above, a.below};
  return job;
}

template <class T>
SweepOrder order_for_large(const Sweep<T>& sweep, Isa isa) {
  const Columns<const T>& a = sweep.a;
  const Route route = route_if_large(sweep, isa);
  // A window of rows costs about as much as three more columns.
  return {route, cut<T>(a, bytes_of<T>(a), sweep.pass == Pass::across ? kCutUnit : 64, isa)};
}

template <class T>
SweepOrder order_for(const Sweep<T>& sweep, Isa isa) {
  const Route route = route_if_small(sweep, isa);
  return route != Route::groups ? SweepOrder{route} : order_for_large(sweep, isa);
}

template <class T>
Index threads_for(const VectorProduct<T>& job, const SweepOrder& order, const Tuning& tuning) {
  const Band& a = job.sweep.a;
  // In place, a thread would overwrite what the next one needs.
  if (order.route == Route::diagonals) {
    return job.x.first == job.y.first ? 1 : job.sweep.outputs() / tuning.diagonal_rows;
  }
  return order.has_free_cells(job.sweep.pass)
             ? threads_for_free_cells(a, bytes_of<T>(a), order.cut, tuning)
             : order.cut.pieces;
}

template <class T>
Cut cells_for(const Sweep<T>& sweep, const SweepOrder& order, const Tuning& tuning, Index threads) {
  Cut cells = order.cut;
  if (order.has_free_cells(sweep.pass)) {
    cells.pieces = std::min(free_cells(bytes_of<T>(sweep.a), tuning, threads),
                            std::max(threads, cells.pieces));
  }
  return cells;
}

// Solves.

/// Halving a wide triangle puts most of the work in products, whose loads are aligned and which
/// threads can share. What links the halves of a band is a band itself, and gains only the threads.
/// Returns where the second half starts, or 0.
template <class T>
Index middle_of(const Band& a) {
  const Index width = std::min(a.cols, a.above + a.below + 1);
  const bool is_whole =
      width == a.cols ? width * kBytes<T> <= 3072 : width * width * kBytes<T> < 4 * kPieceBytes;
  return is_whole ? 0 : round_up(a.cols / 2, 4 * kCutUnit);
}

template <class T>
RIDGE_INLINE Route route_for(const VectorSolve<T>& job) {
  const Columns<const T>& a = job.sweep.a;
  if (a.above + a.below < ElementKernels<T>::kMostDiagonals && a.curve == 0)
    return Route::solve_diagonals;
  const bool is_small = job.sweep.a.cols * kBytes<T> <= kLongestSmallBytes;
  if (is_small && job.x.is_plain()) return Route::solve_small;
  return middle_of<T>(job.sweep.a) == 0 ? Route::solve_groups : Route::solve_halves;
}

/// From the L2 cache, prefetching pays only if every load straddles two lines.
template <class T>
bool prefetches(const Columns<const T>& part, Index whole_bytes, const Tuning& tuning) {
  const bool straddles =
      vector_bytes(tuning.isa) == kLineBytes && (part.curve != 0 || part.step % kPerLine<T> != 0);
  return part.above + part.below >= 8 * kPerLine<T> &&
         (whole_bytes > tuning.near || (straddles && bytes_of<T>(part) > tuning.near / 16));
}

// Updates. An element's bits do not depend on the cell that it falls in.

/// Too small for threads or for groups of columns, in any type.
RIDGE_INLINE bool is_small_update(const Band& a) { return std::max(a.rows, a.cols) <= 48; }

struct UpdatePlan {
  Route route;
  Cut cut{};
  Index threads = 1;
};

/// With `threads` 0, for as many as it is worth.
template <class T>
UpdatePlan plan_for(const Update<T>& job, const Tuning& tuning, Index threads = 0) {
  if (is_small_update(job.a)) return {Route::update_columns};
  const Index bytes = bytes_of<T>(job.a);
  // Groups keep more lines in flight. With costly masks, that counts only from memory.
  const bool suits_columns = bytes <= (tuning.isa == Isa::avx512 ? 256 << 10 : 12 << 20);
  // Loads from columns about a page apart wait for the stores to their neighbours. Only for real
  // types do both kernels give the same bits, so that the step may choose.
  const bool collides = !kComplex<T> && job.a.shape() == Shape::full &&
                        (job.a.step * kBytes<T> + 16) % 4096 <= 32 && bytes <= tuning.far;
  UpdatePlan plan{suits_columns || collides ? Route::update_columns : Route::update_groups};
  // Stores take twice as long as loads, but threads lose some of that on the lines that they share.
  if (bytes >= tuning.least_shared_update) {
    plan.cut = cut<T>(job.a, bytes * 5 / 3, kCutUnit, tuning.isa);
  }
  const bool is_free = !plan.cut.by_rows && plan.route == Route::update_groups;
  plan.threads = threads > 0 ? threads
                 : is_free   ? threads_for_free_cells(job.a, bytes, plan.cut, tuning)
                             : plan.cut.pieces;
  if (is_free) {
    plan.cut.pieces =
        std::min(free_cells(bytes, tuning, plan.threads), std::max(plan.threads, plan.cut.pieces));
  }
  return plan;
}

}  // namespace ridge::cpu
