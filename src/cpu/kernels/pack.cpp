// Level 3: copies a block into panels, in squares one vector on a side.
#include "cpu/kernels/simd.h"

RIDGE_BEGIN_KERNELS

template <class T>
struct Square {
  static constexpr int kSide = kLanes<T>;
  Vec<T> lines[kSide];

  RIDGE_INLINE void read(const T* from, Index step) {
    RIDGE_UNROLL
    for (int k = 0; k < kSide; ++k, from += step) lines[k] = load(from);
  }
  // The first `count` lines, each under mask_of(k). All else is zero.
  template <class MaskOf>
  RIDGE_INLINE void read(const T* from, Index step, Index count, const MaskOf& mask_of) {
    RIDGE_UNROLL
    for (int k = 0; k < kSide; ++k, from += step) {
      lines[k] = k < count ? load_or_zero(from, mask_of(k)) : Vec<T>{};
    }
  }
  template <class M>
  RIDGE_INLINE void write(T* to, Index step, Index count, M mask) const {
    RIDGE_UNROLL
    for (int k = 0; k < kSide; ++k, to += step) {
      if (k < count) store(to, lines[k], mask);
    }
  }
  RIDGE_INLINE void flip(bool conjugate) {
    transpose<T>(lines);
    if (kComplex<T> && conjugate) {
      RIDGE_UNROLL
      for (int k = 0; k < kSide; ++k) lines[k] *= alternate<Vec<T>>(1, -1);
    }
  }
};

// Steps down the rows of panels a vector at a time, without dividing.
template <class T>
struct Cursor {
  const Panels<T>& panels;
  T* at;
  Index row_in_panel = 0;

  RIDGE_INLINE void advance() {
    at += kLanes<T>;
    row_in_panel += kLanes<T>;
    if (row_in_panel == panels.height) {
      at += panels.panel_step - panels.height;
      row_in_panel = 0;
    }
  }
};

template <class T>
RIDGE_INLINE void copy_square(const T* from, Index step, Index rows, Index cols, T* to,
                              Index to_step) {
  if (rows == kLanes<T> && cols == kLanes<T>) {
    RIDGE_UNROLL
    for (int k = 0; k < kLanes<T>; ++k, from += step, to += to_step) store(to, load(from));
    return;
  }
  const Mask mask = first<T>(rows);
  for (Index k = 0; k < cols; ++k, from += step, to += to_step) {
    store(to, load_or_zero(from, mask), mask);
  }
}

// `from` holds the square by rows.
template <class T>
RIDGE_INLINE void flip_square(const T* from, Index step, Index rows, Index cols, bool conjugate,
                              T* to, Index to_step) {
  Square<T> square;
  if (rows == kLanes<T> && cols == kLanes<T>) {
    square.read(from, step);
    square.flip(conjugate);
    square.write(to, to_step, kLanes<T>, Whole{});
  } else {
    const Mask mask = first<T>(cols);
    square.read(from, step, rows, [&](int) RIDGE_LAMBDA { return mask; });
    square.flip(conjugate);
    square.write(to, to_step, cols, first<T>(rows));
  }
}

// Element (i, j) of a symmetric block, if it is not stored, is at mirror(a) + j + i * col_step.
template <class T>
RIDGE_INLINE const T* mirror(const Operand<T>& a) {
  return a.data + a.diagonal * (1 - a.col_step);
}

// A square that the diagonal crosses: the mirrored part, then the stored part over it.
template <class T>
void mix_square(const Operand<T>& a, Index rows, Index cols, T* to, Index to_step) {
  constexpr int kSide = kLanes<T>;
  const Index step = a.col_step;
  const Index diagonal = a.diagonal;
  // Bit kSide + i says whether row i is stored in line 0; each later line is one further on.
  const auto stored_rows = [&](Index on_diagonal) RIDGE_LAMBDA {
    const bool upper = a.uplo == Uplo::upper;
    const std::uint64_t before = (std::uint64_t{1} << (kSide + on_diagonal + upper) * kParts<T>)-1;
    return upper ? before : ~before;
  };
  const auto line = [](std::uint64_t bits, int k)
                        RIDGE_LAMBDA { return static_cast<Mask>(bits >> (kSide - k) * kParts<T>); };
  const std::uint64_t stored = stored_rows(diagonal);
  const std::uint64_t mirrored = stored_rows(-diagonal);
  const Mask all_rows = first<T>(rows);
  const Mask all_cols = first<T>(cols);

  Square<T> square;
  square.read(mirror(a), step, rows,
              [&](int k) RIDGE_LAMBDA { return line(mirrored, k) & all_cols; });
  square.flip(a.is_hermitian());
  const T* from = a.data;
  RIDGE_UNROLL
  for (int k = 0; k < kSide; ++k, from += step) {
    if (k >= cols) break;
    const Mask mask = line(stored, k) & all_rows;
    square.lines[k] = select(mask, load_or_zero(from, mask), square.lines[k]);
    if (a.is_hermitian()) {
      const Mask unread = between<T>(diagonal + k, diagonal + k + 1) & kImaginaryLanes;
      square.lines[k] = select(unread, Vec<T>{}, square.lines[k]);
    }
  }
  square.write(to, to_step, cols, all_rows);
}

template <class T>
void pack(const Operand<T>& from, Index rows, Index cols, const Panels<T>& to) {
  constexpr Index kSide = kLanes<T>;
  const bool by_columns = from.row_step == 1;
  const Index step = by_columns ? from.col_step : from.row_step;
  const Index to_step = to.col_step;
  // Whether the square at (i, j) lies wholly in the stored triangle (1), outside it (-1), or not.
  const auto side = [&, general = from.is_general(), upper = from.uplo == Uplo::upper,
                     diagonal = from.diagonal](Index i, Index j) RIDGE_LAMBDA {
    if (general) return by_columns ? 1 : -1;
    const Index above = upper ? j + diagonal - i : i - j - diagonal;
    return above >= kSide ? 1 : above <= -kSide ? -1 : 0;
  };

  // Two passes, so that each reads along the source's columns.
  for (Index j = 0; by_columns && j < cols; j += kSide) {
    const Index width = std::min(kSide, cols - j);
    Cursor<T> out{to, to.data + j * to_step};
    for (Index i = 0; i < rows; i += kSide, out.advance()) {
      const Index height = std::min(kSide, rows - i);
      const int where = side(i, j);
      if (where > 0) copy_square(from.data + i + j * step, step, height, width, out.at, to_step);
      if (where == 0) mix_square(from.from(i, j), height, width, out.at, to_step);
    }
  }
  if (by_columns && from.is_general()) return;
  const T* flipped = from.is_general() ? from.data : mirror(from);
  const bool conjugate = from.is_hermitian();
  Cursor<T> out{to, to.data};
  for (Index i = 0; i < rows; i += kSide, out.advance()) {
    for (Index j = 0; j < cols; j += kSide) {
      if (side(i, j) >= 0) continue;
      flip_square(flipped + j + i * step, step, std::min(kSide, rows - i),
                  std::min(kSide, cols - j), conjugate, out.at + j * to_step, to_step);
    }
  }
}

template <class T>
constexpr PackKernels<T> kTable = {pack<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
