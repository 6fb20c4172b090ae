// Level 1: operations that take two vectors element by element.
#include "cpu/level1/kernels.h"
#include "cpu/simd/simd.h"

RIDGE_BEGIN_KERNELS

// Fewer elements do not repay aligning the stores.
template <class T>
constexpr Index kLeastAligned = 8 * kPerLine<T>;

// Which of x and y an operation reads and writes. It always reads x and writes y.
enum class Uses : std::uint8_t { x_to_y, both_to_y, both_to_both };

// Keeps the compiler from working out a value in a mask register, where each step takes longer.
[[maybe_unused]] RIDGE_INLINE Mask in_general_register(Mask mask) {
  asm("" : "+r"(mask));
  return mask;
}

// Applies an operation to pairs of elements. Make()(V{}, factors...) gives it for vectors of type
// V, as a function that updates its two arguments. Factors travel singly, and so in registers.
//
// Closures and structures of vectors are never const here: GCC 12 would keep them on the stack.
template <Uses kUses, class X, class T, class Make, class... Factors>
struct Loops {
  static constexpr Index kLine = kPerLine<T>;
  static constexpr int kSingle = sizeof(T);
  static constexpr int kTurnBytes = 2 * kLineBytes;  // What a loop takes at a time.
  static constexpr Index kTurn = kTurnBytes / kSingle;

  // What a span of n elements of each operand takes up.
  RIDGE_INLINE static Index bytes(Index n, X* x, T* y) { return n * kSingle * (x == y ? 1 : 2); }

  // kCount adjacent pieces of kSize bytes.
  template <int kSize, int kCount = 1, bool kPastCache = false, class Operate>
  RIDGE_INLINE static void apply(X* x, T* y, Operate& operate) {
    constexpr Index kStep = kSize / kSingle;
    Piece<T, kSize> a[kCount];
    Piece<T, kSize> b[kCount];
    RIDGE_UNROLL
    for (int v = 0; v < kCount; ++v) {
      a[v] = load_piece<kSize>(x + v * kStep);
      b[v] = kUses == Uses::x_to_y ? a[v] : load_piece<kSize>(y + v * kStep);
      operate(a[v], b[v]);
    }
    // In this order: stores that follow each other to one line may go together.
    const auto store_all = [](T* to, auto& pieces) RIDGE_LAMBDA {
      RIDGE_UNROLL
      for (int v = 0; v < kCount; ++v) {
        kPastCache ? store_past_cache(to + v * kStep, pieces[v])
                   : store_piece<kSize>(to + v * kStep, pieces[v]);
        if constexpr (kCount > 1) asm volatile("" ::: "memory");
      }
    };
    store_all(y, b);
    if constexpr (kUses == Uses::both_to_both) store_all(x, a);
  }

  // Fewer than 2 kSize bytes, in halves. A load that follows a masked store waits for it to reach
  // the cache, which takes longer than a short call.
  template <int kSize = kTurnBytes / 2>
  RIDGE_INLINE static void by_halves(Index n, X* x, T* y, Factors... f) {
    if constexpr (kSize >= kSingle) {
      constexpr int kWidth = std::min(kSize, kVectorBytes);
      if ((n & kSize / kSingle) != 0) [[likely]] {
        auto operate = Make()(Piece<T, kWidth>{}, f...);
        apply<kWidth, kSize / kWidth>(x, y, operate);
        x += kSize / kSingle;
        y += kSize / kSingle;
      }
      by_halves<kSize / 2>(n, x, y, f...);
    }
  }

  RIDGE_INLINE static void in_order(Index n, X* x, T* y, Factors... f) {
    auto operate = Make()(Vec<T>{}, f...);
    for (const T* end = y + (n & -kTurn); y != end; x += kTurn, y += kTurn) {
      apply<kVectorBytes, kTurnBytes / kVectorBytes>(x, y, operate);
    }
    if (n % kTurn != 0) [[likely]]
      by_halves(n, x, y, f...);
  }

  // One core keeps more lines in flight from several places at once.
  static constexpr Index kPlaces = 4;
  template <bool kPastCache, bool kPrefetches = true>
  RIDGE_INLINE static void by_places(Index lines, X* x, T* y, Factors... f) {
    auto operate = Make()(Vec<T>{}, f...);
    constexpr Index kAhead = 4;  // Prefetching 16 lines ahead loses a third on Zen 4.
    const Index apart = lines * kLine;
    for (; lines > 0; --lines, x += kLine, y += kLine) {
      RIDGE_UNROLL
      for (Index place = 0; place < kPlaces; ++place) {
        const Index at = place * apart;
        if (kPrefetches) prefetch(x + at, kAhead * kLineBytes);
        if (kPrefetches && !kPastCache) prefetch(y + at, kAhead * kLineBytes);
        apply<kVectorBytes, kLineBytes / kVectorBytes, kPastCache>(x + at, y + at, operate);
      }
    }
    if constexpr (kPastCache) fence();
  }

  RIDGE_INLINE static void singly(Index n, X* x, Index x_step, T* y, Index y_step, Factors... f) {
    auto operate = Make()(Piece<T>{}, f...);
    for (; n > 0; --n, x += x_step, y += y_step) apply<kSingle>(x, y, operate);
  }

  template <bool kPrefetches = false>
  RIDGE_INLINE static void by_fours(Index n, X* x, Index x_step, T* y, Index y_step, Factors... f) {
    auto operate = Make()(Piece<T>{}, f...);
    constexpr Index kAhead = 16;
    for (; n >= 4; n -= 4, x += 4 * x_step, y += 4 * y_step) {
      RIDGE_UNROLL
      for (Index i = 0; i < 4; ++i) {
        if constexpr (kPrefetches) prefetch(y + i * y_step, kAhead * y_step * kSingle);
        apply<kSingle>(x + i * x_step, y + i * y_step, operate);
      }
    }
    singly(n, x, x_step, y, y_step, f...);
  }

  // For independent operands that the L1 cache cannot hold.
  __attribute__((noinline)) static void from_afar(Index n, X* x, T* y, Factors... f) {
    // From the L2 cache only a lone vector gains by several places: up to 30% on Zen 5.
    if (x != y && bytes(n, x, y) <= tuning.near) return in_order(n, x, y, f...);
    const Index whole = n / (kPlaces * kLine) * kPlaces * kLine;
    in_order(n - whole, x + whole, y + whole, f...);
    const Index lines = whole / (kPlaces * kLine);
    if constexpr (kUses == Uses::x_to_y) {
      const bool is_aligned = reinterpret_cast<std::uintptr_t>(y) % kLineBytes == 0;
      if (n * kSingle > tuning.cached_copy && x != y && is_aligned) {
        return by_places<true>(lines, x, y, f...);
      }
      // The hardware keeps up with one vector that is in some cache.
      if (x == y && n * kSingle <= tuning.far) return by_places<false, false>(lines, y, y, f...);
    }
    by_places<false>(lines, x, y, f...);
  }

  __attribute__((noinline)) static void long_run(Index n, X* x, T* y, Factors... f) {
    if (const Index head = -misalignment(y) & (kLine - 1); head != 0) {
      by_halves<kLineBytes / 2>(head, x, y, f...);
      x += head;
      y += head;
      n -= head;
    }
    if (bytes(n, x, y) > tuning.l1_vectors && are_independent<T>(n, {x, 1}, {y, 1})) [[unlikely]] {
      return from_afar(n, x, y, f...);
    }
    in_order(n, x, y, f...);
  }

  __attribute__((noinline)) static void strided(Index n, X* x, Index x_step, T* y, Index y_step,
                                                Factors... f) {
    // One pointer will do for scal, which has little else to do. Its loads go first: one waits for
    // an earlier store to the same place in another page.
    if (kUses == Uses::x_to_y && x == y && x_step == y_step && y_step != 0) {
      auto operate = Make()(Piece<T>{}, f...);
      for (; n >= 4; n -= 4, y += 4 * y_step) {
        Piece<T> pieces[4];
        RIDGE_UNROLL
        for (Index i = 0; i < 4; ++i) {
          Piece<T> old = load_piece<kSingle>(y + i * y_step);
          operate(old, pieces[i] = old);
        }
        RIDGE_UNROLL
        for (Index i = 0; i < 4; ++i) store_piece<kSingle>(y + i * y_step, pieces[i]);
      }
      return singly(n, y, y_step, y, y_step, f...);
    }
    by_fours(n, x, x_step, y, y_step, f...);
  }

  // Elements so close that a vector holds several, with its other lanes masked off.
  __attribute__((noinline)) static void under_masks(Index n, X* x, T* y, Index step, Factors... f) {
    Index done = 0;
    while (misalignment(y + done * step) >= step) ++done;
    singly(done, x, step, y, step, f...);
    const Index skip = misalignment(y + done * step);
    // The mask is part of a pattern that repeats after `period` lanes, and so turns as in a ring.
    std::uint64_t pattern = 0;
    Index period = 0;
    for (; period < kCountOf<Vec<T>>; period += step * kParts<T>) {
      pattern |= std::uint64_t{first<T>(1)} << (period + skip * kParts<T>);
    }
    auto operate = Make()(Vec<T>{}, f...);
    Index i = done * step - skip;
    for (; i + kLine <= (n - 1) * step; i += kLine) {
      const Mask mask = in_general_register(static_cast<Mask>(pattern));
      Vec<T> a = load(x + i, mask);
      Vec<T> b = kUses == Uses::x_to_y ? a : load(y + i, mask);
      operate(a, b);
      store(y + i, b, mask);
      if constexpr (kUses == Uses::both_to_both) store(x + i, a, mask);
      pattern = pattern >> kCountOf<Vec<T>> | pattern << (period - kCountOf<Vec<T>>);
    }
    i += std::countr_zero(pattern) / kParts<T>;
    for (; i < n * step; i += step) singly(1, x + i, 0, y + i, 0, f...);
  }

  __attribute__((noinline)) static void long_strided(Index n, X* x, Index x_step, T* y,
                                                     Index y_step, Factors... f) {
    const Index step = std::abs(x_step);
    // A masked store takes as long as this many single ones: more in the L1 cache.
    const Index least = bytes(n * step, x, y) > tuning.l1_vectors ? 3 : 5;
    const bool suits_masks = kMasksAreFree && n >= 8 * kLine && least * step <= kLine + 1;
    if (x_step == y_step && (step == 1 || suits_masks) &&
        are_independent<T>(n, {x, x_step}, {y, y_step})) {
      const Index lowest = std::min<Index>(0, (n - 1) * x_step);
      if (step == 1) return long_run(n, x + lowest, y + lowest, f...);
      if constexpr (kMasksAreFree) return under_masks(n, x + lowest, y + lowest, step, f...);
    }
    // Stores reach the cache in order, so those that no load has gone before miss one at a time.
    if (kUses == Uses::x_to_y && x != y && std::abs(y_step) > kLine) {
      return by_fours<true>(n, x, x_step, y, y_step, f...);
    }
    strided(n, x, x_step, y, y_step, f...);
  }
};

template <Uses kUses, class X, class T, class Make, class... Factors>
RIDGE_INLINE void map(Index n, X* x, Index x_step, T* y, Index y_step, Make, Factors... f) {
  using Each = Loops<kUses, X, T, Make, Factors...>;
  if (x_step == 1 && y_step == 1 && n >= 4) [[likely]] {
    return n < kLeastAligned<T> ? Each::in_order(n, x, y, f...) : Each::long_run(n, x, y, f...);
  }
  if (n < 16) return Each::singly(n, x, x_step, y, y_step, f...);
  if (n < (x_step == -1 ? 24 : 128)) return Each::strided(n, x, x_step, y, y_step, f...);
  Each::long_strided(n, x, x_step, y, y_step, f...);
}

// What treats both parts alike runs on real numbers, whose stores can be aligned at any address.
template <class T>
RIDGE_INLINE auto* parts(T* x) {
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Real<T>, Real<T>>*>(x);
}

template <class T, bool kCross, Formula kFormula, class R = Real<T>>
RIDGE_INLINE void update(Index n, const T* x, Index x_step, bool conjugated, T* y, Index y_step,
                         R alpha_real, R alpha_imaginary, R beta_real, R beta_imaginary) {
  constexpr Uses kUses = kFormula == Formula::scale ? Uses::x_to_y : Uses::both_to_y;
  auto make = []<class V>(V, bool conjugate, R a_real, R a_imag, R b_real, R b_imag) RIDGE_LAMBDA {
    auto by_alpha = Multiplier<T, V, kCross>::of(number<T>(a_real, a_imag), conjugate);
    auto by_beta = Multiplier<T, V, kCross>::of(number<T>(b_real, b_imag));
    return [=](V& a, V& b) RIDGE_LAMBDA {
      if constexpr (kCross) a = in_register(a);
      if constexpr (kFormula == Formula::combine) b = by_beta.times(kCross ? in_register(b) : b);
      b = kFormula == Formula::scale ? by_alpha.times(a) : by_alpha.times_plus(a, b);
    };
  };
  map<kUses>(n, x, x_step, y, y_step, make, conjugated, alpha_real, alpha_imaginary, beta_real,
             beta_imaginary);
}

template <class T>
RIDGE_INLINE void copy_plainly(Index n, const T* x, Index x_step, T* y, Index y_step) {
  // In the L1 cache the C library's way, a string instruction on most x86 CPUs, beats any loop.
  if (RIDGE_RARELY(4096 < n * kBytes<T>) && 2 * n * kBytes<T> <= tuning.l1_vectors && x_step == 1 &&
      y_step == 1) {
    std::memmove(y, x, n * sizeof(T));
    return;
  }
  map<Uses::x_to_y>(n, x, x_step, y, y_step,
                    []<class V>(V) RIDGE_LAMBDA { return [](V& a, V& b) RIDGE_LAMBDA { b = a; }; });
}

template <class T, class R = Real<T>>
RIDGE_INLINE void copy(Index n, const T* x, Index x_step, bool conjugated, T* y, Index y_step, R, R,
                       R, R) {
  if (kComplex<T> && conjugated) {
    return update<T, false, Formula::scale>(n, x, x_step, true, y, y_step, R{1}, R{0}, R{0}, R{0});
  }
  if (kComplex<T> && x_step == 1 && y_step == 1) [[likely]] {
    return copy_plainly(2 * n, parts(x), 1, parts(y), 1);
  }
  copy_plainly(n, x, x_step, y, y_step);
}

constexpr int real_lane(int lane) { return lane & ~1; }
constexpr int imaginary_lane(int lane) { return lane | 1; }

template <class T, class R = Real<T>>
void multiply(Index n, const T* x, Index x_step, bool conjugated, T* y, Index y_step, R, R, R, R) {
  auto make = []<class V>(V, bool conjugate) RIDGE_LAMBDA {
    const V signs = conjugate ? alternate<V>(1, -1) : alternate<V>(-1, 1);
    return [=](V& a, V& b) RIDGE_LAMBDA {
      if constexpr (kComplex<T>) {
        b = Multiplier<T, V>{shuffle<real_lane>(a, a, kEachLane<V>),
                             shuffle<imaginary_lane>(a, a, kEachLane<V>) * signs}
                .times(b);
      } else {
        b *= a;
      }
    };
  };
  map<Uses::both_to_y>(n, x, x_step, y, y_step, make, conjugated);
}

template <class T>
RIDGE_INLINE void swap(Index n, T* x, Index x_step, T* y, Index y_step) {
  if constexpr (kComplex<T>) {
    if (x_step == 1 && y_step == 1) [[likely]]
      return swap(2 * n, parts(x), 1, parts(y), 1);
  }
  map<Uses::both_to_both>(n, x, x_step, y, y_step, []<class V>(V) RIDGE_LAMBDA {
    return [](V& a, V& b) RIDGE_LAMBDA {
      const V old_a = a;
      a = b;
      b = old_a;
    };
  });
}

template <class T, class R = Real<T>>
RIDGE_INLINE void transform(Index n, T* x, Index x_step, T* y, Index y_step, R h11, R h12, R h21,
                            R h22) {
  if constexpr (kComplex<T>) {
    if (x_step == 1 && y_step == 1) [[likely]] {
      return transform(2 * n, parts(x), 1, parts(y), 1, h11, h12, h21, h22);
    }
  }
  auto make = []<class V>(V, R xx, R xy, R yx, R yy) RIDGE_LAMBDA {
    return [=](V& a, V& b) RIDGE_LAMBDA {
      const V old_a = in_register(a);
      const V old_b = in_register(b);
      a = mul_add(splat<V>(xx), old_a, old_b * xy);
      b = mul_add(splat<V>(yx), old_a, old_b * yy);
    };
  };
  map<Uses::both_to_both>(n, x, x_step, y, y_step, make, h11, h12, h21, h22);
}

template <class T, bool kCross>
constexpr typename MapKernels<T>::Updates kUpdates = {update<T, kCross, Formula::scale>,
                                                      update<T, kCross, Formula::add>,
                                                      update<T, kCross, Formula::combine>};

template <Formula kFormula, class T, class R = Real<T>>
RIDGE_INLINE void apply(const Backend& on, Index n, T* x, Index x_step, T* y, Index y_step, R a,
                        R b, R c, R d) {
  constexpr bool kScales = kFormula == Formula::scale || kFormula == Formula::scale_parts;
  if (!(kScales ? is_short<T>(n, x_step) : is_short<T>(n, x_step, y_step))) {
    return map_by_job<kFormula>(on, n, x, x_step, y, y_step, a, b, c, d);
  }
  if constexpr (kFormula == Formula::copy) copy(n, x, x_step, false, y, y_step, a, b, c, d);
  if constexpr (kScales || kFormula == Formula::add) {
    constexpr bool kCross = kComplex<T> && kFormula != Formula::scale_parts;
    update<T, kCross, kScales ? Formula::scale : kFormula>(n, x, x_step, false, y, y_step, a, b, c,
                                                           d);
  }
  if constexpr (kFormula == Formula::swap) swap(n, x, x_step, y, y_step);
  if constexpr (kFormula == Formula::rotate) transform(n, x, x_step, y, y_step, a, c, -c, a);
  if constexpr (kFormula == Formula::rotate_by_h) transform(n, x, x_step, y, y_step, a, b, c, d);
}

template <Formula kFormula, class T, class R = Real<T>>
__attribute__((noinline)) void enter_any(const Backend& on, Index n, T* x, Index x_step, T* y,
                                         Index y_step, R a, R b, R c, R d) {
  apply<kFormula>(on, n, x, x_step, y, y_step, a, b, c, d);
}

// What is left of `apply` for a few adjacent elements calls nothing, and so needs no stack frame.
template <Formula kFormula, class T, class R = Real<T>>
void enter(const Backend& on, Index n, T* x, Index x_step, T* y, Index y_step, R a, R b, R c, R d) {
  if (n <= 0) __builtin_unreachable();
  if (n < kLeastAligned<T> && x_step == 1 && y_step == 1) [[likely]] {
    return apply<kFormula>(on, n, x, 1, y, 1, a, b, c, d);
  }
  enter_any<kFormula>(on, n, x, x_step, y, y_step, a, b, c, d);
}

template <class T>
constexpr MapKernels<T> kTable = {
    kUpdates<T, kComplex<T>>,
    kUpdates<T, false>,
    copy<T>,
    multiply<T>,
    swap<T>,
    transform<T>,
    {{enter<Formula::copy, T>, enter<Formula::scale, T>, enter<Formula::scale_parts, T>,
      enter<Formula::add, T>, map_by_job<Formula::combine, T>, enter<Formula::swap, T>,
      enter<Formula::rotate, T>, enter<Formula::rotate_by_h, T>}}};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
