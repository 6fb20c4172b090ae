// Level 3: the sums of a register tile, which products and triangular solves share.
#pragma once

#include "cpu/level3/kernels.h"
#include "cpu/simd/simd.h"

RIDGE_BEGIN_KERNELS

// With 32 registers the largest tiles are 4 vectors x 6 columns and 3 x 8: 24 sums, the vectors of
// A and one element of B. With 16 it is 2 x 6.
constexpr int kMostVectors = kRegisters / 8;
template <class T>
constexpr int widest(int vectors) {
  return (kRegisters == 32 && vectors < 4 ? 8 : 6) / kParts<T>;
}

/// A complex column takes two columns of sums, one for each part of B, until `combine`.
template <class T, int kVectors, int kCols, class V = Vec<T>>
struct Sums {
  using Column = V[kVectors];
  Column columns[kCols * kParts<T>];

  RIDGE_INLINE void clear() {
    RIDGE_UNROLL
    for (int i = 0; i < kCols * kParts<T> * kVectors; ++i)
      columns[i / kVectors][i % kVectors] = V{};
  }

  /// The mask is for the last vector.
  template <class M>
  static RIDGE_INLINE void read(Column& column, const T* a, M mask) {
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v, a += kLanes<T>) {
      if constexpr (kVectors == 1) {
        column[v] = in_register(load(a, mask));
      } else {
        column[v] = in_register(v + 1 < kVectors ? load(a) : load(a, mask));
      }
    }
  }

  /// Adds a column of A times b to column j.
  RIDGE_INLINE void add(int j, const Column& column, const T* b) {
    RIDGE_UNROLL
    for (int part = 0; part < kParts<T>; ++part) {
      const V factor = splat<V>(reinterpret_cast<const Real<T>*>(b)[part]);
      Column& sum = columns[j * kParts<T> + part];
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) sum[v] = mul_add(column[v], factor, sum[v]);
    }
  }

  /// Leaves the finished sums in the first kCols columns.
  RIDGE_INLINE void combine(bool conjugate_a, bool conjugate_b) {
    if constexpr (kComplex<T>) {
      const auto join = [&](const auto& joined) RIDGE_LAMBDA {
        for_each([&](V& sum, int j, int v) RIDGE_LAMBDA {
          sum = joined(columns[2 * j][v], swapped(columns[2 * j + 1][v]));
        });
      };
      const V signs = alternate<V>(1, -1);
      if (conjugate_a) {
        conjugate_b ? join([&](V x, V y) RIDGE_LAMBDA { return mul_add(x, signs, -y); })
                    : join([&](V x, V y) RIDGE_LAMBDA { return mul_add(x, signs, y); });
      } else {
        conjugate_b ? join([&](V x, V y) RIDGE_LAMBDA { return mul_add(y, signs, x); })
                    : join([&](V x, V y) RIDGE_LAMBDA { return mul_add(-y, signs, x); });
      }
    }
  }

  template <class Visit>
  RIDGE_INLINE void for_each(const Visit& visit) {
    RIDGE_UNROLL
    for (int i = 0; i < kCols * kVectors; ++i) {
      visit(columns[i / kVectors][i % kVectors], i / kVectors, i % kVectors);
    }
  }

  /// Calls visit(sum, address, mask) for the tile's place in a matrix.
  template <class M, class Visit>
  RIDGE_INLINE void for_each(T* c, Index step, M last, const Visit& visit) {
    for_each([&](V& sum, int j, int v) RIDGE_LAMBDA {
      if (j > 0 && v == 0) c = stepped(c, step);
      if constexpr (kVectors > 1) {
        if (v + 1 < kVectors) return visit(sum, c + v * kLanes<T>, Whole{});
      }
      visit(sum, c + v * kLanes<T>, last);
    });
  }
};

RIDGE_END_KERNELS
