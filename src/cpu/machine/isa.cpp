#include "cpu/machine/isa.h"

#include <array>

#include "cpu/machine/features.h"

namespace ridge::cpu {
namespace {

constexpr std::array kWidestFirst = {Isa::neon, Isa::avx512, Isa::avx2, Isa::baseline};

bool is_supported(Isa isa, [[maybe_unused]] const Features& cpu) {
#ifdef __x86_64__
#ifdef RIDGE_EMULATE_AVX512
  if (isa == Isa::avx512) return true;
#endif
  return isa == Isa::baseline || (isa == Isa::avx2 && cpu.avx2) ||
         (isa == Isa::avx512 && cpu.avx512);
#else
  return isa == Isa::neon;
#endif
}

struct alignas(8) Decision {
  Isa isa;
  bool requested;
  bool has_fast_bfloat16;
  bool has_short_dots, has_long_dots;
  bool made;
};

Decision decide() {
  const Features cpu = detect_features();
  const auto is_usable = [&](Isa isa) { return is_built(isa) && is_supported(isa, cpu); };
  // In cpufp's published peaks it is twice as fast as multiply-adds of floats on Zen 4 and Zen 5,
  // and half as fast on Sapphire Rapids.
  const bool bfloat16 = cpu.bfloat16 && !cpu.is_intel;
  const std::string_view wanted = environment("RIDGEBLAS_ISA");
  if (const auto isa = isa_named(wanted); isa && is_usable(*isa))
    return {*isa, true, bfloat16, cpu.short_dots, cpu.long_dots, true};
  static std::atomic_flag warned;
  if (!wanted.empty()) {
    warn_ignored(warned, "RIDGEBLAS_ISA",
                 "one of baseline, avx2, avx512 and neon that this CPU and this build have");
  }
  const auto widest = std::ranges::find_if(kWidestFirst, is_usable);
  if (widest != kWidestFirst.end())
    return {*widest, false, bfloat16, cpu.short_dots, cpu.long_dots, true};
  std::fputs("ridgeblas: built with RIDGEBLAS_ISAS=native for another CPU; build again\n", stderr);
  std::abort();
}

Decision decided() {
  static constinit std::atomic<Decision> remembered{};
  Decision decision = remembered.load();
  if (!decision.made) remembered = decision = decide();
  return decision;
}

}  // namespace

bool has_fast_bfloat16() { return decided().has_fast_bfloat16; }

bool has_byte_dots() {
  const Decision decision = decided();
  return decision.isa == Isa::avx512 ? decision.has_long_dots
                                     : decision.isa != Isa::baseline && decision.has_short_dots;
}

Choice<Isa> chosen_isa() {
  const Decision decision = decided();
  return {decision.isa,
          decision.requested ? "RIDGEBLAS_ISA" : "the widest that this CPU and this build have"};
}

}  // namespace ridge::cpu
