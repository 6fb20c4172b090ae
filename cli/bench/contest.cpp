#include "bench/contest.h"

#include <fmt/core.h>
#include <ridge/threads.h>

#include <algorithm>
#include <list>

#include "bench/calls.h"
#include "bench/report.h"
#include "bench/worker.h"

namespace ridge::cli {

std::vector<std::string> words_in(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return split(text, " \t\r\n;");
}

double number_in(const std::string& word, const std::string& text, double least, double most) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  const bool whole = least < 0 || value == std::floor(value);
  if (!text.empty() && *end == 0 && value >= least && value <= most && whole) return value;
  throw std::invalid_argument(fmt::format("'{}': expected a {}number from {} to {}", word,
                                          least < 0 ? "" : "whole ", least, most));
}

bool contest(const BenchOptions& options, const std::vector<Case>& cases, const Library& ours,
             const Attempt& attempt) {
  const std::vector<Library> peers = find_peers(options.peers, !options.no_search, options.threads);
  std::vector<Library> libraries{ours};
  std::ranges::copy_if(peers, std::back_inserter(libraries), &std::string::empty,
                       &Library::problem);
  std::list<Worker> workers;
  for (const Library& library : libraries) {
    workers.emplace_back([&, is_ours = workers.empty(), handle = static_cast<void*>(nullptr)](
                             const Worker::Question& question) mutable {
      if (handle == nullptr) handle = load(library, options.threads);
      ridgeblas_set_num_threads(options.threads);
      return fmt::format("{}", attempt(cases[question.index], handle, is_ours, question.timed));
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
