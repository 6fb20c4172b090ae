// `ridgeblas explain`: prints the plans of calls, without making them.
#pragma once

#include <string>

namespace ridge::cli {

struct ExplainOptions {
  std::string cases;
  std::string machine;  // Changes to this one.
  int threads = 0;      // 0 for the default, or for all of a described machine's cores.
  bool json = false;
};

void explain(const ExplainOptions& options);

}  // namespace ridge::cli
