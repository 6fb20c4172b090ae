#include "cpu/mixed/widen.h"

#include <cstring>

#include "cpu/machine/tuning.h"

namespace ridge::cpu {
namespace {

// Whether a block, and its copy in floats, are each one run.
bool is_gapless(const mixed::Grid& grid, Range rows, Index step) {
  return grid.storage == mixed::Storage::full && grid.row_step == 1 &&
         grid.col_step == rows.size() && step == rows.size();
}
Range joined(Range rows, Range cols) {
  return {rows.begin, rows.begin + rows.size() * cols.size()};
}

template <int kBits>
void copy_run(const void* from, Run source, void* to, Run target) {
  for (Index i = 0; i < target.length; ++i) {
    set_code(to, target.place + i * target.step, kBits,
             mixed::code_at(from, source.place + i * source.step, kBits));
  }
}

}  // namespace

void copy_codes(const mixed::Grid& from, const mixed::Grid& to, Range rows, Range cols) {
  const int bits = to.bits();
  if (bits >= 8 && !runs_down(from) && runs_across(from) && runs_down(to)) {
    // That leaves the last rows, and the last columns of the others.
    const auto [tall, wide] = kernels<RecodeKernels>().flip(from, to, rows, cols);
    if (tall > rows.begin && wide > cols.begin) {
      copy_codes(from, to, {rows.begin, tall}, {wide, cols.end});
      rows.begin = tall;
    }
  }
  const auto one_by_one = bits == 32   ? copy_run<32>
                          : bits == 16 ? copy_run<16>
                          : bits == 8  ? copy_run<8>
                          : bits == 4  ? copy_run<4>
                                       : copy_run<1>;
  for (Index j = cols.begin; j < cols.end; ++j) {
    for (Index i = rows.begin; i < rows.end;) {
      const Run source = run_from(from, i, j, rows.end - i);
      const Run target = run_from(to, i, j, source.length);
      if (source.is_plain(from) && target.is_plain(to) && target.length * bits % 8 == 0) {
        std::memmove(target.address(to), source.address(from), target.length * bits / 8);
      } else {
        one_by_one(from.data, source, to.data, target);
      }
      i += target.length;
    }
  }
}

void widen(const mixed::Scaled& from, Range rows, Range cols, const Panels<float>& to) {
  const mixed::Grid& grid = from.elements;
  const auto widen_down = kernels<RecodeKernels>().widen;
  if (is_gapless(grid, rows, to.col_step) && to.height >= rows.size() && !from.scales.is_present) {
    const Range all = joined(rows, cols);
    return widen_down(from, all, {cols.begin, cols.begin + 1}, plain_columns(to.data, all.size()));
  }
  if (runs_down(grid) || !runs_across(grid) || cols.size() < 4) {
    return widen_down(from, rows, cols, to);
  }
  const auto pack = kernels<PackKernels<float>>().pack;
  if (is_plain_float(grid)) {
    return pack({float_at(grid, rows.begin, cols.begin), grid.row_step, 1}, rows.size(),
                cols.size(), to);
  }

  // A few rows are widened as they lie, and transposed while they are in the L1 cache.
  constexpr Index kLongest = 256;
  constexpr Index kStep = kLongest + kPerLine<float>;
  alignas(kLineBytes) float lines[kPerLine<float> * kStep];
  const Index lanes = cpu::lanes<float>(tuning.isa);
  const Index length = even_block(cols.size(), kLongest, mixed::kBlock);
  const mixed::Scaled flipped = from.transposed();
  for (Index i = 0; i < rows.size(); i += lanes) {
    const Range few{rows.begin + i, std::min(rows.begin + i + lanes, rows.end)};
    float* first = to.data + i / to.height * to.panel_step + i % to.height;
    for (Index j = 0; j < cols.size(); j += length) {
      const Range part{cols.begin + j, std::min(cols.begin + j + length, cols.end)};
      widen_down(flipped, part, few, plain_columns(lines, kStep));
      pack({lines, kStep, 1}, few.size(), part.size(),
           {first + j * to.col_step, to.col_step, to.height, to.panel_step});
    }
  }
}

void narrow(const float* from, Index step, float factor, bool saturate, const mixed::Grid& to,
            Range rows, Range cols) {
  const auto narrow_down = kernels<RecodeKernels>().narrow;
  if (is_gapless(to, rows, step)) {
    return narrow_down(from, factor, saturate, to, joined(rows, cols), cols.begin);
  }
  if (runs_down(to) || !runs_across(to) || cols.size() < 4) {
    for (Index j = cols.begin; j < cols.end; ++j, from += step) {
      narrow_down(from, factor, saturate, to, rows, j);
    }
    return;
  }
  const auto pack = kernels<PackKernels<float>>().pack;
  const mixed::Grid flipped = to.transposed();
  if (is_plain_float(to) && factor == 1) {
    return pack({from, step, 1}, cols.size(), rows.size(),
                {float_at(to, rows.begin, cols.begin), to.row_step, cols.size(), cols.size()});
  }

  // A few rows are transposed, and then rounded.
  constexpr Index kSide = 32;
  alignas(kLineBytes) float lines[kSide * kSide];
  for (Index i = 0; i < rows.size(); i += kSide) {
    const Index few = std::min(kSide, rows.size() - i);
    for (Index j = cols.begin; j < cols.end; j += kSide) {
      const Range part{j, std::min(j + kSide, cols.end)};
      pack({from + i + (j - cols.begin) * step, step, 1}, part.size(), few,
           plain_columns(lines, kSide));
      for (Index r = 0; r < few; ++r) {
        narrow_down(lines + r * kSide, factor, saturate, flipped, part, rows.begin + i + r);
      }
    }
  }
}

}  // namespace ridge::cpu
