#include "device/simt/runtime.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <climits>

namespace ridge::cuda {
namespace {

constexpr Index kSharedBytesWithoutAsking = 48 << 10;
// The dialect's most. The limit is a kernel's, for all threads, so asking for only what one launch
// needs could lower it under another thread's launch.
constexpr int kSharedBytesAskedFor = 99 << 10;

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string reason(cudaError_t status) {
  if (status == cudaErrorNoDevice) return "the NVIDIA driver reports no GPU";
  if (status == cudaErrorNoKernelImageForDevice) {
    return "this build has no code for the GPU, which needs compute capability 8.0 or more";
  }
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
      return "no NVIDIA driver is installed";
    }
    return "the NVIDIA driver supports CUDA " + version_text(driver) + ", but this build needs " +
           version_text(CUDART_VERSION);
  }
  return std::string(cudaGetErrorString(status)) + " (" + cudaGetErrorName(status) + ")" +
         (status == cudaErrorIllegalAddress ? "; is every operand in the GPU's memory?" : "");
}

[[noreturn]] void fail(cudaError_t status, const std::string& action) {
  const std::string message = "CUDA: cannot " + action + ": " + reason(status);
  cudaGetLastError();  // Reported once is enough.
  throw Error(message);
}

void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) fail(status, action);
}

bool is_ready(cudaError_t status, const char* action) {
  if (status != cudaErrorNotReady) check(status, action);
  return status == cudaSuccess;
}

// CUDA's runtime can neither tell that a thread has no context nor return it to that state. The
// driver is not linked, so that this library loads, and explains itself, where there is none.
template <class Function>
Function* driver_function(const char* name) {
  runtime().device_count();  // Loads and starts the driver.
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* symbol = driver != nullptr ? dlsym(driver, name) : nullptr;
  if (symbol == nullptr) throw Error(std::string("CUDA: cannot find ") + name + " in the driver");
  return reinterpret_cast<Function*>(symbol);
}

void check(CUresult status, const char* action) {
  if (status == CUDA_SUCCESS) return;
  throw Error(std::string("CUDA: cannot ") + action + ": the driver's error " +
              std::to_string(status));
}

cudaStream_t as_stream(Stream stream) { return static_cast<cudaStream_t>(stream); }
cudaEvent_t as_event(Event event) { return static_cast<cudaEvent_t>(event); }
cudaGraphExec_t as_graph(Graph graph) { return static_cast<cudaGraphExec_t>(graph); }

// In the usual mode, a call that may wait would spoil a capture in this thread or in any other.
template <class Call>
cudaError_t beside_captures(const Call& call) {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  check(cudaThreadExchangeStreamCaptureMode(&mode), "set the capture mode");
  const cudaError_t status = call();
  cudaThreadExchangeStreamCaptureMode(&mode);
  return status;
}

class CudaRuntime final : public Runtime {
  int device_count() const override {
    int count = 0;
    check(cudaGetDeviceCount(&count), "find a GPU");
    return count;
  }
  int current_device() const override {
    int device = 0;
    check(cudaGetDevice(&device), "find the current device");
    return device;
  }
  Binding binding() const override {
    static const auto get = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
    CUcontext context = nullptr;
    check(get(&context), "find the current context");
    return context;
  }
  void rebind(Binding binding) const override {
    static const auto set = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
    check(set(static_cast<CUcontext>(binding)), "restore the current context");
  }
  void set_device(int device) const override {
    const cudaError_t status = cudaSetDevice(device);
    if (status != cudaSuccess) fail(status, "use device " + std::to_string(device));
  }
  DeviceInfo device_info() const override {
    cudaDeviceProp device;
    check(cudaGetDeviceProperties(&device, current_device()), "describe the device");
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "measure the device's memory");
    return {device.name,        10 * device.major + device.minor, device.multiProcessorCount,
            device.l2CacheSize, static_cast<Index>(total),        static_cast<Index>(free)};
  }
  int multiprocessors() const override {
    int count = 0;
    check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, current_device()),
          "describe the device");
    return count;
  }

  void* allocate(Index bytes) const override {
    void* address = nullptr;
    const cudaError_t status = beside_captures([&] { return cudaMalloc(&address, bytes); });
    if (status != cudaSuccess) fail(status, "allocate " + std::to_string(bytes) + " bytes");
    return address;
  }
  void release(void* address) const override { check(cudaFree(address), "release memory"); }
  void* allocate_pinned(Index bytes) const override {
    void* address = nullptr;
    const cudaError_t status = cudaHostAlloc(&address, bytes, cudaHostAllocPortable);
    if (status != cudaSuccess) fail(status, "pin " + std::to_string(bytes) + " bytes");
    return address;
  }
  void release_pinned(void* address) const override {
    check(cudaFreeHost(address), "release pinned memory");
  }
  Location locate(const void* address) const override {
    cudaPointerAttributes found;
    check(cudaPointerGetAttributes(&found, address), "find out where a pointer points");
    const Memory memory = found.type == cudaMemoryTypeDevice    ? Memory::device
                          : found.type == cudaMemoryTypeManaged ? Memory::managed
                          : found.type == cudaMemoryTypeHost    ? Memory::pinned
                                                                : Memory::pageable;
    return {memory, found.device};
  }

  void launch(Stream stream, const Launch& launch) const override {
    // The grid's size is narrowed below, where it would wrap unnoticed.
    if (launch.blocks > INT_MAX) fail(cudaErrorInvalidConfiguration, "launch a kernel");
    if (launch.shared_bytes > kSharedBytesWithoutAsking) {
      check(cudaFuncSetAttribute(launch.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 kSharedBytesAskedFor),
            "reserve shared memory");
    }
    void* argument = const_cast<void*>(launch.argument);
    check(cudaLaunchKernel(launch.function, dim3(launch.blocks), dim3(launch.threads), &argument,
                           launch.shared_bytes, as_stream(stream)),
          "launch a kernel");
  }
  void copy(Stream stream, void* to, const void* from, Index bytes) const override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, as_stream(stream)), "copy memory");
  }
  void fill(Stream stream, void* to, int byte, Index bytes) const override {
    check(cudaMemsetAsync(to, byte, bytes, as_stream(stream)), "fill memory");
  }

  Stream create_stream() const override {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    return stream;
  }
  void destroy_stream(Stream stream) const override {
    check(cudaStreamDestroy(as_stream(stream)), "destroy a stream");
  }
  void synchronize(Stream stream) const override {
    check(beside_captures([&] { return cudaStreamSynchronize(as_stream(stream)); }),
          "finish the stream's work");
  }
  void synchronize_device() const override {
    check(cudaDeviceSynchronize(), "finish the device's work");
  }
  bool is_finished(Stream stream) const override {
    return is_ready(cudaStreamQuery(as_stream(stream)), "query a stream");
  }

  Event create_event() const override {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "create an event");
    return event;
  }
  void destroy_event(Event event) const override {
    check(cudaEventDestroy(as_event(event)), "destroy an event");
  }
  void record(Stream stream, Event event) const override {
    check(cudaEventRecord(as_event(event), as_stream(stream)), "record an event");
  }
  void wait(Stream stream, Event event) const override {
    check(cudaStreamWaitEvent(as_stream(stream), as_event(event)), "order two streams");
  }
  void synchronize_event(Event event) const override {
    check(cudaEventSynchronize(as_event(event)), "wait for an event");
  }
  bool has_happened(Event event) const override {
    return is_ready(cudaEventQuery(as_event(event)), "query an event");
  }
  double seconds_between(Event start, Event stop) const override {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, as_event(start), as_event(stop)), "time two events");
    return milliseconds * 1e-3;
  }

  std::uint64_t capture_of(Stream stream) const override {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    unsigned long long id = 0;
    check(cudaStreamGetCaptureInfo(as_stream(stream), &status, &id), "query a stream");
    return status == cudaStreamCaptureStatusNone ? 0 : id + 1;
  }
  void begin_capture(Stream stream) const override {
    check(cudaStreamBeginCapture(as_stream(stream), cudaStreamCaptureModeGlobal),
          "begin a capture");
  }
  Graph end_capture(Stream stream) const override {
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(as_stream(stream), &graph), "end a capture");
    cudaGraphExec_t ready = nullptr;
    const cudaError_t status = cudaGraphInstantiateWithFlags(&ready, graph, 0);
    cudaGraphDestroy(graph);
    check(status, "instantiate a graph");
    return ready;
  }
  void replay(Stream stream, Graph graph) const override {
    check(cudaGraphLaunch(as_graph(graph), as_stream(stream)), "launch a graph");
  }
  void destroy_graph(Graph graph) const override {
    check(cudaGraphExecDestroy(as_graph(graph)), "destroy a graph");
  }
};

}  // namespace

const Runtime* ridge_cuda_runtime() {
  static constexpr CudaRuntime kRuntime;
  return &kRuntime;
}

}  // namespace ridge::cuda
