#include "support/stage.h"

#include <memory>

#include "support/guarded.h"

namespace ridge::test {
namespace {

// Kept between cases, since mapping memory costs more than most of them. Three slots are for
// operands and two for factors.
const Guarded& memory(std::size_t slot, Index bytes) {
  static std::array<std::unique_ptr<Guarded>, 5> slots;
  if (!slots[slot] || slots[slot]->size() < bytes)
    slots[slot] = std::make_unique<Guarded>(2 * bytes);
  return *slots[slot];
}

Image encode(const Layout& layout, const Values& values, bool is_read) {
  Image image(layout.extent() * size_of(layout.type) + 2 * Stage::kMargin);
  poison(layout.type, image.data(), std::ssize(image));
  if (!is_read) return image;
  std::byte* const data = image.data() + Stage::kMargin;
  layout.for_each([&](Index i, Index j, Index offset) {
    if (i == j && layout.diag == Diag::unit) return;
    Number value = layout.conjugated ? std::conj(values(i, j)) : values(i, j);
    if (i == j && layout.structure == Structure::hermitian) value.imag(kNaN);
    store(layout.type, data + offset, value);
  });
  return image;
}

Index shift(Placement placement, Type type) {
  if (placement == Placement::one_element) return size_of(type);
  return placement == Placement::one_part ? size_of(real_type(type)) : 0;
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
    const Guarded& pages = memory(i, std::ssize(images_[i]));
    const Index start = placement == Placement::back ? pages.size() - bytes
                                                     : shift(placement, case_.layouts[i].type);
    const Index before = std::min(kMargin, start);
    const Index after = std::min(kMargin, pages.size() - start - bytes);
    const Window window{pages.writable() + start - before, kMargin - before,
                        before + bytes + after};
    std::memcpy(window.address, images_[i].data() + window.offset, window.bytes);
    windows_.push_back(window);
    call.data.push_back((is_input(i) ? pages.read_only() : pages.writable()) + start);
  }
  for (std::size_t i = 0; i < images_.size(); ++i) {
    if (case_.layouts[i].is_output) call.data[i] = call.data.back();
  }
  const Type type =
      case_.routine->is({Op::scal_real, Op::rot}) ? real_type(case_.type) : case_.type;
  for (int which = 0; which < 2; ++which) {
    const Guarded& pages = memory(3 + which, kMargin);
    const Index start =
        placement == Placement::back ? pages.size() - size_of(type) : shift(placement, type);
    store(type, pages.writable() + start, which == 0 ? case_.alpha : case_.beta);
    call.factor_addresses[which] = pages.read_only() + start;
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
    std::memcpy(images[i].data() + windows_[i].offset, windows_[i].address, windows_[i].bytes);
  }
  return images;
}

}  // namespace ridge::test
