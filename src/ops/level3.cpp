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
using ops::dispatch;
using ops::for_gpu;
using ops::GpuType;
using ops::value_of;

constexpr ops::Rules kRules{.full_storage_only = true};

// Where a Hermitian C asks for more of alpha than its value.
enum class Alpha : std::uint8_t { any, real, conjugated };

// C = alpha A B + beta C on what C stores, which for a transposed C is B^T A^T.
// Only the CPU takes `with_mirror`, which also adds the mirror image of alpha A B.
template <class On, class T, class A, class B, detail::Kind kKind>
RIDGE_INLINE void multiply(On on, const Context& ctx, const Factor<T>& alpha, const A& a,
                           const B& b, const Factor<T>& beta, const detail::View<T, kKind>& c,
                           Alpha if_hermitian = Alpha::any, bool with_mirror = false) {
  const bool has_product = a.cols() != 0 && !on.knows(alpha, 0);
  if (c.rows() == 0 || c.cols() == 0 || (!has_product && on.knows(beta, 1))) return;
  bool hermitian = false;
  if constexpr (kKind == detail::Kind::symmetric) hermitian = ops::is_hermitian(c);
  const auto stored = [&] { return cpu::columns(c.data(), Access::form(c)); };
  const auto run = [&](const cpu::Operand<T>& left, const cpu::Operand<T>& right) RIDGE_LAMBDA {
    if constexpr (On::kGpu) {
      on.run(cuda::Product<GpuType<T>>{for_gpu(stored()), has_product ? a.cols() : 0, for_gpu(left),
                                       for_gpu(right),
                                       for_gpu(alpha, hermitian && if_hermitian == Alpha::real,
                                               hermitian && if_hermitian == Alpha::conjugated),
                                       for_gpu(beta, hermitian), hermitian});
    } else {
      const cpu::Product<T> product{stored(), a.cols(),        left,
                                    right,    value_of(alpha), value_of(beta)};
      with_mirror ? cpu::multiply_with_mirror(ctx, product, hermitian)
                  : cpu::multiply(ctx, product);
    }
  };
  if (!On::kGpu && !has_product) {
    cpu::scale(ctx, stored(), value_of(beta));
  } else if (Access::form(c).transposed) {
    run(operand(b, true), operand(a, true));
  } else {
    run(operand(a, false), operand(b, false));
  }
  if (!On::kGpu && hermitian) stored().make_diagonal_real();
}

template <class T, class C>
void check_product(const char* name, const Context& ctx, const Factor<T>& alpha,
                   const Matrix<const T>& a, const Matrix<const T>& b, const Factor<T>& beta,
                   const C& c, bool real_beta) {
  const ops::Check check(name, {{"a", a}, {"b", b}, {"c", c}}, kRules);
  check.shape({"b", b}, a.cols(), b.cols());
  check.shape({"c", c}, a.rows(), b.cols());
  check.value(ctx, "beta", beta, real_beta);
  check.memory({"c", c}, {{"a", a}, {"b", b}}, check.value(ctx, "alpha", alpha) != T{0});
}

// A^T for a symmetric C, and A^H for a Hermitian one.
template <class T>
Matrix<const T> mirrored(const Matrix<const T>& a, const Symmetric<T>& c) {
  return ops::is_hermitian(c) ? adjoint(a) : transposed(a);
}

template <class T>
RIDGE_INLINE void apply_triangle(const Context& ctx, Side side, const Factor<T>& alpha,
                                 const Triangular<const T>& a, const Matrix<T>& b, bool solve) {
  const auto checks = [&, side, solve] {
    const ops::Check check(solve ? "trsm" : "trmm", {{"a", a}, {"b", b}}, kRules);
    check.option("side", side);
    const Index order = side == Side::left ? b.rows() : b.cols();
    check.shape({"a", a}, order, order);
    check.memory({"b", b}, {{"a", a}}, check.value(ctx, "alpha", alpha) != T{0});
  };
  dispatch(ctx, checks, [&, side, solve](auto on) RIDGE_LAMBDA {
    if (b.rows() == 0 || b.cols() == 0) return;
    const auto stored = cpu::columns(b.data(), Access::form(b));
    // A transposed B stores B^T, which A^T meets from the other side.
    const bool flip = Access::form(b).transposed;
    const detail::Form& form = Access::form(a);
    const Side from = (side == Side::left) != flip ? Side::left : Side::right;
    const Uplo uplo = form.transposed != flip ? detail::opposite(form.uplo) : form.uplo;
    const bool unit = form.diag == Diag::unit;
    if (on.knows(alpha, 0)) {
      if constexpr (on.kGpu) {
        on.run(cuda::Product<GpuType<T>>{for_gpu(stored), 0, {}, {}, {}, {}});
      } else {
        cpu::scale(ctx, stored, T{0});
      }
    } else if constexpr (on.kGpu) {
      on.run(cuda::TriangularProduct<GpuType<T>>{from, for_gpu(operand(a, flip)), uplo, unit, solve,
                                                 for_gpu(alpha), for_gpu(stored)});
    } else {
      cpu::apply_triangle<T>(ctx,
                             {from, operand(a, flip), uplo, unit, solve, value_of(alpha), stored});
    }
  });
}

}  // namespace

template <class T, class>
void gemm(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
          const In<Matrix<const T>>& b, const In<Factor<T>>& beta, const Matrix<T>& c) {
  const auto checks = [&] { check_product("gemm", ctx, alpha, a, b, beta, c, false); };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA { multiply(on, ctx, alpha, a, b, beta, c); });
}

template <class T, class>
void gemmt(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
           const In<Matrix<const T>>& b, const In<Factor<T>>& beta, const Symmetric<T>& c) {
  const auto checks = [&] {
    check_product("gemmt", ctx, alpha, a, b, beta, c, ops::is_hermitian(c));
  };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA { multiply(on, ctx, alpha, a, b, beta, c); });
}

template <class T, class>
void symm(const Context& ctx, Side side, const In<Factor<T>>& alpha,
          const In<Symmetric<const T>>& a, const In<Matrix<const T>>& b, const In<Factor<T>>& beta,
          const Matrix<T>& c) {
  const auto checks = [&, side] {
    const ops::Check check("symm", {{"a", a}, {"b", b}, {"c", c}}, kRules);
    check.option("side", side);
    check.shape({"b", b}, side == Side::left ? a.rows() : b.rows(),
                side == Side::left ? b.cols() : a.cols());
    check.shape({"c", c}, b.rows(), b.cols());
    check.value(ctx, "beta", beta);
    check.memory({"c", c}, {{"a", a}, {"b", b}}, check.value(ctx, "alpha", alpha) != T{0});
  };
  dispatch(ctx, checks, [&, side](auto on) RIDGE_LAMBDA {
    if (side == Side::left) return multiply(on, ctx, alpha, a, b, beta, c);
    multiply(on, ctx, alpha, b, a, beta, c);
  });
}

template <class T, class>
void syrk(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
          const In<Factor<T>>& beta, const Symmetric<T>& c) {
  const auto checks = [&] {
    const ops::Check check("syrk", {{"a", a}, {"c", c}}, kRules);
    check.shape({"c", c}, a.rows(), a.rows());
    check.value(ctx, "beta", beta, ops::is_hermitian(c));
    check.memory({"c", c}, {{"a", a}},
                 check.value(ctx, "alpha", alpha, ops::is_hermitian(c)) != T{0});
  };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    multiply(on, ctx, alpha, a, mirrored(a, c), beta, c, Alpha::real);
  });
}

template <class T, class>
void syr2k(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
           const In<Matrix<const T>>& b, const In<Factor<T>>& beta, const Symmetric<T>& c) {
  const auto checks = [&] {
    const ops::Check check("syr2k", {{"a", a}, {"b", b}, {"c", c}}, kRules);
    check.shape({"b", b}, a.rows(), a.cols());
    check.shape({"c", c}, a.rows(), a.rows());
    check.value(ctx, "beta", beta, ops::is_hermitian(c));
    check.memory({"c", c}, {{"a", a}, {"b", b}}, check.value(ctx, "alpha", alpha) != T{0});
  };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    multiply(on, ctx, alpha, a, mirrored(b, c), beta, c, Alpha::any, !on.kGpu);
    if constexpr (on.kGpu)
      multiply(on, ctx, alpha, b, mirrored(a, c), Factor<T>(1), c, Alpha::conjugated);
  });
}

template <class T, class>
void trmm(const Context& ctx, Side side, const In<Factor<T>>& alpha,
          const In<Triangular<const T>>& a, const Matrix<T>& b) {
  apply_triangle(ctx, side, alpha, a, b, false);
}

template <class T, class>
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
