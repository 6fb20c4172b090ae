// Chooses the scale and the zero point of a group of weights, one group to a lane. Nothing is
// fused.
#include "cpu/mixed/weights.h"
#include "cpu/simd/codes.h"

RIDGE_BEGIN_KERNELS

using Group = FitKernels::Group;

RIDGE_INLINE Floats rounded_within(Floats t, Floats low, Floats high) {
  return __builtin_convertvector(nearest_integers(lesser(greater(t, low), high)), Floats);
}

// Zero where the divisor is so small that the quotient might overflow.
RIDGE_INLINE Floats quotient(Floats dividend, Floats divisor) {
  const auto is_small = absolute(divisor) < 0x1p-126F;
  return (is_small ? Floats{} : dividend) / (is_small ? splat<Floats>(1) : divisor);
}

void fit_lanes(Group& group, Index first) {
  const int bits = mixed::bits_in(group.code);
  const auto levels = static_cast<float>((1 << bits) - 1);
  const auto lowest = splat<Floats>(mixed::is_unsigned(group.code) ? 0 : -(levels + 1) / 2);
  const Floats highest = lowest + levels, one = splat<Floats>(1);
  const auto for_each = [&](const auto& visit) RIDGE_LAMBDA {
    for (Index p = 0; p < group.depth; ++p) visit(group.values + p * Group::kRows + first);
  };

  Ints sizes{};
  for_each([&](float* x) RIDGE_LAMBDA { sizes = larger(sizes, as<Ints>(absolute(load(x)))); });
  const Ints is_finite = sizes < 0x7F800000;
  // The search sees the values in units of the largest, so that no sum leaves the range.
  const Floats unit = is_finite ? as<Floats>(sizes) : Floats{}, per_unit = quotient(one, unit);
  Floats least{}, most{};
  for_each([&](float* x) RIDGE_LAMBDA {
    store(x, is_finite ? load(x) : Floats{});
    least = lesser(load(x) * per_unit, least);
    most = greater(load(x) * per_unit, most);
  });

  // Without a zero point, a scale of the other sign gives the extreme value the spare code, -8.
  const bool searches = bits == 4;
  const Floats range = group.has_zero_points ? most - least
                       : searches            ? (most > -least ? -most : -least)
                                             : one;
  const float steps = group.has_zero_points ? levels : searches ? 8 : 127;
  const auto zero_point_for = [&](Floats inverse) RIDGE_LAMBDA {
    return group.has_zero_points ? rounded_within(lowest - least * inverse, lowest, highest)
                                 : Floats{};
  };
  Floats scale = range / steps, zero_point = zero_point_for(quotient(one, scale)), best{};
  // Each trial stretches the range over a little more or less than the codes, rounds, and takes the
  // scale that fits those codes with the least squared error. Each counts as its value's size:
  // without that, large weights are clipped, and a language model does worse than with no search at
  // all.
  for (int trial = -8; searches && trial <= 8; ++trial) {
    const Floats inverse = quotient(splat<Floats>(steps + static_cast<float>(trial) / 8), range);
    const Floats zero = zero_point_for(inverse);
    Floats products{}, squares{};
    for_each([&](float* x) RIDGE_LAMBDA {
      const Floats value = load(x) * per_unit;
      const Floats code = rounded_within(value * inverse, lowest - zero, highest - zero);
      const Floats weighted = absolute(value) * code;
      products += weighted * value;
      squares += weighted * code;
    });
    const Floats fitted = quotient(products, squares), gain = fitted * products;
    scale = gain > best ? fitted : scale;
    zero_point = gain > best ? zero : zero_point;
    best = greater(gain, best);
  }

  scale *= unit;
  for (int i = 0; i < kWide; ++i)
    scale[i] = mixed::value_of(group.scale, mixed::code_of(group.scale, scale[i], false));
  const Floats inverse = quotient(one, scale);
  for_each([&](float* x) RIDGE_LAMBDA {
    store(x, rounded_within(load(x) * inverse, lowest - zero_point, highest - zero_point) +
                 zero_point);
  });
  store(group.scales + first,
        is_finite ? scale : splat<Floats>(std::numeric_limits<float>::quiet_NaN()));
  store(group.zero_points + first, zero_point);
}

void fit(Group& group) {
  for (Index first = 0; first < Group::kRows; first += kWide) fit_lanes(group, first);
}

template <class>
constexpr FitKernels kTable = {fit};

RIDGE_END_KERNELS
RIDGE_EXPORT_KERNELS(float)
