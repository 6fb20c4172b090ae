// The host side's only contact with a vendor's runtime. Includes nothing of the vendor's.
#pragma once

#include <ridge/types.h>

#include <cstddef>
#include <string>

namespace ridge::cuda {

// CUDA's own handles. A null stream is the default stream.
using Stream = void*;
using Event = void*;
using Graph = void*;
/// The driver's context that a thread has current. Null until the thread first uses a device.
using Binding = void*;

/// cudaStreamPerThread, which names another stream in each thread.
inline bool is_per_thread(Stream stream) { return reinterpret_cast<std::uintptr_t>(stream) == 2; }

enum class Memory : std::uint8_t { pageable, pinned, device, managed };

struct Location {
  Memory memory;
  int device;  ///< Of device memory.
};

struct DeviceInfo {
  std::string name;
  int capability;  ///< 90 for sm_90.
  int multiprocessors;
  Index cache_bytes;  ///< Of L2.
  Index total_bytes;
  Index free_bytes;
};

/// The back end works and there are GPUs, but none has the number that was asked for.
struct RIDGE_API NoSuchDevice : Error {
  using Error::Error;
};

struct Launch {
  const void* function;
  const void* argument;  ///< Copied before the call returns.
  std::size_t argument_bytes;
  Index blocks;
  int threads;
  Index shared_bytes;
  const char* name;  ///< For the emulator's reports.
};

/// What a Queue needs of any chip. Every failure is an Error. Memory and streams belong to the
/// calling thread's current device.
///
/// Opening a device takes hundreds of MiB of its memory for good. The first three functions open
/// none. Any other may open device 0 if the thread has no binding, so it belongs in a Scope.
class Driver {
 public:
  virtual int current_device() const = 0;
  virtual Binding binding() const = 0;
  virtual void rebind(Binding binding) const = 0;
  virtual void set_device(int device) const = 0;

  // These may or may not wait for the device, so memory is released only after an explicit wait.
  /// Aligned to 256 bytes, and not cleared. A graph that is being captured does not own the memory.
  virtual void* allocate(Index bytes) const = 0;
  /// An error during a capture.
  virtual void release(void* address) const = 0;

  /// It spoils no capture on another stream.
  virtual void synchronize(Stream stream) const = 0;
  virtual void synchronize_device() const = 0;
  /// Another number for each capture, or 0 if the stream is in none.
  virtual std::uint64_t capture_of(Stream stream) const = 0;

 protected:
  ~Driver() = default;
};

/// The rest of CUDA. Whatever takes a stream is asynchronous and can be captured, unless it says
/// otherwise; a kernel's fault surfaces in a later call. Events too belong to the current device.
class Runtime : public Driver {
 public:
  /// At least 1: with no driver or no device, throws an Error that says which. It opens none.
  virtual int device_count() const = 0;
  virtual DeviceInfo device_info() const = 0;
  /// Unlike device_info, cheap enough for every call.
  virtual int multiprocessors() const = 0;

  // As allocate and release, but all three are errors during a capture.
  /// Host memory that kernels can use at the same address.
  virtual void* allocate_pinned(Index bytes) const = 0;
  virtual void release_pinned(void* address) const = 0;
  virtual Location locate(const void* address) const = 0;

  virtual void launch(Stream stream, const Launch& launch) const = 0;
  /// Between any kinds of memory. Even pageable memory is in use until the stream has been waited
  /// for, and a copy of it cannot be captured.
  virtual void copy(Stream stream, void* to, const void* from, Index bytes) const = 0;
  virtual void fill(Stream stream, void* to, int byte, Index bytes) const = 0;

  /// One that does not wait for the default stream.
  virtual Stream create_stream() const = 0;
  virtual void destroy_stream(Stream stream) const = 0;
  /// Does not wait.
  virtual bool is_finished(Stream stream) const = 0;

  virtual Event create_event() const = 0;
  virtual void destroy_event(Event event) const = 0;
  virtual void record(Stream stream, Event event) const = 0;
  /// Makes the stream wait, not the host.
  virtual void wait(Stream stream, Event event) const = 0;
  virtual void synchronize_event(Event event) const = 0;
  /// Does not wait.
  virtual bool has_happened(Event event) const = 0;
  /// Both events must have happened.
  virtual double seconds_between(Event start, Event stop) const = 0;

  virtual void begin_capture(Stream stream) const = 0;
  virtual Graph end_capture(Stream stream) const = 0;
  virtual void replay(Stream stream, Graph graph) const = 0;
  virtual void destroy_graph(Graph graph) const = 0;

 protected:
  ~Runtime() = default;
};

/// For the fronts, tools and tests that open the library with dlopen. Not a public interface.
extern "C" RIDGE_API const Runtime* ridge_cuda_runtime();

inline const Runtime& runtime() { return *ridge_cuda_runtime(); }

/// Makes a device current for a while. It restores the binding and not the device's number: a
/// thread that has none reports device 0, and setting that again would open it.
template <class Api>
class Scope {
 public:
  Scope(const Api& runtime, int device)
      : runtime_(runtime),
        previous_(runtime.binding()),
        has_switched_(previous_ == nullptr || runtime.current_device() != device) {
    if (has_switched_) runtime.set_device(device);
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    try {
      if (has_switched_) runtime_.rebind(previous_);
    } catch (const Error&) {  // A device that has failed says so again in the next call.
    }
  }

  const Api* operator->() const { return &runtime_; }

 private:
  const Api& runtime_;
  Binding previous_;
  bool has_switched_;
};
using DeviceScope = Scope<Runtime>;

}  // namespace ridge::cuda
