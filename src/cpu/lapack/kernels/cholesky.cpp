// Cholesky on a packed panel. A tile takes all that the earlier columns give it, is solved while it
// is in registers, and is then in place to be an operand of later tiles.
#include "cpu/lapack/kernels/column.h"

RIDGE_BEGIN_KERNELS

template <class T>
constexpr int kStrip = CholeskyKernels<T>::strip(kIsa);
template <class T>
constexpr int kTallest = CholeskyKernels<T>::tile_height(kIsa) / kLanes<T>;

// One square between the matrix and a sliver. mask_of(k) is for the matrix's line k.
template <class T, bool kIsBack, bool kByRows, class MaskOf>
RIDGE_INLINE void move_square(T* at, Index ld, T* packed, const MaskOf& mask_of) {
  constexpr int kSide = kLanes<T>;
  Vec<T> square[kSide];
  RIDGE_UNROLL
  for (int k = 0; k < kSide; ++k)
    square[k] = kIsBack ? load(packed + k * kSide) : load_or_zero(at + k * ld, mask_of(k));
  if constexpr (kByRows) transpose<T>(square);
  RIDGE_UNROLL
  for (int k = 0; k < kSide; ++k) {
    kIsBack ? store_run(at + k * ld, square[k], mask_of(k)) : store(packed + k * kSide, square[k]);
  }
}

// Slivers hold whole strips of rows and of columns. The rest of those is zero.
template <class T, bool kIsBack, bool kByRows>
__attribute__((noinline)) void copy_squares(T* a, Index ld, const Slivers<T>& block, Index cols) {
  constexpr Index kSide = kLanes<T>, kUnit = std::max<Index>(kSide, kStrip<T>);
  const Index begin = block.rows.begin, end = block.rows.end, step = block.step;
  const Index last = kIsBack ? end : round_up(end, kStrip<T>);
  const auto move = [&](Index i, Index j, T* packed) RIDGE_LAMBDA {
    T* const at = kByRows ? a + j + i * ld : a + i + j * ld;
    const auto by = [&](const auto& mask_of)
                        RIDGE_LAMBDA { move_square<T, kIsBack, kByRows>(at, ld, packed, mask_of); };
    const auto triangle = [=](int k) RIDGE_LAMBDA {
      return kByRows ? first<T>(k + 1) : first<T>(kSide) & ~first<T>(k);
    };
    if (i + kSide <= end && j <= i)
      return j < i ? by([](int) RIDGE_LAMBDA { return Whole{}; }) : by(triangle);
    const Index count = j > i ? 0 : std::max<Index>(end - i, 0);
    if (kIsBack) {  // Masked stores are slow, and here there are few elements.
      for (Index c = 0; c < kSide; ++c) {
        for (Index r = j < i ? 0 : c; r < count; ++r)
          at[kByRows ? c + r * ld : r + c * ld] = packed[r + c * kSide];
      }
      return;
    }
    const Mask rows = first<T>(count), all = j < i ? first<T>(kSide) : 0;
    by([&](int k) RIDGE_LAMBDA {
      return (triangle(k) | all) & (!kByRows ? rows : k < count ? ~Mask{0} : 0);
    });
  };
  // Along the matrix's own lines.
  if constexpr (kByRows) {
    T* sliver = block.data;
    for (Index i = begin; i < last; i += kSide, sliver += step) {
      for (Index j = 0, width = std::min(round_up(cols, kUnit), (i & -kUnit) + kUnit); j < width;
           j += kSide) {
        move(i, j, sliver + j * kSide);
      }
    }
  } else {
    for (Index j = 0, width = std::min(last, round_up(cols, kUnit)); j < width; j += kSide) {
      Index i = std::max(begin, j & -kUnit);
      T* packed = block.data + static_cast<std::size_t>(i - begin) / kSide * step + j * kSide;
      for (; i < last; i += kSide, packed += step) {
        move(i, j, packed);
      }
    }
  }
}

template <class T, bool kIsBack>
void copy(const Matrix<T>& panel, const Slivers<T>& block, Index cols) {
  (panel.is_row_major() ? copy_squares<T, kIsBack, true>
                        : copy_squares<T, kIsBack, false>)(panel.data(), panel.ld(), block, cols);
}

// Where row c of a strip is, from its first.
template <class T>
RIDGE_INLINE Index row_offset(int c, Index step) {
  return c / kLanes<T> * step + c % kLanes<T>;
}

// `own` is the tile's first sliver, and `b` the strip's first row. With kIsCorner the tile holds
// that row, and only `count` of the strip's columns exist.
template <class T, int kVectors, bool kIsCorner>
__attribute__((noinline)) Index finish_tile(T* own, T* b, Index step, Index depth,
                                            Real<T>* reciprocals, Index count) {
  using V = Vec<T>;
  constexpr int kCols = kStrip<T>;
  Sums<T, kVectors, kCols> sums;
  sums.clear();
  for (const T* const end = own + depth * kLanes<T>; own != end;
       own = stepped(own, kLanes<T>), b = stepped(b, kLanes<T>)) {
    V column[kVectors];
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) column[v] = in_register(load(own + v * step));
    RIDGE_UNROLL
    for (int c = 0; c < kCols; ++c) sums.add(c, column, b + row_offset<T>(c, step));
  }
  sums.combine(false, true);
  const auto place = [&](int c, int v) RIDGE_LAMBDA { return own + c * kLanes<T> + v * step; };
  const auto in_corner = [&](int i, int c) RIDGE_LAMBDA -> T& {
    return b[row_offset<T>(i, step) + c * kLanes<T>];
  };
  const auto store_all = [&]() RIDGE_LAMBDA {
    sums.for_each([&](V sum, int c, int v) RIDGE_LAMBDA { store(place(c, v), sum); });
  };
  sums.for_each([&](V& sum, int c, int v) RIDGE_LAMBDA { sum = load(place(c, v)) - sum; });

  Index bad = 0;
  T corner[kCols][kCols] = {};
  if constexpr (kIsCorner) {
    store_all();
    for (Index c = count; c < kCols; ++c) in_corner(static_cast<int>(c), static_cast<int>(c)) = 1;
    RIDGE_UNROLL
    for (int c = 0; c < kCols; ++c) reciprocals[c] = 0;
    bad = factor_elements<T, kCols>(
        in_corner, [&](int i, int c, T value) RIDGE_LAMBDA { corner[c][i] = value; },
        [&](int c, Real<T> by) RIDGE_LAMBDA { reciprocals[c] = by; });
  }
  RIDGE_UNROLL
  for (int c = 0; c < kCols; ++c) {
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) sums.columns[c][v] *= reciprocals[c];
    RIDGE_UNROLL
    for (int later = c + 1; later < kCols; ++later) {
      const auto by = Multiplier<T>::of(
          -conjugate_if(true, kIsCorner ? corner[c][later] : in_corner(later, c)));
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums.columns[later][v] = by.times_plus(sums.columns[c][v], sums.columns[later][v]);
      }
    }
  }
  store_all();
  RIDGE_UNROLL
  for (int i = 0; i < kCols * kCols && kIsCorner; ++i) {
    if (i % kCols >= i / kCols) in_corner(i % kCols, i / kCols) = corner[i / kCols][i % kCols];
  }
  return bad;
}

template <class T>
RIDGE_INLINE void fetch(const Matrix<T>& rows, Index j) {
  if (rows.is_row_major()) {
    for (Index i = 0; i < rows.rows() && j % kPerLine<T> < kStrip<T>; ++i)
      prefetch_to_l2(&rows(i, j));
    return;
  }
  for (Index c = j; c < j + kStrip<T>; ++c) {
    for (Index i = 0; i < rows.rows(); i += kPerLine<T>) prefetch_to_l2(&rows(i, c));
    prefetch_to_l2(&rows(rows.rows() - 1, c));
  }
}

template <class T>
Index advance(const Slivers<T>& block, Range cols, const T* triangle, Real<T>* reciprocals,
              const Matrix<T>* next) {
  constexpr Index kSide = kLanes<T>, kCornerVectors = ceil_div(kStrip<T>, kSide);
  const Index step = block.step;
  const Index end = ceil_div(round_up(block.rows.size(), kStrip<T>), kSide);
  for (Index j = cols.begin; j < cols.end; j += kStrip<T>) {
    T* const b = const_cast<T*>(triangle) + j / kSide * step + j % kSide;
    if (next != nullptr) fetch(*next, j);
    Index sliver = 0;
    if (j >= block.rows.begin) {
      sliver = (j - block.rows.begin) / kSide;
      // Its sums take no longer than those of the corner alone, which wait on each other.
      const bool is_tall = end - sliver >= kTallest<T>;
      const Index bad =
          (is_tall ? finish_tile<T, kTallest<T>, true>
                   : finish_tile<T, kCornerVectors, true>)(block.data + sliver * step, b, step, j,
                                                           reciprocals + j, cols.end - j);
      if (bad != 0) return j + bad;
      sliver += is_tall ? kTallest<T> : kCornerVectors;
    }
    while (sliver < end) {
      // The last two tiles share what is left, so that neither is too short to hide latency.
      const Index left = end - sliver;
      with_constant<1, kTallest<T>>(left == kTallest<T> + 1 ? (left + 1) / 2 : left,
                                    [&](auto vectors) RIDGE_LAMBDA {
                                      finish_tile<T, vectors, false>(block.data + sliver * step, b,
                                                                     step, j, reciprocals + j, 0);
                                      sliver += vectors;
                                    });
    }
  }
  return 0;
}

template <class T>
constexpr CholeskyKernels<T> kTable = {{copy<T, false>, copy<T, true>}, advance<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
