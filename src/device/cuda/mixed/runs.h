// Runs of eight adjacent elements, in which matmul and convert move every type and layout. Eight
// elements fill whole bytes, so no two threads ever share one.
#pragma once

#include "device/simt/numbers.h"
#include "job/grid.h"

namespace ridge::cuda {

using detail::Encoding;

inline constexpr int kRunLength = 8;

/// A run with a word for each element.
using Codes = Pack<std::uint32_t, kRunLength>;
using Values = Pack<float, kRunLength>;

/// How the code that is shared with the CPU reads memory here.
struct Global {
  template <class T>
  static RIDGE_DEVICE T read(const T* address) {
    return load(address);
  }
};

template <class To, class From, class Function>
RIDGE_DEVICE Pack<To, kRunLength> each(const Pack<From, kRunLength>& run,
                                       const Function& function) {
  Pack<To, kRunLength> results;
  RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) { results[e] = function(run[e]); }
  return results;
}

/// Moves every element down by one and returns the first. A loop that is too long or too rare to
/// unroll goes through a run this way, since registers cannot be indexed.
template <class T>
RIDGE_DEVICE T shift(Pack<T, kRunLength>& run, T last = {}) {
  const T first = run[0];
  RIDGE_UNROLLED for (int e = 1; e < kRunLength; ++e) { run[e - 1] = run[e]; }
  run[kRunLength - 1] = last;
  return first;
}

/// Calls `function` with `bits` as a constant.
template <class Function>
RIDGE_DEVICE auto with_bits(int bits, const Function& function) {
  if (bits == 32) return function(std::integral_constant<int, 32>());
  if (bits == 16) return function(std::integral_constant<int, 16>());
  if (bits == 8) return function(std::integral_constant<int, 8>());
  if (bits == 4) return function(std::integral_constant<int, 4>());
  return function(std::integral_constant<int, 1>());
}

template <int kBits>
RIDGE_DEVICE Codes load_run(const void* from, RIDGE_SITE) {
  using Unit = std::conditional_t<kBits == 1, std::uint8_t, std::uint32_t>;
  const auto units = load(as_pack<(kBits + 3) / 4>(static_cast<const Unit*>(from)), site);
  Codes codes;
  RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) {
    codes[e] = units[e * kBits / 32] >> e * kBits % 32 & ~0U >> (32 - kBits);
  }
  return codes;
}

template <int kBits>
RIDGE_DEVICE void store_run(void* to, const Codes& codes, RIDGE_SITE) {
  using Unit = std::conditional_t<kBits == 1, std::uint8_t, std::uint32_t>;
  Pack<Unit, (kBits + 3) / 4> units = {};
  RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) {
    units[e * kBits / 32] |= codes[e] << e * kBits % 32;
  }
  store(as_pack<(kBits + 3) / 4>(static_cast<Unit*>(to)), units, site);
}

// In both of these the usual encodings are spelled out, so that their formats fold away.
RIDGE_DEVICE Values values_of(Encoding encoding, const Codes& codes) {
  const auto as = [&](Encoding known) {
    return each<float>(codes, [&](std::uint32_t code) { return decode(known, code); });
  };
  if (encoding == Encoding::wide) return bits_as<Values>(codes);
  if (encoding == Encoding::bfloat16) return as(Encoding::bfloat16);
  if (encoding == Encoding::float16) return as(Encoding::float16);
  return each<float>(codes, [&](std::uint32_t code) { return mixed::value_of(encoding, code); });
}

RIDGE_DEVICE Codes codes_of(Encoding encoding, const Values& values, bool saturate) {
  const auto as = [&](Encoding known) {
    return each<std::uint32_t>(values, [&](float x) { return mixed::code_of(known, x, saturate); });
  };
  if (encoding == Encoding::wide) return as(Encoding::wide);
  if (encoding == Encoding::bfloat16) return as(Encoding::bfloat16);
  if (encoding == Encoding::float16) return as(Encoding::float16);
  return as(encoding);
}

/// The larger magnitude, as bits. In their order NaN is above infinity.
constexpr std::uint32_t larger_size(std::uint32_t size, float value) {
  const std::uint32_t other = detail::bits_of(value) & 0x7FFFFFFF;
  return size < other ? other : size;
}

/// Whether a matrix of this shape lies in memory by columns rather than by rows.
constexpr bool runs_down(const mixed::Grid& grid, Index rows, Index cols) {
  if (grid.storage != detail::Storage::full) return grid.rows_form_panels;
  if (rows == 1 || cols == 1) return rows > 1;
  return most(grid.row_step, -grid.row_step) < most(grid.col_step, -grid.col_step);
}

/// The first `count` elements from `at`, a multiple of 8 unless `count` is 1, in a row or a column.
struct Run {
  Index line;
  Index at;
  int count;
};

/// An operand, cut into runs along its rows, or `down` its columns.
class Runs {
 public:
  Runs(const mixed::Grid& grid, bool down) : grid_(down ? grid.transposed() : grid), down_(down) {
    for (int bit = 0; bit < 3; ++bit) steps_[bit] = grid_.place(0, 1 << bit) - grid_.place(0, 0);
    is_dense_ = steps_[0] == 1 && steps_[1] == 2 && steps_[2] == 4 && bits_ > 0;
  }

  constexpr bool is_present() const { return grid_.is_present; }
  constexpr bool is_down() const { return down_; }
  constexpr const mixed::Grid& grid() const { return grid_; }

  /// Null, with nothing read, unless it `is_needed`.
  RIDGE_DEVICE void* member(Index index, bool is_needed = true) const {
    return is_needed && is_present() ? grid_.member<Global>(index).data : nullptr;
  }

  /// One element at a time, but with all of the loads in flight at once. The missing ones are 0.
  RIDGE_DEVICE Codes gather(const void* data, const Run& run) const {
    const Index first = grid_.place(run.line, run.at);
    const auto as = [&](int bits) {
      Codes codes;
      RIDGE_UNROLLED for (int e = 0; e < kRunLength; ++e) {
        const Index place =
            first + (e & 1) * steps_[0] + (e >> 1 & 1) * steps_[1] + (e >> 2) * steps_[2];
        codes[e] = e < run.count ? mixed::code_at<Global>(data, place, bits) : 0;
      }
      return codes;
    };
    if (bits_ == 0) return {};
    if (is_askew(data)) return gather_bytes(data, run);
    return bits_ == 32 ? as(32) : bits_ == 16 ? as(16) : as(((bits_ - 1) & 7) + 1);
  }

  RIDGE_DEVICE Codes read(const void* data, const Run& run, RIDGE_SITE) const {
    const void* const whole = address_if_whole(data, run);
    if (whole == nullptr) return gather(data, run);
    return with_bits(bits_, [&](auto bits) { return load_run<bits.value>(whole, site); });
  }
  RIDGE_DEVICE Values values(const void* data, const Run& run, RIDGE_SITE) const {
    return values_of(grid_.encoding, read(data, run, site));
  }

  RIDGE_DEVICE void write(void* data, const Run& run, Codes codes, RIDGE_SITE) const {
    if (void* const whole = const_cast<void*>(address_if_whole(data, run))) {
      return with_bits(bits_, [&](auto bits) { store_run<bits.value>(whole, codes, site); });
    }
    RIDGE_ROLLED for (int e = 0; e < run.count; ++e) {
      write_one(data, grid_.place(run.line, run.at + e), shift(codes), site);
    }
  }

 private:
  // Null unless the run can move in one piece.
  RIDGE_DEVICE const void* address_if_whole(const void* data, const Run& run) const {
    const Index bit = grid_.place(run.line, run.at) * bits_;
    const char* const address = static_cast<const char*>(data) + (bit >> 3);
    const auto misalignment =
        (reinterpret_cast<std::uintptr_t>(address) & (bits_ - 1) & 15) | (bit & 7);
    return is_dense_ && run.count == kRunLength && misalignment == 0 ? address : nullptr;
  }

  // Whether not even single elements are aligned, as in a file's packed records.
  RIDGE_DEVICE bool is_askew(const void* data) const {
    return bits_ > 8 && (reinterpret_cast<std::uintptr_t>(data) & (bits_ / 8 - 1)) != 0;
  }

  RIDGE_DEVICE Codes gather_bytes(const void* data, const Run& run) const {
    Codes codes = {};
    RIDGE_ROLLED for (int e = 0; e < kRunLength; ++e) {
      const auto* const bytes =
          static_cast<const std::uint8_t*>(data) + (grid_.place(run.line, run.at + e) * bits_ >> 3);
      std::uint32_t code = 0;
      RIDGE_ROLLED for (int low = 0; low < bits_ && e < run.count; low += 8) {
        code |= std::uint32_t{load(bytes + low / 8)} << low;
      }
      shift(codes, code);
    }
    return codes;
  }

  RIDGE_DEVICE void write_one(void* data, Index place, std::uint32_t code, Site site) const {
    std::uint8_t* const byte = static_cast<std::uint8_t*>(data) + (place * bits_ >> 3);
    if (is_askew(data)) {
      RIDGE_ROLLED for (int low = 0; low < bits_; low += 8) {
        store(byte + low / 8, code >> low, site);
      }
      return;
    }
    if (bits_ == 32) return store(static_cast<std::uint32_t*>(data) + place, code, site);
    if (bits_ == 16) return store(static_cast<std::uint16_t*>(data) + place, code, site);
    const int low = static_cast<int>(place * bits_ & 7);
    const std::uint32_t others = load_if(bits_ < 8, byte, site) & ~(((1U << bits_) - 1) << low);
    store(byte, others | code << low, site);
  }

  mixed::Grid grid_;  // Turned so that runs lie in its rows.
  Index steps_[3];    // In every storage, each bit of a column's number adds a step of its own.
  int bits_ = grid_.bits();
  bool is_dense_;
  bool down_;
};

}  // namespace ridge::cuda
