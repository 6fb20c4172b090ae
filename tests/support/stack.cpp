#include "support/stack.h"

#include <gtest/gtest.h>

#include "support/device.h"

namespace ridge::test {

Fenced::Fenced(const void* contents, Index bytes, bool at_back) : bytes_(bytes) {
  if (on_gpu()) {
    on_gpu_ = allocate(bytes);
    data_ = on_gpu_.get();
  } else {
    pages_.emplace(bytes + 1);
    start_ = at_back ? pages_->size() - bytes : 0;
    data_ = pages_->writable() + start_;
  }
  copy_bytes(data_, contents, bytes);
}

std::byte* Fenced::lend(bool is_input) const {
  if (emulator() != nullptr) emulator()->confine(data_, bytes_, !is_input);
  return is_input && pages_ ? pages_->read_only() + start_ : data_;
}

void Fenced::read(void* to) const { copy_bytes(to, data_, bytes_); }

Stacking Stacking::drawn(Random& random, bool may_conjugate, bool is_vector) {
  const auto toss = [&] { return random.below(2) == 0; };
  return {toss(),
          toss(),
          toss(),
          may_conjugate && toss(),
          random.among({0, 0, 3}),
          is_vector ? random.among({1, 1, -1, 2, -3}) : 0,
          random.among({0, 5})};
}

std::string Stacking::text() const {
  return (testing::Message() << " {by_rows " << by_rows << ", by_pointers " << by_pointers
                             << ", conjugated " << conjugated << ", padding " << padding
                             << ", step " << step << ", gap " << gap << "}")
      .GetString();
}

Members make_members(Index count, Index rows, Index cols, Random& random,
                     Number (*element)(Random&)) {
  Members members(count, Values({rows, cols}));
  for (Values& a : members) a.for_each([&](Index i, Index j) { a(i, j) = element(random); });
  return members;
}

bool same_bits(const Values& a, const Values& b) {
  const auto agree = [](double x, double y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  };
  bool same = true;
  a.for_each([&](Index i, Index j) {
    same &= agree(a(i, j).real(), b(i, j).real()) && agree(a(i, j).imag(), b(i, j).imag());
  });
  return same;
}

Stack::Stack(Type type, const Members& members, const Stacking& how, bool are_unread)
    : type_(type),
      how_(how),
      count_(std::ssize(members)),
      rows_(members[0].rows),
      cols_(members[0].cols),
      ld_((how.by_rows ? cols_ : rows_) + how.padding) {
  const Index last = how.step != 0 ? (rows_ - 1) * std::abs(how.step)
                     : how.by_rows ? (rows_ - 1) * ld_ + cols_ - 1
                                   : rows_ - 1 + (cols_ - 1) * ld_;
  const Index extent = rows_ * cols_ == 0 ? 0 : last + 1;
  stride_ = extent + how.gap;
  image_.resize(((count_ - 1) * stride_ + extent) * size_of(type));
  poison(type, image_.data(), std::ssize(image_));
  for (Index m = 0; m < count_ && !are_unread; ++m) {
    members[m].for_each([&](Index i, Index j) {
      const Number value = members[m](i, j);
      store(type, &image_[offset(m, i, j)], how.conjugated ? std::conj(value) : value);
    });
  }
  memory_ = std::make_unique<Fenced>(image_.data(), std::ssize(image_), how.at_back);
}

Index Stack::offset(Index member, Index i, Index j) const {
  const Index within = how_.step != 0 ? (how_.step < 0 ? i + 1 - rows_ : i) * how_.step
                       : how_.by_rows ? i * ld_ + j
                                      : i + j * ld_;
  return ((how_.by_pointers ? count_ - 1 - member : member) * stride_ + within) * size_of(type_);
}

std::byte* Stack::lend(bool is_input) {
  std::byte* const data = memory_->lend(is_input);
  if (!how_.by_pointers) return data;
  std::vector<std::byte*> pointers;
  for (Index m = count_; m-- > 0;) pointers.push_back(data + m * stride_ * size_of(type_));
  context().wait();  // An earlier call may still need the old array.
  pointers_ = std::make_unique<Fenced>(pointers.data(), count_ * sizeof(void*), true);
  return nullptr;
}

Members Stack::values() const {
  std::vector<std::byte> image(image_.size());
  memory_->read(image.data());
  Members members(count_, Values({rows_, cols_}));
  for (Index m = 0; m < count_; ++m) {
    members[m].for_each([&](Index i, Index j) {
      const Index at = offset(m, i, j);
      members[m](i, j) = load(type_, &image[at]);
      std::memcpy(&image[at], &image_[at], size_of(type_));
    });
  }
  EXPECT_TRUE(image == image_) << "A gap was written:" << how_.text();
  return members;
}

}  // namespace ridge::test
