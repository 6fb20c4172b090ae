// Calls that we stand around, rather than pass on.
#pragma once

#include "fronts/loader/gates.h"

namespace ridge::loader {

/// The environment variable by which `ridgeblas run --compare` asks for the time in each routine.
/// It is "ours" or "theirs", and says whose routines are to run.
inline constexpr const char* kCompareVariable = "RIDGEBLAS_RUN_COMPARE";

/// A destination that calls `target`. It times a routine, or applies a limit on threads to us too.
void* watch(Gate& gate, void* target);

}  // namespace ridge::loader

/// The trace has these, if it is loaded.
extern "C" __attribute__((weak, visibility("default"))) void ridgeblas_note_time(
    const char* routine, long nanoseconds);
extern "C" __attribute__((weak, visibility("default"))) void ridgeblas_note_left(
    const char* library, const char* reason);
