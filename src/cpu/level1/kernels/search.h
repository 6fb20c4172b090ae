// Level 1: finds the first element with the largest or the smallest magnitude.
#pragma once

#include "cpu/level1/kernels.h"
#include "cpu/simd/simd.h"
#include "cpu/simd/unroll.h"

RIDGE_BEGIN_KERNELS

// Finds the greatest key, and only then its place.
template <class T, bool kLargest>
struct Search {
  using V = Vec<T>;
  static constexpr Index kStep = kLanes<T>;
  static constexpr Real<T> kLowest = -std::numeric_limits<Real<T>>::infinity();

  template <class Parts>
  RIDGE_INLINE static Parts signed_size(Parts parts) {
    return kLargest ? absolute(parts) : -absolute(parts);
  }
  template <class Parts>
  RIDGE_INLINE static Parts keys(Parts parts) {
    parts = signed_size(parts);
    return kComplex<T> ? parts + swapped(parts) : parts;
  }

  template <class Parts>
  RIDGE_INLINE static V greatest_lane(Parts v) {
    if constexpr (sizeof v > 16) {
      return greatest_lane(greater(half_of<0>(v), half_of<1>(v)));
    } else if constexpr (v = greater(swapped(v), v); kCountOf<Parts> == 2) {
      return splat<V>(v[0]);
    } else {
      return splat<V>(greater(swapped<2>(v), v)[0]);
    }
  }

  // Picks one part from the elements of two vectors, within each 16 bytes, which is the cheap way.
  template <int kPart>
  static constexpr int part_lane(int lane) {
    constexpr int kRun = 16 / sizeof(Real<T>);
    const int place = 2 * (lane % kRun);
    return lane / kRun * kRun + place % kRun + kPart + place / kRun * kCountOf<V>;
  }

  // Takes two vectors. Complex ones share an addition and a comparison.
  RIDGE_INLINE static void take(const T* x, V (&best)[2]) {
    const V a = signed_size(load(x));
    const V b = signed_size(load(x + kStep));
    if constexpr (kComplex<T>) {
      const V sizes =
          shuffle<part_lane<0>>(a, b, kEachLane<V>) + shuffle<part_lane<1>>(a, b, kEachLane<V>);
      best[0] = greater(sizes, best[0]);
    } else {
      best[0] = greater(a, best[0]);
      best[1] = greater(b, best[1]);
    }
  }

  // Looks from element i on. The last vector overlaps the one before.
  RIDGE_INLINE static Extreme locate(V best, Index i, Index n, const T* x) {
    Mask found = 0;
    for (; i < n - kStep; i += kStep) {
      found = equal_lanes(keys(load(x + i)), best);
      if (found != 0) return {best[0], i + std::countr_zero(found) / kParts<T>};
    }
    found = equal_lanes(keys(load(x + n - kStep)), best);
    return {best[0], found == 0 ? 0 : n - kStep + std::countr_zero(found) / kParts<T>};
  }

  // Keeps the greatest keys of each stretch, so that only one is read twice. Stretches go four at a
  // time, which keeps more lines in flight. They are aligned and of one length, so some overlap.
  __attribute__((noinline)) static Extreme in_stretches(Index n, const T* x) {
    constexpr Index kPlaces = 4;
    constexpr Index kMostRounds = 8;
    const Index head = -misalignment(x, kVectorBytes) & (kStep - 1);
    const Index whole = (n - head) / kStep * kStep;
    const Index rounds = std::min(kMostRounds, ceil_div(whole, kPlaces * 48 * kStep));
    const Index length = ceil_div(whole, kPlaces * rounds * 2 * kStep) * 2 * kStep;
    const auto start = [=](Index stretch) RIDGE_LAMBDA {
      return head + std::min(stretch * length, whole - length);
    };

    const V at_head = greater(keys(load(x)), splat<V>(kLowest));
    V top = greater(keys(load(x + n - kStep)), at_head);
    V tops[kPlaces * kMostRounds];
    for (Index round = 0; round < rounds; ++round) {
      const T* places[kPlaces];
      V best[kPlaces][2];
      RIDGE_UNROLL
      for (Index p = 0; p < kPlaces; ++p) {
        places[p] = x + start(p * rounds + round);
        best[p][0] = best[p][1] = splat<V>(kLowest);
      }
      for (Index i = 0; i < length; i += 2 * kStep) {
        RIDGE_UNROLL
        for (Index p = 0; p < kPlaces; ++p) take(places[p] + i, best[p]);
      }
      RIDGE_UNROLL
      for (Index p = 0; p < kPlaces; ++p) {
        tops[p * rounds + round] = greater(best[p][0], best[p][1]);
        top = greater(tops[p * rounds + round], top);
      }
    }
    top = greatest_lane(top);
    if (equal_lanes(at_head, top) != 0) return locate(top, 0, n, x);
    Index stretch = 0;
    while (stretch < kPlaces * rounds && equal_lanes(tops[stretch], top) == 0) ++stretch;
    return locate(top, stretch < kPlaces * rounds ? start(stretch) : n, n, x);
  }

  RIDGE_INLINE static Real<T> key_of(const T* x) { return keys(load_piece<sizeof(T)>(x))[0]; }

  // The better of `found` and elements i to `end`.
  RIDGE_INLINE static Extreme singly(Extreme found, Index i, Index end, const T* x, Index step) {
    auto best = static_cast<Real<T>>(found.key);
    for (; i < end; ++i) {
      if (const Real<T> key = key_of(x + i * step); key > best) [[unlikely]] {
        asm volatile("");  // Keeps the branch, without which each step would wait for the last.
        best = key;
        found.index = i;
      }
    }
    return {best, found.index};
  }

  // For many strided elements. Only the best group is read twice.
  __attribute__((noinline)) static Extreme in_groups(Index n, const T* x, Index step) {
    constexpr int kGroup = 8;
    Real<T> best = kLowest;
    Index group = 0;
    Index i = 0;
    for (const T* at = x; i <= n - kGroup; i += kGroup) {
      Real<T> top = kLowest;
      for_each<kGroup>([&](int) RIDGE_LAMBDA {
        top = std::max(top, key_of(at));  // Passes over a NaN, as `greater` does.
        at += step;
      });
      group = top > best ? i : group;
      best = std::max(best, top);
    }
    return singly(singly({kLowest, 0}, group, group + kGroup, x, step), i, n, x, step);
  }

  // So few do not repay comparing lanes (first Zen), and a branch would often be mispredicted.
  static constexpr Index kFewKeys = 7;
  RIDGE_INLINE static Extreme among_few(Index n, const T* x, Index step) {
    Real<T> best = kLowest;
    Index index = 0, i = 0;
    do {
      const Real<T> key = key_of(x);
      index = key > best ? i : index;
      asm("" : "+r"(index));
      best = std::max(best, key);
      x += step;
    } while (++i < n);
    return {best, index};
  }

  RIDGE_INLINE static Extreme find(Index n, const T* x, Index step) {
    if (n <= kFewKeys) return among_few(n, x, step);
    if (step != 1) [[unlikely]] {
      return n < 100 ? singly({kLowest, 0}, 0, n, x, step) : in_groups(n, x, step);
    }
    const V lowest = splat<V>(kLowest);
    if (n < kStep) {
      const V own = select(first<T>(n), keys(load_or_zero(x, first<T>(n))), lowest);
      const V top = greatest_lane(greater(own, lowest));
      const Mask found = equal_lanes(own, top) & first<T>(n);
      return {top[0], found == 0 ? 0 : std::countr_zero(found) / kParts<T>};
    }
    if (n > 40 * kStep) return in_stretches(n, x);
    V best[2] = {greater(keys(load(x + n - kStep)), lowest), lowest};
    Index i = 0;
    for (; i <= n - 2 * kStep; i += 2 * kStep) take(x + i, best);
    if (i < n - kStep) best[1] = greater(keys(load(x + i)), best[1]);
    return locate(greatest_lane(greater(best[0], best[1])), 0, n, x);
  }
};

RIDGE_END_KERNELS
