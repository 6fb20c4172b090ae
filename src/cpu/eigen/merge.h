// One step of divide and conquer, for eigenvalues and singular values alike: the spectrum of a
// diagonal matrix with a change of rank one, and the vectors that follow.
#pragma once

#include "cpu/eigen/run.h"

namespace ridge::cpu {

/// What is known of each column. A part of the problem uses only its own range of each array, so
/// parts can run side by side.
template <class R>
struct Division {
  Division(Arena& arena, Index n, Index rows);

  /// Vectors, of which a column has rows only within its part, unless they were given. The left
  /// singular vectors come second.
  std::array<Block<R>, 2> vectors{};
  bool is_given = false, is_squared = false;

  double *values, *z;
  /// The first and last rows of each part's vectors, which are all that the values depend on.
  double *firsts, *lasts;
  Index* order;  ///< Of the columns within each part, by ascending value.

  // To work in.
  static constexpr Index kNumbers = 10, kIndices = 3;
  double* numbers;
  Index* indices;
  std::uint8_t* halves;
  Index panel_rows, panel_cols;
  R* panels;
  /// For each column of a part: its old rows, and its row of the new vectors.
  Index panel_room() const { return panel_rows + panel_cols + Secular::kRoom; }
};

/// Two parts become one. For singular values `middle` is a column of its own, whose value is zero,
/// and the right vectors may have one row more.
struct Merge {
  Range cols;
  Index middle;
  Index extra_rows = 0;
  double scale;   ///< A power of two that brings the values and z near 1.
  double weight;  ///< The change is this times z z^T.
};

/// Columns x and y of some rows become c x + s y and c y - s x.
template <class R>
void rotate(const Block<R>& a, Range rows, Index x, Index y, double c, double s) {
  if (a.rows == 0) return;
  kernels<MapKernels<R>>().transform(rows.size(), a.at(rows.begin, x), 1, a.at(rows.begin, y), 1,
                                     static_cast<R>(c), static_cast<R>(s), static_cast<R>(-s),
                                     static_cast<R>(c));
}

template <class R>
void merge(const Backend& on, const Division<R>& all, const Merge& step);

}  // namespace ridge::cpu
