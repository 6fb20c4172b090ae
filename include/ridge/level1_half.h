// Level 1 on Float16 and BFloat16, with the contracts of level1.h. Arithmetic is done in float or
// better, and an element is rounded once, to nearest even, when it is stored.
#pragma once

#include <ridge/context.h>
#include <ridge/views.h>

namespace ridge {
namespace detail {

template <class T>
concept HalfScalar = std::same_as<const T, const Float16> || std::same_as<const T, const BFloat16>;

// The dot product, or x's norm if y is null. `result` is in the device's memory if `stores`.
template <HalfScalar T>
RIDGE_API float reduce_halves(const Context& ctx, const Vector<const T>& x,
                              const Vector<const T>* y, float* result, bool stores);

}  // namespace detail

template <detail::HalfScalar T>
RIDGE_API void scal(const Context& ctx, const Factor<float>& alpha, const Vector<T>& x);

template <detail::HalfScalar T>
RIDGE_API void axpy(const Context& ctx, const Factor<float>& alpha,
                    const detail::In<Vector<const T>>& x, const Vector<T>& y);

template <detail::HalfScalar T>
RIDGE_API void rot(const Context& ctx, const Vector<T>& x, const Vector<T>& y,
                   const Factor<float>& c, const Factor<float>& s);

template <detail::HalfScalar T>
float dot(const Context& ctx, const Vector<T>& x, const detail::In<Vector<const T>>& y) {
  return detail::reduce_halves<std::remove_const_t<T>>(ctx, x, &y, nullptr, false);
}
template <detail::HalfScalar T>
void dot(const Context& ctx, const Vector<T>& x, const detail::In<Vector<const T>>& y,
         float* result) {
  detail::reduce_halves<std::remove_const_t<T>>(ctx, x, &y, result, true);
}

template <detail::HalfScalar T>
float nrm2(const Context& ctx, const Vector<T>& x) {
  return detail::reduce_halves<std::remove_const_t<T>>(ctx, x, nullptr, nullptr, false);
}
template <detail::HalfScalar T>
void nrm2(const Context& ctx, const Vector<T>& x, float* result) {
  detail::reduce_halves<std::remove_const_t<T>>(ctx, x, nullptr, result, true);
}

}  // namespace ridge
