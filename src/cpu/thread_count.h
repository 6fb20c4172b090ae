// How many threads a call may use.
#pragma once

#include <ridge/context.h>

#include "cpu/settings.h"

namespace ridge::cuda {
class Queue;
}

struct ridge::detail::ContextState {
  int threads;
  std::shared_ptr<cuda::Queue> queue;  ///< Null for the CPU.
};

namespace ridge::cpu {

inline constexpr int kMostThreads = 1024;

/// The limit for a default Context on the calling thread.
Choice<int> thread_count();

inline int thread_limit(const Context& ctx) {
  const detail::ContextState* state = detail::ContextAccess::state(ctx);
  return state != nullptr ? state->threads : thread_count().value;
}

}  // namespace ridge::cpu
