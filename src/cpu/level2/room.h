// The room that level 2 needs for sums and copies, and how it does without.
#pragma once

#include "cpu/level1/run.h"
#include "cpu/level2/kernels.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {

/// Room for `count` sums, with the kernels' margins and any alignment.
template <class T>
Index room_for(Index count) {
  return round_up(count, kPerLine<T>) + 2 * kMargin<T> + kPerLine<T>;
}

/// Whether to copy a vector that is read along the matrix's rows. Each group of columns loads its
/// ends under a mask, which takes hundreds of cycles if the lanes that are off lie in a page that
/// is not mapped.
template <class T>
bool is_worth_copying(const Strided<const T>& x, const Band& a) {
  constexpr Index kPageBytes = 4096;
  const auto is_near_edge = [](const T* at) {
    return misalignment(at + kPerLine<T>, kPageBytes) < 2 * kPerLine<T>;
  };
  if (!x.is_plain()) return true;
  return a.rows * kBytes<T> <= 512 * a.cols &&
         (is_near_edge(x.first) || is_near_edge(x.first + a.rows));
}

/// x itself, or a copy in `room`, which needs room_for(count).
template <class T>
const T* copied_if(bool copies, Index count, const Strided<const T>& x, T* room, const T* matrix) {
  if (!copies) return x.first;
  T* copy = room + kMargin<T> + misalignment(matrix);
  run_kernel<T>(kernels<MapKernels<T>>().copy, count, 0, x, 0, {copy, 1});
  return copy;
}

/// Row i of the sweep's matrix times x: the way that needs no memory, for when it has run out.
template <class T, class X>
T row_times(const Sweep<T>& sweep, Index i, Strided<X> x, bool skip_diagonal = false) {
  const Columns<const T>& a = sweep.a;
  const bool hermitian = sweep.pass == Pass::both && sweep.conjugate_down != sweep.conjugate_across;
  T sum = 0;
  const Range down = sweep.pass == Pass::across ? Range{} : a.cols_of({i, i + 1});
  for (Index j = down.begin; j < down.end; ++j) {
    if (j == i && (skip_diagonal || sweep.pass == Pass::both)) continue;
    sum += times(conjugate_if(sweep.conjugate_down, a.column(j)[i]), x.value(j));
  }
  const Range across = sweep.pass == Pass::down ? Range{} : a.rows_of({i, i + 1});
  for (Index j = across.begin; j < across.end; ++j) {
    if (j == i && skip_diagonal) continue;
    const T entry = conjugate_if(sweep.conjugate_across, a.column(i)[j]);
    sum += times(j == i && hermitian ? T{std::real(entry)} : entry, x.value(j));
  }
  return sum;
}

}  // namespace ridge::cpu
