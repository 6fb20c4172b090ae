#include "bench/layer.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "bench/calls.h"

namespace ridge::cli {
namespace {

// Twice a prime, so that no two rows are alike and FP4's bytes repeat too.
constexpr Index kPeriod = 20014;
constexpr Index kChecked = 200;

float pattern(Index place) {
  constexpr std::array<float, 8> kValues = {0.5, -0.5, 1, -1, 1.5, -1.5, 3, -3};
  const auto mixed = static_cast<std::uint64_t>(place % kPeriod + 1) * 0x9E3779B97F4A7C15;
  return kValues[(mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 >> 61];
}
float scale_of_block(Index block) { return block % 3 == 0 ? 0.5 : 1; }

std::shared_ptr<char> allocate(Index bytes) {
  constexpr std::align_val_t kLine{64};
  return {static_cast<char*>(operator new(bytes, kLine)),
          [](char* memory) { operator delete(memory, kLine); }};
}

template <class Visit>
auto with_element(Type type, const Visit& visit) {
  switch (type) {
    case Type::fp32:
      return visit(float{});
    case Type::bf16:
      return visit(BFloat16{});
    case Type::fp16:
      return visit(Float16{});
    case Type::e5m2:
      return visit(Float8E5M2{});
    case Type::mxfp4:
      return visit(Float4x2{});
    default:
      return visit(Float8E4M3{});
  }
}

double activated(Activation activation, double z) {
  if (activation == Activation::relu) return std::max(z, 0.0);
  if (activation == Activation::gelu_erf) return z * std::erfc(-z / std::numbers::sqrt2) / 2;
  return z * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (z + 0.044715 * z * z * z))) / 2;
}

}  // namespace

double bytes_per_element(Type type) {
  constexpr std::array<double, kTypeNames.size()> kBytes = {4, 2, 2, 1, 1, 33.0 / 32, 17.0 / 32};
  return kBytes[static_cast<int>(type)];
}

Layer::Array::Array(Type type, Index rows, Index cols, bool transposed, bool blocks_down)
    : ld(transposed ? rows : cols), transposed(transposed), blocks_down(blocks_down) {
  const auto matrix = [&](auto* data, Index m, Index n) {
    return transposed ? col_major(data, m, n) : row_major(data, m, n);
  };
  with_element(type, [&]<class T>(T) {
    constexpr Index kPerObject = std::same_as<T, Float4x2> ? 2 : 1;
    constexpr Index kObjects = kPeriod / kPerObject;
    ld += ld % kPerObject;
    const Index count = ld / kPerObject * (transposed ? cols : rows);
    bytes = count * Index{sizeof(T)};
    elements = allocate(bytes);
    auto* data = reinterpret_cast<T*>(elements.get());
    for (Index i = 0; i < std::min(count, kObjects); ++i) {
      if constexpr (kPerObject == 2) {
        data[i] = T(pattern(2 * i), pattern(2 * i + 1));
      } else {
        data[i] = T(pattern(i));
      }
    }
    for (Index i = kObjects; i < count; i += kObjects)
      std::copy_n(data, std::min(kObjects, count - i), data + i);
    view = matrix(data, rows, cols);
  });
  if (type < Type::mxfp8) return;

  const Index m = blocks_down ? (rows + 31) / 32 : rows;
  const Index n = blocks_down ? cols : (cols + 31) / 32;
  scale_bytes = m * n;
  scales = allocate(scale_bytes);
  auto* data = reinterpret_cast<Float8E8M0*>(scales.get());
  for (Index i = 0; i < m * n; ++i) {
    const Index block =
        blocks_down == transposed ? i % (transposed ? m : n) : i / (transposed ? m : n);
    data[i] = Float8E8M0(scale_of_block(block));
  }
  view.scales = MatrixOut(matrix(data, m, n)).elements;
}

double Layer::Array::value(Index i, Index j) const {
  return pattern(transposed ? i + j * ld : i * ld + j) *
         (scales ? scale_of_block((blocks_down ? i : j) / 32) : 1);
}

Layer::Layer(const LayerShape& shape)
    : shape_(shape),
      a_(shape.a, shape.m, shape.k, shape.transposes_a, false),
      b_(shape.b, shape.k, shape.n, shape.transposes_b, true),
      d_(shape.d, shape.m, shape.n, false, false),
      bias_(Type::fp32, 1, shape.n, false, false),
      weights_(b_.view) {
  if (!shape.prepacks) return;
  const Context alone = Context::cpu(1);
  const Index bytes = prepacked_bytes(alone, b_.view);
  packed_ = allocate(bytes);
  weights_ = prepack(alone, b_.view, packed_.get(), bytes);
}

MatmulOptions Layer::options(const MatrixIn& bias) const {
  return {.bias = shape_.activation != Activation::none ? bias : MatrixIn(),
          .activation = shape_.activation,
          .overflow = Overflow::saturate};
}

void Layer::multiply(bool with_epilogue) const {
  matmul({}, a_.view, weights_, d_.view,
         with_epilogue ? options(bias_.view) : MatmulOptions{.overflow = Overflow::saturate});
}

void Layer::activate() const {
  matmul({}, a_.view, weights_, d_.view,
         {.alpha = 0,
          .beta = 1,
          .c = d_.view,
          .bias = bias_.view,
          .activation = shape_.activation,
          .overflow = Overflow::saturate});
}

void Layer::multiply_with(void* routine) const {
  using Gemm = void(int, int, int, int, int, int, float, const void*, int, const void*, int, float,
                    void*, int);
  constexpr int kRowMajor = 101, kNoTrans = 111;
  reinterpret_cast<Gemm*>(routine)(kRowMajor, kNoTrans + a_.transposed, kNoTrans + b_.transposed,
                                   shape_.m, shape_.n, shape_.k, 1, a_.elements.get(), a_.ld,
                                   b_.elements.get(), b_.ld, 0, d_.elements.get(), d_.ld);
}

double Layer::time_traffic(int threads, Index calls) const {
  Case traffic;
  Operand* operand = traffic.operands.data();
  for (const Array* array : {&a_, &b_, &d_}) {
    *operand++ = {.part_bytes = 1,
                  .read = array != &d_,
                  .written = array == &d_,
                  .start = array->elements.get() - a_.elements.get(),
                  .stored = array->bytes};
  }
  return cli::time_traffic(traffic, a_.elements.get(), threads, calls);
}

bool Layer::is_right(bool with_epilogue) const {
  const Index last = shape_.m * shape_.n - 1;
  for (Index step = 0; step <= kChecked; ++step) {
    const Index at = last * step / kChecked;
    const Index i = at / shape_.n, j = at % shape_.n;
    double wanted = 0;
    for (Index p = 0; p < shape_.k; ++p) wanted += a_.value(i, p) * b_.value(p, j);
    if (with_epilogue && shape_.activation != Activation::none) {
      wanted = activated(shape_.activation, wanted + bias_.value(0, j));
    }
    // The sum is exact. The activation is not, and a narrow D is rounded twice if it is apart.
    const double slack = (shape_.d == Type::fp32 ? 1e-6 : 1e-2) * std::max(1.0, std::abs(wanted));
    const bool is_near = with_element(shape_.d, [&]<class T>(T) {
      if constexpr (std::same_as<T, Float4x2>) {
        return false;
      } else {
        return std::abs(static_cast<float>(reinterpret_cast<const T*>(d_.elements.get())[at]) -
                        wanted) <= slack;
      }
    });
    if (!is_near) return false;
  }
  return true;
}

}  // namespace ridge::cli
