// Level 3's orders: all that decides a product's bits. They see the sizes, the layouts and the
// instruction set, and never an address, a cache or a thread. schedule.h has the rest of a plan.
#pragma once

#include <bit>

#include "cpu/level3/kernels.h"
#include "cpu/runtime/route.h"

namespace ridge::cpu {

/// Sizes up to this need no blocks and no threads.
inline constexpr Index kTiny = 32;
/// The stack that they may take for packing, which is enough for any gemm.
template <class T>
inline constexpr Index kTinyRoom = std::min<Index>(2 * kTiny * kTiny * kBytes<T>, 16 << 10);

/// With the same method, an element's bits depend only on its row of A and its column of B, so C
/// may be cut in any way.
struct Method {
  /// tiles: both operands are used many times. stream: A is read once where it lies, a few columns
  /// at a time. dots: each row of A is read once, for dot products.
  Route route = Route::tiles;
  Index depth = 0;          ///< Of the deepest block.
  bool transposed = false;  ///< Whether all that is said of C' = B' A'.

  Index block_depth(Index all) const {
    return even_block(all, depth, all <= depth ? 1 : std::min<Index>(16, depth));
  }
};

struct ProductOrder {
  Route route;
  Index parts = 0;  ///< How many slices, or pieces of a symmetric matrix.
  Method method{};
};

/// Deeper blocks spare C a pass. CPUs with AVX-512 have the L2 cache for wider elements' too.
template <class T>
constexpr Index deepest_block(Isa isa) {
  if (isa == Isa::avx512) return kComplex<T> ? 256 : 384;
  return sizeof(T) == 16 ? 192 : 2048 / kBytes<T>;
}

/// The hardware's prefetch follows about this many runs of memory at once.
inline constexpr Index kMostRuns = 32;

/// Multiply-adds that are worth a slice, or a plan.
template <class T>
inline constexpr Index kLeastPlanned = 150'000 * kBytes<float> / kBytes<T> / kParts<T>;

/// In multiply-adds. Reading an element takes about as long as 8 of them.
template <class T>
double work_in(const Product<T>& p) {
  const double area = p.c.is_full() ? static_cast<double>(p.c.extent()) : p.c.area(p.c.cols);
  const auto depth = static_cast<double>(p.depth);
  return area * depth + (area + static_cast<double>(p.c.rows + p.c.cols) * depth) * 8 / kParts<T>;
}

template <class T>
RIDGE_INLINE bool is_tiny(const Product<T>& p) {
  return p.c.rows <= kTiny && p.c.cols <= kTiny && p.depth <= kTiny;
}
template <class T>
RIDGE_INLINE bool must_pack_a(const Product<T>& p) {
  return !p.a.is_general() || p.a.row_step != 1;
}

/// Whether single elements are done sooner than a tile is set up, or its operands packed. To finish
/// one takes as long as four of its terms.
template <class T>
RIDGE_INLINE bool has_few_terms(const Product<T>& p, Isa isa) {
  if (!is_tiny(p)) return false;
  const bool is_plain = !must_pack_a(p) && p.b.is_general() && p.c.is_full() && !p.mirrored;
  const Index work = p.c.rows * p.c.cols * (p.depth + 4);
  // Without free masks, transposing a part of a square is slow (first Zen).
  if (p.a.by_rows && isa != Isa::avx512) return work <= (p.c.is_full() ? 64 : 256);
  return work <= (is_plain ? 12 : p.mirrored ? 128 : p.c.is_full() ? 40 : 64);
}

/// By a model in quarters of a cycle, fitted on Ice Lake. A multiply-add takes two, but loading an
/// element of B four, and a tile's step 16 at least. Dot products load more, and end in a
/// reduction.
template <class T>
bool dots_are_faster(const Product<T>& p, Isa isa) {
  const Index lanes = cpu::lanes<T>(isa);
  const auto m = static_cast<double>(p.c.rows), n = static_cast<double>(p.c.cols);
  const auto vectors = static_cast<double>(ceil_div(p.c.rows, lanes));
  const auto steps = static_cast<double>(ceil_div(p.depth, lanes));
  const double transposing = 4 * (2 + std::countr_zero(static_cast<unsigned>(lanes)));
  const double step =
      std::max(2 * vectors, 4.0) * n * kParts<T> + (p.a.by_rows ? vectors * transposing : 0);
  // Only AVX-512 transposes a few lines in less time than a whole square.
  const Index unit = isa == Isa::avx512 ? 1 : lanes;
  const auto transposed = static_cast<double>((p.a.by_rows ? 0 : round_up(p.c.rows, unit)) +
                                              (p.b.by_rows ? round_up(p.c.cols, unit) : 0));
  return m * n * kParts<T> * (2.8 * steps + 14) + transposed * steps * transposing <
         static_cast<double>(p.depth) * std::max(16.0, step);
}

template <class T>
Method method_for(const Product<T>& p, Isa isa) {
  constexpr Index kFew = 64;  // Beyond this many rows and columns, packing is repaid.
  constexpr Index kLeastL1 = 32 << 10;
  const Index m = p.c.rows, n = p.c.cols, deepest = deepest_block<T>(isa);
  if (!p.a.is_general() || !p.b.is_general() || std::min(m, n) > kFew) {
    return {Route::tiles, deepest};
  }
  const bool is_deep = p.depth > kMostRuns, can_transpose = is_deep && p.c.is_full();

  // The longer operand must lie along the sums. The other stays in the L1 cache if it can.
  const bool of_a = p.a.by_rows && (p.b.by_rows || m >= n);
  const Index few = of_a ? n : m;
  if ((of_a ? is_deep : can_transpose && !p.b.by_rows) && few <= kFew && dots_are_faster(p, isa)) {
    return {Route::dots, std::clamp<Index>(kLeastL1 / few, 4 << 10, 16 << 10) / kBytes<T>, !of_a};
  }

  const auto depth_for = [&](Index run) {
    // The further they come from, the fewer come in at full speed. But each block is a pass over C.
    const Index megabytes = Band{run, p.depth, 0, 0}.extent() * kBytes<T> >> 20;
    const Index factor = megabytes > 24 ? 1 : megabytes > 8 ? 2 : 4;
    const Index runs = std::min(factor * round_up(std::min(m, n) * kParts<T>, 8), kMostRuns);
    // Short runs may be neighbours, so more of them are taken at once.
    return std::clamp(kLeastL1 / (run * kBytes<T>), runs, deepest);
  };
  const Index most = (isa == Isa::avx512 ? 32 : 16) / kParts<T>;
  // Packing a deep A takes a fifth of the time at 17 columns (first Zen).
  const Index most_cols = is_deep ? std::max<Index>(most, 20 / kParts<T>) : most;
  if (!p.a.by_rows && n <= most_cols && (m >= n || !p.b.by_rows))
    return {Route::stream, depth_for(m)};
  if (p.b.by_rows && m <= most && can_transpose) return {Route::stream, depth_for(n), true};
  // A is packed in small blocks, which are read in longer runs if they are shallow.
  if (isa == Isa::avx512 && !p.a.by_rows && n <= kFew) return {Route::tiles, 128};
  // A short A fits in cache at any depth, and B's columns are then read in longer runs.
  return {Route::tiles, m <= 2 * lanes<T>(isa) && !p.b.by_rows ? 4 * deepest : deepest};
}

/// What the woven copies of a thin product may take, in bytes.
inline constexpr Index kWovenRoom = 7 << 20;

/// Whether packing a symmetric matrix would cost more than weaving the vectors. The woven kernel
/// reaches about 80% of the peak, and less on short columns; the tiles lose about as much time as
/// five more vectors would take (Zen 1).
template <class T>
bool is_thin(Index order, Index vectors, Isa isa) {
  return order >= 48 && vectors * kParts<T> <= 40 &&
         2 * vectors * vectors * kParts<T> <= 3 * order &&
         3 * order * round_up(vectors, ThinKernels<T>::panel_width(isa)) * kBytes<T> <= kWovenRoom;
}
/// Each has sums of its own, to clear and to add.
template <class T>
Index thin_pieces(Index order, Index vectors) {
  if (order * order * (vectors + 4) < 2 * kLeastPlanned<T>) return 1;
  const Index room = kWovenRoom / (order * round_up(vectors, 4) * kBytes<T>)-1;
  return std::max<Index>(2, std::bit_floor<std::uint64_t>(std::min(order / 512, room)));
}
/// The rows that are taken at once, whose part of the woven copies stays in any L2 cache.
template <class T>
Index thin_run(Index vectors) {
  return (128 << 10) / kBytes<T> / std::max<Index>(vectors, 8);
}

/// All of a mirrored product's first term, by itself. A real alpha is left for the fold, where it
/// need not mix the parts of an infinity.
template <class T>
RIDGE_INLINE Product<T> unfolded(const Product<T>& p, T* to, Index step) {
  const T alpha = std::imag(p.alpha.value) != 0 ? p.alpha.value : T{1};
  return {{Band::full(p.c.rows, p.c.cols), to, step},
          p.depth,
          p.a.from(0, 0),
          p.b.from(0, 0),
          alpha,
          0};
}

template <class T>
RIDGE_INLINE ProductOrder order_for(const Product<T>& p, Isa isa) {
  const Index m = p.c.rows, n = p.c.cols, k = p.depth;
  if (k == 0) return {Route::scale};
  if (has_few_terms(p, isa)) return {Route::elements};
  if (p.mirrored) {
    // A small triangle is mostly edges. All of one product takes no more arithmetic than a half of
    // each, and unless it is shallow that repays one thread's adding its transpose (first Zen).
    const Index largest = std::min({24 + 5 * k, 2 * kTiny + k, 4 * kTiny});
    if (m >= lanes<T>(isa) && m <= largest) return {Route::folded};
    // A shallow update of a large C spends its time on C, so it should pass over C only once.
    const bool is_shallow =
        m > (kComplex<T> ? 1 : 3) * kTiny && 2 * k <= std::min(m, deepest_block<T>(isa));
    const bool are_alike = p.mirror(T{1}).b.conjugated == p.b.conjugated;
    return {is_shallow && are_alike ? Route::joined : Route::twice};
  }
  // Even a single column: LAPACK's QR sweeps expect its bits not to depend on how many there are.
  if (is_tiny(p)) {
    const Index a_size = must_pack_a(p) ? round_up(m, kPerLine<T>) * k : 0;
    const Index b_size = p.b.is_general() ? 0 : round_up(k, kPerLine<T>) * n;
    if ((a_size + b_size) * kBytes<T> <= kTinyRoom<T>) return {Route::tiny};
  }
  const bool is_whole = p.c.above > 0 && p.c.below > 0;
  if (is_whole && ((n == 1 && p.b.is_general()) || (m == 1 && p.a.is_general()))) {
    return {Route::vector};
  }
  if (p.a.is_general() && p.b.is_general()) {
    const Index width = lanes<T>(isa);
    if (!p.a.by_rows && m >= width && std::max({m, n, k}) <= 2 * kTiny &&
        m * n * k < kLeastPlanned<T>) {
      return {Route::unpacked};
    }
  } else if (const Index vectors = p.a.is_general() ? m : n;
             is_whole && is_thin<T>(k, vectors, isa)) {
    return {Route::thin_symmetric, thin_pieces<T>(k, vectors), method_for(p, isa)};
  }
  const Method method = method_for(p, isa);
  // A small C gives threads nothing to share, so a long sum is cut into slices.
  if (k >= 4096 && std::max(m, n) <= 128) {
    const auto most = static_cast<std::uint64_t>(
        std::min({most_pieces((m + n) * k * kBytes<T>), k / 2048,
                  static_cast<Index>(work_in(p)) / kLeastPlanned<T>,
                  (4 << 20) / (round_up(m, kPerLine<T>) * n * kBytes<T>)}));
    if (most >= 2) return {Route::slices, static_cast<Index>(std::bit_floor(most)), method};
  }
  return {method.route, 0, method};
}

/// The largest triangle that a product or solve does not halve.
inline constexpr Index kLargestLeaf = 96;
/// The order of the first half of a larger one.
inline Index first_half(Index order) { return round_up(order / 2 - 7, order > 256 ? 64 : 16); }

template <class T>
RIDGE_INLINE Route route_for(const TriangularProduct<T>& job) {
  const Index order = job.order(), vectors = job.vectors();
  if (order == 1 && vectors <= 2) return Route::substitution;
  // Level 2 takes longer to start, but less time to divide by a complex number (first Zen).
  constexpr Index kShortVector = 12;
  if (vectors == 1 && (order > kShortVector || (kComplex<T> && job.solve)))
    return Route::one_vector;
  return order <= kLargestLeaf ? Route::leaf : Route::halves;
}

}  // namespace ridge::cpu
