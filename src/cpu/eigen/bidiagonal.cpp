// Q^H A P = B, in one pass over the matrix for each step. A row's reflector is its own multiple, so
// the product with it is taken before its length is known.
#include "cpu/eigen/plan.h"
#include "cpu/eigen/run.h"
#include "cpu/lapack/algebra.h"
#include "cpu/level1/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

// Vectors are numbered as the matrix's rows and columns are. It still has to lose p times
// p_factors, and q times q_factors.
template <class T>
struct Steps {
  Steps(Arena& arena, Index m, Index n)
      : p(arena.take<T>(m)),
        q(arena.take<T>(m)),
        v(arena.take<T>(m)),
        p_factors(arena.take<T>(n)),
        q_factors(arena.take<T>(n)),
        sums_step(staggered<T>(m + kPerLine<T>)),
        sums(arena.take<T>(sums_step * bidiagonal_pieces<T>(m, n))) {}

  T* sums_of(Index piece) const { return sums + piece * sums_step + kPerLine<T>; }

  // Brings a column up to date from row `top`.
  void update(const Block<T>& a, Index top, Index j) const {
    combine<T>(a.rows - top, -p_factors[j], {p + top, 1}, 1, {a.at(top, j), 1});
    combine<T>(a.rows - top, -q_factors[j], {q + top, 1}, 1, {a.at(top, j), 1});
  }

  // With v and its tau, reflects the rows from `top` of the columns from `left`, and then makes the
  // reflector of the first of those rows. Returns its tau.
  T step(const Backend& on, const Block<T>& a, Index top, Index left, T tau) {
    const Index m = a.rows, rows = m - top, cols = a.cols - left - 1,
                pieces = bidiagonal_pieces<T>(rows, cols);
    const auto pass = [&](Range some, Index piece) {
      std::fill(sums_of(piece) + top - kPerLine<T>, sums_of(piece) + m, T{0});
      kernels<ReductionKernels<T>>().pass({a.block(top, some.begin, rows, some.size()), p + top,
                                           q + top, v + top, p_factors + some.begin,
                                           q_factors + some.begin, conjugate_if(true, tau),
                                           sums_of(piece) + top});
    };
    pass({left, left + 1}, 0);  // Its weight in the row's reflector is 1, so its sums go unused.
    Lease(on, std::min(pieces, rows * cols * kBytes<T> / tuning.matrix_share))
        .run(pieces, [&](Index piece, int) {
          const Range own = share_of(cols, piece, pieces, 4);
          pass({left + 1 + own.begin, left + 1 + own.end}, piece);
        });

    T* const u = q_factors + left;
    for (Index j = 0; j <= cols && kComplex<T>; ++j) u[j] = conjugate_if(true, u[j]);
    const T row_tau = make_reflector<T>(u[0], cols, {u + 1, 1}), beta = std::exchange(u[0], 1);
    T *const x = q + top + 1, *const total = sums_of(0) + top + 1;
    const Index below = rows - 1;
    if (below > 0) {
      for (Index piece = 1; piece < pieces; ++piece)
        combine<T>(below, 1, {sums_of(piece) + top + 1, 1}, 1, {total, 1});
      const Block<T> rest = a.block(top + 1, left, below, cols + 1);
      // The product with the unscaled row may have left the range.
      if (row_tau == T{0}) {
        std::fill_n(x, below, T{0});
      } else if (is_moderate(beta) &&
                 std::isfinite(norm_of<T>({total, below, 1, below}, Norm::largest_part, nullptr))) {
        std::copy_n(rest.data, below, x);
        combine<T>(below, -p_factors[left], {v + top + 1, 1}, 1, {x, 1});
        // The first factor is tau times the reflector's scale, without their roundings.
        combine<T>(below, -1 / std::real(beta), {total, 1}, row_tau, {x, 1});
      } else {
        Algebra<T>::multiply(on, row_tau, rest.view(), col_major(u, cols + 1, 1), 0,
                             col_major(x, below, 1));
        const T dot = std::bit_cast<T>(
            kernels<ReduceKernels<T>>().dot(cols + 1, p_factors + left, 1, u, 1, false));
        combine<T>(below, -times(row_tau, dot), {v + top + 1, 1}, 1, {x, 1});
      }
    }
    for (Index j = 0; j <= cols; ++j) a(top, left + j) = u[j] = conjugate_if(true, u[j]);
    a(top, left) = beta;
    std::swap(p, v);
    return row_tau;
  }

  static bool is_moderate(T size) {
    return Reflector<T>::is_safe(size, std::norm(std::complex<double>(size)));
  }

  T *p, *q, *v, *p_factors, *q_factors;
  Index sums_step;
  T* sums;
};

}  // namespace

// A wide matrix starts with a row, as if it had a column of zeros on its left.
template <class T>
bool bidiagonalise(const Backend& on, const Spectrum<T>& job) {
  const Block<T>& a = job.a;
  const Index m = a.rows, n = a.cols, shift = m < n;
  if (m == 0 || n == 0) return true;
  Arena arena;
  Steps<T> state(arena, m, n);
  const Workspace memory(arena.bytes());
  if (memory.is_short()) return false;
  state = Steps<T>(arena = Arena(memory.as<char>()), m, n);
  std::fill(state.p, state.sums, T{0});
  const auto [of_columns, of_rows] = shift != 0 ? std::pair(job.e, job.d) : std::pair(job.d, job.e);
  job.tau[std::min(m, n) - 1] = job.row_tau[std::min(m, n) - 1] = 0;
  for (Index top = 0; top < std::min(m, n); ++top) {
    const Index j = top - shift;
    if (j >= 0) {
      state.update(a, top, j);
      job.tau[j] = make_reflector<T>(a(top, j), m - top - 1, {a.at(top + 1, j), 1});
      of_columns[j] = std::real(a(top, j));
      std::copy(a.at(top, j), a.at(m, j), state.v + top);
      state.v[top] = 1;
    }
    if (j + 1 == n) break;
    job.row_tau[top] = state.step(on, a, top, j + 1, j >= 0 ? job.tau[j] : T{0});
    of_rows[top] = std::real(a(top, j + 1));
  }
  return true;
}

#define RIDGE_INSTANTIATE(T) RIDGE_INSTANCE(bidiagonalise<T>)
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
