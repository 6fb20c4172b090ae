// Between floats in cache and operands of any type and layout.
#pragma once

#include "cpu/mixed/kernels.h"

namespace ridge::cpu {

/// Whether a member is a matrix of floats, which the level-3 kernels can take as it is.
inline bool is_plain_float(const mixed::Grid& grid) {
  return grid.encoding == mixed::Encoding::wide && grid.storage == mixed::Storage::full &&
         reinterpret_cast<std::uintptr_t>(grid.data) % alignof(float) == 0;
}

inline float* float_at(const mixed::Grid& grid, Index i, Index j) {
  return static_cast<float*>(grid.data) + grid.place(i, j);
}

/// Columns `step` apart, as one panel.
inline Panels<float> plain_columns(float* data, Index step) { return {data, step, step, step}; }

/// Copies a block of a member to panels of floats.
void widen(const mixed::Scaled& from, Range rows, Range cols, const Panels<float>& to);

/// Copies a block's codes as they are, to the same place in a grid of the same width of code.
void copy_codes(const mixed::Grid& from, const mixed::Grid& to, Range rows, Range cols);

/// Rounds columns of floats, times `factor`, to a block of a member.
void narrow(const float* from, Index step, float factor, bool saturate, const mixed::Grid& to,
            Range rows, Range cols);

}  // namespace ridge::cpu
