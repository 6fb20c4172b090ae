// Which CPUs threads may run on, and what the program's OpenMP runtime has done with them.
#include "cpu/machine/machine.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <initializer_list>

// Null unless the program has an OpenMP runtime.
extern "C" {
__attribute__((weak, visibility("default"))) int omp_in_parallel();
__attribute__((weak, visibility("default"))) int omp_get_num_places();
__attribute__((weak, visibility("default"))) int omp_get_place_num_procs(int place);
__attribute__((weak, visibility("default"))) void omp_get_place_proc_ids(int place, int* ids);
// Only in LLVM's and Intel's.
__attribute__((weak, visibility("default"))) int llvm_omp_threads(void* location) __asm__(
    "__kmpc_global_num_threads");
}

namespace ridge::cpu {
namespace {

// A program may link GNU's runtime as well, and that may be the one that answers omp_ calls.
bool llvm_answers() {
  static constinit std::atomic<int> answers = -1;
  if (answers.load(std::memory_order_relaxed) < 0) {
    Dl_info own{};
    Dl_info standard{};
    dladdr(reinterpret_cast<void*>(llvm_omp_threads), &own);
    dladdr(reinterpret_cast<void*>(omp_in_parallel), &standard);
    answers = own.dli_fbase == standard.dli_fbase;
  }
  return answers.load(std::memory_order_relaxed) != 0;
}

// Any other question would start those two runtimes, which may pin the caller, and which hang if
// they then get no memory. Until they start they have no region and have pinned nothing.
bool openmp_is_unstarted() {
  return llvm_omp_threads != nullptr && llvm_omp_threads(nullptr) == 0 && llvm_answers();
}

}  // namespace

bool in_openmp_region() {
  return omp_in_parallel != nullptr && !openmp_is_unstarted() && omp_in_parallel() != 0;
}

CpuSet process_cpus() {
  CpuSet all{};
  for (const pid_t thread : {getpid(), 0}) {
    CpuSet own{};
    sched_getaffinity(thread, sizeof own, own.sets);
    CPU_OR_S(sizeof all, all.sets, all.sets, own.sets);
  }
  if (omp_get_num_places == nullptr || openmp_is_unstarted()) return all;
  constexpr int kLargestPlace = 512;
  int ids[kLargestPlace];
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const int count = omp_get_place_num_procs(place);
    if (count > kLargestPlace) continue;
    omp_get_place_proc_ids(place, ids);
    for (int i = 0; i < count; ++i) CPU_SET_S(ids[i], sizeof all, all.sets);
  }
  return all;
}

}  // namespace ridge::cpu
