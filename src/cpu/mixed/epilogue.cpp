// Each option is a short loop over a block that stays in cache, so that types and options
// combine at run time and not in compiled code. Scaling, bias and activation share one loop, which
// writes a D of floats itself.
#include "cpu/mixed/epilogue.h"

#include <numeric>

namespace ridge::cpu {
namespace {

using mixed::Grid;

constexpr Index kLongestRun = 1024;

// Adding these zeros changes nothing, not even the sign of a zero.
constexpr auto kNothing = [] {
  std::array<float, kPerLine<float>> zeros{};
  zeros.fill(-0.0F);
  return zeros;
}();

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

// to = curve(Z).
void Epilogue::add_up(const mixed::Curve& curve, float* sums, Index step, Range rows, Range cols,
                      float* to, Index to_step) const {
  const auto activate = kernels<CurveKernels>().activate;
  const Index n = rows.size();
  alignas(kLineBytes) float bias_room[kLongestRun];
  alignas(kLineBytes) float room[kLongestRun];
  const bool is_column = p_.bias.is_present && p_.bias.row_step != 0;
  std::fill_n(bias_room, kPerLine<float>, kNothing[0]);
  const float* bias = is_column ? floats_of(p_.bias, rows, 0, bias_room) : bias_room;
  for (Index j = cols.begin; j < cols.end; ++j, sums += step, to += to_step) {
    if (p_.bias.is_present && !is_column) {
      std::fill_n(bias_room, kPerLine<float>, p_.bias.value(0, j));
    }
    if (factors_.c == 0) {
      if (p_.k == 0) std::fill_n(sums, n, 0.0F);
      activate(curve, factors_.product, sums, bias, is_column, to, n);
    } else if (p_.k == 0) {
      activate(curve, factors_.c, floats_of(p_.c, rows, j, room), bias, is_column, to, n);
    } else {
      activate({}, factors_.c, floats_of(p_.c, rows, j, room), bias, is_column, room, n);
      activate(curve, factors_.product, sums, room, 1, to, n);
    }
  }
}

void Epilogue::finish(float* sums, Index step, Range rows, Range cols) {
  if (p_.d.encoding == mixed::Encoding::int32) {
    if (p_.k == 0) std::fill_n(sums, step * cols.size(), 0.0F);
    const Grid exact{sums, -rows.begin - cols.begin * step, 1, step, 0, p_.d.encoding};
    return copy_codes(exact, p_.d, rows, cols);
  }
  for (; rows.size() > kLongestRun; rows.begin += kLongestRun, sums += kLongestRun) {
    finish(sums, step, {rows.begin, rows.begin + kLongestRun}, cols);
  }
  const auto& curves = kernels<CurveKernels>();
  const Index n = rows.size();
  const bool writes_d =
      is_plain_float(p_.d) && p_.d.row_step == 1 && factors_.d == 1 && !p_.gradient_at.is_present;
  float* const y = writes_d ? float_at(p_.d, rows.begin, cols.begin) : sums;
  const Index y_step = writes_d ? p_.d.col_step : step;

  if (p_.pre_activation.is_present) {
    add_up({}, sums, step, rows, cols, sums, step);
    narrow(sums, step, factors_.z, p_.saturate, p_.pre_activation, rows, cols);
    for (Index j = 0; j < cols.size(); ++j) {
      curves.activate(p_.activation, 1, sums + j * step, kNothing.data(), 0, y + j * y_step, n);
    }
  } else if (p_.gradient_at.is_present) {
    add_up({}, sums, step, rows, cols, sums, step);
    differentiate(sums, step, rows, cols);
  } else if (changes_sums() || y != sums) {
    add_up(p_.activation, sums, step, rows, cols, y, y_step);
  }

  for (Index j = 0; p_.amax != nullptr && j < cols.size(); ++j) {
    largest_ = std::max(largest_, kernels<RecodeKernels>().largest(y + j * y_step, n));
  }
  for (Index j = cols.begin; p_.bias_gradient.is_present && j < cols.end; ++j) {
    const Index at =
        p_.sums_columns ? (j - line_.begin) * kPerLine<float> : rows.begin - line_.begin;
    curves.accumulate(y + (j - cols.begin) * y_step, totals_ + at, n, p_.sums_columns);
  }
  if (!writes_d) narrow(y, step, factors_.d, p_.saturate, p_.d, rows, cols);
}

void Epilogue::differentiate(float* z, Index step, Range rows, Range cols) const {
  alignas(kLineBytes) float room[kLongestRun];
  for (Index j = cols.begin; j < cols.end; ++j, z += step) {
    kernels<CurveKernels>().differentiate(p_.activation, factors_.z,
                                          floats_of(p_.gradient_at, rows, j, room), z, rows.size());
  }
}

}  // namespace ridge::cpu
