// What each of the dialect's instructions does, checks and counts.
#include <cmath>
#include <utility>

#include "emulator/machine.h"

namespace ridge::emulator {
namespace {

enum class Space : std::uint8_t { any, global, shared };
enum class Use : std::uint8_t { read, write, async_write };

[[noreturn]] void global_fault(Address address, int bytes, bool is_write, Site site) {
  const char* verb = is_write ? "write" : "read";
  for (const Index step : {0, -1, 1, -32, 32, -1024, 1024, -32768, 32768}) {
    const GlobalMemory::Region* region = machine.memory.find(address + step * bytes);
    if (region == nullptr) continue;
    const GlobalMemory::Window& window = region->usable;
    if (window.holds(address, bytes)) fault(site, "write to read-only memory");
    fault(site, "out-of-bounds %s of %d bytes at offset %td of %zu", verb, bytes,
          static_cast<std::ptrdiff_t>(address - window.begin), window.end - window.begin);
  }
  fault(site, "out-of-bounds %s of %d bytes at %#zx, which is not device memory", verb, bytes,
        address);
}

[[noreturn]] void race_fault(int rival, std::size_t offset, Site site) {
  if (rival == Races::kCopyInFlight) {
    fault(site, "race on shared byte %zu with a copy that has not been awaited", offset);
  }
  if (rival == Races::kSeveral) fault(site, "race on shared byte %zu with its readers", offset);
  fault(site, "race on shared byte %zu with thread %d", offset, rival);
}

// Checks and counts an access of `bytes`, which is part of an instruction `width` bytes wide.
template <Use kUse>
__attribute__((always_inline)) inline std::byte* access(const void* pointer, int bytes, int width,
                                                        Space space, Site site) {
  constexpr bool kIsWrite = kUse != Use::read;
  const auto address = reinterpret_cast<Address>(pointer);
  const Address offset = address - machine.arena;
  const bool is_shared = offset + Machine::kArenaMargin < 2 * Machine::kArenaMargin;
  Block& block = *machine.block;
  if ((address & (width - 1)) != 0) [[unlikely]] {
    fault(site, "misaligned %s of %d bytes at %#zx", kIsWrite ? "write" : "read", width, address);
  }
  if (space == (is_shared ? Space::global : Space::shared)) [[unlikely]] {
    fault(site, "this instruction needs %s memory", is_shared ? "global" : "shared");
  }
  if (machine.settings.counts_traffic) [[unlikely]] {
    block.traffic.note(machine.thread->index, site, kIsWrite, width,
                       is_shared ? Traffic::kShared + offset : address);
  }
  if (!is_shared) {
    std::byte* real = machine.memory.translate(address, bytes, kIsWrite);
    if (real == nullptr) global_fault(address, bytes, kIsWrite, site);
    return real;
  }
  if (offset >= block.shared.size() || offset + bytes > block.shared.size()) [[unlikely]] {
    fault(site, "out-of-bounds access of %d bytes at offset %td of %zu in shared memory", bytes,
          static_cast<std::ptrdiff_t>(offset), block.shared.size());
  }
  if (machine.settings.finds_races) {
    const int rival = kIsWrite ? block.races.write(offset, bytes, stamp(), kUse == Use::async_write)
                               : block.races.read(offset, bytes, stamp());
    if (rival != Races::kNone) race_fault(rival, offset, site);
  }
  return block.shared.data() + offset;
}

template <Use kUse>
int* global_int(const int* address, Site site) {
  return reinterpret_cast<int*>(access<kUse>(address, 4, 4, Space::global, site));
}

float widen(cuda::Half type, std::uint32_t bits) {
  if (type == cuda::Half::bf16) return std::bit_cast<float>(bits << 16);
  const std::uint32_t rest = (bits & 0x7FFF) << 13;
  const float size = (bits & 0x7C00) == 0x7C00 ? std::bit_cast<float>(rest | 0x7F800000)
                                               : std::bit_cast<float>(rest) * 0x1p112F;
  return (bits & 0x8000) != 0 ? -size : size;
}

// A tensor core adds its products with a few spare bits, and rounds the sum towards zero.
float truncate(double exact) {
  const auto nearest = static_cast<float>(exact);
  const bool went_up = std::isfinite(nearest) && std::abs(nearest) > std::abs(exact);
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(nearest) - went_up);
}

__attribute__((always_inline)) inline const cuda::native::Slot* exchange(const void* value,
                                                                         int bytes, Site site) {
  Thread& thread = *machine.thread;
  cuda::native::Slot* slots = warp().slots[thread.collectives++ % 2];
  std::memcpy(&slots[thread.index % kWarp], value, bytes);
  meet_warp(site, false);
  return slots;
}

}  // namespace

void land_copies(int group) {
  Block& block = *machine.block;
  std::erase_if(machine.thread->copies, [&](const AsyncCopy& copy) {
    if (copy.group >= group) return false;
    std::memcpy(&block.shared[copy.offset], copy.value.data(), copy.bytes);
    if (machine.settings.finds_races) block.races.land(copy.offset, copy.bytes, stamp());
    return true;
  });
}

}  // namespace ridge::emulator

namespace ridge::cuda::native {

using namespace emulator;

template <int kBytes>
const void* read(const void* address, Route route, Site site) {
  return access<Use::read>(address, kBytes, kBytes,
                           route == Route::plain ? Space::any : Space::global, site);
}
template <int kBytes>
void* write(void* address, Site site) {
  return access<Use::write>(address, kBytes, kBytes, Space::any, site);
}
#define RIDGE_WIDTH(bytes)                                    \
  template const void* read<bytes>(const void*, Route, Site); \
  template void* write<bytes>(void*, Site)
RIDGE_WIDTH(1);
RIDGE_WIDTH(2);
RIDGE_WIDTH(4);
RIDGE_WIDTH(8);
RIDGE_WIDTH(16);

void skip(bool is_write, int bytes, Site site) {
  if (!machine.settings.counts_traffic) return;
  machine.block->traffic.note(machine.thread->index, site, is_write, bytes, 0);
}

void barrier(Site site) { meet_block(site); }
void warp_barrier(Site site) { meet_warp(site, true); }

const Slot* gather(const void* value, int bytes, Site site) { return exchange(value, bytes, site); }

unsigned ballot(bool vote, Site site) {
  const Slot* votes = exchange(&vote, 1, site);
  unsigned bits = 0;
  for (int lane = 0; lane < kWarp; ++lane) bits |= unsigned{votes[lane][0]} << lane;
  return bits;
}

void fence() { let_other_blocks_run(); }

int atomic_add(int* to, int value, Site site) {
  int* real = global_int<Use::write>(to, site);
  const int old = std::exchange(*real, static_cast<int>(static_cast<unsigned>(*real) + value));
  let_other_blocks_run();
  return old;
}

int atomic_max(int* to, int value, Site site) {
  int* real = global_int<Use::write>(to, site);
  const int old = std::exchange(*real, std::max(*real, value));
  let_other_blocks_run();
  return old;
}

void publish(int* flag, int value, Site site) {
  *global_int<Use::write>(flag, site) = value;
  let_other_blocks_run();
}

int await(const int* flag, int least, Site site) {
  const int* real = global_int<Use::read>(flag, site);
  spin(real, least);
  return *real;
}

// The destination is poisoned now and filled only when awaited, which shows up a missing wait.
void copy_async(void* to, const void* from, int width, int bytes, Site site) {
  if (bytes < 0 || bytes > width) fault(site, "a copy of %d bytes out of %d", bytes, width);
  std::byte* target = access<Use::async_write>(to, width, width, Space::shared, site);
  std::memset(target, 0xFF, width);
  AsyncCopy copy{static_cast<std::size_t>(target - machine.block->shared.data()),
                 width,
                 machine.thread->copy_groups,
                 {}};
  if (bytes > 0) {
    std::memcpy(&copy.value, access<Use::read>(from, bytes, width, Space::global, site), bytes);
  } else if (is_aligned(from, width)) {
    skip(false, width, site);
  } else {
    fault(site, "misaligned source of an empty copy of %d bytes", width);
  }
  machine.thread->copies.push_back(copy);
}

void commit_copies() { ++machine.thread->copy_groups; }
void await_copies(int pending) { land_copies(machine.thread->copy_groups - pending); }

Fragment4 load_matrices(const void* row, bool transposed, Site site) {
  const Slot* rows = exchange(access<Use::read>(row, 16, 16, Space::shared, site), 16, site);
  const Index g = thread() % kWarp / 4;
  const Index t = thread() % 4;
  Pack<std::uint16_t, 8> out;
  for (Index i = 0; i < 8; ++i) {
    const Slot* matrix = rows + 8 * (i / 2);
    const Index along = 2 * t + i % 2;
    std::memcpy(&out.at[i], transposed ? &matrix[along].at[2 * g] : &matrix[g].at[2 * along], 2);
  }
  return bits_as<Fragment4>(out);
}

void mma(Half type, Pack<float, 4>& sum, Fragment4 a, Fragment2 b, Site site) {
  // Lane 4g + t holds four of the sixteen k: of A's rows g and g + 8, and of B's column g.
  struct Quarter {
    float a[2][4];
    float b[4];
  } mine;
  for (int k = 0; k < 4; ++k) {
    const int shift = k % 2 * 16;
    for (int half = 0; half < 2; ++half) {
      mine.a[half][k] = widen(type, a[half + k / 2 * 2] >> shift & 0xFFFF);
    }
    mine.b[k] = widen(type, b[k / 2] >> shift & 0xFFFF);
  }
  const Slot* slots = exchange(&mine, sizeof mine, site);
  const Index g = thread() % kWarp / 4;
  const Index t = thread() % 4;
  for (int i = 0; i < 4; ++i) {
    double exact[4] = {};
    for (int lane = 0; lane < 4; ++lane) {
      Quarter row;
      Quarter column;
      std::memcpy(&row, &slots[4 * g + lane], sizeof row);
      std::memcpy(&column, &slots[4 * (2 * t + i % 2) + lane], sizeof column);
      for (int k = 0; k < 4; ++k) exact[k] += double{row.a[i / 2][k]} * column.b[k];
    }
    sum[i] = truncate((exact[0] + exact[1]) + (exact[2] + exact[3]) + sum[i]);
  }
  machine.counts.tensor_fmas += 16 * 8 * 16 / kWarp;
}

std::uint32_t multiply_pairs(Half type, std::uint32_t a, std::uint32_t b) {
  const auto product = [&](int shift) -> std::uint32_t {
    const float exact = widen(type, a >> shift & 0xFFFF) * widen(type, b >> shift & 0xFFFF);
    if (std::isnan(exact)) return 0x7FFF;
    return type == Half::f16 ? Float16(exact).bits() : BFloat16(exact).bits();
  };
  return product(0) | product(16) << 16;
}

}  // namespace ridge::cuda::native
