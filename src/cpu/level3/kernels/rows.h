// Level 3: rows that do not fill their last vector. Each row of a result is computed by itself, so
// a lane may repeat another's row, and give it the same bits again. That leaves no lane spare, and
// needs no mask. AVX2's cost a blend at best, and 20 cycles for a load on Zen 1.
#pragma once

#include "cpu/simd/simd.h"

RIDGE_BEGIN_KERNELS

/// In place of a Mask: a whole vector, which starts this many rows early.
struct Early {
  Index rows;
};

template <class T>
RIDGE_INLINE Vec<T> load(const T* address, Early early) {
  return load(address - early.rows);
}
template <class T>
RIDGE_INLINE void store_run(T* address, Vec<T> v, Early early) {
  store(address - early.rows, v);
}

/// In place of a Mask: the first and the last kSize bytes of fewer than twice as many.
template <int kSize>
struct Ends {
  Index last;  ///< The row at which those start.
};

template <class T, int kSize>
RIDGE_INLINE Vec<T> load(const T* address, [[maybe_unused]] Ends<kSize> ends) {
  if constexpr (kSize == sizeof(T)) {
    return load_repeated<kSize>(address);
  } else if constexpr (kSize == 16) {
    return load_halves(address, address + ends.last);
  } else {
    auto pairs = as<Vec<double>>(load_repeated<8>(address));
    auto others = as<Vec<double>>(load_repeated<8>(address + ends.last));
    exchange<1>(pairs, others);
    return as<Vec<T>>(pairs);
  }
}
template <class T, int kSize>
RIDGE_INLINE void store_run(T* address, Vec<T> v, [[maybe_unused]] Ends<kSize> ends) {
  if constexpr (kSize == 16 && sizeof(T) < 16) {
    store_halves(address, address + ends.last, v);
  } else if constexpr (kSize == 16) {
    store(address, __builtin_shufflevector(v, v, 0, 1));
  } else {
    const auto pieces = as<Vec<RealOfSize<kSize>>>(v);
    store(address, pieces[0]);
    if constexpr (kSize > sizeof(T)) store(address + ends.last, pieces[1]);
  }
}

/// In place of a Mask: one element, in a Piece.
struct Single {};

template <class T>
RIDGE_INLINE Piece<T> load(const T* address, Single) {
  return load_piece<sizeof(T)>(address);
}
template <class T>
RIDGE_INLINE void store_run(T* address, Piece<T> v, Single) {
  store_piece<sizeof(T)>(address, v);
}

/// Calls use(rows), with what suits `load` and `store_run` for from 1 to kLanes<T> rows.
template <class T>
RIDGE_INLINE void with_rows(Index count, const auto& use) {
  if constexpr (kVectorBytes > 32) {
    use(first<T>(count));
  } else {
    if (count == kLanes<T>) return use(Whole{});
    if constexpr (kVectorBytes > 16) {
      if (sizeof(T) == 16 || count * kBytes<T> >= 16) return use(Ends<16>{count - 16 / kBytes<T>});
    }
    if constexpr (sizeof(T) <= 8) {
      if (sizeof(T) == 8 || count > 1) return use(Ends<8>{count - 8 / kBytes<T>});
    }
    if constexpr (sizeof(T) == 4) use(Ends<4>{0});
  }
}

RIDGE_END_KERNELS
