#include "support/stage.h"

#include <optional>

#include "support/device.h"
#include "support/guarded.h"

namespace ridge::test {
namespace {

// The CPU's is between inaccessible pages. A GPU has none, so its operands keep both margins, and
// the emulator is told their exact bounds.
class Slot {
 public:
  explicit Slot(Index bytes) {
    if (on_gpu()) {
      size_ = (bytes + 255) / 256 * 256;  // The end must be aligned for whatever type comes next.
      on_gpu_ = allocate(size_);
    } else {
      size_ = pages_.emplace(bytes).size();
    }
  }

  Index size() const { return size_; }
  std::byte* writable() const { return pages_ ? pages_->writable() : on_gpu_.get(); }

  Index start(Placement placement, Type type, Index bytes) const {
    const Index margin = pages_ ? 0 : Stage::kMargin;
    if (placement == Placement::back) return size_ - margin - bytes;
    if (placement == Placement::one_element) return margin + size_of(type);
    return margin + (placement == Placement::one_part ? size_of(real_type(type)) : 0);
  }

  // The address to give the library.
  std::byte* lend(Index start, Index bytes, bool is_input) const {
    if (emulator() != nullptr) emulator()->confine(writable() + start, bytes, !is_input);
    return (is_input && pages_ ? pages_->read_only() : writable()) + start;
  }

 private:
  Index size_;
  std::optional<Guarded> pages_;
  std::shared_ptr<std::byte> on_gpu_;
};

// Kept between cases, since mapping memory costs more than most of them. Three slots are for
// operands and two for factors.
const Slot& memory(std::size_t slot, Index bytes) {
  static auto* const slots = new std::array<std::optional<Slot>, 5>;  // CUDA may exit first.
  std::optional<Slot>& kept = (*slots)[slot];
  if (!kept || kept->size() < bytes + 16) kept.emplace(2 * bytes);
  return *kept;
}

Image encode(const Layout& layout, const Values& values, bool is_read) {
  Image image(layout.extent() * size_of(layout.type) + 2 * Stage::kMargin);
  poison(layout.type, image.data(), std::ssize(image));
  if (!is_read) return image;
  std::byte* const data = image.data() + Stage::kMargin;
  layout.for_each([&](Index i, Index j, Index offset) {
    if (i == j && layout.diag == Diag::unit) return;
    Number value = layout.conjugated ? std::conj(values(i, j)) : values(i, j);
    const bool is_real = i == j && layout.structure == Structure::hermitian;
    if (is_real) value.imag(std::ldexp(1.75, max_exponent(layout.type)));
    store(layout.type, data + offset, value);
    if (is_real && is_complex(layout.type) && (i + layout.step) % 3 != 0) {
      const Index part = size_of(layout.type) / 2;
      poison(layout.type, data + offset + part, part);
    }
  });
  return image;
}

}  // namespace

Stage::Stage(const Problem& problem) : case_(problem) {
  for (std::size_t i = 0; i < problem.layouts.size(); ++i) {
    images_.push_back(encode(problem.layouts[i], problem.values[i], problem.reads(i)));
  }
}

Call Stage::place(Placement placement) {
  Call call{case_, {}};
  windows_.clear();
  for (std::size_t i = 0; i < images_.size(); ++i) {
    const Index bytes = std::ssize(images_[i]) - 2 * kMargin;
    const Slot& pages = memory(i, std::ssize(images_[i]));
    const Index start = pages.start(placement, case_.layouts[i].type, bytes);
    const Index before = std::min(kMargin, start);
    const Index after = std::min(kMargin, pages.size() - start - bytes);
    const Window window{pages.writable() + start - before, kMargin - before,
                        before + bytes + after};
    copy_bytes(window.address, images_[i].data() + window.offset, window.bytes);
    windows_.push_back(window);
    call.data.push_back(pages.lend(start, bytes, is_input(i)));
  }
  for (std::size_t i = 0; i < images_.size(); ++i) {
    if (case_.layouts[i].is_output) call.data[i] = call.data.back();
  }
  for (int which = 0; which < 2; ++which) {
    const Type type = case_.has_real_type(which) ? real_type(case_.type) : case_.type;
    const Slot& pages = memory(3 + which, 2 * kMargin);
    const Index start = pages.start(placement, type, size_of(type));
    std::array<std::byte, sizeof(Number)> factor{};
    store(type, factor.data(), which == 0 ? case_.alpha : case_.beta);
    copy_bytes(pages.writable() + start, factor.data(), size_of(type));
    call.factor_addresses[which] = pages.lend(start, size_of(type), true);
  }
  return call;
}

Images Stage::initial_outputs() const {
  Images images(images_.size());
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (!is_input(i)) images[i] = images_[i];
  }
  return images;
}

Images Stage::outputs() const {
  Images images = initial_outputs();
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (is_input(i)) continue;
    copy_bytes(images[i].data() + windows_[i].offset, windows_[i].address, windows_[i].bytes);
  }
  return images;
}

}  // namespace ridge::test
