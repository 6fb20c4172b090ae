// The instruction set that this compilation of a kernel file is for.
//
// Code between RIDGE_BEGIN_KERNELS and RIDGE_END_KERNELS may use it, and is private to the file.
// Pragmas do this rather than -m flags, with which the linker might pick an AVX-512 copy of a
// shared inline function for the whole library. So every header comes before the first of them.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "cpu/machine/tuning.h"
#include "job/layout.h"

#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

#define RIDGE_PRAGMA(text) _Pragma(#text)
// Arrays of vectors stay in registers only if the loops over them are unrolled.
#define RIDGE_UNROLL RIDGE_PRAGMA(GCC unroll 32)

namespace ridge::cpu {
#if defined(RIDGE_AVX512)
constexpr Isa kIsa = Isa::avx512;
#ifndef RIDGE_EMULATE_AVX512
#define RIDGE_USE_AVX512
#define RIDGE_FEATURES "avx2,fma,bmi2,avx512f,avx512dq,avx512bw,avx512vl"
#endif
#elif defined(RIDGE_AVX2)
constexpr Isa kIsa = Isa::avx2;
#define RIDGE_FEATURES "avx2,fma,bmi2"
#elif defined(RIDGE_NEON)
constexpr Isa kIsa = Isa::neon;
#else
constexpr Isa kIsa = Isa::baseline;
#endif
constexpr int kVectorBytes = vector_bytes(kIsa);
constexpr int kRegisters = registers(kIsa);
}  // namespace ridge::cpu

#if !defined(RIDGE_FEATURES)
#define RIDGE_PUSH_TARGET(features)
#define RIDGE_POP_TARGET
#elif defined(__clang__)
#define RIDGE_PUSH_TARGET(features) \
  RIDGE_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define RIDGE_POP_TARGET RIDGE_PRAGMA(clang attribute pop)
#else
#define RIDGE_PUSH_TARGET(features) \
  RIDGE_PRAGMA(GCC push_options) RIDGE_PRAGMA(GCC target(features))
#define RIDGE_POP_TARGET RIDGE_PRAGMA(GCC pop_options)
#endif

#define RIDGE_BEGIN_KERNELS         \
  RIDGE_PUSH_TARGET(RIDGE_FEATURES) \
  namespace ridge::cpu {            \
  namespace {
#define RIDGE_END_KERNELS \
  }                       \
  }                       \
  RIDGE_POP_TARGET

// Hands this file's kTable<T> to isa.h.
#define RIDGE_EXPORT_KERNELS(T)                                                                    \
  template <>                                                                                      \
  const std::remove_const_t<decltype(ridge::cpu::kTable<T>)>&                                      \
  ridge::cpu::compiled<ridge::cpu::kIsa, std::remove_const_t<decltype(ridge::cpu::kTable<T>)>>() { \
    return kTable<T>;                                                                              \
  }
