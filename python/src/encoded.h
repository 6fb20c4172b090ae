// Operands of matmul that are not arrays.
#pragma once

#include <ridge/matmul.h>

namespace ridge::python {

/// The base of Python's Quantized and Prepacked, which own the memory.
struct Encoded {
  MatrixOut view;
  Index rows = 0;
  Index cols = 0;
};

}  // namespace ridge::python
