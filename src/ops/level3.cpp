#include <ridge/level3.h>

#include "ops/call.h"

namespace ridge {
namespace {

using detail::In;
using job::Backend;
using job::Routine;
using ops::are_sound;
using ops::are_values;
using ops::scale_of;

constexpr ops::Rules kRules{.full_storage_only = true};

RIDGE_INLINE bool has_shape(const auto& a, Index rows, Index cols) {
  const bool is_full = detail::Access::form(a).storage == detail::Storage::full;
  return a.rows() == rows && a.cols() == cols && is_full;
}

// gemm and gemmt, or syrk and syr2k, whose b has a's shape.
template <Routine kRoutine, class T, class C>
RIDGE_INLINE void multiply(const char* name, const Context& ctx, const Factor<T>& alpha,
                           const Matrix<const T>& a, const Matrix<const T>& b,
                           const Factor<T>& beta, const C& c) {
  constexpr bool kMirrors = kRoutine >= Routine::syrk;
  const bool real_beta = job::is_hermitian(c), real_alpha = real_beta && kRoutine == Routine::syrk;
  const auto is_plain = [&]() RIDGE_LAMBDA {
    return are_values(alpha, beta) && !(real_alpha && std::imag(alpha.value()) != 0) &&
           !(real_beta && std::imag(beta.value()) != 0) &&
           b.rows() == (kMirrors ? a.rows() : a.cols()) && (!kMirrors || b.cols() == a.cols()) &&
           has_shape(c, a.rows(), kMirrors ? a.rows() : b.cols()) && are_sound(c, a, b);
  };
  const auto checks = [&, name, real_alpha, real_beta] {
    const ops::Check check(name, {{"a", a}, {"b", b}, {"c", c}}, kRules);
    check.shape({"b", b}, kMirrors ? a.rows() : a.cols(), kMirrors ? a.cols() : b.cols());
    check.shape({"c", c}, a.rows(), kMirrors ? a.rows() : b.cols());
    check.value(ctx, "beta", beta, real_beta);
    check.memory({"c", c}, {{"a", a}, {"b", b}},
                 check.value(ctx, "alpha", alpha, real_alpha) != T{0});
  };
  ops::dispatch(ctx, is_plain, checks, [&, real_alpha, real_beta](const Backend& on) RIDGE_LAMBDA {
    auto first = scale_of(on, alpha, real_alpha), second = scale_of(on, beta, real_beta);
    if constexpr (kMirrors) {
      ops::rank_k_update(on, kRoutine, first, a, b, second, c);
    } else {
      ops::multiply(on, kRoutine, first, a, b, second, c);
    }
  });
}

template <bool kSolve, class T>
RIDGE_INLINE void apply_triangle(const Context& ctx, Side side, const Factor<T>& alpha,
                                 const Triangular<const T>& a, const Matrix<T>& b) {
  const Index order = side == Side::left ? b.rows() : b.cols();
  const auto is_plain = [&]() RIDGE_LAMBDA {
    return are_values(alpha) && side <= Side::right && has_shape(a, order, order) &&
           are_sound(b, a);
  };
  const auto checks = [&, side, order] {
    const ops::Check check(kSolve ? "trsm" : "trmm", {{"a", a}, {"b", b}}, kRules);
    check.option("side", side);
    check.shape({"a", a}, order, order);
    check.memory({"b", b}, {{"a", a}}, check.value(ctx, "alpha", alpha) != T{0});
  };
  ops::dispatch(ctx, is_plain, checks, [&, side](const Backend& on) RIDGE_LAMBDA {
    ops::apply_triangle<kSolve>(on, side, scale_of(on, alpha), a, b);
  });
}

}  // namespace

template <class T, class>
void gemm(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
          const In<Matrix<const T>>& b, const In<Factor<T>>& beta, const Matrix<T>& c) {
  multiply<Routine::gemm>("gemm", ctx, alpha, a, b, beta, c);
}

template <class T, class>
void gemmt(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
           const In<Matrix<const T>>& b, const In<Factor<T>>& beta, const Symmetric<T>& c) {
  multiply<Routine::gemmt>("gemmt", ctx, alpha, a, b, beta, c);
}

template <class T, class>
void symm(const Context& ctx, Side side, const In<Factor<T>>& alpha,
          const In<Symmetric<const T>>& a, const In<Matrix<const T>>& b, const In<Factor<T>>& beta,
          const Matrix<T>& c) {
  const Index order = side == Side::left ? b.rows() : b.cols();
  const auto is_plain = [&]() RIDGE_LAMBDA {
    return are_values(alpha, beta) && side <= Side::right && has_shape(a, order, order) &&
           has_shape(c, b.rows(), b.cols()) && are_sound(c, a, b);
  };
  const auto checks = [&, side] {
    const ops::Check check("symm", {{"a", a}, {"b", b}, {"c", c}}, kRules);
    check.option("side", side);
    check.shape({"b", b}, side == Side::left ? a.rows() : b.rows(),
                side == Side::left ? b.cols() : a.cols());
    check.shape({"c", c}, b.rows(), b.cols());
    check.value(ctx, "beta", beta);
    check.memory({"c", c}, {{"a", a}, {"b", b}}, check.value(ctx, "alpha", alpha) != T{0});
  };
  ops::dispatch(ctx, is_plain, checks, [&, side](const Backend& on) RIDGE_LAMBDA {
    ops::symm(on, side, scale_of(on, alpha), a, b, scale_of(on, beta), c);
  });
}

template <class T, class>
void syrk(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
          const In<Factor<T>>& beta, const Symmetric<T>& c) {
  multiply<Routine::syrk>("syrk", ctx, alpha, a, a, beta, c);
}

template <class T, class>
void syr2k(const Context& ctx, const In<Factor<T>>& alpha, const In<Matrix<const T>>& a,
           const In<Matrix<const T>>& b, const In<Factor<T>>& beta, const Symmetric<T>& c) {
  multiply<Routine::syr2k>("syr2k", ctx, alpha, a, b, beta, c);
}

template <class T, class>
void trmm(const Context& ctx, Side side, const In<Factor<T>>& alpha,
          const In<Triangular<const T>>& a, const Matrix<T>& b) {
  apply_triangle<false>(ctx, side, alpha, a, b);
}

template <class T, class>
void trsm(const Context& ctx, Side side, const In<Factor<T>>& alpha,
          const In<Triangular<const T>>& a, const Matrix<T>& b) {
  apply_triangle<true>(ctx, side, alpha, a, b);
}

// clang-format off
#define RIDGE_INSTANTIATE(T)                                                                       \
  RIDGE_INSTANCE(gemm<T>) RIDGE_INSTANCE(gemmt<T>) RIDGE_INSTANCE(symm<T>) RIDGE_INSTANCE(syrk<T>) \
  RIDGE_INSTANCE(syr2k<T>) RIDGE_INSTANCE(trmm<T>) RIDGE_INSTANCE(trsm<T>)
// clang-format on
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge
