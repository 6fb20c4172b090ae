// Checks and times cases whose operands each library's process makes for itself.
#pragma once

#include <functional>

#include "bench/bench.h"
#include "bench/cases.h"
#include "bench/peers.h"

namespace ridge::cli {

// Runs in the library's process. If `is_timed` it returns the seconds for one call, and otherwise
// it throws if the result is wrong.
using Attempt = std::function<double(const Case& c, void* library, bool is_ours, bool is_timed)>;

// Returns whether all of our own results were right.
bool contest(const BenchOptions& options, const std::vector<Case>& cases, const Library& ours,
             const Attempt& attempt);

// A command line's words, in small letters.
std::vector<std::string> words_in(std::string text);

// `text`, which is part of `word`. It must be whole unless it may be negative.
double number_in(const std::string& word, const std::string& text, double least, double most);

}  // namespace ridge::cli
