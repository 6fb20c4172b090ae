// Operations that take matrices one element at a time.
#pragma once

#include <ridge/context.h>
#include <ridge/views.h>

namespace ridge {
namespace detail {

// The type that arithmetic on stored T is done in.
template <class T>
using Wide = std::conditional_t<std::same_as<std::remove_const_t<T>, BFloat16>, float,
                                std::remove_const_t<T>>;

// A matrix whose encoding is data, so that combinations of types share their code.
template <class Void>
struct Encoded {
  template <class T>
  constexpr explicit Encoded(const Matrix<T>& a)
      : data(a.data()), form(Access::form(a)), encoding(kEncodingOf<std::remove_const_t<T>>) {}

  Void* data;
  Form form;
  Encoding encoding;
};

template <class T, class = detail::IfScalar<T>>
RIDGE_API void add(const Context& ctx, const Factor<T>& alpha, const Encoded<const void>& r,
                   const Factor<T>& beta, const Encoded<const void>& c, const Encoded<void>& d,
                   Overflow overflow);

}  // namespace detail

/// D = alpha R + beta C; for real types, exactly fma(alpha, R, beta C), then rounded to D's type.
/// All three have one Scalar type, or each is float or BFloat16. Each has its own layout, so this
/// also transposes. D may be R or C. An operand whose factor is zero is not read.
template <class R, class C, class D>
requires std::same_as<detail::Wide<R>, detail::Wide<D>> &&
    std::same_as<detail::Wide<C>, detail::Wide<D>>
void add(const Context& ctx, const Factor<detail::Wide<D>>& alpha, const Matrix<R>& r,
         const Factor<detail::Wide<D>>& beta, const Matrix<C>& c, const Matrix<D>& d,
         Overflow overflow = Overflow::infinity) {
  static_assert(!std::is_const_v<D>, "add writes to d");
  detail::add(ctx, alpha, detail::Encoded<const void>(r), beta, detail::Encoded<const void>(c),
              detail::Encoded<void>(d), overflow);
}

/// D = alpha R.
template <class R, class D>
void add(const Context& ctx, const Factor<detail::Wide<D>>& alpha, const Matrix<R>& r,
         const Matrix<D>& d, Overflow overflow = Overflow::infinity) {
  add(ctx, alpha, r, 0, d, d, overflow);
}

/// C = diag(x) A (left) or A diag(x) (right). C may be A.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void dgmm(const Context& ctx, Side side, const detail::In<Vector<const T>>& x,
                    const detail::In<Matrix<const T>>& a, const Matrix<T>& c);

/// Copies the triangle `uplo` from full to packed storage (LAPACK's trttp).
template <class T, class = detail::IfScalar<T>>
RIDGE_API void copy(const Context& ctx, Uplo uplo, const detail::In<Matrix<const T>>& from,
                    const Packed<T>& to);

/// Copies the triangle `uplo` from packed to full storage, and leaves the other (LAPACK's tpttr).
template <class T, class = detail::IfScalar<T>>
RIDGE_API void copy(const Context& ctx, Uplo uplo, const detail::In<Packed<const T>>& from,
                    const Matrix<T>& to);

}  // namespace ridge
