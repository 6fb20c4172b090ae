// Operations that take matrices an element at a time, whatever their layouts.
#pragma once

#include <ridge/elementwise.h>

#include "cpu/level1.h"

namespace ridge::cpu {

/// Streaming this much takes a few times as long as handing it to a worker.
inline constexpr Index kBytesPerThread = Index{96} << 10;

/// Calls work(j, rows) for each column, sharing them among threads.
template <class T, class Work>
void for_each_column(const Context& ctx, const Band& a, const Work& work) {
  const Team team(ctx, std::min(a.cols, a.extent() * kBytes<T> / kBytesPerThread));
  team.run([&](int part) {
    const Range cols = a.share_of_columns(part, team.size(), 1);
    for (Index j = cols.begin; j < cols.end; ++j) work(j, a.rows_of({j, j + 1}));
  });
}

/// C = beta C, where a zero beta overwrites.
template <class T>
void scale(const Context& ctx, const Columns<T>& c, T beta);

/// D = alpha R + beta C. An operand whose factor is zero is not read.
template <class T>
void add(const Context& ctx, T alpha, const detail::Encoded<const void>& r, T beta,
         const detail::Encoded<const void>& c, const detail::Encoded<void>& d, bool saturate);

}  // namespace ridge::cpu
