#include "support/any_matrix.h"

#include <array>
#include <cstring>

#include "support/device.h"
#include "support/guarded.h"

namespace ridge::test {
namespace {

// A NaN in every type that has one.
constexpr std::uint8_t kPattern = 0xFF;

Index round_up(Index size, Index unit) { return (size + unit - 1) / unit * unit; }

std::shared_ptr<std::byte> allocate_before_a_guard(Index bytes, Index element_bytes) {
  if (on_gpu()) {
    // One element past an aligned address, for about half of the sizes.
    const Index offset = bytes / element_bytes % 2 * element_bytes;
    auto memory = allocate(bytes + offset);
    return {memory, memory.get() + offset};
  }
  const auto pages = std::make_shared<Guarded>(bytes + 1);
  return {pages, pages->writable() + pages->size() - bytes};
}

}  // namespace

int bits_in(Encoding type) {
  constexpr std::array kBits = {32, 16, 16, 8, 8, 4, 8, 1, 8, 32, 8, 4, 4};
  return kBits.at(static_cast<int>(type));
}

AnyMatrix::AnyMatrix(Encoding type, Index rows, Index cols, Arrangement arrangement)
    : type_(type), rows_(rows), cols_(cols), arrangement_(arrangement) {
  const Index height = arrangement.transposed ? cols : rows;
  const Index width = arrangement.transposed ? rows : cols;
  const std::array<Index, 6> least = {
      height, 2 * height, 32 * height, 32 * round_up(height, 8), 32 * round_up(height, 32), 0};
  const Index line = least.at(static_cast<int>(arrangement.order));
  ld_ = line + arrangement.gap;

  const Index per_byte = std::max(8 / bits_in(type), 1);
  const Index panel = arrangement.order == Order::columns ? 1
                      : arrangement.order == Order::col2  ? 2
                                                          : 32;
  Index span = (round_up(width, panel) / panel - 1) * round_up(ld_, per_byte) + line;
  if (arrangement.order == Order::vector) span = (cols - 1) * std::abs(ld_) + 1;
  if (rows == 0 || cols == 0) span = 0;
  stride_ = span + 3;
  const Index last = std::max<Index>(count() - 1, 0) * round_up(stride_, per_byte);
  bytes_.assign(round_up(last + span, per_byte) * bits_in(type) / 8, kPattern);
  memory_ = allocate_before_a_guard(std::ssize(bytes_), std::max(bits_in(type) / 8, 1));
  upload();

  if (arrangement.batching != Batching::pointers) return;
  std::vector<std::byte*> members(count());
  for (Index b = 0; b < count(); ++b) {
    members[b] =
        memory_.get() + (count() - 1 - b) * round_up(stride_, per_byte) * bits_in(type) / 8;
  }
  pointers_ = allocate(count() * Index{sizeof(void*)});
  copy_bytes(pointers_.get(), members.data(), count() * Index{sizeof(void*)});
}

std::string AnyMatrix::describe() const {
  if (!is_present()) return "absent";
  const auto text = [](auto number) { return std::to_string(static_cast<Index>(number)); };
  return text(rows_) + "x" + text(cols_) + " type " + text(type_) + " order " +
         text(arrangement_.order) + (arrangement_.transposed ? "T" : "") + " ld " + text(ld_) +
         " batching " + text(arrangement_.batching) + "x" + text(count());
}

Index AnyMatrix::place(Index i, Index j, Index member) const {
  const Index per_byte = std::max(8 / bits_in(type_), 1);
  if (arrangement_.batching == Batching::single) member = 0;
  if (arrangement_.batching == Batching::pointers) member = count() - 1 - member;
  const Index start = member * round_up(stride_, per_byte);
  const Index ld = round_up(ld_, per_byte);
  if (arrangement_.transposed) std::swap(i, j);
  switch (arrangement_.order) {
    case Order::columns:
      return start + i + j * ld;
    case Order::col2:
      return start + j / 2 * ld + 2 * i + j % 2;
    case Order::col32:
      return start + j / 32 * ld + 32 * i + j % 32;
    case Order::col4_4r2_8c:
      return start + j / 32 * ld + 256 * (i / 8) + 64 * (i % 8 / 2) + 8 * (j % 32 / 4) +
             4 * (i % 2) + j % 4;
    case Order::col32_2r_4r4:
      return start + j / 32 * ld + 1024 * (i / 32) +
             32 * (8 * (i % 8 / 2) + 2 * (i % 32 / 8) + i % 2) + j % 32;
    default:
      return start + (ld_ < 0 ? j + 1 - cols_ : j) * ld_;
  }
}

std::uint32_t AnyMatrix::code(Index i, Index j, Index member) const {
  const int bits = bits_in(type_);
  const Index bit = place(i, j, member) * bits;
  std::uint32_t word = 0;
  for (int b = 0; b < bits; b += 8) word |= std::uint32_t{bytes_[(bit + b) / 8]} << b;
  return word >> bit % 8 & ~0U >> (32 - bits);
}

void AnyMatrix::set_code(Index i, Index j, Index member, std::uint32_t code) {
  const int bits = bits_in(type_);
  const Index bit = place(i, j, member) * bits;
  const std::uint32_t mask = ~0U >> (32 - bits) << bit % 8;
  for (int b = 0; b < bits; b += 8) {
    std::uint8_t& byte = bytes_[(bit + b) / 8];
    byte = (byte & ~mask >> b) | (code << bit % 8 & mask) >> b;
  }
}

double AnyMatrix::value(Index i, Index j, Index member) const {
  return value_of(code(i, j, member));
}

double AnyMatrix::value_of(std::uint32_t code) const {
  if (type_ == Encoding::wide) return std::bit_cast<float>(code);
  if (type_ == Encoding::bit || type_ == Encoding::uint8 || type_ == Encoding::uint4) return code;
  if (type_ == Encoding::int4) return code < 8 ? code : code - 16.0;
  if (type_ == Encoding::int8) return static_cast<std::int8_t>(code);
  if (type_ == Encoding::int32) return static_cast<std::int32_t>(code);
  return decode(type_, code);
}

std::uint32_t AnyMatrix::rounded(float value, bool saturate) const {
  if (type_ == Encoding::wide) return std::bit_cast<std::uint32_t>(value);
  if (type_ == Encoding::bit) return value > 0;
  if (type_ == Encoding::e8m0) return Float8E8M0(value).bits();
  if (type_ >= Encoding::int8) return static_cast<std::int32_t>(value);
  return encode(type_, value, saturate);
}

void AnyMatrix::upload() const { copy_bytes(memory_.get(), bytes_.data(), std::ssize(bytes_)); }

bool AnyMatrix::download() {
  copy_bytes(bytes_.data(), memory_.get(), std::ssize(bytes_));
  AnyMatrix blank = *this;
  for_each([&](Index i, Index j, Index b) { blank.set_code(i, j, b, ~0U); });
  return blank.bytes_ == std::vector(bytes_.size(), kPattern);
}

template <class T>
MatrixOut AnyMatrix::view_as() const {
  T* data = reinterpret_cast<T*>(memory_.get());
  const auto batched = [&](const auto& first) -> MatrixOut {
    if (arrangement_.batching == Batching::single) return first;
    if (arrangement_.batching == Batching::strided) return batch(first, count(), stride_);
    return batch(reinterpret_cast<T* const*>(pointers_.get()), count(), first);
  };
  if (arrangement_.order == Order::vector) return batched(vector(data, cols_, ld_));
  const bool flip = arrangement_.transposed;
  if (arrangement_.order == Order::columns) {
    return batched(flip ? row_major(data, rows_, cols_, ld_) : col_major(data, rows_, cols_, ld_));
  }
  const auto order = static_cast<Tiles>(static_cast<int>(arrangement_.order) - 1);
  return batched(flip ? transposed(tiled(data, cols_, rows_, ld_, order))
                      : tiled(data, rows_, cols_, ld_, order));
}

MatrixOut AnyMatrix::view(const AnyMatrix& scales) const {
  if (!is_present()) return {};
  constexpr std::array kViews = {
      &AnyMatrix::view_as<float>,        &AnyMatrix::view_as<BFloat16>,
      &AnyMatrix::view_as<Float16>,      &AnyMatrix::view_as<Float8E4M3>,
      &AnyMatrix::view_as<Float8E5M2>,   &AnyMatrix::view_as<Float4x2>,
      &AnyMatrix::view_as<Float8E8M0>,   &AnyMatrix::view_as<Bitx8>,
      &AnyMatrix::view_as<std::int8_t>,  &AnyMatrix::view_as<std::int32_t>,
      &AnyMatrix::view_as<std::uint8_t>, &AnyMatrix::view_as<Int4x2>,
      &AnyMatrix::view_as<UInt4x2>};
  MatrixOut both = (this->*kViews.at(static_cast<int>(type_)))();
  if (scales.is_present()) both.scales = scales.view_as<Float8E8M0>().elements;
  return both;
}

Arrangement any_arrangement(Random& random, Encoding type) {
  const bool is_tiled = type != Encoding::bit && random.below(6) == 0;
  return {is_tiled ? static_cast<Order>(1 + random.below(4)) : Order::columns, random.below(2) == 0,
          random.among<Index>({0, 0, 1, 16})};
}

}  // namespace ridge::test
