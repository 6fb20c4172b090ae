// What aclblasLt's handle and descriptors hold.
#pragma once

#include <limits>
#include <new>

#include "fronts/aclblas/log.h"

struct _aclblaslt_handle {
  int device;
};

namespace ridge::acl {

inline constexpr std::size_t kLtWorkspaceBytes = 32 << 20;

// Enums are kept as integers, since they are stored unchecked.

struct Layout {
  std::int32_t type;
  std::uint64_t rows;
  std::uint64_t cols;
  std::int64_t ld;
  bool has_ld;  // It was given, and is not the default for a 0.
  std::int32_t order = ACLBLASLT_ORDER_COL;
  bool has_order = false;
  std::int32_t batch_count = 1;
  std::int64_t batch_stride = 0;
};

struct MatmulDesc {
  static constexpr float kUnset = std::numeric_limits<float>::quiet_NaN();

  std::int32_t compute_type;
  std::int32_t transa = ACLBLAS_OP_N;
  std::int32_t transb = ACLBLAS_OP_N;
  std::int32_t epilogue = ACLBLASLT_EPILOGUE_DEFAULT;
  std::int32_t pointer_mode = 0;
  std::int32_t bias_type = ACL_DT_UNDEFINED;
  std::int32_t aux_type = ACL_DT_UNDEFINED;
  float argument0 = kUnset;
  float argument1 = kUnset;
  void* bias = nullptr;
  void* aux = nullptr;
  std::int64_t aux_ld = 0;
  std::int64_t aux_batch_stride = 0;
  const void* a_scale = nullptr;
  const void* b_scale = nullptr;
  const void* c_scale = nullptr;
  const void* d_scale = nullptr;
  const void* aux_scale = nullptr;
  float* amax = nullptr;
};

struct Preference {
  std::uint32_t search_mode = 0;
  std::uint64_t workspace_bytes = kLtWorkspaceBytes;
};

struct TransformDesc {
  std::int32_t scale_type;
  std::int32_t pointer_mode = 0;
  std::int32_t transa = ACLBLAS_OP_N;
  std::int32_t transb = ACLBLAS_OP_N;
};

/// The state inside one of the header's opaque structures.
template <class State, class Opaque>
State& opened(Named<Opaque*> descriptor) {
  static_assert(sizeof(State) <= sizeof(Opaque) && alignof(State) <= alignof(Opaque));
  return *std::launder(reinterpret_cast<State*>(non_null(descriptor)));
}

/// As guarded, and traces the call.
template <class Body>
Status lt_call(const Body& body, const char* function = __builtin_FUNCTION()) {
  log_lt(ACLBLASLT_LOG_MASK_API_TRACE, function, "called");
  return guarded(body, function);
}

}  // namespace ridge::acl
