// Level 2: rank updates, a column at a time.
//
// There are no masks. The vectors at a column's ends overlap their neighbours, and are loaded
// before those are stored, so both write the same values. A masked store takes a dozen cycles with
// AVX2 on AMD, and on any CPU a load that overlaps one waits for it, as packed columns would.
#include "cpu/level2/kernels.h"
#include "cpu/simd/simd.h"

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
void update_columns(const Update<T>& job, Range cols) {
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

template <class T, bool kMayBeLong = false>
void update(const Update<T>& job, Range cols) {
  // Testing each column's length would cost a small matrix up to a tenth.
  if constexpr (!kMayBeLong && kVectorBytes > kStoreBytes) {
    if (job.a.rows >= 8 * kPerLine<T>) return update<T, true>(job, cols);
  }
  const auto of_triangle = [&]<Shape kShape>() RIDGE_LAMBDA {
    (job.mirrored ? update_columns<T, 2, kShape, kMayBeLong>
                  : update_columns<T, 1, kShape, kMayBeLong>)(job, cols);
  };
  if (job.a.below == 0) return of_triangle.template operator()<Shape::upper>();
  if (job.a.above == 0) return of_triangle.template operator()<Shape::lower>();
  update_columns<T, 1, Shape::full, kMayBeLong>(job, cols);
}

template <class T>
constexpr RankKernels<T> kTable = {update<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
