// Level 1: operations that reduce vectors to a number.
#include "cpu/kernels/simd.h"

RIDGE_BEGIN_KERNELS

// Independent chains, to cover the latency of an addition.
constexpr int kChains = 4;

// Calls step(chain, i, mask) for the vectors that cover n elements, dealing them to the chains in
// turn. Long runs start early, so that loads from x are aligned: that only rotates the lanes.
template <class T, class Step>
RIDGE_INLINE void deal(Index n, const T* x, const Step& step) {
  constexpr Index kStep = kLanes<T>;
  Index i = 0;
  if (const Index early = misalignment(x, kVectorBytes); n >= 16 * kStep && early != 0) {
    step(kChains - 1, -early, between<T>(early, kStep));
    i = kStep - early;
  }
  for (; i + kChains * kStep <= n; i += kChains * kStep) {
    RIDGE_UNROLL
    for (int chain = 0; chain < kChains; ++chain) step(chain, i + chain * kStep, Whole{});
  }
  RIDGE_UNROLL
  for (int chain = 0; chain < kChains; ++chain, i += kStep) {
    if (i >= n) break;
    step(chain, i, first<T>(std::min(n - i, kStep)));
  }
}

template <class Result, class Parts>
RIDGE_INLINE Result from_parts(const Parts& parts) {
  if constexpr (kComplex<Result>) {
    return Result(parts[0], parts[1]);
  } else {
    return parts[0];
  }
}

// Sums kCount series, to which add(sums, i, mask) adds a vector each. A lane takes 64 terms before
// it moves into a double, so the error hardly grows with n.
template <class Result, int kCount = kParts<Result>, class T, class Add, class Finish>
__attribute__((noinline)) Result sum_long(Index n, const T* x, Add add, Finish finish) {
  constexpr Index kBlock = Index{64} * kChains * kLanes<T>;
  std::array<double, kCount> totals{};
  for (Index start = 0; start < n; start += kBlock) {
    Vec<T> sums[kChains][kCount];
    RIDGE_UNROLL
    for (int i = 0; i < kChains * kCount; ++i) sums[i / kCount][i % kCount] = Vec<T>{};
    deal(std::min(kBlock, n - start), x + start,
         [&](int chain, Index i, auto mask) RIDGE_LAMBDA { add(sums[chain], start + i, mask); });
    Vec<T> folded[kCount];
    RIDGE_UNROLL
    for (int s = 0; s < kCount; ++s) {
      folded[s] = (sums[0][s] + sums[2][s]) + (sums[1][s] + sums[3][s]);
    }
    finish(folded);
    const auto block_totals = sum_each<kCount>(folded);
    RIDGE_UNROLL
    for (int s = 0; s < kCount; ++s) totals[s] += block_totals[s];
  }
  return from_parts<Result>(totals);
}

// finish(sums) may change the vectors before their lanes are added.
template <class Result, int kCount = kParts<Result>, class T, class Add, class Finish>
RIDGE_INLINE Result sum(Index n, const T* x, const Add& add, const Finish& finish) {
  if (n > 16 * kLanes<T>) return sum_long<Result>(n, x, add, finish);
  Vec<T> sums[kCount] = {};
  Index i = 0;
  for (; i + kLanes<T> <= n; i += kLanes<T>) add(sums, i, Whole{});
  if (i < n) add(sums, i, first<T>(n - i));
  finish(sums);
  return from_parts<Result>(sum_each<kCount>(sums));
}

template <class T, class Add>
RIDGE_INLINE double sum(Index n, const T* x, const Add& add) {
  return sum<double>(n, x, add, [](Vec<T>*) RIDGE_LAMBDA {});
}

template <class T, class Result>
Result dot(Index n, const T* x, const T* y, bool conjugate_x) {
  using V = Vec<T>;
  const auto apply_signs = [=](V* sums) RIDGE_LAMBDA {
    if constexpr (kComplex<T>) {
      const Real<T> sign = conjugate_x ? -1 : 1;
      sums[0] *= alternate<V>(1, -sign);
      sums[1] *= alternate<V>(1, sign);
    }
  };
  const auto add = [x, y](V* sums, Index i, auto mask) RIDGE_LAMBDA {
    const V a = in_register(load_or_zero(x + i, mask));
    const V b = load_or_zero(y + i, mask);
    sums[0] = mul_add(a, b, sums[0]);
    if constexpr (kComplex<T>) sums[1] = mul_add(a, swapped(b), sums[1]);
  };
  return sum<Result>(n, x, add, apply_signs);
}

template <class T>
double magnitudes(Index n, const T* x) {
  return sum(n, x, [x](Vec<T>* sums, Index i, auto mask) RIDGE_LAMBDA {
    sums[0] += absolute(load_or_zero(x + i, mask));
  });
}

template <class T>
double squares(Index n, const T* x, Real<T> scale) {
  using V = Vec<T>;
  const auto sum_squares = [&](const auto& prepare) RIDGE_LAMBDA {
    return sum(n, x, [x, prepare](V* sums, Index i, auto mask) RIDGE_LAMBDA {
      const V a = prepare(load_or_zero(x + i, mask));
      sums[0] = mul_add(a, a, sums[0]);
    });
  };
  if (scale != 1) return sum_squares([=](V a) RIDGE_LAMBDA { return a * scale; });
  // Clamping keeps this first try from raising an overflow flag that the result does not deserve.
  // It is done on 32-bit words, which every instruction set can compare; a double's low word
  // passes.
  return sum_squares([](V a) RIDGE_LAMBDA {
    using Signed = Lanes<std::int32_t>;
    auto limit = as<Signed>(splat<V>(ReduceKernels<T>::kLargestSquared));
    if constexpr (sizeof(Real<T>) == 8) limit |= alternate<Signed>(0x7FFFFFFF, 0);
    const auto words = as<Signed>(absolute(a));
    return as<V>(words < limit ? words : limit);
  });
}

template <class V, int kDistance = kCountOf<V> / 2>
RIDGE_INLINE V greatest_lane(V v) {
  v = greater(swapped<kDistance>(v), v);
  if constexpr (kDistance > 1) return greatest_lane<V, kDistance / 2>(v);
  return v;
}

// Finds the block with the greatest key, and only then the place in it.
template <class T, bool kLargest>
Extreme find_extreme(Index n, const T* x) {
  using V = Vec<T>;
  constexpr Index kBlock = Index{64} * kLanes<T>;
  const V lowest = splat<V>(-std::numeric_limits<Real<T>>::infinity());

  const auto keys = [&]<class M>(Index i, M mask) RIDGE_LAMBDA {
    V key = absolute(load_or_zero(x + i, mask));
    if constexpr (!kLargest) key = -key;
    if constexpr (kComplex<T>) key += swapped(key);
    if constexpr (std::same_as<M, Mask>) key = select(mask, key, lowest);
    return key;
  };

  V best = lowest;
  Index i = 0;
  for (Index start = 0; start < n; start += kBlock) {
    V chains[kChains] = {lowest, lowest, lowest, lowest};
    deal(std::min(kBlock, n - start), x + start, [&](int chain, Index at, auto mask) RIDGE_LAMBDA {
      chains[chain] = greater(keys(start + at, mask), chains[chain]);
    });
    const V top =
        greater(greater(greater(chains[0], chains[1]), greater(chains[2], chains[3])), best);
    if (equal_lanes(top, best) == first<T>(kLanes<T>)) continue;
    i = start;
    best = greatest_lane(top);
  }
  if (best[0] == lowest[0]) return {best[0], 0};
  // Two vectors a step, as the branch costs as much as a comparison.
  Mask found = 0;
  for (; i + 2 * kLanes<T> <= n; i += 2 * kLanes<T>) {
    if ((equal_lanes(keys(i, Whole{}), best) | equal_lanes(keys(i + kLanes<T>, Whole{}), best)) !=
        0)
      break;
  }
  for (; i + kLanes<T> <= n; i += kLanes<T>) {
    found = equal_lanes(keys(i, Whole{}), best);
    if (found != 0) break;
  }
  if (found == 0) found = equal_lanes(keys(i, first<T>(n - i)), best);
  return {best[0], std::min(n - 1, i + std::countr_zero(found) / kParts<T>)};
}

template <class T>
Extreme extreme(Index n, const T* x, bool largest) {
  return largest ? find_extreme<T, true>(n, x) : find_extreme<T, false>(n, x);
}

void widen(Index n, const float* x, Index step, double* wide) {
  Index i = 0;
  for (; step == 1 && i + kLanes<double> <= n; i += kLanes<double>) {
    const auto narrow = load_as<Lanes<float, kLanes<double>>>(x + i);
    store(wide + i, __builtin_convertvector(narrow, Vec<double>));
  }
  for (; i < n; ++i) wide[i] = x[i * step];
}

template <class T>
constexpr ReduceKernels<T> kTable = {dot<T, Total<T>>, dot<T, T>,  magnitudes<T>,
                                     squares<T>,       extreme<T>, widen};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
