#include "cpu/eigen/merge.h"

#include "cpu/eigen/plan.h"
#include "cpu/lapack/algebra.h"
#include "cpu/runtime/lease.h"

namespace ridge::cpu {
namespace {

// In which of the two parts' rows a column has elements.
constexpr std::uint8_t kUpper = 1, kLower = 2;

template <class R>
class Merger {
 public:
  Merger(const Backend& on, const Division<R>& all, const Merge& step)
      : on_(on),
        all_(all),
        step_(step),
        begin_(step.cols.begin),
        size_(step.cols.size()),
        sorted_(all.indices + begin_ * all.kIndices),
        kept_(sorted_ + size_),
        dropped_(kept_ + size_) {}

  void run() {
    deflate();
    if (count_ == 1) keep_only_one();
    if (count_ > 1) solve();
    sort();
  }

 private:
  // Only parts of two columns or more need these, so each column brings half of the room beyond
  // them.
  double* numbers(Index which) const {
    return all_.numbers + (begin_ * (1 + Secular::kRoom / 2) * all_.kNumbers) +
           which * (size_ + Secular::kRoom);
  }
  Range rows_of(int which) const {
    return all_.is_given ? Range{0, all_.vectors[0].rows}
                         : Range{begin_, step_.cols.end + (which == 0) * step_.extra_rows};
  }
  void deflate();
  void keep_only_one() const;
  void solve();
  void sort() const;
  void multiply(int which, std::uint8_t half, Range rows, const Secular& equation) const;
  void share(Index work, Index count, const auto& part) const {
    Lease(on_, work / tuning.secular_share).share(count, Secular::kRoom, part);
  }

  const Backend& on_;
  const Division<R>& all_;
  const Merge& step_;
  Index begin_, size_, count_ = 0;
  // Columns by ascending value: all of them, those in the secular equation, and the rest.
  Index *sorted_, *kept_, *dropped_;
};

// A column whose z is negligible is finished. Of two with close values, a rotation makes one so.
template <class R>
void Merger<R>::deflate() {
  double *const values = all_.values, *const z = all_.z;
  const Index middle = step_.middle, end = step_.cols.end, second = middle + all_.is_squared;
  if (all_.is_squared) sorted_[0] = middle;
  std::merge(all_.order + begin_, all_.order + middle, all_.order + second, all_.order + end,
             sorted_ + all_.is_squared, [&](Index a, Index b) { return values[a] < values[b]; });
  const double tolerance = std::numeric_limits<R>::epsilon() / 2 / step_.scale;
  Index dropped = 0;
  for (Index i = 0; i < size_; ++i) {
    const Index j = sorted_[i];
    const bool is_middle = all_.is_squared && i == 0;
    all_.halves[j] = all_.is_given || is_middle ? kUpper | kLower : j < middle ? kUpper : kLower;
    if (!is_middle && step_.weight * std::abs(z[j]) <= tolerance) {
      dropped_[dropped++] = j;
      continue;
    }
    const Index before = count_ > all_.is_squared ? kept_[count_ - 1] : -1;
    const double x = before < 0 ? 0 : z[before] * (all_.is_squared ? step_.scale : 1),
                 y = z[j] * (all_.is_squared ? step_.scale : 1);
    const double gap = before < 0 ? 0 : values[j] - values[before];
    if (before < 0 ||
        (all_.is_squared ? gap > tolerance : gap * std::abs(x * y) > tolerance * (x * x + y * y))) {
      kept_[count_++] = j;
      continue;
    }
    const double length = std::sqrt(x * x + y * y), c = y / length, s = -x / length;
    z[j] = c * z[j] - s * z[before];
    for (const int which : {0, 1}) rotate(all_.vectors[which], rows_of(which), before, j, c, s);
    for (double* row : {all_.firsts, all_.lasts}) {
      const double old = row[before];
      row[before] = c * old + s * row[j], row[j] = c * row[j] - s * old;
    }
    if (!all_.is_squared) values[before] += s * s * gap, values[j] -= s * s * gap;
    all_.halves[j] |= all_.halves[before];
    dropped_[dropped++] = std::exchange(kept_[count_ - 1], j);
  }
}

template <class R>
void Merger<R>::keep_only_one() const {
  const Index j = kept_[0];
  const double z = all_.z[j];
  all_.values[j] = all_.is_squared ? std::abs(z) : all_.values[j] + step_.weight * z * z;
  if (all_.is_squared && z < 0) all_.vectors[1](j, j) = -1;
}

template <class R>
void Merger<R>::solve() {
  const auto& table = kernels<SecularKernels>();
  const double scale = step_.scale,
               z_scale = all_.is_squared ? scale : std::sqrt(step_.weight * scale);
  double *const d = numbers(0), *const z = numbers(1), *const rows[] = {numbers(2), numbers(3)};
  for (Index i = 0; i < count_; ++i) {
    const Index j = kept_[i];
    d[i] = all_.values[j] * scale, z[i] = all_.z[j] * z_scale, rows[0][i] = all_.firsts[j],
    rows[1][i] = all_.lasts[j];
  }
  if (all_.is_squared) {  // The middle column cannot be dropped, so it is moved apart instead.
    constexpr double kLeast = std::numeric_limits<R>::epsilon() / 4;
    d[1] = std::max(d[1], kLeast), z[0] = std::copysign(std::max(std::abs(z[0]), kLeast), z[0]);
  }
  const Secular equation{count_, all_.is_squared, d, z, numbers(4), numbers(5)};
  double* const sums[] = {numbers(6), numbers(7), numbers(8), numbers(9)};
  share(6 * count_ * count_, count_, [&](Range roots) { table.solve(equation, roots); });
  share(count_ * count_, count_, [&](Range poles) { table.refit(equation, poles, z); });
  share(count_ * count_, count_, [&](Range roots) {
    table.measure(equation, roots, {rows[0], rows[1]}, sums);
  });

  // The new columns will come first. Finished ones that are in their way go to places that have
  // fallen free.
  const Index end = begin_ + count_;
  const Index* free = kept_;
  for (Index i = 0; i < size_ - count_; ++i) {
    const Index from = sorted_[i] = dropped_[i];
    if (from >= end) continue;
    while (*free < end) ++free;
    const Index to = dropped_[i] = *free++;
    all_.values[to] = all_.values[from], all_.firsts[to] = all_.firsts[from],
    all_.lasts[to] = all_.lasts[from];
  }
  for (Index i = 0; i < count_; ++i) {
    const double origin = equation.origins[i], offset = equation.offsets[i];
    const double change =
        all_.is_squared ? offset / (origin + std::sqrt(origin * origin + offset)) : offset;
    all_.values[begin_ + i] = (origin + change) / scale, all_.firsts[begin_ + i] = sums[1][i],
                         all_.lasts[begin_ + i] = sums[2][i];
  }
  for (const int which : {0, 1}) {
    if (all_.vectors[which].rows == 0) continue;
    const Range all = rows_of(which);
    // Small products gain nothing by leaving out their zeros.
    const Index split = all_.is_given || size_ <= kTiny ? all.end : step_.middle + all_.is_squared;
    multiply(which, split == all.end ? kUpper | kLower : kUpper, {all.begin, split}, equation);
    multiply(which, kLower, {split, all.end}, equation);
  }
  for (Index i = 0; i < count_; ++i) kept_[i] = begin_ + i;
}

// The secular equation's vectors are never stored whole: each panel of rows has them made again.
template <class R>
void Merger<R>::multiply(int which, std::uint8_t half, Range rows, const Secular& equation) const {
  if (rows.size() <= 0) return;
  const Block<R>& q = all_.vectors[which];
  const auto has = [&](Index i) { return (all_.halves[kept_[i]] & half) != 0; };
  double *const d = numbers(2), *const numerators = numbers(3);
  Index depth = 0;
  for (Index i = 0; i < count_; ++i) {
    if (has(i))
      d[depth] = equation.d[i],
      numerators[depth++] = equation.z[i] * (which == 1 ? equation.d[i] : 1);
  }
  std::fill_n(d + depth, Secular::kRoom, equation.d[0]),
      std::fill_n(numerators + depth, Secular::kRoom, 0);
  const double* const scales = numbers(which == 0 ? 6 : 9);
  const Index height = even_block(rows.size(), all_.panel_rows, 1),
              width = even_block(count_, all_.panel_cols, 1);
  R* const room = all_.panels + begin_ * all_.panel_room();
  for (Index top = rows.begin; top < rows.end; top += height) {
    const Index count = std::min(height, rows.end - top);
    const Block<R> old{room, count, depth, count};
    for (Index i = 0, j = 0; i < count_; ++i) {
      if (has(i)) std::copy_n(q.at(top, kept_[i]), count, old.at(0, j++));
    }
    for (Index i = 0; i < size_ - count_; ++i) {
      if (sorted_[i] != dropped_[i])
        std::copy_n(q.at(top, sorted_[i]), count, q.at(top, dropped_[i]));
    }
    for (Index first = 0; first < count_; first += width) {
      const Block<R> mixer{old.at(0, depth), depth, std::min(width, count_ - first),
                           round_up(depth, Secular::kRoom)};
      share(depth * mixer.cols, mixer.cols, [&](Range some) {
        for (Index j = some.begin; j < some.end; ++j) {
          kernels<SecularKernels>().vector[sizeof(R) / 8](equation, first + j, scales[first + j], d,
                                                          numerators, depth, mixer.at(0, j));
          if (which == 1) mixer(0, j) = static_cast<R>(-scales[first + j]);
        }
      });
      Algebra<R>::multiply(on_, 1, old.view(), mixer.view(), 0,
                           q.block(top, begin_ + first, count, mixer.cols).view());
    }
  }
}

// Rotations may have put a few finished values slightly out of order.
template <class R>
void Merger<R>::sort() const {
  const auto is_less = [&](Index a, Index b) { return all_.values[a] < all_.values[b]; };
  for (Index i = 1; i < size_ - count_; ++i) {
    for (Index k = i; k > 0 && is_less(dropped_[k], dropped_[k - 1]); --k)
      std::swap(dropped_[k], dropped_[k - 1]);
  }
  std::merge(kept_, kept_ + count_, dropped_, dropped_ + size_ - count_, all_.order + begin_,
             is_less);
}

}  // namespace

template <class R>
Division<R>::Division(Arena& arena, Index n, Index rows)
    : values(arena.take<double>(n + 1)),
      z(arena.take<double>(n + 1)),
      firsts(arena.take<double>(n + 1)),
      lasts(arena.take<double>(n + 1)),
      order(arena.take<Index>(n)),
      numbers(arena.take<double>(n * (1 + Secular::kRoom / 2) * kNumbers)),
      indices(arena.take<Index>(n * kIndices)),
      halves(arena.take<std::uint8_t>(n)),
      panel_rows(std::min(rows + 1, kMergedRows)),
      panel_cols(rows == 0 ? 0 : std::min(n, kMergedCols)),
      panels(arena.take<R>(n * panel_room())) {}

template <class R>
void merge(const Backend& on, const Division<R>& all, const Merge& step) {
  Merger<R>(on, all, step).run();
}

template struct Division<float>;
template struct Division<double>;
RIDGE_INSTANCE(merge<float>)
RIDGE_INSTANCE(merge<double>)

}  // namespace ridge::cpu
