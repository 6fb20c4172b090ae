#include "bench/gpu_contest.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <utility>

#include "bench/calls.h"
#include "bench/report.h"

namespace ridge::cli {
namespace {

// The copies of a case that take turns hold this many times L2, unless they are tiny or sparse.
constexpr Index kCaches = 3;
constexpr Index kMostCopies = 1 << 16;
constexpr Index kMostRotatedBytes = Index{2} << 30;

// A context has loaded it.
const cuda::Runtime& loaded_runtime() {
  void* library = dlopen("libridgeblas_cuda.so", RTLD_NOW | RTLD_NOLOAD);
  return *reinterpret_cast<decltype(&cuda::ridge_cuda_runtime)>(
      dlsym(library, "ridge_cuda_runtime"))();
}

// A block also has room for the roofline's copy of as many bytes as the case reads and writes.
Index block_bytes(const Case& c, Index operand_bytes) {
  return std::max(operand_bytes, 2 * aligned_for_gpu(static_cast<Index>(c.bytes / 2)));
}

// After a kernel's fault the device refuses everything, and later cases say so.
void attempt(Outcome& outcome, const std::function<void()>& step) {
  try {
    if (outcome.problem.empty()) step();
  } catch (const std::runtime_error& error) {
    outcome.problem = error.what(), outcome.seconds = NAN;
  }
}

class Contest {
 public:
  explicit Contest(const BenchOptions& options) : options_(options) {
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

  Row measure(const Case& c, std::size_t index, const MakeGpuProblem& make, const Report& report) {
    Row row{&c};
    row.outcomes.emplace_back("ridgeblas");
    for (const Cublas& cublas : cublas_) row.outcomes.emplace_back(cublas.library().name);
    attempt(row.outcomes[0], [&] {
      measure(*make(gpu_, index), row, [&](const auto& step) { report.progress(index, step); });
    });
    return row;
  }

 private:
  void measure(GpuProblem& problem, Row& row, const std::function<void(std::string)>& progress) {
    const Case& c = *row.subject;
    const auto touched = static_cast<Index>(c.bytes / 2) + 1;  // Some may be counted twice.
    stride_ = block_bytes(c, problem.bytes());
    copies_ = options_.rounds == 0 ? 1 : kCaches * device_.cache_bytes / touched + 1;
    copies_ = std::clamp<Index>(kMostRotatedBytes / stride_, 1, std::min(copies_, kMostCopies));
    const std::shared_ptr<void> allocation(runtime_.allocate(copies_ * stride_),
                                           [this](void* owned) {
                                             Outcome ignored("");
                                             attempt(ignored, [&] { gpu_.release(owned); });
                                           });
    memory_ = static_cast<char*>(allocation.get());
    std::vector<char> host(problem.bytes());

    std::vector<GpuCall> calls(row.outcomes.size());
    problem.fill(host.data(), Fill::all);
    for (std::size_t i = 0; i < calls.size() && row.outcomes[0].problem.empty(); ++i) {
      progress("checking " + row.outcomes[i].name);
      attempt(row.outcomes[i], [&] {
        calls[i] = i == 0 ? problem.ours() : problem.theirs(*std::next(cublas_.begin(), i - 1));
        upload(problem, host, 1);
        calls[i](memory_);
        after_.resize(host.size());
        gpu_.copy_and_wait(after_.data(), memory_, problem.bytes());
        if (!problem.is_right(after_.data(), i == 0)) throw std::runtime_error("wrong result");
      });
    }
    if (options_.rounds == 0 || !row.outcomes[0].problem.empty()) return;

    problem.fill(host.data(), Fill::for_timing);
    upload(problem, host, copies_);
    const GpuCall undo = problem.undoing();
    for (int round = 0; round < options_.rounds; ++round) {
      progress(fmt::format("round {} of {}", round + 1, options_.rounds));
      for (std::size_t i = 0; i < calls.size(); ++i) {
        Outcome& outcome = row.outcomes[i];
        attempt(outcome,
                [&] { outcome.seconds = std::fmin(outcome.seconds, time(calls[i], undo)); });
      }
    }
    const GpuCall copy = [&](char* from) {
      runtime_.copy(nullptr, from + aligned_for_gpu(touched - 1), from, touched - 1);
    };
    for (int round = 0; round < options_.rounds; ++round) {  // Last, as it spoils the operands.
      row.roofline_seconds = std::fmin(row.roofline_seconds, time(copy, {}));
    }
  }

  void upload(GpuProblem& problem, const std::vector<char>& host, Index copies) {
    gpu_.copy_and_wait(memory_, host.data(), problem.bytes());
    for (Index made = 1; made < copies; made *= 2) {
      runtime_.copy(nullptr, block(made), memory_, std::min(made, copies - made) * stride_);
    }
    for (Index copy = 0; copy < copies; ++copy) problem.settle(block(copy));
  }

  char* block(Index turn) const { return memory_ + turn % copies_ * stride_; }

  // Calls that must be undone are timed in passes that use each copy at most once. All the copies
  // are restored before each, which leaves in the cache those that the pass comes to last.
  double time(const GpuCall& call, const GpuCall& undo) {
    return seconds_per_call([&](Index calls) {
      double seconds = 0;
      while (calls > 0) {
        const Index pass = undo ? std::min(calls, copies_) : calls;
        for (Index i = 0; undo && i < copies_; ++i) undo(block(turn_ + i));
        runtime_.record(nullptr, start_);
        for (Index i = 0; i < pass; ++i) call(block(turn_++));
        runtime_.record(nullptr, stop_);
        runtime_.synchronize_event(stop_);
        seconds += runtime_.seconds_between(start_, stop_);
        calls -= pass;
      }
      return seconds;
    });
  }

  const BenchOptions& options_;
  const Gpu gpu_;
  const cuda::Runtime& runtime_ = gpu_.runtime;
  const cuda::DeviceInfo device_ = runtime_.device_info();
  const cuda::Event start_ = runtime_.create_event();
  const cuda::Event stop_ = runtime_.create_event();
  std::list<Cublas> cublas_;
  std::vector<Library> peers_;
  std::vector<char> after_;
  char* memory_ = nullptr;
  Index stride_ = 0;
  Index copies_ = 1;
  Index turn_ = 0;
};

}  // namespace

// Setting the device spares each timed call the cost of doing so, as it does in a program.
Gpu::Gpu() : runtime(loaded_runtime()) { runtime.set_device(0); }

void Gpu::copy_and_wait(void* to, const void* from, Index bytes) const {
  runtime.copy(nullptr, to, from, bytes);
  runtime.synchronize(nullptr);
}

void Gpu::release(void* memory) const {
  runtime.synchronize_device();
  runtime.release(memory);
}

Index GpuProblem::add_part(Index bytes) {
  return std::exchange(bytes_, bytes_ + aligned_for_gpu(bytes));
}

bool contest_on_gpu(const BenchOptions& options, const std::vector<Case>& cases,
                    const MakeGpuProblem& make) {
  Contest contest(options);
  for (const Case& c : cases) {
    if (const Index needed = block_bytes(c, c.scratch); needed > contest.device().free_bytes) {
      throw std::invalid_argument(
          fmt::format("{}: needs {:.1f} GB on the GPU, and {:.1f} GB are free", c.text,
                      needed / 1e9, contest.device().free_bytes / 1e9));
    }
  }
  Report report(options, cases, contest.peers(), NAN, contest.device().name);
  bool all_right = true;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const Row row = contest.measure(cases[index], index, make, report);
    all_right = all_right && row.outcomes[0].problem.empty();
    report.add(row);
  }
  report.finish();
  return all_right;
}

}  // namespace ridge::cli
