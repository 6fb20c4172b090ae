// What each routine should give, by plain loops in a higher precision.
#pragma once

#include "support/problem.h"

namespace ridge::test {

/// A right answer is within `tolerance` of `value`, as abs1 measures it.
struct Estimate {
  Number value;
  double tolerance = 0;
};

/// One grid for each operand; those of inputs are empty.
using Expected = std::vector<Grid<Estimate>>;

Expected reference(const Problem& problem);

/// For small integers.
Values product(const Values& a, const Values& b);

}  // namespace ridge::test
