// A case of matmul on a GPU. cuBLAS's counterpart is cublasGemmEx.
#pragma once

#include "gpu_contest.h"
#include "layer.h"

namespace ridge::cli {

std::unique_ptr<GpuProblem> matmul_on_gpu(const Gpu& gpu, const LayerShape& shape);

}  // namespace ridge::cli
