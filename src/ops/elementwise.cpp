#include "ops/call.h"

namespace ridge {
namespace {

using detail::Access;
using detail::In;
using job::Backend;

// From whichever of the two is const to the other.
template <class Full, class Tight>
void copy_triangle(const Context& ctx, Uplo uplo, const Matrix<Full>& full,
                   const Packed<Tight>& tight) {
  using T = std::remove_const_t<Full>;
  constexpr bool kUnpacks = std::is_const_v<Tight>;
  const Backend& on = ops::checked(ctx, [&] {
    const auto from = kUnpacks ? ops::Argument("from", tight) : ops::Argument("from", full);
    const auto to = kUnpacks ? ops::Argument("to", full) : ops::Argument("to", tight);
    const ops::Check check("copy", {from, to});
    check.option("uplo", uplo);
    check.shape(from, from.rows(), from.rows());
    check.shape(to, from.rows(), from.rows());
    check.memory(to, {from});
  });
  const detail::Form form = Access::form(triangular(tight, uplo));
  if (form.rows == 0) return;
  on.run(job::TriangleCopy<T>{job::columns(const_cast<T*>(tight.data()), form),
                              job::operand(Matrix<const T>(full), form.transposed), kUnpacks,
                              form.conjugated || Access::form(full).conjugated});
}

}  // namespace

template <class T, class>
void detail::add(const Context& ctx, const Factor<T>& alpha, const Encoded<const void>& r,
                 const Factor<T>& beta, const Encoded<const void>& c, const Encoded<void>& d,
                 Overflow overflow) {
  const Backend& on = ops::checked(ctx, [&] {
    const ops::Argument raw("r", r, sizeof(T));
    const ops::Argument old("c", c, sizeof(T));
    const ops::Argument out("d", d, sizeof(T));
    const ops::Check check("add", {raw, out, old}, {.in_place = true});
    check.option("overflow", overflow);
    check.shape(out, raw.rows(), raw.cols());
    check.shape(old, raw.rows(), raw.cols());
    check.memory(out, {raw}, check.value(ctx, "alpha", alpha) != T{0});
    check.memory(out, {old}, check.value(ctx, "beta", beta) != T{0});
  });
  if (d.form.rows == 0 || d.form.cols == 0) return;
  on.run(job::Sum<T>{ops::scale_of(on, alpha), r, ops::scale_of(on, beta), c, d,
                     overflow == Overflow::saturate});
}

template <class T, class>
void dgmm(const Context& ctx, Side side, const In<Vector<const T>>& x, const In<Matrix<const T>>& a,
          const Matrix<T>& c) {
  const Backend& on = ops::checked(ctx, [&] {
    const ops::Check check("dgmm", {{"x", x}, {"a", a}, {"c", c}}, {.in_place = true});
    check.option("side", side);
    check.size({"x", x}, side == Side::left ? a.rows() : a.cols());
    check.shape({"c", c}, a.rows(), a.cols());
    check.memory({"c", c}, {{"a", a}});
    ops::Check("dgmm", {}).memory({"c", c}, {{"x", x}});
  });
  if (c.rows() == 0 || c.cols() == 0) return;
  // A transposed C stores A^T, scaled from the other side.
  const bool flip = Access::form(c).transposed;
  on.run(job::DiagonalProduct<T>{(side == Side::left) != flip ? Side::left : Side::right,
                                 job::strided(x), job::operand(a, flip), job::stored(c)});
}

template <class T, class>
void copy(const Context& ctx, Uplo uplo, const In<Matrix<const T>>& from, const Packed<T>& to) {
  copy_triangle(ctx, uplo, from, to);
}

template <class T, class>
void copy(const Context& ctx, Uplo uplo, const In<Packed<const T>>& from, const Matrix<T>& to) {
  copy_triangle(ctx, uplo, to, from);
}

#define RIDGE_INSTANTIATE(T)                                                                       \
  template void detail::add<T>(const Context&, const Factor<T>&, const Encoded<const void>&,       \
                               const Factor<T>&, const Encoded<const void>&, const Encoded<void>&, \
                               Overflow);                                                          \
  template void dgmm<T>(const Context&, Side, const Vector<const T>&, const Matrix<const T>&,      \
                        const Matrix<T>&);                                                         \
  template void copy<T>(const Context&, Uplo, const Matrix<const T>&, const Packed<T>&);           \
  template void copy<T>(const Context&, Uplo, const Packed<const T>&, const Matrix<T>&);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge
