// Level 1: deals vectors out to threads and kernels. Inline, as a short call takes nanoseconds.
#pragma once

#include <array>

#include "cpu/kernels.h"
#include "cpu/team.h"

namespace ridge::cpu {

/// Streaming this much takes a few times as long as handing it to a worker.
inline constexpr Index kBytesPerThread = Index{96} << 10;

template <class T>
RIDGE_INLINE void run_kernel(typename MapKernels<T>::Update kernel, Index n, T alpha,
                             Strided<const T> x, T beta, Strided<T> y) {
  kernel(n, x.first, x.step, x.conjugated, y.first, y.step, alpha, beta);
}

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

template <class T, class Work>
__attribute__((noinline)) void spread_over_team(const Context& ctx, Index n, const Work& work) {
  const Team team(ctx, n * kBytes<T> / kBytesPerThread);
  team.run([&](int part) {
    const Index begin = share(n, part, team.size(), kPerLine<T>);
    work(begin, share(n, part + 1, team.size(), kPerLine<T>) - begin);
  });
}

/// Calls work(begin, count) for runs that cover n elements: on several threads if they are
/// `independent` and many.
template <class T, class Work>
RIDGE_INLINE void spread(const Context& ctx, Index n, bool independent, const Work& work) {
  if (n * kBytes<T> < 2 * kBytesPerThread || !independent) return work(0, n);
  spread_over_team<T>(ctx, n, Work(work));  // The copy keeps the short path's values in registers.
}

/// For a reduction's strided operands.
inline constexpr Index kGatherBytes = 2048;

template <class T, class Result, class Merge, class Reduce>
__attribute__((noinline)) Result reduce_in_chunks(const Context& ctx, Index n, bool gathers,
                                                  const Merge& merge, const Reduce& reduce) {
  const auto reduce_range = [&](Index begin, Index end) {
    alignas(kLineBytes) std::byte buffers[2 * kGatherBytes];
    const Index length = gathers ? kGatherBytes / kBytes<T> : end - begin;
    const auto run = [&](Index i) {
      return reduce(i, std::min(length, end - i), reinterpret_cast<T*>(buffers),
                    reinterpret_cast<T*>(buffers + kGatherBytes));
    };
    Result result = run(begin);
    for (Index i = begin + length; i < end; i += length) result = merge(result, run(i));
    return result;
  };
  // n alone fixes the chunks, and their results are merged in order.
  constexpr Index kMostChunks = 128;
  const auto worth = static_cast<std::uint64_t>(n * kBytes<T> / kBytesPerThread);
  const Index chunks = std::min(kMostChunks, static_cast<Index>(std::bit_floor(worth)));
  if (chunks <= 1) return reduce_range(0, n);
  std::array<Result, kMostChunks> results;
  const Team team(ctx, chunks);
  team.run([&](int part) {
    for (Index c = share(chunks, part, team.size()); c < share(chunks, part + 1, team.size());
         ++c) {
      results[c] = reduce_range(share(n, c, chunks, 256), share(n, c + 1, chunks, 256));
    }
  });
  for (Index c = 1; c < chunks; ++c) results[0] = merge(results[0], results[c]);
  return results[0];
}

/// Merges, in order, reduce(begin, count, buffer, other_buffer) over runs that cover n > 0
/// elements. If it `gathers`, the runs fit in the buffers.
template <class T, class Merge, class Reduce>
RIDGE_INLINE auto reduce(const Context& ctx, Index n, bool gathers, const Merge& merge,
                         const Reduce& reduce) {
  using Result = decltype(reduce(0, n, nullptr, nullptr));
  if (n * kBytes<T> < 2 * kBytesPerThread && !gathers) return reduce(0, n, nullptr, nullptr);
  return reduce_in_chunks<T, Result>(ctx, n, gathers, merge, Reduce(reduce));
}

}  // namespace ridge::cpu
