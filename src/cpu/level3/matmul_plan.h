// matmul's plans. Its route, its slices and the depth of its blocks fix the bits.
#pragma once

#include "cpu/level3/schedule.h"
#include "cpu/mixed/stream.h"
#include "cpu/mixed/weights.h"

namespace ridge::cpu {

/// Cells and blocks start at multiples of these, which keeps whole bytes of a narrower output and
/// the edges of `stream` the same however D is cut.
inline constexpr Index kRowUnit = 64, kColUnit = 8;
/// The columns between two visits of the epilogue: a multiple of every tile's width.
inline constexpr Index kStrip = 24;

/// Widening and finishing cost about as much as a few more columns, and a little more depth.
/// Integers take about a third of the time.
inline double work_in(const mixed::Matmul& p) {
  return static_cast<double>(p.m) * static_cast<double>(p.n + 8) * static_cast<double>(p.k + 16) /
         (p.a.group > 0 ? 3 : 1);
}

/// Whether pairs of bfloat16 can stand for the widened operands, and repay their making.
inline bool suits_pairs(const mixed::Matmul& p, Index m, Index n) {
  const auto fits = [](const mixed::Scaled& x) {
    return x.elements.encoding == mixed::Encoding::bfloat16 || x.elements.bits() <= 8;
  };
  return std::min({m, n, p.k}) >= 32 && fits(p.a) && fits(p.b);
}

/// The terms that are summed apart, in floats.
inline Index block_depth(const mixed::Matmul& p, Isa isa) {
  const Index deepest = deepest_block<float>(isa);
  return p.k <= deepest ? std::max<Index>(p.k, 1) : even_block(p.k, deepest, mixed::kBlock);
}

/// A small D gives threads little to share, so a long k is cut into slices by the shape alone.
inline Index slices_for(const mixed::Matmul& p) {
  if (std::max(p.m, p.n) > 128 || p.k < 8192) return 1;
  const auto most =
      static_cast<std::uint64_t>(std::min(p.k / 4096, most_pieces((p.m + p.n) * p.k)));
  return static_cast<Index>(std::bit_floor(most));
}

/// For a whole problem, or for one of its slices.
inline Route route_for(const mixed::Matmul& p, Isa isa, bool is_slice = false) {
  if (p.a.is_weights()) {
    // Both give the same bits. Widening in the tile is repeated for every six columns.
    const bool is_cheap = p.a.elements.bits() >= 16 && !suits_pairs(p, p.m, p.n);
    return p.a.group > 0 || is_cheap || p.n <= 24 ? Route::packed_weights : Route::mixed_tiles;
  }
  if (!is_slice && slices_for(p) > 1) return Route::mixed_slices;
  return p.k != 0 && can_stream(p, isa) ? Route::mixed_stream : Route::mixed_tiles;
}

// Vectors run down D's columns. That is along its memory, unless it is so thin, and the sums so
// long, that storing it element by element costs less than short vectors would.
inline bool is_better_transposed(const mixed::Matmul& p, Isa isa) {
  if (p.a.is_weights() || p.b.is_weights()) return p.b.is_weights();
  const auto [few, many] = std::minmax(p.m, p.n);
  // As B, floats that run along k are not packed, which spares more than a thin D then costs.
  const mixed::Grid large = p.m > p.n ? p.a.elements : p.b.elements.transposed();
  if (are_floats_across(large) && few > most_streamed(large, isa) &&
      8 * few <= std::min(many, p.k)) {
    return p.m > p.n;
  }
  if (few < kRowUnit && few * few <= 2 * p.k && 2 * few <= many) return p.m < p.n;
  if (few == 1) return p.m < p.n;
  return !runs_down(p.d) && runs_across(p.d);
}

// Into how many rows of rectangles `pieces` of them are best arranged.
inline Index pieces_down(const mixed::Matmul& p, Index pieces, Isa isa) {
  // No thread may share a sum of the bias gradient.
  if (p.bias_gradient.is_present) return p.sums_columns ? 1 : pieces;
  if (p.n <= most_streamed(p.a.elements, isa)) return pieces;
  const auto cost = [&](Index down) {
    const Index rows = round_up(ceil_div(p.m, down), kRowUnit), cols = ceil_div(p.n, pieces / down);
    // Fetching prepacked weights costs a few columns, and rounding what they multiply many rows.
    if (p.a.is_prepacked) return (rows + 32) * (round_up(cols, kColUnit) + 4);
    return 3 * rows + 2 * cols;  // A row of A costs more, as it is always packed.
  };
  Index best = 1;
  for (Index down = 2; down <= pieces; ++down) {
    if (pieces % down == 0 && cost(down) < cost(best)) best = down;
  }
  return best;
}

/// A cell of D is cut into blocks whose sums wait in float, in the L3 cache, for the last of k.
struct MixedBlocking {
  Index rows;
  Blocking tiles;
  bool is_tight = false;  ///< Tiny copies have no gaps, so that each may be converted as one run.

  // The spare lines keep a tile's columns in different cache sets.
  Index b_step() const { return is_tight ? tiles.depth : staggered<float>(tiles.depth); }
  Index sum_step(Index unit) const {
    return is_tight ? rows : round_up(rows, unit) | kPerLine<float>;
  }
  Index b_start() const { return round_up(tiles.a_size(), kPerLine<float>); }
};

inline MixedBlocking blocking_for(const mixed::Matmul& p, Route route, Index m, Index n,
                                  const Tuning& tuning) {
  const Index depth = block_depth(p, tuning.isa);
  if (route == Route::mixed_stream)
    return {even_block(m, tuning.widened_rows, kRowUnit), {m, n, depth, 0}};
  if (std::max({m, n, p.k}) <= kStrip) return {m, {m, n, depth, m}, true};
  const Index cols = even_block(n, tuning.widened_cols, kColUnit);
  const Index most_rows =
      std::clamp<Index>(tuning.waiting_sums / kBytes<float> / cols, 1, tuning.widened_rows);
  const Index rows = even_block(m, most_rows, kRowUnit);
  const Index height = panel_height<float>(std::min(m, rows), tuning.isa);
  const Index most = std::clamp<Index>(tuning.a_block / kBytes<float> / depth, height, 1024);
  // Rows of the columns of B that are widened at once should fill whole vectors.
  return {rows,
          {even_block(std::min(m, rows), most, std::lcm(height, kColUnit)), cols, depth, height,
           true, true, std::min(m, rows) * (p.k + cols) * kBytes<float> > 4 * tuning.nearest,
           kStrip, runs_down(p.b.elements) ? kStrip : 4 * kStrip}};
}

/// For Route::packed_weights. A block of X stays in the L2 cache while the weights go by.
struct PackedBlocking {
  Index rows;      ///< Whose sums wait for the last of k.
  Blocking tiles;  ///< Its rows are finished together.
  Index run;       ///< The depth of a tile, which divides that of a block.
};

inline PackedBlocking packed_blocking_for(const mixed::Matmul& p, Index m, Index n,
                                          const Tuning& tuning) {
  const bool is_integer = p.a.group > 0;
  // Runs are even, since each prefetches the next at its own pace.
  const Index run = is_integer
                        ? even_block(std::max<Index>(p.k, 1), 640, mixed::Records::of(p.a, 1).span)
                        : block_depth(p, tuning.isa);
  const Index runs =
      std::max<Index>(tuning.a_block / 2 / (run * (is_integer ? 2 : kBytes<float>)), 1);
  const Index cols = std::min(n, even_block(n, runs, kColUnit));
  // Weights that are packed here take their turn in the cache too.
  const Index most_runs = p.a.is_prepacked ? std::max<Index>(runs / cols, 1) : 1;
  const Index depth = even_block(std::max<Index>(p.k, 1), most_runs * run, run);
  const Index most_rows = std::max<Index>(tuning.waiting_sums / kBytes<float> / cols, 1);
  const Index rows =
      p.k <= depth && !p.bias_gradient.is_present
          ? m
          : even_block(m, std::min(most_rows, 4 * tuning.widened_rows), 2 * kRowUnit);
  return {
      rows,
      {std::min<Index>(round_up(rows, kRowUnit), 4 * kRowUnit), cols, depth, 0, !p.a.is_prepacked},
      run};
}

}  // namespace ridge::cpu
