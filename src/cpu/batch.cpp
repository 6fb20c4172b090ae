#include "cpu/batch.h"

#include "cpu/batch_kernels.h"
#include "cpu/elementwise.h"
#include "cpu/gemm.h"
#include "cpu/level2.h"
#include "cpu/thread_count.h"
#include "cpu/workspace.h"

namespace ridge::cpu {
namespace {

using batched::Block;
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
void multiply_members(const Context& ctx, const Products<T>& p, Range members) {
  if (members.size() == 0) return;
  const Block<T>& c = p.c.shape;
  const Block<const T>& a = p.a.shape;
  const T alpha = p.alpha;
  const T beta = p.beta;
  if (a.cols == 0 || alpha == T{0}) {
    for (Index i = members.begin; i < members.end && beta != T{1}; ++i) {
      for (Index j = 0; j < c.cols; ++j) {
        combine<T>(c.rows, 0, {}, beta, {p.c[i].at(0, j), c.row_step});
      }
    }
    return;
  }
  if constexpr (!kComplex<T>) {
    const bool is_small = std::max({c.rows, c.cols, a.cols}) <= ShallowKernels<T>::kLargestSide;
    if (is_small && !p.a.by_rows && kernels<ShallowKernels<T>>().multiply(p, members)) return;
  }
  if (p.is_gemv) {
    const bool down = !p.a.by_rows;
    const Block<const T> stored = down ? a : a.transposed();
    VectorProduct<T> product{
        {{{stored.rows, stored.cols, stored.cols, stored.rows}, nullptr, stored.col_step},
         down ? Pass::down : Pass::across,
         p.a.conjugated,
         p.a.conjugated},
        alpha,
        {nullptr, p.b.shape.row_step, p.b.conjugated},
        beta,
        {nullptr, c.row_step}};
    for (Index i = members.begin; i < members.end; ++i) {
      product.sweep.a.base = p.a.start(i);
      product.x.first = p.b.start(i);
      product.y.first = p.c.start(i);
      multiply(ctx, product);
    }
  } else {
    Product<T> product{{{c.rows, c.cols, c.cols, c.rows}, nullptr, c.col_step},
                       a.cols,
                       {nullptr, a.row_step, a.col_step, p.a.conjugated},
                       {nullptr, p.b.shape.row_step, p.b.shape.col_step, p.b.conjugated},
                       alpha,
                       beta};
    product.a.by_rows = p.a.by_rows;
    product.b.by_rows = p.b.by_rows;
    for (Index i = members.begin; i < members.end; ++i) {
      product.a.data = p.a.start(i);
      product.b.data = p.b.start(i);
      product.c.base = p.c.start(i);
      multiply(ctx, product);
    }
  }
}

}  // namespace

template <class T>
void multiply_batches(const Context& ctx, Index groups,
                      const std::function<Products<T>(Index)>& group) {
  double total = 0;
  double largest = 0;
  for (Index g = 0; g < groups; ++g) {
    const Products<T> p = group(g);
    total += cost(p) * static_cast<double>(p.count);
    if (p.count > 0) largest = std::max(largest, cost(p));
  }
  // A few large members would not share out evenly, so they take turns on all threads instead.
  const bool few = threads_worth<T>(largest) > 1 && total < 4 * largest * thread_limit(ctx);
  const Team team(ctx, few ? 1 : threads_worth<T>(total));
  team.run([&](int part) {
    double before = 0;
    for (Index g = 0; g < groups; ++g) {
      const Products<T> p = group(g);
      const auto count = static_cast<double>(p.count);
      const auto first_of = [&](int index) {
        if (index == team.size()) return p.count;
        const double first = std::ceil((total * index / team.size() - before) / cost(p));
        return static_cast<Index>(std::clamp(first, 0.0, count));
      };
      multiply_members(ctx, p, {first_of(part), first_of(part + 1)});
      before += cost(p) * count;
    }
  });
}

template <class T>
void factor_batch(const Context& ctx, const batched::Factorings<T>& job) {
  // Larger members fill the lanes by themselves, and several would not fit in the L2 cache.
  constexpr Index kMostInterleavedBytes = Index{640} << 10;
  const auto& table = kernels<FactorKernels<T>>();
  const Index member_bytes = job.copy_size() * kBytes<T>;
  const Index width = member_bytes <= kMostInterleavedBytes / table.lanes ? table.lanes : 1;
  const Index bytes = round_up(member_bytes * width, 4096);

  const auto order = static_cast<double>(std::min(job.a.shape.rows, job.a.shape.cols));
  const double work = static_cast<double>(job.copy_size()) * (order + 32);
  const Team team(ctx, std::min(ceil_div(job.count, width),
                                threads_worth<T>(work * static_cast<double>(job.count))));
  const Workspace memory(bytes * team.size());
  if (memory.is_short()) throw std::bad_alloc();
  team.run([&](int part) {
    T* const copy = memory.as<T>() + part * bytes / kBytes<T>;
    const Index end = share(job.count, part + 1, team.size(), width);
    Index i = share(job.count, part, team.size(), width);
    for (; 4 * (end - i) > width && width > 1; i += width) table.interleaved(job, i, copy);
    for (; i < end; ++i) table.single(job, i, copy);
  });
}

#define RIDGE_INSTANTIATE(T) \
  template void multiply_batches(const Context&, Index, const std::function<Products<T>(Index)>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)
template void factor_batch(const Context&, const batched::Factorings<float>&);
template void factor_batch(const Context&, const batched::Factorings<double>&);

}  // namespace ridge::cpu
