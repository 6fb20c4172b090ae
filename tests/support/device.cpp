#include "support/device.h"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

namespace ridge::test {
namespace {

std::string_view device() {
  const char* const setting = std::getenv("RIDGEBLAS_TEST_DEVICE");
  const std::string_view name = setting != nullptr ? setting : "cpu";
  if (name == "cpu" || name == "emulated" || name == "cuda" || name == "modelled") return name;
  throw std::invalid_argument("RIDGEBLAS_TEST_DEVICE is not cpu, emulated, cuda or modelled");
}

// The core takes a device's library that is already loaded, and its twin has the same soname.
const Context& gpu_context() {
  static const Context gpu = [] {
    const char* const twin = on_ascend() ? RIDGE_MODELLED_LIBRARY : RIDGE_EMULATED_LIBRARY;
    if (device() != "cuda" && dlopen(twin, RTLD_NOW) == nullptr)
      throw std::runtime_error(dlerror());
    return on_ascend() ? Context::ascend() : Context::cuda();
  }();
  return gpu;
}

template <class Interface>
const Interface* find(const char* name) {
  gpu_context();
  const char* const library = on_ascend() ? "libridgeblas_ascend.so" : "libridgeblas_cuda.so";
  void* const symbol = dlsym(dlopen(library, RTLD_NOW | RTLD_NOLOAD), name);
  return symbol != nullptr ? reinterpret_cast<const Interface* (*)()>(symbol)() : nullptr;
}

}  // namespace

bool on_gpu() {
  static const bool answer = device() != "cpu";
  return answer;
}

bool on_ascend() {
  static const bool answer = device() == "modelled";
  return answer;
}

Context context(int threads) { return on_gpu() ? gpu_context() : Context::cpu(threads); }

const cuda::Runtime& runtime() {
  static const auto* const found = find<cuda::Runtime>("ridge_cuda_runtime");
  return *found;
}

const emulator::Emulator* emulator() {
  static const auto* const found =
      on_gpu() ? find<emulator::Emulator>("ridge_cuda_emulator") : nullptr;
  return found;
}

std::shared_ptr<std::byte> allocate(Index bytes) {
  bytes = std::max<Index>(bytes, 1);
  if (!on_gpu()) return {new std::byte[bytes], std::default_delete<std::byte[]>()};
  return {static_cast<std::byte*>(runtime().allocate(bytes)), [](std::byte* address) {
            runtime().synchronize_device();
            runtime().release(address);
          }};
}

void copy_bytes(void* to, const void* from, Index bytes) {
  if (bytes == 0) return;
  if (on_gpu()) {
    runtime().copy(nullptr, to, from, bytes);
    runtime().synchronize(nullptr);
  } else {
    std::memcpy(to, from, bytes);
  }
}

}  // namespace ridge::test
