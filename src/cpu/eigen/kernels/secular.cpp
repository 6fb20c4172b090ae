// The secular equation of divide and conquer. Each lane has a root of its own, so that the
// iteration is in vectors too, and no sum goes across lanes.
#include "cpu/eigen/kernels.h"
#include "cpu/lapack/kernels/column.h"

RIDGE_BEGIN_KERNELS

using V = Vec<double>;
using Bits = BitsOf<V>;
constexpr int kCount = kLanes<double>;

template <bool kIsSquared>
RIDGE_INLINE V gap(V from, V to) {
  return kIsSquared ? (to - from) * (to + from) : to - from;
}

// Lanes past the last repeat it.
RIDGE_INLINE V gather(const double* values, Index first, Index last) {
  V v;
  RIDGE_UNROLL
  for (int i = 0; i < kCount; ++i) v[i] = values[std::min(first + i, last)];
  return v;
}
RIDGE_INLINE V places(Index first, Index last) {
  V v;
  RIDGE_UNROLL
  for (int i = 0; i < kCount; ++i) v[i] = static_cast<double>(std::min(first + i, last));
  return v;
}

// The root of c x^2 - a x + b at which it falls, or rises, without cancellation.
RIDGE_INLINE V quadratic(V a, V b, V c, Bits rises) {
  V root = absolute(a * a - 4 * b * c);
  RIDGE_UNROLL
  for (int i = 0; i < kCount; ++i) root[i] = std::sqrt(root[i]);
  root = rises ? root : -root;
  const Bits agree = rises ? a >= 0 : a <= 0;
  const V above = agree ? a + root : 2 * b, below = agree ? 2 * c : a - root;
  return above / (below == 0 ? splat<V>(0x1p-500) : below);
}

// Li's iteration (LAPACK Working Note 89): the sum is modelled by the two poles beside the root,
// and the nearer keeps its true weight until that stops paying. A bracket guards every step.
template <bool kIsSquared>
void solve_lanes(const Secular& equation, Index first) {
  const Index count = equation.count, left = std::min(first, count - 2);
  const double *const d = equation.d, *const z = equation.z;
  const V pair = places(left, count - 2);
  const V lower = gather(d, left, count - 2), upper = gather(d + 1, left, count - 2);
  const Bits is_last = places(first, count - 1) > pair;
  double total = 0;
  for (Index i = 0; i < count && first + kCount >= count; ++i) total += z[i] * z[i];

  const V width = gap<kIsSquared>(lower, upper);
  V origin = is_last ? upper : lower, offset = is_last ? splat<V>(total / 2) : width / 2;
  V low{}, high = is_last ? splat<V>(total * (1 + 0x1p-40)) : offset, previous{};
  Bits is_upper = is_last, is_done{}, shares{};
  for (int step = 0;; ++step) {
    // Each side is summed towards the root, so that the largest terms come last.
    V sums[2] = {}, slopes[2] = {};
    const auto term = [&](Index i) RIDGE_LAMBDA {
      return z[i] / (gap<kIsSquared>(origin, splat<V>(d[i])) - offset);
    };
    const auto add = [&](int side, Index i, V t) RIDGE_LAMBDA {
      sums[side] = mul_add(t, splat<V>(z[i]), sums[side]);
      slopes[side] = mul_add(t, t, slopes[side]);
    };
    const Index right = std::min(left + kCount, count - 1);
    for (Index i = 0; i <= left; ++i) add(0, i, term(i));
    for (Index i = count - 1; i >= right; --i) add(1, i, term(i));
    for (Index i = left + 1; i < right; ++i) {
      const V t = term(i);
      const Bits is_before = static_cast<double>(i) <= pair;
      add(0, i, is_before ? t : V{}), add(1, i, is_before ? V{} : t);
    }
    const V value = 1 + sums[0] + sums[1], slope = slopes[0] + slopes[1];
    if (step == 0) {
      const Bits moves = (value < 0) & ~is_last;
      origin = moves ? upper : origin, offset = moves ? -offset : offset, high = moves ? V{} : high;
      is_upper |= moves;
    }
    low = value < 0 ? offset : low, high = value < 0 ? high : offset;
    const V error = 2 + 4 * (absolute(sums[0]) + absolute(sums[1])) + absolute(offset) * slope;
    is_done |= (absolute(value) <= 0x1p-53 * error) | (high - low <= 0x1p-51 * absolute(offset));
    // Halving takes 64 steps at most.
    if (equal_lanes(is_done ? V{} : splat<V>(1), V{}) == cpu::first<double>(kCount) || step == 160)
      break;

    shares ^= (value * previous > 0) & (10 * absolute(value) > absolute(previous));
    previous = value;
    const V other = is_upper ? -width : width, to_own = -offset, to_other = other - offset;
    const V own_z =
        (is_upper ? gather(z + 1, left, count - 2) : gather(z, left, count - 2)) / to_own;
    const V own_side = is_upper ? slopes[1] : slopes[0],
            own_slope = shares ? own_side : own_z * own_z;
    const V other_slope = (is_upper ? slopes[0] : slopes[1]) + absolute(own_side - own_slope);
    const V c = value - to_own * own_slope - to_other * other_slope;
    // A short step is found as a difference, and a long one from the pole, which it may all but
    // reach.
    const V change = quadratic((to_own + to_other) * value - to_own * to_other * slope,
                               to_own * to_other * value, c, is_last);
    const V weight = to_own * to_own * own_slope;
    const V afresh = quadratic(c * other + weight + to_other * to_other * other_slope,
                               weight * other, c, is_last);
    V next = absolute(change) < absolute(offset) / 2 ? offset + change : afresh;
    V middle = (low + high) / 2;
    const bool halves = step > 16 && step % 2 == 0;
    if (halves) {  // The bits, so as to find the exponent too.
      const Bits size = (as<Bits>(absolute(low)) >> 1) + (as<Bits>(absolute(high)) >> 1);
      const V floor = absolute(middle) * 0x1p-60, found = greater(as<V>(size), floor);
      middle = offset < 0 ? -found : found;
    }
    next = halves ? middle : ((next > low) & (next < high)) ? next : middle;
    offset = is_done ? offset : next;
  }
  store(equation.origins + first, origin);
  store(equation.offsets + first, offset);
}

void solve(const Secular& equation, Range roots) {
  for (Index j = roots.begin; j < roots.end; j += kCount) {
    (equation.is_squared ? solve_lanes<true> : solve_lanes<false>)(equation, j);
  }
}

// Each root is paired with a pole beside it, so that every factor is near 1.
template <bool kIsSquared>
void refit_lanes(const Secular& equation, Index first, double* z) {
  const Index count = equation.count;
  const V own = gather(equation.d, first, count - 1), place = places(first, count - 1);
  const auto to_root = [&](Index j) RIDGE_LAMBDA {
    return gap<kIsSquared>(own, splat<V>(equation.origins[j])) + equation.offsets[j];
  };
  V product = to_root(count - 1);
  for (Index j = 0; j + 1 < count; ++j) {
    const V pole =
        static_cast<double>(j) < place ? splat<V>(equation.d[j]) : splat<V>(equation.d[j + 1]);
    product *= to_root(j) / gap<kIsSquared>(own, pole);
  }
  for (Index i = first; i < std::min(first + kCount, count); ++i)
    z[i] = std::copysign(std::sqrt(std::abs(product[i - first])), z[i]);
}

void refit(const Secular& equation, Range poles, double* z) {
  for (Index i = poles.begin; i < poles.end; i += kCount) {
    (equation.is_squared ? refit_lanes<true> : refit_lanes<false>)(equation, i, z);
  }
}

template <bool kIsSquared>
void measure_lanes(const Secular& equation, Index first, const double* const (&rows)[2],
                   double* const (&sums)[4]) {
  const V origin = load(equation.origins + first), offset = load(equation.offsets + first);
  V squares{}, dots[2] = {}, left = splat<V>(1);
  for (Index i = 0; i < equation.count; ++i) {
    const V x = equation.z[i] / (gap<kIsSquared>(origin, splat<V>(equation.d[i])) - offset),
            y = x * equation.d[i];
    squares = mul_add(x, x, squares);
    dots[0] = mul_add(x, splat<V>(rows[0][i]), dots[0]),
    dots[1] = mul_add(x, splat<V>(rows[1][i]), dots[1]);
    if constexpr (kIsSquared) left = mul_add(y, y, left);
  }
  RIDGE_UNROLL
  for (int i = 0; i < kCount; ++i)
    squares[i] = std::sqrt(squares[i]), left[i] = kIsSquared ? std::sqrt(left[i]) : 1;
  const V scale = 1 / squares;
  store(sums[0] + first, scale), store(sums[3] + first, 1 / left);
  store(sums[1] + first, dots[0] * scale), store(sums[2] + first, dots[1] * scale);
}

void measure(const Secular& equation, Range roots, const double* const (&rows)[2],
             double* const (&sums)[4]) {
  for (Index j = roots.begin; j < roots.end; j += kCount) {
    (equation.is_squared ? measure_lanes<true> : measure_lanes<false>)(equation, j, rows, sums);
  }
}

// It fills whole vectors.
template <class R>
void vector_of(const Secular& equation, Index root, double scale, const double* d,
               const double* numerators, Index count, void* out) {
  const V origin = splat<V>(equation.origins[root]);
  const double offset = equation.offsets[root];
  const bool is_squared = equation.is_squared;
  for (Index i = 0; i < count; i += kCount) {
    const V pole = load(d + i),
            distance = (is_squared ? gap<true>(origin, pole) : gap<false>(origin, pole)) - offset;
    store(static_cast<R*>(out) + i,
          __builtin_convertvector(load(numerators + i) / distance * scale, Lanes<R, kCount>));
  }
}

template <class>
constexpr SecularKernels kTable = {solve, refit, measure, {vector_of<float>, vector_of<double>}};

RIDGE_END_KERNELS
RIDGE_EXPORT_KERNELS(double)
