// The C++ API's argument checks. Each throws Error, naming the operation and the argument.
#pragma once

#include <ridge/elementwise.h>

#include <initializer_list>

#include "ops/meaning.h"

namespace ridge::ops {

using detail::Form;

RIDGE_INLINE const Backend& backend_of(const Context& ctx) {
  const Backend* const own = detail::ContextAccess::backend(ctx);
  return own != nullptr ? *own : default_backend();
}

/// For a factor in memory that the host can read.
template <class T>
T value_at(const Factor<T>& factor) {
  if (kComplex<T> && factor.is_real()) return *static_cast<const Real<T>*>(factor.address());
  return *static_cast<const T*>(factor.address());
}

/// A matrix or vector argument, with its type erased.
struct Argument {
  template <class T, detail::Kind kKind>
  Argument(const char* name, const detail::View<T, kKind>& a)
      : name(name), data(a.data()), element_bytes(sizeof(T)), form(Access::form(a)) {}
  /// A vector is one row, whose leading dimension is the stride.
  template <class T>
  Argument(const char* name, const Vector<T>& x)
      : name(name),
        data(x.data()),
        element_bytes(sizeof(T)),
        form{.rows = 1, .cols = x.size(), .ld = x.stride()},
        is_vector(true) {}
  template <class Void>
  Argument(const char* name, const detail::Encoded<Void>& a, Index wide_bytes)
      : name(name),
        data(a.data),
        element_bytes(a.encoding == detail::Encoding::wide ? wide_bytes : 2),
        form(a.form) {}

  Index rows() const { return form.transposed ? form.cols : form.rows; }
  Index cols() const { return form.transposed ? form.rows : form.cols; }

  const char* name;
  const void* data;
  Index element_bytes;
  Form form;
  bool is_vector = false;
};

/// What an operation allows beyond the usual, or does not.
struct Rules {
  bool zero_strides = false;
  bool in_place = false;  ///< The output may be the very same elements as an input.
  bool full_storage_only = false;
};

class Check {
 public:
  /// Checks each argument by itself: sizes, steps and options.
  Check(const char* operation, std::initializer_list<Argument> arguments, Rules rules = {});

  void that(bool holds, const char* message) const;
  void size(const Argument& x, Index expected) const;
  void shape(const Argument& a, Index rows, Index cols) const;
  /// An option whose enumerators are 0 and 1.
  template <class Option>
  void option(const char* name, Option value) const {
    option(name, static_cast<int>(value));
  }
  void option(const char* name, int value) const;

  /// That memory exists for the output, and for the inputs if they will be read, and that writing
  /// the one does not change the others.
  void memory(const Argument& output, std::initializer_list<Argument> inputs = {},
              bool inputs_are_read = true) const;

  void pointer(const char* name, const void* address) const {
    if (address == nullptr) fail(name, "is a null pointer");
  }

  /// A factor in a GPU's memory is out of reach, and counts as one.
  template <class T>
  T value(const Context& ctx, const char* name, const Factor<T>& factor,
          bool must_be_real = false) const {
    if (factor.is_on_device()) pointer(name, factor.address());
    const T value = !factor.is_on_device()           ? factor.value()
                    : backend_of(ctx).has_own_memory ? T{1}
                                                     : value_at(factor);
    if (must_be_real && std::imag(value) != 0) fail(name, "must be real for a Hermitian matrix");
    return value;
  }

 private:
  [[noreturn]] void fail(const char* name, const std::string& complaint) const;
  void alone(const Argument& a) const;

  const char* operation_;
  Rules rules_;
};

}  // namespace ridge::ops

namespace ridge::detail {
/// For a front that makes its own checks: Check::memory alone.
RIDGE_API void require_apart(const ops::Argument& output,
                             std::initializer_list<ops::Argument> inputs);
}  // namespace ridge::detail
