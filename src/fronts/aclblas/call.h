// What the functions of cann_ops_blas.h are made of. Each view checks the arguments that it is made
// from, so a function states only the order of its checks where their statuses differ.
#pragma once

#include <ridge/views.h>

#include <algorithm>
#include <cmath>

#include "fronts/aclblas/device.h"

struct _aclblas_handle {
  // Programs look at these three, in this order.
  aclrtStream stream = nullptr;
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;

  int device = 0;
  ridge::acl::DeviceBlock own_workspace;
  std::shared_ptr<ridge::acl::Stream> bound;  ///< Null if `stream` is unknown to the runtime.
};

namespace ridge::acl {

inline const Stream& stream_of(aclblasHandle_t handle, Status if_null = kNullHandle) {
  const Stream* bound = non_null(ARG(handle), if_null)->bound.get();
  if (bound == nullptr || bound->is_destroyed.load(std::memory_order_relaxed)) {
    fail(ACLBLAS_STATUS_EXECUTION_FAILED, "handle", "is bound to a stream that does not exist");
  }
  return *bound;
}

/// Runs body(stream). A few functions give another status for a null handle.
template <class Body>
Status call(aclblasHandle_t handle, Status if_null, const Body& body,
            const char* function = __builtin_FUNCTION()) {
  return guarded([&] { body(stream_of(handle, if_null)); }, function);
}
template <class Body>
Status call(aclblasHandle_t handle, const Body& body, const char* function = __builtin_FUNCTION()) {
  return call(handle, kNullHandle, body, function);
}

// Sizes and options.

template <class... Sizes>
void require_sizes(Sizes... sizes) {
  (at_least(sizes, 0), ...);
}

/// Refuses negative sizes, and then says whether any is zero.
template <class... Sizes>
[[gnu::always_inline]] inline bool is_empty(Sizes... sizes) {
  require_sizes(sizes...);
  return ((sizes.value == 0) || ...);
}

inline Uplo uplo_of(Number uplo, Status status = kInvalidValue) {
  require(uplo.value == ACLBLAS_UPPER || uplo.value == ACLBLAS_LOWER, uplo,
          "ACLBLAS_UPPER or ACLBLAS_LOWER", status);
  return uplo.value == ACLBLAS_UPPER ? Uplo::upper : Uplo::lower;
}

inline Diag diag_of(Number diag) {
  require(diag.value == ACLBLAS_NON_UNIT || diag.value == ACLBLAS_UNIT, diag,
          "ACLBLAS_NON_UNIT or ACLBLAS_UNIT");
  return diag.value == ACLBLAS_UNIT ? Diag::unit : Diag::stored;
}

inline Side side_of(Number side, Status status = kInvalidValue) {
  require(side.value == ACLBLAS_SIDE_LEFT || side.value == ACLBLAS_SIDE_RIGHT, side,
          "ACLBLAS_SIDE_LEFT or ACLBLAS_SIDE_RIGHT", status);
  return side.value == ACLBLAS_SIDE_LEFT ? Side::left : Side::right;
}

inline bool is_operation(Index trans) { return trans >= ACLBLAS_OP_N && trans <= ACLBLAS_OP_C; }

inline bool transposes(Number trans, Status status = kInvalidValue) {
  require(is_operation(trans.value), trans, "ACLBLAS_OP_N, ACLBLAS_OP_T or ACLBLAS_OP_C", status);
  return trans.value != ACLBLAS_OP_N;
}

/// For the functions that refuse ACLBLAS_OP_C.
inline void require_n_or_t(Number trans) {
  require(trans.value == ACLBLAS_OP_N || trans.value == ACLBLAS_OP_T, trans,
          "ACLBLAS_OP_N or ACLBLAS_OP_T", kInvalidEnum);
}

template <class T, detail::Kind kKind>
detail::View<const T, kKind> op(Number trans, const detail::View<T, kKind>& a) {
  if (!transposes(trans)) return a;
  if (trans.value == ACLBLAS_OP_C) return adjoint(a);
  return transposed(a);
}

/// As the core: no address space is larger, and offsets within it cannot overflow.
inline void require_span(Number step, Index count, Index element_bytes) {
  const double bytes = std::abs(static_cast<double>(step.value)) * static_cast<double>(count) *
                       static_cast<double>(element_bytes);
  require(bytes <= 0x1p56, step, "less, as the operand would span over 2^56 bytes");
}

// Elements and scalars.

using Complex = std::complex<float>;

/// The same argument, with the type that the core knows its elements by.
template <class T, class From>
auto as(Named<From*> pointer) {
  using Pointer = std::conditional_t<std::is_const_v<From>, const T*, T*>;
  return Named{pointer.name, reinterpret_cast<Pointer>(pointer.value)};
}

inline Complex complex_of(aclblasComplex value) { return {value.real, value.imag}; }

/// An alpha or a beta, on the host or on the device.
template <class T>
[[gnu::always_inline]] inline Factor<T> factor(const Stream& on, Named<const T*> scalar) {
  return on.is_remote(non_null(scalar)) ? on_device(scalar.value) : Factor<T>(*scalar.value);
}

template <class T>
bool is_known_zero(const Factor<T>& factor) {
  return !factor.is_on_device() && factor.value() == T{0};
}

// Views. A shape is a view with no address yet, for when that is checked later.
// Out of line, they pass through memory, which adds 20 ns to a 16 x 16 Ssymv on Ice Lake.

template <class T>
[[gnu::always_inline]] inline Vector<T> vector_shape(Index size, Number inc) {
  require(inc.value != 0 && inc.value != INT32_MIN, inc, "neither 0 nor INT_MIN");
  require_span(inc, size, sizeof(T));
  return vector<T>(nullptr, size, inc.value);
}

template <class T>
[[gnu::always_inline]] inline Matrix<T> matrix_shape(Index rows, Index cols, Number ld) {
  at_least(ld, std::max<Index>(rows, 1));
  require_span(ld, cols, sizeof(T));
  return col_major<T>(nullptr, rows, cols, ld.value);
}

/// Gives a shape its address, which may be null if it has no elements.
template <class T, detail::Kind kKind>
[[gnu::always_inline]] inline detail::View<T, kKind> placed(Named<T*> data,
                                                            const detail::View<T, kKind>& shape) {
  if (shape.rows() != 0 && shape.cols() != 0) non_null(data);
  return {data.value, detail::Access::form(shape)};
}

template <class T>
[[gnu::always_inline]] inline Vector<T> vector_at(Named<T*> data, Index size, Number inc) {
  vector_shape<T>(size, inc);
  return vector(size != 0 ? non_null(data) : data.value, size, inc.value);
}

template <class T>
[[gnu::always_inline]] inline Matrix<T> matrix_at(Named<T*> data, Index rows, Index cols,
                                                  Number ld) {
  return placed(data, matrix_shape<T>(rows, cols, ld));
}

template <class T>
Matrix<T> row_major_at(Named<T*> data, Index rows, Index cols, Number ld) {
  return transposed(matrix_at(data, cols, rows, ld));
}

template <class T>
Packed<T> packed_at(Named<T*> data, Number order) {
  require_span(order, order.value, sizeof(T));
  return packed(non_null(data), order.value);
}

template <class T, detail::Kind kKind>
Triangular<const T> triangle(aclblasFillMode_t uplo, aclblasOperation_t trans,
                             aclblasDiagType_t diag, const detail::View<T, kKind>& a) {
  return op(ARG(trans), triangular(a, uplo_of(ARG(uplo)), diag_of(ARG(diag))));
}

/// A batch by pointers. If it is not read, then neither is the array.
template <class T, class Member>
Batch<Member> batch_at(Named<T* const*> array, Index count, const Member& shape,
                       bool is_read = true) {
  if (count != 0) non_null(array);
  if (!is_read) return batch(shape, count, 0);
  return batch(reinterpret_cast<typename Batch<Member>::Element* const*>(array.value), count,
               shape);
}

}  // namespace ridge::acl
