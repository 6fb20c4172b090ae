// What calls cost on the emulated GPU, in the units that bound a real one's speed.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "support/device.h"

namespace ridge::test {

using emulator::Counts;

/// The base of a suite that needs the emulator.
class CounterTest : public testing::Test {
  void SetUp() override {
    if (emulator() == nullptr) GTEST_SKIP() << "needs RIDGEBLAS_TEST_DEVICE=emulated";
  }
};

/// Of `calls` on context(), planned as for an H100. See emulator::Settings for `one_block_in`.
inline Counts count(const std::function<void()>& calls, int one_block_in = 1) {
  emulator()->configure({.finds_races = false,
                         .counts_traffic = true,
                         .multiprocessors = 132,
                         .one_block_in = one_block_in});
  emulator()->take_counts();
  calls();
  Counts counts = emulator()->take_counts();
  emulator()->configure({});
  return counts;
}

inline constexpr Index kSectorBytes = 32;

inline double ratio(Index a, Index b) { return static_cast<double>(a) / static_cast<double>(b); }

/// Every instruction of every warp pays for its sectors, as if there were no cache.
inline Index sectors(const Counts& counts) { return counts.sectors_read + counts.sectors_written; }

inline double flops_per_global_byte(const Counts& counts) {
  return ratio(2 * (counts.fmas + counts.tensor_fmas), kSectorBytes * sectors(counts));
}

inline double fmas_per_shared_word(const Counts& counts) {
  return ratio(counts.fmas + counts.tensor_fmas, counts.shared_words_read);
}

}  // namespace ridge::test
