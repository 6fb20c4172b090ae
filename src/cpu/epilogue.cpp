// Each option is a short loop over a run that stays in the L1 cache, so that types and options
// combine at run time and not in compiled code. Scaling, bias and activation share one loop, which
// writes a D of floats itself.
#include "cpu/epilogue.h"

#include <numeric>

namespace ridge::cpu {
namespace {

using mixed::Grid;

constexpr Index kLongestRun = 1024;

// Part of a column as floats: where it is, or else widened into `room`.
const float* floats_of(const Grid& grid, Range rows, Index j, float* room) {
  if (is_plain_float(grid) && grid.row_step == 1) return float_at(grid, rows.begin, j);
  kernels<RecodeKernels>().widen({grid, {}}, rows, {j, j + 1}, plain_columns(room, kLongestRun));
  return room;
}

}  // namespace

bool Epilogue::has_room_in_d() const {
  return is_plain_float(p_.d) && p_.d.row_step == 1 &&
         (factors_.c == 0 || p_.c.data != p_.d.data) && p_.gradient_at.data != p_.d.data;
}

void Epilogue::open_totals(Range line) {
  line_ = line;
  std::fill_n(totals_, totals_for(p_, line.size(), line.size()), 0.0F);
}

void Epilogue::close_totals() {
  if (!p_.bias_gradient.is_present) return;
  for (Index j = 0; p_.sums_columns && j < line_.size(); ++j) {
    const float* lanes = totals_ + j * kPerLine<float>;
    totals_[j] = std::accumulate(lanes, lanes + kPerLine<float>, 0.0F);
  }
  const Grid column = p_.sums_columns ? p_.bias_gradient.transposed() : p_.bias_gradient;
  kernels<RecodeKernels>().narrow(totals_, 1, false, column, line_, 0);
}

bool Epilogue::changes_sums() const {
  return p_.k == 0 || factors_.product != 1 || factors_.c != 0 || p_.bias.is_present ||
         p_.activation.kind != Activation::none;
}

void Epilogue::finish(float* sums, Index step, Range rows, Range cols) {
  const bool has_more = p_.pre_activation.is_present || p_.gradient_at.is_present ||
                        p_.bias_gradient.is_present || p_.amax != nullptr;
  if (!changes_sums() && !has_more && factors_.d == 1 && is_plain_float(p_.d) &&
      sums == float_at(p_.d, rows.begin, cols.begin))
    return;
  alignas(kLineBytes) float room[kLongestRun];
  const bool is_column = p_.bias.is_present && p_.bias.row_step != 0;
  // Adding this zero changes nothing, not even the sign of a zero.
  std::fill_n(room, kPerLine<float>, -0.0F);
  for (Index top = rows.begin; top < rows.end; top += kLongestRun) {
    const Range run{top, std::min(top + kLongestRun, rows.end)};
    const float* bias = is_column ? floats_of(p_.bias, run, 0, room) : room;
    float* y = sums + (top - rows.begin);
    for (Index j = cols.begin; j < cols.end; ++j, y += step) {
      if (p_.bias.is_present && !is_column) std::fill_n(room, kPerLine<float>, p_.bias.value(0, j));
      finish_run(y, bias, is_column, run, j);
    }
  }
}

void Epilogue::finish_run(float* y, const float* bias, Index bias_step, Range rows, Index j) {
  const auto& curves = kernels<CurveKernels>();
  const auto& codes = kernels<RecodeKernels>();
  constexpr mixed::Curve kIdentity;
  const Index n = rows.size();
  alignas(kLineBytes) float room[kLongestRun];

  // Z = fma(factor, x, addend).
  float factor = factors_.product;
  const float* x = y;
  const float* addend = bias;
  Index addend_step = bias_step;
  if (p_.k == 0 && factors_.c == 0) {
    std::fill_n(y, n, 0.0F);
  } else if (p_.k == 0) {
    factor = factors_.c;
    x = floats_of(p_.c, rows, j, y);
  } else if (factors_.c != 0) {
    curves.activate(kIdentity, factors_.c, floats_of(p_.c, rows, j, room), bias, bias_step, room,
                    n);
    addend = room;
    addend_step = 1;
  }
  if (p_.pre_activation.is_present || p_.gradient_at.is_present) {
    curves.activate(kIdentity, factor, x, addend, addend_step, y, n);
    x = y;
    factor = 1;
    std::fill_n(room, kPerLine<float>, -0.0F);
    addend = room;
    addend_step = 0;
  }
  if (p_.pre_activation.is_present) {
    codes.narrow(y, factors_.z, p_.saturate, p_.pre_activation, rows, j);
  }

  const bool writes_d =
      is_plain_float(p_.d) && p_.d.row_step == 1 && factors_.d == 1 && !p_.gradient_at.is_present;
  if (p_.gradient_at.is_present) {
    curves.differentiate(p_.activation, factors_.z, floats_of(p_.gradient_at, rows, j, room), y, n);
  } else {
    float* out = writes_d ? float_at(p_.d, rows.begin, j) : y;
    if (changes_sums() || out != x)
      curves.activate(p_.activation, factor, x, addend, addend_step, out, n);
    y = out;
  }

  if (p_.amax != nullptr) largest_ = std::max(largest_, codes.largest(y, n));
  if (p_.bias_gradient.is_present) {
    const Index at =
        p_.sums_columns ? (j - line_.begin) * kPerLine<float> : rows.begin - line_.begin;
    curves.accumulate(y, totals_ + at, n, p_.sums_columns);
  }
  if (!writes_d) codes.narrow(y, factors_.d, p_.saturate, p_.d, rows, j);
}

}  // namespace ridge::cpu
