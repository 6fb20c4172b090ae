// A block's part of a matrix, in shared memory with a word for each element. Threads walk it in
// runs along its rows or down its columns, so every operand is read and written in its own order.
#pragma once

#include "device/cuda/mixed/runs.h"

namespace ridge::cuda {

/// The place of (i + di, j + dj), given those of (i, j) and (di, dj), where the sums carry nothing
/// and a swizzle changes only the bits in `low`. A constant's other bits become an offset.
constexpr int join(int place, int more, int low) { return (place ^ (more & low)) + (more & ~low); }

struct Tile {
  int log_height;
  int log_width;  ///< At least 5.
  Index top;
  Index left;
  int rows;  ///< That the matrix has here.
  int cols;

  /// The swizzle spreads over all 32 banks what a warp touches in a walk either way, in a tensor
  /// core's fragment, in a tile of multiply-adds, and in any 32 rows or columns.
  constexpr int place(int i, int j) const {
    const int by_row = (i & 1) ^ (i & 2) * 5 ^ (i & 4) * 5 ^ (i >> 2 & 2) * 9 ^ (i >> 4 & 1) * 9;
    const int by_col = (j >> 3 & 4) ^ (j >> 5 & 2) ^ (j >> 7 & 1);
    return (i << log_width | j) ^ by_row ^ by_col;
  }

  RIDGE_DEVICE float* at(int i, int j) const { return shared<float>() + place(i, j); }
  /// The same as at(i + di, j + dj), but cheaper where di and dj are constants.
  RIDGE_DEVICE float* at(int i, int j, int di, int dj) const {
    return shared<float>() + join(place(i, j), place(di, dj), kWarp - 1);
  }

  /// A run, and where it is in shared memory.
  struct Spot : Run {
    int place;
    bool down;
  };

  template <class T = float>
  RIDGE_DEVICE Pack<T, kRunLength> get(const Spot& spot, RIDGE_SITE) const {
    Pack<T, kRunLength> run;
    RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) {
      run[e] = load_if(e < spot.count, shared<T>() + place(spot, e), site);
    }
    return run;
  }
  template <class T>
  RIDGE_DEVICE void set(const Spot& spot, const Pack<T, kRunLength>& run, RIDGE_SITE) const {
    RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) {
      store_if(e < spot.count, shared<T>() + place(spot, e), run[e], site);
    }
  }

  /// Calls visit(spot) once for each run. Four lanes take 32 adjacent elements of a line.
  template <int kThreads, class Visit>
  RIDGE_DEVICE void walk(bool down, const Visit& visit) const {
    const int log_lines = down ? log_width : log_height;
    const int log_length = down ? log_height : log_width;
    const int log_runs = log_length > 3 ? log_length - 3 : 0;
    const int log_lanes = log_runs < 2 ? log_runs : 2;
    RIDGE_ROLLED for (int n = thread_index(); n < 1 << (log_lines + log_runs); n += kThreads) {
      const int line = n >> log_lanes & ((1 << log_lines) - 1);
      const int at =
          ((n & ((1 << log_lanes) - 1)) + (n >> (log_lanes + log_lines) << 2)) * kRunLength;
      const int rest = (down ? rows : cols) - at;
      if (rest <= 0 || line >= (down ? cols : rows)) continue;
      visit(Spot{{(down ? left : top) + line, (down ? top : left) + at,
                  rest < kRunLength ? rest : kRunLength},
                 place(down ? at : line, down ? line : at),
                 down});
    }
  }

 private:
  constexpr int place(const Spot& spot, int e) const {
    return spot.place ^ (spot.down ? place(e, 0) : e);
  }
};

/// A matrix cut into tiles.
struct Tiling {
  Index rows;
  Index cols;
  int down;
  int across;

  Tiling(Index m, Index n, int log_height, int log_width)
      : rows(m),
        cols(n),
        down(static_cast<int>(ceil_div(m, Index{1} << log_height))),
        across(static_cast<int>(ceil_div(n, Index{1} << log_width))) {}

  constexpr int count() const { return down * across; }

  /// Tiles go across bands of 16, so that the blocks in flight share their operands in L2.
  constexpr Tile at(int index, int log_height, int log_width) const {
    const int band = index / across / 16 * 16;
    const auto in_band = static_cast<int>(least(16, down - band));
    const Index top = Index{band + (index - band * across) % in_band} << log_height;
    const Index left = Index{(index - band * across) / in_band} << log_width;
    return {log_height,
            log_width,
            top,
            left,
            static_cast<int>(least(rows - top, Index{1} << log_height)),
            static_cast<int>(least(cols - left, Index{1} << log_width))};
  }
};

}  // namespace ridge::cuda
