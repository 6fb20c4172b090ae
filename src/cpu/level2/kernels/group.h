// A group of columns that level 2 passes over together, and its products with a vector.
#pragma once

#include "cpu/level2/kernels.h"
#include "cpu/simd/masks.h"
#include "cpu/simd/unroll.h"

RIDGE_BEGIN_KERNELS

/// Columns in a group. Each takes a register for each part of kUses: factors or sums that are to
/// stay in registers. Half are left for the rest. Eight streams also keep the memory system busy.
template <class T, int kUses>
constexpr int kGroup = std::min(8, kRegisters / 2 / kUses / kParts<T>);

/// Those of a product. With 16 registers, factors on the stack cost less than groups half as wide
/// (Zen 3).
template <class T, Pass kPass>
constexpr int kProductGroup = kGroup<T, (kPass == Pass::both && kRegisters == 32 ? 2 : 1)>;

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

/// In place of a mask, for a vector that may hold its column's diagonal element.
template <class M>
struct Diagonal {
  M held;
  M off;  ///< Without that element.
};
template <class Place>
constexpr bool kIsDiagonal = requires(Place place) {
  place.off;
};

template <class Place>
RIDGE_INLINE auto held_lanes(Place place) {
  if constexpr (kIsDiagonal<Place>) {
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
  Held<T> read;   ///< The parts of a diagonal element that count.
  bool is_hermitian;

  static RIDGE_INLINE Signs of(const Sweep<T>& sweep) {
    const auto kept = splat<Vec<T>>(1);
    const auto flipped = alternate<Vec<T>>(1, -1);
    const bool is_hermitian = sweep.conjugate_down != sweep.conjugate_across;
    return {sweep.conjugate_down ? flipped : kept, sweep.conjugate_across ? flipped : kept,
            is_hermitian ? held<T>(~kImaginaryLanes) : held<T>(~Mask{0}), is_hermitian};
  }
};

/// kCount dot products, evenly spaced, from the products of columns with x and, if they are
/// complex, with its parts swapped. `signs` are as Signs::across.
template <class T, int kCount>
RIDGE_INLINE Vec<T> totals_of(Vec<T> (&dots)[kParts<T>][kCount], Vec<T> signs) {
  using V = Vec<T>;
  const auto series = [&](int s) RIDGE_LAMBDA {
    return folded<kCount, kParts<T>, kCountOf<V> / 2>(dots[s]);
  };
  if constexpr (kComplex<T>) {
    return sums_of_pairs<1>(series(0) * (signs * alternate<V>(1, -1)), series(1) * signs);
  } else {
    return series(0);
  }
}

template <int kSpacing, int kSize>
constexpr int spaced_lane(int lane) {
  return lane / kSize * kSize * kSpacing + lane % kSize;
}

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
      const Real<T> imaginary = signs.is_hermitian ? 0 : diagonal.imag();
      dots[2 * k] = V{diagonal.real() * factor.real(), imaginary * factor.imag()};
      dots[2 * k + 1] = V{diagonal.real() * factor.imag(), imaginary * factor.real()};
    } else {
      dots[k] = V{diagonal * factor};
    }
  }

  /// Takes in the vector at row i. each(use) calls use(k, place) for the columns that reach into
  /// it, where `place` says which lanes they hold; `rows` covers all of those, and
  /// is what may be read of x. kInside is as for load_only.
  template <bool kInside = false, class Rows, class Each>
  RIDGE_INLINE void step(Index i, Rows rows, const Each& each) {
    // Even and odd columns have chains of their own, as one would leave the processor waiting.
    V straight[2] = {kDown ? load(sums + i) : V{}, V{}};
    V crossed[2] = {V{}, V{}};
    const V xs = kAcross ? load_or_zero(x + i, held<T>(rows)) : V{};
    each([&]<class Place>(int k, Place place) RIDGE_LAMBDA {
      auto lanes = held<T>(held_lanes(place));
      constexpr bool kOnce = kPass == Pass::both && kIsDiagonal<Place>;
      V a = load_only<kInside>(columns[k] + i, lanes);
      if constexpr (kPass == Pass::both || kComplex<T>) a = in_register(a);
      if constexpr (kOnce && kComplex<T>) a = only(signs.read | held<T>(place.off), a);
      const int s = k * kParts<T>;
      if constexpr (kAcross) dots[s] = add_product(dots[s], a, xs, lanes);
      if constexpr (kAcross && kComplex<T>)
        dots[s + 1] = add_product(dots[s + 1], a, swapped(xs), lanes);
      if constexpr (kOnce) lanes = held<T>(place.off);
      if constexpr (kOnce && !kMasksAreFree) a = only(lanes, a);
      if constexpr (kDown)
        straight[k % kChains] = add_product(straight[k % kChains], a, factors[s], lanes);
      if constexpr (kDown && kComplex<T>)
        crossed[k % kChains] = add_product(crossed[k % kChains], a, factors[s + 1], lanes);
    });
    if constexpr (kDown) {
      V sum = kChains == 2 ? straight[0] + straight[1] : straight[0];
      if constexpr (kComplex<T>)
        sum += swapped(kChains == 2 ? crossed[0] + crossed[1] : crossed[0]);
      store(sums + i, sum);
    }
  }

  /// Writes all kCols dot products, from the last if kReversed.
  template <bool kReversed = false>
  RIDGE_INLINE void finish(void* out) {
    constexpr int kAtOnce = std::min(kCols, kLanes<T>);
    for_each<kCols / kAtOnce>([&](int part) RIDGE_LAMBDA {
      V some[kParts<T>][kAtOnce];
      for_each<kAtOnce * kParts<T>>([&](int n) RIDGE_LAMBDA {
        const int k = part * kAtOnce + n % kAtOnce;
        some[n / kAtOnce][n % kAtOnce] =
            dots[(kReversed ? kCols - 1 - k : k) * kParts<T> + n / kAtOnce];
      });
      V totals = totals_of<T, kAtOnce>(some, signs.across);
      // Spare lanes would turn a sum of -0 into 0 at some addresses, so this does at all of them.
      if constexpr (!kMasksAreFree) totals += V{};
      store(static_cast<T*>(out) + part * kAtOnce,
            shuffle<spaced_lane<kLanes<T> / kAtOnce, kParts<T>>>(
                totals, totals, std::make_integer_sequence<int, kAtOnce * kParts<T>>()));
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
