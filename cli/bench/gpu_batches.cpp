#include "bench/gpu_batches.h"

#include <ridge/batched.h>

#include <cstring>

#include "bench/batch_operands.h"

namespace ridge::cli {
namespace {

template <class T>
class GpuBatch final : public GpuProblem {
 public:
  GpuBatch(const Gpu& gpu, const Case& c) : gpu_(gpu), case_(c), host_(c) {}

  void fill(char* block, Fill what) override {
    if (what != Fill::all) return;
    std::memcpy(block + a_, host_.a.data(), matrix_bytes_);
    if (is_gemm(case_)) std::memcpy(block + b_, host_.b.data(), matrix_bytes_);
    std::memcpy(block + c_, host_.c.data(), matrix_bytes_);
  }

  // cuBLAS's getrf takes only an array of pointers.
  void settle(char* memory) override {
    if (is_gemm(case_)) return;
    std::vector<T*> members(count_);
    for (Index i = 0; i < count_; ++i) members[i] = reinterpret_cast<T*>(memory + c_) + i * stride_;
    gpu_.copy_and_wait(memory + pointers_, static_cast<const void*>(members.data()),
                       count_ * Index{sizeof(T*)});
  }

  GpuCall undoing() override {
    if (is_gemm(case_)) return {};
    return [this](char* memory) {
      gpu_.runtime.copy(nullptr, memory + c_, memory + a_, matrix_bytes_);
    };
  }

  GpuCall ours() override {
    return [this](char* memory) {
      const auto all = [&](Index start, bool flips) {
        const auto first = col_major(reinterpret_cast<T*>(memory + start), n_, n_);
        return batch(flips ? transposed(first) : first, count_, stride_);
      };
      if (is_gemm(case_)) {
        return gemm(gpu_.context, 1, all(a_, host_.flips(0)), all(b_, host_.flips(1)), beta_,
                    all(c_, false));
      }
      getrf(gpu_.context, all(c_, false), reinterpret_cast<std::int32_t*>(memory + pivots_),
            reinterpret_cast<std::int32_t*>(memory + info_));
    };
  }

  GpuCall theirs(const Cublas& cublas) override {
    const std::string prefix = case_.is_double ? "cublasD" : "cublasS";
    if (!is_gemm(case_)) {
      return cublas.call(prefix + "getrfBatched",
                         {n_, Offset{pointers_}, n_, Offset{pivots_}, Offset{info_}, count_});
    }
    return cublas.call(
        prefix + "gemmStridedBatched",
        {Index{host_.flips(0)}, Index{host_.flips(1)}, n_, n_, n_, T{1}, Offset{a_}, n_, stride_,
         Offset{b_}, n_, stride_, beta_, Offset{c_}, n_, stride_, count_});
  }

  bool is_right(char* block, bool) override {
    std::memcpy(host_.c.data(), block + c_, matrix_bytes_);
    std::memcpy(host_.pivots.data(), block + pivots_, n_ * count_ * kIntegerBytes);
    std::memcpy(host_.info.data(), block + info_, count_ * kIntegerBytes);
    return host_.is_right();
  }

 private:
  static constexpr Index kIntegerBytes = sizeof(std::int32_t);

  const Gpu& gpu_;
  const Case& case_;
  BatchOperands<T> host_;
  const T beta_ = static_cast<T>(case_.beta.real());
  const Index n_ = host_.order, count_ = host_.count, stride_ = n_ * n_;
  const Index matrix_bytes_ = stride_ * count_ * Index{sizeof(T)};
  // Where each part starts in the block.
  const Index a_ = add_part(matrix_bytes_);
  const Index b_ = add_part(is_gemm(case_) ? matrix_bytes_ : 0);
  const Index c_ = add_part(matrix_bytes_);
  const Index pivots_ = add_part(n_ * count_ * kIntegerBytes);
  const Index info_ = add_part(count_ * kIntegerBytes);
  const Index pointers_ = add_part(count_ * Index{sizeof(T*)});
};

}  // namespace

std::unique_ptr<GpuProblem> batch_on_gpu(const Gpu& gpu, const Case& c) {
  if (c.is_double) return std::make_unique<GpuBatch<double>>(gpu, c);
  return std::make_unique<GpuBatch<float>>(gpu, c);
}

}  // namespace ridge::cli
