#include "cpu/elementwise.h"

#include "ops/check.h"

namespace ridge {
namespace {

using detail::Access;
using detail::In;
using ops::dispatch;
using ops::for_gpu;
using ops::GpuType;
using ops::value_of;

// Column j of a view in full storage, from row i.
template <class T>
cpu::Strided<T> column(const Matrix<T>& a, Index i, Index j) {
  const detail::Form& form = Access::form(a);
  if (form.transposed) return {a.data() + j + i * form.ld, form.ld, form.conjugated};
  return {a.data() + i + j * form.ld, 1, form.conjugated};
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

// From whichever of the two is const to the other.
template <class Full, class Tight>
void copy_triangle(const Context& ctx, Uplo uplo, const Matrix<Full>& full,
                   const Packed<Tight>& tight) {
  using T = std::remove_const_t<Full>;
  constexpr bool kUnpacks = std::is_const_v<Tight>;
  const auto checks = [&] {
    kUnpacks ? check_copy(uplo, {"from", tight}, {"to", full})
             : check_copy(uplo, {"from", full}, {"to", tight});
  };
  dispatch(ctx, checks, [&](auto on) {
    const detail::Form form = Access::form(triangular(tight, uplo));
    if (form.rows == 0) return;
    const auto stored = cpu::columns(const_cast<T*>(tight.data()), form);
    const Matrix<Full> aligned = form.transposed ? transposed(full) : full;
    if constexpr (on.kGpu) {
      on.run(cuda::TriangleCopy<GpuType<T>>{
          for_gpu(stored), for_gpu(cpu::operand(Matrix<const T>(aligned), false)), kUnpacks,
          form.conjugated || Access::form(full).conjugated});
    } else {
      cpu::for_each_column<T>(ctx, stored, [&](Index j, cpu::Range rows) {
        const cpu::Strided<Tight> run{stored.column(j) + rows.begin, 1, form.conjugated};
        if constexpr (kUnpacks) {
          copy_run(rows.size(), run, column(aligned, rows.begin, j));
        } else {
          copy_run(rows.size(), column(aligned, rows.begin, j), run);
        }
      });
    }
  });
}

}  // namespace

template <class T, class>
void detail::add(const Context& ctx, const Factor<T>& alpha, const Encoded<const void>& r,
                 const Factor<T>& beta, const Encoded<const void>& c, const Encoded<void>& d,
                 Overflow overflow) {
  const auto checks = [&] {
    const ops::Argument raw("r", r, sizeof(T));
    const ops::Argument old("c", c, sizeof(T));
    const ops::Argument out("d", d, sizeof(T));
    const ops::Check check("add", {raw, out, old}, {.in_place = true});
    check.option("overflow", overflow);
    check.shape(out, raw.rows(), raw.cols());
    check.shape(old, raw.rows(), raw.cols());
    check.memory(out, {raw}, check.value(ctx, "alpha", alpha) != T{0});
    check.memory(out, {old}, check.value(ctx, "beta", beta) != T{0});
  };
  dispatch(ctx, checks, [&](auto on) RIDGE_LAMBDA {
    if (d.form.rows == 0 || d.form.cols == 0) return;
    const bool saturate = overflow == Overflow::saturate;
    if constexpr (on.kGpu) {
      on.run(cuda::Sum<GpuType<T>>{for_gpu(alpha), r, for_gpu(beta), c, d, saturate});
    } else {
      cpu::add(ctx, value_of(alpha), r, value_of(beta), c, d, saturate);
    }
  });
}

template <class T, class>
void dgmm(const Context& ctx, Side side, const In<Vector<const T>>& x, const In<Matrix<const T>>& a,
          const Matrix<T>& c) {
  const auto checks = [&] {
    const ops::Check check("dgmm", {{"x", x}, {"a", a}, {"c", c}}, {.in_place = true});
    check.option("side", side);
    check.size({"x", x}, side == Side::left ? a.rows() : a.cols());
    check.shape({"c", c}, a.rows(), a.cols());
    check.memory({"c", c}, {{"a", a}});
    ops::Check("dgmm", {}).memory({"c", c}, {{"x", x}});
  };
  dispatch(ctx, checks, [&](auto on) {
    if (c.rows() == 0 || c.cols() == 0) return;
    // A transposed C stores A^T, scaled from the other side.
    const bool flip = Access::form(c).transposed;
    const Matrix<const T> source = flip ? transposed(a) : a;
    const auto stored = cpu::columns(c.data(), Access::form(c));
    const bool scales_rows = (side == Side::left) != flip;
    if constexpr (on.kGpu) {
      return on.run(
          cuda::DiagonalProduct<GpuType<T>>{scales_rows ? Side::left : Side::right, for_gpu(x),
                                            for_gpu(cpu::operand(source, false)), for_gpu(stored)});
    }
    const auto& table = cpu::kernels<cpu::MapKernels<T>>();
    cpu::for_each_column<T>(ctx, stored, [&](Index j, cpu::Range rows) {
      const cpu::Strided<T> out{stored.column(j), 1};
      if (scales_rows) {
        copy_run(rows.size(), column(source, 0, j), out);
        cpu::run_kernel<T>(table.multiply, rows.size(), 0, cpu::strided(x), 0, out);
      } else {
        cpu::run_kernel<T>(table.by_any.scale, rows.size(), cpu::strided(x).value(j),
                           column(source, 0, j), 0, out);
      }
    });
  });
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
