// A case made ready to run: its operands mapped and filled, and its arguments in order.
#pragma once

#include <array>
#include <deque>
#include <map>

#include "calls.h"
#include "library.h"
#include "operand.h"

namespace ridge::abi_test {

using Digest = std::uint64_t;

class Invocation {
 public:
  explicit Invocation(const Case& c);

  struct Argument {
    std::string word;   // From the table; "order" also stands for CBLAS's layout.
    Index integer = 0;  // A size, or an option's letter.
    void* address = nullptr;
    alignas(16) std::array<std::byte, 32> storage{};
  };
  // Tests may alter the integers before bind.
  std::deque<Argument>& arguments() { return arguments_; }
  void forbid_writes();

  Invocation& bind(const Library& library);
  // Makes the call and does nothing else: no allocation, and little stack.
  Invocation& run();
  // Computes instead what the call should: by the reference BLAS, or an extension by definition.
  Invocation& run_reference();
  // A hash of the result and the outputs. Destroys the outputs.
  Digest take_digest();

 private:
  Index size(char letter) const;
  Layout layout_of(const std::string& word) const;
  void add_operand(const std::string& word);
  void fill(Operand& operand, char kind);
  bool run_extension();

  Case case_;
  char type_;
  bool by_rows_;
  std::map<std::string, char> options_ = {{"opa", 'N'}};
  std::deque<Argument> arguments_;
  std::deque<Operand> operands_;
  std::vector<Operand*> outputs_;
  std::uint64_t random_ = 1;

  void* function_ = nullptr;
  bool is_ilp64_ = false;
  std::array<std::uintptr_t, 16> words_{};
  std::array<double, 2> reals_{};
  alignas(16) std::array<std::byte, 16> stored_result_{};
  Number result_;
};

inline Digest digest(const Case& c, const Library& library) {
  return Invocation(c).bind(library).run().take_digest();
}
inline Digest right_digest(const Case& c) { return Invocation(c).run_reference().take_digest(); }

}  // namespace ridge::abi_test
