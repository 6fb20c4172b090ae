// An fp32 product on the Cube cores. Their code and SIMT code cannot be in one file, and this is
// all that they share.
#pragma once

#include <cstdint>

namespace ridge::ascend {

/// The side of a tile of the product, and how many terms come into L1 at once.
inline constexpr int kTile = 128;
/// The Cube unit works on fractals of this many rows, and writes rows of a multiple of it.
inline constexpr int kFractal = 16;
/// The most elements from one line to the next where a line's terms are adjacent, and from one term
/// to the next where they are not.
inline constexpr std::int64_t kMostLinePitch = 65535, kMostTermPitch = (std::int64_t{1} << 40) - 1;

enum class Lay : std::int32_t {
  by_lines,  ///< Term p of line i is at i pitch + p.
  by_terms,  ///< It is at p pitch + i.
  upper,     ///< Symmetric: by terms where i <= p, and so by lines elsewhere.
  lower,     ///< Symmetric: by terms where i >= p.
};

/// An operand: `count` lines of a matrix from `first_line` on, each from `first_term` on. In a
/// symmetric matrix both are multiples of kTile.
struct Lines {
  Lay lay;
  std::int64_t pitch;
  std::int64_t first_line;
  std::int64_t first_term;
  std::int64_t count;
};

/// product[i pitch + j] is the sum of `depth` terms of the left operand's line i times the right
/// one's line j. The pitch is a multiple of kFractal, and its padding is overwritten.
struct CubeProduct {
  Lines left;
  Lines right;
  std::int64_t depth;
  std::int64_t pitch;
};

/// At most one operand is symmetric. For its line i, counted from the first, `diagonal` has the
/// kTile terms of the tile that lies on the diagonal. If there is an `alpha`, in the device's
/// memory, and it is zero, nothing is read or written.
void multiply_on_cube(void* stream, int cores, const CubeProduct& job, const float* left,
                      const float* right, const float* diagonal, const void* alpha, float* product);

}  // namespace ridge::ascend
