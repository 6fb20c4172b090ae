// Goes through `to` in tiles that the L1 cache holds. Each is read whole before it is written, so
// an input may be `to` itself.
#include <cstring>
#include <utility>

#include "cpu/machine/tuning.h"
#include "cpu/mixed/run.h"
#include "cpu/mixed/weights.h"
#include "cpu/mixed/widen.h"
#include "cpu/runtime/lease.h"

namespace ridge::cpu {
namespace {

using mixed::Conversion;
using mixed::Grid;
using mixed::kBlock;

constexpr Index kTile = 2048;

std::int32_t integer_at(const Grid& grid, Index i, Index j) {
  return grid.is_present ? mixed::integer_of(grid.encoding, grid.code(i, j)) : 0;
}

void convert_integers(const Conversion& job, Range rows, Range cols) {
  const Grid& to = job.to.elements;
  for (Index j = cols.begin; j < cols.end; ++j) {
    for (Index i = rows.begin; i < rows.end; ++i) {
      set_code(to.data, to.place(i, j), to.bits(),
               job.combine_exactly(integer_at(job.from.elements, i, j),
                                   integer_at(job.addend.elements, i, j)));
    }
  }
}

// Chooses and writes the scales of a tile, and divides its values by them.
void quantise(const mixed::Scaled& to, float* values, Range rows, Range cols) {
  const auto& codes = kernels<RecodeKernels>();
  const Index height = rows.size();
  const auto inverse = [&](std::uint32_t largest, Index i, Index j) {
    const std::uint32_t scale = mixed::block_scale(to.elements.encoding, largest);
    set_code(to.scales.data, to.scales.place(i, j), 8, scale);
    return mixed::inverse_scale(scale);
  };
  float factors[kTile / kBlock];
  if (to.blocks_down) {
    for (Index j = 0; j < cols.size(); ++j) {
      for (Index i = 0; i < height; i += kBlock) {
        float* block = values + i + j * height;
        const Index n = std::min(kBlock, height - i);
        std::fill_n(factors, kBlock,
                    inverse(codes.largest(block, n), (rows.begin + i) / kBlock, cols.begin + j));
        codes.multiply(factors, block, n);
      }
    }
    return;
  }
  std::uint32_t sizes[kTile / kBlock] = {};
  for (Index j = 0; j < cols.size(); ++j) codes.keep_larger(values + j * height, sizes, height);
  for (Index i = 0; i < height; ++i)
    factors[i] = inverse(sizes[i], rows.begin + i, cols.begin / kBlock);
  for (Index j = 0; j < cols.size(); ++j) codes.multiply(factors, values + j * height, height);
}

void convert_floats(const Conversion& job, Range rows, Range cols) {
  alignas(kLineBytes) float values[kTile];
  alignas(kLineBytes) float other[kTile];
  const Index height = rows.size();
  const Index count = height * cols.size();
  // to = fma(factor, input, addend), where a missing addend is the zero that changes nothing.
  const auto take = [&](const mixed::Scaled& input, double factor, const float* addend, float* to) {
    widen(input, rows, cols, plain_columns(to, height));
    if (factor == 1 && addend == nullptr) return;
    float zeros[kPerLine<float>];
    std::ranges::fill(zeros, -0.0F);
    kernels<CurveKernels>().activate({}, static_cast<float>(factor), to,
                                     addend != nullptr ? addend : zeros, addend != nullptr, to,
                                     count);
  };
  const bool has_from = job.from.elements.is_present;
  const bool has_addend = job.addend.elements.is_present;
  if (has_addend) take(job.addend, job.beta, nullptr, has_from ? other : values);
  if (has_from) take(job.from, job.alpha, has_addend ? other : nullptr, values);
  if (!has_from && !has_addend) std::fill_n(values, count, 0.0F);

  if (job.to.scales.is_present) quantise(job.to, values, rows, cols);
  if (job.rounding != Rounding::once) {
    for (Index i = 0; i < count; ++i) values[i] = job.before_rounding(values[i]);
  }
  narrow(values, height, 1, job.saturate, job.to.elements, rows, cols);
}

// So that `to` runs down.
Conversion oriented(Conversion job) {
  const Grid& to = job.to.elements;
  const bool is_line = job.rows == 1 || job.cols == 1;
  if (is_line ? job.cols == 1 : runs_down(to)) return job;
  std::swap(job.rows, job.cols);
  for (mixed::Scaled* each : {&job.from, &job.addend, &job.to}) *each = each->transposed();
  return job;
}

// Joins columns, and then members, that follow each other with no gap in every operand.
Conversion flattened(Conversion job) {
  const auto join = [&](Index& count, Index Grid::*step) {
    for (const mixed::Scaled* x : {&job.from, &job.addend, &job.to}) {
      const Grid& grid = x->elements;
      const bool is_gapless =
          grid.storage == mixed::Storage::full && grid.row_step == 1 && grid.*step == job.rows;
      if (grid.is_present && (x->scales.is_present || !is_gapless)) return;
    }
    job.rows *= std::exchange(count, 1);
  };
  join(job.cols, &Grid::col_step);
  if (job.cols == 1) join(job.count, &Grid::batch_step);
  return job;
}

// Fills each member's last panel with codes of NaN, on which its spare lanes raise no flag. FP4 has
// none, but its scales do.
void blank_last_panels(const Conversion& job) {
  for (Index b = 0; b < job.count; ++b) {
    const Grid to = job.to.elements.member(b);
    const Index first = to.place(0, (job.cols - 1) >> to.panel_shift << to.panel_shift);
    std::memset(static_cast<std::byte*>(to.data) + first * to.bits() / 8, 0xFF,
                to.col_step * to.bits() / 8);
  }
}

}  // namespace

void run(const Backend& on, const Conversion& problem) {
  if (problem.from.group > 0 || problem.to.group > 0) return convert_weights(on, problem);
  if (problem.to.is_prepacked) blank_last_panels(problem);
  const Conversion all = flattened(oriented(problem));
  // Long runs if everything lies the same way. Otherwise tiles hold whole blocks, and whole bytes.
  const auto suits_runs = [&](const mixed::Scaled& x) {
    return !x.elements.is_present ||
           (x.elements.storage == mixed::Storage::full &&
            (all.cols == 1 || runs_down(x.elements)) && (!x.scales.is_present || x.blocks_down));
  };
  const bool in_runs = suits_runs(all.from) && suits_runs(all.addend) && suits_runs(all.to);
  const Index height = in_runs ? std::min(all.rows, kTile) : kTile / kBlock;
  const Index width = kTile / height, down = ceil_div(all.rows, height);
  const Index tiles = down * ceil_div(all.cols, width);

  const Index all_tiles = all.count * tiles;
  Lease(on, all.count * all.rows * all.cols / tuning.converted_share)
      .share(all_tiles, 1, [&](Range own) {
        Conversion job = all;
        for (Index t = own.begin; t < own.end; ++t) {
          if (t == own.begin || t % tiles == 0) {
            for (const auto each : {&Conversion::from, &Conversion::addend, &Conversion::to}) {
              job.*each = (all.*each).member(t / tiles);
            }
          }
          const Index i = t % tiles % down * height, j = t % tiles / down * width;
          const Range rows{i, std::min(i + height, job.rows)};
          const Range cols{j, std::min(j + width, job.cols)};
          if (job.is_copy) {
            copy_codes(job.from.elements, job.to.elements, rows, cols);
          } else if (mixed::is_integer(job.to.elements.encoding)) {
            convert_integers(job, rows, cols);
          } else {
            convert_floats(job, rows, cols);
          }
        }
      });
}

}  // namespace ridge::cpu
