// LU with partial pivoting, in cache. A strip of columns takes all that the earlier ones give it in
// register tiles, and is then factored a column at a time.
#include "cpu/lapack/kernels/column.h"

RIDGE_BEGIN_KERNELS

template <class T>
constexpr int kStrip = LuKernels<T>::kStrip;

// What pivots are chosen by: the sum of the sizes of the parts, in the lanes of both.
template <class T>
RIDGE_INLINE Vec<T> sizes_of(Vec<T> v) {
  v = absolute(v);
  return kComplex<T> ? v + swapped(v) : v;
}
template <class T>
RIDGE_INLINE Vec<T> greatest(Vec<T> v) {
  return across<kParts<T>>(v, [](Vec<T> a, Vec<T> b) RIDGE_LAMBDA { return greater(a, b); });
}
// One lane of each element.
template <class T>
constexpr std::uint64_t kFirstParts = kComplex<T> ? 0x5555555555555555 : ~std::uint64_t{0};

// ---- Swaps ----

template <class T, int kCols>
RIDGE_INLINE void swap_in(T* a, Index step, Index i, Index other) {
  // Integers, because Zen stores two of those in a cycle.
  using Bits =
      std::conditional_t<sizeof(T) == 4, std::uint32_t,
                         std::conditional_t<sizeof(T) == 8, std::uint64_t, Lanes<double, 2>>>;
  RIDGE_UNROLL
  for (int j = 0; j < kCols; ++j, a = stepped(a, step)) {
    const auto upper = load_as<Bits>(a + i), lower = load_as<Bits>(a + other);
    store(a + i, lower);
    store(a + other, upper);
  }
}

template <class T>
void swap_rows(const Block<T>& a, const Pivots& given, Range rows, bool is_forwards) {
  if (rows.size() <= 0) return;
  const Pivots pivots{given.data, given.is_wide, given.origin};
  const Index step = a.step, direction = is_forwards ? 1 : -1;
  const Index begin = is_forwards ? rows.begin : rows.end - 1;
  const Index end = is_forwards ? rows.end : rows.begin - 1;
  for (Index j = 0; j < a.cols; j += 6) {
    T* const strip = a.at(0, j);
    with_constant<1, 6>(a.cols - j, [&](auto cols) RIDGE_LAMBDA {
      // Where a load may not pass a store of unknown address, the pivots would otherwise form a
      // chain.
      for (Index i = begin, next = pivots[i]; i != end; i += direction) {
        const Index other = std::exchange(next, pivots[i + direction != end ? i + direction : i]);
        if (other != i) swap_in<T, cols>(strip, step, i, other);
      }
    });
  }
}

// ---- What earlier columns give a strip ----

// The tile starts at `row`, and L has `count` columns. A narrow strip repeats its last column.
template <class T, int kVectors, class M, class Fetch>
RIDGE_INLINE void eliminate_tile(const T* l, Index l_step, Index count, T* strip,
                                 const Index (&offsets)[kStrip<T>], Index row, M last,
                                 const Fetch& fetch) {
  using V = Vec<T>;
  constexpr int kCols = kStrip<T>;
  Sums<T, kVectors, kCols> sums;
  sums.clear();
  V column[kVectors];
  const T* u = strip;
  for (const T* const end = u + std::min(row, count); u != end; u = stepped(u, 1), l += l_step) {
    sums.read(column, l, last);
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) sums.add(j, column, u + offsets[j]);
    fetch(l, u);
  }
  sums.combine(false, false);
  const auto for_each_sum = [&](const auto& visit) RIDGE_LAMBDA {
    sums.for_each([&](V& sum, int j, int v) RIDGE_LAMBDA {
      T* const at = strip + row + offsets[j] + v * kLanes<T>;
      v + 1 < kVectors ? visit(sum, at, Whole{}) : visit(sum, at, last);
    });
  };
  for_each_sum([](V& sum, T* at, auto mask) RIDGE_LAMBDA { sum = load(at, mask) - sum; });

  // L's triangle, a row at a time. A store and a load spread a lane as fast as a shuffle would.
  for_each<kVectors>([&](int v) RIDGE_LAMBDA {
    const Index steps =
        std::min<Index>(count - row - v * kLanes<T>, kLanes<T> - (v + 1 == kVectors));
    for (Index r = 0; r < steps; ++r, l += l_step) {
      const Mask below = ~first<T>(r + 1);
      alignas(V) Real<T> known[kCols][kCountOf<V>];
      sums.read(column, l, last);
      column[v] = select(below, column[v], blank<V>());
      RIDGE_UNROLL
      for (int j = 0; j < kCols; ++j) {
        store(known[j], sums.columns[j][v]);
        RIDGE_UNROLL
        for (int part = 0; part < kParts<T>; ++part) {
          const V factor = splat<V>(known[j][r * kParts<T> + part]);
          RIDGE_UNROLL
          for (int w = v; w < kVectors; ++w) {
            const V term = part == 0 ? -column[w] : swapped(column[w]) * alternate<V>(1, -1);
            V& sum = sums.columns[j][w];
            sum = w == v ? mul_add(term, factor, sum, below) : mul_add(term, factor, sum);
          }
        }
      }
    }
  });
  for_each_sum([](V sum, T* at, auto mask) RIDGE_LAMBDA { store_run(at, sum, mask); });
}

// What tiles ask for while they sum. The hardware follows neither many short runs nor the pivots.
enum class Fetches { nothing, rows_of_l, next_swaps };

template <class T, Fetches kFetches>
__attribute__((noinline)) void eliminate_strip(const Panels<T>& l, Index count,
                                               const Pivots& pivots, const Block<T>& b,
                                               Range rows) {
  constexpr Index kHeight = kMostVectors * kLanes<T>;
  Index offsets[kStrip<T>];
  RIDGE_UNROLL
  for (int j = 0; j < kStrip<T>; ++j) offsets[j] = std::min<Index>(j, b.cols - 1) * b.step;
  const T* panel = l.data + rows.begin / kHeight * l.panel_step;
  const Index step = l.col_step, end = rows.end;
  T* const strip = b.data;
  Index i = rows.begin, fetched = 0;
  const auto fetch = [&](const T* column, const T* u) RIDGE_LAMBDA {
    RIDGE_UNROLL
    for (Index line = 0; line < kHeight && kFetches == Fetches::rows_of_l; line += kPerLine<T>) {
      prefetch(column + line + kHeight, kLineBytes - 1);
    }
    if (kFetches == Fetches::next_swaps && misalignment(u, 4 * kBytes<T>) == 0 && fetched < count) {
      const T* const row = b.at(pivots[fetched++], kStrip<T>);
      RIDGE_UNROLL
      for (int j = 0; j < kStrip<T>; ++j) prefetch_to_l2(row + offsets[j]);
    }
  };
  const auto none = [](const T*, const T*) RIDGE_LAMBDA {};
  for (; i + kHeight <= end; i += kHeight, panel += l.panel_step) {
    RIDGE_UNROLL
    for (Index k = 0; k < kStrip<T> * kHeight && kFetches != Fetches::nothing; k += kPerLine<T>) {
      const T* const own = strip + i + offsets[k / kHeight] + k % kHeight;
      prefetch(own + (kFetches == Fetches::rows_of_l ? 2 * kHeight : kStrip<T> * b.step));
    }
    eliminate_tile<T, kMostVectors>(panel, step, count, strip, offsets, i, Whole{}, fetch);
  }
  if constexpr (kFetches != Fetches::nothing) {
    if (i < end) eliminate_strip<T, Fetches::nothing>(l, count, pivots, b, {i, end});
  } else {
    for (; end - i > kLanes<T>; i += 2 * kLanes<T>, panel += 2 * kLanes<T>) {
      eliminate_tile<T, 2>(panel, step, count, strip, offsets, i,
                           between<T>(0, end - i - kLanes<T>), none);
    }
    if (i < end)
      eliminate_tile<T, 1>(panel, step, count, strip, offsets, i, first<T>(end - i), none);
  }
}

template <class T>
void eliminate(const Panels<T>& l, Index count, const Pivots& pivots, const Block<T>& b,
               Range rows) {
  const bool is_l_far = !l.is_padded && rows.size() * count * kBytes<T> > tuning.nearest;
  const bool is_b_far = rows.end <= count && b.rows * b.step * kBytes<T> > tuning.near;
  for (Index j = 0; j < b.cols; j += kStrip<T>) {
    const Block<T> strip = b.columns({j, std::min(j + kStrip<T>, b.cols)});
    if (rows.begin == 0) swap_rows(strip, pivots, {0, count}, true);
    (is_b_far && j + kStrip<T> < b.cols ? eliminate_strip<T, Fetches::next_swaps>
     : is_l_far                         ? eliminate_strip<T, Fetches::rows_of_l>
                : eliminate_strip<T, Fetches::nothing>)(l, count, pivots, strip, rows);
  }
}

// ---- A strip by itself ----

// For the first of the largest elements. As in iamax, NaN is passed over.
template <class T>
struct Search {
  using V = Vec<T>;
  V best = V{} - 1;
  BitsOf<V> where{}, here{};

  template <class M>
  RIDGE_INLINE void see(V v, M wanted) {
    const V size = select(wanted, sizes_of<T>(v), splat<V>(-1));
    where = size > best ? here : where;
    best = greater(size, best);
    here += 1;
  }
  // From the start of the first vector.
  RIDGE_INLINE Index found() const {
    Index row = std::numeric_limits<Index>::max();
    for (Mask lanes = equal_lanes(best, greatest<T>(best)) & kFirstParts<T>; lanes != 0;
         lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      row = std::min<Index>(row, Index{where[lane]} * kLanes<T> + lane / kParts<T>);
    }
    return row;
  }
};

// Scales the column below row k, and updates the kRest after it. Returns the next pivot's row.
template <class T, int kRest>
RIDGE_INLINE Index eliminate_column(T* column, Index step, Index k, Index rows, T factor) {
  using V = Vec<T>;
  using By = Multiplier<T>;
  const By scale = By::of(factor);
  By by[kRest + 1];
  RIDGE_UNROLL
  for (int j = 1; j <= kRest; ++j) by[j] = By::of(-column[k + j * step]);
  Search<T> search;
  for_each_vector<T>(k + 1, rows, [&](Index i, auto exists, auto wanted) RIDGE_LAMBDA {
    T* at = column + i;
    V old[kRest + 1];
    RIDGE_UNROLL
    for (int j = 0; j <= kRest; ++j) old[j] = load_or_zero(at + j * step, exists);
    const V l = scale.times(select(wanted, old[0], V{}));
    RIDGE_UNROLL
    for (int j = 0; j <= kRest; ++j) {
      const V result = j == 0 ? l : by[j].times_plus(l, old[j]);
      if (j == 1) search.see(result, wanted);
      store_run(at + j * step, select(wanted, result, old[j]), exists);
    }
  });
  return kRest == 0 ? 0 : ((k + 1) & -kLanes<T>)+search.found();
}

// The strip's diagonal starts at row `top`.
template <class T>
Index factor_strip(const Block<T>& given, Index top, const Pivots& pivots) {
  const Index rows = given.rows, step = given.step;
  const Block<T> strip{given.data, rows, given.cols, step};
  Search<T> search;
  for_each_vector<T>(top, rows, [&](Index i, auto exists, auto wanted) RIDGE_LAMBDA {
    search.see(load_or_zero(strip.data + i, exists), wanted);
  });
  Index row = (top & -kLanes<T>)+search.found(), bad = 0;
  for (Index j = 0; j < strip.cols; ++j) {
    const Index k = top + j;
    T* const column = strip.at(0, j);
    if (RIDGE_RARELY(wins_at_once(column[k]))) row = k;
    pivots.set(k, row);
    T pivot = column[row];
    for_each_below<kStrip<T>>(
        strip.cols, [&](int c) RIDGE_LAMBDA { swap_in<T, 1>(strip.at(0, c), 0, k, row); });
    if (RIDGE_RARELY(!has_safe_reciprocal(pivot))) {
      if (pivot == T{0}) bad = bad != 0 ? bad : k + 1, pivot = 1;
      const Real<T> scale = safe_scale(pivot);
      eliminate_column<T, 0>(column, step, k, rows, scale);
      pivot *= scale;
    }
    const T factor = reciprocal(pivot);
    with_constant<0, kStrip<T> - 1>(strip.cols - 1 - j, [&](auto rest) RIDGE_LAMBDA {
      row = eliminate_column<T, rest>(column, step, k, rows, factor);
    });
  }
  return bad;
}

// ---- Small matrices ----

// No row moves: those that have been pivots are masked, U's rows go out as they are used, and L is
// put in order at the end. So no load waits for a narrower store.
template <class T, int kVectors>
Index factor_small(const Block<T>& given, const Pivots& given_pivots) {
  using V = Vec<T>;
  using Bits = BitsOf<V>;
  using By = Multiplier<T>;
  constexpr int kRows = kVectors * kLanes<T>, kMostCols = LuKernels<T>::largest_small(kIsa);
  const Block<T> a{given.data, given.rows, given.cols, given.step};
  const Pivots pivots{given_pivots.data, given_pivots.is_wide, given_pivots.origin};
  alignas(V) Real<T> copy[kMostCols][kRows * kParts<T>];
  const auto vector_of = [&](Index j, int v) RIDGE_LAMBDA { return copy[j] + v * kCountOf<V>; };
  const auto element = [&](Index i, Index j) RIDGE_LAMBDA {
    return number<T>(copy[j][i * kParts<T>], copy[j][i * kParts<T> + kParts<T> - 1]);
  };
  const Mask last = first<T>(a.rows - (kRows - kLanes<T>));
  for (Index j = 0; j < a.cols; ++j) {
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const T* const at = a.at(v * kLanes<T>, j);
      store(vector_of(j, v), v + 1 < kVectors ? load(at) : load_or_zero(at, last));
    }
  }
  std::uint8_t row_at[kRows], place_of[kRows];
  RIDGE_UNROLL
  for (int i = 0; i < kRows; ++i) row_at[i] = place_of[i] = i;
  Bits numbers, alive[kVectors];
  RIDGE_UNROLL
  for (int i = 0; i < kCountOf<V>; ++i) numbers[i] = i / kParts<T>;
  V column[kVectors];
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    alive[v] = splat<Bits>(-1);
    column[v] = load_as<V>(vector_of(0, v));
  }
  std::uint64_t candidates = kFirstParts<T> & ~std::uint64_t{0} >> (64 - a.rows * kParts<T>);

  Index bad = 0;
  for (Index k = 0, count = std::min(a.rows, a.cols); k < count; ++k) {
    V sizes[kVectors], best{};
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sizes[v] = sizes_of<T>(as<V>(as<Bits>(column[v]) & alive[v]));
      best = greater(sizes[v], best);
    }
    best = greatest<T>(best);
    std::uint64_t lanes = 0;
    Bits chosen[kVectors];
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      chosen[v] = (sizes[v] == best) & alive[v];
      lanes |= std::uint64_t{equal_lanes(sizes[v], best)} << v * kCountOf<V>;
    }
    lanes &= candidates;
    const int displaced = row_at[k];
    int row = std::countr_zero(lanes) / kParts<T>;
    if (RIDGE_RARELY((lanes & (lanes - 1)) != 0 || wins_at_once(element(displaced, k)))) {
      for (; lanes != 0; lanes &= lanes - 1) {
        const int other = std::countr_zero(lanes) / kParts<T>;
        if (place_of[other] < place_of[row]) row = other;
      }
      if (wins_at_once(element(displaced, k))) row = displaced;
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) chosen[v] = numbers + v * kLanes<T> == splat<Bits>(row);
    }
    // The pivot's row reaches a general register late. So the chain to the next real pivot goes
    // without it, and takes from that row by masks.
    const auto pick = [&](const auto& vector) RIDGE_LAMBDA {
      Bits found{};
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) found |= as<Bits>(vector(v)) & chosen[v];
      return as<V>(across(found, [](Bits x, Bits y) RIDGE_LAMBDA { return x | y; }));
    };
    const V real_part = pick([&](int v) RIDGE_LAMBDA { return column[v]; });
    const V beside = pick(
        [&](int v) RIDGE_LAMBDA { return load_as<V>(vector_of(std::min(k + 1, a.cols - 1), v)); });
    T pivot = kComplex<T> ? element(row, k) : real_part[0];
    a(k, k) = pivot;

    // The pivot's own row stays in, for speed. What becomes of it is never read.
    V l[kVectors];
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      l[v] = as<V>(as<Bits>(column[v]) & alive[v]);
      alive[v] &= ~chosen[v];
    }
    if (RIDGE_RARELY(!has_safe_reciprocal(pivot))) {
      if (pivot == T{0}) bad = bad != 0 ? bad : k + 1, pivot = 1;
      const Real<T> scale = safe_scale(pivot);
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) l[v] *= scale;
      pivot *= scale;
      best = absolute(splat<V>(std::real(pivot)));
    }
    if (k + 1 == a.rows && k + 1 == a.cols) {
      pivots.set(k, k);
      row_at[k] = row;
      break;
    }
    const By scale = kComplex<T> ? By::of(reciprocal(pivot)) : By{1 / best, V{}};
    const Bits sign = kComplex<T> ? Bits{} : as<Bits>(real_part) & as<Bits>(splat<V>(-0.0));
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      l[v] = as<V>(as<Bits>(scale.times(l[v])) ^ sign);
      store(vector_of(k, v), l[v]);
    }
    const auto update = [&](Index j, bool is_next) RIDGE_LAMBDA {
      const T u = is_next && !kComplex<T> ? beside[0] : element(row, j);
      const By by = is_next && !kComplex<T> ? By{beside, V{}} : By::of(u);
      a(k, j) = u;
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        V result = mul_add(-l[v], by.straight, load_as<V>(vector_of(j, v)));
        if constexpr (kComplex<T>) result = mul_add(-swapped(l[v]), by.crossed, result);
        store(vector_of(j, v), result);
        if (is_next) column[v] = result;
      }
    };
    if (k + 1 < a.cols) update(k + 1, true);
    const int place = place_of[row];
    for (Index j = k + 2; j < a.cols; ++j) update(j, false);
    pivots.set(k, place);
    row_at[place] = displaced, place_of[displaced] = place, row_at[k] = row;
    candidates &= ~(std::uint64_t{1} << row * kParts<T>);
  }
  for (Index i = 1; i < a.rows; ++i) {
    const Index row = row_at[i], count = std::min(i, a.cols);
    for (Index j = 0; j < count; ++j) a(i, j) = element(row, j);
  }
  return bad;
}

template <class T, int... kLess>
constexpr auto all_small(std::integer_sequence<int, kLess...>) {
  return std::array{factor_small<T, kLess + 1>...};
}
template <class T>
Index small(const Block<T>& a, const Pivots& pivots) {
  static constexpr auto kByVectors = all_small<T>(
      std::make_integer_sequence<int, LuKernels<T>::largest_small(kIsa) / kLanes<T>>());
  return kByVectors[static_cast<std::size_t>(a.rows - 1) / kLanes<T>](a, pivots);
}

template <class T>
constexpr LuKernels<T> kTable = {small<T>, factor_strip<T>, eliminate<T>, swap_rows<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
