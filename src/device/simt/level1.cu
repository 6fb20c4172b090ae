// Level 1: one kernel that maps two vectors, one that reduces them, and the rotations.
#include <limits>

#include "device/simt/numbers.h"
#include "job/rotation.h"

namespace ridge::cuda {
namespace {

constexpr int kBlock = 256;
// A thread's loads of one vector in flight. With a full core that is over the 32 KiB that an H100
// needs to hide memory's latency, at any stride and alignment.
template <class S>
constexpr int kAtOnce = sizeof(S) > 4 ? 4 : 8;

template <class S, class T>
struct MapVectors {
  static constexpr int kThreads = kBlock;
  static constexpr int kBlocksPerCore = sizeof(S) > 8 ? 2 : 4;
  Map<S, T> job;
  bool is_sequential;  // An output's stride is zero, so one thread takes the elements in turn.

  RIDGE_DEVICE void operator()() const {
    const Formula formula = job.formula;
    const T alpha = value_of(job.alpha), beta = value_of(job.beta);
    Part<T> h[4] = {real_part(alpha), -real_part(beta), real_part(beta), real_part(alpha)};
    if (formula == Formula::rotate_by_h) {
      const Part<T> flag = real_part(value_of(job.param[0]));
      if (flag == -2) return;
      const auto entry = [&](int i, bool is_stored, Part<T> implied) {
        return flag < 0 || is_stored ? real_part(value_of(job.param[i + 1])) : implied;
      };
      h[0] = entry(0, flag != 0, 1);
      h[1] = entry(1, flag == 0, -1);
      h[2] = entry(2, flag == 0, 1);
      h[3] = entry(3, flag != 0, 1);
    }
    const bool scales = formula == Formula::scale || formula == Formula::scale_parts;
    const bool combines = formula == Formula::add || formula == Formula::combine;
    if (scales ? equals(alpha, 1) : combines && equals(alpha, 0) && equals(beta, 1)) return;
    const bool reads_x = combines ? !equals(alpha, 0) : !scales;
    const bool reads_y = combines ? !equals(beta, 0) : formula != Formula::copy;
    if (is_sequential && thread_index() != 0) return;

    const Index gap = is_sequential ? job.size : kThreads;
    Index first = Index{block_index()} * kThreads * kAtOnce<S> + thread_index();
    do {
      S xs[kAtOnce<S>];
      S ys[kAtOnce<S>];
      RIDGE_UNROLLED for (int u = 0; u < kAtOnce<S>; ++u) {
        const Index i = first + u * gap;
        xs[u] = read_if(reads_x && i < job.size, job.x.at(i));
        ys[u] = read_if(reads_y && i < job.size, job.y.at(i));
      }
      RIDGE_UNROLLED for (int u = 0; u < kAtOnce<S>; ++u) {
        const T x = conjugate_if(job.x.conjugated, static_cast<T>(xs[u]));
        const T y = static_cast<T>(ys[u]);
        T new_x = y;
        T new_y = x;
        if (combines) {
          new_y = combine(alpha, x, beta, y);
        } else if (scales) {
          new_y = formula == Formula::scale ? alpha * y : real_part(alpha) * y;
        } else if (formula >= Formula::rotate) {
          new_x = fma(h[0], x, h[2] * y);
          new_y = fma(h[1], x, h[3] * y);
        }
        const Index i = first + u * gap;
        write_if(i < job.size, job.y.at(i), static_cast<S>(new_y));
        write_if(formula >= Formula::swap && i < job.size, job.x.at(i), static_cast<S>(new_x));
      }
    } while (is_sequential && ++first < job.size);
  }
};

// What is known of part of a vector. Sums are kept in double, so their error hardly grows.
struct Tally {
  // dot: the real and imaginary parts. norm: the squares of middling numbers, and those of large
  // and of small ones after scaling. A search: the key, of which the largest wins.
  double first;
  double second;
  double third;
  Index index;
};

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Squares from 2^-960 to 2^960 are exact enough and can be added 2^56 times, and the scale brings
// those of all other doubles into that range.
constexpr double kMiddling = 0x1p480;
constexpr double kScale = 0x1p600;

template <class S, class T>
struct ReduceVectors {
  static constexpr int kThreads = kBlock;
  static constexpr int kBlocksPerCore = sizeof(S) > 8 ? 2 : 4;
  struct Shared {
    Tally warps[kThreads / kWarp];
  };
  Reduction<S, T> job;
  Tally* tallies;  // A grid leaves one for each block, unless it has only one.
  Index to_merge;  // If not zero, this launch merges so many of them instead.

  RIDGE_DEVICE bool searches() const { return job.measure >= Measure::largest; }
  RIDGE_DEVICE Tally nothing() const { return {searches() ? -kInfinity : 0, 0, 0, job.size}; }

  RIDGE_DEVICE Tally merge(Tally a, Tally b) const {
    if (!searches()) return {a.first + b.first, a.second + b.second, a.third + b.third, 0};
    const bool wins = b.first > a.first || (b.first == a.first && b.index < a.index);
    return {wins ? b.first : a.first, 0, 0, wins ? b.index : a.index};
  }

  RIDGE_DEVICE static void add_square(Tally& tally, double part) {
    if (sizeof(Part<T>) == 8 && std::fabs(part) > kMiddling) {
      tally.second = fma(part * (1 / kScale), part * (1 / kScale), tally.second);
    } else if (sizeof(Part<T>) == 8 && std::fabs(part) < 1 / kMiddling) {
      tally.third = fma(part * kScale, part * kScale, tally.third);
    } else {
      tally.first = fma(part, part, tally.first);
    }
  }

  RIDGE_DEVICE void add(Tally& tally, T x, T y, Index index) const {
    const Part<T> size = std::fabs(real_part(x)) + std::fabs(imaginary_part(x));
    if (searches()) {
      const double if_nan = index == 0 ? kInfinity : -kInfinity;
      const double key = job.measure == Measure::largest ? size : -size;
      tally = merge(tally, {std::isnan(size) ? if_nan : key, 0, 0, index});
    } else if (job.measure == Measure::magnitudes) {
      tally.first += size;
    } else if (job.measure == Measure::norm) {
      add_square(tally, real_part(x));
      if constexpr (kIsComplex<T>) add_square(tally, x.im);
    } else {
      using Wide = std::conditional_t<kIsComplex<T>, Complex<double>, double>;
      const auto widen = [](T value) {
        return number<Wide>(real_part(value), imaginary_part(value));
      };
      const Wide sum = fma(widen(x), widen(y), number<Wide>(tally.first, tally.second));
      tally.first = real_part(sum);
      tally.second = imaginary_part(sum);
    }
  }

  RIDGE_DEVICE Tally own_tally() const {
    Tally tally = nothing();
    if (to_merge != 0) {
      for (Index i = thread_index(); i < to_merge; i += kThreads)
        tally = merge(tally, load(tallies + i));
      return tally;
    }
    constexpr Index kChunk = Index{kThreads} * kAtOnce<S>;
    for (Index first = block_index() * kChunk; first < job.size; first += block_count() * kChunk) {
      S xs[kAtOnce<S>];
      S ys[kAtOnce<S>];
      RIDGE_UNROLLED for (int u = 0; u < kAtOnce<S>; ++u) {
        const Index i = first + (u * kThreads + thread_index());
        xs[u] = read_if(i < job.size, job.x.at(i));
        ys[u] = read_if(i < job.size && job.measure <= Measure::dot_in_double, job.y.at(i));
      }
      RIDGE_UNROLLED for (int u = 0; u < kAtOnce<S>; ++u) {
        const Index i = first + (u * kThreads + thread_index());
        if (i >= job.size) continue;
        add(tally, conjugate_if(job.x.conjugated, static_cast<T>(xs[u])),
            conjugate_if(job.y.conjugated, static_cast<T>(ys[u])), i);
      }
    }
    return tally;
  }

  RIDGE_DEVICE static double norm(Tally tally) {
    constexpr double kDown = 1 / kScale;
    if (tally.second != 0) return std::sqrt(tally.second + tally.first * kDown * kDown) * kScale;
    if (tally.first != 0) return std::sqrt(tally.first + tally.third * kDown * kDown);
    return std::sqrt(tally.third) * kDown;
  }

  RIDGE_DEVICE void operator()() const {
    Tally tally = own_tally();
    for (int mask = kWarp / 2; mask > 0; mask /= 2) tally = merge(tally, shuffle_xor(tally, mask));
    Tally* const warps = shared<Shared>()->warps;
    store_if(lane_index() == 0, warps + warp_index(), tally);
    barrier();
    if (thread_index() != 0) return;
    for (int warp = 1; warp < kThreads / kWarp; ++warp) tally = merge(tally, load(warps + warp));

    if (block_count() > 1) {
      store(tallies + block_index(), tally);
    } else if (searches()) {
      store(static_cast<Index*>(job.result), job.size == 0 ? -1 : tally.index);
    } else if (job.measure == Measure::dot_in_double) {
      store(static_cast<double*>(job.result), tally.first);
    } else if (job.measure == Measure::dot) {
      store(static_cast<T*>(job.result), number<T>(tally.first, tally.second));
    } else {
      store(static_cast<Part<T>*>(job.result),
            job.measure == Measure::norm ? norm(tally) : tally.first);
    }
  }
};

// As the CPU's rotg, with powers of two where that has long double's range.
template <class T>
struct Rotate {
  static constexpr int kThreads = kWarp;
  MakeRotation<T> job;

  RIDGE_DEVICE void operator()() const {
    if (thread_index() != 0) return;
    using R = Part<T>;
    const T a = load(job.a), b = load(job.b);
    R c = 1;
    T s{};
    T r = a;
    if (!equals(b, 0)) {
      int a_exponent = 0;
      int b_exponent = 0;
      std::frexp(largest_part(a), &a_exponent);
      std::frexp(largest_part(b), &b_exponent);
      const int top = equals(a, 0) || b_exponent > a_exponent ? b_exponent : a_exponent;
      const T x = shifted(a, -a_exponent), y = shifted(b, -b_exponent);
      const auto square = [](T z) { return real_part(z * conjugate_if(true, z)); };
      const R length = std::sqrt(shifted(square(x), 2 * (a_exponent - top)) +
                                 shifted(square(y), 2 * (b_exponent - top)));
      T direction = number<T>(1);
      if constexpr (!kIsComplex<T>) {
        direction = std::copysign(R{1}, std::fabs(a) > std::fabs(b) ? a : b);
      } else if (!equals(a, 0)) {
        direction = {x.re / std::sqrt(square(x)), x.im / std::sqrt(square(x))};
      }
      const auto quotient = [&](T z, int exponent) {
        z = direction * conjugate_if(true, z);
        return shifted(number<T>(real_part(z) / length, imaginary_part(z) / length),
                       exponent - top);
      };
      c = equals(a, 0) ? 0 : real_part(quotient(x, a_exponent));
      s = quotient(y, b_exponent);
      r = shifted(length * direction, top);
    }
    if constexpr (!kIsComplex<T>) store(job.b, rotation_code(a, b, c, s));
    store(job.a, r);
    store(static_cast<R*>(job.c), c);
    store(job.s, s);
  }
};

template <class T>
struct RotateModified {
  static constexpr int kThreads = kWarp;
  MakeModifiedRotation<T> job;

  RIDGE_DEVICE void operator()() const {
    if (thread_index() != 0) return;
    T d1 = load(job.d1);
    T d2 = load(job.d2);
    T x = load(job.x);
    const std::array<T, 5> param = modified_rotation(d1, d2, x, load(job.y));
    store(job.d1, d1);
    store(job.d2, d2);
    store(job.x, x);
    RIDGE_UNROLLED for (int i = 0; i < 5; ++i) store(job.param + i, param[i]);
  }
};

}  // namespace

template <class S, class T>
void run(Queue& queue, const Map<S, T>& job) {
  const bool is_sequential = job.y.step == 0 || (job.x.step == 0 && job.formula >= Formula::swap);
  launch(queue.stream(), is_sequential ? 1 : ceil_div(job.size, Index{kBlock} * kAtOnce<S>),
         MapVectors<S, T>{job, is_sequential});
}

template <class S, class T>
void run(Queue& queue, const Reduction<S, T>& job) {
  // The size alone fixes the grid, and so the order of the sums.
  const Index blocks = within(ceil_div(job.size, Index{kBlock} * kAtOnce<S>), 1, 1024);
  ReduceVectors<S, T> kernel{job, queue.workspace<Tally>(blocks + 1), 0};
  if (job.is_for_host) {
    if (runtime().capture_of(queue.stream()) != 0) {
      throw Error("CUDA: a result cannot be returned during a capture; pass its device address");
    }
    kernel.job.result = kernel.tallies + blocks;
  }
  launch(queue.stream(), blocks, kernel);
  kernel.to_merge = blocks;
  if (blocks > 1) launch(queue.stream(), 1, kernel);
  if (!job.is_for_host) return;
  const bool is_wide = job.measure == Measure::dot_in_double || job.measure >= Measure::largest;
  runtime().copy(queue.stream(), job.result, kernel.job.result,
                 is_wide                       ? 8
                 : job.measure == Measure::dot ? sizeof(T)
                                               : sizeof(Part<T>));
  runtime().synchronize(queue.stream());
}

template <class T>
void run(Queue& queue, const MakeRotation<T>& job) {
  launch(queue.stream(), 1, Rotate<T>{job});
}

template <class T>
void run(Queue& queue, const MakeModifiedRotation<T>& job) {
  launch(queue.stream(), 1, RotateModified<T>{job});
}

RIDGE_RUNS(Map)
RIDGE_RUNS(Reduction)
RIDGE_RUNS(MakeRotation)
template void run(Queue&, const MakeModifiedRotation<float>&);
template void run(Queue&, const MakeModifiedRotation<double>&);
template void run(Queue&, const Map<Float16, float>&);
template void run(Queue&, const Map<BFloat16, float>&);
template void run(Queue&, const Reduction<Float16, float>&);
template void run(Queue&, const Reduction<BFloat16, float>&);

}  // namespace ridge::cuda
