// A case of matmul on a GPU. cuBLAS's counterpart is cublasGemmEx.
#pragma once

#include "bench/gpu_contest.h"
#include "bench/layer.h"

namespace ridge::cli {

std::unique_ptr<GpuProblem> matmul_on_gpu(const Gpu& gpu, const LayerShape& shape);

}  // namespace ridge::cli
