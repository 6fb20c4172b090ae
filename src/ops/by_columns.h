// From the C++ API's views to LAPACK's jobs, whose matrices lie by columns.
#pragma once

#include <span>
#include <vector>

#include "ops/meaning.h"

namespace ridge::ops {

template <class T, detail::Kind kKind>
Block<std::remove_const_t<T>> as_stored(const detail::View<T, kKind>& a) {
  const detail::Form& form = detail::Access::form(a);
  return {const_cast<std::remove_const_t<T>*>(a.data()), form.rows, form.cols,
          std::max<Index>(form.ld, 1)};
}

// A matrix by columns: itself, or a copy.
template <class T>
class ByColumns {
 public:
  ByColumns(const Backend& on, const Matrix<const T>& a) : given_(a), block_(as_stored(a)) {
    // A device refuses the job, and its memory must not be read before that.
    if (on.has_own_memory || (!a.is_row_major() && !detail::Access::form(a).conjugated)) return;
    copy_.resize(a.rows() * a.cols());
    block_ = {copy_.data(), a.rows(), a.cols(), std::max<Index>(a.rows(), 1)};
    for_each([&](Index i, Index j) {
      block_(i, j) = job::conjugate_if(detail::Access::form(a).conjugated, a(i, j));
    });
  }

  const Block<T>& block() const { return block_; }
  void give_back() const {
    if (!copy_.empty())
      for_each([&](Index i, Index j) { const_cast<T&>(given_(i, j)) = block_(i, j); });
  }

 private:
  // In strips, so that both sides use whole cache lines.
  void for_each(const auto& visit) const {
    constexpr Index kStrip = 16;
    for (Index top = 0; top < block_.rows; top += kStrip) {
      for (Index j = 0; j < block_.cols; ++j) {
        for (Index i = top; i < std::min(top + kStrip, block_.rows); ++i) visit(i, j);
      }
    }
  }

  Matrix<const T> given_;
  Block<T> block_;
  std::vector<T> copy_;
};

template <class Job>
Index run(const Backend& on, Job job) {
  Index bad = 0;
  job.info = &bad;
  on.run(job);
  return bad;
}

template <class T>
Vector<T> as_vector(std::span<T> elements) {
  return vector(elements.data(), std::ssize(elements));
}

template <class T>
void conjugate(const Block<T>& a) {
  for (Index j = 0; j < a.cols && detail::kComplex<T>; ++j) {
    for (Index i = 0; i < a.rows; ++i) a(i, j) = job::conjugate_if(true, a(i, j));
  }
}

}  // namespace ridge::ops
