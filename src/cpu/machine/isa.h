// Chooses the instruction set, and with it one table of kernels from each kernel file.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cpu/machine/settings.h"
#include "job/scalar.h"

namespace ridge::cpu {

enum class Isa : std::uint8_t { baseline, avx2, avx512, neon };

inline constexpr std::array kIsaNames = {"baseline", "avx2", "avx512", "neon"};
constexpr const char* name_of(Isa isa) { return kIsaNames[static_cast<int>(isa)]; }

inline std::optional<Isa> isa_named(std::string_view name) {
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512, Isa::neon}) {
    if (equal_in_any_case(name, name_of(isa))) return isa;
  }
  return {};
}

constexpr int vector_bytes(Isa isa) { return isa == Isa::avx512 ? 64 : isa == Isa::avx2 ? 32 : 16; }
constexpr int registers(Isa isa) { return isa >= Isa::avx512 ? 32 : 16; }
template <class T>
constexpr Index lanes(Isa isa) {
  return vector_bytes(isa) / sizeof(T);
}

#ifdef RIDGE_ISAS  // Those whose kernels this build has. Only the files that choose are told.
constexpr bool is_built(Isa isa) {
  return std::string_view(RIDGE_ISAS).find(name_of(isa)) != std::string_view::npos;
}
#endif

/// Decided on first use, and then fixed for the life of the process.
Choice<Isa> chosen_isa();

/// Whether the CPU has AVX-512 BF16, and is the faster for it.
bool has_fast_bfloat16();
/// Whether it sums four products of bytes in one instruction, on the chosen vectors.
bool has_byte_dots();

/// Defined by each file under kernels/, once for each instruction set it is compiled for.
template <Isa kIsa, class Table>
const Table& compiled();

/// Set when the back end opens.
template <class Table>
inline constinit const Table* chosen = nullptr;

template <class Table>
RIDGE_INLINE const Table& kernels() {
  return *chosen<Table>;
}

}  // namespace ridge::cpu
