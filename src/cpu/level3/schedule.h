// How level 3 is shared among threads, and blocked for the caches. Nothing here changes a bit.
#pragma once

#include <numeric>

#include "cpu/level3/plan.h"
#include "cpu/machine/tuning.h"

namespace ridge::cpu {

template <class T>
Index threads_for(const Product<T>& p, Route route, const Tuning& tuning) {
  if (route != Route::thin_symmetric) {
    return (route == Route::joined ? 2 : 1) * tuning.threads_worth<T>(work_in(p));
  }
  const auto order = static_cast<double>(p.depth);
  const auto vectors = static_cast<double>(p.a.is_general() ? p.c.rows : p.c.cols);
  const Index count = p.a.is_general() ? p.c.rows : p.c.cols;
  return std::min(
      tuning.threads_worth<T>(order * order * (vectors + 4)),
      thin_pieces<T>(p.depth, count) * ceil_div(count, ThinKernels<T>::panel_width(tuning.isa)));
}

/// The same number for each thread. A large share is one cell of half its size, and up to
/// `cells_per_thread` small ones that others can claim, if those still repay their packing.
template <class T>
Index cells_for(const Product<T>& p, const Tuning& tuning, Index threads) {
  if (threads == 1) return 1;
  const Index most = std::min(tuning.threads_worth<T>(work_in(p)) / tuning.shares_in_cell,
                              bytes_of<T>(p.c) / kBytes<T> / tuning.cell_elements);
  return threads * (1 + std::min(most / threads / 2, tuning.cells_per_thread));
}

/// Into how many cells each slice of a long sum is cut, so that all threads get about as much.
inline Index cells_per_slice(Index slices, Index threads) {
  return slices >= 10 * threads ? 1 : threads / std::gcd(slices, threads);
}

/// A rectangle of C. Whoever computes it packs its rows of A and its columns of B.
struct Cell {
  Range rows;
  Range cols;
};

/// Cuts a cell in two across its costlier side, by area, until there are `parts`. They keep one
/// shape, so each operand is packed for about the square root of that many.
inline Cell part_of(Cell cell, const Band& c, Index depth, Index part, Index parts, Index row_unit,
                    const Tuning& tuning) {
  for (;;) {
    const Range rows = c.rows_of(cell.cols), cols = c.cols_of(cell.rows);
    cell = {cell.rows.among({rows.begin / row_unit * row_unit, rows.end}), cell.cols.among(cols)};
    const Index m = cell.rows.size(), n = cell.cols.size();
    if (parts == 1 || m <= 0 || n <= 0) return cell;
    // A row of A costs more than a column of B, which is seldom packed. But threads that share a
    // column take lines of it from each other, which counts if it is short or the sums are.
    const Index thirds = m < tuning.short_column * row_unit ? 6 : 2;
    const bool cuts_rows = m > row_unit && 3 * m > (depth <= tuning.short_sum ? 24 : thirds) * n;
    const Index shift = cell.cols.begin - cell.rows.begin;
    const Band band = cuts_rows ? Band{n, m, c.below + shift, c.above - shift}
                                : Band{m, n, c.above - shift, c.below + shift};
    const Index earlier = parts / 2;
    Range& side = cuts_rows ? cell.rows : cell.cols;
    const Index cut =
        side.begin + band.share_of_columns(earlier, parts, cuts_rows ? row_unit : 2).begin;
    (part < earlier ? side.end : side.begin) = cut;
    parts = part < earlier ? earlier : parts - earlier;
    part -= part < earlier ? 0 : earlier;
  }
}

template <class T>
Cell cell_of(const Product<T>& p, Index cell, Index cells, Index shares, const Tuning& tuning) {
  const auto cut = [&](Cell whole, Index part, Index parts) {
    return part_of(whole, p.c, p.depth, part, parts, kPerLine<T>, tuning);
  };
  const Index each = cells / shares, own = cell % each;
  const Cell share = cut({{0, p.c.rows}, {0, p.c.cols}}, cell / each, shares);
  return each == 1 ? share : own == 0 ? cut(share, 0, 2) : cut(cut(share, 1, 2), own - 1, each - 1);
}

/// Moving an element of B in and out takes about as long as 32 multiply-adds.
template <class T>
Index threads_for(const TriangularProduct<T>& job, const Tuning& tuning) {
  const auto order = static_cast<double>(job.order());
  return tuning.threads_worth<T>(order * static_cast<double>(job.vectors()) * (order / 2 + 32));
}

/// Among how many of the threads a triangular product or solve deals out its vectors. They then
/// never wait for each other, but each packs all of the triangle. If that is too large this is
/// zero, and they share the products between its halves instead.
template <class T>
Index sharers_of_vectors(const TriangularProduct<T>& job, const Tuning& tuning, Index threads) {
  const Index order = job.order(), own = job.vectors() / threads;
  // A few threads would repeat about as much packing in the products.
  const bool are_few = threads <= tuning.few_threads;
  const bool is_small =
      are_few ? own >= tuning.many_vectors || (own >= 32 && order <= 8 * own) : order <= own;
  if (order > kLargestLeaf && !is_small) return 0;
  // Threads that share short columns take cache lines from each other all through a leaf.
  // Narrow vectors take longer over a line, so fewer will do (first Zen).
  const Index lines = vector_bytes(tuning.isa) < kLineBytes ? 4 : 12;
  const bool shares_columns = job.side == Side::right && order <= 2 * tuning.short_sum && are_few;
  const Index least = (shares_columns ? lines : 2) * kPerLine<T>;
  return std::clamp<Index>(job.vectors() / least, 1, threads);
}

/// Whether a leaf takes its vectors one at a time. On the left, transposing them may leave too many
/// lanes spare.
template <class T>
bool goes_singly(const TriangularProduct<T>& job, const Tuning& tuning) {
  if (job.side == Side::right) return job.vectors() == 1;
  // Complex floats gain the most from vectors.
  const Index order = job.order() * (std::same_as<T, std::complex<float>> ? 2 : 1);
  return order < tuning.transposed_order ||
         job.vectors() < std::min(tuning.transposed_vectors, lanes<T>(tuning.isa));
}

/// The blocks of one cell, in elements.
struct Blocking {
  Index rows;  ///< Of A.
  Index cols;  ///< Of B.
  Index depth;
  Index panel_height;
  bool packs_a = true;
  bool packs_b = true;
  bool prefetches = false;
  Index strip = cols;       ///< Columns for one call of the tiles.
  Index group = cols;       ///< Columns of B that are packed at once.
  bool is_shallow = false;  ///< Whether a block of A is one plain panel, in the L1 cache.

  Index a_size() const { return packs_a ? rows * depth : 0; }
  template <class T>
  Index bytes() const {
    return (a_size() + (packs_b ? cols * staggered<T>(depth) : 0)) * kBytes<T>;
  }
};

template <class T>
bool has_aligned_columns(const Operand<T>& x) {
  return misalignment(x.data) == 0 && x.col_step % kPerLine<T> == 0;
}

/// Shallow blocks come back to C often, so they take it in pieces of this many rows, which stay in
/// cache. With a transposed method they are columns.
template <class T>
Index piece_for(const Product<T>& p, Method method, const Tuning& tuning) {
  const auto [length, width] =
      method.transposed ? std::pair(p.c.cols, p.c.rows) : std::pair(p.c.rows, p.c.cols);
  if (!method.transposed && (method.route != Route::stream || p.depth <= method.depth))
    return length;
  return even_block(length, std::max<Index>(tuning.near / 4 / kBytes<T> / width, 1), 192);
}

/// A joined product packs both of its terms as one.
template <class T>
Blocking blocking_for(const Product<T>& p, Route route, Index depth, const Tuning& tuning) {
  const Index m = p.c.rows, n = p.c.cols, column_bytes = depth * kBytes<T>;
  const Index c_bytes = p.c.extent() * kBytes<T>;
  const bool is_far = (m + n) * p.depth * kBytes<T> + c_bytes > tuning.near;
  if (route == Route::dots) {
    // B is read again for every few rows, so it pays to align it.
    const bool packs = p.b.row_step != 1 || (!has_aligned_columns(p.b) && m > kTiny);
    return {m, n, depth, 0, false, packs, m * p.depth * kBytes<T> > tuning.near / 2};
  }
  Index height = panel_height<T>(m, tuning.isa);
  if (route == Route::stream) {
    // Shorter tiles are wider, which may spare one.
    const bool shorter =
        height == 4 * kPerLine<T> && round_up(n * kParts<T>, 8) < round_up(n * kParts<T>, 6);
    // Shallow tiles prefetch only A, and p may have just some of its rows.
    const bool fetches =
        depth < kDeep ? p.a.col_step * p.depth * kBytes<T> > 3 * tuning.near : is_far;
    return {m, n, depth, shorter ? 3 * kPerLine<T> : height, false, false, fetches};
  }
  // With one block of A, B is used once, as soon as it is packed.
  const auto cols_for = [&](Index rows, bool packs_b) {
    constexpr Index kUnit = std::max<Index>(24, 3 * kPerLine<T>);  // Whole tiles and whole lines.
    const Index most =
        std::max(kUnit, rows >= m ? 0 : tuning.b_block / kBytes<T> / staggered<T>(depth));
    return packs_b ? std::min(n, even_block(n, most, kUnit)) : n;
  };
  // From memory, the several columns of a tile come in a tenth faster than one (Zen 1).
  if (ShallowKernels<T>::suits(p.c, depth, tuning.isa) && bytes_of<T>(p.c) <= tuning.far / 2) {
    const Index rows = even_block(m, ceil_div(tuning.nearest / 2, column_bytes), kPerLine<T>);
    const bool packs_b = route == Route::joined || !p.b.is_general();
    Blocking size{rows, cols_for(rows, packs_b), depth, rows, true, packs_b};
    size.is_shallow = true;
    return size;
  }
  // Shallow tiles, which spend their time on C, are up to a quarter faster short and wide (Zen 5).
  if (depth < kDeep && m >= 12 * kPerLine<T>) height = std::min(height, 3 * kPerLine<T>);
  // Beside a shallow block much more of C streams through the cache, and A gets only a quarter.
  const Index room =
      depth < kDeep && c_bytes > tuning.near ? tuning.a_block * 4 / 9 : tuning.a_block;
  // Packing aligns A's vectors, and brings its columns together.
  const Index most_unpacked = has_aligned_columns(p.a) ? room / 2 : tuning.nearest;
  const bool a_is_near = m * column_bytes <= most_unpacked && p.a.col_step <= 2 * m + 64;
  const bool packs_a = route == Route::joined || must_pack_a(p) || !a_is_near;
  // Rows a multiple of 512 bytes apart share a few cache sets.
  const Index most_by_rows = (p.b.row_step * kBytes<T> % 512 == 0 ? 1 : 4) * tuning.nearest;
  // Eight fit in one, so then packing pays only by bringing B in from afar.
  const bool b_is_shallow = depth <= 8 && n * column_bytes <= 2 * tuning.near;
  // Nor does it pay for a tile or two, while the hardware's prefetch can follow all of the rows.
  const bool b_is_brief = m <= 2 * height && depth <= kMostRuns;
  const bool b_is_far = p.b.row_step != 1 && !b_is_shallow && !b_is_brief &&
                        p.b.row_step * column_bytes > most_by_rows;
  // Columns whole pages apart share one, where short tiles, which load B the most, lose a tenth.
  const bool b_collides = height <= kPerLine<T> && p.b.col_step * kBytes<T> % 4096 == 0 && m >= 256;
  const bool packs_b = route == Route::joined || !p.b.is_general() || b_is_far || b_collides;
  // If all of B stays in the L2 cache, each panel of A is packed where the last one was.
  // Tiles then go across C, and only deep ones have the time to fetch it from afar.
  const bool b_is_near = !packs_b && n * column_bytes <= tuning.a_block * 3 / 4 && p.c.is_full() &&
                         (depth >= kDeep || c_bytes <= 2 * tuning.near);
  const Index a_bytes = n <= 64 ? tuning.brief_block : packs_a && b_is_near ? 0 : room;
  const Index rows = even_block(m, std::max(height, a_bytes / column_bytes), height);
  const bool fetches = is_far || (packs_a && tuning.nearest < m * p.depth * kBytes<T>);
  return {rows, cols_for(rows, packs_b), depth, height, packs_a, packs_b, fetches};
}

}  // namespace ridge::cpu
