// Finds BLAS libraries, and loads them at their best.
#pragma once

#include <string>
#include <vector>

namespace ridge::cli {

struct Library {
  std::string name{}, path{};
  std::string description{};  // Its version and kernels, as it reports them.
  std::string correction{};   // NAME=VALUE, if it needs that to choose kernels that fit this CPU.
  std::string problem{};      // Why it cannot be used.
};

// Our own drop-in BLAS, beside the executable.
Library our_library();

// Those `named` as PATH or NAME=PATH, and then the installed ones if `search` is set.
std::vector<Library> find_peers(const std::vector<std::string>& named, bool search, int threads);

// Returns dlopen's handle. It rewrites the environment, so it belongs in a Worker.
void* load(const Library& library, int threads);

}  // namespace ridge::cli
