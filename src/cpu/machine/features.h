// What the CPU and the operating system allow, from the feature bits alone. GCC 12's builtins go by
// the vendor, and find nothing on a Hygon or a Zhaoxin.
#pragma once

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace ridge::cpu {

struct Features {
  bool avx2 = false;        ///< With FMA, BMI2 and F16C.
  bool avx512 = false;      ///< F, DQ, BW and VL, and the above.
  bool bfloat16 = false;    ///< AVX-512 BF16, and the above.
  bool short_dots = false;  ///< AVX-VNNI, or Arm's dot products.
  bool long_dots = false;   ///< AVX-512 VNNI.
  bool is_intel = false;
};

/// Slow in a virtual machine, where each query traps.
inline Features detect_features() {
  Features found;
#ifdef __x86_64__
  struct Words {
    unsigned a = 0, b = 0, c = 0, d = 0;
  };
  const auto leaf = [](unsigned number, unsigned part) {
    Words words;
    __get_cpuid_count(number, part, &words.a, &words.b, &words.c, &words.d);
    return words;
  };
  const auto has = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  found.is_intel = leaf(0, 0).b == signature_INTEL_ebx;
  if (!has(leaf(1, 0).c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return found;
  unsigned saved = 0;  // The kinds of register that the operating system saves.
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  constexpr unsigned kYmm = 0x06, kZmmAndMasks = 0xE0;
  const Words extended = leaf(7, 0);
  found.avx2 = has(saved, kYmm) && has(extended.b, bit_AVX2 | bit_BMI2);
  found.avx512 = found.avx2 && has(saved, kZmmAndMasks) &&
                 has(extended.b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
  found.bfloat16 = found.avx512 && extended.a >= 1 && has(leaf(7, 1).a, bit_AVX512BF16);
  found.short_dots = found.avx2 && extended.a >= 1 && has(leaf(7, 1).a, bit_AVXVNNI);
  found.long_dots = found.avx512 && has(extended.c, bit_AVX512VNNI);
#else
  found.short_dots = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
  return found;
}

}  // namespace ridge::cpu
