// Widens blocks of any floating encoding to float, and rounds runs of floats to one.
#include "cpu/mixed/kernels.h"
#include "cpu/simd/codes.h"

RIDGE_BEGIN_KERNELS

using mixed::Grid;
using mixed::kBlock;

// Bytes between the prefetch of narrow elements and their use.
constexpr Index kAhead = 4096;

template <Encoding kEncoding>
RIDGE_INLINE void widen_run(const Grid& grid, const Run& run, Index ahead, float* to) {
  const void* data = grid.data;
  Index i = 0;
  if (run.step == 0) {
    const Floats value = splat<Floats>(
        mixed::value_of(kEncoding, mixed::code_at(data, run.place, mixed::bits_in(kEncoding))));
    for (; i + kWide <= run.length; i += kWide) store(to + i, value);
  }
  if constexpr (kEncoding != Encoding::ones) {
    if (run.is_plain(grid)) {
      const std::byte* from = run.address(grid);
      for (; i + kPair <= run.length; i += kPair, from += bytes_for<kEncoding>(kPair)) {
        prefetch_to_l2(from, ahead);
        if (bytes_for<kEncoding>(kPair) > kLineBytes) prefetch_to_l2(from, ahead + kLineBytes);
        const Pair pair = decode_pair<kEncoding>(from);
        store(to + i, pair.half[0]);
        store(to + i + kWide, pair.half[1]);
      }
      if (const Index left = run.length - i; left > 2) {
        const Mask mask = first<float>(left);
        Pair pair;
        if constexpr (kEncoding == Encoding::wide) {
          const auto* floats = reinterpret_cast<const float*>(from);
          pair = {{load_or_zero(floats, mask), load_or_zero(floats + kWide, mask >> kWide)}};
        } else {
          std::byte codes[kVectorBytes];
          read_few(codes, from, ceil_div(left * mixed::bits_in(kEncoding), 8));
          pair = decode_pair<kEncoding>(codes);
        }
        store(to + i, pair.half[0], mask);
        if (left > kWide) store(to + i + kWide, pair.half[1], mask >> kWide);
        return;
      }
    }
  }
  for (; i < run.length; ++i) {
    const Index place = run.place + i * run.step;
    to[i] = mixed::value_of(kEncoding, mixed::code_at(data, place, mixed::bits_in(kEncoding)));
  }
}

template <Encoding kEncoding>
void widen_elements(const Grid& shared, Range rows, Range cols, const Panels<float>& panels) {
  Grid grid = shared;  // Copies that no store can alias.
  grid.encoding = kEncoding;
  const Panels<float> to = panels;
  const bool is_full = grid.storage == mixed::Storage::full;
  // Short columns fetch the same rows of a later one, and panels what follows them.
  const Index column_bytes = std::max(bytes_for<kEncoding>(rows.size()), kLineBytes);
  const Index ahead = is_full && cols.size() > 1 && column_bytes < kAhead
                          ? bytes_for<kEncoding>(grid.col_step) * ceil_div(kAhead, column_bytes)
                          : kAhead;
  // Either way in the order of the source's memory: a panel of it at a time, or whole columns.
  const bool in_panels = grid.storage == mixed::Storage::panels && grid.rows_form_panels;
  for (Index done = 0; in_panels && done < rows.size();) {
    const Index within = done % to.height;
    Run run = run_from(grid, rows.begin + done, cols.begin,
                       std::min(to.height - within, rows.size() - done));
    float* column = to.data + done / to.height * to.panel_step + within;
    for (Index j = 0; j < cols.size();
         ++j, column += to.col_step, run.place += 1 << grid.panel_shift) {
      widen_run<kEncoding>(grid, run, ahead, column);
    }
    done += run.length;
  }
  for (Index j = cols.begin; !in_panels && j < cols.end; ++j) {
    float* panel = to.data + (j - cols.begin) * to.col_step;
    for (Index top = rows.begin; top < rows.end; top += to.height, panel += to.panel_step) {
      const Index end = std::min(top + to.height, rows.end);
      for (Index i = top; i < end;) {
        const Run run = run_from(grid, i, j, end - i);
        widen_run<kEncoding>(grid, run, ahead, panel + (i - top));
        i += run.length;
      }
    }
  }
}

void widen_grid(const Grid& grid, Range rows, Range cols, const Panels<float>& to) {
  switch (grid.encoding) {
    case Encoding::wide:
      return widen_elements<Encoding::wide>(grid, rows, cols, to);
    case Encoding::bfloat16:
      return widen_elements<Encoding::bfloat16>(grid, rows, cols, to);
    case Encoding::float16:
      return widen_elements<Encoding::float16>(grid, rows, cols, to);
    case Encoding::e4m3:
      return widen_elements<Encoding::e4m3>(grid, rows, cols, to);
    case Encoding::e5m2:
      return widen_elements<Encoding::e5m2>(grid, rows, cols, to);
    case Encoding::e2m1:
      return widen_elements<Encoding::e2m1>(grid, rows, cols, to);
    case Encoding::e8m0:
      return widen_elements<Encoding::e8m0>(grid, rows, cols, to);
    case Encoding::bit:
      return widen_elements<Encoding::bit>(grid, rows, cols, to);
    case Encoding::int8:
      return widen_elements<Encoding::int8>(grid, rows, cols, to);
    default:
      return widen_elements<Encoding::ones>(grid, rows, cols, to);
  }
}

RIDGE_INLINE void multiply_inline(const float* x, float* y, Index n) {
  Index i = 0;
  for (; i + kWide <= n; i += kWide) store(y + i, load(x + i) * load(y + i));
  for (; i < n; ++i) y[i] *= x[i];
}
void multiply(const float* x, float* y, Index n) { multiply_inline(x, y, n); }

// Multiplies widened elements by their scales, a panel and at most 32 columns at a time.
void apply_scales(const mixed::Scaled& from, Range rows, Range cols, const Panels<float>& to) {
  constexpr Index kMost = 512;
  float scales[kMost];
  const Index height = std::min(to.height, kMost);
  for (Index j = cols.begin, end = 0; j < cols.end; j = end) {
    end = std::min((j / kBlock + 1) * kBlock, cols.end);
    for (Index done = 0, count = 0; done < rows.size(); done += count) {
      const Index i = rows.begin + done;
      const Index within = done % to.height;
      count = std::min({height, to.height - within, rows.size() - done});
      float* column =
          to.data + done / to.height * to.panel_step + within + (j - cols.begin) * to.col_step;
      if (!from.blocks_down) {
        widen_grid(from.scales, {i, i + count}, {j / kBlock, j / kBlock + 1},
                   {scales, kMost, kMost, kMost});
        for (Index c = j; c < end; ++c, column += to.col_step)
          multiply_inline(scales, column, count);
        continue;
      }
      for (Index c = j; c < end; ++c, column += to.col_step) {
        for (Index r = 0; r < count;) {
          const Index block = (i + r) / kBlock;
          const Index stop = std::min((block + 1) * kBlock - i, count);
          const float scale = decode(
              Encoding::e8m0, mixed::code_at(from.scales.data, from.scales.place(block, c), 8));
          for (; r + kWide <= stop; r += kWide) store(column + r, load(column + r) * scale);
          for (; r < stop; ++r) column[r] *= scale;
        }
      }
    }
  }
}

void widen(const mixed::Scaled& from, Range rows, Range cols, const Panels<float>& to) {
  if (!from.scales.is_present) return widen_grid(from.elements, rows, cols, to);
  // A part at a time, so that it is scaled while it is near.
  for (Index j = cols.begin; j < cols.end; j += kBlock) {
    const Range part{j, std::min(j + kBlock, cols.end)};
    const Panels<float> there{to.data + (j - cols.begin) * to.col_step, to.col_step, to.height,
                              to.panel_step};
    widen_grid(from.elements, rows, part, there);
    apply_scales(from, rows, part, there);
  }
}

template <Encoding kEncoding>
void narrow_as(const float* from, float factor, bool saturate, const Grid& shared, Range rows,
               Index col) {
  Grid grid = shared;
  grid.encoding = kEncoding;
  for (Index top = rows.begin; top < rows.end;) {
    const Run run = run_from(grid, top, col, rows.end - top);
    Index i = 0;
    if (run.is_plain(grid)) {
      std::byte* to = run.address(grid);
      for (; i + kPair <= run.length; i += kPair, to += bytes_for<kEncoding>(kPair)) {
        encode_pair<kEncoding>({{load(from + i) * factor, load(from + i + kWide) * factor}},
                               saturate, to);
      }
      // The whole bytes of the rest.
      if (const Index left = (run.length - i) & -std::max(8 / mixed::bits_in(kEncoding), 1);
          left > 2) {
        const Mask mask = first<float>(left);
        std::byte codes[bytes_for<kEncoding>(kPair)];
        encode_pair<kEncoding>({{load_or_zero(from + i, mask) * factor,
                                 load_or_zero(from + i + kWide, mask >> kWide) * factor}},
                               saturate, codes);
        std::memcpy(to, codes, bytes_for<kEncoding>(left));
        i += left;
      }
    }
    for (; i < run.length; ++i) {
      set_code(grid.data, run.place + i * run.step, mixed::bits_in(kEncoding),
               mixed::code_of(kEncoding, from[i] * factor, saturate));
    }
    top += run.length;
    from += run.length;
  }
}

void narrow(const float* from, float factor, bool saturate, const Grid& to, Range rows, Index col) {
  const Encoding encoding = to.encoding;
  const auto kernel = encoding == Encoding::wide       ? narrow_as<Encoding::wide>
                      : encoding == Encoding::bfloat16 ? narrow_as<Encoding::bfloat16>
                      : encoding == Encoding::float16  ? narrow_as<Encoding::float16>
                      : encoding == Encoding::e4m3     ? narrow_as<Encoding::e4m3>
                      : encoding == Encoding::e5m2     ? narrow_as<Encoding::e5m2>
                      : encoding == Encoding::e2m1     ? narrow_as<Encoding::e2m1>
                                                       : narrow_as<Encoding::bit>;
  kernel(from, factor, saturate, to, rows, col);
}

template <int kBits>
void flip_square(const std::byte* from, Index from_step, std::byte* to, Index to_step) {
  Floats square[kWide];
  RIDGE_UNROLL
  for (int i = 0; i < kWide; ++i, from = stepped(from, from_step)) {
    if constexpr (kBits == 32) square[i] = load_as<Floats>(from);
    if constexpr (kBits < 32) square[i] = as<Floats>(load_codes<kBits>(from));
  }
  transpose<float>(square);
  RIDGE_UNROLL
  for (int j = 0; j < kWide; ++j, to = stepped(to, to_step)) {
    if constexpr (kBits == 32) store(to, square[j]);
    if constexpr (kBits == 16) store(to, to_halves(as<Words>(square[j])));
    if constexpr (kBits == 8) store_bytes(to, as<Words>(square[j]));
  }
}

std::array<Index, 2> flip(const Grid& from, const Grid& to, Range rows, Range cols) {
  const Grid by_rows = from.transposed();
  const Index bytes = to.bits() / 8;
  const auto copy = bytes == 4 ? flip_square<32> : bytes == 2 ? flip_square<16> : flip_square<8>;
  const Index tall = rows.begin + rows.size() / kWide * kWide;
  const Index wide = cols.begin + cols.size() / kWide * kWide;
  for (Index i = rows.begin; i < tall; i += kWide) {
    for (Index j = cols.begin; j < wide; j += kWide) {
      const Run source = run_from(by_rows, j, i, kWide);
      const Run target = run_from(to, i, j, kWide);
      if (std::min(source.length, target.length) < kWide) return {};  // Narrow or shuffled panels.
      copy(source.address(from), (from.place(i + 1, j) - source.place) * bytes, target.address(to),
           (to.place(i, j + 1) - target.place) * bytes);
    }
  }
  return {tall, wide};
}

std::uint32_t largest(const float* x, Index n) {
  Ints sizes{};
  Index i = 0;
  for (; i + kWide <= n; i += kWide) sizes = larger(sizes, as<Ints>(absolute(load(x + i))));
  if (i < n) sizes = larger(sizes, as<Ints>(absolute(load_or_zero(x + i, first<float>(n - i)))));
  return largest_lane(sizes);
}

void keep_larger(const float* x, std::uint32_t* sizes, Index n) {
  Index i = 0;
  for (; i + kWide <= n; i += kWide) {
    store(sizes + i, larger(load_as<Ints>(sizes + i), as<Ints>(absolute(load(x + i)))));
  }
  for (; i < n; ++i) sizes[i] = std::max(sizes[i], detail::bits_of(x[i]) & 0x7FFFFFFF);
}

template <class>
constexpr RecodeKernels kTable = {widen, narrow, flip, multiply, largest, keep_larger};

RIDGE_END_KERNELS
RIDGE_EXPORT_KERNELS(float)
