// All that matmul does to a sum on its way to D.
#pragma once

#include "cpu/mixed/widen.h"

namespace ridge::cpu {

/// For one member, on one thread.
class Epilogue {
 public:
  /// How many floats the bias gradient of a block needs.
  static Index totals_for(const mixed::Matmul& p, Index rows, Index cols) {
    if (!p.bias_gradient.is_present) return 0;
    return p.sums_columns ? cols * kPerLine<float> : round_up(rows, kPerLine<float>);
  }

  Epilogue(const mixed::Matmul& member, const mixed::Factors& factors, float* totals)
      : p_(member), factors_(factors), totals_(totals) {}

  /// Whether the sums may be kept in D itself.
  bool has_room_in_d() const;

  /// `line` is the columns of a bias gradient that is a row, and otherwise the rows. Between these
  /// two, `finish` must come to each of those lines in order, so that its sum has fixed bits.
  void open_totals(Range line);
  void close_totals();

  /// Overwrites `sums`, which is not read if k is 0. `rows` starts at a multiple of the vector
  /// length.
  void finish(float* sums, Index step, Range rows, Range cols);

  /// The bits of the largest |Y| so far, if that was asked for.
  std::uint32_t largest() const { return largest_; }

 private:
  bool changes_sums() const;
  void add_up(const mixed::Curve& curve, float* sums, Index step, Range rows, Range cols, float* to,
              Index to_step) const;
  void differentiate(float* z, Index step, Range rows, Range cols) const;

  const mixed::Matmul& p_;
  mixed::Factors factors_;
  float* totals_;
  Range line_{};
  std::uint32_t largest_ = 0;
};

}  // namespace ridge::cpu
