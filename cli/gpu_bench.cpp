// `bench --device cuda`: checks and times cases on a GPU, beside cuBLAS.
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <list>

#include "calls.h"
#include "check.h"
#include "cuda/runtime.h"
#include "gpu_calls.h"
#include "report.h"

namespace ridge::cli {
namespace {

constexpr const char* kCoreCases =
    "ssymm LU 256  ssymm RL 1024  ssymm LU 4096  ssymm LL 4096 16 "
    "ssymv U 512  ssymv L 2048  ssymv U 8192 "
    "ctrmv UNN 512  ctrmv LCN 2048  ctrmv LNU 8192 "
    "sspr U 512  sspr L 2048  sspr U 8192 "
    "add FFF 1024  add FFF 8192  add FBB 8192";

constexpr Index kAlignment = 256;  // What a device's allocations have, and cuBLAS likes.
// The copies of a case that take turns hold this many times L2, unless they are tiny or sparse.
constexpr Index kCaches = 3;
constexpr Index kMostCopies = 1 << 16;
constexpr Index kMostRotatedBytes = Index{2} << 30;

Index aligned(Index bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

// The end of each case leaves room for a copy of as many bytes as it reads and writes.
void lay_out_for_gpu(Case& c) {
  const Index offset = c.operands[0].start;
  c.scratch = 0;
  for (Operand& x : c.operands) {
    x.start = c.scratch + offset;
    c.scratch = aligned(x.start + x.extent * x.element_bytes());
  }
  c.end = std::max(c.scratch, 2 * aligned(static_cast<Index>(c.bytes / 2)));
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

// A context has loaded it.
const cuda::Runtime& loaded_runtime() {
  void* library = dlopen("libridgeblas_cuda.so", RTLD_NOW | RTLD_NOLOAD);
  return *reinterpret_cast<decltype(&cuda::ridge_cuda_runtime)>(
      dlsym(library, "ridge_cuda_runtime"))();
}

class GpuBench {
 public:
  explicit GpuBench(const BenchOptions& options) : options_(options) {
    if (options.peers.size() > 1) throw std::invalid_argument("--peer: a GPU takes one, a cuBLAS");
    const std::string file = options.peers.empty() ? "" : options.peers[0];
    for (const bool allows_atomics : {false, true}) {
      if (file.empty() && options.no_search) break;
      peers_.push_back(cublas_.emplace_back(file, allows_atomics).library());
      if (peers_.back().problem.empty()) continue;
      if (!file.empty()) throw std::invalid_argument("--peer: " + peers_.back().problem);
      cublas_.pop_back();
      break;
    }
  }

  const std::vector<Library>& peers() const { return peers_; }
  const cuda::DeviceInfo& device() const { return device_; }

  Row measure(const Case& c, std::size_t index, const Report& report) {
    Row row{&c};
    row.outcomes.emplace_back("ridgeblas");
    for (const Cublas& cublas : cublas_) row.outcomes.emplace_back(cublas.library().name);
    attempt(row.outcomes[0],
            [&] { measure(c, row, [&](const auto& step) { report.progress(index, step); }); });
    return row;
  }

 private:
  // After a kernel's fault the device refuses everything, and later cases say so.
  static void attempt(Outcome& outcome, const std::function<void()>& step) {
    try {
      if (outcome.problem.empty()) step();
    } catch (const std::runtime_error& error) {
      outcome.problem = error.what(), outcome.seconds = NAN;
    }
  }

  void measure(const Case& c, Row& row, const std::function<void(std::string)>& progress) {
    const auto touched = static_cast<Index>(c.bytes / 2) + 1;  // Some may be counted twice.
    copies_ = options_.rounds == 0 ? 1 : kCaches * device_.cache_bytes / touched + 1;
    copies_ = std::clamp<Index>(kMostRotatedBytes / c.end, 1, std::min(copies_, kMostCopies));
    const std::shared_ptr<void> allocation(runtime_.allocate(copies_ * c.end), [this](void* owned) {
      Outcome ignored("");
      attempt(ignored, [&] { runtime_.release(owned); });
    });
    char* const memory = static_cast<char*>(allocation.get());
    std::vector<char> host(c.scratch);

    std::vector<GpuCall> calls(row.outcomes.size());
    fill(c, host.data(), Fill::all);
    for (std::size_t i = 0; i < calls.size() && row.outcomes[0].problem.empty(); ++i) {
      progress("checking " + row.outcomes[i].name);
      attempt(row.outcomes[i], [&] {
        calls[i] = i == 0 ? our_call(c, context_) : std::next(cublas_.begin(), i - 1)->call(c);
        if (!gives_right_result(c, calls[i], host, memory, i == 0 ? 0 : 1)) {
          throw std::runtime_error("wrong result");
        }
      });
    }
    if (options_.rounds == 0 || !row.outcomes[0].problem.empty()) return;

    fill(c, host.data(), Fill::for_timing);
    const GpuCall copy = [&](char* from) {
      runtime_.copy(nullptr, from + c.end / 2 / kAlignment * kAlignment, from, touched - 1);
    };
    runtime_.copy(nullptr, memory, host.data(), c.scratch);
    for (Index made = 1; made < copies_; made *= 2) {
      runtime_.copy(nullptr, memory + made * c.end, memory, std::min(made, copies_ - made) * c.end);
    }
    for (int round = 0; round < options_.rounds; ++round) {
      progress(fmt::format("round {} of {}", round + 1, options_.rounds));
      for (std::size_t i = 0; i < calls.size(); ++i) {
        Outcome& outcome = row.outcomes[i];
        attempt(outcome,
                [&] { outcome.seconds = std::fmin(outcome.seconds, time(c, calls[i], memory)); });
      }
    }
    for (int round = 0; round < options_.rounds; ++round) {  // Last, as it spoils the operands.
      row.roofline_seconds = std::fmin(row.roofline_seconds, time(c, copy, memory));
    }
  }

  bool gives_right_result(const Case& c, const GpuCall& call, const std::vector<char>& before,
                          char* memory, int first_index) {
    runtime_.copy(nullptr, memory, before.data(), c.scratch);
    call(memory);
    after_.resize(c.scratch);
    runtime_.copy(nullptr, after_.data(), memory, c.scratch);
    if (c.operands[2].storage == Storage::returned) widen_result(c, after_.data(), first_index);
    return is_right(c, after_.data());
  }

  double time(const Case& c, const GpuCall& call, char* memory) {
    return seconds_per_call([&](Index calls) {
      runtime_.record(nullptr, start_);
      for (Index i = 0; i < calls; ++i) call(memory + turn_++ % copies_ * c.end);
      runtime_.record(nullptr, stop_);
      runtime_.synchronize_event(stop_);
      return runtime_.seconds_between(start_, stop_);
    });
  }

  const BenchOptions& options_;
  const Context context_ = Context::cuda();
  const cuda::Runtime& runtime_ = loaded_runtime();
  const cuda::DeviceInfo device_ = runtime_.device_info();
  const cuda::Event start_ = runtime_.create_event();
  const cuda::Event stop_ = runtime_.create_event();
  std::list<Cublas> cublas_;
  std::vector<Library> peers_;
  std::vector<char> after_;
  Index copies_ = 1;
  Index turn_ = 0;
};

}  // namespace

bool bench_on_gpu(const BenchOptions& options) {
  std::vector<Case> cases = parse_cases(options.cases.empty() ? kCoreCases : options.cases);
  GpuBench bench(options);
  for (Case& c : cases) {
    lay_out_for_gpu(c);
    const Context unused;
    try {
      our_call(c, unused);
    } catch (const std::runtime_error& error) {
      throw std::invalid_argument(c.name + " " + error.what());
    }
    if (c.end > bench.device().free_bytes) {
      throw std::invalid_argument(
          fmt::format("{}: needs {:.1f} GB on the GPU, and {:.1f} GB are free", c.text, c.end / 1e9,
                      bench.device().free_bytes / 1e9));
    }
  }
  Report report(options, cases, bench.peers(), NAN, bench.device().name);
  bool all_right = true;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const Row row = bench.measure(cases[index], index, report);
    all_right = all_right && row.outcomes[0].problem.empty();
    report.add(row);
  }
  report.finish();
  return all_right;
}

}  // namespace ridge::cli
