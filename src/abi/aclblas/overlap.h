// For the functions that take several steps. The core would refuse an overlap in a later step only
// after an earlier one had written, so its rule is applied to them all beforehand.
#pragma once

#include "ops/check.h"

namespace ridge::acl {

inline void require_apart(const ops::Argument& output,
                          std::initializer_list<ops::Argument> inputs) {
  ops::Check("operands", {}).memory(output, inputs);
}

}  // namespace ridge::acl
