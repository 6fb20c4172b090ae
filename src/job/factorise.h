// LU, QR and their solves, for every back end. A kernel file includes this inside its own
// namespace, after jobs.h and <cmath>, with RIDGE_SHARED defined as its functions' attribute and
// RIDGE_EACH_STEP as the pragma that unrolls a loop.
//
// A crew works on one matrix. On the CPU it is one thread whose vector lanes hold different members
// or different columns; on a GPU it is several threads that each take columns. So the data never
// decides who waits at a barrier, and a column's arithmetic is sequential. Nothing is fused. That
// gives the same bits on every back end, and for LU the bits of reference LAPACK, whose choice
// between nearly equal pivots depends on them.
//
// A Crew has:
//   T, V, Count       an element; one for each of kMembers members; a whole number for each
//   kSteps            how many steps of an elimination share one pass over a column
//   rank, size        this thread's place among the crew's
//   get, set, sync    memory, as any type of lanes; a barrier
//   columns(b, visit) calls visit(Column) for this thread's share of b's columns
#pragma once

using batched::Block;
using batched::Task;

template <class Crew, class W>
struct Column {
  typename Crew::T* top;
  Index step;

  RIDGE_SHARED W operator[](Index i) const { return Crew::template get<W>(top + i * step); }
  RIDGE_SHARED void set(Index i, W value) const { Crew::set(top + i * step, value); }
};

template <class Crew>
class Factoriser {
  using T = typename Crew::T;
  using V = typename Crew::V;
  using Count = typename Crew::Count;
  using Matrix = Block<T>;
  static constexpr int kMembers = Crew::kMembers;
  static constexpr int kSteps = Crew::kSteps;

 public:
  /// For the members from `first`. Nothing is reported for those past the batch's end.
  RIDGE_SHARED Factoriser(const Crew& crew, const batched::Factorings<T>& job, Index first)
      : crew_(crew), job_(job), first_(first) {}

  RIDGE_SHARED void run(const Matrix& a, const Matrix& b) const {
    const Task task = job_.task;
    Count info{};
    if (task == Task::getri || task == Task::invert) make_identity(b);
    if (task == Task::getri) info = first_zero_on_diagonal(a);
    if (task == Task::getrf || task == Task::invert) info = factor_lu(a, b);
    if (task == Task::geqrf) factor_qr(a, b, Matrix{});
    if (task == Task::gels) info = least_squares(a, b);
    if (task == Task::getrs || task == Task::getri || task == Task::invert) solve_lu(a, b);
    if (job_.info != nullptr) report(job_.info, 1, info, Count{} == 0);
  }

 private:
  template <class Lanes>
  RIDGE_SHARED static auto lane(Lanes v, [[maybe_unused]] int member) {
    if constexpr (kMembers == 1) {
      return v;
    } else {
      return v[member];
    }
  }
  /// The lanes make(0), make(1) and so on.
  template <class Lanes, class Make>
  RIDGE_SHARED static Lanes each(const Make& make) {
    if constexpr (kMembers == 1) {
      return make(0);
    } else {
      Lanes v{};
      for (int member = 0; member < kMembers; ++member) v[member] = make(member);
      return v;
    }
  }
  RIDGE_SHARED static V all(T value) { return value - V{}; }
  RIDGE_SHARED static Count index(Index i) { return Count{} + static_cast<std::int32_t>(i); }
  RIDGE_SHARED static Column<Crew, V> column(const Matrix& a, Index j) {
    return {a.at(0, j), a.row_step};
  }
  RIDGE_SHARED static Index diagonal(const Matrix& a) { return a.rows < a.cols ? a.rows : a.cols; }

  template <class Condition>
  RIDGE_SHARED void report(std::int32_t* to, Index stride, Count values, Condition wanted) const {
    for (int member = 0; crew_.rank == 0 && member < kMembers; ++member) {
      if (first_ + member < job_.count && lane(wanted, member)) {
        Crew::write(to + (first_ + member) * stride, lane(values, member));
      }
    }
  }

  RIDGE_SHARED void make_identity(const Matrix& b) const {
    for (Index j = crew_.rank; j < b.cols; j += crew_.size) {
      for (Index i = 0; i < b.rows; ++i) column(b, j).set(i, all(i == j ? 1 : 0));
    }
    crew_.sync();
  }

  RIDGE_SHARED static Count first_zero_on_diagonal(const Matrix& a) {
    Count info{};
    for (Index k = diagonal(a); k-- > 0;) info = column(a, k)[k] == 0 ? index(k + 1) : info;
    return info;
  }

  RIDGE_SHARED void swap_rows(const Matrix& a, int member, Index k, Index other) const {
    if (other == k) return;
    for (Index j = crew_.rank; j < a.cols; j += crew_.size) {
      const Column<Crew, T> x{a.at(0, j) + member, a.row_step};
      const T kept = x[k];
      x.set(k, x[other]);
      x.set(other, kept);
    }
  }

  /// kCount steps, from step k, of solving L y = x in place. Each element is loaded and stored
  /// once, but has the roundings of one step after another.
  template <int kCount, class X>
  RIDGE_SHARED static void substitute(const Matrix l, bool unit, X x, Index k) {
    decltype(x[k]) known[kCount];
    const auto remainder = [&](Index i, int steps) {
      auto value = x[i];
      RIDGE_EACH_STEP
      for (int s = 0; s < kCount; ++s) {
        if (s < steps) value -= column(l, k + s)[i] * known[s];
      }
      return value;
    };
    RIDGE_EACH_STEP
    for (int s = 0; s < kCount; ++s) {
      known[s] = unit ? remainder(k + s, s) : remainder(k + s, s) / column(l, k + s)[k + s];
      if (s > 0 || !unit) x.set(k + s, known[s]);
    }
    for (Index i = k + kCount; i < l.rows; ++i) x.set(i, remainder(i, kCount));
  }

  /// Whether step k is taken, given the zero pivots up to it.
  RIDGE_SHARED auto takes(Index k, Count info) const {
    return (info == 0 ? index(k + 2) : job_.stops ? info : index(k + 2)) > index(k + 1);
  }

  /// Applies the steps from `begin` up to `end` to some later columns of A.
  RIDGE_SHARED void eliminate(const Matrix& a, Index begin, Index end, Count info,
                              const Matrix& later) const {
    if (end - begin == kSteps && !Crew::any(!takes(end - 1, info))) {
      return crew_.columns(later, [&](auto x) { substitute<kSteps>(a, true, x, begin); });
    }
    for (Index k = begin; k < end; ++k) {
      const auto l = column(a, k);
      const auto taken = takes(k, info);
      crew_.columns(later, [&](auto x) {
        const auto factor = x[k];
        for (Index i = k + 1; i < a.rows; ++i) x.set(i, taken ? x[i] - l[i] * factor : x[i]);
      });
    }
  }

  /// B's rows are interchanged with A's.
  RIDGE_SHARED Count factor_lu(const Matrix& a, const Matrix& b) const {
    const bool searches = job_.pivots != nullptr || job_.task == Task::invert;
    Count info{};
    for (Index k = 0; k < diagonal(a); ++k) {
      const auto l = column(a, k);
      V size = Crew::magnitude(l[k]);
      Count row = index(k);
      for (Index i = k + 1; searches && i < a.rows; ++i) {
        const V candidate = Crew::magnitude(l[i]);
        row = candidate > size ? index(i) : row;
        size = candidate > size ? candidate : size;
      }
      if (job_.pivots != nullptr) report(job_.pivots + k, diagonal(a), row + 1, takes(k, info));
      info = info == 0 ? (size == 0 ? index(k + 1) : info) : info;
      const auto taken = takes(k, info);
      row = taken ? row : index(k);
      crew_.sync();
      for (int member = 0; member < kMembers; ++member) {
        swap_rows(a, member, k, lane(row, member));
        swap_rows(b, member, k, lane(row, member));
      }
      crew_.sync();
      divide_below(l, k, a.rows, taken ? (size == 0 ? all(1) : l[k]) : all(1));
      crew_.sync();
      // The columns beyond a panel of kSteps wait for its last step.
      const Index begin = k / kSteps * kSteps;
      const Index end = begin + kSteps < diagonal(a) ? begin + kSteps : diagonal(a);
      if (k + 1 < end) {
        eliminate(a, k, k + 1, info, a.left(end).from_column(k + 1));
      } else {
        eliminate(a, begin, end, info, a.from_column(end));
      }
      crew_.sync();
    }
    return info;
  }

  /// As LAPACK, by the reciprocal unless that might overflow.
  RIDGE_SHARED void divide_below(Column<Crew, V> x, Index k, Index rows, V divisor) const {
    const auto tiny = Crew::magnitude(divisor) < all(std::numeric_limits<T>::min());
    const V reciprocal = 1 / (tiny ? all(1) : divisor);
    for (Index i = k + 1 + crew_.rank; i < rows; i += crew_.size) x.set(i, x[i] * reciprocal);
    if (!Crew::any(tiny)) return;
    for (Index i = k + 1 + crew_.rank; i < rows; i += crew_.size) {
      x.set(i, x[i] / (tiny ? divisor : all(1)));
    }
  }

  RIDGE_SHARED void solve_triangle(Matrix a, bool lower, bool unit, Matrix b) const {
    if (!lower) a = a.reversed(), b = b.upside_down();
    crew_.columns(b, [&](auto x) {
      Index k = 0;
      for (; k + kSteps <= a.rows; k += kSteps) substitute<kSteps>(a, unit, x, k);
      for (; kSteps > 1 && k < a.rows; ++k) substitute<1>(a, unit, x, k);
    });
  }

  /// A pivot that is out of range, as those after a stop may be, interchanges nothing.
  RIDGE_SHARED void interchange(const Matrix& b, bool backwards) const {
    for (int member = 0; job_.pivots != nullptr && member < kMembers; ++member) {
      const Index held = first_ + member < job_.count ? first_ + member : job_.count - 1;
      for (Index step = 0; step < b.rows; ++step) {
        const Index k = backwards ? b.rows - 1 - step : step;
        const Index row = Crew::read(job_.pivots + held * b.rows + k);
        if (row >= 1 && row <= b.rows) swap_rows(b, member, k, row - 1);
      }
    }
  }

  RIDGE_SHARED void solve_lu(const Matrix& a, const Matrix& b) const {
    const bool flip = job_.transposed;
    if (!flip) interchange(b, false);
    for (int pass = 0; pass < 2; ++pass) {
      solve_triangle(flip ? a.transposed() : a, pass == 0, (pass == 0) != flip, b);
    }
    if (flip) interchange(b, true);
  }

  /// B = (I - tau v v^T) B, where v is 1 in row k and is stored below it.
  RIDGE_SHARED void reflect(Column<Crew, V> v, Index k, V tau, const Matrix& b) const {
    crew_.columns(b, [&](auto x) {
      auto sum = x[k];
      for (Index i = k + 1; i < b.rows; ++i) sum += v[i] * x[i];
      sum *= tau;
      x.set(k, x[k] - sum);
      for (Index i = k + 1; i < b.rows; ++i) x.set(i, x[i] - v[i] * sum);
    });
  }

  /// B is reflected with A.
  RIDGE_SHARED void factor_qr(const Matrix& a, const Matrix& taus, const Matrix& b) const {
    // A column outside this range is scaled into it, so that its squares stay normal numbers.
    constexpr T kRange = sizeof(T) == 4 ? 0x1p40 : 0x1p400;
    constexpr T kScale = sizeof(T) == 4 ? 0x1p88 : 0x1p624;
    for (Index k = 0; k < diagonal(a); ++k) {
      const auto v = column(a, k);
      V size = Crew::magnitude(v[k]);
      Count nonzeros{};
      for (Index i = k + 1; i < a.rows; ++i) {
        const V candidate = Crew::magnitude(v[i]);
        size = candidate > size ? candidate : size;
        nonzeros = candidate != 0 ? index(1) : nonzeros;
      }
      const V scale = size > kRange ? all(1 / kScale) : size < 1 / kRange ? all(kScale) : all(1);
      V squares{};
      for (Index i = a.rows; i-- > k;) squares += (v[i] * scale) * (v[i] * scale);
      // With nothing below the diagonal, LAPACK's reflection is the identity.
      const auto reflects = nonzeros != 0;
      const V alpha = v[k] * scale;
      const V beta = each<V>([&](int member) {
        return -std::copysign(std::sqrt(lane(squares, member)), lane(alpha, member));
      });
      const V tau = reflects ? (beta - alpha) / (reflects ? beta : all(1)) : V{};
      const V reciprocal = 1 / (reflects ? alpha - beta : all(1));
      const V top = reflects ? beta / scale : v[k];
      crew_.sync();
      if (crew_.rank == 0) v.set(k, top), column(taus, 0).set(k, tau);
      for (Index i = k + 1 + crew_.rank; i < a.rows; i += crew_.size) {
        v.set(i, v[i] * scale * reciprocal);
      }
      crew_.sync();
      reflect(v, k, tau, a.from_column(k + 1));
      reflect(v, k, tau, b);
      crew_.sync();
    }
  }

  /// A = Q R is tall. Solves R X = Q^T B; or, for the transposed system, X = Q R^-T B.
  RIDGE_SHARED Count least_squares(const Matrix& a, const Matrix& b) const {
    const Index n = a.cols;
    const bool flip = job_.transposed;
    const Matrix taus{a.at(a.rows, 0), n, 1, a.col_step, 0};
    factor_qr(a, taus, flip ? Matrix{} : b);
    const Count info = first_zero_on_diagonal(a);
    // To LAPACK a zero matrix is not singular: its solution is zero.
    Count nonzeros = info == 0 ? index(n) : Count{};
    for (Index j = 0; j < n && Crew::any(info != 0); ++j) {
      for (Index i = 0; i <= j; ++i) nonzeros = column(a, j)[i] != 0 ? index(1) : nonzeros;
    }
    if (n > 0) solve_triangle(flip ? a.top(n).transposed() : a.top(n), flip, false, b.top(n));
    crew_.columns(b, [&](auto x) {
      for (Index i = 0; i < b.rows; ++i) {
        const decltype(x[i]) zero{};
        x.set(i, flip && i >= n ? zero : nonzeros != 0 ? x[i] : zero);
      }
    });
    for (Index k = n; flip && k-- > 0;) reflect(column(a, k), k, column(taus, 0)[k], b);
    return nonzeros != 0 ? info : Count{};
  }

  const Crew& crew_;
  const batched::Factorings<T>& job_;
  Index first_;
};
