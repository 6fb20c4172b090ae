// Level 2 on groups of adjacent columns: products with a band, whose columns share rows only with
// their neighbours, and triangular solves, where each column waits for the one before.
#include "cpu/level2/kernels/group.h"

RIDGE_BEGIN_KERNELS

// The lanes that a column holds, by its height and by the lane where it starts. So a group's masks
// lie side by side. Taller columns than kTallest never have both ends in one of a group's vectors.
template <class T, int kCols>
struct MaskTable {
  static constexpr Index kTallest = std::max(3 * kLanes<T>, kLanes<T> + kCols) + 1;
  static constexpr Index kEarliest = kTallest + kCols;

  std::uint16_t masks[kTallest + 1][kEarliest + kLanes<T> + kCols + 1] = {};

  constexpr MaskTable() {
    for (Index height = 0; height <= kTallest; ++height) {
      for (Index top = -kEarliest; top < kLanes<T>; ++top) {
        for (Index lane = 0; lane < kCountOf<Vec<T>>; ++lane) {
          const Index row = lane / kParts<T>;
          masks[height][kEarliest + top] |= (row >= top && row < top + height) << lane;
        }
      }
    }
  }
};
template <class T, int kCols>
constexpr MaskTable<T, kCols> kMaskTable;

// Unless `to_next` is zero, this prefetches what lies that many elements on, for the next group.
template <class Work, class Rows, class Place>
RIDGE_INLINE void step(Work& work, Index i, Index count, Rows lanes, const Place& place,
                       Index to_next = 0) {
  if (to_next != 0) {
    for_each<Work::kColumns>([&](int k) RIDGE_LAMBDA { prefetch(work.columns[k] + i + to_next); });
  }
  work.step(i, lanes, [&](const auto& use) RIDGE_LAMBDA {
    for_each_below<Work::kColumns>(count, [&](int k) RIDGE_LAMBDA { use(k, place(k)); });
  });
}

// Takes in what a group holds of these rows, if its first column holds `height` rows from `top`.
// Vectors lie on one grid for all groups, so that a group loads sums just as the last one stored
// them.
template <bool kAscending, class T, Pass kPass, int kCols>
RIDGE_INLINE void walk(Products<T, kPass, kCols>& products, Index count, Index top, Index height,
                       Range rows, Index to_next) {
  using Table = MaskTable<T, kCols>;
  constexpr Index kStep = kLanes<T>;
  constexpr Index kOnward = kAscending ? kStep : -kStep;
  const Index shortened = std::min(height, Table::kTallest);
  const Index lowest = std::max(rows.begin, top) & -kStep;
  const Index end = std::min(rows.end, top + height + count - 1);
  const Index whole_begin = std::max(rows.begin, top + count - 1);
  const Index whole_last = std::min(rows.end, top + height) - kStep;
  const auto is_within = [&](Index i) { return kAscending ? i < end : i >= lowest; };
  for (Index i = kAscending ? lowest : (end - 1) & -kStep; is_within(i); i += kOnward) {
    if (kAscending ? i >= whole_begin : i <= whole_last) {
      for (; kAscending ? i <= whole_last : i >= whole_begin; i += kOnward) {
        step(
            products, i, count, Whole{}, [](int) { return Whole{}; }, to_next);
      }
      if (!is_within(i)) break;
    }
    const Index lane = std::max(top - i, std::min<Index>(top - i + height - shortened, -kCols));
    const std::uint16_t* held = kMaskTable<T, kCols>.masks[shortened] + Table::kEarliest + lane;
    Mask lanes = ~Mask{0};
    std::uint16_t clipped[kCols];
    if (i < rows.begin || i + kStep > rows.end) {
      lanes = between<T>(rows.begin - i, rows.end - i);
      store(clipped,
            load_as<Lanes<std::uint16_t, kCols>>(held) & static_cast<std::uint16_t>(lanes));
      held = clipped;
    }
    step(products, i, count, lanes, [&](int k) RIDGE_LAMBDA { return Mask{held[k]}; });
  }
}

// The same with next to nothing to work out: for a height up to kTallest, where no vector
// reaches outside the matrix.
template <class T, Pass kPass, int kCols>
RIDGE_INLINE void walk_narrow(Products<T, kPass, kCols>& products, Index top, Index height) {
  const std::uint16_t* origin = kMaskTable<T, kCols>.masks[height] + MaskTable<T, kCols>::kEarliest;
  Index i = top & -kLanes<T>;
  const std::uint16_t* held = origin + (top - i);
  do {
    step(products, i, kCols, Whole{}, [&](int k) RIDGE_LAMBDA { return Mask{held[k]}; });
    i += kLanes<T>;
  } while ((held -= kLanes<T>) > origin - (height + kCols - 1));
}

// The same for rows that every column holds, from the first or from just after the group.
template <bool kAscending, class T, Pass kPass, int kCols>
RIDGE_INLINE void walk_rectangle(Products<T, kPass, kCols>& products, Range rows, Index to_next) {
  constexpr Index kStep = kLanes<T>;
  const auto take = [&](Index i, auto lanes) RIDGE_LAMBDA {
    step(
        products, i, kCols, lanes, [&](int) { return lanes; }, to_next);
  };
  const Index begin = (rows.begin + kStep - 1) & -kStep;
  const Index end = rows.end & -kStep;
  const auto head = [&]() RIDGE_LAMBDA {
    // Only a group narrower than a vector can end inside one.
    if (kCols < kStep && begin > rows.begin) {
      take(begin - kStep, between<T>(rows.begin - begin + kStep, rows.end - begin + kStep));
    }
  };
  const auto tail = [&]() RIDGE_LAMBDA {
    if (end < rows.end && end >= begin) take(end, first<T>(rows.end - end));
  };
  kAscending ? head() : tail();
  for (Index i = kAscending ? begin : end - kStep; kAscending ? i < end : i >= begin;
       i += kAscending ? kStep : -kStep) {
    take(i, Whole{});
  }
  kAscending ? tail() : head();
}

template <class T, Pass kPass>
Range multiply_groups(const Sweep<T>& sweep, Range share, const T* x, T* sums, T* dots) {
  constexpr bool kBoth = kPass == Pass::both;
  constexpr int kCols = kGroup<T, (kBoth ? 2 : 1)>;
  const Columns<const T> a{Band(sweep.a), sweep.a.base, sweep.a.step};
  const auto signs = Signs<T>::of(sweep);
  const Range rows = sweep.a.rows_of(share);
  if constexpr (kPass != Pass::across) clear(sums, rows);
  // A diagonal that counts once is left out of the walk.
  const Index above = a.above - (kBoth && a.above == 0);
  const Index height = a.above + a.below + 1 - kBoth;
  const auto take = [&](Index j, Index count, const auto& walk_from) RIDGE_LAMBDA {
    Products<T, kPass, kCols> products(starts<kCols>(a, 0, j), x, sums, signs);
    for_each_below<kCols>(count, [&](int k) RIDGE_LAMBDA {
      products.set_factor(k, x + j + k);
      if constexpr (kBoth) products.start_dot(k, products.columns[k][j + k], x[j + k]);
    });
    walk_from(products, j - above);
    if constexpr (kPass != Pass::down) {
      count == kCols ? products.finish(dots + j) : products.finish(dots + j, 1, count);
    }
  };
  const Index to_next = a.cols * (height + 1) > tuning.near / kBytes<T> ? kCols * a.step : 0;
  const auto take_any = [&](Index j, Index count) RIDGE_LAMBDA {
    take(j, count, [&](auto& products, Index top) RIDGE_LAMBDA {
      // Columns can lie wholly below the matrix.
      if (top < a.rows) walk<true>(products, count, top, height, {0, a.rows}, to_next);
    });
  };
  const bool is_narrow = height <= MaskTable<T, kCols>::kTallest;
  const Index last = share.end - kCols;
  const Index last_narrow = std::min(last, (a.rows & -kLanes<T>)+above - height - kCols + 1);
  Index j = share.begin;
  for (; j <= last; j += kCols) {
    if (is_narrow && j >= above) {
      for (; j <= last_narrow; j += kCols) {
        take(j, kCols,
             [&](auto& products, Index top) RIDGE_LAMBDA { walk_narrow(products, top, height); });
      }
      if (j > last) break;
    }
    take_any(j, kCols);
  }
  if (j < share.end) take_any(j, share.end - j);
  return rows;
}

template <class T>
Range multiply(const Sweep<T>& sweep, Range share, const T* x, T* sums, T* dots) {
  constexpr MultiplyShare<T> kForPass[] = {multiply_groups<T, Pass::down>,
                                           multiply_groups<T, Pass::across>,
                                           multiply_groups<T, Pass::both>};
  return kForPass[static_cast<int>(sweep.pass)](sweep, share, x, sums, dots);
}

// Substitutes within a group's own triangle, for the first `count` unknowns in the order of
// solution. `columns` point at the row of the group's first column, and `known` is what earlier
// groups have contributed.
template <class T, Pass kPass, bool kForward, int kCols>
RIDGE_INLINE void substitute(const std::array<const T*, kCols>& columns, Index count, Index width,
                             bool conjugate, bool unit, const T* known, T* x) {
  const auto at = [](int turn) { return kForward ? turn : kCols - 1 - turn; };
  // Conjugating the vector on the way in and out is the same as conjugating the matrix.
  T values[kCols];
  for_each<kCols>([&](int turn) RIDGE_LAMBDA { values[turn] = 0; });
  for_each_below<kCols>(count, [&](int turn) RIDGE_LAMBDA {
    values[turn] = conjugate_if(conjugate, x[at(turn)] - known[at(turn)]);
  });
  unrolled<kCols>([&](auto turn) RIDGE_LAMBDA {
    const int k = at(turn);
    const T solved = unit ? values[turn] : quotient(values[turn], columns[k][k]);
    x[k] = conjugate_if(conjugate, solved);
    if (turn + 1 == count) return false;
    if (width == 0) return true;
    for_each_below<kCols - 1 - turn>(std::min(width, count - 1 - turn), [&](int d) RIDGE_LAMBDA {
      const int later = turn + 1 + d;
      const T entry = kPass == Pass::down ? columns[k][at(later)] : columns[at(later)][k];
      values[later] = plus_product(values[later], -entry, solved);
    });
    return true;
  });
}

// What lies outside a group's own triangle is a product, which comes before it (across) or after
// it (down). Either way its rows go in the order of solution, so that the processor can work on
// most of them while it waits for the substitution.
template <class T, Pass kPass, bool kLower>
void solve_groups(const Sweep<T>& sweep, bool unit, bool prefetches, T* x, T* sums) {
  constexpr int kCols = kGroup<Real<T>, 1> / kParts<T>;
  constexpr bool kDown = kPass == Pass::down;
  constexpr bool kForward = kLower == kDown;
  const Index order = sweep.a.cols;
  const Index width = kLower ? sweep.a.below : sweep.a.above;
  const Columns<const T> a{{order, order, kLower ? 0 : width, kLower ? width : 0},
                           sweep.a.base,
                           sweep.a.step,
                           sweep.a.curve};
  const auto signs = Signs<T>::of(sweep);
  const bool conjugate = sweep.conjugate_down;
  if constexpr (kDown) clear(sums, {0, order});
  // The columns left over are those at the tip, which hold nothing outside their own triangle.
  Index count = kDown || order % kCols == 0 ? std::min<Index>(kCols, order) : order % kCols;
  for (Index done = 0; done < order; done += count, count = std::min<Index>(kCols, order - done)) {
    const Index j = kForward ? done : order - done - kCols;
    const Range rows = kLower ? Range{j + kCols, order} : Range{0, j};
    Products<T, kPass, kCols> products(starts<kCols>(a, 0, j), x, sums, signs);
    const bool has_product = rows.size() > 0 && width > 0;
    const auto multiply = [&]() RIDGE_LAMBDA {
      const Index to_next =
          prefetches ? (kForward ? kCols : -kCols) * a.step_after(j + (kForward ? kCols : 0)) : 0;
      if (width >= order) return walk_rectangle<kForward>(products, rows, to_next);
      walk<kForward>(products, kCols, kLower ? j : j - width, width + 1, rows, to_next);
    };
    alignas(kVectorBytes) Real<T> dots[kCols * kParts<T>];
    if constexpr (!kDown) {
      if (has_product) multiply();
      products.finish(dots);
      asm("" : "+m"(dots));
    }
    std::array<const T*, kCols> own;
    for_each<kCols>([&](int k) RIDGE_LAMBDA { own[k] = products.columns[k] + j; });
    const auto substitute_for = [&](Index some, Index reach) RIDGE_LAMBDA {
      substitute<T, kPass, kForward, kCols>(own, some, reach, conjugate, unit,
                                            kDown ? sums + j : reinterpret_cast<T*>(dots), x + j);
    };
    (count == kCols) && (width >= kCols - 1) ? substitute_for(kCols, kCols)
                                             : substitute_for(count, width);
    if (kDown && has_product) {
      for_each_below<kCols>(kCols, [&](int k) RIDGE_LAMBDA { products.set_factor(k, x + j + k); });
      multiply();
    }
  }
}

template <class T>
void solve(const Sweep<T>& sweep, bool unit, bool prefetches, T* x, T* sums) {
  const bool lower = sweep.a.above == 0;
  const auto down = lower ? solve_groups<T, Pass::down, true> : solve_groups<T, Pass::down, false>;
  const auto across =
      lower ? solve_groups<T, Pass::across, true> : solve_groups<T, Pass::across, false>;
  (sweep.pass == Pass::down ? down : across)(sweep, unit, prefetches, x, sums);
}

template <class T>
constexpr BandKernels<T> kTable = {multiply<T>, solve<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
