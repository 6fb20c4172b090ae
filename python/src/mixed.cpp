// The functions that take narrow types as they are: add, convert and matmul.
#include <nanobind/stl/optional.h>
#include <ridge/batched.h>
#include <ridge/elementwise.h>
#include <ridge/level1.h>
#include <ridge/level3.h>
#include <ridge/matmul.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "call.h"
#include "encoded.h"

namespace ridge::python {
namespace {

using namespace nb::literals;
using nb::handle;

Overflow overflow_of(bool saturate) { return saturate ? Overflow::saturate : Overflow::infinity; }

template <class Work>
void as_float_or_bfloat16(const Array& a, const Work& work) {
  a.dtype == Dtype::bfloat16 ? work(a.matrix<BFloat16>()) : work(a.matrix<float>());
}

nb::object add(handle r_in, handle c_in, handle alpha_in, handle beta_in, bool saturate,
               handle out_dtype, handle out) {
  Call call("add");
  const Operand& r = call.start("r", r_in, 2);
  Number alpha = call.number("alpha", alpha_in), beta;
  const Operand* addend = call.addend("c", c_in, beta_in, beta);
  call.expect(addend, r.shape);
  const Array& d = call.prepare(out, r.shape,
                                {.like = &r,
                                 .narrow = Plan::Narrow::bfloat16,
                                 .saturates = saturate,
                                 .out_dtype = out_dtype});
  const Array& c = addend != nullptr ? *addend : d;
  return call.run_typed([&]<class T>(const Context& ctx, T) {
    const auto run = [&](const auto& raw, const auto& old, const auto& sum) {
      ridge::add(ctx, alpha.as<T>(), raw, beta.as<T>(), old, sum, overflow_of(saturate));
    };
    if constexpr (std::same_as<T, float>) {
      as_float_or_bfloat16(r, [&](const auto& raw) {
        as_float_or_bfloat16(c, [&](const auto& old) {
          as_float_or_bfloat16(d, [&](const auto& sum) { run(raw, old, sum); });
        });
      });
    } else {
      run(r.matrix<T>(), c.matrix<T>(), d.matrix<T>());
    }
  });
}

// `count` matrices in an array, `stride` elements apart.
struct Stack {
  template <class T>
  Batch<Matrix<T>> batch() const {
    return ridge::batch(steps.view<T>(data), count, stride);
  }

  template <class T>
  MatrixOut erased_as() const {
    return count == 1 ? MatrixOut(steps.view<T>(data)) : MatrixOut(batch<T>());
  }
  MatrixOut erased() const {
    return dtype == Dtype::e4m3       ? erased_as<Float8E4M3>()
           : dtype == Dtype::e5m2     ? erased_as<Float8E5M2>()
           : dtype == Dtype::bfloat16 ? erased_as<BFloat16>()
           : dtype == Dtype::float16  ? erased_as<Float16>()
                                      : erased_as<float>();
  }

  char* data;
  Dtype dtype;
  Steps steps;
  Index count = 1;
  Index stride = 0;
};

// A product's A, B, D and residual.
constexpr int kOperands = 4;
using Stacks = std::array<Stack, kOperands>;
using Sizes = std::array<Index, kOperands>;

// The last axes of an array as a matrix. One that it lacks has a single element.
Stack last_axes(const Array& a, bool has_rows, bool has_cols) {
  const int row = has_cols ? -2 : -1;
  return {a.data,
          a.dtype,
          {has_rows ? a.shape[row] : 1, has_cols ? a.shape[-1] : 1, has_rows ? a.strides[row] : 0,
           has_cols ? a.strides[-1] : 0}};
}

// The batch axes of a product as nested loops over its operands, with as few of them as can be.
class Loops {
 public:
  struct Loop {
    Index count;
    Sizes strides;
  };

  /// Outermost first.
  void append(const Loop& loop) {
    if (loop.count == 1) return;
    bool continues = size_ > 0;
    for (int i = 0; continues && i < kOperands; ++i) {
      continues = loops_[size_ - 1].strides[i] == loop.strides[i] * loop.count;
    }
    const Index outer = continues ? loops_[--size_].count : 1;
    loops_[size_++] = {outer * loop.count, loop.strides};
  }

  /// Many inputs to one layer are one tall input, for which B is packed once.
  void fold_into_rows(Stacks& stacks) {
    if (size_ == 0 || loops_[size_ - 1].strides[1] != 0) return;
    const Loop& loop = loops_[size_ - 1];
    Stacks taller = stacks;
    for (const int i : {0, 2, 3}) {
      if (stacks[i].data == nullptr) continue;
      Steps& steps = taller[i].steps;
      if (steps.rows == 1) steps.down = loop.strides[i];
      if (loop.strides[i] != steps.rows * steps.down) return;
      steps.rows *= loop.count;
      if (!steps.is_addressable()) return;
    }
    stacks = taller;
    --size_;
  }

  /// Leaves the innermost loop to the library, unless it runs backwards.
  template <class Work>
  void run(Stacks stacks, const Sizes& element_bytes, const Work& work, int depth = 0) const {
    if (depth == size_) return work(stacks);
    const auto& [count, strides] = loops_[depth];
    if (depth == size_ - 1 && std::ranges::min(strides) >= 0) {
      for (int i = 0; i < kOperands; ++i) stacks[i].count = count, stacks[i].stride = strides[i];
      return work(stacks);
    }
    for (Index member = 0; member < count; ++member) {
      run(stacks, element_bytes, work, depth + 1);
      for (int i = 0; i < kOperands; ++i) stacks[i].data += strides[i] * element_bytes[i];
    }
  }

 private:
  std::array<Loop, kMostAxes> loops_{};
  int size_ = 0;
};

Activation activation_of(const Call& call, std::optional<std::string_view> name) {
  if (!name) return Activation::none;
  using enum Activation;
  constexpr Activation kAll[] = {relu, gelu_erf, gelu_erf, gelu_tanh, sigmoid, swish, swish};
  return kAll[call.choice("activation", *name,
                          {"relu", "gelu", "gelu_erf", "gelu_tanh", "sigmoid", "swish", "silu"})];
}

// The library's activations are in float. As there, only NaN gives NaN.
double activated(Activation activation, double z) {
  using namespace std::numbers;
  const auto sigmoid = [](double t) { return 1 / (1 + std::exp(-t)); };
  if (activation == Activation::relu) return z < 0 ? 0 : z;
  if (activation == Activation::sigmoid) return sigmoid(z);
  const double gate = activation == Activation::swish ? sigmoid(z)
                      : activation == Activation::gelu_erf
                          ? std::erfc(-z / sqrt2) / 2
                          : sigmoid(2 * sqrt2 * inv_sqrtpi * (z + 0.044715 * z * z * z));
  return gate == 0 ? -0.0 : z * gate;
}

// Whether the arithmetic is in float64, which this file then does itself, in plain loops.
bool is_done_here(const Call& call, const char* name, const Array& any) {
  const Dtype dtype = call.arithmetic();
  if (is_complex(dtype)) call.fail(name, "needs real operands and a real alpha", PyExc_TypeError);
  if (dtype == Dtype::float64 && any.device != kCpu) {
    call.fail(name, "needs float32 or narrower on a GPU, not float64", PyExc_TypeError);
  }
  return dtype == Dtype::float64;
}

int batch_axes(const Shape& shape) { return std::max(shape.axes - 2, 0); }

// Along the batch axis that is `back` from the last; a missing one has a single element.
Index batch_size(const Shape& shape, int back) {
  return back < batch_axes(shape) ? shape[-3 - back] : 1;
}
Index batch_stride(const Array& a, int back) {
  return back < batch_axes(a.shape) ? a.strides[-3 - back] : 0;
}

// A or B. An Encoded one takes part in the promotion of types as a scalar.
struct Multiplicand {
  Multiplicand(Call& call, const char* name, handle source)
      : encoded(nb::isinstance<Encoded>(source) ? &nb::cast<const Encoded&>(source) : nullptr),
        array(call.input(name, encoded != nullptr ? nb::object(source.attr("_promotes_as"))
                                                  : nb::borrow(source))),
        shape(encoded != nullptr ? Shape{encoded->rows, encoded->cols} : array.shape) {
    if (shape.axes == 0) call.fail(name, "is a scalar; expected an axis or more");
    array.layout = Layout::contiguous;  // A matrix cannot run backwards, as a vector can.
  }

  Stack stack(bool has_rows, bool has_cols) const {
    return encoded != nullptr ? Stack{} : last_axes(array, has_rows, has_cols);
  }
  MatrixOut erased(const Stack& part) const {
    return encoded != nullptr ? encoded->view : part.erased();
  }

  const Encoded* encoded;
  Operand& array;
  Shape shape;
};

Shape product_shape(const Call& call, const Shape& a, const Shape& b) {
  bool fits = b[b.axes > 1 ? -2 : -1] == a[-1];
  Shape shape;
  for (int back = std::max(batch_axes(a), batch_axes(b)) - 1; back >= 0; --back) {
    const Index left = batch_size(a, back), right = batch_size(b, back);
    fits &= left == right || left == 1 || right == 1;
    shape.append(left == 1 ? right : left);
  }
  if (!fits) call.fail("b", "has shape " + b.text() + ", which does not fit a's " + a.text());
  if (a.axes > 1) shape.append(a[-2]);
  if (b.axes > 1) shape.append(b[-1]);
  return shape;
}

// result = alpha left right + beta result + bias, in a type that matmul lacks.
template <class T>
void multiply_plainly(const Context& ctx, Factor<T> alpha, const Stacks& each, Factor<T> beta,
                      const Array* bias, bool has_cols) {
  const auto& [left, right, result, residual] = each;
  for (Index member = 0; bias != nullptr && member < result.count; ++member) {
    const auto matrix =
        result.steps.view<T>(reinterpret_cast<T*>(result.data) + member * result.stride);
    for (Index i = 0; i < (has_cols ? matrix.rows() : 1); ++i) {
      axpy<T>(ctx, 1, ridge::vector(reinterpret_cast<const T*>(bias->data), bias->count),
              has_cols ? matrix.row(i) : matrix.col(0));
    }
  }
  if (result.count == 1) {
    gemm<T>(ctx, alpha, left.batch<const T>().first(), right.batch<const T>().first(), beta,
            result.batch<T>().first());
  } else {
    gemm<T>(ctx, alpha, left.batch<const T>(), right.batch<const T>(), beta, result.batch<T>());
  }
}

nb::object matmul(handle a_in, handle b_in, handle bias_in, handle residual_in,
                  std::optional<std::string_view> activation_in, handle alpha_in, bool saturate,
                  handle out_dtype, handle out) {
  Call call("matmul");
  const Multiplicand a(call, "a", a_in), b(call, "b", b_in);
  Operand* bias = bias_in.is_none() ? nullptr : &call.input("bias", bias_in);
  Operand* residual = residual_in.is_none() ? nullptr : &call.start("residual", residual_in);
  const Number alpha = call.number("alpha", alpha_in);
  const Activation activation = activation_of(call, activation_in);
  const Shape shape = product_shape(call, a.shape, b.shape);
  const bool has_rows = a.shape.axes > 1, has_cols = b.shape.axes > 1;
  call.expect(residual, shape);
  if (residual != nullptr) residual->layout = Layout::contiguous;
  if (bias != nullptr) {
    call.expect(bias, shape.axes > 0 ? Shape{shape[-1]} : Shape{});
    bias->layout = Layout::contiguous;
    bias->is_bias = true;
  }
  const bool is_fused = call.arithmetic() == Dtype::float32;
  if (!is_fused && (a.encoded != nullptr || b.encoded != nullptr)) {
    call.fail("the result",
              std::string("would be ") + name_of(call.arithmetic()) +
                  "; expected float32 or narrower operands beside a Quantized or Prepacked one",
              PyExc_TypeError);
  }
  const bool activates_after =
      activation != Activation::none && is_done_here(call, "activation", a.array);
  const Operand* start = is_fused ? nullptr : residual != nullptr ? residual : bias;
  const Array& d = call.prepare(out, shape,
                                {.start = start,
                                 .layout = Layout::contiguous,
                                 .narrow = Plan::Narrow::all,
                                 .is_dense = activates_after,
                                 .saturates = saturate,
                                 .out_dtype = out_dtype});

  const bool has_c = is_fused && residual != nullptr;
  Stacks stacks{a.stack(has_rows, true), b.stack(true, has_cols), last_axes(d, has_rows, has_cols),
                has_c ? last_axes(*residual, has_rows, has_cols) : Stack{}};
  if (!has_cols) stacks[1].steps = {b.array.count, 1, 1, 0};
  Loops loops;
  const int axes = shape.axes - has_rows - has_cols;
  for (int axis = 0; axis < axes; ++axis) {
    const int back = axes - 1 - axis;
    loops.append({shape[axis],
                  {batch_stride(a.array, back), batch_stride(b.array, back), d.strides[axis],
                   has_c ? residual->strides[axis] : 0}});
  }
  if (has_cols && a.encoded == nullptr) loops.fold_into_rows(stacks);

  MatmulOptions options{
      .alpha = alpha.value.real(), .activation = activation, .overflow = overflow_of(saturate)};
  if (is_fused && bias != nullptr) {
    const Steps line = has_cols ? Steps{1, bias->count, 0, 1} : Steps{bias->count, 1, 1, 0};
    options.bias = Stack{bias->data, bias->dtype, line}.erased();
  }
  return call.run_typed([&]<class T>(const Context& ctx, T) {
    if (d.count == 0) return;
    loops.run(stacks,
              {a.array.element_bytes, b.array.element_bytes, d.element_bytes,
               has_c ? residual->element_bytes : 0},
              [&](const Stacks& each) {
                if constexpr (std::same_as<T, float>) {
                  if (has_c) options.c = each[3].erased();
                  ridge::matmul(ctx, a.erased(each[0]), b.erased(each[1]), each[2].erased(),
                                options);
                } else {
                  multiply_plainly<T>(ctx, alpha.as<T>(), each, start != nullptr,
                                      start != bias ? bias : nullptr, has_cols);
                }
              });
    if (!activates_after) return;
    for (double& z : d.elements<double>()) z = activated(activation, z);
  });
}

nb::object convert(handle source, handle out_dtype, handle alpha_in, bool saturate, handle out) {
  Call call("convert");
  Operand& x = call.input("x", source);
  const double alpha = call.real_number("alpha", alpha_in);
  if (is_done_here(call, "the conversion", x)) {
    const Array& y = call.prepare(
        out, x.shape,
        {.start = &x, .is_dense = true, .saturates = saturate, .out_dtype = out_dtype});
    return call.run([&](const Context&) {
      for (double& value : y.elements<double>()) value = alpha == 0 ? 0 : alpha * value;
    });
  }
  x.layout = Layout::contiguous;
  const Array& y = call.prepare(out, x.shape,
                                {.like = &x,
                                 .layout = x.layout,
                                 .narrow = Plan::Narrow::all,
                                 .saturates = saturate,
                                 .out_dtype = out_dtype});

  // The loops of a product with no B.
  const bool has_rows = x.shape.axes > 1, has_cols = x.shape.axes > 0;
  Stacks stacks{last_axes(x, has_rows, has_cols), Stack{}, last_axes(y, has_rows, has_cols)};
  Loops loops;
  for (int axis = 0; axis < batch_axes(x.shape); ++axis) {
    loops.append({x.shape[axis], {x.strides[axis], 0, y.strides[axis]}});
  }
  loops.fold_into_rows(stacks);
  return call.run([&](const Context& ctx) {
    if (y.count == 0) return;
    loops.run(stacks, {x.element_bytes, 0, y.element_bytes}, [&](const Stacks& each) {
      ridge::convert(ctx, each[0].erased(), each[2].erased(),
                     {.overflow = overflow_of(saturate), .alpha = alpha});
    });
  });
}

}  // namespace

void define_mixed(nb::module_& module) {
  const auto keywords = nb::kw_only();
  const auto out = "out"_a = nb::none(), out_dtype = "out_dtype"_a = nb::none();
  const auto alpha = "alpha"_a = 1.0, saturate = "saturate"_a = false;

  module.def("add", add, "r"_a, "c"_a = nb::none(), keywords, alpha, "beta"_a = nb::none(),
             saturate, out_dtype, out,
             "alpha r + beta c, for matrices, as one fused multiply-add and one rounding.\n\n"
             "Each of r, c and the result may be float32 or bfloat16. beta defaults to 1 if c is "
             "given. With saturate, the result is clamped to the finite range of its type.");
  module.def("convert", convert, "x"_a, out_dtype, keywords, alpha, saturate, out,
             "alpha x in another type, for a real x of any shape, rounded to nearest even.\n\n"
             "With saturate, the result is clamped to the finite range of its type.");
  module.def("matmul", matmul, "a"_a, "b"_a, keywords, "bias"_a = nb::none(),
             "residual"_a = nb::none(), "activation"_a = nb::none(), alpha, saturate, out_dtype,
             out,
             "activation(alpha a @ b + residual + bias), with numpy.matmul's rules for vectors and "
             "batches."
             "\n\nb may be Quantized or Prepacked, and a the transpose of an MX matrix. residual "
             "has the result's shape, and may be out. bias runs along its last axis. Narrow types "
             "are summed in float32 and "
             "rounded once. activation is 'relu', 'gelu' (also 'gelu_erf'), 'gelu_tanh', 'sigmoid' "
             "or 'silu' (also 'swish'). In float64 it is a pass of its own, on the CPU only.");
}

}  // namespace ridge::python
