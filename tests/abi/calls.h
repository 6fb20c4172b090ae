// The table of routines that every sweep shares. A case names one call; see Invocation to make it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ridge::abi_test {

using Index = std::int64_t;

enum class Interface { fortran, col_major, row_major };
enum class Result { none, element, real, wide, index };

struct Routine {
  std::string name;    // Without the interface's prefix or suffix.
  std::string family;  // The name's pattern in the table.
  char type;           // s, d, c or z.
  int level;
  Result result;
  std::vector<std::string> arguments;  // The words are explained beside the table.
};

struct Shape {
  Index m, n, k;
  Index increment = 1;
  Index padding = 0;  // What a leading dimension has beyond the least that is allowed.
};

enum class Placement {
  before_guard,  // Each operand ends at an unmapped page.
  after_guard,   // Each starts at one.
  misaligned,    // Operands and scalars are aligned only as their real type.
  spread,        // Increments and leading dimensions are so large that offsets pass 2^32.
};

enum class Values {
  exact,  // Small integers: every order of summation gives the same result.
  inexact,
  subnormal,
};

struct Case {
  const Routine* routine;
  Interface interface;
  std::string options;  // One letter for each option among the arguments.
  Shape shape;
  Placement placement = Placement::before_guard;
  Values values = Values::exact;

  std::string symbol() const;
  std::string description() const;
};

bool is_option(const std::string& argument);

// Every routine with every combination of options.
std::vector<Case> every_case(Interface interface, const Shape& shape);

// Every routine twice, at sizes that need threads and working memory: once square and contiguous,
// once thin and strided. The options rotate from one routine to the next.
std::vector<Case> large_cases();

}  // namespace ridge::abi_test
