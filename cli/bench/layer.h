// The operands of one timed matmul, and the ways to multiply them.
#pragma once

#include <ridge/matmul.h>

#include <array>
#include <memory>
#include <string_view>

namespace ridge::cli {

enum class Type : std::uint8_t { fp32, bf16, fp16, e4m3, e5m2, mxfp8, mxfp4 };
inline constexpr std::array<std::string_view, 7> kTypeNames = {"fp32", "bf16",  "fp16", "e4m3",
                                                               "e5m2", "mxfp8", "mxfp4"};

// Scales included.
double bytes_per_element(Type type);

// D (m x n) = activation(A B + bias), all by rows unless transposed. Any activation brings a bias.
struct LayerShape {
  Index m = 0, n = 0, k = 0;
  Type a = Type::bf16, b = Type::bf16, d = Type::fp32;
  bool transposes_a = false, transposes_b = false, prepacks = false;
  Activation activation = Activation::none;
};

class Layer {
 public:
  using Memory = std::shared_ptr<char>;

  // Its values repeat, so that it is quick to fill, and are exact in every type.
  struct Array {
    Array(Type type, Index rows, Index cols, bool transposed, bool blocks_down);
    double value(Index i, Index j) const;

    Index ld, bytes, scale_bytes = 0;
    bool transposed, blocks_down;
    Memory elements, scales;
    MatrixOut view;
  };

  explicit Layer(const LayerShape& shape);

  const Array& a() const { return a_; }
  const Array& b() const { return b_; }
  const Array& d() const { return d_; }
  const Array& bias() const { return bias_; }
  // With the shape's activation, if it has one, and then this copy of the bias.
  MatmulOptions options(const MatrixIn& bias) const;

  void multiply(bool with_epilogue = true) const;
  // Bias and activation alone, over D.
  void activate() const;
  // With a library's cblas_sgemm, or its cblas_gemm_bf16bf16f32, whichever the types call for.
  void multiply_with(void* routine) const;
  // Reads A and B and writes D, with no arithmetic.
  double time_traffic(int threads, Index calls) const;

  // At elements all over D.
  bool is_right(bool with_epilogue = true) const;

 private:
  LayerShape shape_;
  Array a_, b_, d_, bias_;
  Memory packed_;
  MatrixIn weights_;
};

}  // namespace ridge::cli
