// Glue between the sweeps and GoogleTest.
#pragma once

#include <gtest/gtest.h>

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

template <class Keep>
auto routines_where(Keep keep) {
  std::vector<Routine> kept;
  std::copy_if(routines().begin(), routines().end(), std::back_inserter(kept), keep);
  return testing::ValuesIn(kept);
}

}  // namespace ridge::test
