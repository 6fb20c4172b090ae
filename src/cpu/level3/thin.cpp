// Products with a large symmetric matrix and only a few vectors.
#include "cpu/level1/run.h"
#include "cpu/level3/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

// S is taken in blocks of this shape, which stay in cache between their two uses.
template <class T>
constexpr Index kWidth = 2 * kPerLine<T>;
template <class T>
constexpr Index kHeight = 8 * kPerLine<T>;

// Adds alpha S B to the rows `own` of C, using each stored block of S where it lies and, flipped
// into `mirror`, as its mirror image. A row gets its terms in the same order whatever `own` is.
template <class T>
void add_rows(const Product<T>& p, Range own, T* mirror) {
  const Operand<T>& s = p.a;
  const Index order = p.depth, vectors = p.c.cols;
  // The next block is prefetched a few columns before each tile, so that memory and the multiplier
  // work at once.
  const T* upcoming = nullptr;
  Index upcoming_cols = 0;
  const auto fetch_some = [&] {
    for (int k = 0; k < 3 && upcoming_cols > 0; ++k, --upcoming_cols, upcoming += s.col_step) {
      for (Index i = 0; i < kHeight<T>; i += kPerLine<T>) __builtin_prefetch(upcoming + i, 0, 2);
    }
  };
  const auto add = [&](Range rows, Range terms, const Operand<T>& a, Index tile_cols) {
    if (rows.size() <= 0) return;
    Product<T> tile{
        {Band::full(rows.size(), vectors), nullptr, p.c.step}, terms.size(), a, p.b, p.alpha, 1};
    for (Index j = 0; j < vectors; j += tile_cols) {
      fetch_some();
      tile.c.cols = std::min(tile_cols, vectors - j);
      tile.c.base = p.c.column(j) + rows.begin;
      tile.b.data = p.b.at(terms.begin, j);
      kernels<TileKernels<T>>().multiply(tile, {});
    }
  };
  const auto add_packed = [&](Range rows, Range terms, const Operand<T>& a, bool conjugated) {
    fetch_some();
    kernels<PackKernels<T>>().pack(a, rows.size(), terms.size(),
                                   {mirror, kWidth<T>, kWidth<T>, kWidth<T>});
    add(rows, terms, {mirror, 1, kWidth<T>, conjugated}, 8 / kParts<T>);
  };

  const bool upper = s.uplo == Uplo::upper;
  for (Index j = upper ? own.begin : 0; j < (upper ? order : own.end); j += kWidth<T>) {
    const Range panel{j, std::min(j + kWidth<T>, order)};
    const bool is_own = j >= own.begin && j < own.end;
    Range stored = upper ? Range{0, j} : Range{panel.end, order};
    if (is_own) {
      add_packed(panel, panel, s.from(j, j), s.conjugated);
    } else {
      stored = stored.among(own);
    }
    for (Index i = stored.begin; i < stored.end; i += kHeight<T>) {
      const Range rows{i, std::min(i + kHeight<T>, stored.end)};
      upcoming = rows.end < stored.end ? s.at(rows.end, j) : s.at(stored.begin, panel.end);
      upcoming_cols = kWidth<T>;
      const Range mine = rows.among(own);
      add(mine, panel, {s.at(mine.begin, j), 1, s.col_step, s.conjugated}, 6 / kParts<T>);
      if (is_own)
        add_packed(panel, rows, {s.at(i, j), s.col_step, 1}, s.conjugated != s.is_hermitian());
    }
  }
}

}  // namespace

template <class T>
bool multiply_thin(const Backend& on, const Product<T>& p) {
  const bool left = !p.a.is_general();
  const Index order = p.depth;
  const Index vectors = left ? p.c.cols : p.c.rows;
  // The vectors become columns in different cache sets: with S on the right, C^T = S^T A^T.
  const Index step = staggered<T>(order);
  const Lease lease(on, threads_for(p, Route::thin_symmetric, tuning));
  constexpr Index kMirrorSize = kWidth<T> * kHeight<T>;
  const Workspace memory((2 * step * vectors + lease.size() * kMirrorSize) * kBytes<T>);
  if (memory.is_short()) return false;
  const auto pack = kernels<PackKernels<T>>().pack;
  const Operand<T> thin = left ? p.b : p.a.transposed();
  T* copy = memory.as<T>();
  pack(thin, order, vectors, {copy, step, step, step});
  const Columns<T> sums{{order, vectors, vectors, order}, copy + step * vectors, step};
  const Product<T> product{
      sums, order, left ? p.a : p.b.transposed(), {copy, 1, step, thin.conjugated}, p.alpha, 1};

  lease.run(lease.size(), [&](Index part, int) {
    const Range own = share_of(order, part, lease.size(), kWidth<T>);
    T* in_c = left ? p.c.base + own.begin : p.c.column(own.begin);
    T* in_sums = sums.base + own.begin;
    if (p.beta.value != T{0}) {
      pack({in_c, left ? 1 : p.c.step, left ? p.c.step : 1}, own.size(), vectors,
           {in_sums, step, step, step});
    }
    for (Index j = 0; j < vectors; ++j)
      combine<T>(own.size(), 0, {}, p.beta.value, {in_sums + j * step, 1});
    add_rows(product, own, sums.column(vectors) + part * kMirrorSize);
    const Index rows = left ? own.size() : vectors;
    pack({in_sums, left ? 1 : step, left ? step : 1}, rows, left ? vectors : own.size(),
         {in_c, p.c.step, rows, rows});
  });
  return true;
}

#define RIDGE_INSTANTIATE(T) template bool multiply_thin(const Backend&, const Product<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
