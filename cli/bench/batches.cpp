#include "bench/batches.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <ridge/batched.h>

#include <algorithm>

#include "bench/batch_operands.h"
#include "bench/calls.h"
#include "bench/contest.h"
#include "bench/gpu_batches.h"

namespace ridge::cli {
namespace {

constexpr double kMostElements = 1 << 27;

std::vector<std::string> words_of(const std::string& text) {
  std::vector<std::string> words = words_in(text);
  for (std::string& word : words) {  // MKL's own names will do.
    if (word.starts_with("cblas_")) word.erase(0, 6);
    if (word.ends_with("_strided")) word.resize(word.size() - 8);
  }
  return words;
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
      requests.back().count = static_cast<Index>(number_in(word, word.substr(6), 1, kMostElements));
    } else if (word.starts_with("beta=") && is_gemm(requests.back().name)) {
      requests.back().beta = number_in(word, word.substr(5), -1, 1);
    } else {
      requests.back().orders.push_back(static_cast<Index>(number_in(word, word, 1, 512)));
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

// One library's calls for one case.
template <class T>
class Trial {
 public:
  Trial(const Case& c, void* library, bool ours)
      : case_(c),
        data_(c),
        n_(static_cast<int>(data_.order)),
        count_(static_cast<int>(data_.count)) {
    const std::string name = (is_gemm(c) ? "cblas_" : "") + c.name + "_strided";
    routine_ = dlsym(library, name.c_str());
    if (routine_ == nullptr && (is_gemm(c) || !ours)) throw std::runtime_error("lacks " + name);
  }

  double time(Index calls) {
    double seconds = 0;
    for (Index done = 0; done < calls;) {
      if (!is_gemm(case_)) data_.c = data_.a;
      const double start = now();
      do call();
      while (++done < calls && is_gemm(case_));
      seconds += now() - start;
    }
    return seconds;
  }

  bool is_right() const { return data_.is_right(); }

 private:
  void call() {
    const int stride = n_ * n_;
    if (is_gemm(case_)) {
      using Gemm = void(int, int, int, int, int, int, T, const T*, int, int, const T*, int, int, T,
                        T*, int, int, int);
      constexpr int kColMajor = 102, kNoTrans = 111;
      reinterpret_cast<Gemm*>(routine_)(kColMajor, kNoTrans + data_.flips(0),
                                        kNoTrans + data_.flips(1), n_, n_, n_, 1, data_.a.data(),
                                        n_, stride, data_.b.data(), n_, stride, case_.beta.real(),
                                        data_.c.data(), n_, stride, count_);
    } else if (routine_ != nullptr) {
      using Getrf = void(const int*, const int*, T*, const int*, const int*, int*, const int*,
                         const int*, int*);
      reinterpret_cast<Getrf*>(routine_)(&n_, &n_, data_.c.data(), &n_, &stride,
                                         data_.pivots.data(), &n_, &count_, data_.info.data());
    } else {
      getrf(Context(), batch(col_major(data_.c.data(), n_, n_), count_, stride),
            data_.pivots.data(), data_.info.data());
    }
  }

  const Case& case_;
  BatchOperands<T> data_;
  int n_, count_;
  void* routine_;
};

template <class T>
double attempt(const Case& c, void* library, bool ours, bool timed) {
  Trial<T> trial(c, library, ours);
  if (timed) return seconds_per_call([&](Index n) { return trial.time(n); });
  const double seconds = trial.time(1);
  if (!trial.is_right()) throw std::runtime_error("wrong result");
  return seconds;
}

}  // namespace

bool names_batches(const BenchOptions& options) {
  return std::ranges::any_of(words_of(options.cases),
                             [](const std::string& word) { return word.ends_with("_batch"); });
}

bool bench_batches(const BenchOptions& options) {
  const std::vector<Case> cases = parse_batches(options.cases);
  if (options.device == "cuda") {
    return contest_on_gpu(options, cases, [&](const Gpu& gpu, std::size_t index) {
      return batch_on_gpu(gpu, cases[index]);
    });
  }
  return contest(options, cases, our_library(), [](const Case& c, auto... rest) {
    return (c.is_double ? attempt<double> : attempt<float>)(c, rest...);
  });
}

}  // namespace ridge::cli
