#include "cpu/affinity.h"

#include <unistd.h>

#include <initializer_list>

// Null unless the program has an OpenMP runtime.
extern "C" {
__attribute__((weak, visibility("default"))) int omp_get_num_places();
__attribute__((weak, visibility("default"))) int omp_get_place_num_procs(int place);
__attribute__((weak, visibility("default"))) void omp_get_place_proc_ids(int place, int* ids);
}

namespace ridge::cpu {

CpuSet process_cpus() {
  CpuSet all{};
  for (const pid_t thread : {getpid(), 0}) {
    CpuSet own{};
    sched_getaffinity(thread, sizeof own, own.sets);
    CPU_OR_S(sizeof all, all.sets, all.sets, own.sets);
  }
  constexpr int kLargestPlace = 512;
  int ids[kLargestPlace];
  for (int place = 0; omp_get_num_places != nullptr && place < omp_get_num_places(); ++place) {
    const int count = omp_get_place_num_procs(place);
    if (count > kLargestPlace) continue;
    omp_get_place_proc_ids(place, ids);
    for (int i = 0; i < count; ++i) CPU_SET_S(ids[i], sizeof all, all.sets);
  }
  return all;
}

}  // namespace ridge::cpu
