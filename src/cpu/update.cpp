// Level 2's rank updates.
#include <span>

#include "cpu/level2.h"
#include "cpu/pieces.h"
#include "cpu/workspace.h"

namespace ridge::cpu {

template <class T>
void update_singly(const Update<T>& job) {
  for (Index j = 0; j < job.a.cols; ++j) {
    T* column = job.a.column(j);
    const Index end = std::min(job.a.rows, j + job.a.below + 1);
    for (const auto& [alpha, x, y] : std::span(job.terms, job.count)) {
      const T factor = times(alpha, y.value(j));
      for (Index i = std::max<Index>(0, j - job.a.above); i < end; ++i)
        column[i] += times(x.value(i), factor);
    }
  }
  if (job.hermitian) job.a.make_diagonal_real();
}

// An element's bits do not depend on the piece that it falls in.
template <class T>
void plan_and_update(const Context& ctx, const Update<T>& job) {
  const Columns<T>& a = job.a;
  const auto small = kernels<SmallKernels<T>>().kernel_for(job);
  const bool is_small = small != nullptr;
  const auto copies = [&](int t) {
    return is_small ? !job.terms[t].x.is_plain() : is_worth_copying(job.terms[t].x, a);
  };
  const bool copied[] = {copies(0), job.count == 2 && copies(1)};
  const Index x_room = copied[0] || copied[1] ? room_for<T>(a.rows) : 0;
  const Index room = x_room + (is_small ? round_up(a.cols, kPerLine<T>) : 0);
  const Workspace memory(job.count * room * kBytes<T>);
  if (memory.is_short()) return update_singly(job);
  Term<T> terms[2];
  for (int t = 0; t < job.count; ++t) {
    const auto& [alpha, x, y] = job.terms[t];
    T* own = memory.as<T>() + t * room;
    terms[t] = {alpha, {copied_if<T>(copied[t], a.rows, x, own, a.base), 1}, y};
    if (is_small && y.step != 1) terms[t].y = {gathered(a.cols, y, own + x_room), 1};
  }
  const Update<T> local{a, terms, job.count, job.hermitian};
  if (is_small) return small(local);

  const auto kernel = kernels<SweepKernels<T>>().update;
  const Index bytes = bytes_of<T>(a);
  const bool backwards = goes_backwards(bytes);
  // Stores take twice as long as loads, but threads lose some of that on the lines that they share.
  Cut plan = cut<T>(a, bytes * 5 / 3, kCutUnit);
  if (plan.pieces == 1) return kernel(local, {{0, a.cols}, backwards});
  const Team team(ctx, plan.pieces);
  if (!plan.by_rows) plan.pieces = team.size();
  for_each_piece(team, plan.pieces, backwards, [=](Index p, int) {
    const Range cols = plan.cols(local.a, p);
    if (!plan.by_rows) return kernel(local, {cols, backwards});
    const Range rows = plan.rows(local.a, p);
    const Term<T> term{local.terms->alpha, local.terms->x.from(rows.begin), local.terms->y};
    kernel({local.a.block(rows, cols), &term, 1, false}, {cols, backwards});
  });
}

#define RIDGE_INSTANTIATE(T)                     \
  template void update_singly(const Update<T>&); \
  template void plan_and_update(const Context&, const Update<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
