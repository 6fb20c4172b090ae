#include "bench/gpu_matmul.h"

#include <cstring>
#include <unordered_map>

namespace ridge::cli {
namespace {

// cudaDataType, for the types that cublasGemmEx multiplies.
Index cuda_type(Type type) {
  if (type > Type::fp16) throw std::runtime_error("lacks this mixture of types");
  return type == Type::fp32 ? 0 : type == Type::fp16 ? 2 : 14;
}

class GpuMatmul final : public GpuProblem {
 public:
  GpuMatmul(const Gpu& gpu, const LayerShape& shape)
      : on_(gpu.context),
        shape_(shape),
        layer_(unpacked(shape)),
        a_(place(layer_.a())),
        b_(place(layer_.b())),
        d_(place(layer_.d())),
        bias_(place(layer_.bias())),
        packed_bytes_(shape.prepacks ? prepacked_bytes(on_, layer_.b().view) : 0),
        packed_(add_part(packed_bytes_)) {}

  void fill(char* block, Fill what) override {
    if (what != Fill::all) return;
    for (const Placed* x : {&a_, &b_, &d_, &bias_}) {
      std::copy_n(x->array.elements.get(), x->array.bytes, block + x->elements);
      std::copy_n(x->array.scales.get(), x->array.scale_bytes, block + x->scales);
    }
  }

  void settle(char* memory) override {
    if (!shape_.prepacks) return;
    weights_[memory] = prepack(on_, b_.view(memory), memory + packed_, packed_bytes_);
  }

  GpuCall ours() override {
    return [this](char* memory) {
      matmul(on_, a_.view(memory),
             shape_.prepacks ? weights_.at(memory) : MatrixIn(b_.view(memory)), d_.view(memory),
             layer_.options(bias_.view(memory)));
    };
  }

  // cuBLAS stores by columns, so it is asked for the transpose of D.
  GpuCall theirs(const Cublas& cublas) override {
    if (shape_.activation != Activation::none) throw std::runtime_error("lacks activations");
    if (shape_.a != shape_.b || (shape_.d != shape_.a && shape_.d != Type::fp32)) {
      throw std::runtime_error("lacks this mixture of types");
    }
    constexpr Index kSumsInFloat = 68, kDefaultAlgorithm = -1;
    return cublas.call(
        "cublasGemmEx",
        {Index{shape_.transposes_b}, Index{shape_.transposes_a}, shape_.n, shape_.m, shape_.k, 1.0F,
         Offset{b_.elements}, cuda_type(shape_.b), b_.array.ld, Offset{a_.elements},
         cuda_type(shape_.a), a_.array.ld, 0.0F, Offset{d_.elements}, cuda_type(shape_.d),
         d_.array.ld, kSumsInFloat, kDefaultAlgorithm});
  }

  bool is_right(char* block, bool) override {
    std::memcpy(d_.array.elements.get(), block + d_.elements, d_.array.bytes);
    return layer_.is_right();
  }

 private:
  // An array, and where its parts start in the block.
  struct Placed {
    const Layer::Array& array;
    Index elements, scales;

    MatrixOut view(char* memory) const {
      MatrixOut moved = array.view;
      moved.elements.data = memory + elements;
      if (array.scales != nullptr) moved.scales.data = memory + scales;
      return moved;
    }
  };

  Placed place(const Layer::Array& array) {
    return {array, add_part(array.bytes), add_part(array.scale_bytes)};
  }

  // What the CPU would pack is of no use here.
  static LayerShape unpacked(LayerShape shape) {
    shape.prepacks = false;
    return shape;
  }

  const Context& on_;
  LayerShape shape_;
  Layer layer_;
  Placed a_, b_, d_, bias_;
  Index packed_bytes_, packed_;
  std::unordered_map<char*, MatrixIn> weights_;
};

}  // namespace

std::unique_ptr<GpuProblem> matmul_on_gpu(const Gpu& gpu, const LayerShape& shape) {
  return std::make_unique<GpuMatmul>(gpu, shape);
}

}  // namespace ridge::cli
