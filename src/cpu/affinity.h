// Which CPUs threads may run on, and what the program's OpenMP runtime has done with them.
#pragma once

#include <sched.h>

namespace ridge::cpu {

struct CpuSet {
  cpu_set_t sets[8];  // The kernel refuses a mask shorter than its own.
};

/// Those of the main thread, of the calling thread and of OpenMP's places. Linux keeps no mask for
/// a process, and either thread may be pinned: OpenMP pins the main one as it loads.
CpuSet process_cpus();

bool in_openmp_region();

}  // namespace ridge::cpu
