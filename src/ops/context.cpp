#include <ridge/context.h>

#include "cpu/isa.h"
#include "cpu/thread_count.h"

namespace ridge {

Context Context::cpu(int threads) {
  if (threads < 1 || threads > cpu::kMostThreads) {
    throw Error("Context::cpu: threads is " + std::to_string(threads) + "; expected 1 to 1024");
  }
  Context context;
  context.state_ = std::make_shared<detail::ContextState>(detail::ContextState{threads});
  return context;
}

Info info() {
  const auto isa = cpu::chosen_isa();
  const auto threads = cpu::thread_count();
  return {RIDGE_VERSION, cpu::name_of(isa.value), isa.reason, threads.value, threads.reason};
}

}  // namespace ridge
