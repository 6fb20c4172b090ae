#include "cpu/elementwise.h"

#include "ops/check.h"

namespace ridge {
namespace {

using detail::Access;
using detail::In;
using ops::check_arguments;
using ops::value_of;

// Column j of a view in full storage, from row i.
template <class T>
cpu::Strided<T> column(const Matrix<T>& a, Index i, Index j) {
  const detail::Form& form = Access::form(a);
  if (form.transposed) return {a.data() + j + i * form.ld, form.ld, form.conjugated};
  return {a.data() + i + j * form.ld, 1, form.conjugated};
}

// Calls copy(count, in full storage, in packed storage) for each packed column.
template <class Full, class Tight, class Copy>
void copy_triangle(const Context& ctx, Uplo uplo, const Matrix<Full>& full,
                   const Packed<Tight>& tight, const Copy& copy) {
  const detail::Form form = Access::form(triangular(tight, uplo));
  if (form.rows == 0) return;
  const auto stored = cpu::columns(tight.data(), form);
  const Matrix<Full> aligned = form.transposed ? transposed(full) : full;
  cpu::for_each_column<Full>(ctx, stored, [&](Index j, cpu::Range rows) {
    copy(rows.size(), column(aligned, rows.begin, j),
         cpu::Strided<Tight>{stored.column(j) + rows.begin, 1, form.conjugated});
  });
}

void check_copy(Uplo uplo, const ops::Argument& from, const ops::Argument& to) {
  const ops::Check check("copy", {from, to});
  check.option("uplo", uplo);
  check.shape(from, from.rows(), from.rows());
  check.shape(to, from.rows(), from.rows());
  check.memory(to, {from});
}

template <class T>
void copy_run(Index count, cpu::Strided<const T> from, cpu::Strided<T> to) {
  cpu::run_kernel<T>(cpu::kernels<cpu::MapKernels<T>>().copy, count, 0, from, 0, to);
}

}  // namespace

template <Scalar T>
void detail::add(const Context& ctx, const Factor<T>& alpha, const Encoded<const void>& r,
                 const Factor<T>& beta, const Encoded<const void>& c, const Encoded<void>& d,
                 Overflow overflow) {
  check_arguments(ctx, [&] {
    const ops::Argument raw("r", r, sizeof(T));
    const ops::Argument old("c", c, sizeof(T));
    const ops::Argument out("d", d, sizeof(T));
    const ops::Check check("add", {raw, out, old}, {.in_place = true});
    check.option("overflow", overflow);
    check.shape(out, raw.rows(), raw.cols());
    check.shape(old, raw.rows(), raw.cols());
    check.memory(out, {raw}, check.value("alpha", alpha) != T{0});
    check.memory(out, {old}, check.value("beta", beta) != T{0});
  });
  if (d.form.rows == 0 || d.form.cols == 0) return;
  cpu::add(ctx, value_of(alpha), r, value_of(beta), c, d, overflow == Overflow::saturate);
}

template <Scalar T>
void dgmm(const Context& ctx, Side side, const In<Vector<const T>>& x, const In<Matrix<const T>>& a,
          const Matrix<T>& c) {
  check_arguments(ctx, [&] {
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
  const Matrix<const T> source = flip ? transposed(a) : a;
  const auto stored = cpu::columns(c.data(), Access::form(c));
  const auto& table = cpu::kernels<cpu::MapKernels<T>>();
  cpu::for_each_column<T>(ctx, stored, [&](Index j, cpu::Range rows) {
    const cpu::Strided<T> out{stored.column(j), 1};
    if ((side == Side::left) != flip) {
      copy_run(rows.size(), column(source, 0, j), out);
      cpu::run_kernel<T>(table.multiply, rows.size(), 0, cpu::strided(x), 0, out);
    } else {
      cpu::run_kernel<T>(table.by_any.scale, rows.size(), cpu::strided(x).value(j),
                         column(source, 0, j), 0, out);
    }
  });
}

template <Scalar T>
void copy(const Context& ctx, Uplo uplo, const In<Matrix<const T>>& from, const Packed<T>& to) {
  check_arguments(ctx, [&] { check_copy(uplo, {"from", from}, {"to", to}); });
  copy_triangle(ctx, uplo, from, to, copy_run<T>);
}

template <Scalar T>
void copy(const Context& ctx, Uplo uplo, const In<Packed<const T>>& from, const Matrix<T>& to) {
  check_arguments(ctx, [&] { check_copy(uplo, {"from", from}, {"to", to}); });
  copy_triangle(ctx, uplo, to, from,
                [](Index count, auto full, auto tight) { copy_run(count, tight, full); });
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
