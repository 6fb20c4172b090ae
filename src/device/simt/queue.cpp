#include "device/simt/queue.h"

#include <algorithm>
#include <bit>

namespace ridge::cuda {
namespace {

constexpr std::size_t kAlignment = 256;
// Enough for most calls, which then never wait for an allocation.
constexpr std::size_t kFirstBytes = 4 << 20;

}  // namespace

Queue::Queue(const Driver& driver, int device, Stream stream, void* workspace, std::size_t bytes)
    : driver_(driver), device_(device), stream_(stream), own_{workspace, bytes} {
  if (workspace == nullptr) {
    const Scope scope(driver, device);
    own_ = allocate(kFirstBytes);
    return;
  }
  if (std::align(kAlignment, 0, own_.address, own_.bytes) == nullptr) own_.bytes = 0;
}

// It waits for the whole device: the stream's owner may have destroyed it with work still queued,
// and a graph may be using the workspace on another.
Queue::~Queue() {
  if (owned_.empty()) return;
  try {
    const Scope scope(driver_, device_);
    // That would spoil other threads' captures, so a thread that ends leaves its memory to the
    // next.
    if (is_per_thread(stream_) && std::this_thread::get_id() == maker_ && capture_ == 0) {
      driver_.synchronize(stream_);
      const std::lock_guard lock(spare_mutex_);
      spare_.insert(spare_.end(), owned_.begin(), owned_.end());
      return;
    }
    driver_.synchronize_device();
    for (const Block& block : owned_) driver_.release(block.address);
  } catch (const Error&) {  // The device has failed, or its runtime has shut down.
  }
}

// Nothing would keep two threads' streams from using the workspace at once.
void Queue::check_thread() const {
  if (is_per_thread(stream_) && std::this_thread::get_id() != maker_) {
    throw Error("CUDA: a context on cudaStreamPerThread serves only the thread that made it");
  }
}

Queue::Block Queue::allocate(std::size_t bytes) {
  const std::lock_guard lock(spare_mutex_);
  const auto found = std::ranges::find_if(
      spare_, [&](Block b) { return b.bytes == bytes && b.device == device_; });
  owned_.push_back(found != spare_.end()
                       ? *found
                       : Block{driver_.allocate(static_cast<Index>(bytes)), bytes, device_});
  if (found != spare_.end()) spare_.erase(found);
  return owned_.back();
}

void* Queue::reserve(Index bytes) {
  const auto wanted = static_cast<std::size_t>(bytes);
  const std::uint64_t capture = owned_.empty() || wanted == 0 ? 0 : driver_.capture_of(stream_);
  if (capture != 0 && capture != capture_) graphs_ = {}, capture_ = capture;
  Block& block = capture != 0 ? graphs_ : own_;
  if (wanted <= block.bytes) return block.address;
  if (owned_.empty()) {
    throw Error("CUDA: this call needs a workspace of " + std::to_string(bytes) +
                " bytes, aligned to 256; the context has " + std::to_string(own_.bytes));
  }
  // The old blocks stay, as earlier calls may still use them. Doubling bounds their sum.
  return (block = allocate(std::bit_ceil(wanted))).address;
}

}  // namespace ridge::cuda
