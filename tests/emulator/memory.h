// The emulated device's global memory.
#pragma once

#include <array>
#include <cstdint>
#include <map>

#include "device/simt/runtime.h"

namespace ridge::emulator {

using Address = std::uintptr_t;

/// Address space that faults when touched. Nothing else can be given these addresses.
Address reserve(Index bytes);

/// Device addresses lead nowhere, so that only the dialect and the runtime can follow them.
class GlobalMemory {
 public:
  static constexpr Index kCapacity = Index{16} << 30;

  struct Window {
    Address begin = 0;
    Address end = 0;
    std::byte* bytes = nullptr;  ///< Where `begin` really is.

    bool holds(Address address, Index size) const {
      return address >= begin && address <= end && static_cast<Address>(size) <= end - address;
    }
    std::byte* at(Address address) const { return bytes + (address - begin); }
  };
  enum class Kind : std::uint8_t { device, pinned, adopted };
  struct Region {
    Kind kind;
    Window whole;
    Window usable = whole;
    bool is_writable = true;
    int device = 0;
  };

  void* allocate(Kind kind, Index bytes, int device);
  void release(Kind kind, const void* address);
  void adopt(const void* address, Index bytes);
  void confine(const void* address, Index bytes, bool is_writable);
  Index free_bytes() const { return kCapacity - used_; }

  /// The region that holds this byte, or null.
  const Region* find(Address address) const;

  /// Where a kernel's access really goes, or null if it may not be made.
  std::byte* translate(Address address, int bytes, bool is_write) {
    Window& window = recent_[is_write][(address >> 20) % kRecent];
    if (!window.holds(address, bytes)) [[unlikely]] {
      const Region* region = find(address);
      if (region == nullptr || (is_write && !region->is_writable)) return nullptr;
      window = region->usable;
      if (!window.holds(address, bytes)) return nullptr;
    }
    return window.at(address);
  }

 private:
  static constexpr int kRecent = 61;

  std::map<Address, Region> regions_;
  std::array<std::array<Window, kRecent>, 2> recent_;
  Index used_ = 0;
};

}  // namespace ridge::emulator
