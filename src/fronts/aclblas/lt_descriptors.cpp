// aclblasLt's handle, descriptors and algorithms: everything that only keeps what it is told.
#include <cstring>
#include <span>

#include "fronts/aclblas/device.h"
#include "fronts/aclblas/lt.h"
#include "fronts/aclblas/types.h"

using namespace ridge::acl;

namespace {

constexpr int kVersion[] = {1, 0, 0};

// Where an attribute is kept. It has no bytes if there is no such attribute.
using Field = std::span<std::byte>;

template <class T>
Field field(T& member) {
  return std::as_writable_bytes(std::span(&member, 1));
}

// clang-format off
Field field_of(Layout& layout, int attr) {
  switch (attr) {
    case ACLBLASLT_MATRIX_LAYOUT_BATCH_COUNT:          return field(layout.batch_count);
    case ACLBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return field(layout.batch_stride);
    case ACLBLASLT_MATRIX_LAYOUT_TYPE:                 return field(layout.type);
    case ACLBLASLT_MATRIX_LAYOUT_ORDER:                return field(layout.order);
    case ACLBLASLT_MATRIX_LAYOUT_ROWS:                 return field(layout.rows);
    case ACLBLASLT_MATRIX_LAYOUT_COLS:                 return field(layout.cols);
    case ACLBLASLT_MATRIX_LAYOUT_LD:                   return field(layout.ld);
    default:                                           return {};
  }
}

Field field_of(MatmulDesc& desc, int attr) {
  switch (attr) {
    case ACLBLASLT_MATMUL_DESC_TRANSA:                     return field(desc.transa);
    case ACLBLASLT_MATMUL_DESC_TRANSB:                     return field(desc.transb);
    case ACLBLASLT_MATMUL_DESC_EPILOGUE:                   return field(desc.epilogue);
    case ACLBLASLT_MATMUL_DESC_BIAS_POINTER:               return field(desc.bias);
    case ACLBLASLT_MATMUL_DESC_BIAS_DATA_TYPE:             return field(desc.bias_type);
    case ACLBLASLT_MATMUL_DESC_A_SCALE_POINTER:            return field(desc.a_scale);
    case ACLBLASLT_MATMUL_DESC_B_SCALE_POINTER:            return field(desc.b_scale);
    case ACLBLASLT_MATMUL_DESC_C_SCALE_POINTER:            return field(desc.c_scale);
    case ACLBLASLT_MATMUL_DESC_D_SCALE_POINTER:            return field(desc.d_scale);
    case ACLBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER: return field(desc.aux_scale);
    case ACLBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER:       return field(desc.aux);
    case ACLBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD:            return field(desc.aux_ld);
    case ACLBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE:  return field(desc.aux_batch_stride);
    case ACLBLASLT_MATMUL_DESC_POINTER_MODE:               return field(desc.pointer_mode);
    case ACLBLASLT_MATMUL_DESC_AMAX_D_POINTER:             return field(desc.amax);
    case ACLBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE:     return field(desc.aux_type);
    case ACLBLASLT_MATMUL_DESC_EPILOGUE_ACT_ARG0_EXT:      return field(desc.argument0);
    case ACLBLASLT_MATMUL_DESC_EPILOGUE_ACT_ARG1_EXT:      return field(desc.argument1);
    default:                                               return {};
  }
}

Field field_of(Preference& preference, int attr) {
  switch (attr) {
    case ACLBLASLT_MATMUL_PREF_SEARCH_MODE:         return field(preference.search_mode);
    case ACLBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return field(preference.workspace_bytes);
    default:                                        return {};
  }
}

Field field_of(TransformDesc& desc, int attr) {
  switch (attr) {
    case ACLBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE:   return field(desc.scale_type);
    case ACLBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE: return field(desc.pointer_mode);
    case ACLBLASLT_MATRIX_TRANSFORM_DESC_TRANSA:       return field(desc.transa);
    case ACLBLASLT_MATRIX_TRANSFORM_DESC_TRANSB:       return field(desc.transb);
    default:                                           return {};
  }
}
// clang-format on

// An algorithm is a hint that the core has no use for, so it is only remembered.
struct Algorithm {
  static constexpr std::uint32_t kMark = 0x52696467;

  std::uint32_t tile = ACLBLASLT_MATMUL_TILE_128x128;
  std::uint32_t depth = 128;
  std::uint32_t splits = 1;
  std::uint32_t option = 0;
  std::uint32_t stages = ACLBLASLT_MATMUL_STAGES_1;
  std::uint32_t reduction = ACLBLASLT_REDUCTION_SCHEME_NONE;
  std::uint32_t id = computed_id();

  std::uint32_t computed_id() const {
    const std::uint32_t rows = tile > ACLBLASLT_MATMUL_TILE_128x256 ? 256 : 128;
    const std::uint32_t cols = tile % 2 == 0 ? 256 : 128;
    return (option << 28) + (rows << 16) + (cols << 8) + (depth << 2) + splits;
  }

  static constexpr int kCount = 108;
  /// In the order of their ids.
  static Algorithm numbered(std::uint32_t i) {
    return {
        .tile = i / 9 % 4 + 1, .depth = 64U << i / 3 % 3, .splits = i % 3 + 1, .option = i / 36};
  }

  static Algorithm of(const aclblasLtMatmulAlgo_t* algo) {
    const std::uint8_t* data = non_null(ARG(algo))->data;
    if (std::memcmp(data, &kMark, sizeof kMark) != 0) {
      fail(kInvalidValue, "algo", "came from neither AlgoInit nor AlgoGetHeuristic");
    }
    return {data[4], data[5] * 64U, data[6], data[7], data[8], data[9]};
  }
  void store(aclblasLtMatmulAlgo_t& algo) const {
    std::memcpy(algo.data, &kMark, sizeof kMark);
    int place = sizeof kMark;
    for (const auto value : {tile, depth / 64, splits, option, stages, reduction}) {
      algo.data[place++] = static_cast<std::uint8_t>(value);
    }
  }
};

// clang-format off
Field field_of(Algorithm& algorithm, int attr) {
  switch (attr) {
    case ACLBLASLT_ALGO_CONFIG_ID:               return field(algorithm.id);
    case ACLBLASLT_ALGO_CONFIG_TILE_ID:          return field(algorithm.tile);
    case ACLBLASLT_ALGO_CONFIG_STAGES_ID:        return field(algorithm.stages);
    case ACLBLASLT_ALGO_CONFIG_SPLITK_NUM:       return field(algorithm.splits);
    case ACLBLASLT_ALGO_CONFIG_REDUCTION_SCHEME: return field(algorithm.reduction);
    case ACLBLASLT_ALGO_CONFIG_CUSTOM_OPTION:    return field(algorithm.option);
    default:                                     return {};
  }
}
// clang-format on

template <class State>
Field known_field(State& state, int attr) {
  const Field found = field_of(state, attr);
  require(!found.empty(), ARG(attr), "an attribute that is implemented",
          std::same_as<State, Layout> ? kInvalidValue : kNotSupported);
  return found;
}

// A copy, so that a value which is then refused changes nothing.
template <class State>
State with_attribute(State state, int attr, const void* buf, size_t sizeInBytes) {
  non_null(ARG(buf));
  const Field to = known_field(state, attr);
  require(sizeInBytes == to.size(), ARG(sizeInBytes), to.size() == 4 ? "4" : "8");
  std::memcpy(to.data(), buf, to.size());
  return state;
}

template <class State>
void get_attribute(State state, int attr, void* buf, size_t sizeInBytes, size_t* sizeWritten) {
  non_null(ARG(buf));
  const Field from = known_field(state, attr);
  const bool fits = sizeInBytes >= from.size();
  if (sizeWritten != nullptr && (fits || !std::same_as<State, Layout>)) *sizeWritten = from.size();
  if (!fits) fail_below(ARG(sizeInBytes), std::ssize(from));
  std::memcpy(buf, from.data(), from.size());
}

template <class Opaque, class State>
void create(Named<Opaque**> descriptor, const State& state) {
  non_null(descriptor);
  *descriptor.value = new Opaque;
  new (*descriptor.value) State(state);
}

// Whether the functions about algorithms know these inputs.
void require_inputs(int computeType, int Atype, int Btype, Status status) {
  const auto computes = [&](auto... kinds) { return ((computeType == kinds) || ...); };
  const bool in_fp32 = computes(ACLBLAS_COMPUTE_32F, ACLBLAS_COMPUTE_32F_PEDANTIC);
  require(is_float_or_half(Atype) || is_fp8(Atype) || is_fp4(Atype) || Atype == ACL_INT8,
          Named{"the type of A", Atype}, "fp32, fp16, bf16, FP8, FP4 or int8", status);
  require(is_fp8(Atype) ? is_fp8(Btype) : Btype == Atype, Named{"the type of B", Btype},
          "A's type, or FP8 with FP8", status);
  require(Atype == ACL_FLOAT  ? in_fp32 || computes(ACLBLAS_COMPUTE_32F_FAST_TF32)
          : Atype == ACL_BF16 ? in_fp32 || computes(ACLBLAS_COMPUTE_32F_FAST_16BF)
          : Atype == ACL_FLOAT16
              ? in_fp32 || computes(ACLBLAS_COMPUTE_16F, ACLBLAS_COMPUTE_16F_PEDANTIC,
                                    ACLBLAS_COMPUTE_32F_FAST_16F)
          : Atype == ACL_INT8 ? computes(ACLBLAS_COMPUTE_32I, ACLBLAS_COMPUTE_32I_PEDANTIC)
                              : computes(ACLBLAS_COMPUTE_32F),
          ARG(computeType), "one that suits the type of A", status);
}

void require_types(int computeType, int Atype, int Btype, int Ctype, int Dtype) {
  require_inputs(computeType, Atype, Btype, kNotSupported);
  require(Ctype == Dtype, ARG(Ctype), "the same as Dtype", kNotSupported);
}

}  // namespace

Status aclblasLtGetVersion(size_t* version) {
  return lt_call(
      [&] { *non_null(ARG(version)) = kVersion[0] << 24 | kVersion[1] << 16 | kVersion[2]; });
}

Status aclblasLtGetProperty(aclblasLtPropertyType_t type, int* value) {
  return lt_call([&] {
    require(static_cast<unsigned>(type) < std::size(kVersion), ARG(type), "a part of the version");
    *non_null(ARG(value)) = kVersion[type];
  });
}

Status aclblasLtCreate(aclblasLtHandle_t* lightHandle) {
  return lt_call([&] {
    non_null(ARG(lightHandle));
    const int device = current_device();
    if (device < 0) fail(kNotInitialized, "the thread", "has no device; call aclrtSetDevice");
    log_lt(ACLBLASLT_LOG_MASK_INFO, "aclblasLtCreate", device_message().c_str());
    *lightHandle = new _aclblaslt_handle{device};
  });
}

Status aclblasLtDestroy(aclblasLtHandle_t lightHandle) {
  return lt_call([&] { delete non_null(ARG(lightHandle)); });
}

Status aclblasLtMatrixLayoutCreate(aclblasLtMatrixLayout_t* matLayout, aclDataType type,
                                   uint64_t rows, uint64_t cols, int64_t ld) {
  return lt_call([&] {
    at_least(ARG(ld), 0);
    create(ARG(matLayout),
           Layout{type, rows, cols, ld != 0 ? ld : static_cast<int64_t>(rows), ld != 0});
  });
}

Status aclblasLtMatrixLayoutDestroy(aclblasLtMatrixLayout_t matLayout) {
  return lt_call([&] { delete non_null(ARG(matLayout)); });
}

Status aclblasLtMatrixLayoutSetAttribute(aclblasLtMatrixLayout_t matLayout,
                                         aclblasLtMatrixLayoutAttribute_t attr, const void* buf,
                                         size_t sizeInBytes) {
  return lt_call([&] {
    auto& layout = opened<Layout>(ARG(matLayout));
    layout = with_attribute(layout, attr, buf, sizeInBytes);
    if (attr == ACLBLASLT_MATRIX_LAYOUT_ORDER) layout.has_order = true;
    if (attr == ACLBLASLT_MATRIX_LAYOUT_LD) layout.has_ld = true;
  });
}

Status aclblasLtMatrixLayoutGetAttribute(aclblasLtMatrixLayout_t matLayout,
                                         aclblasLtMatrixLayoutAttribute_t attr, void* buf,
                                         size_t sizeInBytes, size_t* sizeWritten) {
  return lt_call(
      [&] { get_attribute(opened<Layout>(ARG(matLayout)), attr, buf, sizeInBytes, sizeWritten); });
}

// The factors are floats whatever the scale type.
Status aclblasLtMatmulDescCreate(aclblasLtMatmulDesc_t* matmulDesc,
                                 aclblasComputeType_t computeType, aclDataType) {
  return lt_call([&] { create(ARG(matmulDesc), MatmulDesc{computeType}); });
}

Status aclblasLtMatmulDescInit(aclblasLtMatmulDesc_t matmulDesc, aclblasComputeType_t computeType,
                               aclDataType) {
  return lt_call([&] { new (non_null(ARG(matmulDesc))) MatmulDesc{computeType}; });
}

Status aclblasLtMatmulDescDestroy(aclblasLtMatmulDesc_t matmulDesc) {
  return lt_call([&] { delete non_null(ARG(matmulDesc)); });
}

Status aclblasLtMatmulDescSetAttribute(aclblasLtMatmulDesc_t matmulDesc,
                                       aclblasLtMatmulDescAttribute_t attr, const void* buf,
                                       size_t sizeInBytes) {
  return lt_call([&] {
    auto& desc = opened<MatmulDesc>(ARG(matmulDesc));
    non_null(ARG(buf));
    // An operand's type decides what its scales are.
    if (attr == ACLBLASLT_MATMUL_DESC_A_SCALE_MODE || attr == ACLBLASLT_MATMUL_DESC_B_SCALE_MODE)
      return;
    desc = with_attribute(desc, attr, buf, sizeInBytes);
  });
}

Status aclblasLtMatmulDescGetAttribute(aclblasLtMatmulDesc_t desc,
                                       aclblasLtMatmulDescAttribute_t attr, void* buf,
                                       size_t sizeInBytes, size_t* sizeWritten) {
  return lt_call(
      [&] { get_attribute(opened<MatmulDesc>(ARG(desc)), attr, buf, sizeInBytes, sizeWritten); });
}

Status aclblasLtMatmulPreferenceCreate(aclblasLtMatmulPreference_t* pref) {
  return lt_call([&] { create(ARG(pref), Preference{}); });
}

Status aclblasLtMatmulPreferenceDestroy(aclblasLtMatmulPreference_t pref) {
  return lt_call([&] { delete non_null(ARG(pref)); });
}

Status aclblasLtMatmulPreferenceSetAttribute(aclblasLtMatmulPreference_t pref,
                                             aclblasLtMatmulPreferenceAttribute_t attr,
                                             const void* buf, size_t sizeInBytes) {
  return lt_call([&] {
    auto& preference = opened<Preference>(ARG(pref));
    const Preference next = with_attribute(preference, attr, buf, sizeInBytes);
    require(next.search_mode <= 2, Named{"*buf", next.search_mode}, "0 to 2");
    require(next.workspace_bytes <= INT64_MAX, Named{"*buf", next.workspace_bytes},
            "0 to INT64_MAX");
    preference = next;
  });
}

Status aclblasLtMatmulPreferenceGetAttribute(aclblasLtMatmulPreference_t pref,
                                             aclblasLtMatmulPreferenceAttribute_t attr, void* buf,
                                             size_t sizeInBytes, size_t* sizeWritten) {
  return lt_call(
      [&] { get_attribute(opened<Preference>(ARG(pref)), attr, buf, sizeInBytes, sizeWritten); });
}

Status aclblasLtMatrixTransformDescCreate(aclblasLtMatrixTransformDesc_t* transformDesc,
                                          aclDataType scaleType) {
  return lt_call([&] { create(ARG(transformDesc), TransformDesc{scaleType}); });
}

Status aclblasLtMatrixTransformDescDestroy(aclblasLtMatrixTransformDesc_t transformDesc) {
  return lt_call([&] { delete non_null(ARG(transformDesc)); });
}

Status aclblasLtMatrixTransformDescSetAttribute(aclblasLtMatrixTransformDesc_t transformDesc,
                                                aclblasLtMatrixTransformDescAttribute_t attr,
                                                const void* buf, size_t sizeInBytes) {
  return lt_call([&] {
    auto& desc = opened<TransformDesc>(ARG(transformDesc));
    desc = with_attribute(desc, attr, buf, sizeInBytes);
  });
}

Status aclblasLtMatrixTransformDescGetAttribute(aclblasLtMatrixTransformDesc_t transformDesc,
                                                aclblasLtMatrixTransformDescAttribute_t attr,
                                                void* buf, size_t sizeInBytes,
                                                size_t* sizeWritten) {
  return lt_call([&] {
    get_attribute(opened<TransformDesc>(ARG(transformDesc)), attr, buf, sizeInBytes, sizeWritten);
  });
}

Status aclblasLtMatmulAlgoInit(aclblasLtHandle_t lightHandle, aclblasComputeType_t computeType,
                               aclDataType scaleType, aclDataType Atype, aclDataType Btype,
                               aclDataType Ctype, aclDataType Dtype, int algoId,
                               aclblasLtMatmulAlgo_t* algo) {
  return lt_call([&] {
    non_null(ARG(algo));
    non_null(ARG(lightHandle), kNotInitialized);
    at_least(ARG(algoId), 0);
    require_types(computeType, Atype, Btype, Ctype, Dtype);
    require(Dtype != ACL_FLOAT || scaleType == ACL_FLOAT || scaleType == ACL_DT_UNDEFINED,
            ARG(scaleType), "ACL_FLOAT, as D is", kNotSupported);
    Algorithm found;
    for (int i = 0; algoId != 0 && found.id != static_cast<unsigned>(algoId); ++i) {
      require(i < Algorithm::kCount, ARG(algoId), "0, or one from AlgoGetIds");
      found = Algorithm::numbered(i);
    }
    *algo = {.max_workspace_bytes = kLtWorkspaceBytes};
    found.store(*algo);
  });
}

Status aclblasLtMatmulAlgoConfigSetAttribute(aclblasLtMatmulAlgo_t* algo,
                                             aclblasLtMatmulAlgoConfigAttributes_t attr,
                                             const void* buf, size_t sizeInBytes) {
  return lt_call([&] {
    const Algorithm old = Algorithm::of(algo);
    non_null(ARG(buf));
    require(attr != ACLBLASLT_ALGO_CONFIG_ID, ARG(attr), "one that can be set", kNotSupported);
    Algorithm next = with_attribute(old, attr, buf, sizeInBytes);
    if (next.tile == 0) next.tile = old.tile;
    if (next.stages == 0) next.stages = old.stages;
    require(next.splits >= 1 && next.splits <= 255, Named{"*buf", next.splits}, "1 to 255");
    for (const auto value : {next.tile, next.stages})
      require(value <= 4, Named{"*buf", value}, "0 to 4");
    for (const auto value : {next.reduction, next.option})
      require(value <= 2, Named{"*buf", value}, "0 to 2");
    next.store(*algo);
    if (next.splits > 1) algo->max_workspace_bytes = kLtWorkspaceBytes;
  });
}

Status aclblasLtMatmulAlgoConfigGetAttribute(const aclblasLtMatmulAlgo_t* algo,
                                             aclblasLtMatmulAlgoConfigAttributes_t attr, void* buf,
                                             size_t sizeInBytes, size_t* sizeWritten) {
  return lt_call([&] {
    Algorithm algorithm = Algorithm::of(algo);
    if (sizeInBytes != 0) return get_attribute(algorithm, attr, buf, sizeInBytes, sizeWritten);
    non_null(ARG(sizeWritten));
    *sizeWritten = known_field(algorithm, attr).size();
  });
}

Status aclblasLtMatmulAlgoGetIds(aclblasLtHandle_t lightHandle, aclblasComputeType_t computeType,
                                 aclDataType, aclDataType Atype, aclDataType Btype,
                                 aclDataType Ctype, aclDataType Dtype, int* algoIdsArray,
                                 int algoIdsArrayLength, int* numAlgoIds) {
  return lt_call([&] {
    *non_null(ARG(numAlgoIds)) = 0;
    non_null(ARG(lightHandle), kNotInitialized);
    non_null(ARG(algoIdsArray));
    at_least(ARG(algoIdsArrayLength), 1);
    require_types(computeType, Atype, Btype, Ctype, Dtype);
    *numAlgoIds = std::min(algoIdsArrayLength, Algorithm::kCount);
    for (int i = 0; i < *numAlgoIds; ++i)
      algoIdsArray[i] = static_cast<int>(Algorithm::numbered(i).id);
  });
}

// One result, which needs no workspace and so suits every preference.
Status aclblasLtMatmulAlgoGetHeuristic(aclblasLtHandle_t lightHandle,
                                       aclblasLtMatmulDesc_t matmulDesc,
                                       aclblasLtMatrixLayout_t Adesc, aclblasLtMatrixLayout_t Bdesc,
                                       aclblasLtMatrixLayout_t Cdesc, aclblasLtMatrixLayout_t Ddesc,
                                       aclblasLtMatmulPreference_t, int requestedAlgoCount,
                                       aclblasLtMatmulHeuristicResult_t heuristicResultsArray[],
                                       int* returnAlgoCount) {
  return lt_call([&] {
    *non_null(ARG(returnAlgoCount)) = 0;
    at_least(ARG(requestedAlgoCount), 1);
    aclblasLtMatmulHeuristicResult_t& result = *non_null(ARG(heuristicResultsArray));
    non_null(ARG(lightHandle));
    const auto& desc = opened<MatmulDesc>(ARG(matmulDesc));
    for (const auto layout : {ARG(Adesc), ARG(Bdesc), ARG(Cdesc), ARG(Ddesc)}) non_null(layout);
    result.state = kInvalidValue;
    require_inputs(desc.compute_type, opened<Layout>(ARG(Adesc)).type,
                   opened<Layout>(ARG(Bdesc)).type, kInvalidValue);
    result = {};
    Algorithm().store(result.algo);
    *returnAlgoCount = 1;
  });
}
