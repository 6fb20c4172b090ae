// LU, Cholesky and triangles.
#include "call.h"

namespace ridge::abi {
namespace {

using job::LinearSystem;

// gesv and getrs. The second has one more argument ahead of these.
template <class T>
RIDGE_INLINE void solve_lu(const LapackCall& call, Lapack routine, char op, Index n, Index count,
                           const T* a, Index lda, const Int* pivots, T* b, Index ldb) {
  const int shift = routine == Lapack::getrs;
  if (call.option(1, op, 'N', 'T', 'C') && call.size(1 + shift, n) && call.size(2 + shift, count) &&
      call.leading(4 + shift, lda, n) && call.leading(7 + shift, ldb, n)) {
    call.run(LinearSystem<T>{.routine = routine,
                             .op = op_of(op),
                             .a = block(a, n, n, lda),
                             .b = block(b, n, count, ldb),
                             .pivots = pivots_at(pivots)});
  }
}

// Swaps rows `first` to `last`, counted from 1. It checks nothing, as the reference does not.
template <class T>
void swap_rows(Index cols, T* a, Index lda, Index first, Index last, const Int* pivots,
               Index step) {
  if (cols <= 0 || step == 0) return;
  const Index count = last - first + 1, spacing = std::abs(step), run = spacing == 1 ? count : 1;
  for (Index done = 0; done < count; done += run) {
    const Index skipped = step > 0 ? done : count - run - done, row = first - 1 + skipped;
    job::Pivots own = pivots_at(pivots + first - 1 + skipped * spacing);
    own.origin += row;
    ops::default_backend().run(LinearSystem<T>{.routine = Lapack::laswp,
                                               .op = step > 0 ? Op::plain : Op::transposed,
                                               .a = block(a + row, run, cols, lda),
                                               .pivots = own});
  }
}

template <class T>
RIDGE_INLINE void estimate(const LapackCall& call, LinearSystem<T> job, Real<T> norm,
                           Real<T>& result) {
  if (call.size(2, job.a.rows) && call.leading(4, job.a.step, job.a.rows) &&
      call.require(5, !std::isless(norm, 0))) {
    result = norm;
    job.norm = &result;
    call.run(job);
  }
}

}  // namespace

#define GETRF(name, T)                                                                       \
  RIDGE_LAPACK(void, name, Integer m, Integer n, Write<T> a, Integer lda, Int* pivots,       \
               Int& info) {                                                                  \
    const LapackCall call(#name, info);                                                      \
    if (call.size(1, m) && call.size(2, n) && call.leading(4, lda, m)) {                     \
      call.run(LinearSystem<T>{                                                              \
          .routine = Lapack::getrf, .a = block(a, m, n, lda), .pivots = pivots_at(pivots)}); \
    }                                                                                        \
  }
RIDGE_ALL(GETRF, getrf)

#define GETRS(name, T)                                                                  \
  RIDGE_LAPACK(void, name, Option op, Integer n, Integer count, Read<T> a, Integer lda, \
               const Int* pivots, Write<T> b, Integer ldb, Int& info) {                 \
    solve_lu({#name, info}, Lapack::getrs, op, n, count, a, lda, pivots, b, ldb);       \
  }
RIDGE_ALL(GETRS, getrs)

#define GESV(name, T)                                                                      \
  RIDGE_LAPACK(void, name, Integer n, Integer count, Write<T> a, Integer lda, Int* pivots, \
               Write<T> b, Integer ldb, Int& info) {                                       \
    solve_lu<T>({#name, info}, Lapack::gesv, 'N', n, count, a, lda, pivots, b, ldb);       \
  }
RIDGE_ALL(GESV, gesv)

#define GETRI(name, T)                                                                           \
  RIDGE_LAPACK(void, name, Integer n, Write<T> a, Integer lda, const Int* pivots, Write<T> work, \
               Integer length, Int& info) {                                                      \
    const LapackCall call(#name, info);                                                          \
    if (call.size(1, n) && call.leading(3, lda, n) && call.workspace(6, work, length, n)) {      \
      call.run(LinearSystem<T>{.routine = Lapack::getri,                                         \
                               .a = block(a, n, n, lda),                                         \
                               .b = {work},                                                      \
                               .pivots = pivots_at(pivots)});                                    \
      state_workspace(work, n);                                                                  \
    }                                                                                            \
  }
RIDGE_ALL(GETRI, getri)

#define LASWP(name, T)                                                                      \
  RIDGE_LAPACK(void, name, Integer n, Write<T> a, Integer lda, Integer first, Integer last, \
               const Int* pivots, Integer step) {                                           \
    swap_rows(n, a, lda, first, last, pivots, step);                                        \
  }
RIDGE_ALL(LASWP, laswp)

#define GECON(name, T)                                                                           \
  RIDGE_LAPACK(void, name, Option which, Integer n, Read<T> a, Integer lda, Value<Real<T>> norm, \
               Real<T>& result, Write<T> work, void*, Int& info) {                               \
    const LapackCall call(#name, info);                                                          \
    if (which == '1' || call.option(1, which, 'O', 'I')) {                                       \
      const Op op = capital(which) == 'I' ? Op::adjoint : Op::plain;                             \
      estimate<T>(call,                                                                          \
                  {.routine = Lapack::gecon, .op = op, .a = block(a, n, n, lda), .b = {work}},   \
                  norm, result);                                                                 \
    }                                                                                            \
  }
RIDGE_ALL(GECON, gecon)

#define POCON(name, T)                                                                          \
  RIDGE_LAPACK(void, name, Option uplo, Integer n, Read<T> a, Integer lda, Value<Real<T>> norm, \
               Real<T>& result, Write<T> work, void*, Int& info) {                              \
    const LapackCall call(#name, info);                                                         \
    if (call.uplo(1, uplo)) {                                                                   \
      estimate<T>(call,                                                                         \
                  {.routine = Lapack::pocon,                                                    \
                   .uplo = uplo_of(uplo),                                                       \
                   .a = block(a, n, n, lda),                                                    \
                   .b = {work}},                                                                \
                  norm, result);                                                                \
    }                                                                                           \
  }
RIDGE_ALL(POCON, pocon)

#define ON_TRIANGLE(name, T, which)                                                      \
  RIDGE_LAPACK(void, name, Option uplo, Integer n, Write<T> a, Integer lda, Int& info) { \
    const LapackCall call(#name, info);                                                  \
    if (call.uplo(1, uplo) && call.size(2, n) && call.leading(4, lda, n)) {              \
      call.run(LinearSystem<T>{                                                          \
          .routine = Lapack::which, .uplo = uplo_of(uplo), .a = block(a, n, n, lda)});   \
    }                                                                                    \
  }
RIDGE_ALL(ON_TRIANGLE, potrf, potrf)
RIDGE_ALL(ON_TRIANGLE, potri, potri)
RIDGE_ALL(ON_TRIANGLE, lauum, lauum)

#define POSV(name, T, which)                                                                       \
  RIDGE_LAPACK(void, name, Option uplo, Integer n, Integer count, Write<T> a, Integer lda,         \
               Write<T> b, Integer ldb, Int& info) {                                               \
    const LapackCall call(#name, info);                                                            \
    if (call.uplo(1, uplo) && call.size(2, n) && call.size(3, count) && call.leading(5, lda, n) && \
        call.leading(7, ldb, n)) {                                                                 \
      call.run(LinearSystem<T>{.routine = Lapack::which,                                           \
                               .uplo = uplo_of(uplo),                                              \
                               .a = block(a, n, n, lda),                                           \
                               .b = block(b, n, count, ldb)});                                     \
    }                                                                                              \
  }
RIDGE_ALL(POSV, posv, posv)
RIDGE_ALL(POSV, potrs, potrs)

#define TRTRI(name, T)                                                                   \
  RIDGE_LAPACK(void, name, Option uplo, Option diag, Integer n, Write<T> a, Integer lda, \
               Int& info) {                                                              \
    const LapackCall call(#name, info);                                                  \
    if (call.uplo(1, uplo) && call.option(2, diag, 'N', 'U') && call.size(3, n) &&       \
        call.leading(5, lda, n)) {                                                       \
      call.run(LinearSystem<T>{.routine = Lapack::trtri,                                 \
                               .uplo = uplo_of(uplo),                                    \
                               .diag = diag_of(diag),                                    \
                               .a = block(a, n, n, lda)});                               \
    }                                                                                    \
  }
RIDGE_ALL(TRTRI, trtri)

#define TRTRS(name, T)                                                                    \
  RIDGE_LAPACK(void, name, Option uplo, Option op, Option diag, Integer n, Integer count, \
               Read<T> a, Integer lda, Write<T> b, Integer ldb, Int& info) {              \
    const LapackCall call(#name, info);                                                   \
    if (call.uplo(1, uplo) && call.option(2, op, 'N', 'T', 'C') &&                        \
        call.option(3, diag, 'N', 'U') && call.size(4, n) && call.size(5, count) &&       \
        call.leading(7, lda, n) && call.leading(9, ldb, n)) {                             \
      call.run(LinearSystem<T>{.routine = Lapack::trtrs,                                  \
                               .uplo = uplo_of(uplo),                                     \
                               .diag = diag_of(diag),                                     \
                               .op = op_of(op),                                           \
                               .a = block(a, n, n, lda),                                  \
                               .b = block(b, n, count, ldb)});                            \
    }                                                                                     \
  }
RIDGE_ALL(TRTRS, trtrs)

}  // namespace ridge::abi
