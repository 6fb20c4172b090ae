// The functions of acl/acl.h.
#include <unistd.h>

#include <chrono>
#include <map>
#include <mutex>
#include <set>
#include <tuple>
#include <utility>

#include "fronts/aclblas/device.h"

namespace ridge::acl {
namespace {

const cuda::Runtime* gpu() { return chosen_device().gpu; }

struct Event {
  using Clock = std::chrono::steady_clock;

  explicit Event(int device) : device(device) {}
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() {
    try {
      if (native != nullptr) on_gpu(device)->destroy_event(native);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): CUDA has failed or shut down.
    }
  }

  int device;
  cuda::Event native = gpu() != nullptr ? on_gpu(device)->create_event() : nullptr;
  std::atomic<bool> is_recorded = false;
  std::atomic<Clock::time_point> time = Clock::time_point();  // On the CPU.
};

struct Device {
  aclrtContext implicit_context = nullptr;
  int users = 0;  // Calls of aclrtSetDevice that no reset has undone.
};

// A program's streams, events and memory stay valid until it destroys them, even past aclFinalize:
// teardown comes in every order.
struct State {
  std::mutex mutex;
  bool is_initialised = false;
  std::uintptr_t handles = 0;
  std::map<int, Device> devices;
  std::set<int> opened;  // Ever.
  std::map<int, std::shared_ptr<Stream>>
      default_streams;  // Kept for good, as any call may use one.
  std::map<aclrtContext, int> contexts;
  std::map<aclrtStream, std::shared_ptr<Stream>> streams;
  std::map<aclrtEvent, std::shared_ptr<Event>> events;

  // Handles are numbers that are never used again, so a stale one is always detected.
  template <class T>
  void* add(std::map<void*, T>& known, T value) {
    void* handle = reinterpret_cast<void*>(++handles);  // NOLINT(performance-no-int-to-ptr)
    return known.emplace(handle, std::move(value)).first->first;
  }
};

// state()->member holds the lock until the end of the expression, or as long as it is kept.
struct Locked {
  State* state;
  std::unique_lock<std::mutex> lock{state->mutex};

  State* operator->() const { return state; }
};

Locked state() {
  // Never destroyed, as a program may make calls from its own static destructors.
  static auto* const shared = new State;
  return {shared};
}

thread_local aclrtContext current_context = nullptr;

std::atomic<std::uint64_t> streams_destroyed = 0;

template <class Body>
aclError runtime_call(const Body& body, const char* function = __builtin_FUNCTION()) noexcept {
  try {
    body();
    return ACL_SUCCESS;
  } catch (...) {
    return report_failure(function);
  }
}

[[noreturn]] void fail_unknown(const char* name) {
  fail(ACL_ERROR_RT_INVALID_HANDLE, name, "was never created, or has been destroyed");
}

template <class T>
T look_up(std::map<void*, T> State::*table, Named<void*> handle, bool removes = false) {
  const Locked now = state();
  auto& known = now.state->*table;
  const auto found = known.find(handle.value);
  if (found == known.end()) fail_unknown(handle.name);
  T value = found->second;
  if (removes) known.erase(found);
  return value;
}

// For a call that leaves nothing on a device. A thread that has chosen none takes the first that is
// open, so that a copy in a helper thread, or a wait after a reset, opens no other.
int device_in_use() {
  if (const int chosen = current_device(); chosen >= 0) return chosen;
  const Locked now = state();
  return now->opened.empty() ? 0 : *now->opened.begin();
}

std::shared_ptr<Stream> stream_of(Named<aclrtStream> stream) {
  auto found = find_stream(stream.value, device_in_use());
  if (found == nullptr) fail_unknown(stream.name);
  return found;
}

std::shared_ptr<Event> event_of(Named<aclrtEvent> event) { return look_up(&State::events, event); }

int device_count() { return gpu() != nullptr ? gpu()->device_count() : 1; }

void check_device(Number id) {
  require(id.value >= 0 && id.value < device_count(), id, "a device that exists",
          ACL_ERROR_RT_INVALID_DEVICEID);
}

void make_current(aclrtContext context) {
  const int device = look_up(&State::contexts, ARG(context));
  if (gpu() != nullptr) gpu()->set_device(device);
  state()->opened.insert(device);
  current_context = context;
}

int required_device() {
  const int device = current_device();
  if (device < 0)
    fail(ACL_ERROR_RT_CONTEXT_NULL, "the thread", "has no device; call aclrtSetDevice");
  return device;
}

void create_event(aclrtEvent* event) {
  non_null(ARG(event));
  auto created = std::make_shared<Event>(claim_device());
  const Locked now = state();
  *event = now->add(now->events, std::move(created));
}

void free_block(Memory kind, Named<void*> address) {
  if (release(kind, address.value)) return;
  fail(kInvalidValue, address.name, "is not the start of a live block of this kind");
}

void copy(const Stream& on, void* dst, size_t destMax, const void* src, size_t count,
          aclrtMemcpyKind kind) {
  require(static_cast<unsigned>(kind) <= ACL_MEMCPY_INTER_DEVICE_TO_DEVICE, ARG(kind),
          "an aclrtMemcpyKind");
  require(count <= destMax && count <= INT64_MAX, ARG(count), "0 to destMax");
  if (count > 0) on.copy(non_null(ARG(dst)), non_null(ARG(src)), count);
}

void fill(const Stream& on, void* devPtr, size_t maxCount, int value, size_t count) {
  require(count <= maxCount && count <= INT64_MAX, ARG(count), "0 to maxCount");
  if (count > 0) on.fill(non_null(ARG(devPtr)), value, count);
}

}  // namespace

int current_device() {
  const Locked now = state();
  const auto found = now->contexts.find(current_context);
  return found != now->contexts.end() ? found->second : -1;
}

int claim_device() {
  const int device = std::max(current_device(), 0);
  state()->opened.insert(device);
  return device;
}

std::shared_ptr<Stream> find_stream(aclrtStream stream, int device) {
  const Locked now = state();
  if (stream != nullptr) {
    const auto found = now->streams.find(stream);
    return found != now->streams.end() ? found->second : nullptr;
  }
  auto& default_stream = now->default_streams[device];
  if (default_stream == nullptr) default_stream = std::make_shared<Stream>(device, true);
  return default_stream;
}

const Stream* borrow_stream(aclrtStream stream, int device) {
  using Question = std::tuple<aclrtStream, int, std::uint64_t>;
  // They have no destructors, so they outlast a program's static ones.
  thread_local Question last;
  thread_local const Stream* answer = nullptr;
  const Question question{stream, device, streams_destroyed};
  if (answer == nullptr || question != last) {
    answer = find_stream(stream, device).get();
    last = question;
  }
  return answer;
}

}  // namespace ridge::acl

using namespace ridge::acl;

aclError aclInit(const char*) {
  return runtime_call([] {
    if (!std::exchange(state()->is_initialised, true)) return;
    fail(ACL_ERROR_REPEAT_INITIALIZE, "the runtime", "is initialised already");
  });
}

aclError aclFinalize() {
  return runtime_call([] {
    const Locked now = state();
    if (!std::exchange(now->is_initialised, false)) {
      fail(ACL_ERROR_REPEAT_FINALIZE, "the runtime", "is not initialised");
    }
    now->devices.clear();
    now->contexts.clear();
  });
}

size_t aclDataTypeSize(aclDataType dataType) {
  // clang-format off
  switch (dataType) {
    case ACL_COMPLEX128:
      return 16;
    case ACL_INT64: case ACL_UINT64: case ACL_DOUBLE: case ACL_COMPLEX64:
      return 8;
    case ACL_FLOAT: case ACL_INT32: case ACL_UINT32: case ACL_COMPLEX32:
      return 4;
    case ACL_FLOAT16: case ACL_BF16: case ACL_INT16: case ACL_UINT16:
      return 2;
    case ACL_INT8: case ACL_UINT8: case ACL_BOOL: case ACL_INT4: case ACL_UINT1: case ACL_HIFLOAT8:
    case ACL_FLOAT8_E5M2: case ACL_FLOAT8_E4M3FN: case ACL_FLOAT8_E8M0: case ACL_FLOAT6_E3M2:
    case ACL_FLOAT6_E2M3: case ACL_FLOAT4_E2M1: case ACL_FLOAT4_E1M2:
      return 1;
    default:
      return 0;
  }
  // clang-format on
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return runtime_call([&] { *non_null(ARG(count)) = device_count(); });
}

aclError aclrtSetDevice(int32_t deviceId) {
  return runtime_call([&] {
    check_device(ARG(deviceId));
    const auto implicit_context = [&] {
      const Locked now = state();
      Device& device = now->devices[deviceId];
      if (device.users++ == 0) device.implicit_context = now->add(now->contexts, deviceId);
      return device.implicit_context;
    };
    make_current(implicit_context());
  });
}

aclError aclrtGetDevice(int32_t* deviceId) {
  return runtime_call([&] { *non_null(ARG(deviceId)) = required_device(); });
}

aclError aclrtResetDevice(int32_t deviceId) {
  return runtime_call([&] {
    check_device(ARG(deviceId));
    const Locked now = state();
    Device& device = now->devices[deviceId];
    if (--device.users > 0) return;
    now->contexts.erase(device.implicit_context);
    now->devices.erase(deviceId);
  });
}

aclError aclrtSynchronizeDevice() {
  return runtime_call([] {
    if (gpu() != nullptr) on_gpu(device_in_use())->synchronize_device();
  });
}

aclError aclrtGetRunMode(aclrtRunMode* runMode) {
  return runtime_call([&] { *non_null(ARG(runMode)) = ACL_HOST; });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId) {
  return runtime_call([&] {
    non_null(ARG(context));
    check_device(ARG(deviceId));
    {
      const Locked now = state();
      *context = now->add(now->contexts, deviceId);
    }
    make_current(*context);
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return runtime_call([&] {
    const int device = look_up(&State::contexts, ARG(context));
    if (state()->devices[device].implicit_context == context) {
      fail(kInvalidValue, "context", "is the device's own, which aclrtResetDevice ends");
    }
    state()->contexts.erase(context);
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return runtime_call([&] { make_current(context); });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return runtime_call([&] {
    required_device();
    *non_null(ARG(context)) = current_context;
  });
}

aclError aclrtCreateStream(aclrtStream* stream) {
  return runtime_call([&] {
    non_null(ARG(stream));
    auto created = std::make_shared<Stream>(claim_device(), false);
    const Locked now = state();
    *stream = now->add(now->streams, std::move(created));
  });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return runtime_call([&] {
    const auto removed = look_up(&State::streams, ARG(stream), true);
    removed->is_destroyed = true;
    ++streams_destroyed;
    removed->wait();
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return runtime_call([&] { stream_of(ARG(stream))->wait(); });
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  return runtime_call([&] {
    const auto on = stream_of(ARG(stream));
    non_null(ARG(status));
    const bool is_busy = gpu() != nullptr && !on_gpu(on->device())->is_finished(on->native());
    *status = is_busy ? ACL_STREAM_STATUS_NOT_READY : ACL_STREAM_STATUS_COMPLETE;
  });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return runtime_call([&] {
    const auto on = stream_of(ARG(stream));
    const auto awaited = event_of(ARG(event));
    if (gpu() != nullptr && awaited->is_recorded)
      on_gpu(on->device())->wait(on->native(), awaited->native);
  });
}

aclError aclrtCreateEvent(aclrtEvent* event) {
  return runtime_call([&] { create_event(event); });
}

// Every event can do what any of the flags asks for.
aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) {
  return runtime_call([&] { create_event(event); });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return runtime_call([&] { look_up(&State::events, ARG(event), true); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return runtime_call([&] {
    const auto on = stream_of(ARG(stream));
    const auto recorded = event_of(ARG(event));
    if (gpu() != nullptr) on_gpu(on->device())->record(on->native(), recorded->native);
    recorded->time = Event::Clock::now();
    recorded->is_recorded = true;
  });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  return runtime_call([&] {
    stream_of(ARG(stream));
    event_of(ARG(event))->is_recorded = false;
  });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return runtime_call([&] {
    const auto queried = event_of(ARG(event));
    non_null(ARG(status));
    const bool is_pending = gpu() != nullptr && queried->is_recorded &&
                            !on_gpu(queried->device)->has_happened(queried->native);
    *status = is_pending ? ACL_EVENT_RECORDED_STATUS_NOT_READY : ACL_EVENT_RECORDED_STATUS_COMPLETE;
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return runtime_call([&] {
    const auto awaited = event_of(ARG(event));
    if (gpu() != nullptr && awaited->is_recorded)
      on_gpu(awaited->device)->synchronize_event(awaited->native);
  });
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent startEvent, aclrtEvent endEvent) {
  return runtime_call([&] {
    const auto recorded = [](Named<aclrtEvent> event) {
      auto found = event_of(event);
      if (found->is_recorded) return found;
      fail(ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, event.name, "has not been recorded");
    };
    const auto start = recorded(ARG(startEvent));
    const auto end = recorded(ARG(endEvent));
    const double seconds =
        gpu() != nullptr
            ? on_gpu(end->device)->seconds_between(start->native, end->native)
            : std::chrono::duration<double>(end->time.load() - start->time.load()).count();
    *non_null(ARG(ms)) = static_cast<float>(seconds * 1000);
  });
}

aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy) {
  return runtime_call([&] {
    non_null(ARG(devPtr));
    *devPtr = allocate(Memory::device, size, claim_device());
  });
}

aclError aclrtFree(void* devPtr) {
  return runtime_call([&] { free_block(Memory::device, ARG(devPtr)); });
}

aclError aclrtMallocHost(void** hostPtr, size_t size) {
  return runtime_call([&] {
    non_null(ARG(hostPtr));
    *hostPtr = allocate(Memory::host, size, device_in_use());
  });
}

aclError aclrtFreeHost(void* hostPtr) {
  return runtime_call([&] { free_block(Memory::host, ARG(hostPtr)); });
}

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count,
                     aclrtMemcpyKind kind) {
  return runtime_call([&] {
    const auto on = find_stream(nullptr, device_in_use());
    copy(*on, dst, destMax, src, count, kind);
    on->wait();
  });
}

aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return runtime_call([&] { copy(*stream_of(ARG(stream)), dst, destMax, src, count, kind); });
}

aclError aclrtMemset(void* devPtr, size_t maxCount, int32_t value, size_t count) {
  return runtime_call([&] {
    const auto on = find_stream(nullptr, device_in_use());
    fill(*on, devPtr, maxCount, value, count);
    on->wait();
  });
}

aclError aclrtMemsetAsync(void* devPtr, size_t maxCount, int32_t value, size_t count,
                          aclrtStream stream) {
  return runtime_call([&] { fill(*stream_of(ARG(stream)), devPtr, maxCount, value, count); });
}

// A device has one kind of memory, which answers for all.
aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t* free, size_t* total) {
  return runtime_call([&] {
    require(static_cast<unsigned>(attr) <= ACL_HBM_MEM_P2P_NORMAL, ARG(attr), "an aclrtMemAttr");
    non_null(ARG(free));
    non_null(ARG(total));
    if (gpu() != nullptr) {
      const ridge::cuda::DeviceInfo info = on_gpu(claim_device())->device_info();
      *free = info.free_bytes;
      *total = info.total_bytes;
    } else {
      *free = sysconf(_SC_AVPHYS_PAGES) * getpagesize();
      *total = sysconf(_SC_PHYS_PAGES) * getpagesize();
    }
  });
}

aclError aclrtPointerGetAttributes(const void* ptr, aclrtPtrAttributes* attributes) {
  return runtime_call([&] {
    *non_null(ARG(attributes)) = {
        locate(ptr, device_in_use()), static_cast<uint32_t>(getpagesize()), {}};
  });
}
