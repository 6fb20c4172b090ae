// Householder reflectors, a strip of four at a time. That is enough to keep the multipliers busy on
// operands in cache, and does no more arithmetic than one at a time would.
#include "cpu/lapack/kernels/column.h"

RIDGE_BEGIN_KERNELS

constexpr int kStrip = 4;
// The columns of C whose sums, or whose factors, fill the registers.
template <class T>
constexpr int kGroup = (kRegisters == 32 ? 6 : 3) / kParts<T>;
constexpr Index kMostCols = 96;
// A strip is used in chunks of rows that take up half of the smallest L1 cache.
constexpr Index kChunkVectors = (16 << 10) / kStrip / kVectorBytes;

// The reflectors written out, ones and zeros included.
template <class T>
using Chunk = Vec<T>[kChunkVectors][kStrip];

// Calls visit(vector, row, mask) for a chunk of this many rows.
template <class T, class Visit>
RIDGE_INLINE void for_each_row(Index rows, const Visit& visit) {
  Index v = 0;
  for (const Index whole = rows / kLanes<T>; v < whole; ++v) visit(v, v * kLanes<T>, Whole{});
  if (rows % kLanes<T> != 0) visit(v, v * kLanes<T>, first<T>(rows % kLanes<T>));
}

// Reflectors `cols` of Q, for these rows. With kHasGram, adds v_i^H v_k to gram[k][i] for i < k.
template <class T, bool kHasGram>
__attribute__((noinline)) void write_out(const Reflectors<T>& q, Range cols, Range rows,
                                         Chunk<T>& chunk, T (&gram)[kStrip][kStrip]) {
  using V = Vec<T>;
  const Index step = q.v.ld();
  const T* const strip = q.v.data() + cols.begin * step;
  const bool conjugates = detail::Access::form(q.v).conjugated;
  const auto signs = as<BitsOf<V>>(alternate<V>(0.0, conjugates ? -0.0 : 0.0));
  Dot<T> dots[kStrip][kStrip];
  V(*out)[kStrip] = chunk;
  const auto emit = [&](const auto& read) RIDGE_LAMBDA {
    V v[kStrip];
    RIDGE_UNROLL
    for (int k = 0; k < kStrip; ++k) {
      v[k] = read(k);
      if constexpr (kComplex<T>) v[k] = as<V>(as<BitsOf<V>>(v[k]) ^ signs);
      (*out)[k] = v[k];
      RIDGE_UNROLL
      for (int i = 0; i < k && kHasGram; ++i) dots[k][i].add(v[i], v[k]);
    }
    ++out;
  };
  for (Index i = rows.begin; i < rows.end;) {
    if (i >= cols.end && cols.size() == kStrip) {
      for (; i + kLanes<T> <= rows.end; i += kLanes<T>) {
        emit([&](int k) RIDGE_LAMBDA { return load(strip + i + k * step); });
      }
      if (i == rows.end) break;
    }
    const Mask exists = between<T>(0, rows.end - i);
    emit([&](int k) RIDGE_LAMBDA {
      if (k >= cols.size()) return V{};
      const Index diagonal = cols.begin + k - i;
      const Mask below = exists & ~between<T>(0, diagonal + 1);
      const Mask one = between<T>(diagonal, diagonal + 1) & (kComplex<T> ? ~kImaginaryLanes : ~0U);
      return select(one, splat<V>(1), load_or_zero(strip + i + k * step, below));
    });
    i += kLanes<T>;
  }
  RIDGE_UNROLL
  for (int k = 1; k < kStrip && kHasGram; ++k) {
    RIDGE_UNROLL
    for (int i = 0; i < k; ++i) gram[k][i] += dots[k][i].total();
  }
}

// As much of one column's four numbers as a register holds.
template <class T>
using Part = Lanes<Real<T>, std::min(kStrip* kParts<T>, kCountOf<Vec<T>>)>;
template <class T>
constexpr int kPartLanes = kCountOf<Part<T>> / kParts<T>;

// w = V^H C, or w += V^H C.
template <class T, int kCols>
RIDGE_INLINE void project(const Chunk<T>& chunk, Index rows, const T* c, Index step, T* w,
                          bool adds) {
  using V = Vec<T>;
  constexpr int kSums = kStrip * kParts<T>;
  V sums[kCols][kSums];
  RIDGE_UNROLL
  for (int i = 0; i < kCols * kSums; ++i) sums[i / kSums][i % kSums] = V{};
  for_each_row<T>(rows, [&](Index v, Index i, auto mask) RIDGE_LAMBDA {
    V columns[kCols];
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) columns[j] = in_register(load_or_zero(c + i + j * step, mask));
    RIDGE_UNROLL
    for (int k = 0; k < kStrip; ++k) {
      const V reflector = in_register(chunk[v][k]);
      RIDGE_UNROLL
      for (int s = 0; s < kCols * kParts<T>; ++s) {
        const V column = columns[s / kParts<T>];
        V& sum = sums[s / kParts<T>][k * kParts<T> + s % kParts<T>];
        sum = mul_add(reflector, s % kParts<T> == 0 ? column : swapped(column), sum);
      }
    }
  });
  RIDGE_UNROLL
  for (int j = 0; j < kCols; ++j) {
    RIDGE_UNROLL
    for (int s = 1; s < kSums && kComplex<T>; s += 2) sums[j][s] *= alternate<V>(1, -1);
    RIDGE_UNROLL
    for (int k = 0; k < kStrip; k += kPartLanes<T>) {
      const Part<T> total = sum_each<kCountOf<Part<T>>>(sums[j] + k * kParts<T>);
      T* const at = w + j * kStrip + k;
      store(at, adds ? total + load_as<Part<T>>(at) : total);
    }
  }
}

// C += V w.
template <class T, int kCols, class Reflector>
RIDGE_INLINE void spread_over(const Reflector& reflector_of, Index rows, T* c, Index step,
                              const T* w) {
  using V = Vec<T>;
  V straight[kCols][kStrip], crossed[kCols][kStrip];
  RIDGE_UNROLL
  for (int i = 0; i < kCols * kStrip; ++i) {
    straight[i / kStrip][i % kStrip] = splat<V>(std::real(w[i]));
    crossed[i / kStrip][i % kStrip] = splat<V>(std::imag(w[i])) * alternate<V>(1, -1);
  }
  for_each_row<T>(rows, [&](Index v, Index i, auto mask) RIDGE_LAMBDA {
    V sums[kCols], others[kCols];
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) sums[j] = load_or_zero(c + i + j * step, mask);
    RIDGE_UNROLL
    for (int k = 0; k < kStrip; ++k) {
      const V reflector = in_register(reflector_of(v, k));
      RIDGE_UNROLL
      for (int j = 0; j < kCols; ++j) {
        sums[j] = mul_add(reflector, straight[j][k], sums[j]);
        if constexpr (kComplex<T>) {
          others[j] =
              k == 0 ? reflector * crossed[j][k] : mul_add(reflector, crossed[j][k], others[j]);
        }
      }
    }
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) {
      if constexpr (kComplex<T>) sums[j] += swapped(others[j]);
      store_run(c + i + j * step, sums[j], mask);
    }
  });
}

template <class T, bool kSpreads>
__attribute__((noinline)) void pass(const Chunk<T>& chunk, const Block<T>& c, T* w, bool adds) {
  const Index rows = c.rows, step = c.step;
  T* at = c.data;
  for (Index left = c.cols; left > 0;
       left -= kGroup<T>, at += kGroup<T> * step, w += kGroup<T> * kStrip) {
    with_constant<1, kGroup<T>>(left, [&](auto cols) RIDGE_LAMBDA {
      if constexpr (kSpreads) {
        spread_over<T, cols>([&](Index v, int k) RIDGE_LAMBDA { return chunk[v][k]; }, rows, at,
                             step, w);
      } else {
        project<T, cols>(chunk, rows, at, step, w, adds);
      }
    });
  }
}

// The same for whole vectors of a whole strip, where it lies. Its first use brings it into the
// cache.
template <class T>
__attribute__((noinline)) void spread_unpacked(const T* strip, Index strip_step, const Block<T>& c,
                                               const T* w) {
  for (Index j = 0; j < c.cols; j += kGroup<T>) {
    with_constant<1, kGroup<T>>(c.cols - j, [&](auto cols) RIDGE_LAMBDA {
      spread_over<T, cols>(
          [&](Index v, int k) RIDGE_LAMBDA { return load(strip + v * kLanes<T> + k * strip_step); },
          c.rows & -kLanes<T>, c.at(0, j), c.step, w + j * kStrip);
    });
  }
}

// The strip's product, or its adjoint, is I + V M V^H.
template <class T>
struct Mixer {
  T columns[kStrip][kStrip];

  RIDGE_INLINE void form(const Reflectors<T>& q, Range cols, const T (&gram)[kStrip][kStrip],
                         bool is_adjoint) {
    T m[kStrip][kStrip];
    RIDGE_UNROLL
    for (int k = 0; k < kStrip; ++k) {
      m[k][k] = k < cols.size() ? -q.scale(cols.begin + k) : T{0};
      RIDGE_UNROLL
      for (int i = 0; i < k; ++i) {
        T sum = times(m[i][i], gram[k][i]);
        RIDGE_UNROLL
        for (int l = i + 1; l < k; ++l) sum += times(m[l][i], gram[k][l]);
        m[k][i] = times(sum, m[k][k]), m[i][k] = 0;
      }
    }
    RIDGE_UNROLL
    for (int i = 0; i < kStrip * kStrip; ++i) {
      const int k = i / kStrip, l = i % kStrip;
      columns[k][l] = is_adjoint ? conjugate_if(true, m[l][k]) : m[k][l];
    }
  }
  // w = M w, for this many columns.
  RIDGE_INLINE void apply(T* w, Index count) const {
    for (; count > 0; --count, w += kStrip) {
      Part<T> sums[kStrip / kPartLanes<T>] = {};
      RIDGE_UNROLL
      for (int k = 0; k < kStrip; ++k) {
        const auto by = Multiplier<T, Part<T>>::of(w[k]);
        RIDGE_UNROLL
        for (int p = 0; p < kStrip / kPartLanes<T>; ++p) {
          sums[p] = by.times_plus(load_as<Part<T>>(columns[k] + p * kPartLanes<T>), sums[p]);
        }
      }
      RIDGE_UNROLL
      for (int p = 0; p < kStrip / kPartLanes<T>; ++p) store(w + p * kPartLanes<T>, sums[p]);
    }
  }
};

// If `generates`, the strip's own columns end as those of the identity would.
template <class T>
__attribute__((noinline)) void apply_strip(const Reflectors<T>& q, Range cols, bool is_adjoint,
                                           const Block<T>& c, bool generates = false) {
  constexpr Index kChunkRows = kChunkVectors * kLanes<T>;
  const Index top = cols.begin & -kLanes<T>, rows = c.rows;
  const Index chunks = ceil_div(rows - top, kChunkRows);
  const auto rows_of = [&](Index chunk) RIDGE_LAMBDA {
    return Range{top + chunk * kChunkRows, std::min(top + (chunk + 1) * kChunkRows, rows)};
  };
  Chunk<T> chunk;
  alignas(Vec<T>) std::byte storage[(kMostCols + kStrip) * kStrip * sizeof(T)];
  T* const w = reinterpret_cast<T*>(storage);
  T gram[kStrip][kStrip] = {};
  Mixer<T> mixer;
  Index written = -1;
  const bool lies_well =
      cols.size() == kStrip && !detail::Access::form(q.v).conjugated && q.v.ld() % kLanes<T> == 0;
  // Columns that stay in the L1 cache from one pass to the other, if a useful number can.
  const Index batch = chunks > 1                           ? kMostCols
                      : (rows - top) * kBytes<T> > 2 << 10 ? 2 * kGroup<T>
                      : (rows - top) * kBytes<T> > 512     ? 6
                                                           : 24;
  for (Index j = 0; j == 0 || j < c.cols; j += batch) {
    const Index width = std::min(batch, c.cols - j);
    const auto part = [&](Range some)
                          RIDGE_LAMBDA { return c.block(some.begin, j, some.size(), width); };
    for (Index k = 0; k < chunks; ++k) {
      if (std::exchange(written, k) != k) {
        (j == 0 ? write_out<T, true> : write_out<T, false>)(q, cols, rows_of(k), chunk, gram);
      }
      pass<T, false>(chunk, part(rows_of(k)), w, k > 0);
    }
    if (j == 0) mixer.form(q, cols, gram, is_adjoint);
    const Index own = generates && j + batch >= c.cols ? cols.size() : 0;
    for (Index i = 0; i < own * kStrip; ++i) {
      const Index row = cols.begin + i / kStrip, k = cols.begin + i % kStrip;
      w[width * kStrip + i] = row > k ? conjugate_if(true, q.v(row, k)) : T(row == k);
    }
    mixer.apply(w, width + own);
    for (Index k = chunks - 1; k >= 0; --k) {
      const Range some = rows_of(k);
      if (k > 0 && k != written && own == 0 && lies_well && some.size() == kChunkRows) {
        spread_unpacked(&q.v(some.begin, cols.begin), q.v.ld(), part(some), w);
        continue;
      }
      if (std::exchange(written, k) != k) write_out<T, false>(q, cols, some, chunk, gram);
      pass<T, true>(chunk, part(some), w, false);
      if (own == 0) continue;
      const Block<T> unit{const_cast<T*>(q.v.data()) + cols.begin * q.v.ld(), rows, own, q.v.ld()};
      for (Index i = 0; i < own; ++i) {
        std::fill(unit.at(k == 0 ? 0 : some.begin, i), unit.at(some.end, i), T{0});
        if (k == 0) unit(cols.begin + i, i) = 1;
      }
      pass<T, true>(chunk, unit.block(some.begin, 0, some.size(), own), w + width * kStrip, false);
    }
  }
}

template <class T>
void apply(const Reflectors<T>& q, bool is_adjoint, const Block<T>& c) {
  const Index count = q.v.cols(), strips = ceil_div(count, kStrip);
  for (Index done = 0; done < strips; ++done) {
    const Index j = (is_adjoint ? done : strips - 1 - done) * kStrip;
    apply_strip(q, {j, std::min(j + kStrip, count)}, is_adjoint, c);
  }
}

template <class T>
void generate(const Reflectors<T>& q) {
  const Block<T> a{const_cast<T*>(q.v.data()), q.v.rows(), q.v.cols(), q.v.ld()};
  for (Index j = (a.cols - 1) & -kStrip; j >= 0; j -= kStrip) {
    const Index end = std::min(j + kStrip, a.cols);
    apply_strip(q, {j, end}, false, a.columns({end, a.cols}), true);
  }
}

// ---- A strip by itself ----

template <class T>
RIDGE_INLINE Vec<T> add_squares(Vec<T> v, Vec<T> sums) {
  v = absolute_up_to(v, ReduceKernels<T>::kLargestSquared);
  return mul_add(v, v, sums);
}

// Scales the column below row k, and reflects the kRest after it. Returns the sum of the squares of
// the next one below its diagonal.
template <class T, int kRest>
RIDGE_INLINE Real<T> reflect_columns(T* column, Index step, Index k, Index rows, T scale, T tau) {
  using V = Vec<T>;
  using By = Multiplier<T>;
  const By by_scale = By::of(scale);
  Dot<T> dots[kRest + 1];
  for_each_vector<T>(k + 1, rows, [&](Index i, auto exists, auto wanted) RIDGE_LAMBDA {
    const V old = load_or_zero(column + i, exists), v = by_scale.times(select(wanted, old, V{}));
    RIDGE_UNROLL
    for (int j = 1; j <= kRest; ++j) dots[j].add(v, load_or_zero(column + i + j * step, exists));
    store_run(column + i, select(wanted, v, old), exists);
  });
  if constexpr (kRest == 0) return 0;
  By by[kRest + 1];
  T heads[kRest + 1];
  RIDGE_UNROLL
  for (int j = 1; j <= kRest; ++j) {
    const T w = times(-conjugate_if(true, tau), column[k + j * step] + dots[j].total());
    heads[j] = column[k + j * step] + w;
    by[j] = By::of(w);
  }
  V squares{};
  for_each_vector<T>(k + 1, rows, [&](Index i, auto exists, auto wanted) RIDGE_LAMBDA {
    const V v = select(wanted, load_or_zero(column + i, exists), V{});
    V results[kRest + 1];
    RIDGE_UNROLL
    for (int j = 1; j <= kRest; ++j) {
      results[j] = by[j].times_plus(v, load_or_zero(column + i + j * step, exists));
    }
    RIDGE_UNROLL
    for (int j = 1; j <= kRest; ++j) store_run(column + i + j * step, results[j], exists);
    V next = results[kRest == 0 ? 0 : 1];
    if constexpr (!std::same_as<decltype(wanted), Whole>)
      next = select(between<T>(k + 2 - i, rows - i), next, V{});
    squares = add_squares<T>(next, squares);
  });
  RIDGE_UNROLL
  for (int j = 1; j <= kRest; ++j) column[k + j * step] = heads[j];
  return sum_across(squares)[0];
}

template <class T>
void factor_strip(const Block<T>& a, Range cols, T* tau) {
  const Index rows = a.rows, step = a.step;
  Vec<T> sums{};
  for_each_vector<T>(cols.begin + 1, rows, [&](Index i, auto exists, auto wanted) RIDGE_LAMBDA {
    sums =
        add_squares<T>(select(wanted, load_or_zero(a.at(i, cols.begin), exists), Vec<T>{}), sums);
  });
  Real<T> squares = sum_across(sums)[0];
  for (Index k = cols.begin; k < cols.end; ++k) {
    T* const column = a.at(0, k);
    T diagonal = column[k], scale = 1;
    if (Reflector<T>::is_safe(diagonal, squares)) [[likely]] {
      const auto reflector = Reflector<T>::of(diagonal, squares);
      diagonal = reflector.beta, tau[k] = reflector.tau, scale = reflector.scale;
    } else {
      T alpha = diagonal;
      tau[k] = make_reflector<T>(alpha, rows - k - 1, {column + k + 1, 1});
      diagonal = alpha;
    }
    with_constant<0, kStrip - 1>(cols.end - 1 - k, [&](auto rest) RIDGE_LAMBDA {
      squares = reflect_columns<T, rest>(column, step, k, rows, scale, tau[k]);
    });
    column[k] = diagonal;
  }
}

template <class T>
void factor(const Block<T>& a, Index count, T* tau) {
  const Reflectors<T> q{a.view(), tau};
  for (Index j = 0; j < count; j += kStrip) {
    const Index end = std::min(j + kStrip, count);
    factor_strip(a, {j, end}, tau);
    if (end < a.cols) apply_strip(q, {j, end}, true, a.columns({end, a.cols}));
  }
}

// ---- Small matrices ----

// A copy whose columns end with a whole vector. Each reflector stays in registers, and the next is
// made while this one meets the later columns.
template <class T>
struct Small {
  static constexpr int kSide = ReflectKernels<T>::largest_small(kIsa), kVectors = kSide / kLanes<T>;

  // The steps whose diagonal lies in the first of the last kLeft vectors, from step k.
  template <int kLeft>
  RIDGE_INLINE Index reflect(const Block<T>& a, T* tau, Index k, Index count) {
    using V = Vec<T>;
    using By = Multiplier<T>;
    constexpr int kFirst = kVectors - kLeft;
    const Index top = a.rows - kLeft * kLanes<T>, cols = a.cols;
    for (const Index end = std::min(count, top + kLanes<T>); k < end; ++k) {
      const Index lane = k - top;
      const Mask diagonal = first<T>(1) << lane * kParts<T>, below = ~first<T>(lane + 1);
      V* const column = columns[k] + kFirst;
      T alpha = reinterpret_cast<const T*>(column)[lane], scale = 1;
      V v[kLeft], sums[2] = {};
      RIDGE_UNROLL
      for (int i = 0; i < kLeft; ++i) {
        v[i] = i == 0 ? select(below, column[i], V{}) : column[i];
        sums[i % 2] = add_squares<T>(v[i], sums[i % 2]);
      }
      const Real<T> squares = sum_across(sums[0] + sums[1])[0];
      T own_tau;
      if (Reflector<T>::is_safe(alpha, squares)) [[likely]] {
        const auto reflector = Reflector<T>::of(alpha, squares);
        alpha = reflector.beta, own_tau = reflector.tau, scale = reflector.scale;
      } else {
        T* const at = reinterpret_cast<T*>(column) + lane;
        own_tau = make_reflector<T>(*at, a.rows - k - 1, {at + 1, 1});
        alpha = *at;
        RIDGE_UNROLL
        for (int i = 0; i < kLeft; ++i) v[i] = i == 0 ? select(below, column[i], V{}) : column[i];
      }
      tau[k] = own_tau;
      const By by_scale = By::of(scale), by_tau = By::of(-conjugate_if(true, own_tau));
      RIDGE_UNROLL
      for (int i = 0; i < kLeft; ++i) v[i] = by_scale.times(v[i]);
      column[0] = select(
          below, v[0],
          select(diagonal, alternate<V>(std::real(alpha), kComplex<T> ? 0 : std::real(alpha)),
                 column[0]));
      RIDGE_UNROLL
      for (int i = 1; i < kLeft; ++i) column[i] = v[i];
      v[0] = select(diagonal, alternate<V>(1, kComplex<T> ? 0 : 1), v[0]);
      for (V* other = column + kVectors; other != columns[cols] + kFirst; other += kVectors) {
        Dot<T> dots[2];
        RIDGE_UNROLL
        for (int i = 0; i < kLeft; ++i) dots[i % 2].add(v[i], other[i]);
        V total = kLeft == 1 ? dots[0].straight : dots[0].straight + dots[1].straight;
        if constexpr (kComplex<T>) {
          V crossed = (dots[0].crossed + dots[1].crossed) * alternate<V>(1, -1);
          exchange<1>(total, crossed);
          total += crossed;
        }
        const V w = by_tau.times(sum_across<kParts<T>>(total));
        By by{w, V{}};
        if constexpr (kComplex<T>) {
          by.crossed = w;
          exchange<1>(by.straight, by.crossed);
          by.crossed *= alternate<V>(-1, 1);
        }
        RIDGE_UNROLL
        for (int i = 0; i < kLeft; ++i) other[i] = by.times_plus(v[i], other[i]);
      }
    }
    return k;
  }

  Vec<T> columns[kSide + 1][kVectors];
};

template <class T>
void factor_small(const Block<T>& given, T* tau) {
  const Block<T> a{given.data, given.rows, given.cols, given.step};
  Small<T> copy;
  constexpr Index kSide = Small<T>::kSide;
  const Index vectors = ceil_div(a.rows, kLanes<T>), count = std::min(a.rows, a.cols);
  const Index skipped = vectors * kLanes<T> - a.rows;
  const auto column_of = [&](Index j) RIDGE_LAMBDA {
    return reinterpret_cast<T*>(copy.columns[j]) + kSide - a.rows;
  };
  const Mask held = first<T>(kLanes<T>) & ~first<T>(skipped);
  for (Index j = 0; j < a.cols; ++j) {
    store(column_of(j) - skipped, load_or_zero(a.at(-skipped, j), held));
    for (Index i = kLanes<T> - skipped; i < a.rows; i += kLanes<T>)
      store(column_of(j) + i, load(a.at(i, j)));
  }
  Index k = 0;
  unrolled<Small<T>::kVectors>([&](auto done) RIDGE_LAMBDA {
    constexpr int kLeft = Small<T>::kVectors - done;
    if (kLeft <= vectors) k = copy.template reflect<kLeft>(a, tau, k, count);
    return k < count;
  });
  for (Index j = 0; j < a.cols; ++j) {
    if (a.rows < kLanes<T>) {
      store_run(a.at(-skipped, j), load(column_of(j) - skipped), held);
      continue;
    }
    store(a.at(0, j), load(column_of(j)));
    for (Index i = kLanes<T> - skipped; i < a.rows; i += kLanes<T>)
      store(a.at(i, j), load(column_of(j) + i));
  }
}

template <class T>
constexpr ReflectKernels<T> kTable = {factor_small<T>, factor<T>, apply<T>, generate<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
