// What `ridgeblas run --compare` finds.
#pragma once

#include <cmath>
#include <map>

#include "run/run.h"

namespace ridge::cli {

class Comparison {
 public:
  // Of each side's runs, the fastest counts.
  void add(bool is_ours, const profile::Record& record, double seconds);
  void print(const RunOptions& options, std::FILE* file) const;

 private:
  struct Routine {
    std::uint64_t calls = 0;
    double seconds = 0;
  };
  struct Side {
    int runs = 0;
    double seconds = INFINITY;
    std::map<std::string, Routine> routines;
    std::vector<std::string> left;
  };

  Side theirs_, ours_;
};

}  // namespace ridge::cli
