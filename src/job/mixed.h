// What matmul and convert ask of a back end, and what they mean for one element. The arguments have
// been checked, and only a depth may be zero.
#pragma once

#include <ridge/matmul.h>

#include <cmath>

#include "job/grid.h"

namespace ridge::mixed {

/// An activation with its parameters. NaN gives NaN, and nothing else does.
struct Curve {
  static constexpr float kTanhLinear = 1.5957691216F;  // 2 sqrt(2 / pi).
  static constexpr float kTanhCubic = 0.0713548163F;   // 0.044715 times that.
  /// Beyond this, what multiplies z in a GELU or its gradient is exactly 0 or 1.
  static constexpr float kFlat = 20;

  Activation kind = Activation::none;
  float slope = 1;
  float min = 0;
  float max = 0;

  static RIDGE_ANYWHERE float sigmoid(float z) { return 1 / (1 + std::exp(-z)); }
  static constexpr float clamp(float z, float low, float high) {
    return z < low ? low : z > high ? high : z;
  }

  RIDGE_ANYWHERE float operator()(float z) const {
    // GELU and swish are z times a share. The tanh form is written with a sigmoid, because 1 + tanh
    // would cancel in the tail.
    float share = 0;
    switch (kind) {
      case Activation::none:
        return z;
      case Activation::relu:
        return z < 0 ? 0 : z;
      case Activation::clamp:
        return clamp(z, min, max);
      case Activation::sigmoid:
        return sigmoid(z);
      case Activation::swish:
        share = sigmoid(slope == 0 ? 0 : slope * z);
        break;
      case Activation::gelu_tanh:
        share = sigmoid(z * std::fma(kTanhCubic * z, z, kTanhLinear));
        break;
      case Activation::gelu_erf:
        share = std::erfc(z * -0.70710678F) / 2;
    }
    return share == 0 ? 0 : z * share;
  }

  /// `incoming` times the derivative at z. Where ReLU or clamp is flat, it is 0 whatever comes in.
  RIDGE_ANYWHERE float gradient(float z, float incoming) const {
    const float near = clamp(z, -kFlat, kFlat);
    float inner = 0;  // u, and z u', for z sigmoid(u).
    float rate = 0;
    switch (kind) {
      case Activation::none:
        return incoming;
      case Activation::relu:
        return z <= 0 ? 0 : incoming;
      case Activation::clamp:
        return z <= min || z >= max ? 0 : incoming;
      case Activation::sigmoid:
        return incoming * (sigmoid(z) * sigmoid(-z));
      case Activation::gelu_erf:
        return incoming * std::fma(near * 0.39894228F, std::exp(near * near / -2),
                                   std::erfc(near * -0.70710678F) / 2);
      case Activation::swish:
        inner = rate = slope == 0 ? 0 : clamp(slope * z, -200, 200);
        break;
      case Activation::gelu_tanh:
        inner = near * std::fma(kTanhCubic * near, near, kTanhLinear);
        rate = near * std::fma(3 * kTanhCubic * near, near, kTanhLinear);
    }
    return incoming * (sigmoid(inner) * std::fma(rate, sigmoid(-inner), 1.0F));
  }
};

/// The factors of a Matmul, once those in the device's memory have been read.
struct Factors {
  float product;  ///< If 0, A and B are not read.
  float c;        ///< If 0, C is not read.
  float d;
  float z;
};

/// `count` products of m x k and k x n, as MatmulOptions describes them. The bias and its gradient
/// are m x n too, with a step of 0. Any blocks run along k.
struct Matmul {
  Index count = 1;
  Index m = 0;
  Index n = 0;
  Index k = 0;
  Scaled a;
  Scaled b;
  Grid c;
  Grid d;
  Grid bias;
  Grid pre_activation;
  Grid gradient_at;
  Grid bias_gradient;
  bool sums_columns = false;  ///< Whether bias_gradient is a row.
  bool saturate = false;
  Curve activation;
  Factor<float> alpha = 1;
  Factor<float> beta = 0;
  Factor<float> a_scale = 1;
  Factor<float> b_scale = 1;
  Factor<float> c_scale = 1;
  Factor<float> d_scale = 1;
  Factor<float> z_scale = 1;
  float* amax = nullptr;
  /// For a GPU: take the workspace that this needs, or throw, and compute nothing.
  bool only_reserves = false;

  /// Only on the device.
  template <class Memory = Direct>
  RIDGE_ANYWHERE Factors factors() const {
    const auto read = [](const Factor<float>& x) {
      return x.is_on_device() ? Memory::read(static_cast<const float*>(x.address())) : x.value();
    };
    return {k == 0 || read(alpha) == 0 ? 0 : read(alpha) * read(a_scale) * read(b_scale),
            !c.is_present || read(beta) == 0 ? 0 : read(beta) * read(c_scale), read(d_scale),
            read(z_scale)};
  }

  /// The same problem as D^T = B^T A^T.
  constexpr Matmul transposed() const {
    Matmul t = *this;
    t.m = n;
    t.n = m;
    t.a = b.transposed();
    t.b = a.transposed();
    t.c = c.transposed();
    t.d = d.transposed();
    t.bias = bias.transposed();
    t.pre_activation = pre_activation.transposed();
    t.gradient_at = gradient_at.transposed();
    t.bias_gradient = bias_gradient.transposed();
    t.sums_columns = !sums_columns;
    return t;
  }
};

/// to = alpha from + beta addend, `count` times. An input whose factor is 0 is absent. Elements of
/// `to` that share a byte with padding leave the padding as it is.
struct Conversion {
  Index count = 1;
  Index rows = 0;
  Index cols = 0;
  Scaled from;
  Scaled addend;
  Scaled to;
  double alpha = 1;
  double beta = 0;
  bool saturate = false;
  Rounding rounding = Rounding::once;
  /// Whether codes go across as they are, from one encoding to the same.
  bool is_copy = false;

  /// Inputs that are absent are passed as 0.
  RIDGE_ANYWHERE float combine(float x, float y) const {
    const float second = static_cast<float>(beta) * y;
    if (!from.elements.is_present) return second;
    if (!addend.elements.is_present) return static_cast<float>(alpha) * x;
    return std::fma(static_cast<float>(alpha), x, second);
  }

  /// For integers: the code of the clamped result.
  constexpr std::uint32_t combine_exactly(std::int32_t x, std::int32_t y) const {
    const Index most = to.elements.encoding == Encoding::int8 ? 127 : 0x7FFFFFFF;
    // Only (-2^31)^2 twice over would overflow, and one less does not.
    const Index less = static_cast<Index>(alpha) * x - 1 + static_cast<Index>(beta) * y;
    const Index result = less >= most ? most : less < -most - 2 ? -most - 1 : less + 1;
    return static_cast<std::uint32_t>(result) & static_cast<std::uint32_t>(2 * most + 1);
  }

  /// What `rounding` does to a value, after any division by its scale and before code_of.
  constexpr float before_rounding(float value) const {
    const Encoding encoding = to.elements.encoding;
    if (rounding == Rounding::through_bfloat16) return static_cast<float>(BFloat16(value));
    if (rounding == Rounding::once || encoding == Encoding::wide || encoding == Encoding::bit) {
      return value;
    }
    const std::uint32_t bits = detail::bits_of(value);
    const std::uint32_t size = bits & 0x7FFFFFFF;
    const bool beyond = size > detail::bits_of(decode(encoding, format_of(encoding).largest));
    return beyond && size < 0x7F800000 ? detail::float_of((bits - size) | 0x7F800000) : value;
  }
};

/// The e8m0 code that brings a block's largest magnitude, given as bits, into the top binade of
/// its encoding. It is NaN if that magnitude is not finite.
constexpr std::uint32_t block_scale(Encoding encoding, std::uint32_t largest) {
  const detail::Format format = format_of(encoding);
  const std::uint32_t top = (format.largest >> format.mantissa) - format.bias();
  return largest >= 0x7F800000 ? 0xFF : largest >> 23 > top ? (largest >> 23) - top : 0;
}

/// What a block's values are multiplied by before they are rounded.
constexpr float inverse_scale(std::uint32_t scale) {
  return decode(Encoding::e8m0, scale == 0xFF ? 0xFF : 254 - scale);
}

}  // namespace ridge::mixed
