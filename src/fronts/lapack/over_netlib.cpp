// Routines that are partly netlib's. Ours take the cases that they are faster at. They also keep
// from netlib's the elements that are not finite, on which those may never return, and mend their
// queries.
#include <memory>
#include <vector>

#include "netlib.h"

// From version 3.10.1, gesdd rounds its answer up with this.
extern "C" __attribute__((weak)) float sroundup_lwork_(const void*);

namespace ridge::abi {
namespace {

using job::Norm;
using job::Spectrum;

// A bad size is left for netlib's routine to report.
template <class T>
bool is_finite(const T* a, Index m, Index n, Index ld) {
  return ld < m || std::isfinite(norm_of(Norm::largest_part, block(a, m, n, ld)));
}
template <class T>
bool is_finite(char uplo, const T* a, Index n, Index ld) {
  const bool is_upper = uplo_of(uplo) == Uplo::upper;
  for (Index j = 0; j < n && ld >= n; ++j) {
    const T* const column = a + j * ld;
    if (!std::isfinite(std::real(column[j])) ||
        !is_finite(column + (is_upper ? 0 : j + 1), is_upper ? j : n - j - 1, 1, ld))
      return false;
  }
  return true;
}

template <class T>
void fill_with_nan(T* values, Index count) {
  std::fill_n(values, std::max<Index>(count, 0), T{std::numeric_limits<Real<T>>::quiet_NaN()});
}

// netlib's answer to a query was rounded to the nearest number, which may be too few.
template <class T>
void round_up_answer(T* work) {
  if (std::real(*work) >= 2 / std::numeric_limits<Real<T>>::epsilon())
    *work = std::nextafter(std::real(*work), 2 * std::real(*work));
}

// Calls netlib's routine through run(length), unless an input is not finite. Then its arguments are
// only checked, and `fail` says so.
template <class T, class Run, class Fail>
RIDGE_INLINE void guard(T* work, const Int& length, Int& info, const auto& are_finite,
                        const Run& run, const Fail& fail, bool is_rounded_up = false) {
  constexpr Int kQuery = -1;
  const bool is_query = length == kQuery, is_sound = is_query || are_finite();
  run(is_sound ? length : kQuery);
  if (info == 0 && is_query && !is_rounded_up) round_up_answer(work);
  if (info == 0 && !is_sound) fail();
}

// Whether netlib's gesdd can count the workspace that it needs. These are the squares in that.
template <class T>
bool can_count_workspace(char what, Index m, Index n) {
  const Index count = std::min(m, n), is_reduced = 6 * std::max(m, n) >= 11 * count,
              overwrites = capital(what) == 'O';
  const Index squares = capital(what) == 'N' ? 0 : kComplex<T> ? 5 : 3 + is_reduced + overwrites;
  return static_cast<double>(count) * static_cast<double>(squares * count + 7) <=
         static_cast<double>(std::numeric_limits<Int>::max());
}

// netlib's drivers add up to `copies` times ld x `cols` to the workspace that they weigh, in
// integers that wrap, and then write past its end. So they get a compact copy of such a matrix.
// Returns false if even that is too large.
template <class T>
RIDGE_INLINE bool with_countable(const Block<T>& a, Index copies, Index cols, bool is_query,
                                 const auto& run) {
  const auto can_count = [&](Index ld) {
    const auto count = static_cast<double>(std::min(a.rows, a.cols));
    return copies == 0 || count <= 0 ||
           static_cast<double>(copies) * static_cast<double>(ld) * static_cast<double>(cols) +
                   count * (4 * count + 70) <=
               static_cast<double>(std::numeric_limits<Int>::max());
  };
  if (!can_count(a.rows)) return false;
  if (is_query || can_count(a.step)) return run(a.data, static_cast<Int>(a.step)), true;
  const std::unique_ptr<T[]> copy(new (std::nothrow) T[a.rows * a.cols]);
  if (!copy) return false;
  for (Index j = 0; j < a.cols; ++j) std::copy_n(a.at(0, j), a.rows, &copy[j * a.rows]);
  run(copy.get(), static_cast<Int>(a.rows));
  for (Index j = 0; j < a.cols; ++j) std::copy_n(&copy[j * a.rows], a.rows, a.at(0, j));
  return true;
}

// Whether gesvd and gelsd begin with a QR or LQ factorisation.
bool is_long(Index m, Index n) { return 5 * (std::max(m, n) + 1) >= 8 * std::min(m, n); }

// A right-hand side that is not finite spoils only its own solution, so it is set aside as zeros.
template <class T>
void with_finite_columns(const Block<T>& b, Index solved, const Int& info, const auto& run) {
  std::vector<Index> spoilt;
  for (Index j = 0; j < b.cols && b.step >= std::max(b.rows, solved); ++j) {
    if (!is_finite(b.at(0, j), b.rows, 1, b.step))
      spoilt.push_back(j), std::fill_n(b.at(0, j), b.rows, T{0});
  }
  run();
  for (const Index j : spoilt)
    fill_with_nan(b.at(0, j), info >= 0 ? std::max(b.rows, solved) : b.rows);
}

template <class T>
Spectrum<T> sweep_job(Lapack routine, Int is_whole, Int has_vectors, Index n, job::Range active,
                      T* h, Index ldh, job::Range rows, T* z, Index ldz) {
  return {.routine = routine,
          .a = block(h, n, n, ldh),
          .u = has_vectors != 0 ? block(z + rows.begin, rows.size(), n, ldz) : Block<T>{},
          .active = active,
          .is_whole = is_whole != 0};
}

template <class R>
std::complex<R> shift_at(std::size_t i, const R* imaginary, const R* real) {
  return {real[i], imaginary[i]};
}
template <class R>
std::complex<R> shift_at(std::size_t i, const std::complex<R>* shifts) {
  return shifts[i];
}
// A real bulge takes two real shifts, or two conjugates.
template <class T>
bool are_paired(std::span<const std::complex<Real<T>>> shifts) {
  for (std::size_t i = 0; i + 1 < shifts.size() && !kComplex<T>; i += 2) {
    if (shifts[i].imag() != -shifts[i + 1].imag()) return false;
  }
  return true;
}

// From row `first`, which is where they have converged.
template <class T>
void read_eigenvalues(const Spectrum<T>& job, Index first, T* real, T* imaginary,
                      auto standardise) {
  const Block<T>&h = job.a, &z = job.u;
  for (Index k = first; k < job.active.end; ++k) {
    real[k] = h(k, k), imaginary[k] = 0;
    if (k + 1 == job.active.end || h(k + 1, k) == 0) continue;
    T c = 1, s = 0;
    standardise(h.at(k, k), h.at(k, k + 1), h.at(k + 1, k), h.at(k + 1, k + 1), real + k,
                imaginary + k, real + k + 1, imaginary + k + 1, &c, &s);
    const auto rotate = [&](Index count, T* x, Index step, Index apart) {
      ops::map<job::Formula::rotate, T>(ops::default_backend(), vector(x, count, step),
                                        vector(x + apart, count, step), c, s);
    };
    if (job.is_whole)
      rotate(h.cols - k - 2, h.at(k, k + 2), h.step, 1), rotate(k, h.at(0, k), 1, h.step);
    if (z.rows > 0) rotate(z.rows, z.at(0, k), 1, z.step);
    ++k;
  }
}

}  // namespace

#define GESDD(name, T, IF_COMPLEX, IF_REAL)                                                        \
  RIDGE_NETLIB(name)                                                                               \
  RIDGE_LAPACK(void, name, Option what, Integer m, Integer n, Write<T> a, Integer lda,             \
               Real<T>* values, Write<T> u, Integer ldu, Write<T> vt, Integer ldvt, Write<T> work, \
               Integer length, IF_COMPLEX(Real<T>* reals) Int* integers, Int& info) {              \
    const LapackCall call(#name, info);                                                            \
    if (!call.require(12, can_count_workspace<T>(what, m, n))) return;                             \
    const auto run = [&](Integer own) {                                                            \
      call.require(12, with_countable(block(a, m, n, lda), capital(what) == 'O', n, own == -1,     \
                                      [&](T* near, Integer ld) {                                   \
                                        call_netlib(netlib_##name##_, what, m, n, near, ld,        \
                                                    values, u, ldu, vt, ldvt, work, own,           \
                                                    IF_COMPLEX(reals) integers, info);             \
                                      }));                                                         \
    };                                                                                             \
    guard(                                                                                         \
        work, length, info, [&] { return is_finite(a, m, n, lda); }, run,                          \
        [&] {                                                                                      \
          /* As in the reference, on which NumPy's cond and matrix_rank of a batch rely. */        \
          const bool is_answer = capital(what) == 'N' &&                                           \
                                 std::isinf(norm_of(Norm::largest_part, block(a, m, n, lda)));     \
          fill_with_nan(values, std::min(m, n)), info = is_answer ? 0 : -4;                        \
        },                                                                                         \
        sroundup_lwork_ != nullptr);                                                               \
  }
RIDGE_BY_KIND(GESDD, gesdd, gesdd)

#define GESVD(name, T, IF_COMPLEX, IF_REAL)                                                        \
  RIDGE_NETLIB(name)                                                                               \
  RIDGE_LAPACK(void, name, Option left, Option right, Integer m, Integer n, Write<T> a,            \
               Integer lda, Real<T>* values, Write<T> u, Integer ldu, Write<T> vt, Integer ldvt,   \
               Write<T> work, Integer length, IF_COMPLEX(Real<T>* reals) Int& info) {              \
    const bool overwrites = capital(left) == 'O' || capital(right) == 'O';                         \
    const Index copies =                                                                           \
        is_long(m, n) && capital(m >= n ? left : right) != 'N' ? 1 + overwrites : 0;               \
    const auto run = [&](Integer own) {                                                            \
      LapackCall(#name, info)                                                                      \
          .require(13, with_countable(                                                             \
                           block(a, m, n, lda), copies, overwrites ? n : std::min(m, n),           \
                           own == -1, [&](T* near, Integer ld) {                                   \
                             call_netlib(netlib_##name##_, left, right, m, n, near, ld, values, u, \
                                         ldu, vt, ldvt, work, own, IF_COMPLEX(reals) info);        \
                           }));                                                                    \
    };                                                                                             \
    guard(                                                                                         \
        work, length, info, [&] { return is_finite(a, m, n, lda); }, run,                          \
        [&] { fill_with_nan(values, std::min(m, n)), info = 1; });                                 \
  }
RIDGE_BY_KIND(GESVD, gesvd, gesvd)

#define GELSD(name, T, IF_COMPLEX, IF_REAL)                                                      \
  RIDGE_NETLIB(name)                                                                             \
  RIDGE_LAPACK(void, name, Integer m, Integer n, Integer count, Write<T> a, Integer lda,         \
               Write<T> b, Integer ldb, Real<T>* values, Value<Real<T>> limit, Int& rank,        \
               Write<T> work, Integer length, IF_COMPLEX(Real<T>* reals) Int* integers,          \
               Int& info) {                                                                      \
    const auto run = [&](Integer own) {                                                          \
      LapackCall(#name, info)                                                                    \
          .require(12, with_countable(block(a, m, n, lda), m < n && is_long(m, n), m, own == -1, \
                                      [&](T* near, Integer ld) {                                 \
                                        call_netlib(netlib_##name##_, m, n, count, near, ld, b,  \
                                                    ldb, values, limit, rank, work, own,         \
                                                    IF_COMPLEX(reals) integers, info);           \
                                      }));                                                       \
    };                                                                                           \
    guard(                                                                                       \
        work, length, info, [&] { return is_finite(a, m, n, lda); },                             \
        [&](Integer own) {                                                                       \
          own == -1 ? run(own)                                                                   \
                    : with_finite_columns(block(b, m, count, ldb), n, info, [&] { run(own); });  \
        },                                                                                       \
        [&] { fill_with_nan(values, std::min(m, n)), rank = 0, info = 1; });                     \
  }
RIDGE_BY_KIND(GELSD, gelsd, gelsd)

#define GEEV(name, T, IF_COMPLEX, IF_REAL)                                                         \
  RIDGE_NETLIB(name)                                                                               \
  RIDGE_LAPACK(void, name, Option left, Option right, Integer n, Write<T> a, Integer lda,          \
               Write<T> values, IF_REAL(Write<T> imaginary) Write<T> u, Integer ldu, Write<T> v,   \
               Integer ldv, Write<T> work, Integer length, IF_COMPLEX(Real<T>* reals) Int& info) { \
    guard(                                                                                         \
        work, length, info, [&] { return is_finite(a, n, n, lda); },                               \
        [&](Integer own) {                                                                         \
          call_netlib(netlib_##name##_, left, right, n, a, lda, values, IF_REAL(imaginary) u, ldu, \
                      v, ldv, work, own, IF_COMPLEX(reals) info);                                  \
        },                                                                                         \
        [&] { fill_with_nan(values, n), IF_REAL(fill_with_nan(imaginary, n)) info = n; });         \
  }
RIDGE_BY_KIND(GEEV, geev, geev)

#define GEES(name, T, IF_COMPLEX, IF_REAL)                                                         \
  RIDGE_NETLIB(name)                                                                               \
  RIDGE_LAPACK(void, name, Option what, Option sorts, void* select, Integer n, Write<T> a,         \
               Integer lda, Int& selected, Write<T> values,                                        \
               IF_REAL(Write<T> imaginary) Write<T> v, Integer ldv, Write<T> work, Integer length, \
               IF_COMPLEX(Real<T>* reals) void* flags, Int& info) {                                \
    guard(                                                                                         \
        work, length, info, [&] { return is_finite(a, n, n, lda); },                               \
        [&](Integer own) {                                                                         \
          call_netlib(netlib_##name##_, what, sorts, select, n, a, lda, selected, values,          \
                      IF_REAL(imaginary) v, ldv, work, own, IF_COMPLEX(reals) flags, info);        \
        },                                                                                         \
        [&] {                                                                                      \
          fill_with_nan(values, n), IF_REAL(fill_with_nan(imaginary, n)) selected = 0, info = n;   \
        });                                                                                        \
  }
RIDGE_BY_KIND(GEES, gees, gees)

// Its factor of B and its eigenproblem are ours, and those see to what is not finite.
#define SYGVD(name, T, IF_COMPLEX, IF_REAL)                                                   \
  RIDGE_NETLIB(name)                                                                          \
  RIDGE_LAPACK(void, name, Integer kind, Option what, Option uplo, Integer n, Write<T> a,     \
               Integer lda, Write<T> b, Integer ldb, Real<T>* values, Write<T> work,          \
               Integer length, IF_COMPLEX(Real<T>* reals, Integer real_length) Int* integers, \
               Integer integer_length, Int& info) {                                           \
    const bool can_count =                                                                    \
        capital(what) != 'V' ||                                                               \
        2 * (n + 3.0) * n < static_cast<double>(std::numeric_limits<Int>::max());             \
    if (!LapackCall(#name, info).require(11, can_count)) return;                              \
    call_netlib(netlib_##name##_, kind, what, uplo, n, a, lda, b, ldb, values, work, length,  \
                IF_COMPLEX(reals, real_length) integers, integer_length, info);               \
    if (info == 0) IF_COMPLEX(round_up_answer(reals)) round_up_answer(work);                  \
  }
RIDGE_BY_KIND(SYGVD, sygvd, hegvd)

// All of the spectrum is found by divide and conquer, which here needs no more than a few panels.
#define SYEVR(name, T, IF_COMPLEX, IF_REAL)                                                        \
  RIDGE_NETLIB(name)                                                                               \
  RIDGE_LAPACK(void, name, Option what, Option range, Option uplo, Integer n, Write<T> a,          \
               Integer lda, Value<Real<T>> least, Value<Real<T>> most, Integer first,              \
               Integer last, Value<Real<T>> tolerance, Int& found, Real<T>* values, Write<T> z,    \
               Integer ldz, Int* supports, Write<T> work, Integer length,                          \
               IF_COMPLEX(Real<T>* reals, Integer real_length) Int* integers,                      \
               Integer integer_length, Int& info) {                                                \
    const auto run = [&](Integer own) {                                                            \
      call_netlib(netlib_##name##_, what, range, uplo, n, a, lda, least, most, first, last,        \
                  tolerance, found, values, z, ldz, supports, work, own,                           \
                  IF_COMPLEX(reals, real_length) integers, integer_length, info);                  \
    };                                                                                             \
    const bool has_vectors = capital(what) == 'V',                                                 \
               is_all =                                                                            \
                   capital(range) == 'A' || (capital(range) == 'I' && first == 1 && last == n);    \
    const bool is_roomy =                                                                          \
        length >= (kComplex<T> ? 2 : 26) * Index{n} && integer_length >= 10 * Index{n} &&          \
        std::min<Index>({IF_COMPLEX(real_length) 24 * Index{n}}) >= 24 * Index{n};                 \
    const bool is_plain = n > 0 && lda >= n && ldz >= (has_vectors ? n : 1) &&                     \
                          (has_vectors || capital(what) == 'N') &&                                 \
                          (capital(uplo) == 'U' || capital(uplo) == 'L');                          \
    if (is_all && is_roomy && is_plain &&                                                          \
        LapackCall(#name, info)                                                                    \
            .run(Spectrum<T>{.routine = Lapack::syevr,                                             \
                             .uplo = uplo_of(uplo),                                                \
                             .a = block(a, n, n, lda),                                             \
                             .d = values,                                                          \
                             .u = has_vectors ? block(z, n, n, ldz) : Block<T>{}})) {              \
      found = n, state_workspace(work, (kComplex<T> ? 2 : 26) * Index{n});                         \
      IF_COMPLEX(state_workspace(reals, 24 * Index{n})) state_workspace(integers, 10 * Index{n});  \
      for (Index j = 0; j < n && has_vectors; ++j) supports[2 * j] = 1, supports[2 * j + 1] = n;   \
      return;                                                                                      \
    }                                                                                              \
    const bool is_query = std::min<Index>({length, IF_COMPLEX(real_length) integer_length}) == -1; \
    guard(                                                                                         \
        work, length, info, [&] { return is_query || is_finite(uplo, a, n, lda); }, run,           \
        [&] { found = 0, info = 1; });                                                             \
  }
RIDGE_BY_KIND(SYEVR, syevr, heevr)

// Up to the order at which it would divide, netlib's finds even tiny values to all their digits.
#define BDSDC(name, T)                                                                  \
  RIDGE_NETLIB(name)                                                                    \
  RIDGE_LAPACK(void, name, Option uplo, Option what, Integer n, Write<T> d, Write<T> e, \
               Write<T> u, Integer ldu, Write<T> vt, Integer ldvt, Write<T> packed,     \
               Int* packed_integers, Write<T> work, Int* integers, Int& info) {         \
    const bool is_ours = capital(what) == 'I' && n > 25 && ldu >= n && ldvt >= n &&     \
                         (capital(uplo) == 'U' || capital(uplo) == 'L');                \
    if (is_ours && !(is_finite(d, n, 1, n) && is_finite(e, n - 1, 1, n)))               \
      return fill_with_nan(d, n), void(info = 1);                                       \
    if (!is_ours || !LapackCall(#name, info)                                            \
                         .run(Spectrum<T>{.routine = Lapack::bdsdc,                     \
                                          .uplo = uplo_of(uplo),                        \
                                          .d = d,                                       \
                                          .e = e,                                       \
                                          .u = block(u, n, n, ldu),                     \
                                          .v = block(vt, n, n, ldvt)})) {               \
      call_netlib(netlib_##name##_, uplo, what, n, d, e, u, ldu, vt, ldvt, packed,      \
                  packed_integers, work, integers, info);                               \
    }                                                                                   \
  }
RIDGE_REAL(BDSDC, bdsdc)

// netlib's lanv2 then puts each block of order 2 in its standard form.
#define LAHQR(name, T, standardise)                                                              \
  extern "C" void standardise(T*, T*, T*, T*, T*, T*, T*, T*, T*, T*);                           \
  RIDGE_LAPACK(void, name, Integer is_whole, Integer has_vectors, Integer n, Integer first,      \
               Integer last, Write<T> h, Integer ldh, Write<T> real, Write<T> imaginary,         \
               Integer top, Integer bottom, Write<T> z, Integer ldz, Int& info) {                \
    const auto job = sweep_job<T>(Lapack::lahqr, is_whole, has_vectors, n, {first - 1, last}, h, \
                                  ldh, {top - 1, bottom}, z, ldz);                               \
    LapackCall(#name, info).run(job);                                                            \
    read_eigenvalues(job, std::max<Index>(info, first - 1), real, imaginary, standardise);       \
  }
LAHQR(slahqr, float, slanv2_)
LAHQR(dlahqr, double, dlanv2_)

#define LAQR5(name, T, IF_COMPLEX, IF_REAL)                                                       \
  RIDGE_NETLIB(name)                                                                              \
  RIDGE_LAPACK(void, name, Integer is_whole, Integer has_vectors, Integer kind, Integer n,        \
               Integer first, Integer last, Integer count, Write<T> shifts,                       \
               IF_REAL(Write<T> imaginary) Write<T> h, Integer ldh, Integer top, Integer bottom,  \
               Write<T> z, Integer ldz, void* v, void* ldv, void* u, void* ldu, void* rows,       \
               void* wv, void* ldwv, void* cols, void* wh, void* ldwh) {                          \
    auto job = sweep_job<T>(Lapack::laqr5, is_whole, has_vectors, n, {first - 1, last}, h, ldh,   \
                            {top - 1, bottom}, z, ldz);                                           \
    std::array<std::complex<Real<T>>, 256> own;                                                   \
    job.shifts = std::span(own).first(std::clamp<Index>(count, 0, own.size()));                   \
    for (std::size_t i = 0; i < job.shifts.size(); ++i)                                           \
      own[i] = shift_at(i, IF_REAL(imaginary) shifts);                                            \
    if (Int info = 0; !are_paired<T>(job.shifts) || !LapackCall(#name, info).run(job)) {          \
      call_netlib(netlib_##name##_, is_whole, has_vectors, kind, n, first, last, count, shifts,   \
                  IF_REAL(imaginary) h, ldh, top, bottom, z, ldz, v, ldv, u, ldu, rows, wv, ldwv, \
                  cols, wh, ldwh);                                                                \
    }                                                                                             \
  }
RIDGE_BY_KIND(LAQR5, laqr5, laqr5)

// The QR iterations turn neighbours, which is all that ours does.
#define LASR(name, T)                                                                         \
  RIDGE_NETLIB(name)                                                                          \
  RIDGE_LAPACK(void, name, Option side, Option pivot, Option direction, Integer m, Integer n, \
               Real<T>* c, Real<T>* s, Write<T> a, Integer lda) {                             \
    const bool is_left = capital(side) == 'L', is_forwards = capital(direction) == 'F';       \
    if (capital(pivot) != 'V' || (!is_left && capital(side) != 'R') ||                        \
        (!is_forwards && capital(direction) != 'B') || std::min(m, n) < 8 || lda < m) {       \
      return call_netlib(netlib_##name##_, side, pivot, direction, m, n, c, s, a, lda);       \
    }                                                                                         \
    ops::default_backend().run(Spectrum<T>{.routine = Lapack::lasr,                           \
                                           .side = is_left ? Side::left : Side::right,        \
                                           .is_forwards = is_forwards,                        \
                                           .a = block(a, m, n, lda),                          \
                                           .d = c,                                            \
                                           .e = s});                                          \
  }
RIDGE_ALL(LASR, lasr)

}  // namespace ridge::abi
