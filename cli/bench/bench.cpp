#include "bench/bench.h"

#include <fmt/core.h>
#include <ridge/threads.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <system_error>

#include "bench/calls.h"
#include "bench/check.h"
#include "bench/report.h"
#include "bench/worker.h"

namespace ridge::cli {
namespace {

constexpr const char* kCoreCases =
    "ssymm LU 32  ssymm RL 256  ssymm LU 1024  ssymm LL 2048 16 "
    "ssymv U 64  ssymv L 512  ssymv U 4096 "
    "ctrmv UNN 64  ctrmv LCN 512  ctrmv LNU 3000 "
    "sspr U 64  sspr L 512  sspr U 4096 "
    "add FFF 256  add 4096";

constexpr double kLongestCallSeconds = 60;

class Bench {
 public:
  Bench(const BenchOptions& options, const std::vector<Case>& cases)
      : options_(options),
        cases_(cases),
        bytes_(Case::kSets * std::ranges::max(cases, {}, &Case::end).set_bytes()) {
    void* mapped = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
      throw std::system_error(errno, std::generic_category(), "cannot map the operands");
    memory_ = static_cast<char*>(mapped);
  }
  ~Bench() { munmap(memory_, bytes_); }

  // The first is ours.
  void enter(const Library& library) {
    const bool ours = libraries_.empty();
    names_.push_back(library.name);
    libraries_.emplace_back(
        timing([=, this, handle = static_cast<void*>(nullptr)](const Case& c, Index calls) mutable {
          if (handle == nullptr) {
            handle = load(library, options_.threads);
            ridgeblas_set_num_threads(options_.threads);
          }
          if (ours && c.is_add()) return time_add(c, memory_, calls);
          void* routine = symbol_in(handle, c.name + "_");
          if (routine == nullptr) throw std::runtime_error("lacks " + c.name);
          return time_blas(c, memory_, routine, calls);
        }));
  }

  // In fp32: the best seen so far, since a busy machine only ever lowers it.
  double peak_flops(int rounds) {
    for (int round = 0; round < rounds; ++round)
      peak_ = std::max(peak_, kFlopsPerCall / time(arithmetic_, 0));
    return peak_;
  }

  Row measure(std::size_t index, Report& report) {
    const Case& c = cases_[index];
    Row row{&c};
    std::vector<Worker*> workers;
    Fill refill = Fill::all;
    for (Worker& library : libraries_) {
      Outcome& outcome = row.outcomes.emplace_back(names_[workers.size()]);
      workers.push_back(&library);
      report.progress(index, "checking " + outcome.name);
      fill(c, memory_, refill);
      attempt(outcome, [&] {
        library.ask({index, false});
        if (!is_right(c, memory_)) outcome.problem = "wrong result";
      });
      refill =
          outcome.problem.empty() ? Fill::outputs : Fill::all;  // It may have written anywhere.
      if (c.is_add()) break;
    }
    if (options_.rounds == 0 || !row.outcomes[0].problem.empty()) return row;
    if (c.is_add()) row.outcomes.emplace_back("memcpy"), workers.push_back(&memcpy_);

    if (refill == Fill::all) fill(c, memory_, refill);
    fill(c, memory_, Fill::for_timing);
    std::memcpy(c.set(memory_, 1), memory_, c.end);
    double traffic = INFINITY;
    for (int round = 0; round < options_.rounds; ++round) {
      report.progress(index, fmt::format("round {} of {}", round + 1, options_.rounds));
      for (std::size_t i = 0; i < workers.size(); ++i) {
        Outcome& outcome = row.outcomes[i];
        attempt(outcome,
                [&] { outcome.seconds = std::fmin(outcome.seconds, time(*workers[i], index)); });
      }
      traffic = std::min(traffic, time(traffic_, index));
    }
    if (c.is_add()) traffic = std::fmin(traffic, row.outcomes[1].seconds);
    row.roofline_seconds = std::max(arithmetic_seconds(c, peak_flops(2)), traffic);
    return row;
  }

  static double arithmetic_seconds(const Case& c, double peak) {
    return c.flops * (c.is_double ? 2 : 1) / peak;
  }

 private:
  using Batch = std::function<double(const Case&, Index calls)>;

  Worker::Answer timing(const Batch& batch) {
    return [=, this](const Worker::Question& question) {
      const auto run = [&](Index calls) { return batch(cases_[question.index], calls); };
      if (!question.timed) turn = 0;
      return fmt::format("{}", question.timed ? seconds_per_call(run) : run(1));
    };
  }

  static double time(Worker& worker, std::size_t index) {
    return std::stod(worker.ask({index, true}));
  }

  // A library that has failed sits out the rest of the case.
  static void attempt(Outcome& outcome, const std::function<void()>& step) {
    try {
      if (outcome.problem.empty()) step();
    } catch (const Worker::Failure& failure) {
      outcome.problem = failure.what(), outcome.seconds = NAN;
    }
  }

  const BenchOptions& options_;
  const std::vector<Case>& cases_;
  double peak_ = 0;
  Index bytes_;
  char* memory_ = nullptr;
  std::vector<std::string> names_;
  std::list<Worker> libraries_;
  Worker arithmetic_{timing(
      [this](const Case&, Index calls) { return time_arithmetic(options_.threads, calls); })};
  Worker traffic_{timing([this](const Case& c, Index calls) {
    return time_traffic(c, memory_, options_.threads, calls);
  })};
  Worker memcpy_{timing([this](const Case& c, Index calls) {
    return time_memcpy(c, memory_, options_.threads, calls);
  })};
};

}  // namespace

bool bench(const BenchOptions& options) {
  const std::vector<Case> cases = parse_cases(options.cases.empty() ? kCoreCases : options.cases);
  Bench bench(options, cases);
  const double peak = bench.peak_flops(2 * options.rounds + 2);
  for (const Case& c : cases)
    if (const double seconds = Bench::arithmetic_seconds(c, peak); seconds > kLongestCallSeconds)
      throw std::invalid_argument(fmt::format(
          "{}: one call would take at least {:.0f} s on this machine, and the limit is {} s",
          c.text, seconds, kLongestCallSeconds));

  bench.enter(our_library());
  const std::vector<Library> peers = find_peers(options.peers, !options.no_search, options.threads);
  for (const Library& peer : peers)
    if (peer.problem.empty()) bench.enter(peer);

  Report report(options, cases, peers, peak);
  bool all_right = true;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const Row row = bench.measure(index, report);
    all_right = all_right && row.outcomes[0].problem.empty();
    report.add(row);
  }
  report.finish();
  return all_right;
}

}  // namespace ridge::cli
