#include "call.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "contexts.h"

namespace ridge::python {
namespace {

// Below this many elements a call takes about a microsecond, and a thread that gave up the GIL
// might wait 5 ms to get it back.
constexpr Index kLongCall = 4096;
// So that the bytes of the widest type can be counted.
constexpr Index kMostElements = std::numeric_limits<Index>::max() / sizeof(std::complex<double>);

bool fits(const Array& array, Layout layout) {
  if (!array.is_native) return false;
  if (array.count == 0 || array.shape.axes == 0) return true;
  if (array.shape.axes == 1) {
    return array.count == 1 ||
           (layout == Layout::contiguous ? array.strides[0] == 1 : array.strides[0] != 0);
  }
  return layout == Layout::by_columns ? array.steps().is_by_columns()
                                      : array.steps().is_addressable();
}

bool is_stored_by_columns(const Array& array) {
  return array.shape.axes == 2 && array.strides[0] == 1 && array.strides[1] > 1;
}

Dtype real_part_of(Dtype dtype) {
  return dtype == Dtype::complex64    ? Dtype::float32
         : dtype == Dtype::complex128 ? Dtype::float64
                                      : dtype;
}

// An inexact result gets an odd last bit. It is then never a tie in a narrower type, so rounding it
// again is as good as rounding once.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const bool went_up = std::abs(nearest) > std::abs(value);
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - went_up) | 1);
}

std::string place_of(const Array& array) {
  return array.device == kCpu ? "the CPU" : "GPU " + std::to_string(array.device);
}

}  // namespace

void Call::fail(const char* name, const std::string& complaint, PyObject* type) const {
  PyErr_Format(type, "%s: %s %s", name_, name, complaint.c_str());
  throw nb::python_error();
}

void Call::borrow(Operand& operand, const char* name, nb::handle source, bool is_output) {
  try {
    operand.borrow(source, is_output);
  } catch (const Complaint& complaint) {
    fail(name, complaint.text, complaint.type);
  }
  operand.name = name;
  operand.layout = Layout::any;
  operand.is_bias = false;
  operand.may_be_out = false;
  admit(operand);
}

void Call::admit(const Operand& operand) {
  if (first_ == nullptr) first_ = &operand;
  if (operand.device != first_->device) {
    fail(operand.name, "is on " + place_of(operand) + ", but " + first_->name + " is on " +
                           place_of(*first_) + "; expected one device");
  }
  if (operand.is_numpy()) return;
  if (foreign_ == nullptr) foreign_ = &operand;
  // Each framework has its own current stream.
  if (operand.device != kCpu && operand.stream() != foreign_->stream()) {
    fail(operand.name, std::string("is used on another stream than ") + foreign_->name);
  }
}

Operand& Call::input(const char* name, nb::handle source, int axes) {
  Operand& operand = inputs_.at(input_count_++);
  borrow(operand, name, source, false);
  if (axes >= 0 && operand.shape.axes != axes) {
    fail(name, "has shape " + operand.shape.text() + "; expected " +
                   (axes == 1 ? "a vector" : "a matrix"));
  }
  return operand;
}

Operand& Call::overwritten(const char* name, nb::handle source) {
  Operand& operand = inputs_.at(input_count_++);
  borrow(operand, name, source, true);
  if (operand.shape.axes != 1) {
    fail(name, "has shape " + operand.shape.text() + "; expected a vector");
  }
  expect(&operand, first_->shape);
  return operand;
}

Operand& Call::start(const char* name, nb::handle source, int axes) {
  Operand& operand = input(name, source, axes);
  operand.may_be_out = true;
  return operand;
}

Operand* Call::addend(const char* name, nb::handle source, nb::handle beta, Number& factor) {
  factor = beta.is_none() ? Number{source.is_none() ? 0.0 : 1.0} : number("beta", beta);
  if (!source.is_none()) return &start(name, source);
  if (factor.value != 0.0) {
    fail("beta", std::string("multiplies ") + name + ", which is missing; to update an array in " +
                     "place, pass it as both " + name + " and out");
  }
  return nullptr;
}

Number Call::number(const char* name, nb::handle source) {
  if (is_plain_float(source)) return {PyFloat_AS_DOUBLE(source.ptr())};
  if (PyLong_CheckExact(source.ptr())) {
    const double value = PyLong_AsDouble(source.ptr());
    if (PyErr_Occurred() == nullptr) return {value};
  } else {
    bool is_complex = false;
    try {
      is_complex = is_complex_number(source);
    } catch (const Complaint& complaint) {
      fail(name, complaint.text, complaint.type);
    }
    const Py_complex value = PyComplex_AsCComplex(source.ptr());
    is_complex |= value.imag != 0;
    has_complex_number_ |= is_complex;
    if (PyErr_Occurred() == nullptr) return {{value.real, value.imag}, is_complex};
  }
  const nb::python_error error;
  fail(name, std::string("must be one number: ") + nb::str(error.value()).c_str(), PyExc_TypeError);
}

double Call::real_number(const char* name, nb::handle source) {
  const Number found = number(name, source);
  if (found.is_complex) fail(name, "must be real", PyExc_TypeError);
  return found.value.real();
}

int Call::choice(const char* name, std::string_view word,
                 std::initializer_list<std::string_view> choices) const {
  if (word == *choices.begin()) return 0;
  constexpr std::string_view kSpace = " \t\r\n";
  word = word.substr(0, word.find_last_not_of(kSpace) + 1);
  if (!word.empty()) word.remove_prefix(word.find_first_not_of(kSpace));
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  int index = 0;
  for (const std::string_view choice : choices) {
    if (std::ranges::equal(word, choice, {}, lower, lower)) return index;
    ++index;
  }
  std::string all;
  for (const std::string_view choice : choices) (all += all.empty() ? "'" : "', '") += choice;
  fail(name, "is '" + std::string(word) + "'; expected one of " + all + "'");
}

void Call::expect(const Operand* operand, const Shape& shape) const {
  if (operand == nullptr || operand->shape == shape) return;
  fail(operand->name, "has shape " + operand->shape.text() + "; expected " + shape.text());
}

void Call::expect_plain(const char* name, nb::handle source) const {
  try {
    python::expect_plain(source);
  } catch (const Complaint& complaint) {
    fail(name, complaint.text, complaint.type);
  }
}

void Call::expect_real(const char* name, const Number& number) const {
  if (number.value.imag() != 0) fail(name, "must be real");
}

// NumPy's rules, with float64 for integers alone, and float32 where no narrower type holds all.
Dtype Call::promoted() const {
  const Dtype first = inputs_[0].dtype;
  bool is_plain = first >= Dtype::bfloat16 && !has_complex_number_;
  for (int i = 1; i < input_count_; ++i) is_plain &= inputs_[i].dtype == first;
  if (is_plain) [[likely]] {
    return first;
  }

  std::optional<Dtype> floating;
  Dtype integer = Dtype::int8;
  bool complex = has_complex_number_;
  for (int i = 0; i < input_count_; ++i) {
    const Dtype dtype = real_part_of(inputs_[i].dtype);
    complex |= is_complex(inputs_[i].dtype);
    if (inputs_[i].is_bias) continue;
    if (is_integer(dtype)) {
      integer = std::max(integer, dtype);
    } else if (floating.value_or(dtype) == dtype) {
      floating = dtype;
    } else {
      const Dtype wider = std::max(floating.value_or(dtype), dtype);
      const bool holds_both =
          std::min(floating.value_or(dtype), dtype) <= Dtype::e5m2 && wider >= Dtype::bfloat16;
      floating = holds_both ? wider : std::max(wider, Dtype::float32);
    }
  }
  Dtype real = integer == Dtype::int64 ? Dtype::float64 : floating.value_or(Dtype::float64);
  if (integer == Dtype::int16 || real <= Dtype::e5m2) real = std::max(real, Dtype::float32);
  return !complex ? real : real == Dtype::float64 ? Dtype::complex128 : Dtype::complex64;
}

Dtype Call::arithmetic() const { return std::max(promoted(), Dtype::float32); }

void Call::check_output(const Operand& output, Dtype holds) const {
  if (!output.is_writable) fail(output.name, "is read-only");
  if (output.repeats_elements()) fail(output.name, "overlaps itself: a stride is 0 or too short");
  if (is_integer(output.dtype) || (is_complex(holds) && !is_complex(output.dtype))) {
    fail(output.name,
         "has dtype " + output.dtype_text() + ", which cannot hold a result of " + name_of(holds),
         PyExc_TypeError);
  }
  for (int i = 0; i < input_count_; ++i) {
    const Operand& input = inputs_[i];
    if (&input == &output || (input.may_be_out && output.coincides(input))) continue;
    if (output.overlaps(input)) {
      fail(output.name, std::string("overlaps ") + input.name + "; expected separate memory" +
                            (input.may_be_out ? " or the very same elements" : ""));
    }
  }
}

// Empty or broadcast operands take no memory, so they can ask for a result of any size.
Index Call::count_of(const Shape& result) const {
  Index elements = 1;
  bool is_empty = false;
  for (int axis = 0; axis < result.axes; ++axis) is_empty |= result[axis] == 0;
  if (is_empty) return 0;
  for (int axis = 0; axis < result.axes; ++axis) {
    if (__builtin_mul_overflow(elements, result[axis], &elements) || elements > kMostElements) {
      fail("the result", "would have shape " + result.text() + ", which is too large");
    }
  }
  return elements;
}

void Call::open_context(Index elements) {
  for (int i = 0; i < input_count_; ++i) elements += std::min(inputs_[i].count, kLongCall);
  const bool on_gpu = first_->device != kCpu;
  is_long_ = on_gpu || elements >= kLongCall;
  if (!on_gpu) return;
  is_capturing_ = first_->is_capturing();
  context_ = context_for(first_->device, first_->stream(), is_capturing_);
}

// On the CPU, it is NumPy's whatever the operands are.
void Call::allocate_temporary(Array& array, const Shape& shape, Dtype dtype,
                              bool by_columns) const {
  array.allocate(first_->device == kCpu ? nullptr : &result_, shape, dtype, by_columns);
  if (is_capturing_) array.keep_for_graph();
}

const Array& Call::prepare(nb::handle out, const Shape& shape, const Plan& plan) {
  Dtype dtype = promoted();
  arithmetic_ = std::max(dtype, Dtype::float32);
  Dtype written = arithmetic_;
  if (plan.yield == Plan::Yield::real) dtype = real_part_of(dtype), written = real_part_of(written);
  if (plan.yield == Plan::Yield::index) dtype = written = Dtype::int64;
  if (plan.keeps_type && is_narrow(plan.start->dtype)) dtype = plan.start->dtype;
  if (!plan.out_dtype.is_none()) {
    try {
      dtype = dtype_from(plan.out_dtype);
    } catch (const Complaint& complaint) {
      fail("out_dtype", complaint.text, complaint.type);
    }
    if (is_complex(written) && !is_complex(dtype)) {
      fail("out_dtype", "is real, but the result is complex", PyExc_TypeError);
    }
  }
  if (!out.is_none()) {
    out_ = out;
    borrow(result_, "out", out, true);
    expect(&result_, shape);
    check_output(result_, written);
    if (!plan.out_dtype.is_none() && result_.dtype != dtype) {
      fail("out",
           std::string("has dtype ") + name_of(result_.dtype) + ", but out_dtype is " +
               name_of(dtype),
           PyExc_TypeError);
    }
  }
  open_context(count_of(shape));
  // For BLAS, all that the library would check has been checked.
  if (!is_long_ && plan.narrow == Plan::Narrow::none) context_ = detail::ContextAccess::unchecked();

  const Operand* like = plan.start != nullptr ? plan.start : plan.like;
  const bool by_columns = shape.axes == 2 && like != nullptr && is_stored_by_columns(*like);
  if (out.is_none()) result_.allocate(foreign_, shape, dtype, by_columns);

  const auto taken_as = [&](Dtype own, Dtype wide) {
    const bool is_kept = plan.narrow == Plan::Narrow::all
                             ? is_narrow(own)
                             : plan.narrow == Plan::Narrow::bfloat16 && own == Dtype::bfloat16;
    return is_kept && wide == Dtype::float32 ? own : wide;
  };
  for (int i = 0; i < input_count_; ++i) {
    Operand& input = inputs_[i];
    const bool is_too_narrow = input.is_bias && input.dtype < Dtype::bfloat16;
    const Dtype wanted = is_too_narrow ? arithmetic_ : taken_as(input.dtype, arithmetic_);
    if (&input == plan.start || (input.dtype == wanted && fits(input, input.layout))) continue;
    Array copy;
    allocate_temporary(copy, input.shape, wanted,
                       input.layout == Layout::by_columns || is_stored_by_columns(input));
    copy.assign(input);
    static_cast<Array&>(input) = std::move(copy);
  }

  written = taken_as(result_.dtype, written);
  if (result_.dtype != written && real_part_of(result_.dtype) < real_part_of(written)) {
    if (result_.device != kCpu && plan.saturates) {
      fail("saturate",
           std::string("cannot be had on a GPU from ") + name_of(written) + " to " +
               name_of(result_.dtype),
           PyExc_TypeError);
    }
    if (result_.device == kCpu && is_narrow(result_.dtype) &&
        (plan.saturates || written == Dtype::float64)) {
      narrowing_ = plan.saturates ? Overflow::saturate : Overflow::infinity;
    }
  }
  clamps_ = plan.saturates && !is_narrow(result_.dtype);
  const bool is_direct = result_.dtype == written && fits(result_, plan.layout) &&
                         (!plan.is_dense || result_.is_dense());
  if (!is_direct) allocate_temporary(scratch_, shape, written, by_columns);
  Array& target = is_direct ? result_ : scratch_;
  if (plan.start != nullptr) {
    if (target.coincides(*plan.start)) return target;
    target.assign(*plan.start);
    // The copy is in this core's cache, and fetching it would cost another core more than the pass.
    if (plan.is_one_pass && is_long_ && target.device == kCpu &&
        target.count * target.element_bytes <= kCachedBytes) {
      static const Context alone = Context::cpu(1);
      context_ = alone;
    }
  } else if (plan.writes_one_triangle) {
    if (out.is_none()) target.assign_zero();
    if (!out.is_none() && !is_direct) target.assign(result_);
  }
  return target;
}

void Call::prepare_in_place() {
  arithmetic_ = arithmetic();
  for (int i = 0; i < input_count_; ++i) {
    Operand& operand = inputs_[i];
    if (operand.dtype != arithmetic_ || !operand.is_native) {
      fail(operand.name,
           std::string("is overwritten, so it must be an aligned array of ") + name_of(arithmetic_),
           PyExc_TypeError);
    }
    check_output(operand, arithmetic_);
  }
  open_context(0);
  out_ = Py_None;
}

// This makes NumPy's cast exact. It cannot saturate, and ml_dtypes rounds a float64 twice.
void Call::round_scratch(Overflow overflow) const {
  const auto round_to = [&]<class Narrow>(Narrow) {
    const auto round_each = [&](auto values) {
      for (auto& value : values) value = static_cast<float>(Narrow(round_to_odd(value), overflow));
    };
    if (scratch_.dtype == Dtype::float32) return round_each(scratch_.elements<float>());
    round_each(scratch_.elements<double>());
  };
  if (result_.dtype == Dtype::e4m3) return round_to(Float8E4M3{});
  if (result_.dtype == Dtype::e5m2) return round_to(Float8E5M2{});
  result_.dtype == Dtype::bfloat16 ? round_to(BFloat16{}) : round_to(Float16{});
}

nb::object Call::finish() {
  const bool has_scratch = scratch_.object.is_valid();
  // In the wider of the two, which holds the limit, and before a cast could warn of overflow.
  const bool clamps_scratch =
      clamps_ && has_scratch && real_part_of(scratch_.dtype) >= real_part_of(result_.dtype);
  if (clamps_scratch) scratch_.clamp(result_.dtype);
  if (has_scratch) result_.assign(scratch_);
  if (clamps_ && !clamps_scratch) result_.clamp(result_.dtype);
  return out_.is_valid() ? nb::borrow(out_) : result_.release();
}

}  // namespace ridge::python
