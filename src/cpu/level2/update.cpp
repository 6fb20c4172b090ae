// Level 2's rank updates.
#include "cpu/level2/plan.h"
#include "cpu/level2/room.h"
#include "cpu/level2/run.h"
#include "cpu/runtime/lease.h"

namespace ridge::cpu {
namespace {

template <class T>
__attribute__((cold)) void update_without_memory(const Update<T>& job) {
  for (Index j = 0; j < job.a.cols; ++j) {
    const Range rows = job.a.rows_of({j, j + 1});
    for (int t = 0; t < 1 + job.mirrored; ++t) {
      const auto [alpha, x, y] = job.term(t);
      const T factor = times(alpha, y.value(j));
      for (Index i = rows.begin; i < rows.end; ++i) job.a.column(j)[i] += times(x.value(i), factor);
    }
  }
  if (job.hermitian) job.a.make_diagonal_real();
}

// Each term's x is plain.
template <class T>
__attribute__((noinline)) void update_large(const Backend& on, const Update<T>& job) {
  const UpdatePlan wanted = plan_for(job, tuning);
  const auto kernel = wanted.route == Route::update_columns ? kernels<RankKernels<T>>().update
                                                            : kernels<SweepKernels<T>>().update;
  if (wanted.threads == 1) return kernel(job, {0, job.a.cols});
  const Lease lease(on, wanted.threads);
  const Cut plan = plan_for(job, tuning, lease.size()).cut;
  lease.run(plan.pieces, [=](Index p, int) {
    const Range cols = plan.cols(job.a, p);
    if (!plan.by_rows) return kernel(job, cols);
    const Range rows = plan.rows(job.a, p);
    const Columns<T> block = job.a.block(rows, cols);
    kernel({{Band::full(block.rows, block.cols), block.base, block.step},
            job.alpha,
            job.x.from(rows.begin),
            job.y},
           cols);
  });
}

template <class T>
__attribute__((noinline)) void copy_and_update(const Backend& on, const Update<T>& job) {
  const Columns<T>& a = job.a;
  const bool copies_x = is_worth_copying(job.x, a);
  const bool copies_y = job.mirrored && is_worth_copying(job.term(1).x, a);
  if (!copies_x && !copies_y && !is_small_update(job.a)) return update_large(on, job);
  const Index room = room_for<T>(a.rows);
  const Workspace memory((1 + copies_y) * room * kBytes<T>);
  if (memory.is_short()) return update_without_memory(job);
  const T* const x = copied_if<T>(copies_x, a.rows, job.x, memory.as<T>(), a.base);
  Update<T> plain{a.copy(), job.alpha, {x, 1}, job.y.from(0), job.mirrored, job.hermitian};
  if (copies_y) {
    plain.y = {copied_if<T>(true, a.rows, job.term(1).x, memory.as<T>() + room, a.base), 1,
               job.hermitian};
  }
  is_small_update(job.a) ? kernels<RankKernels<T>>().update(plain, {0, a.cols})
                         : update_large(on, plain);
}

}  // namespace

template <class T>
void run(const Backend& on, const Update<T>& job) {
  if (kComplex<T> && job.hermitian) job.a.make_diagonal_real();  // What is there may raise a flag.
  const bool is_plain = job.x.is_plain() && (!job.mirrored || job.term(1).x.is_plain());
  if (!is_small_update(job.a) || !is_plain) return copy_and_update(on, job);
  kernels<RankKernels<T>>().update(job, {0, job.a.cols});
}

#define RIDGE_INSTANTIATE(T) template void run(const Backend&, const Update<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
