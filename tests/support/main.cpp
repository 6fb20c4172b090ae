// Runs the suite on the instruction set that RIDGEBLAS_ISA names. More variables steer it:
//   RIDGEBLAS_TEST_DEVICE   is cpu, emulated, cuda or modelled; a device needs a filter;
//   RIDGEBLAS_TEST_THIN=10  runs a fixed tenth of each sweep, for emulators and sanitizers;
//   RIDGEBLAS_TEST_SEED=2   draws other data, and other flags where a sweep picks them at random.
#include <gtest/gtest.h>
#include <malloc.h>

#include <csignal>
#include <cstdio>

#include "support/call.h"
#include "support/device.h"

namespace {

constexpr int kSkipped = 77;  // As CMakeLists.txt tells CTest.

struct sigaction previous_action;

// A stray access crashes by design, so say which case it was. The access then faults again, into
// the sanitizer's handler or the default one.
void report_crash(int signal) {
  if (const ridge::test::Case* call = ridge::test::current_call()) {
    std::fprintf(stderr, "Crashed in %s\n", describe(*call).c_str());
  }
  sigaction(signal, &previous_action, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // A call takes no more threads than there are cores, and this crosses every kind of border.
  setenv("RIDGEBLAS_MACHINE", "cores=8, domains=4, nodes=2", 0);
  const std::string isa = ridge::info().isa;
  if (const char* wanted = std::getenv("RIDGEBLAS_ISA"); wanted != nullptr && isa != wanted) {
    std::printf("Skipped: %s was asked for, but the library runs %s here.\n", wanted, isa.c_str());
    return kSkipped;
  }
  std::printf("Instruction set: %s\n", isa.c_str());
  try {
    ridge::test::context();
  } catch (const ridge::Error& error) {
    std::printf("Skipped: %s\n", error.what());
    return std::string_view(std::getenv("RIDGEBLAS_TEST_DEVICE")) == "cuda" ? kSkipped : 1;
  }

#ifdef __GLIBC__
  // Otherwise each large case maps and faults in its memory anew.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
  struct sigaction action {};
  action.sa_handler = report_crash;
  sigaction(SIGSEGV, &action, &previous_action);
  return RUN_ALL_TESTS();
}
