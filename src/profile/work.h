// Turns the views of one call into its BLAS name, its flags, its sizes and the work that it does.
// The counts are those of `ridgeblas bench`, except that an output always counts as read.
#pragma once

#include <ridge/ridge.h>

#include <string_view>

#include "recorder.h"

namespace ridge::profile {

using detail::Access;
using detail::Form;
using detail::Storage;
using detail::Structure;

/// An operand whose type is data. A vector is one column.
struct Operand : Form {
  template <class T, detail::Kind kKind>
  Operand(const detail::View<T, kKind>& a) : Form(Access::form(a)) {}
  template <class T>
  Operand(const Vector<T>& x)
      : Form{.rows = x.size(), .cols = 1, .conjugated = Access::is_conjugated(x)} {}
  Operand(const Form& form) : Form(form) {}

  double elements() const {
    const auto triangle = [](Index side) {
      return side > 0 ? static_cast<double>(side) * static_cast<double>(side + 1) / 2 : 0;
    };
    const auto beyond = [&](Index side, Index width) {
      return triangle(side) - triangle(side - width);
    };
    const double all = static_cast<double>(rows) * static_cast<double>(cols);
    if (storage == Storage::band) {
      return all - beyond(rows - below - 1, cols) - beyond(cols - above - 1, rows);
    }
    return structure == Structure::general ? all : triangle(rows);
  }
  /// Those that take part in a product: a symmetric matrix's count twice, but for the diagonal.
  double terms() const {
    const bool is_mirrored = structure == Structure::symmetric || structure == Structure::hermitian;
    return is_mirrored ? 2 * elements() - static_cast<double>(rows) : elements();
  }
  Index width() const { return transposed ? rows : cols; }
  char uplo_flag() const { return uplo == Uplo::upper ? 'U' : 'L'; }
  char diag_flag() const { return diag == Diag::unit ? 'U' : 'N'; }
  /// With `flip`, in the transposed equation, which is what a row-major output stores.
  char op_flag(bool flip = false) const {
    return transposed == flip ? 'N' : conjugated ? 'C' : 'T';
  }
};

class Description : public Work {
 public:
  explicit Description(char type) : type_(type) { is_double = type == 'd' || type == 'z'; }

  /// In `pattern`, ? is the type's letter, and % is the real type's followed by any complex one's.
  Description& named(std::string_view pattern) {
    for (const char c : pattern) {
      if (c == '%') put(is_double ? 'd' : 's');
      if (c != '%' || is_complex()) put(c == '?' || c == '%' ? type_ : c);
    }
    return *this;
  }
  /// The type's letter, two for the kind of matrix, and then `rest`.
  Description& named(const Operand& a, std::string_view rest) {
    const bool hermitian = a.structure == Structure::hermitian && is_complex();
    const std::string_view kind = a.structure == Structure::general      ? "ge"
                                  : a.structure == Structure::triangular ? "tr"
                                  : hermitian                            ? "he"
                                                                         : "sy";
    put(type_), put(kind[0]);
    put(a.storage == Storage::band ? 'b' : a.storage == Storage::packed ? 'p' : kind[1]);
    return named(rest);
  }
  Description& flags(std::initializer_list<char> letters) {
    put(' ');
    for (const char letter : letters) put(letter);
    return *this;
  }
  Description& sized(std::initializer_list<Index> all) {
    for (const Index size : all) sizes[size_count++] = size;
    return *this;
  }
  Description& computes(double terms, int real_flops = 2, int complex_flops = 8) {
    flops += terms * (is_complex() ? complex_flops : real_flops);
    return *this;
  }
  Description& reads(std::initializer_list<Operand> inputs, double times = 1) {
    for (const Operand& input : inputs) bytes_read += times * input.elements() * element_bytes();
    return *this;
  }
  Description& updates(const Operand& output, double times = 1) {
    bytes_updated += times * output.elements() * element_bytes();
    return *this;
  }

  bool is_complex() const { return type_ == 'c' || type_ == 'z'; }

 private:
  int element_bytes() const { return (is_double ? 8 : 4) * (is_complex() ? 2 : 1); }
  void put(char c) { name[length_++] = c; }

  char type_;
  int length_ = 0;
};

/// Of `read` vectors like x, and `updated` more.
Work level1(char type, std::string_view name, const Operand& x, int read, int updated,
            int real_flops, int complex_flops);
Work vector_product(char type, const Operand& a, std::string_view name);
Work rank_update(char type, const Operand& x, const Operand& y, const Operand& a, int terms);
Work product(char type, const Operand& a, const Operand& b, const Operand& c);
Work symmetric_product(char type, Side side, const Operand& a, const Operand& c);
Work rank_k_update(char type, const Operand& a, const Operand& c, int terms);
Work triangular_product(char type, std::string_view name, Side side, const Operand& a,
                        const Operand& b);
Work sum(char type, const Operand& d, bool has_addend);
/// Adds `count` products to a batch, which has the sizes of its first.
void add_to_batch(Description& batch, const Operand& a, const Operand& b, const Operand& c,
                  Index count);
Work mixed_product(const detail::Erased& a, const detail::Erased& b, const detail::Erased& d);

}  // namespace ridge::profile
