// Batches of small real products, where setting up the engine's tiles would cost as much as using
// them. These kernels loop over the members themselves and prefetch later ones. The bits are the
// tiles'.
#include "cpu/batch/kernels.h"
#include "cpu/simd/simd.h"

RIDGE_BEGIN_KERNELS

using batched::Products;

// How many vectors stay in registers.
constexpr int kHeld = kVectorBytes >= 32 ? kRegisters * 3 / 4 : 0;

// The member to prefetch while this one is computed.
RIDGE_INLINE Index upcoming(Index member, Range members) {
  return std::min(member + 3, members.end - 1);
}

// C is one vector tall. A stays in registers while B's columns pass by.
template <class T, class V, int kDepth>
void multiply_short(const Products<T>& shared, Range members) {
  const Products<T> p = shared;  // A copy that no store can alias.
  const Mask rows = first<T>(p.c.shape.rows);
  const bool whole = !kMasksAreFree && p.c.shape.rows == kCountOf<V>;
  const Index cols = p.c.shape.cols;
  const Index b_step = p.b.shape.col_step;
  const Index c_step = p.c.shape.col_step;
  const V alpha = splat<V>(p.alpha.value);
  const V beta = splat<V>(p.beta.value);
  const bool overwrite = p.beta.value == 0;
  // One line for each column would be too many for shorter ones.
  constexpr bool kPrefetches = sizeof(V) == kLineBytes;
  for (Index member = members.begin; member < members.end; ++member) {
    const auto distance = [&](const auto& x) RIDGE_LAMBDA {
      return reinterpret_cast<Index>(x.start(upcoming(member, members))) -
             reinterpret_cast<Index>(x.start(member));
    };
    const Index a_ahead = distance(p.a), b_ahead = distance(p.b), c_ahead = distance(p.c);
    V held[kDepth];
    const T* a = p.a.start(member);
    RIDGE_UNROLL
    for (V& column : held) {
      if (kPrefetches) prefetch(a, a_ahead);
      column = load_as<V>(a, rows);
      a = stepped(a, p.a.shape.col_step);
    }
    // A load waits for any recent store whose whole vector it overlaps, even modulo 4096 bytes, as
    // B and C of large allocations do. So columns go backwards, and C is read one column early.
    const T* b = p.b.start(member) + (cols - 1) * b_step;
    T* c = p.c.start(member) + (cols - 1) * c_step;
    V old = overwrite ? V{} : load_as<V>(c, rows);
    for (Index j = cols; j-- > 0; b -= b_step, c -= c_step) {
      if (kPrefetches) prefetch(b, b_ahead), prefetch(c, c_ahead);
      V sum{};
      RIDGE_UNROLL
      for (int k = 0; k < kDepth; ++k) sum = mul_add(held[k], splat<V>(b[k]), sum);
      sum = overwrite ? sum * alpha : mul_add(sum, alpha, old * beta);
      if (!overwrite && j > 0) old = load_as<V>(c - c_step, rows);
      whole ? store(c, sum) : store(c, sum, rows);
    }
  }
}

// kCols of C's columns, from (top, left), stay in registers. Meanwhile it prefetches the same share
// of member `later`, guessing that its operands are as large as B and have no gaps.
template <class T, int kVectors, int kCols>
void multiply_columns(const Products<T>& p, Index member, Index top, Index left, Index later) {
  using V = Vec<T>;
  constexpr int kLast = kVectors - 1;
  const Mask last_rows = between<T>(0, p.c.shape.rows - top - Index{kLast} * kLanes<T>);
  const auto for_each_vector = [&](const auto& visit) RIDGE_LAMBDA {
    RIDGE_UNROLL
    for (int v = 0; v < kLast; ++v) visit(v, Index{v} * kLanes<T>, Whole{});
    visit(kLast, Index{kLast} * kLanes<T>, last_rows);
  };
  const T* a = p.a.start(member) + top;
  const T* b = p.b[member].at(0, left);
  const T* const operands[] = {p.a.start(later), p.b.start(later), p.c.start(later)};
  Index ahead = left * p.a.shape.cols * kBytes<T>;
  V sums[kCols][kVectors];
  RIDGE_UNROLL
  for (int i = 0; i < kCols * kVectors; ++i) sums[i / kVectors][i % kVectors] = V{};

  for (Index k = p.a.shape.cols; k > 0; --k, a += p.a.shape.col_step, b += p.b.shape.row_step) {
    RIDGE_UNROLL
    for (const T* operand : operands) prefetch(operand, ahead);
    ahead += kCols * kBytes<T>;
    V column[kVectors];
    for_each_vector([&](int v, Index i, auto mask)
                        RIDGE_LAMBDA { column[v] = in_register(load(a + i, mask)); });
    const T* element = b;
    RIDGE_UNROLL
    for (auto& sum : sums) {
      const V factor = splat<V>(*element);
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) sum[v] = mul_add(column[v], factor, sum[v]);
      element = stepped(element, p.b.shape.col_step);
    }
  }

  const V alpha = splat<V>(p.alpha.value);
  const V beta = splat<V>(p.beta.value);
  const Index c_step = p.c.shape.col_step;
  T* const start = p.c[member].at(top, left);
  const auto for_each_sum = [&](const auto& visit) RIDGE_LAMBDA {
    T* c = start;
    RIDGE_UNROLL
    for (auto& sum : sums) {
      for_each_vector([&](int v, Index i, auto mask) RIDGE_LAMBDA { visit(sum[v], c + i, mask); });
      c = stepped(c, c_step);
    }
  };
  if (p.beta.value == 0) {
    for_each_sum([&](V& sum, T*, auto) RIDGE_LAMBDA { sum *= alpha; });
  } else {
    for_each_sum([&](V& sum, T* c, auto mask)
                     RIDGE_LAMBDA { sum = mul_add(sum, alpha, load(c, mask) * beta); });
  }
  const bool whole = !kMasksAreFree && last_rows == first<T>(kLanes<T>);
  for_each_sum([&](V& sum, T* c, auto mask)
                   RIDGE_LAMBDA { whole ? store(c, sum) : store(c, sum, mask); });
}

template <class T, class V, int... kDepth>
constexpr auto of_each_depth(std::integer_sequence<int, kDepth...>) {
  return std::array<void (*)(const Products<T>&, Range), kHeld>{
      multiply_short<T, V, kDepth + 1>...};
}
template <class T, class V>
constexpr auto kShort = of_each_depth<T, V>(std::make_integer_sequence<int, kHeld>());

constexpr int widest(int vectors) { return kHeld / std::max(vectors, 2); }

template <class T, int kVectors, int... kCol>
constexpr auto of_each_width(std::integer_sequence<int, kCol...>) {
  return std::array<void (*)(const Products<T>&, Index, Index, Index, Index), widest(1)>{
      multiply_columns<T, kVectors, kCol + 1>...};
}
template <class T, int... kVector>
constexpr auto of_each_height(std::integer_sequence<int, kVector...>) {
  return std::array{
      of_each_width<T, kVector + 1>(std::make_integer_sequence<int, widest(kVector + 1)>())...};
}

template <class T>
void multiply(const Products<T>& p, Range members) {
  const Index rows = p.c.shape.rows;
  const Index cols = p.c.shape.cols;
  const Index depth = p.a.shape.cols;
  if (kHeld == 0) return;
  if (rows <= kLanes<T> && depth <= kHeld && p.b.shape.row_step == 1) {
    // Ice Lake loads two 256-bit vectors a cycle, but hardly more than one of 512 bits.
    using Half = Lanes<T, 32 / sizeof(T)>;
    return (rows <= kCountOf<Half> ? kShort<T, Half> : kShort<T, Vec<T>>)[depth - 1](p, members);
  }
  constexpr int kTallest = std::min(kRegisters / 8, ShallowKernels<T>::kLargestSide / kLanes<T>);
  static constexpr auto kColumns = of_each_height<T>(std::make_integer_sequence<int, kTallest>());
  const Index vectors = ceil_div(rows, kLanes<T>);
  const Index width = even_block(cols, widest(std::min<Index>(vectors, kTallest)), 1);
  for (Index i = members.begin; i < members.end; ++i) {
    for (Index j = 0; j < cols; j += width) {
      for (Index v = 0; v < vectors; v += kTallest) {
        kColumns[std::min<Index>(vectors - v, kTallest) - 1][std::min(width, cols - j) - 1](
            p, i, v * kLanes<T>, j, upcoming(i, members));
      }
    }
  }
}

template <class T>
constexpr ShallowKernels<T> kTable = {multiply<T>};

RIDGE_END_KERNELS
RIDGE_EXPORT_KERNELS(float)
RIDGE_EXPORT_KERNELS(double)
