#include "ops/check.h"

#include <string>

namespace ridge::ops {
namespace {

using detail::Storage;
using std::to_string;

// No address space is this large, and offsets below it cannot overflow.
constexpr Index kMostBytes = Index{1} << 56;

std::string shape_text(Index rows, Index cols) { return to_string(rows) + " x " + to_string(cols); }

bool is_empty(const Argument& a) { return a.form.rows == 0 || a.form.cols == 0; }

// `count` runs of `length` bytes, `pitch` apart. It may hold more than the argument's elements.
struct Footprint {
  Index start;
  Index length;
  Index pitch;
  Index count;

  Index end() const { return start + (count - 1) * pitch + length; }
};

Footprint footprint(const Argument& a) {
  const Form& form = a.form;
  const auto start = static_cast<Index>(reinterpret_cast<std::uintptr_t>(a.data));
  if (form.storage == Storage::packed) {
    return {start, form.rows * (form.rows + 1) / 2 * a.element_bytes, 0, 1};
  }
  const Index length = form.storage == Storage::band ? form.below + form.above + 1 : form.rows;
  return {start, length * a.element_bytes, std::abs(form.ld) * a.element_bytes, form.cols};
}

// Whether they certainly share memory. Operands that interleave, such as two blocks of one matrix
// or its row and its column, are legitimate, so the doubtful cases pass.
bool overlap(const Argument& one, const Argument& other) {
  Footprint a = footprint(one);
  Footprint b = footprint(other);
  if (a.start > b.start) std::swap(a, b);
  if (b.start >= a.end()) return false;
  // A triangle or band leaves gaps that another operand may lie in.
  const auto has_gaps = [](const Form& form) {
    return form.storage == Storage::band ||
           (form.storage == Storage::full && form.structure != detail::Structure::general);
  };
  if (has_gaps(one.form) || has_gaps(other.form)) {
    const auto starts_at_data = [](const Form& form) {
      return form.diag == Diag::stored && (form.storage != Storage::band || form.above == 0);
    };
    return a.start == b.start && starts_at_data(one.form) && starts_at_data(other.form);
  }
  if (a.count == 1 || a.pitch <= a.length) return true;
  // Does b's first run meet the run of a's that starts before it, or the next one?
  const Index offset = (b.start - a.start) % a.pitch;
  return offset < a.length || offset + b.length > a.pitch;
}

bool coincide(const Argument& a, const Argument& b) {
  const bool is_line = a.form.rows == 1 || a.form.cols == 1;
  const auto step = [](const Form& form) { return form.cols == 1 ? 1 : form.ld; };
  return a.data == b.data && a.element_bytes == b.element_bytes &&
         a.form.storage == b.form.storage && step(a.form) == step(b.form) &&
         (is_line || a.form.transposed == b.form.transposed);
}

}  // namespace

Check::Check(const char* operation, std::initializer_list<Argument> arguments, Rules rules)
    : operation_(operation), rules_(rules) {
  for (const Argument& argument : arguments) alone(argument);
}

void Check::fail(const char* name, const std::string& complaint) const {
  throw Error(std::string(operation_) + ": " + name + " " + complaint);
}

void Check::alone(const Argument& a) const {
  const Form& form = a.form;
  const auto fail_with = [&](const char* what, const std::string& found,
                             const std::string& wanted) {
    fail(a.name, std::string("has ") + what + " " + found + "; expected " + wanted);
  };
  if (a.is_vector) {
    if (form.cols < 0) fail_with("size", to_string(form.cols), "0 or more");
    if (form.ld == 0 && !rules_.zero_strides) fail_with("stride", "0", "any other");
  } else {
    if (form.rows < 0 || form.cols < 0) {
      fail_with("shape", shape_text(a.rows(), a.cols()), "no negative size");
    }
    if (form.structure != detail::Structure::general && form.rows != form.cols) {
      fail_with("shape", shape_text(a.rows(), a.cols()), "a square");
    }
    if (form.uplo > Uplo::lower) fail_with("uplo", "out of range", "upper or lower");
    if (form.diag > Diag::unit) fail_with("diag", "out of range", "stored or unit");
    if (rules_.full_storage_only && form.storage != Storage::full) {
      fail_with("packed or band", "storage", "full storage");
    }
    for (const Index width : {form.below, form.above}) {
      if (width < 0 || width > kMostBytes) fail_with("band width", to_string(width), "0 to 2^56");
    }
    const Index least = form.storage == Storage::band ? form.below + form.above + 1 : form.rows;
    if (form.storage != Storage::packed && form.ld < least) {
      fail_with("leading dimension", to_string(form.ld), "at least " + to_string(least));
    }
  }
  const auto pitch = static_cast<double>(form.storage == Storage::packed ? form.rows : form.ld);
  const double span = std::max(std::abs(pitch), 1.0) * static_cast<double>(form.cols);
  if (std::max(span, static_cast<double>(form.rows)) * static_cast<double>(a.element_bytes) >
      kMostBytes) {
    fail(a.name, "spans more than 2^56 bytes");
  }
}

void Check::that(bool holds, const char* message) const {
  if (!holds) throw Error(std::string(operation_) + ": " + message);
}

void Check::size(const Argument& x, Index expected) const {
  if (x.cols() == expected) return;
  fail(x.name, "has size " + to_string(x.cols()) + "; expected " + to_string(expected));
}

void Check::shape(const Argument& a, Index rows, Index cols) const {
  if (a.rows() == rows && a.cols() == cols) return;
  fail(a.name,
       "has shape " + shape_text(a.rows(), a.cols()) + "; expected " + shape_text(rows, cols));
}

void Check::option(const char* name, int value) const {
  if (value > 1) fail(name, "is " + to_string(value) + "; expected one of its enumerators");
}

void Check::memory(const Argument& output, std::initializer_list<Argument> inputs,
                   bool inputs_are_read) const {
  if (is_empty(output)) return;
  if (output.data == nullptr) fail(output.name, "is a null pointer");
  for (const Argument& input : inputs) {
    if (!inputs_are_read || is_empty(input)) continue;
    if (input.data == nullptr) fail(input.name, "is a null pointer");
    if (overlap(output, input) && !(rules_.in_place && coincide(output, input))) {
      fail(output.name, std::string("overlaps ") + input.name + "; expected separate memory" +
                            (rules_.in_place ? " or the very same elements" : ""));
    }
  }
}

}  // namespace ridge::ops

void ridge::detail::require_apart(const ops::Argument& output,
                                  std::initializer_list<ops::Argument> inputs) {
  ops::Check("operands", {}).memory(output, inputs);
}
