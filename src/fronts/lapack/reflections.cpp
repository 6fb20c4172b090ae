// QR, LQ and their reflectors.
#include "call.h"

namespace ridge::abi {
namespace {

using job::Reflection;

constexpr Side side_of(char c) { return capital(c) == 'L' ? Side::left : Side::right; }

// `count` reflectors of this length, in columns or in rows.
template <class T>
Block<T> reflectors(bool is_by_rows, const T* v, Index length, Index count, Index ld) {
  return is_by_rows ? block(v, count, length, ld) : block(v, length, count, ld);
}

template <class T>
RIDGE_INLINE void factor(const LapackCall& call, Lapack routine, Index m, Index n, T* a, Index lda,
                         T* tau, T* work, Index length) {
  const Index count = std::min(m, n), least = count == 0 ? 1 : routine == Lapack::geqrf ? n : m;
  if (call.size(1, m) && call.size(2, n) && call.leading(4, lda, m) &&
      call.workspace(7, work, length, least)) {
    call.run(
        Reflection<T>{.routine = routine, .a = block(a, m, n, lda), .tau = tau, .count = count});
  }
}

template <class T>
void generate(const LapackCall& call, Lapack routine, Index m, Index n, Index count, T* a,
              Index lda, const T* tau, T* work, Index length) {
  const bool is_by_rows = routine == Lapack::orglq;
  const Index made = is_by_rows ? m : n;
  if (call.size(1, m) && call.require(2, is_by_rows ? n >= m : n >= 0 && n <= m) &&
      call.require(3, count >= 0 && count <= made) && call.leading(5, lda, m) &&
      call.workspace(8, work, length, made)) {
    call.run(Reflection<T>{.routine = routine,
                           .is_by_rows = is_by_rows,
                           .a = block(a, m, n, lda),
                           .tau = const_cast<T*>(tau),
                           .count = count});
  }
}

template <class T>
void multiply(const LapackCall& call, Lapack routine, char side, char op, Index m, Index n,
              Index count, const T* a, Index lda, const T* tau, T* c, Index ldc, T* work,
              Index length) {
  const bool is_by_rows = routine == Lapack::ormlq, is_left = side_of(side) == Side::left;
  const Block<T> v = reflectors(is_by_rows, a, is_left ? m : n, count, lda);
  if (call.option(1, side, 'L', 'R') && call.option(2, op, 'N', kAdjoint<T>) && call.size(3, m) &&
      call.size(4, n) && call.require(5, count >= 0 && count <= (is_left ? m : n)) &&
      call.leading(7, lda, v.rows) && call.leading(10, ldc, m) &&
      call.workspace(12, work, length, is_left ? n : m)) {
    call.run(Reflection<T>{.routine = routine,
                           .side = side_of(side),
                           .op = op_of(op),
                           .is_by_rows = is_by_rows,
                           .a = v,
                           .tau = const_cast<T*>(tau),
                           .count = count,
                           .c = block(c, m, n, ldc)});
  }
}

template <class T>
void fit(const LapackCall& call, char op, Index m, Index n, Index count, T* a, Index lda, T* b,
         Index ldb, T* work, Index length) {
  const Index least = std::min(m, n) + std::max(std::min(m, n), count);
  if (call.option(1, op, 'N', kAdjoint<T>) && call.size(2, m) && call.size(3, n) &&
      call.size(4, count) && call.leading(6, lda, m) && call.leading(8, ldb, std::max(m, n)) &&
      call.workspace(10, work, length, least)) {
    call.run(Reflection<T>{.routine = Lapack::gels,
                           .op = op_of(op),
                           .a = block(a, m, n, lda),
                           .tau = work,
                           .c = block(b, std::max(m, n), count, ldb)});
    state_workspace(work, least);
  }
}

}  // namespace

#define GEQRF(name, T, which)                                                           \
  RIDGE_LAPACK(void, name, Integer m, Integer n, Write<T> a, Integer lda, Write<T> tau, \
               Write<T> work, Integer length, Int& info) {                              \
    factor({#name, info}, Lapack::which, m, n, a, lda, tau, work, length);              \
  }
RIDGE_ALL(GEQRF, geqrf, geqrf)
RIDGE_ALL(GEQRF, gelqf, gelqf)

#define ORGQR(name, T, which)                                                            \
  RIDGE_LAPACK(void, name, Integer m, Integer n, Integer count, Write<T> a, Integer lda, \
               Read<T> tau, Write<T> work, Integer length, Int& info) {                  \
    generate({#name, info}, Lapack::which, m, n, count, a, lda, tau, work, length);      \
  }
RIDGE_TWINS(ORGQR, orgqr, ungqr, orgqr)
RIDGE_TWINS(ORGQR, orglq, unglq, orglq)

#define ORMQR(name, T, which)                                                                      \
  RIDGE_LAPACK(void, name, Option side, Option op, Integer m, Integer n, Integer count, Read<T> a, \
               Integer lda, Read<T> tau, Write<T> c, Integer ldc, Write<T> work, Integer length,   \
               Int& info) {                                                                        \
    multiply({#name, info}, Lapack::which, side, op, m, n, count, a, lda, tau, c, ldc, work,       \
             length);                                                                              \
  }
RIDGE_TWINS(ORMQR, ormqr, unmqr, ormqr)
RIDGE_TWINS(ORMQR, ormlq, unmlq, ormlq)

#define GELS(name, T)                                                                            \
  RIDGE_LAPACK(void, name, Option op, Integer m, Integer n, Integer count, Write<T> a,           \
               Integer lda, Write<T> b, Integer ldb, Write<T> work, Integer length, Int& info) { \
    fit({#name, info}, op, m, n, count, a, lda, b, ldb, work, length);                           \
  }
RIDGE_ALL(GELS, gels)

// The rest check nothing, as the reference's do not.

#define LARFG(name, T)                                                                          \
  RIDGE_LAPACK(void, name, Integer n, Write<T> alpha, Write<T> x, Integer step, Write<T> tau) { \
    if (n <= 0) return void(*tau = 0);                                                          \
                                                                                                \
    ops::default_backend().run(Reflection<T>{.routine = Lapack::larfg,                          \
                                             .a = block(x, 1, n - 1, std::abs(step)),           \
                                             .tau = tau,                                        \
                                             .c = {alpha}});                                    \
  }
RIDGE_ALL(LARFG, larfg)

#define LARF(name, T)                                                                              \
  RIDGE_LAPACK(void, name, Option side, Integer m, Integer n, Read<T> v, Integer step,             \
               Read<T> tau, Write<T> c, Integer ldc, Write<T> work) {                              \
    if (m <= 0 || n <= 0) return;                                                                  \
    const Index length = side_of(side) == Side::left ? m : n, skipped = step < 0 ? 1 - length : 0; \
    ops::default_backend().run(Reflection<T>{.routine = Lapack::larf,                              \
                                             .side = side_of(side),                                \
                                             .a = block(v + skipped * step, 1, length, step),      \
                                             .tau = const_cast<T*>(tau),                           \
                                             .c = block(c, m, n, ldc),                             \
                                             .work = {work}});                                     \
  }
RIDGE_ALL(LARF, larf)

#define LARFT(name, T)                                                                            \
  RIDGE_LAPACK(void, name, Option direction, Option storage, Integer n, Integer count, Read<T> v, \
               Integer ldv, Read<T> tau, Write<T> t, Integer ldt) {                               \
    if (count <= 0 || n < count) return;                                                          \
    const bool is_by_rows = capital(storage) != 'C';                                              \
    ops::default_backend().run(Reflection<T>{.routine = Lapack::larft,                            \
                                             .is_forwards = capital(direction) == 'F',            \
                                             .is_by_rows = is_by_rows,                            \
                                             .a = reflectors(is_by_rows, v, n, count, ldv),       \
                                             .tau = const_cast<T*>(tau),                          \
                                             .count = count,                                      \
                                             .t = block(t, count, count, ldt)});                  \
  }
RIDGE_ALL(LARFT, larft)

#define LARFB(name, T)                                                                           \
  RIDGE_LAPACK(void, name, Option side, Option op, Option direction, Option storage, Integer m,  \
               Integer n, Integer count, Read<T> v, Integer ldv, Read<T> t, Integer ldt,         \
               Write<T> c, Integer ldc, Write<T> work, Integer ldwork) {                         \
    const Index length = side_of(side) == Side::left ? m : n;                                    \
    if (m <= 0 || n <= 0 || count <= 0 || length < count) return;                                \
    const bool is_by_rows = capital(storage) != 'C';                                             \
    ops::default_backend().run(Reflection<T>{.routine = Lapack::larfb,                           \
                                             .side = side_of(side),                              \
                                             .op = op_of(op),                                    \
                                             .is_forwards = capital(direction) == 'F',           \
                                             .is_by_rows = is_by_rows,                           \
                                             .a = reflectors(is_by_rows, v, length, count, ldv), \
                                             .count = count,                                     \
                                             .c = block(c, m, n, ldc),                           \
                                             .t = block(t, count, count, ldt),                   \
                                             .work = {work, ldwork}});                           \
  }
RIDGE_ALL(LARFB, larfb)

}  // namespace ridge::abi
