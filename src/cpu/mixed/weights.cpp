#include "cpu/mixed/weights.h"

#include <cstring>
#include <new>

#include "cpu/machine/tuning.h"
#include "cpu/mixed/widen.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

using mixed::Encoding;
using mixed::Grid;
using mixed::kBlock;
using mixed::Records;

constexpr Index kMostRows = panel_width(Isa::avx512), kLength = Records::kLongestSpan;

// The codes of a few rows of W, each along k.
class Codes {
 public:
  Codes(const Grid& from, Range rows, Range depth)
      : grid_{.data = bytes_,
              .origin = -depth.begin - rows.begin * round_up(depth.size(), kBlock),
              .row_step = 1,
              .col_step = round_up(depth.size(), kBlock),
              .encoding = from.encoding} {
    if (rows.size() < kMostRows || depth.size() % kBlock != 0)
      std::memset(bytes_, 0, kMostRows * row_bytes());
    if (from.storage != mixed::Storage::ggml) {
      copy_codes(from.transposed(), grid_, depth, rows);
      return;
    }
    const Index block_bytes = kBlock * from.bits() / 8;
    const Index scale_bytes = from.encoding == Encoding::e2m1 ? 1 : 2;
    std::byte* to = bytes_;
    for (Index i = rows.begin; i < rows.end; ++i) {
      const auto* row =
          static_cast<const std::byte*>(from.data) + i * from.row_step * from.bits() / 8;
      for (Index p = depth.begin; p < depth.end; p += kBlock, to += block_bytes) {
        const std::byte* block = row + p / kBlock * (scale_bytes + block_bytes) + scale_bytes;
        from.bits() == 8 ? void(std::memcpy(to, block, kBlock)) : reorder(block, to);
      }
    }
  }

  std::uint32_t at(Index row, Index p) const { return grid_.code(p, row); }

  // As a record's codes: by words, and unsigned.
  void store(Index width, std::byte* to) {
    const std::uint64_t signs = grid_.encoding == Encoding::int8   ? 0x8080808080808080
                                : grid_.encoding == Encoding::int4 ? 0x8888888888888888
                                                                   : 0;
    for (Index i = 0; i < width * row_bytes(); i += 8) {
      const auto eight = mixed::Direct::read(reinterpret_cast<std::uint64_t*>(bytes_ + i)) ^ signs;
      std::memcpy(bytes_ + i, &eight, 8);
    }
    const Index words = row_bytes() / 4;
    kernels<PackKernels<float>>().pack({reinterpret_cast<float*>(bytes_), words, 1}, width, words,
                                       plain_columns(reinterpret_cast<float*>(to), width));
  }

 private:
  Index row_bytes() const { return grid_.col_step * grid_.bits() / 8; }

  // ggml has a block's first 16 codes in the low halves of its bytes, and offsets integers by 8.
  void reorder(const std::byte* block, std::byte* to) const {
    const std::byte signs{static_cast<std::uint8_t>(grid_.encoding == Encoding::int4 ? 0x88 : 0)};
    for (Index i = 0; i < 8; ++i, block += 2) {
      to[i] = ((block[0] & std::byte{0x0F}) | block[1] << 4) ^ signs;
      to[i + 8] = (block[0] >> 4 | (block[1] & std::byte{0xF0})) ^ signs;
    }
  }

  alignas(kLineBytes) std::byte bytes_[kMostRows * kLength];
  Grid grid_;
};

std::int32_t zero_point_at(const mixed::Scaled& weights, Index row, Index p) {
  const Grid& zeros = weights.zero_points;
  return zeros.is_present ? mixed::integer_of(zeros.encoding, zeros.code(row, p / weights.group))
                          : 0;
}

void write_header(const mixed::Scaled& weights, const Records& records, Range rows, Index p,
                  std::byte* to) {
  const Grid& scales = weights.scales;
  const int offset = mixed::is_unsigned(weights.elements.encoding) ? 0 : 1 << (records.bits - 1);
  const Index group = p / weights.group;
  for (Index i = 0; i < records.width; ++i) {
    const Index row = rows.begin + i;
    // Arithmetic on a spare lane's NaN raises no flag. Every e8m0 is exact in bfloat16.
    const std::uint32_t scale = row >= rows.end      ? ~0U
                                : !scales.is_present ? BFloat16(1).bits()
                                : scales.encoding == records.scale
                                    ? scales.code(row, group)
                                    : detail::bits_of(scales.value(row, group)) >> 16;
    set_code(to, i, mixed::bits_in(records.scale), scale);
    if (records.has_zero_points) {
      set_code(to + records.scale_bytes(), i, 16,
               row < rows.end ? zero_point_at(weights, row, p) + offset : 0);
    }
  }
}

void widen_rows(const mixed::Scaled& weights, Range rows, Index depth, bool saturate,
                const Grid& to) {
  const Encoding type = weights.elements.encoding;
  for (Index begin = 0; begin < depth; begin += kLength) {
    const Range part{begin, std::min(begin + kLength, depth)};
    const Codes codes(weights.elements, rows, part);
    for (Index i = rows.begin; i < rows.end; ++i) {
      float values[kLength];
      for (Index block = part.begin; block < part.end; block += kBlock) {
        const float scale = weights.scales.value(i, block / weights.group);
        const std::int32_t zero = zero_point_at(weights, i, block);
        for (Index p = block; p < std::min(block + kBlock, part.end); ++p) {
          const std::uint32_t code = codes.at(i, p);
          values[p - begin] =
              scale * (type == Encoding::e2m1
                           ? decode(type, code)
                           : static_cast<float>(mixed::integer_of(type, code) - zero));
        }
      }
      narrow(values, kLength, 1, saturate, to, part, {i, i + 1});
    }
  }
}

void fit_rows(const mixed::Scaled& floats, Range rows, Index depth, const mixed::Scaled& weights,
              float* room) {
  constexpr Index kRows = FitKernels::Group::kRows;
  const auto put = [](const Grid& grid, Index i, Index j, std::uint32_t code) {
    set_code(grid.data, grid.place(i, j), grid.bits(), code & ~0U >> (32 - grid.bits()));
  };
  for (Index g = 0; g * weights.group < depth; ++g) {
    const Range part{g * weights.group, std::min((g + 1) * weights.group, depth)};
    if (rows.size() < kRows) std::fill_n(room, kRows * part.size(), 0.0F);
    widen(floats, rows, part, plain_columns(room, kRows));
    FitKernels::Group group{room, part.size(), weights.elements.encoding, weights.scales.encoding,
                            weights.zero_points.is_present};
    kernels<FitKernels>().fit(group);
    for (Index i = 0; i < rows.size(); ++i) {
      put(weights.scales, rows.begin + i, g, mixed::code_of(group.scale, group.scales[i], false));
      if (group.has_zero_points)
        put(weights.zero_points, rows.begin + i, g, static_cast<int>(group.zero_points[i]));
      for (Index p = 0; p < part.size(); ++p)
        put(weights.elements, rows.begin + i, part.begin + p,
            static_cast<int>(room[i + p * kRows]));
    }
  }
}

}  // namespace

void pack_records(const mixed::Scaled& weights, const Records& records, Range rows, Range depth,
                  std::byte* to, Index panel_step) {
  for (Index i = rows.begin; i < rows.end; i += records.width, to += panel_step) {
    const Range some{i, std::min(i + records.width, rows.end)};
    for (Index p = depth.begin; p < depth.end; p += records.span) {
      std::byte* const record = to + records.bytes(p - depth.begin);
      write_header(weights, records, some, p, record);
      Codes(weights.elements, some, {p, std::min(p + records.span, depth.end)})
          .store(records.width, record + records.header_bytes());
    }
  }
}

void convert_weights(const Backend& on, const mixed::Conversion& job) {
  const Index depth = job.rows,
              width = job.to.is_prepacked ? panel_width(tuning.isa) : FitKernels::Group::kRows;
  const Index strips = ceil_div(job.cols, width);
  const Lease lease(on, job.count * job.rows * job.cols / tuning.converted_share);
  const Index room = std::min(job.to.group, depth) * width;
  const Workspace memory(lease.size() * room * kBytes<float>);
  if (memory.is_short()) throw std::bad_alloc();
  lease.run(job.count * strips, [&](Index cell, int member) {
    const mixed::Scaled from = job.from.member(cell / strips).transposed(),
                        to = job.to.member(cell / strips);
    const Index strip = cell % strips;
    const Range rows{strip * width, std::min((strip + 1) * width, job.cols)};
    if (to.is_prepacked) {
      const auto records = Records::of(from, width);
      pack_records(from, records, rows, {0, depth},
                   static_cast<std::byte*>(to.elements.data) + strip * records.bytes(depth), 0);
    } else if (to.group > 0) {
      fit_rows(from, rows, depth, to.transposed(), memory.as<float>() + member * room);
    } else {
      widen_rows(from, rows, depth, job.saturate, to.elements);
    }
  });
}

}  // namespace ridge::cpu
