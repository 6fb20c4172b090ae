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
using ops::dispatch;
using ops::for_gpu;
using ops::GpuType;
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

template <class T>
cuda::Sweep<GpuType<T>> sweep_for_gpu(const cpu::Sweep<T>& sweep) {
  const cuda::Pass pass = sweep.pass == Pass::down     ? cuda::Pass::down
                          : sweep.pass == Pass::across ? cuda::Pass::across
                                                       : cuda::Pass::both;
  return {for_gpu(sweep.a), pass, sweep.conjugate_down, sweep.conjugate_across};
}

template <class T, class A>
RIDGE_INLINE void multiply(const char* name, const Context& ctx, const Factor<T>& alpha, const A& a,
                           const Vector<const T>& x, const Factor<T>& beta, const Vector<T>& y) {
  const auto checks = [&, name] {
    const ops::Check check(name, {{"a", a}, {"x", x}, {"y", y}});
    check.size({"x", x}, a.cols());
    check.size({"y", y}, a.rows());
    check.value(ctx, "beta", beta);
    check.memory({"y", y}, {{"a", a}, {"x", x}}, check.value(ctx, "alpha", alpha) != T{0});
  };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (x.size() == 0 || y.size() == 0) return;
    if (on.knows(alpha, 0)) [[unlikely]] {
      if constexpr (on.kGpu) {
        return on.run(cuda::Map<GpuType<T>>{
            cuda::Formula::combine, y.size(), {}, for_gpu(y), {}, for_gpu(beta)});
      } else {
        return cpu::combine<T>(y.size(), 0, {}, value_of(beta), strided(y));
      }
    }
    if constexpr (on.kGpu) {
      on.run(cuda::VectorProduct<GpuType<T>>{sweep_for_gpu(sweep_of(a)), for_gpu(alpha), for_gpu(x),
                                             for_gpu(beta), for_gpu(y)});
    } else {
      cpu::multiply(ctx, sweep_of(a), value_of(alpha), strided(x), value_of(beta), strided(y));
    }
  });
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
  const auto checks = [&, name, mirrored] {
    const ops::Check check(name, {{"x", x}, {"y", y}, {"a", a}});
    check.that(Access::form(a).storage != detail::Storage::band,
               "a has band storage; expected full or packed");
    check.size({"x", x}, a.rows());
    check.size({"y", y}, a.rows());
    check.memory({"a", a}, {{"x", x}, {"y", y}},
                 check.value(ctx, "alpha", alpha, ops::is_hermitian(a) && !mirrored) != T{0});
  };
  dispatch(ctx, checks, [&, mirrored](auto on) RIDGE_LAMBDA {
    if (x.size() == 0 || on.knows(alpha, 0)) return;
    const bool hermitian = ops::is_hermitian(a);
    // A transposed Hermitian view stores the conjugate.
    const bool flip = hermitian && Access::form(a).transposed;
    const auto term = [&](bool conjugate, cpu::Strided<const T> down,
                          cpu::Strided<const T> across) RIDGE_LAMBDA {
      down.conjugated ^= flip;
      across.conjugated ^= flip != hermitian;
      if constexpr (decltype(on)::kGpu) {
        return typename cuda::RankUpdate<GpuType<T>>::Term{
            for_gpu(alpha, hermitian && !mirrored, conjugate), for_gpu(down), for_gpu(across)};
      } else {
        return cpu::Term<T>{cpu::conjugate_if(conjugate, value_of(alpha)), down, across};
      }
    };
    const std::array terms{term(flip, strided(x), strided(y)),
                           term(flip != hermitian, strided(y), strided(x))};
    const auto stored = cpu::columns(a.data(), Access::form(a));
    if constexpr (on.kGpu) {
      on.run(cuda::RankUpdate<GpuType<T>>{
          for_gpu(stored), hermitian, mirrored ? 2 : 1, {terms[0], terms[1]}});
    } else {
      cpu::update<T>(ctx, {stored, terms.data(), mirrored ? 2 : 1, hermitian});
    }
  });
}

}  // namespace

template <class T, class>
void gemv(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
          const In<Vector<const T>>& x, const In<Factor<T>>& beta, const Vector<T>& y) {
  multiply("gemv", ctx, alpha, a, x, beta, y);
}

template <class T, class>
void gemv(const Context& ctx, const In<Factor<T>>& alpha, const In<Banded<const T>>& a,
          const In<Vector<const T>>& x, const In<Factor<T>>& beta, const Vector<T>& y) {
  multiply("gemv", ctx, alpha, a, x, beta, y);
}

template <class T, class>
void symv(const Context& ctx, const In<Factor<T>>& alpha, const In<Symmetric<const T>>& a,
          const In<Vector<const T>>& x, const In<Factor<T>>& beta, const Vector<T>& y) {
  multiply("symv", ctx, alpha, a, x, beta, y);
}

template <class T, class>
void trmv(const Context& ctx, const In<Triangular<const T>>& a, const Vector<T>& x) {
  const auto checks = [&] { check_in_place("trmv", a, x); };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (x.size() == 0) return;
    cpu::Sweep<T> sweep = sweep_of(a);
    // A unit diagonal is left out of the product, and x added to it instead.
    const bool unit = Access::form(a).diag == Diag::unit;
    if (unit) (Access::form(a).uplo == Uplo::upper ? sweep.a.below : sweep.a.above) = -1;
    if constexpr (on.kGpu) {
      on.run(cuda::VectorProduct<GpuType<T>>{sweep_for_gpu(sweep), for_gpu(Factor<T>(1)),
                                             for_gpu(strided(x).read_only()),
                                             for_gpu(Factor<T>(unit ? 1 : 0)), for_gpu(x)});
    } else {
      cpu::multiply<T>(ctx, sweep, 1, strided(x).read_only(), unit ? 1 : 0, strided(x));
    }
  });
}

template <class T, class>
void trsv(const Context& ctx, const In<Triangular<const T>>& a, const Vector<T>& x) {
  const auto checks = [&] { check_in_place("trsv", a, x); };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (x.size() == 0) return;
    const bool unit = Access::form(a).diag == Diag::unit;
    if constexpr (on.kGpu) {
      on.run(cuda::VectorSolve<GpuType<T>>{sweep_for_gpu(sweep_of(a)), unit, for_gpu(x)});
    } else {
      cpu::solve(ctx, sweep_of(a), unit, strided(x));
    }
  });
}

template <class T, class>
void ger(const Context& ctx, const In<Factor<T>>& alpha, const In<Vector<const T>>& x,
         const In<Vector<const T>>& y, const Matrix<T>& a) {
  const auto checks = [&] {
    const ops::Check check("ger", {{"x", x}, {"y", y}, {"a", a}});
    check.size({"x", x}, a.rows());
    check.size({"y", y}, a.cols());
    check.memory({"a", a}, {{"x", x}, {"y", y}}, check.value(ctx, "alpha", alpha) != T{0});
  };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (x.size() == 0 || y.size() == 0 || on.knows(alpha, 0)) return;
    auto down = strided(x);
    auto across = strided(y);
    if (Access::form(a).transposed) std::swap(down, across);
    const auto stored = cpu::columns(a.data(), Access::form(a));
    if constexpr (on.kGpu) {
      on.run(cuda::RankUpdate<GpuType<T>>{
          for_gpu(stored), false, 1, {{for_gpu(alpha), for_gpu(down), for_gpu(across)}, {}}});
    } else {
      const cpu::Term<T> term{value_of(alpha), down, across};
      cpu::update<T>(ctx, {stored, &term, 1, false});
    }
  });
}

template <class T, class>
void syr(const Context& ctx, const In<Factor<T>>& alpha, const In<Vector<const T>>& x,
         const Symmetric<T>& a) {
  update_symmetric("syr", ctx, alpha, x, x, a, false);
}

template <class T, class>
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
