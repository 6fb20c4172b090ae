// Level 2: passes over the stored columns of a matrix, several columns at a time.
#include "cpu/kernels/simd.h"

RIDGE_BEGIN_KERNELS

// Columns in a group. Each needs a register for each part of its factor and of its sum, and half
// the registers are left for the rest. Eight streams also keep the memory system busy.
template <class T, int kUses>
constexpr int kGroup = std::min(8, kRegisters / 2 / kUses) / kParts<T>;

// One mask for each column of a group. They are worked out in one vector and read back from memory,
// which takes a quarter of the instructions that shifting each into place does.
template <class T, int kCols>
struct ColumnMasks {
  Mask masks[kCols];

  // `band` has column 0's rows, counted from kCols rows before the vector.
  RIDGE_INLINE void set(Mask band, Mask rows) {
    Lanes<Mask, kCols> shifts;
    RIDGE_UNROLL
    for (int k = 0; k < kCols; ++k) shifts[k] = (kCols - k) * kParts<T>;
    store(masks, band >> shifts & rows);
    if constexpr (kCols > 2) asm("" : "+m"(masks));
  }
  RIDGE_INLINE Mask operator[](int k) const { return masks[k]; }
};

// A vector of rows that not every column of the group holds in full.
struct Edge {
  Mask rows;
  Mask band;

  template <class T, int kCols>
  RIDGE_INLINE ColumnMasks<T, kCols> held() const {
    ColumnMasks<T, kCols> masks;
    masks.set(band, rows);
    return masks;
  }
};
struct Interior {
  Whole rows;

  template <class T, int kCols>
  RIDGE_INLINE std::array<Whole, kCols> held() const {
    return {};
  }
};

template <class E>
RIDGE_INLINE bool has_aligned_columns(const Columns<E>& a) {
  return a.curve == 0 && a.step % kLanes<std::remove_const_t<E>> == 0;
}

// A smaller matrix is mostly in the L1 cache.
constexpr Index kInnermostBytes = 64 << 10;

// Which way the next group lies, or 0 if prefetching would only take the loads' turn. From the L2
// cache, it pays just for stores, and for loads that straddle two lines.
template <class E>
RIDGE_INLINE Index prefetch_direction(const Columns<E>& a, bool is_far, bool forward = true) {
  const Index most = has_aligned_columns(a) ? kNearBytes : kInnermostBytes;
  return !is_far && a.extent() * kBytes<E> <= most ? 0 : forward ? 1 : -1;
}

// Calls visit(i, place) for each vector of rows that columns j to j + kCols reach into. Vectors lie
// on one grid for all groups, so that a group loads sums just as the last one stored them.
// The outermost `margin` diagonals always count as edge. `onward` is as prefetch_direction gives
// it.
template <class T, int kCols, class E, class Visit>
RIDGE_INLINE void for_each_vector(const Columns<E>& a, Index j,
                                  const std::array<E*, kCols>& columns, Index phase, Index onward,
                                  int margin, const Visit& visit) {
  constexpr Index kStep = kLanes<T>;
  const Index rows = a.rows;
  const Index top = j - a.above;
  const Index bottom = j + a.below + 1;
  const Index end = std::min(rows, bottom + kCols - 1);
  const Index interior_begin = std::max<Index>(0, top + kCols - 1 + margin);
  const Index interior_last = std::min(rows, bottom - margin) - kStep;
  Index i = ((std::max<Index>(0, top) + phase) & -kStep) - phase;
  // The prefetch runs ahead down the columns, and on into the next group's, which the hardware
  // cannot foresee.
  constexpr Index kAhead = 256 / kBytes<T>;
  const bool streams = kCols > 2 && onward != 0;
  const Index to_next_group = onward * kCols * a.step_after(j + kCols) + i - end;
  const auto fetch = [&]() RIDGE_LAMBDA {
    if (!streams) return;
    const Index ahead = i + kAhead + (i + kAhead >= end ? to_next_group : 0);
    RIDGE_UNROLL
    for (int k = 0; k < kCols; ++k) prefetch(columns[k] + ahead);
  };
  for (; i < end; i += kStep) {
    if (i >= interior_begin) {
      for (; i <= interior_last; i += kStep) {
        fetch();
        visit(i, Interior{});
      }
      if (i >= end) break;
    }
    fetch();
    const auto from_to = [](Index begin, Index stop, Index most) RIDGE_LAMBDA {
      return first<T>(std::min(stop, most)) & ~first<T>(std::max<Index>(begin, 0));
    };
    visit(i, Edge{from_to(-i, rows - i, kStep),
                  from_to(top - i + kCols, bottom - i + kCols, kStep + kCols + 1)});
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
RIDGE_INLINE void multiply_group(const Sweep<T>& sweep, Index j, Index phase, Index onward,
                                 Index diagonal, const T* x, T* sums) {
  using V = Vec<T>;
  constexpr bool kDown = kPass != Pass::across;
  constexpr bool kAcross = kPass != Pass::down;
  constexpr int kSeries = kCols * kParts<T>;
  const auto columns = starts<kCols>(sweep.a, j);
  const Index own = j + diagonal;  // Where x and sums have column j's element.
  const Mask unread = sweep.conjugate_down != sweep.conjugate_across ? kImaginaryLanes : 0;

  const bool lower = sweep.a.above == -diagonal;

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

  const auto visit = [&]<class Place>(Index i, Place place) RIDGE_LAMBDA {
    constexpr bool kMayHoldDiagonal = kPass == Pass::both && std::same_as<Place, Edge>;
    V chains[2] = {kDown ? load(sums + i) : V{}, V{}};
    const V xs = kAcross ? load_for_masked(x + i, place.rows) : V{};
    const auto held = place.template held<T, kCols>();
    // The diagonal is one end of the band.
    if constexpr (kMayHoldDiagonal)
      place.band &= lower ? place.band << kParts<T> : place.band >> kParts<T>;
    const auto off_diagonal = kMayHoldDiagonal ? place.template held<T, kCols>() : held;
    RIDGE_UNROLL
    for (int k = 0; k < kCols; ++k) {
      auto mask = held[k];
      V a = load_for_masked(columns[k] + i, mask);

      if constexpr (kPass == Pass::both || kComplex<T>) a = in_register(a);
      if constexpr (kMayHoldDiagonal && kComplex<T>) a = select(unread & ~off_diagonal[k], V{}, a);
      if constexpr (kAcross) {
        V* dot = dots + k * kParts<T>;
        dot[0] = mul_add(a, xs, dot[0], mask);
        if constexpr (kComplex<T>) dot[1] = mul_add(a, swapped(xs), dot[1], mask);
      }
      if constexpr (kMayHoldDiagonal) mask = off_diagonal[k];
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
  for_each_vector<T, kCols>(sweep.a, j, columns, phase, onward, kPass == Pass::both, visit);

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
  const Index onward = prefetch_direction(sweep.a, sweep.is_far);
  if constexpr (kPass != Pass::across) clear(sums, sweep.a.rows, phase);
  for_each_group<kGroup<T, kPass == Pass::both ? 2 : 1>>(
      0, sweep.a.cols, [&](auto width, Index j) RIDGE_LAMBDA {
        multiply_group<T, kPass, width>(sweep, j, phase, onward, diagonal, x, sums);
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
    multiply_group<T, kPass, kCols>(rest, 0, phase + rows.begin,
                                    prefetch_direction(sweep.a, sweep.is_far, kForward),
                                    j - rows.begin, x + rows.begin, sums + rows.begin);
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
      if (__builtin_expect(step - earlier > width, 0)) continue;
      const int other = kForward ? earlier : kCols - 1 - earlier;
      const T entry = kPass == Pass::down ? columns[other][j + k] : columns[k][j + other];
      if constexpr (kComplex<T>) {
        value -= times(conjugate_if(conjugate, entry), solved[earlier]);
      } else {
        using One = Lanes<T, 1>;
        value = mul_add(One{-entry}, One{solved[earlier]}, One{value})[0];
      }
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
  const Index onward = a.extent() * kBytes<T> > kInnermostBytes ? 1 : 0;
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
    for_each_vector<T, kCols>(a, j, columns, phase, onward, 0,
                              [&](Index i, auto place) RIDGE_LAMBDA {
                                const auto held = place.template held<T, kCols>();
                                // Loads go first: one that overlaps a masked store, as packed
                                // columns do, would wait for it.
                                Vec<T> values[kCols];
                                RIDGE_UNROLL
                                for (int k = 0; k < kCols; ++k)
                                  values[k] = load(columns[k] + i, held[k]);
                                RIDGE_UNROLL
                                for (int t = 0; t < kTerms; ++t) {
                                  const Vec<T> xs = load(x[t] + i, place.rows);
                                  RIDGE_UNROLL
                                  for (int k = 0; k < kCols; ++k)
                                    values[k] = factors[t][k].times_plus(xs, values[k]);
                                }
                                RIDGE_UNROLL
                                for (int k = 0; k < kCols; ++k)
                                  store(columns[k] + i, values[k], held[k]);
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
