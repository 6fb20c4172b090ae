#include "bench/lapack.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench/calls.h"
#include "bench/contest.h"
#include "bench/lapack_problem.h"

namespace ridge::cli {
namespace {

constexpr double kMostElements = 1 << 27;

bool is_named(std::string_view word, const job::LapackSignature& signature) {
  return word.size() > 1 && std::string_view("sdcz").find(word[0]) != word.npos &&
         word.substr(1) ==
             (word[0] == 's' || word[0] == 'd' ? signature.real_name : signature.complex_name);
}

const LapackRoutine* routine_named(std::string_view word) {
  const auto* found = std::ranges::find_if(kTimedRoutines, [&](const LapackRoutine& each) {
    return is_named(word, signature_of(each.routine));
  });
  return found != std::end(kTimedRoutines) ? found : nullptr;
}

struct Request {
  std::string name, flags{};
  std::vector<Index> sizes{};
};

Case case_for(const Request& request) {
  const job::Lapack routine = routine_named(request.name)->routine;
  Case c;
  c.name = c.text = request.name, c.is_double = c.name[0] == 'd' || c.name[0] == 'z';
  std::string sizes;
  std::size_t taken = 0;
  c.sizes = {0, 0, 0};
  for (const char letter : signature_of(routine).arguments) {
    if (const auto place = std::string_view("mnr").find(letter); place < 3) {
      // One size stands for both of the matrix's, with one right-hand side.
      c.sizes[place] = taken < request.sizes.size() ? request.sizes[taken++]
                       : place == 1                 ? c.sizes[0]
                                                    : 1;
      sizes += fmt::format(" {}", c.sizes[place]);
      continue;
    }
    const std::string_view choices = letter == 'u' ? "LU" : letter == 'd' ? "NU" : "N";
    c.flags += request.flags.size() > c.flags.size()
                   ? static_cast<char>(request.flags[c.flags.size()] & ~0x20)
                   : choices[0];
    if (choices.find(c.flags.back()) == choices.npos) {
      throw std::invalid_argument(
          fmt::format("{}: expected one of {} for flag {}", c.name, choices, c.flags.size()));
    }
  }
  if (taken < request.sizes.size() || request.flags.size() > c.flags.size())
    throw std::invalid_argument(c.name + ": too many flags or sizes");
  if (c.sizes[0] == 0) c.sizes[0] = c.sizes[1];
  c.text += (c.flags.empty() ? "" : " ") + c.flags + sizes;
  const auto m = static_cast<double>(c.sizes[0]), n = static_cast<double>(c.sizes[1]),
             r = static_cast<double>(c.sizes[2]);
  const double parts = c.name[0] == 'c' || c.name[0] == 'z' ? 2 : 1,
               elements = m * n + std::max(m, n) * r;
  if (elements > kMostElements) throw std::invalid_argument(c.text + ": over 2^27 elements");
  c.flops = 2 * parts * parts * multiply_adds_in(routine, true, m, n, r, 0);
  c.bytes = 2 * elements * parts * (c.is_double ? 8 : 4);
  return c;
}

std::vector<Case> parse_lapack(const std::string& text) {
  std::vector<Request> requests;
  for (const std::string& word : words_in(text)) {
    if (routine_named(word) != nullptr) {
      requests.push_back({word});
    } else if (requests.empty() ||
               (word.size() > 2 && std::isalpha(static_cast<unsigned char>(word[0])) != 0)) {
      std::string names;
      for (const LapackRoutine& each : kTimedRoutines)
        names += fmt::format(" ?{}", signature_of(each.routine).real_name);
      throw std::invalid_argument(fmt::format("{}: a run of LAPACK takes only{}", word, names));
    } else if (std::isalpha(static_cast<unsigned char>(word[0])) != 0) {
      requests.back().flags += word;
    } else {
      for (const std::string& size : split(word, "x,"))
        requests.back().sizes.push_back(
            static_cast<Index>(number_in(word, size, 1, kMostElements)));
    }
  }
  std::vector<Case> cases;
  for (const Request& request : requests) {
    if (!request.sizes.empty()) cases.push_back(case_for(request));
    for (const Index order : {8, 100, 1000}) {
      if (request.sizes.empty()) cases.push_back(case_for({request.name, request.flags, {order}}));
    }
  }
  return cases;
}

}  // namespace

bool names_lapack(const BenchOptions& options) {
  return std::ranges::any_of(words_in(options.cases), [](const std::string& word) {
    return std::ranges::any_of(job::kLapackRoutines,
                               [&](const auto& signature) { return is_named(word, signature); });
  });
}

bool bench_lapack(const BenchOptions& options) {
  if (options.device == "cuda") throw std::invalid_argument("--device: LAPACK runs on the CPU");
  return contest(options, parse_lapack(options.cases),
                 {"ridgeblas", our_file("libridgeblas_whole.so")},
                 [](const Case& c, void* library, bool, bool is_timed) {
                   void* const function = symbol_in(library, c.name + "_");
                   if (function == nullptr) throw std::runtime_error("lacks " + c.name);
                   LapackProblem problem(c, *routine_named(c.name), function);
                   if (is_timed)
                     return seconds_per_call([&](Index calls) { return problem.time(calls); });
                   const double seconds = problem.time(1);
                   if (!problem.is_right()) throw std::runtime_error("wrong result");
                   return seconds;
                 });
}

}  // namespace ridge::cli
