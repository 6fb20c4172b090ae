// A gate is an address that stands in for another library's routine. The first call through it
// decides where it leads, and every later one costs a jump.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include "fronts/blas/errors.h"
#include "fronts/loader/convention.h"

namespace ridge::loader {

struct Gate {
  std::atomic<void*> destination;
  void* watcher;  ///< If the destination is `through_watcher`'s, what that leads to,
  void* target;   ///< and what the watcher calls.
  void* original;
  Name symbol;
  std::array<char, 23> routine;  ///< The symbol's main part.
  std::atomic<bool> is_open;
  /// The error handlers that its callers see, in the order of `abi::kHandlers`.
  std::array<void*, abi::kHandlers.size()> handlers;
};

/// Calls of dlopen in progress: in all threads, and in this one.
inline constinit std::atomic<int> openings = 0;
inline constinit thread_local int own_openings __attribute__((tls_model("initial-exec"))) = 0;

/// Where a gate is to lead. takeover.cpp defines it.
void* choose_destination(Gate& gate);

/// The address to call in place of `original`, or null if all gates are in use. Not for two threads
/// at once.
void* open_gate(void* original, const char* symbol, const decltype(Gate::handlers)& handlers);

bool is_gate(const void* address);
std::span<const Gate> all_gates();

/// A destination that goes on to `watcher`, with the gate's address as the eighth floating-point
/// argument.
void* through_watcher(Gate& gate, void* watcher);

}  // namespace ridge::loader
