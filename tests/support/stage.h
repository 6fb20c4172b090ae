// Puts a problem's operands in guarded memory, and takes the outputs back.
#pragma once

#include "support/call.h"
#include "support/problem.h"

namespace ridge::test {

enum class Placement : std::uint8_t {
  front,        ///< Each operand starts just after an inaccessible page.
  back,         ///< Each ends just before one.
  one_element,  ///< Moved by one element from the front.
  one_part,     ///< Moved by one real number, which misaligns complex ones.
};

/// An operand's memory, with a margin on either side.
using Image = std::vector<std::byte>;
using Images = std::vector<Image>;

/// Everything that the routine must not read is poison: padding, margins, the gaps of a stride,
/// the other triangle, a unit diagonal, unread operands. So are a Hermitian diagonal's imaginary
/// parts, of which some are huge instead.
/// Inputs are read-only. All stages share their memory, so only the last one placed is valid.
class Stage {
 public:
  static constexpr Index kMargin = 256;

  explicit Stage(const Problem& problem);

  /// Writes the operands afresh, and returns the call that uses them.
  Call place(Placement placement);

  /// The outputs as they are now, and as they were placed. The images of inputs are empty.
  Images outputs() const;
  Images initial_outputs() const;

  Images run(const Context& context, Placement placement) {
    invoke(context, place(placement));
    return outputs();
  }

 private:
  // The part of an image that is in memory: the margin against a guard is not.
  struct Window {
    std::byte* address;
    Index offset;
    Index bytes;
  };

  bool is_input(std::size_t i) const { return case_.routine->parameters[i].access == Access::read; }

  Case case_;
  Images images_;
  std::vector<Window> windows_;
};

}  // namespace ridge::test
