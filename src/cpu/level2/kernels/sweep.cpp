// Level 2 on general matrices and whole triangles.
//
// Loads that straddle two cache lines halve the speed of the L2 cache (Ice Lake: 60 GB/s, not 125).
// Columns a vector's length apart have the same alignment whatever the leading dimension, so those
// make up a group, and its vectors start where the lines do. In a triangle they also meet the
// diagonal in the same lane, one vector after another, like a flight of stairs.
#include "cpu/level2/kernels/group.h"

RIDGE_BEGIN_KERNELS

constexpr bool kNarrow = kVectorBytes < kLineBytes;

// In packed storage it takes columns twice as far apart, so each stair rises by two vectors. That
// repays its code only where every misaligned vector straddles two lines.
constexpr int kPackedRise = kNarrow ? 1 : 2;

// `count` columns, `stride` apart. Their vectors are counted from row `origin`.
struct Group {
  Index first;
  Index stride;
  Index count;
  Index origin;
};

// Calls visit(g) for each g in the range. An upper triangle numbers its groups from the right.
template <class Visit>
RIDGE_INLINE void for_each_index(Range range, bool backwards, const Visit& visit) {
  const Index step = backwards ? -1 : 1;
  Index g = backwards ? range.end - 1 : range.begin;
  for (Index left = range.size(); left > 0; --left, g += step) visit(g);
}

// The first column of group g, where panels have `stride` groups.
template <int kCols>
RIDGE_INLINE Index first_column(Index g, Index stride) {
  return (g & -stride) * kCols + (g & (stride - 1));
}

// Prefetching takes the loads' turn. It pays where they do straddle lines, and from memory: the
// more so, the more instructions a line takes, as the processor then does not look far enough
// ahead. `by_lines` is to the L1 cache too, but asks once for each line instead of each vector.
enum class Prefetch : std::uint8_t { none, to_l1, to_l2, by_lines };

// Takes in the vectors from `begin` to `end`, which all columns hold in full.
template <class T, int kCols, class Work>
RIDGE_INLINE void run(Work& work, Index begin, Index end, Index count, Prefetch kind) {
  constexpr Index kAheadInL1 = 384 / kBytes<T>;
  constexpr Index kAheadInL2 = 2048 / kBytes<T>;
  const auto step = [&](Index i) RIDGE_LAMBDA {
    work.step(i, Whole{}, [&](const auto& use) RIDGE_LAMBDA {
      for_each_below<kCols>(count, [&](int k) RIDGE_LAMBDA { use(k, Whole{}); });
    });
  };
  Index i = begin;
  if (kind == Prefetch::by_lines) {
    constexpr Index kAhead = 4 * kPerLine<T>;
    for (; i + kAhead < end; i += kPerLine<T>) {
      for_each_below<kCols>(count,
                            [&](int k) RIDGE_LAMBDA { prefetch(work.columns[k] + i + kAhead); });
      for_each<kLineBytes / kVectorBytes>([&](Index v) RIDGE_LAMBDA { step(i + v * kLanes<T>); });
    }
    kind = Prefetch::none;
  }
  for (; i < end; i += kLanes<T>) {
    if (kind != Prefetch::none && i + kAheadInL1 < end) [[unlikely]] {
      if (kind == Prefetch::to_l1) {
        for_each_below<kCols>(
            count, [&](int k) RIDGE_LAMBDA { prefetch(work.columns[k] + i + kAheadInL1); });
      } else if (i + kAheadInL2 < end) {
        for_each_below<kCols>(
            count, [&](int k) RIDGE_LAMBDA { prefetch_to_l2(work.columns[k] + i + kAheadInL2); });
      }
    }
    step(i);
  }
}

// Calls visit(group, walk), where walk(work) calls work.step for each of the group's vectors.
// Panels of groups get narrower towards the last column, so that only the last group can be short.
template <class T, int kCols, bool kInOrder, class E, class Visit>
RIDGE_INLINE void for_each_group_of_rectangle(const Columns<E>& a, Range share,
                                              const Visit& visit) {
  constexpr Index kStep = kLanes<T>;
  Index widest = a.curve == 0 ? kStep : kPackedRise * kStep;
  // Nearer columns are kinder to the caches, if they are alike too. Where the order decides the
  // bits, that can only be guessed from the number of rows: the whole matrix's, so that every
  // piece of them sums in the same order. They go on for `below` from the top of this one.
  if (kInOrder && a.curve == 0 && a.below % kStep == 0) widest = 1;
  if (!kInOrder && a.curve == 0) widest >>= std::countr_zero(static_cast<unsigned>(a.step | kStep));
  // Short columns would lose more by the extra vector than they gain.
  const Index lanes_that_count = a.rows >= 4 * kStep ? kStep - 1 : 0;
  const Index bytes = a.extent() * kBytes<T>;
  const auto take = [&](Index column, Index stride, Index count) RIDGE_LAMBDA {
    const Index early = misalignment(a.column(column)) & lanes_that_count;
    // Only half of a narrow vector's loads straddle lines then, and prefetching loses (first Zen).
    const bool straddles = !kNarrow && (stride * a.step & (kStep - 1)) != 0 && a.curve == 0;
    const auto kind =
        bytes > (straddles ? tuning.near / 24 : tuning.far) ? Prefetch::to_l1 : Prefetch::none;
    visit(Group{column, stride, count, -early}, [&](auto& work) RIDGE_LAMBDA {
      const auto step = [&](Index i, auto rows) RIDGE_LAMBDA {
        const auto each = [&](const auto& use) RIDGE_LAMBDA {
          for_each_below<kCols>(count, [&](int k) RIDGE_LAMBDA { use(k, rows); });
        };
        if constexpr (std::is_const_v<E>) {
          const bool has_neighbour =
              i == 0 ? column > 0 : column + stride * (count - 1) < a.cols - 1;
          with_inside(has_neighbour && lanes_that_count != 0 && is_snug(a, a.rows),
                      [&](auto inside) RIDGE_LAMBDA { work.template step<inside>(i, rows, each); });
        } else {
          work.step(i, rows, each);
        }
      };
      const Index end = a.rows + early;
      if (early != 0) step(0, ~first<T>(early));
      run<T, kCols>(work, early != 0 ? kStep : 0, end & -kStep, count, kind);
      if (const Index rest = end & (kStep - 1); rest != 0) step(end - rest, first<T>(rest));
    });
  };
  const Index whole = a.cols / kCols;
  for_each_index({share.begin / kCols, share.end / kCols}, false, [&](Index g) RIDGE_LAMBDA {
    const auto left = std::bit_floor(static_cast<std::uint64_t>(whole ^ g));
    const Index stride = std::min(widest, static_cast<Index>(left));
    take(first_column<kCols>(g, stride), stride, kCols);
  });
  if (share.end % kCols != 0 && share.size() > 0) take(whole * kCols, 1, a.cols % kCols);
}

// A triangle's panels start at its longest column, and each has kStride groups of equal area.
template <int kCols, Index kStride>
struct TrianglePanels {
  static constexpr Index kWidth = kCols * kStride;

  // How many groups hold about as much as the longest `count` columns.
  static RIDGE_INLINE Index groups_for(Index count, Index order) {
    const Index before = count / kWidth * kStride;
    if (count == order || count == 0) return before + std::min(kStride, count % kWidth);
    const Index longest = order - count / kWidth * kWidth;
    const auto area = [&](Index width) { return width * (2 * longest - width); };
    const Index all = area(std::min(kWidth, longest));
    return before + (std::min(kStride, longest) * area(count % kWidth) + all / 2) / all;
  }
  static RIDGE_INLINE Range groups_for(Range cols, Index order, bool lower) {
    return {groups_for(lower ? cols.begin : order - cols.end, order),
            groups_for(lower ? cols.end : order - cols.begin, order)};
  }
};

// As for a rectangle. Vector t lies t steps from the first column's diagonal element, towards the
// triangle's edge; column k meets the diagonal in vector k kRise.
template <class T, int kCols, bool kLower, int kRise, class E, class Visit>
RIDGE_INLINE void for_each_group_of_triangle(const Columns<E>& a, Range share, const Visit& visit) {
  constexpr Index kStep = kLower ? kLanes<T> : -kLanes<T>;
  constexpr Index kStride = kRise * kLanes<T>;
  constexpr int kStairs = (kCols - 1) * kRise + 1;
  using Panels = TrianglePanels<kCols, kStride>;
  const bool is_far = a.extent() * kBytes<T> > 2 * tuning.far;
  // Narrow vectors lose a tenth by asking for each line twice, or only as far as the L2 (Zen 3).
  const auto narrow_kind =
      a.extent() * kBytes<T> > tuning.near / 2 ? Prefetch::by_lines : Prefetch::none;
  const bool has_diagonal = (kLower ? a.above : a.below) == 0;
  const Range groups = Panels::groups_for(share, a.cols, kLower);
  for_each_index(groups, !kLower, [&](Index g) RIDGE_LAMBDA {
    const Index length = a.cols - first_column<kCols>(g, kStride);
    const Index column = kLower ? a.cols - length : length - 1;
    const Index count = std::min<Index>(kCols, ceil_div(length, kStride));
    const Index lane = misalignment(a.column(column) + column, kVectorBytes);
    const auto reach = static_cast<std::uint64_t>(length + (kLower ? lane : kLanes<T> - 1 - lane));
    const auto whole = static_cast<Index>(reach / kLanes<T>);
    const auto rest = static_cast<Index>(reach % kLanes<T>);
    const Mask off = kLower ? ~first<T>(lane + 1) : first<T>(lane);
    const Mask held = !has_diagonal ? off : kLower ? ~first<T>(lane) : first<T>(lane + 1);

    visit(Group{column, kRise * kStep, count, column - lane}, [&](auto& work) RIDGE_LAMBDA {
      const auto stair = [&]<int kStair>(std::integral_constant<int, kStair>) RIDGE_LAMBDA {
        if (kStair >= whole) return false;
        const auto each = [&](const auto& use) RIDGE_LAMBDA {
          for_each<ceil_div(kStair, kRise)>([&](int k) RIDGE_LAMBDA { use(k, Whole{}); });
          if constexpr (kStair % kRise == 0) use(kStair / kRise, Diagonal<Mask>{held, off});
        };
        if constexpr (kStair == 0) {
          work.step(0, held, each);
        } else {
          work.step(kStair * kStep, Whole{}, each);
        }
        return true;
      };
      // Near the triangle's tip, the edge cuts the stairs short.
      const auto edge = [&]() RIDGE_LAMBDA {
        if (rest == 0) return;
        const Mask rows = kLower ? first<T>(rest) : ~first<T>(kLanes<T> - rest);
        work.step(whole * kStep, whole == 0 ? rows & held : rows,
                  [&](const auto& use) RIDGE_LAMBDA {
                    unrolled<kCols>([&](int k) RIDGE_LAMBDA {
                      if (whole <= Index{k} * kRise) [[unlikely]] {
                        if (k < count) use(k, Diagonal<Mask>{held & rows, off & rows});
                        return false;
                      }
                      use(k, rows);
                      return true;
                    });
                  });
      };
      using Work = std::remove_reference_t<decltype(work)>;
      const bool is_long = Work::kUsesTwice && whole * kVectorBytes > tuning.long_column;
      const auto kind = kNarrow                    ? narrow_kind
                        : is_far && !Work::kWrites ? Prefetch::to_l2
                        : is_far || is_long        ? Prefetch::to_l1
                                                   : Prefetch::none;
      if constexpr (kLower) {
        unrolled<kStairs>(stair);
        run<T, kCols>(work, kStairs * kStep, whole * kStep, kCols, kind);
        edge();
      } else {
        edge();
        run<T, kCols>(work, (whole - 1) * kStep, (kStairs - 1) * kStep, kCols, kind);
        unrolled<kStairs>([&](auto from_last) RIDGE_LAMBDA {
          stair(std::integral_constant<int, kStairs - 1 - from_last>());
          return true;
        });
      }
    });
  });
}

// kInOrder says that the order of columns decides the bits.
template <class T, int kCols, Shape kShape, int kRise, bool kInOrder, class E, class Visit>
RIDGE_INLINE void for_each_group(const Columns<E>& a, Range share, const Visit& visit) {
  if constexpr (kShape == Shape::full) {
    for_each_group_of_rectangle<T, kCols, kInOrder>(a, share, visit);
  } else {
    for_each_group_of_triangle<T, kCols, kShape == Shape::lower, kRise>(a, share, visit);
  }
}

// A copy that no store can alias, with what the compiler can know of it.
template <Shape kShape, int kRise, class E>
RIDGE_INLINE Columns<E> copy_for(Columns<E> a) {
  if constexpr (kPackedRise == 2 && kShape != Shape::full) {
    a.curve = kRise == 1 ? 0 : kShape == Shape::lower ? -1 : 1;
  }
  return a;
}

template <class T, Pass kPass, Shape kShape, int kRise>
Range multiply_groups(const Sweep<T>& sweep, Range share, const T* x, T* sums, T* dots) {
  constexpr int kCols = kProductGroup<T, kPass>;
  const Columns<const T> a = copy_for<kShape, kRise>(sweep.a);
  const auto signs = Signs<T>::of(sweep);
  Range rows{0, a.rows};
  if constexpr (kPass != Pass::across) {
    constexpr Index kPanel = kCols * kRise * kLanes<T>;
    if (kShape == Shape::lower) rows.begin = share.begin & -kPanel;
    if (kShape == Shape::upper) rows.end -= (a.cols - share.end) & -kPanel;
    clear(sums, rows);
  }
  for_each_group<T, kCols, kShape, kRise, kPass != Pass::across>(
      a, share, [&](const auto& group, const auto& walk) RIDGE_LAMBDA {
        Products<T, kPass, kCols> products(
            starts<kCols>(a, group.origin, group.first, group.stride), x + group.origin,
            sums + group.origin, signs);
        for_each_below<kCols>(group.count, [&](int k) RIDGE_LAMBDA {
          products.set_factor(k, x + group.first + k * group.stride);
        });
        walk(products);
        if constexpr (kPass != Pass::down) {
          products.finish(dots + group.first, group.stride, group.count);
        }
      });
  return rows;
}

// As Products, for a rank update.
template <class T, int kTerms, int kCols>
struct Updates {
  using V = Vec<T>;
  static constexpr int kSeries = kTerms * kParts<T>;
  static constexpr bool kUsesTwice = false;
  static constexpr bool kWrites = true;

  std::array<T*, kCols> columns;
  Mask unwanted;  // On the diagonal.
  const T* x[kTerms];
  V factors[kCols][kSeries];

  RIDGE_INLINE Updates(std::array<T*, kCols> columns, Mask unwanted)
      : columns(columns), unwanted(unwanted) {
    for_each<kCols * kSeries>([&](int i) RIDGE_LAMBDA { factors[i / kSeries][i % kSeries] = V{}; });
  }

  RIDGE_INLINE void set_factor(int t, int k, T alpha, bool conjugate, const T* y) {
    const int s = t * kParts<T>;
    const auto kept = splat<V>(std::real(alpha));
    factors[k][s] = kept * std::real(*y);
    if constexpr (kComplex<T>) {
      const Real<T> sign = conjugate ? -1 : 1;
      const auto turned = splat<V>(alpha.imag());
      factors[k][s] = mul_add(turned * -sign, splat<V>(y->imag()), factors[k][s]);
      factors[k][s + 1] = mul_add(kept * sign, splat<V>(y->imag()), turned * y->real());
    }
  }

  template <class Rows, class Each>
  RIDGE_INLINE void step(Index i, Rows rows, const Each& each) {
    V xs[kSeries];
    for_each<kTerms>([&](int t) RIDGE_LAMBDA {
      xs[t * kParts<T>] = in_register(load_for_masked(x[t] + i, rows));
      if constexpr (kComplex<T>) xs[2 * t + 1] = swapped(xs[2 * t]) * alternate<V>(-1, 1);
    });
    const auto updated = [&]<class Place>(int k, Place place) RIDGE_LAMBDA {
      V value = in_register(load_for_masked(columns[k] + i, held_lanes(place)));
      for_each<kSeries>([&](int s) RIDGE_LAMBDA {
        value = mul_add(xs[s], factors[k][s], value, held_lanes(place));
      });
      if constexpr (kComplex<T> && kIsDiagonal<Place>) {
        value = select(unwanted & ~place.off, V{}, value);
      }
      return value;
    };
    if constexpr (std::same_as<Rows, Whole>) {
      // Loads go first: one waits for an earlier store to the same place in another page.
      V values[kCols];
      for_each<kCols>([&](int k) RIDGE_LAMBDA { values[k] = V{}; });
      each([&](int k, auto place) RIDGE_LAMBDA { values[k] = updated(k, place); });
      each([&](int k, auto place)
               RIDGE_LAMBDA { store(columns[k] + i, values[k], held_lanes(place)); });
    } else {
      each([&](int k, auto place)
               RIDGE_LAMBDA { store(columns[k] + i, updated(k, place), held_lanes(place)); });
    }
  }
};

template <class T, int kTerms, Shape kShape, int kRise>
void update_groups(const Update<T>& update, Range share) {
  // The values take registers too.
  constexpr int kCols = kRegisters == 32 ? kGroup<T, kTerms> : kGroup<T, 2>;
  const Columns<T> a = copy_for<kShape, kRise>(update.a);
  const Mask unwanted = update.hermitian ? kImaginaryLanes : 0;
  const typename Update<T>::Term terms[] = {update.term(0), update.term(kTerms - 1)};
  for_each_group<T, kCols, kShape, kRise, false>(
      a, share, [&](const auto& group, const auto& walk) RIDGE_LAMBDA {
        Updates<T, kTerms, kCols> updates(starts<kCols>(a, group.origin, group.first, group.stride),
                                          unwanted);
        for_each<kTerms>([&](int t) RIDGE_LAMBDA {
          updates.x[t] = terms[t].x.first + group.origin;
          const T* at = &terms[t].y[group.first];
          for_each_below<kCols>(group.count, [&, t](int k) RIDGE_LAMBDA {
            updates.set_factor(t, k, terms[t].alpha, terms[t].y.conjugated, at);
            at = stepped(at, group.stride * terms[t].y.step);
          });
        });
        walk(updates);
      });
}

// Returns choose.template operator()<kShape, kRise>() for a triangle.
template <class E, class Choose>
RIDGE_INLINE auto for_triangle(const Columns<E>& a, const Choose& choose) {
  const auto with = [&]<Shape kShape>() RIDGE_LAMBDA {
    return a.curve == 0 ? choose.template operator()<kShape, 1>()
                        : choose.template operator()<kShape, kPackedRise>();
  };
  return a.above <= 0 ? with.template operator()<Shape::lower>()
                      : with.template operator()<Shape::upper>();
}

template <class T>
Range multiply(const Sweep<T>& sweep, Range share, const T* x, T* sums, T* dots) {
  const auto choose = [&]<Shape kShape, int kRise>() RIDGE_LAMBDA -> MultiplyShare<T> {
    if constexpr (kShape != Shape::full) {
      if (sweep.pass == Pass::both) return multiply_groups<T, Pass::both, kShape, kRise>;
    }
    if (sweep.pass == Pass::down) return multiply_groups<T, Pass::down, kShape, kRise>;
    return multiply_groups<T, Pass::across, kShape, kRise>;
  };
  return (sweep.a.shape() == Shape::full
              ? choose.template operator()<Shape::full, 1>()
              : for_triangle(sweep.a, choose))(sweep, share, x, sums, dots);
}

template <class T>
void update(const Update<T>& job, Range share) {
  if (job.a.shape() == Shape::full) return update_groups<T, 1, Shape::full, 1>(job, share);
  for_triangle(job.a, [&]<Shape kShape, int kRise>() RIDGE_LAMBDA {
    return job.mirrored ? update_groups<T, 2, kShape, kRise> : update_groups<T, 1, kShape, kRise>;
  })(job, share);
}

template <class T>
constexpr SweepKernels<T> kTable = {multiply<T>, update<T>};

RIDGE_END_KERNELS
RIDGE_FOR_EACH_SCALAR(RIDGE_EXPORT_KERNELS)
