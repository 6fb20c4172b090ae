#include "support/call.h"

#include <ridge/ridge.h>

#include "support/device.h"

namespace ridge::test {
namespace {

const Case* current = nullptr;

// Makes an operand's view with the public functions alone, so that they are tested too.
template <class T>
class Operand {
 public:
  Operand(const Call& call, std::size_t index)
      : layout_(call.layouts[std::min(index, call.layouts.size() - 1)]),
        data_(reinterpret_cast<T*>(call.data[std::min(index, call.data.size() - 1)])) {}

  Vector<T> vector() const { return ridge::vector(data_, layout_.rows, layout_.step); }

  Matrix<T> matrix() const {
    if (layout_.transposed && !layout_.transposes_last) {
      return row_major(data_, layout_.rows, layout_.cols, layout_.step);
    }
    return oriented(col_major(data_, stored_.rows, stored_.cols, stored_.step));
  }

  Banded<T> band() const {
    return oriented(
        banded(data_, stored_.rows, stored_.cols, stored_.below, stored_.above, stored_.step));
  }

  Packed<T> packed() const { return oriented(ridge::packed(data_, layout_.rows)); }

  Symmetric<T> symmetric() const {
    return structured([&](const auto& a, Uplo uplo) {
      return layout_.structure == Structure::hermitian ? hermitian(a, uplo)
                                                       : ridge::symmetric(a, uplo);
    });
  }

  Triangular<T> triangular() const {
    return structured(
        [&](const auto& a, Uplo uplo) { return ridge::triangular(a, uplo, layout_.diag); });
  }

  // One of the views above, as an input.
  template <class View>
  auto in(View (Operand::*make)() const) const {
    const View view = (this->*make)();
    using Input = decltype(conjugated(view));
    return layout_.conjugated ? conjugated(view) : Input(view);
  }

 private:
  template <class View>
  View oriented(const View& view) const {
    return layout_.transposed ? transposed(view) : view;
  }

  template <class Give>
  auto structured(Give give) const {
    const auto finish = [&](const auto& by_columns) {
      return layout_.transposes_last ? oriented(give(by_columns, stored_.uplo))
                                     : give(oriented(by_columns), layout_.uplo);
    };
    if (layout_.storage == Storage::packed) return finish(ridge::packed(data_, stored_.rows));
    if (layout_.storage == Storage::band) {
      return finish(banded(data_, stored_.rows, layout_.below, stored_.step));
    }
    return finish(col_major(data_, stored_.rows, stored_.cols, stored_.step));
  }

  Layout layout_;
  Layout stored_ = layout_.untransposed();
  T* data_;
};

template <class T>
Factor<T> factor(const Call& call, int which) {
  if (call.factors_on_device) {
    const std::byte* const address = call.factor_addresses[which];
    if (call.has_real_type(which)) return on_device(reinterpret_cast<const Real<T>*>(address));
    return on_device(reinterpret_cast<const T*>(address));
  }
  const Number value = which == 0 ? call.alpha : call.beta;
  if constexpr (std::floating_point<T>) {
    return value.real();
  } else {
    return value;
  }
}

// Five numbers' worth of the device's memory, which is never freed since CUDA may exit first.
template <class T>
T* spare() {
  static const auto* const memory = new auto(allocate(5 * sizeof(double)));
  return reinterpret_cast<T*>(memory->get());
}

// reduce() returns a result, and reduce(address) stores it in the device's memory.
template <class Reduce>
void give(const Call& call, const Reduce& reduce) {
  using Result = decltype(reduce());
  Result result{};
  if (call.factors_on_device) {
    std::memset(static_cast<void*>(&result), 0x7F, sizeof(Result));
    copy_bytes(spare<Result>(), &result, sizeof(Result));
    reduce(spare<Result>());
    copy_bytes(&result, spare<Result>(), sizeof(Result));
  } else {
    result = reduce();
  }
  const Type type = call.layouts.back().type;
  std::array<std::byte, sizeof(Number)> bytes{};
  store(type, bytes.data(), Number(std::real(result), std::imag(result)));
  copy_bytes(call.data.back(), bytes.data(), size_of(type));
}

template <class R, class C, class D>
void invoke_add(const Context& ctx, const Call& call) {
  using Wide = std::conditional_t<std::same_as<D, BFloat16>, float, D>;
  const auto r = Operand<R>(call, 0).in(&Operand<R>::matrix);
  const auto c = Operand<C>(call, 1).in(&Operand<C>::matrix);
  const auto d = Operand<D>(call, 2).matrix();
  add(ctx, factor<Wide>(call, 0), r, factor<Wide>(call, 1), c, d, call.overflow);
}

// Turns the types of r, c and d into template arguments, one at a time.
template <class... Known>
void invoke_mixed_add(const Context& ctx, const Call& call) {
  if constexpr (sizeof...(Known) == 3) {
    invoke_add<Known...>(ctx, call);
  } else if (call.layouts[sizeof...(Known)].type == Type::bf16) {
    invoke_mixed_add<Known..., BFloat16>(ctx, call);
  } else {
    invoke_mixed_add<Known..., float>(ctx, call);
  }
}

template <class T>
void invoke_as(const Context& ctx, const Call& call) {
  constexpr auto kVector = &Operand<T>::vector;
  constexpr auto kMatrix = &Operand<T>::matrix;
  constexpr auto kSymmetric = &Operand<T>::symmetric;
  constexpr auto kTriangular = &Operand<T>::triangular;
  const Operand<T> first(call, 0);
  const Operand<T> second(call, 1);
  const Operand<T> out(call, 2);
  const Factor<T> alpha = factor<T>(call, 0);
  const Factor<T> beta = factor<T>(call, 1);
  const Factor<Real<T>> real_alpha = factor<Real<T>>(call, 0);
  const Factor<Real<T>> real_beta = factor<Real<T>>(call, 1);
  const Side side = call.side;

  // clang-format off
  switch (call.routine->op) {
    case Op::copy: return copy(ctx, first.in(kVector), out.vector());
    case Op::swap: return swap(ctx, first.vector(), out.vector());
    case Op::scal: return scal(ctx, alpha, out.vector());
    case Op::scal_real: return scal_real(ctx, real_alpha, out.vector());
    case Op::axpy: return axpy(ctx, alpha, first.in(kVector), out.vector());
    case Op::axpby: return axpby(ctx, alpha, first.in(kVector), beta, out.vector());
    case Op::rot: return rot(ctx, first.vector(), out.vector(), real_alpha, real_beta);
    case Op::rotm:
      if constexpr (std::floating_point<T>) {
        std::array<T, 5> param;
        std::copy(call.param.begin(), call.param.end(), param.begin());
        if (!call.factors_on_device) return rotm(ctx, first.vector(), out.vector(), param);
        copy_bytes(spare<T>(), param.data(), sizeof(param));
        rotm(ctx, first.vector(), out.vector(), spare<T>());
      }
      return;
    case Op::dot: return give(call, [&](auto... to) { return dot(ctx, first.in(kVector), second.in(kVector), to...); });
    case Op::dsdot:
      if constexpr (std::same_as<T, float>) {
        give(call, [&](auto... to) { return dsdot(ctx, first.in(kVector), second.in(kVector), to...); });
      }
      return;
    case Op::nrm2: return give(call, [&](auto... to) { return nrm2(ctx, first.in(kVector), to...); });
    case Op::asum: return give(call, [&](auto... to) { return asum(ctx, first.in(kVector), to...); });
    case Op::iamax: return give(call, [&](auto... to) { return iamax(ctx, first.in(kVector), to...); });
    case Op::iamin: return give(call, [&](auto... to) { return iamin(ctx, first.in(kVector), to...); });

    case Op::gemv:
      if (call.layouts[0].storage == Storage::band) {
        return gemv(ctx, alpha, first.in(&Operand<T>::band), second.in(kVector), beta, out.vector());
      }
      return gemv(ctx, alpha, first.in(kMatrix), second.in(kVector), beta, out.vector());
    case Op::symv: return symv(ctx, alpha, first.in(kSymmetric), second.in(kVector), beta, out.vector());
    case Op::trmv: return trmv(ctx, first.in(kTriangular), out.vector());
    case Op::trsv: return trsv(ctx, first.in(kTriangular), out.vector());
    case Op::ger: return ger(ctx, alpha, first.in(kVector), second.in(kVector), out.matrix());
    case Op::syr: return syr(ctx, alpha, first.in(kVector), out.symmetric());
    case Op::syr2: return syr2(ctx, alpha, first.in(kVector), second.in(kVector), out.symmetric());

    case Op::gemm: return gemm(ctx, alpha, first.in(kMatrix), second.in(kMatrix), beta, out.matrix());
    case Op::gemmt: return gemmt(ctx, alpha, first.in(kMatrix), second.in(kMatrix), beta, out.symmetric());
    case Op::symm: return symm(ctx, side, alpha, first.in(kSymmetric), second.in(kMatrix), beta, out.matrix());
    case Op::syrk: return syrk(ctx, alpha, first.in(kMatrix), beta, out.symmetric());
    case Op::syr2k: return syr2k(ctx, alpha, first.in(kMatrix), second.in(kMatrix), beta, out.symmetric());
    case Op::trmm: return trmm(ctx, side, alpha, first.in(kTriangular), out.matrix());
    case Op::trsm: return trsm(ctx, side, alpha, first.in(kTriangular), out.matrix());

    case Op::add: return invoke_add<T, T, T>(ctx, call);
    case Op::add_mixed: return invoke_mixed_add(ctx, call);
    case Op::dgmm: return dgmm(ctx, side, first.in(kVector), second.in(kMatrix), out.matrix());
    case Op::pack: return copy(ctx, call.layouts[0].uplo, first.in(kMatrix), out.packed());
    case Op::unpack: return copy(ctx, call.layouts[0].uplo, first.in(&Operand<T>::packed), out.matrix());
  }
  // clang-format on
}

}  // namespace

void invoke(const Context& context, const Call& call) {
  struct Note {
    explicit Note(const Case& c) { current = &c; }
    ~Note() { current = nullptr; }
  } const note(call);
  constexpr std::array kByType{invoke_as<float>, invoke_as<double>, invoke_as<std::complex<float>>,
                               invoke_as<std::complex<double>>};
  kByType[static_cast<int>(call.type)](context, call);
}

const Case* current_call() { return current; }

}  // namespace ridge::test
