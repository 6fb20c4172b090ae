#include "cpu/isa.h"

#include <array>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace ridge::cpu {
namespace {

constexpr std::array kNames = {"baseline", "avx2", "avx512", "neon"};
constexpr std::array kWidestFirst = {Isa::neon, Isa::avx512, Isa::avx2, Isa::baseline};

#ifdef __x86_64__
// Clang 14's builtin does not know this feature.
bool has_f16c() {
  unsigned words[4] = {};
  __get_cpuid(1, &words[0], &words[1], &words[2], &words[3]);
  return (words[2] & bit_F16C) != 0;
}
#endif

bool is_supported(Isa isa) {
#ifdef __x86_64__
  // These builtins also check that the operating system saves the registers.
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2") && has_f16c();
  if (isa == Isa::avx512) {
#ifdef RIDGE_EMULATE_AVX512
    return true;
#else
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#endif
  }
  return isa == Isa::baseline || (isa == Isa::avx2 && avx2);
#else
  return isa == Isa::neon;
#endif
}

struct alignas(4) Decision {
  Isa isa;
  bool requested;
  bool made;
};

Decision decide() {
  const std::string_view wanted = environment("RIDGEBLAS_ISA");
  for (const Isa isa : kWidestFirst) {
    const std::string_view name = name_of(isa);
    const bool matches = std::ranges::equal(
        wanted, name, {}, [](unsigned char c) { return c >= 'A' && c <= 'Z' ? c | 0x20 : c; });
    if (matches && is_supported(isa)) return {isa, true, true};
  }
  static std::atomic_flag warned;
  if (!wanted.empty()) {
    warn_ignored(warned, "RIDGEBLAS_ISA",
                 "one of baseline, avx2, avx512 and neon that this CPU has");
  }
  return {*std::ranges::find_if(kWidestFirst, is_supported), false, true};
}

}  // namespace

const char* name_of(Isa isa) { return kNames[static_cast<int>(isa)]; }

// In cpufp's published peaks it is twice as fast as multiply-adds of floats on Zen 4 and Zen 5, and
// half as fast on Sapphire Rapids.
bool has_fast_bfloat16() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16") && !__builtin_cpu_is("intel");
#else
  return false;
#endif
}

Choice<Isa> chosen_isa() {
  static constinit std::atomic<Decision> remembered{};
  Decision decision = remembered.load();
  if (!decision.made) remembered = decision = decide();
  return {decision.isa, decision.requested ? "RIDGEBLAS_ISA" : "the widest that this CPU has"};
}

}  // namespace ridge::cpu
