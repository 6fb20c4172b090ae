#include "batches.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <ridge/batched.h>
#include <ridge/threads.h>

#include <algorithm>
#include <list>

#include "calls.h"
#include "report.h"
#include "worker.h"

namespace ridge::cli {
namespace {

constexpr double kMostElements = 1 << 27;
constexpr Index kMembersChecked = 50;

std::vector<std::string> words_of(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  std::vector<std::string> words = split(text, " \t\r\n;");
  for (std::string& word : words) {  // MKL's own names will do.
    if (word.starts_with("cblas_")) word.erase(0, 6);
    if (word.ends_with("_strided")) word.resize(word.size() - 8);
  }
  return words;
}

bool is_gemm(const std::string& name) { return name.ends_with("gemm_batch"); }
bool is_gemm(const Case& c) { return is_gemm(c.name); }

double number(const std::string& word, const std::string& text, double least, double most) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  const bool whole = least < 0 || value == std::floor(value);
  if (!text.empty() && *end == 0 && value >= least && value <= most && whole) return value;
  throw std::invalid_argument(fmt::format("'{}': expected a {}number from {} to {}", word,
                                          least < 0 ? "" : "whole ", least, most));
}

// A case's sizes are its order and its count.
std::vector<Case> parse_batches(const std::string& text) {
  struct Request {
    std::string name;
    std::string flags{};
    std::vector<Index> orders{};
    Index count = 1000;
    double beta = 0;
  };
  std::vector<Request> requests;
  for (const std::string& word : words_of(text)) {
    if (word == "sgemm_batch" || word == "dgemm_batch" || word == "sgetrf_batch" ||
        word == "dgetrf_batch") {
      requests.push_back({word});
    } else if (requests.empty() || word.ends_with("_batch")) {
      throw std::invalid_argument(
          word + ": a run of batches takes [sd]gemm_batch and [sd]getrf_batch only");
    } else if (is_gemm(requests.back().name) && word.size() == 2 &&
               word.find_first_not_of("nt") == std::string::npos) {
      requests.back().flags = {word[0] == 'n' ? 'N' : 'T', word[1] == 'n' ? 'N' : 'T'};
    } else if (word.starts_with("count=")) {
      requests.back().count = static_cast<Index>(number(word, word.substr(6), 1, kMostElements));
    } else if (word.starts_with("beta=") && is_gemm(requests.back().name)) {
      requests.back().beta = number(word, word.substr(5), -1, 1);
    } else {
      requests.back().orders.push_back(static_cast<Index>(number(word, word, 1, 512)));
    }
  }
  std::vector<Case> cases;
  for (Request& r : requests) {
    Case c;
    c.name = r.name, c.beta = r.beta, c.is_double = r.name[0] == 'd';
    c.flags = r.flags.empty() ? "NN" : r.flags;
    const bool sweeps = r.orders.empty();
    for (Index n = is_gemm(c) ? 3 : 4; sweeps && n <= (is_gemm(c) ? 20 : 32); ++n) {
      r.orders.push_back(n);
    }
    for (const Index n : r.orders) {
      const auto elements = static_cast<double>(n * n * r.count);
      c.sizes = {n, r.count};
      c.text = fmt::format("{} {}{} count={}", r.name, is_gemm(c) ? c.flags + " " : "", n, r.count);
      if (r.beta != 0) c.text += fmt::format(" beta={}", r.beta);
      if (elements > kMostElements) throw std::invalid_argument(c.text + ": over 2^27 elements");
      c.flops = elements * static_cast<double>(n) * (is_gemm(c) ? 2 : 2.0 / 3);
      c.bytes = elements * (c.is_double ? 8 : 4) * (is_gemm(c) ? 3 + (r.beta != 0) : 2);
      cases.push_back(c);
    }
  }
  return cases;
}

// One library's operands for one case. The output C starts as a copy of A.
template <class T>
class Trial {
 public:
  Trial(const Case& c, void* library, bool ours)
      : case_(c),
        n_(static_cast<int>(c.sizes[0])),
        count_(static_cast<int>(c.sizes[1])),
        a_(c.sizes[0] * c.sizes[0] * c.sizes[1]),
        b_(a_),
        pivots_(c.sizes[0] * c.sizes[1]),
        info_(count_) {
    const std::string name = (is_gemm(c) ? "cblas_" : "") + c.name + "_strided";
    routine_ = dlsym(library, name.c_str());
    if (routine_ == nullptr && (is_gemm(c) || !ours)) throw std::runtime_error("lacks " + name);
    srand48(n_);
    for (std::size_t i = 0; i < a_.size(); ++i) a_[i] = drand48() - 0.5, b_[i] = drand48() - 0.5;
    c_ = a_;
  }

  double time(Index calls) {
    double seconds = 0;
    for (Index done = 0; done < calls;) {
      if (!is_gemm(case_)) c_ = a_;
      const double start = now();
      do call();
      while (++done < calls && is_gemm(case_));
      seconds += now() - start;
    }
    return seconds;
  }

  // After one call. It looks at members from the first to the last.
  bool is_right() const {
    for (Index k = 0; k < std::min<Index>(kMembersChecked, count_); ++k) {
      const Index member = count_ <= kMembersChecked ? k : k * (count_ - 1) / (kMembersChecked - 1);
      if (!is_right(member)) return false;
    }
    return true;
  }

 private:
  bool flips(int operand) const { return case_.flags[operand] == 'T'; }

  void call() {
    const int stride = n_ * n_;
    if (is_gemm(case_)) {
      using Gemm = void(int, int, int, int, int, int, T, const T*, int, int, const T*, int, int, T,
                        T*, int, int, int);
      constexpr int kColMajor = 102, kNoTrans = 111;
      reinterpret_cast<Gemm*>(routine_)(kColMajor, kNoTrans + flips(0), kNoTrans + flips(1), n_, n_,
                                        n_, 1, a_.data(), n_, stride, b_.data(), n_, stride,
                                        case_.beta.real(), c_.data(), n_, stride, count_);
    } else if (routine_ != nullptr) {
      using Getrf = void(const int*, const int*, T*, const int*, const int*, int*, const int*,
                         const int*, int*);
      reinterpret_cast<Getrf*>(routine_)(&n_, &n_, c_.data(), &n_, &stride, pivots_.data(), &n_,
                                         &count_, info_.data());
    } else {
      getrf(Context(), batch(col_major(c_.data(), n_, n_), count_, stride), pivots_.data(),
            info_.data());
    }
  }

  // C = A B + beta A, or P A = L U with no multiplier above 1, within the bound for any order of
  // summation.
  bool is_right(Index member) const {
    const Index n = n_;
    const T* b = &b_[member * n * n];
    const T* c = &c_[member * n * n];
    std::vector<T> a(a_.begin() + member * n * n, a_.begin() + (member + 1) * n * n);
    const double epsilon = std::numeric_limits<T>::epsilon();
    for (Index i = 0; i < n && !is_gemm(case_); ++i) {
      const Index other = pivots_[member * n + i] - 1;
      if (other < i || other >= n || info_[member] != 0) return false;
      for (Index j = 0; j < n; ++j) std::swap(a[i + j * n], a[other + j * n]);
    }
    for (Index e = 0; e < n * n; ++e) {
      const Index i = e % n, j = e / n;
      long double error = is_gemm(case_) ? case_.beta.real() * a[e] - c[e] : -a[e];
      long double size = std::abs(a[e]);
      for (Index k = 0; k < (is_gemm(case_) ? n : std::min(i, j) + 1); ++k) {
        const Index at = flips(0) ? k + i * n : i + k * n;
        const long double left = is_gemm(case_) ? a[at] : k == i ? 1 : c[at];
        const long double term = left * (is_gemm(case_) ? b : c)[flips(1) ? j + k * n : k + j * n];
        error += term, size += std::abs(term);
      }
      if (!(std::abs(error) <= (n + 2) * epsilon * size)) return false;
      if (!is_gemm(case_) && i > j && std::abs(c[e]) > 1 + epsilon) return false;
    }
    return true;
  }

  const Case& case_;
  int n_, count_;
  std::vector<T> a_, b_, c_;
  std::vector<std::int32_t> pivots_, info_;
  void* routine_;
};

template <class T>
std::string answer(const Case& c, void* library, bool ours, bool timed) {
  Trial<T> trial(c, library, ours);
  if (timed) return fmt::format("{}", seconds_per_call([&](Index n) { return trial.time(n); }));
  trial.time(1);
  if (!trial.is_right()) throw std::runtime_error("wrong result");
  return "right";
}

}  // namespace

bool names_batches(const BenchOptions& options) {
  return std::ranges::any_of(words_of(options.cases),
                             [](const std::string& word) { return word.ends_with("_batch"); });
}

bool bench_batches(const BenchOptions& options) {
  if (options.device != "cpu") throw std::invalid_argument("batches are timed on the CPU only");
  const std::vector<Case> cases = parse_batches(options.cases);
  const std::vector<Library> peers = find_peers(options.peers, !options.no_search, options.threads);
  std::vector<Library> libraries{our_library()};
  std::ranges::copy_if(peers, std::back_inserter(libraries), &std::string::empty,
                       &Library::problem);
  std::list<Worker> workers;
  for (const Library& library : libraries) {
    workers.emplace_back([&, ours = workers.empty(), handle = static_cast<void*>(nullptr)](
                             const Worker::Question& question) mutable {
      if (handle == nullptr) handle = load(library, options.threads);
      ridgeblas_set_num_threads(options.threads);
      const Case& c = cases[question.index];
      return (c.is_double ? answer<double> : answer<float>)(c, handle, ours, question.timed);
    });
  }

  const auto arithmetic = [&](Index calls) { return time_arithmetic(options.threads, calls); };
  const auto peak = [&](const Worker::Question&) {
    return fmt::format("{}", kFlopsPerCall / seconds_per_call(arithmetic));
  };
  Report report(options, cases, peers, std::stod(Worker(peak).ask()));
  bool all_right = true;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    Row row{&cases[index]};
    for (const Library& library : libraries) row.outcomes.emplace_back(library.name);
    // Round 0 is the check.
    for (int round = 0; round <= options.rounds && row.outcomes[0].problem.empty(); ++round) {
      report.progress(index, fmt::format("round {} of {}", round, options.rounds));
      auto worker = workers.begin();
      for (Outcome& outcome : row.outcomes) {
        try {
          const std::string reply = outcome.problem.empty() ? worker->ask({index, round > 0}) : "";
          if (round > 0 && !reply.empty()) {
            outcome.seconds = std::fmin(outcome.seconds, std::stod(reply));
          }
        } catch (const Worker::Failure& failure) {
          outcome.problem = failure.what(), outcome.seconds = NAN;
        }
        ++worker;
      }
    }
    all_right = all_right && row.outcomes[0].problem.empty();
    report.add(row);
  }
  report.finish();
  return all_right;
}

}  // namespace ridge::cli
