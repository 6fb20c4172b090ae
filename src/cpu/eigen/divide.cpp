// Divide and conquer, on a tridiagonal matrix (Cuppen) and on a bidiagonal one (Gu and Eisenstat).
#include <numeric>

#include "cpu/eigen/merge.h"
#include "cpu/eigen/plan.h"
#include "cpu/lapack/algebra.h"
#include "cpu/runtime/lease.h"

namespace ridge::cpu {
namespace {

// Apart, so that the recursion's frames hold no lease.
__attribute__((noinline)) void both_halves(const Backend& on, Index size,
                                           const std::function<void(Index)>& half) {
  const Lease lease(on, size * size / tuning.secular_share);
  if (lease.size() > 1) return lease.split(lease.size() / 2, half);
  half(0), half(1);
}

template <class R>
double largest_value(const Division<R>& all, Range cols) {
  double most = 0;
  for (Index j = cols.begin; j < cols.end; ++j) most = std::max(most, std::abs(all.values[j]));
  return most;
}

// The QL iteration with Wilkinson's shift. A matrix whose small end is at the top is taken from the
// other.
template <class R>
void iterate(const Division<R>& all, Range cols, const R* given_e) {
  constexpr Index kMost = kLargestUndivided;
  const Index n = cols.size();
  const bool is_reversed = std::abs(all.values[cols.begin]) > std::abs(all.values[cols.end - 1]);
  const auto column = [&](Index i) { return is_reversed ? cols.end - 1 - i : cols.begin + i; };
  double d[kMost], e[kMost] = {}, size = largest_value(all, cols);
  for (Index i = 0; i + 1 < n; ++i)
    e[i] = given_e[column(i) - is_reversed], size = std::max(size, std::abs(e[i]));
  const double scale = unit_scale(size);
  for (Index i = 0; i < n; ++i) d[i] = all.values[column(i)] * scale, e[i] *= scale;

  // The rotations are gathered in double. Values alone need only the first and last rows.
  const Index rows = all.vectors[0].rows == 0 ? 2 : n;
  alignas(kLineBytes) double storage[kMost * kMost] = {};
  const Block<double> z{storage, round_up(rows, lanes<double>(tuning.isa)), n, kMost};
  for (Index i = 0; i < rows; ++i) z(i, rows == n ? i : i * (n - 1)) = 1;
  constexpr double kPrecision = std::numeric_limits<R>::epsilon() / 2;
  const auto is_negligible = [&](Index i) {
    return e[i] * e[i] <= kPrecision * kPrecision * std::abs(d[i] * d[i + 1]) + 0x1p-900;
  };
  // It converges cubically, so the limit is never met.
  for (Index top = 0, steps = 0; top + 1 < n && steps < 64 * n; ++steps) {
    Index end = top;
    while (end + 1 < n && !is_negligible(end)) ++end;
    if (end == top) {
      ++top;
      continue;
    }
    const double half = (d[top + 1] - d[top]) / 2, square = e[top] * e[top];
    const double offset = square / (half + std::copysign(std::sqrt(half * half + square), half));
    // The shift is then an eigenvalue, and one that should be zero often comes out so.
    if (end == top + 1) {
      const double tangent = offset / e[top], c = 1 / std::sqrt(1 + tangent * tangent),
                   s = -tangent * c;
      d[top] -= offset, d[end] += offset, e[top] = 0;
      kernels<RotationKernels<double>>().columns(z.columns({top, end + 1}), &c, &s, false);
      continue;
    }
    double g = d[end] - d[top] + offset, c = 1, s = 1, moved = 0, cosines[kMost], sines[kMost];
    for (Index i = end - 1; i >= top; --i) {
      const double f = s * e[i], b = c * e[i], squares = f * f + g * g;
      const double length = squares > 0x1p-900 ? std::sqrt(squares) : std::hypot(f, g);
      e[i + 1] = length;
      s = length == 0 ? 0 : f / length, c = length == 0 ? 1 : g / length;
      const double below = d[i + 1] - moved, r = (d[i] - below) * s + 2 * c * b;
      moved = s * r, d[i + 1] = below + moved, g = c * r - b;
      cosines[i] = c, sines[i] = -s;
    }
    d[top] -= moved, e[top] = g, e[end] = 0;
    kernels<RotationKernels<double>>().columns(z.columns({top, end + 1}), cosines + top,
                                               sines + top, false);
  }

  R mixer[kMost * kMost];
  for (Index j = 0; j < n; ++j) {
    const Index own = all.order[cols.begin + j] = cols.begin + j;
    all.values[own] = d[j] / scale, all.firsts[own] = z(is_reversed ? rows - 1 : 0, j),
    all.lasts[own] = z(is_reversed ? 0 : rows - 1, j);
    for (Index i = 0; i < n && rows == n; ++i)
      mixer[column(i) - cols.begin + j * n] = static_cast<R>(z(i, j));
  }
  std::sort(all.order + cols.begin, all.order + cols.end,
            [&](Index a, Index b) { return all.values[a] < all.values[b]; });
  const Block<R>& q = all.vectors[0];
  if (q.rows > 0 && !all.is_given)
    Algebra<R>::copy(col_major(mixer, n, n), q.block(cols.begin, cols.begin, n, n).view());
  for (Index top = 0; top < q.rows && all.is_given; top += all.panel_rows) {
    const Block<R> part = q.block(top, cols.begin, std::min(all.panel_rows, q.rows - top), n);
    const Matrix<R> old = col_major(all.panels + cols.begin * all.panel_room(), part.rows, n);
    Algebra<R>::copy(part.view(), old);
    Algebra<R>::multiply_part(1, old, col_major(mixer, n, n), 0, part.view());
  }
}

template <class R>
void divide_eigenvalues(const Backend& on, const Division<R>& all, Range cols, const R* e) {
  if (cols.size() <= kLargestUndivided) return iterate(all, cols, e);
  const Index middle = cols.begin + cols.size() / 2;
  double &before = all.values[middle - 1], &after = all.values[middle],
         link = std::abs(e[middle - 1]);
  if (link <= std::numeric_limits<R>::epsilon() / 2 * std::sqrt(std::abs(before)) *
                  std::sqrt(std::abs(after)))
    link = 0;
  before -= link, after -= link;
  const auto half = [&](Index which) {
    divide_eigenvalues(on, all, which == 0 ? Range{cols.begin, middle} : Range{middle, cols.end},
                       e);
  };
  both_halves(on, cols.size(), std::cref(half));
  const double root = std::sqrt(0.5), signed_root = std::copysign(root, e[middle - 1]);
  for (Index j = cols.begin; j < cols.end; ++j) {
    all.z[j] = j < middle ? root * std::exchange(all.lasts[j], 0)
                          : signed_root * std::exchange(all.firsts[j], 0);
  }
  merge(on, all,
        {cols, middle, 0, unit_scale(std::max(largest_value(all, cols), 2 * link)), 2 * link});
}

// These rows have as many columns, or `extra` more. The last of those is then a null vector.
template <class R>
void divide_singular_values(const Backend& on, const Division<R>& all, Range rows, Index extra,
                            const R* d, const R* e) {
  if (rows.size() == 0) {
    if (extra != 0) all.firsts[rows.end] = all.lasts[rows.end] = 1;
    return;
  }
  const Index middle = rows.begin + rows.size() / 2, end = rows.end + extra;
  const auto half = [&](Index which) {
    divide_singular_values(on, all,
                           which == 0 ? Range{rows.begin, middle} : Range{middle + 1, rows.end},
                           which == 0 ? 1 : extra, d, e);
  };
  both_halves(on, rows.size(), std::cref(half));
  const bool has_second = middle + 1 < end;
  const double alpha = d[middle], beta = has_second ? e[middle] : 0;
  for (Index j = rows.begin; j < end; ++j) {
    all.z[j] = j <= middle ? alpha * all.lasts[j] : beta * std::exchange(all.firsts[j], 0);
    if (j <= middle && has_second) all.lasts[j] = 0;
  }
  all.values[middle] = 0;
  const double scale =
      unit_scale(std::max({largest_value(all, rows), std::abs(alpha), std::abs(beta)}));
  if (extra != 0 && all.z[rows.end] != 0) {  // One of the two null vectors stays one.
    const double own = unit_scale(std::max(std::abs(all.z[middle]), std::abs(all.z[rows.end])));
    const double x = all.z[middle] * own, y = all.z[rows.end] * own,
                 length = std::sqrt(x * x + y * y), c = x / length, s = y / length;
    all.z[middle] = length / own;
    rotate(all.vectors[0], {rows.begin, end}, middle, rows.end, c, s);
    all.firsts[rows.end] = -s * all.firsts[middle], all.firsts[middle] *= c;
    all.lasts[middle] = s * all.lasts[rows.end], all.lasts[rows.end] *= c;
  }
  merge(on, all, {rows, middle, extra, scale, 1});
}

template <class R>
void make_identity(const Block<R>& q) {
  Algebra<R>::fill(q.view(), 0);
  for (Index j = 0; j < std::min(q.rows, q.cols); ++j) q(j, j) = 1;
}

// Puts the columns in `order`, a cycle at a time.
template <class R>
void arrange(const Division<R>& all, Index n, R* d) {
  for (Index j = 0; j < n; ++j) d[j] = static_cast<R>(all.values[all.order[j]]);
  for (Index start = 0; start < n; ++start) {
    for (Index j = start, next = 0; (next = std::exchange(all.order[j], j)) != start && next != j;
         j = next) {
      for (const Block<R>& q : all.vectors) {
        if (q.rows > 0) kernels<MapKernels<R>>().swap(q.rows, q.at(0, j), 1, q.at(0, next), 1);
      }
    }
  }
}

}  // namespace

template <class R>
Index division_bytes(Index n, Index rows) {
  Arena arena;
  const Division<R> all(arena, n, rows);
  return arena.bytes();
}

template <class R>
void divide_tridiagonal(const Backend& on, Index n, R* d, const R* e, const Block<R>& q,
                        bool is_given, Arena arena) {
  Division<R> all(arena, n, q.rows);
  all.vectors[0] = q, all.is_given = is_given;
  if (!is_given && q.rows > 0) make_identity(q);
  std::copy_n(d, n, all.values);
  divide_eigenvalues(on, all, {0, n}, e);
  arrange(all, n, d);
}

template <class R>
void divide_bidiagonal(const Backend& on, Index n, R* d, const R* e, const Block<R>& u,
                       const Block<R>& v, Arena arena) {
  Division<R> all(arena, n, n);
  all.vectors = {v, u}, all.is_squared = true;
  make_identity(u), make_identity(v);
  divide_singular_values(on, all, {0, n}, 0, d, e);
  std::reverse(all.order, all.order + n);
  arrange(all, n, d);
}

#define RIDGE_INSTANTIATE(R)        \
  RIDGE_INSTANCE(division_bytes<R>) \
  RIDGE_INSTANCE(divide_tridiagonal<R>) RIDGE_INSTANCE(divide_bidiagonal<R>)
RIDGE_INSTANTIATE(float)
RIDGE_INSTANTIATE(double)

}  // namespace ridge::cpu
