// One call of a LAPACK routine: its checks, in the reference's order, and its way to the back end.
#pragma once

#include "fronts/blas/errors.h"
#include "fronts/blas/fortran.h"
#include "job/lapack.h"
#include "ops/meaning.h"

// Debian's 64-bit LAPACK has the plain names alone.
#define RIDGE_LAPACK(Result, name, ...) RIDGE_EXPORT Result name##_(__VA_ARGS__)

// Expands DEFINE(name, type) with one name for the real types and another for the complex ones.
#define RIDGE_TWINS(DEFINE, real_name, complex_name, ...) \
  RIDGE_REAL(DEFINE, real_name, __VA_ARGS__) RIDGE_COMPLEX(DEFINE, complex_name, __VA_ARGS__)

namespace ridge::abi {

using detail::kComplex;
using job::Block;
using job::Lapack;
using job::Op;

inline job::Pivots pivots_at(const Int* pivots) {
  return {const_cast<Int*>(pivots), sizeof(Int) == 8};
}

template <class T>
RIDGE_INLINE Block<T> block(const T* data, Index rows, Index cols, Index ld) {
  return {const_cast<T*>(data), rows, cols, ld};
}

constexpr Uplo uplo_of(char c) { return capital(c) == 'U' ? Uplo::upper : Uplo::lower; }
constexpr Diag diag_of(char c) { return capital(c) == 'U' ? Diag::unit : Diag::stored; }
constexpr Op op_of(char c) {
  return capital(c) == 'N' ? Op::plain : capital(c) == 'T' ? Op::transposed : Op::adjoint;
}
/// The letter by which an orthogonal or unitary matrix is inverted.
template <class T>
inline constexpr char kAdjoint = kComplex<T> ? 'C' : 'T';

/// Puts a size in the first element, as a number that is no smaller.
template <class T>
void state_workspace(T* work, Index size) {
  size = std::max<Index>(size, 1);
  if constexpr (std::integral<T>) {
    *work = static_cast<T>(size);
  } else {
    const auto near = static_cast<Real<T>>(size);
    *work = static_cast<Index>(near) < size ? std::nextafter(near, 2 * near) : near;
  }
}

class LapackCall {
 public:
  LapackCall(const char* routine, Int& info) : routine_(routine), info_(info) {}

  // Each check reports a failure and returns false.
  RIDGE_INLINE bool require(int position, bool holds) const {
    if (RIDGE_RARELY(!holds)) info_ = -position, report_bad_argument(routine_, position);
    return holds;
  }
  RIDGE_INLINE bool option(int at, char given, auto... letters) const {
    return require(at, (... || (capital(given) == letters)));
  }
  RIDGE_INLINE bool uplo(int at, char given) const { return option(at, given, 'U', 'L'); }
  RIDGE_INLINE bool size(int at, Index n) const { return require(at, n >= 0); }
  RIDGE_INLINE bool leading(int at, Index ld, Index rows) const {
    return require(at, ld >= rows && ld > 0);
  }

  void succeed() const { info_ = 0; }

  /// The last check. It also returns false for a query, having answered it. Our routines take their
  /// own memory, so the least workspace is the best too.
  template <class T>
  RIDGE_INLINE bool workspace(int at, T* work, Index given, Index least) const {
    least = std::max<Index>(least, 1);
    if (!require(at, given >= least || given == -1)) return false;
    state_workspace(work, least);
    info_ = 0;
    return given != -1;
  }

  /// Returns false if memory has run out, and nothing was done.
  template <class Job>
  RIDGE_INLINE bool run(Job job) const {
    Index bad = 0;
    job.info = &bad;
    ops::default_backend().run(job);
    info_ = static_cast<Int>(bad);
    return bad != job::kOutOfMemory;
  }

 private:
  const char* routine_;
  Int& info_;
};

}  // namespace ridge::abi
