// Solves with a triangle, its inverse, and its product with its adjoint.
#include "cpu/lapack/algebra.h"
#include "cpu/lapack/plan.h"
#include "cpu/lapack/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

// The parts of a square, by the triangle that is stored. `side` is U12 or L21.
template <class T>
struct Halves {
  Halves(const Block<T>& a, Uplo uplo) {
    const Index h = round_up(a.rows / 2 - 3, a.rows > 128 ? 24 : 8), rest = a.rows - h;
    earlier = a.block(0, 0, h, h), later = a.block(h, h, rest, rest);
    side = uplo == Uplo::upper ? a.block(0, h, h, rest) : a.block(h, 0, rest, h);
  }

  Block<T> earlier, later, side;
};

// With or without the diagonal.
template <class T>
void copy_triangle(const Block<T>& from, const Block<T>& to, Uplo uplo, Diag diag) {
  const Index skipped = diag == Diag::unit;
  for (Index j = 0; j < from.cols; ++j) {
    const Range rows =
        uplo == Uplo::upper ? Range{0, j + 1 - skipped} : Range{j + skipped, from.rows};
    std::copy_n(from.at(rows.begin, j), rows.size(), to.at(rows.begin, j));
  }
}

// A square of zeros on the stack.
template <class T>
struct Corner : Block<T> {
  explicit Corner(Index order)
      : Block<T>{reinterpret_cast<T*>(storage), order, order, round_up(order, kPerLine<T>)} {
    std::fill_n(storage, this->step * order * kBytes<T>, std::byte{});
  }

  alignas(kLineBytes) std::byte storage[kLargestCorner * kLargestCorner * sizeof(T)];
};

// A column of X at a time, from X A = I. Numbered backwards, a lower triangle is an upper one.
template <class T>
void invert_elements(const Block<T>& a, Uplo uplo, Diag diag) {
  const Index n = a.rows, direction = uplo == Uplo::upper ? 1 : -1, across = direction * a.step;
  T* const first = uplo == Uplo::upper ? a.data : a.at(n - 1, n - 1);
  const bool is_unit = diag == Diag::unit;
  for (Index j = 0; j < n; ++j) {
    T* const column = first + j * across;
    const T by = is_unit ? T{1} : column[j * direction] = divide(T{1}, column[j * direction]);
    for (Index i = 0; i < j; ++i) {
      const T* const row = first + i * direction;
      T sum = is_unit ? column[i * direction] : times(row[i * across], column[i * direction]);
      for (Index k = i + 1; k < j; ++k) sum += times(row[k * across], column[k * direction]);
      column[i * direction] = is_unit ? -sum : -times(sum, by);
    }
  }
}

template <class T>
__attribute__((noinline)) void invert_corner(const Backend& on, const Block<T>& a, Uplo uplo,
                                             Diag diag) {
  const Corner<T> x(a.rows);
  for (Index j = 0; j < a.rows; ++j) x(j, j) = 1;
  Algebra<T>::solve(on, Side::right, 1, triangular(a.view(), uplo, diag), x.view());
  copy_triangle<T>(x, a, uplo, diag);
}

template <class T>
void invert(const Backend& on, const Block<T>& a, Uplo uplo, Diag diag);

// Apart, so that the products that follow can have the threads.
template <class T>
__attribute__((noinline)) void invert_both(const Backend& on, const Block<T>& done,
                                           const Block<T>& copy, const Block<T>& kept, Uplo uplo,
                                           Diag diag, Index threads) {
  const Lease lease(on, threads);
  const auto half = [&](Index which) {
    if (which == 1) copy_triangle(kept, copy, uplo, diag);
    invert(on, which == 0 ? done : copy, uplo, diag);
  };
  lease.split(lease.size() / 2, std::cref(half));
}

// As LAPACK does it, so that X A - I is small: the side is multiplied by the inverse of the half on
// its left, and divided by the half on its right.
template <class T>
void finish_side(const Backend& on, const Block<T>& left, const Block<T>& side,
                 const Block<T>& right, Uplo uplo, Diag diag) {
  Algebra<T>::multiply(on, Side::left, 1, triangular(left.view(), uplo, diag), side.view());
  Algebra<T>::solve(on, Side::right, -1, triangular(right.view(), uplo, diag), side.view());
}

// Small products keep few threads busy, so the halves go side by side, one of them in a copy.
template <class T>
__attribute__((noinline)) bool invert_side_by_side(const Backend& on, const Block<T>& left,
                                                   const Block<T>& side, const Block<T>& right,
                                                   Uplo uplo, Diag diag, Index threads) {
  const Workspace memory(staggered<T>(right.rows) * right.cols * kBytes<T>);
  if (memory.is_short()) return false;
  const Block<T> copy = staggered_block(memory.as<T>(), right.rows, right.cols);
  invert_both(on, left, copy, right, uplo, diag, threads);
  finish_side(on, left, side, right, uplo, diag);
  copy_triangle(copy, right, uplo, diag);
  return true;
}

template <class T>
void invert(const Backend& on, const Block<T>& a, Uplo uplo, Diag diag) {
  if (a.rows <= TinyKernels<T>::kLargest) return invert_elements(a, uplo, diag);
  if (a.rows <= kLargestCorner) return invert_corner(on, a, uplo, diag);
  const Halves<T> halves(a, uplo);
  const Block<T>& left = uplo == Uplo::upper ? halves.earlier : halves.later;
  const Block<T>& right = uplo == Uplo::upper ? halves.later : halves.earlier;
  const Index threads = std::min<Index>(halves_side_by_side<T>(a.rows, tuning), thread_limit(on));
  if (threads > 1 && invert_side_by_side(on, left, halves.side, right, uplo, diag, threads)) return;
  invert(on, left, uplo, diag);
  finish_side(on, left, halves.side, right, uplo, diag);
  invert(on, right, uplo, diag);
}

// U U^H, where `u` is the upper triangle or the transpose of the lower. (L^H L)^T is L^T conj(L).
template <class T>
Matrix<T> as_upper(const Block<T>& a, Uplo uplo) {
  return uplo == Uplo::upper ? a.view() : transposed(a.view());
}

template <class T>
void square_elements(const Matrix<T>& u) {
  for (Index i = 0, n = u.rows(); i < n; ++i) {
    for (Index j = i; j < n; ++j) {
      T sum = 0;
      for (Index k = j; k < n; ++k) sum += times(u(i, k), conjugate_if(true, u(j, k)));
      u(i, j) = i == j ? std::real(sum) : sum;
    }
  }
}

template <class T>
__attribute__((noinline)) void square_corner(const Backend& on, const Block<T>& a, Uplo uplo) {
  const Corner<T> copy(a.rows);
  copy_triangle<T>(a, copy, uplo, Diag::stored);
  const Matrix<T> u = as_upper<T>(copy, uplo);
  Algebra<T>::multiply(on, 1, u, adjoint(u), 0, hermitian(as_upper(a, uplo), Uplo::upper));
}

}  // namespace

template <class T>
Index first_zero_on_diagonal(const Block<T>& a) {
  for (Index j = 0; j < std::min(a.rows, a.cols); ++j) {
    if (a(j, j) == T{0}) return j + 1;
  }
  return 0;
}

template <class T>
void solve_triangle(const Backend& on, const Block<T>& a, Uplo uplo, Diag diag, Op op,
                    const Block<T>& b) {
  const Index n = a.rows;
  if (n == 0) return;
  if (!substitutes<T>(n, b.cols)) {
    return Algebra<T>::solve(on, Side::left, 1,
                             with_op<T>(op, Triangular<const T>(triangular(a.view(), uplo, diag))),
                             b.view());
  }
  Substitution<T> job;
  ((uplo == Uplo::lower) == (op == Op::plain) ? job.lower : job.upper) =
      Substitution<T>::Triangle::of(a, op, diag);
  kernels<TinyKernels<T>>().solve[n - 1](job, b);
}

template <class T>
Index invert_triangle(const Backend& on, const Block<T>& a, Uplo uplo, Diag diag) {
  const Index bad = diag == Diag::unit ? 0 : first_zero_on_diagonal(a);
  if (bad == 0 && a.rows > 0) invert(on, a, uplo, diag);
  return bad;
}

template <class T>
void square_triangle(const Backend& on, const Block<T>& a, Uplo uplo) {
  if (a.rows <= TinyKernels<T>::kLargest) return square_elements(as_upper(a, uplo));
  if (a.rows <= kLargestCorner) return square_corner(on, a, uplo);
  const Halves<T> halves(a, uplo);
  const Matrix<T> side = as_upper(halves.side, uplo);
  square_triangle(on, halves.earlier, uplo);
  Algebra<T>::multiply(on, 1, side, adjoint(side), 1,
                       hermitian(as_upper(halves.earlier, uplo), Uplo::upper));
  Algebra<T>::multiply(on, Side::right, 1,
                       adjoint(triangular(as_upper(halves.later, uplo), Uplo::upper)), side);
  square_triangle(on, halves.later, uplo);
}

#define RIDGE_INSTANTIATE(T)                \
  RIDGE_INSTANCE(first_zero_on_diagonal<T>) \
  RIDGE_INSTANCE(solve_triangle<T>)         \
  RIDGE_INSTANCE(invert_triangle<T>) RIDGE_INSTANCE(square_triangle<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
