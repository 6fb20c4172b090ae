// Settings from the environment. Nothing here allocates, since memory may have run out.
#pragma once

#include <atomic>
#include <string_view>

namespace ridge::cpu {

/// A value and why it was chosen.
template <class Value>
struct Choice {
  Value value;
  const char* reason;
};

std::string_view trimmed(std::string_view text);

/// The variable's value without surrounding spaces; empty if it is not set.
std::string_view environment(const char* name);

/// Says on stderr, once for each `warned`, that the variable is ignored.
void warn_ignored(std::atomic_flag& warned, const char* name, const char* expected);

}  // namespace ridge::cpu
