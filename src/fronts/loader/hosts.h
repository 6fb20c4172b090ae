// What the loader does so that a program's other threads and ours get along.
#pragma once

#include <string_view>

#include "fronts/blas/objects.h"

namespace ridge::loader {

/// Whether a routine of this name opens an OpenMP region.
bool opens_region(std::string_view symbol);

/// From now on our calls use that runtime's workers, which would otherwise spin beside ours.
void borrow_threads(const Object& runtime);

/// Whether it sets another BLAS's threads. A program that does so means ours too.
bool limits_threads(std::string_view symbol);
void limit_threads(std::string_view symbol, int count);

/// If the program is Python, has threadpoolctl list and limit us whenever it is imported.
void introduce_to_python();

}  // namespace ridge::loader
