// A tile for AVX-512 BF16, which multiplies two steps of the depth at once.
//
// The instruction is two fused multiply-adds that round to nearest, flush subnormal numbers and
// raise no flag. It is used only where none of that shows, so the sums have the bits of tile.cpp's.
#include "cpu/level3/kernels.h"
#include "cpu/simd/codes.h"

RIDGE_BEGIN_KERNELS

constexpr int kTall = kRegisters / 8;
constexpr int kCols = 6;

// Joins floats that are exact in bfloat16, and watches their sizes.
class Joiner {
 public:
  RIDGE_INLINE Words operator()(Floats earlier, Floats later) {
    watch(earlier);
    watch(later);
    return as<Words>(earlier) | as<Words>(later) >> 16;
  }

  // Products of 8-bit numbers from 2^-56 are multiples of 2^-126, and so is any sum of them, which
  // is then never subnormal. Below 2^56, no block's sum can overflow.
  RIDGE_INLINE bool all_were_safe() const {
    bool are_safe = true;
    for (int i = 0; i < kWide; ++i) {
      are_safe &= least_[i] >= detail::bits_of(0x1p-56F) - 1 && most_[i] < detail::bits_of(0x1p56F);
    }
    return are_safe;
  }

 private:
  RIDGE_INLINE void watch(Floats x) {
    const auto size = as<Words>(absolute(x));
    least_ = size - 1 < least_ ? size - 1 : least_;  // A zero wraps round.
    most_ = size > most_ ? size : most_;
  }

  Words least_ = ~Words{};
  Words most_ = {};
};

// Two ties, which come out otherwise in another order, with one rounding, or in another mode.
bool is_usable() {
  if (!can_dot_pairs()) return false;
  const volatile float unknown = 1;
  const Floats one = splat<Floats>(unknown);
  const Floats start = alternate<Floats>(0x1p24F, 0x1p24F + 2);
  Joiner join;
  const Floats found = dot_pairs(join(one, one + one), join(one, one), start);
  return equal_lanes(found, start + one + (one + one)) == first<float>(kWide);
}

// The pairs lie in panels of kTall vectors.
bool pair_a(const Panels<float>& from, Index rows, Index depth, float* pairs) {
  Joiner join;
  for (Index i = 0; i < rows; i += kWide) {
    const Mask mask = first<float>(std::min<Index>(rows - i, kWide));
    const float* a = from.data + i / from.height * from.panel_step + i % from.height;
    const Index within = i % (Index{kTall} * kWide);
    float* to = pairs + (i - within) * ceil_div(depth, 2) + within;
    for (Index p = 0; p < depth; p += 2, a += 2 * from.col_step, to += Index{kTall} * kWide) {
      store(to, join(load_or_zero(a, mask),
                     p + 1 < depth ? load_or_zero(a + from.col_step, mask) : Floats{}));
    }
  }
  return join.all_were_safe();
}

template <int kVectors>
void multiply_tile(const Product<float>& block, const float* a, const float* b, Index b_step,
                   Index top, Index left) {
  Floats sums[kCols][kVectors];
  RIDGE_UNROLL
  for (int i = 0; i < kCols * kVectors; ++i) sums[i / kVectors][i % kVectors] = Floats{};
  for (Index p = 0; p < block.depth; p += 2, a += Index{kTall} * kWide, ++b) {
    Words column[kVectors];
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) column[v] = load_as<Words>(a + Index{v} * kWide);
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) {
      const auto factor = splat<Words>(load_as<std::uint32_t>(b + j * b_step));
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[j][v] = dot_pairs(column[v], factor, sums[j][v]);
    }
  }
  const Columns<float> c = block.c;
  const bool adds = block.beta.value != 0;
  const Mask last =
      first<float>(std::min<Index>(c.rows - top - Index{kVectors - 1} * kWide, kWide));
  RIDGE_UNROLL
  for (int i = 0; i < kCols * kVectors; ++i) {
    const int j = i / kVectors;
    const int v = i % kVectors;
    if (left + j >= c.cols) return;
    float* to = c.base + (left + j) * c.step + top + Index{v} * kWide;
    const Mask mask = v + 1 < kVectors ? first<float>(kWide) : last;
    store(to, adds ? sums[j][v] + load_or_zero(to, mask) : sums[j][v], mask);
  }
}

template <int... kVector>
constexpr auto all_tiles(std::integer_sequence<int, kVector...>) {
  return std::array{multiply_tile<kVector + 1>...};
}

bool multiply(const Product<float>& block, const float* a, float* room) {
  const Index b_step = PairKernels::b_step(block.depth);
  Joiner join;
  for (Index j = 0; j < round_up(block.c.cols, kCols); ++j) {
    const Index depth = j < block.c.cols ? block.depth : 0;
    const float* b = block.b.data + (depth != 0 ? j * block.b.col_step : 0);
    for (Index p = 0; p < block.depth; p += kPair) {
      const Floats low = load_or_zero(b + p, between<float>(0, depth - p));
      const Floats high = load_or_zero(b + p + kWide, between<float>(0, depth - p - kWide));
      store(room + j * b_step + p / 2,
            join(shuffle<alternate_lane<0>>(low, high, kEachLane<Floats>),
                 shuffle<alternate_lane<1>>(low, high, kEachLane<Floats>)));
    }
  }
  if (!join.all_were_safe()) return false;

  static constexpr auto kTiles = all_tiles(std::make_integer_sequence<int, kTall>());
  for (Index j = 0; j < block.c.cols; j += kCols) {
    for (Index i = 0; i < block.c.rows; i += Index{kTall} * kWide) {
      kTiles[std::min<Index>(ceil_div(block.c.rows - i, kWide), kTall) - 1](
          block, a + i * ceil_div(block.depth, 2), room + j * b_step, b_step, i, j);
    }
  }
  return true;
}

template <class>
constexpr PairKernels kTable = {is_usable, kHasDotPairs ? pair_a : nullptr,
                                kHasDotPairs ? multiply : nullptr};

RIDGE_END_KERNELS
RIDGE_EXPORT_KERNELS(float)
