// Level 2 on groups of adjacent columns: products with a band, whose columns share rows only with
// their neighbours, and triangular solves, where each column waits for the one before.
#include "cpu/level2/kernels/finish.h"

RIDGE_BEGIN_KERNELS

// The lanes that a column holds, by its height and by the lane where it starts. Taller columns
// than kTallest never have both ends in one of a group's vectors.
template <class T, int kCols>
struct MaskTable {
  static constexpr Index kTallest = std::max(3 * kLanes<T>, kLanes<T> + kCols) + 1;
  using Column = Run<T, -kTallest - kCols, kLanes<T> + kCols>;

  Column of_height[kTallest + 1];

  constexpr MaskTable() {
    for (Index height = 0; height <= kTallest; ++height) of_height[height] = Column(height);
  }
};
template <class T, int kCols>
constexpr MaskTable<T, kCols> kMaskTable;

// Unless `to_next` is zero, this prefetches what lies that many elements on, for the next group.
template <bool kInside = false, class Work, class Rows, class Place>
RIDGE_INLINE void step(Work& work, Index i, Index count, Rows lanes, const Place& place,
                       Index to_next = 0) {
  if (to_next != 0 && (i & (kLineBytes - kVectorBytes) / sizeof *work.x) == 0) {
    for_each<Work::kColumns>([&](int k) RIDGE_LAMBDA { prefetch(work.columns[k] + i + to_next); });
  }
  work.template step<kInside>(i, lanes, [&](const auto& use) RIDGE_LAMBDA {
    for_each_below<Work::kColumns>(count, [&](int k) RIDGE_LAMBDA { use(k, place(k)); });
  });
}

// Takes in what a group holds of these rows, if its first column holds `height` rows from `top`.
// Vectors lie on one grid for all groups, so that a group loads sums just as the last one stored
// them. Those that start in `inside` lie inside the matrix and these rows.
template <bool kAscending, class T, Pass kPass, int kCols>
RIDGE_INLINE void walk(Products<T, kPass, kCols>& products, Index count, Index top, Index height,
                       Range rows, Range inside, Index to_next) {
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
    const auto& column = kMaskTable<T, kCols>.of_height[shortened];
    with_inside(inside.holds(i), [&](auto is_inside) RIDGE_LAMBDA {
      if constexpr (is_inside) {
        step<true>(products, i, count, Whole{},
                   [&](int k) RIDGE_LAMBDA { return column.from(lane + k); });
      } else {
        const Held<T> lanes = held<T>(between<T>(rows.begin - i, rows.end - i));
        step(products, i, count, lanes,
             [&](int k) RIDGE_LAMBDA { return column.from(lane + k) & lanes; });
      }
    });
  }
}

// The same with next to nothing to work out, where all vectors lie inside the matrix and its rows.
template <class T, Pass kPass, int kCols>
RIDGE_INLINE void walk_inside(Products<T, kPass, kCols>& products, Index top, Index height,
                              Index to_next) {
  constexpr Index kStep = kLanes<T>;
  const Index shortened = std::min(height, MaskTable<T, kCols>::kTallest);
  const auto& column = kMaskTable<T, kCols>.of_height[shortened];
  // A dot product may start in any lane, so a short column takes vectors of its own.
  if (kPass == Pass::across && height == shortened && top >= 0) {
    const auto take = [&](Index i, auto lanes) RIDGE_LAMBDA {
      for_each<kCols>([&](int k) RIDGE_LAMBDA {
        const auto one = [&](const auto& use) RIDGE_LAMBDA { use(k, lanes); };
        kReadsInside ? products.template step<true>(i + k, Whole{}, one)
                     : products.step(i + k, lanes, one);
      });
    };
    Index done = 0;
    for (; done + kStep <= height; done += kStep) take(top + done, Whole{});
    if (done < height) take(top + done, column.from(-done));
    return;
  }
  Index i = std::max<Index>(top, 0) & -kStep;
  const auto masked = [&](Index from, Index end) RIDGE_LAMBDA {
    for (; i < end; i += kStep) {
      step<true>(products, i, kCols, Whole{},
                 [&](int k) RIDGE_LAMBDA { return column.from(from - i + k); });
    }
  };
  masked(top, top + kCols - 1);
  for (; i + kStep <= top + height; i += kStep) {
    step(
        products, i, kCols, Whole{}, [](int) { return Whole{}; }, to_next);
  }
  masked(top + height - shortened, top + height + kCols - 1);
}

// The same for rows that every column holds. They reach from the group's own triangle, which the
// vector beside it may overlap, to an edge that lies on the grid.
template <bool kAscending, bool kLower, class T, Pass kPass, int kCols>
RIDGE_INLINE void walk_rectangle(Products<T, kPass, kCols>& products, Range rows, Index to_next) {
  constexpr Index kStep = kLanes<T>;
  const Index begin = (rows.begin + kStep - 1) & -kStep;
  const Index end = rows.end & -kStep;
  const auto beside = [&]() RIDGE_LAMBDA {
    const Index rest = kLower ? begin - rows.begin : rows.end - end;
    if (rest == 0) return;
    const Held<T> lanes = held<T>(kLower ? ~first<T>(kStep - rest) : first<T>(rest));
    const auto take = [&](auto of_x) RIDGE_LAMBDA {
      step<true>(
          products, kLower ? begin - kStep : end, kCols, of_x, [&](int) { return lanes; }, to_next);
    };
    static_assert(!kReadsInside || kCols >= kStep);
    kReadsInside ? take(Whole{}) : take(lanes);
  };
  if (kAscending == kLower) beside();
  for (Index i = kAscending ? begin : end - kStep; kAscending ? i < end : i >= begin;
       i += kAscending ? kStep : -kStep) {
    step(
        products, i, kCols, Whole{}, [](int) { return Whole{}; }, to_next);
  }
  if (kAscending != kLower) beside();
}

// A group that is wider than a vector would spend more of its time on masks.
template <class T, Pass kPass>
constexpr int kBandGroup = std::min(kProductGroup<T, kPass>, std::max(kLanes<T>, 4 / kParts<T>));

template <class T, Pass kPass>
Range multiply_groups(const Sweep<T>& sweep, Range share, const T* x, T* sums, T* dots) {
  constexpr bool kBoth = kPass == Pass::both;
  constexpr int kCols = kBandGroup<T, kPass>;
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
    walk_from(products);
    if constexpr (kPass != Pass::down) products.finish(dots + j);
  };
  const bool prefetches = a.cols * (height + 1) > tuning.near / kBytes<T>;
  const auto to_next = [&](Index j) {
    return prefetches && j + kCols <= a.cols - kCols ? kCols * a.step : 0;
  };
  // The last vector of column j that lies inside the matrix is at row last_inside(j).
  const Index last_col = std::min(a.cols - 1, a.rows - 1 + a.above);
  const Index last_row = std::min(a.rows - 1, last_col + a.below);
  const bool has_inside = !kReadsInside || is_snug(a, height);
  const auto last_inside = [&](Index j) RIDGE_LAMBDA {
    return has_inside ? std::min(a.rows, (last_col - j) * a.step + last_row + 1) - kLanes<T> : -1;
  };
  Index j = share.begin;
  for (; j + kCols <= share.end; j += kCols) {
    const Index top = j - above;
    const Index last = top + height + kCols - 2;
    const Index last_vector = kPass == Pass::across ? last : last & -kLanes<T>;
    if (last_vector > last_inside(j + kCols - 1) || !has_inside) break;
    take(j, kCols,
         [&](auto& products) RIDGE_LAMBDA { walk_inside(products, top, height, to_next(j)); });
  }
  for (; j < share.end; j += kCols) {
    const Index count = std::min<Index>(kCols, share.end - j);
    take(j, count, [&](auto& products) RIDGE_LAMBDA {
      // Columns can lie wholly below the matrix.
      if (j - above >= a.rows) return;
      walk<true>(products, count, j - above, height, {0, a.rows},
                 {0, last_inside(j + count - 1) + 1}, to_next(j));
    });
  }
  return rows;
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
  // Rows are shifted, so that the grid of vectors meets the edge that the columns reach. In a band
  // it meets the groups' own triangles, which are counted from the other edge.
  const Index shift = kLower == (width >= order) ? -order & (kLanes<T> - 1) : 0;
  const Range inside =
      is_snug(a, width + 1) ? Range{shift, order + shift - kLanes<T> + 1} : Range{};
  if constexpr (kDown) {
    sums += shift;
    clear(sums, {0, order});
  }
  // The columns left over are those at the tip, which hold nothing outside their own triangle.
  Index count = kDown || order % kCols == 0 ? std::min<Index>(kCols, order) : order % kCols;
  for (Index done = 0; done < order; done += count, count = std::min<Index>(kCols, order - done)) {
    const Index j = kForward ? done : order - done - kCols;
    const Range rows = kLower ? Range{j + kCols + shift, order + shift} : Range{shift, j + shift};
    Products<T, kPass, kCols> products(starts<kCols>(a, -shift, j), x - shift, sums - shift, signs);
    const bool has_product = rows.size() > 0 && width > 0;
    const auto multiply = [&]() RIDGE_LAMBDA {
      const Index to_next =
          prefetches && done + kCols <= order - kCols
              ? (kForward ? kCols : -kCols) * a.step_after(j + (kForward ? kCols : 0))
              : 0;
      if (width >= order) return walk_rectangle<kForward, kLower>(products, rows, to_next);
      walk<kForward>(products, kCols, j + shift - (kLower ? 0 : width), width + 1, rows, inside,
                     to_next);
    };
    alignas(kVectorBytes) Real<T> dots[kCols * kParts<T>];
    if constexpr (!kDown) {
      if (has_product) multiply();
      products.finish(dots);
      asm("" : "+m"(dots));
    }
    std::array<const T*, kCols> own;
    for_each<kCols>([&](int k) RIDGE_LAMBDA { own[k] = products.columns[k] + j + shift; });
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

template <class T, Pass kPass>
constexpr ProductKernel<T> kProduct = {
    multiply_groups<T, kPass>,
    multiply_small<T, kPass, Shape::band, kBandGroup<T, kPass>, multiply_groups<T, kPass>>};

template <class T>
constexpr BandKernels<T> kTable = {
    {kProduct<T, Pass::down>, kProduct<T, Pass::across>, kProduct<T, Pass::both>}, solve<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
