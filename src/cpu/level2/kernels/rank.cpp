// Level 2: rank updates, a column at a time, or a few if they are long.
//
// There are no masks. The vectors at a column's ends overlap their neighbours, and are loaded
// before those are stored, so both write the same values. A masked store takes a dozen cycles with
// AVX2 on AMD, and on any CPU a load that overlaps one waits for it, as packed columns would.
#include "cpu/level2/kernels.h"
#include "cpu/simd/simd.h"
#include "cpu/simd/unroll.h"

RIDGE_BEGIN_KERNELS

// Wider stores lose a fifth at a column's ends on Zen 4. Between the ends of a long one they gain
// as much on Zen 5.
constexpr int kStoreBytes = std::min(kVectorBytes, 32);

template <class T, int kTerms>
struct Column {
  T* a;
  Index length;
  const T* x[kTerms];
  Piece<T> factors[kTerms];

  // A function from i to the new value of the kSize bytes there.
  template <int kSize>
  RIDGE_INLINE auto updated() const {
    using By = Multiplier<T, Piece<T, kSize>>;
    const auto by = [&](int t)
                        RIDGE_LAMBDA { return By::of(number<T>(factors[t][0], factors[t][1])); };
    return [this, first = by(0), second = by(kTerms - 1)](Index i) RIDGE_LAMBDA {
      const auto term = [&](int t) RIDGE_LAMBDA {
        const auto piece = load_piece<kSize>(x[t] + i);
        return kComplex<T> ? in_register(piece) : piece;
      };
      const auto value = first.times_plus(term(0), load_piece<kSize>(a + i));
      return kTerms == 2 ? second.times_plus(term(kTerms - 1), value) : value;
    };
  }

  // For at most 2 kSize bytes.
  template <int kSize>
  RIDGE_INLINE void update_short() const {
    if constexpr (kSize < kBytes<T>) {
      store_piece<sizeof(T)>(a, updated<sizeof(T)>()(0));
    } else {
      const Index last = length - kSize / kBytes<T>;
      if (last <= 0) return update_short<kSize / 2>();
      auto at = updated<kSize>();
      const auto tail = at(last);
      store_piece<kSize>(a, at(0));
      store_piece<kSize>(a + last, tail);
    }
  }

  template <bool kMayBeLong>
  RIDGE_INLINE void update() const {
    constexpr Index kStep = kStoreBytes / kBytes<T>;
    if (length <= 2 * kStep) return update_short<kStoreBytes>();
    auto at = updated<kStoreBytes>();
    const auto take = [&](auto... places) RIDGE_LAMBDA {
      [&](auto... values) RIDGE_LAMBDA { (store(a + places, values), ...); }(at(places)...);
    };
    const Index last = length - kStep;
    if (last <= 2 * kStep) return take(0, kStep, last);
    Index i = kStep - misalignment(a, kStoreBytes);
    take(0, i);
    i += kStep;
    if constexpr (kMayBeLong) {
      static_assert(!kMayBeLong || kVectorBytes == 2 * kStoreBytes);
      // A shorter column would not repay the step to the start of a line.
      if (length >= 5 * kPerLine<T>) {
        if (misalignment(a + i) >= kStep) take(std::exchange(i, i + kStep));
        auto whole = updated<kVectorBytes>();
        for (; i < last - 2 * kStep; i += 2 * kStep) store(a + i, whole(i));
      }
    }
    for (; i < last - 2 * kStep; i += 2 * kStep) take(i, i + kStep);
    i < last - kStep ? take(i, i + kStep, last) : take(i, last);
  }
};

template <class T, int kTerms, Shape kShape, bool kMayBeLong>
__attribute__((noinline)) void update_columns(const Update<T>& job, Range cols) {
  const bool hermitian = kComplex<T> && job.hermitian;
  const Index rows = job.a.rows;
  const Index curve = job.a.curve;
  Column<T, kTerms> column;
  Multiplier<T, Piece<T>> alphas[kTerms];
  const T* y[kTerms];
  // A second term has the first one's vectors, so both are plain.
  const Index y_step = kTerms == 2 ? 1 : job.y.step;
  column.a = job.a.base;
  Index step = job.a.step + curve;
  RIDGE_UNROLL
  for (int t = 0; t < kTerms; ++t) {
    const auto term = job.term(t);
    alphas[t] = Multiplier<T, Piece<T>>::of(term.alpha, term.y.conjugated);
    column.x[t] = term.x.first + (kShape == Shape::lower ? cols.begin : 0);
    y[t] = term.y.first + cols.begin * y_step;
  }
  if (cols.begin != 0) [[unlikely]] {
    column.a = job.a.column(cols.begin) + (kShape == Shape::lower ? cols.begin : 0);
    step = job.a.step_after(cols.begin);
  }
  for (Index j = cols.begin; j < cols.end; ++j, step += curve) {
    column.length = kShape == Shape::upper ? j + 1 : kShape == Shape::lower ? rows - j : rows;
    RIDGE_UNROLL
    for (int t = 0; t < kTerms; ++t) {
      column.factors[t] = alphas[t].times(load_piece<sizeof(T)>(y[t]));
      y[t] += y_step;
    }
    column.template update<kMayBeLong>();
    if constexpr (kComplex<T> && kShape != Shape::full) {
      if (hermitian) column.a[kShape == Shape::lower ? 0 : j].imag(0);
    }
    column.a = stepped(column.a, step + (kShape == Shape::lower));
    RIDGE_UNROLL
    for (int t = 0; t < kTerms; ++t) column.x[t] += kShape == Shape::lower;
  }
}

// Columns that are aligned alike, from the shortest. They share the loads of x, and the work of
// finding their ends.
template <class T, int kTerms, Shape kShape>
struct Bundle {
  using V = Vec<T>;
  static constexpr int kCols = kComplex<T> && kTerms == 2 ? 2 : 4;
  static constexpr Index kStep = kLanes<T>;
  static constexpr Index kLeastLength = 4 * kStep;  // Which keeps the ends apart.

  T* columns[kCols];
  const T* x[kTerms];
  Multiplier<T> by[kCols][kTerms];

  // The vectors at these rows, which may overlap, of the columns from kFirst up to kEnd.
  template <int kFirst, int kEnd, std::size_t kCount>
  RIDGE_INLINE void take(const Index (&rows)[kCount]) {
    V values[kCols][kCount];
    // Loads go first: one waits for an earlier store to the same place in another page.
    RIDGE_UNROLL
    for (std::size_t n = 0; n < kCount * kTerms; ++n) {
      const std::size_t v = n / kTerms, t = n % kTerms;
      const V term = in_register(load(x[t] + rows[v]));
      RIDGE_UNROLL
      for (int k = kFirst; k < kEnd; ++k) {
        values[k][v] =
            by[k][t].times_plus(term, t == 0 ? load(columns[k] + rows[v]) : values[k][v]);
      }
    }
    RIDGE_UNROLL
    for (std::size_t n = kFirst * kCount; n < kEnd * kCount; ++n) {
      store(columns[n / kCount] + rows[n % kCount], values[n / kCount][n % kCount]);
    }
  }

  // At the diagonal each column reaches `rise` rows further than the last. Its end has the vectors
  // at `inner` and `outer`.
  template <int kColumn = 0>
  RIDGE_INLINE void take_stairs(Index inner, Index outer, Index rise) {
    take<kColumn, kColumn + 1>({inner, outer});
    if constexpr (kColumn + 1 < kCols) {
      constexpr Index kOnward = kShape == Shape::upper ? kStep : -kStep;
      take<kColumn + 1, kCols>({inner});
      if (rise != kOnward) take<kColumn + 1, kCols>({inner + kOnward});
      take_stairs<kColumn + 1>(inner + rise, outer + rise, rise);
    }
  }

  // The shortest column holds these rows.
  RIDGE_INLINE void update(Range rows, Index rise) {
    const Index first = rows.begin + kStep - misalignment(columns[0] + rows.begin, kVectorBytes);
    const Index last = first + ((rows.end - kStep - first) & -kStep);
    kShape == Shape::lower ? take_stairs(first, rows.begin, rise)
                           : take<0, kCols>({rows.begin, first});
    for (Index i = first + kStep; i < last; i += kStep) take<0, kCols>({i});
    if (kShape != Shape::upper && last == rows.end - kStep) return take<0, kCols>({last});
    kShape == Shape::upper ? take_stairs(last, rows.end - kStep, rise)
                           : take<0, kCols>({last, rows.end - kStep});
  }
};

// Bundles fill panels, which start from the longest column.
template <class T, int kTerms, Shape kShape>
__attribute__((noinline)) void update_panels(const Update<T>& job, Range cols) {
  using Some = Bundle<T, kTerms, kShape>;
  constexpr int kCols = Some::kCols;
  constexpr bool kUpper = kShape == Shape::upper, kLower = kShape == Shape::lower;
  const Columns<T> a = job.a.copy();
  const bool hermitian = kComplex<T> && kShape != Shape::full && job.hermitian;
  const Index apart = kShape == Shape::full
                          ? kLanes<T> >> std::countr_zero(static_cast<unsigned>(a.step | kLanes<T>))
                      : a.curve == 0 ? kLanes<T>
                                     : 2 * kLanes<T>;
  const Index rise = kLower ? -apart : apart;
  Some bundle;
  Multiplier<T, Piece<T>> alphas[kTerms];
  const T* y[kTerms];
  const Index y_step = kTerms == 2 ? 1 : job.y.step;
  RIDGE_UNROLL
  for (int t = 0; t < kTerms; ++t) {
    const auto term = job.term(t);
    alphas[t] = Multiplier<T, Piece<T>>::of(term.alpha, term.y.conjugated);
    bundle.x[t] = term.x.first;
    y[t] = term.y.first;
  }
  for (const Index width = kCols * apart; cols.size() >= width;
       kUpper ? cols.end -= width : cols.begin += width) {
    const Index first = kUpper ? cols.end - width : cols.begin + (kLower ? width - apart : 0);
    if ((kUpper ? first + 1 : a.rows - (kLower ? first + apart - 1 : 0)) < Some::kLeastLength)
      break;
    RIDGE_UNROLL
    for (int k = 0; k < kCols; ++k) bundle.columns[k] = a.column(first + k * rise);
    for (Index j = first; j < first + apart; ++j) {
      RIDGE_UNROLL
      for (int n = 0; n < kCols * kTerms; ++n) {
        const int k = n / kTerms, t = n % kTerms;
        const auto factor = alphas[t].times(load_piece<sizeof(T)>(y[t] + (j + k * rise) * y_step));
        bundle.by[k][t] = Multiplier<T>::of(number<T>(factor[0], factor[1]));
      }
      bundle.update({kLower ? j : 0, kUpper ? j + 1 : a.rows}, rise);
      RIDGE_UNROLL
      for (int k = 0; k < kCols; ++k) {
        if constexpr (kComplex<T>) {
          if (hermitian) bundle.columns[k][j + k * rise].imag(0);
        }
        bundle.columns[k] += kShape == Shape::full ? a.step : a.step_after(j + k * rise);
      }
    }
  }
  update_columns<T, kTerms, kShape, false>(job, cols);
}

template <class T, int kTerms, Shape kShape, bool kMayBeLong>
RIDGE_INLINE void update_with(const Update<T>& job, Range cols) {
  // With wider vectors, sweep.cpp has the masks to do this better.
  if constexpr (kVectorBytes == kStoreBytes) {
    // A smaller triangle has too few long columns to repay the start.
    constexpr Index kLeast =
        kShape == Shape::full ? Bundle<T, 1, kShape>::kLeastLength : 12 * kLanes<T>;
    if (job.a.rows >= kLeast) return update_panels<T, kTerms, kShape>(job, cols);
  }
  update_columns<T, kTerms, kShape, kMayBeLong>(job, cols);
}

template <class T, bool kMayBeLong = false>
void update(const Update<T>& job, Range cols) {
  // Testing each column's length would cost a small matrix up to a tenth.
  if constexpr (!kMayBeLong && kVectorBytes > kStoreBytes) {
    if (job.a.rows >= 8 * kPerLine<T>) return update<T, true>(job, cols);
  }
  const auto of_triangle = [&]<Shape kShape>() RIDGE_LAMBDA {
    job.mirrored ? update_with<T, 2, kShape, kMayBeLong>(job, cols)
                 : update_with<T, 1, kShape, kMayBeLong>(job, cols);
  };
  if (job.a.below == 0) return of_triangle.template operator()<Shape::upper>();
  if (job.a.above == 0) return of_triangle.template operator()<Shape::lower>();
  update_with<T, 1, Shape::full, kMayBeLong>(job, cols);
}

template <class T>
constexpr RankKernels<T> kTable = {update<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
