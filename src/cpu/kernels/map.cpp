// Level 1: operations that take two vectors element by element.
#include "cpu/kernels/simd.h"
#include "cpu/level1_kernels.h"

RIDGE_BEGIN_KERNELS

// Which of x and y an operation reads and writes. It always reads x and writes y.
enum class Uses : std::uint8_t { x_to_y, both_to_y, both_to_both };

// A longer copy would leave the cache before it is read, and only push other data out on its way.
constexpr Index kCachedBytes = Index{8} << 20;

// Applies an operation to pairs of elements. Make()(V{}, factors...) gives it for vectors of type
// V, as a function that updates its two arguments. Factors travel singly, and so in registers.
//
// Closures and structures of vectors are never const here: GCC 12 would keep them on the stack.
template <Uses kUses, class X, class T, class Make, class... Factors>
struct Map {
  static constexpr Index kLine = kPerLine<T>;
  static constexpr int kSingle = sizeof(T);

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
  template <int kSize = kLineBytes / 2>
  RIDGE_INLINE static void by_halves(Index n, X* x, T* y, Factors... f) {
    if constexpr (kSize >= kSingle) {
      constexpr int kWidth = std::min(kSize, kVectorBytes);
      if ((n & kSize / kSingle) != 0) {
        auto operate = Make()(Piece<T, kWidth>{}, f...);
        apply<kWidth, kSize / kWidth>(x, y, operate);
        x += kSize / kSingle;
        y += kSize / kSingle;
      }
      by_halves<kSize / 2>(n, x, y, f...);
    }
  }

  // `step` is a line, forwards or backwards.
  template <int kTogether = 1>
  RIDGE_INLINE static void by_lines(Index lines, X* x, T* y, Index step, Factors... f) {
    auto operate = Make()(Vec<T>{}, f...);
    const T* end = y + lines * step;
    for (; y != end; x += kTogether * step, y += kTogether * step) {
      apply<kVectorBytes, kTogether * kLineBytes / kVectorBytes>(x, y, operate);
    }
  }

  // Any number, forwards.
  RIDGE_INLINE static void in_order(Index n, X* x, T* y, Factors... f) {
    const Index whole = n & -2 * kLine;
    by_lines<2>(whole / kLine, x, y, kLine, f...);
    if (whole != n) by_halves<kLineBytes>(n, x + whole, y + whole, f...);
  }

  // One core keeps more lines in flight from several places at once.
  static constexpr Index kPlaces = 4;
  template <bool kPastCache>
  RIDGE_INLINE static void by_places(Index lines, X* x, T* y, Index step, Factors... f) {
    constexpr Index kLinesAhead = 16;
    auto operate = Make()(Vec<T>{}, f...);
    const Index apart = lines * step;
    for (; lines > 0; --lines, x += step, y += step) {
      for (Index at = 0; at != kPlaces * apart; at += apart) {
        prefetch(x + at, kLinesAhead * step * kSingle);
        if constexpr (!kPastCache) prefetch(y + at, kLinesAhead * step * kSingle);
        apply<kVectorBytes, kLineBytes / kVectorBytes, kPastCache>(x + at, y + at, operate);
      }
    }
    if constexpr (kPastCache) fence();
  }

  RIDGE_INLINE static void singly(Index n, X* x, Index x_step, T* y, Index y_step, Factors... f) {
    auto operate = Make()(Piece<T>{}, f...);
    for (; n > 0; --n, x += x_step, y += y_step) apply<kSingle>(x, y, operate);
  }

  // For independent operands that the L1 cache cannot hold.
  __attribute__((noinline)) static void from_afar(Index n, X* x, T* y, Factors... f) {
    Index lines = n / kLine;
    by_halves(n, x + lines * kLine, y + lines * kLine, f...);
    const Index step = vectors_go_backwards() ? -kLine : kLine;
    if (step < 0) {
      x += (lines - 1) * kLine;
      y += (lines - 1) * kLine;
    }
    if (lines * kLineBytes > kNearBytes / 2) {
      const Index each = lines / kPlaces;
      const bool past_cache = kUses == Uses::x_to_y && x != y &&
                              lines * kLineBytes > kCachedBytes &&
                              reinterpret_cast<std::uintptr_t>(y) % kLineBytes == 0;
      (past_cache ? by_places<kUses == Uses::x_to_y>(each, x, y, step, f...)
                  : by_places<false>(each, x, y, step, f...));
      x += kPlaces * each * step;
      y += kPlaces * each * step;
      lines %= kPlaces;
    }
    by_lines(lines, x, y, step, f...);
  }

  __attribute__((noinline)) static void long_run(Index n, X* x, T* y, Factors... f) {
    if (const Index head = -misalignment(y) & (kLine - 1); head != 0) {
      by_halves(head, x, y, f...);
      x += head;
      y += head;
      n -= head;
    }
    if (n * kSingle > (x == y ? kShortBytes : kShortBytes / 2) &&
        are_independent<T>(n, {x, 1}, {y, 1})) [[unlikely]] {
      return from_afar(n, x, y, f...);
    }
    in_order(n, x, y, f...);
  }

  // Elements so close that a vector holds several, with its other lanes masked off.
  RIDGE_INLINE static Index under_masks(Index n, X* x, T* y, Index step, Factors... f) {
    Index done = 0;
    while (misalignment(y + done * step) >= step) ++done;
    singly(done, x, step, y, step, f...);
    Mask pattern = 0;
    for (Index i = 0; i < kLine; i += step) pattern |= first<T>(1) << i * kParts<T>;
    auto operate = Make()(Vec<T>{}, f...);
    const Index drift = kLine % step;
    Index skip = misalignment(y + done * step);
    Index i = done * step - skip;
    for (; i + kLine <= (n - 1) * step; i += kLine) {
      const Mask mask = pattern << skip * kParts<T>;
      Vec<T> a = load(x + i, mask);
      Vec<T> b = kUses == Uses::x_to_y ? a : load(y + i, mask);
      operate(a, b);
      store(y + i, b, mask);
      if constexpr (kUses == Uses::both_to_both) store(x + i, a, mask);
      skip += (skip < drift ? step : 0) - drift;
    }
    return (i + skip) / step;
  }

  __attribute__((noinline)) static void long_strided(Index n, X* x, Index x_step, T* y,
                                                     Index y_step, Factors... f) {
    if (x_step == y_step && 2 * std::abs(x_step) <= kLine &&
        are_independent<T>(n, {x, x_step}, {y, y_step})) {
      if (x_step < 0) {
        x += (n - 1) * x_step;
        y += (n - 1) * x_step;
        x_step = y_step = -x_step;
      }
      if (x_step == 1) return long_run(n, x, y, f...);
      if (kMasksAreFree && n >= 8 * kLine) {
        const Index done = under_masks(n, x, y, x_step, f...);
        x += done * x_step;
        y += done * x_step;
        n -= done;
      }
    }
    auto operate = Make()(Piece<T>{}, f...);
    RIDGE_PRAGMA(GCC unroll 4)
    for (; n > 0; --n, x += x_step, y += y_step) apply<kSingle>(x, y, operate);
  }
};

template <Uses kUses, class X, class T, class Make, class... Factors>
RIDGE_INLINE void map(Index n, X* x, Index x_step, T* y, Index y_step, Make, Factors... f) {
  using Loops = Map<kUses, X, T, Make, Factors...>;
  constexpr Index kLine = kPerLine<T>;
  if (x_step != 1 || y_step != 1) [[unlikely]] {
    if (n >= std::max<Index>(16, kLine)) return Loops::long_strided(n, x, x_step, y, y_step, f...);
    return Loops::singly(n, x, x_step, y, y_step, f...);
  }
  if (n >= 8 * kLine) return Loops::long_run(n, x, y, f...);
  Loops::in_order(n, x, y, f...);
}

template <class T>
RIDGE_INLINE T number(Real<T> real, Real<T> imaginary) {
  if constexpr (kComplex<T>) {
    return {real, imaginary};
  } else {
    return real;
  }
}

enum class Formula : std::uint8_t { scale, axpy, axpby };

template <class T, bool kCross, Formula kFormula, class R = Real<T>>
void update(Index n, const T* x, Index x_step, bool conjugated, T* y, Index y_step, R alpha_real,
            R alpha_imaginary, R beta_real, R beta_imaginary) {
  constexpr Uses kUses = kFormula == Formula::scale ? Uses::x_to_y : Uses::both_to_y;
  auto make = []<class V>(V, bool conjugate, R a_real, R a_imag, R b_real, R b_imag) RIDGE_LAMBDA {
    auto by_alpha = Multiplier<T, V, kCross>::of(number<T>(a_real, a_imag), conjugate);
    auto by_beta = Multiplier<T, V, kCross>::of(number<T>(b_real, b_imag));
    return [=](V& a, V& b) RIDGE_LAMBDA {
      if constexpr (kCross) a = in_register(a);
      if constexpr (kFormula == Formula::axpby) b = by_beta.times(kCross ? in_register(b) : b);
      b = kFormula == Formula::scale ? by_alpha.times(a) : by_alpha.times_plus(a, b);
    };
  };
  map<kUses>(n, x, x_step, y, y_step, make, conjugated, alpha_real, alpha_imaginary, beta_real,
             beta_imaginary);
}

template <class T, class R = Real<T>>
void copy(Index n, const T* x, Index x_step, bool conjugated, T* y, Index y_step, R, R, R, R) {
  if (kComplex<T> && conjugated) {
    return update<T, false, Formula::scale>(n, x, x_step, true, y, y_step, R{1}, R{0}, R{0}, R{0});
  }
  map<Uses::x_to_y>(n, x, x_step, y, y_step,
                    []<class V>(V) RIDGE_LAMBDA { return [](V& a, V& b) RIDGE_LAMBDA { b = a; }; });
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
void swap(Index n, T* x, Index x_step, T* y, Index y_step) {
  map<Uses::both_to_both>(n, x, x_step, y, y_step, []<class V>(V) RIDGE_LAMBDA {
    return [](V& a, V& b) RIDGE_LAMBDA {
      const V old_a = a;
      a = b;
      b = old_a;
    };
  });
}

template <class T, class R = Real<T>>
void transform(Index n, T* x, Index x_step, T* y, Index y_step, R h11, R h12, R h21, R h22) {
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
                                                      update<T, kCross, Formula::axpy>,
                                                      update<T, kCross, Formula::axpby>};
template <class T>
constexpr MapKernels<T> kTable = {
    kUpdates<T, kComplex<T>>, kUpdates<T, false>, copy<T>, multiply<T>, swap<T>, transform<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
