// Settings from the environment and from files. Nothing here allocates, since memory may have run
// out.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>

namespace ridge::cpu {

/// A value and why it was chosen.
template <class Value>
struct Choice {
  Value value;
  const char* reason;
};

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const auto first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) + 1 - first);
}

/// The variable's value without surrounding spaces; empty if it is not set.
inline std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return trimmed(value != nullptr ? value : "");
}

/// Says on stderr, once for each `warned`, that the variable is ignored.
inline void warn_ignored(std::atomic_flag& warned, const char* name, const char* expected) {
  if (warned.test_and_set()) return;
  const std::string_view value = environment(name).substr(0, 80);
  // fprintf would put an 8 KiB buffer on what may be a small stack.
  char line[256];
  std::snprintf(line, sizeof line, "ridgeblas: ignoring %s=%.*s: expected %s\n", name,
                static_cast<int>(value.size()), value.data(), expected);
  std::fputs(line, stderr);
}

/// Zero unless the text is a positive whole number.
inline long positive_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  long value = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(end - text.size(), end, value).ptr == end && value > 0 ? value : 0;
}

inline bool equal_in_any_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {},
                            [](char c) { return c >= 'A' && c <= 'Z' ? c | ' ' : c; });
}

/// As much as fits, or nothing if it cannot be read.
inline std::string_view read_file(const char* path, std::span<char> buffer) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t size = read(file, buffer.data(), buffer.size());
  close(file);
  return {buffer.data(), static_cast<std::size_t>(size > 0 ? size : 0)};
}

}  // namespace ridge::cpu
