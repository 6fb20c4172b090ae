// Stands for Huawei's header of this name: what the back end uses of a vector core.
#pragma once

#include <cmath>

#include "keywords.h"

#ifdef RIDGE_MODEL_CUBE
#error "SIMT code and Cube code cannot be in one file."
#endif
#define RIDGE_MODEL_SIMT

struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

#pragma GCC visibility push(default)
namespace ridge::model::simt {

struct Place {
  int x;
};
__aicore__ Place thread_place();
__aicore__ Place block_place();
#define threadIdx ::ridge::model::simt::thread_place()
#define blockIdx ::ridge::model::simt::block_place()

__aicore__ void asc_syncthreads(int site = __builtin_LINE());
__aicore__ std::uint32_t asc_shfl(std::uint32_t value, int lane);
__aicore__ std::uint32_t asc_shfl_xor(std::uint32_t value, int mask);

}  // namespace ridge::model::simt
#pragma GCC visibility pop
using namespace ridge::model::simt;

#ifdef __CUDA__
extern "C" int cudaConfigureCall(unsigned blocks, int threads, unsigned shared_bytes, void* stream);
__aicore__ float fmaf(float a, float b, float c);
__aicore__ float fabsf(float value);
__aicore__ float copysignf(float size, float sign);
#endif
