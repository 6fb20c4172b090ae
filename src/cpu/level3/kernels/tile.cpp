// Level 3: the register tile, and the loops that cover a block of C with tiles.
#include "cpu/level3/kernels/sums.h"

RIDGE_BEGIN_KERNELS

// Bytes of A between the prefetch from the L2 cache and its use. It is worth 5% on Skylake.
constexpr Index kAhead = 768;

// What tiles fetch into the L2 cache for later ones, a little at each step. In bytes.
struct Fetch {
  const char* at;
  Index per_step;
  Index per_turn;
};

// Where a run of like tiles lies. They go down C, or across it.
template <class T>
struct Place {
  const T* a = nullptr;
  const T* b = nullptr;
  T* c = nullptr;
  Index rows = 0;
  Index count = 1;
  Index panel_step = 0;         // Zero to go across.
  Index shift = 0;              // The tile's first column minus its first row.
  bool on_diagonal = false;     // Whether some of it is outside C's triangle.
  bool prefetches = false;      // Whether each tile starts by asking for a tile's worth of C,
  std::int16_t rows_ahead = 0;  // this far below its own.
  Fetch* fetch = nullptr;
};

// alpha sum + beta C, with the tests on beta left to the caller.
template <class T>
struct Epilogue {
  Multiplier<T> alpha;
  Multiplier<T> beta;
  bool beta_is_real;

  static RIDGE_INLINE Epilogue of(const Product<T>& block) {
    return {Multiplier<T>::of(block.alpha.value), Multiplier<T>::of(block.beta.value),
            std::imag(block.beta.value) == 0};
  }
  RIDGE_INLINE Vec<T> operator()(Vec<T> sum, Vec<T> old) const {
    // A real beta must not mix the parts of an infinity.
    return alpha.times_plus(sum,
                            !kComplex<T> || beta_is_real ? old * beta.straight : beta.times(old));
  }
};

// The slow way out, shared by all tiles: every vector under its own mask.
template <class T>
__attribute__((noinline)) void finish_edge(const Product<T>& block, const Place<T>& place, T* c,
                                           int cols, Vec<T>* sums) {
  constexpr int kWidest = widest<T>(1);
  const auto epilogue = Epilogue<T>::of(block);
  const Index step = block.c.step;
  const Index vectors = ceil_div(place.rows, kLanes<T>);
  // Bit kWidest + i is on if row i is before `row`. Each later column holds one row further on.
  const auto before = [](Index row) RIDGE_LAMBDA {
    return (std::uint64_t{1} << std::clamp<Index>(kWidest + row, 0, kWidest + kLanes<T>) *
                                    kParts<T>)-1;
  };
  for (Index i = 0; i < place.rows; i += kLanes<T>, ++sums) {
    const Mask rows = first<T>(std::min<Index>(place.rows - i, kLanes<T>));
    const std::uint64_t held =
        before(place.shift + block.c.below + 1 - i) & ~before(place.shift - block.c.above - i);
    const auto for_each = [&](const auto& visit) RIDGE_LAMBDA {
      std::uint64_t bits = held;
      Vec<T>* sum = sums;
      T* at = c + i;
      for (int j = 0; j < cols; ++j, bits <<= kParts<T>, sum += vectors, at += step) {
        const Mask mask = static_cast<Mask>(bits >> kWidest * kParts<T>) & rows;
        mask == first<T>(kLanes<T>) && !kMasksAreFree ? visit(*sum, at, Whole{})
                                                      : visit(*sum, at, mask);
      }
    };
    const auto update = [&](const auto& result) RIDGE_LAMBDA {
      if (step >= kLanes<T>) {
        return for_each([&](Vec<T> sum, T* at, auto mask)
                            RIDGE_LAMBDA { store_run(at, result(sum, load(at, mask)), mask); });
      }
      // A load that overlaps a masked store would wait for it.
      for_each([&](Vec<T>& sum, T* at, auto mask)
                   RIDGE_LAMBDA { sum = result(sum, load(at, mask)); });
      for_each([](Vec<T> sum, T* at, auto mask) RIDGE_LAMBDA { store_run(at, sum, mask); });
    };
    if (block.beta.value == T{0}) {
      for_each([&](Vec<T> sum, T* at, auto mask)
                   RIDGE_LAMBDA { store_run(at, epilogue.alpha.times(sum), mask); });
    } else if (block.beta.value == T{1}) {
      // As in the other tiles: in the caller's mode a product with 1 may flush a subnormal.
      update([&](Vec<T> sum, Vec<T> old)
                 RIDGE_LAMBDA { return epilogue.alpha.times_plus(sum, old); });
    } else {
      update(epilogue);
    }
  }
}

template <class T, int kVectors, int kCols>
void multiply_tiles(const Product<T>& block, const Place<T>& place) {
  using V = Vec<T>;
  constexpr Index kHeight = kVectors * kLanes<T>;
  constexpr bool kCanStream = kVectors == kMostVectors || kCols >= widest<T>(kMostVectors);
  // One pointer and an offset for each of many columns would leave too few general registers.
  constexpr int kSplit = kCols >= 6 ? (kCols + 1) / 2 : kCols;
  const bool ragged = place.rows != kHeight;
  const Mask last_rows = first<T>(place.rows - (kHeight - kLanes<T>));
  const T* a_start = place.a;
  const T* b_start = place.b;
  T* c = place.c;
  for (Index done = 0;;) {
    Sums<T, kVectors, kCols> sums;
    sums.clear();
    if (place.prefetches) {
      sums.for_each(c + place.rows_ahead, block.c.step, Whole{},
                    [](V, T* at, auto) RIDGE_LAMBDA { prefetch(at); });
    }
    const T* a = a_start;
    const T* b = b_start;
    const Index a_step = block.a.col_step;
    const Index b_row_step = block.b.row_step;
    const Index b_col_step = block.b.col_step;
    const T* b_rest = b + kSplit * b_col_step;
    const auto step = [&](auto mask, bool fetches) RIDGE_LAMBDA {
      V column[kVectors];
      sums.read(column, a, mask);
      RIDGE_UNROLL
      for (int j = 0; j < kCols; ++j)
        sums.add(j, column, (j < kSplit ? b : b_rest) + j % kSplit * b_col_step);
      RIDGE_UNROLL
      for (Index i = 0; i < kHeight; i += kPerLine<T>) {
        if (fetches) prefetch(a + i, kAhead);
      }
      a += a_step;
      b += b_row_step;
      if (kSplit < kCols) b_rest = stepped(b_rest, b_row_step);
    };
    const auto accumulate = [&](auto mask) RIDGE_LAMBDA {
      Index left = block.depth;
      if (!kCanStream || place.fetch == nullptr) {
        do step(mask, false);
        while (--left != 0);
        return;
      }
      Fetch& fetch = *place.fetch;
      const Index turn = left >= kDeep ? left / kCols : 0;
      const Index per_step = fetch.per_step;
      const char* run = fetch.at;
      const T* column = c;
      for (Index steps = left - turn * (kCols - 1); left != 0; steps = turn) {
        RIDGE_UNROLL
        for (Index i = 0; i < kHeight; i += kPerLine<T>) prefetch_to_l2(column + i, kLineBytes - 1);
        left -= steps;
        const char* upcoming = run;
        do {
          step(mask, kVectors > 1);
          prefetch_to_l2(upcoming);
          upcoming += per_step;
        } while (--steps != 0);
        column += block.c.step;
        run += fetch.per_turn;
      }
      // Tiles that go down share the columns of the next strip.
      fetch.at =
          place.panel_step == 0 ? run : fetch.at + (turn != 0 ? turn : block.depth) * per_step;
    };
    ragged ? accumulate(last_rows) : accumulate(Whole{});
    sums.combine(block.a.conjugated, block.b.conjugated);

    const auto finish = [&](auto last) RIDGE_LAMBDA {
      const auto epilogue = Epilogue<T>::of(block);
      const Index c_step = block.c.step;
      // All loads go before any store: one that overlaps a masked store would wait for it.
      if (block.beta.value == T{0}) {
        sums.for_each([&](V& sum, int, int) RIDGE_LAMBDA { sum = epilogue.alpha.times(sum); });
      } else if (block.beta.value == T{1}) {
        sums.for_each(c, c_step, last, [&](V& sum, T* at, auto mask) RIDGE_LAMBDA {
          sum = epilogue.alpha.times_plus(sum, load(at, mask));
        });
      } else {
        sums.for_each(c, c_step, last, [&](V& sum, T* at, auto mask) RIDGE_LAMBDA {
          sum = epilogue(sum, load(at, mask));
        });
      }
      sums.for_each(c, c_step, last,
                    [](V sum, T* at, auto mask) RIDGE_LAMBDA { store_run(at, sum, mask); });
    };
    // Vectors of 16 bytes have no masked instructions.
    if (place.on_diagonal || (ragged && kVectorBytes == 16)) {
      V spilled[kCols * kVectors];
      sums.for_each([&](V sum, int j, int v) RIDGE_LAMBDA { spilled[j * kVectors + v] = sum; });
      finish_edge(block, place, c, kCols, spilled);
    } else if (kMasksAreFree || (ragged && kVectorBytes > 16)) {
      finish(last_rows);
    } else {
      finish(Whole{});
    }

    if (++done == place.count) return;
    if (place.panel_step != 0) {
      a_start += place.panel_step;
      c += kHeight;
    } else {
      b_start += kCols * block.b.col_step;
      c += kCols * block.c.step;
    }
  }
}

template <class T>
using Tile = void (*)(const Product<T>&, const Place<T>&);

template <class T, int kVectors, int... kCol>
constexpr std::array<Tile<T>, 8> tiles_of_height(std::integer_sequence<int, kCol...>) {
  return {multiply_tiles<T, kVectors, kCol + 1>...};
}
template <class T, int... kVector>
constexpr auto all_tiles(std::integer_sequence<int, kVector...>) {
  return std::array{tiles_of_height<T, kVector + 1>(
      std::make_integer_sequence<int, widest<T>(kVector + 1)>())...};
}
template <class T>
constexpr auto kTiles = all_tiles<T>(std::make_integer_sequence<int, kMostVectors>());

// The last two tiles share what is left, so that neither is too narrow to hide latency.
RIDGE_INLINE Index next_width(Index left, Index most) {
  return left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
}

// Covers a row of a general C, one tile tall.
template <class T>
__attribute__((noinline)) void cover_row(const Product<T>& block, Place<T>& place) {
  const Index vectors = (place.rows - 1) / kLanes<T>;
  const bool is_tallest = vectors + 1 == kMostVectors;
  constexpr Index kNarrower = widest<T>(kMostVectors);
  constexpr Index kWider = widest<T>(1);
  const Index most = is_tallest ? kNarrower : kWider;
  Index left = block.c.cols;
  const Index whole = is_tallest ? left / kNarrower : left / kWider;
  place.count = whole - (whole * most != left);
  Index cols = most;
  for (;; place.count = 1, cols = next_width(left, most)) {
    if (place.count <= 0) continue;
    kTiles<T>[vectors][cols - 1](block, place);
    cols *= place.count;
    left -= cols;
    if (left == 0) return;
    place.b += cols * block.b.col_step;
    place.c += cols * block.c.step;
  }
}

template <class T>
__attribute__((noinline)) void cover(const Product<T>& block, const Tiling& tiling) {
  constexpr Index kStep = kLanes<T>;
  const Columns<T>& c = block.c;
  const Index height = tiling.height != 0 ? tiling.height : panel_height<T>(c.rows, kIsa);
  const Index panel_step = tiling.height != 0 ? tiling.panel_step : height;
  const Index most = widest<T>(static_cast<int>(height / kStep));
  const bool is_full = c.is_full();
  const bool is_deep = block.depth >= kDeep;
  const auto bytes_at = [](const T* address) { return reinterpret_cast<const char*>(address); };
  const Index b_step = block.b.row_step == 1 ? block.b.col_step * kBytes<T> : 0;
  const Index strip_bytes = b_step != 0 ? most * kBytes<T> : 0;
  const Index c_bytes = std::max(c.extent(), tiling.c_extent) * kBytes<T>;
  const bool prefetches = !is_deep && c_bytes > tuning.near;
  Fetch fetch{};
  Fetch* const deep_fetch = tiling.streams && (is_deep || tiling.by_rows) ? &fetch : nullptr;

  const T* panel = block.a.data;
  if (is_full && (c.rows <= height || (tiling.by_rows && c.cols > most))) {
    for (Index i = 0; i < c.rows; i += height, panel += panel_step) {
      fetch = {bytes_at(block.b.data) + most * b_step, strip_bytes, b_step};
      Place<T> place{.a = panel,
                     .b = block.b.data,
                     .c = c.base + i,
                     .rows = std::min(height, c.rows - i),
                     .prefetches = prefetches,
                     .fetch = deep_fetch};
      cover_row(block, place);
    }
    return;
  }
  // Shallow tiles spend their time on C, so they fetch its next strip instead, column by column.
  // That costs short tiles a tenth, and up to a quarter on two threads (Zen 3).
  const bool fetches_c = kMostVectors > 2 && tiling.streams && !is_deep && !tiling.by_rows &&
                         block.depth >= 4 && c.rows >= most * height && c_bytes > 8 * tuning.near;
  const Index c_per_step = fetches_c ? ceil_div(most * height * kBytes<T>, block.depth) : 0;
  for (Index j = 0, cols = 0; j < c.cols; j += cols, panel = block.a.data) {
    cols = next_width(c.cols - j, most);
    const Range held = is_full ? Range{0, c.rows} : c.rows_of({j, j + cols});
    // The rows that every column of the strip holds.
    const Range inside{j + cols - 1 - c.above, std::min(c.rows, j + c.below + 1)};
    Place<T> place{.b = block.b.data + j * block.b.col_step,
                   .panel_step = panel_step,
                   .prefetches = prefetches,
                   .fetch = fetches_c ? &fetch : deep_fetch};
    if (deep_fetch != nullptr) {
      fetch = {bytes_at(place.b) + cols * b_step,
               ceil_div(strip_bytes * height, std::max(held.size(), height)), b_step};
    }
    const Index longest_run = fetches_c ? ceil_div(held.size(), most * height) : c.rows;
    Index next_column = j + cols;
    // A plain A's tiles may start at any row.
    const Index first_top = tiling.height == 0 ? held.begin : 0;
    panel += first_top;
    for (Index top = first_top; top < held.end;
         top += place.count * height, panel += place.count * panel_step) {
      const Index i = std::max(top, held.begin & -kStep);
      place.rows = std::min(top + height, held.end) - i;
      place.count = 1;
      if (place.rows <= 0) continue;
      place.on_diagonal = i < inside.begin || i + place.rows > inside.end;
      if (!place.on_diagonal && place.rows == height) {
        while (place.count < longest_run && i + (place.count + 1) * height <= inside.end)
          ++place.count;
        if (fetches_c)
          fetch = {bytes_at(c.base + held.begin + next_column++ * c.step), c_per_step, 0};
      } else if (fetches_c) {
        fetch = {bytes_at(place.b), 0, 0};
      }
      place.rows_ahead = static_cast<std::int16_t>(place.count > 1 ? height : 0);
      place.a = panel + (i - top);
      place.c = c.base + i + j * c.step;
      place.shift = j - i;
      kTiles<T>[(place.rows - 1) / kStep][cols - 1](block, place);
    }
  }
}

template <class T>
void multiply(const Product<T>& block, const Tiling& tiling) {
  const Columns<T>& c = block.c;
  const Index height = tiling.height != 0 ? tiling.height : kMostVectors * kLanes<T>;
  Place<T> place{block.a.data, block.b.data, c.base, c.rows};
  place.on_diagonal = !c.is_full();
  if (c.rows <= kLanes<T> && c.cols <= widest<T>(1)) return kTiles<T>[0][c.cols - 1](block, place);
  if (c.rows > height || place.on_diagonal || tiling.streams) return cover(block, tiling);
  cover_row(block, place);
}

template <class T>
constexpr TileKernels<T> kTable = {multiply<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
