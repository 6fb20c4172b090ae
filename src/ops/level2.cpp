#include "cpu/level2.h"

#include <ridge/level2.h>

#include "cpu/level1.h"
#include "ops/check.h"

namespace ridge {
namespace {

using cpu::Pass;
using cpu::strided;
using detail::Access;
using detail::In;
using ops::check_arguments;
using ops::value_of;

template <class T, detail::Kind kKind>
RIDGE_INLINE cpu::Sweep<T> sweep_of(const detail::View<const T, kKind>& a) {
  const detail::Form& form = Access::form(a);
  if constexpr (kKind == detail::Kind::symmetric) {
    // Transposing a Hermitian matrix conjugates it.
    const bool conjugate = form.conjugated != (ops::is_hermitian(a) && form.transposed);
    return {cpu::columns(a.data(), form), Pass::both, conjugate, conjugate != ops::is_hermitian(a)};
  }
  return {cpu::columns(a.data(), form), form.transposed ? Pass::across : Pass::down,
          form.conjugated, form.conjugated};
}

template <class T, class A>
RIDGE_INLINE void multiply(const char* name, const Context& ctx, const Factor<T>& alpha, const A& a,
                           const Vector<const T>& x, const Factor<T>& beta, const Vector<T>& y) {
  check_arguments(ctx, [&] {
    const ops::Check check(name, {{"a", a}, {"x", x}, {"y", y}});
    check.size({"x", x}, a.cols());
    check.size({"y", y}, a.rows());
    check.value("beta", beta);
    check.memory({"y", y}, {{"a", a}, {"x", x}}, check.value("alpha", alpha) != T{0});
  });
  if (x.size() == 0 || y.size() == 0) return;
  if (value_of(alpha) == T{0}) return cpu::combine<T>(y.size(), 0, {}, value_of(beta), strided(y));
  cpu::multiply(ctx, sweep_of(a), value_of(alpha), strided(x), value_of(beta), strided(y));
}

template <class T>
void check_in_place(const char* name, const Triangular<const T>& a, const Vector<T>& x) {
  const ops::Check check(name, {{"a", a}, {"x", x}});
  check.size({"x", x}, a.cols());
  check.memory({"x", x}, {{"a", a}});
}

// Adds alpha x y^T, and its mirror image if `mirrored`, to a symmetric matrix; for a Hermitian one,
// x y^H.
template <class T>
RIDGE_INLINE void update_symmetric(const char* name, const Context& ctx, const Factor<T>& alpha,
                                   const Vector<const T>& x, const Vector<const T>& y,
                                   const Symmetric<T>& a, bool mirrored) {
  const detail::Form& form = Access::form(a);
  const bool hermitian = ops::is_hermitian(a);
  check_arguments(ctx, [&] {
    const ops::Check check(name, {{"x", x}, {"y", y}, {"a", a}});
    check.that(form.storage != detail::Storage::band,
               "a has band storage; expected full or packed");
    check.size({"x", x}, a.rows());
    check.size({"y", y}, a.rows());
    check.memory({"a", a}, {{"x", x}, {"y", y}},
                 check.value("alpha", alpha, hermitian && !mirrored) != T{0});
  });
  if (x.size() == 0 || value_of(alpha) == T{0}) return;
  // A transposed Hermitian view stores the conjugate.
  const bool flip = hermitian && form.transposed;
  const auto term = [&](T factor, cpu::Strided<const T> down, cpu::Strided<const T> across) {
    down.conjugated ^= flip;
    across.conjugated ^= flip != hermitian;
    return cpu::Term<T>{cpu::conjugate_if(flip, factor), down, across};
  };
  const cpu::Term<T> terms[] = {
      term(value_of(alpha), strided(x), strided(y)),
      term(cpu::conjugate_if(hermitian, value_of(alpha)), strided(y), strided(x))};
  const auto stored = cpu::columns(a.data(), form);
  cpu::update<T>(ctx, stored, {terms, mirrored ? 2U : 1U});
  if (hermitian) stored.make_diagonal_real();
}

}  // namespace

template <Scalar T>
void gemv(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
          const In<Vector<const T>>& x, const In<Factor<T>>& beta, const Vector<T>& y) {
  multiply("gemv", ctx, alpha, a, x, beta, y);
}

template <Scalar T>
void gemv(const Context& ctx, const In<Factor<T>>& alpha, const In<Banded<const T>>& a,
          const In<Vector<const T>>& x, const In<Factor<T>>& beta, const Vector<T>& y) {
  multiply("gemv", ctx, alpha, a, x, beta, y);
}

template <Scalar T>
void symv(const Context& ctx, const In<Factor<T>>& alpha, const In<Symmetric<const T>>& a,
          const In<Vector<const T>>& x, const In<Factor<T>>& beta, const Vector<T>& y) {
  multiply("symv", ctx, alpha, a, x, beta, y);
}

template <Scalar T>
void trmv(const Context& ctx, const In<Triangular<const T>>& a, const Vector<T>& x) {
  check_arguments(ctx, [&] { check_in_place("trmv", a, x); });
  if (x.size() == 0) return;
  cpu::Sweep<T> sweep = sweep_of(a);
  // A unit diagonal is left out of the product, and x added to it instead.
  const bool unit = Access::form(a).diag == Diag::unit;
  if (unit) (Access::form(a).uplo == Uplo::upper ? sweep.a.below : sweep.a.above) = -1;
  cpu::multiply<T>(ctx, sweep, 1, strided(x).read_only(), unit ? 1 : 0, strided(x));
}

template <Scalar T>
void trsv(const Context& ctx, const In<Triangular<const T>>& a, const Vector<T>& x) {
  check_arguments(ctx, [&] { check_in_place("trsv", a, x); });
  if (x.size() > 0) cpu::solve(ctx, sweep_of(a), Access::form(a).diag == Diag::unit, strided(x));
}

template <Scalar T>
void ger(const Context& ctx, const In<Factor<T>>& alpha, const In<Vector<const T>>& x,
         const In<Vector<const T>>& y, const Matrix<T>& a) {
  check_arguments(ctx, [&] {
    const ops::Check check("ger", {{"x", x}, {"y", y}, {"a", a}});
    check.size({"x", x}, a.rows());
    check.size({"y", y}, a.cols());
    check.memory({"a", a}, {{"x", x}, {"y", y}}, check.value("alpha", alpha) != T{0});
  });
  if (x.size() == 0 || y.size() == 0 || value_of(alpha) == T{0}) return;
  cpu::Term<T> term{value_of(alpha), strided(x), strided(y)};
  if (Access::form(a).transposed) std::swap(term.x, term.y);
  cpu::update<T>(ctx, cpu::columns(a.data(), Access::form(a)), {&term, 1});
}

template <Scalar T>
void syr(const Context& ctx, const In<Factor<T>>& alpha, const In<Vector<const T>>& x,
         const Symmetric<T>& a) {
  update_symmetric("syr", ctx, alpha, x, x, a, false);
}

template <Scalar T>
void syr2(const Context& ctx, const In<Factor<T>>& alpha, const In<Vector<const T>>& x,
          const In<Vector<const T>>& y, const Symmetric<T>& a) {
  update_symmetric("syr2", ctx, alpha, x, y, a, true);
}

#define RIDGE_INSTANTIATE_PRODUCT(name, A, T)                                \
  template void name<T>(const Context&, const Factor<T>&, const A<const T>&, \
                        const Vector<const T>&, const Factor<T>&, const Vector<T>&);
#define RIDGE_INSTANTIATE(T)                                                           \
  RIDGE_INSTANTIATE_PRODUCT(gemv, Matrix, T)                                           \
  RIDGE_INSTANTIATE_PRODUCT(gemv, Banded, T)                                           \
  RIDGE_INSTANTIATE_PRODUCT(symv, Symmetric, T)                                        \
  template void trmv<T>(const Context&, const Triangular<const T>&, const Vector<T>&); \
  template void trsv<T>(const Context&, const Triangular<const T>&, const Vector<T>&); \
  template void ger<T>(const Context&, const Factor<T>&, const Vector<const T>&,       \
                       const Vector<const T>&, const Matrix<T>&);                      \
  template void syr<T>(const Context&, const Factor<T>&, const Vector<const T>&,       \
                       const Symmetric<T>&);                                           \
  template void syr2<T>(const Context&, const Factor<T>&, const Vector<const T>&,      \
                        const Vector<const T>&, const Symmetric<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge
