// A strip of rows, whose sums stay in registers while the columns go by.
#pragma once

#include "cpu/simd/masks.h"
#include "cpu/simd/unroll.h"

RIDGE_BEGIN_KERNELS

/// The most vectors in a strip. Complex ones take two registers each.
constexpr int kTallestStrip = kRegisters == 16 ? 6 : kVectorBytes < kLineBytes ? 8 : 4;

/// Between a prefetch and its use. None may go past the matrix: where no page is mapped, each takes
/// a walk of the page tables.
constexpr Index kColumnsAhead = 6;

/// A row has kSets sums, which take turns.
template <class T, int kVectors, int kSets = 1>
struct Strip {
  using V = Vec<T>;

  V sums[kSets][kVectors][kParts<T>];

  RIDGE_INLINE Strip() {
    for_each<kSets * kVectors * kParts<T>>([&](int n) RIDGE_LAMBDA {
      sums[n % kSets][n / kSets % kVectors][n / kSets / kVectors] = V{};
    });
  }

  /// `a` is zero outside `lanes`.
  template <class M = Whole>
  RIDGE_INLINE void add(int set, int v, V a, const T* factor, M lanes = {}) {
    if constexpr (kComplex<T>) a = in_register(a);
    RIDGE_UNROLL
    for (int p = 0; p < kParts<T>; ++p) {
      const V by = splat<V>(reinterpret_cast<const Real<T>*>(factor)[p]);
      sums[set][v][p] = add_product(sums[set][v][p], a, by, lanes);
    }
  }

  static RIDGE_INLINE void prefetch_from(const T* top, Index bytes_ahead) {
    constexpr Index kLast = kVectors * kVectorBytes - 1;
    for_each<kLast / kLineBytes + 2>([&](int line) RIDGE_LAMBDA {
      prefetch(top, bytes_ahead + std::min(line * kLineBytes, kLast));
    });
  }

  RIDGE_INLINE V total(int v, bool conjugate) {
    V parts[kParts<T>];
    for_each<kParts<T>>([&](int p) RIDGE_LAMBDA {
      parts[p] = sums[0][v][p];
      RIDGE_UNROLL
      for (int set = 1; set < kSets; ++set) parts[p] += sums[set][v][p];
    });
    if constexpr (kComplex<T>) {
      const V turn = alternate<V>(1, -1);
      return conjugate ? mul_add(parts[0], turn, swapped(parts[1]))
                       : mul_add(swapped(parts[1]), -turn, parts[0]);
    } else {
      return parts[0];
    }
  }
};

RIDGE_END_KERNELS
