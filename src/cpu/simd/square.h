// A square of elements, one vector on a side, in registers.
#pragma once

#include "cpu/simd/simd.h"

RIDGE_BEGIN_KERNELS

template <class T>
struct Square {
  static constexpr int kSide = kLanes<T>;
  Vec<T> lines[kSide];

  RIDGE_INLINE void read(const T* from, Index step) {
    RIDGE_UNROLL
    for (int k = 0; k < kSide; ++k, from = stepped(from, step)) lines[k] = load(from);
  }
  // The first `count` lines, each under mask_of(k). All else is zero.
  template <class MaskOf>
  RIDGE_INLINE void read(const T* from, Index step, Index count, const MaskOf& mask_of) {
    RIDGE_UNROLL
    for (int k = 0; k < kSide; ++k, from = stepped(from, step)) {
      lines[k] = k < count ? load_or_zero(from, mask_of(k)) : Vec<T>{};
    }
  }
  template <class M>
  RIDGE_INLINE void write(T* to, Index step, Index count, M mask) const {
    RIDGE_UNROLL
    for (int k = 0; k < kSide; ++k, to = stepped(to, step)) {
      if (k < count) store_run(to, lines[k], mask);
    }
  }
  RIDGE_INLINE void write_rows(T* to, Index step, Index count, Index rows) const {
    rows == kSide && !kMasksAreFree ? write(to, step, count, Whole{})
                                    : write(to, step, count, first<T>(rows));
  }
  // As read and flip. Shuffles across a vector's halves are the slow ones, so loads do that part.
  RIDGE_INLINE void read_flipped(const T* from, Index step, bool conjugate) {
    if constexpr (kVectorBytes == 32) {
      constexpr int kHalf = kSide / 2;
      const T* later = from + kHalf * step;
      RIDGE_UNROLL
      for (int k = 0; k < kHalf; ++k, from = stepped(from, step), later = stepped(later, step)) {
        lines[k] = load_halves(from, later);
        lines[k + kHalf] = load_halves(from + kHalf, later + kHalf);
      }
      flip<kHalf / 2>(conjugate);
    } else {
      read(from, step);
      flip(conjugate);
    }
  }
  template <int kDistance = kSide / 2>
  RIDGE_INLINE void flip(bool conjugate) {
    transpose<T, kDistance>(lines);
    if (kComplex<T> && conjugate) {
      // By the sign bits: a product would raise a flag on what a Hermitian diagonal may hold.
      using Bits = BitsOf<Vec<T>>;
      const auto signs = as<Bits>(alternate<Vec<T>>(0.0, -0.0));
      RIDGE_UNROLL
      for (int k = 0; k < kSide; ++k) lines[k] = as<Vec<T>>(as<Bits>(lines[k]) ^ signs);
    }
  }
};

RIDGE_END_KERNELS
