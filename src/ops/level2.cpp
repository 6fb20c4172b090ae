#include "cpu/level2.h"

#include <ridge/level2.h>

#include "cpu/level1.h"
#include "ops/check.h"
#include "ops/restate.h"

namespace ridge {
namespace {

using cpu::Pass;
using cpu::strided;
using detail::Access;
using detail::In;
using ops::dispatch;
using ops::for_gpu;
using ops::GpuType;
using ops::sweep_of;
using ops::value_of;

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
      cpu::multiply(ctx, ops::vector_product(value_of(alpha), a, x, value_of(beta), y));
    }
  });
}

template <class T>
void check_in_place(const char* name, const Triangular<const T>& a, const Vector<T>& x) {
  const ops::Check check(name, {{"a", a}, {"x", x}});
  check.size({"x", x}, a.cols());
  check.memory({"x", x}, {{"a", a}});
}

// The job's own alpha is not used, as `alpha` may be on the device.
template <class T>
cuda::RankUpdate<GpuType<T>> update_for_gpu(const cpu::Update<T>& job, const Factor<T>& alpha,
                                            bool conjugate) {
  const auto term = [&](int t) -> typename cuda::RankUpdate<GpuType<T>>::Term {
    return {for_gpu(alpha, job.hermitian && !job.mirrored, conjugate != (t == 1 && job.hermitian)),
            for_gpu(job.term(t).x), for_gpu(job.term(t).y)};
  };
  return {for_gpu(job.a), job.hermitian, job.mirrored ? 2 : 1, {term(0), term(1)}};
}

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
    if constexpr (on.kGpu) {
      on.run(update_for_gpu(ops::rank_update(T{}, x, y, a, mirrored), alpha,
                            ops::stores_conjugate(a)));
    } else {
      cpu::update(ctx, ops::rank_update(value_of(alpha), x, y, a, mirrored));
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
    const cpu::VectorProduct<T> job = ops::vector_product(a, x);
    if constexpr (on.kGpu) {
      on.run(cuda::VectorProduct<GpuType<T>>{sweep_for_gpu(job.sweep),
                                             for_gpu(Factor<T>(job.alpha)), for_gpu(job.x),
                                             for_gpu(Factor<T>(job.beta)), for_gpu(job.y)});
    } else {
      cpu::multiply(ctx, job);
    }
  });
}

template <class T, class>
void trsv(const Context& ctx, const In<Triangular<const T>>& a, const Vector<T>& x) {
  const auto checks = [&] { check_in_place("trsv", a, x); };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (x.size() == 0) return;
    const cpu::VectorSolve<T> job = ops::vector_solve(a, x);
    if constexpr (on.kGpu) {
      on.run(cuda::VectorSolve<GpuType<T>>{sweep_for_gpu(job.sweep), job.unit, for_gpu(job.x)});
    } else {
      cpu::solve(ctx, job);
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
    if constexpr (on.kGpu) {
      on.run(update_for_gpu(ops::rank_update(T{}, x, y, a), alpha, false));
    } else {
      cpu::update(ctx, ops::rank_update(value_of(alpha), x, y, a));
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
