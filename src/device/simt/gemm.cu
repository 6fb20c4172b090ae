// The level-3 engine: gemm, and with it symm (a loader that mirrors) and syrk (a triangle of C).
//
// Slabs of A and B reach shared memory by asynchronous copies, two slabs ahead of the arithmetic.
// They are copied one real number at a time, which transposes and mirrors for nothing, suits any
// alignment and holds no registers. An element's sum runs through k in order whatever the tile.
#include "device/simt/numbers.h"

namespace ridge::cuda {
namespace {

using detail::Structure;

constexpr int kBlock = 256;
constexpr int kStages = 3;
template <class T>
constexpr int kParts = kIsComplex<T> ? 2 : 1;
template <class T>
constexpr int kDepth = 16 / kParts<T>;  // Of a slab.
template <class T>
constexpr int kRun = 16 / sizeof(T);  // Elements in one load from shared memory.

// A, or the transpose of B: its rows are lines of C, and its columns go through k.
template <class T>
struct Source {
  const T* data;
  Index lines;
  Index ld;
  bool by_lines;  // Whether a line's elements are adjacent. A symmetric one's mirrored ones are.
  bool conjugated;
  bool is_general;
  bool is_hermitian;
  bool is_upper;

  constexpr bool is_by_lines(Index line, Index k) const {
    return is_general ? by_lines : is_upper ? line > k : line < k;
  }
};

template <class T>
Source<T> source_of(const Operand<T>& a, Index lines, bool transposes) {
  const bool is_general = a.structure == Structure::general;
  const bool is_hermitian = kIsComplex<T> && a.structure == Structure::hermitian;
  return {a.data,
          lines,
          a.row_step == 1 ? a.col_step : a.row_step,
          (a.row_step == 1) == transposes,
          a.conjugated != (is_hermitian && transposes),
          is_general,
          is_hermitian,
          a.uplo == Uplo::upper};
}

// A thread's place in a run of slabs that are whole and lie the same way. Working that out anew for
// each slab would add a tenth to the instructions of the main loop.
template <class T>
struct Cursor {
  const T* next = nullptr;
  int slabs = 0;  // That are left. Negative unless they lie by lines, which saves a register.
};

// kDepth columns of kSize lines in shared memory. kLanes lanes of a warp share out a group of
// lines, taking every kLanes-th so that they store adjacent elements of C. The lines are permuted
// to make each lane's adjacent here. The padding spreads the copies of one line over the banks.
template <class T, int kSize, int kLanes>
struct Slab {
  using R = Part<T>;
  static constexpr int kLoaders = kBlock / kParts<T>;
  static constexpr int kCopies = kSize * kDepth<T> / kLoaders;
  static constexpr int kSpan = kLanes * kRun<T>;
  alignas(16) T at[kDepth<T>][kSize + kRun<T>];

  static constexpr int line_at(unsigned place) {
    return static_cast<int>(place / kSpan * kSpan + place % kSpan / kRun<T> +
                            place % kRun<T> * kLanes);
  }

  // This thread's copy u, as a base and an offset that is a constant once u is. A warp reads 128
  // adjacent bytes or more, or else 8 adjacent elements in each of a few lines.
  struct Spot {
    int place;
    int k;
  };
  RIDGE_DEVICE static Spot base(bool by_lines) {
    const int loader = static_cast<int>(static_cast<unsigned>(thread_index()) / kParts<T>);
    return by_lines ? Spot{loader >> 3, loader & 7} : Spot{loader & (kSize - 1), loader / kSize};
  }
  static constexpr Spot offset(bool by_lines, int u) {
    constexpr int kEights = kDepth<T> / 8;
    return by_lines ? Spot{u / kEights * (kLoaders / 8), u % kEights * 8}
                    : Spot{0, u * (kLoaders / kSize)};
  }
  RIDGE_DEVICE void copy(bool active, Spot to, const T* from, bool exists) {
    const int part = thread_index() & (kParts<T> - 1);
    copy_async_if<sizeof(R)>(active, reinterpret_cast<R*>(&at[to.k][to.place]) + part,
                             reinterpret_cast<const R*>(from) + part, exists ? sizeof(R) : 0);
  }

  // Moves `next` on to the following slab.
  template <bool kByLines>
  RIDGE_DEVICE void fetch_whole(const T*& next, Index ld) {
    const Spot own = base(kByLines);
    RIDGE_UNROLLED for (int u = 0; u < kCopies; ++u) {
      const Spot more = offset(kByLines, u);
      copy(true, {own.place + more.place, own.k + more.k},
           next + (kByLines ? ld * more.place + more.k : ld * more.k), true);
    }
    next += (kByLines ? 1 : ld) * kDepth<T>;
  }

  // What lies past the last line or column `end` becomes zero. The two sides of a diagonal lie in
  // different directions, so each has a pass of its own.
  RIDGE_DEVICE void fetch_ragged(const Source<T>& from, const T* data, Index top, Index k,
                                 Index end) {
    const bool crosses = !from.is_general && k + kDepth<T> > top && k < top + kSize;
    RIDGE_ROLLED for (int turn = 0; turn < (crosses ? 2 : 1) * kCopies; ++turn) {
      const bool by_lines = crosses ? turn < kCopies : from.is_by_lines(top, k);
      const Spot more = offset(by_lines, turn & (kCopies - 1));
      const Spot own{base(by_lines).place + more.place, base(by_lines).k + more.k};
      const Index i = top + line_at(own.place), j = k + own.k;
      const bool exists = i < from.lines && j < end;
      const Index distance = by_lines ? i * from.ld + j : j * from.ld + i;
      copy(from.is_by_lines(i, j) == by_lines, own, data + (exists ? distance : 0), exists);
    }
  }

  // Lines from `top` and columns from k, which is where the last call with this cursor ended.
  RIDGE_DEVICE void fetch(Cursor<T>& cursor, const Source<T>& from, const T* data, Index top,
                          Index k, Index end) {
    if (cursor.slabs == 0) {
      const Index stop = from.is_general || k >= top + kSize ? end : least(end, top);
      if (top + kSize > from.lines || stop < k + kDepth<T>) {
        return fetch_ragged(from, data, top, k, end);
      }
      const bool by_lines = from.is_by_lines(top, k);
      const Index i = top + line_at(base(by_lines).place), j = k + base(by_lines).k;
      const auto slabs = static_cast<int>((stop - k) / kDepth<T>);
      cursor = {data + (by_lines ? i * from.ld + j : j * from.ld + i), by_lines ? slabs : -slabs};
    }
    if (cursor.slabs > 0) {
      --cursor.slabs, fetch_whole<true>(cursor.next, from.ld);
    } else {
      ++cursor.slabs, fetch_whole<false>(cursor.next, from.ld);
    }
  }

  // A copy cannot conjugate, so that is done here, after it.
  RIDGE_DEVICE void conjugate(const Source<T>& from, Index top, Index k) {
    if (!from.conjugated && !from.is_hermitian) return;
    RIDGE_ROLLED for (int index = thread_index(); index < kSize * kDepth<T>; index += kBlock) {
      const Index i = top + line_at(index % kSize), j = k + index / kSize;
      R* const part = &at[index / kSize][index % kSize].im;
      const bool negates = from.conjugated != (from.is_hermitian && from.is_by_lines(i, j));
      store(part, from.is_hermitian && i == j ? 0 : negates ? -load(part) : load(part));
    }
  }

  // Lines first + lane + kLanes i of column k.
  template <int kCount>
  RIDGE_DEVICE void take(int k, int first, int lane, T (&values)[kCount]) const {
    RIDGE_UNROLLED for (int run = 0; run < kCount / kRun<T>; ++run) {
      const auto pack = load(as_pack<kRun<T>>(&at[k][first + lane * kRun<T> + run * kSpan]));
      RIDGE_UNROLLED for (int i = 0; i < kRun<T>; ++i) values[run * kRun<T> + i] = pack[i];
    }
  }
};

template <class T>
struct Plan {
  Products<T> job;
  Scale<T> gate;
  Source<T> a = source_of(job.a, job.c.rows, false);
  Source<T> b = source_of(job.b, job.c.cols, true);
  // With more than one slice of k, each leaves its sums in a matrix of the workspace.
  int slices = 1;
  Index slice_depth = job.depth;
  Cell<T>* sums = nullptr;
  Index first_member = 0;

  RIDGE_DEVICE T alpha() const {
    return job.depth == 0 || equals(value_of(gate), 0) ? T{} : value_of(job.alpha);
  }

  // Rows top + step u of column j, of which C may hold only some.
  template <int kCount>
  RIDGE_DEVICE void finish(T* c, Index top, int step, Index j, T alpha, const T (&own)[kCount],
                           T beta, bool real_diagonal) const {
    const auto local = [&](Index i) { return static_cast<int>(within(i - top, -1, kBlock)); };
    const int begin = local(j - job.c.above);
    const int end = j < job.c.cols ? local(least(j + job.c.below + 1, job.c.rows)) : 0;
    const int diagonal = real_diagonal ? local(j) : -1;
    const auto holds = [&](int u) { return u * step >= begin && u * step < end; };
    T old[kCount];
    RIDGE_UNROLLED for (int u = 0; u < kCount; ++u) old[u] =
        read_if(holds(u) && !equals(beta, 0), c + Index{u} * step);
    RIDGE_UNROLLED for (int u = 0; u < kCount; ++u) {
      write_if(holds(u), c + Index{u} * step,
               real_if(u * step == diagonal, combine(alpha, own[u], beta, old[u])));
    }
  }
};

// Two by four warps, each of eight by four lanes, each with kRows x kCols sums. The large tile is
// 128 x 128 for real types, and loads one word of shared memory for four multiply-adds in float.
template <class T, int kRows>
struct MultiplyTiles : Plan<T> {
  static constexpr int kThreads = kBlock;
  static constexpr int kBlocksPerCore = sizeof(T) > 4 && kRows == 8 ? 1 : 2;
  static constexpr int kCols = kRows / kParts<T>;
  static constexpr int kHeight = 16 * kRows;
  static constexpr int kWidth = 16 * kCols;
  struct Shared {
    Slab<T, kHeight, 8> a[kStages];
    Slab<T, kWidth, 4> b[kStages];
  };
  int tiles_down = static_cast<int>(ceil_div(this->job.c.rows, kHeight));
  int tiles_across = static_cast<int>(ceil_div(this->job.c.cols, kWidth));

  Index tiles() const { return Index{tiles_down} * tiles_across; }

  RIDGE_DEVICE void operator()() const {
    const Products<T>& job = this->job;
    // Blocks go across bands of 16 tiles, so that those in flight share their slabs in L2.
    const int tile = block_index() % (tiles_down * tiles_across);
    const int part = block_index() / (tiles_down * tiles_across);
    const int band = tile / tiles_across / 16 * 16;
    const auto in_band = static_cast<int>(least(16, tiles_down - band));
    const Index top = Index{band + (tile - band * tiles_across) % in_band} * kHeight;
    const Index left = Index{(tile - band * tiles_across) / in_band} * kWidth;
    if (top + kHeight <= left - job.c.above || top >= left + kWidth + job.c.below) return;

    const bool reads = !equals(this->alpha(), 0);
    const Index index = this->first_member + part / this->slices;
    const T* const a = member(this->a.data, job.a_members, index, reads);
    const T* const b = member(this->b.data, job.b_members, index, reads);
    const Index begin = part % this->slices * this->slice_depth;
    const Index end = reads ? least(begin + this->slice_depth, job.depth) : begin;
    Shared& memory = *shared<Shared>();
    const int row = (warp_index() & 1) * 8 * kRows;
    const int col = (warp_index() >> 1) * 4 * kCols;

    T sums[kCols][kRows] = {};
    Cursor<T> in_a;
    Cursor<T> in_b;
    const auto slabs = static_cast<int>(ceil_div(end - begin, kDepth<T>));
    const auto start_of = [&](int slab) { return begin + Index{slab} * kDepth<T>; };
    int stage = 0;  // That holds `slab`. The one before it, in a ring, is the next to be filled.
    RIDGE_ROLLED for (int slab = 1 - kStages; slab < slabs; ++slab) {
      await_copies<kStages - 2>();
      barrier();
      if (const int ahead = slab + kStages - 1; ahead < slabs) {
        const int spare = stage == 0 ? kStages - 1 : stage - 1;
        memory.a[spare].fetch(in_a, this->a, a, top, start_of(ahead), end);
        memory.b[spare].fetch(in_b, this->b, b, left, start_of(ahead), end);
      }
      commit_copies();
      if (slab >= 0) {
        if constexpr (kIsComplex<T>) {
          memory.a[stage].conjugate(this->a, top, start_of(slab));
          memory.b[stage].conjugate(this->b, left, start_of(slab));
          if (this->a.conjugated || this->a.is_hermitian || this->b.conjugated ||
              this->b.is_hermitian)
            barrier();
        }
        RIDGE_UNROLLED for (int p = 0; p < kDepth<T>; ++p) {
          T down[kRows];
          T across[kCols];
          memory.a[stage].take(p, row, lane_index() & 7, down);
          memory.b[stage].take(p, col, lane_index() >> 3, across);
          RIDGE_UNROLLED for (int j = 0; j < kCols; ++j) {
            RIDGE_UNROLLED for (int i = 0; i < kRows; ++i) sums[j][i] =
                fma(down[i], across[j], sums[j][i]);
          }
        }
      }
      stage = stage == kStages - 1 ? 0 : stage + 1;
    }

    const bool is_sliced = this->slices > 1;
    const T alpha = is_sliced ? number<T>(1) : this->alpha();
    const T beta = is_sliced ? T{} : value_of(job.beta);
    if (equals(alpha, 0) && equals(beta, 1)) return;
    T* const c = is_sliced ? reinterpret_cast<T*>(this->sums + part * job.c.rows * job.c.cols)
                           : member(job.c.base, job.c_members, index);
    const Index ld = is_sliced ? job.c.rows : job.c.step;
    const Index i = top + row + (lane_index() & 7);
    RIDGE_UNROLLED for (int u = 0; u < kCols; ++u) {
      const Index j = left + (col + (lane_index() >> 3) + 4 * u);
      this->finish(c + i + j * ld, i, 8, j, alpha, sums[u], beta, job.hermitian && !is_sliced);
    }
  }
};

template <class T>
struct AddSlices : Plan<T> {
  static constexpr int kThreads = kBlock;
  int members;

  RIDGE_DEVICE void operator()() const {
    const Products<T>& job = this->job;
    // A matrix is sliced only if it is small, so an int will do.
    const auto rows = static_cast<int>(job.c.rows);
    const auto area = static_cast<int>(rows * job.c.cols);
    const int element = block_index() * kThreads + thread_index();
    const int i = element % area % rows, j = element % area / rows;
    const T alpha = this->alpha(), beta = value_of(job.beta);
    if (element / area >= members || !job.c.holds(i, j) || (equals(alpha, 0) && equals(beta, 1)))
      return;
    const Cell<T>* const first =
        this->sums + Index{element / area} * this->slices * area + element % area;
    T sum[1] = {};
    for (int slice = 0; slice < this->slices; ++slice)
      sum[0] = sum[0] + first[Index{slice} * area].get();
    T* const c = member(job.c.base, job.c_members, this->first_member + element / area);
    this->finish(c + i + j * job.c.step, i, 1, j, alpha, sum, beta, job.hermitian);
  }
};

// Both tiles give the same bits, so the choice may depend on anything. The large one is for when
// it is not mostly padding, and leaves few of the GPU's cores idle.
template <class T>
void launch_tiles(Queue& queue, const Plan<T>& plan, Index members) {
  const MultiplyTiles<T, 8> large{plan};
  const MultiplyTiles<T, 4> small{plan};
  const Index parts = members * plan.slices;
  if (small.tiles() > 2 * large.tiles() &&
      large.tiles() * parts >= runtime().multiprocessors() * 3 / 4) {
    launch(queue.stream(), large.tiles() * parts, large);
  } else {
    launch(queue.stream(), small.tiles() * parts, small);
  }
}

}  // namespace

template <class T>
void multiply_in_one_pass(Queue& queue, const Product<T>& job, const Scale<T>& gate) {
  launch_tiles(queue, Plan<T>{{job}, gate}, 1);
}

template <class T>
void run(Queue& queue, const Products<T>& job) {
  Plan<T> plan{job, {number<T>(1)}};
  const Index area = job.c.rows * job.c.cols;
  // A triangle of one element stays here, where the workspace does not depend on how A and B lie.
  // Otherwise the second half of syr2k could be refused one after the first had written.
  const bool is_triangle = job.c.above == 0 || job.c.below == 0;
  if (least(job.c.rows, job.c.cols) == 1 && job.depth > 1 && plan.a.is_general &&
      plan.b.is_general && !is_triangle) {
    const auto [a, x] = job.c.cols == 1 ? std::pair(job.a_members, job.b_members)
                                        : std::pair(job.b_members, job.a_members);
    return run(queue, VectorProducts<T>{as_vector_product<T>(job), job.count, a, x, job.c_members});
  }
  // A small C with a long k would leave most of the GPU idle. The shape alone fixes the slices.
  const Index tiles = MultiplyTiles<T, 4>{plan}.tiles();
  const Index slices = tiles <= 64 ? least(job.depth / 256, 256 / tiles) : 1;
  if (slices > 1) {
    plan.slice_depth = ceil_div(job.depth, slices * kDepth<T>) * kDepth<T>;
    plan.slices = static_cast<int>(ceil_div(job.depth, plan.slice_depth));
  }
  const Index cells = slices > 1 ? plan.slices * area : 0;
  const Index at_once = members_at_once(job.count, cells * Index{sizeof(T)}, tiles * plan.slices);
  plan.sums = queue.workspace<Cell<T>>(at_once * cells);
  for (; plan.first_member < job.count; plan.first_member += at_once) {
    const Index members = least(at_once, job.count - plan.first_member);
    launch_tiles(queue, plan, members);
    if (slices > 1)
      launch(queue.stream(), ceil_div(members * area, kBlock),
             AddSlices<T>{plan, static_cast<int>(members)});
  }
}

template void multiply_in_one_pass(Queue&, const Product<float>&, const Scale<float>&);
template void multiply_in_one_pass(Queue&, const Product<double>&, const Scale<double>&);
template void multiply_in_one_pass(Queue&, const Product<Complex<float>>&,
                                   const Scale<Complex<float>>&);
template void multiply_in_one_pass(Queue&, const Product<Complex<double>>&,
                                   const Scale<Complex<double>>&);
RIDGE_RUNS(Products)

}  // namespace ridge::cuda
