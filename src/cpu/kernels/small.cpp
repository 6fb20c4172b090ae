// Level 2 on a matrix of a few vectors a side, where sweep.cpp would spend more on setting up its
// groups than on arithmetic. This goes by squares one vector on a side, with one pointer that
// walks along the columns. It pays only where masks are free.
#include "cpu/kernels/simd.h"

RIDGE_BEGIN_KERNELS

// Beyond this sweep.cpp wins on Skylake, as its groups keep their factors in registers.
template <class T>
[[maybe_unused]] constexpr int kMostVectors = 4 * kParts<T>;

// The rows that each column of a square holds. Column k's are first + k up to end + k.
template <class T>
struct SquareMasks {
  Mask masks[kLanes<T>];

  RIDGE_INLINE void set(Index first_row, Index end_row, Index rows, Index cols) {
    using Counts = Lanes<std::int32_t, kLanes<T>>;
    Counts k;
    RIDGE_UNROLL
    for (int lane = 0; lane < kLanes<T>; ++lane) k[lane] = lane;
    const auto before = [&](Index row) RIDGE_LAMBDA {
      Counts count = k + static_cast<std::int32_t>(row);
      const auto most = splat<Counts>(static_cast<std::int32_t>(rows));
      count = count > 0 ? count : 0;
      count = count < most ? count : most;
      return splat<Counts>(1) << count * kParts<T>;
    };
    const Counts bits = before(end_row) - before(first_row);
    store(masks, k < static_cast<std::int32_t>(cols) ? bits : 0);
    asm("" : "+m"(masks));  // Loading a mask is cheaper than extracting it.
  }
  RIDGE_INLINE Mask operator[](int k) const { return masks[k]; }
};

// Calls visit(i, rows, held, off_diagonal) for the squares in the columns from j.
template <class T, bool kSymmetric, class Visit>
RIDGE_INLINE void for_each_square(const Band& a, Index j, const Visit& visit) {
  constexpr Index kSide = kLanes<T>;
  const Index cols = std::min(kSide, a.cols - j);
  const Index end = std::min(a.rows, j + cols + a.below);
  for (Index i = std::max<Index>(0, j - a.above) & -kSide; i < end; i += kSide) {
    const Index top = j - a.above - i;
    const Index bottom = j + a.below + 1 - i;
    const Index rows = std::min(kSide, a.rows - i);
    if (top + kSide - 1 + kSymmetric <= 0 && bottom - kSymmetric >= kSide &&
        rows + cols == 2 * kSide) {
      constexpr std::array<Whole, kSide> kAll;
      visit(i, Whole{}, kAll, kAll);
      continue;
    }
    SquareMasks<T> held;
    held.set(top, bottom, rows, cols);
    if constexpr (kSymmetric) {
      SquareMasks<T> off_diagonal;
      off_diagonal.set(top + (a.above == 0), bottom - (a.above != 0), rows, cols);
      visit(i, first<T>(rows), held, off_diagonal);
    } else {
      visit(i, first<T>(rows), held, held);
    }
  }
}

// Calls visit(k, address) for row i of the square's columns.
template <class T, class Visit>
RIDGE_INLINE void walk(T* at, Index step, Index curve, const Visit& visit) {
  RIDGE_UNROLL
  for (int k = 0; k < kLanes<T>; ++k, at += step, step += curve) {
    asm("" : "+r"(at), "+r"(step));  // Or the compiler keeps every column's offset, on the stack.
    visit(k, at);
  }
}

// A vector in memory, from which its lanes are broadcast.
template <class T>
struct Factors {
  alignas(kVectorBytes) Real<T> parts[kCountOf<Vec<T>>];

  RIDGE_INLINE void set(Vec<T> v) { store(parts, v); }
  RIDGE_INLINE void reload() { asm("" : "+m"(parts)); }
  RIDGE_INLINE Vec<T> operator[](int lane) const { return splat<Vec<T>>(parts[lane]); }
};

template <class T>
RIDGE_INLINE Mask from_to_end(Index i, Index n) {
  return first<T>(std::min<Index>(n - i, kLanes<T>));
}

template <class T, Pass kPass>
void multiply_squares(const Sweep<T>& sweep, T alpha, const T* x, T beta, T* y) {
  using V = Vec<T>;
  constexpr Index kSide = kLanes<T>;
  constexpr bool kDown = kPass != Pass::across;
  constexpr bool kAcross = kPass != Pass::down;
  const Columns<const T>& a = sweep.a;
  const Index outputs = kDown ? a.rows : a.cols;
  const Real<T> down_sign = sweep.conjugate_down ? -1 : 1;
  const Real<T> across_sign = sweep.conjugate_across ? -1 : 1;
  const Mask unread = down_sign != across_sign ? kImaginaryLanes : 0;
  alignas(kVectorBytes) T sums[kMostVectors<T> * kSide];
  for (Index i = 0; kDown && i < outputs; i += kSide) store(sums + i, in_register(V{}));

  for (Index j = 0; j < a.cols; j += kSide) {
    Factors<T> factors;
    if constexpr (kDown) factors.set(load_or_zero(x + j, from_to_end<T>(j, a.cols)));
    V dots[kCountOf<V>];
    RIDGE_UNROLL
    for (V& dot : dots) dot = V{};
    const T* column = a.column(j);
    const auto visit = [&]<class M>(Index i, M rows, const auto& held,
                                    const auto& off_diagonal) RIDGE_LAMBDA {
      if constexpr (kDown) factors.reload();
      V chains[2] = {};
      const V xs = kAcross ? load_for_masked(x + i, rows) : V{};
      walk(column + i, a.step_after(j), a.curve, [&](int k, const T* at) RIDGE_LAMBDA {
        V v = load_for_masked(at, held[k]);
        if constexpr (kPass == Pass::both || kComplex<T>) v = in_register(v);
        if constexpr (kPass == Pass::both && kComplex<T> && std::same_as<M, Mask>) {
          v = select(unread & ~off_diagonal[k], V{}, v);
        }
        RIDGE_UNROLL
        for (int s = k * kParts<T>; s < (k + 1) * kParts<T>; ++s) {
          if (kAcross)
            dots[s] = mul_add(v, kComplex<T> && s % 2 == 1 ? swapped(xs) : xs, dots[s], held[k]);
          if (kDown) chains[s % 2] = mul_add(v, factors[s], chains[s % 2], off_diagonal[k]);
        }
      });
      if constexpr (kDown && kComplex<T>) {
        chains[0] *= alternate<V>(1, down_sign);
        chains[1] = swapped(chains[1]) * alternate<V>(-down_sign, 1);
      }
      if constexpr (kDown) store(sums + i, load(sums + i) + (chains[0] + chains[1]));
    };
    for_each_square<T, kPass == Pass::both>(a, j, visit);
    if constexpr (kAcross) {
      RIDGE_UNROLL
      for (int s = 0; kComplex<T> && s < kCountOf<V>; ++s) {
        dots[s] *= alternate<V>(1, s % 2 == 0 ? -across_sign : across_sign);
      }
      const V totals = sum_each<kCountOf<V>>(dots);
      store(sums + j, kDown ? load(sums + j) + totals : totals);
    }
  }

  // As `combine`: real factors leave the parts apart.
  const auto scaled = [](T factor, V v) RIDGE_LAMBDA {
    return std::imag(factor) == 0 ? v * std::real(factor) : Multiplier<T>::of(factor).times(v);
  };
  for (Index i = 0; i < outputs; i += kSide) {
    const auto finish = [&](auto mask) RIDGE_LAMBDA {
      const V sum = scaled(alpha, load(sums + i, mask));
      store(y + i, beta == T{0} ? sum : sum + scaled(beta, load(y + i, mask)), mask);
    };
    i + kSide <= outputs ? finish(Whole{}) : finish(first<T>(outputs - i));
  }
}

template <class T>
void update_squares(const Columns<T>& a, const Term<T>& term) {
  using V = Vec<T>;
  const auto alpha = Multiplier<T>::of(term.alpha, term.y.conjugated);
  const T* x = term.x.first;
  for (Index j = 0; j < a.cols; j += kLanes<T>) {
    Factors<T> factors;
    factors.set(alpha.times(load(term.y.first + j, from_to_end<T>(j, a.cols))));
    T* column = a.column(j);
    const auto visit = [&](Index i, auto rows, const auto& held, const auto&) RIDGE_LAMBDA {
      factors.reload();
      const V xs = load(x + i, rows);
      const V turned = kComplex<T> ? swapped(xs) * alternate<V>(-1, 1) : xs;
      const Index step = a.step_after(j);
      const Index curve = a.curve;
      // Loads go first: one that overlaps a masked store, as packed columns do, would wait for it.
      V values[kLanes<T>];
      walk(column + i, step, curve, [&](int k, T* at) RIDGE_LAMBDA {
        values[k] = mul_add(xs, factors[k * kParts<T>], load_for_masked(at, held[k]), held[k]);
        if (kComplex<T>) values[k] = mul_add(turned, factors[2 * k + 1], values[k], held[k]);
      });
      walk(column + i, step, curve,
           [&](int k, T* at) RIDGE_LAMBDA { store(at, values[k], held[k]); });
    };
    for_each_square<T, false>(a, j, visit);
  }
}

template <class T>
constexpr SmallKernels<T> make_table() {
  if constexpr (kIsa != Isa::avx512) {
    return {};
  } else {
    return {kMostVectors<T> * kLanes<T>,
            {multiply_squares<T, Pass::down>, multiply_squares<T, Pass::across>,
             multiply_squares<T, Pass::both>},
            update_squares<T>};
  }
}
template <class T>
constexpr SmallKernels<T> kTable = make_table<T>();

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
