// Checks and times cases of any kind on a GPU, with ridgeblas and cuBLAS taking turns.
#pragma once

#include <memory>

#include "bench/bench.h"
#include "bench/check.h"
#include "bench/gpu_calls.h"
#include "device/simt/runtime.h"

namespace ridge::cli {

// Device 0 and its default stream.
struct Gpu {
  Gpu();

  // Both wait. CUDA does not promise to, either for pageable memory or before a release.
  void copy_and_wait(void* to, const void* from, Index bytes) const;
  void release(void* memory) const;

  Context context = Context::cuda();
  const cuda::Runtime& runtime;
};

// One case's operands. They lie in one block, of which the device holds many copies.
class GpuProblem {
 public:
  virtual ~GpuProblem() = default;

  Index bytes() const { return bytes_; }

  // Writes the block on the host: with Fill::all, and later over that with Fill::for_timing.
  virtual void fill(char* block, Fill what) = 0;
  // Adds to a copy on the device whatever depends on its address.
  virtual void settle(char* /*memory*/) {}
  // Empty if a call can be repeated. Otherwise this undoes one, and is not timed.
  virtual GpuCall undoing() { return {}; }

  // These throw std::runtime_error if the library lacks the routine.
  virtual GpuCall ours() = 0;
  virtual GpuCall theirs(const Cublas& cublas) = 0;

  // Given the block after one call, on the host.
  virtual bool is_right(char* block, bool is_ours) = 0;

 protected:
  // Lengthens the block, and returns where the new part starts.
  Index add_part(Index bytes);

 private:
  Index bytes_ = 0;
};

// To what a device's allocations have, and cuBLAS likes.
inline Index aligned_for_gpu(Index bytes) { return (bytes + 255) / 256 * 256; }

using MakeGpuProblem = std::function<std::unique_ptr<GpuProblem>(const Gpu&, std::size_t index)>;

// Returns whether all of our own results were right.
bool contest_on_gpu(const BenchOptions& options, const std::vector<Case>& cases,
                    const MakeGpuProblem& make);

}  // namespace ridge::cli
