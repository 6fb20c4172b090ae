// Batched LAPACK: copies members in, runs batch/factorise.h on them, and copies them out.
#include "cpu/batch/kernels.h"
#include "cpu/simd/simd.h"

RIDGE_BEGIN_KERNELS

#define RIDGE_SHARED
#define RIDGE_EACH_STEP RIDGE_UNROLL
#include "job/factorise.h"

// Fewer columns than a vector has lanes.
template <class T>
struct LastColumns {
  T* top;
  Index step;
  Mask mask;

  RIDGE_INLINE Vec<T> operator[](Index i) const { return load(top + i * step, mask); }
  RIDGE_INLINE void set(Index i, Vec<T> v) const { store(top + i * step, v, mask); }
};

// Either a member in each lane, or one member with a column in each lane.
template <class Element, bool kInterleaved>
struct Crew {
  using T = Element;
  using V = std::conditional_t<kInterleaved, Vec<T>, T>;
  using Count = std::conditional_t<kInterleaved, BitsOf<Vec<T>>, std::int32_t>;
  static constexpr int kMembers = kInterleaved ? kLanes<T> : 1;
  static constexpr int kSteps = 4;
  static constexpr int rank = 0;
  static constexpr int size = 1;

  // Not memcpy, whose stores might change a loop's bounds and steps for all the compiler knows.
  typedef T Unaligned __attribute__((vector_size(kVectorBytes), aligned(sizeof(T))));  // NOLINT

  template <class W>
  static RIDGE_INLINE W get(const T* address) {
    if constexpr (std::same_as<W, T>) {
      return *address;
    } else {
      return *reinterpret_cast<const Unaligned*>(address);
    }
  }
  static RIDGE_INLINE void set(T* address, T value) { *address = value; }
  static RIDGE_INLINE void set(T* address, Vec<T> v) { *reinterpret_cast<Unaligned*>(address) = v; }
  static RIDGE_INLINE std::int32_t read(const std::int32_t* address) { return *address; }
  static RIDGE_INLINE void write(std::int32_t* address, Index value) { *address = value; }
  static RIDGE_INLINE void sync() {}

  static RIDGE_INLINE T magnitude(T value) { return std::abs(value); }
  static RIDGE_INLINE Vec<T> magnitude(Vec<T> v) { return absolute(v); }
  static RIDGE_INLINE bool any(bool holds) { return holds; }
  template <class Condition>
  static RIDGE_INLINE bool any(Condition holds) {
    return equal_lanes(holds ? Vec<T>{} : splat<Vec<T>>(1), Vec<T>{}) != 0;
  }

  template <class Visit>
  static RIDGE_INLINE void columns(const Block<T> b, const Visit& visit) {
    constexpr Index kAtOnce = kLanes<T> / kMembers;
    Index j = 0;
    for (; j + kAtOnce <= b.cols; j += kAtOnce) visit(Column<Crew, Vec<T>>{b.at(0, j), b.row_step});
    if constexpr (!kInterleaved && kVectorBytes > 16) {
      if (j + 1 < b.cols)
        return visit(LastColumns<T>{b.at(0, j), b.row_step, first<T>(b.cols - j)});
    }
    if constexpr (!kInterleaved) {
      for (; j < b.cols; ++j) visit(Column<Crew, T>{b.at(0, j), b.row_step});
    }
  }
};

// Between a vector's worth of members and their interleaved copy, a transposed square at a time.
template <class T, bool kIn>
void interleave(batched::Members<T> members, Index begin, Index count, Block<T> copy) {
  constexpr int kSide = kLanes<T>;
  if (copy.rows == 0 || copy.cols == 0) return;
  if (members.shape.row_step != 1) members = members.transposed(), copy = copy.transposed();
  const Block<T> shape = members.shape;
  const Index run = shape.col_step == shape.rows ? shape.rows * shape.cols : shape.rows;
  T* starts[kSide];
  for (int lane = 0; lane < kSide; ++lane) {
    starts[lane] = members.start(std::min(begin + lane, count - 1));
  }
  for (Index i = 0, j = 0; j < shape.cols;) {
    const Index offset = j * shape.col_step;
    for (Index done = 0; done < run; done += kSide) {
      const Index length = std::min<Index>(run - done, kSide);
      const Mask mask = first<T>(length);
      Vec<T> square[kSide];
      if constexpr (kIn) {
        RIDGE_UNROLL
        for (int lane = 0; lane < kSide; ++lane) {
          square[lane] = load_or_zero(starts[lane] + offset + done, mask);
        }
        transpose<T>(square);
      }
      RIDGE_UNROLL
      for (int e = 0; e < kSide; ++e) {
        if (e >= length) {
          square[e] = Vec<T>{};
          continue;
        }
        if (kIn) store(copy.at(i, j), square[e]);
        if (!kIn) square[e] = load(copy.at(i, j));
        if (++i == shape.rows) i = 0, ++j;
      }
      if constexpr (!kIn) {
        transpose<T>(square);
        // Spare lanes store the last member again.
        RIDGE_UNROLL
        for (int lane = 0; lane < kSide; ++lane) {
          store(starts[lane] + offset + done, square[lane], mask);
        }
      }
    }
  }
}

template <class T, bool kInterleaved, bool kIn>
void move(const batched::Members<T>& members, Index begin, Index count, const Block<T>& copy) {
  if constexpr (kInterleaved) {
    interleave<T, kIn>(members, begin, count, copy);
  } else if (copy.rows > 0 && copy.cols > 0) {
    const Block<T> member = members[begin];
    const Block<T> from = kIn ? member : copy;
    const Block<T> to = kIn ? copy : member;
    for (Index j = 0; j < copy.cols; ++j) {
      for (Index i = 0; i < copy.rows; ++i) *to.at(i, j) = *from.at(i, j);
    }
  }
}

template <class T, bool kInterleaved>
void run(const batched::Factorings<T>& job, Index begin, T* memory) {
  const Crew<T, kInterleaved> crew;
  const auto [a, b] = job.copy_in(memory, crew.kMembers);
  move<T, kInterleaved, true>(job.a, begin, job.count, a);
  if (job.reads_b()) move<T, kInterleaved, true>(job.b, begin, job.count, b);
  Factoriser(crew, job, begin).run(a, b);
  if (job.writes_a()) move<T, kInterleaved, false>(job.a, begin, job.count, a);
  move<T, kInterleaved, false>(job.b, begin, job.count, b);
}

template <class T>
constexpr FactorKernels<T> kTable = {run<T, true>, run<T, false>};

RIDGE_END_KERNELS
RIDGE_EXPORT_KERNELS(float)
RIDGE_EXPORT_KERNELS(double)
