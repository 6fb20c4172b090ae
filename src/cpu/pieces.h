// How level 2 cuts a matrix into pieces for threads and caches, and the room that they need.
#pragma once

#include <bit>

#include "cpu/level1.h"
#include "cpu/level2_kernels.h"

namespace ridge::cpu {

inline constexpr Index kMostPieces = 64;
/// Streaming this much takes a few times as long as handing half of it to a worker.
inline constexpr Index kPieceBytes = 192 << 10;
/// A whole number of every kernel's groups and vectors.
inline constexpr Index kCutUnit = 16;

/// About how many bytes the matrix holds.
template <class T>
Index bytes_of(const Band& a) {
  const Index height = std::min(a.rows, a.above + a.below + 1);
  const bool is_halved = std::min(a.above, a.below) <= 0 && height == a.rows;
  return std::min<Index>(height, 1 << 24) * std::min<Index>(a.cols, 1 << 30) * kBytes<T> >>
         is_halved;
}

/// Iterative methods pass over one matrix again and again. Every other pass goes backwards,
/// starting with what the last one left in cache. No sum's order depends on it. Each class of sizes
/// takes its own turns, as LAPACK has smaller products between the large ones.
inline bool goes_backwards(Index bytes) {
  static constinit thread_local std::uint32_t turns = 0;
  const std::uint32_t own = 1U << std::bit_width(static_cast<std::uint64_t>(bytes)) / 2;
  return ((turns ^= own) & own) != 0;
}

/// A cut of the matrix that its shape alone decides.
struct Cut {
  Index pieces = 1;
  bool by_rows = false;
  double lead = 0;      ///< The part of the work that the caller does before a worker has begun.
  double overhead = 0;  ///< How many more elements a column of a triangle seems to have.

  Range rows(const Band& a, Index piece) const {
    if (!by_rows) return {0, a.rows};
    return {share(a.rows, piece, pieces, kCutUnit), share(a.rows, piece + 1, pieces, kCutUnit)};
  }
  Range cols(const Band& a, Index piece) const {
    if (by_rows) return {0, a.cols};
    // Nearly all columns of a narrow band are alike, which spares a search.
    const bool is_even = 8 * (a.above + a.below) <= a.cols && a.cols <= a.rows + a.above;
    const Shape shape = is_even ? Shape::full : a.shape();
    if (shape == Shape::band) return a.share_of_columns(piece, pieces, Share::kUnit);
    return {start_of(piece, shape, a.cols), start_of(piece + 1, shape, a.cols)};
  }

  Index start_of(Index piece, Shape shape, Index all) const {
    if (piece == 0 || piece == pieces) return piece == 0 ? 0 : all;
    const double part =
        lead + (1 - lead) * static_cast<double>(piece) / static_cast<double>(pieces);
    const auto order = static_cast<double>(all);
    const auto from_tip = [&](double some) {
      return std::sqrt(overhead * overhead + some * order * (order + 2 * overhead)) - overhead;
    };
    const double column = shape == Shape::full    ? part * order
                          : shape == Shape::upper ? from_tip(part)
                                                  : order - from_tip(1 - part);
    return std::min(all, static_cast<Index>(column) + Share::kUnit / 2) & -Share::kUnit;
  }
};

/// The work is as much as reading `bytes`.
template <class T>
Cut cut(const Band& a, Index bytes, Index narrowest) {
  constexpr Index kShortest = 4096 / kBytes<T>;
  if (bytes < kernels<SweepKernels<T>>().least_cut_bytes) return {};
  const Index most = std::clamp<Index>(bytes / kPieceBytes, 2, kMostPieces);
  const Index by_cols = std::min(most, a.cols / narrowest);
  const Index by_rows = a.shape() == Shape::full ? std::min(most, a.rows / kShortest) : 0;
  const auto pieces = static_cast<std::uint64_t>(std::max({by_cols, by_rows, Index{1}}));
  return {static_cast<Index>(std::bit_floor(pieces)), by_rows > by_cols,
          24e3 / static_cast<double>(bytes), 8 * kPerLine<T>};
}

/// Calls visit(piece, part) for each piece, where `part` is the thread's.
template <class Visit>
void for_each_piece(const Team& team, Index pieces, bool backwards, const Visit& visit) {
  team.run([=, parts = team.size()](int part) {
    const Index begin = share(pieces, part, parts);
    const Index end = share(pieces, part + 1, parts);
    for (Index i = begin; i < end; ++i) visit(backwards ? begin + end - 1 - i : i, part);
  });
}

/// Room for `count` sums, with the kernels' margins and any alignment.
template <class T>
Index room_for(Index count) {
  return round_up(count, kPerLine<T>) + 2 * kMargin<T> + kPerLine<T>;
}

/// Whether to copy a vector that is read along the matrix's rows. Each group of columns loads its
/// ends under a mask, which takes hundreds of cycles if the lanes that are off lie in a page that
/// is not mapped.
template <class T>
bool is_worth_copying(const Strided<const T>& x, const Band& a) {
  constexpr Index kPageBytes = 4096;
  const auto is_near_edge = [](const T* at) {
    return misalignment(at + kPerLine<T>, kPageBytes) < 2 * kPerLine<T>;
  };
  if (!x.is_plain()) return true;
  return a.rows * kBytes<T> <= 512 * a.cols &&
         (is_near_edge(x.first) || is_near_edge(x.first + a.rows));
}

/// x itself, or a copy in `room`, which needs room_for(count).
template <class T>
const T* copied_if(bool copies, Index count, const Strided<const T>& x, T* room, const T* matrix) {
  if (!copies) return x.first;
  T* copy = room + kMargin<T> + misalignment(matrix);
  run_kernel<T>(kernels<MapKernels<T>>().copy, count, 0, x, 0, {copy, 1});
  return copy;
}

}  // namespace ridge::cpu
