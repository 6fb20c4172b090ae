// Ways to watch and to starve a process that has loaded the library.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "calls.h"

namespace ridge::abi_test {

// Runs `body` in a child, and fails the test if the child fails or does not end by itself. The test
// program never loads the library, so each child meets it for the first time.
void in_child(const std::function<void()>& body);

// The text after "field:" in /proc/self/status, or in the status of another of our threads.
std::string status(const std::string& field, const std::string& directory = "/proc/self");
int thread_count();
// VmSize or VmPeak.
Index mapped_bytes(const std::string& field);
// The /proc directories of the threads other than the caller.
std::vector<std::string> other_threads();

// From now on pthread_create succeeds only `count` more times.
void allow_threads(int count);
int threads_refused();

// While this lives, the heap is used up and only `headroom` more bytes can be mapped.
class MemoryShortage {
 public:
  explicit MemoryShortage(Index headroom);
  MemoryShortage(const MemoryShortage&) = delete;
  MemoryShortage& operator=(const MemoryShortage&) = delete;
  ~MemoryShortage();

 private:
  void* hoard_ = nullptr;
};

}  // namespace ridge::abi_test
