// Level 3: sums of a few terms, where a tile would spend most of its time starting and finishing.
// A column of B stays in registers while one of C passes by. The bits are the tiles'.
#include "cpu/level3/kernels/epilogue.h"
#include "cpu/level3/kernels/sums.h"

RIDGE_BEGIN_KERNELS

// Near the tip of a triangle.
template <class T>
__attribute__((noinline)) void finish_short(const Product<T>& block, const T* sums, T* c,
                                            Index rows) {
  Epilogue<T>::of(block.alpha.value, block.beta.value).choose([&](const auto& result) RIDGE_LAMBDA {
    with_rows<T>(rows, [&](auto some)
                           RIDGE_LAMBDA { store_run(c, result(load(sums, some), c, some), some); });
  });
}

template <class T, int kDepth>
void multiply_columns(const Product<T>& block) {
  using V = Vec<T>;
  constexpr Index kStep = kLanes<T>;
  // Copies that no store can alias.
  const Columns<T> c = block.c.copy();
  const T* const a = block.a.data;
  const Index a_step = block.a.col_step;
  const bool conjugate_a = block.a.conjugated, conjugate_b = block.b.conjugated;
  const auto epilogue = Epilogue<T>::of(block.alpha.value, block.beta.value);
  for (Index j = 0; j < c.cols; ++j) {
    const Index begin = std::max<Index>(j - c.above, 0), end = std::min(c.rows, j + c.below + 1);
    T* const column = c.base + j * c.step;
    V factors[kDepth][kParts<T>];
    const T* b = block.b.at(0, j);
    RIDGE_UNROLL
    for (int k = 0; k < kDepth; ++k, b = stepped(b, block.b.row_step)) {
      RIDGE_UNROLL
      for (int part = 0; part < kParts<T>; ++part) {
        factors[k][part] = splat<V>(reinterpret_cast<const Real<T>*>(b)[part]);
      }
    }
    // For a vector at each of `rows`.
    const auto sums_at = [&]<int kCount>(const Index(&rows)[kCount]) RIDGE_LAMBDA {
      Sums<T, kCount, 1> sums;
      sums.clear();
      RIDGE_UNROLL
      for (int i = 0; i < kDepth * kCount; ++i) {
        const int k = i / kCount, v = i % kCount;
        const V loaded = load(a + k * a_step + rows[v]);
        const V term = kComplex<T> ? in_register(loaded) : loaded;
        RIDGE_UNROLL
        for (int part = 0; part < kParts<T>; ++part) {
          sums.columns[part][v] = mul_add(term, factors[k][part], sums.columns[part][v]);
        }
      }
      sums.combine(conjugate_a, conjugate_b);
      return sums;
    };
    const auto finish = [&](auto& sums, const Index* rows, const auto& result) RIDGE_LAMBDA {
      sums.for_each([&](V& sum, int, int v)
                        RIDGE_LAMBDA { sum = result(sum, column + rows[v], Whole{}); });
    };
    const auto put = [&](auto& sums, const Index* rows) RIDGE_LAMBDA {
      sums.for_each([&](V sum, int, int v) RIDGE_LAMBDA { store(column + rows[v], sum); });
    };

    // The first vector and the last two may overlap others, so they read C first and write it last.
    const Index top = std::min(begin, c.rows - kStep), last = std::max(end - kStep, top);
    const Index edges[] = {top, std::max(last - kStep, top), last};
    auto at_edges = sums_at(edges);
    if (RIDGE_RARELY(end - begin < kStep)) {
      alignas(V) std::byte storage[sizeof(V)];
      store(storage, at_edges.columns[0][0]);
      const T* const sums = reinterpret_cast<const T*>(storage) + (begin - top);
      if (end > begin) finish_short(block, sums, column + begin, end - begin);
      continue;
    }
    const T* const next = j + 1 < c.cols ? column + c.step : column;
    const auto go_down = [&](const auto& result) RIDGE_LAMBDA {
      finish(at_edges, edges, result);
      for (Index i = (begin & -kStep) + kStep; i < last - kStep; i += 2 * kStep) {
        const Index pair[] = {i, i + kStep};
        auto sums = sums_at(pair);
        finish(sums, pair, result);
        put(sums, pair);
        prefetch(next + i);
      }
    };
    // Longer sums have time for the epilogue's tests, which spares a copy of the loop for each.
    if constexpr (kDepth * kParts<T> <= 4) {
      epilogue.choose(go_down);
    } else {
      go_down([&](V sum, const T* at, Whole whole) RIDGE_LAMBDA {
        epilogue.choose([&](const auto& result) RIDGE_LAMBDA { sum = result(sum, at, whole); });
        return sum;
      });
    }
    put(at_edges, edges);
  }
}

template <class T, int... kDepth>
constexpr auto of_each_depth(std::integer_sequence<int, kDepth...>) {
  return ShallowKernels<T>{{multiply_columns<T, kDepth + 1>...}};
}
template <class T>
constexpr ShallowKernels<T> kTable =
    of_each_depth<T>(std::make_integer_sequence<int, ShallowKernels<T>::deepest(kIsa)>());

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
