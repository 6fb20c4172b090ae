// Many problems in one call. Every batch in a call has the same count. A member's bits depend on
// neither its place nor the threads, and on the count only in 16-bit products on a GPU.
//
// Outputs must not overlap each other or the inputs. Arrays of pointers, `pivots` and `info` are in
// the memory of the context's device.
#pragma once

#include <ridge/context.h>
#include <ridge/level1_half.h>
#include <ridge/matmul.h>
#include <ridge/views.h>

#include <span>

namespace ridge {

/// The arguments of a batched gemm.
template <Scalar T>
struct GemmGroup {
  Factor<T> alpha;
  Batch<Matrix<const T>> a;
  Batch<Matrix<const T>> b;
  Factor<T> beta;
  Batch<Matrix<T>> c;
};

/// The arguments of a batched gemv.
template <Scalar T>
struct GemvGroup {
  Factor<T> alpha;
  Batch<Matrix<const T>> a;
  Batch<Vector<const T>> x;
  Factor<T> beta;
  Batch<Vector<T>> y;
};

/// Batches that differ in shape, count and factors. The span itself is in host memory.
template <class T, class = detail::IfScalar<T>>
RIDGE_API void gemm(const Context& ctx, std::span<const GemmGroup<T>> groups);
template <class T, class = detail::IfScalar<T>>
RIDGE_API void gemv(const Context& ctx, std::span<const GemvGroup<T>> groups);

/// C = alpha A B + beta C for each member.
template <Scalar T>
void gemm(const Context& ctx, const detail::In<Factor<T>>& alpha,
          const detail::In<Batch<Matrix<const T>>>& a, const detail::In<Batch<Matrix<const T>>>& b,
          const detail::In<Factor<T>>& beta, const Batch<Matrix<T>>& c) {
  const GemmGroup<T> group{alpha, a, b, beta, c};
  gemm<T>(ctx, {&group, 1});
}

/// y = alpha A x + beta y for each member. y is left as it is if A has no columns.
template <Scalar T>
void gemv(const Context& ctx, const detail::In<Factor<T>>& alpha,
          const detail::In<Batch<Matrix<const T>>>& a, const detail::In<Batch<Vector<const T>>>& x,
          const detail::In<Factor<T>>& beta, const Batch<Vector<T>>& y) {
  const GemvGroup<T> group{alpha, a, x, beta, y};
  gemv<T>(ctx, {&group, 1});
}

// The same for Float16 or BFloat16 inputs, with float or 16-bit outputs. They are calls of matmul.

template <detail::HalfScalar T, class Out>
void gemm(const Context& ctx, const Factor<float>& alpha, const Batch<Matrix<T>>& a,
          const detail::In<Batch<Matrix<const T>>>& b, const Factor<float>& beta,
          const Batch<Matrix<Out>>& c) {
  matmul(ctx, a, b, c, {.alpha = alpha, .beta = beta, .c = c});
}

template <detail::HalfScalar T, class Out>
void gemv(const Context& ctx, const Factor<float>& alpha, const Batch<Matrix<T>>& a,
          const detail::In<Batch<Vector<const T>>>& x, const Factor<float>& beta,
          const Batch<Vector<Out>>& y) {
  if (a.first().cols() == 0 && x.first().size() == 0) return;
  MatrixIn rows = a;  // To matmul a vector is a row, and y^T is x^T A^T.
  rows.elements.form = detail::Access::form(transposed(a.first()));
  matmul(ctx, x, rows, y, {.alpha = alpha, .beta = beta, .c = y});
}

// LAPACK's routines, in its storage, for float and double and for either layout.
//
// `pivots` has min(rows, cols) entries for each member, one member after another: row i was
// interchanged with row pivots[i] - 1. If it is null, no rows are interchanged.
// `info`, unless it is null, receives one entry for each member: 0, or the position from 1 of the
// first zero on the diagonal of U or R. Such a member's inverse or solution is meaningless.

/// What getrf does after a zero pivot: complete the factors, as LAPACK does, or leave the rest of
/// that member and its later pivots as they are.
enum class AtZeroPivot : std::uint8_t { proceed, stop };

/// Overwrites A with the L and U of P A = L U.
template <class T, class = detail::IfReal<T>>
RIDGE_API void getrf(const Context& ctx, const Batch<Matrix<T>>& a, std::int32_t* pivots,
                     std::int32_t* info, AtZeroPivot at_zero = AtZeroPivot::proceed);

/// A X = B, or A^T X = B. A transposed view of the factors would only say how they are stored.
enum class System : std::uint8_t { plain, transposed };

/// Overwrites B with X, given getrf's factors of a square A.
template <class T, class = detail::IfReal<T>>
RIDGE_API void getrs(const Context& ctx, const detail::In<Batch<Matrix<const T>>>& lu,
                     const std::int32_t* pivots, const Batch<Matrix<T>>& b,
                     System system = System::plain);

/// X = A^-1, given getrf's factors. X may be the very same elements as the factors.
template <class T, class = detail::IfReal<T>>
RIDGE_API void getri(const Context& ctx, const detail::In<Batch<Matrix<const T>>>& lu,
                     const std::int32_t* pivots, const Batch<Matrix<T>>& x, std::int32_t* info);

/// X = A^-1, with the bits of getrf and getri but in one pass. X may be A.
template <class T, class = detail::IfReal<T>>
RIDGE_API void invert(const Context& ctx, const detail::In<Batch<Matrix<const T>>>& a,
                      const Batch<Matrix<T>>& x, std::int32_t* info);

/// Overwrites A with the R of A = Q R and, below it, the min(rows, cols) reflections that make Q.
template <class T, class = detail::IfReal<T>>
RIDGE_API void geqrf(const Context& ctx, const Batch<Matrix<T>>& a, const Batch<Vector<T>>& tau);

/// The X that minimises |A X - B| if A is tall, or the smallest with A X = B if it is wide.
/// `b` has max(rows, cols) rows, and starts with B before and with X after. A is overwritten.
/// As in LAPACK, a zero A gives a zero X and an info of 0.
template <class T, class = detail::IfReal<T>>
RIDGE_API void gels(const Context& ctx, const Batch<Matrix<T>>& a, const Batch<Matrix<T>>& b,
                    std::int32_t* info);

}  // namespace ridge
