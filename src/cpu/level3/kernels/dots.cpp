// Level 3: a tile whose vectors run along the sums, for a C too thin to fill them or to repay
// transposing A.
#include "cpu/level3/kernels.h"
#include "cpu/simd/simd.h"

RIDGE_BEGIN_KERNELS

// The sums, the columns of B and one row of A fill the registers. A complex column takes twice as
// many: it is also used with its parts swapped.
template <class T>
constexpr int kMostRows = std::min(4, kCountOf<Vec<T>>);
template <class T>
constexpr int kMostCols = (kRegisters == 32 ? 6 : 3) / kParts<T>;

// totals[j][part][i] is that part of the sum for row i and column j.
template <class T>
using Totals = Real<T>[kMostCols<T>][kParts<T>][kMostRows<T>];

// Rows from `rows` on repeat the last one.
template <class T, int kRows, int kCols>
void sum_tile(const Product<T>& block, const T* a, Index rows, const T* b, Index ahead,
              Totals<T>& totals) {
  using V = Vec<T>;
  constexpr int kSums = kCols * kParts<T>;
  V sums[kSums][kRows];
  RIDGE_UNROLL
  for (int i = 0; i < kSums * kRows; ++i) sums[i / kRows][i % kRows] = V{};
  Index row_offsets[kRows];
  RIDGE_UNROLL
  for (int i = 0; i < kRows; ++i) row_offsets[i] = std::min<Index>(i, rows - 1) * block.a.row_step;
  const Index b_step = block.b.col_step;
  const auto step = [&](auto mask, bool fetches) RIDGE_LAMBDA {
    V columns[kSums];
    RIDGE_UNROLL
    for (int s = 0; s < kSums; ++s) {
      columns[s] = s % kParts<T> == 0 ? in_register(load_or_zero(b + s / kParts<T> * b_step, mask))
                                      : swapped(columns[s - 1]);
    }
    RIDGE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const V row = in_register(load_or_zero(a + row_offsets[i], mask));
      if (fetches) prefetch_to_l2(a + ahead + row_offsets[i]);
      RIDGE_UNROLL
      for (int s = 0; s < kSums; ++s) sums[s][i] = mul_add(row, columns[s], sums[s][i]);
    }
    a = stepped(a, kLanes<T>);
    b = stepped(b, kLanes<T>);
  };
  const T* const end = a + (block.depth & -kLanes<T>);
  if (ahead != 0) {
    while (a != end) step(Whole{}, true);
  } else {
    while (a != end) step(Whole{}, false);
  }
  if (block.depth % kLanes<T> != 0) step(first<T>(block.depth % kLanes<T>), false);

  const Real<T> a_sign = block.a.conjugated ? -1 : 1;
  const Real<T> b_sign = block.b.conjugated ? -1 : 1;
  RIDGE_UNROLL
  for (int s = 0; s < kSums; ++s) {
    if constexpr (kComplex<T>) {
      const V signs = s % 2 == 0 ? alternate<V>(1, -a_sign * b_sign) : alternate<V>(b_sign, a_sign);
      RIDGE_UNROLL
      for (int i = 0; i < kRows; ++i) sums[s][i] *= signs;
    }
    store(totals[s / kParts<T>][s % kParts<T>], sum_each<kRows>(sums[s]));
  }
}

template <class T, int kRows, int... kCol>
constexpr auto tiles_of_height(std::integer_sequence<int, kCol...>) {
  return std::array{sum_tile<T, kRows, kCol + 1>...};
}
template <class T, int kRows>
constexpr auto kTiles = tiles_of_height<T, kRows>(std::make_integer_sequence<int, kMostCols<T>>());

template <class T>
void multiply(const Product<T>& block, bool streams) {
  const Columns<T> c = block.c;
  const T alpha = block.alpha.value;
  const T beta = block.beta.value;
  const bool is_full = c.is_full();
  const Index width = even_block(c.cols, kMostCols<T>, 1);
  for (Index i = 0; i < c.rows; i += kMostRows<T>) {
    const Index rows = std::min<Index>(kMostRows<T>, c.rows - i);
    const Range held = is_full ? Range{0, c.cols} : c.cols_of({i, i + rows});
    for (Index j = held.begin; j < held.end; j += width) {
      const Index cols = std::min(width, held.end - j);
      // The last tile to use these rows of A fetches the next ones.
      const bool fetches = streams && j + cols == held.end && i + rows < c.rows;
      Totals<T> totals;
      (rows <= 2 ? kTiles<T, 2> : kTiles<T, kMostRows<T>>)[cols - 1](
          block, block.a.at(i, 0), rows, block.b.at(0, j), fetches ? rows * block.a.row_step : 0,
          totals);
      if constexpr (!kComplex<T>) {
        if (rows == kMostRows<T> && is_full) {
          using Column = Lanes<T, kMostRows<T>>;
          T* out = c.base + i + j * c.step;
          for (Index col = 0; col < cols; ++col, out += c.step) {
            const Column product = alpha * load_as<Column>(totals[col]);
            store(out, beta == 0 ? product : product + load_as<Column>(out) * beta);
          }
          continue;
        }
      }
      for (Index col = 0; col < cols; ++col) {
        const Index end = std::min(rows, j + col + c.below + 1 - i);
        for (Index row = std::max<Index>(0, j + col - c.above - i); row < end; ++row) {
          T sum = totals[col][0][row];
          if constexpr (kComplex<T>) sum.imag(totals[col][1][row]);
          T& out = c.base[i + row + (j + col) * c.step];
          // A real beta must not mix the parts of a Hermitian diagonal.
          out = beta == T{0}           ? times(alpha, sum)
                : std::imag(beta) == 0 ? times(alpha, sum) + out * std::real(beta)
                                       : times(alpha, sum) + times(beta, out);
        }
      }
    }
  }
}

template <class T>
constexpr DotKernels<T> kTable = {multiply<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
