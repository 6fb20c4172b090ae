// D = alpha R + beta C along one run of elements. Memory bounds it, so encodings and options are
// tested inside the loop, where they are predicted, rather than compiled for each combination.
#include "cpu/level1/kernels.h"
#include "cpu/simd/simd.h"

RIDGE_BEGIN_KERNELS

using detail::Encoding;
// Bytes between the prefetch of an input and its use. The hardware's own stops at each page's end.
constexpr Index kAhead = 1024;

RIDGE_INLINE Vec<float> widen(Halves narrow) { return as<Vec<float>>(to_words(narrow) << 16); }

// As BFloat16's constructor, with the result in the upper half of each lane.
RIDGE_INLINE Words rounded(Vec<float> wide) {
  const auto bits = as<Words>(wide);
  const auto size = as<Lanes<std::int32_t>>(bits & 0x7FFFFFFF);
  return size > 0x7F800000 ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1);
}

// Brings all but NaN within BFloat16's finite range.
RIDGE_INLINE Vec<float> saturated(Vec<float> wide) {
  const auto bits = as<Words>(wide);
  const Words excess = (bits & 0x7FFFFFFF) - 0x7F7F0000;
  return as<Vec<float>>(excess <= 0x7F800000 - 0x7F7F0000 ? bits - excess : bits);
}

constexpr int odd_lane(int lane) { return 2 * lane + 1; }

RIDGE_INLINE auto upper_halves(Words low, Words high) {
  using Both = Lanes<std::uint16_t>;
  return shuffle<odd_lane>(as<Both>(low), as<Both>(high), kEachLane<Both>);
}

// Works out kVectors vectors of D from element i. `count` is kLanes, as a constant, in all but a
// run's first and last vectors.
template <class T, bool kCross, int kVectors, class Count>
RIDGE_INLINE void compute(const AddRun<T>& run, Index i, Count count, Vec<T> (&results)[kVectors]) {
  using V = Vec<T>;
  auto alpha = Multiplier<T, V, kCross>::of(run.alpha, run.conjugate_r);
  auto beta = Multiplier<T, V, kCross>::of(run.beta, run.conjugate_c);
  const auto take = [&](const void* data, Encoding encoding, const auto& use) RIDGE_LAMBDA {
    if constexpr (std::same_as<T, float>) {
      if (encoding == Encoding::bfloat16) {
        RIDGE_UNROLL
        for (Index v = 0; v < kVectors; ++v) {
          const BFloat16* at = static_cast<const BFloat16*>(data) + i + v * kLanes<T>;
          if (v * sizeof(Halves) % kLineBytes == 0) prefetch(at, kAhead);
          Halves halves = ~Halves{};  // NaN in the spare lanes, as load has it.
          std::memcpy(&halves, at, count * sizeof(BFloat16));
          use(results[v], widen(halves));
        }
        return;
      }
    }
    RIDGE_UNROLL
    for (Index v = 0; v < kVectors; ++v) {
      const T* at = static_cast<const T*>(data) + i + v * kLanes<T>;
      if (v * kVectorBytes % kLineBytes == 0) prefetch(at, kAhead);
      use(results[v], std::same_as<Count, Index> ? load(at, first<T>(count)) : load(at));
    }
  };
  RIDGE_UNROLL
  for (V& result : results) result = V{};
  if (run.c != nullptr) {
    take(run.c, run.c_encoding, [&](V& result, V c) RIDGE_LAMBDA { result = beta.times(c); });
  }
  if (run.r != nullptr) {
    take(run.r, run.r_encoding, [&](V& result, V r) RIDGE_LAMBDA {
      result = run.c == nullptr ? alpha.times(r)
               : kComplex<T>    ? alpha.times_plus(r, result)
                                : fused(alpha.straight, r, result);
    });
  }
  if constexpr (std::same_as<T, float>) {
    if (run.saturate && run.d_encoding == Encoding::bfloat16) {
      RIDGE_UNROLL
      for (V& result : results) result = saturated(result);
    }
  }
}

template <class T, bool kCross>
void add_with(const AddRun<T>& shared, Index n) {
  using V = Vec<T>;
  constexpr bool kMayBeNarrow = std::same_as<T, float>;
  constexpr int kGroup = 4;  // Vectors that share the tests of encodings and options.
  constexpr std::integral_constant<Index, kLanes<T>> kStep;
  const AddRun<T> run = shared;  // A copy that no store can alias.
  const bool is_narrow = kMayBeNarrow && run.d_encoding == Encoding::bfloat16;
  auto* const wide = static_cast<T*>(run.d);
  auto* const narrow = static_cast<std::uint16_t*>(run.d);

  const auto one = [&]<class Count>(Index i, Count count) RIDGE_LAMBDA {
    V result[1];
    compute<T, kCross>(run, i, count, result);
    if constexpr (kMayBeNarrow) {
      if (is_narrow) {
        const Halves halves = to_halves(rounded(result[0]) >> 16);
        std::memcpy(narrow + i, &halves, count * sizeof *narrow);
        return;
      }
    }
    std::same_as<Count, Index> ? store(wide + i, result[0], first<T>(count))
                               : store(wide + i, result[0]);
  };
  const auto one_by_one = [&](Index i, Index end) RIDGE_LAMBDA {
    for (; i + kStep <= end; i += kStep) one(i, kStep);
    if (i < end) one(i, end - i);
  };
  const auto group = [&](Index i) RIDGE_LAMBDA {
    V results[kGroup];
    compute<T, kCross>(run, i, kStep, results);
    const auto write = [&](void* at, auto whole) RIDGE_LAMBDA {
      run.bypass_cache ? store_past_cache(at, whole) : store(at, whole);
    };
    if constexpr (kMayBeNarrow) {
      if (is_narrow) {
        RIDGE_UNROLL
        for (int v = 0; v < kGroup; v += 2) {
          write(narrow + i + v * kStep, upper_halves(rounded(results[v]), rounded(results[v + 1])));
        }
        return;
      }
    }
    RIDGE_UNROLL
    for (int v = 0; v < kGroup; ++v) write(wide + i + v * kStep, results[v]);
  };

  // A line that goes past the cache in parts may go to memory in parts, so turns are whole lines.
  constexpr Index kTurn = 4 * kPerLine<T>;
  const Index boundary = run.bypass_cache ? kLineBytes : kVectorBytes;
  const Index head = is_narrow ? -misalignment(narrow, boundary) & (boundary / 2 - 1)
                               : -misalignment(wide, boundary) & (boundary / kBytes<T> - 1);
  Index done = n < kTurn ? 0 : head;
  one_by_one(0, done);
  // One core keeps more lines in flight from several places at once: a quarter more on Ice Lake.
  for (Index places = run.bypass_cache ? 4 : 1; places > 0; places /= 4) {
    const Index apart = (n - done) / kTurn / places * kTurn;
    for (Index start = done; start < done + apart; start += kTurn) {
      for (Index at = start; at < start + places * apart; at += apart) {
        for (Index i = at; i < at + kTurn; i += kGroup * kStep) group(i);
      }
    }
    done += places * apart;
  }
  one_by_one(done, n);
}

// Real factors leave the parts apart, so that a plain or conjugated copy keeps its infinities.
template <class T>
void add(const AddRun<T>& run, Index n) {
  const bool real = std::imag(run.alpha) == 0 && std::imag(run.beta) == 0;
  (real ? add_with<T, false> : add_with<T, kComplex<T>>)(run, n);
}

template <class T>
constexpr AddKernels<T> kTable = {add<T>, fence};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
