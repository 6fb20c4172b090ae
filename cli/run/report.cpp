// What `ridgeblas run` prints when the program has ended.
#include <fmt/core.h>
#include <ridge/threads.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "bench/calls.h"
#include "run/run.h"

namespace ridge::cli {
namespace {

using Json = nlohmann::ordered_json;  // It writes NaN as null.
using profile::Group;

constexpr std::size_t kRowsShown = 20;
constexpr double kMostTrafficBytes = 256 << 20;  // Beyond any cache.

template <std::size_t kSize>
std::string text_of(const std::array<char, kSize>& letters) {
  return {letters.data(), strnlen(letters.data(), kSize)};
}

std::string likely_reason(const profile::Record& record) {
  if (!record.was_loaded) {
    return "The loader did not preload it, so the program is probably static, setuid or built for "
           "another architecture.";
  }
  const std::string other = text_of(record.other_blas);
  if (other.empty()) {
    return "No other BLAS was seen either. The program may need none, have one linked in, or start "
           "its workers without LD_PRELOAD.";
  }
  return fmt::format(
      "It loaded {}, and made no call to it, or only ones that cannot be seen or taken.", other);
}

// The least time for a group's calls, measured as `ridgeblas bench` does, at their mean size.
class Roofline {
 public:
  double seconds(const Group& group) {
    const auto calls = static_cast<double>(group.calls);
    const double bytes = (group.bytes_read + group.bytes_updated) / calls;
    const double part = std::min(1.0, kMostTrafficBytes / bytes) / calls;
    Case touched;
    Operand &in = touched.operands[0], &out = touched.operands[2];
    in.stored = static_cast<Index>(group.bytes_read * part) / in.element_bytes();
    out.stored = static_cast<Index>(group.bytes_updated * part) / out.element_bytes();
    in.read = out.read = out.written = true;
    out.start = in.stored * in.element_bytes() + kLine;
    touched.end = out.start + out.stored * out.element_bytes();
    const std::size_t needed = Case::kSets * touched.set_bytes() + kLine;
    if (memory_.size() < needed) memory_.assign(needed, 1);
    char* aligned = memory_.data() + -reinterpret_cast<std::uintptr_t>(memory_.data()) % kLine;
    const double traffic = bytes == 0 ? 0 : best([&](Index count) {
      return time_traffic(touched, aligned, threads_, count);
    });
    return std::max(group.flops * (group.is_double ? 2 : 1) / peak_, traffic / part);
  }

 private:
  static constexpr Index kLine = 64;

  template <class Batch>
  static double best(const Batch& batch) {
    return std::min(seconds_per_call(batch), seconds_per_call(batch));
  }

  int threads_ = ridgeblas_get_num_threads();
  double peak_ =
      kFlopsPerCall / best([&](Index count) { return time_arithmetic(threads_, count); });
  std::vector<char> memory_;
};

struct Row {
  void add(const Group& group) {
    calls += group.calls;
    seconds += static_cast<double>(group.nanoseconds) / 1e9;
    flops += group.flops;
  }

  std::string routine, flags{};
  const Group* group = nullptr;  // If it is just one.
  std::uint64_t calls = 0;
  double seconds = 0, flops = 0, least_seconds = NAN;
};

struct Profile {
  explicit Profile(const profile::Record& record) {
    for (const Group& group : record.groups) {
      const std::vector<std::string> words = split(text_of(group.name));
      if (group.calls == 0 || words.empty()) continue;
      shapes.push_back({words[0], words.size() > 1 ? words[1] : "", &group});
      shapes.back().add(group);
      total.add(group);
      auto same = std::ranges::find(routines, words[0], &Row::routine);
      if (same == routines.end()) same = routines.insert(same, {words[0]});
      same->add(group);
    }
    if (record.overflow.calls > 0) {
      routines.push_back({"other"});
      routines.back().add(record.overflow);
      total.add(record.overflow);
    }
    std::ranges::sort(routines, std::greater(), &Row::seconds);
    std::ranges::sort(shapes, std::greater(), &Row::seconds);
    if (shapes.empty()) return;
    Roofline roofline;
    for (std::size_t i = 0; i < std::min(shapes.size(), kRowsShown); ++i) {
      shapes[i].least_seconds = roofline.seconds(*shapes[i].group);
    }
  }

  std::vector<Row> routines, shapes;
  Row total{"all"};
};

std::vector<std::array<std::uint64_t, 2>> ranges_of(const Group& group) {
  std::vector<std::array<std::uint64_t, 2>> ranges(group.size_count);
  for (std::size_t i = 0; i < ranges.size(); ++i) ranges[i] = {~group.not_least[i], group.most[i]};
  return ranges;
}

Json as_json(const std::vector<Row>& rows) {
  Json all = Json::array();
  for (const Row& row : rows) {
    Json& one = all.emplace_back(Json{{"routine", row.routine}});
    if (row.group != nullptr) one["flags"] = row.flags, one["sizes"] = ranges_of(*row.group);
    one["calls"] = row.calls;
    one["seconds"] = row.seconds;
    one["flops"] = row.flops;
    one["gflops"] = row.flops / row.seconds / 1e9;
    if (row.group != nullptr) one["roofline_share"] = row.least_seconds / row.seconds;
  }
  return all;
}

std::string label_of(const Row& row) {
  std::string label = row.routine + (row.flags.empty() ? "" : " ") + row.flags;
  if (row.group == nullptr) return label;
  const char* separator = " ";
  for (const auto& [least, most] : ranges_of(*row.group)) {
    label += fmt::format("{}{}", std::exchange(separator, " x "), least);
    if (most != least) label += fmt::format("-{}", most);
  }
  return label;
}

void print_table(std::FILE* file, const char* title, std::vector<Row> rows, double total_seconds) {
  Row rest{fmt::format("{} more", rows.size() - kRowsShown)};
  for (; rows.size() > kRowsShown; rows.pop_back()) {
    const Row& last = rows.back();
    rest.calls += last.calls, rest.seconds += last.seconds, rest.flops += last.flops;
  }
  if (rest.calls > 0) rows.push_back(rest);
  std::size_t width = std::strlen(title);
  for (const Row& row : rows) width = std::max(width, label_of(row).size());
  fmt::print(file, "\n{:{}} {:>10} {:>11}  share  GFLOP/s{}\n", title, width, "calls", "ms",
             rows[0].group != nullptr ? "  roofline" : "");
  for (const Row& row : rows) {
    fmt::print(file, "{:{}} {:10} {:11.3f} {:5.1f}% {:8.1f}", label_of(row), width, row.calls,
               1e3 * row.seconds, 100 * row.seconds / total_seconds, row.flops / row.seconds / 1e9);
    if (row.group != nullptr) fmt::print(file, " {:8.0f}%", 100 * row.least_seconds / row.seconds);
    fmt::print(file, "\n");
  }
}

}  // namespace

std::vector<std::string> left_alone(const profile::Record& record) {
  std::vector<std::string> texts;
  for (const auto& left : record.left) {
    if (left.key != 0) texts.push_back(text_of(left.text));
  }
  return texts;
}

void report_run(const RunOptions& options, const profile::Record& record, double wall_seconds,
                std::FILE* file) {
  const Profile profile(record);
  const std::vector<std::string> left = left_alone(record);
  for (const std::string& text : left) {
    if (!options.json) fmt::print(file, "ridgeblas: left alone {}\n", text);
  }
  if (options.json) {
    const Json json{{"command", options.command},
                    {"called", record.was_called.load()},
                    {"reason", record.was_called ? Json() : Json(likely_reason(record))},
                    {"left", left},
                    {"wall_seconds", wall_seconds},
                    {"calls", profile.total.calls},
                    {"seconds", profile.total.seconds},
                    {"routines", as_json(profile.routines)},
                    {"shapes", as_json(profile.shapes)}};
    fmt::print(file, "{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
  } else if (!record.was_called) {
    fmt::print(file, "ridgeblas: {} made no call to ridgeblas. {}\n", options.command[0],
               likely_reason(record));
  } else if (!profile.shapes.empty()) {
    fmt::print(file, "\nridgeblas: {} call{} took {:.3f} s, and the program {:.3f} s.\n",
               profile.total.calls, profile.total.calls == 1 ? "" : "s", profile.total.seconds,
               wall_seconds);
    print_table(file, "routine", profile.routines, profile.total.seconds);
    print_table(file, "shape", profile.shapes, profile.total.seconds);
  }
}

}  // namespace ridge::cli
