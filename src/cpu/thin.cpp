#include "cpu/thin.h"

#include "cpu/level1.h"
#include "cpu/workspace.h"

namespace ridge::cpu {
namespace {

// S goes through the L1 cache in blocks of this shape. They are copied as they are, since S's own
// columns may all fall in one cache set.
template <class T>
constexpr Index kWidth = sizeof(T) == 4 ? 32 : 16;
template <class T>
constexpr Index kHeight = (Index{16} << 10) / kBytes<T> / kWidth<T>;
template <class T>
constexpr Index kBlockStep = kHeight<T> + kPerLine<T>;
constexpr Index kMostCopiedBytes = Index{2} << 20;

// Adds alpha A S to the columns `own` of C. The tile takes S's elements one at a time, at any
// steps, so it can read a stored block both as it is and as its mirror image. A column of C gets
// its terms in the same order whatever `own` is.
template <class T>
void add_columns(const Product<T>& p, Range own, T* block) {
  const auto& tiles = kernels<TileKernels<T>>();
  const Operand<T>& s = p.b;
  const Index order = p.depth;

  // The next block is prefetched a few columns before each tile, so that memory and the multiplier
  // work at once.
  const T* upcoming = nullptr;
  Index upcoming_cols = 0;
  const auto add = [&](Range terms, Range cols, const Operand<T>& b) {
    constexpr Index kTileCols = 8 / kParts<T>;
    const Index rows = p.c.rows;
    Product<T> tile{{{rows, 0, kTileCols, rows}, nullptr, p.c.step},
                    terms.size(),
                    p.a.from(0, terms.begin),
                    b,
                    p.alpha,
                    1};
    for (Index j = cols.begin; j < cols.end; j += kTileCols) {
      for (int k = 0; k < 2 && upcoming_cols > 0; ++k, --upcoming_cols, upcoming += s.col_step) {
        for (Index i = 0; i < kHeight<T>; i += kPerLine<T>) __builtin_prefetch(upcoming + i, 0, 2);
      }
      tile.c.cols = std::min(kTileCols, cols.end - j);
      tile.c.base = p.c.column(j);
      tile.b.data = b.at(0, j - cols.begin);
      tiles.multiply(tile, {});
    }
  };
  const auto fetch = [&](Range rows, Range cols) {
    kernels<PackKernels<T>>().pack(s.from(rows.begin, cols.begin), rows.size(), cols.size(),
                                   {block, kBlockStep<T>, kHeight<T>, kHeight<T>});
  };
  const Operand<T> as_stored{block, 1, kBlockStep<T>, s.conjugated};
  const Operand<T> as_mirrored{block, kBlockStep<T>, 1, s.conjugated != s.is_hermitian()};
  const auto within = [](Range a, Range b) {
    return Range{std::max(a.begin, b.begin), std::min(a.end, b.end)};
  };

  const bool upper = s.uplo == Uplo::upper;
  for (Index j = upper ? own.begin : 0; j < (upper ? order : own.end); j += kWidth<T>) {
    const Range panel{j, std::min(j + kWidth<T>, order)};
    const bool is_own = j >= own.begin && j < own.end;
    Range stored = upper ? Range{0, j} : Range{panel.end, order};
    if (is_own) {
      fetch(panel, panel);
      add(panel, panel, as_stored);
    } else {
      stored = within(stored, own);
    }
    for (Index i = stored.begin; i < stored.end; i += kHeight<T>) {
      const Range rows{i, std::min(i + kHeight<T>, stored.end)};
      fetch(rows, panel);
      upcoming = rows.end < stored.end ? s.at(rows.end, j) : s.at(stored.begin, panel.end);
      upcoming_cols = kWidth<T>;
      if (is_own) add(rows, panel, as_stored);
      const Range cols = within(rows, own);
      add(panel, cols, as_mirrored.from(0, std::min(cols.begin, rows.end) - i));
    }
  }
}

}  // namespace

template <class T>
bool multiply_thin(const Context& ctx, const Product<T>& p) {
  const bool left = !p.a.is_general();
  const Index order = p.depth;
  const Index vectors = left ? p.c.cols : p.c.rows;
  if ((!left && p.b.is_general()) || vectors > 2 * kPerLine<T> || order < 256) return false;
  // The vectors become short aligned columns: with S on the left, C^T = B^T S^T.
  const Index step = round_up(vectors, kernels<TileKernels<T>>().lanes);
  if (order * step * kBytes < T >> kMostCopiedBytes) return false;
  const double work = static_cast<double>(order) * static_cast<double>(order * step);
  const Team team(ctx, std::min(threads_worth<T>(work), order / (4 * kWidth<T>)));
  constexpr Index kBlockSize = kBlockStep<T> * kWidth<T>;
  const Workspace memory((2 * order * step + team.size() * kBlockSize) * kBytes<T>);
  if (memory.is_short()) return false;
  const auto pack = kernels<PackKernels<T>>().pack;
  const Operand<T> thin = left ? p.b.transposed() : p.a;
  T* copy = memory.as<T>();
  pack(thin, vectors, order, {copy, step, step, step});
  const Columns<T> sums{{vectors, order, order, vectors}, copy + order * step, step};
  const Product<T> product{
      sums, order, {copy, 1, step, thin.conjugated}, left ? p.a.transposed() : p.b, p.alpha, 1};

  team.run([&](int part) {
    const Range own{share(order, part, team.size(), kWidth<T>),
                    share(order, part + 1, team.size(), kWidth<T>)};
    T* in_c = left ? p.c.base + own.begin : p.c.column(own.begin);
    T* in_sums = sums.column(own.begin);
    if (p.beta != T{0}) {
      pack({in_c, left ? p.c.step : 1, left ? 1 : p.c.step}, vectors, own.size(),
           {in_sums, step, step, step});
    }
    for (Index j = own.begin; j < own.end; ++j)
      combine<T>(vectors, 0, {}, p.beta, {sums.column(j), 1});
    add_columns(product, own, copy + 2 * order * step + part * kBlockSize);
    const Index rows = left ? own.size() : vectors;
    pack({in_sums, left ? step : 1, left ? 1 : step}, rows, left ? vectors : own.size(),
         {in_c, p.c.step, rows, rows});
  });
  return true;
}

#define RIDGE_INSTANTIATE(T) template bool multiply_thin(const Context&, const Product<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
