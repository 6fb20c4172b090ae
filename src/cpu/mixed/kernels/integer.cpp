// The tile for integer weights, and the rounding of what they multiply. The sum of a block is exact
// whichever instructions make it, and then joins a sum of floats.
#include "cpu/mixed/kernels/panels.h"
#include "cpu/simd/bytes.h"

RIDGE_BEGIN_KERNELS

// What multiplies: dot_shorts, dot_byte_pairs or dot_bytes.
enum class Way : std::uint8_t { shorts, byte_pairs, bytes };

// Tiles read these from memory, as they have no register to spare.
struct Constants {
  // Twice the values of FP4's codes, and 12 more.
  std::array<std::uint8_t, 16> float4 = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
  Words nibbles = Words{} + 0x0F0F0F0F, bytes = Words{} + 0x00FF00FF;
};
constexpr Constants kConstants;

// How the codes in a word meet X. kCodes is int8, int4 or e2m1.
template <Encoding kCodes, bool kHasDots>
struct Scheme {
  static constexpr int kBits = mixed::bits_in(kCodes);
  // A block puts 16 products in each half of a lane. Those of 4-bit codes fit, up to 12 by 128,
  // since the sum starts from `offset` and may wrap on the way.
  static constexpr Way kWay = kHasDots                      ? Way::bytes
                              : kHasBytePairs && kBits == 4 ? Way::byte_pairs
                                                            : Way::shorts;
  using Sums = std::conditional_t<kWay == Way::byte_pairs, Shorts, Words>;
  using Element = std::conditional_t<kWay == Way::shorts, std::int16_t, std::int8_t>;
  static constexpr int kPerWord = 32 / kBits, kPerStep = 4 / sizeof(Element);
  static constexpr int kSteps = kPerWord / kPerStep;
  // What `operand` takes from a stored code, and the operand of a weight of 0.
  static constexpr int kShift = kWay == Way::bytes && kDotsSignedBytes && kBits == 8 ? 128 : 0;
  static constexpr int kZero = (kCodes == Encoding::e2m1 ? 12 : 1 << (kBits - 1)) - kShift;

  // 32 elements of a column of X.
  struct Block {
    Element elements[kBlock];
    float scale;
    std::int32_t negated_sum;
    std::uint32_t offset;  // That times kZero, for a lane of Sums or for each of its halves.
  };

  // Codes `step`, `step` + kSteps and so on of each word, each as wide as an Element.
  static RIDGE_INLINE Words operand(Words words, int step, const Constants& constants) {
    if (kShift != 0) return words ^ 0x80808080;
    if (kSteps == 1) return words;
    auto codes = as<Words>(as<Shorts>(words) >> static_cast<std::uint16_t>(step * kBits));
    const Words lowest = kWay == Way::shorts ? constants.bytes : Words{} + ~0U;
    if (kWay != Way::shorts || step + 1 < kSteps)
      codes &= kBits == 8 ? lowest : lowest & constants.nibbles;
    return kCodes == Encoding::e2m1 ? look_up(constants.float4, codes) & lowest : codes;
  }

  static RIDGE_INLINE Sums dot(Words operands, Words factors, Sums sums) {
    if constexpr (kWay == Way::byte_pairs) {
      return dot_byte_pairs(operands, factors, sums);
    } else {
      return kHasDots ? dot_bytes(operands, factors, sums) : dot_shorts(operands, factors, sums);
    }
  }

  // Which of two vectors' elements goes to a lane of one, so that it meets its code.
  template <int kHalf>
  static constexpr int source(int lane) {
    const int place = kHalf * kWide + lane, within = place % kPerWord;
    return place - within + within / kPerStep + within % kPerStep * kSteps;
  }
};

// The reciprocal of a smaller scale could overflow, so such a block counts as zeros.
constexpr float kLeastBlock = 0x1p-119F;

template <class S, bool kIsFloat4>
void quantize(const float* x, Index depth, bool is_whole, std::byte* to, Index step) {
  for (Index p = 0; p < depth; p += kBlock, to += step) {
    Floats values[kBlock / kWide];
    Ints sizes{}, sums{};
    RIDGE_UNROLL
    for (int v = 0; v < kBlock / kWide; ++v) {
      const Index first = p + Index{v} * kWide;
      values[v] = p + kBlock <= depth ? load(x + first)
                                      : load_or_zero(x + first, between<float>(0, depth - first));
      sizes = larger(sizes, as<Ints>(absolute(values[v])));
    }
    const std::uint32_t largest = is_whole ? detail::bits_of(127) : largest_lane(sizes);
    auto& block = *reinterpret_cast<typename S::Block*>(to);
    if (largest < detail::bits_of(kLeastBlock) || largest >= 0x7F800000) {
      block = {{}, largest >= 0x7F800000 ? std::numeric_limits<float>::quiet_NaN() : 0, 0, 0};
      continue;
    }
    const float scale = detail::float_of(largest) / 127;
    const auto inverse = splat<Floats>(1 / scale);
    const auto put = [&](int v, Floats some) RIDGE_LAMBDA {
      const Ints codes = nearest_integers(some * inverse);
      sums += codes;
      auto* const at = reinterpret_cast<std::byte*>(block.elements + v * kWide);
      S::kWay == Way::shorts ? store(at, to_halves(as<Words>(codes)))
                             : store_bytes(at, as<Words>(codes) & 0xFF);
    };
    RIDGE_UNROLL
    for (int v = 0; v < kBlock / kWide; v += 2) {
      put(v, shuffle<S::template source<0>>(values[v], values[v + 1], kEachLane<Floats>));
      put(v + 1, shuffle<S::template source<1>>(values[v], values[v + 1], kEachLane<Floats>));
    }
    block.scale = kIsFloat4 ? scale / 2 : scale;
    // Of the first two bytes of every word, and of the other two.
    sums = over_lanes<kWide / 2, 4>(sums, [](Ints a, Ints b) RIDGE_LAMBDA { return a + b; });
    const int low = -sums[0] - sums[1], high = -sums[2] - sums[3];
    block.negated_sum = low + high;
    block.offset = S::kWay == Way::byte_pairs ? (low * S::kZero & 0xFFFF) | high * S::kZero << 16
                                              : block.negated_sum * S::kZero;
  }
}

template <class S, int kCols>
void multiply(const PackedTile& shared) {
  constexpr int kPanels = PackedTile::panels_for(kCols, kIsa), kVectors = 2 * kPanels;
  constexpr Index kWordBytes = 2 * sizeof(Words), kWords = kBlock / S::kPerWord;
  const PackedTile tile = shared;  // A copy that no store can alias.
  const Starts<kPanels> weights(tile.weights, tile.panel_step, tile.panels);
  const auto for_each = [&](const auto& visit)
                            RIDGE_LAMBDA { for_each_sum<kCols, kVectors>(tile, visit); };
  // Vector v of what each panel has at an offset, with elements of this size.
  const auto vector_at = [&](Index offset, int v, Index bytes) RIDGE_LAMBDA {
    return weights.of[v / 2] + offset + v % 2 * bytes * kWide;
  };
  if (!tile.adds) for_each([](int, int, float* to) RIDGE_LAMBDA { store(to, Floats{}); });

  const Index header_bytes = tile.records.header_bytes(), scale_bytes = tile.records.scale_bytes();
  const Constants& constants = *stepped(&kConstants, 0);
  const auto* x = static_cast<const typename S::Block*>(tile.x);
  Index at = 0, header = 0, fetch = tile.fetch;
  for (Index p = 0; p < tile.depth; p += kBlock, x += kCols, fetch += tile.fetch_step) {
    if ((p & (tile.records.span - 1)) == 0) {
      header = std::exchange(at, at + header_bytes);
      for (Index line = 0; line < header_bytes; line += kLineBytes)
        weights.template fetch<1>(fetch + kWords * kWordBytes + line);
    }
    typename S::Sums running[kCols][kVectors];
    for_each([&](int j, int v, float*)
                 RIDGE_LAMBDA { running[j][v] = as<typename S::Sums>(splat<Words>(x[j].offset)); });
    RIDGE_PRAGMA(GCC unroll 1)
    for (Index word = 0; word < kWords; ++word, at += kWordBytes) {
      weights.template fetch<kWordBytes>(fetch + word * kWordBytes);
      // A narrow tile keeps its factors in registers, and a wide one its weights.
      constexpr int kAtOnce = kCols * S::kSteps <= 4 ? 1 : kVectors;
      RIDGE_UNROLL
      for (int turn = 0; turn < kVectors / kAtOnce * S::kSteps; ++turn) {
        const int first = turn / S::kSteps * kAtOnce, step = turn % S::kSteps;
        if (kAtOnce > 1) asm("" ::: "memory");  // Loading a word again is cheaper than keeping it.
        Words column[kAtOnce];
        RIDGE_UNROLL
        for (int v = 0; v < kAtOnce; ++v)
          column[v] = S::operand(load_as<Words>(vector_at(at, first + v, 4)), step, constants);
        RIDGE_UNROLL
        for (int j = 0; j < kCols; ++j) {
          const auto factor = splat<Words>(
              load_as<std::uint32_t>(x[j].elements + word * S::kPerWord + step * S::kPerStep));
          RIDGE_UNROLL
          for (int v = 0; v < kAtOnce; ++v)
            running[j][first + v] = S::dot(column[v], factor, running[j][first + v]);
        }
      }
    }
    Words sums[kCols][kVectors];
    for_each([&](int j, int v, float*) RIDGE_LAMBDA {
      sums[j][v] = as<Words>(running[j][v]);
      if (S::kWay == Way::byte_pairs) sums[j][v] = dot_shorts(sums[j][v], splat<Words>(0x00010001));
    });
    if (tile.records.has_zero_points) {
      for_each([&](int j, int v, float*) RIDGE_LAMBDA {
        const Halves zeros = load_as<Halves>(vector_at(header + scale_bytes, v, 2)) -
                             std::uint16_t{1 << (S::kBits - 1)};
        sums[j][v] += dot_shorts(to_words(zeros), splat<Words>(x[j].negated_sum));
      });
    }

    if (tile.is_exact) {
      for_each([&](int j, int v, float* to)
                   RIDGE_LAMBDA { store(to, load_as<Words>(to) + sums[j][v]); });
      continue;
    }
    Floats scales[kVectors], x_scale;
    const auto widen = [&](const auto& decode, Index bytes) RIDGE_LAMBDA {
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) scales[v] = decode(vector_at(header, v, bytes));
    };
    if (tile.records.scale == Encoding::wide) {
      widen([](const std::byte* from) RIDGE_LAMBDA { return decode_vector<Encoding::wide>(from); },
            4);
    } else if (tile.records.scale == Encoding::float16) {
      widen([](const std::byte* from)
                RIDGE_LAMBDA { return decode_vector<Encoding::float16>(from); },
            2);
    } else {
      widen([](const std::byte* from)
                RIDGE_LAMBDA { return decode_vector<Encoding::bfloat16>(from); },
            2);
    }
    for_each([&](int j, int v, float* to) RIDGE_LAMBDA {
      const Floats sum = __builtin_convertvector(as<Ints>(sums[j][v]), Floats);
      if (v == 0) x_scale = splat<Floats>(x[j].scale);
      store(to, mul_add(sum, scales[v] * x_scale, load(to)));
    });
  }
}

template <Encoding kCodes, bool kHasDots, int... kCol>
constexpr IntegerKernels::Set set_of(std::integer_sequence<int, kCol...>) {
  using S = Scheme<kCodes, kHasDots>;
  return {
      sizeof(typename S::Block), quantize<S, kCodes == Encoding::e2m1>, {multiply<S, kCol + 1>...}};
}
template <bool kHasDots>
constexpr IntegerKernels::Sets sets_of() {
  constexpr auto kWidths = std::make_integer_sequence<int, PackedTile::kMostCols>();
  return {set_of<Encoding::int8, kHasDots>(kWidths), set_of<Encoding::int4, kHasDots>(kWidths),
          set_of<Encoding::e2m1, kHasDots>(kWidths)};
}

template <class>
constexpr IntegerKernels kTable = {{sets_of<false>(), sets_of<kMayDotBytes>()}};

RIDGE_END_KERNELS
RIDGE_EXPORT_KERNELS(float)
