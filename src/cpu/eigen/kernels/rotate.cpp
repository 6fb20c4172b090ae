// A sequence of plane rotations. The column that passes from each to the next stays in registers.
#include "cpu/eigen/kernels.h"
#include "cpu/lapack/kernels/column.h"

RIDGE_BEGIN_KERNELS

// Backwards, the columns of a pair change places, and so the sine its sign.
template <class R, int kVectors, class M>
RIDGE_INLINE void rotate_rows(R* at, Index step, Index count, const R* c, const R* s, Index way,
                              M last) {
  using V = Vec<R>;
  const auto read = [&](int v) RIDGE_LAMBDA {
    return v + 1 < kVectors ? load(at + v * kLanes<R>) : load_or_zero(at + v * kLanes<R>, last);
  };
  const auto write = [&](R* to, int v, V value) RIDGE_LAMBDA {
    v + 1 < kVectors ? store(to + v * kLanes<R>, value)
                     : store_run(to + v * kLanes<R>, value, last);
  };
  V carried[kVectors];
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v) carried[v] = read(v);
  for (; count > 0; --count, c += way, s += way) {
    const V cosine = splat<V>(*c), sine = splat<V>(way > 0 ? *s : -*s);
    R* const before = std::exchange(at, at + step);
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const V next = read(v);
      write(before, v, mul_add(cosine, carried[v], sine * next));
      carried[v] = mul_add(-sine, carried[v], cosine * next);
    }
  }
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v) write(at, v, carried[v]);
}

template <class R>
void rotate_columns(const Block<R>& a, const R* c, const R* s, bool is_forwards) {
  constexpr Index kTall = 8;
  const Index count = a.cols - 1, way = is_forwards ? 1 : -1, start = is_forwards ? 0 : count - 1;
  if (count <= 0) return;
  R* const column = a.at(0, is_forwards ? 0 : count);
  Index i = 0;
  for (; i + kTall * kLanes<R> <= a.rows; i += kTall * kLanes<R>) {
    rotate_rows<R, kTall>(column + i, way * a.step, count, c + start, s + start, way, Whole{});
  }
  for (; i + 2 * kLanes<R> <= a.rows; i += 2 * kLanes<R>) {
    rotate_rows<R, 2>(column + i, way * a.step, count, c + start, s + start, way, Whole{});
  }
  for (; i < a.rows; i += kLanes<R>) {
    rotate_rows<R, 1>(column + i, way * a.step, count, c + start, s + start, way,
                      between<R>(0, a.rows - i));
  }
}

template <class R>
constexpr RotationKernels<R> kTable = {rotate_columns<R>};

RIDGE_END_KERNELS
RIDGE_EXPORT_KERNELS(float)
RIDGE_EXPORT_KERNELS(double)
