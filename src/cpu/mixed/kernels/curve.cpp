// The activations of mixed::Curve and their gradients, on vectors.
#include "cpu/mixed/kernels.h"
#include "cpu/simd/codes.h"

RIDGE_BEGIN_KERNELS

using mixed::Curve;

constexpr float kLog2E = 1.44269504F;

RIDGE_INLINE Floats all(float value) { return splat<Floats>(value); }
// These three keep a NaN.
RIDGE_INLINE Floats at_least(Floats x, float low) { return greater(all(low), x); }
RIDGE_INLINE Floats at_most(Floats x, float high) { return lesser(all(high), x); }
RIDGE_INLINE Floats clamp(Floats x, float low, float high) {
  return at_most(at_least(x, low), high);
}

// Coefficients from the highest power down.
template <class... Rest>
RIDGE_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = all(highest);
  ((sum = mul_add(sum, x, all(rest))), ...);
  return sum;
}

// A minimax fit of 2^t from -1/2 to 1/2, whose relative error is under 1e-7.
RIDGE_INLINE Floats small_power(Floats t) {
  return polynomial(t, 0.00132647425F, 0.009671518F, 0.0555073376F, 0.24022242F, 0.693146978F,
                    1.0F);
}

// 2^t as two factors, for t from -127, where it is 0, to 128, where it is infinite.
struct Power {
  Floats fraction;
  Floats scale;
};
RIDGE_INLINE Power power_of_two(Floats t) {
  const Rounded whole = nearest_exponent(t);
  return {small_power(whole.remainder), as<Floats>(whole.biased << 23)};
}

RIDGE_INLINE Floats one_plus_power(Floats t) {
#ifdef RIDGE_USE_AVX512
  return extend_power<small_power>(at_least(t, -100)) + 1;
#else
  const Power power = power_of_two(clamp(t, -100, 128));
  return mul_add(power.fraction, power.scale, all(1));
#endif
}
RIDGE_INLINE Floats sigmoid(Floats z) { return 1 / one_plus_power(z * -kLog2E); }

// exp(-x^2 / 2), and the normal distribution's tail beyond x >= 0 divided by that.
RIDGE_INLINE Floats bell(Floats x) {
  const Power power = power_of_two(at_least(x * x * (-kLog2E / 2), -127));
  return power.fraction * power.scale;
}
RIDGE_INLINE Floats tail_over_bell(Floats x) {
  // A minimax fit up to where the bell vanishes, whose relative error is under 1.3e-7.
  const Floats t = 1 / mul_add(x, all(0.3F), all(1));
  return t * polynomial(t, 0.0359835586F, -0.158492798F, 0.208581951F, -0.0557412954F, 0.129654282F,
                        0.0995809447F, 0.120807508F, 0.119625786F);
}

template <Activation kKind>
RIDGE_INLINE Floats value_at(const Curve& curve, Floats z) {
  if constexpr (kKind == Activation::relu) {
    return at_least(z, 0);
  } else if constexpr (kKind == Activation::clamp) {
    return clamp(z, curve.min, curve.max);
  } else if constexpr (kKind == Activation::sigmoid) {
    return sigmoid(z);
  } else if constexpr (kKind == Activation::swish) {
    const Floats share = curve.slope == 0 ? all(0.5) : sigmoid(z * curve.slope);
    return (share == 0 ? Floats{} : z) * share;
  } else if constexpr (kKind == Activation::gelu_tanh) {
    const Floats x = at_least(z, -Curve::kFlat);
    return x / one_plus_power(x * polynomial(x * x, -kLog2E * Curve::kTanhCubic,
                                             -kLog2E * Curve::kTanhLinear));
  } else if constexpr (kKind == Activation::gelu_erf) {
    const Floats x = at_most(absolute(z), Curve::kFlat);
    return mul_add(-x * tail_over_bell(x), bell(x), at_least(z, 0));
  } else {
    return z;
  }
}

// The derivative of z sigmoid(u), given u and z u'.
RIDGE_INLINE Floats gated_slope(Floats inner, Floats rate) {
  return sigmoid(inner) * mul_add(rate, sigmoid(-inner), all(1));
}

template <Activation kKind>
RIDGE_INLINE Floats gradient_at(const Curve& curve, Floats z, Floats incoming) {
  const Floats x = clamp(z, -Curve::kFlat, Curve::kFlat);
  if constexpr (kKind == Activation::relu) {
    return z <= 0 ? Floats{} : incoming;
  } else if constexpr (kKind == Activation::clamp) {
    return z <= curve.min ? Floats{} : z >= curve.max ? Floats{} : incoming;
  } else if constexpr (kKind == Activation::sigmoid) {
    return incoming * (sigmoid(z) * sigmoid(-z));
  } else if constexpr (kKind == Activation::swish) {
    const Floats inner = curve.slope == 0 ? Floats{} : clamp(z * curve.slope, -200, 200);
    return incoming * gated_slope(inner, inner);
  } else if constexpr (kKind == Activation::gelu_tanh) {
    return incoming * gated_slope(x * polynomial(x * x, Curve::kTanhCubic, Curve::kTanhLinear),
                                  x * polynomial(x * x, 3 * Curve::kTanhCubic, Curve::kTanhLinear));
  } else if constexpr (kKind == Activation::gelu_erf) {
    // The slopes at x and -x add up to 1.
    const Floats size = absolute(x);
    const Floats left = bell(size) * mul_add(size, all(-0.39894228F), tail_over_bell(size));
    return incoming * (x < 0 ? left : 1 - left);
  } else {
    return incoming;
  }
}

// Spare lanes must be loaded as zeros: comparing a NaN would raise the invalid flag.
template <class Step>
RIDGE_INLINE void for_each_vector(Index n, const Step& step) {
  Index i = 0;
  for (; i + kWide <= n; i += kWide) step(i, Whole{});
  if (i < n) step(i, first<float>(n - i));
}

template <Activation kKind>
void activate_as(const Curve& shared, float factor, const float* x, const float* addend,
                 Index addend_step, float* out, Index n) {
  const Curve curve = shared;  // A copy that no store can alias.
  for_each_vector(n, [&](Index i, auto mask) RIDGE_LAMBDA {
    const Floats z =
        fused(all(factor), load_or_zero(x + i, mask), load_or_zero(addend + i * addend_step, mask));
    store(out + i, value_at<kKind>(curve, z), mask);
  });
}

template <Activation kKind>
void differentiate_as(const Curve& shared, float factor, const float* z, float* y, Index n) {
  const Curve curve = shared;
  for_each_vector(n, [&](Index i, auto mask) RIDGE_LAMBDA {
    store(y + i,
          gradient_at<kKind>(curve, load_or_zero(z + i, mask) * factor, load_or_zero(y + i, mask)),
          mask);
  });
}

template <class Kinds>
struct ByKind;
template <int... kKind>
struct ByKind<std::integer_sequence<int, kKind...>> {
  static constexpr std::array kActivate = {activate_as<Activation{kKind}>...};
  static constexpr std::array kDifferentiate = {differentiate_as<Activation{kKind}>...};
};
using Each = ByKind<std::make_integer_sequence<int, static_cast<int>(Activation::clamp) + 1>>;

void activate(const Curve& curve, float factor, const float* x, const float* addend,
              Index addend_step, float* out, Index n) {
  Each::kActivate[static_cast<int>(curve.kind)](curve, factor, x, addend, addend_step, out, n);
}

void differentiate(const Curve& curve, float factor, const float* z, float* y, Index n) {
  Each::kDifferentiate[static_cast<int>(curve.kind)](curve, factor, z, y, n);
}

void accumulate(const float* y, float* totals, Index n, bool folds) {
  for_each_vector(n, [&](Index i, auto mask) RIDGE_LAMBDA {
    float* total = folds ? totals : totals + i;
    store(total, load_or_zero(total, mask) + load_or_zero(y + i, mask), mask);
  });
}

template <class>
constexpr CurveKernels kTable = {activate, differentiate, accumulate};

RIDGE_END_KERNELS
RIDGE_EXPORT_KERNELS(float)
