#include <dlfcn.h>
#include <ridge/context.h>

#include <cstdlib>
#include <cstring>

#include "cpu/backend.h"
#include "cpu/machine/isa.h"
#include "cpu/machine/machine.h"
#include "ops/check.h"
#include "ops/installation.h"

namespace ridge {
namespace {

struct Chip {
  const char* name;  // In the names of its function, its library and that library's symbol.
  const char* title;
};
constexpr Chip kCuda{"cuda", "CUDA"}, kAscend{"ascend", "Ascend"};

[[noreturn]] void fail(Chip chip, const std::string& complaint) {
  throw Error(std::string("Context::") + chip.name + ": " + complaint);
}

// The one that the program has loaded, if any, and otherwise the one beside this library.
const job::DeviceLibrary& load_library(Chip chip) {
  const std::string stem = std::string("ridgeblas_") + chip.name, name = "lib" + stem + ".so";
  constexpr int kMode = RTLD_NOW | RTLD_NODELETE;
  void* handle = dlopen(name.c_str(), kMode | RTLD_NOLOAD);
  if (handle == nullptr) handle = dlopen((ops::own_directory() + name).c_str(), kMode);
  const void* symbol = handle != nullptr ? dlsym(handle, (stem + "_library").c_str()) : nullptr;
  if (symbol == nullptr) {
    fail(chip, std::string("the ") + chip.title +
                   " back end is not installed, or cannot be loaded (" + dlerror() + ")");
  }
  const auto& library = *static_cast<const job::DeviceLibrary*>(symbol);
  if (std::strcmp(library.version, RIDGE_VERSION) != 0) {
    fail(chip, name + " has version " + library.version + "; expected " RIDGE_VERSION);
  }
  return library;
}

template <const Chip& kChip>
std::shared_ptr<job::Backend> open(int device, void* stream, void* workspace, std::size_t bytes) {
  if (device < 0) fail(kChip, "device is " + std::to_string(device) + "; expected 0 or more");
  static const job::DeviceLibrary& library = load_library(kChip);
  auto backend = library.open(device, stream, workspace, bytes);
  cpu::offer_to_trace(*backend);
  return backend;
}

}  // namespace

std::string ops::own_directory() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&own_directory), &self);
  const std::unique_ptr<char, decltype(&std::free)> real(realpath(self.dli_fname, nullptr),
                                                         std::free);
  const std::string path = real ? real.get() : self.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}

Context Context::cpu(int threads) {
  if (threads < 1 || threads > cpu::kMostThreads) {
    throw Error("Context::cpu: threads is " + std::to_string(threads) + "; expected 1 to 1024");
  }
  const auto backend = std::make_shared<job::Backend>(cpu::opened_backend());
  backend->threads = threads;
  Context context;
  context.backend_ = backend;
  return context;
}

Context Context::cuda(int device, void* stream) {
  Context context;
  context.backend_ = open<kCuda>(device, stream, nullptr, 0);
  return context;
}

Context Context::cuda(int device, void* stream, void* workspace, std::size_t bytes) {
  if (workspace == nullptr) fail(kCuda, "workspace is a null pointer");
  Context context;
  context.backend_ = open<kCuda>(device, stream, workspace, bytes);
  return context;
}

Context Context::ascend(int device, void* stream) {
  Context context;
  context.backend_ = open<kAscend>(device, stream, nullptr, 0);
  return context;
}

void Context::wait() const { ops::backend_of(*this).run(job::Wait{}); }

Info info() {
  const auto isa = cpu::chosen_isa();
  const auto threads = cpu::thread_count();
  return {RIDGE_VERSION, cpu::name_of(isa.value), isa.reason, threads.value, threads.reason};
}

}  // namespace ridge
