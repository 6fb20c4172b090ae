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
  bool as_intel = false;      // Whether MKL is to take the CPU for Intel's.
};

// A file in the executable's lib/ridgeblas, and our own drop-in BLAS there.
std::string our_file(const std::string& name);
Library our_library();

// Those `named` as PATH or NAME=PATH, and then the installed ones if `search` is set.
std::vector<Library> find_peers(const std::vector<std::string>& named, bool search, int threads);

// Returns dlopen's handle. It rewrites the environment, so it belongs in a Worker.
void* load(const Library& library, int threads);

// Under its own name, or one that the OpenBLAS in NumPy's or SciPy's wheel gives it. NumPy's takes
// 64-bit integers. Null if there is none.
void* symbol_in(void* handle, const std::string& name);

}  // namespace ridge::cli
