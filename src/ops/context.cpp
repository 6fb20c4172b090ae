#include <dlfcn.h>
#include <ridge/context.h>

#include <cstdlib>
#include <cstring>

#include "cpu/isa.h"
#include "ops/backend.h"

namespace ridge {
namespace {

[[noreturn]] void fail(const std::string& complaint) { throw Error("Context::cuda: " + complaint); }

// With its last slash.
std::string own_directory() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&own_directory), &self);
  const std::unique_ptr<char, decltype(&std::free)> real(realpath(self.dli_fname, nullptr),
                                                         std::free);
  const std::string path = real ? real.get() : self.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}

// The one that the program has loaded, if any, and otherwise the one beside this library.
const cuda::Library& load_cuda_library() {
  const std::string name = "libridgeblas_cuda.so";
  constexpr int kMode = RTLD_NOW | RTLD_NODELETE;
  void* handle = dlopen(name.c_str(), kMode | RTLD_NOLOAD);
  if (handle == nullptr) handle = dlopen((own_directory() + name).c_str(), kMode);
  const void* symbol = handle != nullptr ? dlsym(handle, "ridgeblas_cuda_library") : nullptr;
  if (symbol == nullptr) {
    fail(std::string("the CUDA back end is not installed, or cannot be loaded (") + dlerror() +
         ")");
  }
  const auto& library = *static_cast<const cuda::Library*>(symbol);
  if (std::strcmp(library.version, RIDGE_VERSION) != 0) {
    fail(name + " has version " + library.version + "; expected " RIDGE_VERSION);
  }
  return library;
}

const cuda::Library& cuda_library() {
  static const cuda::Library& library = load_cuda_library();
  return library;
}

std::shared_ptr<const detail::ContextState> open_cuda(int device, void* stream, void* workspace,
                                                      std::size_t bytes) {
  if (device < 0) fail("device is " + std::to_string(device) + "; expected 0 or more");
  return std::make_shared<detail::ContextState>(
      detail::ContextState{1, cuda_library().open(device, stream, workspace, bytes)});
}

}  // namespace

cuda::Entry ops::cuda_entry(const char* job_type) {
  const cuda::Entry entry = cuda_library().find(job_type);
  if (entry == nullptr) throw Error(std::string("the CUDA back end lacks the job ") + job_type);
  return entry;
}

Context Context::cpu(int threads) {
  if (threads < 1 || threads > cpu::kMostThreads) {
    throw Error("Context::cpu: threads is " + std::to_string(threads) + "; expected 1 to 1024");
  }
  Context context;
  context.state_ = std::make_shared<detail::ContextState>(detail::ContextState{threads, nullptr});
  return context;
}

Context Context::cuda(int device, void* stream) {
  Context context;
  context.state_ = open_cuda(device, stream, nullptr, 0);
  return context;
}

Context Context::cuda(int device, void* stream, void* workspace, std::size_t bytes) {
  if (workspace == nullptr) fail("workspace is a null pointer");
  Context context;
  context.state_ = open_cuda(device, stream, workspace, bytes);
  return context;
}

void Context::wait() const {
  if (cuda::Queue* queue = ops::queue_of(*this)) ops::OnGpu{queue}.run(cuda::Wait{});
}

Info info() {
  const auto isa = cpu::chosen_isa();
  const auto threads = cpu::thread_count();
  return {RIDGE_VERSION, cpu::name_of(isa.value), isa.reason, threads.value, threads.reason};
}

}  // namespace ridge
