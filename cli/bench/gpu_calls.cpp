#include "bench/gpu_calls.h"

#include <ridge/ridge.h>

#include <algorithm>

namespace ridge::cli {
namespace {

// Operands describe the left side, so no call here has a side of its own.
template <class T>
struct Views {
  template <class View>
  View view(int which) const {
    using detail::Structure;
    const Operand& x = c.operands[which];
    const bool is_band = x.storage == Storage::band;
    return {address<T>(which),
            {.rows = x.rows,
             .cols = x.cols,
             .ld = x.stride,
             .below = is_band ? x.below : 0,
             .above = is_band ? x.above : 0,
             .storage = is_band                        ? detail::Storage::band
                        : x.storage == Storage::packed ? detail::Storage::packed
                                                       : detail::Storage::full,
             .structure = x.triangular  ? Structure::triangular
                          : x.hermitian ? Structure::hermitian
                          : x.half      ? Structure::symmetric
                                        : Structure::general,
             .uplo = x.upper ? Uplo::upper : Uplo::lower,
             .diag = x.unit ? Diag::unit : Diag::stored,
             .transposed = x.transposed,
             .conjugated = x.conjugated && x.parts == 2}};
  }
  template <class Element>
  Element* address(int which) const {
    return reinterpret_cast<Element*>(memory + c.operands[which].start);
  }
  Vector<T> vector(int which) const {
    return ridge::vector(address<T>(which), c.operands[which].rows, c.operands[which].stride);
  }
  Matrix<T> matrix(int which) const { return view<Matrix<T>>(which); }
  Symmetric<T> symmetric(int which) const { return view<Symmetric<T>>(which); }
  Triangular<T> triangular() const { return view<Triangular<T>>(0); }

  const Case& c;
  char* memory;
};

template <class T>
GpuCall blas_call(const Case& c, const Context& on) {
  const auto is = [&](std::string_view endings) {
    return std::ranges::any_of(split(endings), [&](auto& end) { return c.name.ends_with(end); });
  };
  const auto number = [](Number z) {
    if constexpr (std::floating_point<T>) return static_cast<T>(z.real());
    if constexpr (!std::floating_point<T>) return T(z);
  };
  const T alpha = number(c.alpha), beta = number(c.beta);
  const Real<T> cosine = std::real(alpha), sine = std::real(beta);
#define CALL(endings, ...)                          \
  if (is(endings)) {                                \
    return [=, &c, &on](char* memory) {             \
      [[maybe_unused]] const Views<T> v{c, memory}; \
      __VA_ARGS__;                                  \
    };                                              \
  }
  CALL("copy", copy(on, v.vector(0), v.vector(2)))
  CALL("swap", swap(on, v.vector(0), v.vector(2)))
  CALL("csscal zdscal", scal_real(on, cosine, v.vector(2)))
  CALL("scal", scal(on, alpha, v.vector(2)))
  CALL("axpy", axpy(on, alpha, v.vector(0), v.vector(2)))
  CALL("axpby", axpby(on, alpha, v.vector(0), beta, v.vector(2)))
  CALL("rot", rot(on, v.vector(0), v.vector(2), cosine, sine))
  if constexpr (std::floating_point<T>) {
    CALL("rotm", rotm(on, v.vector(0), v.vector(2), std::array{T{-1}, cosine, -sine, sine, cosine}))
  }
  if (is("dsdot")) throw std::runtime_error("is not timed on a GPU");
  CALL("dot dotu", dot(on, v.vector(0), v.vector(1), v.template address<T>(2)))
  CALL("dotc", dot(on, conjugated(v.vector(0)), v.vector(1), v.template address<T>(2)))
  CALL("nrm2", nrm2(on, v.vector(0), v.template address<Real<T>>(2)))
  CALL("asum", asum(on, v.vector(0), v.template address<Real<T>>(2)))
  CALL("amax", iamax(on, v.vector(0), v.template address<Index>(2)))
  CALL("amin", iamin(on, v.vector(0), v.template address<Index>(2)))

  CALL("gemv", gemv(on, alpha, v.matrix(0), v.vector(1), beta, v.vector(2)))
  CALL("gbmv", gemv(on, alpha, v.template view<Banded<T>>(0), v.vector(1), beta, v.vector(2)))
  CALL("trmv tpmv tbmv", trmv(on, v.triangular(), v.vector(2)))
  CALL("mv", symv(on, alpha, v.symmetric(0), v.vector(1), beta, v.vector(2)))
  CALL("sv", trsv(on, v.triangular(), v.vector(2)))
  CALL("ger geru", ger(on, alpha, v.vector(0), v.vector(1), v.matrix(2)))
  CALL("gerc", ger(on, alpha, v.vector(0), conjugated(v.vector(1)), v.matrix(2)))
  CALL("syr her pr", syr(on, alpha, v.vector(0), v.symmetric(2)))
  CALL("r2", syr2(on, alpha, v.vector(0), v.vector(1), v.symmetric(2)))

  CALL("gemm", gemm(on, alpha, v.matrix(0), v.matrix(1), beta, v.matrix(2)))
  CALL("gemmt gemmtr", gemmt(on, alpha, v.matrix(0), v.matrix(1), beta, v.symmetric(2)))
  CALL("symm hemm", symm(on, Side::left, alpha, v.symmetric(0), v.matrix(1), beta, v.matrix(2)))
  CALL("rk", syrk(on, alpha, v.matrix(0), beta, v.symmetric(2)))
  CALL("r2k", syr2k(on, alpha, v.matrix(0), v.matrix(1), beta, v.symmetric(2)))
  CALL("trmm", trmm(on, Side::left, alpha, v.triangular(), v.matrix(2)))
  CALL("trsm", trsm(on, Side::left, alpha, v.triangular(), v.matrix(2)))
#undef CALL
  throw std::runtime_error("is not timed on a GPU");
}

template <class Void>
detail::Encoded<Void> encoded(const Operand& x, char* memory) {
  void* data = memory + x.start;
  if (x.part_bytes == 2) {
    return detail::Encoded<Void>(col_major(static_cast<BFloat16*>(data), x.rows, x.cols, x.stride));
  }
  return detail::Encoded<Void>(col_major(static_cast<float*>(data), x.rows, x.cols, x.stride));
}

}  // namespace

GpuCall our_call(const Case& c, const Context& context) {
  if (c.is_add()) {
    return [&](char* memory) {
      detail::add<float>(context, c.alpha.real(), encoded<const void>(c.operands[0], memory),
                         c.beta.real(), encoded<const void>(c.operands[1], memory),
                         encoded<void>(c.operands[2], memory), Overflow::infinity);
    };
  }
  if (c.operands[c.operands[0].storage == Storage::absent ? 2 : 0].parts == 1) {
    return c.is_double ? blas_call<double>(c, context) : blas_call<float>(c, context);
  }
  return c.is_double ? blas_call<std::complex<double>>(c, context)
                     : blas_call<std::complex<float>>(c, context);
}

}  // namespace ridge::cli
