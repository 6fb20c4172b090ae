// aclblasLtMatmul and aclblasLtMatrixTransform: descriptors become the core's views and options.
#include <array>
#include <span>

#include "fronts/aclblas/call.h"
#include "fronts/aclblas/lt.h"
#include "fronts/aclblas/types.h"

using namespace ridge;
using namespace ridge::acl;

namespace {

constexpr Index kScaleBlock = 32;

Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

// A layout and its data. A message names an attribute as in "Adesc's LD".
struct Operand : Layout {
  Operand(Named<aclblasLtMatrixLayout_t> layout, const void* address)
      : Layout(opened<Layout>(layout)),
        name(layout.name),
        data(static_cast<float*>(const_cast<void*>(address))) {}

  [[noreturn]] void refuse(const char* attribute, Index value, const std::string& expected,
                           Status status = kInvalidValue) const {
    fail(status, Named{(name + std::string("'s ") + attribute).c_str(), value}, expected.c_str());
  }
  void expect(bool holds, const char* attribute, Index value, const char* expected,
              Status status = kInvalidValue) const {
    if (!holds) refuse(attribute, value, expected, status);
  }
  void expect_type(bool holds, const char* expected) const {
    expect(holds, "TYPE", type, expected, kNotSupported);
  }
  void expect_order() const {
    expect(order >= 0 && order <= ACLBLASLT_ORDER_COL32_2R_4R4, "ORDER", order,
           "an aclblasLtOrder_t", kNotSupported);
  }
  /// That op(this) is `height` x `width`.
  void expect_shape(Index trans, uint64_t height, uint64_t width) const {
    if (trans != ACLBLAS_OP_N) std::swap(height, width);
    if (rows != height) refuse("ROWS", static_cast<Index>(rows), std::to_string(height));
    if (cols != width) refuse("COLS", static_cast<Index>(cols), std::to_string(width));
  }

  Index least_ld() const {
    for (const auto& [attribute, size] : {ARG(rows), ARG(cols)}) {
      expect(size <= 1ULL << 56, attribute, static_cast<Index>(size), "0 to 2^56");
    }
    const auto height = static_cast<Index>(rows);
    return order == ACLBLASLT_ORDER_COL           ? height
           : order == ACLBLASLT_ORDER_ROW         ? static_cast<Index>(cols)
           : order == ACLBLASLT_ORDER_COL32       ? 32 * height
           : order == ACLBLASLT_ORDER_COL4_4R2_8C ? 256 * ceil_div(height, 8)
                                                  : 1024 * ceil_div(height, 32);
  }

  /// op(this), and its batch. FP4's `ld` counts bytes.
  MatrixOut view(Index trans = ACLBLAS_OP_N) const {
    expect_order();
    const Index per_unit = is_fp4(type) ? 2 : 1;
    const Index least = ceil_div(least_ld(), per_unit);
    const Index step = rows == 0 || cols == 0 ? least : ld;
    if (step < least || step > Index{1} << 56) refuse("LD", ld, std::to_string(least) + " to 2^56");
    const auto finish = [&](const auto& stored) {
      const auto one = trans == ACLBLAS_OP_N ? stored : transposed(stored);
      if (batch_count <= 1) return typed(encoding_of(type), one);
      return typed(encoding_of(type), batch(one, batch_count, batch_stride));
    };
    const auto height = static_cast<Index>(rows);
    const auto width = static_cast<Index>(cols);
    if (order == ACLBLASLT_ORDER_COL)
      return finish(col_major(data, height, width, step * per_unit));
    if (order == ACLBLASLT_ORDER_ROW)
      return finish(row_major(data, height, width, step * per_unit));
    const Tiles tiles = order == ACLBLASLT_ORDER_COL32         ? Tiles::col32
                        : order == ACLBLASLT_ORDER_COL4_4R2_8C ? Tiles::col4_4r2_8c
                                                               : Tiles::col32_2r_4r4;
    return finish(tiled(data, height, width, step * per_unit, tiles));
  }

  const char* name;
  float* data;  // Of any type.
};

const Stream& known_stream(const _aclblaslt_handle& handle, aclrtStream stream) {
  const Stream* found = borrow_stream(stream, handle.device);
  if (found == nullptr) fail(kInvalidValue, "stream", "was never created, or has been destroyed");
  return *found;
}

// Matmul.

Operand row_major_by_default(Named<aclblasLtMatrixLayout_t> layout, const void* address) {
  Operand operand(layout, address);
  if (!operand.has_order) operand.order = ACLBLASLT_ORDER_ROW;
  return operand;
}

bool is_mx(Index type) { return is_fp8(type) || is_fp4(type); }
bool is_output(Index type) { return is_float_or_half(type) || is_fp8(type); }

// In bytes. Programs leave any small number in the `ld` of a dense operand. For FP4 some count
// bytes and others elements, so nothing says where the lines of a padded one start.
Index mx_ld(const Operand& x) {
  const Index length = x.least_ld();
  const Index dense = ceil_div(length, is_fp4(x.type) ? 2 : 1);
  const bool has_one_line = (x.order == ACLBLASLT_ORDER_ROW ? x.rows : x.cols) == 1;
  if (!x.has_ld || x.ld <= dense || has_one_line || length == 0) return dense;
  if (!is_fp4(x.type)) return x.ld;
  x.expect(x.ld == length || x.ld == 2 * dense, "LD", x.ld,
           "that of a dense matrix, in bytes or in elements, for FP4", kNotSupported);
  return dense;
}

// The scales are dense whatever the operand's `ld`. They come in pairs along k: line by line if k
// runs along its lines, and otherwise as one panel for each pair.
MatrixIn mx_view(Operand x, Index trans, const void* scale_data, bool is_a) {
  const bool is_plain = x.order == ACLBLASLT_ORDER_ROW || x.order == ACLBLASLT_ORDER_COL;
  x.expect(is_plain, "ORDER", x.order, "ROW or COL for FP8 and FP4", kNotSupported);
  x.ld = mx_ld(x);
  MatrixIn view = x.view(trans);

  const bool k_is_across = is_a == (trans == ACLBLAS_OP_N);
  const auto outer = static_cast<Index>(k_is_across ? x.rows : x.cols);
  const auto blocks = static_cast<Index>(k_is_across ? x.cols : x.rows) / kScaleBlock;
  const Index padded = blocks + blocks % 2;
  require_span(Named{"k / 32", padded}, outer, 1);
  const auto finish = [&](const auto& outer_by_blocks) {
    const auto one = is_a ? outer_by_blocks : transposed(outer_by_blocks);
    if (x.batch_count <= 1) return detail::erase(one);
    return detail::erase(batch(one, x.batch_count, x.batch_stride == 0 ? 0 : padded * outer));
  };
  const auto* scales = static_cast<const Float8E8M0*>(scale_data);
  view.scales = k_is_across == (x.order == ACLBLASLT_ORDER_ROW)
                    ? finish(row_major(scales, outer, blocks, padded))
                    : finish(tiled(scales, outer, blocks, 2 * outer, Tiles::col2));
  return view;
}

Factor<float> scale_at(const void* address) {
  return address != nullptr ? on_device(static_cast<const float*>(address)) : 1;
}

enum class Aux : std::uint8_t { none, written, read };
// What the bias pointer leads to.
enum class Bias : std::uint8_t { none, added, gradient, sums_of_a, sums_of_b };

struct Epilogue {
  aclblasLtEpilogue_t code;
  Activation activation;
  Bias bias;
  Aux aux;
};

// clang-format off
constexpr Epilogue kEpilogues[] = {
    {ACLBLASLT_EPILOGUE_DEFAULT,            Activation::none,      Bias::none,      Aux::none},
    {ACLBLASLT_EPILOGUE_BIAS,               Activation::none,      Bias::added,     Aux::none},
    {ACLBLASLT_EPILOGUE_BGRADA,             Activation::none,      Bias::sums_of_a, Aux::none},
    {ACLBLASLT_EPILOGUE_BGRADB,             Activation::none,      Bias::sums_of_b, Aux::none},
    {ACLBLASLT_EPILOGUE_RELU,               Activation::relu,      Bias::none,      Aux::none},
    {ACLBLASLT_EPILOGUE_RELU_BIAS,          Activation::relu,      Bias::added,     Aux::none},
    {ACLBLASLT_EPILOGUE_RELU_AUX,           Activation::relu,      Bias::none,      Aux::written},
    {ACLBLASLT_EPILOGUE_RELU_AUX_BIAS,      Activation::relu,      Bias::added,     Aux::written},
    {ACLBLASLT_EPILOGUE_DRELU,              Activation::relu,      Bias::none,      Aux::read},
    {ACLBLASLT_EPILOGUE_DRELU_BGRAD,        Activation::relu,      Bias::gradient,  Aux::read},
    {ACLBLASLT_EPILOGUE_GELU,               Activation::gelu_tanh, Bias::none,      Aux::none},
    {ACLBLASLT_EPILOGUE_GELU_BIAS,          Activation::gelu_tanh, Bias::added,     Aux::none},
    {ACLBLASLT_EPILOGUE_GELU_AUX,           Activation::gelu_tanh, Bias::none,      Aux::written},
    {ACLBLASLT_EPILOGUE_GELU_AUX_BIAS,      Activation::gelu_tanh, Bias::added,     Aux::written},
    {ACLBLASLT_EPILOGUE_DGELU,              Activation::gelu_tanh, Bias::none,      Aux::read},
    {ACLBLASLT_EPILOGUE_DGELU_BGRAD,        Activation::gelu_tanh, Bias::gradient,  Aux::read},
    {ACLBLASLT_EPILOGUE_SIGMOID,            Activation::sigmoid,   Bias::none,      Aux::none},
    {ACLBLASLT_EPILOGUE_SWISH_EXT,          Activation::swish,     Bias::none,      Aux::none},
    {ACLBLASLT_EPILOGUE_SWISH_BIAS_EXT,     Activation::swish,     Bias::added,     Aux::none},
    {ACLBLASLT_EPILOGUE_CLAMP_EXT,          Activation::clamp,     Bias::none,      Aux::none},
    {ACLBLASLT_EPILOGUE_CLAMP_BIAS_EXT,     Activation::clamp,     Bias::added,     Aux::none},
    {ACLBLASLT_EPILOGUE_CLAMP_AUX_EXT,      Activation::clamp,     Bias::none,      Aux::written},
    {ACLBLASLT_EPILOGUE_CLAMP_AUX_BIAS_EXT, Activation::clamp,     Bias::added,     Aux::written},
};
// clang-format on

// As in cuBLASLt, a bias has one element for each row of D, whatever D's order.
void add_bias(MatmulOptions& options, Bias use, const MatmulDesc& desc, const Operand& d) {
  const Index usual = is_fp8(d.type) ? ACL_BF16 : d.type;
  const Named type{"BIAS_DATA_TYPE", desc.bias_type != ACL_DT_UNDEFINED ? desc.bias_type : usual};
  require(is_float_or_half(type.value), type, "fp32, fp16 or bf16", kNotSupported);
  d.expect(use == Bias::added || d.batch_count == 1, "BATCH_COUNT", d.batch_count,
           "1 for the gradient of a bias", kNotSupported);
  auto* data = static_cast<float*>(non_null(Named{"BIAS_POINTER", desc.bias}));
  const MatrixOut line =
      typed(encoding_of(type.value), use == Bias::sums_of_b
                                         ? row_major(data, 1, static_cast<Index>(d.cols))
                                         : col_major(data, static_cast<Index>(d.rows), 1));
  if (use == Bias::added) options.bias = line;
  if (use == Bias::gradient) options.bias_gradient = line;
  if (use == Bias::sums_of_a) options.a_sums = line;
  if (use == Bias::sums_of_b) options.b_sums = line;
}

// It has D's shape and order. For ReLU it is a mask, with one bit for each element.
void add_aux(MatmulOptions& options, Aux use, const MatmulDesc& desc, const Operand& d) {
  const bool is_mask = options.activation == Activation::relu;
  Operand aux = d;
  aux.name = "EPILOGUE_AUX";
  aux.data = static_cast<float*>(non_null(Named{"EPILOGUE_AUX_POINTER", desc.aux}));
  aux.ld = desc.aux_ld;
  aux.batch_stride = desc.aux_batch_stride;
  if (is_mask) {
    d.expect(d.order <= ACLBLASLT_ORDER_ROW, "ORDER", d.order, "ROW or COL with a mask",
             kNotSupported);
    aux.expect(aux.ld % 8 == 0, "LD", aux.ld, "a multiple of 8");
    aux.expect(aux.batch_stride % 8 == 0, "BATCH_STRIDE", aux.batch_stride, "a multiple of 8");
  } else {
    if (desc.aux_type != ACL_DT_UNDEFINED) aux.type = desc.aux_type;
    aux.expect_type(is_output(aux.type), "fp32, fp16, bf16 or FP8");
    options.z_scale = scale_at(desc.aux_scale);
  }
  MatrixOut view = aux.view();
  if (is_mask) view.elements.encoding = detail::Encoding::bit;
  if (use == Aux::written) options.pre_activation = view;
  if (use == Aux::read) options.gradient_at = view;
}

void add_epilogue(MatmulOptions& options, const MatmulDesc& desc, const Operand& d) {
  const Epilogue* epilogue = std::ranges::find(kEpilogues, desc.epilogue, &Epilogue::code);
  require(epilogue != std::end(kEpilogues), Named{"EPILOGUE", desc.epilogue},
          "an aclblasLtEpilogue_t");
  options.activation = epilogue->activation;
  if (!std::isnan(desc.argument0)) {
    (options.activation == Activation::swish ? options.swish_slope : options.clamp_min) =
        desc.argument0;
  }
  if (!std::isnan(desc.argument1) && options.activation == Activation::clamp)
    options.clamp_max = desc.argument1;
  if (epilogue->bias != Bias::none) add_bias(options, epilogue->bias, desc, d);
  if (epilogue->aux != Aux::none) add_aux(options, epilogue->aux, desc, d);
}

// Transform.

bool is_convertible(Index type) { return is_output(type) || is_fp4(type) || is_integer(type); }

void check_mixture(std::span<const Operand> all) {
  const auto is_ordinary = [](const Operand& x) { return is_float_or_half(x.type); };
  for (const Operand& x : all) {
    x.expect(x.batch_count <= 1, "BATCH_COUNT", x.batch_count, "1", kNotSupported);
    x.expect_type(is_convertible(x.type), "fp32, fp16, bf16, FP8, FP4, int8 or int32");
    for (const Operand& other : all) {
      x.expect_type(is_integer(x.type) == is_integer(other.type),
                    "no mixture of integer and floating types");
      x.expect_type(!is_fp8(x.type) || !is_fp4(other.type), "no mixture of FP8 and FP4");
    }
    x.expect_order();
    x.expect(x.order <= ACLBLASLT_ORDER_COL32 || !std::ranges::all_of(all, is_ordinary), "ORDER",
             x.order, "COL, ROW or COL32 for these types", kNotSupported);
  }
}

}  // namespace

Status aclblasLtMatmul(aclblasLtHandle_t lightHandle, aclblasLtMatmulDesc_t computeDesc,
                       const void* alpha, const void* A, aclblasLtMatrixLayout_t Adesc,
                       const void* B, aclblasLtMatrixLayout_t Bdesc, const void* beta,
                       const void* C, aclblasLtMatrixLayout_t Cdesc, void* D,
                       aclblasLtMatrixLayout_t Ddesc, const aclblasLtMatmulAlgo_t* algo,
                       void* workspace, size_t workspaceSizeInBytes, aclrtStream stream) {
  return lt_call([&] {
    non_null(ARG(lightHandle), kNotInitialized);
    const auto& desc = opened<MatmulDesc>(ARG(computeDesc));
    const Operand a = row_major_by_default(ARG(Adesc), A);
    const Operand b = row_major_by_default(ARG(Bdesc), B);
    const Operand c = row_major_by_default(ARG(Cdesc), C);
    const Operand d = row_major_by_default(ARG(Ddesc), D);
    non_null(ARG(alpha));
    non_null(ARG(beta));
    if (d.rows == 0 || d.cols == 0) return;

    non_null(ARG(A));
    non_null(ARG(B));
    non_null(ARG(D));
    if (reinterpret_cast<std::uintptr_t>(workspace) % 16 != 0) {
      fail(kInvalidValue, "workspace", "is not aligned to 16 bytes");
    }
    require(algo == nullptr || workspaceSizeInBytes >= algo->max_workspace_bytes,
            ARG(workspaceSizeInBytes), "at least algo's max_workspace_bytes");
    const uint64_t k = desc.transa == ACLBLAS_OP_N ? a.cols : a.rows;
    a.expect(!is_mx(a.type) || k % kScaleBlock == 0, "k", static_cast<Index>(k),
             "a multiple of 32");

    a.expect_type(is_float_or_half(a.type) || is_mx(a.type), "fp32, fp16, bf16, FP8 or FP4");
    b.expect_type(is_fp8(a.type) ? is_fp8(b.type) : b.type == a.type, "A's type, or FP8 with FP8");
    d.expect_type(is_output(d.type), "fp32, fp16, bf16 or FP8");
    require(desc.compute_type >= 0 && desc.compute_type <= ACLBLAS_COMPUTE_32F_FAST_TF32,
            Named{"the compute type", desc.compute_type}, "one that fp32 serves", kNotSupported);
    require(desc.pointer_mode == 0 || desc.pointer_mode == 1,
            Named{"POINTER_MODE", desc.pointer_mode}, "0 (host) or 1 (device)", kNotSupported);

    if (is_mx(a.type)) {
      non_null(Named{"A_SCALE_POINTER", desc.a_scale});
      non_null(Named{"B_SCALE_POINTER", desc.b_scale});
    }
    const Stream& on = known_stream(*lightHandle, stream);
    MatmulOptions options{
        .alpha = factor(on, as<float>(ARG(alpha))),
        .beta = factor(on, as<float>(ARG(beta))),
        .overflow = d.type == ACL_BF16 || is_fp8(d.type) ? Overflow::saturate : Overflow::infinity,
        .c_scale = scale_at(desc.c_scale),
        .d_scale = scale_at(desc.d_scale),
        .amax = desc.amax};
    if (C == nullptr) options.beta = on.read(static_cast<const float*>(beta));
    if (!is_known_zero(*options.beta)) non_null(ARG(C));

    transposes(Named{"TRANSA", desc.transa});
    transposes(Named{"TRANSB", desc.transb});
    a.expect_shape(desc.transa, d.rows, k);
    b.expect_shape(desc.transb, k, d.cols);
    c.expect_shape(ACLBLAS_OP_N, d.rows, d.cols);
    d.expect(d.batch_count >= 1, "BATCH_COUNT", d.batch_count, "at least 1");
    for (const Operand* x : {&a, &b, &c}) {
      x->expect(x->batch_count == d.batch_count, "BATCH_COUNT", x->batch_count,
                "the same as Ddesc's");
    }
    const MatrixOut out = d.view();
    if (!is_known_zero(*options.beta)) {
      c.expect_type(is_output(c.type), "fp32, fp16, bf16 or FP8");
      options.c = c.view();
    }
    add_epilogue(options, desc, d);
    if (is_mx(a.type)) {
      return matmul(on.checked(), mx_view(a, desc.transa, desc.a_scale, true),
                    mx_view(b, desc.transb, desc.b_scale, false), out, options);
    }
    options.a_scale = scale_at(desc.a_scale);
    options.b_scale = scale_at(desc.b_scale);
    matmul(on.checked(), a.view(desc.transa), b.view(desc.transb), out, options);
  });
}

Status aclblasLtMatrixTransform(aclblasLtHandle_t lightHandle,
                                aclblasLtMatrixTransformDesc_t transformDesc, const void* alpha,
                                const void* A, aclblasLtMatrixLayout_t Adesc, const void* beta,
                                const void* B, aclblasLtMatrixLayout_t Bdesc, void* C,
                                aclblasLtMatrixLayout_t Cdesc, aclrtStream stream) {
  return lt_call([&] {
    non_null(ARG(lightHandle), kNotInitialized);
    const auto& desc = opened<TransformDesc>(ARG(transformDesc));
    const Operand a(ARG(Adesc), A);
    const Operand c(ARG(Cdesc), C);
    non_null(ARG(alpha));
    if (c.rows == 0 || c.cols == 0) return;

    a.expect_type(is_convertible(a.type), "fp32, fp16, bf16, FP8, FP4, int8 or int32");
    const Named scale_type{"SCALE_TYPE", desc.scale_type};
    if (is_fp4(a.type) || is_fp4(c.type)) {
      require(scale_type.value == ACL_BF16 || scale_type.value == ACL_FLOAT, scale_type,
              "ACL_BF16 or ACL_FLOAT", kNotSupported);
    } else if (is_integer(a.type) && !is_fp8(c.type)) {
      require(scale_type.value == ACL_INT32, scale_type, "ACL_INT32", kNotSupported);
    } else {
      require(scale_type.value == ACL_FLOAT, scale_type, "ACL_FLOAT", kNotSupported);
    }
    const Stream& on = known_stream(*lightHandle, stream);
    const auto number_at = [&](const void* address) -> double {
      if (address == nullptr) return 0;
      if (scale_type.value == ACL_INT32) return on.read(static_cast<const std::int32_t*>(address));
      return on.read(static_cast<const float*>(address));
    };
    ConvertOptions options{
        .overflow = c.type == ACL_FLOAT8_E4M3FN ? Overflow::saturate : Overflow::infinity,
        .rounding = is_fp4(c.type)              ? Rounding::through_bfloat16
                    : c.type == ACL_FLOAT8_E5M2 ? Rounding::overflow_first
                                                : Rounding::once,
        .alpha = number_at(alpha),
        .beta = number_at(beta)};

    non_null(ARG(A));
    non_null(ARG(C));
    const bool adds = options.beta != 0;
    const Operand b = adds ? Operand(ARG(Bdesc), non_null(ARG(B))) : a;
    if (is_operation(desc.transa)) a.expect_shape(desc.transa, c.rows, c.cols);
    if (adds && is_operation(desc.transb)) b.expect_shape(desc.transb, c.rows, c.cols);
    transposes(Named{"TRANSA", desc.transa}, kNotSupported);
    transposes(Named{"TRANSB", desc.transb}, kNotSupported);
    check_mixture(std::array{a, b, c});
    if (adds) options.addend = b.view(desc.transb);
    convert(on.checked(), a.view(desc.transa), c.view(), options);
  });
}
