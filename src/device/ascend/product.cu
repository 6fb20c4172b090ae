// gemm and symm. The Cube cores cannot scale to fp32's accuracy, so they leave a block of the
// product in the workspace, and `add` finishes it. They write by rows, so their left operand's
// lines are the columns of C.
#include "device/simt/moves.h"

// After the dialect.
#include "device/ascend/cube.h"
#include "device/ascend/product.h"

namespace ridge::ascend {
namespace {

using namespace cuda;

// The most rows, columns and terms of a block. Its product is then 16 MiB, which stays in L2.
constexpr Index kSide = 16 * kTile;

// Copies some terms of some lines to a workspace, by lines, and fills in a symmetric matrix's other
// triangle. Zeros take the place of terms past the end, and of all if alpha is zero.
struct Mirror {
  Operand<float> from;
  Scale<float> alpha;
  Index first_line;
  Index first_term;
  Index end_term;
  bool follows_diagonal;  // Whether each tile of lines starts at its own first term.
  Columns<float> to;

  RIDGE_DEVICE float source(bool active, Index p, Index i) const {
    const Index line = first_line + i;
    const Index term = first_term + p + (follows_diagonal ? i / kTile * kTile : 0);
    const bool is_mirrored =
        from.structure != detail::Structure::general && (from.uplo == Uplo::upper) == (line > term);
    return read_if(active && term < end_term && value_of(alpha) != 0,
                   is_mirrored ? from.at(term, line) : from.at(line, term));
  }
  RIDGE_DEVICE float* target(Index p, Index i) const { return to.column(i) + p; }
};

// One of the two operands, with the terms of a sum along each row.
struct Source {
  Operand<float> x;
  Index pitch = x.by_rows ? x.row_step : x.col_step;
  // Whether a Cube core cannot take such steps, so that blocks are copied closer together.
  bool is_staged = pitch > (x.is_general() && !x.by_rows ? kMostTermPitch : kMostLinePitch);
  float* room = nullptr;

  Index room_for(Index lines, Index terms) const {
    return lines * (is_staged ? terms : x.is_general() ? 0 : kTile);
  }
  const float* data() const { return is_staged ? room : x.data; }

  // Queues whatever copy the Cube cores need in order to read this block.
  Lines prepare(Queue& queue, const Scale<float>& alpha, Range lines, Range terms) const {
    if (is_staged || (!x.is_general() && lines.begin == terms.begin)) {
      const Index length = is_staged ? terms.size() : kTile;
      const Columns<float> to{Band::full(length, lines.size()), room, length};
      move_elements(queue, Mirror{x, alpha, lines.begin, terms.begin, terms.end, !is_staged, to},
                    to);
    }
    if (is_staged) return {Lay::by_lines, terms.size(), 0, 0, lines.size()};
    const Lay general = x.by_rows ? Lay::by_lines : Lay::by_terms;
    const Lay symmetric = x.uplo == Uplo::upper ? Lay::upper : Lay::lower;
    return {x.is_general() ? general : symmetric, pitch, lines.begin, terms.begin, lines.size()};
  }
};

void finish(Queue& queue, const Scale<float>& alpha, const Matrix<float>& product,
            const Scale<float>& beta, const Matrix<float>& c) {
  using Input = detail::Encoded<const void>;
  run(queue, Sum<float>{alpha, Input(product), beta, Input(c), detail::Encoded<void>(c), false});
}

}  // namespace

void multiply(Queue& queue, const Product<float>& job, int cores) {
  const Index m = job.c.rows, n = job.c.cols, k = job.depth;
  const Matrix<float> c = col_major(job.c.base, m, n, job.c.step);
  if (k == 0) return finish(queue, 0, c, job.beta, c);

  Source left{job.b.transposed()}, right{job.a};
  const Index pitch = round_up(least(m, kSide), kFractal), sums = pitch * least(n, kSide);
  const Index for_left = left.room_for(least(n, kSide), least(k, kSide));
  const Index for_right = right.room_for(least(m, kSide), least(k, kSide));
  auto* const product = queue.workspace<float>(sums + for_left + for_right);
  left.room = product + sums;
  right.room = left.room + for_left;
  const float* const diagonal = (left.x.is_general() ? right : left).room;

  const auto block = [](Index first, Index size) {
    return Range{first, least(first + kSide, size)};
  };
  for (Range cols = block(0, n); cols.begin < n; cols = block(cols.end, n)) {
    for (Range rows = block(0, m); rows.begin < m; rows = block(rows.end, m)) {
      const Index tiles = ceil_div(rows.size(), kTile) * ceil_div(cols.size(), kTile);
      for (Range terms = block(0, k); terms.begin < k; terms = block(terms.end, k)) {
        const CubeProduct part{left.prepare(queue, job.alpha, cols, terms),
                               right.prepare(queue, job.alpha, rows, terms), terms.size(), pitch};
        multiply_on_cube(queue.stream(), static_cast<int>(least(tiles, cores)), part, left.data(),
                         right.data(), diagonal, job.alpha.address, product);
        finish(queue, job.alpha, col_major(product, rows.size(), cols.size(), pitch),
               terms.begin == 0 ? job.beta : 1,
               c.block(rows.begin, cols.begin, rows.size(), cols.size()));
      }
    }
  }
}

}  // namespace ridge::ascend
