// Weights times a few columns. Each weight is read once, and widened in a register.
#include "cpu/mixed/kernels.h"
#include "cpu/simd/codes.h"

RIDGE_BEGIN_KERNELS

using mixed::kBlock;

// Both tiles keep 4 x 6 sums in 32 registers, or 2 x 6 in 16.
constexpr int kTall = kRegisters / 8;

template <Encoding kEncoding>
constexpr bool kMayBeScaled = mixed::bits_in(kEncoding) <= 8;

template <Index kBytes>
RIDGE_INLINE void fetch(const std::byte* from, Index ahead) {
  RIDGE_UNROLL
  for (Index line = 0; line < kBytes; line += kLineBytes) prefetch_to_l2(from, ahead + line);
}

// One block of the depth, for kVectors vectors of rows. It is summed apart, which is more accurate
// than one running sum, and gives the same bits however the caller cuts the depth into blocks.
template <Encoding kEncoding, int kCols, int kVectors>
RIDGE_INLINE void block_down(const Stream& job, Index top, Index begin) {
  Floats sums[kCols][kVectors];
  RIDGE_UNROLL
  for (int i = 0; i < kCols * kVectors; ++i) sums[i / kVectors][i % kVectors] = Floats{};

  const bool is_scaled = kMayBeScaled<kEncoding> && job.scales != nullptr;
  const Index first_scale = begin / kBlock * job.scale_step + top;
  const std::byte* weights = job.weights + begin * job.step + bytes_for<kEncoding>(top);
  const Index end = std::min(begin + kBlock, job.depth);
  for (Index p = begin; p < end; ++p, weights += job.step) {
    Floats column[kVectors];
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; v += 2) {
      const std::byte* from = weights + bytes_for<kEncoding>(Index{v} * kWide);
      fetch<bytes_for<kEncoding>(kPair)>(from, 4 * job.step);
      Pair pair = decode_pair<kEncoding>(from);
      RIDGE_UNROLL
      for (int h = 0; h < 2; ++h) {
        if (is_scaled) pair.half[h] *= load(job.scales + first_scale + Index{v + h} * kWide);
        column[v + h] = in_register(pair.half[h]);
      }
    }
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) {
      const Floats factor = splat<Floats>(job.x[p + j * job.x_step]);
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[j][v] = mul_add(column[v], factor, sums[j][v]);
    }
  }
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Index row = top + Index{v} * kWide;
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) {
      float* total = job.sums + j * job.sum_step + row;
      store(total, load(total) + sums[j][v]);
    }
  }
}

// Narrow tiles are four vectors tall with any number of registers, to hide the sums' latency.
constexpr int kNarrowVectors = 4;

template <Encoding kEncoding, int kCols>
void multiply_down(const Stream& shared) {
  constexpr int kVectors = kCols <= 2 ? kNarrowVectors : kTall;
  const Stream job = shared;  // A copy that no store can alias.
  for (Index begin = 0; begin < job.depth; begin += kBlock) {
    Index top = 0;
    // One core of Ice Lake reads a seventh faster from four panels at once than from one.
    if constexpr (kCols == 1 && kRegisters == 32) {
      for (; top + Index{4} * kPair <= job.rows; top += Index{4} * kPair)
        block_down<kEncoding, 1, 8>(job, top, begin);
    }
    for (; top < job.rows; top += Index{kVectors} * kWide) {
      block_down<kEncoding, kCols, kVectors>(job, top, begin);
    }
  }
}

// Takes kRows rows at a time from `top`, and returns where it stopped.
template <Encoding kEncoding, int kCols, int kRows>
RIDGE_INLINE Index rows_across(const Stream& job, Index top) {
  const bool is_scaled = kMayBeScaled<kEncoding> && job.scales != nullptr;
  const Index length = bytes_for<kEncoding>(job.depth);
  const Index to_next_rows = kRows * job.step - length;
  for (; top + kRows <= job.rows; top += kRows) {
    Floats sums[kCols][kRows];
    RIDGE_UNROLL
    for (int i = 0; i < kCols * kRows; ++i) sums[i / kRows][i % kRows] = Floats{};

    const std::byte* weights = job.weights + top * job.step;
    for (Index p = 0; p < job.depth; p += kPair, weights += bytes_for<kEncoding>(kPair)) {
      // The prefetch runs ahead along the rows, and on into the next ones.
      constexpr Index kAhead = 1024;
      const Index ahead = kAhead + (bytes_for<kEncoding>(p) + kAhead >= length ? to_next_rows : 0);
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        fetch<bytes_for<kEncoding>(kPair)>(weights + r * job.step, ahead);
        Pair pair = decode_pair<kEncoding>(weights + r * job.step);
        if (is_scaled) {
          const float scale = job.scales[(top + r) * job.scale_step + (p >> 5)];
          pair = {{pair.half[0] * scale, pair.half[1] * scale}};
        }
        RIDGE_UNROLL
        for (int h = 0; h < 2; ++h) {
          const Floats row = in_register(pair.half[h]);
          RIDGE_UNROLL
          for (int j = 0; j < kCols; ++j) {
            sums[j][r] =
                mul_add(row, load(job.x + j * job.x_step + p + Index{h} * kWide), sums[j][r]);
          }
        }
      }
    }
    RIDGE_UNROLL
    for (int j = 0; j < kCols; ++j) {
      float* totals = job.sums + j * job.sum_step + top;
      store(totals, load_as<Lanes<float, kRows>>(totals) + sum_each<kRows>(sums[j]));
    }
  }
  return top;
}

template <Encoding kEncoding, int kCols>
void multiply_across(const Stream& shared) {
  const Stream job = shared;
  Index top = 0;
  // Eight rows keep more lines in flight than four: a tenth more on Ice Lake.
  if constexpr (kCols == 1 && kWide == 16) top = rows_across<kEncoding, 1, 8>(job, top);
  rows_across<kEncoding, kCols, kCols <= 2 ? 4 : kTall>(job, top);
}

// With more columns, each kGroup weights are spread over vectors of them. That takes one pass, so
// memory is busy all the time. One vector would be bound by its loads, hence groups of two.
template <int kVectors, int kGroup>
void multiply_spread(const Stream& shared) {
  using Group = std::conditional_t<kGroup == 1, float, double>;
  constexpr int kRows = 8;
  constexpr Index kLine = kPerLine<float>;
  constexpr Index kLongestSum = 1024;
  constexpr Index kAhead = 1024;
  const Stream job = shared;
  const Index length = job.depth * kBytes<float>;
  for (Index top = 0; top < job.rows; top += kRows) {
    const std::byte* rows[kRows];
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      rows[r] = job.weights + std::min(top + r, job.rows - 1) * job.step;
    }
    const float* x = job.x;
    for (Index p = 0; p < job.depth;) {
      Floats sums[kVectors][kRows];
      RIDGE_UNROLL
      for (int i = 0; i < kVectors * kRows; ++i) sums[i / kRows][i % kRows] = Floats{};
      const auto step = [&](Index bytes) RIDGE_LAMBDA {
        Floats columns[kVectors];
        RIDGE_UNROLL
        for (int v = 0; v < kVectors; ++v, x += kWide) columns[v] = in_register(load(x));
        RIDGE_UNROLL
        for (int r = 0; r < kRows; ++r) {
          Group weights = 0;
          std::memcpy(&weights, rows[r], bytes);
          rows[r] += sizeof weights;
          const auto all = as<Floats>(splat<Lanes<Group>>(weights));
          RIDGE_UNROLL
          for (int v = 0; v < kVectors; ++v) sums[v][r] = mul_add(columns[v], all, sums[v][r]);
        }
      };
      const Index end = std::min(p + kLongestSum, job.depth);
      for (; p + kLine <= end; p += kLine) {
        const bool wraps = p * kBytes<float> + kAhead >= length;
        const Index ahead = kAhead + (wraps ? kRows * job.step - length : 0);
        RIDGE_UNROLL
        for (auto& row : rows) {
          prefetch_to_l2(row, ahead);
          RIDGE_UNROLL
          for (int s = 0; s < kLine / kRows; s += kGroup) step(sizeof(Group));
        }
        RIDGE_UNROLL
        for (auto& row : rows) row = stepped(row, 0);
      }
      for (; p + kGroup <= end; p += kGroup) step(sizeof(Group));
      for (; p < end; ++p) step(sizeof(float));

      // Each eight lanes are transposed with the rows.
      float* total = job.sums + top;
      RIDGE_UNROLL
      for (const auto& some : sums) {
        Floats square[kWide] = {};
        RIDGE_UNROLL
        for (int r = 0; r < kRows; ++r)
          square[r] = kGroup == 1 ? some[r] : some[r] + swapped(some[r]);
        transpose<float, kRows / 2>(square);
        RIDGE_UNROLL
        for (int j = 0; j < kWide; j += kGroup, total = stepped(total, job.sum_step)) {
          using Eight = Lanes<float, kRows>;
          const Floats both = square[j % kRows];
          store(total,
                load_as<Eight>(total) +
                    (j < kRows ? shuffle<later_lane<0>>(both, both, kEachLane<Eight>)
                               : shuffle<later_lane<kRows % kWide>>(both, both, kEachLane<Eight>)));
        }
      }
    }
  }
}

template <int kVectors, int kGroup>
constexpr StreamKernels::Spread spread_kernel() {
  if constexpr (kWide == 16) {
    return {kVectors * kWide / kGroup, kGroup, multiply_spread<kVectors, kGroup>};
  }
  return {};
}

template <bool kDown, Encoding kEncoding, int kCols>
constexpr auto kKernel =
    kDown ? multiply_down<kEncoding, kCols> : multiply_across<kEncoding, kCols>;

template <bool kDown, int... kEncoding>
constexpr StreamKernels::Set set_of(std::integer_sequence<int, kEncoding...>) {
  return {kDown ? kNarrowVectors * kWide : 4,
          {std::array{
              kKernel<kDown, Encoding{kEncoding}, 1>, kKernel<kDown, Encoding{kEncoding}, 2>,
              kKernel<kDown, Encoding{kEncoding}, 4>, kKernel<kDown, Encoding{kEncoding}, 6>}...}};
}

template <class>
constexpr StreamKernels kTable = {
    set_of<true>(std::make_integer_sequence<int, 6>()),
    set_of<false>(std::make_integer_sequence<int, 6>()),
    {spread_kernel<2, 2>(), spread_kernel<3, 2>(), spread_kernel<2, 1>(), spread_kernel<3, 1>()}};
static_assert(kTable<float>.down.height == StreamKernels::down_height(kIsa));

RIDGE_END_KERNELS
RIDGE_EXPORT_KERNELS(float)
