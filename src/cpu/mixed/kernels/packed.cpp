// The tile for prepacked weights of a floating type, which it widens in registers.
#include "cpu/mixed/kernels/panels.h"

RIDGE_BEGIN_KERNELS

// For these types, a panel's even rows and its odd ones are the quicker to widen than its halves.
template <Encoding kEncoding>
constexpr bool kAlternates = kEncoding == Encoding::bfloat16 || kEncoding == Encoding::e2m1;

template <Encoding kEncoding>
RIDGE_INLINE Pair decode_panel(const std::byte* from) {
  if constexpr (kEncoding == Encoding::bfloat16) {
    const auto both = in_register(load_as<Words>(from));
    return {{as<Floats>(both << 16), as<Floats>(both & 0xFFFF0000)}};
  } else if constexpr (kEncoding == Encoding::e2m1) {
    const Words both = load_bytes(from);
    return {{decode_e2m1(both), decode_e2m1(both >> 4)}};
  } else {
    return decode_pair<kEncoding>(from);
  }
}

template <int kHalf>
constexpr int merged_lane(int lane) {
  return kHalf * kWide / 2 + lane / 2 + lane % 2 * kWide;
}

template <Encoding kEncoding, int kCols>
void multiply(const PackedTile& shared) {
  constexpr int kPanels = PackedTile::panels_for(kCols, kIsa), kVectors = 2 * kPanels;
  constexpr Index kStep = bytes_for<kEncoding>(kPair);
  const PackedTile tile = shared;  // A copy that no store can alias.
  const Starts<kPanels> weights(tile.weights, tile.panel_step, tile.panels);
  Floats sums[kCols][kVectors];
  for_each_sum<kCols, kVectors>(tile, [&](int j, int v, float* at) RIDGE_LAMBDA {
    sums[j][v] = Floats{};
    prefetch_to_l2(at);
  });

  // One pointer and an offset for each column would leave too few general registers.
  constexpr int kSplit = std::min(kCols, 3);
  const auto* x = static_cast<const float*>(tile.x);
  const float* x_rest = x + kSplit * tile.x_step;
  Index at = 0, fetch = tile.fetch;
  const Index fetch_step = ceil_div(tile.fetch_step, kBlock);
  const auto add = [&](Index depth, const auto& scale) RIDGE_LAMBDA {
    for (const Index end = at + depth * kStep; at != end; at += kStep, fetch += fetch_step) {
      weights.template fetch<kStep>(fetch);
      Floats column[kVectors];
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; v += 2) {
        const Pair pair = decode_panel<kEncoding>(weights.of[v / 2] + at);
        column[v] = in_register(scale(pair.half[0], v));
        column[v + 1] = in_register(scale(pair.half[1], v + 1));
      }
      RIDGE_UNROLL
      for (int j = 0; j < kCols; ++j) {
        const auto factor = splat<Floats>((j < kSplit ? x : x_rest)[j % kSplit * tile.x_step]);
        RIDGE_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[j][v] = mul_add(column[v], factor, sums[j][v]);
      }
      ++x;
      if (kSplit < kCols) x_rest = stepped(x_rest, 1);
    }
  };
  if (kEncoding == Encoding::e2m1 || (mixed::bits_in(kEncoding) == 8 && tile.scales != nullptr)) {
    const Starts<kPanels> codes(tile.scales, tile.scale_step, tile.panels);
    for (Index p = 0; p < tile.depth; p += kBlock) {
      codes.template fetch<kPair>((p / kBlock + 8) * kPair);
      Floats scales[kVectors];
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; v += 2) {
        const auto [halves] = decode_pair<Encoding::e8m0>(codes.of[v / 2] + p / kBlock * kPair);
        const Floats low = halves[0], high = halves[1];
        scales[v] =
            kAlternates<kEncoding> ? shuffle<alternate_lane<0>>(low, high, kEachLane<Floats>) : low;
        scales[v + 1] = kAlternates<kEncoding>
                            ? shuffle<alternate_lane<1>>(low, high, kEachLane<Floats>)
                            : high;
      }
      add(std::min(kBlock, tile.depth - p),
          [&](Floats w, int v) RIDGE_LAMBDA { return w * scales[v]; });
    }
  } else {
    add(tile.depth, [](Floats w, int) RIDGE_LAMBDA { return w; });
  }

  for_each_sum<kCols, kVectors>(tile, [&](int j, int v, float* to) RIDGE_LAMBDA {
    const Floats even = sums[j][v & ~1], odd = sums[j][v | 1];
    const Floats sum = !kAlternates<kEncoding> ? sums[j][v]
                       : v % 2 == 0 ? shuffle<merged_lane<0>>(even, odd, kEachLane<Floats>)
                                    : shuffle<merged_lane<1>>(even, odd, kEachLane<Floats>);
    store(to, tile.adds ? sum + load(to) : sum);
  });
}

template <Encoding kEncoding, int... kCol>
constexpr PackedTiles tiles_of(std::integer_sequence<int, kCol...>) {
  return {multiply<kEncoding, kCol + 1>...};
}
template <int... kEncoding>
constexpr PackedKernels table_of(std::integer_sequence<int, kEncoding...>) {
  return {
      {tiles_of<Encoding{kEncoding}>(std::make_integer_sequence<int, PackedTile::kMostCols>())...}};
}

template <class>
constexpr PackedKernels kTable = table_of(std::make_integer_sequence<int, 6>());

RIDGE_END_KERNELS
RIDGE_EXPORT_KERNELS(float)
