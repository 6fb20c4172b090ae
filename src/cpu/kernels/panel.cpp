// Level 3: multiplies or divides a panel, from the right, by a small upper triangle. The panel's
// rows lie along vectors and are independent. A strip of columns takes what the earlier columns
// give it from the ordinary tile, so only the strip's own triangle is done here. No element is ever
// multiplied by the zeros below the diagonal, which would turn an infinity into NaN.
#include "cpu/kernels/simd.h"

RIDGE_BEGIN_KERNELS

// As wide as the largest tile.
template <class T>
constexpr int kStrip = 6 / kParts<T>;

// For a diagonal with no safe reciprocal.
template <class T>
__attribute__((noinline)) Vec<T> divide_each(Vec<T> v, Index count, T divisor) {
  T elements[kLanes<T>];
  store(elements, v);
  for (Index i = 0; i < count; ++i) elements[i] = divide(elements[i], divisor);
  return load(elements);
}

template <class T, bool kSolve, int kCols>
void apply_strip(const Operand<T>& u, bool unit, const T* reciprocals, T alpha, T* b, Index rows,
                 Index step) {
  using By = Multiplier<T>;
  // Indexed by column and row. A solve subtracts, and multiplies by reciprocals.
  By entries[kCols][kCols];
  RIDGE_UNROLL
  for (int j = 0; j < kCols; ++j) {
    RIDGE_UNROLL
    for (int k = 0; k < j; ++k) entries[j][k] = By::of(kSolve ? -u.value(k, j) : u.value(k, j));
    entries[j][j] = By::of(unit ? T{1} : reciprocals != nullptr ? reciprocals[j] : u.value(j, j));
  }
  const bool scales = alpha != T{1};
  const By by_alpha = By::of(alpha);

  const auto apply = [&](T* at, Index count, auto mask, auto divides) RIDGE_LAMBDA {
    Vec<T> x[kCols];
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) {
      x[j] = load(at + j * step, mask);
      if (scales) x[j] = by_alpha.times(x[j]);
    }
    RIDGE_UNROLL
    for (int done = 0; done < kCols; ++done) {
      const int j = kSolve ? done : kCols - 1 - done;
      if (!kSolve && !unit) x[j] = entries[j][j].times(x[j]);
      RIDGE_UNROLL
      for (int k = 0; k < j; ++k) x[j] = entries[j][k].times_plus(x[k], x[j]);
      if (kSolve && !unit) {
        x[j] = divides ? divide_each(x[j], count, u.value(j, j)) : entries[j][j].times(x[j]);
      }
    }
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) store(at + j * step, x[j], mask);
  };
  Index i = 0;
  if (kSolve && !unit && reciprocals == nullptr) [[unlikely]] {
    for (; i < rows; i += kLanes<T>) {
      const Index count = std::min<Index>(rows - i, kLanes<T>);
      apply(b + i, count, first<T>(count), std::true_type());
    }
  }
  for (; i + kLanes<T> <= rows; i += kLanes<T>) apply(b + i, 0, Whole{}, std::false_type());
  if (i < rows) apply(b + i, 0, first<T>(rows - i), std::false_type());
}

template <class T, bool kSolve, int... kCol>
constexpr auto all_strips(std::integer_sequence<int, kCol...>) {
  return std::array{apply_strip<T, kSolve, kCol + 1>...};
}
template <class T, bool kSolve>
constexpr auto kStrips = all_strips<T, kSolve>(std::make_integer_sequence<int, kStrip<T>>());

template <class T>
void apply(const PanelJob<T>& job, const T* reciprocals, T* b, Index rows, Index step) {
  const auto& tiles = kernels<TileKernels<T>>();
  Product<T> block{{{rows, kStrip<T>, kStrip<T>, rows}, b, step},
                   job.order,
                   {b, 1, step},
                   job.u,
                   job.solve ? T{-1} : job.alpha,
                   job.solve ? job.alpha : T{1}};
  // The narrow strip comes first, where it needs no tile.
  const Index strips = ceil_div(job.order, kStrip<T>);
  for (Index done = 0; done < strips; ++done) {
    const Index end = job.order - (job.solve ? strips - 1 - done : done) * kStrip<T>;
    const Index j = std::max<Index>(end - kStrip<T>, 0);
    block.c.base = b + j * step;
    block.c.cols = end - j;
    block.depth = j;
    block.b.data = job.u.at(0, j);
    if (job.solve && j > 0) tiles.multiply(block, {});
    (job.solve ? kStrips<T, true> : kStrips<T, false>)[end - j - 1](
        job.u.from(j, j), job.unit, reciprocals != nullptr ? reciprocals + j : nullptr,
        job.solve && j > 0 ? T{1} : job.alpha, block.c.base, rows, step);
    if (!job.solve && j > 0) tiles.multiply(block, {});
  }
}

template <class T>
constexpr PanelKernels<T> kTable = {apply<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
