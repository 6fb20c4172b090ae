// Where the elements of an operand are, in the terms that the back ends work in. What is constexpr
// here is for devices too.
#pragma once

#include <ridge/views.h>

#include "job/scalar.h"

namespace ridge::job {

/// A vector by its first element, which is not its lowest if `step` is negative.
template <class T>
struct Strided {
  T* first = nullptr;
  Index step = 1;
  bool conjugated = false;
  /// A row of a matrix is never plain, so that its bits do not depend on the leading dimension.
  bool is_row = false;

  RIDGE_CONSTEXPR T* at(Index i) const { return first + i * step; }
  T& operator[](Index i) const { return first[i * step]; }
  auto value(Index i) const { return conjugate_if(conjugated, (*this)[i]); }
  Strided from(Index i) const { return {first + i * step, step, conjugated, is_row}; }
  RIDGE_CONSTEXPR Strided conjugated_if(bool condition) const {
    return {first, step, conjugated != condition, is_row};
  }
  Strided<std::remove_const_t<T>> writable() const {
    return {const_cast<std::remove_const_t<T>*>(first), step, conjugated, is_row};
  }
  Strided<const T> read_only() const { return {first, step, conjugated, is_row}; }
  bool is_plain() const { return step == 1 && !is_row && !(kParts<T> == 2 && conjugated); }
};

template <class T>
RIDGE_INLINE Strided<T> strided(const Vector<T>& x) {
  const Index offset = RIDGE_RARELY(x.stride() < 0) ? (1 - x.size()) * x.stride() : 0;
  return {x.data() + offset, x.stride(), kParts<T> == 2 && detail::Access::is_conjugated(x)};
}

struct Range {
  Index begin;
  Index end;

  constexpr Index size() const { return end - begin; }
  RIDGE_CONSTEXPR bool holds(Index i) const { return i >= begin && i < end; }
  RIDGE_CONSTEXPR Range among(Range other) const {
    return {begin < other.begin ? other.begin : begin, end < other.end ? end : other.end};
  }
};

/// Part `part` of `parts`, when `size` is dealt out in multiples of `unit`.
constexpr Range share_of(Index size, Index part, Index parts, Index unit = 1) {
  return {share(size, part, parts, unit), share(size, part + 1, parts, unit)};
}

/// Any band; a whole triangle of a square, with or without its diagonal; or a general matrix.
enum class Shape : std::uint8_t { band, upper, lower, full };

/// Which elements of a matrix exist: column j holds rows j - above to j + below. A triangle is a
/// band with 0 on one side, and -1 there leaves out the diagonal.
struct Band {
  Index rows;
  Index cols;
  Index above;
  Index below;

  static constexpr Band full(Index rows, Index cols) { return {rows, cols, cols, rows}; }

  RIDGE_CONSTEXPR bool holds(Index i, Index j) const {
    return i >= 0 && i < rows && j < cols && i >= j - above && i <= j + below;
  }
  /// rows x cols, but no more than 2^48: a band's may not fit in 64 bits.
  Index extent() const { return std::min<Index>(rows, 1 << 24) * std::min<Index>(cols, 1 << 24); }
  bool is_full() const { return above >= cols - 1 && below >= rows - 1; }
  Shape shape() const {
    if (above >= cols && below >= rows) return Shape::full;
    if (rows != cols) return Shape::band;
    if (above >= cols) return below == 0 || below == -1 ? Shape::upper : Shape::band;
    return below >= rows && (above == 0 || above == -1) ? Shape::lower : Shape::band;
  }

  /// The rows that any of these columns holds.
  Range rows_of(Range columns) const {
    const Index begin = std::clamp<Index>(columns.begin - above, 0, rows);
    return {begin, std::clamp(columns.end + below, begin, rows)};
  }
  Range cols_of(Range some_rows) const { return Band{cols, rows, below, above}.rows_of(some_rows); }

  /// How many elements the first `count` columns hold.
  double area(Index count) const {
    // The sum of clamp(u, 0, rows) over all u < end.
    const auto ramp = [&](Index end) {
      const auto rising = static_cast<double>(std::clamp<Index>(end, 0, rows));
      const auto level = static_cast<double>(std::max<Index>(end - rows, 0));
      return rising * (rising - 1) / 2 + level * static_cast<double>(rows);
    };
    return ramp(count + below + 1) - ramp(below + 1) - ramp(count - above) + ramp(-above);
  }

  /// The columns of part `part` of `parts` of equal area, cut at multiples of `unit`.
  Range share_of_columns(Index part, Index parts, Index unit) const {
    const auto cut = [&](Index index) {
      if (index == 0 || index == parts || is_full()) return share(cols, index, parts, unit);
      if (const Shape kind = shape(); kind != Shape::band) {
        // The area of a triangle grows with the square of the distance from its tip.
        const Index nearer = kind == Shape::upper ? index : parts - index;
        const double distance = std::sqrt(static_cast<double>(nearer) / static_cast<double>(parts));
        const auto column = static_cast<Index>(distance * static_cast<double>(cols));
        const Index nearest = ((kind == Shape::upper ? column : cols - column) + unit / 2) / unit;
        return std::min(nearest, cols / unit) * unit;
      }
      const double wanted = area(cols) * static_cast<double>(index) / static_cast<double>(parts);
      Index low = 0;
      for (Index high = cols / unit; low < high;) {
        const Index middle = (low + high) / 2;
        area(middle * unit + unit / 2) < wanted ? low = middle + 1 : high = middle;
      }
      return low * unit;
    };
    return {cut(part), cut(part + 1)};
  }
};

/// About how many bytes the matrix holds.
template <class T>
Index bytes_of(const Band& a) {
  const Index height = std::min(a.rows, a.above + a.below + 1);
  const bool is_halved = std::min(a.above, a.below) <= 0 && height == a.rows;
  return std::min<Index>(height, 1 << 24) * std::min<Index>(a.cols, 1 << 30) * kBytes<T> >>
         is_halved;
}

/// A matrix in full, band or packed storage. Row 0 of column j is, or would be, at
/// base + j step + curve j (j + 1) / 2.
template <class T>
struct Columns : Band {
  T* base;
  Index step;
  Index curve = 0;

  RIDGE_CONSTEXPR T* column(Index j) const { return base + j * step + curve * (j * (j + 1) / 2); }
  /// From column j to column j + 1.
  Index step_after(Index j) const { return step + curve * (j + 1); }

  /// Field by field. A compiler's own copy has wide loads, which stall on the stores just before.
  RIDGE_INLINE Columns copy() const { return {{rows, cols, above, below}, base, step, curve}; }

  Columns block(Range some_rows, Range columns) const {
    const Index shift = columns.begin - some_rows.begin;
    return {{some_rows.size(), columns.size(), above - shift, below + shift},
            column(columns.begin) + some_rows.begin,
            step + curve * columns.begin,
            curve};
  }

  void make_diagonal_real() const {
    if constexpr (kParts<T> == 2) {
      for (Index j = 0; j < cols; ++j) column(j)[j].imag(0);
    }
  }
};

/// The stored elements of a view, a unit diagonal included.
template <class T>
RIDGE_INLINE Columns<T> columns(T* data, const detail::Form& form) {
  const bool general = form.structure == detail::Structure::general;
  const bool upper = form.uplo == Uplo::upper;
  Index above = general || upper ? form.cols : 0;
  Index below = general || !upper ? form.rows : 0;
  Index step = form.ld;
  Index curve = 0;
  if (form.storage == detail::Storage::packed) {
    step = upper ? 0 : form.rows;
    curve = upper ? 1 : -1;
  } else if (form.storage == detail::Storage::band) {
    above = std::min(form.above, form.cols);
    below = std::min(form.below, form.rows);
    data += form.above;
    --step;
  }
  return {{form.rows, form.cols, above, below}, data, step, curve};
}

/// A matrix in full storage that level 3 reads. One of the steps is 1 or -1.
template <class T>
struct Operand {
  const T* data;
  Index row_step;
  Index col_step;
  bool conjugated = false;
  /// If symmetric or Hermitian, it is stored by columns and only `uplo` is read.
  detail::Structure structure = detail::Structure::general;
  Uplo uplo = Uplo::upper;
  /// Whether it lies by rows. The steps do not say so for a single line, where both may be 1.
  bool by_rows = row_step != 1;
  /// The row of column 0 that lies on the diagonal.
  Index diagonal = 0;

  bool is_general() const { return structure == detail::Structure::general; }
  bool is_hermitian() const {
    return !std::floating_point<T> && structure == detail::Structure::hermitian;
  }
  RIDGE_CONSTEXPR const T* at(Index i, Index j) const { return data + i * row_step + j * col_step; }
  T value(Index i, Index j) const { return conjugate_if(conjugated, *at(i, j)); }

  Operand from(Index i, Index j) const {
    return {at(i, j), row_step, col_step, conjugated, structure, uplo, by_rows, diagonal + j - i};
  }
  /// Of a whole matrix, if it is not general.
  Operand transposed() const {
    if (is_general()) return {data, col_step, row_step, conjugated, structure, uplo, !by_rows};
    return {data, row_step, col_step, conjugated != is_hermitian(), structure, uplo};
  }
};

/// The view, or its transpose. A triangular one's triangle is left for the caller to respect.
template <class T, detail::Kind kKind>
RIDGE_INLINE Operand<T> operand(const detail::View<const T, kKind>& a, bool transpose) {
  const detail::Form& form = detail::Access::form(a);
  transpose ^= form.transposed;
  if constexpr (kKind == detail::Kind::symmetric) {
    const bool conjugates = transpose && form.structure == detail::Structure::hermitian;
    return {a.data(), 1, form.ld, form.conjugated != conjugates, form.structure, form.uplo};
  }
  return {.data = a.data(),
          .row_step = transpose ? form.ld : 1,
          .col_step = transpose ? 1 : form.ld,
          .conjugated = form.conjugated,
          .by_rows = transpose};
}

}  // namespace ridge::job
