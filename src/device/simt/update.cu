// ger, syr, syr2 and their packed forms. The matrix streams through once, in equal tiles that keep
// their parts of x and y in shared memory.
#include "device/simt/numbers.h"

namespace ridge::cuda {
namespace {

// In each column a tall tile is moved up by as much as puts its start on a multiple of 32 elements
// in memory. So warps move whole cache lines, although packed columns start anywhere.
template <class T>
struct UpdateTiles {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerCore = sizeof(T) == 4 ? 4 : 2;
  static constexpr int kEach = sizeof(T) > 8 ? 8 : 16;  // Columns, for one thread.
  static constexpr int kLeastLogHeight = 4;
  static constexpr int kMostWidth = kEach * kThreads >> kLeastLogHeight;
  // Rows count from the tile's start in this column.
  struct alignas(16) Column {
    T* start;
    std::int16_t begin;
    std::int16_t end;
    std::int16_t diagonal;
    std::int16_t shift;
  };
  struct Shared {
    Column columns[kMostWidth];
    Cell<T> weights[2][kMostWidth];
    Cell<T> x[2][kWarp + kThreads];
  };
  Update<T> job;
  int log_height;
  int most_shift;
  int tiles_down;

  RIDGE_DEVICE void operator()() const {
    const Columns<T>& a = job.a;
    const int t = thread_index(), height = 1 << log_height;
    const int width = kEach * kThreads >> log_height;
    const Index top = Index{block_index() % tiles_down} << log_height;
    const Index left = Index{block_index() / tiles_down} * width;
    if (top + height <= left - a.above || top - most_shift >= left + width + a.below) return;
    if (equals(value_of(job.alpha), 0)) return;

    Shared& memory = *shared<Shared>();
    const Index j = left + t;
    const bool exists = t < width && j < a.cols;
    const auto shift = static_cast<std::int16_t>(
        reinterpret_cast<std::uintptr_t>(a.column(j)) / sizeof(T) & most_shift);
    const auto local = [&](Index i) {
      return static_cast<std::int16_t>(within(i - top + shift, -1, height));
    };
    store_if(t < width, memory.columns + t,
             {a.column(j) + top - shift, local(most(j - a.above, 0)),
              local(exists ? least(j + a.below + 1, a.rows) : -kWarp),
              local(job.hermitian ? j : -kWarp), shift});
    barrier();

    const int row = t & (height - 1), first = (t >> log_height) * kEach;
    T elements[kEach];
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
      const Column column = load(memory.columns + first + u);
      elements[u] = read_if(row >= column.begin && row < column.end, column.start + row);
    }
    // Only now, so that x and y arrive while the matrix is on its way.
    for (int term = 0; term <= job.mirrored; ++term) {
      const bool flips = term == 1 && job.hermitian;
      const T alpha = conjugate_if(flips, value_of(job.alpha));
      const auto x = (term == 0 ? job.x : job.y).conjugated_if(flips);
      const auto y = (term == 0 ? job.y : job.x).conjugated_if(flips);
      memory.weights[term][t].set_if(t < width, combine(alpha, read_if(exists, y, j), {}, {}));
      for (int place = t; place < most_shift + height; place += kThreads) {
        const Index i = top - most_shift + place;
        memory.x[term][place].set(read_if(i >= 0 && i < a.rows, x, i));
      }
    }
    barrier();
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
      const Column column = load(memory.columns + first + u);
      const int place = most_shift - column.shift + row;
      T sum = fma(memory.x[0][place].get(), memory.weights[0][first + u].get(), elements[u]);
      if (job.mirrored)
        sum = fma(memory.x[1][place].get(), memory.weights[1][first + u].get(), sum);
      write_if(row >= column.begin && row < column.end, column.start + row,
               real_if(row == column.diagonal, sum));
    }
  }
};

}  // namespace

template <class T>
void run(Queue& queue, const Update<T>& job) {
  using Kernel = UpdateTiles<T>;
  const auto log_height =
      static_cast<int>(most(log2_above(job.a.rows, 8), Kernel::kLeastLogHeight));
  const int most_shift = job.a.rows > Kernel::kThreads ? kWarp - 1 : 0;
  const Index down = ceil_div(job.a.rows + most_shift, Index{1} << log_height);
  const Index across = ceil_div(job.a.cols, Kernel::kEach * Kernel::kThreads >> log_height);
  launch(queue.stream(), down * across,
         Kernel{job, log_height, most_shift, static_cast<int>(down)});
}

RIDGE_RUNS(Update)

}  // namespace ridge::cuda
