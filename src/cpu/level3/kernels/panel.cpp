// Level 3: multiplies or divides a panel, from the right, by a small upper triangle. The panel's
// rows lie along vectors and are independent. A tile sums what the earlier columns give a strip,
// and applies the strip's own triangle while it is in registers. No element is ever multiplied by
// the zeros below the diagonal, which would turn an infinity into NaN.
#include "cpu/level3/kernels/rows.h"
#include "cpu/level3/kernels/sums.h"

RIDGE_BEGIN_KERNELS

template <class T>
constexpr int kStrip = widest<T>(kMostVectors);

// A term of a complex product can be larger than either part of the result, by up to the root of 2.
template <class T>
RIDGE_INLINE bool terms_may_overflow(T factor) {
  return kComplex<T> && std::real(factor) != 0 && std::imag(factor) != 0 &&
         std::isgreater(largest_part(factor), 1);
}

// Halves the huge elements on the way, which changes no other result.
template <class T, class V>
RIDGE_INLINE V times_with_care(const Multiplier<T, V>& by, V x) {
  using Sizes = BitsOf<V>;
  // As integers, so that a NaN raises no flag.
  const Sizes is_huge =
      as<Sizes>(absolute(x)) > std::bit_cast<LaneOf<Sizes>>(kLargestSafeDividend<T>);
  const Sizes is_halved = is_huge | swapped(is_huge);
  const auto scaled = [&](V y, Real<T> scale)
                          RIDGE_LAMBDA { return y * (is_halved ? splat<V>(scale) : splat<V>(1)); };
  return scaled(by.times(scaled(x, 0.5)), 2);
}

// A strip's own triangle, as a solve applies it. Complex factors take several operations to
// prepare, so that is done once for all of its tiles.
template <class T, int kCols, class V = Vec<T>>
struct Factors {
  using By = Multiplier<T, V>;
  std::conditional_t<kComplex<T>, By, T> of_column[kCols][kCols];
  bool takes_care = false;

  RIDGE_INLINE void prepare(const PanelJob<T>& job, Index start) {
    const auto keep = [](auto& place, T factor) RIDGE_LAMBDA {
      if constexpr (kComplex<T>) {
        place = By::of(factor);
      } else {
        place = factor;
      }
    };
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) {
      const T reciprocal = job.unit ? T{1} : job.reciprocals[start + j];
      takes_care |= terms_may_overflow(reciprocal);
      keep(of_column[j][j], reciprocal);
      RIDGE_UNROLL
      for (int k = 0; k < j; ++k) keep(of_column[j][k], -job.u.value(start + k, start + j));
    }
  }
  // The diagonal's reciprocals, and the rest negated.
  RIDGE_INLINE By at(int k, int j) const {
    if constexpr (kComplex<T>) {
      return of_column[j][k];
    } else {
      return By::of(of_column[j][k]);
    }
  }
};

// `b` is the tile's rows in the panel's first column, and the strip starts at column `start`.
template <class T, bool kSolve, int kCols, int kVectors, class V, class M>
RIDGE_INLINE void apply_tile(const PanelJob<T>& job, const Factors<T, kCols, V>& factors,
                             Index start, T* b, Index step, M mask) {
  using By = Multiplier<T, V>;
  Sums<T, kVectors, kCols, V> sums;
  sums.clear();
  const Index row_step = job.u.row_step;
  const Index col_step = job.u.col_step;
  const T* u = job.u.data + start * col_step;
  V column[kVectors];
  // Only the first strip can be narrow.
  for (Index left = start; kCols == kStrip<T> && left != 0; --left, b += step, u += row_step) {
    sums.read(column, b, mask);
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) sums.add(j, column, u + j * col_step);
  }
  if constexpr (!kSolve) {
    const T* own = b;
    RIDGE_UNROLL
    for (int k = 0; k < kCols; ++k, own = stepped(own, step), u = stepped(u, row_step)) {
      sums.read(column, own, mask);
      if (job.unit) {
        RIDGE_UNROLL
        for (int v = 0; v < kVectors; ++v) sums.columns[k * kParts<T>][v] += column[v];
      } else {
        sums.add(k, column, u + k * col_step);
      }
      RIDGE_UNROLL
      for (int j = k + 1; j < kCols; ++j) sums.add(j, column, u + j * col_step);
    }
  }
  sums.combine(false, job.u.conjugated);

  // Where alpha is 1 it must not mix the parts of an infinity.
  const By alpha = By::of(job.alpha);
  const auto scale = [&](const auto& scaled) RIDGE_LAMBDA {
    sums.for_each(b, step, mask, [&](V& sum, T* at, auto lanes) RIDGE_LAMBDA {
      sum = kSolve ? scaled(load(at, lanes)) - sum : scaled(sum);
    });
  };
  if (job.alpha == T{1}) {
    scale([](V v) RIDGE_LAMBDA { return v; });
  } else {
    scale([&](V v) RIDGE_LAMBDA { return alpha.times(v); });
  }
  if constexpr (kSolve) {
    RIDGE_UNROLL
    for (int k = 0; k < kCols; ++k) {
      auto& known = sums.columns[k];
      if (const By by = factors.at(k, k); kComplex<T> && RIDGE_RARELY(factors.takes_care)) {
        RIDGE_UNROLL
        for (int v = 0; v < kVectors; ++v) known[v] = times_with_care(by, known[v]);
      } else if (!job.unit) {
        RIDGE_UNROLL
        for (int v = 0; v < kVectors; ++v) known[v] = by.times(known[v]);
      }
      RIDGE_UNROLL
      for (int j = k + 1; j < kCols; ++j) {
        const By negated = factors.at(k, j);
        RIDGE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums.columns[j][v] = negated.times_plus(known[v], sums.columns[j][v]);
        }
      }
    }
  }
  sums.for_each(b, step, mask,
                [](V sum, T* at, auto lanes) RIDGE_LAMBDA { store_run(at, sum, lanes); });
}

template <class T, bool kSolve, int kCols>
void apply_strip(const PanelJob<T>& job, Index start, T* b, Index rows, Index step) {
  Factors<T, kCols> factors;
  if constexpr (kSolve) factors.prepare(job, start);
  if constexpr (kMostVectors > 2) {
    constexpr Index kHeight = kMostVectors * kLanes<T>;
    for (; rows >= kHeight; rows -= kHeight, b += kHeight) {
      apply_tile<T, kSolve, kCols, kMostVectors>(job, factors, start, b, step, Whole{});
    }
  }
  while (rows > kLanes<T>) {
    // It leaves no part of a vector over, unless masks are free.
    Index taken = std::min<Index>(rows, 2 * kLanes<T>);
    if (!kMasksAreFree && rows > taken && rows - taken < kLanes<T>) taken = rows - kLanes<T>;
    apply_tile<T, kSolve, kCols, 2>(job, factors, start, b, step, Early{2 * kLanes<T> - taken});
    rows -= taken, b += taken;
  }
  if (!kMasksAreFree && rows == kLanes<T>) {
    apply_tile<T, kSolve, kCols, 1>(job, factors, start, b, step, Whole{});
  } else if (rows > 0) {
    apply_tile<T, kSolve, kCols, 1>(job, factors, start, b, step, first<T>(rows));
  }
}

template <class T, bool kSolve, int kCols>
void apply_strip(const PanelJob<T>& job, Index start, T* b, Index rows, Index step,
                 Index row_step) {
  Factors<T, kCols, Piece<T>> factors;
  if constexpr (kSolve) factors.prepare(job, start);
  for (; rows > 0; --rows, b += row_step) {
    apply_tile<T, kSolve, kCols, 1>(job, factors, start, b, step, Single{});
  }
}

template <class T, bool kSolve, class... Steps, int... kCol>
constexpr auto all_strips(std::integer_sequence<int, kCol...>) {
  using Strip = void (*)(const PanelJob<T>&, Index, T*, Index, Steps...);
  return std::array<Strip, kStrip<T>>{apply_strip<T, kSolve, kCol + 1>...};
}
template <class T, bool kSolve, class... Steps>
constexpr auto kStrips =
    all_strips<T, kSolve, Steps...>(std::make_integer_sequence<int, kStrip<T>>());

template <class T, class... Steps>
void apply(const PanelJob<T>& job, T* b, Index rows, Steps... steps) {
  const auto& by_width = job.solve ? kStrips<T, true, Steps...> : kStrips<T, false, Steps...>;
  if (job.order <= kStrip<T>) return by_width[job.order - 1](job, 0, b, rows, steps...);
  const Index strips = ceil_div(job.order, kStrip<T>);
  for (Index done = 0; done < strips; ++done) {
    const Index end = job.order - (job.solve ? strips - 1 - done : done) * kStrip<T>;
    const Index start = std::max<Index>(end - kStrip<T>, 0);
    by_width[end - start - 1](job, start, b, rows, steps...);
  }
}

template <class T>
constexpr PanelKernels<T> kTable = {apply<T, Index>, apply<T, Index, Index>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
