// A batch on a GPU. cuBLAS's counterparts are gemmStridedBatched and getrfBatched.
#pragma once

#include "bench/gpu_contest.h"

namespace ridge::cli {

std::unique_ptr<GpuProblem> batch_on_gpu(const Gpu& gpu, const Case& c);

}  // namespace ridge::cli
