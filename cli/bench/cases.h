// One call to be checked and timed: what the user typed, and the operands that follow from it.
#pragma once

#include <ridge/types.h>

#include <array>
#include <string>
#include <vector>

#include "job/routines.h"

namespace ridge::cli {

using Number = std::complex<double>;

enum class Storage : std::uint8_t { absent, vector, full, packed, band, returned };

// All but `transposed` and `conjugated` describe the operand as it is stored, by columns.
struct Operand {
  Storage storage = Storage::absent;
  int part_bytes = 4;  // 2 for bf16.
  int parts = 1;       // 2 if complex.
  Index rows = 0, cols = 0;
  Index below = 0, above = 0;  // Stored diagonals.
  Index stride = 1;            // Leading dimension or increment.
  bool upper = false, half = false, mirrored = false, hermitian = false;
  bool triangular = false, unit = false;
  bool transposed = false, conjugated = false;
  bool read = false, written = false;
  Index start = 0;   // In bytes, within the memory that all libraries share.
  Index extent = 0;  // In elements, gaps included.
  Index stored = 0;  // Likewise, without them.

  Index element_bytes() const { return Index{part_bytes} * parts; }
};

struct Case {
  const job::Signature* routine = nullptr;
  std::string name, flags, text;
  std::vector<Index> sizes;
  Number alpha, beta;
  std::array<Operand, 3> operands;
  bool is_double = false;
  double flops = 0;
  double bytes = 0;   // Read plus written, each element once.
  Index scratch = 0;  // Where memcpy may write.
  Index end = 0;      // The memory that one set of operands needs, or 0 if there is no second.

  // Calls take turns on two sets of operands, so that none gains by remembering the one before.
  static constexpr int kSets = 2;
  char* set(char* memory, Index call) const { return memory + call % kSets * set_bytes(); }
  Index set_bytes() const { return end == 0 ? 0 : (end / 4096 + 1) * 4096 + 320; }

  bool is_add() const { return name == "add"; }
};

// Throws std::invalid_argument, with a message for the user, at the first thing it cannot use.
// One that `will_run` must fit in memory.
std::vector<Case> parse_cases(const std::string& text, bool will_run = true);

std::vector<std::string> split(std::string_view text, std::string_view separators = " ");

}  // namespace ridge::cli
