// Level 2: passes over the stored columns of a matrix, several columns at a time.
#include "cpu/kernels/simd.h"

RIDGE_BEGIN_KERNELS

// Columns in a group. Each needs a register for each part of its factor and of its sum, and half
// the registers are left for the rest. Eight streams also keep the memory system busy.
template <class T, int kUses>
constexpr int kGroup = std::min(8, kRegisters / 2 / kUses) / kParts<T>;

// The rows that the columns of a group hold, within one vector.
template <class T, int kCols>
struct Edge {
  Mask rows;
  Mask band;  // Column 0's rows, counted from kCols rows before the vector.

  RIDGE_INLINE Mask operator[](int k) const { return band >> (kCols - k) * kParts<T> & rows; }
};
struct Interior {
  Whole rows;

  RIDGE_INLINE Whole operator[](int) const { return {}; }
};

// Calls visit(i, held) for each vector of rows that columns j to j + kCols reach into. Vectors lie
// on one grid for all groups, so that a group loads sums just as the last one stored them.
// The outermost `margin` diagonals always count as edge.
template <class T, int kCols, class Visit>
RIDGE_INLINE void for_each_vector(const Band& a, Index j, Index phase, int margin,
                                  const Visit& visit) {
  constexpr Index kStep = kLanes<T>;
  const Index rows = a.rows;
  const Index top = j - a.above;
  const Index bottom = j + a.below + 1;
  const Index end = std::min(rows, bottom + kCols - 1);
  const Index interior_begin = std::max<Index>(0, top + kCols - 1 + margin);
  const Index interior_last = std::min(rows, bottom - margin) - kStep;
  for (Index i = ((std::max<Index>(0, top) + phase) & -kStep) - phase; i < end; i += kStep) {
    if (i >= interior_begin) {
      for (; i <= interior_last; i += kStep) visit(i, Interior{});
      if (i >= end) break;
    }
    visit(i, Edge<T, kCols>{between<T>(-i, rows - i),
                            between<T>(top - i + kCols, bottom - i + kCols, kStep + kCols)});
  }
}

template <int kCols, class T>
RIDGE_INLINE std::array<T*, kCols> starts(const Columns<T>& a, Index j) {
  std::array<T*, kCols> columns;
  columns[0] = a.column(j);
  RIDGE_UNROLL
  for (int k = 1; k < kCols; ++k) columns[k] = columns[k - 1] + a.step_after(j + k - 1);
  return columns;
}

// Calls visit(width, j) for groups of kCols columns, and narrower ones for what is left.
template <int kCols, class Visit>
RIDGE_INLINE void for_each_group(Index j, Index end, const Visit& visit) {
  for (; j + kCols <= end; j += kCols) visit(std::integral_constant<int, kCols>(), j);
  if constexpr (kCols > 1) {
    if (j < end) for_each_group<kCols / 2>(j, end, visit);
  }
}

// Adds the products of one group to `sums`.
template <class T, Pass kPass, int kCols>
RIDGE_INLINE void multiply_group(const Sweep<T>& sweep, Index j, Index phase, Index diagonal,
                                 const T* x, T* sums) {
  using V = Vec<T>;
  constexpr bool kDown = kPass != Pass::across;
  constexpr bool kAcross = kPass != Pass::down;
  constexpr int kSeries = kCols * kParts<T>;
  const auto columns = starts<kCols>(sweep.a, j);
  const Index own = j + diagonal;  // Where x and sums have column j's element.
  const Mask unread = sweep.conjugate_down != sweep.conjugate_across ? kImaginaryLanes : 0;

  Multiplier<T> factors[kCols];
  V dots[kSeries];
  RIDGE_UNROLL
  for (int k = 0; k < kCols; ++k) {
    if constexpr (kDown) factors[k] = Multiplier<T>::of(x[own + k], sweep.conjugate_down);
    // Swapping the factor here, and the sum once, spares swapping every vector of A.
    if constexpr (kDown && kComplex<T>) factors[k].crossed = swapped(factors[k].crossed);
  }
  RIDGE_UNROLL
  for (int s = 0; s < kSeries; ++s) dots[s] = V{};

  const auto visit = [&]<class Held>(Index i, Held held) RIDGE_LAMBDA {
    constexpr bool kMayHoldDiagonal = kPass == Pass::both && !std::same_as<Held, Interior>;
    V chains[2] = {kDown ? load(sums + i) : V{}, V{}};
    const V xs = kAcross ? load(x + i, held.rows) : V{};
    Edge<T, kCols> on_diagonal{~Mask{0}, 0};
    if constexpr (kMayHoldDiagonal) {
      on_diagonal.band = between<T>(own - i + kCols, own - i + kCols + 1, kLanes<T> + kCols);
    }
    RIDGE_UNROLL
    for (int k = 0; k < kCols; ++k) {
      auto mask = held[k];
      V a = load(columns[k] + i, mask);
      if constexpr (kPass == Pass::both || kComplex<T>) a = in_register(a);
      if constexpr (kMayHoldDiagonal && kComplex<T>) a = select(on_diagonal[k] & unread, V{}, a);
      if constexpr (kAcross) {
        V* dot = dots + k * kParts<T>;
        dot[0] = mul_add(a, xs, dot[0], mask);
        if constexpr (kComplex<T>) dot[1] = mul_add(a, swapped(xs), dot[1], mask);
      }
      if constexpr (kMayHoldDiagonal) mask &= ~on_diagonal[k];
      if constexpr (kDown && kComplex<T>) {
        chains[0] = mul_add(a, factors[k].straight, chains[0], mask);
        chains[1] = mul_add(a, factors[k].crossed, chains[1], mask);
      } else if constexpr (kDown) {
        chains[k % 2] = mul_add(a, factors[k].straight, chains[k % 2], mask);
      }
    }
    if constexpr (kDown)
      store(sums + i, chains[0] + (kComplex<T> ? swapped(chains[1]) : chains[1]));
  };
  for_each_vector<T, kCols>(sweep.a, j, phase, kPass == Pass::both, visit);

  if constexpr (kAcross) {
    if constexpr (kComplex<T>) {
      const Real<T> sign = sweep.conjugate_across ? -1 : 1;
      const V signs[] = {alternate<V>(1, -sign), alternate<V>(1, sign)};
      RIDGE_UNROLL
      for (int s = 0; s < kSeries; ++s) dots[s] *= signs[s % 2];
    }
    constexpr int kAtOnce = std::min(kSeries, kCountOf<V>);
    RIDGE_UNROLL
    for (int s = 0; s < kSeries; s += kAtOnce) {
      T* out = sums + own + s / kParts<T>;
      auto totals = sum_each<kAtOnce>(dots + s);
      if constexpr (kDown) totals += load_as<decltype(totals)>(out);
      store(out, totals);
    }
  }
}

template <class T>
RIDGE_INLINE void clear(T* sums, Index count, Index phase) {
  for (Index i = -phase; i < count; i += kLanes<T>) store(sums + i, Vec<T>{});
}

template <class T, Pass kPass>
void multiply_all(const Sweep<T>& shared, Index diagonal, const T* x, T* sums) {
  const Sweep<T> sweep = shared;  // A copy that no store can alias.
  const Index phase = sweep.a.phase();
  if constexpr (kPass != Pass::across) clear(sums, sweep.a.rows, phase);
  for_each_group<kGroup<T, kPass == Pass::both ? 2 : 1>>(
      0, sweep.a.cols, [&](auto width, Index j) RIDGE_LAMBDA {
        multiply_group<T, kPass, width>(sweep, j, phase, diagonal, x, sums);
      });
}

template <class T>
void multiply(const Sweep<T>& sweep, Index diagonal, const T* x, T* sums) {
  if (sweep.pass == Pass::down) return multiply_all<T, Pass::down>(sweep, 0, x, sums);
  if (sweep.pass == Pass::across) return multiply_all<T, Pass::across>(sweep, 0, x, sums);
  multiply_all<T, Pass::both>(sweep, diagonal, x, sums);
}

// Substitutes within the group's own triangle, a chain of dependent scalars. The rest of its
// columns is a product, which comes before (across) or after (down).
template <class T, Pass kPass, bool kLower, int kCols>
RIDGE_INLINE void solve_group(const Sweep<T>& sweep, Index j, Index phase, bool unit, T* x,
                              T* sums) {
  constexpr bool kForward = kLower == (kPass == Pass::down);
  const bool conjugate = kPass == Pass::down ? sweep.conjugate_down : sweep.conjugate_across;
  const Range rows = kLower ? Range{j + kCols, sweep.a.rows} : Range{0, j};
  const auto multiply_rest = [&]() RIDGE_LAMBDA {
    Sweep<T> rest = sweep;
    rest.a = sweep.a.block(rows, {j, j + kCols});
    multiply_group<T, kPass, kCols>(rest, 0, phase + rows.begin, j - rows.begin, x + rows.begin,
                                    sums + rows.begin);
  };
  if constexpr (kPass == Pass::across) multiply_rest();

  const auto columns = starts<kCols>(sweep.a, j);
  const Index width = kLower ? sweep.a.below : sweep.a.above;
  T solved[kCols];
  RIDGE_UNROLL
  for (int step = 0; step < kCols; ++step) {
    const int k = kForward ? step : kCols - 1 - step;
    T value = x[j + k] - sums[j + k];
    RIDGE_UNROLL
    for (int earlier = 0; earlier < step; ++earlier) {
      if (step - earlier > width) continue;
      const int other = kForward ? earlier : kCols - 1 - earlier;
      const T entry = kPass == Pass::down ? columns[other][j + k] : columns[k][j + other];
      value -= times(conjugate_if(conjugate, entry), solved[earlier]);
    }
    if (!unit) value = divide(value, conjugate_if(conjugate, columns[k][j + k]));
    x[j + k] = solved[step] = value;
  }
  if constexpr (kPass == Pass::down) multiply_rest();
}

template <class T, Pass kPass, bool kLower>
void solve_all(const Sweep<T>& shared, bool unit, T* x, T* sums) {
  constexpr int kCols = kGroup<T, 1>;
  const Sweep<T> sweep = shared;
  const Index order = sweep.a.cols;
  const Index phase = sweep.a.phase();
  clear(sums, order, phase);
  // The columns left over are taken singly, at the end of the triangle where they are short.
  const Index groups_begin = kLower ? 0 : order % kCols;
  const Index groups_end = kLower ? order - order % kCols : order;
  constexpr bool kForward = kLower == (kPass == Pass::down);
  for (Index done = 0; done < order;) {
    const Index next = kForward ? done : order - 1 - done;
    if (next >= groups_begin && next < groups_end) {
      const Index j = kForward ? next : next + 1 - kCols;
      solve_group<T, kPass, kLower, kCols>(sweep, j, phase, unit, x, sums);
      done += kCols;
    } else {
      solve_group<T, kPass, kLower, 1>(sweep, next, phase, unit, x, sums);
      ++done;
    }
  }
}

template <class T>
void solve(const Sweep<T>& sweep, bool unit, T* x, T* sums) {
  const bool lower = sweep.a.above == 0;
  const auto down = lower ? solve_all<T, Pass::down, true> : solve_all<T, Pass::down, false>;
  const auto across = lower ? solve_all<T, Pass::across, true> : solve_all<T, Pass::across, false>;
  (sweep.pass == Pass::down ? down : across)(sweep, unit, x, sums);
}

template <class T, int kTerms>
void update_all(const Columns<T>& shared, const Term<T>* terms) {
  const Columns<T> a = shared;
  const Index phase = a.phase();
  for_each_group<kGroup<T, kTerms>>(0, a.cols, [&](auto width, Index j) RIDGE_LAMBDA {
    constexpr int kCols = width;
    const auto columns = starts<kCols>(a, j);
    const T* x[kTerms];
    Multiplier<T> factors[kTerms][kCols];
    RIDGE_UNROLL
    for (int t = 0; t < kTerms; ++t) {
      x[t] = terms[t].x.first;
      RIDGE_UNROLL
      for (int k = 0; k < kCols; ++k) {
        factors[t][k] = Multiplier<T>::of(times(terms[t].alpha, terms[t].y.value(j + k)));
      }
    }
    for_each_vector<T, kCols>(a, j, phase, 0, [&](Index i, auto held) RIDGE_LAMBDA {
      // Loads go first: one that overlaps a masked store, as packed columns do, would wait for it.
      Vec<T> values[kCols];
      RIDGE_UNROLL
      for (int k = 0; k < kCols; ++k) values[k] = load(columns[k] + i, held[k]);
      RIDGE_UNROLL
      for (int t = 0; t < kTerms; ++t) {
        const Vec<T> xs = load(x[t] + i, held.rows);
        RIDGE_UNROLL
        for (int k = 0; k < kCols; ++k) values[k] = factors[t][k].times_plus(xs, values[k]);
      }
      RIDGE_UNROLL
      for (int k = 0; k < kCols; ++k) store(columns[k] + i, values[k], held[k]);
    });
  });
}

template <class T>
void update(const Columns<T>& a, const Term<T>* terms, int count) {
  (count == 1 ? update_all<T, 1> : update_all<T, 2>)(a, terms);
}

template <class T>
constexpr SweepKernels<T> kTable = {multiply<T>, solve<T>, update<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
