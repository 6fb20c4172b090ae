// What is known of the machine: detected once, or described by the user.
#pragma once

#include <sched.h>

#include <array>
#include <optional>

#include "cpu/machine/isa.h"
#include "job/backend.h"

namespace ridge::cpu {

inline constexpr int kMostThreads = 1024;

struct Machine {
  Isa isa = Isa::baseline;
  Index l2 = 0;  ///< Bytes, or 0 if that is not known. No threshold depends on the other caches.
  int cores = 1;
  int domains = 1;          ///< Sets of cores that share a last cache.
  int nodes = 1;            ///< Sets of domains that share a memory.
  bool hides_dots = false;  ///< Whether to do without `has_byte_dots`.
};

/// `machine` with the changes in a text such as "isa=avx2, l2=512k, cores=64, domains=8, nodes=2".
/// Nothing if it makes no sense.
RIDGE_API std::optional<Machine> described(Machine machine, std::string_view text);

struct CpuSet {
  cpu_set_t sets[8];  // The kernel refuses a mask shorter than its own.
};

/// Those of the main thread, of the calling thread and of OpenMP's places. Linux keeps no mask for
/// a process, and either thread may be pinned: OpenMP pins the main one as it loads.
CpuSet process_cpus();

bool in_openmp_region();

/// The CPUs that the process may use, by node and then by domain.
struct Topology {
  struct Core {
    std::uint16_t node = 0, domain = 0, cpu = 0;
    bool is_sibling = false;  ///< Whether an earlier CPU is a thread of the same core.
  };

  int count = 0;
  bool is_real = false;  ///< If not, it is a described machine's, and `cpu` means nothing.
  CpuSet allowed{};
  std::array<Core, kMostThreads> cores{};

  int domains() const { return cores[count - 1].domain + 1; }

  /// From the files under `root`, which is /sys/devices/system.
  void read(const char* root);
  void imitate(const Machine& machine);
};

/// With the changes in RIDGEBLAS_MACHINE, and without the cores, which take longer to find.
Machine this_processor();
/// Found at the first call, and again after `forget_topology`.
const Topology& this_topology();
void forget_topology();

RIDGE_API Machine this_machine();

/// The most threads for a default Context: on this thread, and on one with no limit of its own.
Choice<int> thread_count();
Choice<int> process_thread_count();
int thread_limit(const Backend& on);

}  // namespace ridge::cpu
