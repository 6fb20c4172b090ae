// matmul's small products of plain floats, which are a batch of gemm's, and have the same bits.
#pragma once

#include <optional>

#include "cpu/level3/matmul_plan.h"
#include "cpu/mixed/widen.h"

namespace ridge::cpu {

/// If the tiles can read the operands where they lie, and leave nothing for the epilogue to do.
inline std::optional<batched::Products<float>> as_members(const mixed::Matmul& p,
                                                          const mixed::Factors& factors, Isa isa) {
  const auto is_plain = [](const mixed::Scaled& x) {
    return is_plain_float(x.elements) && !x.scales.is_present;
  };
  const auto where = [](const mixed::Grid& x) {
    return std::tuple(x.data, x.by_pointers, x.origin, x.row_step, x.col_step, x.batch_step);
  };
  const bool is_small = p.k > 0 && std::max({p.m, p.n, p.k}) <= kTiny;
  if (!is_small || !is_plain(p.a) || !is_plain(p.b) || !is_plain_float(p.d) ||
      p.a.elements.row_step != 1 || p.d.row_step != 1 || route_for(p, isa) != Route::mixed_tiles) {
    return std::nullopt;
  }
  const bool adds_another = p.c.is_present && (!is_plain_float(p.c) || where(p.c) != where(p.d));
  if (adds_another || factors.d != 1 || p.activation.kind != Activation::none ||
      p.bias.is_present || p.pre_activation.is_present || p.gradient_at.is_present ||
      p.bias_gradient.is_present || p.amax != nullptr) {
    return std::nullopt;
  }
  const auto members = []<class T>(const mixed::Grid& x, T* data, Index rows, Index cols) {
    return batched::Members<T>{{data, rows, cols, x.row_step, x.col_step},
                               x.by_pointers ? static_cast<T* const*>(x.data) : nullptr,
                               x.batch_step,
                               x.origin};
  };
  const mixed::Grid &a = p.a.elements, &b = p.b.elements;
  return batched::Products<float>{.count = p.count,
                                  .a = members(a, static_cast<const float*>(a.data), p.m, p.k),
                                  .b = members(b, static_cast<const float*>(b.data), p.k, p.n),
                                  .c = members(p.d, static_cast<float*>(p.d.data), p.m, p.n),
                                  .alpha = factors.product,
                                  .beta = factors.c};
}

}  // namespace ridge::cpu
