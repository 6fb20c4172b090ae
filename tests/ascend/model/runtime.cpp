// CANN's runtime, and launches, on the emulator's.
#include <acl/acl.h>

#include <atomic>
#include <utility>

#include "core.h"
#include "emulator/machine.h"

namespace ridge::model {
namespace {

using cuda::runtime;

thread_local aclError last_error = 0;
thread_local std::string message;

template <class Call>
aclError attempt(const Call& call, bool needs_context = true) {
  try {
    if (needs_context && runtime().binding() == nullptr) throw Error("the thread has no context");
    return call(), 0;
  } catch (const Error& error) {
    message = error.what();
    return last_error = 1;
  }
}

// A Cube core is the first thread of a block, so that it has the emulator's order and faults.
struct CubeLaunch {
  Index number;
  void (*run)(const void*);
  alignas(16) std::byte closure[512];
};

void enter_cube(const void* argument) {
  if (cuda::native::thread() != 0) return;
  const auto& launch = *static_cast<const CubeLaunch*>(argument);
  cube::begin_core(launch.number);
  launch.run(launch.closure);
  cube::end_core();
}

}  // namespace

// The emulator's limits on threads and shared memory are tighter than the chip's.
void launch(const Grid& grid, void (*run)(const void*), const void* closure, int bytes,
            const char* name) {
  attempt([&] {
    if (grid.blocks > 65535) throw Error("a launch has more than 65535 blocks");
    if (std::cmp_greater(bytes, sizeof CubeLaunch::closure)) throw Error("arguments are too large");
    if (!grid.is_cube) {
      return runtime().launch(
          grid.stream, {reinterpret_cast<void*>(run), closure, std::size_t(bytes), grid.blocks,
                        grid.threads, grid.shared_bytes, name});
    }
    static std::atomic<Index> launches;
    CubeLaunch cube{++launches, run, {}};
    std::memcpy(cube.closure, closure, bytes);
    runtime().launch(grid.stream, {reinterpret_cast<void*>(enter_cube), &cube, sizeof cube,
                                   grid.blocks, cuda::kWarp, 0, name});
  });
}

namespace acl {

aclError aclrtGetLastError(Level) { return std::exchange(last_error, 0); }
const char* aclGetRecentErrMsg() { return message.c_str(); }
const char* aclrtGetSocName() { return "Ascend950 (a model)"; }
aclError aclrtGetDeviceCount(std::uint32_t* count) { return *count = runtime().device_count(), 0; }
aclError aclrtGetDeviceInfo(std::uint32_t, Attribute, std::int64_t* value) {
  return attempt([&] { *value = runtime().multiprocessors(); });
}
aclError aclrtGetDevice(std::int32_t* device) {
  return attempt([&] { *device = runtime().current_device(); });
}
aclError aclrtSetDevice(std::int32_t device) {
  return attempt([&] { runtime().set_device(device); }, false);
}
aclError aclrtGetCurrentContext(aclrtContext* context) {
  return attempt([&] { *context = runtime().binding(); });
}
aclError aclrtSetCurrentContext(aclrtContext context) {
  return context == nullptr ? 1 : attempt([&] { runtime().rebind(context); }, false);
}
aclError aclrtMalloc(void** address, std::size_t bytes, Policy) {
  return attempt([&] { *address = runtime().allocate(Index(bytes)); });
}
aclError aclrtFree(void* address) {
  return attempt([&] { runtime().release(address); });
}
aclError aclrtMemcpy(void* to, std::size_t, const void* from, std::size_t bytes, Direction way) {
  return attempt([&] {
    const bool is_to_host = runtime().locate(to).memory == cuda::Memory::pageable;
    if (is_to_host != (way == ACL_MEMCPY_DEVICE_TO_HOST)) throw Error("the direction is wrong");
    runtime().copy(nullptr, to, from, Index(bytes));
    runtime().synchronize(nullptr);
  });
}
aclError aclrtCreateStream(aclrtStream* stream) {
  return attempt([&] { *stream = runtime().create_stream(); });
}
aclError aclrtDestroyStream(aclrtStream stream) {
  return attempt([&] { runtime().destroy_stream(stream); });
}
aclError aclrtSynchronizeStream(aclrtStream stream) {
  return attempt([&] { runtime().synchronize(stream); });
}
aclError aclrtSynchronizeDevice() {
  return attempt([&] { runtime().synchronize_device(); });
}

}  // namespace acl
}  // namespace ridge::model
