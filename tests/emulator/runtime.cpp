// The emulated runtime: queues work as a driver does, and refuses what a driver refuses.
#include <bit>
#include <chrono>
#include <climits>
#include <deque>
#include <functional>
#include <mutex>
#include <utility>

#include "emulator/machine.h"

namespace ridge::emulator {
namespace {

using cuda::Event;
using cuda::Graph;
using cuda::Stream;
using Clock = std::chrono::steady_clock;
using Kind = GlobalMemory::Kind;
using Step = std::function<void()>;

constexpr int kMostThreads = 1024;
constexpr std::size_t kMostArgumentBytes = 4096;
constexpr std::size_t kMostQueued = 1024;

struct Capture {
  static inline std::uint64_t count = 0;
  std::uint64_t number = ++count;
  std::vector<Step> steps;
  bool is_broken = false;
};

/// One recording of an event.
struct Moment {
  bool has_happened = false;
  Clock::time_point time;
  std::shared_ptr<Capture> capture;
};

struct Queue {
  struct Work {
    Step step;
    std::shared_ptr<Moment> after;
  };
  int device;
  std::deque<Work> work{};
  std::shared_ptr<Capture> capture{};
};

struct Marker {
  int device;
  std::shared_ptr<Moment> moment;  ///< Its last recording.
};

std::mutex mutex;

// A binding is the address of its device's number.
std::array<int, kDevices> device_numbers{0, 1};
thread_local int* bound = nullptr;

// Held by every call that needs a context. As in CUDA, a thread that has none gets device 0's.
struct Lock {
  Lock() {
    if (bound == nullptr) bound = device_numbers.data();
    machine.counts.devices.insert(*bound);
  }
  std::lock_guard<std::mutex> guard{mutex};
};

// Handles count up, so that the order of streams is reproducible and none is used again. The null
// stream and cudaStreamPerThread name another on each device, so they come first.
constexpr Address kNamedStreams = 3;
Address handles = kNamedStreams * kDevices;
void* new_handle() {
  return reinterpret_cast<void*>(++handles);  // NOLINT(performance-no-int-to-ptr)
}
auto& streams = *new std::map<Stream, Queue>;
auto& events = *new std::map<Event, Marker>;
auto& graphs = *new std::map<Graph, std::vector<Step>>;

[[noreturn]] void refuse(const std::string& action, const std::string& reason) {
  throw Error("CUDA: cannot " + action + ": " + reason);
}

template <class Handles>
auto& lookup(Handles& known, void* handle) {
  const auto found = known.find(handle);
  if (found == known.end()) refuse("use a stream, event or graph", "there is no such handle");
  return found->second;
}

Queue& queue_of(Stream stream) {
  const auto name = reinterpret_cast<Address>(stream);
  if (name >= kNamedStreams) return lookup(streams, stream);
  return streams.try_emplace(std::bit_cast<Stream>(name + kNamedStreams * *bound), Queue{*bound})
      .first->second;
}

// Streams take turns, step by step, unless the order is a shuffle.
void drain() {
  try {
    for (;;) {
      std::vector<Queue*> ready;
      for (auto& [handle, queue] : streams) {
        if (queue.work.empty()) continue;
        const std::shared_ptr<Moment>& after = queue.work.front().after;
        if (after == nullptr || after->has_happened) ready.push_back(&queue);
      }
      if (ready.empty()) return;
      if (machine.settings.order == Order::backwards) std::reverse(ready.begin(), ready.end());
      if (machine.settings.order == Order::shuffled) ready = {ready[random_below(ready.size())]};
      for (Queue* queue : ready) {
        queue->work.front().step();
        queue->work.pop_front();
      }
    }
  } catch (...) {
    for (auto& [handle, queue] : streams) queue.work.clear();
    for (auto& [handle, event] : events) event.moment->has_happened = true;
    throw;
  }
}

void forbid_in_capture(const char* action) {
  for (auto& [handle, queue] : streams) {
    if (queue.capture == nullptr) continue;
    queue.capture->is_broken = true;
    refuse(action, "a stream is being captured");
  }
}

void wait_for_device(const char* action) {
  forbid_in_capture(action);
  ++machine.counts.synchronizations;
  drain();
}

void submit(Stream stream, Step step, std::shared_ptr<Moment> after = nullptr) {
  Queue& queue = queue_of(stream);
  if (queue.capture != nullptr) return queue.capture->steps.push_back(std::move(step));
  queue.work.push_back({std::move(step), std::move(after)});
  if (queue.work.size() > kMostQueued) drain();
}

// Where the bytes really are, or null for pageable memory.
std::byte* resolve(const void* pointer, Index bytes, const char* action) {
  const auto address = reinterpret_cast<Address>(pointer);
  if (pointer == nullptr) refuse(action, "the address is null");
  const GlobalMemory::Region* region = machine.memory.find(address);
  if (region == nullptr) return nullptr;
  if (!region->whole.holds(address, bytes)) refuse(action, "it runs past the allocation");
  return region->whole.at(address);
}

void* allocate_as(Kind kind, Index bytes) {
  const Lock lock;
  if (kind == Kind::pinned) forbid_in_capture("pin memory");
  ++machine.counts.allocations;
  return machine.memory.allocate(kind, bytes, *bound);
}

void release_as(Kind kind, const void* address) {
  const Lock lock;
  forbid_in_capture("release memory");
  machine.memory.release(kind, address);
}

class EmulatedRuntime final : public cuda::Runtime {
  int device_count() const override { return kDevices; }
  int current_device() const override { return bound != nullptr ? *bound : 0; }
  cuda::Binding binding() const override { return bound; }
  void rebind(cuda::Binding binding) const override { bound = static_cast<int*>(binding); }
  void set_device(int device) const override {
    if (device < 0 || device >= kDevices) {
      refuse("use device " + std::to_string(device), "invalid device ordinal");
    }
    bound = &device_numbers[device];
    const Lock lock;
  }
  cuda::DeviceInfo device_info() const override {
    const Lock lock;
    return {"emulator",
            90,
            machine.settings.multiprocessors,
            1 << 20,
            GlobalMemory::kCapacity,
            machine.memory.free_bytes()};
  }
  int multiprocessors() const override { return device_info().multiprocessors; }

  void* allocate(Index bytes) const override { return allocate_as(Kind::device, bytes); }
  void release(void* address) const override { release_as(Kind::device, address); }
  void* allocate_pinned(Index bytes) const override { return allocate_as(Kind::pinned, bytes); }
  void release_pinned(void* address) const override { release_as(Kind::pinned, address); }
  cuda::Location locate(const void* address) const override {
    const Lock lock;
    const GlobalMemory::Region* region = machine.memory.find(reinterpret_cast<Address>(address));
    if (region == nullptr) return {cuda::Memory::pageable, -1};
    return {region->kind == Kind::pinned ? cuda::Memory::pinned : cuda::Memory::device,
            region->device};
  }

  void launch(Stream stream, const cuda::Launch& launch) const override {
    const auto limit = [](const char* what, Index value, Index least, Index most) {
      if (value >= least && value <= most) return;
      refuse("launch a kernel", std::to_string(value) + " " + what + ", but the limits are " +
                                    std::to_string(least) + " and " + std::to_string(most));
    };
    limit("blocks", launch.blocks, 1, INT_MAX);
    limit("threads", launch.threads, kWarp, kMostThreads);
    limit("threads beyond whole warps", launch.threads % kWarp, 0, 0);
    limit("bytes of shared memory", launch.shared_bytes, 0, cuda::kMostSharedBytes);
    limit("bytes of arguments", static_cast<Index>(launch.argument_bytes), 0, kMostArgumentBytes);

    std::vector<std::max_align_t> argument(launch.argument_bytes / sizeof(std::max_align_t) + 1);
    std::memcpy(argument.data(), launch.argument, launch.argument_bytes);
    const Lock lock;
    if (queue_of(stream).device != *bound)
      refuse("launch a kernel", "it is another device's stream");
    submit(stream, [launch = launch, argument = std::move(argument)]() mutable {
      launch.argument = argument.data();
      run(launch);
    });
  }
  void copy(Stream stream, void* to, const void* from, Index bytes) const override {
    const Lock lock;
    if (bytes == 0) return;
    const auto step = [=] {
      std::byte* target = resolve(to, bytes, "copy memory");
      const std::byte* source = resolve(from, bytes, "copy memory");
      std::memmove(target != nullptr ? target : to, source != nullptr ? source : from, bytes);
    };
    const bool to_pageable = resolve(to, bytes, "copy memory") == nullptr;
    const bool from_pageable = resolve(from, bytes, "copy memory") == nullptr;
    if (to_pageable || from_pageable) forbid_in_capture("copy pageable memory");
    submit(stream, step);
    if (to_pageable && from_pageable) wait_for_device("copy pageable memory");
  }
  void fill(Stream stream, void* to, int byte, Index bytes) const override {
    const Lock lock;
    if (bytes == 0) return;
    const auto target = [=] {
      std::byte* real = resolve(to, bytes, "fill memory");
      if (real == nullptr) refuse("fill memory", "it is not the device's");
      return real;
    };
    target();
    submit(stream, [=] { std::memset(target(), byte, bytes); });
  }

  Stream create_stream() const override {
    const Lock lock;
    return streams.try_emplace(new_handle(), Queue{*bound}).first->first;
  }
  void destroy_stream(Stream stream) const override {
    const Lock lock;
    if (stream == nullptr) refuse("destroy a stream", "it is the default stream");
    // Its work goes on, under a handle that nobody has.
    Queue& queue = queue_of(stream);
    if (!queue.work.empty()) streams.emplace(new_handle(), std::move(queue));
    streams.erase(stream);
  }
  void synchronize(Stream stream) const override {
    const Lock lock;
    if (queue_of(stream).capture != nullptr || stream == nullptr)
      forbid_in_capture("finish the stream's work");
    ++machine.counts.synchronizations;
    drain();
  }
  void synchronize_device() const override { synchronize(nullptr); }
  // Both queries answer first and then let the work run, or polling would never end.
  bool is_finished(Stream stream) const override {
    const Lock lock;
    const bool answer = queue_of(stream).work.empty();
    return drain(), answer;
  }

  Event create_event() const override {
    const Lock lock;
    return events
        .emplace(new_handle(), Marker{*bound, std::make_shared<Moment>(Moment{true, {}, {}})})
        .first->first;
  }
  void destroy_event(Event event) const override {
    const Lock lock;
    lookup(events, event);
    events.erase(event);
  }
  void record(Stream stream, Event event) const override {
    const Lock lock;
    Marker& marker = lookup(events, event);
    if (marker.device != queue_of(stream).device) {
      refuse("record an event", "it is another device's stream");
    }
    const auto moment = marker.moment = std::make_shared<Moment>();
    moment->capture = queue_of(stream).capture;
    if (moment->capture == nullptr) submit(stream, [=] { *moment = {true, Clock::now(), {}}; });
  }
  void wait(Stream stream, Event event) const override {
    const Lock lock;
    const std::shared_ptr<Moment> moment = lookup(events, event).moment;
    Queue& queue = queue_of(stream);
    if (moment->capture != nullptr) {
      queue.capture = moment->capture;  // The stream joins the capture.
    } else if (queue.capture != nullptr) {
      forbid_in_capture("wait for work outside the capture");
    } else {
      submit(
          stream, [] {}, moment);
    }
  }
  void synchronize_event(Event event) const override {
    const Lock lock;
    lookup(events, event);
    wait_for_device("wait for an event");
  }
  bool has_happened(Event event) const override {
    const Lock lock;
    const bool answer = lookup(events, event).moment->has_happened;
    return drain(), answer;
  }
  double seconds_between(Event start, Event stop) const override {
    const Lock lock;
    const auto time = [](Event event) {
      const Clock::time_point when = lookup(events, event).moment->time;
      if (when == Clock::time_point{}) refuse("time two events", "one has not happened");
      return when;
    };
    return std::chrono::duration<double>(time(stop) - time(start)).count();
  }

  std::uint64_t capture_of(Stream stream) const override {
    const Lock lock;
    const auto& capture = queue_of(stream).capture;
    return capture != nullptr ? capture->number : 0;
  }
  void begin_capture(Stream stream) const override {
    const Lock lock;
    if (stream == nullptr || queue_of(stream).capture != nullptr) {
      refuse("begin a capture", "it is the default stream, or is being captured");
    }
    queue_of(stream).capture = std::make_shared<Capture>();
  }
  Graph end_capture(Stream stream) const override {
    const Lock lock;
    const std::shared_ptr<Capture> capture = queue_of(stream).capture;
    if (capture == nullptr) refuse("end a capture", "none has begun");
    for (auto& [handle, queue] : streams) {
      if (queue.capture == capture) queue.capture = nullptr;
    }
    for (auto& [handle, event] : events) {
      if (event.moment->capture == capture) *event.moment = {true, {}, {}};
    }
    if (capture->is_broken) refuse("end a capture", "a forbidden call has invalidated it");
    return graphs.emplace(new_handle(), std::move(capture->steps)).first->first;
  }
  void replay(Stream stream, Graph graph) const override {
    const Lock lock;
    for (const Step& step : lookup(graphs, graph)) submit(stream, step);
  }
  void destroy_graph(Graph graph) const override {
    const Lock lock;
    lookup(graphs, graph);
    graphs.erase(graph);
  }
};

class Controls final : public Emulator {
  static std::unique_lock<std::mutex> idle() {
    std::unique_lock lock(mutex);
    drain();
    return lock;
  }

  void configure(const Settings& settings) const override {
    const auto lock = idle();
    machine.settings = settings;
    reseed();
  }
  Counts take_counts() const override {
    const auto lock = idle();
    return std::exchange(machine.counts, {});
  }
  void confine(const void* address, Index bytes, bool is_writable) const override {
    const auto lock = idle();
    machine.memory.confine(address, bytes, is_writable);
  }
  void adopt(const void* address, Index bytes) const override {
    const auto lock = idle();
    machine.memory.adopt(address, bytes);
  }
  void disown(const void* address) const override {
    const auto lock = idle();
    machine.memory.release(Kind::adopted, address);
  }
};

}  // namespace

const Emulator* ridge_cuda_emulator() {
  static constexpr Controls kControls;
  return &kControls;
}

}  // namespace ridge::emulator

const ridge::cuda::Runtime* ridge::cuda::ridge_cuda_runtime() {
  static constexpr emulator::EmulatedRuntime kRuntime;
  return &kRuntime;
}
