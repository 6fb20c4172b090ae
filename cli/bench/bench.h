// Checks and times cases, with every library taking turns on the same memory.
#pragma once

#include <string>
#include <vector>

namespace ridge::cli {

struct BenchOptions {
  std::string cases;  // Empty for the five core operations.
  std::vector<std::string> peers;
  std::string device = "cpu";
  bool no_search = false;
  int threads = 1;
  int rounds = 5;
  bool json = false;
};

// They return whether all of our own results were right.
bool bench(const BenchOptions& options);
bool bench_on_gpu(const BenchOptions& options);

}  // namespace ridge::cli
