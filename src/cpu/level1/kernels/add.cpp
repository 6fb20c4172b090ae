// D = alpha R + beta C along one run of elements.
#include "cpu/level1/kernels.h"
#include "cpu/simd/simd.h"
#include "cpu/simd/unroll.h"

RIDGE_BEGIN_KERNELS

using detail::Encoding;
// Bytes between the prefetch of an input and its use. The hardware's own stops at each page's end.
constexpr Index kAhead = 1024;

// A vector of bfloat16 goes with two of floats. Shuffles are cheap only within 16 bytes, so each
// such block gives half of its elements to either. For those to be in their natural order, its
// halves are first dealt out, which is needless if all operands are narrow.
using Narrow = Lanes<std::int16_t>;
using Quads = Lanes<std::uint64_t>;

constexpr int dealt_lane(int lane) { return lane / 2 + lane % 2 * kCountOf<Quads> / 2; }
constexpr int collected_lane(int lane) {
  return 2 * lane % kCountOf<Quads> + 2 * lane / kCountOf<Quads>;
}
template <auto kSource>
RIDGE_INLINE Narrow by_quads(Narrow v) {
  return as<Narrow>(shuffle<kSource>(as<Quads>(v), as<Quads>(v), kEachLane<Quads>));
}

template <int kHalf>
constexpr int unpacked_lane(int lane) {
  return lane / 8 * 8 + 4 * kHalf + lane % 8 / 2 + lane % 2 * kCountOf<Narrow>;
}
template <int kHalf>
RIDGE_INLINE Vec<float> widened(Narrow v) {
  return as<Vec<float>>(shuffle<unpacked_lane<kHalf>>(Narrow{}, v, kEachLane<Narrow>));
}

constexpr int sorted_lane(int lane) { return lane / 8 * 8 + lane % 4 * 2 + lane % 8 / 4; }
template <int kHalf>
constexpr int paired_lane(int lane) {
  return lane / 2 * 2 + kHalf + lane % 2 * kCountOf<Quads>;
}

// As BFloat16's constructor, for results of arithmetic, whose NaNs are quiet. It works on the two
// halves of each float apart, which does twice as many at once.
RIDGE_INLINE Narrow narrowed(Vec<float> first, Vec<float> second, bool saturate) {
  const auto sorted = [](Vec<float> v) RIDGE_LAMBDA {
    return as<Quads>(shuffle<sorted_lane>(as<Narrow>(v), as<Narrow>(v), kEachLane<Narrow>));
  };
  const Quads a = sorted(first), b = sorted(second);
  const auto dropped = as<Narrow>(shuffle<paired_lane<0>>(a, b, kEachLane<Quads>));
  const auto kept = as<Narrow>(shuffle<paired_lane<1>>(a, b, kEachLane<Quads>));
  // The first is positive above a half, and at a half if `kept` is odd. The second, unless it is
  // NaN.
  const Narrow excess = (dropped | (kept & 1)) ^ std::numeric_limits<std::int16_t>::min();
  const Narrow number = ~kept & 0x7FC0;
  Narrow rounded = kept - ((excess < number ? excess : number) > 0);
  if (saturate) rounded += (rounded & 0x7FFF) == 0x7F80;
  return rounded;
}

// R, C and D are the operands' elements: T or BFloat16, or void for an input that is not read.
template <class T, bool kCross, class R, class C, class D>
struct Adder {
  using V = Vec<T>;
  static constexpr Index kPair = 2 * kLanes<T>;
  template <class E>
  static constexpr bool kIsNarrow = std::same_as<E, BFloat16>;
  static constexpr bool kDeals = std::same_as<R, T> || std::same_as<C, T> || std::same_as<D, T>;

  const R* r;
  const C* c;
  D* d;
  Multiplier<T, V, kCross> alpha;
  Multiplier<T, V, kCross> beta;
  bool saturate;

  template <int kHalf, class E>
  static RIDGE_INLINE V half_of(const E* pair) {
    if constexpr (kIsNarrow<E>) {
      const auto both = load_as<Narrow>(pair);
      return widened<kHalf>(kDeals ? by_quads<dealt_lane>(both) : both);
    } else {
      return load(pair + kHalf * kLanes<T>);
    }
  }
  template <int kHalf>
  RIDGE_INLINE V sum(Index i) const {
    if constexpr (std::is_void_v<R>) {
      return V{};
    } else if constexpr (std::is_void_v<C>) {
      return alpha.times(half_of<kHalf>(r + i));
    } else {
      const V first = half_of<kHalf>(r + i), second = beta.times(half_of<kHalf>(c + i));
      return kComplex<T> ? alpha.times_plus(first, second) : fused(alpha.straight, first, second);
    }
  }

  // Two vectors' worth of elements from i.
  template <bool kPastCache = false>
  RIDGE_INLINE void take(Index i, D* to) const {
    const auto write = [](void* at, auto v)
                           RIDGE_LAMBDA { kPastCache ? store_past_cache(at, v) : store(at, v); };
    const V first = sum<0>(i), second = sum<1>(i);
    if constexpr (kIsNarrow<D>) {
      const Narrow both = narrowed(first, second, saturate);
      write(to, kDeals ? by_quads<collected_lane>(both) : both);
    } else {
      write(to, first);
      write(to + kLanes<T>, second);
    }
  }

  // Whole lines of every operand: one that goes past the cache in parts may go to memory in parts.
  static constexpr Index kTurn = 2 * kPerLine<T>;
  template <bool kPastCache>
  RIDGE_INLINE void take_turn(Index i, bool prefetches) const {
    const auto fetch = [&]<class E>(const E* from) RIDGE_LAMBDA {
      if constexpr (!std::is_void_v<E>) {
        for_each<kTurn / kPerLine<E>>(
            [&](int line) RIDGE_LAMBDA { prefetch(from + i, kAhead + line * kLineBytes); });
      }
    };
    if (prefetches) fetch(r), fetch(c);
    RIDGE_UNROLL
    for (Index at = 0; at < kTurn; at += kPair) take<kPastCache>(i + at, d + i + at);
  }

  // Fewer than kPair elements, by way of copies whose spare lanes are blank.
  RIDGE_INLINE void take_few(Index n) {
    const Mask masks[] = {between<T>(0, n), between<T>(0, n - kLanes<T>)};
    V rooms[3][2];
    const auto copy = [&]<class E>(const E*& from, V(&room)[2]) RIDGE_LAMBDA {
      if constexpr (kIsNarrow<E>) {
        room[0] = blank<V>();
        std::memcpy(room, from, n * sizeof(E));
      } else if constexpr (!std::is_void_v<E>) {
        room[0] = load(from, masks[0]);
        room[1] = masks[1] != 0 ? load(from + kLanes<T>, masks[1]) : blank<V>();
      }
      from = reinterpret_cast<const E*>(room);
    };
    copy(r, rooms[0]);
    copy(c, rooms[1]);
    take(0, reinterpret_cast<D*>(rooms[2]));
    if constexpr (kIsNarrow<D>) {
      std::memcpy(static_cast<void*>(d), rooms[2], n * sizeof(D));
    } else {
      store_run(d, rooms[2][0], masks[0]);
      if (masks[1] != 0) store_run(d + kLanes<T>, rooms[2][1], masks[1]);
    }
  }

  static void add(const AddRun<T>& run, Index n) {
    using By = Multiplier<T, V, kCross>;
    Adder own{static_cast<const R*>(run.r),
              static_cast<const C*>(run.c),
              static_cast<D*>(run.d),
              By::of(run.alpha, run.conjugate_r),
              By::of(run.beta, run.conjugate_c),
              run.saturate};
    if (n < kPair) return own.take_few(n);
    // The ends overlap the aligned middle. D may be an input, so they are stored last.
    alignas(kVectorBytes) std::byte ends[2][kPair * sizeof(D)];
    for (int end = 0; end < 2; ++end) own.take(end * (n - kPair), reinterpret_cast<D*>(ends[end]));
    Index i = kPair - misalignment(own.d, std::min<Index>(kLineBytes, sizeof ends[0]));
    // Stores past the cache start on a line. D is no input then, so it may be written twice.
    if (run.bypass_cache && n >= 2 * kTurn) {
      const Index line = -misalignment(own.d) & (kPerLine<D> - 1);
      for (i = 0; i < line; i += kPair) own.take(i, own.d + i);
      i = line;
      // One core keeps more lines in flight from several places at once: a quarter more on Ice
      // Lake.
      constexpr Index kPlaces = 4;
      const Index apart = (n - i) / kTurn / kPlaces * kTurn;
      for (Index start = i; start < i + apart; start += kTurn) {
        for (Index at = start; at < start + kPlaces * apart; at += apart)
          own.template take_turn<true>(at, true);
      }
      i += kPlaces * apart;
    }
    const bool prefetches = run.prefetches;
    for (; i <= n - kTurn; i += kTurn) own.template take_turn<false>(i, prefetches);
    for (; i < n - kPair; i += kPair) own.take(i, own.d + i);
    std::memcpy(static_cast<void*>(own.d), ends[0], sizeof ends[0]);
    std::memcpy(static_cast<void*>(own.d + n - kPair), ends[1], sizeof ends[1]);
  }
};

template <class E>
using Tag = std::type_identity<E>;

// Returns choose(Tag<E>()) for the elements that have this encoding.
template <class T, class Choose>
auto for_elements(Encoding encoding, const Choose& choose) {
  if constexpr (std::same_as<T, float>) {
    if (encoding == Encoding::bfloat16) return choose(Tag<BFloat16>());
  }
  return choose(Tag<T>());
}

template <class T, bool kCross>
typename AddKernels<T>::Add choose_with(const AddRun<T>& run) {
  return for_elements<T>(run.d_encoding, [&]<class D>(Tag<D>) {
    if (run.alpha == T{0}) return Adder<T, false, void, void, D>::add;
    return for_elements<T>(run.r_encoding, [&]<class R>(Tag<R>) {
      if (run.beta == T{0}) return Adder<T, kCross, R, void, D>::add;
      return for_elements<T>(run.c_encoding,
                             []<class C>(Tag<C>) { return Adder<T, kCross, R, C, D>::add; });
    });
  });
}

// Real factors leave the parts apart, so that a plain or conjugated copy keeps its infinities.
template <class T>
typename AddKernels<T>::Add choose(const AddRun<T>& run) {
  const bool real = std::imag(run.alpha) == 0 && std::imag(run.beta) == 0;
  return real ? choose_with<T, false>(run) : choose_with<T, kComplex<T>>(run);
}

template <class T>
constexpr AddKernels<T> kTable = {choose<T>, fence};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
