// The register that holds the rounding mode and flush-to-zero, without the status flags.
#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace ridge::test {

#ifdef __x86_64__
inline constexpr std::uint64_t kFlushToZero = 0x8040;  // For results, and for inputs.
inline std::uint64_t control_bits() { return _mm_getcsr() & ~0x3FU; }
inline void set_control_bits(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#else
inline constexpr std::uint64_t kFlushToZero = 1 << 24;
inline std::uint64_t control_bits() {
  std::uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
inline void set_control_bits(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#endif

}  // namespace ridge::test
