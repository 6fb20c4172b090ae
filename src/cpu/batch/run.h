// Batches of products and of factorisations.
#pragma once

#include "job/backend.h"

namespace ridge::cpu {

RIDGE_RUNNER(const Backend&, batched::Groups)
RIDGE_RUNNER(const Backend&, batched::Factorings)

}  // namespace ridge::cpu
