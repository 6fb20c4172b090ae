#include "cpu/blocks.h"

#include <unistd.h>

#include "cpu/workspace.h"

namespace ridge::cpu {
namespace {

using Kind = Method::Kind;

// A's block stays in the L2 cache, beside what streams through it. B's stays in the L3.
Index a_block_bytes() {
  static constinit std::atomic<Index> bytes = 0;
  if (bytes.load(std::memory_order_relaxed) == 0) {
    const Index cache = sysconf(_SC_LEVEL2_CACHE_SIZE);
    bytes = cache > 0 ? std::clamp<Index>(cache * 9 / 16, 192 << 10, 1 << 20) : 400 << 10;
  }
  return bytes.load(std::memory_order_relaxed);
}
constexpr Index kBBytes = Index{8} << 20;
// What few tiles use is packed in small blocks, which are still in cache when they come to it.
constexpr Index kBriefBytes = Index{100} << 10;

struct Blocking {
  Index rows;
  Index cols;
  Index depth;
  Index panel_height;
  bool packs_a;
  bool packs_b;

  // A column of packed B.
  template <class T>
  Index b_step() const {
    return staggered<T>(depth);
  }
  Index a_size() const { return packs_a ? rows * depth : 0; }
  template <class T>
  Index bytes() const {
    return (a_size() + (packs_b ? cols * b_step<T>() : 0)) * kBytes<T>;
  }
};

template <class T>
Blocking blocking_for(const Product<T>& p, Kind kind, Index depth, bool packs_all = false) {
  const Index m = p.c.rows;
  const Index n = p.c.cols;
  Index height = kernels<TileKernels<T>>().panel_height(m);
  if (kind == Kind::stream) {
    // Shorter tiles are wider, which may spare one.
    const bool shorter = height == 4 * kPerLine<T> &&
                         ceil_div(n * kParts<T>, 8) * 8 < ceil_div(n * kParts<T>, 6) * 6;
    return {m, n, depth, shorter ? 3 * kPerLine<T> : height, false, false};
  }
  // Shallow tiles, which spend their time on C, are up to a quarter faster short and wide (Zen 5).
  if (depth < kDeep && m >= 12 * kPerLine<T>) height = std::min(height, 3 * kPerLine<T>);
  const Index column_bytes = depth * kBytes<T>;
  // Beside a shallow block much more of C streams through the cache, and A gets only a quarter.
  const bool is_crowded = depth < kDeep && p.c.extent() * kBytes<T> > kNearBytes;
  const Index room = is_crowded ? a_block_bytes() * 4 / 9 : a_block_bytes();
  // Packing aligns A's vectors, and brings its columns together.
  const bool is_aligned = misalignment(p.a.data) == 0 && p.a.col_step % kPerLine<T> == 0;
  const Index most_unpacked = is_aligned ? room / 2 : kNearestBytes;
  const bool a_is_near = m * column_bytes <= most_unpacked && p.a.col_step <= 2 * m + 64;
  const bool packs_a = packs_all || must_pack_a(p) || !a_is_near;
  // Rows a multiple of 512 bytes apart share a few cache sets.
  const Index most_by_rows = (p.b.row_step * kBytes<T> % 512 == 0 ? 1 : 4) * kNearestBytes;
  // Eight fit in one, so then packing pays only by bringing B in from afar.
  const bool b_is_shallow = depth <= 8 && n * column_bytes <= 2 * kNearBytes;
  const bool b_is_far =
      p.b.row_step != 1 && !b_is_shallow && p.b.row_step * column_bytes > most_by_rows;
  // Columns whole pages apart share one, where short tiles, which load B the most, lose a tenth.
  const bool b_collides = height <= kPerLine<T> && p.b.col_step * kBytes<T> % 4096 == 0 && m >= 256;
  const bool packs_b = packs_all || !p.b.is_general() || b_is_far || b_collides;
  // If all of B stays in the L2 cache, each panel of A is packed where the last one was.
  // Tiles then go across C, and only deep ones have the time to fetch it from afar.
  const bool b_is_near = !packs_b && n * column_bytes <= a_block_bytes() * 3 / 4 && p.c.is_full() &&
                         (depth >= kDeep || p.c.extent() * kBytes<T> <= 2 * kNearBytes);
  const Index a_bytes = n <= 64 ? kBriefBytes : packs_a && b_is_near ? 0 : room;
  const Index rows = even_block(m, std::max(height, a_bytes / column_bytes), height);
  // With one block of A, B is used once, as soon as it is packed.
  constexpr Index kUnit = std::max<Index>(24, 3 * kPerLine<T>);  // Whole tiles and whole lines.
  const Index most_cols = rows >= m ? kUnit : kBBytes / kBytes<T> / staggered<T>(depth);
  const Index cols = packs_b ? even_block(n, most_cols, kUnit) : n;
  return {rows, std::min(cols, n), depth, height, packs_a, packs_b};
}

template <class T>
Blocking blocking_without_memory() {
  const Index lanes = kernels<TileKernels<T>>().lanes;
  return {lanes, 4, 16, lanes, true, true};
}

template <class T>
bool is_worth_prefetching(const Product<T>& p, Kind kind, const Blocking& size) {
  if (size.packs_a && kNearestBytes < p.c.rows * p.depth * kBytes<T>) return true;
  // Shallow tiles prefetch only A, and p may have just some of its rows.
  if (kind == Kind::stream && size.depth < kDeep)
    return p.a.col_step * p.depth * kBytes<T> > 3 * kNearBytes;
  return (p.c.rows + p.c.cols) * p.depth + p.c.extent() > kNearBytes / kBytes<T>;
}

// The operands of `other`, if there is one, are packed after p's, as if they continued its sums.
template <class T>
void multiply_blocks(const Product<T>& p, Kind kind, const Blocking& size, T* memory,
                     const Product<T>* other = nullptr) {
  const auto pack = kernels<PackKernels<T>>().pack;
  const auto& tiles = kernels<TileKernels<T>>();
  T* packed_b = memory + size.a_size();
  const bool streams = is_worth_prefetching(p, kind, size);
  const Index deepest = other != nullptr ? size.depth / 2 : size.depth;
  for (Index k = 0; k < p.depth; k += deepest) {
    const Index depth = std::min(deepest, p.depth - k);
    const Index terms = other != nullptr ? 2 * depth : depth;
    Range packed_rows{};
    for (Index j = 0; j < p.c.cols; j += size.cols) {
      const Range cols{j, std::min(j + size.cols, p.c.cols)};
      Operand<T> b = p.b.from(k, j);
      if (size.packs_b) {
        pack(b, depth, cols.size(), {packed_b, size.b_step<T>(), depth, depth});
        if (other != nullptr)
          pack(other->b.from(k, j), depth, cols.size(),
               {packed_b + depth, size.b_step<T>(), depth, depth});
        b = {packed_b, 1, size.b_step<T>(), b.conjugated};
      }
      const Range held = p.c.rows_of(cols);
      Range rows{0, held.begin / size.rows * size.rows};
      while (rows.end < held.end) {
        const Index i = rows.end;
        // Panels that come one at a time may differ in height, and so share out the last rows.
        const bool is_panel = size.rows == size.panel_height;
        const Index height =
            is_panel ? std::min(size.rows, tiles.panel_height(p.c.rows - i)) : size.panel_height;
        rows = {i, std::min(i + (is_panel ? height : size.rows), p.c.rows)};
        if (size.packs_a && (rows.begin != packed_rows.begin || rows.end != packed_rows.end)) {
          pack(p.a.from(i, k), rows.size(), depth, {memory, height, height, height * terms, true});
          if (other != nullptr)
            pack(other->a.from(i, k), rows.size(), depth,
                 {memory + height * depth, height, height, height * terms, true});
          packed_rows = rows;
        }
        const Range reached = p.c.cols_of(rows);
        const Index skipped = std::max<Index>(reached.begin - j, 0);
        tiles.multiply(
            {p.c.block(rows, {j + skipped, std::min(cols.end, reached.end)}), terms,
             size.packs_a ? Operand<T>{memory, 1, height, p.a.conjugated} : p.a.from(i, k),
             b.from(0, skipped), p.alpha, k == 0 ? p.beta : T{1}},
            {height, size.packs_a ? height * terms : height, streams, kind == Kind::stream,
             p.c.extent()});
      }
    }
  }
}

template <class T>
void multiply_in_tiles(const Product<T>& p, Kind kind, Index depth) {
  const Blocking size = blocking_for(p, kind, depth);
  const Workspace memory(size.bytes<T>());
  multiply_blocks(p, kind, memory.is_short() ? blocking_without_memory<T>() : size, memory.as<T>());
}

// A must lie by rows. Returns false if B needs packing, and there is no room.
template <class T>
bool multiply_by_dots(Product<T> p, Index depth) {
  const Index step = staggered<T>(depth);
  // B is read again for every few rows, so it pays to align it.
  const bool is_aligned = misalignment(p.b.data) == 0 && p.b.col_step % kPerLine<T> == 0;
  const bool packs = p.b.row_step != 1 || (!is_aligned && p.c.rows > 32);
  const Workspace memory(packs ? step * p.c.cols * kBytes<T> : 0);
  if (memory.is_short()) return false;
  const bool streams = p.c.rows * p.depth * kBytes<T> > kNearBytes / 2;
  for (Index k = 0; k < p.depth; k += depth, p.beta = 1) {
    Product<T> block{p.c,   std::min(depth, p.depth - k), p.a.from(0, k), p.b.from(k, 0), p.alpha,
                     p.beta};
    if (packs) {
      kernels<PackKernels<T>>().pack(block.b, block.depth, p.c.cols,
                                     {memory.as<T>(), step, step, step});
      block.b = {memory.as<T>(), 1, step, p.b.conjugated};
    }
    kernels<DotKernels<T>>().multiply(block, streams);
  }
  return true;
}

template <class T>
void multiply_piece(const Product<T>& p, Kind kind, Index depth) {
  if (kind != Kind::dots || !multiply_by_dots(p, depth)) multiply_in_tiles(p, kind, depth);
}

// Returns false if there is no room for a transposed copy of C.
template <class T>
bool multiply_transposed(const Product<T>& p, Kind kind, Index depth) {
  const Index m = p.c.rows;
  const Index n = p.c.cols;
  const Index step = staggered<T>(n);
  const Workspace memory(step * m * kBytes<T>);
  if (memory.is_short()) return false;
  T* copy = memory.as<T>();
  const auto pack = kernels<PackKernels<T>>().pack;
  if (p.beta != T{0}) pack({p.c.base, p.c.step, 1}, n, m, {copy, step, step, step});
  multiply_piece<T>(
      {{{n, m, m, n}, copy, step}, p.depth, p.b.transposed(), p.a.transposed(), p.alpha, p.beta},
      kind, depth);
  pack({copy, step, 1}, m, n, {p.c.base, p.c.step, m, m});
  return true;
}

}  // namespace

template <class T>
void multiply_here(const Product<T>& p, Method method) {
  const Index depth = even_block(p.depth, method.depth,
                                 p.depth <= method.depth ? 1 : std::min<Index>(16, method.depth));
  const Index m = p.c.rows;
  const Index n = p.c.cols;
  const bool flips = method.transposed;
  if (!flips && (method.kind != Kind::stream || depth == p.depth))
    return multiply_piece(p, method.kind, depth);
  // Pieces of C that stay in cache, for shallow blocks come back to it often.
  const Index length = flips ? n : m;
  const Index piece = even_block(length, kNearBytes / 4 / kBytes<T> / (flips ? m : n), 192);
  for (Index begin = 0; begin < length; begin += piece) {
    const Range some{begin, std::min(begin + piece, length)};
    const Product<T> part = flips ? part_of(p, {0, m}, some) : part_of(p, some, {0, n});
    if (!flips || !multiply_transposed(part, method.kind, depth)) {
      multiply_in_tiles(part, flips ? Kind::tiles : Kind::stream, depth);
    }
  }
}

template <class T>
void multiply_both_here(const Product<T>& p, const Product<T>& other) {
  const Blocking size = blocking_for(p, Kind::tiles, 2 * p.depth, true);
  const Workspace memory(size.bytes<T>());
  multiply_blocks(p, Kind::tiles, memory.is_short() ? blocking_without_memory<T>() : size,
                  memory.as<T>(), &other);
}

BlockLimits float_block_limits() { return {deepest_block<float>(), a_block_bytes()}; }

#define RIDGE_INSTANTIATE(T)                              \
  template void multiply_here(const Product<T>&, Method); \
  template void multiply_both_here(const Product<T>&, const Product<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
