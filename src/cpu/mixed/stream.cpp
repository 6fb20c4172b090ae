#include "cpu/mixed/stream.h"

#include "cpu/machine/tuning.h"
#include "cpu/mixed/widen.h"

namespace ridge::cpu {
namespace {

using mixed::Grid;
using mixed::kBlock;

const StreamKernels::Set& set_for(const mixed::Matmul& p) {
  const auto& table = kernels<StreamKernels>();
  return is_across(p) ? table.across : table.down;
}

// For a problem that `can_stream`.
const StreamKernels::Spread* spread_for(const mixed::Matmul& p) {
  // Up to here, two passes of the others are as fast.
  if (p.n <= 12 || !are_floats_across(p.a.elements)) return nullptr;
  return std::ranges::lower_bound(kernels<StreamKernels>().spread, p.n, {},
                                  &StreamKernels::Spread::width);
}

// How much of B is widened at once. It stays in the L2 cache.
Index chunk_depth(const mixed::Matmul& p) {
  return std::min<Index>(round_up(p.k, kBlock), p.n == 1 ? 16384 : p.n <= 32 ? 4096 : 2048);
}
Index x_step(const mixed::Matmul& p) { return chunk_depth(p) + kPerLine<float>; }

// Multiplies pieces of A by one chunk of B.
class Chunk {
 public:
  Chunk(const mixed::Matmul& p, Range depth, Range rows, float* sums, Index step, float* memory)
      : a_(p.a),
        set_(set_for(p)),
        across_(is_across(p)),
        cols_(p.n),
        room_(memory),
        whole_{.x = memory + kRoom, .x_step = x_step(p), .sums = sums, .sum_step = step},
        first_row_(rows.begin),
        first_depth_(depth.begin) {
    // Kernels may take more columns than there are, and go on to the end of a block.
    for (Index j = 0; j < round_up(p.n, 2); ++j) {
      float* column = memory + kRoom + j * whole_.x_step;
      std::fill(column + (j < p.n ? depth.size() : 0), column + round_up(depth.size(), kBlock),
                0.0F);
    }
    widen(p.b, depth, {0, p.n}, plain_columns(memory + kRoom, whole_.x_step));
  }

  void multiply(Range rows, Range depth) const {
    const Range tall{rows.begin, rows.begin + rows.size() / set_.height * set_.height};
    const Range deep{depth.begin, across_ ? depth.end / kBlock * kBlock : depth.end};
    in_place(tall, deep);
    through_room(tall, {deep.end, depth.end});
    through_room({tall.end, rows.end}, depth);
  }

 private:
  template <class Visit>
  void for_each_piece(Range rows, Index height, Range depth, Index length,
                      const Visit& visit) const {
    for (Index i = rows.begin; i < rows.end; i += height) {
      for (Index p = depth.begin; p < depth.end; p += length) {
        visit(Range{i, std::min(i + height, rows.end)}, Range{p, std::min(p + length, depth.end)});
      }
    }
  }

  void in_place(Range rows, Range depth) const {
    if (depth.size() == 0) return;
    const Grid& grid = a_.elements;
    const Index height =
        across_ ? kRoom * kBlock / depth.size() / set_.height * set_.height : kRoom;
    const Index length = across_ ? depth.size() : kRoom / height * kBlock;
    Stream job = whole_;
    job.step = (across_ ? grid.row_step : grid.col_step) * grid.bits() / 8;
    for_each_piece(rows, height, depth, length, [&](Range some, Range part) {
      job.weights = run_from(grid, some.begin, part.begin, 1).address(grid);
      if (a_.scales.is_present) {
        const Range blocks{part.begin / kBlock, ceil_div(part.end, kBlock)};
        job.scales = room_;
        job.scale_step = across_ ? blocks.size() : some.size();
        lay_out({a_.scales, {}}, some, blocks, job.scale_step);
      }
      job.rows = some.size();
      job.depth = part.size();
      launch(job, grid.encoding, some.begin, part.begin);
    });
  }

  // The edges, widened and padded with zeros.
  void through_room(Range rows, Range depth) const {
    if (depth.size() == 0) return;
    const Index length = std::min(kRoom / set_.height, round_up(depth.size(), kBlock));
    const Index step = across_ ? length : set_.height;
    Stream job = whole_;
    job.weights = reinterpret_cast<const std::byte*>(room_);
    job.step = step * kBytes<float>;
    job.rows = set_.height;
    for_each_piece(rows, set_.height, depth, length, [&](Range some, Range part) {
      std::fill_n(room_, set_.height * length, 0.0F);
      lay_out(a_, some, part, step);
      job.depth = across_ ? round_up(part.size(), kBlock) : part.size();
      launch(job, mixed::Encoding::wide, some.begin, part.begin);
    });
  }

  // Widens a block into the room, by rows or by columns as A is.
  void lay_out(const mixed::Scaled& from, Range rows, Range cols, Index step) const {
    if (across_) return widen(from.transposed(), cols, rows, plain_columns(room_, step));
    widen(from, rows, cols, plain_columns(room_, step));
  }

  void launch(Stream job, mixed::Encoding encoding, Index row, Index depth) const {
    constexpr auto& kWidths = StreamKernels::kWidths;
    job.x += depth - first_depth_;
    job.sums += row - first_row_;
    for (Index left = cols_; left > 0;) {
      // A pass over one or two columns would cost nearly as much as one over four.
      const auto width = std::ranges::lower_bound(
          kWidths, left == 7 || left == 8 ? 4 : std::min(left, kWidths.back()));
      set_.multiply[static_cast<int>(encoding)][width - kWidths.begin()](job);
      left -= *width;
      job.x += *width * job.x_step;
      job.sums += *width * job.sum_step;
    }
  }

  const mixed::Scaled& a_;
  const StreamKernels::Set& set_;
  bool across_;
  Index cols_;
  float* room_;
  Stream whole_;
  Index first_row_;
  Index first_depth_;
};

void spread(const mixed::Matmul& p, Range rows, Range depth, float* sums, Index step, float* x) {
  const auto [width, group, multiply] = *spread_for(p);
  // Arithmetic on NaN raises no flag, whatever the weights hold.
  const Index length = round_up(depth.size(), group);
  if (width != p.n) std::fill_n(x, width * length, std::numeric_limits<float>::quiet_NaN());
  if (group == 1) widen(p.b.transposed(), {0, p.n}, depth, plain_columns(x, width));
  // Pairs of floats are transposed as doubles, through the room at the end.
  float* const room = x + width * x_step(p);
  constexpr Index kPiece = 256;
  for (Index k = 0; group == 2 && k < length; k += kPiece) {
    const Range part{depth.begin + k, std::min(depth.begin + k + kPiece, depth.end)};
    for (Index j = 0; j < p.n; j += kRoom / kPiece) {
      const Range cols{j, std::min(j + kRoom / kPiece, p.n)};
      if (part.size() % 2 != 0) std::fill_n(room, kRoom, 0.0F);
      widen(p.b, part, cols, plain_columns(room, kPiece));
      kernels<PackKernels<double>>().pack(
          {reinterpret_cast<double*>(room), kPiece / 2, 1}, cols.size(), ceil_div(part.size(), 2),
          {reinterpret_cast<double*>(x + k * width) + j, width, width, width});
    }
  }
  const Grid& a = p.a.elements;
  multiply({.weights = run_from(a, rows.begin, depth.begin, 1).address(a),
            .step = a.row_step * kBytes<float>,
            .rows = rows.size(),
            .depth = depth.size(),
            .x = x,
            .x_step = width,
            .sums = sums,
            .sum_step = step});
}

}  // namespace

Index streamed_cols(const mixed::Matmul& p) {
  const auto* kernel = spread_for(p);
  return kernel != nullptr ? kernel->width : round_up(p.n, 2);
}

Index streaming_memory(const mixed::Matmul& p) { return kRoom + streamed_cols(p) * x_step(p); }

void stream(const mixed::Matmul& member, Range rows, float* sums, Index step, float* memory) {
  for (Index j = 0; j < streamed_cols(member); ++j) {
    std::fill_n(sums + j * step, round_up(rows.size(), 64), 0.0F);
  }
  for (Index p = 0; p < member.k; p += chunk_depth(member)) {
    const Range depth{p, std::min(p + chunk_depth(member), member.k)};
    if (spread_for(member) != nullptr) {
      spread(member, rows, depth, sums, step, memory);
    } else {
      Chunk(member, depth, rows, sums, step, memory).multiply(rows, depth);
    }
  }
}

}  // namespace ridge::cpu
