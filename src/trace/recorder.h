// This process's side of the record.
#pragma once

#include <ridge/types.h>

#include "trace/record.h"

namespace ridge::profile {

/// One call, as the column-major BLAS call that does the same.
struct Work {
  Name name{};
  std::array<Index, 4> sizes{};
  int size_count = 0;
  bool is_double = false;
  double flops = 0, bytes_read = 0, bytes_updated = 0;
};

/// Notes that the library was called, and returns whether calls are to be timed.
bool note_call();

void add_to_record(const Work& work, std::uint64_t nanoseconds);

}  // namespace ridge::profile
