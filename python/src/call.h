// What every function does around its one call of the library: it checks the arguments, promotes
// their types, copies what the library cannot address, and makes or fills the result.
#pragma once

#include <nanobind/stl/string_view.h>
#include <ridge/context.h>

#include <optional>
#include <utility>

#include "array.h"
#include "gil.h"

namespace ridge::python {

struct Number {
  template <class T>
  Factor<T> as() const {
    if constexpr (detail::kComplex<T>) {
      return value;
    } else {
      return value.real();
    }
  }

  std::complex<double> value;
  bool is_complex = false;
};

enum class Layout : std::uint8_t { any, contiguous, by_columns };

struct Operand : Array {
  const char* name;
  Layout layout;
  bool is_bias;     ///< Its precision does not count towards the result's, and it cannot be FP8.
  bool may_be_out;  ///< Whether `out` may be the very same elements.
};

/// How an operation departs from the usual.
struct Plan {
  enum class Yield : std::uint8_t { elements, real, index };
  enum class Narrow : std::uint8_t { none, bfloat16, all };

  /// What the result holds before the library updates it.
  const Operand* start = nullptr;
  /// The result is stored by columns if this is.
  const Operand* like = nullptr;
  Layout layout = Layout::any;
  Yield yield = Yield::elements;
  /// The narrow types that the library takes as they are.
  Narrow narrow = Narrow::none;
  /// The result has the type of `start`, even if that is FP8.
  bool keeps_type = false;
  /// The work needs Array::elements of the result.
  bool is_dense = false;
  bool writes_one_triangle = false;
  /// The work is one pass over the result.
  bool is_one_pass = false;
  bool saturates = false;
  nb::handle out_dtype = nb::none();
};

class Call {
 public:
  explicit Call(const char* name) : name_(name) {}

  /// With `axes` axes, unless that is negative.
  Operand& input(const char* name, nb::handle source, int axes = -1);
  /// A vector that is overwritten.
  Operand& overwritten(const char* name, nb::handle source);
  /// An input that the result starts from, and that may therefore be `out`.
  Operand& start(const char* name, nb::handle source, int axes = -1);
  /// The same, or null for None. `factor` receives beta: by default 1, and 0 for None.
  Operand* addend(const char* name, nb::handle source, nb::handle beta, Number& factor);
  Number number(const char* name, nb::handle source);
  double real_number(const char* name, nb::handle source);
  /// The index of `word` among `choices`, whatever its case and the spaces around it.
  int choice(const char* name, std::string_view word,
             std::initializer_list<std::string_view> choices) const;

  void expect(const Operand* operand, const Shape& shape) const;
  /// For an argument that is neither an operand nor one number.
  void expect_plain(const char* name, nb::handle source) const;
  void expect_real(const char* name, const Number& number) const;
  [[noreturn]] void fail(const char* name, const std::string& complaint,
                         PyObject* type = PyExc_ValueError) const;

  /// The type that arithmetic will be done in, given all inputs and numbers.
  Dtype arithmetic() const;
  /// Ends the checks, makes the inputs fit the library, and returns the array for it to write.
  const Array& prepare(nb::handle out, const Shape& shape, const Plan& plan = {});
  /// The same if all operands are overwritten, and there is no result.
  void prepare_in_place();

  /// Calls work(context), without the GIL unless that is too short to matter, and gives the result.
  template <class Work>
  nb::object run(const Work& work) {
    {
      std::optional<WithoutGil> released;
      if (is_long_) released.emplace();
      work(std::as_const(context_));
      if (narrowing_) round_scratch(*narrowing_);
    }
    return finish();
  }

  /// The same for work(context, T{}), where T is the type of the arithmetic.
  template <class Work>
  nb::object run_typed(const Work& work) {
    return run([&](const Context& context) {
      if (arithmetic_ == Dtype::float32) return work(context, float{});
      if (arithmetic_ == Dtype::float64) return work(context, double{});
      if (arithmetic_ == Dtype::complex64) return work(context, std::complex<float>{});
      work(context, std::complex<double>{});
    });
  }

 private:
  Dtype promoted() const;
  void borrow(Operand& operand, const char* name, nb::handle source, bool is_output);
  void admit(const Operand& operand);
  void check_output(const Operand& output, Dtype holds) const;
  Index count_of(const Shape& result) const;
  void open_context(Index elements);
  void allocate_temporary(Array& array, const Shape& shape, Dtype dtype, bool by_columns) const;
  void round_scratch(Overflow overflow) const;
  nb::object finish();

  const char* name_;
  std::array<Operand, 4> inputs_;
  int input_count_ = 0;
  Operand result_;
  Array scratch_;                      // Stands in for a result that the library cannot write.
  std::optional<Overflow> narrowing_;  // Set if the scratch is to be rounded before it is cast.
  nb::handle out_;
  const Operand* first_ = nullptr;
  const Operand* foreign_ = nullptr;  // The first that is not NumPy's.
  Context context_;
  Dtype arithmetic_ = Dtype::float32;
  bool has_complex_number_ = false;
  bool is_long_ = false;
  bool is_capturing_ = false;
  bool clamps_ = false;  // The library saturates only narrow types.
};

void define_blas(nb::module_& module);
void define_encoded(nb::module_& module);
void define_linalg(nb::module_& module);
void define_mixed(nb::module_& module);

}  // namespace ridge::python
