// Where the elements of an operand of matmul or convert are, and how one is read and written.
// Both back ends use this, GPU kernels included.
#pragma once

#include <ridge/views.h>

#ifdef __CUDACC__
#define RIDGE_ANYWHERE __host__ __device__ inline
#else
#define RIDGE_ANYWHERE inline
#endif

namespace ridge::mixed {

using detail::Encoding;
using detail::Storage;

/// The elements that share an MX scale.
inline constexpr Index kBlock = 32;

constexpr int bits_in(Encoding encoding) {
  switch (encoding) {
    case Encoding::wide:
    case Encoding::int32:
      return 32;
    case Encoding::bfloat16:
    case Encoding::float16:
      return 16;
    case Encoding::e2m1:
    case Encoding::int4:
    case Encoding::uint4:
      return 4;
    case Encoding::bit:
      return 1;
    case Encoding::ones:
      return 0;
    default:
      return 8;
  }
}

constexpr bool is_integer(Encoding encoding) {
  return encoding >= Encoding::int8 && encoding <= Encoding::uint4;
}
constexpr bool is_unsigned(Encoding encoding) {
  return encoding == Encoding::uint8 || encoding == Encoding::uint4;
}
/// Of an integer encoding.
constexpr std::int32_t integer_of(Encoding encoding, std::uint32_t code) {
  const int spare = is_unsigned(encoding) ? 0 : 32 - bits_in(encoding);
  return static_cast<std::int32_t>(code << spare) >> spare;
}

/// How the host reads memory. GPU kernels pass their own.
struct Direct {
  template <class T>
  static RIDGE_ANYWHERE T read(const T* address) {
    T value;
    __builtin_memcpy(&value, address, sizeof value);
    return value;
  }
};

/// The bits of element `place`, which may be negative, of an array.
template <class Memory = Direct>
RIDGE_ANYWHERE std::uint32_t code_at(const void* data, Index place, int bits) {
  if (bits == 32) return Memory::read(static_cast<const std::uint32_t*>(data) + place);
  if (bits == 16) return Memory::read(static_cast<const std::uint16_t*>(data) + place);
  if (bits == 0) return 0;
  const Index bit = place * bits;
  const std::uint32_t byte = Memory::read(static_cast<const std::uint8_t*>(data) + (bit >> 3));
  return byte >> (bit & 7) & ((1U << bits) - 1);
}

/// Of any floating encoding, or int8.
constexpr float value_of(Encoding encoding, std::uint32_t code) {
  if (encoding == Encoding::wide) return detail::float_of(code);
  if (encoding == Encoding::ones) return 1;
  if (encoding == Encoding::int8) return static_cast<std::int8_t>(code);
  return encoding == Encoding::bit ? static_cast<float>(code) : decode(encoding, code);
}

/// Of any floating encoding but e8m0. A float does not saturate.
constexpr std::uint32_t code_of(Encoding encoding, float value, bool saturate) {
  const std::uint32_t bits = detail::bits_of(value);
  if (encoding == Encoding::wide) return bits;
  return encoding == Encoding::bit ? bits - 1 < 0x7F800000 : encode(encoding, value, saturate);
}

/// A batch of matrices, whose shape the problem gives. All steps count elements.
struct Grid {
  /// If `by_pointers`, an array of the members' addresses in the device's memory.
  void* data = nullptr;
  /// Of element (0, 0), from a member's address.
  Index origin = 0;
  /// In full storage: negative in a reversed vector, and 0 along a bias. In tiled storage, the
  /// step along the dimension that is cut into panels is from one panel to the next.
  Index row_step = 0;
  Index col_step = 0;
  Index batch_step = 0;
  Encoding encoding = Encoding::wide;
  Storage storage = Storage::full;
  std::uint8_t panel_shift = 0;  ///< A panel is 2^panel_shift wide.
  bool rows_form_panels = false;
  bool by_pointers = false;
  bool is_present = false;

  constexpr int bits() const { return bits_in(encoding); }

  constexpr Grid transposed() const {
    Grid other = *this;
    other.row_step = col_step;
    other.col_step = row_step;
    other.rows_form_panels = !rows_form_panels;
    return other;
  }

  /// One matrix of the batch. Members start on whole bytes.
  template <class Memory = Direct>
  RIDGE_ANYWHERE Grid member(Index index) const {
    Grid one = *this;
    one.data = by_pointers ? Memory::read(static_cast<void* const*>(data) + index)
                           : static_cast<char*>(data) + index * batch_step * bits() / 8;
    one.by_pointers = false;
    return one;
  }

  /// Where element (i, j) of a member is, in elements from `data`.
  constexpr Index place(Index i, Index j) const {
    if (storage == Storage::full) return origin + i * row_step + j * col_step;
    const Index r = rows_form_panels ? j : i;
    const Index across = rows_form_panels ? i : j;
    const Index c = across & ((Index{1} << panel_shift) - 1);
    const Index panel = (across >> panel_shift) * (rows_form_panels ? row_step : col_step);
    if (storage == Storage::panels) return panel + (r << panel_shift) + c;
    if (storage == Storage::col4_4r2_8c) {
      return panel + 64 * (r >> 1) + 8 * (c >> 2) + 4 * (r & 1) + (c & 3);
    }
    return panel + 1024 * (r >> 5) + 256 * (r >> 1 & 3) + 64 * (r >> 3 & 3) + 32 * (r & 1) + c;
  }

  template <class Memory = Direct>
  RIDGE_ANYWHERE std::uint32_t code(Index i, Index j) const {
    return code_at<Memory>(data, place(i, j), bits());
  }
  template <class Memory = Direct>
  RIDGE_ANYWHERE float value(Index i, Index j) const {
    return value_of(encoding, code<Memory>(i, j));
  }
};

/// A grid, with its scales if they are present. `scale` and `value` are for MX's.
struct Scaled {
  Grid elements;
  Grid scales;
  /// Whether a block runs down a column, so that (i, j) has scale (i / 32, j), not (i, j / 32).
  bool blocks_down = false;
  bool is_prepacked = false;
  /// If positive, these are weights for integer arithmetic, of which this many share a scale and a
  /// zero point. It is a multiple of 32.
  Index group = 0;
  Grid zero_points = {};

  /// Whether matmul takes it in panels, however many vectors it meets.
  constexpr bool is_weights() const { return is_prepacked || group > 0; }

  constexpr Scaled transposed() const {
    return {elements.transposed(),   scales.transposed(), !blocks_down, is_prepacked, group,
            zero_points.transposed()};
  }
  template <class Memory = Direct>
  RIDGE_ANYWHERE Scaled member(Index index) const {
    return {elements.member<Memory>(index),
            scales.member<Memory>(index),
            blocks_down,
            is_prepacked,
            group,
            group > 0 ? zero_points.member<Memory>(index) : Grid{}};
  }
  template <class Memory = Direct>
  RIDGE_ANYWHERE float scale(Index i, Index j) const {
    return scales.value<Memory>(blocks_down ? i / kBlock : i, blocks_down ? j : j / kBlock);
  }
  template <class Memory = Direct>
  RIDGE_ANYWHERE float value(Index i, Index j) const {
    const float element = elements.value<Memory>(i, j);
    return scales.is_present ? element * scale<Memory>(i, j) : element;
  }
};

}  // namespace ridge::mixed
