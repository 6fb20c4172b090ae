// Level 3: products so small that an entry at a time is done sooner than a tile is set up.
#pragma once

#include "cpu/level3/kernels/epilogue.h"
#include "cpu/level3/kernels/sums.h"

RIDGE_BEGIN_KERNELS

// Element (i, j) of any operand, but for its conjugation.
template <class T>
RIDGE_INLINE T element_of(const Operand<T>& x, Index i, Index j) {
  const bool is_stored = x.is_general() || (x.uplo == Uplo::upper ? i <= j : i >= j);
  const T value = is_stored ? *x.at(i, j) : *x.at(j, i);
  if (!x.is_hermitian()) return value;
  return i == j ? T{std::real(value)} : conjugate_if(!is_stored, value);
}

template <class T, bool kGeneral, bool kMirrored>
RIDGE_INLINE void multiply_each(const Product<T>& p) {
  using V = Piece<T>;
  const auto sum_for = [&](Index i, Index j) RIDGE_LAMBDA {
    Sums<T, 1, 1, V> sums;
    sums.clear();
    const T* a = p.a.at(i, 0);
    const T* b = p.b.at(0, j);
    Index k = 0;
    do {
      if constexpr (kGeneral) {
        sums.add(0, {load(a, Single{})}, b);
        a += p.a.col_step, b += p.b.row_step;
      } else {
        const T left = element_of(p.a, i, k), right = element_of(p.b, k, j);
        sums.add(0,
                 {alternate<V>(std::real(left), kComplex<T> ? std::imag(left) : std::real(left))},
                 &right);
      }
    } while (++k != p.depth);
    sums.combine(p.a.conjugated, p.b.conjugated);
    return sums.columns[0][0];
  };
  const auto epilogue = Epilogue<T, V>::of(p.alpha.value, p.beta.value);
  for (Index j = 0; j < p.c.cols; ++j) {
    T* const column = p.c.base + j * p.c.step;
    const Index end = std::min(p.c.rows, j + p.c.below + 1);
    for (Index i = std::max<Index>(j - p.c.above, 0); i < end; ++i) {
      V sum = sum_for(i, j);
      V other{};
      if constexpr (kMirrored) other = epilogue.alpha.times(i == j ? sum : sum_for(j, i));
      epilogue.choose([&](const auto& result)
                          RIDGE_LAMBDA { sum = result(sum, column + i, Single{}); });
      if constexpr (kMirrored)
        sum += kComplex<T> && p.hermitian ? other * alternate<V>(1, -1) : other;
      store_piece<sizeof(T)>(column + i, sum);
    }
  }
}

template <class T>
void multiply_elements(const Product<T>& p) {
  if (p.mirrored) return multiply_each<T, true, true>(p);
  p.a.is_general() && p.b.is_general() ? multiply_each<T, true, false>(p)
                                       : multiply_each<T, false, false>(p);
}

RIDGE_END_KERNELS
