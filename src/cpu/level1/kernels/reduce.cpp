// Level 1: operations that reduce vectors to a number.
#include "cpu/level1/kernels.h"
#include "cpu/level1/kernels/search.h"
#include "cpu/simd/masks.h"
#include "cpu/simd/unroll.h"

RIDGE_BEGIN_KERNELS

// So few elements take less time one by one than adding up a vector's lanes does.
constexpr Index kFew = 3;

template <class T>
constexpr Index kMostInTwoChains = 16 * kLanes<T>;

// Sums a series over kOperands vectors. terms.add(sums, a, b) adds a vector of terms to each of the
// result's parts, and terms.finish(sums) may change those before their lanes are added.
//
// Closures and structures of vectors are never const here: GCC 12 would keep them on the stack.
template <class Result, int kOperands, class T, class Terms>
struct Summation {
  using Sum = Returned<Result>;
  static constexpr int kCount = kParts<Result>;
  static constexpr Index kStep = kLanes<T>;
  // A lane takes at most this many terms before it moves into a double, so the error hardly grows
  // with n.
  static constexpr Index kTerms = 64;
  // Two loads for each term leave time for the last addition to finish.
  static constexpr int kChains = 8 / kOperands;

  // Independent sums, which cover the latency of an addition.
  template <int kLength, class V = Vec<T>>
  struct Chains {
    V sums[kLength][kCount];

    RIDGE_INLINE Chains() {
      for_each<kLength * kCount>([&](int i) RIDGE_LAMBDA { sums[i / kCount][i % kCount] = V{}; });
    }
    // Half onto half, so that starting with another chain changes nothing.
    template <int kHalf = kLength / 2>
    RIDGE_INLINE V* folded() {
      if constexpr (kHalf == 0) {
        return sums[0];
      } else {
        for_each<kHalf * kCount>([&](int i) RIDGE_LAMBDA {
          sums[i / kCount][i % kCount] += sums[i / kCount + kHalf][i % kCount];
        });
        return folded<kHalf / 2>();
      }
    }
  };

  template <class Parts>
  RIDGE_INLINE static Sum from_parts(Parts parts) {
    if constexpr (kComplex<Result>) {
      return {parts[0], parts[1]};
    } else {
      return parts[0];
    }
  }

  // The sum over the vectors for which visit(step) calls step(chain, i, mask), with a
  // further argument if the whole vector lies inside the operands.
  template <int kLength, class Visit>
  RIDGE_INLINE static Sum over(const T* x, const T* y, Terms terms, Visit visit) {
    Chains<kLength> chains;
    visit([&](int chain, Index i, auto mask, auto... inside) RIDGE_LAMBDA {
      constexpr bool kInside = sizeof...(inside) != 0;
      terms.add(chains.sums[chain], load_only<kInside>(x + i, mask),
                load_only<kInside>(y + i, mask));
    });
    Vec<T>* sums = chains.folded();
    terms.finish(sums);
    return from_parts(sum_each<kCount>(sums));
  }

  // It starts early, so that loads from x are aligned: that only rotates the lanes.
  static constexpr Index kBlock = kTerms * kChains * kStep;
  __attribute__((noinline)) static Sum block(Index n, const T* x, const T* y, Terms terms) {
    const Sum sum = over<kChains>(x, y, terms, [&](auto step) RIDGE_LAMBDA {
      const Index early = misalignment(x, kVectorBytes);
      if (early != 0) step(kChains - 1, -early, between<T>(early, std::min(kStep, early + n)));
      Index i = -early & (kStep - 1);
      for (; i <= n - kChains * kStep; i += kChains * kStep) {
        for_each<kChains>([&](int chain) RIDGE_LAMBDA { step(chain, i + chain * kStep, Whole{}); });
      }
      unrolled<kChains>([&](int chain) RIDGE_LAMBDA {
        const Index left = n - i - chain * kStep;
        if (left >= kStep) step(chain, i + chain * kStep, Whole{});
        if (left < kStep && left > 0) step(chain, i + chain * kStep, first<T>(left));
        return left >= kStep;
      });
    });
    // Spare lanes would turn a sum of -0 into 0 at some addresses, so this does at all of them.
    return returned(Result{0} + received(sum));
  }

  __attribute__((noinline)) static Sum blocks(Index n, const T* x, const T* y, Terms terms) {
    constexpr Index kAhead = 6 * kLineBytes;
    Total<Result> total = 0;
    // From memory, each chain takes a stretch of its own: one core then has more lines in flight.
    const Index apart = kOperands * n * kBytes<T> > kChunkBytes ? n / (kChains * kStep) * kStep : 0;
    for (Index start = 0; start < apart; start += kTerms * kStep) {
      total += received(over<kChains>(x, y, terms, [&](auto step) RIDGE_LAMBDA {
        for (Index i = start; i < std::min(apart, start + kTerms * kStep); i += kStep) {
          for_each<kChains>([&](int chain) RIDGE_LAMBDA {
            prefetch(x + i + chain * apart, kAhead);
            if (kOperands == 2) prefetch(y + i + chain * apart, kAhead);
            step(chain, i + chain * apart, Whole{});
          });
        }
      }));
    }
    for (Index i = kChains * apart; i < n; i += kBlock) {
      total += received(block(std::min(kBlock, n - i), x + i, y + i, terms));
    }
    return returned(Result(total));
  }

  // One element to a vector. Gathering them costs more than it saves.
  template <int kLength>
  RIDGE_INLINE static Sum singly(Index n, const T* x, Index x_step, const T* y, Index y_step,
                                 Terms terms) {
    Chains<kLength, Piece<T>> chains;
    auto step = [&](int chain) RIDGE_LAMBDA {
      terms.add(chains.sums[chain], load_piece<sizeof(T)>(x + chain * x_step),
                load_piece<sizeof(T)>(y + chain * y_step));
    };
    for (; n >= kLength; n -= kLength, x += kLength * x_step, y += kLength * y_step) {
      for_each<kLength>(step);
    }
    for (; n > 0; --n, x += x_step, y += y_step) step(0);
    Piece<T>* sums = chains.folded();
    terms.finish(sums);
    Real<T> parts[kCount];
    RIDGE_UNROLL
    for (int s = 0; s < kCount; ++s) parts[s] = kComplex<T> ? sums[s][0] + sums[s][1] : sums[s][0];
    return from_parts(parts);
  }

  static constexpr Index kStridedBlock = 4 * kTerms;
  __attribute__((noinline)) static Sum strided_block(Index n, const T* x, Index x_step, const T* y,
                                                     Index y_step, Terms terms) {
    return singly<4>(n, x, x_step, y, y_step, terms);
  }

  __attribute__((noinline)) static Sum strided_blocks(Index n, const T* x, Index x_step, const T* y,
                                                      Index y_step, Terms terms) {
    Total<Result> total = 0;
    for (Index i = 0; i < n; i += kStridedBlock) {
      total += received(strided_block(std::min(kStridedBlock, n - i), x + i * x_step, x_step,
                                      y + i * y_step, y_step, terms));
    }
    return returned(Result(total));
  }

  // From the first element, however it is aligned.
  template <int kLength>
  RIDGE_INLINE static Sum unaligned(Index n, const T* x, const T* y, Terms terms) {
    return over<kLength>(x, y, terms, [&](auto step) RIDGE_LAMBDA {
      const Index whole = (n - 1) & -kStep;
      if constexpr (kReadsInside) {
        // The last vector moves back to end with the operands.
        static constexpr Run<T, 0, kStep> kEnds(kStep);
        step(kLength - 1, n - kStep, kEnds.from(whole + kStep - n), std::true_type());
      } else {
        step(kLength - 1, whole, first<T>(n - whole));
      }
      Index i = 0;
      for (; i < (whole & -kLength * kStep); i += kLength * kStep) {
        for_each<kLength>([&](int chain) RIDGE_LAMBDA { step(chain, i + chain * kStep, Whole{}); });
      }
      unrolled<kLength - 1>([&](int chain) RIDGE_LAMBDA {
        if (whole - i <= chain * kStep) return false;
        step(chain, i + chain * kStep, Whole{});
        return true;
      });
    });
  }

  __attribute__((noinline)) static Sum middling(Index n, const T* x, const T* y, Terms terms) {
    return unaligned<4>(n, x, y, terms);
  }

  RIDGE_INLINE static Sum contiguous(Index n, const T* x, const T* y, Terms terms) {
    if (n > kMostInTwoChains<T>) [[unlikely]] {
      // Aligning takes masked loads, which narrow vectors are slow to repay.
      if (kReadsInside && n <= 48 * kStep) return middling(n, x, y, terms);
      return n > kBlock ? blocks(n, x, y, terms) : block(n, x, y, terms);
    }
    return unaligned<2>(n, x, y, terms);
  }

  RIDGE_INLINE static Sum of(Index n, const T* x, Index x_step, const T* y, Index y_step,
                             Terms terms) {
    if (n <= kFew || (kReadsInside && n < kStep)) return singly<1>(n, x, x_step, y, y_step, terms);
    if (x_step != 1 || y_step != 1) [[unlikely]] {
      if (x_step != -1 || y_step != -1) {
        if (n < 16) return singly<1>(n, x, x_step, y, y_step, terms);
        return (n > kStridedBlock ? strided_blocks : strided_block)(n, x, x_step, y, y_step, terms);
      }
      x -= n - 1;
      y -= n - 1;
    }
    return contiguous(n, x, y, terms);
  }
};

template <class T>
struct Products {
  bool conjugate_x;

  template <class V>
  RIDGE_INLINE void add(V* sums, V a, V b) const {
    if constexpr (kComplex<T>) {
      a = in_register(a);
      b = in_register(b);
      sums[1] = mul_add(a, swapped(b), sums[1]);
    }
    sums[0] = mul_add(a, b, sums[0]);
  }
  template <class V>
  RIDGE_INLINE void finish(V* sums) const {
    if constexpr (kComplex<T>) {
      const V flip = alternate<V>(1, -1);
      conjugate_x ? sums[1] *= flip : sums[0] *= flip;
    }
  }
};

template <class T>
RIDGE_INLINE Returned<T> dot(Index n, const T* x, Index x_step, const T* y, Index y_step,
                             bool conjugate_x) {
  return Summation<T, 2, T, Products<T>>::of(n, x, x_step, y, y_step, {conjugate_x});
}

// A series in x alone, for which next(sum, a) gives the next partial sum.
template <class Next>
struct Series {
  Next next;

  template <class V>
  RIDGE_INLINE void add(V* sums, V a, V) const {
    sums[0] = next(sums[0], a);
  }
  RIDGE_INLINE void finish(void*) const {}
};

template <class Result = double, class T, class Next>
RIDGE_INLINE Result sum(Index n, const T* x, Index step, Next next) {
  return Summation<Result, 1, T, Series<Next>>::of(n, x, step, x, step, {next});
}

template <class T>
RIDGE_INLINE Real<T> magnitudes(Index n, const T* x, Index step) {
  return sum<Real<T>>(n, x, step,
                      []<class V>(V total, V a) RIDGE_LAMBDA { return total + absolute(a); });
}

// Clamping keeps a first try from raising an overflow flag that the result does not deserve.
template <class T>
RIDGE_INLINE double squares(Index n, const T* x, Index step) {
  return sum(n, x, step, []<class V>(V total, V a) RIDGE_LAMBDA {
    a = absolute_up_to(a, ReduceKernels<T>::kLargestSquared);
    return mul_add(a, a, total);
  });
}

template <class T>
double scaled_squares(Index n, const T* x, Index step, Real<T> scale) {
  return sum(n, x, step, [scale]<class V>(V total, V a) RIDGE_LAMBDA {
    return mul_add(a * scale, a * scale, total);
  });
}

// The products are exact, so no error builds up that blocks would hold back.
RIDGE_INLINE double dot_in_double(Index n, const float* x, Index x_step, const float* y,
                                  Index y_step) {
  constexpr int kChains = 4;
  constexpr Index kStep = kLanes<double>;
  double totals[2] = {};
  if (n >= kStep && x_step == 1 && y_step == 1) {
    Vec<double> sums[kChains] = {};
    const auto take = [&](int chain) RIDGE_LAMBDA {
      sums[chain] = mul_add(load_widened(x), load_widened(y), sums[chain]);
      x += kStep;
      y += kStep;
      n -= kStep;
    };
    while (n >= kChains * kStep) for_each<kChains>(take);
    while (n >= kStep) take(0);
    sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    totals[0] = sum_each<1>(sums)[0];
  }
  for (; n > 1; n -= 2, x += 2 * x_step, y += 2 * y_step) {
    totals[0] += double{x[0]} * y[0];
    totals[1] += double{x[x_step]} * y[y_step];
  }
  if (n > 0) totals[1] += double{*x} * *y;
  return totals[0] + totals[1];
}

template <Measure kMeasure, bool kConjugatesX, class T>
RIDGE_INLINE ResultOf<kMeasure, T> reduce(const Backend& on, Index n, const T* x, Index x_step,
                                          const T* y, Index y_step) {
  if (kMeasure <= Measure::dot_in_double ? is_short<T>(n, x_step, y_step)
                                         : is_short<T>(n, x_step)) {
    if constexpr (kMeasure == Measure::dot) return dot(n, x, x_step, y, y_step, kConjugatesX);
    if constexpr (kMeasure == Measure::dot_in_double && std::same_as<T, float>) {
      return dot_in_double(n, x, x_step, y, y_step);
    }
    if constexpr (kMeasure == Measure::magnitudes) return magnitudes(n, x, x_step);
    if constexpr (kMeasure >= Measure::largest) {
      return n == 1 || wins_at_once(*x)
                 ? 0
                 : Search<T, kMeasure == Measure::largest>::find(n, x, x_step).index;
    }
    if constexpr (kMeasure == Measure::norm) {
      const double total = squares(n, x, x_step);
      if (ReduceKernels<T>::is_in_range(total)) return root_of<Real<T>>(total);
    }
  }
  return reduce_by_job<kMeasure, kConjugatesX>(on, n, x, x_step, y, y_step);
}

template <Measure kMeasure, bool kConjugatesX, class T>
__attribute__((noinline)) ResultOf<kMeasure, T> enter_any(const Backend& on, Index n, const T* x,
                                                          Index x_step, const T* y, Index y_step) {
  return reduce<kMeasure, kConjugatesX>(on, n, x, x_step, y, y_step);
}

// What is left of `reduce` for a few adjacent elements calls nothing, and so needs no stack frame.
template <Measure kMeasure, bool kConjugatesX, class T>
ResultOf<kMeasure, T> enter(const Backend& on, Index n, const T* x, Index x_step, const T* y,
                            Index y_step) {
  if (n <= 0) __builtin_unreachable();
  if (n <= kMostInTwoChains<T> && x_step == 1 && (y_step == 1 || kMeasure > Measure::dot_in_double))
      [[likely]] {
    return reduce<kMeasure, kConjugatesX>(on, n, x, 1, y, 1);
  }
  return enter_any<kMeasure, kConjugatesX>(on, n, x, x_step, y, y_step);
}

template <class T>
constexpr ReduceKernels<T> kTable = {
    dot<T>,
    magnitudes<T>,
    squares<T>,
    scaled_squares<T>,
    {Search<T, false>::find, Search<T, true>::find},
    dot_in_double,
    {{enter<Measure::dot, false, T>, enter<Measure::dot, kComplex<T>, T>},
     enter<Measure::dot_in_double, false, T>,
     enter<Measure::norm, false, T>,
     enter<Measure::magnitudes, false, T>,
     {enter<Measure::smallest, false, T>, enter<Measure::largest, false, T>}}};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
