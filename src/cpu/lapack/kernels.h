// What LAPACK's kernel files offer. Kernels run on one thread and allocate nothing. A function that
// returns an Index returns 0, or the place from 1 of the first bad pivot.
#pragma once

#include <utility>

#include "cpu/level3/kernels.h"
#include "job/lapack.h"

namespace ridge::cpu {

/// A power of two that brings `size` near 1, or as near as a normal number can.
template <class R>
R unit_scale(R size) {
  constexpr int kMost = std::numeric_limits<R>::max_exponent - 8;
  int exponent = 0;
  std::frexp(size, &exponent);
  return std::ldexp(R{1}, -std::clamp(exponent, -kMost, kMost));
}

/// |value|, without hypot where the squares are safe.
template <class T>
Real<T> modulus(T value) {
  if (!kComplex<T> || !has_safe_reciprocal(value)) return std::abs(value);
  return std::sqrt(std::real(value) * std::real(value) + std::imag(value) * std::imag(value));
}

/// The sum of part(first, count) over pieces that a kernel can take at once.
template <class T>
double sum_in_chunks(Index n, Strided<T> x, const auto& part) {
  constexpr Index kMost = kChunkBytes / kBytes<T>;
  double sum = 0;
  for (Index i = 0; i < n; i += kMost) sum += part(std::min(kMost, n - i), x.at(i), x.step);
  return sum;
}

/// Solves with a lower triangle and then an upper one, either of which may be missing.
template <class T>
struct Substitution {
  static constexpr std::uint64_t kInOrder = 0xFEDCBA9876543210;

  struct Triangle {
    static RIDGE_INLINE Triangle of(const Block<T>& a, Op op, Diag diag) {
      const bool is_plain = op == Op::plain;
      return {a.data, is_plain ? 1 : a.step, is_plain ? a.step : 1, op == Op::adjoint,
              diag == Diag::unit};
    }

    const T* data = nullptr;
    Index row_step = 0, col_step = 0;
    bool is_conjugated = false, is_unit = false;
  };

  Triangle lower, upper;
  /// The rows of B that the unknowns come from and go to, four bits each. Swaps in memory would
  /// make every later load wait.
  std::uint64_t from = kInOrder, to = kInOrder;
};

/// kernels/tiny.cpp: an element at a time, by the order less one.
template <class T>
struct TinyKernels {
  static constexpr int kLargest = 8;
  static constexpr int kLargestCholesky = kComplex<T> ? 8 : 12;
  static constexpr int kLargestSolve = 16 / kParts<T>;
  static constexpr int kLargestLu = kComplex<T> ? 4 : 6;

  std::array<Index (*)(T* a, Index step, const Pivots& pivots), kLargestLu> lu;
  /// By the rows alone.
  std::array<void (*)(const Block<T>& a, T* tau), kLargest> qr;
  /// Of the lower triangle, which has these steps.
  std::array<Index (*)(T* a, Index row_step, Index col_step), kLargestCholesky> cholesky;
  std::array<void (*)(const Substitution<T>& job, const Block<T>& b), kLargestSolve> solve;
};

/// kernels/lu.cpp.
template <class T>
struct LuKernels {
  /// For `small`, which keeps a column in eight registers.
  static constexpr Index largest_small(Isa isa) { return std::min<Index>(32, 8 * lanes<T>(isa)); }
  static constexpr Index kStrip = 6 / kParts<T>;
  static constexpr Index panel_height(Isa isa) { return registers(isa) / 8 * lanes<T>(isa); }

  Index (*small)(const Block<T>& a, const Pivots& pivots);
  /// Factors the rows from `top` on. It swaps rows only within the strip.
  Index (*factor_strip)(const Block<T>& strip, Index top, const Pivots& pivots);
  /// Applies the first `count` steps of a factorisation to these rows of B, which start with a
  /// panel of L. Those from 0 also get the swaps, which may reach any row; the others come after
  /// them.
  void (*eliminate)(const Panels<T>& l, Index count, const Pivots& pivots, const Block<T>& b,
                    Range rows);
  /// Exchanges each of these rows with its pivot, forwards or backwards.
  void (*swap)(const Block<T>& a, const Pivots& pivots, Range rows, bool is_forwards);
};

/// Rows in slivers one vector tall, which serve as either operand of a tile.
template <class T>
struct Slivers {
  T* data;     ///< That of `rows.begin`.
  Index step;  ///< From one sliver to the next.
  Range rows;
};

/// kernels/cholesky.cpp: a panel of the lower triangle, in slivers.
template <class T>
struct CholeskyKernels {
  static constexpr Index strip(Isa isa) { return (isa == Isa::avx512 ? 8 : 4) / kParts<T>; }
  /// Blocks of rows start at multiples of this.
  static constexpr Index tile_height(Isa isa) {
    return (vector_bytes(isa) > 16 ? 3 : registers(isa) / 8) * lanes<T>(isa);
  }

  /// Copies those of the first `cols` columns that the triangle holds: in, or back out.
  void (*copy[2])(const Matrix<T>& panel, const Slivers<T>& block, Index cols);
  /// Finishes these columns of a block. The rows of `triangle` with those numbers are finished, or
  /// are the block's own. `reciprocals` is for its diagonal. It fetches those columns of `next`, if
  /// that is given.
  Index (*advance)(const Slivers<T>& block, Range cols, const T* triangle, Real<T>* reciprocals,
                   const Matrix<T>* next);
};

/// I - tau v v^H takes (alpha, x) to (beta, 0), where v is (1, scale x).
template <class T>
struct Reflector {
  static RIDGE_INLINE bool is_modest(T value) {
    return std::isless(std::abs(std::real(value)), ReduceKernels<T>::kLargestSquared) &&
           std::isless(std::abs(std::imag(value)), ReduceKernels<T>::kLargestSquared);
  }
  /// Whether `of` can neither overflow nor underflow, given the sum of the squares of x.
  static RIDGE_INLINE bool is_safe(T alpha, double squares) {
    return ReduceKernels<T>::is_in_range(squares) && is_modest(alpha);
  }
  static RIDGE_INLINE Reflector of(T alpha, Real<T> squares) {
    const Real<T> x = std::real(alpha), y = std::imag(alpha);
    const Real<T> beta =
        -std::copysign(std::sqrt(squares + (kComplex<T> ? x * x + y * y : x * x)), x);
    return {beta, number<T>((beta - x) / beta, -y / beta), reciprocal(alpha - beta)};
  }

  Real<T> beta;
  T tau;
  T scale;
};

/// larfg, at any scale. It returns tau.
template <class T>
T make_reflector(T& alpha, Index n, Strided<T> x);

/// The product Q of reflectors, as geqrf leaves them.
template <class T>
struct Reflectors {
  Matrix<const T> v;
  const T* tau;
  bool conjugates_tau = false;

  T scale(Index i) const { return conjugate_if(conjugates_tau, tau[i]); }
  /// Those among `some`, for the rows from the first of them on.
  Reflectors part(Range some) const {
    return {v.block(some.begin, some.begin, v.rows() - some.begin, some.size()), tau + some.begin,
            conjugates_tau};
  }
  Reflectors conjugate() const { return {conjugated(v), tau, !conjugates_tau}; }
};

/// kernels/reflect.cpp: four reflectors at a time, which lie by columns. A column's bits do not
/// depend on the others', nor on where Q was cut into parts, if that was at multiples of `unit`.
template <class T>
struct ReflectKernels {
  static constexpr Index unit(Isa isa) { return std::max<Index>(4, lanes<T>(isa)); }
  /// The most rows and columns for `small`.
  static constexpr Index largest_small(Isa isa) { return LuKernels<T>::largest_small(isa); }

  /// geqrf, one reflector at a time.
  void (*small)(const Block<T>& a, T* tau);
  /// Its first `count` steps.
  void (*factor)(const Block<T>& a, Index count, T* tau);
  /// C = Q C, or Q^H C.
  void (*apply)(const Reflectors<T>& q, bool is_adjoint, const Block<T>& c);
  /// Overwrites the reflectors with the first columns of Q.
  void (*generate)(const Reflectors<T>& q);
};

}  // namespace ridge::cpu
