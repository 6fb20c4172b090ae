// For test_gpu.py. Loading this loads the emulated CUDA library, which the core then takes.
#include <cstdio>

#include "emulator/emulator.h"

using ridge::cuda::Graph;
using ridge::cuda::runtime;
using ridge::cuda::Stream;

extern "C" {

void adopt(const void* address, ridge::Index bytes) {
  ridge::emulator::ridge_cuda_emulator()->adopt(address, bytes);
}

/// False if a kernel has faulted.
bool finish() {
  try {
    runtime().synchronize_device();
    return true;
  } catch (const ridge::Error& error) {
    std::puts(error.what());
    return false;
  }
}

ridge::Index free_bytes() { return runtime().device_info().free_bytes; }
Stream create_stream() { return runtime().create_stream(); }
bool is_capturing(Stream stream) { return runtime().capture_of(stream) != 0; }
void begin_capture(Stream stream) { runtime().begin_capture(stream); }
void replay(Stream stream, Graph graph) { runtime().replay(stream, graph); }

/// Null if a forbidden call has spoilt the capture.
Graph end_capture(Stream stream) {
  try {
    return runtime().end_capture(stream);
  } catch (const ridge::Error&) {
    return nullptr;
  }
}
}
