// Checks the type-erased arguments of matmul and convert, and restates them as grids.
#pragma once

#include <ridge/matmul.h>

#include <array>
#include <string>

#include "job/grid.h"
#include "ops/check.h"

namespace ridge::ops {

using detail::Encoding;

/// A set of encodings, one bit for each.
using Encodings = std::uint32_t;

template <class... Members>
constexpr Encodings any_of(Members... members) {
  return (... | (1U << static_cast<int>(members)));
}

inline constexpr auto kFloatAndHalves =
    any_of(Encoding::wide, Encoding::bfloat16, Encoding::float16);
inline constexpr auto kDownToBytes = kFloatAndHalves | any_of(Encoding::e4m3, Encoding::e5m2);

/// As users spell the type.
const char* type_name(detail::Encoding encoding);

/// One array that an operation was given: a matrix's elements, or its scales.
struct Array {
  const char* name;
  const detail::Erased& given;

  bool is_present() const { return given.kind != detail::Erased::Count::absent; }
  bool is_batch() const { return given.kind > detail::Erased::Count::single; }
  Index rows() const { return given.form.transposed ? given.form.cols : given.form.rows; }
  Index cols() const { return given.form.transposed ? given.form.rows : given.form.cols; }
  bool has_shape(Index m, Index n) const { return rows() == m && cols() == n; }
  bool is_empty() const { return !is_present() || given.count == 0 || rows() == 0 || cols() == 0; }
  /// Of an array that has been checked.
  mixed::Grid grid() const;
};

/// The arrays of one matrix.
struct Arrays {
  const detail::Valued& given;
  Array elements;
  Array scales;
  Array zero_points;

  std::array<Array, 3> all() const { return {elements, scales, zero_points}; }
};
#define RIDGE_ARRAYS(name, matrix)                                            \
  ops::Arrays {                                                               \
    matrix, {name, (matrix).elements}, {name "'s scales", (matrix).scales}, { \
      name "'s zero points", (matrix).zero_points                             \
    }                                                                         \
  }

/// Every check passes an array that is absent, but for `present`.
class MixedCheck : public Check {
 public:
  /// `leader` is the array whose count all batches must have.
  MixedCheck(const Context& ctx, const char* operation, const Array& leader);

  [[noreturn]] void refuse(const char* name, const std::string& complaint) const;
  void present(const Array& a) const;
  /// Its type, sizes, steps and count.
  void alone(const Array& a, Encodings allowed) const;
  void shape(const Array& a, Index rows, Index cols) const;
  /// That it is 1 x cols, which it returns true for, or rows x 1.
  bool is_row(const Array& a, Index rows, Index cols) const;
  void unscaled(const char* name, const detail::Valued& matrix) const;
  /// Checks the MX scales of elements that have passed `alone`. Blocks run `down` or across.
  mixed::Scaled scaled(const Arrays& matrix, bool down) const;
  /// All about weights for integer arithmetic: quantized ones, or integers without scales.
  mixed::Scaled quantized(const Arrays& matrix) const;
  /// All about matmul's B, or else its A.
  mixed::Scaled factor(const Arrays& matrix, bool is_b) const;

  /// That memory exists for it.
  void input(const Array& a) const;
  /// The same, and that each member has its own.
  void output(const Array& a) const;
  /// It sees the likely overlaps of strided batches, and none of batches by pointers.
  void apart(const Array& output, const Array& other, bool may_be_the_same = false) const;

 private:
  /// From member `first` on.
  void members_apart(const Array& output, Index first, const Argument& other) const;

  const char* operation_;
  Array leader_;
  const job::Backend& backend_;
  bool trusts_;  // A BLAS front has made its own checks, and may not throw.
};

}  // namespace ridge::ops
