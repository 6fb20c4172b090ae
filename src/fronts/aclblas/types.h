// Operands of matmul and convert, whose element type is an argument.
#pragma once

#include <ridge/matmul.h>

#include "fronts/aclblas/status.h"

namespace ridge::acl {

constexpr bool is_half(Index type) { return type == ACL_FLOAT16 || type == ACL_BF16; }
constexpr bool is_float_or_half(Index type) { return type == ACL_FLOAT || is_half(type); }
constexpr bool is_fp8(Index type) { return type == ACL_FLOAT8_E4M3FN || type == ACL_FLOAT8_E5M2; }
constexpr bool is_fp4(Index type) { return type == ACL_FLOAT4_E2M1; }
constexpr bool is_integer(Index type) { return type == ACL_INT8 || type == ACL_INT32; }

/// Of a type that one of the above accepts.
constexpr detail::Encoding encoding_of(Index type) {
  using enum detail::Encoding;
  return type == ACL_FLOAT16         ? float16
         : type == ACL_BF16          ? bfloat16
         : type == ACL_FLOAT8_E4M3FN ? e4m3
         : type == ACL_FLOAT8_E5M2   ? e5m2
         : type == ACL_FLOAT4_E2M1   ? e2m1
         : type == ACL_INT8          ? int8
         : type == ACL_INT32         ? int32
                                     : wide;
}

/// A view or a batch that was made as if of floats, with its real type. Steps count elements.
template <class Floats>
auto typed(detail::Encoding encoding, const Floats& view) {
  detail::AnyMatrix<detail::kWritable<Floats>> any(view);
  any.elements.encoding = encoding;
  return any;
}
template <class Floats>
auto typed(aclDataType type, const Floats& view) {
  return typed(encoding_of(type), view);
}

}  // namespace ridge::acl
