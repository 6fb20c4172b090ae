// Products with a large symmetric matrix S and only a few vectors.
#include <cstring>

#include "cpu/level3/run.h"
#include "cpu/runtime/lease.h"
#include "cpu/runtime/workspace.h"

namespace ridge::cpu {
namespace {

// S's columns in blocks. A place is a distance from the longest column, once the order has been
// padded on that side to whole woven vectors. So a block's rows are all whole, and the columns
// that fill no block are the shortest.
template <class T>
class Triangle {
 public:
  Triangle(const Operand<T>& s, Index order)
      : s_(s), order_(order), padded_(round_up(order, kRows)) {}

  // The row of a woven copy that holds row 0.
  Index shift() const { return is_upper() ? 0 : padded_ - order_; }

  // Where piece `piece` of about equal area starts.
  Index start_of(Index piece, Index pieces) const {
    if (piece == 0 || piece == pieces) return piece == 0 ? 0 : padded_;
    const double rest = std::sqrt(1 - static_cast<double>(piece) / static_cast<double>(pieces));
    const auto place = static_cast<Index>((1 - rest) * static_cast<double>(padded_));
    return edge() + (place + width_ / 2) / width_ * width_;
  }

  // Y += S X, for those columns of the triangle and their mirror images, `run` rows at a time.
  void add(Range places, Index run, bool prefetches, const Woven<T>& x, T* y) const {
    run = even_block(padded_ - places.begin, run, width_);
    for (Range rows{0, places.begin}; rows.end < padded_;) {
      rows = {rows.end, std::min(std::max(rows.end, edge()) + run, padded_)};
      for (Index place = places.begin; place < std::min(places.end, rows.end);) {
        const bool is_block = place >= edge() && place + width_ <= padded_;
        const Range cols{place, place + (is_block ? width_ : kRows)};
        add_columns(cols, rows, prefetches, x, y);
        place = cols.end;
      }
    }
  }

 private:
  static constexpr Index kRows = ThinKernels<T>::kRows;

  bool is_upper() const { return s_.uplo == Uplo::upper; }
  Index edge() const { return padded_ == order_ ? 0 : kRows; }
  Range woven(Range places) const {
    return is_upper() ? Range{padded_ - places.end, padded_ - places.begin} : places;
  }

  // Rows outside S become NaN, which raises no flag.
  void mirror(Index first, Range held, Index width, T* square) const {
    constexpr auto kNan = std::numeric_limits<Real<T>>::quiet_NaN();
    if (held.size() < width) std::fill_n(square, width * width, number<T>(kNan, kNan));
    const bool hermitian = s_.is_hermitian(), upper = is_upper();
    for (Index j = held.begin; j < held.end; ++j) {
      const T* const column = s_.at(first, first + j);
      for (Index i = upper ? held.begin : j + 1, end = upper ? j : held.end; i < end; ++i) {
        square[j + i * width] = conjugate_if(hermitian, square[i + j * width] = column[i]);
      }
      square[j + j * width] = hermitian ? std::real(column[j]) : column[j];
    }
  }

  void add_columns(Range cols, Range some_rows, bool prefetches, const Woven<T>& x, T* y) const {
    constexpr Index kWidest =
        std::max(ThinKernels<T>::block_width(Isa::avx2), ThinKernels<T>::block_width(Isa::avx512));
    alignas(kLineBytes) std::byte storage[kWidest * kWidest * sizeof(T)];
    T* const square = reinterpret_cast<T*>(storage);
    const Range rows = woven(some_rows.among({cols.end, padded_}));
    const Index first = woven(cols).begin - shift();
    const Range held = Range{-first, order_ - first}.among({0, cols.size()});
    const bool has_diagonal = cols.begin >= some_rows.begin;
    if (has_diagonal) mirror(first, held, cols.size(), square);
    const bool has_next = prefetches && cols.end + width_ <= padded_;
    const ThinBlock<T> block{.stored = s_.at(rows.begin - shift(), first),
                             .step = s_.col_step,
                             .diagonal = has_diagonal ? square : nullptr,
                             .rows = rows,
                             .first_col = first + shift(),
                             .next = has_next ? (is_upper() ? -width_ : width_) * s_.col_step : 0,
                             .conjugated = s_.conjugated,
                             .hermitian = s_.is_hermitian()};
    if (cols.size() == width_) return kernels<ThinKernels<T>>().add_block(block, x, y);
    for (Index j = held.begin; j < held.end; ++j) {
      kernels<ThinKernels<T>>().add_column(block, j, x, y);
    }
  }

  Operand<T> s_;
  Index order_;
  Index padded_;
  Index width_ = ThinKernels<T>::block_width(tuning.isa);
};

// Vectors that lie by rows pass through a transposed copy of this many rows.
template <class T>
constexpr Index kChunk = 4 * kPerLine<T>;

}  // namespace

// With S on the right, C^T = S^T A^T.
template <class T>
bool multiply_thin(const Backend& on, const Product<T>& p, Index pieces) {
  const bool left = !p.a.is_general();
  const Index order = p.depth, vectors = left ? p.c.cols : p.c.rows;
  const Triangle<T> s(left ? p.a : p.b.transposed(), order);
  const Operand<T> thin = left ? p.b : p.a.transposed();
  const Index width = ThinKernels<T>::panel_width(tuning.isa), panels = ceil_div(vectors, width);
  // Loads of X must not seem to overlap the latest stores to Y, modulo a page.
  const Index step = round_up(order, kPerLine<T>) * width;
  const Index size = round_up(panels * step, 64 * kPerLine<T>) + 32 * kPerLine<T>;
  const Lease lease(on, threads_for(p, Route::thin_symmetric, tuning));
  const Workspace memory((size + pieces * panels * step + lease.size() * kChunk<T> * vectors) *
                         kBytes<T>);
  if (memory.is_short()) return false;
  T* const x = memory.as<T>();
  const auto y = [&](Index piece) { return x + size + piece * panels * step; };
  const auto& table = kernels<ThinKernels<T>>();
  const auto pack = kernels<PackKernels<T>>().pack;

  // Calls visit(first row, its rows in a woven vector, its place in a panel, room for a copy).
  const auto for_each_chunk = [&](bool is_copied, const auto& visit) {
    const Range held{s.shift(), s.shift() + order};
    const Index parts = order * vectors * kBytes<T> < tuning.vector_share ? 1 : lease.size();
    const auto visit_part = [&](Index part, int member) {
      const Range own = share_of(held.end, part, parts, kPerLine<T>);
      const Index length = is_copied ? kChunk<T> : own.size();
      for (Index i = own.begin; i < own.end; i += length) {
        const Range rows = held.among(own).among({i, i + length});
        visit(rows.begin - held.begin, Range{rows.begin - i, rows.end - i}, i * width,
              y(pieces) + member * kChunk<T> * vectors);
      }
    };
    parts == 1 ? visit_part(0, 0) : lease.run(parts, visit_part);
  };

  for_each_chunk(thin.row_step != 1, [&](Index i, Range rows, Index at, T* copy) {
    Operand<T> from = thin.from(i, 0);
    if (thin.row_step != 1) {
      pack(from, rows.size(), vectors, {copy, kChunk<T>, kChunk<T>, kChunk<T>, true});
      from = {copy, 1, kChunk<T>, thin.conjugated};
    }
    table.weave(from, rows, vectors, {x + at, step, panels});
  });

  const Index run = thin_run<T>(vectors), groups = cells_per_slice(pieces, lease.size());
  const bool prefetches = order * order * kBytes<T> > tuning.near;
  lease.run(pieces * groups, [&](Index cell, int) {
    const Index piece = cell / groups;
    const Range own = share_of(panels, cell % groups, groups);
    if (own.size() == 0) return;
    T* const sums = y(piece) + own.begin * step;
    std::memset(static_cast<void*>(sums), 0, own.size() * step * sizeof(T));
    s.add({s.start_of(piece, pieces), s.start_of(piece + 1, pieces)}, run, prefetches,
          {x + own.begin * step, step, own.size()}, sums);
  });

  for_each_chunk(!left, [&](Index i, Range rows, Index at, T* copy) {
    const Index count = rows.size();
    if (!left && p.beta.value != T{0}) {
      pack({p.c.column(i), p.c.step, 1}, count, vectors,
           {copy, kChunk<T>, kChunk<T>, kChunk<T>, true});
    }
    table.unweave(
        {y(0) + at, step, panels}, pieces, rows, p.alpha.value, p.beta.value,
        {Band::full(count, vectors), left ? p.c.base + i : copy, left ? p.c.step : kChunk<T>});
    if (!left)
      pack({copy, kChunk<T>, 1}, vectors, count, {p.c.column(i), p.c.step, vectors, vectors});
  });
  return true;
}

#define RIDGE_INSTANTIATE(T) template bool multiply_thin(const Backend&, const Product<T>&, Index);
RIDGE_FOR_EACH_SCALAR(RIDGE_INSTANTIATE)

}  // namespace ridge::cpu
