// The types that a chip's `native` instructions work on. Its dialect.h includes this, once it has
// defined RIDGE_HOST_DEVICE.
#pragma once

#include <ridge/types.h>

namespace ridge::cuda {

inline constexpr int kWarp = 32;

/// Elements that move in one instruction: up to 16 bytes, aligned to their size.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T at[kCount];
  RIDGE_HOST_DEVICE T& operator[](int index) { return at[index]; }
  RIDGE_HOST_DEVICE const T& operator[](int index) const { return at[index]; }
};

template <class To, class From>
RIDGE_HOST_DEVICE To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

enum class Route : std::uint8_t { plain, input, fresh };

/// The caller's line, by which the emulator tells which accesses of a warp are one instruction.
using Site = int;
#define RIDGE_SITE Site site = __builtin_LINE()

}  // namespace ridge::cuda
