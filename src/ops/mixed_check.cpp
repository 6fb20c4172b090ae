#include "ops/mixed_check.h"

#include "job/records.h"

namespace ridge::ops {
namespace {

using cpu::ceil_div;
using cpu::round_up;
using detail::Erased;
using detail::Storage;
using mixed::bits_in;
using std::to_string;

constexpr std::array kTypeNames = {"float",    "BFloat16",   "Float16", "Float8E4M3", "Float8E5M2",
                                   "Float4x2", "Float8E8M0", "Bitx8",   "int8_t",     "int32_t",
                                   "uint8_t",  "Int4x2",     "UInt4x2"};
constexpr auto kSmallIntegers =
    any_of(Encoding::int8, Encoding::uint8, Encoding::int4, Encoding::uint4);

// On either side of the member that is nearest to an operand.
constexpr Index kMembersCompared = 8;

std::string shape_text(Index rows, Index cols) { return to_string(rows) + " x " + to_string(cols); }

std::string names_of(Encodings set) {
  std::string text;
  for (; set != 0; set &= set - 1) {
    if (!text.empty()) text += std::has_single_bit(set) ? " or " : ", ";
    text += kTypeNames[std::countr_zero(set)];
  }
  return text;
}

// A step in elements, rounded away from zero to whole bytes.
Index whole_bytes(Index step, Encoding encoding) {
  const Index unit = std::max(8 / bits_in(encoding), 1);
  return step < 0 ? -round_up(-step, unit) : round_up(step, unit);
}

Index bytes_of(Index elements, Encoding encoding) {
  return whole_bytes(elements, encoding) * bits_in(encoding) / 8;
}

Index stride_bytes(const Array& a) { return bytes_of(a.given.stride, a.given.encoding); }

// The same memory in full storage, where a panel is a column.
Form untiled(Form form) {
  if (form.storage == Storage::full) return form;
  if (form.storage >= Storage::ggml) return {form.ld, ceil_div(form.cols, form.below), form.ld};
  const Index unit = form.storage == Storage::panels        ? 1
                     : form.storage == Storage::col4_4r2_8c ? 8
                                                            : 32;
  return {round_up(form.rows, unit) * form.below, ceil_div(form.cols, form.below), form.ld};
}

// The first member as a matrix of bytes.
Argument footprint(const Array& a) {
  const Erased& given = a.given;
  Form form = untiled(given.form);
  if (given.is_vector && std::abs(form.ld) == 1) form = {form.cols, 1, form.cols};
  return {a.name,
          col_major(static_cast<const std::byte*>(given.data), bytes_of(form.rows, given.encoding),
                    form.cols, bytes_of(std::abs(form.ld), given.encoding))};
}

bool are_the_same(const Array& one, const Array& other) {
  const mixed::Grid a = one.grid();
  const mixed::Grid b = other.grid();
  const bool is_full = a.storage == Storage::full;
  return a.data == b.data && a.bits() == b.bits() && a.storage == b.storage &&
         (is_full ||
          (a.panel_shift == b.panel_shift && a.rows_form_panels == b.rows_form_panels)) &&
         (one.rows() == 1 || a.row_step == b.row_step) &&
         (one.cols() == 1 || a.col_step == b.col_step) &&
         (one.given.count == 1 || a.batch_step == b.batch_step);
}

}  // namespace

const char* type_name(Encoding encoding) { return kTypeNames[static_cast<int>(encoding)]; }

mixed::Grid Array::grid() const {
  if (!is_present()) return {};
  const Form& form = given.form;
  const bool is_full = form.storage == Storage::full;
  const mixed::Grid stored{
      .data = const_cast<void*>(given.data),
      .origin = form.ld < 0 ? (1 - form.cols) * form.ld : 0,
      .row_step = 1,
      .col_step = given.is_vector ? form.ld : whole_bytes(form.ld, given.encoding),
      .batch_step = whole_bytes(given.stride, given.encoding),
      .encoding = given.encoding,
      .storage = form.storage,
      .panel_shift = static_cast<std::uint8_t>(
          is_full ? 0 : std::countr_zero(static_cast<std::uint64_t>(form.below))),
      .by_pointers = given.kind == Erased::Count::pointers,
      .is_present = true};
  return form.transposed ? stored.transposed() : stored;
}

MixedCheck::MixedCheck(const Context& ctx, const char* operation, const Array& leader)
    : Check(operation, {}),
      operation_(operation),
      leader_(leader),
      backend_(backend_of(ctx)),
      trusts_(!detail::ContextAccess::checks_arguments(ctx)) {
  present(leader);
}

void MixedCheck::refuse(const char* name, const std::string& complaint) const {
  throw Error(std::string(operation_) + ": " + name + " " + complaint);
}

void MixedCheck::present(const Array& a) const {
  if (!a.is_present()) refuse(a.name, "is absent; expected a matrix");
}

void MixedCheck::alone(const Array& a, Encodings allowed) const {
  if (trusts_ || !a.is_present()) return;
  const Erased& given = a.given;
  const Form& form = given.form;
  if ((allowed & any_of(given.encoding)) == 0) {
    refuse(a.name, std::string("has type ") + type_name(given.encoding) + "; expected " +
                       names_of(allowed));
  }
  Argument stored(a.name, col_major(static_cast<const std::byte*>(given.data), 0, 0));
  stored.element_bytes = bytes_of(1, given.encoding);
  stored.is_vector = given.is_vector;
  stored.form = form;
  if (form.storage != Storage::full) {
    if (form.below == 0) refuse(a.name, "has an order out of range; expected one of Tiles");
    // The sizes by themselves first, so that a panel's length cannot overflow.
    stored.form = {form.rows, form.cols, form.rows};
    stored.form.transposed = form.transposed;
    const Check sizes(operation_, {stored});
    stored.form = untiled(form);
  }
  const Check steps(operation_, {stored});
  if (given.is_vector && bits_in(given.encoding) < 8 && form.ld != 1) {
    refuse(a.name, "has stride " + to_string(form.ld) + "; expected 1 for a Vector of " +
                       type_name(given.encoding));
  }

  if (!a.is_batch()) return;
  if (given.count < 0)
    refuse(a.name, "has count " + to_string(given.count) + "; expected 0 or more");
  if (given.count != leader_.given.count) {
    refuse(a.name, "has count " + to_string(given.count) + "; expected " +
                       to_string(leader_.given.count) + ", as " + leader_.name + " has");
  }
  const double span = static_cast<double>(given.stride) * (static_cast<double>(given.count) + 1);
  if (std::abs(span) * static_cast<double>(stored.element_bytes) > 0x1p56) {
    refuse(a.name, "spans more than 2^56 bytes");
  }
}

void MixedCheck::shape(const Array& a, Index rows, Index cols) const {
  if (!a.is_present() || a.has_shape(rows, cols)) return;
  refuse(a.name,
         "has shape " + shape_text(a.rows(), a.cols()) + "; expected " + shape_text(rows, cols));
}

bool MixedCheck::is_row(const Array& a, Index rows, Index cols) const {
  if (!a.is_present()) return false;
  if (a.given.form.storage != Storage::full) refuse(a.name, "is Tiled; expected a row or a column");
  if (a.has_shape(1, cols) || a.has_shape(rows, 1)) return a.has_shape(1, cols);
  refuse(a.name, "has shape " + shape_text(a.rows(), a.cols()) + "; expected " +
                     shape_text(1, cols) + " or " + shape_text(rows, 1));
}

void MixedCheck::unscaled(const char* name, const detail::Valued& matrix) const {
  if (matrix.is_quantized) refuse(name, "is quantized; expected a plain matrix");
  if (Array{name, matrix.scales}.is_present())
    refuse(name, "is block_scaled; expected a plain matrix");
}

mixed::Scaled MixedCheck::scaled(const Arrays& matrix, bool down) const {
  const Array &elements = matrix.elements, &scales = matrix.scales;
  if (!scales.is_present()) return {elements.grid(), {}, down};
  const Encodings mx = any_of(Encoding::e4m3, Encoding::e5m2, Encoding::e2m1);
  if ((mx & any_of(elements.given.encoding)) == 0) {
    refuse(elements.name, std::string("is block_scaled with type ") +
                              type_name(elements.given.encoding) + "; expected " + names_of(mx));
  }
  alone(scales, any_of(Encoding::e8m0));
  const Index rows = elements.rows(), cols = elements.cols();
  shape(scales, down ? ceil_div(rows, mixed::kBlock) : rows,
        down ? cols : ceil_div(cols, mixed::kBlock));
  return {elements.grid(), scales.grid(), down};
}

mixed::Scaled MixedCheck::quantized(const Arrays& matrix) const {
  const auto& [given, codes, scales, zero_points] = matrix;
  const Encoding type = codes.given.encoding;
  alone(codes, kSmallIntegers | any_of(Encoding::e2m1));
  if (backend_.has_own_memory) {
    refuse(codes.name,
           "is quantized or of integers, which only the CPU takes; expected a floating type");
  }
  const Index k = codes.rows(), group = given.is_quantized ? given.group : k;
  if (group < k && (group <= 0 || group % mixed::kBlock != 0)) {
    refuse(codes.name, "has group size " + to_string(group) +
                           "; expected a multiple of 32, or all of its " + to_string(k) + " rows");
  }
  mixed::Scaled weights{codes.grid(),
                        scales.grid(),
                        true,
                        given.is_prepacked,
                        group < k ? group : round_up(k + 1, mixed::Records::kLongestSpan),
                        zero_points.grid()};
  if (codes.given.form.storage == Storage::ggml) {
    if (k % mixed::kBlock != 0) {
      refuse(codes.name,
             "has " + to_string(k) + " rows; expected a multiple of 32 in ggml's blocks");
    }
    mixed::Grid& at_starts = weights.scales = weights.elements;
    at_starts.storage = Storage::full;
    at_starts.encoding = type == Encoding::e2m1 ? Encoding::e8m0 : Encoding::float16;
    at_starts.row_step = 1 + mixed::kBlock * bits_in(type) / at_starts.bits();
    at_starts.col_step = k / mixed::kBlock * at_starts.row_step;
  } else if (!given.is_prepacked) {
    if (scales.is_present() && !given.is_quantized) {
      refuse(codes.name, std::string("is block_scaled with type ") + type_name(type) +
                             "; expected it quantized");
    }
    if (type == Encoding::e2m1 && zero_points.is_present()) {
      refuse(codes.name, "has type Float4x2 and zero points; expected only scales");
    }
    alone(scales, kFloatAndHalves | any_of(Encoding::e8m0));
    alone(zero_points, kSmallIntegers);
    for (const Array& each : {scales, zero_points})
      shape(each, group < k ? ceil_div(k, group) : 1, codes.cols());
  }
  return weights;
}

mixed::Scaled MixedCheck::factor(const Arrays& matrix, bool is_b) const {
  const Array& elements = matrix.elements;
  const Encoding type = elements.given.encoding;
  present(elements);
  if (matrix.given.is_quantized || (is_b && mixed::is_integer(type))) {
    if (!is_b) refuse(elements.name, "is quantized, which only b can be; expected a plain matrix");
    return quantized(matrix);
  }
  if (type == Encoding::e2m1 && !matrix.scales.is_present()) {
    refuse(elements.name, "has type Float4x2 but no scales; expected it block_scaled");
  }
  alone(elements, kDownToBytes | any_of(Encoding::e2m1, Encoding::int8));
  mixed::Scaled result = scaled(matrix, is_b);
  result.is_prepacked = is_b && matrix.given.is_prepacked;
  return result;
}

void MixedCheck::input(const Array& a) const {
  if (trusts_ || a.is_empty()) return;
  pointer(a.name, a.given.data);
  if (a.given.kind != Erased::Count::pointers || backend_.has_own_memory) return;
  for (Index i = 0; i < a.given.count; ++i) {
    if (mixed::Direct::read(static_cast<const void* const*>(a.given.data) + i) == nullptr) {
      refuse(a.name, "has a null pointer for member " + to_string(i));
    }
  }
}

void MixedCheck::output(const Array& a) const {
  if (a.is_present() && a.given.count != leader_.given.count) {
    refuse(a.name, std::string("is not a Batch; expected one, as ") + leader_.name + " is");
  }
  if (a.given.encoding == Encoding::bit && a.given.form.storage != Storage::full) {
    refuse(a.name, "is Tiled with type Bitx8; expected a Matrix");
  }
  input(a);
  if (a.is_empty() || a.given.kind != Erased::Count::strided) return;
  Argument other = footprint(a);
  other.name = "another of its members";
  members_apart(a, 1, other);
}

void MixedCheck::apart(const Array& output, const Array& other, bool may_be_the_same) const {
  if (trusts_ || output.is_empty() || other.is_empty()) return;
  if (may_be_the_same && are_the_same(output, other)) return;
  const auto is_far = [](const Array& a) { return a.given.kind == Erased::Count::pointers; };
  if (output.given.data == other.given.data) {
    refuse(output.name, std::string("overlaps ") + other.name + "; expected separate memory" +
                            (may_be_the_same ? " or the very same elements" : ""));
  }
  if (is_far(output) || is_far(other)) return;
  // With equal strides, an earlier member of the output stands for a later one of the other.
  const bool in_step = stride_bytes(output) == stride_bytes(other);
  members_apart(output, in_step ? 1 - output.given.count : 0, footprint(other));
}

void MixedCheck::members_apart(const Array& output, Index first, const Argument& other) const {
  Argument member = footprint(output);
  const auto address = [](const Argument& a) {
    return static_cast<Index>(reinterpret_cast<std::uintptr_t>(a.data));
  };
  const Index stride = stride_bytes(output);
  const Index nearest = stride == 0 ? 0 : (address(other) - address(member)) / stride;
  const Index middle = std::max(first, std::min(nearest, output.given.count - 1));
  const Index end = std::min(middle + kMembersCompared, output.given.count);
  for (Index i = std::max(first, middle - kMembersCompared); i < end; ++i) {
    member.data = static_cast<const std::byte*>(output.given.data) + i * stride;
    memory(member, {other});
  }
}

}  // namespace ridge::ops
