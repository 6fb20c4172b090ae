// For test_gpu.py. Loading this loads the emulated CUDA library, which the core then takes.
#include "emulator/emulator.h"

extern "C" void adopt(const void* address, ridge::Index bytes) {
  ridge::emulator::ridge_cuda_emulator()->adopt(address, bytes);
}

extern "C" void finish() { ridge::cuda::runtime().synchronize_device(); }
