// The arithmetic of matmul: a thread's sums, how a pair of slabs adds to them, and how they reach
// the tile. A thin core is for up to eight rows, and spends its shared memory on a deeper slab of
// B.
#pragma once

#include "device/cuda/mixed/slabs.h"

namespace ridge::cuda {

/// For 16-bit and narrower inputs. Each of four warps has 64 x 64 sums, or if thin 8 x 16. The
/// instruction's tile is 16 x 8, so it is given the transposed product.
template <bool kThin>
class TensorCore {
 public:
  static constexpr bool kIsThin = kThin;
  static constexpr int kBlocksPerCore = kThin ? 4 : 2;
  static constexpr int kLogHeight = kThin ? 3 : 7;
  static constexpr int kLogWidth = kThin ? 6 : 7;
  static constexpr int kSumWords = 1 << (kLogHeight + kLogWidth);
  using Shape = SlabShape<16, kThin ? 7 : 6>;
  using A = Slabs<Shape, kLogHeight>;
  using B = Slabs<Shape, kLogWidth>;

  template <bool kDownA, bool kDownB>
  RIDGE_DEVICE void multiply(typename A::Slab a, typename B::Slab b, const Tile& tile, Half type) {
    if (row() >= tile.rows || col() >= tile.cols) return;
    if (type == Half::f16) return multiply_as<kDownA, kDownB, Half::f16>(a, b);
    multiply_as<kDownA, kDownB, Half::bf16>(a, b);
  }

  RIDGE_DEVICE void deliver(const Tile& tile) const {
    if (row() >= tile.rows || col() >= tile.cols) return;
    const int i = row() + 2 * (lane_index() & 3);
    const int j = col() + (lane_index() >> 2);
    RIDGE_UNROLLED for (int n = 0; n < kDown * kAcross * 4; ++n) {
      const int r = n / 4 / kAcross;
      const int c = n / 4 % kAcross;
      store(tile.at(i, j, 8 * r + n % 2, 16 * c + n / 2 % 2 * 8), sums_[r][c][n % 4]);
    }
  }

 private:
  static constexpr int kDown = kThin ? 1 : 8;
  static constexpr int kAcross = kThin ? 1 : 4;

  RIDGE_DEVICE static int row() { return kThin ? 0 : (warp_index() >> 1) * 64; }
  RIDGE_DEVICE static int col() { return kThin ? warp_index() * 16 : (warp_index() & 1) * 64; }

  // One ldmatrix takes 16 lines of B by 16 k, or 8 lines of A by 32 k.
  template <bool kDownA, bool kDownB, Half kType>
  RIDGE_DEVICE void multiply_as(typename A::Slab a, typename B::Slab b) {
    const int lane = lane_index();
    const int a_line = row() + (kDownA ? 0 : lane & 7);
    const int a_k = kDownA ? lane : lane & 24;
    const int b_line = col() + (kDownB ? lane & 8 : lane & 15);
    const int b_k = (lane >> 4) * 8 + (kDownB ? lane & 7 : 0);
    // Unrolled further, the large tile runs out of registers.
    constexpr int kStep = kThin ? Shape::kDepth : 32;
    RIDGE_ROLLED for (int first = 0; first < Shape::kDepth; first += kStep) {
      RIDGE_UNROLLED for (int k = 0; k < kStep; k += 32) {
        Fragment4 across[2][kAcross];
        RIDGE_UNROLLED for (int n = 0; n < 2 * kAcross; ++n) {
          across[n / kAcross][n % kAcross] = load_matrices(
              b.at(kDownB, b_line, first + b_k, n % kAcross * 16, k + n / kAcross * 16), kDownB);
        }
        RIDGE_UNROLLED for (int r = 0; r < kDown; ++r) {
          const Fragment4 down = load_matrices(a.at(kDownA, a_line, first + a_k, 8 * r, k), kDownA);
          RIDGE_UNROLLED for (int n = 0; n < 2 * kAcross; ++n) {
            const int half = n / kAcross;
            mma(kType, sums_[r][n % kAcross], across[half][n % kAcross],
                {down[2 * half], down[2 * half + 1]});
          }
        }
      }
    }
  }

  Pack<float, 4> sums_[kDown][kAcross] = {};
};

/// For inputs of which one is float, which a tensor core would round. A thread has 8 x 8 sums. In
/// the thin form, sixteen groups of threads share out the slab's k, and their sums meet at the end.
template <bool kThin>
class FloatCore {
 public:
  static constexpr bool kIsThin = kThin;
  static constexpr int kBlocksPerCore = kThin ? 3 : 2;
  static constexpr int kLogHeight = kThin ? 3 : 6;
  static constexpr int kLogWidth = kThin ? 6 : 7;
  static constexpr int kSumWords = kMatmulThreads * 64;
  using Shape = SlabShape<32, kThin ? 6 : 5>;
  using A = Slabs<Shape, kLogHeight>;
  using B = Slabs<Shape, kLogWidth>;

  template <bool kDownA, bool kDownB>
  RIDGE_DEVICE void multiply(typename A::Slab a, typename B::Slab b, const Tile& tile, Half) {
    const int first_row = kThin ? 0 : row();
    if (first_row >= tile.rows || col() >= tile.cols) return;
    RIDGE_ROLLED for (int k = kThin ? row() / 2 : 0; k < Shape::kDepth;
                      k += kThin ? Shape::kDepth : 4) {
      float across[8][4];
      take<kDownB>(b, col(), k, 0, &across[0]);
      take<kDownB>(b, col(), k, 32, &across[4]);
      RIDGE_UNROLLED for (int r = 0; r < 8; r += 4) {
        if (kThin && r >= tile.rows) break;
        float down[4][4];
        take<kDownA>(a, first_row, k, r, down);
        RIDGE_UNROLLED for (int i = 0; i < 4; ++i) {
          if (kThin && r + i >= tile.rows) break;
          RIDGE_UNROLLED for (int n = 0; n < 32; ++n) {
            sums_[r + i][n % 8] = fma(down[i][n / 8], across[n % 8][n / 8], sums_[r + i][n % 8]);
          }
        }
      }
    }
  }

  RIDGE_DEVICE void deliver(const Tile& tile) const {
    RIDGE_UNROLLED for (int n = 0; n < 64; ++n) {
      if (kThin && n / 8 >= tile.rows) break;
      store(tile.at(row(), col(), n / 8, n % 4 + n % 8 / 4 * 32), sums_[n / 8][n % 8]);
    }
    if constexpr (kThin) {
      barrier();
      RIDGE_ROLLED for (int n = thread_index(); n < tile.rows * 64; n += kMatmulThreads) {
        float sum = 0;
        RIDGE_UNROLLED for (int group = 0; group < 16; ++group) {
          sum += load(tile.at(n / 64, n % 64, 8 * group, 0));
        }
        store(tile.at(n / 64, n % 64), sum);
      }
    }
  }

 private:
  // Eight adjacent rows, which if thin are those of the group's own tile, and 4 + 4 columns.
  RIDGE_DEVICE static int row() { return thread_index() & (kThin ? 120 : 56); }
  RIDGE_DEVICE static int col() {
    return (thread_index() & 7) * 4 + (kThin ? 0 : thread_index() & 64);
  }

  // Four lines by four k, which is four chunks whichever way the slab lies.
  template <bool kDown, class Slab>
  RIDGE_DEVICE static void take(Slab slab, int line, int k, int more, float (*values)[4]) {
    RIDGE_UNROLLED for (int u = 0; u < 4; ++u) {
      const Chunk chunk = load(slab.at(kDown, line, k, more + (kDown ? 0 : u), kDown ? u : 0));
      RIDGE_UNROLLED for (int v = 0; v < 4; ++v) {
        values[kDown ? v : u][kDown ? u : v] = detail::float_of(chunk[v]);
      }
    }
  }

  float sums_[8][8] = {};
};

}  // namespace ridge::cuda
