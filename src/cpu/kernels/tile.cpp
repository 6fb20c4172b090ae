// Level 3: the register tile, and the loops that cover a block of C with tiles.
#include "cpu/kernels/simd.h"

RIDGE_BEGIN_KERNELS

// With 32 registers the largest tiles are 4 vectors x 6 columns and 3 x 8: 24 sums, the vectors of
// A and one element of B. With 16 it is 2 x 6. A complex column takes two columns of sums, one for
// each part of B, which are combined only at the end.
constexpr int kMostVectors = kRegisters / 8;
template <class T>
constexpr int widest(int vectors) {
  return (kRegisters == 32 && vectors < 4 ? 8 : 6) / kParts<T>;
}

// Bytes of A between the prefetch from the L2 cache and its use. It is worth 5% on Skylake.
constexpr Index kAhead = 768;

// Where one tile of a block lies.
template <class T>
struct Place {
  const T* a;
  const T* b;
  T* c;
  Index rows;
  Index shift;        // The tile's first column minus its first row.
  bool on_diagonal;   // Whether some of it is outside C's triangle.
  const T* upcoming;  // A column of B to fetch; null if this tile is to prefetch nothing.
};

// alpha sum + beta C, with the tests on beta left to the caller.
template <class T>
struct Epilogue {
  Multiplier<T> alpha;
  Multiplier<T> beta;
  bool beta_is_real;

  static RIDGE_INLINE Epilogue of(const Product<T>& block) {
    return {Multiplier<T>::of(block.alpha), Multiplier<T>::of(block.beta),
            std::imag(block.beta) == 0};
  }
  RIDGE_INLINE Vec<T> operator()(Vec<T> sum, Vec<T> old) const {
    // A Hermitian C may hold anything in the imaginary parts of its diagonal.
    return alpha.times_plus(sum,
                            !kComplex<T> || beta_is_real ? old * beta.straight : beta.times(old));
  }
};

// The slow way out, shared by all tiles: every vector under its own mask.
template <class T>
__attribute__((noinline)) void finish_edge(const Product<T>& block, const Place<T>& place, int cols,
                                           const Vec<T>* sums) {
  const auto epilogue = Epilogue<T>::of(block);
  const bool overwrite = block.beta == T{0};
  const Index rows = place.rows;
  const Index step = block.c.step;
  Index begin = place.shift - block.c.above;
  Index end = place.shift + block.c.below + 1;
  T* column = place.c;
  for (int j = 0; j < cols; ++j, ++begin, ++end, column += step) {
    for (Index i = 0; i < rows; i += kLanes<T>, ++sums) {
      const auto finish = [&](auto mask) RIDGE_LAMBDA {
        store(column + i,
              overwrite ? epilogue.alpha.times(*sums) : epilogue(*sums, load(column + i, mask)),
              mask);
      };
      const Index last = std::min(end, rows);
      if (i >= begin && i + kLanes<T> <= last) {
        finish(Whole{});
      } else {
        finish(between<T>(begin - i, last - i));
      }
    }
  }
}

template <class T, int kVectors, int kCols>
void multiply_tile(const Product<T>& block, const Place<T>& place) {
  using V = Vec<T>;
  constexpr int kSums = kCols * kParts<T>;
  constexpr Index kStep = kLanes<T>;
  constexpr int kLast = kVectors - 1;
  const bool ragged = place.rows != kVectors * kStep;
  const Mask last_rows = first<T>(place.rows - kLast * kStep);

  V sums[kSums][kVectors];
  RIDGE_UNROLL
  for (int i = 0; i < kSums * kVectors; ++i) sums[i / kVectors][i % kVectors] = V{};

  const T* a = place.a;
  const T* b = place.b;
  const Index a_step = block.a.col_step;
  const Index b_row_step = block.b.row_step;
  const Index b_col_step = block.b.col_step;
  const auto accumulate = [&](auto mask, auto streams) RIDGE_LAMBDA {
    const T* upcoming = place.upcoming;
    Index depth = block.depth;
    do {
      V column[kVectors];
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        column[v] = v < kLast ? load(a + v * kStep) : load(a + v * kStep, mask);
        column[v] = in_register(column[v]);
        if (streams && v * kStep % kPerLine<T> == 0) prefetch(a + v * kStep, kAhead);
      }
      if (streams) prefetch_to_l2(upcoming++);
      RIDGE_UNROLL
      for (int s = 0; s < kSums; ++s) {
        const auto* parts = reinterpret_cast<const Real<T>*>(b + s / kParts<T> * b_col_step);
        const V factor = splat<V>(parts[s % kParts<T>]);
        RIDGE_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[s][v] = mul_add(column[v], factor, sums[s][v]);
      }
      a += a_step;
      b += b_row_step;
    } while (--depth != 0);
  };
  if (ragged) {
    accumulate(last_rows, std::false_type());
  } else if (kVectors < kMostVectors || place.upcoming == nullptr) {
    accumulate(Whole{}, std::false_type());
  } else {
    RIDGE_UNROLL
    for (int i = 0; i < kCols * kVectors; ++i) {
      prefetch_to_l2(place.c + i / kVectors * block.c.step + i % kVectors * kStep);
    }
    accumulate(Whole{}, std::true_type());
  }

  if constexpr (kComplex<T>) {
    const Real<T> a_sign = block.a.conjugated ? -1 : 1;
    const Real<T> b_sign = block.b.conjugated ? -1 : 1;
    const Multiplier<T> signs{alternate<V>(1, a_sign), alternate<V>(-a_sign * b_sign, b_sign)};
    RIDGE_UNROLL
    for (int i = 0; i < kCols * kVectors; ++i) {
      const int j = i / kVectors;
      const int v = i % kVectors;
      sums[j][v] =
          mul_add(swapped(sums[2 * j + 1][v]), signs.crossed, sums[2 * j][v] * signs.straight);
    }
  }

  if (place.on_diagonal || (ragged && !kMasksAreFree)) {
    V spilled[kCols * kVectors];
    RIDGE_UNROLL
    for (int i = 0; i < kCols * kVectors; ++i) spilled[i] = sums[i / kVectors][i % kVectors];
    return finish_edge(block, place, kCols, spilled);
  }
  const auto epilogue = Epilogue<T>::of(block);
  const Index c_step = block.c.step;
  const auto for_each_vector = [&](const auto& visit) RIDGE_LAMBDA {
    T* column = place.c;
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j, column += c_step) {
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        if (v == kLast && kMasksAreFree) {
          visit(sums[j][v], column + v * kStep, last_rows);
        } else {
          visit(sums[j][v], column + v * kStep, Whole{});
        }
      }
    }
  };
  // All loads go before any store: one that overlaps a masked store would wait for it.
  if (block.beta == T{0}) {
    for_each_vector([&](V& sum, T*, auto) RIDGE_LAMBDA { sum = epilogue.alpha.times(sum); });
  } else {
    for_each_vector([&](V& sum, T* c, auto mask)
                        RIDGE_LAMBDA { sum = epilogue(sum, load(c, mask)); });
  }
  for_each_vector([](V& sum, T* c, auto mask) RIDGE_LAMBDA { store(c, sum, mask); });
}

template <class T>
using Tile = void (*)(const Product<T>&, const Place<T>&);

template <class T, int kVectors, int... kCol>
constexpr std::array<Tile<T>, 8> tiles_of_height(std::integer_sequence<int, kCol...>) {
  return {multiply_tile<T, kVectors, kCol + 1>...};
}
template <class T, int... kVector>
constexpr auto all_tiles(std::integer_sequence<int, kVector...>) {
  return std::array{tiles_of_height<T, kVector + 1>(
      std::make_integer_sequence<int, widest<T>(kVector + 1)>())...};
}
template <class T>
constexpr auto kTiles = all_tiles<T>(std::make_integer_sequence<int, kMostVectors>());

template <class T>
Index panel_height(Index rows) {
  const Index vectors = ceil_div(rows, kLanes<T>);
  // A last tile one vector tall would be bound by its loads.
  const bool shorter = kMostVectors == 4 && vectors > 4 && vectors < 10 && vectors % 4 % 3 != 0;
  return std::min<Index>(vectors, kMostVectors - shorter) * kLanes<T>;
}

// The last two tiles share what is left, so that neither is too narrow to hide latency.
RIDGE_INLINE Index next_width(Index left, Index most) {
  return left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
}

template <class T>
__attribute__((noinline)) void cover(const Product<T>& block, const Tiling& tiling) {
  constexpr Index kStep = kLanes<T>;
  const Columns<T>& c = block.c;
  const Index height = tiling.height != 0 ? tiling.height : panel_height<T>(c.rows);
  const Index panel_step = tiling.height != 0 ? tiling.panel_step : height;
  const Index most = widest<T>(static_cast<int>(height / kStep));
  const bool is_full = c.is_full();
  for (Index j = 0, cols = 0; j < c.cols; j += cols) {
    cols = next_width(c.cols - j, most);
    const Range held = is_full ? Range{0, c.rows} : c.rows_of({j, j + cols});
    const T* panel = block.a.data;
    // Each tile fetches one of the next columns of B.
    Index upcoming = j + cols;
    for (Index top = 0; top < held.end; top += height, panel += panel_step) {
      const Index i = std::max(top, held.begin & -kStep);
      const Index rows = std::min(top + height, held.end) - i;
      if (rows <= 0) continue;
      const Place<T> place{panel + (i - top),
                           block.b.data + j * block.b.col_step,
                           c.base + i + j * c.step,
                           rows,
                           j - i,
                           !is_full && (!c.holds(i, j + cols - 1) || !c.holds(i + rows - 1, j)),
                           tiling.streams ? block.b.data + upcoming++ * block.b.col_step : nullptr};
      kTiles<T>[(rows - 1) / kStep][cols - 1](block, place);
    }
  }
}

// As `cover`, for a general C that is one tile tall.
template <class T>
__attribute__((noinline)) void cover_row(const Product<T>& block) {
  const Index vectors = (block.c.rows - 1) / kLanes<T>;
  const Index most = widest<T>(static_cast<int>(vectors + 1));
  Place<T> place{block.a.data, block.b.data, block.c.base, block.c.rows, 0, false, nullptr};
  for (Index left = block.c.cols, cols = 0; left > 0; left -= cols) {
    cols = next_width(left, most);
    kTiles<T>[vectors][cols - 1](block, place);
    place.b += cols * block.b.col_step;
    place.c += cols * block.c.step;
  }
}

template <class T>
void multiply(const Product<T>& block, const Tiling& tiling) {
  const Columns<T>& c = block.c;
  if (c.rows <= kLanes<T> && c.cols <= widest<T>(1)) {
    return kTiles<T>[0][c.cols - 1](
        block, {block.a.data, block.b.data, c.base, c.rows, 0, !c.is_full(), nullptr});
  }
  const Index height = tiling.height != 0 ? tiling.height : kMostVectors * kLanes<T>;
  c.rows <= height&& c.is_full() && !tiling.streams ? cover_row(block) : cover(block, tiling);
}

template <class T>
constexpr TileKernels<T> kTable = {kLanes<T>, panel_height<T>, multiply<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
