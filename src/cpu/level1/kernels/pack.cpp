// Level 3: copies a block into panels, in squares one vector on a side.
#include "cpu/level1/kernels.h"
#include "cpu/simd/square.h"

RIDGE_BEGIN_KERNELS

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

// How many rows to store of a square that has this many.
template <class T>
RIDGE_INLINE Index padded(Index rows, const Panels<T>& to) {
  return to.is_padded ? kLanes<T> : rows;
}

template <class T>
RIDGE_INLINE void copy_square(const T* from, Index step, Index rows, Index cols, T* to,
                              Index to_step, Index to_rows) {
  if (rows == kLanes<T> && cols == kLanes<T>) {
    RIDGE_UNROLL
    for (int k = 0; k < kLanes<T>; ++k, from = stepped(from, step), to = stepped(to, to_step)) {
      store(to, load(from));
    }
    return;
  }
  const Mask mask = first<T>(rows);
  for (Index k = 0; k < cols; ++k, from += step, to += to_step) {
    const Vec<T> line = load_or_zero(from, mask);
    kLanes<T> == to_rows && !kMasksAreFree ? store(to, line)
                                           : store_run(to, line, first<T>(to_rows));
  }
}

// As flip_part, where one side is at most kFew. That many lines hold it all, in groups of as many
// lanes, which need transposing only within themselves. Masks move the groups for nothing.
template <class T, int kFew>
RIDGE_INLINE void flip_narrow(const T* from, Index step, Index rows, Index cols, T* to,
                              Index to_step) {
  Vec<T> lines[kLanes<T>] = {};
  const auto for_each_line = [&](auto* at, Index line_step, Index count, Mask mask,
                                 const auto& visit) RIDGE_LAMBDA {
    for (; count > 0; count -= kFew, mask <<= kFew * kParts<T>, at -= kFew) {
      RIDGE_UNROLL
      for (int k = 0; k < kFew; ++k, at = stepped(at, line_step)) {
        if (k < count) visit(lines[k], at, mask);
      }
    }
  };
  for_each_line(from, step, rows, first<T>(cols),
                [](Vec<T>& line, const T* at, Mask mask)
                    RIDGE_LAMBDA { line = select(mask, load_or_zero(at, mask), line); });
  transpose<T, kFew / 2>(lines);
  for_each_line(to, to_step, cols, first<T>(rows),
                [](Vec<T> line, T* at, Mask mask) RIDGE_LAMBDA { store(at, line, mask); });
}

// `from` holds a part of a square by rows.
template <class T>
__attribute__((noinline)) void flip_part(const T* from, Index step, Index rows, Index cols,
                                         bool conjugate, T* to, const Panels<T>& panels) {
  const Index to_step = panels.col_step;
  if constexpr (kMasksAreFree) {
    const Index few = conjugate ? kLanes<T> : std::min(rows, cols);
    if (few <= 2) return flip_narrow<T, 2>(from, step, rows, cols, to, to_step);
    if (4 < kLanes<T> && few <= 4) return flip_narrow<T, 4>(from, step, rows, cols, to, to_step);
    if constexpr (8 < kLanes<T>) {
      if (few <= 8) return flip_narrow<T, 8>(from, step, rows, cols, to, to_step);
    }
  }
  Square<T> square;
  const Mask mask = first<T>(cols);
  cols == kLanes<T> && !kMasksAreFree
      ? square.read(from, step, rows, [](int) RIDGE_LAMBDA { return Whole{}; })
      : square.read(from, step, rows, [&](int) RIDGE_LAMBDA { return mask; });
  square.flip(conjugate);
  square.write_rows(to, to_step, cols, padded(rows, panels));
}

// Element (i, j) of a symmetric block, if it is not stored, is at mirror(a) + j + i * col_step.
template <class T>
RIDGE_INLINE const T* mirror(const Operand<T>& a) {
  return a.data + a.diagonal * (1 - a.col_step);
}

// A square that the diagonal crosses: the mirrored part, then the stored part over it.
template <class T>
void mix_square(const Operand<T>& a, Index rows, Index cols, T* to, const Panels<T>& panels) {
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
  for (int k = 0; k < kSide; ++k, from = stepped(from, step)) {
    if (k >= cols) break;
    const Mask mask = line(stored, k) & all_rows;
    square.lines[k] = select(mask, load_or_zero(from, mask), square.lines[k]);
    if (a.is_hermitian()) {
      const Mask unread = between<T>(diagonal + k, diagonal + k + 1) & kImaginaryLanes;
      square.lines[k] = select(unread, Vec<T>{}, square.lines[k]);
    }
  }
  square.write_rows(to, panels.col_step, cols, padded(rows, panels));
}

// A whole square on the diagonal. What the other triangle holds is loaded, but only moved about.
template <class T, bool kUpper>
void mirror_square(const Operand<T>& a, T* to, Index to_step) {
  constexpr int kSide = kLanes<T>;
  const auto stored = [](int k) RIDGE_LAMBDA {
    return kUpper ? first<T>(k + 1) : first<T>(kSide) & ~first<T>(k);
  };
  Square<T> square;
  square.read_flipped(a.data, a.col_step, a.is_hermitian());
  const T* from = a.data;
  RIDGE_UNROLL
  for (int k = 0; k < kSide; ++k, from = stepped(from, a.col_step)) {
    square.lines[k] = select(stored(k), load(from), square.lines[k]);
    if (a.is_hermitian()) {
      square.lines[k] = select(between<T>(k, k + 1) & kImaginaryLanes, Vec<T>{}, square.lines[k]);
    }
  }
  square.write(to, to_step, kSide, Whole{});
}

template <class T>
RIDGE_INLINE void pack_crossed(const Operand<T>& a, Index rows, Index cols, T* to,
                               const Panels<T>& panels) {
  if (a.diagonal == 0 && rows + cols == 2 * kLanes<T>) {
    return (a.uplo == Uplo::upper ? mirror_square<T, true>
                                  : mirror_square<T, false>)(a, to, panels.col_step);
  }
  mix_square(a, rows, cols, to, panels);
}

// Columns are too short for the hardware's prefetch, so each square fetches the one beside it.
template <class T>
RIDGE_INLINE void fetch_beside(const T* square, Index step) {
  square += kLanes<T> * step;
  RIDGE_UNROLL
  for (int k = 0; k < kLanes<T>; ++k, square = stepped(square, step)) prefetch_to_l2(square);
}

// The squares that are stored as they are wanted, and those that the diagonal crosses.
template <class T>
void pack_stored(const Operand<T>& from, Index rows, Index cols, const Panels<T>& to,
                 bool streams) {
  constexpr Index kSide = kLanes<T>;
  const Index step = from.col_step;
  const Index to_step = to.col_step;
  const Index sign = from.is_general() ? 0 : from.uplo == Uplo::upper ? 1 : -1;
  for (Index j = 0; j < cols; j += kSide) {
    const Index width = std::min(kSide, cols - j);
    const T* source = from.data + j * step;
    Cursor<T> out{to, to.data + j * to_step};
    // How far the square is inside the stored triangle.
    Index inside = sign == 0 ? kSide : sign * (j + from.diagonal);
    for (Index i = 0; i < rows; i += kSide, inside -= sign * kSide, out.advance()) {
      const Index height = std::min(kSide, rows - i);
      if (inside >= kSide) {
        if (streams) fetch_beside(source + i, step);
        copy_square(source + i, step, height, width, out.at, to_step, padded(height, to));
      } else if (inside > -kSide) {
        pack_crossed(from.from(i, j), height, width, out.at, to);
      }
    }
  }
}

// The squares that are stored transposed.
template <class T>
void pack_flipped(const Operand<T>& from, Index rows, Index cols, const Panels<T>& to,
                  bool streams) {
  constexpr Index kSide = kLanes<T>;
  const bool general = from.is_general();
  const Index step = general ? from.row_step : from.col_step;
  const Index to_step = to.col_step;
  const bool conjugate = from.is_hermitian();
  // The squares of a large B land in columns too far apart for the hardware to follow.
  const bool far_to = rows * cols * kBytes<T> > tuning.far_packed && to_step > 4 * kPerLine<T>;
  const T* source = general ? from.data : mirror(from);
  Cursor<T> out{to, to.data};
  for (Index i = 0; i < rows; i += kSide, source += kSide * step, out.advance()) {
    Index j = 0;
    Index end = cols;
    if (!general && from.uplo == Uplo::upper) end = std::min(cols, (i - from.diagonal) & -kSide);
    if (!general && from.uplo == Uplo::lower)
      j = std::max<Index>(0, (i - from.diagonal + 2 * kSide - 1) & -kSide);
    const Index height = std::min(kSide, rows - i);
    // The last square overlaps the one before, which spares it the masks.
    const Index last = end - j >= kSide ? end - kSide : end;
    for (; height == kSide && last != end && j < end; j += kSide) {
      j = std::min(j, last);
      if (streams) fetch_beside(source + j, step);
      if (far_to) fetch_beside(out.at + (j + kSide) * to_step, to_step);
      Square<T> square;
      square.read_flipped(source + j, step, conjugate);
      square.write(out.at + j * to_step, to_step, kSide, Whole{});
    }
    for (; j < end; j += kSide) {
      j = std::min(j, last);
      flip_part(source + j, step, height, std::min(kSide, cols - j), conjugate,
                out.at + j * to_step, to);
    }
  }
}

// Two passes, so that each reads along the source's columns.
template <class T>
__attribute__((noinline)) void pack_squares(const Operand<T>& from, Index rows, Index cols,
                                            const Panels<T>& to) {
  const bool streams = rows * cols * kBytes<T> > tuning.far_to_pack;
  if (from.row_step == 1) pack_stored(from, rows, cols, to, streams);
  if (from.row_step != 1 || !from.is_general()) pack_flipped(from, rows, cols, to, streams);
}

// A square on the diagonal, into one panel.
template <class T>
__attribute__((noinline)) void mirror_singly(const Operand<T>& from, Index order, T* to,
                                             Index to_step) {
  const bool hermitian = from.is_hermitian();
  // A lower triangle is the upper one of the transpose.
  const auto steps = [flips = from.uplo == Uplo::lower](Index step) {
    return flips ? std::pair(step, Index{1}) : std::pair(Index{1}, step);
  };
  const auto [down, across] = steps(from.col_step);
  const auto [to_down, to_across] = steps(to_step);
  const T* column = from.data;
  for (Index j = 0; j < order; ++j, column += across) {
    for (Index i = 0; i < j; ++i) {
      const T value = column[i * down];
      to[i * to_down + j * to_across] = value;
      to[j * to_down + i * to_across] = conjugate_if(hermitian, value);
    }
    to[j + j * to_step] = hermitian ? std::real(column[j * down]) : column[j * down];
  }
}

template <class T>
void pack(const Operand<T>& from, Index rows, Index cols, const Panels<T>& to) {
  // So few take less time one by one than under masks that are not free (first Zen).
  constexpr Index kFew = 11;
  if (!kMasksAreFree && !from.is_general() && rows <= kFew && rows == cols && from.diagonal == 0 &&
      rows % kLanes<T> != 0 && rows <= to.height) {
    return mirror_singly(from, rows, to.data, to.col_step);
  }
  if (std::max(rows, cols) <= kLanes<T>) {
    if (from.row_step != 1)
      return flip_part(from.data, from.row_step, rows, cols, false, to.data, to);
    if (from.is_general())
      return copy_square(from.data, from.col_step, rows, cols, to.data, to.col_step,
                         padded(rows, to));
    if (from.diagonal == 0) return pack_crossed(from, rows, cols, to.data, to);
  }
  pack_squares(from, rows, cols, to);
}

template <class T>
constexpr PackKernels<T> kTable = {pack<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
