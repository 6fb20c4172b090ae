// Each of LAPACK's routines, in terms of the steps.
#include "cpu/lapack/run.h"

#include "cpu/lapack/plan.h"
#include "cpu/lapack/reflectors.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

template <class T>
RIDGE_INLINE Index solve(const Backend& on, const LinearSystem<T>& job) {
  const Block<T>&a = job.a, &b = job.b;
  Index bad = 0;
  switch (job.routine) {
    case Lapack::getrf:
      return factor_lu(on, a, job.pivots);
    case Lapack::gesv:
      bad = factor_lu(on, a, job.pivots);
      [[fallthrough]];
    case Lapack::getrs:
      if (bad == 0) solve_lu(on, a, job.pivots, job.op, b);
      return bad;
    case Lapack::getri:
      return invert_lu(on, a, job.pivots, b.data);
    case Lapack::laswp:
      swap_rows(on, a, job.pivots, {0, a.rows}, job.op == Op::plain);
      return 0;
    case Lapack::potrf:
      return factor_cholesky(on, a, job.uplo);
    case Lapack::posv:
      bad = factor_cholesky(on, a, job.uplo);
      [[fallthrough]];
    case Lapack::potrs:
      if (bad == 0) solve_cholesky(on, a, job.uplo, b);
      return bad;
    case Lapack::potri:
      bad = invert_triangle(on, a, job.uplo, Diag::stored);
      [[fallthrough]];
    case Lapack::lauum:
      if (bad == 0) square_triangle(on, a, job.uplo);
      return bad;
    case Lapack::trtri:
      return invert_triangle(on, a, job.uplo, job.diag);
    case Lapack::trtrs:
      bad = job.diag == Diag::unit ? 0 : first_zero_on_diagonal(a);
      if (bad == 0) solve_triangle(on, a, job.uplo, job.diag, job.op, b);
      return bad;
    default:
      *job.norm = reciprocal_condition(on, job);
      return 0;
  }
}

// From the right, Q meets C^T as Q^T, which is the adjoint of its conjugate.
template <class T>
void apply_block(const Backend& on, const Reflection<T>& job, Trapezoid<T> v) {
  const bool is_left = job.side == Side::left, is_adjoint = (job.op != Op::plain) == is_left;
  const Matrix<T> c = is_left ? job.c.view() : transposed(job.c.view());
  const Matrix<const T> t = is_left ? job.t.view() : conjugated(job.t.view());
  if (!is_left) v.v = conjugated(v.v);
  const Workspace memory(BlockReflector<T>::elements(job.count) * kBytes<T>);
  if (memory.is_short()) return reflect_elements(v, t, is_adjoint, c, job.work);
  const BlockReflector<T> block(v, memory.as<T>());
  block.take(t);
  job.count <= kWidestBlock ? block.apply(on, is_adjoint, c) : block.apply(is_adjoint, c, job.work);
}

}  // namespace

template <class T>
void run(const Backend& on, const LinearSystem<T>& job) {
  if (const Index bad = solve(on, job); bad != 0) *job.info = bad;
}

// An LQ's rows hold the conjugates of its reflectors, and its Q is the adjoint of their product.
template <class T>
void run(const Backend& on, const Reflection<T>& job) {
  const Matrix<T> a = job.a.view();
  const Matrix<const T> v = job.is_by_rows ? adjoint(a) : a;
  const bool is_left = job.side == Side::left;
  switch (job.routine) {
    case Lapack::geqrf:
      return factor_qr(on, a, job.tau);
    case Lapack::gelqf:
      factor_qr(on, transposed(a), job.tau);
      for (Index i = 0; i < job.count && kComplex<T>; ++i)
        job.tau[i] = conjugate_if(true, job.tau[i]);
      return;
    case Lapack::orgqr:
    case Lapack::orglq: {
      const Matrix<T> tall = job.is_by_rows ? transposed(a) : a;
      return generate_q<T>(on, {columns_of(tall, {0, job.count}), job.tau, job.is_by_rows}, tall);
    }
    case Lapack::ormqr:
    case Lapack::ormlq: {
      const Reflectors<T> q{v, job.tau};
      const bool is_adjoint = ((job.op != Op::plain) != job.is_by_rows) == is_left;
      return apply_q(on, is_left ? q : q.conjugate(), is_adjoint,
                     is_left ? job.c.view() : transposed(job.c.view()));
    }
    case Lapack::gels:
      *job.info = solve_least_squares(on, job.a, job.op != Op::plain, job.c, job.tau);
      return;
    case Lapack::larfg:
      *job.tau = make_reflector<T>(*job.c.data, job.a.cols, {job.a.data, job.a.step});
      return;
    case Lapack::larf:
      return reflect_once<T>(on, job.side, {job.a.data, job.a.step}, *job.tau, job.c,
                             job.work.first);
    case Lapack::larft:
      return form_triangle<T>(on, {v, job.is_forwards}, job.tau, false, job.t);
    default:
      return apply_block<T>(on, job, {v, job.is_forwards});
  }
}

#define RIDGE_INSTANTIATE(T)                                 \
  template void run(const Backend&, const LinearSystem<T>&); \
  template void run(const Backend&, const Reflection<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
