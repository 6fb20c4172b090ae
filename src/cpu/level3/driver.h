// Level 3's one loop nest: pack, tile, finish. gemm, symm, syrk and matmul differ only in those.
#pragma once

#include <utility>

#include "cpu/level3/schedule.h"

namespace ridge::cpu {

/// Covers what C holds, on this thread. `block` is the first column of the current block of B.
///   pack_b(terms, cols, block)                     just before their first use;
///   pack_a(rows, terms, height)                    unless they were the last to be packed;
///   tile(rows, terms, cols, block, height)         adds those terms to the sums;
///   finish(rows, cols)                             once the last are in, while they are in cache.
RIDGE_INLINE void drive(const Band& c, Index depth, const Blocking& size, auto panel_height,
                        auto pack_b, auto pack_a, auto tile, auto finish) {
  for (Index k = 0; k == 0 || k < depth; k += size.depth) {
    const Range terms{k, std::min(k + size.depth, depth)};
    Index packed = -1;
    for (Index block = 0; block < c.cols; block += size.cols) {
      const Index end = std::min(block + size.cols, c.cols);
      const Range held = c.rows_of({block, end});
      const Index top = held.begin / size.rows * size.rows;
      for (Range rows{0, top}; rows.end < held.end;) {
        const Index i = rows.end;
        // Panels that come one at a time may differ in height, and so share out the last rows.
        const bool is_panel = size.rows == size.panel_height;
        const Index height =
            is_panel ? std::min(size.rows, panel_height(c.rows - i)) : size.panel_height;
        rows = {i, std::min(i + (is_panel ? height : size.rows), c.rows)};
        for (Index j = block, unpacked = i == top ? block : end; j < end; j += size.strip) {
          const Range cols = c.cols_of(rows).among({j, std::min(j + size.strip, end)});
          if (depth != 0) {
            if (size.packs_b && j == unpacked) {
              pack_b(terms, Range{j, unpacked = std::min(j + size.group, end)}, block);
            }
            if (size.packs_a && std::exchange(packed, i) != i) pack_a(rows, terms, height);
            tile(rows, terms, cols, block, height);
          }
          if (terms.end == depth) finish(rows, cols);
        }
      }
    }
  }
}

}  // namespace ridge::cpu
