// Operations on vectors. Strides may be negative or zero; an output whose stride is zero is
// updated once for each element, in order.
// A reduction that returns its result waits for the device. One that takes a `result` stores it
// there, in the device's memory, and does not wait.
#pragma once

#include <ridge/context.h>
#include <ridge/views.h>

#include <array>

namespace ridge {

/// y = x.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void copy(const Context& ctx, const detail::In<Vector<const T>>& x, const Vector<T>& y);

/// Exchanges x and y.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void swap(const Context& ctx, const Vector<T>& x, const Vector<T>& y);

/// x = alpha x. It multiplies even by zero, so NaN and infinity give NaN.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void scal(const Context& ctx, const detail::In<Factor<T>>& alpha, const Vector<T>& x);

/// As scal, for a real alpha: the real and imaginary parts are scaled apart.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void scal_real(const Context& ctx, const Factor<Real<T>>& alpha, const Vector<T>& x);

/// y = alpha x + y. x is not read if alpha is zero.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void axpy(const Context& ctx, const detail::In<Factor<T>>& alpha,
                    const detail::In<Vector<const T>>& x, const Vector<T>& y);

/// y = alpha x + beta y. An operand whose factor is zero is not read.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void axpby(const Context& ctx, const detail::In<Factor<T>>& alpha,
                     const detail::In<Vector<const T>>& x, const detail::In<Factor<T>>& beta,
                     const Vector<T>& y);

/// (x, y) = (c x + s y, c y - s x).
template <class T, class = detail::IfScalar<T>>
RIDGE_API void rot(const Context& ctx, const Vector<T>& x, const Vector<T>& y,
                   const Factor<Real<T>>& c, const Factor<Real<T>>& s);

/// (x, y) = (h11 x + h12 y, h21 x + h22 y). `param` is BLAS's: a flag, then h11, h21, h12, h22.
template <class T, class = detail::IfReal<T>>
RIDGE_API void rotm(const Context& ctx, const Vector<T>& x, const Vector<T>& y,
                    const std::array<T, 5>& param);
/// With the five numbers in the device's memory.
template <class T, class = detail::IfReal<T>>
RIDGE_API void rotm(const Context& ctx, const Vector<T>& x, const Vector<T>& y,
                    const detail::In<T>* param);

/// c a + s b = r and c b - conj(s) a = 0.
template <Scalar T>
struct Rotation {
  Real<T> c;
  T s;
  T r;
};

/// The plane rotation that zeroes b, with reference BLAS's signs and no needless overflow.
template <class T, class = detail::IfScalar<T>>
RIDGE_API Rotation<T> rotg(T a, T b);
/// BLAS's form, in the device's memory: a becomes r, and a real b becomes BLAS's z.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void rotg(const Context& ctx, T* a, T* b, Real<T>* c, T* s);

/// The `param` for rotm that zeroes y in (sqrt(d1) x, sqrt(d2) y). Updates d1, d2 and x.
/// Entries that the flag implies are returned as zero.
template <class T, class = detail::IfReal<T>>
RIDGE_API std::array<T, 5> rotmg(T& d1, T& d2, T& x, T y);
/// With all arguments in the device's memory.
template <class T, class = detail::IfReal<T>>
RIDGE_API void rotmg(const Context& ctx, T* d1, T* d2, T* x, const detail::In<T>* y, T* param);

namespace detail {
template <class T, class = detail::IfScalar<T>>
RIDGE_API T dot(const Context& ctx, const Vector<const T>& x, const Vector<const T>& y);
template <class T, class = detail::IfScalar<T>>
RIDGE_API Real<T> nrm2(const Context& ctx, const Vector<const T>& x);
template <class T, class = detail::IfScalar<T>>
RIDGE_API Real<T> asum(const Context& ctx, const Vector<const T>& x);
template <class T, class = detail::IfScalar<T>>
RIDGE_API Index extreme(const Context& ctx, const Vector<const T>& x, bool largest);

/// Into the device's memory. Pass x for y if there is only one vector.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void reduce(const Context& ctx, Measure measure, const Vector<const T>& x,
                      const Vector<const T>& y, void* result);
}  // namespace detail

/// The sum of x[i] y[i]. Pass conjugated(x) for the inner product of complex vectors.
template <class T>
std::remove_const_t<T> dot(const Context& ctx, const Vector<T>& x,
                           const detail::In<Vector<const T>>& y) {
  return detail::dot<std::remove_const_t<T>>(ctx, x, y);
}
template <class T>
void dot(const Context& ctx, const Vector<T>& x, const detail::In<Vector<const T>>& y,
         std::remove_const_t<T>* result) {
  detail::reduce<std::remove_const_t<T>>(ctx, detail::Measure::dot, x, y, result);
}

/// As dot, with every product and sum in double.
RIDGE_API double dsdot(const Context& ctx, const Vector<const float>& x,
                       const Vector<const float>& y);
RIDGE_API void dsdot(const Context& ctx, const Vector<const float>& x, const Vector<const float>& y,
                     double* result);

/// The Euclidean norm. It overflows or underflows only if the result does.
template <class T>
Real<T> nrm2(const Context& ctx, const Vector<T>& x) {
  return detail::nrm2<std::remove_const_t<T>>(ctx, x);
}
template <class T>
void nrm2(const Context& ctx, const Vector<T>& x, Real<T>* result) {
  detail::reduce<std::remove_const_t<T>>(ctx, detail::Measure::norm, x, x, result);
}

/// The sum of |real part| + |imaginary part|.
template <class T>
Real<T> asum(const Context& ctx, const Vector<T>& x) {
  return detail::asum<std::remove_const_t<T>>(ctx, x);
}
template <class T>
void asum(const Context& ctx, const Vector<T>& x, Real<T>* result) {
  detail::reduce<std::remove_const_t<T>>(ctx, detail::Measure::magnitudes, x, x, result);
}

/// The index, from 0, of the first element with the largest |real part| + |imaginary part|, or -1
/// if there are none. As in reference BLAS, a NaN wins in first place and is passed over elsewhere.
template <class T>
Index iamax(const Context& ctx, const Vector<T>& x) {
  return detail::extreme<std::remove_const_t<T>>(ctx, x, true);
}
template <class T>
void iamax(const Context& ctx, const Vector<T>& x, Index* result) {
  detail::reduce<std::remove_const_t<T>>(ctx, detail::Measure::largest, x, x, result);
}

/// As iamax, for the smallest.
template <class T>
Index iamin(const Context& ctx, const Vector<T>& x) {
  return detail::extreme<std::remove_const_t<T>>(ctx, x, false);
}
template <class T>
void iamin(const Context& ctx, const Vector<T>& x, Index* result) {
  detail::reduce<std::remove_const_t<T>>(ctx, detail::Measure::smallest, x, x, result);
}

}  // namespace ridge
