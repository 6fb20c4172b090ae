#include <ridge/level3.h>

#include "cpu/elementwise.h"
#include "cpu/gemm.h"
#include "cpu/triangular.h"
#include "ops/check.h"

namespace ridge {
namespace {

using cpu::operand;
using detail::Access;
using detail::In;
using ops::check_arguments;
using ops::value_of;

constexpr ops::Rules kRules{.full_storage_only = true};

// C = alpha A B + beta C on what C stores, which for a transposed C is B^T A^T.
template <class T, class A, class B, detail::Kind kKind>
RIDGE_INLINE void multiply(const Context& ctx, T alpha, const A& a, const B& b, T beta,
                           const detail::View<T, kKind>& c) {
  const bool has_product = a.cols() != 0 && alpha != T{0};
  if (c.rows() == 0 || c.cols() == 0 || (!has_product && beta == T{1})) return;
  const auto stored = [&] { return cpu::columns(c.data(), Access::form(c)); };
  if (!has_product) {
    cpu::scale(ctx, stored(), beta);
  } else if (Access::form(c).transposed) {
    cpu::multiply<T>(ctx, {stored(), a.cols(), operand(b, true), operand(a, true), alpha, beta});
  } else {
    cpu::multiply<T>(ctx, {stored(), a.cols(), operand(a, false), operand(b, false), alpha, beta});
  }
  if constexpr (kKind == detail::Kind::symmetric) {
    if (ops::is_hermitian(c)) stored().make_diagonal_real();
  }
}

template <class T, class C>
void check_product(const char* name, const Factor<T>& alpha, const Matrix<const T>& a,
                   const Matrix<const T>& b, const Factor<T>& beta, const C& c, bool real_beta) {
  const ops::Check check(name, {{"a", a}, {"b", b}, {"c", c}}, kRules);
  check.shape({"b", b}, a.cols(), b.cols());
  check.shape({"c", c}, a.rows(), b.cols());
  check.value("beta", beta, real_beta);
  check.memory({"c", c}, {{"a", a}, {"b", b}}, check.value("alpha", alpha) != T{0});
}

// A^T for a symmetric C, and A^H for a Hermitian one.
template <class T>
Matrix<const T> mirrored(const Matrix<const T>& a, const Symmetric<T>& c) {
  return ops::is_hermitian(c) ? adjoint(a) : transposed(a);
}

template <class T>
RIDGE_INLINE void apply_triangle(const Context& ctx, Side side, const Factor<T>& alpha,
                                 const Triangular<const T>& a, const Matrix<T>& b, bool solve) {
  check_arguments(ctx, [&] {
    const ops::Check check(solve ? "trsm" : "trmm", {{"a", a}, {"b", b}}, kRules);
    check.option("side", side);
    const Index order = side == Side::left ? b.rows() : b.cols();
    check.shape({"a", a}, order, order);
    check.memory({"b", b}, {{"a", a}}, check.value("alpha", alpha) != T{0});
  });
  if (b.rows() == 0 || b.cols() == 0) return;
  const auto stored = cpu::columns(b.data(), Access::form(b));
  if (value_of(alpha) == T{0}) return cpu::scale(ctx, stored, T{0});
  // A transposed B stores B^T, which A^T meets from the other side.
  const bool flip = Access::form(b).transposed;
  const detail::Form& form = Access::form(a);
  cpu::apply_triangle<T>(ctx,
                         {(side == Side::left) != flip ? Side::left : Side::right, operand(a, flip),
                          form.transposed != flip ? detail::opposite(form.uplo) : form.uplo,
                          form.diag == Diag::unit, solve, value_of(alpha), stored});
}

}  // namespace

template <Scalar T>
void gemm(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
          const In<Matrix<const T>>& b, const In<Factor<T>>& beta, const Matrix<T>& c) {
  check_arguments(ctx, [&] { check_product("gemm", alpha, a, b, beta, c, false); });
  multiply(ctx, value_of(alpha), a, b, value_of(beta), c);
}

template <Scalar T>
void gemmt(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
           const In<Matrix<const T>>& b, const In<Factor<T>>& beta, const Symmetric<T>& c) {
  check_arguments(ctx, [&] { check_product("gemmt", alpha, a, b, beta, c, ops::is_hermitian(c)); });
  multiply(ctx, value_of(alpha), a, b, value_of(beta), c);
}

template <Scalar T>
void symm(const Context& ctx, Side side, const In<Factor<T>>& alpha,
          const In<Symmetric<const T>>& a, const In<Matrix<const T>>& b, const In<Factor<T>>& beta,
          const Matrix<T>& c) {
  check_arguments(ctx, [&] {
    const ops::Check check("symm", {{"a", a}, {"b", b}, {"c", c}}, kRules);
    check.option("side", side);
    check.shape({"b", b}, side == Side::left ? a.rows() : b.rows(),
                side == Side::left ? b.cols() : a.cols());
    check.shape({"c", c}, b.rows(), b.cols());
    check.value("beta", beta);
    check.memory({"c", c}, {{"a", a}, {"b", b}}, check.value("alpha", alpha) != T{0});
  });
  if (side == Side::left) return multiply(ctx, value_of(alpha), a, b, value_of(beta), c);
  multiply(ctx, value_of(alpha), b, a, value_of(beta), c);
}

template <Scalar T>
void syrk(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
          const In<Factor<T>>& beta, const Symmetric<T>& c) {
  check_arguments(ctx, [&] {
    const ops::Check check("syrk", {{"a", a}, {"c", c}}, kRules);
    check.shape({"c", c}, a.rows(), a.rows());
    check.value("beta", beta, ops::is_hermitian(c));
    check.memory({"c", c}, {{"a", a}}, check.value("alpha", alpha, ops::is_hermitian(c)) != T{0});
  });
  multiply(ctx, value_of(alpha), a, mirrored(a, c), value_of(beta), c);
}

template <Scalar T>
void syr2k(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
           const In<Matrix<const T>>& b, const In<Factor<T>>& beta, const Symmetric<T>& c) {
  check_arguments(ctx, [&] {
    const ops::Check check("syr2k", {{"a", a}, {"b", b}, {"c", c}}, kRules);
    check.shape({"b", b}, a.rows(), a.cols());
    check.shape({"c", c}, a.rows(), a.rows());
    check.value("beta", beta, ops::is_hermitian(c));
    check.memory({"c", c}, {{"a", a}, {"b", b}}, check.value("alpha", alpha) != T{0});
  });
  const T factor = value_of(alpha);
  multiply(ctx, factor, a, mirrored(b, c), value_of(beta), c);
  multiply(ctx, cpu::conjugate_if(ops::is_hermitian(c), factor), b, mirrored(a, c), T{1}, c);
}

template <Scalar T>
void trmm(const Context& ctx, Side side, const In<Factor<T>>& alpha,
          const In<Triangular<const T>>& a, const Matrix<T>& b) {
  apply_triangle(ctx, side, alpha, a, b, false);
}

template <Scalar T>
void trsm(const Context& ctx, Side side, const In<Factor<T>>& alpha,
          const In<Triangular<const T>>& a, const Matrix<T>& b) {
  apply_triangle(ctx, side, alpha, a, b, true);
}

#define RIDGE_INSTANTIATE_PRODUCT(name, C, T)                                     \
  template void name<T>(const Context&, const Factor<T>&, const Matrix<const T>&, \
                        const Matrix<const T>&, const Factor<T>&, const C<T>&);
#define RIDGE_INSTANTIATE(T)                                                                \
  RIDGE_INSTANTIATE_PRODUCT(gemm, Matrix, T)                                                \
  RIDGE_INSTANTIATE_PRODUCT(gemmt, Symmetric, T)                                            \
  RIDGE_INSTANTIATE_PRODUCT(syr2k, Symmetric, T)                                            \
  template void symm<T>(const Context&, Side, const Factor<T>&, const Symmetric<const T>&,  \
                        const Matrix<const T>&, const Factor<T>&, const Matrix<T>&);        \
  template void syrk<T>(const Context&, const Factor<T>&, const Matrix<const T>&,           \
                        const Factor<T>&, const Symmetric<T>&);                             \
  template void trmm<T>(const Context&, Side, const Factor<T>&, const Triangular<const T>&, \
                        const Matrix<T>&);                                                  \
  template void trsm<T>(const Context&, Side, const Factor<T>&, const Triangular<const T>&, \
                        const Matrix<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge
