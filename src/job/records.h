// The layout of prepacked integer weights.
#pragma once

#include <numeric>

#include "job/grid.h"

namespace ridge::mixed {

/// `width` columns of B form a panel, which is read from end to end. It is a series of records,
/// each for `span` of k: the columns' scales, perhaps their zero points as int16_t, and then their
/// codes. Those lie by words of 32 bits, one for each column in turn. Signed codes are offset to be
/// unsigned, as x86's instructions want them, and so are their zero points.
struct Records {
  /// A longer group repeats its scale, so that k can be cut at any multiple of this.
  static constexpr Index kLongestSpan = 256;

  static constexpr Records of(const Scaled& weights, Index width) {
    const bool is_kept = weights.scales.is_present && weights.scales.encoding != Encoding::e8m0;
    return {width, std::gcd(weights.group, kLongestSpan), weights.elements.bits(),
            is_kept ? weights.scales.encoding : Encoding::bfloat16,
            weights.zero_points.is_present || is_unsigned(weights.elements.encoding)};
  }

  Index width = 0;
  Index span = 0;
  int bits = 0;
  Encoding scale = Encoding::wide;
  bool has_zero_points = false;

  constexpr Index scale_bytes() const { return width * bits_in(scale) / 8; }
  constexpr Index header_bytes() const { return scale_bytes() + (has_zero_points ? 2 * width : 0); }
  /// Of a panel this deep.
  constexpr Index bytes(Index depth) const {
    return (depth + span - 1) / span * header_bytes() +
           (depth + kBlock - 1) / kBlock * kBlock * bits / 8 * width;
  }
};

}  // namespace ridge::mixed
