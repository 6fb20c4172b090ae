// Level 3: the register tile, and the loops that cover a block of C with tiles.
#include "cpu/level3/kernels/elements.h"
#include "cpu/level3/kernels/epilogue.h"
#include "cpu/level3/kernels/sums.h"
#include "cpu/simd/unroll.h"

RIDGE_BEGIN_KERNELS

// Bytes of A between the prefetch from the L2 cache and its use. It is worth 5% on Skylake.
constexpr Index kAhead = 768;

constexpr int kTallest = tallest_tile(kIsa);
template <class T>
constexpr int most_cols(Index vectors) {
  return (vectors < kMostVectors ? 8 : vectors == kMostVectors ? 6 : 4) / kParts<T>;
}

RIDGE_INLINE const char* bytes_at(const void* address) { return static_cast<const char*>(address); }

// What tiles fetch into the L2 cache for later ones, a little at each step. In bytes.
struct Fetch {
  const char* at;
  Index per_step;
  Index per_turn;
  // Past B's last column, where prefetches may each walk the page tables in vain, it goes back to
  // the first one's next terms.
  const char* end = nullptr;
  Index back = 0;
};

// Members of a batch that have the same grid.
struct Members {
  Index count;
  Index strides[3];  // Of A, B and C.
  // Each tile may fetch a share of the next member's, in bytes.
  const char* upcoming[3];
  Index shares[3];

  __attribute__((noinline)) void fetch() {
    for (int i = 0; i < 3; ++i) {
      const char* const end = upcoming[i] + shares[i];
      for (const char* at = std::exchange(upcoming[i], end); at < end; at += kLineBytes) {
        prefetch_to_l2(at);
      }
    }
  }
};

// Where a grid of like tiles lies. They go down C, then across it, and then to the next member.
template <class T>
struct Place {
  const T* a = nullptr;
  const T* b = nullptr;
  T* c = nullptr;
  Index rows = 0;  // Of the lowest tiles. Tiles of less than a vector have none above them.
  Index down = 1;
  Index across = 1;
  Index panel_step = 0;
  Index shift = 0;              // The tile's first column minus its first row.
  bool on_diagonal = false;     // Whether some of it is outside C's triangle.
  bool prefetches = false;      // Whether each tile starts by asking for a tile's worth of C,
  std::int16_t rows_ahead = 0;  // this far below its own; or in a batch, for the next member.
  Fetch* fetch = nullptr;
  Members* members = nullptr;
};

// A tile's last vector ends at its last row, so it may overlap the one before.
template <class T, int kVectors, int kCols>
void multiply_tiles(const Product<T>& block, const Place<T>& place) {
  using V = Vec<T>;
  constexpr Index kHeight = kVectors * kLanes<T>;
  constexpr bool kCanStream = kVectors >= kMostVectors || kCols >= most_cols<T>(kMostVectors);
  // One pointer and an offset for each of many columns would leave too few general registers.
  constexpr int kSplit = kCols >= 6 ? (kCols + 1) / 2 : kCols;
  const auto with_own_rows = [&](const auto& use) RIDGE_LAMBDA {
    if constexpr (kVectors == 1) {
      with_rows<T>(place.rows, use);
    } else {
      use(Whole{});
    }
  };
  const auto epilogue = Epilogue<T>::of(block.alpha.value, block.beta.value);
  const T* a_start = place.a;
  const T* b_start = place.b;
  T* c = place.c;
  // Where the member and the strip begin.
  const T* a_first = a_start;
  const T* b_first = b_start;
  T* c_first = c;
  T* top = c;
  for (Index down = place.down, across = place.across;;) {
    const Index last = kVectors == 1 ? 0 : (down == 1 ? place.rows : kHeight) - kLanes<T>;
    const auto row_of = [&](int v) RIDGE_LAMBDA { return v + 1 < kVectors ? v * kLanes<T> : last; };
    Sums<T, kVectors, kCols> sums;
    const auto for_each_in = [&](T* at, Index step, const auto& visit) RIDGE_LAMBDA {
      sums.for_each([&](V& sum, int j, int v) RIDGE_LAMBDA {
        if (j > 0 && v == 0) at = stepped(at, step);
        visit(sum, at + row_of(v));
      });
    };
    if (RIDGE_RARELY(place.prefetches)) {
      place.members != nullptr ? place.members->fetch()
                               : for_each_in(c + place.rows_ahead, block.c.step,
                                             [](V&, T* at) RIDGE_LAMBDA { prefetch(at); });
    }
    sums.clear();
    const T* a = a_start;
    const T* b = b_start;
    const Index a_step = block.a.col_step;
    const Index b_row_step = block.b.row_step;
    const Index b_col_step = block.b.col_step;
    const T* b_rest = b + kSplit * b_col_step;
    const auto step = [&](auto mask, bool fetches) RIDGE_LAMBDA {
      V column[kVectors];
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) column[v] = in_register(load(a + row_of(v), mask));
      RIDGE_UNROLL
      for (int j = 0; j < kCols; ++j)
        sums.add(j, column, (j < kSplit ? b : b_rest) + j % kSplit * b_col_step);
      RIDGE_UNROLL
      for (Index i = 0; i < kHeight; i += kPerLine<T>) {
        if (fetches) prefetch(a + i, kAhead);
      }
      a = stepped(a, a_step);
      b = stepped(b, b_row_step);
      if (kSplit < kCols) b_rest = stepped(b_rest, b_row_step);
    };
    const auto accumulate = [&](auto mask) RIDGE_LAMBDA {
      Index left = block.depth;
      if (!kCanStream || !RIDGE_RARELY(place.fetch != nullptr)) {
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
        if (run >= fetch.end) run -= fetch.back;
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
    // Even a free mask takes a blend.
    if constexpr (kVectors == 1 && kVectorBytes > 32) {
      place.rows == kHeight ? accumulate(Whole{}) : with_own_rows(accumulate);
    } else {
      with_own_rows(accumulate);
    }
    sums.combine(block.a.conjugated, block.b.conjugated);

    const auto finish = [&](auto mask) RIDGE_LAMBDA {
      const Index c_step = block.c.step;
      // All loads go before any store, which they may overlap.
      epilogue.choose([&](const auto& result) RIDGE_LAMBDA {
        for_each_in(c, c_step, [&](V& sum, T* at) RIDGE_LAMBDA { sum = result(sum, at, mask); });
      });
      for_each_in(c, c_step, [&](V sum, T* at) RIDGE_LAMBDA { store_run(at, sum, mask); });
    };
    if (RIDGE_RARELY(place.on_diagonal)) {
      alignas(V) std::byte storage[sizeof(V) * kCols * kVectors];
      T* const spilled = reinterpret_cast<T*>(storage);
      const auto spill = [&](auto mask) RIDGE_LAMBDA {
        for_each_in(spilled, kHeight, [&](V sum, T* at) RIDGE_LAMBDA { store_run(at, sum, mask); });
      };
      kVectorBytes > 32 ? spill(Whole{}) : with_own_rows(spill);
      finish_edge(block,
                  {place.rows, kCols, block.c.above - place.shift, block.c.below + place.shift}, c,
                  spilled, kHeight);
    } else {
      with_own_rows(finish);
    }

    if (--down != 0) [[likely]] {
      a_start += place.panel_step;
      c += kHeight;
      continue;
    }
    if (--across != 0) {
      b_start += kCols * block.b.col_step;
      top += kCols * block.c.step;
    } else {
      if (place.members == nullptr || --place.members->count == 0) return;
      across = place.across;
      a_first += place.members->strides[0];
      b_start = b_first += place.members->strides[1];
      top = c_first += place.members->strides[2];
    }
    down = place.down;
    a_start = a_first;
    c = top;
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
      std::make_integer_sequence<int, most_cols<T>(kVector + 1)>())...};
}
template <class T>
constexpr auto kTiles = all_tiles<T>(std::make_integer_sequence<int, kTallest>());

// The fewest parts of at most kMost that make up a size. The last `smaller` are one less.
struct Split {
  Index count, size, smaller;
};
template <Index kMost>
RIDGE_INLINE Split evenly(Index whole) {
  if (whole <= kMost) return {1, whole, 0};
  const auto count = static_cast<Index>(static_cast<std::size_t>(whole + kMost - 1) / kMost);
  Index size = kMost, smaller = count * kMost - whole;
  for (; smaller >= count; smaller -= count) --size;
  return {count, size, smaller};
}

// Calls visit(tile, place) for the one or two grids that take `place` across a general C.
template <class T>
RIDGE_INLINE void for_each_across(const Product<T>& block, Place<T>& place, const auto& visit) {
  const auto vectors = static_cast<Index>(static_cast<std::size_t>(place.rows - 1) / kLanes<T>) + 1;
  const Index cols = block.c.cols;
  const Split parts = vectors < kMostVectors ? evenly<most_cols<T>(0)>(cols)
                      : vectors == kMostVectors || kTallest == kMostVectors
                          ? evenly<most_cols<T>(kMostVectors)>(cols)
                          : evenly<most_cols<T>(kTallest)>(cols);
  const Tile<T>* const tile = &kTiles<T>[vectors - 1][parts.size - 1];
  place.across = parts.count - parts.smaller;
  visit(tile[0], place);
  if (parts.smaller == 0) return;
  place.b += place.across * parts.size * block.b.col_step;
  place.c += place.across * parts.size * block.c.step;
  place.across = parts.smaller;
  visit(tile[-1], place);
}

// The same for all of a general C, if A is a plain matrix. There are at most four grids.
template <class T>
RIDGE_INLINE void for_each_grid(const Product<T>& block, const auto& visit) {
  const Index rows = block.c.rows;
  const auto vectors = static_cast<Index>(static_cast<std::size_t>(rows - 1) / kLanes<T>) + 1;
  Split parts = evenly<kMostVectors>(vectors);
  if (kTallest > kMostVectors && parts.smaller == 1) {
    parts = {parts.count - 1, kTallest, parts.count - 2};
  }
  // The shorter tiles go first, so that the last has a vector to overlap.
  Index top = 0, down = parts.smaller, height = (parts.size - 1) * kLanes<T>;
  for (Index left = parts.count; left != 0;
       top += down * height, down = left, height += kLanes<T>) {
    if (down == 0) continue;
    left -= down;
    Place<T> place{.a = block.a.data + top,
                   .b = block.b.data,
                   .c = block.c.base + top,
                   .rows = std::min(height, rows - top - (down - 1) * height),
                   .down = down,
                   .panel_step = height};
    for_each_across(block, place, visit);
  }
}

template <class T>
RIDGE_INLINE auto at_once(const Product<T>& block) {
  return [&](Tile<T> tile, const Place<T>& place) RIDGE_LAMBDA { tile(block, place); };
}

template <class T>
__attribute__((noinline)) void cover_plain(const Product<T>& block) {
  for_each_grid(block, at_once(block));
}
template <class T>
__attribute__((noinline)) void cover_across(const Product<T>& block, Place<T>& place) {
  for_each_across(block, place, at_once(block));
}

// The last two strips share what is left, so that neither is too narrow to hide latency.
RIDGE_INLINE Index next_width(Index left, Index most) {
  return left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
}

template <class T>
__attribute__((noinline)) void cover(const Product<T>& block, const Tiling& tiling) {
  constexpr Index kStep = kLanes<T>;
  const Columns<T>& c = block.c;
  const Index height = tiling.height != 0 ? tiling.height : panel_height<T>(c.rows, kIsa);
  const Index panel_step = tiling.height != 0 ? tiling.panel_step : height;
  const Index most = most_cols<T>(ceil_div(height, kStep));
  const bool is_full = c.is_full();
  const bool is_deep = block.depth >= kDeep;
  const Index b_step = block.b.row_step == 1 ? block.b.col_step * kBytes<T> : 0;
  const Index strip_bytes = b_step != 0 ? most * kBytes<T> : 0;
  const Index c_bytes = std::max(c.extent(), tiling.c_extent) * kBytes<T>;
  const bool prefetches = !is_deep && c_bytes > tuning.near;
  if (is_full && panel_step == height && !tiling.streams && !tiling.by_rows && !prefetches) {
    return cover_plain(block);
  }
  const char* const b_end = bytes_at(block.b.data) + c.cols * b_step;
  const Index b_back = b_step != 0 ? c.cols * b_step - block.depth * kBytes<T> : 0;
  Fetch fetch{};
  Fetch* const deep_fetch = tiling.streams && (is_deep || tiling.by_rows) ? &fetch : nullptr;

  const T* panel = block.a.data;
  if (is_full && (c.rows <= height || (tiling.by_rows && c.cols > most))) {
    for (Index i = 0; i < c.rows; i += height, panel += panel_step) {
      fetch = {bytes_at(block.b.data) + std::min(most, c.cols) * b_step, strip_bytes, b_step, b_end,
               b_back};
      Place<T> place{.a = panel,
                     .b = block.b.data,
                     .c = c.base + i,
                     .rows = std::min(height, c.rows - i),
                     .prefetches = prefetches,
                     .fetch = deep_fetch};
      cover_across(block, place);
    }
    return;
  }
  // Shallow tiles spend their time on C, so they fetch its next strip instead, column by column.
  // That costs short tiles a tenth, and up to a quarter on two threads (Zen 3).
  const bool fetches_c = kMostVectors > 2 && tiling.streams && !is_deep && !tiling.by_rows &&
                         block.depth >= 4 && c.rows >= most * height && c_bytes > 8 * tuning.near;
  const Index c_per_step = fetches_c ? ceil_div(most * height * kBytes<T>, block.depth) : 0;
  // A run's last tile may lack some of its last vector.
  const Index slack = height > kStep ? kStep - 1 : 0;
  for (Index j = 0, cols = 0; j < c.cols; j += cols, panel = block.a.data) {
    cols = next_width(c.cols - j, most);
    const Range held = is_full ? Range{0, c.rows} : c.rows_of({j, j + cols});
    // The rows that every column of the strip holds.
    const Range inside{j + cols - 1 - c.above, std::min(c.rows, j + c.below + 1)};
    const Index end_of_runs = inside.end + (inside.end == held.end ? slack : 0);
    Place<T> place{.b = block.b.data + j * block.b.col_step,
                   .panel_step = panel_step,
                   .prefetches = prefetches,
                   .fetch = fetches_c ? &fetch : deep_fetch};
    if (deep_fetch != nullptr) {
      fetch = {bytes_at(place.b) + cols * b_step,
               ceil_div(strip_bytes * height, std::max(held.size(), height)), b_step, b_end,
               b_back};
    }
    const Index longest_run = fetches_c ? ceil_div(held.size(), most * height) : c.rows;
    Index next_column = j + cols;
    // A plain A's tiles may start at any row.
    const Index first_top = tiling.height == 0 ? held.begin : 0;
    panel += first_top;
    for (Index top = first_top; top < held.end;
         top += place.down * height, panel += place.down * panel_step) {
      const Index i = std::max(top, held.begin & -kStep);
      place.rows = std::min(top + height, held.end) - i;
      place.down = 1;
      if (place.rows <= 0) continue;
      place.on_diagonal = i < inside.begin || i + place.rows > inside.end;
      if (!place.on_diagonal && place.rows == height) {
        place.down = std::min(longest_run, (end_of_runs - i) / height);
        place.rows = std::min(height, held.end - i - (place.down - 1) * height);
        if (fetches_c)
          fetch = {bytes_at(c.base + held.begin + next_column++ * c.step), c_per_step, 0};
      } else if (fetches_c) {
        fetch = {bytes_at(place.b), 0, 0};
      }
      place.rows_ahead = static_cast<std::int16_t>(place.down > 1 ? height : 0);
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
  if (c.rows <= kLanes<T> && c.cols <= most_cols<T>(1)) {
    const Place<T> place{.a = block.a.data,
                         .b = block.b.data,
                         .c = c.base,
                         .rows = c.rows,
                         .on_diagonal = !c.is_full()};
    return kTiles<T>[0][c.cols - 1](block, place);
  }
  if constexpr (ShallowKernels<T>::deepest(kIsa) > 0) {
    if (tiling.height == 0 && ShallowKernels<T>::suits(c, block.depth, kIsa)) {
      return kernels<ShallowKernels<T>>().multiply[block.depth - 1](block);
    }
  }
  tiling.height == 0 && c.is_full() ? cover_plain(block) : cover(block, tiling);
}

template <class T>
void multiply_members(const batched::Products<T>& batch, Range members) {
  Product<T> block = batch.product();
  const T* a = block.a.data = batch.a.start(members.begin);
  const T* b = block.b.data = batch.b.start(members.begin);
  T* c = block.c.base = batch.c.start(members.begin);
  Members some{0, {batch.a.stride, batch.b.stride, batch.c.stride}, {}, {}};
  // The grids take turns on a few members, which stay in the L1 cache meanwhile. The hardware's
  // prefetch can follow those, but not the columns of larger ones.
  const Index bytes = (block.c.extent() + (block.c.rows + block.c.cols) * block.depth) * kBytes<T>;
  const bool is_large = 16 * bytes > tuning.nearest;
  const bool prefetches = is_large && members.size() > tuning.near / bytes;
  const bool is_strided =
      batch.a.pointers == nullptr && batch.b.pointers == nullptr && batch.c.pointers == nullptr;
  const Index few = is_strided && !prefetches ? ceil_div(tuning.nearest, 4 * bytes) : 1;

  struct Grid {
    Tile<T> tile;
    Place<T> place;
    Index a, b, c;
  } grids[4];
  Grid* end = grids;
  Index tiles = 0;
  for_each_grid(block, [&](Tile<T> tile, const Place<T>& place) RIDGE_LAMBDA {
    *end = {tile, place, place.a - a, place.b - b, place.c - c};
    end->place.members = &some;
    end++->place.prefetches = prefetches;
    tiles += place.down * place.across;
  });
  // Nothing of an operand that is mostly gaps.
  const auto share_of = [&](const auto& x) {
    const Index span = (x.rows - 1) * x.row_step + (x.cols - 1) * x.col_step + 1;
    return span > 0 && span <= 2 * x.rows * x.cols ? ceil_div(span * kBytes<T>, tiles) : 0;
  };
  if (prefetches) {
    some.shares[0] = share_of(batch.a.shape);
    some.shares[1] = share_of(batch.b.shape);
    some.shares[2] = share_of(batch.c.shape);
  }

  for (Index member = members.begin; member < members.end; member += few) {
    a = batch.a.start(member), b = batch.b.start(member), c = batch.c.start(member);
    if (prefetches) {
      const Index next = std::min(member + 1, members.end - 1);
      some.upcoming[0] = bytes_at(batch.a.start(next));
      some.upcoming[1] = bytes_at(batch.b.start(next));
      some.upcoming[2] = bytes_at(batch.c.start(next));
    }
    for (Grid* grid = grids; grid != end; ++grid) {
      Place<T>& place = grid->place;
      place.a = a + grid->a, place.b = b + grid->b, place.c = c + grid->c;
      some.count = std::min(few, members.end - member);
      grid->tile(block, place);
    }
  }
}

template <class T>
constexpr TileKernels<T> kTable = {multiply<T>, multiply_members<T>, multiply_elements<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
