#include "emulator/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace ridge::emulator {
namespace {

// Wide enough that a step of one leading dimension does not leap into a neighbour.
constexpr Index kGap = 2 << 20;
constexpr Index kMostPoisoned = 256 << 20;
constexpr std::align_val_t kAlignment{256};

Address number(const void* address) { return reinterpret_cast<Address>(address); }
void* pointer(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

Address reserve(Index bytes) {
  void* mapped =
      mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) throw Error("CUDA: the emulator is out of address space");
  return number(mapped);
}

void* GlobalMemory::allocate(Kind kind, Index bytes, int device) {
  if (bytes < 0 || bytes > free_bytes()) {
    throw Error("CUDA: cannot allocate " + std::to_string(bytes) + " bytes: out of memory");
  }
  if (bytes == 0) return nullptr;
  auto* real = static_cast<std::byte*>(operator new(bytes, kAlignment));
  std::memset(real, 0xFF, std::min(bytes, kMostPoisoned));  // NaN in every floating type.
  const Address begin = kind == Kind::device ? reserve(bytes + 2 * kGap) + kGap : number(real);
  regions_.insert_or_assign(
      begin, Region{.kind = kind, .whole = {begin, begin + bytes, real}, .device = device});
  used_ += bytes;
  return pointer(begin);
}

void GlobalMemory::release(Kind kind, const void* address) {
  if (address == nullptr) return;
  const auto found = regions_.find(number(address));
  if (found == regions_.end() || found->second.kind != kind) {
    throw Error("CUDA: cannot release memory: it was not allocated that way");
  }
  const Window whole = found->second.whole;
  const auto bytes = static_cast<Index>(whole.end - whole.begin);
  if (kind == Kind::device) munmap(pointer(whole.begin - kGap), bytes + 2 * kGap);
  if (kind != Kind::adopted) {
    operator delete(whole.bytes, kAlignment);
    used_ -= bytes;
  }
  regions_.erase(found);
  recent_ = {};
}

void GlobalMemory::adopt(const void* address, Index bytes) {
  const Window whole{number(address), number(address) + bytes,
                     static_cast<std::byte*>(const_cast<void*>(address))};
  std::erase_if(regions_, [&](const auto& entry) {
    const Region& other = entry.second;
    return other.kind == Kind::adopted && other.whole.begin < whole.end &&
           whole.begin < other.whole.end;
  });
  regions_.insert_or_assign(whole.begin, Region{Kind::adopted, whole});
  recent_ = {};
}

void GlobalMemory::confine(const void* address, Index bytes, bool is_writable) {
  const Address begin = number(address);
  auto after = regions_.upper_bound(begin);
  if (after == regions_.begin() || !(--after)->second.whole.holds(begin, bytes)) {
    throw Error("confine: the bytes are not within one allocation");
  }
  Region& region = after->second;
  region.usable = {begin, begin + bytes, region.whole.at(begin)};
  region.is_writable = is_writable;
  recent_ = {};
}

const GlobalMemory::Region* GlobalMemory::find(Address address) const {
  auto after = regions_.upper_bound(address);
  if (after == regions_.begin() || address >= (--after)->second.whole.end) return nullptr;
  return &after->second;
}

}  // namespace ridge::emulator
