#include "fronts/aclblas/device.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

namespace ridge::acl {
namespace {

constexpr std::size_t kAlignment = 256;  // As on a GPU.

struct Blocks {
  struct Block {
    std::size_t bytes;
    Memory kind;
    int device;
  };
  std::mutex mutex;
  std::map<const void*, Block> by_address;
};

// Never destroyed, as a program may make calls from its own static destructors.
Blocks& blocks() {
  static auto* const all = new Blocks;
  return *all;
}

}  // namespace

void* allocate(Memory kind, std::size_t bytes, int device) {
  if (bytes == 0) return nullptr;
  const cuda::Runtime* gpu = chosen_device().gpu;
  // The kernel might promise more than there is, and kill the process later.
  static const auto host_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  if (bytes > (gpu != nullptr && kind == Memory::device ? INT64_MAX : host_bytes)) {
    throw std::bad_alloc();
  }
  // The entry comes first, since failing to make it later would lose the block.
  auto entry = decltype(Blocks::by_address){{nullptr, {bytes, kind, device}}}.extract(nullptr);
  Blocks& all = blocks();
  void* address = nullptr;
  if (gpu != nullptr) {
    const auto size = static_cast<Index>(bytes);
    const auto scope = on_gpu(device);
    address = kind == Memory::device ? scope->allocate(size) : scope->allocate_pinned(size);
  } else if (posix_memalign(&address, kAlignment, bytes) != 0) {
    throw std::bad_alloc();
  }
  entry.key() = address;
  const std::lock_guard lock(all.mutex);
  all.by_address.insert(std::move(entry));
  return address;
}

bool release(Memory kind, void* address) {
  if (address == nullptr) return true;
  int device = 0;
  {
    const std::lock_guard lock(blocks().mutex);
    const auto found = blocks().by_address.find(address);
    if (found == blocks().by_address.end() || found->second.kind != kind) return false;
    device = found->second.device;
    blocks().by_address.erase(found);
  }
  if (chosen_device().gpu != nullptr) {
    const auto scope = on_gpu(device);
    scope->synchronize_device();
    kind == Memory::device ? scope->release(address) : scope->release_pinned(address);
  } else {
    std::free(address);
  }
  return true;
}

void Release::operator()(void* address) const noexcept try {
  release(Memory::device, address);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): CUDA has failed or shut down.
}

aclrtMemLocation locate(const void* address, int asked) {
  constexpr aclrtMemLocation kHost{0, ACL_MEM_LOCATION_TYPE_HOST};
  constexpr aclrtMemLocation kUnknown{0, ACL_MEM_LOCATION_TYPE_UNREGISTERED};
  if (chosen_device().gpu != nullptr) {
    const auto [memory, device] = on_gpu(asked)->locate(address);
    if (memory == cuda::Memory::pageable) return kUnknown;
    if (memory == cuda::Memory::pinned) return kHost;
    return {static_cast<std::uint32_t>(device), ACL_MEM_LOCATION_TYPE_DEVICE};
  }
  const std::lock_guard lock(blocks().mutex);
  auto after = blocks().by_address.upper_bound(address);
  if (after == blocks().by_address.begin()) return kUnknown;
  const auto& [start, block] = *--after;
  if (address >= static_cast<const char*>(start) + block.bytes) return kUnknown;
  return block.kind == Memory::host ? kHost : aclrtMemLocation{0, ACL_MEM_LOCATION_TYPE_DEVICE};
}

std::string device_message() {
  return std::string("the device is ") + chosen_device().name() + " (" + chosen_device().reason +
         ")";
}

Stream::Stream(int device, bool is_default)
    : gpu_(chosen_device().gpu), device_(device), context_(detail::ContextAccess::unchecked()) {
  if (gpu_ == nullptr) return;
  const auto scope = on_gpu(device);
  if (!is_default) native_ = scope->create_stream();
  try {
    context_ = Context::cuda(device, native_);
  } catch (...) {
    if (!is_default) scope->destroy_stream(native_);
    throw;
  }
}

Stream::~Stream() {
  try {
    if (native_ != nullptr) on_gpu(device_)->destroy_stream(native_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): CUDA has failed or shut down.
  }
}

void Stream::copy(void* to, const void* from, std::size_t bytes) const {
  if (gpu_ == nullptr) {
    std::memmove(to, from, bytes);
    return;
  }
  const auto scope = on_gpu(device_);
  scope->copy(native_, to, from, static_cast<Index>(bytes));
  // Callers take ordinary memory to be done with on return, which CUDA does not promise.
  const auto is_pageable = [&](const void* address) {
    return scope->locate(address).memory == cuda::Memory::pageable;
  };
  if (is_pageable(to) || is_pageable(from)) scope->synchronize(native_);
}

void Stream::fill(void* to, int byte, std::size_t bytes) const {
  if (!is_remote(to)) {
    wait();
    std::memset(to, byte, bytes);
    return;
  }
  on_gpu(device_)->fill(native_, to, byte, static_cast<Index>(bytes));
}

}  // namespace ridge::acl
