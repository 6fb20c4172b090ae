// Level 1: operations that take two vectors element by element.
#include "cpu/kernels/simd.h"

RIDGE_BEGIN_KERNELS

// Which of x and y an operation reads and writes. It always reads x and writes y.
enum class Uses : std::uint8_t { x_to_y, both_to_y, both_to_both };

// One element in a vector of its own. Gathering strided ones costs more than it saves.
template <class T>
using Single = Lanes<Real<T>, kParts<T>>;

// make(V{}) gives the operation on vectors of type V, which updates its two arguments.
template <Uses kUses, class X, class T, class Make>
RIDGE_INLINE void map(Index n, X* x, Index x_step, T* y, Index y_step, const Make& make) {
  if (x_step != 1 || y_step != 1) [[unlikely]] {
    const auto operate = make(Single<T>{});
    RIDGE_PRAGMA(GCC unroll 4)
    for (Index i = 0; i < n; ++i, x += x_step, y += y_step) {
      auto a = load_as<Single<T>>(x);
      auto b = kUses == Uses::x_to_y ? a : load_as<Single<T>>(y);
      operate(a, b);
      store(y, b);
      if constexpr (kUses == Uses::both_to_both) store(x, a);
    }
    return;
  }

  constexpr Index kStep = kLanes<T>;
  const auto operate = make(Vec<T>{});
  // All loads go before any store, which they might otherwise have to wait for.
  const auto step = [&]<int kCount>(std::integral_constant<int, kCount>, Index i, auto mask)
                        RIDGE_LAMBDA {
                          Vec<T> a[kCount];
                          Vec<T> b[kCount];
                          RIDGE_UNROLL
                          for (int v = 0; v < kCount; ++v) {
                            a[v] = load(x + i + v * kStep, mask);
                            b[v] = kUses == Uses::x_to_y ? a[v] : load(y + i + v * kStep, mask);
                            operate(a[v], b[v]);
                          }
                          RIDGE_UNROLL
                          for (int v = 0; v < kCount; ++v) store(y + i + v * kStep, b[v], mask);
                          if constexpr (kUses == Uses::both_to_both) {
                            RIDGE_UNROLL
                            for (int v = 0; v < kCount; ++v) store(x + i + v * kStep, a[v], mask);
                          }
                        };
  constexpr std::integral_constant<int, 1> kOne;
  constexpr std::integral_constant<int, 4> kFour;
  Index i = 0;
  if (n >= 8 * kStep) {
    i = -misalignment(y, kVectorBytes) & (kStep - 1);
    if (i != 0) step(kOne, 0, first<T>(i));
    for (; i + 4 * kStep <= n; i += 4 * kStep) step(kFour, i, Whole{});
  }
  for (; i + kStep <= n; i += kStep) step(kOne, i, Whole{});
  if (i < n) step(kOne, i, first<T>(n - i));
}

enum class Formula : std::uint8_t { scale, axpy, axpby };

template <class T, bool kCross, Formula kFormula>
void update(Index n, const T* x, Index x_step, bool conjugated, T* y, Index y_step, T alpha,
            T beta) {
  constexpr Uses kUses = kFormula == Formula::scale ? Uses::x_to_y : Uses::both_to_y;
  map<kUses>(n, x, x_step, y, y_step, [&]<class V>(V) RIDGE_LAMBDA {
    const auto by_alpha = Multiplier<T, V, kCross>::of(alpha, conjugated);
    const auto by_beta = Multiplier<T, V, kCross>::of(beta);
    return [=](V& a, V& b) RIDGE_LAMBDA {
      if constexpr (kFormula == Formula::axpby) b = by_beta.times(b);
      b = kFormula == Formula::scale ? by_alpha.times(a) : by_alpha.times_plus(a, b);
    };
  });
}

template <class T>
void copy(Index n, const T* x, Index x_step, bool conjugated, T* y, Index y_step, T, T) {
  if (kComplex<T> && conjugated) {
    return update<T, false, Formula::scale>(n, x, x_step, true, y, y_step, 1, 0);
  }
  map<Uses::x_to_y>(n, x, x_step, y, y_step,
                    []<class V>(V) RIDGE_LAMBDA { return [](V& a, V& b) RIDGE_LAMBDA { b = a; }; });
}

constexpr int real_lane(int lane) { return lane & ~1; }
constexpr int imaginary_lane(int lane) { return lane | 1; }

template <class T>
void multiply(Index n, const T* x, Index x_step, bool conjugated, T* y, Index y_step, T, T) {
  map<Uses::both_to_y>(n, x, x_step, y, y_step, [&]<class V>(V) RIDGE_LAMBDA {
    const V signs = conjugated ? alternate<V>(1, -1) : alternate<V>(-1, 1);
    return [=](V& a, V& b) RIDGE_LAMBDA {
      if constexpr (kComplex<T>) {
        b = Multiplier<T, V>{shuffle<real_lane>(a, a, kEachLane<V>),
                             shuffle<imaginary_lane>(a, a, kEachLane<V>) * signs}
                .times(b);
      } else {
        b *= a;
      }
    };
  });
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
  map<Uses::both_to_both>(n, x, x_step, y, y_step, [&]<class V>(V) RIDGE_LAMBDA {
    return [=](V& a, V& b) RIDGE_LAMBDA {
      const V old_a = a;
      a = mul_add(splat<V>(h11), a, b * h12);
      b = mul_add(splat<V>(h21), old_a, b * h22);
    };
  });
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
