// One call of a case on a GPU, by ridgeblas or by cuBLAS. Both use the default stream.
#pragma once

#include <ridge/context.h>

#include <functional>
#include <variant>

#include "bench/cases.h"
#include "bench/peers.h"

namespace ridge::cli {

// Takes the device's memory in which the case's operands lie, and does not wait. What a function
// returns is stored there as the operand C, in its own type: an index has 32 bits, and is counted
// from 1 by cuBLAS and from 0 by ridgeblas.
using GpuCall = std::function<void(char* memory)>;

// These throw std::runtime_error if the library lacks the routine.
GpuCall our_call(const Case& c, const Context& context);

// An address, in bytes from the memory that a GpuCall is given.
struct Offset {
  Index bytes;
};

class Cublas {
 public:
  // Loads `file`, or else the installed cuBLAS. If that fails, library() has a problem.
  Cublas(const std::string& file, bool allows_atomics);
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas();

  const Library& library() const { return library_; }
  GpuCall call(const Case& c) const;
  // Any routine, with the arguments after its handle. A float or a double is passed by address.
  using Argument = std::variant<Index, Offset, float, double>;
  GpuCall call(const std::string& name, const std::vector<Argument>& arguments) const;

 private:
  void* find(const std::string& name) const;

  Library library_;
  void* symbols_ = nullptr;
  void* handle_ = nullptr;
};

}  // namespace ridge::cli
