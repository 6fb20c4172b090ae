// From a product's sums to y, in the kernels that go all the way.
#pragma once

#include "cpu/level2/kernels/group.h"

RIDGE_BEGIN_KERNELS

/// sums[v] = alpha sums[v] + beta old(v). As in `combine`, real factors leave the parts apart.
template <class T, int kCount, class Old>
RIDGE_INLINE void finish(Vec<T> (&sums)[kCount], T alpha, T beta, const Old& old) {
  const auto with = [](T factor, const auto& use) RIDGE_LAMBDA {
    const auto each = [&](auto by) RIDGE_LAMBDA {
      for_each<kCount>([&](int v) RIDGE_LAMBDA { use(v, by); });
    };
    if (kComplex<T> && std::imag(factor) != 0) return each(Multiplier<T>::of(factor));
    each(Multiplier<Real<T>>::of(std::real(factor)));
  };
  with(alpha, [&](int v, auto by) RIDGE_LAMBDA { sums[v] = by.times(sums[v]); });
  if (beta != T{0}) with(beta, [&](int v, auto by) RIDGE_LAMBDA { sums[v] += by.times(old(v)); });
}

/// y = alpha sum + beta y.
template <class T, class M>
RIDGE_INLINE void finish(Vec<T> sum, T alpha, T beta, T* y, M rows) {
  Vec<T> one[] = {sum};
  if constexpr (std::same_as<M, Mask>) one[0] = select(rows, sum, blank<Vec<T>>());
  finish(one, alpha, beta, [&](int) RIDGE_LAMBDA { return load(y, rows); });
  store_run(y, one[0], rows);
}

// A load that spans two recent stores would wait for both to reach the cache.
template <int kStored, class T>
RIDGE_INLINE Vec<T> load_as_stored(const T* address) {
  if constexpr (kStored >= kLanes<T>) {
    return load(address);
  } else {
    static_assert(2 * kStored == kLanes<T>);
    using Half = Lanes<Real<T>, kStored * kParts<T>>;
    return shuffle<lane_from<0>>(in_register(load_as<Half>(address)),
                                 load_as<Half>(address + kStored), kEachLane<Vec<T>>);
  }
}

/// A MultiplySmall from a MultiplyShare, with the sums on the stack. The vectors are that kernel's
/// own: from the last row if the matrix is a lower triangle, and otherwise from the first. It
/// stores kCols dots at a time.
template <class T, Pass kPass, Shape kShape, int kCols, MultiplyShare<T> kMultiply>
void multiply_small(const Sweep<T>& sweep, const T& alpha, const T* x, const T& beta, T* y) {
  using V = Vec<T>;
  constexpr Index kStep = kLanes<T>;
  constexpr bool kLower = kShape == Shape::lower;
  constexpr Index kRoom = kLongestSmallBytes + 2 * kMargin<T> * kBytes<T>;
  // An array of complex numbers would be cleared, slowly.
  alignas(kLineBytes) std::byte rooms[2][kRoom];
  const Index count = kPass == Pass::across ? sweep.a.cols : sweep.a.rows;
  const Index rest = count & (kStep - 1);
  const Index start = kMargin<T> - (kLower ? rest : 0);
  T* const sums = reinterpret_cast<T*>(rooms[0]) + start;
  T* const dots = reinterpret_cast<T*>(rooms[1]) + start;
  const Index partial = kLower ? rest - kStep : count - rest;
  if constexpr (kPass == Pass::both) store(dots + partial, V{});
  // A band may leave rows out.
  if (kPass == Pass::down && kShape == Shape::band) clear(sums, {0, count});
  kMultiply(sweep, {0, sweep.a.cols}, x, sums, dots);

  const auto take = [&, by = alpha, plus = beta](Index i, auto rows) RIDGE_LAMBDA {
    V total = kPass == Pass::down ? load(sums + i) : load_as_stored<kCols>(dots + i);
    if constexpr (kPass == Pass::both) total += load(sums + i);
    finish(total, by, plus, y + i, rows);
  };
  for (Index i = kLower ? rest : 0; i + kStep <= count; i += kStep) take(i, Whole{});
  if (rest != 0) take(partial, kLower ? first<T>(kStep) & ~first<T>(kStep - rest) : first<T>(rest));
}

RIDGE_END_KERNELS
