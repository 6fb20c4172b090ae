// Level 3's driver, with operands widened as they are packed. The sums of a block of D stay in
// float until the last of k is in, and are finished while they are still in cache.
#include "cpu/level3/driver.h"
#include "cpu/level3/members.h"
#include "cpu/level3/packed.h"
#include "cpu/level3/run.h"
#include "cpu/mixed/epilogue.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

using mixed::Matmul;

// Where each thing starts in a cell's memory, in floats, after A's copy. Without `pairs` it is 0.
struct Room {
  Index pairs, b_pairs, sums, totals;
};

Room room_for(const Matmul& p, Route route, const MixedBlocking& plan, bool has_pairs) {
  if (route == Route::mixed_stream) {
    return {0, 0, streaming_memory(p),
            streaming_memory(p) + plan.sum_step(kRowUnit) * streamed_cols(p)};
  }
  const Blocking& size = plan.tiles;
  const Index pairs = plan.b_start() + size.cols * plan.b_step();
  const Index b_pairs = pairs + (has_pairs ? PairKernels::a_size(size.rows, size.depth) : 0);
  const Index sums = b_pairs + (has_pairs ? PairKernels::b_size(size.depth, kStrip) : 0);
  const Index kept = p.k <= size.depth ? std::min(kStrip, size.cols) : size.cols;
  return {has_pairs ? pairs : 0, b_pairs, sums, sums + plan.sum_step(kPerLine<float>) * kept};
}

void multiply_block(const Matmul& p, const MixedBlocking& plan, const Room& room, Cell at,
                    float* memory, Epilogue& epilogue) {
  Blocking size = plan.tiles;
  size.packs_b = !is_plain_float(p.b.elements) || p.b.elements.row_step != 1;
  const auto in_d = [](Range part, Range whole) {
    return Range{whole.begin + part.begin, whole.begin + part.end};
  };
  // Otherwise every strip has the same few sums.
  const bool uses_d = epilogue.has_room_in_d(), keeps_sums = uses_d || p.k > size.depth;
  float* const sums = uses_d ? float_at(p.d, at.rows.begin, at.cols.begin) : memory + room.sums;
  const Index step = uses_d ? p.d.col_step : plan.sum_step(kPerLine<float>);
  const auto sums_at = [&](Range rows, Range cols) {
    return sums + (keeps_sums ? rows.begin + cols.begin * step : 0);
  };
  // B is kept only if there is another block of A.
  const auto b_at = [&](Index j) {
    return memory + plan.b_start() +
           (at.rows.size() > size.rows ? j : j % size.group) * plan.b_step();
  };
  bool is_paired = false;
  const auto pack_b = [&](Range terms, Range cols, Index) {
    widen(p.b, terms, in_d(cols, at.cols), plain_columns(b_at(cols.begin), plan.b_step()));
  };
  const auto pack_a = [&](Range rows, Range terms, Index height) {
    const Panels<float> a{memory, height, height, height * terms.size()};
    widen(p.a, in_d(rows, at.rows), terms, a);
    is_paired = room.pairs != 0 &&
                kernels<PairKernels>().pair_a(a, rows.size(), terms.size(), memory + room.pairs);
  };
  const auto tile = [&](Range rows, Range terms, Range cols, Index, Index height) {
    const Product<float> block{{Band::full(rows.size(), cols.size()), sums_at(rows, cols), step},
                               terms.size(),
                               {memory, 1, height},
                               size.packs_b ? Operand<float>{b_at(cols.begin), 1, plan.b_step()}
                                            : Operand<float>{float_at(p.b.elements, terms.begin,
                                                                      at.cols.begin + cols.begin),
                                                             1, p.b.elements.col_step},
                               1,
                               terms.begin == 0 ? 0.0F : 1.0F};
    if (is_paired &&
        kernels<PairKernels>().multiply(block, memory + room.pairs, memory + room.b_pairs))
      return;
    kernels<TileKernels<float>>().multiply(
        block, plan.is_tight ? Tiling{} : Tiling{height, height * terms.size(), size.prefetches});
  };
  const auto finish = [&](Range rows, Range cols) {
    epilogue.finish(sums_at(rows, cols), step, in_d(rows, at.rows), in_d(cols, at.cols));
  };
  const auto height = [&](Index) { return size.panel_height; };
  drive(Band::full(at.rows.size(), at.cols.size()), p.k, size, height, pack_b, pack_a, tile,
        finish);
}

// Calls multiply(block) for blocks of this size, and returns the bits of the largest |Y|.
std::uint32_t cover(const Matmul& p, Cell all, Index rows, Index cols, Epilogue& epilogue,
                    const auto& multiply) {
  // The inner loop runs along the sums of a bias gradient.
  const bool down = p.sums_columns;
  const auto [outer, inner] = down ? std::pair(all.cols, all.rows) : std::pair(all.rows, all.cols);
  const auto [width, length] = down ? std::pair(cols, rows) : std::pair(rows, cols);
  for (Index u = outer.begin; u < outer.end; u += width) {
    const Range line{u, std::min(u + width, outer.end)};
    epilogue.open_totals(line);
    for (Index v = inner.begin; v < inner.end; v += length) {
      const Range along{v, std::min(v + length, inner.end)};
      multiply(down ? Cell{along, line} : Cell{line, along});
    }
    epilogue.close_totals();
  }
  return epilogue.largest();
}

std::uint32_t multiply_packed(const Matmul& p, const mixed::Factors& factors, Cell all) {
  PackedBlocking plan = packed_blocking_for(p, all.rows.size(), all.cols.size(), tuning);
  const Workspace workspace(
      (PackedProduct(p, plan).floats() + Epilogue::totals_for(p, plan.rows, plan.tiles.cols)) *
      kBytes<float>);
  if (workspace.is_short()) plan = PackedProduct::least_blocking(p);
  const PackedProduct product(p, plan);
  auto* memory = workspace.as<float>();
  Epilogue epilogue(p, factors, memory + product.floats());
  return cover(p, all, plan.rows, plan.tiles.cols, epilogue,
               [&](Cell block) { product.multiply(block, memory, epilogue); });
}

std::uint32_t multiply_rectangle(const Matmul& p, const mixed::Factors& factors, Range rows,
                                 Range cols) {
  Route route = route_for(p, tuning.isa, true);
  if (route == Route::packed_weights) return multiply_packed(p, factors, {rows, cols});
  MixedBlocking plan = blocking_for(p, route, rows.size(), cols.size(), tuning);
  Room room =
      room_for(p, route, plan,
               suits_pairs(p, rows.size(), cols.size()) && kernels<PairKernels>().is_usable());
  const Workspace workspace((room.totals + Epilogue::totals_for(p, plan.rows, plan.tiles.cols)) *
                            kBytes<float>);
  if (workspace.is_short()) {
    constexpr Index kSide = kPerLine<float>;
    plan = {kSide, {kSide, kColUnit, kSide, lanes<float>(tuning.isa)}};
    room = room_for(p, route = Route::mixed_tiles, plan, false);
  }
  auto* memory = workspace.as<float>();
  Epilogue epilogue(p, factors, memory + room.totals);
  return cover(p, {rows, cols}, plan.rows, plan.tiles.cols, epilogue, [&](Cell block) {
    if (route != Route::mixed_stream) return multiply_block(p, plan, room, block, memory, epilogue);
    stream(p, block.rows, memory + room.sums, plan.sum_step(kRowUnit), memory);
    epilogue.finish(memory + room.sums, plan.sum_step(kRowUnit), block.rows, block.cols);
  });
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
std::uint32_t multiply_in_slices(const Backend& on, const Matmul& p,
                                 const mixed::Factors& factors) {
  const Index slices = slices_for(p);
  const Range rows{0, p.m}, cols{0, p.n};
  const Index step = round_up(p.m, kPerLine<float>);
  const Index size = step * p.n;
  const Workspace workspace((slices * size + Epilogue::totals_for(p, p.m, p.n)) * kBytes<float>);
  if (workspace.is_short()) return multiply_rectangle(p, factors, rows, cols);
  auto* const sums = workspace.as<float>();
  std::fill_n(sums, slices * size, 0.0F);

  Lease(on, std::min(slices, tuning.threads_worth<float>(work_in(p))))
      .run(slices, [&](Index s, int) {
        const Range k = share_of(p.k, s, slices, 1024);
        Matmul slice;
        slice.m = p.m;
        slice.n = p.n;
        slice.k = k.size();
        slice.a = from_column(p.a, k.begin);
        slice.b = from_column(p.b.transposed(), k.begin).transposed();
        slice.d = {.data = sums + s * size, .row_step = 1, .col_step = step, .is_present = true};
        multiply_rectangle(slice, {1, 0, 1, 1}, rows, cols);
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

void run(const Backend& on, const Matmul& problem) {
  const mixed::Factors factors = problem.factors();
  Matmul p = is_better_transposed(problem, tuning.isa) ? problem.transposed() : problem;
  if (factors.product == 0) p.k = 0;
  if (factors.c == 0) p.c = {};

  const double work = work_in(p);
  const bool is_sliced = route_for(p, tuning.isa) == Route::mixed_slices;
  // Slices get the threads that the members leave free, which is all or none.
  const Lease lease(on, is_sliced && p.count < 4
                            ? 1
                            : tuning.threads_worth<float>(work * static_cast<double>(p.count)));
  if (const auto members = as_members(p, factors, tuning.isa)) {
    return lease.share(p.count, 1, [&](Range own) {
      if (own.size() > 0) kernels<TileKernels<float>>().multiply_members(*members, own);
    });
  }
  // Members are cut only as far as it takes to give every thread the same.
  const Index even = lease.size() / std::gcd<Index>(p.count, lease.size());
  // A stream takes all of the columns.
  const bool is_whole = p.sums_columns && p.bias_gradient.is_present &&
                        p.n <= most_streamed(p.a.elements, tuning.isa);
  const Index pieces =
      is_whole || is_sliced ? 1 : std::clamp<Index>(tuning.threads_worth<float>(work), 1, even);
  const Index down = pieces_down(p, pieces, tuning.isa);
  std::atomic<std::uint32_t> largest = 0;
  lease.share(p.count * pieces, 1, [&](Range own) {
    Matmul member = p;
    std::uint32_t mine = 0;
    for (Index cell = own.begin; cell < own.end; ++cell) {
      Range rows{0, p.m}, cols{0, p.n};
      if (pieces > 1) {
        rows = share_of(p.m, cell % pieces % down, down, kRowUnit);
        cols = share_of(p.n, cell % pieces / down, pieces / down, kColUnit);
      }
      if (rows.size() == 0 || cols.size() == 0) continue;
      select_member(p, cell / pieces, member);
      mine = std::max(mine, is_sliced ? multiply_in_slices(on, member, factors)
                                      : multiply_rectangle(member, factors, rows, cols));
    }
    for (std::uint32_t seen = 0; seen < mine && !largest.compare_exchange_weak(seen, mine);) {
    }
  });
  if (p.amax != nullptr) set_code(p.amax, 0, 32, largest);
}

}  // namespace ridge::cpu
