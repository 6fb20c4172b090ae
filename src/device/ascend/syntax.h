// The few spellings that a host compiler cannot parse, or that a model cannot watch. The tests'
// model defines its own in the headers that stand for Huawei's, so include one of those first.
#pragma once

#include <type_traits>

namespace ridge::ascend {

template <class Entry>
struct TakesPlainData {};
template <class... Parameters>
struct TakesPlainData<void(Parameters...)> {
  static_assert((... && (std::is_trivial_v<Parameters> && std::is_standard_layout_v<Parameters>)),
                "a kernel's arguments must be plain data");
};

}  // namespace ridge::ascend

// clang-format off
#ifndef RIDGE_LAUNCH
/// As in RIDGE_LAUNCH(entry, cores, 0, stream)(arguments).
#define RIDGE_LAUNCH(entry, ...) \
  void(::ridge::ascend::TakesPlainData<decltype(entry)>()), entry<<<__VA_ARGS__>>>
#define RIDGE_SHARED_BYTES(name) extern __ubuf__ char name[]
#define RIDGE_LOAD(from, site) (*(from))
#define RIDGE_STORE(to, value, site) (*(to) = (value))
#define RIDGE_COUNT(event)
#define RIDGE_UNROLLED _Pragma("unroll")
#define RIDGE_ROLLED _Pragma("unroll 1")
#endif
// clang-format on
