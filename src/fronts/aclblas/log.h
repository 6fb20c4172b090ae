// The two loggers: aclblas's, which also hears the runtime, and aclblasLt's.
#pragma once

#include "fronts/aclblas/status.h"

namespace ridge::acl {

void log(const char* function, const char* message) noexcept;
void log_lt(aclblasLtLogMask_t category, const char* function, const char* message) noexcept;

}  // namespace ridge::acl
