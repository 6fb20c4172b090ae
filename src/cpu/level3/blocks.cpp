// A cell of a full-precision product, whose sums accumulate in C itself.
#include "cpu/level3/driver.h"
#include "cpu/level3/run.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

// The operands of `other`, if there is one, are packed after p's, as if they continued its sums.
// If the two have different alphas, those go into the copy of A.
template <class T>
void multiply_blocks(const Product<T>& p, Route route, Index depth,
                     const Product<T>* other = nullptr) {
  const Index both = other != nullptr ? 2 : 1;
  const bool scales_a = kComplex<T> && other != nullptr && other->alpha.value != p.alpha.value;
  Blocking size = blocking_for(p, route, both * depth, tuning);
  const Workspace memory(size.bytes<T>());
  if (memory.is_short()) {
    if (route == Route::dots) route = Route::tiles;
    size = {lanes<T>(tuning.isa), 4, 16, lanes<T>(tuning.isa)};
  }
  const auto pack = kernels<PackKernels<T>>().pack;
  T* const a = memory.as<T>();
  T* const b = a + size.a_size();
  const Index b_step = staggered<T>(size.depth);
  size.depth /= both;
  const auto pack_b = [&](Range terms, Range cols, Index) RIDGE_LAMBDA {
    const Index count = terms.size(), room = route == Route::dots ? b_step : count;
    for (Index t = 0; t < both; ++t) {
      pack((t == 0 ? p : *other).b.from(terms.begin, cols.begin), count, cols.size(),
           {b + t * count, b_step, room, room});
    }
  };
  const auto pack_a = [&](Range rows, Range terms, Index height) RIDGE_LAMBDA {
    const Index panel = height * terms.size();
    for (Index t = 0; t < both; ++t) {
      const Product<T>& term = t == 0 ? p : *other;
      const Panels<T> to{a + t * panel, height, height, both * panel, true};
      pack(term.a.from(rows.begin, terms.begin), rows.size(), terms.size(), to);
      if (scales_a) {
        kernels<MirrorKernels<T>>().scale(conjugate_if(p.a.conjugated, term.alpha.value),
                                          rows.size(), terms.size(), to);
      }
    }
  };
  const auto tile = [&](Range rows, Range terms, Range cols, Index first,
                        Index height) RIDGE_LAMBDA {
    const Product<T> block{
        p.c.block(rows, cols),
        both * terms.size(),
        size.packs_a ? Operand<T>{a, 1, height, p.a.conjugated} : p.a.from(rows.begin, terms.begin),
        size.packs_b ? Operand<T>{b + (cols.begin - first) * b_step, 1, b_step, p.b.conjugated}
                     : p.b.from(terms.begin, cols.begin),
        scales_a ? T{1} : p.alpha.value,
        terms.begin == 0 ? p.beta.value : T{1}};
    if (route == Route::dots) return kernels<DotKernels<T>>().multiply(block, size.prefetches);
    if (size.is_shallow) return kernels<TileKernels<T>>().multiply(block, {});
    kernels<TileKernels<T>>().multiply(
        block, {height, size.packs_a ? height * block.depth : height, size.prefetches,
                route == Route::stream, p.c.extent()});
  };
  const auto height = [&](Index rows) {
    return size.is_shallow ? size.rows : panel_height<T>(rows, tuning.isa);
  };
  drive(p.c, p.depth, size, height, pack_b, pack_a, tile, [](Range, Range) {});
}

// Through a transposed copy of C.
template <class T>
void multiply_transposed(const Product<T>& p, Route route, Index depth) {
  const Index m = p.c.rows, n = p.c.cols, step = staggered<T>(n);
  const Workspace memory(step * m * kBytes<T>);
  if (memory.is_short()) return multiply_blocks(p, Route::tiles, depth);
  T* copy = memory.as<T>();
  const auto pack = kernels<PackKernels<T>>().pack;
  if (p.beta.value != T{0}) pack({p.c.base, p.c.step, 1}, n, m, {copy, step, step, step});
  const Columns<T> c{Band::full(n, m), copy, step};
  multiply_blocks<T>({c, p.depth, p.b.transposed(), p.a.transposed(), p.alpha, p.beta}, route,
                     depth);
  pack({copy, step, 1}, m, n, {p.c.base, p.c.step, m, m});
}

}  // namespace

template <class T>
void multiply_here(const Product<T>& p, Method method) {
  const Index depth = method.block_depth(p.depth), piece = piece_for(p, method, tuning);
  const Range rows{0, p.c.rows}, cols{0, p.c.cols};
  if (!method.transposed && piece >= rows.end) return multiply_blocks(p, method.route, depth);
  const Range all = method.transposed ? cols : rows;
  for (Index begin = 0; begin < all.end; begin += piece) {
    const Range some = all.among({begin, begin + piece});
    method.transposed ? multiply_transposed(p.part(rows, some), method.route, depth)
                      : multiply_blocks(p.part(some, cols), method.route, depth);
  }
}

template <class T>
void multiply_both_here(const Product<T>& p, const Product<T>& other) {
  multiply_blocks(p, Route::joined, p.depth, &other);
}

#define RIDGE_INSTANTIATE(T)                              \
  template void multiply_here(const Product<T>&, Method); \
  template void multiply_both_here(const Product<T>&, const Product<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
