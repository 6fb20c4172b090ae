// Level 3: what syr2k and her2k need besides the tiles, to do both of their products as one.
#include "cpu/level3/kernels/epilogue.h"
#include "cpu/simd/square.h"

RIDGE_BEGIN_KERNELS

template <class T>
void scale(T factor, Index rows, Index cols, const Panels<T>& block) {
  const auto by = Multiplier<T>::of(factor);
  const Panels<T> panels = block;
  T* panel = panels.data;
  for (Index top = 0; top < rows; top += panels.height, panel += panels.panel_step) {
    for (Index i = 0; i < std::min(panels.height, rows - top); i += kLanes<T>) {
      const auto scale_row = [&](auto mask) RIDGE_LAMBDA {
        T* at = panel + i;
        for (Index j = 0; j < cols; ++j, at += panels.col_step) store(at, by.times(load(at, mask)));
      };
      top + i + kLanes<T> <= rows ? scale_row(Whole{}) : scale_row(first<T>(rows - top - i));
    }
  }
}

// The last squares of each side overlap their neighbours, and give the same sums again.
template <class T>
void fold(const Product<T>& p, const T* whole, T* room, Index step) {
  constexpr Index kSide = kLanes<T>;
  const Index last = p.c.rows - kSide;
  const bool is_lower = p.c.above == 0, hermitian = p.hermitian;
  for (Index next = 0; next < last + kSide; next += kSide) {
    const Index j = std::min(next, last), end = is_lower ? last : j;
    for (Index top = is_lower ? j : 0; top < end + kSide; top += kSide) {
      const Index i = std::min(top, end);
      Square<T> square;
      square.read_flipped(whole + j + i * step, step, hermitian);
      const T* own = whole + i + j * step;
      RIDGE_UNROLL
      for (int k = 0; k < kSide; ++k, own = stepped(own, step)) square.lines[k] += load(own);
      square.write(room + i + j * step, step, kSide, Whole{});
    }
  }
  // What overflowed there is NaN by now, and alpha could carry it into the real part.
  if (hermitian) Columns<T>{p.c, room, step}.make_diagonal_real();
  const T alpha = std::imag(p.alpha.value) == 0 ? p.alpha.value : T{1};
  const Operand<T> unused{whole, 1, step};
  finish_edge<T>({p.c.copy(), 0, unused, unused, alpha, p.beta.value}, p.c, p.c.base, room, step);
}

template <class T>
constexpr MirrorKernels<T> kTable = {scale<T>, fold<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
