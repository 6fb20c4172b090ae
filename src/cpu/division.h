// How level 3 is shared among threads. Nothing here changes a result's bits.
#pragma once

#include <numeric>

#include "cpu/layout.h"

namespace ridge::cpu {

/// The rectangle of C that one thread computes, and whose rows of A and columns of B it packs.
struct Cell {
  Range rows;
  Range cols;
};

/// Cuts C in two across its costlier side, by area, until there are `parts` cells. They keep one
/// shape, so each operand is packed by about the square root of that many threads.
inline Cell cell_of(const Band& c, Index depth, Index part, Index parts, Index row_unit) {
  for (Cell cell{{0, c.rows}, {0, c.cols}};;) {
    const Range rows = c.rows_of(cell.cols);
    const Range cols = c.cols_of(cell.rows);
    cell = {{std::max(cell.rows.begin, rows.begin / row_unit * row_unit),
             std::min(cell.rows.end, rows.end)},
            {std::max(cell.cols.begin, cols.begin), std::min(cell.cols.end, cols.end)}};
    const Index m = cell.rows.size();
    const Index n = cell.cols.size();
    if (parts == 1 || m <= 0 || n <= 0) return cell;
    // A row of A costs more than a column of B, which is seldom packed. But threads that share a
    // column take lines of it from each other, which counts if it is short or the sums are.
    const double tallest = depth <= 128 ? 8 : m < 40 * row_unit ? 2 : 2.0 / 3;
    const bool cuts_rows =
        m > row_unit && static_cast<double>(m) > tallest * static_cast<double>(n);
    const Index shift = cell.cols.begin - cell.rows.begin;
    const Band band = cuts_rows ? Band{n, m, c.below + shift, c.above - shift}
                                : Band{m, n, c.above - shift, c.below + shift};
    const Index earlier = parts / 2;
    Range& side = cuts_rows ? cell.rows : cell.cols;
    const Index cut =
        side.begin + band.share_of_columns(earlier, parts, cuts_rows ? row_unit : 2).begin;
    if (part < earlier) {
      side.end = cut;
      parts = earlier;
    } else {
      side.begin = cut;
      part -= earlier;
      parts -= earlier;
    }
  }
}

/// Into how many cells each slice of a long sum is cut, so that all threads get about as much.
inline Index cells_per_slice(Index slices, Index threads) {
  return slices >= 10 * threads ? 1 : threads / std::gcd(slices, threads);
}

/// The largest triangle that a product or solve does not halve.
inline constexpr Index kLargestLeaf = 96;

/// The order of the first half of a larger one.
inline Index first_half(Index order) { return round_up(order / 2 - 7, order > 256 ? 64 : 16); }

/// Among how many threads a triangular product or solve deals out its vectors, in multiples of
/// `unit`. They then never wait for each other, but each packs all of the triangle. If that is too
/// large this is zero, and they share the products between its halves instead.
inline Index threads_for_vectors(Index order, Index vectors, bool are_rows, Index threads,
                                 Index unit) {
  const Index own = vectors / threads;
  // A few threads would repeat about as much packing in the products.
  const bool is_small = threads <= 4 ? own >= 512 || (own >= 32 && order <= 8 * own) : order <= own;
  if (order > kLargestLeaf && !is_small) return 0;
  // Threads that share short columns take cache lines from each other all through a leaf.
  const Index least = (are_rows && order <= 256 && threads <= 4 ? 12 : 2) * unit;
  return std::clamp<Index>(vectors / least, 1, threads);
}

}  // namespace ridge::cpu
