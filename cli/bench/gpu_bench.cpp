// The BLAS cases of `bench --device cuda`.
#include <cstring>

#include "bench/gpu_contest.h"

namespace ridge::cli {
namespace {

constexpr const char* kCoreCases =
    "ssymm LU 256  ssymm RL 1024  ssymm LU 4096  ssymm LL 4096 16 "
    "ssymv U 512  ssymv L 2048  ssymv U 8192 "
    "ctrmv UNN 512  ctrmv LCN 2048  ctrmv LNU 8192 "
    "sspr U 512  sspr L 2048  sspr U 8192 "
    "add FFF 1024  add FFF 8192  add FBB 8192";

void lay_out_for_gpu(Case& c) {
  const Index offset = c.operands[0].start;
  c.scratch = 0;
  for (Operand& x : c.operands) {
    x.start = c.scratch + offset;
    c.scratch = aligned_for_gpu(x.start + x.extent * x.element_bytes());
  }
}

// Turns what a function has left in operand C into the complex double that the check expects.
void widen_result(const Case& c, char* memory, int first_index) {
  char* const place = memory + c.operands[2].start;
  const auto part = [&](int index) {
    return c.is_double ? reinterpret_cast<double*>(place)[index]
                       : reinterpret_cast<float*>(place)[index];
  };
  const std::string_view shapes = c.routine->shapes;
  Number result(part(0), shapes.ends_with("scalar") && c.operands[0].parts == 2 ? part(1) : 0);
  if (shapes.ends_with("index")) result = *reinterpret_cast<int*>(place) + 1.0 - first_index;
  std::memcpy(place, &result, sizeof result);
}

class GpuBlas final : public GpuProblem {
 public:
  GpuBlas(const Gpu& gpu, const Case& c) : on_(gpu.context), case_(c) { add_part(c.scratch); }

  void fill(char* block, Fill what) override { cli::fill(case_, block, what); }
  GpuCall ours() override { return our_call(case_, on_); }
  GpuCall theirs(const Cublas& cublas) override { return cublas.call(case_); }

  bool is_right(char* block, bool is_ours) override {
    if (case_.operands[2].storage == Storage::returned) widen_result(case_, block, is_ours ? 0 : 1);
    return cli::is_right(case_, block);
  }

 private:
  const Context& on_;
  const Case& case_;
};

}  // namespace

bool bench_on_gpu(const BenchOptions& options) {
  std::vector<Case> cases = parse_cases(options.cases.empty() ? kCoreCases : options.cases);
  for (Case& c : cases) {
    lay_out_for_gpu(c);
    const Context unused;
    try {
      our_call(c, unused);
    } catch (const std::runtime_error& error) {
      throw std::invalid_argument(c.name + " " + error.what());
    }
  }
  return contest_on_gpu(options, cases, [&](const Gpu& gpu, std::size_t index) {
    return std::make_unique<GpuBlas>(gpu, cases[index]);
  });
}

}  // namespace ridge::cli
