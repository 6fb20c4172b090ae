// Products and conversions of float and the narrow types, in any mixture.
#pragma once

#include <ridge/context.h>
#include <ridge/views.h>

#include <cstddef>
#include <limits>
#include <optional>

namespace ridge {
namespace detail {

// A view or a batch of them, with its type as data. A vector is one row, whose ld is its stride.
struct Erased {
  enum class Count : std::uint8_t { absent, single, strided, pointers };

  const void* data = nullptr;  // Or the array of pointers.
  Form form = {};
  Index count = 1;
  Index stride = 0;
  Encoding encoding = Encoding::wide;
  Count kind = Count::absent;
  bool is_vector = false;
};

template <class T>
concept Erasable = std::same_as<const T, const float> ||
    (kEncodingOf<std::remove_const_t<T>> != Encoding::wide);

template <Erasable T, Kind kKind>
requires(kKind == Kind::matrix || kKind == Kind::tiled) constexpr Erased
    erase(const View<T, kKind>& a) {
  return {
      a.data(), Access::form(a), 1, 0, kEncodingOf<std::remove_const_t<T>>, Erased::Count::single};
}
template <Erasable T>
constexpr Erased erase(const Vector<T>& x) {
  Erased row = erase(col_major(x.data(), 1, x.size(), x.stride()));
  row.is_vector = true;
  return row;
}
template <class Member>
constexpr auto erase(const Batch<Member>& all) -> decltype(erase(all.first())) {
  Erased erased = erase(all.first());
  if (!all.is_strided()) erased.data = all.pointers();
  erased.count = all.count();
  erased.stride = all.stride();
  erased.kind = all.is_strided() ? Erased::Count::strided : Erased::Count::pointers;
  return erased;
}

template <class Argument>
inline constexpr bool kWritable =
    !std::is_const_v<std::remove_pointer_t<decltype(std::declval<Argument>().data())>>;
template <class Member>
inline constexpr bool kWritable<Batch<Member>> = kWritable<Member>;

// A matrix, with all that gives its elements their values.
struct Valued {
  Erased elements;
  Erased scales = {};
  Erased zero_points = {};
  Index group = 0;
  bool is_quantized = false;
  bool is_prepacked = false;
};

template <bool kWritten>
struct AnyMatrix : Valued {
  constexpr AnyMatrix() = default;
  template <class Argument>
  requires requires(Argument a) {
    detail::erase(a);
  } &&(!kWritten || kWritable<Argument>)constexpr AnyMatrix(const Argument& a)
      : Valued{detail::erase(a)} {
  }
  template <bool kOther>
  requires(kOther && !kWritten) constexpr AnyMatrix(const AnyMatrix<kOther>& a) : Valued(a) {}
};

}  // namespace detail

/// What these convert from: a Matrix, a Tiled, a Vector (as one row) or a Batch of them, of float,
/// a narrow type or an integer type. One made from nothing is absent.
using MatrixIn = detail::AnyMatrix<false>;
using MatrixOut = detail::AnyMatrix<true>;

/// An MX matrix: 32 consecutive Float8E4M3, Float8E5M2 or Float4x2 elements share a Float8E8M0
/// scale. `scales` has the shape of `elements`, with the size along which the blocks run divided by
/// 32 and rounded up. The result is a MatrixOut if both can be written, and otherwise a MatrixIn.
template <class Elements, class Scales>
constexpr auto block_scaled(const Elements& elements, const Scales& scales) {
  detail::AnyMatrix<detail::kWritable<Elements> && detail::kWritable<Scales>> both(elements);
  both.scales = detail::erase(scales);
  return both;
}

/// Weights for integer arithmetic, on the CPU. Element (p, j) is (code - zero point) scale, where
/// those two are at (p / group, j). `group` is a multiple of 32, or at least the number of rows.
/// Codes are int8_t, uint8_t, Int4x2, UInt4x2 or Float4x2, and zero points any of the first four.
template <class Codes, class Scales, class... ZeroPoints>
requires(sizeof...(ZeroPoints) <= 1) constexpr auto quantized(const Codes& codes,
                                                              const Scales& scales, Index group,
                                                              const ZeroPoints&... zero_points) {
  detail::AnyMatrix<(detail::kWritable<Codes> &&
                     detail::kWritable<Scales>)&&(... && detail::kWritable<ZeroPoints>)>
      all(codes);
  all.scales = detail::erase(scales);
  ((all.zero_points = detail::erase(zero_points)), ...);
  all.group = group;
  all.is_quantized = true;
  return all;
}

enum class Ggml : std::uint8_t { q4_0, q8_0, mxfp4 };

/// A tensor of ggml's with n rows of k weights, as a quantized k x n matrix. k is a multiple of 32.
constexpr MatrixIn ggml_blocks(Ggml type, const void* blocks, Index k, Index n) {
  using enum detail::Encoding;
  MatrixIn all;
  const Index with_scale = type == Ggml::q4_0 ? 36 : 34;  // A block's size, in codes.
  all.elements = {.data = blocks,
                  .form = {k, n, k / 32 * with_scale, 1, 0, detail::Storage::ggml},
                  .encoding = type == Ggml::q4_0   ? int4
                              : type == Ggml::q8_0 ? int8
                                                   : e2m1,
                  .kind = detail::Erased::Count::single};
  all.group = 32;
  all.is_quantized = true;
  return all;
}

enum class Activation : std::uint8_t {
  none,
  relu,       ///< max(z, 0).
  gelu_tanh,  ///< z (1 + tanh(sqrt(2 / pi) (z + 0.044715 z^3))) / 2.
  gelu_erf,   ///< z (1 + erf(z / sqrt(2))) / 2.
  sigmoid,    ///< 1 / (1 + exp(-z)).
  swish,      ///< z sigmoid(swish_slope z).
  clamp,      ///< min(max(z, clamp_min), clamp_max).
};

/// In float: Z = (alpha a_scale b_scale) A B + (beta c_scale) C + bias; Y = activation(Z);
/// D = d_scale Y, rounded once.
struct MatmulOptions {
  Factor<float> alpha = 1;
  /// Unless it is set, 1 if there is a C.
  std::optional<Factor<float>> beta = {};
  /// May be D.
  MatrixIn c = {};
  /// One row, such as a Vector, or one column.
  MatrixIn bias = {};
  Activation activation = Activation::none;
  float swish_slope = 1;
  float clamp_min = -std::numeric_limits<float>::infinity();
  float clamp_max = std::numeric_limits<float>::infinity();
  /// Of D and pre_activation, if they are narrow.
  Overflow overflow = Overflow::infinity;
  /// Receives z_scale Z.
  MatrixOut pre_activation = {};
  /// The backward pass: Y = Z activation'(z_scale gradient_at), element by element.
  MatrixIn gradient_at = {};
  /// One row, which receives the sums of Y's columns; or one column, for those of its rows.
  MatrixOut bias_gradient = {};
  /// Receive the sums along k of a_scale A (m of them) and of b_scale B (n), as a row or a column.
  MatrixOut a_sums = {};
  MatrixOut b_sums = {};
  Factor<float> a_scale = 1;
  Factor<float> b_scale = 1;
  Factor<float> c_scale = 1;
  Factor<float> d_scale = 1;
  Factor<float> z_scale = 1;
  /// In the device's memory. Receives the largest |Y| of the whole batch; NaN if any is.
  float* amax = nullptr;
};

enum class Rounding : std::uint8_t {
  once,
  through_bfloat16,  ///< Twice, as some accelerators reach FP4.
  overflow_first,    ///< All beyond the largest finite value overflows, however near to it.
};

/// to = alpha from + beta addend: as fma(alpha, from, beta addend) in float, or exactly, and then
/// clamped, for integers.
struct ConvertOptions {
  Overflow overflow = Overflow::infinity;  ///< Of a narrow type.
  Rounding rounding = Rounding::once;
  double alpha = 1;
  std::optional<double> beta = {};  ///< Unless it is set, 1 if there is an addend.
  MatrixIn addend = {};
};

/// D = A B, or what the options make of it. A and B are each float, 16-bit, 8-bit, or MX with
/// blocks along k. If B is quantized or of integers, A is int8_t, or is rounded to that in blocks
/// of 32; with no scales, their exact sums can go to a D of int32_t.
/// If D is a Batch, so is every other output but amax; an input that is not one
/// serves every member. What a factor of zero multiplies is not read.
RIDGE_API void matmul(const Context& ctx, const MatrixIn& a, const MatrixIn& b, const MatrixOut& d,
                      const MatmulOptions& options = {});

/// Changes type and layout, between floating types or between integer ones. If `to` is
/// block_scaled, its scales are chosen as in the OCP MX specification and its elements saturate.
/// If it is quantized, its scales and zero points are searched for.
RIDGE_API void convert(const Context& ctx, const MatrixIn& from, const MatrixOut& to,
                       const ConvertOptions& options = {});

/// How many bytes prepack needs.
RIDGE_API Index prepacked_bytes(const Context& ctx, const MatrixIn& b);

/// Copies matmul's B, in its own type, to the layout that the device reads fastest, and returns the
/// copy to use in its place. That layout is private, and good for this process only. On the CPU,
/// the bits of a row of D then do not depend on the other rows of A, or on how many there are.
RIDGE_API MatrixIn prepack(const Context& ctx, const MatrixIn& b, void* memory, Index bytes);

}  // namespace ridge
