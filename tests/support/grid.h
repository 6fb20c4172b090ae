// A matrix as mathematics sees it, whatever its storage.
#pragma once

#include <algorithm>
#include <vector>

#include "support/element.h"

namespace ridge::test {

/// The elements that exist: those at most `below` under the diagonal and `above` over it.
/// The others are not zeros but absent, so they take no room and never meet an infinity.
struct Region {
  Index rows = 0;
  Index cols = 0;
  Index below = rows;
  Index above = cols;

  Index first_row(Index j) const { return std::max<Index>(0, j - above); }
  Index end_row(Index j) const { return std::min(rows, j + below + 1); }
  Region transposed() const { return {cols, rows, above, below}; }

  template <class Visit>
  void for_each(Visit visit) const {
    for (Index j = 0; j < cols; ++j) {
      for (Index i = first_row(j), end = end_row(j); i < end; ++i) visit(i, j);
    }
  }
};

template <class T>
class Grid : public Region {
 public:
  Grid() = default;
  explicit Grid(const Region& region)
      : Region(region), height_(std::min(rows, below + above + 1)), elements_(height_ * cols) {}

  /// The elements of one column are adjacent.
  T& operator()(Index i, Index j = 0) { return elements_[j * height_ + i - first_row(j)]; }
  const T& operator()(Index i, Index j = 0) const {
    return elements_[j * height_ + i - first_row(j)];
  }

 private:
  Index height_ = 0;
  std::vector<T> elements_;
};

using Values = Grid<Number>;

template <class T>
Grid<T> transpose(const Grid<T>& a) {
  Grid<T> result(a.transposed());
  a.for_each([&](Index i, Index j) { result(j, i) = a(i, j); });
  return result;
}

}  // namespace ridge::test
