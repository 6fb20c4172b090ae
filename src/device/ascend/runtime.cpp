#include "device/ascend/runtime.h"

#include <acl/acl.h>
#include <dlfcn.h>

#ifdef RIDGEBLAS_ACL_H
#error "This needs CANN's acl/acl.h, not the one in include/ridgeblas."
#endif

namespace ridge::ascend {
namespace {

using cuda::Binding;
using cuda::Stream;

void check(aclError status, const char* action) {
  if (status == 0) return;
  const char* const reason = aclGetRecentErrMsg();
  throw Error(std::string("Ascend: cannot ") + action + ": CANN's error " + std::to_string(status) +
              (reason != nullptr ? std::string(": ") + reason : ""));
}

[[noreturn]] void refuse(const std::string& complaint) {
  throw Error("Context::ascend: " + complaint);
}

// Starting CANN and resetting a device are left to the program.
class Cann final : public cuda::Driver {
  int current_device() const override {
    std::int32_t device = 0;
    check(aclrtGetDevice(&device), "find the current device");
    return device;
  }
  Binding binding() const override {
    aclrtContext context = nullptr;
    return aclrtGetCurrentContext(&context) == 0 ? context : nullptr;
  }
  // CANN has no way back to having no context.
  void rebind(Binding binding) const override {
    if (binding != nullptr) check(aclrtSetCurrentContext(binding), "restore the current context");
  }
  void set_device(int device) const override { check(aclrtSetDevice(device), "use the device"); }

  void* allocate(Index bytes) const override {
    void* address = nullptr;
    check(aclrtMalloc(&address, bytes, ACL_MEM_MALLOC_HUGE_FIRST), "allocate working memory");
    return address;
  }
  void release(void* address) const override { check(aclrtFree(address), "release memory"); }

  void synchronize(Stream stream) const override {
    check(aclrtSynchronizeStream(stream), "finish the stream's work");
  }
  void synchronize_device() const override {
    check(aclrtSynchronizeDevice(), "finish the device's work");
  }
  std::uint64_t capture_of(Stream) const override { return 0; }
};

}  // namespace

const cuda::Driver& driver() {
  static constexpr Cann kCann;
  return kCann;
}

int check_device(int device) {
  // Its functions have the names of CANN's, and would get our calls and CANN's calls to itself.
  // Asking for the library finds it in whatever order and scope the program has loaded it.
  if (void* const ours = dlopen("libridgeblas_aclblas.so.0", RTLD_LAZY | RTLD_NOLOAD)) {
    dlclose(ours);
    refuse(
        "this process has libridgeblas_aclblas, whose acl functions hide CANN's; do not link it");
  }
  std::uint32_t devices = 0;
  check(aclrtGetDeviceCount(&devices), "find an NPU");
  if (static_cast<std::uint32_t>(device) >= devices) {
    refuse("device is " + std::to_string(device) + "; expected less than " +
           std::to_string(devices) + ", the number of NPUs");
  }
  const cuda::Scope scope(driver(), device);
  const char* const chip = aclrtGetSocName();
  if (chip != nullptr && !std::string_view(chip).starts_with("Ascend950")) {
    refuse(std::string("the device is an ") + chip + "; expected an Ascend950");
  }
  std::int64_t cores = 0;
  check(aclrtGetDeviceInfo(device, ACL_DEV_ATTR_CUBE_CORE_NUM, &cores), "count the Cube cores");
  return static_cast<int>(cores);
}

void forget_error() { aclrtGetLastError(ACL_RT_THREAD_LEVEL); }
void check_launches() { check(aclrtGetLastError(ACL_RT_THREAD_LEVEL), "launch a kernel"); }

}  // namespace ridge::ascend
