// An operand of matmul or convert whose type and layout are data. It finds its elements by the
// documented formulas, and shares no indexing with the library.
#pragma once

#include <ridge/matmul.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/random.h"

namespace ridge::test {

using detail::Encoding;

enum class Order : std::uint8_t { columns, col2, col32, col4_4r2_8c, col32_2r_4r4, vector };
enum class Batching : std::uint8_t { single, strided, pointers };

struct Arrangement {
  Order order = Order::columns;
  bool transposed = false;  ///< Not for a vector, which is one row.
  Index gap = 0;            ///< Added to the least leading dimension; a vector's stride.
  Batching batching = Batching::single;
  Index count = 1;
};

inline constexpr Arrangement kByColumns{};
inline constexpr Arrangement kByRows{.transposed = true};

int bits_in(Encoding type);

/// The host's copy is what `code` and `set` see. All that is not an element holds a fixed pattern.
/// On the CPU, an unmapped page follows the last element.
class AnyMatrix {
 public:
  /// Absent.
  AnyMatrix() = default;
  AnyMatrix(Encoding type, Index rows, Index cols, Arrangement arrangement = {});

  bool is_present() const { return memory_ != nullptr; }
  Encoding type() const { return type_; }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index count() const { return arrangement_.count; }
  std::string describe() const;

  /// A single matrix serves every member.
  std::uint32_t code(Index i, Index j, Index member = 0) const;
  double value(Index i, Index j, Index member = 0) const;
  void set_code(Index i, Index j, Index member, std::uint32_t code);
  /// The code that a float becomes in this type, and the value of a code.
  std::uint32_t rounded(float value, bool saturate = false) const;
  double value_of(std::uint32_t code) const;

  /// Sets each element to value(i, j, member), and uploads.
  template <class Value>
  void fill(const Value& value) {
    for_each([&](Index i, Index j, Index b) { set_code(i, j, b, rounded(value(i, j, b))); });
    upload();
  }
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (Index b = 0; b < count(); ++b) {
      for (Index j = 0; j < cols_; ++j) {
        for (Index i = 0; i < rows_; ++i) visit(i, j, b);
      }
    }
  }

  void upload() const;
  /// Returns whether all that is not an element is as it was.
  bool download();
  const std::vector<std::uint8_t>& bytes() const { return bytes_; }

  /// With scales if they are present.
  MatrixOut view(const AnyMatrix& scales) const;
  MatrixOut view() const { return view(AnyMatrix()); }

 private:
  Index place(Index i, Index j, Index member) const;
  template <class T>
  MatrixOut view_as() const;

  Encoding type_ = Encoding::wide;
  Index rows_ = 0;
  Index cols_ = 0;
  Arrangement arrangement_;
  Index ld_ = 0;
  Index stride_ = 0;
  std::vector<std::uint8_t> bytes_;
  std::shared_ptr<std::byte> memory_;
  std::shared_ptr<std::byte> pointers_;
};

/// Mostly plain, with or without gaps; sometimes tiled.
Arrangement any_arrangement(Random& random, Encoding type);

}  // namespace ridge::test
