#include "bench/report.h"

#include <fmt/core.h>
#include <ridge/context.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "info/info.h"

namespace ridge::cli {
namespace {

using Json = nlohmann::ordered_json;  // It writes NaN as null.

std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

// In one step, so that the file is whole whenever the process is killed.
void replace_file(const std::string& path, const std::string& text) {
  namespace fs = std::filesystem;
  const fs::file_status found = fs::symlink_status(path);
  const bool can_rename = !fs::exists(found) || fs::is_regular_file(found);  // Unlike /dev/null.
  const std::string written = can_rename ? path + ".part" : path;
  if (!(std::ofstream(written) << text << std::flush))
    throw std::runtime_error("cannot write " + path);
  if (can_rename) fs::rename(written, path);
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

// Replaces the last line of a terminal. It must not wrap, or it could not be erased.
void show_status(const std::string& text) {
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return;
  fmt::print(stderr, "\r\033[K{}", text.substr(0, size.ws_col > 0 ? size.ws_col - 1 : 79));
}

std::string figure(double value, int decimals, const char* unit = "") {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}{}", value, decimals, unit);
}

// Our speed over the fastest peer's, across the BLAS cases that have both.
struct Summary {
  explicit Summary(const std::vector<Row>& rows) {
    double logarithms = 0;
    for (const Row& row : rows) {
      double ratio = NAN;
      for (std::size_t i = 1; i < row.outcomes.size(); ++i)
        if (row.outcomes[i].is_peer)
          ratio = std::fmin(ratio, row.outcomes[i].seconds / row.outcomes[0].seconds);
      if (std::isnan(ratio) || row.subject->is_add()) continue;
      logarithms += std::log(ratio), worst = std::fmin(worst, ratio), ++count;
    }
    if (count > 0) geomean = std::exp(logarithms / count);
  }

  double geomean = NAN, worst = NAN;
  int count = 0;
};

Json row_as_json(const Row& row) {
  const Case& c = *row.subject;
  const double ours = row.outcomes[0].seconds;
  Json results;
  for (const Outcome& outcome : row.outcomes)
    results[outcome.name] = {{"problem", or_null(outcome.problem)},
                             {"seconds", outcome.seconds},
                             {"gflops", c.flops / outcome.seconds / 1e9},
                             {"gbytes_per_second", c.bytes / outcome.seconds / 1e9},
                             {"roofline_share", row.roofline_seconds / outcome.seconds},
                             {"ratio", outcome.seconds / ours}};
  return {{"case", c.text}, {"flops", c.flops}, {"bytes", c.bytes}, {"results", results}};
}

}  // namespace

Report::Report(const BenchOptions& options, const std::vector<Case>& cases,
               const std::vector<Library>& peers, double peak_flops, std::string gpu)
    : options_(options),
      cases_(cases),
      peers_(peers),
      peak_flops_(peak_flops),
      gpu_(std::move(gpu)) {
  if (!saved_report.empty()) replace_file(saved_report, as_json());
  if (options.json) return;
  if (!gpu_.empty())
    fmt::print("ridgeblas {} on {}\n", info().version, gpu_);
  else
    fmt::print("ridgeblas {}, {} kernels, {} thread{}\n{}, measured peak {:.0f} GFLOP/s in fp32\n",
               info().version, info().isa, options.threads, options.threads == 1 ? "" : "s",
               cpu_model(), peak_flops / 1e9);
  for (const Library& peer : peers) {
    fmt::print("{}: {}{}\n  {}\n", peer.name,
               peer.problem.empty() ? peer.description : "left out: " + peer.problem,
               peer.correction.empty() ? "" : ", corrected with " + peer.correction, peer.path);
    if (peer.problem.empty()) columns_.push_back(peer.name);
  }
  if (columns_.empty() && gpu_.empty())
    fmt::print("No other BLAS to compare with: install libopenblas0-pthread, or use --peer.\n");
  for (const Case& c : cases) width_ = std::max(width_, c.text.size());
  if (gpu_.empty() && std::ranges::any_of(cases, &Case::is_add)) columns_.emplace_back("memcpy");
  fmt::print("\n{:{}}  check  GFLOP/s    GB/s  roofline", "case", width_);
  for (const std::string& name : columns_) fmt::print("  vs {:4}", name);
  fmt::print("\n");
  std::fflush(stdout);
}

void Report::progress(std::size_t index, const std::string& step) const {
  show_status(fmt::format("[{}/{}] {}: {}", index + 1, cases_.size(), cases_[index].text, step));
}

void Report::add(const Row& row) {
  rows_.push_back(row);
  if (!saved_report.empty()) replace_file(saved_report, as_json());
  show_status("");
  if (options_.json) return;
  const Case& c = *row.subject;
  const Outcome& ours = row.outcomes[0];
  fmt::print("{:{}}  {:>5} {:>8} {:>7} {:>9}", c.text, width_, ours.problem.empty() ? "ok" : "FAIL",
             figure(c.flops / ours.seconds / 1e9, 1), figure(c.bytes / ours.seconds / 1e9, 1),
             figure(100 * row.roofline_seconds / ours.seconds, 0, "%"));
  for (const std::string& name : columns_) {
    const auto peer = std::ranges::find(row.outcomes, name, &Outcome::name);
    const double ratio = peer == row.outcomes.end() ? NAN : peer->seconds / ours.seconds;
    fmt::print("{:>{}}", figure(ratio, 2, "x"), std::max<std::size_t>(name.size(), 4) + 5);
  }
  fmt::print("\n");
  for (const Outcome& outcome : row.outcomes)
    if (!outcome.problem.empty()) fmt::print("  {}: {}\n", outcome.name, outcome.problem);
  std::fflush(stdout);
}

void Report::finish() const {
  const Summary summary(rows_);
  if (!options_.json) {
    if (summary.count > 1)
      fmt::print(
          "\nAgainst the fastest peer on each of {} BLAS cases: geometric mean {:.2f}x, worst "
          "{:.2f}x.\n"
          "Above 1, ridgeblas is the faster.\n",
          summary.count, summary.geomean, summary.worst);
    return;
  }
  fmt::print("{}", as_json());
}

std::string Report::as_json() const {
  const Summary summary(rows_);
  Json peers = Json::array(), cases = Json::array();
  for (const Library& peer : peers_)
    peers.push_back({{"name", peer.name},
                     {"path", peer.path},
                     {"description", or_null(peer.description)},
                     {"correction", or_null(peer.correction)},
                     {"problem", or_null(peer.problem)}});
  for (const Row& row : rows_) cases.push_back(row_as_json(row));
  return text_of({{"version", info().version},
                  {"cpu", cpu_model()},
                  {"gpu", or_null(gpu_)},
                  {"isa", info().isa},
                  {"threads", options_.threads},
                  {"peak_gflops", peak_flops_ / 1e9},
                  {"peers", peers},
                  {"cases", cases},
                  {"geomean", summary.geomean},
                  {"worst", summary.worst}});
}

}  // namespace ridge::cli
