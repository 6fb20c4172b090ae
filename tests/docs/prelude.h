// The names that the manual's C++ examples use without declaring them. All memory is also the
// emulated GPU's.
#pragma once

#include <ridge/ridge.h>

#include <vector>

#include "emulator/emulator.h"

namespace example {

using namespace ridge;

template <class T>
T* memory(T value = T(1.0F)) {
  constexpr Index kCount = 1 << 14;
  T* const data = (new std::vector<T>(kCount, value))->data();
  emulator::ridge_cuda_emulator()->adopt(data, kCount * sizeof(T));
  return data;
}

inline const Context ctx;
inline void* const stream = nullptr;
inline constexpr Index m = 32, n = 32, k = 32, kl = 2, ku = 3, ld = 40, count = 2;
inline constexpr float alpha = 2, beta = 0.5;
inline constexpr Side side = Side::left;
inline constexpr Uplo uplo = Uplo::upper;
inline constexpr Diag diag = Diag::unit;

inline float *a = memory<float>(), *b = memory<float>(), *c = memory<float>();
inline float *ap = memory<float>(), *ab = memory<float>();
inline float *pa = memory<float>(), *pc = memory<float>();
inline float* const pointers[count] = {memory<float>(), memory<float>()};
inline float *device_a = memory<float>(), *device_norm = memory<float>();
inline float *device_x = memory<float>(), *device_y = memory<float>();
inline std::int32_t *pivots = memory<std::int32_t>(), *info = memory<std::int32_t>();
inline const auto A = col_major(a, n, n), B = col_major(b, n, n), C = col_major(c, n, n);
inline const auto x = vector(memory<float>(), n), y = vector(memory<float>(), n);

}  // namespace example
