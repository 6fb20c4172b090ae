// How a call fails: a Failure is thrown inside the library, and becomes a status at its edge.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <string>
#include <type_traits>

// What these declare is all that the library exports.
#pragma GCC visibility push(default)
#include <cann_ops_blas.h>
#include <cann_ops_blasLt.h>
#pragma GCC visibility pop

namespace ridge::acl {

using Status = aclblasStatus_t;
inline constexpr Status kInvalidValue = ACLBLAS_STATUS_INVALID_VALUE;
inline constexpr Status kInvalidEnum = ACLBLAS_STATUS_INVALID_ENUM;
inline constexpr Status kNotSupported = ACLBLAS_STATUS_NOT_SUPPORTED;
inline constexpr Status kNotInitialized = ACLBLAS_STATUS_NOT_INITIALIZED;
inline constexpr Status kNullHandle = ACLBLAS_STATUS_HANDLE_IS_NULLPTR;

/// An argument, and what the header calls it.
template <class T>
struct Named {
  const char* name;
  T value;
};
template <class T>
Named(const char*, T) -> Named<T>;
#define ARG(parameter) (::ridge::acl::Named{#parameter, parameter})

/// Any integer or enum argument.
struct Number {
  template <class T>
  Number(Named<T> argument) : name(argument.name) {
    // An enum with no negative constant is unsigned, but what the caller cast to it was an int.
    value = static_cast<std::conditional_t<std::is_enum_v<T>, int, std::int64_t>>(argument.value);
  }

  const char* name;
  std::int64_t value;
};

/// `code` is a Status, or an aclError in the runtime.
[[noreturn]] void fail(int code, const char* name, const char* complaint);
[[noreturn]] void fail(int code, Number argument, const char* expected);
[[noreturn]] void fail_below(Number argument, std::int64_t least);

inline void require(bool holds, Number argument, const char* expected, int code = kInvalidValue) {
  if (!holds) fail(code, argument, expected);
}

inline std::int64_t at_least(Number argument, std::int64_t least) {
  if (argument.value < least) fail_below(argument, least);
  return argument.value;
}

template <class T>
[[gnu::always_inline]] inline T* non_null(Named<T*> pointer, int code = kInvalidValue) {
  if (pointer.value == nullptr) fail(code, pointer.name, "is a null pointer");
  return pointer.value;
}

/// Records the exception in flight as the thread's last error, logs it, and gives its code.
int report_failure(const char* function) noexcept;

/// The body of a function of aclblas. No exception leaves it.
template <class Body>
Status guarded(const Body& body, const char* function = __builtin_FUNCTION()) noexcept {
  try {
    body();
    return ACLBLAS_STATUS_SUCCESS;
  } catch (...) {
    return static_cast<Status>(report_failure(function));
  }
}

}  // namespace ridge::acl
