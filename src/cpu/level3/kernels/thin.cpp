// Level 3: a symmetric matrix times a few columns, where packing it would cost as much as using it.
// Each stored element is loaded once for a panel, and used as itself and as its mirror image.
#include "cpu/level3/kernels.h"
#include "cpu/level3/kernels/epilogue.h"
#include "cpu/simd/unroll.h"

RIDGE_BEGIN_KERNELS

template <class T>
constexpr int kRows = ThinKernels<T>::kRows;
constexpr int kPanel = ThinKernels<float>::panel_width(kIsa);
// The real lanes that a column has in a woven vector.
template <class T>
constexpr int kRun = kRows<T>* kParts<T>;

template <int kLength, int kLane>
constexpr int lane_of_run(int lane) {
  return lane / kLength * kLength + kLane;
}

// Lane i of each run of the result is the sum of that run of v[i].
template <int kDistance, class V>
RIDGE_INLINE V sum_runs(V* v) {
  if constexpr (kDistance == 0) {
    return v[0];
  } else {
    RIDGE_UNROLL
    for (int i = 0; i < kDistance; ++i) {
      exchange<kDistance>(v[i], v[i + kDistance]);
      v[i] += v[i + kDistance];
    }
    return sum_runs<kDistance / 2>(v);
  }
}

// kCols columns of a block that is kWidth wide, from column kFirst, with one panel. Each part of
// each column has a factor, which is its row of X, and a dot product, which goes to its row of Y.
template <class T, int kWidth, int kFirst, int kCols>
RIDGE_INLINE void add_columns(const ThinBlock<T>& block, const T* x, T* y, Index panel,
                              Index panels) {
  using V = Vec<T>;
  constexpr int kSums = kCols * kParts<T>, kSkipped = kFirst * kParts<T>;
  const Real<T> sign = block.conjugated ? -1 : 1;
  V factors[kSums], dots[kSums];
  unrolled<kSums>([&](auto s) RIDGE_LAMBDA {
    const V rows = load(x + block.first_col * kPanel + (kSkipped + s) / kRun<T> * kLanes<T>);
    factors[s] = shuffle<lane_of_run<kRun<T>, (kSkipped + s) % kRun<T>>>(rows, rows, kEachLane<V>);
    if (kComplex<T>) factors[s] *= s % 2 == 0 ? alternate<V>(1, sign) : alternate<V>(-sign, 1);
    dots[s] = V{};
    return true;
  });

  for (int i = 0; i < kWidth && block.diagonal != nullptr; i += kRows<T>) {
    T* const to = y + (block.first_col + i) * kPanel;
    V out = load(to);
    RIDGE_UNROLL
    for (int s = 0; s < kSums; ++s) {
      const V stored = load_repeated<16>(block.diagonal + i + (kFirst + s / kParts<T>)*kWidth);
      out = mul_add(s % kParts<T> == 0 ? stored : swapped(stored), factors[s], out);
    }
    store(to, out);
  }

  // An address can reach three columns from one register.
  constexpr int kBases = (kCols + 2) / 3;
  const Index step = block.step;
  const T* bases[kBases];
  Index ahead[kBases];
  RIDGE_UNROLL
  for (int b = 0; b < kBases; ++b) {
    bases[b] = block.stored + (kFirst + 3 * b) * step;
    const Index column = panel + b * panels;
    ahead[b] = column < kCols && block.next != 0 ? block.next + column * step : 0;
  }
  const T* from = x + block.rows.begin * kPanel;
  T* const end = y + block.rows.end * kPanel;
  for (T* to = y + block.rows.begin * kPanel; to != end; to += kLanes<T>, from += kLanes<T>) {
    const V in = in_register(load(from));
    V out = load(to);
    V stored{};
    RIDGE_UNROLL
    for (int s = 0; s < kSums; ++s) {
      const int j = s / kParts<T>;
      stored = s % kParts<T> == 0 ? in_register(load_repeated<16>(bases[j / 3] + j % 3 * step))
                                  : swapped(stored);
      dots[s] = mul_add(stored, in, dots[s]);
      out = mul_add(stored, factors[s], out);
    }
    store(to, out);
    RIDGE_UNROLL
    for (const Index distance : ahead) prefetch_to_l2(bases[0] + distance);
    RIDGE_UNROLL
    for (const T*& base : bases) base = stepped(base, kRows<T>);
  }

  const Real<T> mirror_sign = block.hermitian ? -sign : sign;
  RIDGE_UNROLL
  for (int lane = kSkipped / kRun<T> * kRun<T>; lane < kSkipped + kSums; lane += kRun<T>) {
    V runs[kRun<T>];
    RIDGE_UNROLL
    for (int i = 0; i < kRun<T>; ++i) {
      const int s = lane + i - kSkipped;
      runs[i] = s >= 0 && s < kSums ? dots[s] : V{};
      if (kComplex<T>)
        runs[i] *= i % 2 == 0 ? alternate<V>(1, -mirror_sign) : alternate<V>(mirror_sign, 1);
    }
    T* const to = y + (block.first_col + lane / kParts<T>)*kPanel;
    store(to, load(to) + sum_runs<kRun<T> / 2>(runs));
  }
}

// Each panel fetches some columns of the next block, so that memory is never idle.
template <class T, int kWidth, int kFirst, int kCols>
void add_panels(const ThinBlock<T>& block, const Woven<T>& x, T* y) {
  const ThinBlock<T> own = block;  // A copy that no store can alias.
  for (Index p = 0; p < x.panels; ++p) {
    add_columns<T, kWidth, kFirst, kCols>(own, x.data + p * x.step, y + p * x.step, p, x.panels);
  }
}

template <class T>
void add_block(const ThinBlock<T>& block, const Woven<T>& x, T* y) {
  constexpr int kCols = ThinKernels<T>::held_columns(kIsa);
  constexpr int kWidth = ThinKernels<T>::block_width(kIsa);
  add_panels<T, kWidth, 0, kCols>(block, x, y);
  if constexpr (kCols < kWidth) add_panels<T, kWidth, kCols, kCols>(block, x, y);
}

template <class T>
void add_column(const ThinBlock<T>& block, Index column, const Woven<T>& x, T* y) {
  with_constant<0, kRows<T> - 1>(
      column, [&](auto j) RIDGE_LAMBDA { add_panels<T, kRows<T>, j, 1>(block, x, y); });
}

// Weaving is the transposition of a square whose elements have 16 bytes.
template <class T, int kDistance = kPanel / 2>
RIDGE_INLINE void flip_runs(Vec<T> (&square)[kPanel]) {
  if constexpr (kDistance > 0) {
    RIDGE_UNROLL
    for (int i = 0; i < kPanel; ++i) {
      if ((i & kDistance) == 0) exchange<kDistance * kRun<T>>(square[i], square[i | kDistance]);
    }
    flip_runs<T, kDistance / 2>(square);
  }
}

// Calls visit(row, column, how many columns, place in the woven copy, mask) for each such square.
template <class T>
RIDGE_INLINE void for_each_square(Range rows, Index cols, Index step, const auto& visit) {
  for (Index j = 0, panel = 0; j < cols; j += kPanel, panel += step) {
    for (Index i = rows.begin & -kLanes<T>; i < rows.end; i += kLanes<T>) {
      const Index row = i - rows.begin, at = panel + i * kPanel;
      row >= 0 && i + kLanes<T> <= rows.end
          ? visit(row, j, cols - j, at, Whole{})
          : visit(row, j, cols - j, at, between<T>(-row, rows.end - i));
    }
  }
}

template <class T>
void weave(const Operand<T>& from, Range rows, Index cols, const Woven<T>& to) {
  using V = Vec<T>;
  const V signs = alternate<V>(1, from.conjugated ? -1 : 1);
  const T* const data = from.data;
  const Index step = from.col_step;
  T* const out = to.data;
  for_each_square<T>(rows, cols, to.step,
                     [&](Index i, Index j, Index count, Index at, auto mask) RIDGE_LAMBDA {
                       V square[kPanel];
                       RIDGE_UNROLL
                       for (int k = 0; k < kPanel; ++k) {
                         square[k] = k < count ? load(data + i + (j + k) * step, mask) : blank<V>();
                         if (kComplex<T>) square[k] *= signs;
                       }
                       flip_runs<T>(square);
                       RIDGE_UNROLL
                       for (int k = 0; k < kPanel; ++k) store(out + at + k * kLanes<T>, square[k]);
                     });
}

template <class T>
void unweave(const Woven<T>& from, Index pieces, Range rows, T alpha, T beta,
             const Columns<T>& to) {
  using V = Vec<T>;
  const auto epilogue = Epilogue<T>::of(alpha, beta);
  const Woven<T> sums = from;
  T* const c = to.base;
  const Index step = to.step;
  for_each_square<T>(
      rows, to.cols, sums.step,
      [&](Index i, Index j, Index count, Index at, auto mask) RIDGE_LAMBDA {
        V square[kPanel] = {};
        for (Index piece = 0; piece < pieces; ++piece, at += sums.panels * sums.step) {
          RIDGE_UNROLL
          for (int k = 0; k < kPanel; ++k) square[k] += load(sums.data + at + k * kLanes<T>);
        }
        flip_runs<T>(square);
        RIDGE_UNROLL
        for (int k = 0; k < kPanel; ++k) {
          if (k >= count) break;
          T* const out = c + i + (j + k) * step;
          V sum = square[k];
          if constexpr (!std::same_as<decltype(mask), Whole>) sum = select(mask, sum, blank<V>());
          epilogue.choose([&](const auto& result) RIDGE_LAMBDA { sum = result(sum, out, mask); });
          store_run(out, sum, mask);
        }
      });
}

template <class T>
constexpr ThinKernels<T> kTable = {weave<T>, add_block<T>, add_column<T>, unweave<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
