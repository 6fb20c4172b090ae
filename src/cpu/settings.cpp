#include "cpu/settings.h"

#include <cstdio>
#include <cstdlib>

namespace ridge::cpu {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const auto first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) + 1 - first);
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return trimmed(value != nullptr ? value : "");
}

void warn_ignored(std::atomic_flag& warned, const char* name, const char* expected) {
  if (warned.test_and_set()) return;
  const std::string_view value = environment(name).substr(0, 80);
  // fprintf would put an 8 KiB buffer on what may be a small stack.
  char line[256];
  std::snprintf(line, sizeof line, "ridgeblas: ignoring %s=%.*s: expected %s\n", name,
                static_cast<int>(value.size()), value.data(), expected);
  std::fputs(line, stderr);
}

}  // namespace ridge::cpu
