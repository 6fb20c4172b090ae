// add, dgmm and the copies of triangles.
#include "cuda/numbers.h"
#include "cuda/queue.h"

namespace ridge::cuda {
namespace {

using detail::Encoding;

constexpr int kBlock = 256;

// A thread takes packs of four elements of a column. They are adjacent and move at once if every
// operand's alignment allows; otherwise they are a row of lanes apart, so that warps still
// coalesce. An input in the other layout makes the tile square, and is turned in shared memory.
template <class T>
struct Add {
  static constexpr int kThreads = kBlock;
  static constexpr bool kIsFloat = std::same_as<T, float>;
  static constexpr int kBlocksPerCore = sizeof(T) > 8 ? 2 : 3;
  static constexpr int kLogPacks = kIsFloat ? 10 : 8;  // In a tile.
  static constexpr int kEach = (1 << kLogPacks) / kThreads;
  static constexpr int kSide = 2 << kLogPacks / 2;
  using Values = T[kEach][4];
  using Square = Cell<T>[kSide][kSide + 1];
  Sum<T> job;
  int log_lanes;
  int tiles_down;
  bool is_packed;

  RIDGE_DEVICE int row(int u, int e) const {
    const int lane = (u * kThreads + thread_index()) & ((1 << log_lanes) - 1);
    return kIsFloat && is_packed ? 4 * lane + e : lane + (e << log_lanes);
  }
  RIDGE_DEVICE int col(int u) const { return (u * kThreads + thread_index()) >> log_lanes; }

  // Calls whole(u, address) for each pack that can move at once, and else part(u, e, exists,
  // address).
  template <class S, class Whole, class Single>
  RIDGE_DEVICE void visit(S* data, const detail::Form& form, Index top, Index left,
                          const Whole& whole, const Single& single) const {
    const auto rows = static_cast<int>(least(form.rows - top, 4 << log_lanes));
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) {
      S* const column = data + top + (left + col(u)) * form.ld;
      const int end = left + col(u) < form.cols ? rows : 0;
      if constexpr (kIsFloat) {
        if (is_packed && row(u, 3) < end) {
          whole(u, as_pack<4>(column + row(u, 0)));
          continue;
        }
      }
      RIDGE_UNROLLED for (int e = 0; e < 4; ++e) single(u, e, row(u, e) < end, column + row(u, e));
    }
  }

  template <class S>
  RIDGE_DEVICE void read_as(const detail::Encoded<const void>& from, Index top, Index left,
                            Values& values) const {
    Pack<S, 4> packs[kEach];
    visit(
        static_cast<const S*>(from.data), from.form, top, left,
        [&](int u, auto* pack) { packs[u] = load(pack); },
        [&](int u, int e, bool exists, const S* address) {
          packs[u][e] = read_if(exists, address);
        });
    RIDGE_UNROLLED for (int i = 0; i < 4 * kEach; ++i) {
      values[i / 4][i % 4] =
          conjugate_if(from.form.conjugated, static_cast<T>(packs[i / 4][i % 4]));
    }
  }

  RIDGE_DEVICE void read(const detail::Encoded<const void>& from, Index top, Index left,
                         Values& values) const {
    const bool turns = from.form.transposed != job.d.form.transposed;
    if (from.encoding == Encoding::wide) {
      read_as<T>(from, turns ? left : top, turns ? top : left, values);
    } else if constexpr (kIsFloat) {
      read_as<BFloat16>(from, turns ? left : top, turns ? top : left, values);
    }
    if (!turns) return;
    Square& square = *shared<Square>();
    RIDGE_UNROLLED for (int i = 0; i < 4 * kEach; ++i) square[col(i / 4)][row(i / 4, i % 4)].set(
        values[i / 4][i % 4]);
    barrier();
    RIDGE_UNROLLED for (int i = 0; i < 4 * kEach; ++i) values[i / 4][i % 4] =
        square[row(i / 4, i % 4)][col(i / 4)].get();
    barrier();
  }

  template <class S, class Round>
  RIDGE_DEVICE void write_as(Index top, Index left, const Values& values,
                             const Round& round) const {
    Pack<S, 4> packs[kEach];
    RIDGE_UNROLLED for (int i = 0; i < 4 * kEach; ++i) packs[i / 4][i % 4] =
        round(values[i / 4][i % 4]);
    visit(
        static_cast<S*>(job.d.data), job.d.form, top, left,
        [&](int u, auto* pack) { store(pack, packs[u]); },
        [&](int u, int e, bool exists, S* address) { write_if(exists, address, packs[u][e]); });
  }

  RIDGE_DEVICE void operator()() const {
    const Index top = Index{block_index() % tiles_down} << (log_lanes + 2);
    const Index left = Index{block_index() / tiles_down} << (kLogPacks - log_lanes);
    const T alpha = value_of(job.alpha);
    const T beta = value_of(job.beta);
    Values r = {};
    Values c = {};
    if (!equals(alpha, 0)) read(job.r, top, left, r);
    if (!equals(beta, 0)) read(job.c, top, left, c);
    RIDGE_UNROLLED for (int i = 0; i < 4 * kEach; ++i) {
      r[i / 4][i % 4] = combine(alpha, r[i / 4][i % 4], beta, c[i / 4][i % 4]);
    }
    if (job.d.encoding == Encoding::wide) {
      write_as<T>(top, left, r, [](T value) { return value; });
    } else if constexpr (kIsFloat) {
      const Overflow overflow = job.saturate ? Overflow::saturate : Overflow::infinity;
      write_as<BFloat16>(top, left, r, [&](T value) { return BFloat16(value, overflow); });
    }
  }
};

// What goes to element (i, j) of the job's Columns, and where.
template <class T>
RIDGE_DEVICE T source(bool active, const DiagonalProduct<T>& job, Index i, Index j) {
  return read_if(active, job.x, job.side == Side::left ? i : j) *
         conjugate_if(job.a.conjugated, read_if(active, job.a.at(i, j)));
}
template <class T>
RIDGE_DEVICE T* target(const DiagonalProduct<T>& job, Index i, Index j) {
  return job.c.column(j) + i;
}
template <class T>
RIDGE_DEVICE T source(bool active, const TriangleCopy<T>& job, Index i, Index j) {
  return conjugate_if(job.conjugates,
                      read_if(active, job.unpacks ? job.packed.column(j) + i : job.full.at(i, j)));
}
template <class T>
RIDGE_DEVICE T* target(const TriangleCopy<T>& job, Index i, Index j) {
  return job.unpacks ? const_cast<T*>(job.full.at(i, j)) : job.packed.column(j) + i;
}

// A thread takes a few adjacent columns of one row, which fill a sector of an operand in the other
// layout.
template <class T, class Job>
struct MoveElements {
  static constexpr int kThreads = kBlock;
  static constexpr int kEach = sizeof(T) > 8 ? 4 : 8;
  Job job;
  Columns<T> shape;
  int log_height;
  int tiles_down;

  RIDGE_DEVICE void operator()() const {
    const int t = thread_index();
    const Index i =
        (Index{block_index() % tiles_down} << log_height) + (t & ((1 << log_height) - 1));
    const Index j = ((Index{block_index() / tiles_down} * kThreads + t) >> log_height) * kEach;
    T values[kEach];
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u) values[u] =
        source(shape.holds(i, j + u), job, i, j + u);
    RIDGE_UNROLLED for (int u = 0; u < kEach; ++u)
        write_if(shape.holds(i, j + u), target(job, i, j + u), values[u]);
  }
};

template <class T, class Job>
void move_elements(Queue& queue, const Job& job, const Columns<T>& shape) {
  using Kernel = MoveElements<T, Job>;
  const int log_height = log2_above(shape.rows, 8);
  const Index down = ceil_div(shape.rows, Index{1} << log_height);
  launch(queue.stream(), down * ceil_div(shape.cols, Kernel::kEach * kBlock >> log_height),
         Kernel{job, shape, log_height, static_cast<int>(down)});
}

}  // namespace

template <class T>
void run(Queue& queue, const Sum<T>& job) {
  using Kernel = Add<T>;
  Sum<T> sum = job;
  detail::Form& form = sum.d.form;
  bool is_packed = true;
  bool turns = false;
  bool has_gaps = false;
  bool keeps_alignment = true;
  const auto inspect = [&](const auto& operand, const Factor<T>& factor) {
    if (factor.address == nullptr && equals(factor.value, 0)) return;
    turns = turns || operand.form.transposed != form.transposed;
    has_gaps = has_gaps || operand.form.ld != form.rows;
    keeps_alignment = keeps_alignment && operand.form.ld % 4 == 0;
    is_packed = is_packed && is_aligned(operand.data, operand.encoding == Encoding::wide ? 16 : 8);
  };
  inspect(job.r, job.alpha);
  inspect(job.c, job.beta);
  inspect(job.d, {number<T>(1)});
  if (!turns && !has_gaps) {
    sum.r.form.rows = sum.c.form.rows = form.rows *= form.cols;
    sum.r.form.cols = sum.c.form.cols = form.cols = 1;
  } else if (!keeps_alignment) {
    is_packed = false;
  }
  // Tiles are 512 rows tall, unless the matrix is too short or too narrow for that.
  const auto tallest = static_cast<int>(most(7, Kernel::kLogPacks - log2_above(form.cols, 3)));
  const int log_lanes =
      turns ? log2_above(Kernel::kSide / 4, 4) : log2_above(ceil_div(form.rows, 4), tallest);
  const Index down = ceil_div(form.rows, Index{4} << log_lanes);
  launch(queue.stream(), down * ceil_div(form.cols, Index{1} << (Kernel::kLogPacks - log_lanes)),
         Kernel{sum, log_lanes, static_cast<int>(down), is_packed},
         turns ? sizeof(typename Kernel::Square) : 0);
}

template <class T>
void run(Queue& queue, const DiagonalProduct<T>& job) {
  move_elements(queue, job, job.c);
}

template <class T>
void run(Queue& queue, const TriangleCopy<T>& job) {
  move_elements(queue, job, job.packed);
}

static const ScalarEntries<Sum, DiagonalProduct, TriangleCopy> kEntries;

}  // namespace ridge::cuda
