// Glue between the sweeps and GoogleTest.
#pragma once

#include <gtest/gtest.h>

#include "support/device.h"
#include "support/random.h"
#include "support/verify.h"

namespace ridge::test {

/// For EXPECT_TRUE, on what fault() and faults() return.
inline testing::AssertionResult none(const std::string& faults) {
  if (faults.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '\n' << faults;
}

/// The base of a suite that runs once for each routine.
class RoutineTest : public testing::TestWithParam<Routine> {
 protected:
  using Sizes = Shapes (*)(Family);

  static std::vector<Case> sweep(Sizes sizes, int exhaustive, int repeats = 1) {
    return cases(GetParam(), sizes(GetParam().family), exhaustive, repeats);
  }
};

/// A suite whose single cases are slow is thinned by routines, with a `step`.
template <class Keep>
auto routines_where(Keep keep, Index step = 1) {
  std::vector<Routine> kept;
  Index seen = 0;
  for (const Routine& routine : routines()) {
    if (keep(routine) && seen++ % step == 0) kept.push_back(routine);
  }
  return testing::ValuesIn(kept);
}

}  // namespace ridge::test
