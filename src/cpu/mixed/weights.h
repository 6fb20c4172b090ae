// Weights in panels: what their kernels offer, and how integer ones are made and packed. As in the
// rest of matmul on the CPU, the weights W are on the left, and their rows are B's columns.
#pragma once

#include "cpu/mixed/kernels.h"
#include "job/backend.h"
#include "job/records.h"

namespace ridge::cpu {

/// The rows of W in a panel.
constexpr Index panel_width(Isa isa) { return 2 * lanes<float>(isa); }

/// sums = W X, or += with `adds`, for a few panels and a few columns. Each sum has a lane to itself
/// and takes its terms in order, so its bits do not depend on the tile's shape.
struct PackedTile {
  static constexpr Index kMostCols = 6;
  /// Narrow tiles are taller, to hide the latency of their sums, and of memory.
  static constexpr Index panels_for(Index cols, Isa isa) {
    return cols == 1 ? 4 : registers(isa) / (cols == 2 ? 8 : 16);
  }

  const std::byte* weights = nullptr;
  Index panel_step = 0;  ///< In bytes, as is all that follows about W.
  Index panels = 0;      ///< If the tile has more, the last is repeated.
  Index depth = 0;
  Index fetch = 0;       ///< From the start of each panel to what the tile should prefetch,
  Index fetch_step = 0;  ///< and how far that moves on for every 32 of the depth.
  const std::byte* scales = nullptr;  ///< MX's, in panels of their own.
  Index scale_step = 0;
  mixed::Records records = {};  ///< Of integer weights.
  bool is_exact = false;        ///< Whether their sums stay int32_t, with no scales.
  const void* x = nullptr;      ///< Columns of floats, or what `quantize` made of them.
  Index x_step = 0;             ///< Between the former.
  float* sums = nullptr;
  Index sum_step = 0;
  bool adds = false;
};
/// By the number of columns, less one.
using PackedTiles = std::array<void (*)(const PackedTile&), PackedTile::kMostCols>;

/// kernels/packed.cpp: the bits of TileKernels::multiply on the widened weights.
struct PackedKernels {
  /// For each encoding from wide to e2m1.
  std::array<PackedTiles, 6> multiply;
};

/// kernels/integer.cpp. A tile's X is by blocks of 32, each of which has all of its columns.
struct IntegerKernels {
  struct Set {
    Index block_bytes;  ///< Of one column.
    /// Rounds a column to int8_t by blocks, which go `step` bytes apart. If it `is_whole`, it has
    /// such values already, and its scales are 1.
    void (*quantize)(const float* x, Index depth, bool is_whole, std::byte* to, Index step);
    PackedTiles multiply;
  };
  struct Sets {
    Set bytes, nibbles, e2m1;

    const Set& of(const mixed::Grid& codes) const {
      return codes.bits() == 8 ? bytes : mixed::is_integer(codes.encoding) ? nibbles : e2m1;
    }
  };
  /// Without `has_byte_dots`, and with. They give the same bits.
  Sets by_dots[2];
};

/// kernels/fit.cpp. It gives the same codes on every instruction set.
struct FitKernels {
  struct Group {
    static constexpr Index kRows = kPerLine<float>;

    float* values;  ///< kRows by `depth`. They are replaced by their codes' values.
    Index depth;
    mixed::Encoding code, scale;
    bool has_zero_points;
    float scales[kRows] = {};
    float zero_points[kRows] = {};
  };
  void (*fit)(Group& group);
};

/// Lays out part of a member's rows in panels of records. Both ranges start where a record does.
void pack_records(const mixed::Scaled& weights, const mixed::Records& records, Range rows,
                  Range depth, std::byte* to, Index panel_step);

/// A conversion to or from weights for integer arithmetic, or their prepacking.
void convert_weights(const Backend& on, const mixed::Conversion& job);

}  // namespace ridge::cpu
