// Level 2's rank updates.
#include "cpu/level2.h"
#include "cpu/pieces.h"
#include "cpu/workspace.h"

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

// Each term's x is plain. An element's bits do not depend on the piece that it falls in.
template <class T>
__attribute__((noinline)) void update_large(const Context& ctx, const Update<T>& job) {
  const Index bytes = bytes_of<T>(job.a);
  const bool backwards = goes_backwards(bytes);
  // Loads from columns about a page apart wait for the stores to their neighbours. Only for real
  // types do both kernels give the same bits, so that the step may choose.
  const bool collides =
      !kComplex<T> && job.a.shape() == Shape::full && (job.a.step * kBytes<T> + 16) % 4096 <= 32;
  const bool singly = bytes <= (collides ? kFarBytes : kernels<RankKernels<T>>().most_bytes);
  const auto kernel = [=](const Update<T>& part, Range cols) {
    if (singly) return kernels<RankKernels<T>>().update(part, cols);
    kernels<SweepKernels<T>>().update(part, {cols, backwards});
  };
  // Stores take twice as long as loads, but threads lose some of that on the lines that they share.
  // On the smallest they may lose all of it.
  Cut plan = bytes < kPieceBytes / 2 ? Cut{} : cut<T>(job.a, bytes * 5 / 3, kCutUnit);
  if (plan.pieces == 1) return kernel(job, {0, job.a.cols});
  const Team team(ctx, plan.pieces);
  if (!plan.by_rows && !singly) plan.pieces = team.size();
  for_each_piece(team, plan.pieces, backwards, [=](Index p, int) {
    const Range cols = plan.cols(job.a, p);
    if (!plan.by_rows) return kernel(job, cols);
    const Range rows = plan.rows(job.a, p);
    const Columns<T> block = job.a.block(rows, cols);
    kernel({{{block.rows, block.cols, block.cols, block.rows}, block.base, block.step},
            job.alpha,
            job.x.from(rows.begin),
            job.y},
           cols);
  });
}

// Too small for threads or for groups of columns, in any type.
template <class T>
RIDGE_INLINE bool is_small(const Update<T>& job) {
  return std::max(job.a.rows, job.a.cols) <= 48;
}

template <class T>
__attribute__((noinline)) void copy_and_update(const Context& ctx, const Update<T>& job) {
  const Columns<T>& a = job.a;
  const bool copies_x = is_worth_copying(job.x, a);
  const bool copies_y = job.mirrored && is_worth_copying(job.term(1).x, a);
  if (!copies_x && !copies_y && !is_small(job)) return update_large(ctx, job);
  const Index room = room_for<T>(a.rows);
  const Workspace memory((1 + copies_y) * room * kBytes<T>);
  if (memory.is_short()) return update_without_memory(job);
  Update<T> plain{a.copy(),
                  job.alpha,
                  {copied_if<T>(copies_x, a.rows, job.x, memory.as<T>(), a.base), 1},
                  job.y.from(0),
                  job.mirrored,
                  job.hermitian};
  if (copies_y) {
    plain.y = {copied_if<T>(true, a.rows, job.term(1).x, memory.as<T>() + room, a.base), 1,
               job.hermitian};
  }
  is_small(job) ? kernels<RankKernels<T>>().update(plain, {0, a.cols}) : update_large(ctx, plain);
}

}  // namespace

template <class T>
void update(const Context& ctx, const Update<T>& job) {
  if (kComplex<T> && job.hermitian) job.a.make_diagonal_real();  // What is there may raise a flag.
  const auto* table = kernels_if_chosen<RankKernels<T>>();
  const bool is_plain = job.x.is_plain() && (!job.mirrored || job.term(1).x.is_plain());
  if (table == nullptr || !is_small(job) || !is_plain) return copy_and_update(ctx, job);
  table->update(job, {0, job.a.cols});
}

#define RIDGE_INSTANTIATE(T) template void update(const Context&, const Update<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
