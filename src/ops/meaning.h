// What each operation means, once for every front and back end: its quick returns and zero factors.
// The caller has checked the arguments. Inline, so that what a BLAS front knows folds away.
#pragma once

#include "job/backend.h"
#include "job/restate.h"
#include "job/rotation.h"

namespace ridge::ops {

using namespace job;

RIDGE_INLINE const Backend& default_backend() {
  return *detail::default_backend.load(std::memory_order_acquire);
}

/// Where x is not read, pass y for it.
template <Formula kFormula, class T>
RIDGE_INLINE void map(const Backend& on, const Vector<const T>& x, const Vector<T>& y,
                      detail::In<Scale<T>> alpha = 0, detail::In<Scale<T>> beta = 0) {
  // Multiplying by a complex 1 would turn an infinity into NaN.
  constexpr bool kScales = kFormula == Formula::scale || kFormula == Formula::scale_parts;
  if (RIDGE_RARELY(y.size() <= 0)) return;
  if (RIDGE_RARELY(kScales ? alpha.is(1) : kFormula == Formula::add && alpha.is(0))) return;
  const auto to = strided(y);
  const auto from = kFormula == Formula::combine && alpha.is(0) ? to : strided(x).writable();
  if (RIDGE_RARELY(alpha.address != nullptr || beta.address != nullptr || from.conjugated))
    return on.run(Map<T>{kFormula, y.size(), from, to, alpha, beta});
  on.Maps<T>::by[static_cast<int>(kFormula)](on, y.size(), from.first, from.step, to.first, to.step,
                                             std::real(alpha.value), std::imag(alpha.value),
                                             std::real(beta.value), std::imag(beta.value));
}

/// `param` is in the host's memory.
template <class T>
RIDGE_INLINE void rotm(const Backend& on, const Vector<T>& x, const Vector<T>& y, const T* param) {
  if (x.size() <= 0) return;
  with_modified_rotation(param, [&](auto... h) RIDGE_LAMBDA {
    on.Maps<T>::by[static_cast<int>(Formula::rotate_by_h)](
        on, x.size(), strided(x).first, x.stride(), strided(y).first, y.stride(), h...);
  });
}

/// Through one of the back end's Reductions, or `if_empty`.
template <class Result, class T, class... Parameters>
RIDGE_INLINE Result reduce(const Backend& on, Result (*entry)(Parameters...),
                           const Vector<const T>& x, const Vector<const T>& y,
                           detail::In<Result> if_empty = {}) {
  if (RIDGE_RARELY(x.size() <= 0)) return if_empty;
  return entry(on, x.size(), strided(x).first, x.stride(), strided(y).first, y.stride());
}

/// gemv, gbmv, symv and their relatives.
template <class T, class A>
RIDGE_INLINE void multiply(const Backend& on, detail::In<Scale<T>> alpha, const A& a,
                           const Vector<const T>& x, detail::In<Scale<T>> beta,
                           const Vector<T>& y) {
  if (RIDGE_RARELY(x.size() == 0 || y.size() == 0)) return;
  if (RIDGE_RARELY(alpha.is(0)))
    return map<Formula::combine, T>(on, y, y, 0, beta);  // NaN in A or x must not reach y.
  on.run(vector_product<T>(alpha, a, x, beta, y));
}

/// trmv or trsv, for any storage.
template <bool kSolve, class T>
RIDGE_INLINE void apply_triangle(const Backend& on, const Triangular<const T>& a,
                                 const Vector<T>& x) {
  if (x.size() != 0) kSolve ? on.run(vector_solve(a, x)) : on.run(vector_product(a, x));
}

/// ger; or syr and syr2, which say whether they are `mirrored`.
template <class T, detail::Kind kKind>
RIDGE_INLINE void update(const Backend& on, detail::In<Scale<T>> alpha, const Vector<const T>& x,
                         const Vector<const T>& y, const detail::View<T, kKind>& a,
                         auto... mirrored) {
  if (x.size() != 0 && y.size() != 0 && !alpha.is(0)) [[likely]] {
    on.run(rank_update<T>(alpha, x, y, a, mirrored...));
  }
}

/// gemm, gemmt, symm, syrk and syr2k.
template <class T, class A, class B, detail::Kind kKind>
RIDGE_INLINE void multiply(const Backend& on, Routine routine, detail::In<Scale<T>> alpha,
                           const A& a, const B& b, detail::In<Scale<T>> beta,
                           const detail::View<T, kKind>& c) {
  const bool has_product = a.cols() != 0 && !alpha.is(0);
  if (RIDGE_RARELY(c.rows() == 0 || c.cols() == 0 || (!has_product && beta.is(1)))) return;
  auto job = product<T>(alpha, a, b, beta, c, routine);
  if (RIDGE_RARELY(!has_product)) job.depth = 0;
  on.run(job);
}

template <class T>
RIDGE_INLINE void symm(const Backend& on, Side side, detail::In<Scale<T>> alpha,
                       const Symmetric<const T>& a, const Matrix<const T>& b,
                       detail::In<Scale<T>> beta, const Matrix<T>& c) {
  const Routine routine = Routine::symm + is_hermitian(a);
  if (side == Side::left) return multiply(on, routine, alpha, a, b, beta, c);
  multiply(on, routine, alpha, b, a, beta, c);
}

/// syrk, where b is a, and syr2k.
template <class T>
RIDGE_INLINE void rank_k_update(const Backend& on, Routine routine, detail::In<Scale<T>> alpha,
                                const Matrix<const T>& a, const Matrix<const T>& b,
                                detail::In<Scale<T>> beta, const Symmetric<T>& c) {
  multiply(on, routine + is_hermitian(c), alpha, a, mirrored(b, c), beta, c);
}

/// trmm or trsm.
template <bool kSolve, class T>
RIDGE_INLINE void apply_triangle(const Backend& on, Side side, detail::In<Scale<T>> alpha,
                                 const Triangular<const T>& a, const Matrix<T>& b) {
  if (b.rows() == 0 || b.cols() == 0) return;
  if (RIDGE_RARELY(alpha.is(0))) return on.run(Product<T>{stored(b), 0, {}, {}, 0, 0});
  on.run(triangular_product<T>(side, alpha, a, b, kSolve));
}

}  // namespace ridge::ops
