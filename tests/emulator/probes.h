// A tiny kernel for each of the dialect's instructions, built for the emulator and for the GPU.
#pragma once

#include <array>
#include <vector>

#include "device/simt/runtime.h"

namespace ridge::emulator {

enum class Probe : std::uint8_t {
  moves,
  shuffles,
  arithmetic,
  atomics,
  async_copies,
  matrices,
  mma_f16,
  mma_bf16
};
inline constexpr std::array kProbeNames = {"moves",        "shuffles", "arithmetic", "atomics",
                                           "async_copies", "matrices", "mma_f16",    "mma_bf16"};

/// One warp reads this many words, and overwrites some of as many zeros. For the mma probes they
/// hold a 16 x 16 A by rows, a 16 x 16 B by rows, and from word 256 a 16 x 16 C in floats; the
/// result is A B + C.
inline constexpr int kProbeWords = 1024;
using Words = std::vector<std::uint32_t>;

extern "C" RIDGE_API void ridge_probe(Probe probe, const Words& in, Words& out);

}  // namespace ridge::emulator
