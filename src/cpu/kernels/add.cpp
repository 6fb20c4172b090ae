// D = alpha R + beta C along one run of elements. Memory bounds it, so encodings and options are
// tested inside the loop, where they are predicted, rather than compiled for each combination.
#include "cpu/kernels/simd.h"

RIDGE_BEGIN_KERNELS

using detail::Encoding;
// Bytes between the prefetch of an input and its use. The hardware's own stops at each page's end.
constexpr Index kAhead = 2048;

RIDGE_INLINE Vec<float> widen(Halves narrow) { return as<Vec<float>>(to_words(narrow) << 16); }

// As BFloat16's constructor.
RIDGE_INLINE Halves narrow(Vec<float> wide, bool saturate) {
  using Signed = Lanes<std::int32_t>;
  const auto bits = as<Words>(wide);
  const auto size = as<Signed>(bits & 0x7FFFFFFF);
  Words rounded = bits + 0x7FFF + (bits >> 16 & 1);
  if (saturate) rounded = size > 0x7F7F0000 ? (bits & 0x80000000) | 0x7F7F0000 : rounded;
  rounded = size > 0x7F800000 ? bits | 0x400000 : rounded;
  return to_halves(rounded >> 16);
}

template <class T, bool kCross>
void add_with(const AddRun<T>& shared, Index n) {
  using V = Vec<T>;
  constexpr Index kStep = kLanes<T>;
  constexpr bool kMayBeNarrow = std::same_as<T, float>;
  const AddRun<T> run = shared;  // A copy that no store can alias.
  const auto alpha = Multiplier<T, V, kCross>::of(run.alpha, run.conjugate_r);
  const auto beta = Multiplier<T, V, kCross>::of(run.beta, run.conjugate_c);

  // `count` is kStep, as a constant, in all but the first and last steps.
  const auto step = [&]<class Count>(Index i, Count count) RIDGE_LAMBDA {
    constexpr bool kWhole = !std::same_as<Count, Index>;
    const auto read = [&](const void* data, Encoding encoding) RIDGE_LAMBDA {
      if constexpr (kMayBeNarrow) {
        if (encoding == Encoding::bfloat16) {
          prefetch_to_l2(static_cast<const BFloat16*>(data) + i, kAhead);
          Halves halves = ~Halves{};  // NaN in the spare lanes, as load has it.
          std::memcpy(&halves, static_cast<const BFloat16*>(data) + i, count * sizeof(BFloat16));
          return widen(halves);
        }
      }
      const T* at = static_cast<const T*>(data) + i;
      prefetch_to_l2(at, kAhead);
      return kWhole ? load(at) : load(at, first<T>(count));
    };
    V result{};
    if (run.c != nullptr) result = beta.times(read(run.c, run.c_encoding));
    if (run.r != nullptr) {
      const V r = read(run.r, run.r_encoding);
      if (run.c == nullptr) {
        result = alpha.times(r);
      } else {
        result = kComplex<T> ? alpha.times_plus(r, result) : fused(alpha.straight, r, result);
      }
    }

    if constexpr (kMayBeNarrow) {
      if (run.d_encoding == Encoding::bfloat16) {
        void* at = static_cast<BFloat16*>(run.d) + i;
        const Halves halves = narrow(result, run.saturate);
        if (kWhole && run.bypass_cache) return store_past_cache(at, halves);
        std::memcpy(at, &halves, count * sizeof(BFloat16));
        return;
      }
    }
    T* at = static_cast<T*>(run.d) + i;
    if (!kWhole) return store(at, result, first<T>(count));
    run.bypass_cache ? store_past_cache(at, result) : store(at, result);
  };

  const Index past_boundary = run.d_encoding == Encoding::wide
                                  ? misalignment(static_cast<T*>(run.d), kVectorBytes)
                                  : misalignment(static_cast<BFloat16*>(run.d), sizeof(Halves));
  Index i = std::min(n, -past_boundary & (kStep - 1));
  if (i != 0) step(0, i);
  for (; i + kStep <= n; i += kStep) step(i, std::integral_constant<Index, kStep>());
  if (i < n) step(i, n - i);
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
