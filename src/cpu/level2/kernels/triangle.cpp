// Products with a whole triangle. A lower one is an upper one turned end for end.
//
// Vectors are counted from the edge of the matrix that all columns reach. They then meet the
// diagonal in the same lanes everywhere, so there is next to nothing to work out.
#include "cpu/level2/kernels/finish.h"
#include "cpu/level2/kernels/strip.h"

RIDGE_BEGIN_KERNELS

// The `count` lanes nearest to the edge.
template <class T, bool kLower>
RIDGE_INLINE Held<T> nearest(Index count) {
  alignas(kLineBytes) static constexpr Run<T, kLower ? 0 : -kLanes<T>, kLower ? kLanes<T> : 0> kRun(
      kLanes<T>);
  return kRun.from(kLower ? kLanes<T> - count : count - kLanes<T>);
}

// Goes from column to column, away from the shortest.
template <class T, bool kLower>
struct Walker {
  const T* column;
  Index stride;  // In bytes, as is the curve.
  Index curve;

  RIDGE_INLINE Walker(const Columns<const T>& a, Index from_tip, Index row) {
    const Index first = kLower ? a.cols - 1 - from_tip : from_tip;
    column = a.column(first) + row;
    stride = (kLower ? -1 : 1) * a.step_after(first - kLower) * kBytes<T>;
    curve = a.curve * kBytes<T>;
  }
  RIDGE_INLINE const T* next() {
    const T* const taken = column;
    column = reinterpret_cast<const T*>(stepped(reinterpret_cast<const char*>(taken), stride));
    stride += curve;
    asm("" : "+r"(stride));
    return taken;
  }
};

// A strip, and its way along the rows from the diagonal. With lambdas for these functions, GCC 12
// would keep the sums on the stack.
template <class T, bool kLower>
struct Rows {
  static constexpr Index kStep = kLanes<T>;
  static constexpr Index kAway = kLower ? -1 : 1;

  Walker<T, kLower> columns;
  const T* factor;
  Index left;
  Index unfetched;  // Prefetching stops with this many columns left.
  Strip<T, kTallestStrip> strip{};

  // A column that holds kWhole vectors, and these lanes of the next.
  template <int kWhole, bool kInside = true, class M = Whole>
  RIDGE_INLINE void take(M lanes = {}) {
    if (left-- > unfetched) {
      constexpr Index kAhead = kColumnsAhead;
      strip.prefetch_from(columns.column - (kLower ? (kTallestStrip - 1) * kStep : 0),
                          kAhead * columns.stride + kAhead * (kAhead - 1) / 2 * columns.curve);
    }
    const T* const column = columns.next();
    RIDGE_UNROLL
    for (int v = 0; v < kWhole; ++v) strip.add(0, v, load(column + kAway * v * kStep), factor);
    if constexpr (kWhole < kTallestStrip) {
      strip.add(0, kWhole, load_only<kInside>(column + kAway * kWhole * kStep, lanes), factor,
                lanes);
    }
    factor += kAway;
  }

  template <int kWhole = 0>
  RIDGE_INLINE void take_all(Index diagonal) {
    if constexpr (kWhole == kTallestStrip) {
      while (left > 0) take<kWhole>();
    } else if (left < kStep) {
      for (Index k = 0; left > 0; ++k) take<kWhole, false>(nearest<T, kLower>(k + diagonal));
    } else {
      for (Index k = 0; k < kStep; ++k) take<kWhole>(nearest<T, kLower>(k + diagonal));
      take_all<kWhole + 1>(diagonal);
    }
  }
};

// Pass::down, in strips. In place of its columns, a share takes rows that hold about as much.
template <class T, bool kLower>
Range multiply_strips(const Sweep<T>& sweep, Range share, const T* x, T* sums, T*) {
  constexpr Index kStep = kLanes<T>;
  constexpr Index kAway = kLower ? -1 : 1;
  constexpr Index kHeight = kTallestStrip * kStep;
  const Index order = sweep.a.cols;
  const auto rows_before = [&](Index column) {
    const Index longer = kLower ? column : order - column;
    return longer == order ? order : std::min(order, (longer + kHeight / 2) / kHeight * kHeight);
  };
  const Index begin = rows_before(kLower ? share.begin : share.end);
  const Index end = rows_before(kLower ? share.end : share.begin);
  const Index diagonal = (kLower ? sweep.a.above : sweep.a.below) == 0;
  const Index unfetched = order * order * kBytes<T> > 4 * tuning.nearest ? kColumnsAhead : order;
  for (Index from = begin; from < end; from += kHeight) {
    const Index row = kLower ? order - from - kStep : from;
    Rows<T, kLower> rows{
        {sweep.a, from, row}, x + (kLower ? order - 1 - from : from), order - from, unfetched};
    rows.take_all(diagonal);
    for_each_below<kTallestStrip>(ceil_div(order - from, kStep), [&](int v) RIDGE_LAMBDA {
      store(sums + row + kAway * v * kStep, rows.strip.total(v, sweep.conjugate_down));
    });
  }
  return kLower ? Range{order - end, order - begin} : Range{begin, end};
}

// The other passes, in groups of adjacent columns, which are counted from the shortest.
template <class T, Pass kPass, bool kLower>
Range multiply_groups(const Sweep<T>& sweep, Range share, const T* x, T* sums, T* dots) {
  constexpr int kCols = kProductGroup<T, kPass>;
  constexpr Index kStep = kLanes<T>;
  constexpr Index kAway = kLower ? -1 : 1;
  const Index order = sweep.a.cols;
  const auto distance = [&](Index column) {
    return !kLower ? column : column == 0 ? order : (order - column) & -kShareUnit;
  };
  const Index begin = distance(kLower ? share.end : share.begin);
  const Index end = distance(kLower ? share.begin : share.end);
  // From here on, rows are counted from the vector at the edge.
  const Index origin = kLower ? order - kStep : 0;
  x += origin;
  sums += origin;
  if constexpr (kPass == Pass::both) {
    for (Index i = 0; i < end; i += kStep) store(sums + kAway * i, in_register(Vec<T>{}));
  }

  const auto signs = Signs<T>::of(sweep);
  const Index diagonal = kPass == Pass::both || (kLower ? sweep.a.above : sweep.a.below) == 0;
  Walker<T, kLower> walker(sweep.a, begin, origin);

  const auto take = [&]<bool kIsWhole>(Index from, Index count) RIDGE_LAMBDA {
    std::array<const T*, kCols> columns;
    for_each<kCols>([&](int k) RIDGE_LAMBDA { columns[k] = walker.next(); });
    Products<T, kPass, kCols> products(columns, x, sums, signs);
    const T* const factors = x + (kLower ? kStep - 1 - from : from);
    for_each_below<kCols>(count,
                          [&](int k) RIDGE_LAMBDA { products.set_factor(k, factors + kAway * k); });
    // Only a group that is narrower than a vector can start inside one.
    const Index phase = kCols < kStep ? from & (kStep - 1) : 0;
    const Index full = from - phase;
    const auto corner = [&](auto v) RIDGE_LAMBDA {
      constexpr int kFirst = v * kStep;
      if (kFirst >= count) return false;
      const auto each = [&](const auto& use) RIDGE_LAMBDA {
        for_each_below<kCols - kFirst>(count - kFirst, [&](int k) RIDGE_LAMBDA {
          if (k >= kStep) return use(kFirst + k, Whole{});
          use(kFirst + k, Diagonal<Held<T>>{nearest<T, kLower>(phase + k + diagonal),
                                            nearest<T, kLower>(phase + k)});
        });
      };
      const Index i = kAway * (full + kFirst);
      with_inside(kIsWhole || full + kFirst + kStep <= order, [&](auto inside) RIDGE_LAMBDA {
        if constexpr (decltype(inside)::value || (kCols >= kStep && kIsWhole)) {
          products.template step<inside>(i, Whole{}, each);
        } else {
          products.step(i, nearest<T, kLower>(std::min(kStep, phase + count - kFirst)), each);
        }
      });
      return true;
    };
    if constexpr (kLower) unrolled<ceil_div(kCols, kStep)>(corner);
    for (Index i = kLower ? kStep - full : 0; i != (kLower ? kStep : full); i += kStep) {
      products.step(i, Whole{}, [&](const auto& use) RIDGE_LAMBDA {
        for_each_below<kCols>(count, [&](int k) RIDGE_LAMBDA { use(k, Whole{}); });
      });
    }
    if constexpr (!kLower) unrolled<ceil_div(kCols, kStep)>(corner);
    products.template finish<kLower>(dots + (kLower ? order - from - kCols : from));
  };
  Index from = begin;
  for (; from + kCols <= end; from += kCols) take.template operator()<true>(from, kCols);
  if (from < end) take.template operator()<false>(from, end - from);
  return kLower ? Range{order - end, order} : Range{0, end};
}

template <class T, Pass kPass, Shape kShape,
          MultiplyShare<T> kMultiply = multiply_groups<T, kPass, kShape == Shape::lower>>
constexpr ProductKernel<T> kProduct = {
    kMultiply, multiply_small<T, kPass, kShape, kProductGroup<T, kPass>, kMultiply>};

template <class T, Shape kShape>
constexpr std::array kEachPass = {
    kProduct<T, Pass::down, kShape, multiply_strips<T, kShape == Shape::lower>>,
    kProduct<T, Pass::across, kShape>, kProduct<T, Pass::both, kShape>};

template <class T>
constexpr TriangleKernels<T> kTable = {{kEachPass<T, Shape::upper>, kEachPass<T, Shape::lower>}};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
