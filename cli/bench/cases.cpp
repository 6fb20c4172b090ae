#include "bench/cases.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <limits>

namespace ridge::cli {
namespace {

constexpr double kLargest = std::numeric_limits<std::int32_t>::max();  // BLAS's integers.
constexpr Index kDefaultBandWidth = 16;

// A case as typed. Missing flags or sizes may make it stand for several.
struct Request {
  const job::Signature* routine = nullptr;
  int type = 0;  // s, d, c, z.
  std::string name{}, flags{}, options{};
  std::vector<Index> sizes{};
  Index inc = 1, pad = 0, offset = 0;
  double beta = 0.5;
  bool will_run = true;
};

bool has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }
bool has(std::string_view text, char letter) { return text.find(letter) != text.npos; }

void require(bool holds, const std::string& subject, const std::string& complaint) {
  if (!holds) throw std::invalid_argument(subject + ": " + complaint);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != text.npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

std::vector<Request> all_routines() {
  std::vector<Request> all;
  for (const job::Signature& routine : job::kRoutines) {
    for (int type = 0; type < 4; ++type) {
      if (routine.name(type)[0] != 0) all.push_back({&routine, type, routine.name(type).data()});
    }
  }
  return all;
}

// The values of a flag, the default first; none if the argument is not a flag.
std::string_view choices(char argument) {
  for (std::string_view flag : {"sLR", "uUL", "dNU", "tNTC", "vNTC", "oNT", "hNC", "eFB"})
    if (flag[0] == argument) return flag.substr(1);
  return {};
}

double number(const std::string& subject, const std::string& word, double least, double most,
              bool whole = true) {
  char* end = nullptr;
  const double value = std::strtod(word.c_str(), &end);
  require(!word.empty() && *end == 0 && value >= least && value <= most &&
              (!whole || value == std::floor(value)),
          subject,
          fmt::format("'{}' is not a {}number from {} to {}", word, whole ? "whole " : "", least,
                      most));
  return value;
}

void read_option(Request& r, const std::string& word) {
  const std::string key = word.substr(0, word.find('=')), value = word.substr(key.size() + 1);
  const std::string subject = r.name + " " + key;
  const std::string_view arguments = r.routine->arguments, shapes = r.routine->shapes;
  if (key == "inc" && has(shapes, "v:")) {
    // With a negative increment, most routines that take one vector do nothing.
    const bool lone = std::ranges::count(shapes, ':') == 1;
    r.inc = static_cast<Index>(number(subject, value, lone ? 1 : -kLargest, kLargest));
    require(r.inc != 0, subject, "must not be 0");
  } else if (key == "pad" && (has(shapes, "e:") || has(shapes, "b:") || has(shapes, "r:"))) {
    r.pad = static_cast<Index>(number(subject, value, 0, kLargest));
  } else if (key == "offset") {
    r.offset = static_cast<Index>(number(subject, value, 0, 4096));
    const int unit = r.type % 2 == 0 ? 4 : 8;
    require(r.offset % unit == 0, subject, fmt::format("must be a multiple of {} bytes", unit));
  } else if (key == "beta" && has(arguments, 'b')) {
    r.beta = number(subject, value, -1, 1, false);  // Or repeated calls would overflow.
  } else {
    require(false, r.name,
            fmt::format("takes no '{}'; there are offset and, where the routine has such an "
                        "argument, inc, pad and beta",
                        key));
  }
  r.options += " " + word;
}

// Of the elements of a rows x cols matrix, those within the given diagonals.
Index count_within(Index rows, Index cols, Index below, Index above) {
  const auto triangle = [](Index side) { return side > 0 ? side * (side + 1) / 2 : 0; };
  const auto beyond = [&](Index side, Index width) {
    return triangle(side) - triangle(side - width);
  };
  return rows * cols - beyond(rows - below - 1, cols) - beyond(cols - above - 1, rows);
}

double available_memory() {
  double bytes = std::numeric_limits<double>::infinity(), limit = 0;
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;)
    if (word == "MemAvailable:" && meminfo >> limit) bytes = limit * 1024;
  for (const char* file :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
    if (std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
  return bytes;
}

// Flags and sizes by their letters in Signature::arguments.
using Values = std::array<Index, 128>;

Operand shape(const Request& r, int which, const std::string& spec, const Values& value) {
  Operand x{.part_bytes = r.type % 2 == 0 ? 4 : 8, .parts = r.type / 2 + 1};
  if (spec == "-") return x;
  if (!has(spec, ':'))
    return {.storage = Storage::returned,
            .part_bytes = 8,
            .parts = 2,
            .rows = 1,
            .cols = 1,
            .extent = 1};
  if (r.name == "add" && r.flags[which] == 'B') x.part_bytes = 2;
  if (spec[0] == 'v') {
    x.storage = Storage::vector;
    x.rows = value[spec[2]], x.cols = 1, x.below = x.rows, x.stride = r.inc;
    x.extent = (x.rows - 1) * std::abs(r.inc) + 1, x.stored = x.rows;
    return x;
  }
  const Index op = which == 2 ? 0 : value[which == 0 ? 't' : 'v'] + value['o'] + value['h'];
  x.conjugated = op == 'C';
  x.transposed = (op == 'T' || op == 'C') != (value['s'] == 'R');  // B A is (A^T B^T)^T.
  x.rows = value[spec[x.transposed ? 4 : 3]], x.cols = value[spec[x.transposed ? 3 : 4]];
  x.storage = spec[1] == 'b' ? Storage::band : spec[1] == 'p' ? Storage::packed : Storage::full;
  x.half = spec[0] != 'g', x.triangular = spec[0] == 't', x.hermitian = spec[0] == 'h';
  x.mirrored = x.half && !x.triangular && which != 2;
  x.upper = value['u'] == 'U', x.unit = x.triangular && value['d'] == 'U';
  const bool band = x.storage == Storage::band;
  x.below = x.half && x.upper ? 0 : band ? value[x.half ? 'w' : 'l'] : x.rows;
  x.above = x.half && !x.upper ? 0 : band ? value['w'] : x.cols;
  x.stride = (band ? x.below + x.above + 1 : x.rows) + r.pad;
  require(static_cast<double>(x.stride) <= kLargest, r.name,
          "the leading dimension does not fit BLAS's 32-bit integers");
  x.stored = count_within(x.rows, x.cols, x.below, x.above);
  x.extent = x.storage == Storage::packed ? x.stored : x.stride * x.cols;
  return x;
}

void choose_scalars(const Request& r, Case& c) {
  const std::string_view arguments = r.routine->arguments;
  // Whatever multiplies its own output has modulus 1, so that repeated calls stay in range.
  c.alpha = {0.6F, r.type >= 2 && has(arguments, 'a') ? 0.8F : 0};
  if (has(r.name, "scal") && c.alpha.imag() == 0) c.alpha = -1;
  if (c.operands[0].triangular) c.alpha = 1;
  c.beta = has(arguments, 'b') ? static_cast<float>(r.beta) : 0.8F;
}

void count_work(Case& c) {
  const std::vector<std::string> words = split(c.routine->definition);
  if (words.size() == 1) c.operands[0].read = true;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!has("ABC", words[i][0]) || (i > 0 && words[i - 1] == "beta" && c.beta == 0.0)) continue;
    Operand& x = c.operands[words[i][0] - 'A'];
    (has(words[i], '!') ? x.written : x.read) = true;
  }
  for (const Operand& x : c.operands)
    c.bytes += static_cast<double>(x.stored * x.element_bytes() * (x.read + x.written));

  const Operand &a = c.operands[0], &out = c.operands[2];
  const auto columns = [](const Operand& x) { return x.transposed ? x.rows : x.cols; };
  const auto in_a = static_cast<double>(a.mirrored ? 2 * a.stored - a.rows : a.stored);
  double terms = static_cast<double>(out.stored);
  if (out.half)
    terms *= static_cast<double>(columns(a));
  else if (a.storage != Storage::absent && !c.is_add())
    terms = in_a * static_cast<double>(columns(out));
  const bool is_complex = (a.storage == Storage::absent ? out : a).parts == 2;
  c.flops = terms * (is_complex ? c.routine->complex_flops : c.routine->real_flops);
}

// Each operand starts on a cache line, and at another place in its page than the others.
void lay_out(Case& c, Index offset) {
  for (Operand& x : c.operands) {
    x.start = c.end + offset;
    c.end += ((offset + x.extent * x.element_bytes()) / 4096 + 1) * 4096 + 1344;
  }
  c.scratch = c.end;
  if (c.is_add()) c.end += static_cast<Index>(c.bytes / 2);
}

Case build(const Request& r) {
  Case c;
  c.routine = r.routine, c.name = r.name, c.flags = r.flags, c.is_double = r.type % 2 == 1;
  Values value{};
  std::string flag_help, size_help;
  std::size_t flags = 0;
  bool flags_fit = true;
  for (const char argument : r.routine->arguments) {
    if (const std::string_view allowed = choices(argument); !allowed.empty()) {
      if (r.flags.empty()) c.flags += allowed[0];
      value[argument] = static_cast<unsigned char>(flags < c.flags.size() ? c.flags[flags] : '?');
      flags_fit = flags_fit && has(allowed, static_cast<char>(value[argument]));
      flag_help += fmt::format("[{}]", allowed), ++flags;
    } else if (has("mnklw", argument)) {
      const bool is_width = has("lw", argument);
      if (r.sizes.size() == 1)
        value[argument] = is_width ? std::min(kDefaultBandWidth, r.sizes[0] - 1) : r.sizes[0];
      else
        value[argument] = c.sizes.size() < r.sizes.size() ? r.sizes[c.sizes.size()] : 1;
      require(is_width || value[argument] > 0, r.name, fmt::format("{} must not be 0", argument));
      c.sizes.push_back(value[argument]);
      size_help += is_width ? " diagonals" : std::string{' ', argument};
    }
  }
  require(
      flags_fit && flags == c.flags.size(), r.name,
      fmt::format("takes {}, not '{}'", flags ? "the flags " + flag_help : "no flags", c.flags));
  require(r.sizes.size() == 1 || r.sizes.size() == c.sizes.size(), r.name,
          fmt::format("takes the sizes{}, or one for all, but got {}", size_help, r.sizes.size()));
  c.text = r.name + (flags ? " " + c.flags : "");
  for (const Index size : c.sizes) c.text += fmt::format(" {}", size);
  c.text += r.options;

  // Unlike gemm's, the sizes of gemv and of a right side are not those of the product's left
  // factor.
  const bool swapped = has(r.routine->shapes, "v:m") && value['t'] != 0 && value['t'] != 'N';
  if (swapped || value['s'] == 'R') std::swap(value['m'], value['n']);
  const std::vector<std::string> shapes = split(r.routine->shapes);
  double bytes = 0;
  for (int i = 0; i < 3; ++i) {
    const Operand& x = c.operands[i] = shape(r, i, shapes[i], value);
    bytes += static_cast<double>(x.extent) * x.part_bytes * x.parts * (c.is_add() ? 1.5 : 1);
  }
  bytes *= Case::kSets;
  static const double available = available_memory();
  require(bytes < (r.will_run ? available : 0x1p62), c.text,
          fmt::format("needs {:.1f} GB of memory, and {:.1f} GB are free", bytes / 1e9,
                      available / 1e9));
  choose_scalars(r, c);
  count_work(c);
  lay_out(c, r.offset);
  return c;
}

void expand(Request r, std::vector<Case>& cases) {
  using Sizes = std::array<Index, 3>;  // From the first cache out to memory.
  const std::string_view shapes = r.routine->shapes;
  const bool has_vector = has(shapes, "v:");
  const bool has_matrix = std::ranges::count(shapes, ':') > std::ranges::count(shapes, 'v');
  if (r.sizes.empty()) {
    for (const Index size : !has_matrix                     ? Sizes{1000, 100'000, 10'000'000}
                            : has_vector || r.name == "add" ? Sizes{64, 512, 4096}
                                                            : Sizes{32, 256, 1024})
      r.sizes = {size}, expand(r, cases);
  } else if (r.name == "add" && r.flags.empty()) {
    for (const std::string& types : split("FFF FFB FBF FBB BFF BFB BBF BBB"))
      r.flags = types, expand(r, cases);
  } else {
    cases.push_back(build(r));
  }
}

// Lower case, with one word for each routine, group of sizes and option.
std::vector<std::string> words_of(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const char* times : {"×", "*"}) text = replaced(text, times, "x");
  std::string tidy;
  for (const std::string& word : split(text + " ", " \t\r\n;")) tidy += word + " ";
  for (const char* gap : {", ", " - ", " x", "_ ", "cblas_"}) tidy = replaced(tidy, gap, " ");
  return split(replaced(replaced(tidy, " =", "="), "= ", "="));
}

}  // namespace

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  for (std::size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos;) {
    words.emplace_back(text.substr(at, text.find_first_of(separators, at) - at));
    at += words.back().size();
  }
  return words;
}

std::vector<Case> parse_cases(const std::string& text, bool will_run) {
  std::vector<Request> known = all_routines();
  for (Request& r : known) r.will_run = will_run;
  std::vector<Request> requests;
  for (const std::string& word : words_of(text)) {
    std::string similar;
    const std::size_t before = requests.size();
    for (const Request& r : known) {
      if (r.name == word) requests.push_back(r);
      if (word.size() > 2 && r.name != word && has(r.name, word)) similar += " " + r.name;
    }
    if (requests.size() > before) continue;
    const bool is_name = std::isalpha(static_cast<unsigned char>(word[0])) && !has(word, '=');
    const bool can_be_flags = before > 0 && requests.back().sizes.empty() && word.size() <= 4;
    require(!has(word, "rotg") && !has(word, "rotmg"), word, "works on scalars, and is not timed");
    require(before > 0 && (!is_name || (can_be_flags && similar.empty())), word,
            similar.empty() ? "not a routine; a case reads like 'dgemm NT 1000 1000 64'"
                            : "not a routine; did you mean one of" + similar + "?");
    Request& r = requests.back();
    if (has(word, '=')) {
      read_option(r, word);
    } else if (is_name) {
      const std::string flags = word == "fp32" || word == "bf16" ? word.substr(0, 1) : word;
      for (const unsigned char flag : flags) r.flags += static_cast<char>(std::toupper(flag));
    } else {
      for (const std::string& size : split(word, "x"))
        r.sizes.push_back(static_cast<Index>(number(r.name + " size", size, 0, kLargest)));
    }
  }
  require(!requests.empty(), "'" + text + "'", "names no routine");
  std::vector<Case> cases;
  for (const Request& r : requests) expand(r, cases);
  return cases;
}

}  // namespace ridge::cli
