// Follows a product's route, and shares it among threads.
#include "cpu/level1/run.h"
#include "cpu/level2/run.h"
#include "cpu/level3/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

// With `mirror`, for a joined product.
template <class T>
void multiply_cell(const Product<T>& p, Method method, Index cell, Index cells, Index shares,
                   const Product<T>* mirror = nullptr) {
  if (cells == 1 && mirror == nullptr) return multiply_here(p, method);
  const auto [rows, cols] = cell_of(p, cell, cells, shares, tuning);
  if (rows.size() <= 0 || cols.size() <= 0) return;
  if (mirror == nullptr) return multiply_here(p.part(rows, cols), method);
  multiply_both_here(p.part(rows, cols), mirror->part(rows, cols));
}

// The slices are added in order. Returns false, having done nothing, if memory has run out.
template <class T>
bool multiply_in_slices(const Backend& on, const Product<T>& p, Index slices, Method method) {
  const Index n = p.c.cols, step = round_up(p.c.rows, kPerLine<T>);
  const Workspace memory(slices * step * n * kBytes<T>);
  if (memory.is_short()) return false;
  const auto sums = [&](Index s) { return Columns<T>{p.c, memory.as<T>() + s * step * n, step}; };
  const Lease lease(on, threads_for(p, Route::slices, tuning));
  const Index cells = cells_per_slice(slices, lease.size());
  lease.run(slices * cells, [&](Index cell, int) {
    const Range k = share_of(p.depth, cell / cells, slices, 16);
    multiply_cell<T>(
        {sums(cell / cells), k.size(), p.a.from(0, k.begin), p.b.from(k.begin, 0), 1, 0}, method,
        cell % cells, cells, cells);
  });
  for (Index j = 0; j < n; ++j) {
    const Range rows = p.c.rows_of({j, j + 1});
    T* total = sums(0).column(j) + rows.begin;
    for (Index s = 1; s < slices; ++s) {
      combine<T>(rows.size(), 1, {sums(s).column(j) + rows.begin, 1}, 1, {total, 1});
    }
    // beta goes in apart: if it is real it must not mix the parts of a Hermitian diagonal.
    const Strided<T> out{p.c.column(j) + rows.begin, 1};
    combine<T>(rows.size(), 0, {}, p.beta.value, out);
    combine<T>(rows.size(), p.alpha.value, {total, 1}, 1, out);
  }
  return true;
}

// One block, packed on the stack.
template <class T>
__attribute__((noinline)) void multiply_tiny(const Product<T>& p) {
  const Index a_step = round_up(p.c.rows, kPerLine<T>), b_step = round_up(p.depth, kPerLine<T>);
  const bool packs_a = must_pack_a(p), packs_b = !p.b.is_general();
  alignas(kLineBytes) std::byte storage[kTinyRoom<T>];
  T* const a = reinterpret_cast<T*>(storage);
  T* const b = a + (packs_a ? a_step * p.depth : 0);
  const auto pack = kernels<PackKernels<T>>().pack;
  if (packs_a) pack(p.a, p.c.rows, p.depth, {a, a_step, a_step, a_step, true});
  if (packs_b) pack(p.b, p.depth, p.c.cols, {b, b_step, b_step, b_step, true});
  const auto either = [](bool is_packed, const T* copy, Index step,
                         const Operand<T>& own) RIDGE_LAMBDA {
    return Operand<T>{is_packed ? copy : own.data, is_packed ? 1 : own.row_step,
                      is_packed ? step : own.col_step, own.conjugated};
  };
  kernels<TileKernels<T>>().multiply({p.c.copy(), p.depth, either(packs_a, a, a_step, p.a),
                                      either(packs_b, b, b_step, p.b), p.alpha.value, p.beta.value},
                                     {});
}

template <class T>
__attribute__((noinline)) void plan_and_multiply(const Backend& on, const Product<T>& p);

// A tiny call passes through here without a stack frame.
template <class T>
RIDGE_INLINE void multiply(const Backend& on, const Product<T>& p) {
  static constexpr Tiling kPlain;
  if (!is_tiny(p) || p.depth == 0) return plan_and_multiply(on, p);
  if (has_few_terms(p, tuning.isa)) return kernels<TileKernels<T>>().multiply_elements(p);
  if (p.mirrored || must_pack_a(p) || !p.b.is_general()) return plan_and_multiply(on, p);
  kernels<TileKernels<T>>().multiply(p, kPlain);
}

// Returns false, having done nothing, if memory has run out.
template <class T>
__attribute__((noinline)) bool multiply_and_fold(const Backend& on, const Product<T>& p) {
  const Index order = p.c.rows, step = staggered<T>(order);
  const Workspace memory(2 * step * order * kBytes<T>);
  if (memory.is_short()) return false;
  T* const whole = memory.as<T>();
  multiply<T>(on, unfolded(p, whole, step));
  kernels<MirrorKernels<T>>().fold(p, whole, whole + step * order, step);
  return true;
}

template <class T>
__attribute__((noinline)) void multiply_with_mirror(const Backend& on, const Product<T>& p,
                                                    Route route) {
  Product<T> mirror = p.mirror(T{1});
  mirror.alpha.value = conjugate_if(p.hermitian, p.alpha.value);
  if (route == Route::twice) {
    multiply<T>(on, {p.c.copy(), p.depth, p.a, p.b, p.alpha.value, p.beta.value});
    return multiply(on, mirror);
  }
  const Lease lease(on, threads_for(p, route, tuning));
  const Index cells = cells_for(p, tuning, lease.size());
  lease.run(cells,
            [&](Index cell, int) { multiply_cell(p, {}, cell, cells, lease.size(), &mirror); });
}

template <class T>
void plan_and_multiply(const Backend& on, const Product<T>& p) {
  const auto [route, parts, method] = order_for(p, tuning.isa);
  switch (route) {
    case Route::scale:
      return scale(on, p.c, p.beta.value);
    case Route::folded:
      if (!multiply_and_fold(on, p)) multiply_with_mirror(on, p, Route::twice);
      return;
    case Route::twice:
    case Route::joined:
      return multiply_with_mirror(on, p, route);
    case Route::elements:
      return kernels<TileKernels<T>>().multiply_elements(p);
    case Route::tiny:
      return multiply_tiny(p);
    case Route::vector:
      return run(on, as_vector_product(p));
    case Route::unpacked:
      return kernels<TileKernels<T>>().multiply(p, {});
    default:
      // Without memory, the tiles still serve.
      if (route == Route::thin_symmetric && multiply_thin(on, p, parts)) return;
      if (route == Route::slices && multiply_in_slices(on, p, parts, method)) return;
      multiply_in_cells(on, p, method, kMostThreads);
  }
}

// Before, since what is there may raise a flag; and after, since the terms need not cancel.
template <class T>
__attribute__((noinline)) void multiply_hermitian(const Backend& on, const Product<T>& p) {
  p.c.make_diagonal_real();
  multiply(on, p);
  p.c.make_diagonal_real();
}

}  // namespace

// Each cell packs for itself, so that none waits for another and its copies stay in its own caches.
template <class T>
void multiply_in_cells(const Backend& on, const Product<T>& p, Method method, Index threads) {
  const Lease lease(on, std::min(threads, threads_for(p, method.route, tuning)));
  const Index size = lease.size(), cells = cells_for(p, tuning, size);
  lease.run(cells, [=, &p](Index cell, int) { multiply_cell(p, method, cell, cells, size); });
}

template <class T>
void run(const Backend& on, const Product<T>& job) {
  kComplex<T>&& job.hermitian ? multiply_hermitian(on, job) : multiply(on, job);
}

#define RIDGE_INSTANTIATE(T)                            \
  template void run(const Backend&, const Product<T>&); \
  template void multiply_in_cells(const Backend&, const Product<T>&, Method, Index);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
