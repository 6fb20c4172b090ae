// Views say where the elements are and what structure they have. They own nothing and check
// nothing: the operation that receives one checks it, so that the error can name the argument.
#pragma once

#include <ridge/types.h>

namespace ridge {

template <class T>
class Vector;

namespace detail {

struct Access;

enum class Storage : std::uint8_t {
  full,
  packed,
  band,
  panels,  // These three are tiled: see Tiles.
  col4_4r2_8c,
  col32_2r_4r4,
  ggml,     // Each column is blocks of a scale and 32 codes.
  records,  // Prepacked integer weights.
};
enum class Structure : std::uint8_t { general, symmetric, hermitian, triangular };

// Every matrix is one stored by columns, then perhaps transposed and conjugated. All other fields
// describe the stored one.
struct Form {
  Index rows = 0;
  Index cols = 0;
  Index ld = 0;
  Index below = 0;  // Diagonals in band storage; the columns of a panel in tiled storage.
  Index above = 0;
  Storage storage = Storage::full;
  Structure structure = Structure::general;
  Uplo uplo = Uplo::upper;
  Diag diag = Diag::stored;
  bool transposed = false;
  bool conjugated = false;
};

// What a view can be passed as, so that most mix-ups do not compile.
enum class Kind { matrix, banded, half_banded, packed, symmetric, triangular, tiled };

template <class T, Kind kKind>
class View {
 public:
  constexpr View(T* data, const Form& form) : data_(data), form_(form) {}
  template <class Mutable>
  requires std::same_as<T, const Mutable>
  constexpr View(const View<Mutable, kKind>& other) : data_(other.data_), form_(other.form_) {}

  constexpr T* data() const { return data_; }
  constexpr Index rows() const { return form_.transposed ? form_.cols : form_.rows; }
  constexpr Index cols() const { return form_.transposed ? form_.rows : form_.cols; }
  /// The step between stored columns, or between rows if it `is_row_major`.
  constexpr Index ld() const { return form_.ld; }
  constexpr bool is_row_major() const { return form_.transposed; }

  // The rest are for a Matrix. Like all views, they check nothing.

  /// Element (i, j) as it is stored: a conjugated view's is not conjugated.
  constexpr T& operator()(Index i, Index j) const requires(kKind == Kind::matrix) {
    return *at(i, j);
  }
  /// The `height` x `width` elements from (i, j), in the same layout.
  constexpr View block(Index i, Index j, Index height, Index width) const
      requires(kKind == Kind::matrix) {
    View part(at(i, j), form_);
    part.form_.rows = form_.transposed ? width : height;
    part.form_.cols = form_.transposed ? height : width;
    return part;
  }
  constexpr Vector<T> row(Index i) const requires(kKind == Kind::matrix) {
    return {at(i, 0), cols(), form_.transposed ? 1 : form_.ld, form_.conjugated};
  }
  constexpr Vector<T> col(Index j) const requires(kKind == Kind::matrix) {
    return {at(0, j), rows(), form_.transposed ? form_.ld : 1, form_.conjugated};
  }

 private:
  constexpr T* at(Index i, Index j) const {
    return data_ + (form_.transposed ? j + i * form_.ld : i + j * form_.ld);
  }

  template <class, Kind>
  friend class View;
  friend struct Access;

  T* data_;
  Form form_;
};

}  // namespace detail

/// T is const in a view that is only read.
template <class T>
using Matrix = detail::View<T, detail::Kind::matrix>;
template <class T>
using Banded = detail::View<T, detail::Kind::banded>;
template <class T>
using Packed = detail::View<T, detail::Kind::packed>;
/// Symmetric or Hermitian, in full, packed or band storage.
template <class T>
using Symmetric = detail::View<T, detail::Kind::symmetric>;
/// In full, packed or band storage.
template <class T>
using Triangular = detail::View<T, detail::Kind::triangular>;
/// For matmul and convert only.
template <class T>
using Tiled = detail::View<T, detail::Kind::tiled>;

template <class T>
class Vector {
 public:
  template <class Mutable>
  requires std::same_as<T, const Mutable>
  constexpr Vector(const Vector<Mutable>& other)
      : Vector(other.data_, other.size_, other.stride_, other.conjugated_) {}

  constexpr T* data() const { return data_; }
  constexpr Index size() const { return size_; }
  constexpr Index stride() const { return stride_; }
  /// Element i as it is stored.
  constexpr T& operator[](Index i) const {
    return data_[(stride_ < 0 ? i + 1 - size_ : i) * stride_];
  }
  /// The `count` elements from i.
  constexpr Vector block(Index i, Index count) const {
    const Index skipped = stride_ < 0 ? i + count - size_ : i;
    return {data_ + skipped * stride_, count, stride_, conjugated_};
  }

 private:
  template <class>
  friend class Vector;
  template <class, detail::Kind>
  friend class detail::View;
  friend struct detail::Access;

  constexpr Vector(T* data, Index size, Index stride, bool conjugated)
      : data_(data), size_(size), stride_(stride), conjugated_(conjugated) {}

  T* data_;
  Index size_;
  Index stride_;
  bool conjugated_;
};

namespace detail {

struct Access {
  template <class T, Kind kKind>
  static constexpr const Form& form(const View<T, kKind>& a) {
    return a.form_;
  }
  template <class T>
  static constexpr bool is_conjugated(const Vector<T>& x) {
    return x.conjugated_;
  }
  template <class T>
  static constexpr Vector<T> vector(T* data, Index size, Index stride, bool conjugated) {
    return {data, size, stride, conjugated};
  }
};

constexpr Uplo opposite(Uplo uplo) { return static_cast<Uplo>(static_cast<int>(uplo) ^ 1); }

template <Kind kKind>
concept HoldsTriangle = (kKind == Kind::matrix || kKind == Kind::packed ||
                         kKind == Kind::half_banded);

constexpr Form structured(Form form, Structure structure, Uplo uplo, Diag diag = Diag::stored) {
  form.structure = structure;
  form.uplo = form.transposed ? opposite(uplo) : uplo;
  form.diag = diag;
  (form.uplo == Uplo::upper ? form.below : form.above) = 0;
  return form;
}

}  // namespace detail

/// As in BLAS, `data` is the lowest address: with a negative stride, that is the last element.
template <class T>
constexpr Vector<T> vector(T* data, Index size, Index stride = 1) {
  return detail::Access::vector(data, size, stride, false);
}

/// Element (i, j) is data[i + j * ld].
template <class T>
constexpr Matrix<T> col_major(T* data, Index rows, Index cols, Index ld) {
  return {data, {.rows = rows, .cols = cols, .ld = ld}};
}
template <class T>
constexpr Matrix<T> col_major(T* data, Index rows, Index cols) {
  return col_major(data, rows, cols, rows);
}

/// Element (i, j) is data[i * ld + j].
template <class T>
constexpr Matrix<T> row_major(T* data, Index rows, Index cols, Index ld) {
  return {data, {.rows = cols, .cols = rows, .ld = ld, .transposed = true}};
}
template <class T>
constexpr Matrix<T> row_major(T* data, Index rows, Index cols) {
  return row_major(data, rows, cols, cols);
}

/// BLAS's general band storage: element (i, j) is data[above + i - j + j * ld].
template <class T>
constexpr Banded<T> banded(T* data, Index rows, Index cols, Index below, Index above, Index ld) {
  return {data, {rows, cols, ld, below, above, detail::Storage::band}};
}

/// BLAS's band storage for one triangle with `width` diagonals besides the main one.
/// Pass it to symmetric, hermitian or triangular.
template <class T>
constexpr auto banded(T* data, Index order, Index width, Index ld) {
  return detail::View<T, detail::Kind::half_banded>{
      data, {order, order, ld, width, width, detail::Storage::band}};
}

/// One triangle, column after column with no gaps. Pass it to symmetric, hermitian or triangular.
template <class T>
constexpr Packed<T> packed(T* data, Index order) {
  return {data, {.rows = order, .cols = order, .storage = detail::Storage::packed}};
}

/// Orders in which columns form panels that start `ld` elements apart. Element (i, j) is in panel
/// j / 32, at the place given here; col2's and col8's panels are two and eight columns wide.
enum class Tiles : std::uint8_t {
  col2,          ///< 2 i + j % 2.
  col32,         ///< 32 i + j % 32.
  col4_4r2_8c,   ///< 256 (i / 8) + 64 (i % 8 / 2) + 8 (j % 32 / 4) + 4 (i % 2) + j % 4.
  col32_2r_4r4,  ///< 1024 (i / 32) + 32 (8 (i % 8 / 2) + 2 (i % 32 / 8) + i % 2) + j % 32.
  col8,          ///< 8 i + j % 8.
};

template <class T>
constexpr Tiled<T> tiled(T* data, Index rows, Index cols, Index ld, Tiles order) {
  using enum detail::Storage;
  const auto storage = order == Tiles::col4_4r2_8c    ? col4_4r2_8c
                       : order == Tiles::col32_2r_4r4 ? col32_2r_4r4
                                                      : panels;
  const Index width = order == Tiles::col2   ? 2
                      : order == Tiles::col8 ? 8
                      : order < Tiles::col8  ? 32
                                             : 0;
  return {data, {.rows = rows, .cols = cols, .ld = ld, .below = width, .storage = storage}};
}

/// Only the triangle `uplo` of `a` is used or written.
template <class T, detail::Kind kKind>
requires detail::HoldsTriangle<kKind>
constexpr Symmetric<T> symmetric(const detail::View<T, kKind>& a, Uplo uplo) {
  return {a.data(), structured(detail::Access::form(a), detail::Structure::symmetric, uplo)};
}

/// The diagonal's imaginary parts are taken as zero. For real types this is `symmetric`.
template <class T, detail::Kind kKind>
requires detail::HoldsTriangle<kKind>
constexpr Symmetric<T> hermitian(const detail::View<T, kKind>& a, Uplo uplo) {
  return {a.data(), structured(detail::Access::form(a), detail::Structure::hermitian, uplo)};
}

/// A unit diagonal is ignored.
template <class T, detail::Kind kKind>
requires detail::HoldsTriangle<kKind>
constexpr Triangular<T> triangular(const detail::View<T, kKind>& a, Uplo uplo,
                                   Diag diag = Diag::stored) {
  return {a.data(), structured(detail::Access::form(a), detail::Structure::triangular, uplo, diag)};
}

template <class T, detail::Kind kKind>
constexpr detail::View<T, kKind> transposed(const detail::View<T, kKind>& a) {
  detail::Form form = detail::Access::form(a);
  form.transposed = !form.transposed;
  return {a.data(), form};
}

/// A conjugated view can only be read.
template <class T, detail::Kind kKind>
constexpr detail::View<const T, kKind> conjugated(const detail::View<T, kKind>& a) {
  detail::Form form = detail::Access::form(a);
  form.conjugated = detail::kComplex<std::remove_const_t<T>> && !form.conjugated;
  return {a.data(), form};
}
template <class T>
constexpr Vector<const T> conjugated(const Vector<T>& x) {
  const bool flag = detail::kComplex<std::remove_const_t<T>> && !detail::Access::is_conjugated(x);
  return detail::Access::vector<const T>(x.data(), x.size(), x.stride(), flag);
}

/// The conjugate transpose.
template <class T, detail::Kind kKind>
constexpr detail::View<const T, kKind> adjoint(const detail::View<T, kKind>& a) {
  return conjugated(transposed(a));
}

/// Matrices or vectors that differ only in their addresses. `batch` makes one.
template <class Member>
class Batch {
 public:
  using Element = std::remove_pointer_t<decltype(std::declval<Member>().data())>;

  template <class Mutable>
  requires std::convertible_to<Mutable, Member>
  constexpr Batch(const Batch<Mutable>& other)
      : Batch(other.first_, other.count_, other.stride_, other.pointers_, other.is_strided_) {}

  /// Every member's shape and layout. Its data() means nothing in a batch by pointers.
  constexpr const Member& first() const { return first_; }
  constexpr Index count() const { return count_; }
  constexpr bool is_strided() const { return is_strided_; }
  constexpr Index stride() const { return stride_; }
  constexpr Element* const* pointers() const { return pointers_; }

 private:
  template <class>
  friend class Batch;
  template <class Other>
  friend constexpr Batch<Other> batch(const Other&, Index, Index);
  template <class T, class Other>
  friend constexpr Batch<Other> batch(T* const*, Index, const Other&);

  constexpr Batch(const Member& first, Index count, Index stride, Element* const* pointers,
                  bool is_strided)
      : first_(first),
        count_(count),
        stride_(stride),
        pointers_(pointers),
        is_strided_(is_strided) {}

  Member first_;
  Index count_;
  Index stride_;
  Element* const* pointers_;
  bool is_strided_;
};

/// Each member starts `stride` elements after the one before. With 0, all are the same input.
template <class Member>
constexpr Batch<Member> batch(const Member& first, Index count, Index stride) {
  return {first, count, stride, nullptr, true};
}

/// Member i is laid out as `shape`, at pointers[i]. The array is in the device's memory.
template <class T, class Member>
constexpr Batch<Member> batch(T* const* pointers, Index count, const Member& shape) {
  return {shape, count, 0, pointers, false};
}

}  // namespace ridge
