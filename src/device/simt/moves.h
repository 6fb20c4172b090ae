// A kernel that makes each element of a matrix by itself. Its Job says what goes to element (i, j),
// in source(active, i, j), and where, in target(i, j).
#pragma once

#include "device/simt/numbers.h"

namespace ridge::cuda {

// A thread takes a few adjacent columns of one row, which fill a sector of an operand in the other
// layout.
template <class T, class Job>
struct MoveElements {
  static constexpr int kThreads = 256;
  static constexpr int kEach = sizeof(T) > 8 ? 4 : 8;
  Job job;
  Columns<T> shape;
  int log_height;
  int tiles_down;

  RIDGE_DEVICE void operator()() const {
    const int t = thread_index();
    const Index i =
        (Index{block_index() % tiles_down} << log_height) + (t & ((1 << log_height) - 1));
    const Index j = ((Index{block_index() / tiles_down} * kThreads + t) >> log_height) * kEach;
    T values[kEach];
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) values[u] =
        job.source(shape.holds(i, j + u), i, j + u);
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u)
        write_if(shape.holds(i, j + u), job.target(i, j + u), values[u]);
  }
};

template <class T, class Job>
void move_elements(Queue& queue, const Job& job, const Columns<T>& shape) {
  using Kernel = MoveElements<T, Job>;
  const int log_height = log2_above(shape.rows, 8);
  const Index down = ceil_div(shape.rows, Index{1} << log_height);
  launch(queue.stream(),
         down * ceil_div(shape.cols, Kernel::kEach * Kernel::kThreads >> log_height),
         Kernel{job, shape, log_height, static_cast<int>(down)});
}

}  // namespace ridge::cuda
