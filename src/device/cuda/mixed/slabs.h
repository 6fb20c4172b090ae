// How matmul's A and B reach shared memory, a slab of k at a time, in the type that is multiplied.
//
// Slabs are copied as they lie in memory, two ahead of the arithmetic. One that already has that
// type is used where it lands. Any other is widened, with its MX scales, once for the whole block.
// So an operand's type is data, and no code depends on a pair of types.
#pragma once

#include "device/cuda/mixed/tile.h"

namespace ridge::cuda {

/// 16 bytes of shared memory.
using Chunk = Fragment4;

inline constexpr int kMatmulThreads = 128;

/// A, or the transpose of B: its rows are lines of D, and its columns go through k.
struct SlabSource {
  Runs elements;
  mixed::Grid scales;
  bool is_native;  ///< Whether it needs no widening.
  /// Float16 that meets the range of bfloat16 is multiplied as two bfloat16 terms.
  bool is_split;
  Encoding encoding;
  int bits;
  int log_bits = log2_above(bits, 5);
  Index line_bytes = 0;   ///< From one line of runs to the next.
  bool can_copy = false;  ///< Asynchronously, if the member's address is aligned.

  SlabSource(const mixed::Scaled& operand, Index lines, Index depth, Encoding type, bool down)
      : elements(operand.elements, down),
        scales(operand.scales),
        is_native(operand.elements.encoding == type),
        is_split(operand.elements.encoding == Encoding::float16 && type == Encoding::bfloat16),
        encoding(is_ones() ? Encoding::e5m2 : operand.elements.encoding),
        bits(mixed::bits_in(encoding)) {
    const mixed::Grid& grid = elements.grid();
    const Index step = (down ? depth : lines) > 1 ? grid.row_step * bits : 0;
    line_bytes = step / 8;
    // Half a byte of padding must not be taken for an element.
    can_copy = grid.storage == detail::Storage::full && grid.col_step == 1 && grid.origin == 0 &&
               step % 128 == 0 && (down ? lines : depth) * bits % 8 == 0 && !is_ones();
  }

  constexpr bool is_ones() const { return elements.grid().encoding == Encoding::ones; }
};

/// Eight 4-bit or 8-bit elements in a 16-bit type, which is exact. Their bits are moved to that
/// type's fields, and a power of two then mends the exponent's bias, subnormal numbers included.
template <int kBits, Half kType>
RIDGE_DEVICE Chunk widened(Encoding encoding, const void* run) {
  constexpr detail::Format kTo =
      format_of(kType == Half::f16 ? Encoding::float16 : Encoding::bfloat16);
  constexpr std::uint32_t kBoth = 0x10001;
  constexpr std::uint32_t kSigns = 0x8000 * kBoth;
  constexpr std::uint32_t kSizes = (0x8000 - (0x10000 >> kBits)) * kBoth;
  const detail::Format from = format_of(kBits == 4                   ? Encoding::e2m1
                                        : encoding == Encoding::e4m3 ? Encoding::e4m3
                                                                     : Encoding::e5m2);
  const auto words = load(as_pack<kBits / 4>(static_cast<const std::uint32_t*>(run)));
  Chunk pairs;
  RIDGE_UNROLLED for (int p = 0; p < 4; ++p) {
    const std::uint32_t two = words[p * kBits / 16] >> 2 * p * kBits % 32;
    const std::uint32_t tops =
        (two << (16 - kBits) & 0xFFFF) | (two << (32 - 2 * kBits) & 0xFFFF0000);
    std::uint32_t moved =
        (tops & kSigns) | (tops & kSizes) >> (16 - kTo.mantissa - kBits + from.mantissa);
    if constexpr (kBits == 8) {
      const std::uint32_t not_finite =
          ((tops & kSizes) + (0x7F - from.largest) * (kBoth << 8)) & kSigns;
      moved |= (not_finite >> 15) * kTo.overflow;
    }
    pairs[p] =
        multiply_pairs(kType, moved, ((2 * kTo.bias() - from.bias()) << kTo.mantissa) * kBoth);
  }
  return pairs;
}

/// One of two bfloat16 terms whose sum is exactly a float16. Neither is zero unless the sum is, or
/// an infinity in the other operand would give NaN.
RIDGE_DEVICE std::uint32_t split_term(std::uint32_t code, bool is_second) {
  const float value = decode(Encoding::float16, code);
  const float high = detail::float_of(detail::bits_of(value) & 0xFFFF0000);
  const float low = value - high;
  return detail::bits_of(std::fabs(low) > 0 ? is_second ? low : high : value / 2) >> 16;
}

/// How a slab of 2^log_lines by 2^kLogDepth elements of kBits lies in shared memory.
template <int kBits, int kLogDepth>
struct SlabShape {
  static constexpr bool kIsFloat = kBits == 32;
  static constexpr int kLogInChunk = kIsFloat ? 2 : 3;
  static constexpr int kDepth = 1 << kLogDepth;
  static constexpr int kBlocks = kDepth / mixed::kBlock;
  int log_lines;
  bool down;  ///< Whether a stored row has one k, rather than one line.

  constexpr int log_row() const { return down ? log_lines : kLogDepth; }
  constexpr int chunks() const { return kDepth << log_lines >> kLogInChunk; }
  /// Between the scales of one block of k and the next. The padding puts them in different banks.
  constexpr int scales_step() const { return (1 << log_lines) + 16; }

  /// ldmatrix takes a chunk from each of 8 rows. Multiply-adds take one from every fourth row, and
  /// widening to float stores every other chunk. This puts each set in different banks.
  constexpr int swizzled(int chunk) const {
    const int row = chunk >> (log_row() - kLogInChunk);
    return chunk ^ (kIsFloat ? (row >> 2 & 7) ^ (chunk >> 3 & 1) : row & 7);
  }
  constexpr int place(int line, int k) const {
    return swizzled((down ? k << log_lines | line : line << kLogDepth | k) >> kLogInChunk);
  }
};

/// An operand's three slots. A native one goes round all three; any other lands in the first two
/// by turns, and is widened into the third.
template <class Shape, int kLogLines>
struct Slabs {
  static constexpr Shape kShape{kLogLines, false};
  static constexpr int kChunks = kShape.chunks();

  Chunk chunks[3 * kChunks];
  alignas(16) std::uint16_t scales[Shape::kBlocks][kShape.scales_step()];  ///< As bfloat16.

  /// A slab that is ready to be multiplied.
  struct Slab {
    const Chunk* chunks;
    int slot;

    /// The chunk that starts at (line + more_lines, k + more_k); the latter terms are constants.
    /// With the slot inside the join, the compiler cannot keep every layout's addresses at hand.
    constexpr const Chunk* at(bool down, int line, int k, int more_lines, int more_k) const {
      const Shape shape{kLogLines, down};
      return chunks +
             join(slot * kChunks + shape.place(line, k), shape.place(more_lines, more_k), 7);
    }
  };
  constexpr Slab ready(const SlabSource& source, int step) const {
    return {chunks, source.is_native ? step % 3 : 2};
  }
};

/// A thread's share of a slab's MX scales. They wait here for a step, which hides their latency.
template <class Shape, int kLogLines>
class ScalesInFlight {
 public:
  RIDGE_DEVICE void fetch(const mixed::Grid& grid, Index member, Index top, int lines, Index k,
                          Index end) {
    if (!grid.is_present) return;
    const auto* const data = static_cast<const std::uint8_t*>(grid.member<Global>(member).data);
    const Index block = (k >> 5) + thread_index() % Shape::kBlocks;
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
      codes_[u] = load_if(line(u) < lines && block * mixed::kBlock < end,
                          data + grid.place(top + line(u), block));
    }
  }
  RIDGE_DEVICE void share(const mixed::Grid& grid, Slabs<Shape, kLogLines>& slabs) const {
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
      if (!grid.is_present || line(u) >= 1 << kLogLines) return;
      store(&slabs.scales[thread_index() % Shape::kBlocks][line(u)],
            detail::bits_of(decode(Encoding::e8m0, codes_[u])) >> 16);
    }
  }

 private:
  static constexpr int kEach = ceil_div(Shape::kBlocks << kLogLines, kMatmulThreads);
  RIDGE_DEVICE static int line(int u) {
    return (u * kMatmulThreads + thread_index()) / Shape::kBlocks;
  }

  std::uint8_t codes_[kEach] = {};
};

/// Fills one operand's slots, for the `lines` from `top`. Its sizes are data, so that A and B go
/// through one copy of this code.
template <class Shape>
struct Feed {
  const SlabSource& source;
  const void* data;
  Index top;
  int lines;
  Shape shape;
  Chunk* chunks;
  const std::uint16_t* scales;

  /// Starts to bring the slab at k, which is the block's `step`-th. Past `end` it holds zeros.
  RIDGE_DEVICE void fetch(int step, Index k, Index end) const {
    const auto depth = static_cast<int>(least(end - k, Shape::kDepth));
    const Run first{shape.down ? k : top, shape.down ? top : k, shape.down ? lines : depth};
    Chunk* const to = slot(source.is_native ? step % 3 : step % 2);
    if (source.can_copy && is_aligned(data, sizeof(Chunk))) {
      copy(to, first, shape.down ? depth : lines);
    } else {
      gather(to, first, shape.down ? depth : lines);
    }
  }

  /// A split operand has a second `term`; any other keeps its first.
  RIDGE_DEVICE void widen(int step, Half type, int term) const {
    if (source.is_native || (term > 0 && !source.is_split)) return;
    const int log_runs = shape.log_row() - 3;
    const int at = (thread_index() & ((1 << log_runs) - 1)) * kRunLength;
    const int runs = shape.down && at >= lines ? 0 : rows_in_use() << log_runs;
    const char* const from = reinterpret_cast<const char*>(slot(step % 2));
    RIDGE_ROLLED for (int n = thread_index(); n < runs; n += kMatmulThreads) {
      const void* const run = from + static_cast<unsigned>(n * source.bits);
      if constexpr (Shape::kIsFloat) {
        store_floats(slot(2), n, bits_as<Codes>(as_floats(run, n >> log_runs, at)));
      } else if (Chunk* const to = slot(2) + shape.swizzled(n); source.is_split) {
        const auto split = [&](std::uint32_t code) { return split_term(code, term > 0); };
        store_run<16>(to, each<std::uint32_t>(load_run<16>(run), split));
      } else if (type == Half::f16) {
        store(to, widened<8, Half::f16>(source.encoding, run));
      } else {
        store(to, scaled(as_bfloat16(run), n >> log_runs, at));
      }
    }
  }

 private:
  RIDGE_DEVICE Chunk* slot(int index) const { return chunks + Index{index} * shape.chunks(); }

  // Lines past the last are left as they are: no sum that is kept depends on them.
  RIDGE_DEVICE int rows_in_use() const { return shape.down ? Shape::kDepth : lines; }

  // `first` is the whole of the first of the `rows` that the operand has here.
  RIDGE_DEVICE void copy(Chunk* to, const Run& first, int rows) const {
    const int log_chunks = shape.log_row() + source.log_bits - 7;  // In a row.
    const int offset = (thread_index() & ((1 << log_chunks) - 1)) * 16;
    const auto bytes = static_cast<int>(within((first.count * source.bits >> 3) - offset, 0, 16));
    const char* from = static_cast<const char*>(data) + (first.at * source.bits >> 3) + offset +
                       (first.line + (thread_index() >> log_chunks)) * source.line_bytes;
    const Index step = (kMatmulThreads >> log_chunks) * source.line_bytes;
    for (int n = thread_index(); n < rows_in_use() << log_chunks;
         n += kMatmulThreads, from += step) {
      copy_async<16>(to + (source.is_native ? shape.swizzled(n) : n), from,
                     n < rows << log_chunks ? bytes : 0);
    }
  }

  // The same, for any layout and alignment, but the thread waits for it.
  RIDGE_DEVICE void gather(Chunk* to, const Run& first, int rows) const {
    const int log_runs = shape.log_row() - 3;
    const int at = (thread_index() & ((1 << log_runs) - 1)) * kRunLength;
    RIDGE_ROLLED for (int n = thread_index(); n < rows_in_use() << log_runs; n += kMatmulThreads) {
      const int count = n >> log_runs < rows ? first.count - at : 0;
      Codes codes =
          source.elements.gather(data, {first.line + (n >> log_runs), first.at + at, count});
      if (source.bits == 4) {
        store_run<4>(reinterpret_cast<std::uint32_t*>(to) + n, codes);
      } else if (source.bits == 8) {
        constexpr std::uint32_t kOne = encode(Encoding::e5m2, 1.0F);
        RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) {
          if (source.is_ones() && e < count) codes[e] = kOne;
        }
        store_run<8>(reinterpret_cast<Fragment2*>(to) + n, codes);
      } else if (source.bits == 16 || !Shape::kIsFloat) {
        store_run<16>(to + (source.is_native ? shape.swizzled(n) : n), codes);
      } else {
        store_floats(to, n, codes);
      }
    }
  }

  RIDGE_DEVICE void store_floats(Chunk* to, int run, const Codes& floats) const {
    RIDGE_UNROLLED for (int half = 0; half < 2; ++half) {
      store(to + shape.swizzled(2 * run + half), bits_as<Pack<Chunk, 2>>(floats)[half]);
    }
  }

  RIDGE_DEVICE Chunk as_bfloat16(const void* run) const {
    return source.bits == 4 ? widened<4, Half::bf16>(source.encoding, run)
                            : widened<8, Half::bf16>(source.encoding, run);
  }

  RIDGE_DEVICE Chunk scales_of(int row, int at) const {
    const int place =
        ((shape.down ? row : at) >> 5) * shape.scales_step() + (shape.down ? at : row);
    if (shape.down) return load(reinterpret_cast<const Chunk*>(scales + place));
    const std::uint32_t pair = load(scales + place) * 0x10001U;
    return {pair, pair, pair, pair};
  }

  RIDGE_DEVICE Chunk scaled(Chunk pairs, int row, int at) const {
    if (!source.scales.is_present) return pairs;
    const Chunk factors = scales_of(row, at);
    RIDGE_UNROLLED for (int p = 0; p < 4; ++p) {
      pairs[p] = multiply_pairs(Half::bf16, pairs[p], factors[p]);
    }
    return pairs;
  }

  RIDGE_DEVICE static Values unpaired(const Chunk& pairs) {
    Values values;
    RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) {
      values[e] = detail::float_of(e % 2 == 0 ? pairs[e / 2] << 16 : pairs[e / 2] & 0xFFFF0000);
    }
    return values;
  }

  RIDGE_DEVICE Values as_floats(const void* run, int row, int at) const {
    if (source.encoding == Encoding::float16)
      return values_of(Encoding::float16, load_run<16>(run));
    Values values =
        unpaired(source.bits == 16 ? load(static_cast<const Chunk*>(run)) : as_bfloat16(run));
    if (!source.scales.is_present) return values;
    const Values factors = unpaired(scales_of(row, at));
    RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) { values[e] *= factors[e]; }
    return values;
  }
};

}  // namespace ridge::cuda
