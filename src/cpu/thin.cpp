#include "cpu/thin.h"

#include "cpu/level1.h"
#include "cpu/workspace.h"

namespace ridge::cpu {
namespace {

// Stored columns taken at once. They stay in the L2 cache between their two uses.
template <class T>
constexpr Index kWidth = sizeof(T) == 4 ? 32 : 16;
constexpr Index kMostCopiedBytes = Index{2} << 20;

// Adds alpha A S to the columns `own` of C. The tile takes S's elements one at a time, at any
// steps, so it can read a stored block both as it is and as its mirror image. A column of C gets
// its terms in the same order whatever `own` is.
template <class T>
void add_columns(const Product<T>& p, Range own) {
  const auto& tiles = kernels<TileKernels<T>>();
  const Operand<T>& s = p.b;
  const Index order = p.depth;

  const auto add = [&](Range terms, Range cols, const Operand<T>& b, bool streams) {
    if (terms.size() <= 0 || cols.size() <= 0) return;
    tiles.multiply(
        {{{p.c.rows, cols.size(), cols.size(), p.c.rows}, p.c.column(cols.begin), p.c.step},
         terms.size(),
         p.a.from(0, terms.begin),
         b,
         p.alpha,
         1},
        {.streams = streams});
  };
  constexpr Index kSide = kWidth<T>;
  static_assert(kSide * kSide * kBytes<T> <= Workspace::kSmallBytes);
  const Workspace square(0);

  const bool upper = s.uplo == Uplo::upper;
  for (Index j = upper ? own.begin : 0; j < (upper ? order : own.end); j += kSide) {
    const Range panel{j, std::min(j + kSide, order)};
    const Range stored = upper ? Range{0, j} : Range{panel.end, order};
    if (j >= own.begin && j < own.end) {
      kernels<PackKernels<T>>().pack(s.from(j, j), panel.size(), panel.size(),
                                     {square.as<T>(), kSide, kSide, kSide});
      add(panel, panel, {square.as<T>(), 1, kSide, s.conjugated}, false);
      add(stored, panel, s.from(stored.begin, j), true);
    }
    const Range mirrored{std::max(stored.begin, own.begin), std::min(stored.end, own.end)};
    add(panel, mirrored, {s.at(mirrored.begin, j), s.col_step, 1, s.conjugated != s.is_hermitian()},
        false);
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
  const Workspace memory(2 * order * step * kBytes<T>);
  if (memory.is_short()) return false;
  const auto pack = kernels<PackKernels<T>>().pack;
  const Operand<T> thin = left ? p.b.transposed() : p.a;
  T* copy = memory.as<T>();
  pack(thin, vectors, order, {copy, step, step, step});
  const Columns<T> sums{{vectors, order, order, vectors}, copy + order * step, step};
  const Product<T> product{
      sums, order, {copy, 1, step, thin.conjugated}, left ? p.a.transposed() : p.b, p.alpha, 1};

  const double work = static_cast<double>(order) * static_cast<double>(order * step);
  const Team team(ctx, std::min(threads_worth<T>(work), order / (4 * kWidth<T>)));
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
    add_columns(product, own);
    const Index rows = left ? own.size() : vectors;
    pack({in_sums, left ? step : 1, left ? 1 : step}, rows, left ? vectors : own.size(),
         {in_c, p.c.step, rows, rows});
  });
  return true;
}

#define RIDGE_INSTANTIATE(T) template bool multiply_thin(const Context&, const Product<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
