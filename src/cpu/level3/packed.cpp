#include "cpu/level3/packed.h"

#include "cpu/level3/driver.h"

namespace ridge::cpu {
namespace {

using mixed::kBlock;

// Calls visit(some) for the fewest tiles that cover them, of even widths.
void for_each_tile(Index cols, const auto& visit) {
  const Index count = ceil_div(cols, PackedTile::kMostCols), least = cols / count,
              wider = cols % count;
  for (Index i = 0, j = 0; i < count; ++i) {
    const Index begin = std::exchange(j, j + least + (i < wider));
    visit(Range{begin, j});
  }
}

Index in_lines(Index bytes) { return round_up(bytes, kLineBytes) / kBytes<float>; }

}  // namespace

PackedBlocking PackedProduct::least_blocking(const mixed::Matmul& p) {
  const Index rows = panel_width(tuning.isa);
  const Index run = p.a.group == 0     ? block_depth(p, tuning.isa)
                    : p.a.is_prepacked ? mixed::Records::kLongestSpan
                                       : kBlock;
  return {rows, {rows, 1, run, 0, !p.a.is_prepacked}, run};
}

PackedProduct::PackedProduct(const mixed::Matmul& p, const PackedBlocking& plan)
    : p_(p),
      plan_(plan),
      reads_x_in_place_(is_plain_float(p.b.elements) && p.b.elements.row_step == 1),
      keeps_sums_(p.k > plan.tiles.depth) {
  const Blocking& size = plan.tiles;
  const Index width = panel_width(tuning.isa);
  if (p.a.group > 0) {
    integers_ = &kernels<IntegerKernels::Sets>().of(p.a.elements);
    records_ = mixed::Records::of(p.a, width);
    records_.span = std::min(records_.span, plan.run);
  }
  // The tallest tile may reach past the last row.
  sum_step_ = staggered<float>(round_up(keeps_sums_ ? plan.rows : size.rows, 4 * width));
  widened_start_ = in_lines(x_bytes(size.depth, size.cols));
  const bool widens = integers_ != nullptr && !reads_x_in_place_;
  weights_start_ =
      widened_start_ + (widens ? std::min(size.cols, PackedTile::kMostCols) * plan.run : 0);
  sums_start_ = weights_start_ +
                (size.packs_a ? in_lines(size.rows / width * records_.bytes(size.depth)) : 0);
  floats_ = sums_start_ + sum_step_ * size.cols;
}

// Of X's copy. Floats lie by columns, and integers by tiles.
Index PackedProduct::x_bytes(Index depth, Index cols) const {
  if (integers_ != nullptr) return ceil_div(depth, kBlock) * integers_->block_bytes * cols;
  return reads_x_in_place_ ? 0 : staggered<float>(depth) * cols * kBytes<float>;
}

void PackedProduct::pack_x(Range terms, Range cols, float* memory) const {
  if (integers_ == nullptr) {
    if (!reads_x_in_place_)
      widen(p_.b, terms, cols, plain_columns(memory, staggered<float>(terms.size())));
    return;
  }
  const bool is_whole = p_.b.elements.encoding == mixed::Encoding::int8;
  float* const widened = memory + widened_start_;
  for_each_tile(cols.size(), [&](Range tile) {
    const Range some{cols.begin + tile.begin, cols.begin + tile.end};
    for (Index p = terms.begin; p < terms.end; p += plan_.run) {
      const Range run = terms.among({p, p + plan_.run});
      if (!reads_x_in_place_) widen(p_.b, run, some, plain_columns(widened, plan_.run));
      std::byte* const to = reinterpret_cast<std::byte*>(memory) +
                            x_bytes(terms.size(), tile.begin) +
                            x_bytes(p - terms.begin, tile.size());
      for (Index j = 0; j < tile.size(); ++j) {
        integers_->quantize(reads_x_in_place_ ? float_at(p_.b.elements, p, some.begin + j)
                                              : widened + j * plan_.run,
                            run.size(), is_whole, to + x_bytes(1, j), x_bytes(1, tile.size()));
      }
    }
  });
}

// Takes one run of the weights across `cols` columns. It starts `first` terms into a block of
// `all`. The tiles share the prefetching, so that memory is busy all the time.
void PackedProduct::multiply_tiles(PackedTile tile, Index cols, Index first, Index all) const {
  const PackedTiles& tiles =
      integers_ != nullptr
          ? integers_->multiply
          : kernels<PackedKernels>().multiply[static_cast<int>(p_.a.elements.encoding)];
  const auto* const x = static_cast<const std::byte*>(tile.x);
  const Index blocks = ceil_div(tile.depth, kBlock);
  tile.fetch_step = ceil_div(tile.fetch_step, blocks * ceil_div(cols, PackedTile::kMostCols));
  for_each_tile(cols, [&](Range some) {
    tile.x = x + (integers_ != nullptr ? x_bytes(all, some.begin) + x_bytes(first, some.size())
                                       : (some.begin * tile.x_step + first) * kBytes<float>);
    tiles[some.size() - 1](tile);
    tile.sums += some.size() * tile.sum_step;
    tile.fetch += blocks * tile.fetch_step;
  });
}

void PackedProduct::multiply(Cell at, float* memory, Epilogue& epilogue) const {
  const Blocking& size = plan_.tiles;
  const mixed::Grid &elements = p_.a.elements, &scales = p_.a.scales;
  const Index width = panel_width(tuning.isa), cols = at.cols.size();
  const Index height =
      width * PackedTile::panels_for(std::min(cols, PackedTile::kMostCols), tuning.isa);
  const auto in_d = [&](Range rows) {
    return Range{at.rows.begin + rows.begin, at.rows.begin + rows.end};
  };
  const auto sums_at = [&](Range rows) {
    return memory + sums_start_ + (keeps_sums_ ? rows.begin : 0);
  };
  const auto panel_bytes = [&](Index depth) {
    return integers_ != nullptr ? records_.bytes(depth) : depth * width * elements.bits() / 8;
  };
  auto* const own = reinterpret_cast<std::byte*>(memory + weights_start_);
  const Index panel_step = panel_bytes(size.packs_a ? size.depth : p_.k);
  // In bytes, in prepacked weights.
  const auto place = [&](Index row, Index p) { return row / width * panel_step + panel_bytes(p); };

  const auto pack_b = [&](Range terms, Range, Index) { pack_x(terms, at.cols, memory); };
  const auto pack_a = [&](Range rows, Range terms, Index) {
    pack_records(p_.a, records_, in_d(rows), terms, own, panel_step);
  };
  const auto multiply_rows = [&](Range some, Range terms, Range, Index, Index) {
    const Range rows = in_d(some);
    const bool is_in_place = integers_ == nullptr && reads_x_in_place_;
    PackedTile tile{.panel_step = panel_step,
                    .scale_step = scales.row_step,
                    .records = records_,
                    .is_exact = p_.d.encoding == mixed::Encoding::int32,
                    .x = is_in_place ? float_at(p_.b.elements, terms.begin, at.cols.begin) : memory,
                    .x_step = is_in_place ? p_.b.elements.col_step : staggered<float>(terms.size()),
                    .sum_step = sum_step_};
    for (Index i = rows.begin; i < rows.end; i += height) {
      tile.panels = ceil_div(rows.end - i, width);
      tile.sums = sums_at(some) + (i - rows.begin);
      for (Index p = terms.begin; p < terms.end; p += plan_.run) {
        tile.depth = std::min(plan_.run, terms.end - p);
        tile.adds = p != 0;
        tile.weights = size.packs_a ? own + place(i - rows.begin, p - terms.begin)
                                    : static_cast<const std::byte*>(elements.data) + place(i, p);
        if (integers_ == nullptr && scales.is_present)
          tile.scales = run_from(scales, i, p / kBlock, 1).address(scales);
        // The next run is further along these panels, or in the next ones, or in the next block.
        const bool goes_on = p + plan_.run < terms.end,
                   goes_down = !goes_on && i + height < at.rows.end;
        const Index next = goes_on ? p + plan_.run : goes_down ? terms.begin : terms.end;
        const bool fetches = !size.packs_a && next < p_.k;
        tile.fetch = fetches ? place(goes_on     ? i
                                     : goes_down ? i + height
                                                 : at.rows.begin,
                                     next) -
                                   place(i, p)
                             : 0;
        tile.fetch_step = fetches ? panel_bytes(tile.depth) : 0;
        multiply_tiles(tile, cols, p - terms.begin, terms.size());
      }
    }
  };
  const auto finish = [&](Range rows, Range) {
    epilogue.finish(sums_at(rows), sum_step_, in_d(rows), at.cols);
  };
  drive(
      Band::full(at.rows.size(), cols), p_.k, size, [](Index) { return Index{0}; }, pack_b, pack_a,
      multiply_rows, finish);
}

}  // namespace ridge::cpu
