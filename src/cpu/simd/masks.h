// Masks in the form that the instruction set applies at the least cost: bits, or else a vector.
#pragma once

#include "cpu/simd/simd.h"

RIDGE_BEGIN_KERNELS

template <class T, bool kIsBits = kMasksAreFree>
struct HeldOf {
  using Type = Mask;
};
template <class T>
struct HeldOf<T, false> {
  using Type = BitsOf<Vec<T>>;
};
/// The lanes of a vector that hold elements.
template <class T>
using Held = typename HeldOf<T>::Type;

/// From a Mask; Whole and a Held stay as they are.
template <class T, class M>
RIDGE_INLINE auto held(M mask) {
  if constexpr (std::same_as<M, Mask> && !kMasksAreFree) {
    return spread<Vec<T>>(mask, kEachLane<Vec<T>>);
  } else {
    return mask;
  }
}

/// Zero in the other lanes.
template <class V, class M>
RIDGE_INLINE V only(M lanes, V v) {
  if constexpr (std::same_as<M, Whole>) {
    return v;
  } else if constexpr (std::same_as<M, Mask>) {
    return select(lanes, v, V{});
  } else {
    return as<V>(as<M>(v) & lanes);
  }
}

/// Whether to load a whole vector, where that is safe, and clear the lanes that are off. A masked
/// load takes ten cycles on the first Zen, and goes by single lanes without AVX2.
constexpr bool kReadsInside = kVectorBytes < 64;

/// Zero in the other lanes. With kInside, the whole vector lies inside the operand.
template <bool kInside, class T, class M>
RIDGE_INLINE Vec<T> load_only(const T* address, M lanes) {
  if constexpr (kInside && kReadsInside) {
    return only(held<T>(lanes), load(address));
  } else {
    return load_or_zero(address, lanes);
  }
}

/// Calls visit(std::bool_constant) with `is_inside`, where that makes a difference.
template <class Visit>
RIDGE_INLINE void with_inside(bool is_inside, const Visit& visit) {
  if constexpr (kReadsInside) {
    if (is_inside) [[likely]] {
      return visit(std::true_type());
    }
  }
  visit(std::false_type());
}

/// Whether the gaps between columns of this height count as inside: they cannot hide a whole page.
template <class T>
RIDGE_INLINE bool is_snug(const Columns<const T>& a, Index height) {
  return a.curve != 0 || (a.step - height) * kBytes<T> < 2048;
}

/// c + a b in these lanes, where a is zero in the others. Those keep c, though -0 may become 0.
template <class V, class M>
RIDGE_INLINE V add_product(V c, V a, V b, M lanes) {
  if constexpr (kMasksAreFree) return mul_add(a, b, c, lanes);
  return mul_add(a, only(lanes, b), c);
}

/// The lanes of `height` elements from lane `top`, which is kLeast to kMost. Looking them up takes
/// one load, and those for neighbouring tops lie side by side.
template <class T, Index kLeast, Index kMost>
struct Run {
  using Lane = LaneOf<BitsOf<Vec<T>>>;
  static constexpr Index kTops = kMost - kLeast + 1;

  std::conditional_t<kMasksAreFree, std::uint16_t, Lane>
      entries[kMasksAreFree ? kTops : (kTops - 1 + kLanes<T>)*kParts<T>] = {};

  constexpr explicit Run(Index height = 0) {
    for (Index i = 0; i < std::ssize(entries); ++i) {
      if constexpr (kMasksAreFree) {
        for (Index lane = 0; lane < kCountOf<Vec<T>>; ++lane) {
          entries[i] |= Range{0, height}.holds(lane / kParts<T> - kLeast - i) << lane;
        }
      } else {
        entries[i] = Range{0, height}.holds(i / kParts<T> - kMost) ? -1 : 0;
      }
    }
  }

  RIDGE_INLINE Held<T> from(Index top) const {
    if constexpr (kMasksAreFree) {
      return (entries - kLeast)[top];
    } else {
      return load_as<Held<T>>(entries + kMost * kParts<T> - top * kParts<T>);
    }
  }
};

RIDGE_END_KERNELS
