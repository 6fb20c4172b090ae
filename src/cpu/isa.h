// Chooses the instruction set, and with it one table of kernels from each kernel file.
#pragma once

#include <atomic>
#include <cstdint>

#include "cpu/scalar.h"
#include "cpu/settings.h"

namespace ridge::cpu {

enum class Isa : std::uint8_t { baseline, avx2, avx512, neon };

const char* name_of(Isa isa);

/// Decided on first use, and then fixed for the life of the process.
Choice<Isa> chosen_isa();

/// Whether the CPU has AVX-512 BF16, and is the faster for it.
bool has_fast_bfloat16();

/// Defined by each file under kernels/, once for each instruction set it is compiled for.
template <Isa kIsa, class Table>
const Table& compiled();

template <class Table>
__attribute__((noinline, cold)) const Table* choose_kernels() {
#ifdef __x86_64__
  const Isa isa = chosen_isa().value;
  if (isa == Isa::avx512) return &compiled<Isa::avx512, Table>();
  if (isa == Isa::avx2) return &compiled<Isa::avx2, Table>();
  return &compiled<Isa::baseline, Table>();
#else
  chosen_isa();  // For its warning.
  return &compiled<Isa::neon, Table>();
#endif
}

/// Threads that race on the first call find the same constant table, so it needs no lock, which a
/// fork could leave held.
template <class Table>
inline constinit std::atomic<const Table*> chosen = nullptr;

/// Null before the first call to `kernels`. A function that only passes a call on needs no stack
/// frame with this.
template <class Table>
RIDGE_INLINE const Table* kernels_if_chosen() {
  return chosen<Table>.load(std::memory_order_relaxed);
}

template <class Table>
RIDGE_INLINE const Table& kernels() {
  const Table* table = kernels_if_chosen<Table>();
  if (table == nullptr) [[unlikely]] {
    table = choose_kernels<Table>();
    chosen<Table>.store(table, std::memory_order_relaxed);
  }
  return *table;
}

}  // namespace ridge::cpu
