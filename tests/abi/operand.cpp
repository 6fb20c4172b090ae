#include "operand.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>

namespace ridge::abi_test {
namespace {
constexpr int kNanByte = 0xFF;
}

Operand::Operand(char type, Layout before, Layout after, Placement placement)
    : type_(type),
      before_(before),
      after_(after),
      has_gaps_(placement != Placement::spread &&
                (before.ld > before.rows || after.ld > after.rows)),
      bytes_(std::max(before.extent(), after.extent()) * element_size(type)) {
  const std::size_t page = getpagesize();
  const std::size_t usable = (bytes_ / page + 2) * page;
  mapped_ = usable + 2 * page;
  void* const mapping =
      mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = static_cast<std::byte*>(mapping);
  data_ = mapping_ + page;
  mprotect(data_, usable, PROT_READ | PROT_WRITE);
  madvise(data_, usable, placement == Placement::spread ? MADV_NOHUGEPAGE : MADV_POPULATE_WRITE);
  if (placement == Placement::misaligned) {
    data_ += real_size(type);
  } else if (placement != Placement::after_guard) {
    data_ += usable - bytes_;
  }
  if (has_gaps_) std::memset(data_, kNanByte, bytes_);
}

Operand::~Operand() { munmap(mapping_, mapped_); }

void Operand::forbid_writes() {
  const std::size_t page = getpagesize();
  mprotect(mapping_ + page, mapped_ - 2 * page, PROT_READ);
}

std::uint64_t Operand::take_digest() {
  std::uint64_t hash = 0;
  for (Index j = 0; j < after_.cols; ++j) {
    for (Index i = 0; i < after_.rows; ++i) hash = mix(hash, get(i + j * after_.ld));
  }
  if (!has_gaps_) return hash;
  const Index size = element_size(type_);
  for (const Layout& layout : {before_, after_}) {
    for (Index j = 0; j < layout.cols; ++j) {
      std::memset(data_ + j * layout.ld * size, kNanByte, layout.rows * size);
    }
  }
  return hash + bytes_ - std::count(data_, data_ + bytes_, std::byte{kNanByte});
}

std::uint64_t mix(std::uint64_t hash, Number value) {
  const auto bits = [](double x) { return std::bit_cast<std::uint64_t>(x + 0.0); };
  hash = (std::rotl(hash, 23) ^ bits(value.real())) * 0x9E3779B97F4A7C15;
  return (std::rotl(hash, 23) ^ bits(value.imag())) * 0x9E3779B97F4A7C15;
}

}  // namespace ridge::abi_test
