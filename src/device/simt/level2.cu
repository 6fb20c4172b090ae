// Products of a matrix and a vector. Each stored element is loaded once, even where it is used
// twice. Lanes go down columns an element each, which suits every storage and alignment alike.
#include "device/simt/numbers.h"

namespace ridge::cuda {
namespace {

// The rows that any of these columns holds, and the converse.
template <class T>
RIDGE_CONSTEXPR Range rows_of(const Columns<T>& a, Range cols) {
  return {most(cols.begin - a.above, 0), least(cols.end + a.below, a.rows)};
}
template <class T>
RIDGE_CONSTEXPR Range cols_of(const Columns<T>& a, Range rows) {
  return {most(rows.begin - a.below, 0), least(rows.end + a.above, a.cols)};
}

// y = alpha sum + beta y, for one element, of which there may be a copy nearer at hand.
template <class T>
RIDGE_DEVICE void finish(bool active, T alpha, T sum, T beta, T* y, const Cell<T>* copy = nullptr) {
  active = active && !(equals(alpha, 0) && equals(beta, 1));
  const bool reads = active && !equals(beta, 0);
  write_if(active, y,
           combine(alpha, sum, beta, copy != nullptr ? copy->get_if(reads) : read_if(reads, y)));
}

// Memory moves in sectors of 32 bytes.
template <class T>
constexpr int kPerSector = 32 / sizeof(T);
template <class T>
RIDGE_DEVICE int place_in_sector(const T* address) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) / sizeof(T) % kPerSector<T>);
}

constexpr int kBlock = 256;
constexpr int kLogRows = 3;
constexpr int kRows = 1 << kLogRows;  // That a lane takes of each column.
constexpr int kMostWidth = 512;

// Equal tiles, whose partial sums go to slots of the workspace and are then added in order. A
// tile's slot is its number among those that meet its rows (down) or its columns (across).
template <class T>
struct Tiling {
  VectorProducts<T> job;
  int log_height = 0;
  int log_width = 0;
  Index tiles_down = 0;    // The most that one block of columns meets.
  Index tiles_across = 0;  // Blocks of columns.
  Index down_cells = 0;    // For one member. Those for across follow.
  Index cells = 0;
  Cell<T>* slots = nullptr;  // Null if each sum has one part, which then goes straight to y.
  Index first_member = 0;

  RIDGE_CONSTEXPR Index first_tile_down(Index across) const {
    return most((across << log_width) - job.sweep.a.above, 0) >> log_height;
  }
  RIDGE_CONSTEXPR Index first_tile_across(Index down) const {
    return most((down << log_height) - job.sweep.a.below, 0) >> log_width;
  }
  RIDGE_CONSTEXPR Cell<T>* down_slot(Index member, Index down, Index across) const {
    return slots + member * cells + (across - first_tile_across(down)) * job.sweep.a.rows;
  }
  RIDGE_CONSTEXPR Cell<T>* across_slot(Index member, Index down, Index across) const {
    return slots + member * cells + down_cells +
           (down - first_tile_down(across)) * job.sweep.a.cols;
  }
};

// A group of up to 32 lanes takes a column. Conjugation is moved to x and the sums, as
// conj(a) x = conj(a conj(x)).
template <class T>
struct SweepTiles : Tiling<T> {
  static constexpr int kThreads = kBlock;
  static constexpr int kBlocksPerCore = 2;
  static constexpr int kAtOnce = 16 / sizeof(T);  // Columns: 128 bytes in flight for each thread.
  struct Shared {
    Cell<T> x_rows[kWarp * kRows];
    Cell<T> x_cols[kMostWidth];
    Cell<T> down[kThreads * kRows];
    Cell<T> across[kMostWidth];
  };

  // A warp loads a column as if it were rotated down by `shift` rows, which starts all loads but
  // one on a sector. This undoes that, so that a lane's rows, and so the bits, owe nothing to
  // alignment.
  RIDGE_DEVICE static void rotate_up(T (&column)[kRows], int shift) {
    const T first = column[0];
    RIDGE_UNROLLED for (int r = 0; r < kRows; ++r) {
      const T next = r + 1 < kRows ? column[r + 1] : first;
      column[r] = shuffle(lane_index() < shift ? next : column[r], lane_index() + shift);
    }
  }

  // A tile that is kWhole has 32 lanes to a column, no edge or diagonal in it, and elements
  // that are aligned to their size.
  template <bool kWhole>
  RIDGE_DEVICE void sweep(const Columns<const T>& a, Index top, Range cols,
                          T (&sums)[kRows]) const {
    const Sweep<T>& how = this->job.sweep;
    Shared& memory = *shared<Shared>();
    const int log_lanes = kWhole ? 5 : this->log_height - kLogRows;
    const int lane = thread_index() & ((1 << log_lanes) - 1);
    const int count = static_cast<int>(cols.end - cols.begin);
    const auto row = [&](int r) { return lane + (r << log_lanes); };
    const auto local = [&](Index i) {
      return static_cast<int>(within(i - top, -1, kWarp * kRows));
    };
    T x[kRows];
    RIDGE_UNROLLED for (int r = 0; r < kRows; ++r) x[r] = memory.x_rows[row(r)].get();

    RIDGE_ROLLED for (int done = 0; done < count; done += kAtOnce * kThreads >> log_lanes) {
      const int first = done + (thread_index() >> log_lanes) * kAtOnce;
      T elements[kAtOnce][kRows];
      int begin[kAtOnce] = {};
      int end[kAtOnce] = {};
      int shift[kAtOnce];
      const auto holds = [&](int u, int i) { return kWhole || (i >= begin[u] && i < end[u]); };
      RIDGE_UNROLLED for (int u = 0; u < kAtOnce; ++u) {
        const Index j = cols.begin + first + u;
        const Range rows = rows_of(a, {j, j + 1});
        begin[u] = local(rows.begin);
        end[u] = first + u < count ? local(rows.end) : 0;
        const T* const column = a.column(j) + top;
        shift[u] = log_lanes == 5 ? place_in_sector(column) : 0;
        RIDGE_UNROLLED for (int r = 0; r < kRows; ++r) {
          const int i = r == 0 ? (lane - shift[u]) & (kWarp * kRows - 1) : row(r) - shift[u];
          elements[u][r] = kWhole ? load<Route::input>(as_pack<1>(column + i))[0]
                                  : read_if<Route::input>(holds(u, i), column + i);
        }
      }
      RIDGE_UNROLLED for (int u = 0; u < kAtOnce; ++u) {
        if (shift[u] != 0) rotate_up(elements[u], shift[u]);
        const bool exists = kWhole || first + u < count;
        const int diagonal = how.pass == Pass::both ? local(cols.begin + first + u) : -1;
        const auto is_diagonal = [&](int r) { return !kWhole && row(r) == diagonal; };
        // An element that is not held is left out, since zero times an infinite x would be NaN.
        if (how.pass != Pass::across) {
          const T weight = memory.x_cols[first + u].get_if(exists);
          const bool hermitian = how.conjugate_down != how.conjugate_across;
          RIDGE_UNROLLED for (int r = 0; r < kRows; ++r) {
            const T element = real_if(hermitian && is_diagonal(r), elements[u][r]);
            if (holds(u, row(r))) sums[r] = fma(element, weight, sums[r]);
          }
        }
        if (how.pass != Pass::down) {
          T sum{};
          RIDGE_UNROLLED for (int r = 0; r < kRows; ++r) {
            if (holds(u, row(r)) && !is_diagonal(r)) sum = fma(elements[u][r], x[r], sum);
          }
          memory.across[first + u].set_if(exists && lane == 0, sum_over_lanes(sum, 1 << log_lanes));
        }
      }
    }
  }

  RIDGE_DEVICE void operator()() const {
    const VectorProducts<T>& job = this->job;
    const Sweep<T>& how = job.sweep;
    const int t = thread_index(), height = 1 << this->log_height;
    const auto tiles_down = static_cast<int>(this->tiles_down);
    const auto tiles_across = static_cast<int>(this->tiles_across);
    const int own_member = block_index() / tiles_down / tiles_across;
    const Index across = block_index() / tiles_down % tiles_across;
    const Index down = this->first_tile_down(across) + block_index() % tiles_down;
    const Index top = down << this->log_height;
    const Range all_rows{top, least(top + height, how.a.rows)};
    const Range cols = cols_of(how.a, all_rows)
                           .among({across << this->log_width, (across + 1) << this->log_width});
    if (top >= how.a.rows || cols.begin >= cols.end) return;
    const Range rows = rows_of(how.a, cols).among(all_rows);
    const int count = static_cast<int>(cols.end - cols.begin);

    const T alpha = value_of(job.alpha);
    const bool reads = !equals(alpha, 0);
    const Index index = this->first_member + own_member;
    Columns<const T> a = how.a;
    a.base = member(a.base, job.a_members, index, reads);
    Strided<const T> x = job.x;
    x.first = member(x.first, job.b_members, index, reads);
    Shared& memory = *shared<Shared>();
    const bool uses_row = reads && how.pass != Pass::down && rows.holds(top + t);
    memory.x_rows[t].set(conjugate_if(how.conjugate_across, read_if(uses_row, x, top + t)));
    for (int c = t; c < count && reads && how.pass != Pass::across; c += kThreads) {
      memory.x_cols[c].set(conjugate_if(how.conjugate_down, read_if(true, x, cols.begin + c)));
    }
    barrier();

    T sums[kRows] = {};
    if (reads) {
      const bool is_whole = is_aligned(a.base, sizeof(T)) && all_rows.end - top == kWarp * kRows &&
                            count % (kAtOnce * kThreads / kWarp) == 0 &&
                            top >= cols.end - a.above && all_rows.end <= cols.begin + a.below;
      is_whole ? sweep<true>(a, top, cols, sums) : sweep<false>(a, top, cols, sums);
    }
    const int log_lanes = this->log_height - kLogRows;
    RIDGE_UNROLLED for (int r = 0; r < kRows; ++r) {
      const int place =
          (t >> log_lanes << this->log_height) + (r << log_lanes) + (t & ((1 << log_lanes) - 1));
      memory.down[place].set_if(how.pass != Pass::across, sums[r]);
    }
    barrier();

    const auto deliver = [&](Cell<T>* slot, Index i, T sum) {
      if (this->slots != nullptr) return slot[i].set(sum);
      finish(true, alpha, sum, value_of(job.beta),
             member(job.y.first, job.c_members, index) + i * job.y.step);
    };
    if (how.pass != Pass::across && rows.holds(top + t)) {
      T sum{};
      for (int place = t; place < kThreads * kRows; place += height)
        sum = sum + memory.down[place].get();
      deliver(this->down_slot(own_member, down, across), top + t,
              conjugate_if(how.conjugate_down, sum));
    }
    for (int c = t; c < count && how.pass != Pass::down; c += kThreads) {
      deliver(this->across_slot(own_member, down, across), cols.begin + c,
              conjugate_if(how.conjugate_across, memory.across[c].get_if(reads)));
    }
  }
};

// A block takes up to 256 outputs, and its other threads share out their slots.
template <class T>
struct AddSlots : Tiling<T> {
  static constexpr int kThreads = kBlock;
  struct Shared {
    Cell<T> sums[kThreads];
  };
  int log_outputs;

  // The sum of this thread's share of `count` cells that are `step` apart.
  RIDGE_DEVICE T share(const Cell<T>* first, Index step, Index count) const {
    constexpr int kAtOnce = 4;
    const int ways = kThreads >> log_outputs;
    T sum{};
    for (Index slot = thread_index() >> log_outputs; slot < count; slot += kAtOnce * Index{ways}) {
      T parts[kAtOnce];
      RIDGE_UNROLLED for (int u = 0; u < kAtOnce; ++u) {
        const Index own = slot + Index{u} * ways;
        parts[u] = first[own * step].get_if(own < count);
      }
      RIDGE_UNROLLED for (const T& part : parts) sum = sum + part;
    }
    return sum;
  }

  RIDGE_DEVICE void operator()() const {
    const VectorProducts<T>& job = this->job;
    const Columns<const T>& a = job.sweep.a;
    const int t = thread_index();
    const auto blocks = static_cast<int>(((job.sweep.outputs() - 1) >> log_outputs) + 1);
    const int own_member = block_index() / blocks;
    const Index i = (Index{block_index() % blocks} << log_outputs) + (t & ((1 << log_outputs) - 1));
    const bool exists = i < job.sweep.outputs();
    const auto tiles = [](Range range, int log) {
      return range.begin < range.end ? ((range.end - 1) >> log) - (range.begin >> log) + 1 : 0;
    };
    T sum{};
    if (exists && job.sweep.pass != Pass::across) {
      const Range cols = cols_of(a, {i, i + 1});
      sum = share(
          this->down_slot(own_member, i >> this->log_height, cols.begin >> this->log_width) + i,
          a.rows, tiles(cols, this->log_width));
    }
    if (exists && job.sweep.pass != Pass::down) {
      const Range rows = rows_of(a, {i, i + 1});
      sum = sum + share(this->across_slot(own_member, rows.begin >> this->log_height,
                                          i >> this->log_width) +
                            i,
                        a.cols, tiles(rows, this->log_height));
    }
    Cell<T>* const sums = shared<Shared>()->sums;
    sums[t].set(sum);
    barrier();
    if (t >> log_outputs != 0) return;
    for (int other = t + (1 << log_outputs); other < kThreads; other += 1 << log_outputs) {
      sum = sum + sums[other].get();
    }
    T* const y = member(job.y.first, job.c_members, this->first_member + own_member);
    finish(exists, value_of(job.alpha), sum, value_of(job.beta), y + i * job.y.step);
  }
};

template <class T>
void multiply_by_tiles(Queue& queue, const VectorProducts<T>& job, bool is_full) {
  const auto& [a, pass, conjugate_down, conjugate_across] = job.sweep;
  const Index diagonals = a.above + a.below + 1;
  Tiling<T> plan{job, static_cast<int>(most(log2_above(a.rows, 5 + kLogRows), kLogRows))};
  const Index height = Index{1} << plan.log_height;
  // Wide tiles leave fewer partial sums, and narrow ones more blocks. The narrowest has 16384
  // elements, and a band needs width to cover its few rows.
  const Index wanted = ceil_div(a.rows, height) * least(a.cols, diagonals) / 4096;
  plan.log_width = log2_above(
      most(most(wanted, 16384 / height), diagonals < 1024 && a.cols > diagonals + 1 ? 256 : 0), 9);
  const Index width = Index{1} << plan.log_width;
  plan.tiles_across = ceil_div(a.cols, width);
  plan.tiles_down = least(ceil_div(a.rows, height), ceil_div(width + diagonals, height) + 1);
  const Index down_slots =
      pass == Pass::across ? 0 : least(plan.tiles_across, ceil_div(height + diagonals, width) + 1);
  const Index across_slots = pass == Pass::down ? 0 : plan.tiles_down;
  const bool is_direct = is_full && down_slots + across_slots == 1 &&
                         (job.x.first != job.y.first || job.c_members.pointers != nullptr);
  plan.down_cells = is_direct ? 0 : down_slots * a.rows;
  plan.cells = is_direct ? 0 : plan.down_cells + across_slots * a.cols;

  const Index tiles = plan.tiles_down * plan.tiles_across;
  const Index outputs = job.sweep.outputs();
  const int log_outputs = log2_above(outputs, 8 - log2_above((down_slots + across_slots) / 4, 3));
  const Index adders = ceil_div(outputs, Index{1} << log_outputs);
  const Index at_once =
      members_at_once(job.count, plan.cells * Index{sizeof(T)}, most(tiles, adders));
  if (!is_direct) plan.slots = queue.workspace<Cell<T>>(at_once * plan.cells);
  for (; plan.first_member < job.count; plan.first_member += at_once) {
    const Index members = least(at_once, job.count - plan.first_member);
    launch(queue.stream(), members * tiles, SweepTiles<T>{plan});
    if (!is_direct) launch(queue.stream(), members * adders, AddSlots<T>{plan, log_outputs});
  }
}

constexpr int kMostDiagonals = 128;

// For a product in place: copies the elements of x within `reach` of each border between blocks.
template <class T>
struct SaveBorders {
  static constexpr int kThreads = 2 * kMostDiagonals;
  Strided<const T> x;
  Index size;
  int outputs;
  int reach;
  Cell<T>* borders;

  RIDGE_DEVICE void operator()() const {
    const Index i = Index{block_index() + 1} * outputs - reach + thread_index();
    const bool active = thread_index() < 2 * reach && i < size;
    borders[Index{block_index()} * 2 * reach + thread_index()].set_if(active,
                                                                      read_if(active, x, i));
  }
};

// A narrow band has too few elements for partial sums to be cheap. So a block owns its outputs, and
// brings the columns that they need through shared memory, where a row can be walked.
template <class T>
struct SweepBand {
  static constexpr int kThreads = kBlock;
  static constexpr int kBlocksPerCore = sizeof(T) == 4 ? 3 : 2;
  static constexpr int kEach = 4;  // The most outputs for one thread.
  static constexpr int kSlab = sizeof(T) > 8 ? 2048 : 4096;
  struct Shared {
    Cell<T> slab[kSlab];
    Cell<T> x[kEach * kThreads + 2 * kMostDiagonals];
  };
  VectorProducts<T> job;
  int outputs;
  int reach;
  Cell<T>* borders;

  RIDGE_DEVICE void operator()() const {
    const Sweep<T>& how = job.sweep;
    const int t = thread_index();
    const T alpha = value_of(job.alpha);
    Shared& memory = *shared<Shared>();
    // From here on, rows and columns count from the block's first output.
    const Index origin = Index{block_index()} * outputs;
    const auto local = [&](Index i) {
      return static_cast<int>(within(i - origin, -reach, outputs + reach));
    };
    const int start = local(0), rows = local(how.a.rows);
    const int cols = local(how.a.cols);
    const auto above = static_cast<int>(how.a.above);
    const auto below = static_cast<int>(how.a.below);
    const int diagonals = above + below + 1;
    const int pitch = diagonals | 1;  // Odd, so that a warp's columns fall in different banks.
    // As long as a column in memory, give or take whole sectors.
    const int span =
        diagonals + static_cast<int>((how.a.step + 1 - diagonals) & (kPerSector<T> - 1));
    const bool down = how.pass != Pass::across;
    const bool across = how.pass != Pass::down;
    const bool reads = !equals(alpha, 0) && diagonals > 0;

    for (int i = start + t; reads && i < (down ? cols : rows); i += kThreads) {
      const bool is_saved = borders != nullptr && (i < 0 || i >= outputs);
      const Index saved =
          (Index{block_index()} * 2 + (i < 0 ? -1 : 1)) * reach + (i < 0 ? i : i - outputs);
      memory.x[i + reach].set(is_saved ? borders[saved].get() : read_if(true, job.x, origin + i));
    }
    T sums[kEach] = {};
    const auto end = static_cast<int>(least(cols, outputs + (down ? above : 0)));
    const auto begin = static_cast<int>(down ? most(start, -below) : 0);
    for (int left = begin; reads && left < end; left += kSlab / pitch) {
      if (left != begin) barrier();
      const auto right = static_cast<int>(least(left + kSlab / pitch, end));
      const T* const corner = how.a.column(origin + left) + origin;
      // The slab is read as it lies in memory, from the start of a sector: diagonal d of column c.
      const int shift = place_in_sector(corner + left - above);
      int c = (t - shift + kPerSector<T> * span) / span - kPerSector<T>;
      int d = t - shift - c * span;
      for (int done = -shift; done < (right - left) * span; done += 8 * kThreads) {
        T elements[8];
        int places[8];
        RIDGE_UNROLLED for (int u = 0; u < 8; ++u) {
          const int j = left + c;
          const int i = j - above + d;
          const bool is_used =
              c >= 0 && d < diagonals && j < right && i >= start && i < rows &&
              ((down && i >= 0 && i < outputs) || (across && j >= 0 && j < outputs));
          elements[u] = read_if<Route::input>(is_used, corner + c * how.a.step + i);
          places[u] = is_used ? c * pitch + d : -1;
          d += kThreads % span;
          c += kThreads / span + (d >= span);
          if (d >= span) d -= span;
        }
        RIDGE_UNROLLED for (int u = 0; u < 8; ++u) memory.slab[places[u]].set_if(places[u] >= 0,
                                                                                 elements[u]);
      }
      barrier();
      const auto element = [&](int i, int j) {
        return memory.slab[(j - left) * pitch + i - j + above].get();
      };
      RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
        const int own = u * kThreads + t;
        if (own >= outputs) break;
        if (down && own < rows) {
          const bool hermitian = how.conjugate_down != how.conjugate_across;
          for (int j = most(left, own - below), last = least(right - 1, own + above); j <= last;
               ++j) {
            const T value = real_if(hermitian && j == own, element(own, j));
            sums[u] =
                fma(conjugate_if(how.conjugate_down, value), memory.x[j + reach].get(), sums[u]);
          }
        }
        if (across && own >= left && own < right) {
          for (int i = most(start, own - above), last = least(rows - 1, own + below); i <= last;
               ++i) {
            if (down && i == own) continue;
            sums[u] = fma(conjugate_if(how.conjugate_across, element(i, own)),
                          memory.x[i + reach].get(), sums[u]);
          }
        }
      }
    }
    barrier();  // y may be x.
    const T beta = value_of(job.beta);
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
      const int own = u * kThreads + t;
      finish(own < outputs && own < (down ? rows : cols), alpha, sums[u], beta,
             job.y.at(origin + own),
             reads && job.x.first == job.y.first ? &memory.x[own + reach] : nullptr);
    }
  }
};

template <class T>
void multiply_by_band(Queue& queue, const VectorProducts<T>& job) {
  const Index size = job.sweep.outputs();
  const auto reach = static_cast<int>(most(job.sweep.a.above, job.sweep.a.below));
  // Both neighbours read the triangle at a border of a symmetric band, so blocks must be long.
  const Index wanted = most(job.sweep.pass == Pass::both ? 16 * reach : 0, size / 1024);
  const int outputs = kBlock << log2_above(wanted / kBlock, 2);
  const Index blocks = ceil_div(size, outputs);
  Cell<T>* borders = nullptr;
  if (job.x.first == job.y.first && reach > 0 && blocks > 1) {
    borders = queue.workspace<Cell<T>>((blocks - 1) * 2 * reach);
    launch(queue.stream(), blocks - 1, SaveBorders<T>{job.x, size, outputs, reach, borders});
  }
  launch(queue.stream(), blocks, SweepBand<T>{job, outputs, reach, borders});
}

}  // namespace

template <class T>
void run(Queue& queue, const VectorProducts<T>& job) {
  const Columns<const T>& a = job.sweep.a;
  // Batches are of full matrices. A small triangle counts as a band, which takes one launch.
  if (!a.is_full() && a.curve == 0 && a.above + a.below < kMostDiagonals)
    return multiply_by_band(queue, job);
  multiply_by_tiles(queue, job, a.is_full());
}

RIDGE_RUNS(VectorProducts)

}  // namespace ridge::cuda
