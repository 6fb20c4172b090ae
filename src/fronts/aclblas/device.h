// The runtime's memory and streams, alike for the CPU and for a GPU.
#pragma once

#include <ridge/context.h>

#include <atomic>
#include <memory>

#include "fronts/aclblas/choice.h"
#include "fronts/aclblas/status.h"

namespace ridge::acl {

enum class Memory : std::uint8_t { device, host };

/// The way to every call of CUDA, which would otherwise use the thread's device, or open GPU 0.
inline cuda::DeviceScope on_gpu(int device) { return {*chosen_device().gpu, device}; }

/// Null if `bytes` is 0.
void* allocate(Memory kind, std::size_t bytes, int device);
/// Waits for the block's device. False if `address` is neither null nor a live block of that kind.
bool release(Memory kind, void* address);

struct Release {
  void operator()(void* address) const noexcept;
};
using DeviceBlock = std::unique_ptr<void, Release>;

/// Where any address is, asked of a device that is in use. Even on the CPU, only a block from
/// allocate() counts as a device's.
aclrtMemLocation locate(const void* address, int asked);

/// The calling thread's, or -1.
int current_device();

/// The device for something new that belongs to one: the thread's, or else the first.
int claim_device();

/// Which device calls run on, and why, for the loggers.
std::string device_message();

/// A queue of work on one device. Handles share it with the runtime, so it outlives its
/// destruction.
class Stream {
 public:
  Stream(int device, bool is_default);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  /// For operations whose arguments have had all the checks of aclblas.
  operator const Context&() const { return context_; }
  /// For batches, whose arrays of pointers only the core looks into.
  Context checked() const { return gpu_ != nullptr ? context_ : Context(); }

  const cuda::Runtime* gpu() const { return gpu_; }
  cuda::Stream native() const { return native_; }
  int device() const { return device_; }

  bool is_on_device(const void* address) const {
    return locate(address, device_).type == ACL_MEM_LOCATION_TYPE_DEVICE;
  }
  /// Whether only kernels and copies can follow this address.
  bool is_remote(const void* address) const { return gpu_ != nullptr && is_on_device(address); }

  void wait() const { context_.wait(); }
  /// In the stream's order, between any kinds of memory. It waits if either is pageable.
  void copy(void* to, const void* from, std::size_t bytes) const;
  void fill(void* to, int byte, std::size_t bytes) const;

  /// A value on the host or on the device. On a GPU, these wait for the stream.
  template <class T>
  T read(const T* address) const {
    if (!is_remote(address)) return *address;
    T value;
    copy(&value, address, sizeof value);
    return value;
  }
  template <class T>
  void write(T* address, const T& value) const {
    if (is_remote(address)) return copy(address, &value, sizeof value);
    *address = value;
  }

  std::atomic<bool> is_destroyed = false;

 private:
  const cuda::Runtime* gpu_;
  int device_;
  cuda::Stream native_ = nullptr;
  Context context_;
};

/// Null if there is no such stream. A null `stream` is the default one of `device`.
std::shared_ptr<Stream> find_stream(aclrtStream stream, int device);
/// The same for the length of one call. It takes no lock if the thread asked for that one last.
const Stream* borrow_stream(aclrtStream stream, int device);

}  // namespace ridge::acl
