// All that bench prints, as text or as JSON.
#pragma once

#include "bench/bench.h"
#include "bench/cases.h"
#include "bench/peers.h"

namespace ridge::cli {

// A figure that was not measured is NaN.
struct Outcome {
  explicit Outcome(std::string library) : name(std::move(library)) {}

  std::string name, problem;
  double seconds = NAN;  // For one call, in the best round.
  bool is_peer = true;   // And not another way to do the case with ridgeblas.
};

struct Row {
  const Case* subject;
  std::vector<Outcome> outcomes{};  // Ours first.
  double roofline_seconds = NAN;
};

// If it names a file, each row rewrites the JSON there, so a run that is killed loses only one.
inline std::string saved_report;

// Text appears row by row, and JSON at the end.
class Report {
 public:
  Report(const BenchOptions& options, const std::vector<Case>& cases,
         const std::vector<Library>& peers, double peak_flops, std::string gpu = "");

  void progress(std::size_t index, const std::string& step) const;
  void add(const Row& row);
  void finish() const;

 private:
  std::string as_json() const;

  const BenchOptions& options_;
  const std::vector<Case>& cases_;
  const std::vector<Library>& peers_;
  double peak_flops_;
  std::string gpu_;  // Its name, if the run is on one.
  std::size_t width_ = 4;
  std::vector<std::string> columns_;
  std::vector<Row> rows_;
};

}  // namespace ridge::cli
