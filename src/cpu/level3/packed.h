// matmul on weights that are prepacked or are integers, in level 3's driver.
#pragma once

#include "cpu/level3/matmul_plan.h"
#include "cpu/mixed/epilogue.h"

namespace ridge::cpu {

/// For one member, on one thread.
class PackedProduct {
 public:
  PackedProduct(const mixed::Matmul& p, const PackedBlocking& plan);
  /// The blocks that fit in a Workspace that is short.
  static PackedBlocking least_blocking(const mixed::Matmul& p);

  /// How much memory `multiply` needs.
  Index floats() const { return floats_; }
  /// For at most the plan's rows and columns.
  void multiply(Cell at, float* memory, Epilogue& epilogue) const;

 private:
  Index x_bytes(Index depth, Index cols) const;
  void pack_x(Range terms, Range cols, float* memory) const;
  void multiply_tiles(PackedTile tile, Index cols, Index first, Index all) const;

  const mixed::Matmul& p_;
  PackedBlocking plan_;
  const IntegerKernels::Set* integers_ = nullptr;
  mixed::Records records_;
  bool reads_x_in_place_;
  bool keeps_sums_;
  Index sum_step_;
  // Where these start, in floats. X is first.
  Index widened_start_, weights_start_, sums_start_, floats_;
};

}  // namespace ridge::cpu
