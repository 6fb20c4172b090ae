// Eigenvalues, the bidiagonal form and norms. Without memory these turn to netlib's routines, which
// work in the caller's; and without those too, they fail with an `info` of 1.
#include "netlib.h"

namespace ridge::abi {
namespace {

using job::Norm;
using job::Spectrum;

bool checks_symmetric(const LapackCall& call, char what, char uplo, Index n, Index lda) {
  return call.option(1, what, 'V', 'N') && call.uplo(2, uplo) && call.size(3, n) &&
         call.leading(5, lda, n);
}

template <class T>
Spectrum<T> symmetric_job(Lapack routine, char what, char uplo, Index n, T* a, Index lda,
                          Real<T>* values, Block<T> vectors) {
  return {.routine = routine,
          .uplo = uplo_of(uplo),
          .a = block(a, n, n, lda),
          .d = values,
          .u = capital(what) == 'V' ? vectors : Block<T>{}};
}

// The reference's least sizes for syevd or heevd: of work, of rwork and of iwork. We need only room
// for the vectors, which is all that is asked for where the integers could not count more.
template <class T>
std::array<Index, 3> division_workspaces(char what, Index n) {
  if (n <= 1) return {1, 1, 1};
  if (capital(what) != 'V') return {kComplex<T> ? n + 1 : 2 * n + 1, n, 1};
  if (1 + 6 * n + 2 * n * n > std::numeric_limits<Int>::max()) return {n * n, 1, 1};
  return {kComplex<T> ? 2 * n + n * n : 1 + 6 * n + 2 * n * n, 1 + 5 * n + 2 * n * n, 3 + 5 * n};
}

}  // namespace

#define OTHERWISE(name, ...) \
  netlib_##name##_ != nullptr ? call_netlib(netlib_##name##_, __VA_ARGS__) : void(info = 1)

#define SYEV(name, T, IF_COMPLEX, IF_REAL)                                                      \
  RIDGE_NETLIB(name)                                                                            \
  RIDGE_LAPACK(void, name, Option what, Option uplo, Integer n, Write<T> a, Integer lda,        \
               Real<T>* values, Write<T> work, Integer length,                                  \
               IF_COMPLEX(Real<T>* reals) Int& info) {                                          \
    const LapackCall call(#name, info);                                                         \
    if (checks_symmetric(call, what, uplo, n, lda) &&                                           \
        call.workspace(8, work, length, (kComplex<T> ? 2 : 3) * Index{n} - 1) &&                \
        !call.run(                                                                              \
            symmetric_job(Lapack::syev, what, uplo, n, a, lda, values, block(a, n, n, lda)))) { \
      OTHERWISE(name, what, uplo, n, a, lda, values, work, length, IF_COMPLEX(reals) info);     \
    }                                                                                           \
  }
RIDGE_BY_KIND(SYEV, syev, heev)

#define SYEVD(name, T, IF_COMPLEX, IF_REAL)                                                        \
  RIDGE_NETLIB(name)                                                                               \
  RIDGE_LAPACK(void, name, Option what, Option uplo, Integer n, Write<T> a, Integer lda,           \
               Real<T>* values, Write<T> work, Integer length,                                     \
               IF_COMPLEX(Real<T>* reals, Integer real_length) Int* integers,                      \
               Integer integer_length, Int& info) {                                                \
    const LapackCall call(#name, info);                                                            \
    const auto least = division_workspaces<T>(what, n);                                            \
    if (!checks_symmetric(call, what, uplo, n, lda) ||                                             \
        !has_workspaces(call, Wanted<T>{8, work, length, least[0]},                                \
                        IF_COMPLEX(Wanted<Real<T>>{10, reals, real_length, least[1]}) Wanted<Int>{ \
                            kComplex<T> ? 12 : 10, integers, integer_length, least[2]})) {         \
      return;                                                                                      \
    }                                                                                              \
    if (call.run(                                                                                  \
            symmetric_job(Lapack::syevd, what, uplo, n, a, lda, values, block(work, n, n, n)))) {  \
      return state_workspace(work, least[0]);                                                      \
    }                                                                                              \
    OTHERWISE(name, what, uplo, n, a, lda, values, work, length,                                   \
              IF_COMPLEX(reals, real_length) integers, integer_length, info);                      \
  }
RIDGE_BY_KIND(SYEVD, syevd, heevd)

#define GEBRD(name, T)                                                                            \
  RIDGE_NETLIB(name)                                                                              \
  RIDGE_LAPACK(void, name, Integer m, Integer n, Write<T> a, Integer lda, Real<T>* d, Real<T>* e, \
               Write<T> tau, Write<T> row_tau, Write<T> work, Integer length, Int& info) {        \
    const LapackCall call(#name, info);                                                           \
    if (call.size(1, m) && call.size(2, n) && call.leading(4, lda, m) &&                          \
        call.workspace(10, work, length, std::max(m, n)) &&                                       \
        !call.run(Spectrum<T>{.routine = Lapack::gebrd,                                           \
                              .a = block(a, m, n, lda),                                           \
                              .d = d,                                                             \
                              .e = e,                                                             \
                              .tau = tau,                                                         \
                              .row_tau = row_tau})) {                                             \
      OTHERWISE(name, m, n, a, lda, d, e, tau, row_tau, work, length, info);                      \
    }                                                                                             \
  }
RIDGE_ALL(GEBRD, gebrd)

#define LANGE(name, T)                                                                    \
  RIDGE_LAPACK(Real<T>, name, Option which, Integer m, Integer n, Read<T> a, Integer lda, \
               Real<T>* work) {                                                           \
    const char letter = capital(which);                                                   \
    const Norm norm = letter == 'M'                   ? Norm::largest                     \
                      : letter == 'I'                 ? Norm::by_rows                     \
                      : letter == 'O' || which == '1' ? Norm::by_columns                  \
                                                      : Norm::frobenius;                  \
    return norm_of(norm, block(a, m, n, lda), work);                                      \
  }
RIDGE_ALL(LANGE, lange)

}  // namespace ridge::abi
