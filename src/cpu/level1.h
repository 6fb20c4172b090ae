// Level 1: deals vectors out to threads and kernels. Inline, as a short call takes nanoseconds.
#pragma once

#include <array>
#include <numeric>

#include "cpu/kernels.h"
#include "cpu/level1_kernels.h"
#include "cpu/team.h"

namespace ridge::cpu {

/// y = alpha x + beta y on the calling thread, reading nothing whose factor is zero.
template <class T>
RIDGE_INLINE void combine(Index n, T alpha, Strided<const T> x, T beta, Strided<T> y) {
  const auto& table = kernels<MapKernels<T>>();
  if (alpha == T{0}) [[unlikely]] {
    if (beta == T{1}) return;
    if (beta == T{0}) {
      for (Index i = 0; i < n; ++i) y[i] = 0;
      return;
    }
    x = y.read_only();
    std::swap(alpha, beta);
  }
  const bool real = kComplex<T> && std::imag(alpha) == 0 && std::imag(beta) == 0;
  const auto& by = real ? table.by_real : table.by_any;
  run_kernel(beta == T{0} ? by.scale : beta == T{1} ? by.axpy : by.axpby, n, alpha, x, beta, y);
}

/// x itself if it is plain, and otherwise a plain copy of it in `buffer`.
template <class T>
RIDGE_INLINE const T* gathered(Index n, Strided<const T> x, T* buffer) {
  if (x.is_plain()) return x.first;
  run_kernel<T>(kernels<MapKernels<T>>().copy, n, 0, x, 0, {buffer, 1});
  return buffer;
}

/// A thread's least share of a pass over vectors, counting all of them.
inline constexpr Index kShareBytes = Index{72} << 10;

/// The bytes of cache that n elements take up.
template <class T>
Index footprint(Index n, Strided<T> x) {
  return n * std::clamp(std::abs(x.step) * kBytes<T>, Index{sizeof(T)}, kLineBytes);
}

template <class T, class Work>
__attribute__((noinline)) void spread_over_team(const Context& ctx, Index n, Index bytes,
                                                const Work& work) {
  const Team team(ctx, bytes / kShareBytes);
  team.run([n, parts = team.size(), work](int part) {
    const Index begin = share(n, part, parts, kPerLine<T>);
    work(begin, share(n, part + 1, parts, kPerLine<T>) - begin);
  });
}

/// Calls work(begin, count) for runs that cover n pairs of elements, on several threads if it can.
/// y is written, and x too if it `writes_x`.
template <class T, class Work>
RIDGE_INLINE void spread(const Context& ctx, Index n, Strided<const T> x, Strided<T> y,
                         bool writes_x, Work work) {
  // A vector that is updated in place counts twice, as its lines also go back.
  const Index bytes = footprint(n, x) + footprint(n, y);
  if (bytes < 2 * kShareBytes || (writes_x && x.step == 0) ||
      !are_independent(n, x, y.read_only())) {
    return work(0, n);
  }
  spread_over_team<T>(ctx, n, bytes, Work(work));  // The copy keeps the original in registers.
}

template <class Result, class Merge, class Reduce>
__attribute__((noinline)) Result reduce_in_chunks(const Context& ctx, Index n, Index bytes,
                                                  const Merge& merge, const Reduce& reduce) {
  // The shape alone fixes the chunks, and their results are merged in order. While the L1 cache is
  // a fair part of the whole, a chunk fits in it; but not a search's, which ends in a second look.
  constexpr Index kMostChunks = 128;
  constexpr Index kMostSmall = std::same_as<Result, Extreme> ? 1 : 8;
  const Index wanted = std::max(std::min(kMostSmall, ceil_div(bytes, kShortBytes * 2 / 3)),
                                ceil_div(bytes, kChunkBytes * 3 / 4));
  const Index length = round_up(ceil_div(n, std::min(kMostChunks, round_up(wanted, 2))), 16);
  const Index chunks = ceil_div(n, length);
  alignas(kLineBytes) std::array<Result, kMostChunks> results;
  const Team team(ctx, std::min(chunks, bytes / kShareBytes));
  team.run([=, parts = team.size(), results = results.data()](int part) {
    const Index begin = share(chunks, part, parts);
    const Index end = share(chunks, part + 1, parts);
    const bool backwards = vectors_go_backwards();
    for (Index i = begin; i < end; ++i) {
      const Index c = backwards ? begin + end - 1 - i : i;
      results[c] = reduce(c * length, std::min(length, n - c * length));
    }
  });
  return std::accumulate(&results[1], results.data() + chunks, results[0], merge);
}

/// Merges, in order and as a Wide, reduce(begin, count) over runs that cover n > 0 elements. They
/// take up `bytes`.
template <class Wide, class Merge, class Reduce>
RIDGE_INLINE auto reduce(const Context& ctx, Index n, Index bytes, Merge merge, Reduce reduce) {
  if (bytes <= kShortBytes) return reduce(0, n);
  return decltype(reduce(0, n))(reduce_in_chunks<Wide>(ctx, n, bytes, merge, Reduce(reduce)));
}

}  // namespace ridge::cpu
