// The route that the CPU's planners choose for each kind of job.
#pragma once

#include "cpu/batch/kernels.h"
#include "cpu/lapack/plan.h"
#include "cpu/level1/plan.h"
#include "cpu/level2/plan.h"
#include "cpu/level3/matmul_plan.h"

namespace ridge::cpu {

template <class S, class T>
Route route_of(const Map<S, T>& job, const Tuning& tuning) {
  return plan_for(job, tuning, 1).route;
}
template <class S, class T>
Route route_of(const Reduction<S, T>& job, const Tuning& tuning) {
  return plan_for(job, tuning).route;
}
template <class T>
Route route_of(const VectorProduct<T>& job, const Tuning& tuning) {
  return order_for(trimmed(job).sweep, tuning.isa).route;
}
template <class T>
Route route_of(const VectorSolve<T>& job, const Tuning&) {
  return route_for(job);
}
template <class T>
Route route_of(const Update<T>& job, const Tuning& tuning) {
  return plan_for(job, tuning).route;
}
template <class T>
Route route_of(const Product<T>& job, const Tuning& tuning) {
  return order_for(job, tuning.isa).route;
}
template <class T>
Route route_of(const TriangularProduct<T>& job, const Tuning&) {
  return route_for(job);
}
template <class T>
Route route_of(const batched::Groups<T>& job, const Tuning&) {
  return route_for(job[0]);
}
/// Of the factorisation in it, if that is an LU, a Cholesky or a QR.
template <class T>
Route route_of(const LinearSystem<T>& job, const Tuning& tuning) {
  return job.routine < Lapack::potrf ? lu_order<T>(job.a.rows, job.a.cols, tuning.isa).route
                                     : cholesky_order<T>(job.a.rows).route;
}
template <class T>
Route route_of(const Reflection<T>& job, const Tuning& tuning) {
  return qr_order<T>(job.a.rows, job.a.cols, false, tuning.isa).route;
}
inline Route route_of(const mixed::Matmul& job, const Tuning& tuning) {
  return route_for(is_better_transposed(job, tuning.isa) ? job.transposed() : job, tuning.isa);
}

}  // namespace ridge::cpu
