// Widens runs of 16-bit vectors that fit in the L1 cache, and gives them to the kernels for float.
#include "cpu/level1/cells.h"
#include "cpu/mixed/kernels.h"
#include "cpu/mixed/run.h"

namespace ridge::cpu {
namespace {

constexpr Index kRun = 512;

template <class T>
mixed::Grid as_column(Strided<T> x) {
  return {.data = x.writable().first,
          .row_step = x.step,
          .encoding = detail::kEncodingOf<std::remove_const_t<T>>};
}

template <class T>
void widen(Index n, Strided<T> x, float* wide) {
  kernels<RecodeKernels>().widen({as_column(x), {}}, {0, n}, {0, 1}, {wide, n, n, n});
}

template <class T>
void narrow(Index n, const float* wide, Strided<T> x) {
  kernels<RecodeKernels>().narrow(wide, 1, false, as_column(x), {0, n}, 0);
}

template <class T>
void map(const Backend& on, const Map<T, float>& job) {
  const Formula formula = job.formula;
  const float alpha = job.alpha.value, beta = job.beta.value;
  const bool independent = job.y.step != 0 && (job.x.step != 0 || formula != Formula::rotate);
  const Index run = independent ? kRun : 1;
  const auto& table = kernels<MapKernels<float>>();
  for_each_run(on, job, [&](Index size, Strided<T> x, Strided<T> y) {
    alignas(kLineBytes) float wide_x[kRun], wide_y[kRun];
    for (Index i = 0; i < size; i += run) {
      const Index count = std::min(run, size - i);
      widen(count, x.from(i), wide_x);
      if (formula != Formula::scale) widen(count, y.from(i), wide_y);
      if (formula == Formula::rotate) {
        table.transform(count, wide_x, 1, wide_y, 1, alpha, beta, -beta, alpha);
        narrow(count, wide_x, x.from(i));
      } else {
        const auto update = formula == Formula::scale ? table.by_any.scale : table.by_any.axpy;
        run_kernel<float>(update, count, alpha, {wide_x, 1}, 0, {wide_y, 1});
      }
      narrow(count, wide_y, y.from(i));
    }
  });
}

// A norm's squares are in double, where none can overflow or underflow.
template <class T>
void reduce(const Backend& on, const Reduction<T, float>& job) {
  const auto& table = kernels<ReduceKernels<float>>();
  const bool is_dot = job.measure == Measure::dot;
  const double sum = reduce_chunks<double>(on, job, std::plus(), [&](Index begin, Index size) {
    alignas(kLineBytes) float wide_x[kRun], wide_y[kRun];
    double total = 0;
    for (Index i = begin; i < begin + size; i += kRun) {
      const Index count = std::min(kRun, begin + size - i);
      widen(count, job.x.from(i), wide_x);
      if (is_dot) widen(count, job.y.from(i), wide_y);
      total += is_dot ? table.dot(count, wide_x, 1, wide_y, 1, false)
                      : table.dot_in_double(count, wide_x, 1, wide_x, 1);
    }
    return total;
  });
  *static_cast<float*>(job.result) = static_cast<float>(is_dot ? sum : std::sqrt(sum));
}

}  // namespace

void run(const Backend& on, const Map<Float16, float>& job) { map(on, job); }
void run(const Backend& on, const Map<BFloat16, float>& job) { map(on, job); }
void run(const Backend& on, const Reduction<Float16, float>& job) { reduce(on, job); }
void run(const Backend& on, const Reduction<BFloat16, float>& job) { reduce(on, job); }

}  // namespace ridge::cpu
