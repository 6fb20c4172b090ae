#include <ridge/level3.h>

#include "cpu/elementwise.h"
#include "ops/check.h"
#include "ops/restate.h"

namespace ridge {
namespace {

using detail::In;
using ops::dispatch;
using ops::for_gpu;
using ops::GpuType;
using ops::mirrored;
using ops::stored;
using ops::value_of;

constexpr ops::Rules kRules{.full_storage_only = true};

// Where a Hermitian C asks for more of alpha than its value.
enum class Alpha : std::uint8_t { any, real, conjugated };

// Only the CPU takes `with_mirror`, which also adds the mirror image of alpha A B.
template <class On, class T, class A, class B, detail::Kind kKind>
RIDGE_INLINE void multiply(On on, const Context& ctx, const Factor<T>& alpha, const A& a,
                           const B& b, const Factor<T>& beta, const detail::View<T, kKind>& c,
                           Alpha if_hermitian = Alpha::any, bool with_mirror = false) {
  const bool has_product = a.cols() != 0 && !on.knows(alpha, 0);
  if (c.rows() == 0 || c.cols() == 0 || (!has_product && on.knows(beta, 1))) return;
  const bool hermitian = ops::is_hermitian(c);
  if constexpr (On::kGpu) {
    const cpu::Product<T> p = ops::product(T{}, a, b, T{}, c);
    on.run(cuda::Product<GpuType<T>>{for_gpu(p.c), has_product ? p.depth : 0, for_gpu(p.a),
                                     for_gpu(p.b),
                                     for_gpu(alpha, hermitian && if_hermitian == Alpha::real,
                                             hermitian && if_hermitian == Alpha::conjugated),
                                     for_gpu(beta, hermitian), hermitian});
  } else if (!has_product) {
    if (hermitian) stored(c).make_diagonal_real();  // What is there may raise a flag.
    cpu::scale(ctx, stored(c), value_of(beta));
    if (hermitian) stored(c).make_diagonal_real();  // An infinite beta makes a zero NaN.
  } else if constexpr (kKind == detail::Kind::matrix) {
    cpu::multiply(ctx, ops::product(value_of(alpha), a, b, value_of(beta), c));
  } else {
    cpu::multiply(ctx,
                  cpu::SymmetricProduct<T>{ops::product(value_of(alpha), a, b, value_of(beta), c),
                                           hermitian, with_mirror});
  }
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
    if (on.knows(alpha, 0)) {
      if constexpr (on.kGpu) {
        on.run(cuda::Product<GpuType<T>>{for_gpu(stored(b)), 0, {}, {}, {}, {}});
      } else {
        cpu::scale(ctx, stored(b), T{0});
      }
    } else if constexpr (on.kGpu) {
      const cpu::TriangularJob<T> job = ops::triangular_job(side, T{}, a, b, solve);
      on.run(cuda::TriangularProduct<GpuType<T>>{job.side, for_gpu(job.a), job.uplo, job.unit,
                                                 solve, for_gpu(alpha), for_gpu(job.b)});
    } else {
      cpu::apply_triangle(ctx, ops::triangular_job(side, value_of(alpha), a, b, solve));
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
