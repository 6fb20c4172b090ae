// The level-3 engine's tiles, with operands widened as they are packed. The sums of a block of D
// stay in float until the last of k is in, and are finished while they are still in cache.
#include "cpu/matmul.h"

#include <atomic>
#include <numeric>

#include "cpu/epilogue.h"
#include "cpu/gemm.h"
#include "cpu/stream.h"
#include "cpu/team.h"
#include "cpu/workspace.h"

namespace ridge::cpu {
namespace {

using mixed::Matmul;

// Threads and blocks start at multiples of these, which keeps whole bytes of a narrower output
// and the edges of `stream` the same however D is cut.
constexpr Index kRowUnit = 64;
constexpr Index kColUnit = 8;
// The columns between two visits of the epilogue: a multiple of every tile's width.
constexpr Index kStrip = 24;
// Each operand is widened once for this many sums, which wait in the L3 cache.
constexpr Index kMostSums = Index{1} << 20;
constexpr Index kMostCols = 1056;
constexpr Index kStreamedRows = 4096;

// Sizes in floats. D is cut into blocks, and A's part of a block into slices that the L2 cache
// holds.
struct Plan {
  bool streams = false;
  Index rows = 0;
  Index cols = 0;
  Index depth = 0;
  Index slice = 0;
  Index panel_height = 0;
  Index operands = 0;
  Index sums = 0;
  bool is_tight = false;  // Tiny copies have no gaps, so that each may be converted as one run.
  Index pairs = 0;        // Where those of A start, among the operands; 0 if they are not used.

  // The spare lines keep a tile's columns in different cache sets.
  Index b_step() const { return is_tight ? depth : staggered<float>(depth); }
  Index sum_step() const {
    if (is_tight) return rows;
    return round_up(rows, streams ? kRowUnit : kPerLine<float>) | kPerLine<float>;
  }
};

// Whether pairs of bfloat16 can stand for the widened operands, and repay their making.
bool suits_pairs(const Matmul& p, Index m, Index n) {
  const auto fits = [](const mixed::Scaled& x) {
    return x.elements.encoding == mixed::Encoding::bfloat16 || x.elements.bits() <= 8;
  };
  return std::min({m, n, p.k}) >= 32 && fits(p.a) && fits(p.b) &&
         kernels<PairKernels>().is_usable();
}

Plan plan_for(const Matmul& p, Index m, Index n) {
  Plan plan;
  if (p.k != 0 && can_stream(p)) {
    plan.streams = true;
    plan.rows = even_block(m, kStreamedRows, kRowUnit);
    plan.cols = n;
    plan.operands = streaming_memory(p);
    plan.sums = plan.sum_step() * streamed_cols(p);
    return plan;
  }
  if (std::max({m, n, p.k}) <= kStrip) {
    plan.is_tight = true;
    plan.rows = plan.slice = m;
    plan.cols = n;
    plan.depth = std::max<Index>(p.k, 1);
    plan.operands = round_up(m * plan.depth, kPerLine<float>) + n * plan.depth;
    plan.sums = m * n;
    return plan;
  }
  const BlockLimits limits = float_block_limits();
  plan.depth =
      p.k <= limits.depth ? std::max<Index>(p.k, 1) : even_block(p.k, limits.depth, mixed::kBlock);
  plan.cols = even_block(n, kMostCols, kColUnit);
  plan.rows = even_block(m, std::min(kMostSums / plan.cols, kStreamedRows), kRowUnit);
  const Index rows = std::min(m, plan.rows);
  plan.panel_height = kernels<TileKernels<float>>().panel_height(rows);
  const Index most =
      std::clamp<Index>(limits.a_bytes / kBytes<float> / plan.depth, plan.panel_height, 1024);
  plan.slice = even_block(rows, most, std::lcm(plan.panel_height, kColUnit));
  plan.operands = round_up(plan.slice * plan.depth, kPerLine<float>) + plan.cols * plan.b_step();
  if (suits_pairs(p, m, n)) {
    plan.pairs = plan.operands;
    plan.operands +=
        PairKernels::a_size(plan.slice, plan.depth) + PairKernels::b_size(plan.depth, kStrip);
  }
  plan.sums = plan.sum_step() * (p.k <= plan.depth ? std::min(kStrip, plan.cols) : plan.cols);
  return plan;
}

Plan plan_without_memory() {
  constexpr Index kSide = kPerLine<float>;
  const Index lanes = kernels<TileKernels<float>>().lanes;
  return {false,           kSide, kColUnit, kSide, kSide, lanes, kSide * (kSide + kColUnit),
          kSide * kColUnit};
}

void multiply_block(const Matmul& p, const Plan& plan, Range rows, Range cols, float* memory,
                    Epilogue& epilogue) {
  const Index height = plan.is_tight ? rows.size() : plan.panel_height;
  float* const packed_b = memory + round_up(plan.slice * plan.depth, kPerLine<float>);
  float* const pairs = memory + plan.pairs;
  float* const b_pairs =
      plan.pairs != 0 ? pairs + PairKernels::a_size(plan.slice, plan.depth) : nullptr;
  // Otherwise every strip has the same few sums.
  const bool in_d = epilogue.has_room_in_d();
  const bool keeps_sums = in_d || p.k > plan.depth;
  float* const sums = in_d ? float_at(p.d, rows.begin, cols.begin) : memory + plan.operands;
  const Index step = in_d ? p.d.col_step : plan.sum_step();
  const bool packs_b = !is_plain_float(p.b.elements) || p.b.elements.row_step != 1;

  // The columns of B that are widened at once. Rows of them should fill whole vectors.
  const Index group = runs_down(p.b.elements) ? kStrip : 4 * kStrip;
  const bool is_far = rows.size() * (p.k + cols.size()) > 32768;

  for (Index k = 0; k == 0 || k < p.k; k += plan.depth) {
    const Range depth{k, std::min(k + plan.depth, p.k)};
    const bool is_last = depth.end == p.k;
    for (Index i = rows.begin; i < rows.end; i += plan.slice) {
      const Range slice{i, std::min(i + plan.slice, rows.end)};
      const Index panel_step = height * depth.size();
      const Panels<float> a{memory, height, height, panel_step};
      if (p.k != 0) widen(p.a, slice, depth, a);
      const bool is_paired =
          plan.pairs != 0 && kernels<PairKernels>().pair_a(a, slice.size(), depth.size(), pairs);
      for (Index j = cols.begin; j < cols.end; j += kStrip) {
        const Range strip{j, std::min(j + kStrip, cols.end)};
        float* const c = sums + (keeps_sums ? i - rows.begin + (j - cols.begin) * step : 0);
        if (p.k != 0) {
          // B is widened just before its first use, and kept only if there is another.
          const Index at = j - cols.begin;
          float* const b = packed_b + (rows.size() > plan.slice ? at : at % group) * plan.b_step();
          if (packs_b && i == rows.begin && at % group == 0) {
            widen(p.b, depth, {j, std::min(j + group, cols.end)}, plain_columns(b, plan.b_step()));
          }
          const Product<float> block{
              {{slice.size(), strip.size(), strip.size(), slice.size()}, c, step},
              depth.size(),
              {memory, 1, height},
              packs_b ? Operand<float>{b, 1, plan.b_step()}
                      : Operand<float>{float_at(p.b.elements, k, j), 1, p.b.elements.col_step},
              1,
              k == 0 ? 0.0F : 1.0F};
          if (!is_paired || !kernels<PairKernels>().multiply(block, pairs, b_pairs)) {
            kernels<TileKernels<float>>().multiply(
                block, plan.is_tight ? Tiling{} : Tiling{height, panel_step, is_far});
          }
        }
        if (is_last) epilogue.finish(c, step, slice, strip);
      }
    }
  }
}

// Returns the bits of the largest |Y|.
std::uint32_t multiply_rectangle(const Matmul& p, const mixed::Factors& factors, Range rows,
                                 Range cols) {
  Plan plan = plan_for(p, rows.size(), cols.size());
  const Workspace workspace(
      (plan.operands + plan.sums + Epilogue::totals_for(p, plan.rows, plan.cols)) * kBytes<float>);
  if (workspace.is_short()) plan = plan_without_memory();
  auto* memory = workspace.as<float>();
  Epilogue epilogue(p, factors, memory + plan.operands + plan.sums);

  // The inner loop runs along the sums of a bias gradient.
  const bool down = p.sums_columns;
  const auto [outer, inner] = down ? std::pair(cols, rows) : std::pair(rows, cols);
  const auto [width, length] =
      down ? std::pair(plan.cols, plan.rows) : std::pair(plan.rows, plan.cols);
  for (Index u = outer.begin; u < outer.end; u += width) {
    const Range line{u, std::min(u + width, outer.end)};
    epilogue.open_totals(line);
    for (Index v = inner.begin; v < inner.end; v += length) {
      const Range along{v, std::min(v + length, inner.end)};
      const auto [some_rows, some_cols] = down ? std::pair(along, line) : std::pair(line, along);
      if (plan.streams) {
        stream(p, some_rows, memory + plan.operands, plan.sum_step(), memory);
        epilogue.finish(memory + plan.operands, plan.sum_step(), some_rows, some_cols);
      } else {
        multiply_block(p, plan, some_rows, some_cols, memory, epilogue);
      }
    }
    epilogue.close_totals();
  }
  return epilogue.largest();
}

// Widening and finishing cost about as much as a few more columns, and a little more depth.
double work_in(const Matmul& p) {
  return static_cast<double>(p.m) * static_cast<double>(p.n + 8) * static_cast<double>(p.k + 16);
}

// A small D gives threads little to share, so a long k is cut into slices by the shape alone.
Index slices_for(const Matmul& p) {
  if (std::max(p.m, p.n) > 128 || p.k < 8192) return 1;
  return static_cast<Index>(std::bit_floor(std::min<std::uint64_t>(p.k / 4096, 64)));
}

// The columns of `x` from k on. Every layout repeats after 1024 of them, or 32 of their scales.
mixed::Scaled from_column(mixed::Scaled x, Index k) {
  for (const auto& [grid, j] : {std::pair(&x.elements, k), {&x.scales, k / mixed::kBlock}}) {
    if (!grid->is_present) continue;
    const Index skipped = grid->place(0, j) - grid->place(0, 0);
    grid->data = static_cast<std::byte*>(grid->data) + skipped * grid->bits() / 8;
  }
  return x;
}

// As multiply_rectangle, for all of a member.
std::uint32_t multiply_in_slices(const Context& ctx, const Matmul& p,
                                 const mixed::Factors& factors) {
  const Index slices = slices_for(p);
  const Range rows{0, p.m};
  const Range cols{0, p.n};
  const Index step = round_up(p.m, kPerLine<float>);
  const Index size = step * p.n;
  const Workspace workspace((slices * size + Epilogue::totals_for(p, p.m, p.n)) * kBytes<float>);
  if (workspace.is_short()) return multiply_rectangle(p, factors, rows, cols);
  auto* const sums = workspace.as<float>();
  std::fill_n(sums, slices * size, 0.0F);

  const Team team(ctx, std::min(slices, threads_worth<float>(work_in(p))));
  team.run([&](int part) {
    for (Index s = share(slices, part, team.size()); s < share(slices, part + 1, team.size());
         ++s) {
      const Index k = share(p.k, s, slices, 1024);
      Matmul slice;
      slice.m = p.m;
      slice.n = p.n;
      slice.k = share(p.k, s + 1, slices, 1024) - k;
      slice.a = from_column(p.a, k);
      slice.b = from_column(p.b.transposed(), k).transposed();
      slice.d = {.data = sums + s * size, .row_step = 1, .col_step = step, .is_present = true};
      multiply_rectangle(slice, {1, 0, 1, 1}, rows, cols);
    }
  });
  for (Index s = 1; s < slices; ++s) {
    kernels<CurveKernels>().accumulate(sums + s * size, sums, size, false);
  }
  Epilogue epilogue(p, factors, sums + slices * size);
  epilogue.open_totals(p.sums_columns ? cols : rows);
  epilogue.finish(sums, step, rows, cols);
  epilogue.close_totals();
  return epilogue.largest();
}

// Vectors run down D's columns. That is along its memory, unless it is so thin, and the sums so
// long, that storing it element by element costs less than short vectors would.
bool is_better_transposed(const Matmul& p) {
  const auto [few, many] = std::minmax(p.m, p.n);
  // As B, floats that run along k are not packed, which spares more than a thin D then costs.
  const mixed::Grid large = p.m > p.n ? p.a.elements : p.b.elements.transposed();
  if (are_floats_across(large) && few > most_streamed(large) && 8 * few <= std::min(many, p.k)) {
    return p.m > p.n;
  }
  if (few < kRowUnit && few * few <= 2 * p.k && 2 * few <= many) return p.m < p.n;
  if (few == 1) return p.m < p.n;
  return !runs_down(p.d) && runs_across(p.d);
}

// Into how many rows of rectangles `pieces` of them are best arranged.
Index pieces_down(const Matmul& p, Index pieces) {
  // No thread may share a sum of the bias gradient.
  if (p.bias_gradient.is_present) return p.sums_columns ? 1 : pieces;
  if (p.n <= most_streamed(p.a.elements)) return pieces;
  const auto cost = [&](Index down) {
    // A row of A costs more, as it is always packed.
    return 3 * round_up(ceil_div(p.m, down), kRowUnit) + 2 * ceil_div(p.n, pieces / down);
  };
  Index best = 1;
  for (Index down = 2; down <= pieces; ++down) {
    if (pieces % down == 0 && cost(down) < cost(best)) best = down;
  }
  return best;
}

void select_member(const Matmul& all, Index index, Matmul& one) {
  if (all.k != 0) {
    one.a = all.a.member(index);
    one.b = all.b.member(index);
  }
  for (const auto grid : {&Matmul::c, &Matmul::d, &Matmul::bias, &Matmul::pre_activation,
                          &Matmul::gradient_at, &Matmul::bias_gradient}) {
    if ((all.*grid).is_present) one.*grid = (all.*grid).member(index);
  }
}

}  // namespace

void run(const Context& ctx, const Matmul& problem) {
  const mixed::Factors factors = problem.factors();
  Matmul p = is_better_transposed(problem) ? problem.transposed() : problem;
  if (factors.product == 0) p.k = 0;
  if (factors.c == 0) p.c = {};

  const double work = work_in(p);
  const bool is_sliced = slices_for(p) > 1;
  // Slices get the threads that the members leave free, which is all or none.
  const Team team(ctx, is_sliced && p.count < 4
                           ? 1
                           : threads_worth<float>(work * static_cast<double>(p.count)));
  // Members are cut only as far as it takes to give every thread the same.
  const Index even = team.size() / std::gcd<Index>(p.count, team.size());
  // A stream takes all of the columns.
  const bool is_whole =
      p.sums_columns && p.bias_gradient.is_present && p.n <= most_streamed(p.a.elements);
  const Index pieces =
      is_whole || is_sliced ? 1 : std::clamp<Index>(threads_worth<float>(work), 1, even);
  const Index down = pieces_down(p, pieces);
  const Index across = pieces / down;
  std::atomic<std::uint32_t> largest = 0;
  team.run([&](int part) {
    Matmul member = p;
    std::uint32_t mine = 0;
    const Index end = share(p.count * pieces, part + 1, team.size());
    for (Index job = share(p.count * pieces, part, team.size()); job < end; ++job) {
      Range rows{0, p.m};
      Range cols{0, p.n};
      if (pieces > 1) {
        const Index i = job % pieces % down;
        const Index j = job % pieces / down;
        rows = {share(p.m, i, down, kRowUnit), share(p.m, i + 1, down, kRowUnit)};
        cols = {share(p.n, j, across, kColUnit), share(p.n, j + 1, across, kColUnit)};
      }
      if (rows.size() == 0 || cols.size() == 0) continue;
      select_member(p, job / pieces, member);
      mine = std::max(mine, is_sliced ? multiply_in_slices(ctx, member, factors)
                                      : multiply_rectangle(member, factors, rows, cols));
    }
    for (std::uint32_t seen = 0; seen < mine && !largest.compare_exchange_weak(seen, mine);) {
    }
  });
  if (p.amax != nullptr) set_code(p.amax, 0, 32, largest);
}

Index prepacked_width(mixed::Encoding encoding) {
  const auto& table = kernels<StreamKernels>();
  // With those kernels, floats that run along k are never slower, and need no packing.
  return encoding == mixed::Encoding::wide && table.spread[0].width != 0 ? 1 : table.pair;
}

}  // namespace ridge::cpu
