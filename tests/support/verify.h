// Checks of a routine's outputs. Each returns a description of the first fault, or "".
#pragma once

#include "support/reference.h"
#include "support/stage.h"

namespace ridge::test {

bool same_bits(const Images& a, const Images& b);

struct Checks {
  int threads = 1;
  /// Whether to object to the invalid, overflow and divide-by-zero flags.
  bool flags = true;
};

/// Runs the problem against the page before its operands, and again against the page after them.
/// The outputs must be as expected, with the same bits both times, and nothing else may change.
std::string fault_against(const Problem& problem, const Expected& expected, Checks checks = {});
std::string fault(const Problem& problem, Checks checks = {});

/// The faults of the first few cases that have one.
std::string faults(const std::vector<Case>& cases, Data data, Checks checks = {});

}  // namespace ridge::test
