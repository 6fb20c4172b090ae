// convert: a block reads a tile of each input in that input's order, and writes it in the output's.
#include "device/cuda/mixed/tile.h"
#include "job/mixed.h"

namespace ridge::cuda {
namespace {

constexpr int kLogArea = 12;

// An operand with its MX scales, cut into runs the same way.
struct ScaledRuns {
  Runs elements;
  Runs scales;
  bool crosses_blocks;  // Whether each element of a run is in a block of its own.

  ScaledRuns(const mixed::Scaled& operand, bool down)
      : elements(operand.elements, down),
        scales(operand.scales, down),
        crosses_blocks(operand.blocks_down != down) {}

  RIDGE_DEVICE Values scaled(Values values, const void* data, const Run& run) const {
    const Codes codes =
        scales.gather(data, crosses_blocks ? Run{run.line / mixed::kBlock, run.at, run.count}
                                           : Run{run.line, run.at / mixed::kBlock, 1});
    RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) {
      values[e] *= decode(Encoding::e8m0, crosses_blocks ? codes[e] : codes[0]);
    }
    return values;
  }
};

struct Convert {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerCore = 3;
  struct Shared {
    float words[1 << kLogArea];
  };
  mixed::Conversion job;
  // A tile is square unless the matrix has too few rows, so it always holds whole MX blocks.
  int log_height = log2_above(job.rows, kLogArea / 2);
  Tiling tiling{job.rows, job.cols, log_height, kLogArea - log_height};
  ScaledRuns inputs[2] = {in_its_order(job.addend), in_its_order(job.from)};
  Runs to = in_its_order(job.to).elements;
  Index first_member = 0;

  ScaledRuns in_its_order(const mixed::Scaled& operand) const {
    return {operand, runs_down(operand.elements, job.rows, job.cols)};
  }
  constexpr bool computes_in_float() const {
    return !job.is_copy && !mixed::is_integer(job.to.elements.encoding);
  }

  // Leaves the addend in the tile, or if it `is_last` the result: as floats, or else as codes.
  RIDGE_DEVICE void read(const Tile& tile, Index index, bool is_last) const {
    const ScaledRuns& input = inputs[is_last];
    const Encoding encoding = input.elements.grid().encoding;
    const void* const data = input.elements.member(index);
    const void* const scales = input.scales.member(index);
    tile.walk<kThreads>(input.elements.is_down(), [&](const Tile::Spot& spot) {
      Codes x = input.elements.is_present() ? input.elements.read(data, spot) : Codes{};
      if (computes_in_float()) {
        const Values values = values_of(encoding, x);
        x = bits_as<Codes>(input.scales.is_present() ? input.scaled(values, scales, spot) : values);
      } else if (!job.is_copy && encoding == Encoding::int8) {
        x = each<std::uint32_t>(x, [](std::uint32_t code) { return (code ^ 0x80) - 0x80; });
      }
      if (is_last && !job.is_copy) {
        x = combined(x, job.addend.elements.is_present ? tile.get<std::uint32_t>(spot) : Codes{});
      }
      tile.set(spot, x);
    });
  }

  RIDGE_DEVICE Codes combined(Codes x, const Codes& y) const {
    RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) {
      x[e] = computes_in_float()
                 ? detail::bits_of(job.combine(detail::float_of(x[e]), detail::float_of(y[e])))
                 : job.combine_exactly(static_cast<int>(x[e]), static_cast<int>(y[e]));
    }
    return x;
  }

  // A thread finds the scale of an MX block, writes it, and divides the block by it.
  RIDGE_DEVICE void scale_blocks(const Tile& tile, Index index) const {
    constexpr int kSize = mixed::kBlock;
    const bool down = job.to.blocks_down;
    const int lines = down ? tile.cols : tile.rows;
    const int length = down ? tile.rows : tile.cols;
    const mixed::Grid scales = job.to.scales.member<Global>(index);
    RIDGE_ROLLED for (int n = thread_index(); n / lines * kSize < length; n += kThreads) {
      const int i = down ? n / lines * kSize : n % lines;
      const int j = down ? n % lines : n / lines * kSize;
      const auto count = static_cast<int>(least(kSize, length - (down ? i : j)));
      const auto element = [&](int e) { return tile.at(i, j, down ? e : 0, down ? 0 : e); };
      std::uint32_t largest = 0;
      for (int e = 0; e < count; ++e) largest = larger_size(largest, load(element(e)));
      const std::uint32_t scale = mixed::block_scale(job.to.elements.encoding, largest);
      const Index place = down ? scales.place((tile.top + i) / kSize, tile.left + j)
                               : scales.place(tile.top + i, (tile.left + j) / kSize);
      store(static_cast<std::uint8_t*>(scales.data) + place, scale);
      for (int e = 0; e < count; ++e)
        store(element(e), load(element(e)) * mixed::inverse_scale(scale));
    }
  }

  RIDGE_DEVICE Codes rounded(Values values) const {
    if (job.rounding != Rounding::once) {
      RIDGE_ROLLED for (int e = 0; e < kRunLength; ++e) {
        shift(values, job.before_rounding(values[0]));
      }
    }
    return codes_of(job.to.elements.encoding, values, job.saturate);
  }

  RIDGE_DEVICE void operator()() const {
    const Tile tile = tiling.at(block_index() % tiling.count(), log_height, kLogArea - log_height);
    const Index index = first_member + block_index() / tiling.count();
    RIDGE_ROLLED for (int input = job.addend.elements.is_present ? 0 : 1; input < 2; ++input) {
      read(tile, index, input == 1);
      barrier();
    }
    if (job.to.scales.is_present) {
      scale_blocks(tile, index);
      barrier();
    }
    void* const data = to.member(index);
    tile.walk<kThreads>(to.is_down(), [&](const Tile::Spot& spot) {
      const Codes words = tile.get<std::uint32_t>(spot);
      to.write(data, spot, computes_in_float() ? rounded(bits_as<Values>(words)) : words);
    });
  }
};

}  // namespace

void run(Queue& queue, const mixed::Conversion& job) {
  mixed::Conversion wide = job;
  if (job.rows > job.cols) {
    std::swap(wide.rows, wide.cols);
    for (mixed::Scaled* operand : {&wide.from, &wide.addend, &wide.to})
      *operand = operand->transposed();
  }
  Convert kernel{wide};
  const Index tiles = kernel.tiling.count();
  const Index at_once = members_at_once(job.count, 0, tiles);
  for (; kernel.first_member < job.count; kernel.first_member += at_once) {
    launch(queue.stream(), least(at_once, job.count - kernel.first_member) * tiles, kernel);
  }
}

}  // namespace ridge::cuda
