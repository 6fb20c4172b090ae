// The one place where a case meets the typed API.
#pragma once

#include <ridge/context.h>

#include "support/cases.h"

namespace ridge::test {

/// A case, and where its operands are.
struct Call : Case {
  std::vector<std::byte*> data;
  std::array<std::byte*, 2> factor_addresses{};
};

void invoke(const Context& context, const Call& call);

/// The call in progress, if any, for the report of a crash.
const Case* current_call();

}  // namespace ridge::test
