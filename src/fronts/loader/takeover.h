// Sends a program's BLAS and LAPACK calls to our routines, where they would have gone to a library
// that is called in the same way. The loader binds everything as it would without us, and we then
// change the slots that hold such routines. So whatever we miss stays right.
#pragma once

namespace ridge::loader {

/// Takes over the object that dlopen has just returned as `handle` and those loaded since, or
/// everything if it is null.
void take_over(void* handle);

// preload.cpp defines these.
bool is_preloaded();
/// dlopen, and then take_over.
void* watched_dlopen(const char* file, int flags) noexcept;
decltype(&watched_dlopen) real_dlopen();

}  // namespace ridge::loader

/// For each routine that the program may call, says whose it is, and why it is left. That is null
/// for one that is taken. ridgeblas.accelerate calls it.
extern "C" __attribute__((visibility("default"))) void ridgeblas_survey(
    void (*visit)(const char* library, const char* routine, const char* reason));
