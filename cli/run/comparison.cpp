#include "run/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

namespace ridge::cli {

void Comparison::add(bool is_ours, const profile::Record& record, double seconds) {
  Side& side = is_ours ? ours_ : theirs_;
  ++side.runs;
  if (seconds >= side.seconds) return;
  side = {side.runs, seconds, {}, left_alone(record)};
  for (const profile::Group& group : record.groups) {
    if (group.calls == 0) continue;
    side.routines[{group.name.data(), strnlen(group.name.data(), group.name.size())}] = {
        group.calls, static_cast<double>(group.nanoseconds) / 1e9};
  }
}

void Comparison::print(const RunOptions& options, std::FILE* file) const {
  constexpr std::size_t kRowsShown = 10;
  struct Row {
    std::string name;
    Routine theirs, ours;
    double saved() const { return theirs.seconds - ours.seconds; }
  };
  auto theirs = theirs_.routines, ours = ours_.routines, all = ours;
  all.insert(theirs.begin(), theirs.end());
  std::vector<Row> rows;
  Row total{"all", {}, {}};
  for (const auto& each : all) {
    const Row& row = rows.emplace_back(Row{each.first, theirs[each.first], ours[each.first]});
    total.theirs.seconds += row.theirs.seconds, total.ours.seconds += row.ours.seconds,
        total.ours.calls += row.ours.calls;
  }
  std::ranges::sort(rows, std::greater(), [](const Row& row) { return std::abs(row.saved()); });

  if (options.json) {
    using Json = nlohmann::ordered_json;
    Json json{
        {"command", options.command},    {"runs", ours_.runs}, {"seconds_without", theirs_.seconds},
        {"seconds_with", ours_.seconds}, {"left", ours_.left}, {"routines", Json::array()}};
    for (const Row& row : rows) {
      json["routines"].push_back({{"routine", row.name},
                                  {"calls", row.ours.calls},
                                  {"seconds_without", row.theirs.seconds},
                                  {"seconds_with", row.ours.seconds}});
    }
    return fmt::print(file, "{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
  }
  fmt::print(file,
             "\nwithout ridgeblas {:9.3f} s\nwith ridgeblas    {:9.3f} s    {:.2f} times as fast "
             "(the best of {} run{} each)\n",
             theirs_.seconds, ours_.seconds, theirs_.seconds / ours_.seconds, ours_.runs,
             ours_.runs == 1 ? "" : "s");
  for (const std::string& text : ours_.left) fmt::print(file, "left alone {}\n", text);
  if (rows.empty())
    return fmt::print(file, "No BLAS or LAPACK call was seen, so any difference is noise.\n");
  rows.resize(std::min(rows.size(), kRowsShown));
  rows.push_back(total);
  fmt::print(file, "\n{:16} {:>10} {:>11} {:>11} {:>11}\n", "routine", "calls", "without, s",
             "with, s", "saved, s");
  for (const Row& row : rows) {
    fmt::print(file, "{:16} {:10} {:11.3f} {:11.3f} {:11.3f}\n", row.name, row.ours.calls,
               row.theirs.seconds, row.ours.seconds, row.saved());
  }
}

}  // namespace ridge::cli
