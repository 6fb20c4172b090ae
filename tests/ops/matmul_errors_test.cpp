// What matmul, convert and prepack refuse, and the odd arguments that they do not.
#include <gtest/gtest.h>
#include <ridge/matmul.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <span>

namespace ridge::test {
namespace {

class MatmulArguments : public testing::Test {
 protected:
  void refuses(const std::function<void()>& call, const std::string& message) const {
    try {
      call();
      ADD_FAILURE() << "No error; expected " << message;
    } catch (const Error& error) {
      EXPECT_EQ(std::string(error.what()).substr(0, message.size()), message) << error.what();
    }
    EXPECT_EQ(out, std::vector<float>(out.size(), 7)) << message;
  }
  void refuses(const MatrixIn& x, const MatrixIn& y, const MatrixOut& z,
               const std::string& message) const {
    refuses([&] { matmul(ctx, x, y, z); }, "matmul: " + message);
  }
  void refuses(const MatmulOptions& options, const std::string& message) const {
    refuses([&] { matmul(ctx, a, b, d, options); }, "matmul: " + message);
  }
  void refuses_to_convert(const MatrixIn& from, const MatrixOut& to, const ConvertOptions& options,
                          const std::string& message) const {
    refuses([&] { convert(ctx, from, to, options); }, "convert: " + message);
  }
  template <class T>
  T* input() {
    return reinterpret_cast<T*>(in.data());
  }

  Context ctx;
  std::vector<float> in = std::vector<float>(4096);
  std::vector<float> out = std::vector<float>(4096, 7);
  Matrix<float> a = row_major(in.data(), 2, 40);
  Matrix<float> b = row_major(in.data(), 40, 3);
  Matrix<float> d = row_major(out.data(), 2, 3);
};

TEST_F(MatmulArguments, NamesATypeThatCannotWork) {
  const auto scales = row_major(input<Float8E8M0>(), 2, 3);
  refuses(row_major(input<Int4x2>(), 2, 40), b, d,
          "a has type Int4x2; expected float, BFloat16, Float16, Float8E4M3, Float8E5M2, Float4x2 "
          "or int8_t");
  refuses(a, row_major(input<Float4x2>(), 40, 3), d, "b has type Float4x2 but no scales");
  refuses(a, block_scaled(b, scales), d, "b is block_scaled with type float");
  refuses(a, block_scaled(row_major(input<Float4x2>(), 40, 3), d), d, "b's scales has type float");
  refuses(a, b, row_major(input<Float4x2>(), 2, 3), "d has type Float4x2");
  refuses(a, b, block_scaled(row_major(input<Float8E4M3>(), 2, 3), scales), "d is block_scaled");
  refuses({.bias = vector(input<Float8E4M3>(), 3)}, "bias has type Float8E4M3");
  refuses({.activation = Activation::gelu_erf, .gradient_at = row_major(input<Bitx8>(), 2, 3)},
          "gradient_at has type Bitx8");
  refuses_to_convert(row_major(input<std::int32_t>(), 2, 3), d, {},
                     "to has type float; expected int8_t or int32_t");
  refuses_to_convert(d, scales, {}, "to has type Float8E8M0, which can only be copied");
}

TEST_F(MatmulArguments, NamesAShapeThatCannotWork) {
  refuses({}, b, d, "a is absent");
  refuses(a, a, d, "b has shape 2 x 40; expected 40 rows");
  refuses(a, vector(in.data(), 40), d, "b has shape 1 x 40, as a Vector is one row");
  refuses(a, b, transposed(d), "d has shape 3 x 2; expected 2 x 3");
  refuses(row_major(in.data(), -2, 40), b, d, "a has shape -2 x 40");
  refuses(row_major(in.data(), 2, 40, 39), b, d,
          "a has leading dimension 39; expected at least 40");
  refuses(tiled(in.data(), 2, 40, 255, Tiles::col4_4r2_8c), b, d,
          "a has leading dimension 255; expected at least 256");
  refuses(tiled(in.data(), 2, 40, 256, Tiles{9}), b, d, "a has an order out of range");
  refuses(tiled(in.data(), Index{1} << 62, 40, 256, Tiles::col32), b, d, "a spans more than");
  refuses(block_scaled(row_major(input<Float4x2>(), 2, 40), row_major(input<Float8E8M0>(), 1, 40)),
          b, d, "a's scales has shape 1 x 40; expected 2 x 2");
  refuses({.bias = vector(in.data(), 2)}, "bias has shape 1 x 2; expected 1 x 3 or 2 x 1");
  refuses(batch(a, 3, 80), b, batch(d, 2, 6), "a has count 3; expected 2, as d has");
  refuses(a, b, batch(d, -1, 6), "d has count -1");
  refuses([&] { matmul(ctx, a, b, batch(d, 2, 6), {.bias_gradient = vector(&out[99], 3)}); },
          "matmul: bias_gradient is not a Batch");
  refuses_to_convert(a, d, {}, "to has shape 2 x 3; expected 2 x 40");
  refuses_to_convert(vector(input<Float4x2>(), 3, 2), vector(out.data(), 3), {},
                     "from has stride 2");
}

TEST_F(MatmulArguments, NamesQuantizedWeightsThatCannotWork) {
  const auto bytes = row_major(input<std::int8_t>(), 2, 40);
  const auto codes = row_major(input<Int4x2>(), 40, 3);
  const auto scales = row_major(in.data(), 2, 3);
  const auto weights = quantized(codes, scales, 32);
  const auto exact = row_major(reinterpret_cast<std::int32_t*>(out.data()), 2, 3);
  refuses(bytes, b, d, "a has type int8_t, but b a floating one");
  refuses(weights, b, d, "a is quantized, which only b can be");
  refuses(a, quantized(b, scales, 32), d, "b has type float; expected Float4x2, int8_t");
  for (const Index group : {-32, 0, 20})
    refuses(a, quantized(codes, scales, group), d, "b has group size " + std::to_string(group));
  refuses(a, quantized(codes, scales, 64), d, "b's scales has shape 2 x 3; expected 1 x 3");
  refuses(a, quantized(codes, bytes, 32), d, "b's scales has type int8_t");
  refuses(a, quantized(codes, scales, 32, scales), d, "b's zero points has type float");
  refuses(a, quantized(codes, scales, 32, bytes), d, "b's zero points has shape 2 x 40");
  refuses(a, quantized(row_major(input<Float4x2>(), 40, 3), scales, 32, bytes), d,
          "b has type Float4x2 and zero points");
  refuses(a, block_scaled(codes, scales), d, "b is block_scaled with type Int4x2");
  refuses(a, ggml_blocks(Ggml::q4_0, in.data(), 40, 3), d,
          "b has 40 rows; expected a multiple of 32");
  refuses(a, quantized(codes, d, 32), d, "d overlaps b's scales");
  refuses(a, codes, exact, "d has type int32_t; expected a of int8_t");
  refuses(bytes, weights, exact,
          "d has type int32_t; expected a of int8_t, and b of integers without");
  refuses(row_major(input<std::int8_t>(), 2, 1 << 17), row_major(input<std::int8_t>(), 1 << 17, 3),
          exact, "b has 131072 rows; expected at most 131071");
  refuses([&] { matmul(ctx, bytes, codes, exact, {.alpha = 2}); },
          "matmul: d has type int32_t, and options");
  refuses([&] { matmul(ctx, a, weights, d, {.b_sums = vector(&out[99], 3)}); },
          "matmul: a_sums or b_sums is given");

  const auto made = [&]<class Code>(Code, auto... zero_points) {
    return quantized(row_major(reinterpret_cast<Code*>(&out[99]), 40, 3), d, 32, zero_points...);
  };
  refuses_to_convert(b, made(Int4x2{}), {.alpha = 2}, "alpha, beta, addend or rounding is given");
  refuses_to_convert(a, made(Int4x2{}), {}, "to has shape 40 x 3; expected 2 x 40");
  refuses_to_convert(b, made(UInt4x2{}), {}, "to's zero points is absent");
  refuses_to_convert(b, made(Float4x2{}), {}, "to is quantized with type Float4x2");
  refuses_to_convert(weights, made(Int4x2{}), {}, "from is quantized");
  refuses_to_convert(b, made(Int4x2{}, row_major(reinterpret_cast<Int4x2*>(out.data()), 2, 3)), {},
                     "to's scales overlaps to's zero points");

  std::vector<std::byte> memory(prepacked_bytes(ctx, weights));
  const MatrixIn packed = prepack(ctx, weights, memory.data(), std::ssize(memory));
  refuses([&] { prepacked_bytes(ctx, packed); }, "prepacked_bytes: b is prepacked already");
  refuses_to_convert(packed, row_major(out.data(), 40, 3), {}, "from is prepacked");
}

TEST_F(MatmulArguments, NamesAnOptionThatCannotWork) {
  const auto other = row_major(&out[99], 2, 3);
  refuses({.beta = 1}, "beta is not zero but c is absent");
  refuses({.beta = on_device<float>(&out[99])}, "beta is not zero but c is absent");
  refuses({.activation = Activation{7}}, "activation is 7");
  refuses({.activation = Activation::clamp, .clamp_min = 1, .clamp_max = 0}, "clamp_min is above");
  refuses({.overflow = Overflow{2}}, "overflow is 2");
  refuses({.pre_activation = other, .gradient_at = d}, "pre_activation and gradient_at are both");
  refuses({.d_scale = on_device<float>(nullptr)}, "d_scale is a null pointer");
  refuses_to_convert(other, d, {.beta = 1}, "addend is absent");
  refuses_to_convert(other, d, {.rounding = Rounding{3}}, "rounding is 3");
  refuses_to_convert(vector(input<std::int8_t>(), 3), vector(input<std::int8_t>(), 3),
                     {.alpha = 0.5}, "alpha or beta is not an int32_t");
}

TEST_F(MatmulArguments, NamesMemoryThatCannotWork) {
  float* const members[] = {out.data(), nullptr};
  refuses(row_major<float>(nullptr, 2, 40), b, d, "a is a null pointer");
  refuses(a, b, batch(members, 2, d), "d has a null pointer for member 1");
  refuses(a, b, batch(d, 2, 5), "d overlaps another of its members");
  refuses(a, b, batch(row_major(out.data(), 2, 3, 9), 4, 3), "d overlaps another of its members");
  refuses(batch(row_major(out.data(), 2, 40), 30, 80), b,
          batch(row_major(&out[1600], 2, 3), 30, 80), "d overlaps a");
  refuses(row_major(&out[1600], 2, 40), b, batch(d, 30, 80), "d overlaps a");
  refuses({.d_scale = on_device<float>(&out[99]), .amax = &out[99]}, "amax overlaps d_scale");
  refuses(row_major(&out[5], 2, 40), b, d, "d overlaps a");
  refuses({.beta = 1, .c = col_major(out.data(), 2, 3)},
          "d overlaps c; expected separate memory or");
  refuses(MatmulOptions{.pre_activation = d}, "pre_activation overlaps d");
  refuses({.amax = &out[2]}, "amax overlaps d");
  refuses_to_convert(row_major(reinterpret_cast<BFloat16*>(out.data()), 2, 3), d, {},
                     "to overlaps from");
  refuses([&] { prepack(ctx, b, out.data(), prepacked_bytes(ctx, b) - 1); }, "prepack: bytes is");
  refuses([&] { prepack(ctx, b, in.data(), prepacked_bytes(ctx, b)); },
          "prepack: memory overlaps b");
}

TEST_F(MatmulArguments, TakesMembersThatInterleave) {
  matmul(ctx, a, b, batch(row_major(out.data(), 2, 3, 9), 3, 3));
  EXPECT_EQ(std::ranges::count(out, 0), 18);
}

TEST_F(MatmulArguments, ComputesAtAddressesThatAreNotAligned) {
  std::iota(in.begin(), in.end(), 0.0F);
  const auto square = [](void* data) { return col_major(static_cast<float*>(data), 40, 40); };
  matmul(ctx, square(in.data()), square(in.data()), square(out.data()));
  std::vector<std::byte> bytes(1 + 2 * 6400);
  std::memcpy(&bytes[1], in.data(), 6400);
  matmul(ctx, square(&bytes[1]), square(&bytes[1]), square(&bytes[6401]));
  EXPECT_TRUE(std::ranges::equal(std::span(bytes).subspan(6401),
                                 std::as_bytes(std::span(out).first(1600))));
}

}  // namespace
}  // namespace ridge::test
