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
// These are not templates, whose instances would be as hidden as their element types.
RIDGE_API float reduce_halves(const Context& ctx, const Vector<const Float16>& x,
                              const Vector<const Float16>* y, float* result, bool stores);
RIDGE_API float reduce_halves(const Context& ctx, const Vector<const BFloat16>& x,
                              const Vector<const BFloat16>* y, float* result, bool stores);

}  // namespace detail

RIDGE_API void scal(const Context& ctx, const Factor<float>& alpha, const Vector<Float16>& x);
RIDGE_API void scal(const Context& ctx, const Factor<float>& alpha, const Vector<BFloat16>& x);

RIDGE_API void axpy(const Context& ctx, const Factor<float>& alpha, const Vector<const Float16>& x,
                    const Vector<Float16>& y);
RIDGE_API void axpy(const Context& ctx, const Factor<float>& alpha, const Vector<const BFloat16>& x,
                    const Vector<BFloat16>& y);

RIDGE_API void rot(const Context& ctx, const Vector<Float16>& x, const Vector<Float16>& y,
                   const Factor<float>& c, const Factor<float>& s);
RIDGE_API void rot(const Context& ctx, const Vector<BFloat16>& x, const Vector<BFloat16>& y,
                   const Factor<float>& c, const Factor<float>& s);

template <detail::HalfScalar T>
float dot(const Context& ctx, const Vector<T>& x, const detail::In<Vector<const T>>& y) {
  return detail::reduce_halves(ctx, x, &y, nullptr, false);
}
template <detail::HalfScalar T>
void dot(const Context& ctx, const Vector<T>& x, const detail::In<Vector<const T>>& y,
         float* result) {
  detail::reduce_halves(ctx, x, &y, result, true);
}

template <detail::HalfScalar T>
float nrm2(const Context& ctx, const Vector<T>& x) {
  return detail::reduce_halves(ctx, x, nullptr, nullptr, false);
}
template <detail::HalfScalar T>
void nrm2(const Context& ctx, const Vector<T>& x, float* result) {
  detail::reduce_halves(ctx, x, nullptr, result, true);
}

}  // namespace ridge
