#include "cpu/gemm.h"

#include <unistd.h>

#include "cpu/level1.h"
#include "cpu/level2.h"
#include "cpu/thin.h"
#include "cpu/workspace.h"

namespace ridge::cpu {
namespace {

// The depth of a block fixes the order of summation, so it may depend on the problem and the
// instruction set alone. CPUs with AVX-512 have the L2 cache for deeper ones, which spare C a pass.
template <class T>
Index deepest_block() {
  const bool has_room = kernels<TileKernels<T>>().lanes == kPerLine<T>;
  return sizeof(T) == 16 ? 192 : has_room ? 384 : 256;
}

// A's block stays in the L2 cache, beside what streams through it. B's stays in the L3.
Index a_block_bytes() {
  static constinit std::atomic<Index> bytes = 0;
  if (bytes.load(std::memory_order_relaxed) == 0) {
    const Index cache = sysconf(_SC_LEVEL2_CACHE_SIZE);
    bytes = cache > 0 ? std::clamp<Index>(cache * 9 / 16, 192 << 10, 1 << 20) : 400 << 10;
  }
  return bytes.load(std::memory_order_relaxed);
}
constexpr Index kBBytes = Index{4} << 20;
// What few tiles use is packed in small blocks, which are still in cache when they come to it.
constexpr Index kBriefBytes = Index{100} << 10;
// Smaller operands are in the L1 cache whatever their layout.
constexpr Index kUnpackedBytes = Index{32} << 10;

struct Blocking {
  Index rows;
  Index cols;
  Index depth;
  Index panel_height;
  bool packs_a;
  bool packs_b;

  // A column of packed B. The spare line keeps a tile's columns in different cache sets.
  template <class T>
  Index b_step() const {
    return round_up(depth, kPerLine<T>) | kPerLine<T>;
  }
  Index a_size() const { return packs_a ? rows * depth : 0; }
  template <class T>
  Index bytes() const {
    return (a_size() + (packs_b ? cols * b_step<T>() : 0)) * kBytes<T>;
  }
};

template <class T>
Blocking blocking_for(const Product<T>& p, Index depth) {
  const Index m = p.c.rows;
  const Index n = p.c.cols;
  const Index height = kernels<TileKernels<T>>().panel_height(m);
  const Index column_bytes = depth * kBytes<T>;
  const bool a_is_small = m * column_bytes <= kUnpackedBytes && p.a.col_step <= 2 * m + 64;
  const bool packs_a = must_pack_a(p) || !a_is_small;
  const bool packs_b =
      !p.b.is_general() || (p.b.row_step != 1 && p.b.row_step * column_bytes > 2 * kUnpackedBytes);
  const Index a_bytes = n <= 64 ? kBriefBytes : a_block_bytes();
  const Index rows = even_block(m, std::max(height, a_bytes / column_bytes), height);
  const Index b_bytes = rows >= m ? kBriefBytes : kBBytes;
  const Index cols = packs_b ? even_block(n, b_bytes / column_bytes, 48) : n;
  return {rows, std::min(cols, n), depth, height, packs_a, packs_b};
}

template <class T>
Blocking blocking_without_memory() {
  const Index lanes = kernels<TileKernels<T>>().lanes;
  return {lanes, 4, 16, lanes, true, true};
}

template <class T>
void multiply_blocks(const Product<T>& p, const Blocking& size, T* memory) {
  const auto pack = kernels<PackKernels<T>>().pack;
  const Index height = size.panel_height;
  T* packed_b = memory + size.a_size();
  const bool streams = size.packs_a && p.c.rows * p.depth * kBytes<T> > kUnpackedBytes;
  for (Index k = 0; k < p.depth; k += size.depth) {
    const Index depth = std::min(size.depth, p.depth - k);

    Range packed_rows{};
    for (Index j = 0; j < p.c.cols; j += size.cols) {
      const Range cols{j, std::min(j + size.cols, p.c.cols)};
      Operand<T> b = p.b.from(k, j);
      if (size.packs_b) {
        pack(b, depth, cols.size(), {packed_b, size.b_step<T>(), depth, depth});
        b = {packed_b, 1, size.b_step<T>(), b.conjugated};
      }
      const Range held = p.c.rows_of(cols);
      for (Index i = held.begin / size.rows * size.rows; i < held.end; i += size.rows) {
        const Range rows{i, std::min(i + size.rows, p.c.rows)};
        if (size.packs_a && rows.end != packed_rows.end) {
          pack(p.a.from(i, k), rows.size(), depth, {memory, height, height, height * depth});
          packed_rows = rows;
        }
        const Range reached = p.c.cols_of(rows);
        const Index skipped = std::max<Index>(reached.begin - j, 0);
        kernels<TileKernels<T>>().multiply(
            {p.c.block(rows, {j + skipped, std::min(cols.end, reached.end)}), depth,
             size.packs_a ? Operand<T>{memory, 1, height, p.a.conjugated} : p.a.from(i, k),
             b.from(0, skipped), p.alpha, k == 0 ? p.beta : T{1}},
            {height, size.packs_a ? height * depth : height, streams});
      }
    }
  }
}

template <class T>
void multiply_here(const Product<T>& p, Index depth) {
  const Blocking size = blocking_for(p, depth);
  const Workspace memory(size.bytes<T>());
  multiply_blocks(p, memory.is_short() ? blocking_without_memory<T>() : size, memory.as<T>());
}

template <class T>
Product<T> part_of(const Product<T>& p, Range rows, Range cols) {
  return {p.c.block(rows, cols),   p.depth, p.a.from(rows.begin, 0),
          p.b.from(0, cols.begin), p.alpha, p.beta};
}

// Each thread takes a rectangle of C and packs for itself, so that none waits for another.
template <class T>
void multiply_on_grid(const Context& ctx, const Product<T>& p, Index depth, Index threads) {
  const Team team(ctx, threads);
  if (team.size() == 1) return multiply_here(p, depth);
  // The grid with the least to read for each thread. A row of A costs more, as it is packed.
  const auto cost = [&](Index down) {
    return 3 * ceil_div(p.c.rows, down) + 2 * ceil_div(p.c.cols, team.size() / down);
  };
  Index down = 1;
  for (Index other = 2; other <= team.size() && p.c.is_full(); ++other) {
    if (team.size() % other == 0 && cost(other) < cost(down)) down = other;
  }
  team.run([&](int part) {
    const Range cols = p.c.share_of_columns(part / down, team.size() / down, 4);
    const Range held = p.c.rows_of(cols);
    const Index top = held.begin / kPerLine<T> * kPerLine<T>;
    const Range rows{top + share(held.end - top, part % down, down, kPerLine<T>),
                     top + share(held.end - top, part % down + 1, down, kPerLine<T>)};
    if (rows.size() > 0 && cols.size() > 0) multiply_here(part_of(p, rows, cols), depth);
  });
}

template <class T>
Index block_depth(Index depth) {
  return depth <= deepest_block<T>() ? depth : even_block(depth, deepest_block<T>(), 16);
}

// A small C gives threads nothing to share, so a long sum is cut into slices that the shape alone
// decides, and these are added in order. Returns false if it does not apply.
template <class T>
bool multiply_in_slices(const Context& ctx, const Product<T>& p) {
  const Index m = p.c.rows;
  const Index n = p.c.cols;
  if (std::max(m, n) > 128) return false;
  const Index step = round_up(m, kPerLine<T>);
  const Index most = std::min({Index{64}, p.depth / 2048, kBBytes / (step * n * kBytes<T>)});
  const auto slices = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(most)));
  if (slices < 2) return false;
  const Workspace memory(slices * step * n * kBytes<T>);
  if (memory.is_short()) return false;
  const auto sums = [&](Index slice) {
    return Columns<T>{p.c, memory.as<T>() + slice * step * n, step};
  };

  const Team team(ctx,
                  std::min(slices, threads_worth<T>(p.c.area(n) * static_cast<double>(p.depth))));
  team.run([&](int part) {
    for (Index s = share(slices, part, team.size()); s < share(slices, part + 1, team.size());
         ++s) {
      const Index k = share(p.depth, s, slices, 16);
      const Index depth = share(p.depth, s + 1, slices, 16) - k;
      multiply_here<T>({sums(s), depth, p.a.from(0, k), p.b.from(k, 0), 1, 0},
                       block_depth<T>(depth));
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
  } else if (a.row_step != 1) {
    sweep.pass = Pass::across;
    sweep.a = {{p.depth, rows, rows, p.depth}, a.data, a.row_step};
  }
  multiply(ctx, sweep, p.alpha, x, p.beta, y);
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
  Product<T> block = p;
  if (must_pack_a(p)) {
    pack(p.a, p.c.rows, p.depth, {memory, a_step, a_step, a_step});
    block.a.data = memory;
    block.a.col_step = a_step;
  }
  if (!p.b.is_general()) {
    pack(p.b, p.depth, p.c.cols, {memory + a_size, b_step, b_step, b_step});
    block.b.data = memory + a_size;
    block.b.col_step = b_step;
  }
  kernels<TileKernels<T>>().multiply(block, {});
  return true;
}

}  // namespace

template <class T>
void multiply_part(const Context& ctx, const Product<T>& p, Index threads) {
  if (is_tiny(p) && multiply_tiny(p)) return;
  const double work = p.c.area(p.c.cols) * static_cast<double>(p.depth);
  multiply_on_grid(ctx, p, block_depth<T>(p.depth), std::min(threads, threads_worth<T>(work)));
}

template <class T>
void plan_and_multiply(const Context& ctx, const Product<T>& p) {
  if (is_tiny(p) && multiply_tiny(p)) return;
  const bool general = p.c.above > 0 && p.c.below > 0;
  if (general && p.c.cols == 1 && p.b.is_general()) {
    return multiply_vector(ctx, p, p.a, p.c.rows, {p.b.data, p.b.row_step, p.b.conjugated},
                           {p.c.base, 1});
  }
  if (general && p.c.rows == 1 && p.a.is_general()) {
    return multiply_vector(ctx, p, p.b.transposed(), p.c.cols,
                           {p.a.data, p.a.col_step, p.a.conjugated}, {p.c.base, p.c.step});
  }
  if (general && multiply_thin(ctx, p)) return;
  if (p.depth >= 4096 && multiply_in_slices(ctx, p)) return;
  multiply_part(ctx, p, std::numeric_limits<Index>::max());
}

BlockLimits float_block_limits() { return {deepest_block<float>(), a_block_bytes()}; }

#define RIDGE_INSTANTIATE(T)                                          \
  template void plan_and_multiply(const Context&, const Product<T>&); \
  template void multiply_part(const Context&, const Product<T>&, Index);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
