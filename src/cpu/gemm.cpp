#include "cpu/gemm.h"

#include "cpu/division.h"
#include "cpu/level1.h"
#include "cpu/level2.h"
#include "cpu/thin.h"
#include "cpu/workspace.h"

namespace ridge::cpu {
namespace {

constexpr Index kMostSlicedBytes = Index{4} << 20;

template <class T>
Index threads_worth(const Product<T>& p) {
  // Reading an element takes about as long as 8 multiply-adds with it.
  const double area = p.c.is_full() ? static_cast<double>(p.c.extent()) : p.c.area(p.c.cols);
  const auto depth = static_cast<double>(p.depth);
  const double elements = area + static_cast<double>(p.c.rows + p.c.cols) * depth;
  return cpu::threads_worth<T>(area * depth + elements * 8 / kParts<T>);
}

template <class T>
void multiply_cell(const Product<T>& p, Method method, Index part, Index parts) {
  if (parts == 1) return multiply_here(p, method);
  const auto [rows, cols] = cell_of(p.c, p.depth, part, parts, kPerLine<T>);
  if (rows.size() > 0 && cols.size() > 0) multiply_here(part_of(p, rows, cols), method);
}

// A small C gives threads nothing to share, so a long sum is cut into slices that the shape alone
// decides, and these are added in order. Returns false if it does not apply.
template <class T>
bool multiply_in_slices(const Context& ctx, const Product<T>& p) {
  const Index m = p.c.rows;
  const Index n = p.c.cols;
  if (std::max(m, n) > 128) return false;
  const Index step = round_up(m, kPerLine<T>);
  const Index threads = threads_worth(p);
  const Index most =
      std::min({Index{64}, p.depth / 2048, threads, kMostSlicedBytes / (step * n * kBytes<T>)});
  const auto slices = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(most)));
  if (slices < 2) return false;
  const Workspace memory(slices * step * n * kBytes<T>);
  if (memory.is_short()) return false;
  const auto sums = [&](Index slice) {
    return Columns<T>{p.c, memory.as<T>() + slice * step * n, step};
  };

  const Method method = method_for(p);
  const Team team(ctx, threads);
  const Index cells = cells_per_slice(slices, team.size());
  team.run([&](int part) {
    const Index end = share(slices * cells, part + 1, team.size());
    for (Index job = share(slices * cells, part, team.size()); job < end; ++job) {
      const Index k = share(p.depth, job / cells, slices, 16);
      const Index depth = share(p.depth, job / cells + 1, slices, 16) - k;
      multiply_cell<T>({sums(job / cells), depth, p.a.from(0, k), p.b.from(k, 0), 1, 0}, method,
                       job % cells, cells);
    }
  });
  for (Index j = 0; j < n; ++j) {
    const Range rows = p.c.rows_of({j, j + 1});
    T* total = sums(0).column(j) + rows.begin;
    for (Index s = 1; s < slices; ++s) {
      combine<T>(rows.size(), 1, {sums(s).column(j) + rows.begin, 1}, 1, {total, 1});
    }
    // beta goes in apart: if it is real it must not mix the parts of a Hermitian diagonal.
    const Strided<T> out{p.c.column(j) + rows.begin, 1};
    combine<T>(rows.size(), 0, {}, p.beta, out);
    combine<T>(rows.size(), p.alpha, {total, 1}, 1, out);
  }
  return true;
}

// y = alpha A x + beta y.
template <class T>
void multiply_vector(const Context& ctx, const Product<T>& p, const Operand<T>& a, Index rows,
                     Strided<const T> x, Strided<T> y) {
  Sweep<T> sweep{{{rows, p.depth, p.depth, rows}, a.data, a.col_step},
                 Pass::down,
                 a.conjugated,
                 a.conjugated != a.is_hermitian()};
  if (!a.is_general()) {
    sweep.pass = Pass::both;
    (a.uplo == Uplo::upper ? sweep.a.below : sweep.a.above) = 0;
  } else if (a.by_rows) {
    sweep.pass = Pass::across;
    sweep.a = {{p.depth, rows, rows, p.depth}, a.data, a.row_step};
  }
  multiply(ctx, VectorProduct<T>{sweep, p.alpha, x, p.beta, y});
}

// One block, packed on the stack. Returns false if that has no room, which gemm never meets. Even a
// single column comes here: LAPACK's QR sweeps expect its bits not to depend on how many are
// computed.
template <class T>
__attribute__((noinline)) bool multiply_tiny(const Product<T>& p) {
  const Index a_step = round_up(p.c.rows, kPerLine<T>);
  const Index b_step = round_up(p.depth, kPerLine<T>);
  const Index a_size = must_pack_a(p) ? a_step * p.depth : 0;
  alignas(kLineBytes) std::byte storage[std::min<Index>(2 * kTiny * kTiny * kBytes<T>, 16 << 10)];
  if ((a_size + (p.b.is_general() ? 0 : b_step * p.c.cols)) * sizeof(T) > sizeof storage)
    return false;
  T* memory = reinterpret_cast<T*>(storage);
  const auto pack = kernels<PackKernels<T>>().pack;
  const bool packs_a = must_pack_a(p);
  const bool packs_b = !p.b.is_general();
  if (packs_a) pack(p.a, p.c.rows, p.depth, {memory, a_step, a_step, a_step, true});
  if (packs_b) pack(p.b, p.depth, p.c.cols, {memory + a_size, b_step, b_step, b_step, true});
  const auto either = [](bool is_packed, const T* copy, Index step,
                         const Operand<T>& own) RIDGE_LAMBDA {
    return Operand<T>{is_packed ? copy : own.data, is_packed ? 1 : own.row_step,
                      is_packed ? step : own.col_step, own.conjugated};
  };
  kernels<TileKernels<T>>().multiply(
      {p.c.copy(), p.depth, either(packs_a, memory, a_step, p.a),
       either(packs_b, memory + a_size, b_step, p.b), p.alpha, p.beta},
      {});
  return true;
}

template <class T>
RIDGE_INLINE bool is_tiny(const Product<T>& p) {
  return p.c.rows <= kTiny && p.c.cols <= kTiny && p.depth <= kTiny;
}

template <class T>
__attribute__((noinline)) void plan_and_multiply(const Context& ctx, const Product<T>& p) {
  if (is_tiny(p) && multiply_tiny(p)) return;
  const bool general = p.c.above > 0 && p.c.below > 0;
  if (general && p.c.cols == 1 && p.b.is_general()) {
    return multiply_vector(ctx, p, p.a, p.c.rows,
                           {p.b.data, p.b.row_step, p.b.conjugated, p.b.by_rows}, {p.c.base, 1});
  }
  if (general && p.c.rows == 1 && p.a.is_general()) {
    return multiply_vector(ctx, p, p.b.transposed(), p.c.cols,
                           {p.a.data, p.a.col_step, p.a.conjugated, !p.a.by_rows},
                           {p.c.base, p.c.step, false, true});
  }
  if (p.a.is_general() && p.b.is_general()) {
    // A row or two past the last whole vector would cost as much as all of it.
    const Index lanes = kernels<TileKernels<T>>().lanes;
    const Index m = p.c.rows;
    const Index spare = m & (lanes - 1);
    const Range all{0, p.c.cols};
    if (general && spare > 0 && spare * 8 <= lanes && m > spare * spare * lanes && m < 16 * lanes &&
        std::min(all.end, p.depth) > kTiny) {
      plan_and_multiply(ctx, part_of(p, {0, m - spare}, all));
      return plan_and_multiply(ctx, part_of(p, {m - spare, m}, all));
    }
    // Planning would take a tenth of the time.
    if (!p.a.by_rows && m >= lanes && std::max({m, all.end, p.depth}) <= 2 * kTiny &&
        cpu::threads_worth<T>(static_cast<double>(m * all.end * p.depth)) == 0) {
      return kernels<TileKernels<T>>().multiply(p, {});
    }
  }
  if (general && multiply_thin(ctx, p)) return;
  if (p.depth >= 4096 && multiply_in_slices(ctx, p)) return;
  multiply_part(ctx, p, method_for(p), std::numeric_limits<Index>::max());
}

template <class T>
__attribute__((noinline)) void multiply_with_mirror(const Context& ctx, const Product<T>& p,
                                                    bool hermitian) {
  Product<T> mirror{
      p.c.copy(), p.depth, p.b.transposed(), p.a.transposed(), conjugate_if(hermitian, p.alpha), 1};
  mirror.a.conjugated ^= hermitian;
  mirror.b.conjugated ^= hermitian;
  // A shallow update of a large C spends its time on C, so it should pass over C only once.
  const bool is_shallow =
      p.c.rows > 3 * kTiny && 2 * p.depth <= std::min(p.c.rows, deepest_block<T>());
  if (!is_shallow || mirror.alpha != p.alpha || mirror.a.conjugated != p.a.conjugated) {
    multiply(ctx, p);
    return multiply(ctx, mirror);
  }
  const Team team(ctx, 2 * threads_worth(p));
  team.run([&](int part) {
    const auto [rows, cols] = cell_of(p.c, p.depth, part, team.size(), kPerLine<T>);
    if (rows.size() > 0 && cols.size() > 0)
      multiply_both_here(part_of(p, rows, cols), part_of(mirror, rows, cols));
  });
}

}  // namespace

template <class T>
void multiply_part(const Context& ctx, const Product<T>& p, Method method, Index threads) {
  // Each thread packs for itself, so that none waits for another.
  const Team team(ctx, std::min(threads, threads_worth(p)));
  team.run([&](int part) { multiply_cell(p, method, part, team.size()); });
}

// A tiny call passes through here without a stack frame.
template <class T>
void multiply(const Context& ctx, const Product<T>& p) {
  static constexpr Tiling kPlain;
  const auto* tiles = kernels_if_chosen<TileKernels<T>>();
  if (tiles == nullptr || !is_tiny(p) || must_pack_a(p) || !p.b.is_general())
    return plan_and_multiply(ctx, p);
  tiles->multiply(p, kPlain);
}

template <class T>
void multiply(const Context& ctx, const SymmetricProduct<T>& job) {
  const Product<T>& p = job.product;
  // Before, since what is there may raise a flag; and after, since the terms need not cancel.
  if (job.hermitian) p.c.make_diagonal_real();
  job.mirrored ? multiply_with_mirror(ctx, p, job.hermitian) : multiply(ctx, p);
  if (job.hermitian) p.c.make_diagonal_real();
}

#define RIDGE_INSTANTIATE(T)                                          \
  template void multiply(const Context&, const Product<T>&);          \
  template void multiply(const Context&, const SymmetricProduct<T>&); \
  template void multiply_part(const Context&, const Product<T>&, Method, Index);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
