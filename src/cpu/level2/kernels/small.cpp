// Level 2 on a matrix of a few vectors a side, where sweep.cpp would spend more on setting up its
// groups than on arithmetic. This goes by squares one vector on a side, with one pointer that
// walks along the columns. It pays only where a masked load is one instruction.
#include "cpu/level2/kernels/strips.h"

RIDGE_BEGIN_KERNELS

template <class T>
[[maybe_unused]] constexpr int kMostVectors = SmallKernels<T>::kLongestBytes / kVectorBytes;

// The rows that each column of a square holds.
template <class T>
struct SquareMasks {
  using Bits = Lanes<std::int32_t, kLanes<T>>;
  Mask masks[kLanes<T>];

  static RIDGE_INLINE Bits columns() {
    Bits k;
    RIDGE_UNROLL
    for (int lane = 0; lane < kLanes<T>; ++lane) k[lane] = lane;
    return k;
  }
  // The rows before each of these, which are 0 to kLanes.
  static RIDGE_INLINE Bits before(Bits row) { return (splat<Bits>(1) << row * kParts<T>)-1; }

  RIDGE_INLINE explicit SquareMasks(Bits bits) {
    store(masks, bits);
    asm("" : "+m"(masks));  // Loading a mask is cheaper than extracting it.
  }
  RIDGE_INLINE Mask operator[](int k) const { return masks[k]; }
};

// Off the diagonal, a column of a triangle holds what its shorter neighbour holds.
template <class T, int kShorter>
struct OffDiagonal {
  const SquareMasks<T>& held;

  RIDGE_INLINE Mask operator[](int k) const {
    return k + kShorter < 0 || k + kShorter == kLanes<T> ? 0 : held[k + kShorter];
  }
};

// In place of SquareMasks, where every column holds the same rows.
template <class M>
struct Alike {
  M rows;

  RIDGE_INLINE M operator[](int) const { return rows; }
};

// As a square's width: all of it; and all of it, with the columns evenly spaced.
template <class T>
[[maybe_unused]] constexpr std::integral_constant<Index, kLanes<T>> kWide;
template <class T>
[[maybe_unused]] constexpr std::integral_constant<int, kLanes<T>> kWideAndFlat;

// Calls visit(i, rows, width, held, off_diagonal) for the squares in the columns from j.
template <class T, bool kSymmetric, class Visit>
RIDGE_INLINE void for_each_square_of_band(const Band& a, Index j, const Visit& visit) {
  using Masks = SquareMasks<T>;
  using Bits = typename Masks::Bits;
  constexpr Index kSide = kLanes<T>;
  const Index width = std::min(kSide, a.cols - j);
  const Index end = std::min(a.rows, j + width + a.below);
  for (Index i = std::max<Index>(0, j - a.above) & -kSide; i < end; i += kSide) {
    const Index top = j - a.above - i;
    const Index bottom = j + a.below + 1 - i;
    const Index height = std::min(kSide, a.rows - i);
    const Mask rows = first<T>(height);
    if (top + width - 1 + kSymmetric <= 0 && bottom - kSymmetric >= height) {
      visit(i, rows, width, Alike<Mask>{rows}, Alike<Mask>{rows});
      continue;
    }
    const auto before = [&](Index row) RIDGE_LAMBDA {
      const auto most = splat<Bits>(static_cast<std::int32_t>(height));
      Bits count = Masks::columns() + static_cast<std::int32_t>(row);
      count = count > 0 ? count : 0;
      return Masks::before(count < most ? count : most);
    };
    const Masks held(before(bottom) - before(top));
    if constexpr (kSymmetric) {
      visit(i, rows, width, held,
            Masks(before(bottom - (a.above != 0)) - before(top + (a.above == 0))));
    } else {
      visit(i, rows, width, held, held);
    }
  }
}

// The same for a whole triangle, where there is next to nothing to work out.
template <class T, bool kSymmetric, bool kLower, class Visit>
RIDGE_INLINE void for_each_square_of_triangle(const Band& a, bool is_flat, Index j,
                                              const Visit& visit) {
  using Masks = SquareMasks<T>;
  constexpr Index kSide = kLanes<T>;
  const Index width = std::min(kSide, a.cols - j);
  const bool has_diagonal = kSymmetric || (kLower ? a.above : a.below) == 0;
  const auto diagonal = [&](auto rows, auto side) RIDGE_LAMBDA {
    const auto top = has_diagonal == kLower ? Masks::before(Masks::columns())
                                            : Masks::before(Masks::columns() + 1);
    const Masks held(kLower ? ~top & static_cast<std::int32_t>(first<T>(side)) : top);
    if constexpr (kSymmetric) {
      constexpr int kShorter = kLower ? 1 : -1;
      visit(j, rows, side, held, OffDiagonal<T, kShorter>{held});
    } else {
      visit(j, rows, side, held, held);
    }
  };
  constexpr Alike<Whole> kAll{};
  if (width < kSide) {
    diagonal(first<T>(width), width);
    for (Index i = 0; !kLower && i < j; i += kSide) visit(i, Whole{}, width, kAll, kAll);
    return;
  }
  diagonal(Whole{}, kWide<T>);
  Index i = kLower ? j + kSide : 0;
  const Index end = kLower ? a.rows & -kSide : j;
  if (is_flat) {
    for (; i != end; i += kSide) visit(i, Whole{}, kWideAndFlat<T>, kAll, kAll);
  } else {
    for (; i != end; i += kSide) visit(i, Whole{}, kWide<T>, kAll, kAll);
  }
  if (kLower && i < a.rows) {
    const Alike<Mask> part{first<T>(a.rows - i)};
    visit(i, part.rows, kWide<T>, part, part);
  }
}

template <class T, class Visit>
RIDGE_INLINE void for_each_square_of_rectangle(const Band& a, Index j, const Visit& visit) {
  const Index width = std::min<Index>(kLanes<T>, a.cols - j);
  Index i = 0;
  if (width == kLanes<T>) {
    for (const Index end = a.rows & -kLanes<T>; i != end; i += kLanes<T>) {
      visit(i, Whole{}, kWideAndFlat<T>, Alike<Whole>{}, Alike<Whole>{});
    }
  }
  for (; i < a.rows; i += kLanes<T>) {
    const Alike<Mask> part{first<T>(std::min<Index>(a.rows - i, kLanes<T>))};
    visit(i, part.rows, width, part, part);
  }
}

template <class T, Shape kShape, bool kSymmetric, class Visit>
RIDGE_INLINE void for_each_square(const Columns<const T>& a, Index j, const Visit& visit) {
  if constexpr (kShape == Shape::band) {
    for_each_square_of_band<T, kSymmetric>(a, j, visit);
  } else if constexpr (kShape == Shape::full) {
    for_each_square_of_rectangle<T>(a, j, visit);
  } else {
    for_each_square_of_triangle<T, kSymmetric, kShape == Shape::lower>(a, a.curve == 0, j, visit);
  }
}

// The top of a square's first column, and the way to the next ones.
template <class T>
struct Walker {
  const T* column;
  Index step;
  Index curve;

  RIDGE_INLINE explicit Walker(const Columns<const T>& a)
      : column(a.base), step(a.step_after(0)), curve(a.curve) {}
  RIDGE_INLINE void next_square() {
    column += kLanes<T> * step + kLanes<T> * (kLanes<T> - 1) / 2 * curve;
    step += kLanes<T> * curve;
  }
  // Calls visit(k, address) for row i of the square's columns. It stops at the last one: a load
  // whose mask is off can still take hundreds of cycles, if its page is not mapped.
  template <class Width, class Visit>
  RIDGE_INLINE void walk(Index i, Width width, const Visit& visit) const {
    const T* at = column + i;
    if constexpr (kLanes<T> >= 4 && std::same_as<const Width, decltype(kWideAndFlat<T>)>) {
      // One pointer reaches four columns, by the processor's addressing modes.
      const Index one = step * kBytes<T>;
      Index three = 3 * one;
      RIDGE_UNROLL
      for (int k = 0; k < kLanes<T>; k += 4, at += 4 * step) {
        asm("" : "+r"(at), "+r"(three));
        const auto plus = [&](Index bytes) RIDGE_LAMBDA {
          return reinterpret_cast<const T*>(reinterpret_cast<const char*>(at) + bytes);
        };
        visit(k, at);
        visit(k + 1, plus(one));
        visit(k + 2, plus(2 * one));
        visit(k + 3, plus(three));
      }
      return;
    }
    Index stride = step;
    RIDGE_UNROLL
    for (int k = 0; k < kLanes<T>; ++k, at += stride, stride += curve) {
      if (k > 0 && k >= width) break;    // NOLINT(misc-redundant-expression): not for every Width.
      asm("" : "+r"(at), "+r"(stride));  // Or the compiler keeps every offset, on the stack.
      visit(k, at);
    }
  }
};

// A vector in memory, from which its lanes are broadcast.
template <class T>
struct Factors {
  alignas(kVectorBytes) Real<T> parts[kCountOf<Vec<T>>];

  RIDGE_INLINE void set(Vec<T> v) {
    store(parts, v);
    asm("" : "+m"(parts));  // Loading a lane is cheaper than extracting it.
  }
  // Makes the compiler forget them, where it has no registers to keep them in.
  RIDGE_INLINE void reload() {
    if constexpr (3 * kRegisters < 8 * kCountOf<Vec<T>>) asm("" : "+m"(parts));
  }
  RIDGE_INLINE Vec<T> operator[](int lane) const { return splat<Vec<T>>(parts[lane]); }
};

template <class T, Pass kPass, Shape kShape>
void multiply_squares(const Sweep<T>& sweep, const T& alpha, const T* x, const T& beta, T* y) {
  using V = Vec<T>;
  constexpr Index kSide = kLanes<T>;
  constexpr bool kDown = kPass != Pass::across;
  constexpr bool kAcross = kPass != Pass::down;
  const Columns<const T>& a = sweep.a;
  const Index outputs = kDown ? a.rows : a.cols;
  const Real<T> down_sign = sweep.conjugate_down ? -1 : 1;
  const Real<T> across_sign = sweep.conjugate_across ? -1 : 1;
  const Mask unread = down_sign != across_sign ? kImaginaryLanes : 0;
  // Nothing is kept for a general matrix, so it may have any size.
  constexpr bool kAtOnce = kShape == Shape::full;
  V storage[kMostVectors<T>];  // An array of complex numbers would be cleared, slowly.
  T* sums = reinterpret_cast<T*>(storage);
  for (Index i = 0; kDown && i < outputs; i += 4 * kSide) {
    RIDGE_UNROLL
    for (int v = 0; v < 4; ++v) store(sums + i + v * kSide, in_register(V{}));
  }

  const auto finish_from = [&](Index i, V sum) RIDGE_LAMBDA {
    if (i + kSide <= outputs) return finish(sum, alpha, beta, y + i, Whole{});
    finish(sum, alpha, beta, y + i, first<T>(outputs - i));
  };

  Walker<T> columns(sweep.a);
  Index j = 0;
  do {
    Factors<T> factors;
    if constexpr (kDown) factors.set(load_or_zero(x + j, first<T>(std::min(a.cols - j, kSide))));
    V dots[kCountOf<V>];
    RIDGE_UNROLL
    for (V& dot : dots) dot = V{};
    const auto visit = [&]<class Masks>(Index i, auto rows, auto width, const Masks& held,
                                        const auto& off_diagonal) RIDGE_LAMBDA {
      if constexpr (kDown) factors.reload();
      V chains[2] = {};
      V xs[2] = {kAcross ? load_for_masked(x + i, rows) : V{}};
      if constexpr (kComplex<T>) {
        xs[1] = swapped(xs[0]) * alternate<V>(1, across_sign);
        xs[0] *= alternate<V>(1, -across_sign);
      }
      columns.walk(i, width, [&](int k, const T* at) RIDGE_LAMBDA {
        V v = load_for_masked(at, held[k]);
        if constexpr (kPass == Pass::both || kComplex<T>) v = in_register(v);
        if constexpr (kPass == Pass::both && kComplex<T> && std::same_as<Masks, SquareMasks<T>>) {
          v = select(unread & ~off_diagonal[k], V{}, v);
        }
        RIDGE_UNROLL
        for (int s = k * kParts<T>; s < (k + 1) * kParts<T>; ++s) {
          if (kAcross) dots[s] = mul_add(v, xs[s % kParts<T>], dots[s], held[k]);
          if (kDown) chains[s % 2] = mul_add(v, factors[s], chains[s % 2], off_diagonal[k]);
        }
      });
      if constexpr (kDown && kComplex<T>) {
        chains[0] *= alternate<V>(1, down_sign);
        chains[1] = swapped(chains[1]) * alternate<V>(-down_sign, 1);
      }
      if constexpr (kDown) store(sums + i, load(sums + i) + (chains[0] + chains[1]));
    };
    for_each_square<T, kShape, kPass == Pass::both>(a, j, visit);
    if constexpr (kAcross) {
      const V totals = sum_each<kCountOf<V>>(dots);
      if constexpr (kAtOnce) {
        finish_from(j, totals);
      } else {
        store(sums + j, kDown ? load(sums + j) + totals : totals);
      }
    }
    columns.next_square();
  } while ((j += kSide) < a.cols);

  for (Index i = 0; !kAtOnce && i < outputs; i += kSide) finish_from(i, load(sums + i));
}

template <class T>
void multiply_across(const Sweep<T>& sweep, const T& alpha, const T* x, const T& beta, T* y) {
  if constexpr (!kComplex<T>) {
    constexpr int kFew = 5;
    if (sweep.a.rows <= kFew) {
      return with_constant<1, kFew>(sweep.a.rows, [&](auto rows) RIDGE_LAMBDA {
        multiply_short_columns<T, rows>(sweep.a, alpha, x, beta, y);
      });
    }
    if constexpr (kLanes<T> / 2 > kFew) {
      if (sweep.a.rows <= kLanes<T> / 2 && sweep.a.cols >= kLanes<T>) {
        return multiply_column_pairs(sweep.a, alpha, x, beta, y);
      }
    }
  }
  multiply_squares<T, Pass::across, Shape::full>(sweep, alpha, x, beta, y);
}

template <class T, Shape kShape>
constexpr std::array kEachPass = {multiply_squares<T, Pass::down, kShape>,
                                  multiply_squares<T, Pass::across, kShape>,
                                  multiply_squares<T, Pass::both, kShape>};

template <class T>
constexpr SmallKernels<T> make_table() {
  if constexpr (kVectorBytes < 32) {
    return {};
  } else {
    return {{kEachPass<T, Shape::band>,
             kEachPass<T, Shape::upper>,
             kEachPass<T, Shape::lower>,
             {multiply_strips<T>, multiply_across<T>}}};
  }
}
template <class T>
constexpr SmallKernels<T> kTable = make_table<T>();

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
