#include "bench/matmul_bench.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <ridge/threads.h>

#include <algorithm>
#include <charconv>
#include <list>
#include <optional>

#include "bench/calls.h"
#include "bench/gpu_matmul.h"
#include "bench/layer.h"
#include "bench/report.h"
#include "bench/worker.h"

namespace ridge::cli {
namespace {

constexpr const char* kUsualCases =
    "matmul fp32 1024  matmul bf16 1024  matmul fp16 1024  matmul e4m3 1024  matmul e5m2 1024 "
    "matmul mxfp8 1024  matmul mxfp4 1024  matmul fp32 1024 gelu  matmul fp32 4096x4096x32 gelu "
    "matmul bf16 100x4096x4096  matmul bf16 6x8192x8192  matmul bf16 1x8192x8192 "
    "matmul fp32 bf16 1x16384x16384 packed  matmul fp32 e4m3 1x16384x16384 packed "
    "matmul fp32 mxfp4 1x16384x16384 packed";

constexpr double kMostElements = 1 << 29;
constexpr double kMostFlops = 1e12;  // On the CPU.
// Sums of the operands' values are exact up to this depth.
constexpr Index kLargestSize = 1 << 18;

constexpr std::array<std::string_view, 4> kActivations = {"", "relu", "gelu", "gelu_erf"};

std::vector<std::string> words_of(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return split(text, " \t\r\n;");
}

template <class Names>
std::optional<int> position(const Names& names, std::string_view word) {
  const auto found = std::ranges::find(names, word);
  return found == names.end() ? std::nullopt : std::optional<int>(found - names.begin());
}

// The words of one case, after "matmul".
LayerShape parse_shape(const std::vector<std::string>& words) {
  LayerShape shape;
  std::vector<Type> types;
  std::vector<Index> sizes;
  for (const std::string& word : words) {
    if (const auto type = position(kTypeNames, word)) {
      types.push_back(static_cast<Type>(*type));
    } else if (const auto activation = position(kActivations, word)) {
      shape.activation = static_cast<Activation>(*activation);
    } else if (word.size() == 2 && word.find_first_not_of("nt") == std::string::npos) {
      shape.transposes_a = word[0] == 't', shape.transposes_b = word[1] == 't';
    } else if (word == "packed") {
      shape.prepacks = true;
    } else {
      for (const std::string& part : split(word, "x")) {
        Index& size = sizes.emplace_back();
        const char* end = part.data() + part.size();
        if (std::from_chars(part.data(), end, size).ptr == end && size > 0 && size <= kLargestSize)
          continue;
        throw std::invalid_argument(fmt::format(
            "matmul: '{}': expected fp32, bf16, fp16, e4m3, e5m2, mxfp8, mxfp4, NN, NT, TN, TT, "
            "packed, relu, gelu, gelu_erf, or a size from 1 to {}",
            word, kLargestSize));
      }
    }
  }
  if (types.size() > 3 || (types.size() == 3 && types[2] > Type::fp16))
    throw std::invalid_argument(
        "matmul: expected the types of A, B and D, with D fp32, bf16 or fp16");
  if (!types.empty()) shape.a = types[0], shape.b = types[types.size() > 1];
  if (types.size() == 3) shape.d = types[2];
  if (sizes.size() < 2) sizes.resize(3, sizes.empty() ? 1024 : Index{sizes[0]});
  if (sizes.size() != 3) throw std::invalid_argument("matmul: expected one size, or m, n and k");
  shape.m = sizes[0], shape.n = sizes[1], shape.k = sizes[2];
  return shape;
}

std::vector<LayerShape> parse_shapes(const std::string& text) {
  std::vector<std::string> words = words_of(text);
  if (words.size() == 1) words = words_of(kUsualCases);
  if (words[0] != "matmul")
    throw std::invalid_argument(words[0] + ": a run of matmul takes nothing else");
  std::vector<LayerShape> shapes;
  for (auto start = words.begin(); start != words.end();) {
    const auto end = std::find(start + 1, words.end(), "matmul");
    shapes.push_back(parse_shape({start + 1, end}));
    start = end;
  }
  return shapes;
}

Case case_of(const LayerShape& s, bool on_gpu) {
  const auto name = [](Type type) { return kTypeNames[static_cast<int>(type)]; };
  const auto m = static_cast<double>(s.m), n = static_cast<double>(s.n),
             k = static_cast<double>(s.k);
  Case c;
  c.name = "matmul";
  c.text = fmt::format("matmul {} {} {} {}{} {}x{}x{}{}", name(s.a), name(s.b), name(s.d),
                       s.transposes_a ? 'T' : 'N', s.transposes_b ? 'T' : 'N', s.m, s.n, s.k,
                       s.prepacks ? " packed" : "");
  if (s.activation != Activation::none)
    c.text += fmt::format(" {}", kActivations[static_cast<int>(s.activation)]);
  c.flops = 2 * m * n * k;
  c.bytes = m * k * bytes_per_element(s.a) + k * n * bytes_per_element(s.b) +
            m * n * bytes_per_element(s.d);
  if (std::max({m * n, m * k, n * k}) > kMostElements || (c.flops > kMostFlops && !on_gpu))
    throw std::invalid_argument(c.text + ": over 2^29 elements in a matrix, or 10^12 operations");
  return c;
}

// Other ways to do a case with this library.
enum Way : std::uint8_t { kSgemm, kBFloat16, kPlain, kUnfused };
std::vector<Library> our_other_ways() {
  const std::string path = our_library().path;
  return {{"sgemm", path, "our own sgemm, on floats"},
          {"bf16", path, "our matmul, with weights in bf16"},
          {"plain", path, "our matmul, without bias and activation"},
          {"unfused", path, "that, and then a pass of bias and activation"}};
}

// All who take turns on one case, each in a process of its own. They share the operands.
class Contest {
 public:
  Contest(const BenchOptions& options, const Case& c, const LayerShape& shape,
          const std::vector<Library>& others)
      : options_(options), shape_(shape), row_{&c}, layer_(shape) {
    enter(
        "ridgeblas", true, [this] { layer_.multiply(); }, [this] { return layer_.is_right(); });
    if (shape.activation != Activation::none) {
      enter(
          others[kPlain].name, false, [this] { layer_.multiply(false); },
          [this] { return layer_.is_right(false); });
      enter(
          others[kUnfused].name, false, [this] { layer_.multiply(false), layer_.activate(); },
          [this] { return layer_.is_right(); });
    } else if (shape.m > 8) {
      enter_library(others[kSgemm], false);
    } else if (shape.b != Type::bf16) {
      LayerShape other = shape;
      other.b = Type::bf16;
      const auto layer = std::make_shared<Layer>(other);
      enter(
          others[kBFloat16].name, false, [=] { layer->multiply(); },
          [=] { return layer->is_right(); });
    }
    const bool is_bf16_gemm = shape.a == Type::bf16 && shape.b == Type::bf16 &&
                              shape.d == Type::fp32 && shape.activation == Activation::none;
    for (std::size_t i = kUnfused + 1; is_bf16_gemm && i < others.size(); ++i)
      if (others[i].problem.empty()) enter_library(others[i], true);
  }

  // Round 0 is the check.
  Row measure(const std::function<void(int)>& progress, double peak_flops) {
    Worker traffic([this](const Worker::Question&) {
      return fmt::format("{}", seconds_per_call([this](Index calls) {
                           return layer_.time_traffic(options_.threads, calls);
                         }));
    });
    for (int round = 0; round <= options_.rounds && row_.outcomes[0].problem.empty(); ++round) {
      progress(round);
      auto worker = workers_.begin();
      for (Outcome& outcome : row_.outcomes) {
        try {
          if (outcome.problem.empty())
            outcome.seconds = std::fmin(outcome.seconds, std::stod(worker->ask({0, round > 0})));
        } catch (const Worker::Failure& failure) {
          outcome.problem = failure.what(), outcome.seconds = NAN;
        }
        ++worker;
      }
      if (round > 0)
        row_.roofline_seconds =
            std::fmin(row_.roofline_seconds,
                      std::max(std::stod(traffic.ask()), row_.subject->flops / peak_flops));
    }
    return row_;
  }

 private:
  void enter(const std::string& name, bool is_peer, const std::function<void()>& call,
             const std::function<bool()>& is_right) {
    row_.outcomes.emplace_back(name).is_peer = is_peer;
    workers_.emplace_back([=, this](const Worker::Question& question) {
      ridgeblas_set_num_threads(options_.threads);
      const auto time = [&](Index calls) {
        const double start = now();
        for (Index done = 0; done < calls; ++done) call();
        return now() - start;
      };
      if (question.timed) return fmt::format("{}", seconds_per_call(time));
      call();
      if (!is_right()) throw std::runtime_error("wrong result");
      return std::string("nan");
    });
  }

  // A peer takes bf16 if it has MKL's routine for that, and otherwise floats.
  void enter_library(const Library& library, bool is_peer) {
    struct Loaded {
      void* routine = nullptr;
      std::optional<Layer> floats;
    };
    const auto loaded = std::make_shared<Loaded>();
    const auto layer = [=, this]() -> const Layer& {
      return loaded->floats ? *loaded->floats : layer_;
    };
    const auto call = [=, this] {
      if (loaded->routine == nullptr) {
        void* handle = load(library, options_.threads);
        if (is_peer) loaded->routine = dlsym(handle, "cblas_gemm_bf16bf16f32");
        if (loaded->routine == nullptr) {
          loaded->routine = dlsym(handle, "cblas_sgemm");
          if (loaded->routine == nullptr) throw std::runtime_error("lacks cblas_sgemm");
          LayerShape floats = shape_;
          floats.a = floats.b = floats.d = Type::fp32, floats.prepacks = false;
          loaded->floats.emplace(floats);
        }
      }
      layer().multiply_with(loaded->routine);
    };
    enter(library.name, is_peer, call, [=] { return layer().is_right(); });
  }

  const BenchOptions& options_;
  LayerShape shape_;
  Row row_;
  Layer layer_;
  std::list<Worker> workers_;
};

}  // namespace

bool names_matmul(const BenchOptions& options) {
  return position(words_of(options.cases), "matmul").has_value();
}

bool bench_matmul(const BenchOptions& options) {
  const bool on_gpu = options.device == "cuda";
  const std::vector<LayerShape> shapes = parse_shapes(options.cases);
  std::vector<Case> cases;
  cases.reserve(shapes.size());
  for (const LayerShape& shape : shapes) cases.push_back(case_of(shape, on_gpu));
  if (on_gpu) {
    return contest_on_gpu(options, cases, [&](const Gpu& gpu, std::size_t index) {
      return matmul_on_gpu(gpu, shapes[index]);
    });
  }
  std::vector<Library> others = our_other_ways();
  std::ranges::copy(find_peers(options.peers, !options.no_search, options.threads),
                    std::back_inserter(others));

  Worker arithmetic([&](const Worker::Question&) {
    return fmt::format("{}", kFlopsPerCall / seconds_per_call([&](Index calls) {
                               return time_arithmetic(options.threads, calls);
                             }));
  });
  double peak = 0;
  for (int round = 0; round <= 2 * options.rounds; ++round)
    peak = std::max(peak, std::stod(arithmetic.ask()));
  Report report(options, cases, others, peak);
  bool all_right = true;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const Row row =
        Contest(options, cases[index], shapes[index], others)
            .measure(
                [&](int round) {
                  report.progress(index, fmt::format("round {} of {}", round, options.rounds));
                },
                peak);
    all_right = all_right && row.outcomes[0].problem.empty();
    report.add(row);
  }
  report.finish();
  return all_right;
}

}  // namespace ridge::cli
