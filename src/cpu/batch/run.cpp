#include "cpu/batch/run.h"

#include "cpu/batch/kernels.h"
#include "cpu/level1/run.h"
#include "cpu/level2/run.h"
#include "cpu/level3/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

using batched::Products;

// A member's time, in that of a multiply-add: its call, its traffic and its arithmetic.
template <class T>
double cost(const Products<T>& p) {
  const auto m = static_cast<double>(p.c.shape.rows);
  const auto n = static_cast<double>(p.c.shape.cols);
  const auto k = static_cast<double>(p.a.shape.cols);
  return 200 + 8 * (m * k + k * n + m * n) + m * n * k;
}

template <class T>
void multiply_members(const Backend& on, const Products<T>& p, Range members) {
  if (members.size() == 0) return;
  const auto& c = p.c.shape;
  if (p.a.shape.cols == 0 || p.alpha.is(0)) {
    for (Index i = members.begin; i < members.end && !p.beta.is(1); ++i) {
      for (Index j = 0; j < c.cols; ++j) {
        combine<T>(c.rows, 0, {}, p.beta.value, {p.c[i].at(0, j), c.row_step});
      }
    }
  } else if (route_for(p) == Route::shallow) {
    if (c.rows > 0 && c.cols > 0) kernels<TileKernels<T>>().multiply_members(p, members);
  } else if (p.is_gemv) {
    VectorProduct<T> job = p.vector_product();
    for (Index i = members.begin; i < members.end; ++i) {
      job.sweep.a.base = p.a.start(i), job.x.first = p.b.start(i), job.y.first = p.c.start(i);
      run(on, job);
    }
  } else {
    Product<T> job = p.product();
    for (Index i = members.begin; i < members.end; ++i) {
      job.a.data = p.a.start(i), job.b.data = p.b.start(i), job.c.base = p.c.start(i);
      run(on, job);
    }
  }
}

}  // namespace

template <class T>
void run(const Backend& on, const batched::Groups<T>& groups) {
  double total = 0;
  double largest = 0;
  for (Index g = 0; g < groups.count; ++g) {
    const Products<T> p = groups[g];
    total += cost(p) * static_cast<double>(p.count);
    if (p.count > 0) largest = std::max(largest, cost(p));
  }
  // A few large members would not share out evenly, so they take turns on all threads instead.
  const bool few = tuning.threads_worth<T>(largest) > 1 && total < 4 * largest * thread_limit(on);
  const Lease lease(on, few ? 1 : tuning.threads_worth<T>(total));
  lease.run(lease.size(), [&](Index part, int) {
    double before = 0;
    for (Index g = 0; g < groups.count; ++g) {
      const Products<T> p = groups[g];
      const auto count = static_cast<double>(p.count);
      const auto first_of = [&](Index index) {
        if (index == lease.size()) return p.count;
        const double first =
            std::ceil((total * static_cast<double>(index) / lease.size() - before) / cost(p));
        return static_cast<Index>(std::clamp(first, 0.0, count));
      };
      multiply_members(on, p, {first_of(part), first_of(part + 1)});
      before += cost(p) * count;
    }
  });
}

template <class T>
void run(const Backend& on, const batched::Factorings<T>& job) {
  // Larger members fill the lanes by themselves, and several would not fit in the L2 cache.
  const auto& table = kernels<FactorKernels<T>>();
  const Index most = lanes<T>(tuning.isa), member_bytes = job.copy_size() * kBytes<T>;
  const Index width = member_bytes <= tuning.interleaved / most ? most : 1;
  const Index bytes = round_up(member_bytes * width, 4096);

  const auto order = static_cast<double>(std::min(job.a.shape.rows, job.a.shape.cols));
  const double work = static_cast<double>(job.copy_size()) * (order + 32);
  const Lease lease(on, std::min(ceil_div(job.count, width),
                                 tuning.threads_worth<T>(work * static_cast<double>(job.count))));
  const Workspace memory(bytes * lease.size());
  if (memory.is_short()) throw std::bad_alloc();
  lease.run(lease.size(), [&](Index part, int) {
    T* const copy = memory.as<T>() + part * bytes / kBytes<T>;
    const Index end = share(job.count, part + 1, lease.size(), width);
    Index i = share(job.count, part, lease.size(), width);
    for (; 4 * (end - i) > width && width > 1; i += width) table.interleaved(job, i, copy);
    for (; i < end; ++i) table.single(job, i, copy);
  });
}

#define RIDGE_INSTANTIATE(T) template void run(const Backend&, const batched::Groups<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)
template void run(const Backend&, const batched::Factorings<float>&);
template void run(const Backend&, const batched::Factorings<double>&);

}  // namespace ridge::cpu
