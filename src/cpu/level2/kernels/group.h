// A group of columns that level 2 passes over together, and its products with a vector.
#pragma once

#include "cpu/level2/kernels.h"
#include "cpu/simd/simd.h"
#include "cpu/simd/unroll.h"

RIDGE_BEGIN_KERNELS

/// Columns in a group. Each takes a register for each part of kUses: factors or sums that are to
/// stay in registers. Half are left for the rest. Eight streams also keep the memory system busy.
template <class T, int kUses>
constexpr int kGroup = std::min(8, kRegisters / 2 / kUses / kParts<T>);

/// Where row `row` is, or would be, in kCols columns `stride` apart.
template <int kCols, class E>
RIDGE_INLINE std::array<E*, kCols> starts(Columns<E> a, Index row, Index first, Index stride = 1) {
  std::array<E*, kCols> columns;
  E* at = a.column(first) + row;
  Index bytes =
      (stride * a.step + a.curve * (stride * first + stride * (stride + 1) / 2)) * kBytes<E>;
  for_each<kCols>([&](int k) RIDGE_LAMBDA {
    using Byte = std::conditional_t<std::is_const_v<E>, const char, char>;
    columns[k] = at;
    at = reinterpret_cast<E*>(stepped(reinterpret_cast<Byte*>(at), bytes));
    bytes += a.curve * stride * stride * kBytes<E>;
  });
  return columns;
}

/// In place of a Mask, for a vector that may hold its column's diagonal element.
struct Diagonal {
  Mask held;
  Mask off;  ///< Without that element.
};

template <class Place>
RIDGE_INLINE auto held_lanes(Place place) {
  if constexpr (std::same_as<Place, Diagonal>) {
    return place.held;
  } else {
    return place;
  }
}

/// In a solve, the reciprocal does not wait for the unknowns before it, as a division would.
template <class T>
RIDGE_INLINE T quotient(T a, T b) {
  if (!kComplex<T> && has_safe_reciprocal(b)) [[likely]] {
    return times(a, reciprocal(b));
  }
  return divide(a, b);
}

template <class T>
RIDGE_INLINE void clear(T* sums, Range rows) {
  const Index begin = rows.begin - kLanes<T>;
  for (Index i = begin - misalignment(sums + begin, kVectorBytes); i < rows.end + kLanes<T> - 1;
       i += kLanes<T>) {
    store(sums + i, in_register(Vec<T>{}));
  }
}

/// A sweep's conjugations, as what the matrix's imaginary parts are multiplied by.
template <class T>
struct Signs {
  Vec<T> down;    ///< In odd lanes, and 1 in even ones.
  Vec<T> across;  ///< Likewise.
  Mask unread;    ///< The lanes of a diagonal element that count as zero.

  static RIDGE_INLINE Signs of(const Sweep<T>& sweep) {
    const auto kept = splat<Vec<T>>(1);
    const auto flipped = alternate<Vec<T>>(1, -1);
    return {sweep.conjugate_down ? flipped : kept, sweep.conjugate_across ? flipped : kept,
            sweep.conjugate_down != sweep.conjugate_across ? kImaginaryLanes : 0};
  }
};

/// A row's sum is the same whichever vector holds it, and a dot product has one partial sum a lane.
/// So neither depends on the row at which vectors start.
template <class T, Pass kPass, int kCols>
struct Products {
  using V = Vec<T>;
  static constexpr int kColumns = kCols;
  static constexpr bool kDown = kPass != Pass::across;
  static constexpr bool kAcross = kPass != Pass::down;
  static constexpr bool kUsesTwice = kPass == Pass::both;
  static constexpr bool kWrites = false;
  static constexpr int kChains = kCols > 4 ? 2 : 1;
  static constexpr int kSeries = kCols * kParts<T>;

  std::array<const T*, kCols> columns;
  const T* x;
  T* sums;
  Signs<T> signs;
  V factors[kSeries];
  V dots[kSeries];

  RIDGE_INLINE Products(std::array<const T*, kCols> columns, const T* x, T* sums, Signs<T> signs)
      : columns(columns), x(x), sums(sums), signs(signs) {
    for_each<kSeries>([&](int s) RIDGE_LAMBDA { factors[s] = dots[s] = V{}; });
  }

  RIDGE_INLINE void set_factor(int k, const T* factor) {
    if constexpr (kDown && kComplex<T>) {
      // The second is for the sum that is swapped, which spares swapping every vector of A.
      factors[2 * k] = factor->real() * signs.down;
      factors[2 * k + 1] = factor->imag() * (signs.down * alternate<V>(1, -1));
    } else if constexpr (kDown) {
      factors[k] = splat<V>(*factor);
    }
  }

  /// Starts a dot product with the column's diagonal element times `factor`.
  RIDGE_INLINE void start_dot(int k, T diagonal, T factor) {
    if constexpr (kComplex<T>) {
      const Real<T> imaginary = signs.unread != 0 ? 0 : diagonal.imag();
      dots[2 * k] = V{diagonal.real() * factor.real(), imaginary * factor.imag()};
      dots[2 * k + 1] = V{diagonal.real() * factor.imag(), imaginary * factor.real()};
    } else {
      dots[k] = V{diagonal * factor};
    }
  }

  /// Takes in the vector at row i. each(use) calls use(k, place) for the columns that reach into
  /// it, where `place` says which lanes they hold; `rows` covers all of those.
  template <class Rows, class Each>
  RIDGE_INLINE void step(Index i, Rows rows, const Each& each) {
    // Even and odd columns have chains of their own, as one would leave the processor waiting.
    V straight[2] = {V{}, V{}};
    V crossed[2] = {V{}, V{}};
    const V xs = kAcross ? load_for_masked(x + i, rows) : V{};
    each([&]<class Place>(int k, Place place) RIDGE_LAMBDA {
      constexpr bool kOnce = kPass == Pass::both && std::same_as<Place, Diagonal>;
      auto mask = held_lanes(place);
      V a = load_for_masked(columns[k] + i, mask);
      if constexpr (kPass == Pass::both || kComplex<T>) a = in_register(a);
      if constexpr (kOnce && kComplex<T>) a = select(signs.unread & ~place.off, V{}, a);
      const int s = k * kParts<T>;
      if constexpr (kAcross) dots[s] = mul_add(a, xs, dots[s], mask);
      if constexpr (kAcross && kComplex<T>)
        dots[s + 1] = mul_add(a, swapped(xs), dots[s + 1], mask);
      if constexpr (kOnce) mask = place.off;
      if constexpr (kDown)
        straight[k % kChains] = mul_add(a, factors[s], straight[k % kChains], mask);
      if constexpr (kDown && kComplex<T>)
        crossed[k % kChains] = mul_add(a, factors[s + 1], crossed[k % kChains], mask);
    });
    if constexpr (kDown) {
      V sum = kChains == 2 ? straight[0] + straight[1] : straight[0];
      if constexpr (kComplex<T>)
        sum += swapped(kChains == 2 ? crossed[0] + crossed[1] : crossed[0]);
      store(sums + i, sum + load(sums + i));
    }
  }

  /// Writes all kCols dot products.
  RIDGE_INLINE void finish(void* out) {
    if constexpr (kComplex<T>) {
      for_each<kCols>([&](int k) RIDGE_LAMBDA {
        dots[2 * k] *= signs.across * alternate<V>(1, -1);
        dots[2 * k + 1] *= signs.across;
      });
    }
    constexpr int kAtOnce = std::min(kSeries, kCountOf<V>);
    for_each<kSeries / kAtOnce>([&](int part) RIDGE_LAMBDA {
      V some[kAtOnce];
      for_each<kAtOnce>([&](int s) RIDGE_LAMBDA { some[s] = dots[part * kAtOnce + s]; });
      store(static_cast<Real<T>*>(out) + part * kAtOnce, sum_each<kAtOnce>(some));
    });
  }

  /// Writes the first `count`, `stride` apart.
  RIDGE_INLINE void finish(T* out, Index stride, Index count) {
    alignas(kVectorBytes) std::byte totals[kCols * sizeof(T)];
    finish(totals);
    asm("" : "+m"(totals));  // Loading a lane is cheaper than extracting it.
    for_each_below<kCols>(count, [&](int k) RIDGE_LAMBDA {
      std::memcpy(static_cast<void*>(out + k * stride), totals + k * sizeof(T), sizeof(T));
    });
  }
};

RIDGE_END_KERNELS
