// A batch in the memory of the device under test, with poison in its gaps and nothing around it.
#pragma once

#include <ridge/views.h>

#include <memory>
#include <optional>
#include <string>

#include "support/grid.h"
#include "support/guarded.h"
#include "support/random.h"

namespace ridge::test {

/// Bytes that begin or end where accessible memory does. The emulator enforces both ends.
class Fenced {
 public:
  Fenced(const void* contents, Index bytes, bool at_back);

  std::byte* lend(bool is_input) const;
  void read(void* to) const;

 private:
  std::optional<Guarded> pages_;
  std::shared_ptr<std::byte> on_gpu_;
  Index bytes_;
  Index start_ = 0;
  std::byte* data_;
};

struct Stacking {
  bool by_rows = false;
  bool by_pointers = false;  ///< Then the members lie in reverse order.
  bool at_back = false;
  bool conjugated = false;
  Index padding = 0;  ///< Added to the leading dimension.
  Index step = 0;     ///< If not zero, the members are vectors with this stride.
  Index gap = 0;      ///< Between members.

  static Stacking drawn(Random& random, bool may_conjugate = false, bool is_vector = false);
  std::string text() const;
};

using Members = std::vector<Values>;

Members make_members(Index count, Index rows, Index cols, Random& random,
                     Number (*element)(Random&));

/// Signs of zeros included. Any two NaNs count as the same.
bool same_bits(const Values& a, const Values& b);

class Stack {
 public:
  /// There is at least one member. Poison stands in for the values if they `are_unread`.
  Stack(Type type, const Members& members, const Stacking& how, bool are_unread = false);

  /// Read-only memory if T is const.
  template <class T>
  Batch<Matrix<T>> matrices() {
    T* const data = reinterpret_cast<T*>(lend(std::is_const_v<T>));
    return batched(how_.by_rows ? row_major(data, rows_, cols_, ld_)
                                : col_major(data, rows_, cols_, ld_));
  }
  template <class T>
  Batch<Vector<T>> vectors() {
    return batched(vector(reinterpret_cast<T*>(lend(std::is_const_v<T>)), rows_, how_.step));
  }

  /// Fails the test if anything between the elements has changed.
  Members values() const;

 private:
  template <class View>
  Batch<View> batched(View first) const {
    using T = typename Batch<View>::Element;
    if constexpr (std::is_const_v<T>) {
      if (how_.conjugated) first = conjugated(first);
    }
    if (!how_.by_pointers) return batch(first, count_, stride_);
    return batch(reinterpret_cast<T* const*>(pointers_->lend(true)), count_, first);
  }
  std::byte* lend(bool is_input);
  Index offset(Index member, Index i, Index j) const;

  Type type_;
  Stacking how_;
  Index count_, rows_, cols_, ld_, stride_;
  std::vector<std::byte> image_;
  std::unique_ptr<Fenced> memory_, pointers_;
};

}  // namespace ridge::test
