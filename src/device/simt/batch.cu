// Batches of small problems: products, and job/factorise.h.
#include <cmath>
#include <limits>

#include "device/simt/numbers.h"

namespace ridge::cuda {
namespace {

constexpr Index kMostBlocks = 1 << 20;

// A thread sums 4 x 4 elements of one member's C, straight from global memory: a member is so small
// that the L1 cache serves all but the first read of each element. Neighbouring threads take
// neighbouring rows.
template <class T>
struct MultiplySmall {
  static constexpr int kThreads = 128;
  static constexpr int kSide = 4;

  SmallProducts<T> job;
  int down;    // Threads for a member's rows,
  int across;  // and for its columns.

  RIDGE_DEVICE void operator()() const {
    const int crew = down * across;
    const int members = kThreads / crew, place = thread_index() / crew;
    const int rank = thread_index() % crew;
    for (Index index = Index{block_index()} * members + place;
         place < members && index < job.product.count; index += Index{block_count()} * members) {
      multiply(index, rank % down, rank / down);
    }
  }

  RIDGE_DEVICE void multiply(Index index, int row, int col) const {
    const Products<T>& p = job.product;
    const T alpha = value_of(p.alpha), beta = value_of(p.beta);
    const Index depth = equals(alpha, 0) ? 0 : p.depth;
    if (depth == 0 && equals(beta, 1)) return;
    const T* a = member(p.a.data, p.a_members, index, depth > 0) + row * p.a.row_step;
    const T* b = member(p.b.data, p.b_members, index, depth > 0) + col * p.b.col_step;
    T sums[kSide][kSide] = {};
    RIDGE_ROLLED for (Index k = 0; k < depth; ++k, a += p.a.col_step, b += p.b.row_step) {
      T x[kSide];
      T y[kSide];
      RIDGE_UNROLLED for (int t = 0; t < kSide; ++t) {
        x[t] = load_if<Route::input>(row + t * down < p.c.rows, a + t * down * p.a.row_step);
        y[t] = load_if<Route::input>(col + t * across < p.c.cols, b + t * across * p.b.col_step);
        x[t] = conjugate_if(p.a.conjugated, x[t]);
        y[t] = conjugate_if(p.b.conjugated, y[t]);
      }
      RIDGE_UNROLLED for (int t = 0; t < kSide * kSide; ++t) {
        sums[t / kSide][t % kSide] = fma(x[t % kSide], y[t / kSide], sums[t / kSide][t % kSide]);
      }
    }
    T* const c = member(p.c.base, p.c_members, index);
    RIDGE_UNROLLED for (int t = 0; t < kSide * kSide; ++t) {
      const int i = row + t % kSide * down, j = col + t / kSide * across;
      const bool inside = i < p.c.rows && j < p.c.cols;
      T* const at = c + i * job.c_row_step + j * p.c.step;
      const T old = load_if(inside && !equals(beta, 0), at);
      store_if(inside, at, combine(depth > 0 ? alpha : T{}, sums[t / kSide][t % kSide], beta, old));
    }
  }
};

#define RIDGE_SHARED RIDGE_DEVICE
#define RIDGE_EACH_STEP RIDGE_UNROLLED
#include "job/factorise.h"

// A power of two of neighbouring threads: part of a warp, or a whole block.
template <class Element>
struct Crew {
  using T = Element;
  using V = T;
  using Count = std::int32_t;
  static constexpr int kMembers = 1;
  static constexpr int kSteps = 1;  // A panel would keep most threads waiting.

  int rank;
  int size;

  template <class W>
  static RIDGE_DEVICE W get(const T* address, RIDGE_SITE) {
    return load(address, site);
  }
  static RIDGE_DEVICE void set(T* address, T value, RIDGE_SITE) { store(address, value, site); }
  static RIDGE_DEVICE Count read(const Count* address) { return load(address); }
  static RIDGE_DEVICE void write(Count* address, Count value) { store(address, value); }
  RIDGE_DEVICE void sync(RIDGE_SITE) const { size <= kWarp ? warp_barrier(site) : barrier(site); }

  static RIDGE_DEVICE T magnitude(T value) { return std::fabs(value); }
  static RIDGE_DEVICE bool any(bool holds) { return holds; }

  template <class Visit>
  RIDGE_DEVICE void columns(const Block<T>& b, const Visit& visit) const {
    for (Index j = rank; j < b.cols; j += size) visit(Column<Crew, T>{b.at(0, j), b.row_step});
  }
};

template <class T>
struct Factorise {
  static constexpr int kThreads = 128;

  batched::Factorings<T> job;
  int crew_size;
  T* workspace;  // For copies that shared memory cannot hold.

  RIDGE_DEVICE void operator()() const {
    const Crew<T> crew{thread_index() % crew_size, crew_size};
    const int crews = kThreads / crew_size, place = thread_index() / crew_size;
    const auto copy = job.copy_in(workspace != nullptr ? workspace + block_index() * job.copy_size()
                                                       : shared<T>() + place * job.copy_size(),
                                  1);
    for (Index first = Index{block_index()} * crews; first < job.count;
         first += Index{block_count()} * crews) {
      // Spare crews must reach the barriers, so they work on whatever their copy holds.
      const Index index = first + place;
      if (index < job.count) {
        move(crew, job.a, index, copy.a, true);
        if (job.reads_b()) move(crew, job.b, index, copy.b, true);
      }
      crew.sync();
      Factoriser<Crew<T>>(crew, job, index).run(copy.a, copy.b);
      crew.sync();
      if (index < job.count) {
        if (job.writes_a()) move(crew, job.a, index, copy.a, false);
        move(crew, job.b, index, copy.b, false);
      }
      crew.sync();
    }
  }

  static RIDGE_DEVICE void move(const Crew<T>& crew, const batched::Members<T>& members,
                                Index index, Block<T> copy, bool inwards) {
    if (copy.rows == 0 || copy.cols == 0) return;
    Block<T> own = members.shape;
    own.data = members.pointers != nullptr ? load(members.pointers + index)
                                           : own.data + index * members.stride;
    own.data += members.offset;
    if (own.col_step == 1) own = own.transposed(), copy = copy.transposed();
    const Block<T> from = inwards ? own : copy;
    const Block<T> to = inwards ? copy : own;
    for (Index j = 0; j < own.cols; ++j) {
      for (Index i = crew.rank; i < own.rows; i += crew.size) {
        store(to.at(i, j), load(from.at(i, j)));
      }
    }
  }
};

}  // namespace

template <class T>
void run(Queue& queue, const SmallProducts<T>& job) {
  using Kernel = MultiplySmall<T>;
  const auto down = static_cast<int>(ceil_div(job.product.c.rows, Kernel::kSide));
  const auto across = static_cast<int>(ceil_div(job.product.c.cols, Kernel::kSide));
  const Index blocks = ceil_div(job.product.count, Kernel::kThreads / (down * across));
  launch(queue.stream(), least(blocks, kMostBlocks), Kernel{job, down, across});
}

template <class T>
void run(Queue& queue, const batched::Factorings<T>& job) {
  constexpr int kThreads = Factorise<T>::kThreads;
  constexpr Index kUsualSharedBytes = 48 << 10;
  constexpr Index kWorkspaceBytes = 32 << 20;  // Unless one copy needs more.
  const Index bytes = job.copy_size() * Index{sizeof(T)};
  int crew = 1 << log2_above(most(job.a.shape.cols, job.b.shape.cols), 6);
  while (crew <= kWarp && kThreads / crew * bytes > kUsualSharedBytes) crew *= 2;
  if (crew > kWarp) crew = kThreads;
  const Index blocks = least(ceil_div(job.count, kThreads / crew), kMostBlocks);
  if (bytes <= kMostSharedBytes) {
    return launch(queue.stream(), blocks, Factorise<T>{job, crew, nullptr},
                  kThreads / crew * bytes);
  }
  const Index copies = within(kWorkspaceBytes / bytes, 1, blocks);
  launch(queue.stream(), copies,
         Factorise<T>{job, crew, queue.workspace<T>(copies * job.copy_size())});
}

RIDGE_RUNS(SmallProducts)
template void run(Queue&, const batched::Factorings<float>&);
template void run(Queue&, const batched::Factorings<double>&);

}  // namespace ridge::cuda
