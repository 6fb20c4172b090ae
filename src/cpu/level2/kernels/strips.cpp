// Products with a general matrix that is small, or has few columns or few rows. Its sums stay in
// registers until they go to y. With vectors of 16 bytes, groups are faster.
#include "cpu/level2/kernels/finish.h"
#include "cpu/level2/kernels/strip.h"

RIDGE_BEGIN_KERNELS

// Enough separate sums to keep the multiply-add units busy. They decide the bits, so a matrix never
// has strips of both kinds.
template <class T, int kVectors>
using StripOf = Strip<T, kVectors, (kVectors <= 2 ? 4 : 2) / kParts<T>>;

// Just past the matrix, or its start if loads may not run on from one column to the next.
template <class T>
RIDGE_INLINE const T* end_of_inside(const Columns<const T>& a) {
  return a.base + (is_snug(a, a.rows) ? (a.cols - 1) * a.step + a.rows : 0);
}

// For fewer rows than a vector holds.
template <class T>
void multiply_short_strip(const Sweep<T>& sweep, const T& alpha, const T* x, const T& beta, T* y) {
  const Mask rows = first<T>(sweep.a.rows);
  const Held<T> lanes = held<T>(rows);
  const T* const end = end_of_inside(sweep.a);
  const Index step = sweep.a.step;
  const T* column = sweep.a.base;
  StripOf<T, 1> strip;
  const auto add = [&](int k) RIDGE_LAMBDA {
    with_inside(end - column >= kLanes<T>, [&](auto inside) RIDGE_LAMBDA {
      strip.add(k % std::size(strip.sums), 0, load_only<inside>(column, lanes), x + k, lanes);
    });
    column += step;
  };
  Index left = sweep.a.cols;
  for (; left >= 4; left -= 4, x += 4) for_each<4>(add);
  if (left > 0) for_each_below<3>(left, add);
  finish(strip.total(0, sweep.conjugate_down), alpha, beta, y, rows);
}

// `count` strips of kVectors, from row i. In the last rows of the matrix, the last vector moves
// back to end with them: where it overlaps its neighbour, both get the same bits.
template <class T, int kVectors>
__attribute__((noinline)) void multiply_strips_of(const Sweep<T>& sweep, const T& given_alpha,
                                                  const T* x, const T& given_beta, T* y, Index i,
                                                  Index count) {
  constexpr Index kStep = kLanes<T>;
  // Copies, which the stores to y cannot change.
  const Columns<const T> a = sweep.a.copy();
  const bool conjugate = sweep.conjugate_down;
  const T alpha = given_alpha, beta = given_beta;
  // The processor follows a few columns by itself.
  const bool prefetches = a.cols > 16 && a.rows * a.cols * kBytes<T> > 2 * tuning.nearest;
  const T* const unfetched = x + (prefetches ? a.cols - kColumnsAhead - 1 : 0);
  for (; count > 0; --count, i += kVectors * kStep) {
    const Index last = std::min((kVectors - 1) * kStep, a.rows - kStep - i);
    const auto offset = [&](int v) RIDGE_LAMBDA { return v < kVectors - 1 ? v * kStep : last; };
    StripOf<T, kVectors> strip;
    constexpr int kSets = std::extent_v<decltype(strip.sums)>;
    constexpr int kTurn = std::max(kSets, 2);
    const T* column = a.base + i;
    const T* factor = x;
    const auto add = [&](int k) RIDGE_LAMBDA {
      if (kVectors > 2 && factor < unfetched)
        strip.prefetch_from(column, kColumnsAhead * a.step * kBytes<T>);
      for_each<kVectors>([&](int v) RIDGE_LAMBDA {
        strip.add(k % kSets, v, load(column + offset(v)), factor + k);
      });
      column = stepped(column, a.step);
    };
    for (const T* const end = x + (a.cols & -kTurn); factor != end; factor += kTurn)
      for_each<kTurn>(add);
    if (const Index rest = a.cols & (kTurn - 1); rest > 0) for_each_below<kTurn - 1>(rest, add);

    Vec<T> results[kVectors];
    for_each<kVectors>([&](int v) RIDGE_LAMBDA { results[v] = strip.total(v, conjugate); });
    finish(results, alpha, beta, [&](int v) RIDGE_LAMBDA { return load(y + i + offset(v)); });
    for_each<kVectors>([&](int v) RIDGE_LAMBDA { store(y + i + offset(v), results[v]); });
  }
}

/// y = alpha A x + beta y.
template <class T>
void multiply_strips(const Sweep<T>& sweep, const T& alpha, const T* x, const T& beta, T* y) {
  constexpr Index kStep = kLanes<T>;
  constexpr int kTallest = 6;
  if (sweep.a.rows < kStep) return multiply_short_strip(sweep, alpha, x, beta, y);
  const auto take = [&](Index vectors, Index from, Index count) RIDGE_LAMBDA {
    with_constant<1, kTallest>(vectors, [&](auto tall) RIDGE_LAMBDA {
      multiply_strips_of<T, tall>(sweep, alpha, x, beta, y, from * kStep, count);
    });
  };
  const Index vectors = ceil_div(sweep.a.rows, kStep);
  if (vectors <= kTallest) return take(vectors, 0, 1);
  // The rest has at least three vectors, so one or two borrow from a whole strip.
  const Index rest = vectors % kTallest;
  const Index borrowed = rest == 1 || rest == 2 ? 3 : 0;
  const Index whole = vectors / kTallest - (borrowed != 0);
  if (whole != 0) take(kTallest, 0, whole);
  if (borrowed != 0) take(kTallest - borrowed, whole * kTallest, 1);
  if (rest != 0) take(rest + borrowed, vectors - rest - borrowed, 1);
}

// For picking row kRow from columns of kRows that fill several vectors, one vector at a time: lanes
// from vector kNext join those that are in place.
template <int kCount, int kRows, int kRow, int kNext>
constexpr int row_lane(int lane) {
  const int source = lane * kRows + kRow;
  return source / kCount == kNext        ? kCount + source % kCount
         : kNext == 1 && source < kCount ? source
                                         : lane;
}

/// Dot products with real columns so short that adding up lanes would be most of the work.
template <class T, int kRows>
void multiply_short_columns(const Columns<const T>& a, T alpha, const T* x, T beta, T* y) {
  using V = Vec<T>;
  T factors[kRows];
  for_each<kRows>([&](int i) RIDGE_LAMBDA { factors[i] = x[i]; });
  const bool adds = beta != 0;
  const Index step = a.step;
  const T* column = a.base;
  const T* const end = y + a.cols;
  // With no gaps, a lane can do what the loop below does for a column.
  for (; step == kRows && end - y >= kLanes<T>; y += kLanes<T>, column += kRows * kLanes<T>) {
    V sum{};
    unrolled<kRows>([&](auto i) RIDGE_LAMBDA {
      V row = load(column);
      unrolled<kRows - 1>([&](auto v) RIDGE_LAMBDA {
        row = shuffle<row_lane<kLanes<T>, kRows, i, v + 1>>(row, load(column + (v + 1) * kLanes<T>),
                                                            kEachLane<V>);
        return true;
      });
      sum = mul_add(row, splat<V>(factors[i]), sum);
      return true;
    });
    store(y, adds ? mul_add(sum, splat<V>(alpha), load(y) * beta) : sum * alpha);
  }
  for (; y != end; ++y, column += step) {
    T sum = 0;
    for_each<kRows>([&](int i) RIDGE_LAMBDA { sum = plus_product(sum, column[i], factors[i]); });
    *y = adds ? plus_product(*y * beta, sum, alpha) : sum * alpha;
  }
}

/// Dot products with real columns that fit in half a vector. Two share one, which spares the first
/// and longest round of adding up lanes. There are at least kLanes columns, as there are in any
/// thread's share. The kernel for fewer may give a sum that underflows the other sign of zero.
template <class T>
void multiply_column_pairs(const Columns<const T>& a, T alpha, const T* x, T beta, T* y) {
  using V = Vec<T>;
  constexpr int kHalf = kLanes<T> / 2;
  const Mask low = first<T>(a.rows);
  const Mask high = low << kHalf;
  const V xs = load_or_zero(x, low);
  const V xs_high = swapped<kHalf>(xs);
  const Index step = a.step;
  const Index cols = a.cols;
  const auto take = [&, base = a.base](Index j, auto unfinished) RIDGE_LAMBDA {
    V dots[kHalf];
    const T* column = base + j * step;
    for_each<kHalf>([&](int k) RIDGE_LAMBDA {
      dots[k] = mul_add(load_for_masked(column, low), xs, V{}, low);
      dots[k] = mul_add(load_for_masked(column + kHalf * (step - 1), high), xs_high, dots[k], high);
      column = stepped(column, step);
    });
    finish(folded<kHalf, 1, kHalf / 2>(dots), alpha, beta, y + j, unfinished);
  };
  Index j = 0;
  for (; j + kLanes<T> <= cols; j += kLanes<T>) take(j, Whole{});
  if (j < cols) take(cols - kLanes<T>, first<T>(kLanes<T>) & ~first<T>(j + kLanes<T> - cols));
}

// A vector of dot products at a time, with one pointer that walks along their columns.
template <class T>
void multiply_columns(const Sweep<T>& sweep, const T& alpha, const T* x, const T& beta, T* y) {
  using V = Vec<T>;
  constexpr int kSide = kLanes<T>;
  const Index step = sweep.a.step;
  const Index whole = sweep.a.rows & -kSide;
  const Index rest = sweep.a.rows - whole;
  const Index cols = sweep.a.cols;
  // The last vector ends with the columns, unless they are shorter than it.
  const Index last_row = whole != 0 ? sweep.a.rows - kSide : 0;
  const Held<T> last = held<T>(first<T>(rest) << (whole - last_row) * kParts<T>);
  const V last_xs = whole != 0 ? load_only<true>(x + last_row, last) : load_or_zero(x, last);
  const T* const end = end_of_inside(sweep.a);
  const V signs = alternate<V>(1, sweep.conjugate_across ? -1 : 1);
  const auto take = [&, base = sweep.a.base, by = alpha, plus = beta](
                        auto vectors, Index j, Index count, auto outputs) RIDGE_LAMBDA {
    constexpr int kVectors = vectors;
    V dots[kVectors][kParts<T>][kSide];
    const auto dot = [&](int k, int part)
                         RIDGE_LAMBDA -> V& { return dots[k / kSide][part][k % kSide]; };
    for_each<kVectors * kCountOf<V>>([&](int s)
                                         RIDGE_LAMBDA { dot(s / kParts<T>, s % kParts<T>) = V{}; });
    // Spare lanes are zero in both factors.
    const auto add = [&](Index i, auto rows, V xs, auto inside) RIDGE_LAMBDA {
      const T* at = base + j * step + i;
      // One pointer reaches four columns, by the processor's addressing modes.
      Index three = 3 * step * kBytes<T>;
      asm("" : "+r"(at), "+r"(three));
      // It stops at the last column: a load can take hundreds of cycles even with its mask off.
      for_each_below<kVectors * kSide>(count, [&](int k) RIDGE_LAMBDA {
        const Index bytes = k % 4 == 3 ? three : k % 4 * step * kBytes<T>;
        V a = load_only<inside>(
            reinterpret_cast<const T*>(reinterpret_cast<const char*>(at) + bytes), rows);
        if constexpr (kComplex<T>) {
          a = in_register(a);
          dot(k, 1) = mul_add(a, swapped(xs), dot(k, 1));
        }
        dot(k, 0) = mul_add(a, xs, dot(k, 0));
        if (k % 4 == 3) at = stepped(at, 4 * step);
      });
    };
    for (Index i = 0; i != whole; i += kSide) add(i, Whole{}, load(x + i), std::true_type());
    if (rest != 0) {
      with_inside(whole != 0 || end - base >= (j + count - 1) * step + kSide,
                  [&](auto inside) RIDGE_LAMBDA { add(last_row, last, last_xs, inside); });
    }
    for_each<kVectors>([&](int v) RIDGE_LAMBDA {
      finish(totals_of<T, kSide>(dots[v], signs), by, plus, y + j + v * kSide, outputs);
    });
  };
  constexpr std::integral_constant<int, 1> kOne;
  Index j = 0;
  // It takes eight sums to cover the latency of a multiply-add.
  if constexpr (kCountOf<V> < 8) {
    constexpr Index kPair = Index{2} * kSide;
    for (; j + kPair <= cols; j += kPair) take(std::integral_constant<int, 2>(), j, kPair, Whole{});
  }
  for (; j + kSide <= cols; j += kSide) take(kOne, j, kSide, Whole{});
  if (j < cols) take(kOne, j, cols - j, first<T>(cols - j));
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
  multiply_columns(sweep, alpha, x, beta, y);
}

template <class T>
constexpr StripKernels<T> make_table() {
  if constexpr (kVectorBytes < 32) {
    return {};
  } else {
    return {{multiply_strips<T>, multiply_across<T>}};
  }
}
template <class T>
constexpr StripKernels<T> kTable = make_table<T>();

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
