#include <ridge/level2.h>

#include "ops/call.h"

namespace ridge {
namespace {

using detail::In;
using job::Backend;
using ops::are_sound;
using ops::are_values;
using ops::scale_of;

template <class T, class A>
RIDGE_INLINE void multiply(const char* name, const Context& ctx, const Factor<T>& alpha, const A& a,
                           const Vector<const T>& x, const Factor<T>& beta, const Vector<T>& y) {
  const auto is_plain = [&]() RIDGE_LAMBDA {
    return are_values(alpha, beta) && x.size() == a.cols() && y.size() == a.rows() &&
           are_sound(y, a, x);
  };
  const auto checks = [&, name] {
    const ops::Check check(name, {{"a", a}, {"x", x}, {"y", y}});
    check.size({"x", x}, a.cols());
    check.size({"y", y}, a.rows());
    check.value(ctx, "beta", beta);
    check.memory({"y", y}, {{"a", a}, {"x", x}}, check.value(ctx, "alpha", alpha) != T{0});
  };
  ops::dispatch(ctx, is_plain, checks, [&](const Backend& on) RIDGE_LAMBDA {
    ops::multiply(on, scale_of(on, alpha), a, x, scale_of(on, beta), y);
  });
}

template <bool kSolve, class T>
RIDGE_INLINE void apply_triangle(const Context& ctx, const Triangular<const T>& a,
                                 const Vector<T>& x) {
  const auto checks = [&] {
    const ops::Check check(kSolve ? "trsv" : "trmv", {{"a", a}, {"x", x}});
    check.size({"x", x}, a.cols());
    check.memory({"x", x}, {{"a", a}});
  };
  ops::dispatch(
      ctx, [&]() RIDGE_LAMBDA { return x.size() == a.cols() && are_sound(x, a); }, checks,
      [&](const Backend& on) RIDGE_LAMBDA { ops::apply_triangle<kSolve>(on, a, x); });
}

template <class T, class A>
RIDGE_INLINE void update(const char* name, const Context& ctx, const Factor<T>& alpha,
                         const Vector<const T>& x, const Vector<const T>& y, const A& a,
                         auto... mirrored) {
  const bool is_band = detail::Access::form(a).storage == detail::Storage::band;
  const bool is_real = job::is_hermitian(a) && !(false || ... || mirrored);
  const auto is_plain = [&]() RIDGE_LAMBDA {
    return are_values(alpha) && !(is_real && std::imag(alpha.value()) != 0) && !is_band &&
           x.size() == a.rows() && y.size() == a.cols() && are_sound(a, x, y);
  };
  const auto checks = [&, name, is_band, is_real] {
    const ops::Check check(name, {{"x", x}, {"y", y}, {"a", a}});
    check.that(!is_band, "a has band storage; expected full or packed");
    check.size({"x", x}, a.rows());
    check.size({"y", y}, a.cols());
    check.memory({"a", a}, {{"x", x}, {"y", y}}, check.value(ctx, "alpha", alpha, is_real) != T{0});
  };
  ops::dispatch(ctx, is_plain, checks, [&, is_real](const Backend& on) RIDGE_LAMBDA {
    ops::update(on, scale_of(on, alpha, is_real), x, y, a, mirrored...);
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
  apply_triangle<false>(ctx, a, x);
}

template <class T, class>
void trsv(const Context& ctx, const In<Triangular<const T>>& a, const Vector<T>& x) {
  apply_triangle<true>(ctx, a, x);
}

template <class T, class>
void ger(const Context& ctx, const In<Factor<T>>& alpha, const In<Vector<const T>>& x,
         const In<Vector<const T>>& y, const Matrix<T>& a) {
  update("ger", ctx, alpha, x, y, a);
}

template <class T, class>
void syr(const Context& ctx, const In<Factor<T>>& alpha, const In<Vector<const T>>& x,
         const Symmetric<T>& a) {
  update("syr", ctx, alpha, x, x, a, false);
}

template <class T, class>
void syr2(const Context& ctx, const In<Factor<T>>& alpha, const In<Vector<const T>>& x,
          const In<Vector<const T>>& y, const Symmetric<T>& a) {
  update("syr2", ctx, alpha, x, y, a, true);
}

#define RIDGE_GEMV(A, T)                                                     \
  template void gemv<T>(const Context&, const Factor<T>&, const A<const T>&, \
                        const Vector<const T>&, const Factor<T>&, const Vector<T>&);
// clang-format off
#define RIDGE_INSTANTIATE(T)                                                                  \
  RIDGE_GEMV(Matrix, T) RIDGE_GEMV(Banded, T) RIDGE_INSTANCE(symv<T>) RIDGE_INSTANCE(trmv<T>) \
  RIDGE_INSTANCE(trsv<T>) RIDGE_INSTANCE(ger<T>) RIDGE_INSTANCE(syr<T>) RIDGE_INSTANCE(syr2<T>)
// clang-format on
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge
