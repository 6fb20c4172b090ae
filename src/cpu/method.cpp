#include "cpu/method.h"

#include <bit>

namespace ridge::cpu {
namespace {

using Kind = Method::Kind;

// Beyond this many rows and columns, packing is repaid.
constexpr Index kFew = 64;
// The hardware's prefetch follows about this many runs of memory at once.
constexpr Index kMostRuns = 32;

// By a model in quarters of a cycle, fitted on Ice Lake. A multiply-add takes two, but loading an
// element of B four, and a tile's step 16 at least. Dot products load more, and end in a reduction.
template <class T>
bool dots_are_faster(const Product<T>& p, Index lanes) {
  const bool a_by_rows = p.a.by_rows;
  const auto m = static_cast<double>(p.c.rows);
  const auto n = static_cast<double>(p.c.cols);
  const auto vectors = static_cast<double>(ceil_div(p.c.rows, lanes));
  const auto steps = static_cast<double>(ceil_div(p.depth, lanes));
  const double transposing = 4 * (2 + std::countr_zero(static_cast<unsigned>(lanes)));
  const double step =
      std::max(2 * vectors, 4.0) * n * kParts<T> + (a_by_rows ? vectors * transposing : 0);
  const double transposed = (a_by_rows ? 0 : m) + (p.b.by_rows ? n : 0);
  return m * n * kParts<T> * (2.8 * steps + 14) + transposed * steps * transposing <
         static_cast<double>(p.depth) * std::max(16.0, step);
}

}  // namespace

template <class T>
Method method_for(const Product<T>& p) {
  const Index m = p.c.rows;
  const Index n = p.c.cols;
  const Index deepest = deepest_block<T>();
  if (!p.a.is_general() || !p.b.is_general() || std::min(m, n) > kFew)
    return {Kind::tiles, deepest};
  const Index lanes = kernels<TileKernels<T>>().lanes;
  const bool a_by_rows = p.a.by_rows;
  const bool b_by_rows = p.b.by_rows;
  const bool is_deep = p.depth > kMostRuns;
  const bool can_transpose = is_deep && p.c.is_full();

  // The longer operand must lie along the sums. The other stays in the L1 cache if it can.
  const bool of_a = a_by_rows && (b_by_rows || m >= n);
  const Index few = of_a ? n : m;
  if ((of_a ? is_deep : can_transpose && !b_by_rows) && few <= kFew && dots_are_faster(p, lanes)) {
    return {Kind::dots, std::clamp<Index>(kNearestBytes / few, 4 << 10, 16 << 10) / kBytes<T>,
            !of_a};
  }

  const auto depth_for = [&](Index run) {
    // The further they come from, the fewer come in at full speed. But each block is a pass over C.
    const Index megabytes = Band{run, p.depth, 0, 0}.extent() * kBytes<T> / kNearBytes;
    const Index factor = megabytes > 24 ? 1 : megabytes > 8 ? 2 : 4;
    const Index runs = std::min(factor * round_up(std::min(m, n) * kParts<T>, 8), kMostRuns);
    // Short runs may be neighbours, so more of them are taken at once.
    return std::clamp(kNearestBytes / (run * kBytes<T>), runs, deepest);
  };
  const bool is_wide = lanes == kPerLine<T>;
  const Index most_streamed = (is_wide ? 32 : 16) / kParts<T>;
  if (!a_by_rows && n <= most_streamed && (m >= n || !b_by_rows))
    return {Kind::stream, depth_for(m)};
  if (b_by_rows && m <= most_streamed && can_transpose) return {Kind::stream, depth_for(n), true};
  // A is packed in small blocks, which are read in longer runs if they are shallow.
  if (is_wide && !a_by_rows && n <= kFew) return {Kind::tiles, 128};
  // A short A fits in cache at any depth, and B's columns are then read in longer runs.
  return {Kind::tiles, m <= 2 * lanes && !b_by_rows ? 4 * deepest : deepest};
}

#define RIDGE_INSTANTIATE(T) template Method method_for(const Product<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
