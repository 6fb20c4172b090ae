// matmul, convert and prepack: their checks, and the problems that they hand to a back end.
#include "job/mixed.h"
#include "ops/mixed_check.h"

namespace ridge {
namespace {

using detail::Encoding;
using detail::Erased;
using job::ceil_div;
using job::round_up;
using mixed::Grid;
using ops::any_of;
using ops::Array;
using ops::MixedCheck;
using std::to_string;

constexpr auto kFloatAndHalves = any_of(Encoding::wide, Encoding::bfloat16, Encoding::float16);
constexpr auto kDownToBytes = kFloatAndHalves | any_of(Encoding::e4m3, Encoding::e5m2);
constexpr auto kFloating = kDownToBytes | any_of(Encoding::e2m1, Encoding::e8m0, Encoding::bit);
constexpr auto kIntegers = any_of(Encoding::int8, Encoding::int32);

// Of a prepacked copy, and of its scales.
constexpr Index kAlignment = 256;

template <class Option>
void check_option(const MixedCheck& check, const char* name, Option value, Option last) {
  if (value > last) check.option(name, static_cast<int>(value));
}

// A or B, whose blocks run along k.
mixed::Scaled checked_factor(const MixedCheck& check, const Array& elements, const Array& scales,
                             bool down) {
  check.present(elements);
  if (elements.given.encoding == Encoding::e2m1 && !scales.is_present()) {
    check.refuse(elements.name, "has type Float4x2 but no scales; expected it block_scaled");
  }
  check.alone(elements, kDownToBytes | any_of(Encoding::e2m1));
  return check.scaled(elements, scales, down);
}

mixed::Curve checked_curve(const MixedCheck& check, const MatmulOptions& options) {
  check_option(check, "activation", options.activation, Activation::clamp);
  check.that(options.activation != Activation::clamp || options.clamp_min <= options.clamp_max,
             "clamp_min is above clamp_max, or one is NaN; expected an interval");
  check.that(options.activation != Activation::swish || std::isfinite(options.swish_slope),
             "swish_slope is not finite; expected a number");
  return {options.activation, options.swish_slope, options.clamp_min, options.clamp_max};
}

// A row or a column as a whole matrix.
Grid repeated(Grid line, bool is_row) {
  (is_row ? line.row_step : line.col_step) = 0;
  return line;
}

void write_zeros(const Context& ctx, const Grid& to, Index count, Index rows, Index cols) {
  if (!to.is_present || count == 0 || rows == 0 || cols == 0) return;
  mixed::Conversion zeros;
  zeros.count = count;
  zeros.rows = rows;
  zeros.cols = cols;
  zeros.to.elements = to;
  zeros.alpha = 0;
  ops::backend_of(ctx).run(zeros);
}

// The sums of the rows of p.a are its product with a column of ones.
void sum_rows(const Context& ctx, const mixed::Matmul& p, Factor<float> scale, const Array& sums) {
  if (sums.is_empty()) return;
  mixed::Matmul product;
  product.count = p.count;
  product.m = p.m;
  product.n = 1;
  product.k = p.k;
  product.a = p.a;
  product.b = {{.encoding = Encoding::ones, .is_present = true}, {}, true};
  product.d = sums.cols() == 1 ? sums.grid() : sums.grid().transposed();
  product.alpha = scale;
  product.only_reserves = p.only_reserves;
  ops::backend_of(ctx).run(product);
}

bool is_whole_int32(double value) {
  return value >= -0x1p31 && value < 0x1p31 && value == std::trunc(value);
}

// Where the private copy of one array goes. A GPU reads it along k, and a CPU mostly in panels.
class Packing {
 public:
  Packing(const Context& ctx, const Array& from) : from_(from), to_(from.given) {
    if (!from.is_present()) return;
    to_.is_vector = false;
    if (from.is_batch()) to_.kind = Erased::Count::strided;
    const Index width = ops::backend_of(ctx).prepacked_width(to_.encoding);
    const bool along_k = width == 1;
    const Index ld = along_k ? round_up(from.rows(), mixed::kBlock) : from.rows() * width;
    to_.form = {.rows = from.rows(),
                .cols = from.cols(),
                .ld = ld,
                .below = along_k ? 0 : width,
                .storage = along_k ? detail::Storage::full : detail::Storage::panels};
    const Index elements = ld * ceil_div(from.cols(), width);
    to_.stride = from.is_batch() ? elements : 0;
    member_bytes_ = elements / 2 * mixed::bits_in(to_.encoding) / 4;
  }

  // In double, since a batch whose members are all one input may have any count.
  double bytes() const {
    const double exact = static_cast<double>(member_bytes_) * static_cast<double>(to_.count);
    return std::ceil(exact / kAlignment) * kAlignment;
  }

  Erased copy_to(const Context& ctx, void* memory) {
    to_.data = memory;
    if (from_.is_empty()) return to_;
    mixed::Conversion copy;
    copy.count = to_.count;
    copy.rows = from_.rows();
    copy.cols = from_.cols();
    copy.from.elements = from_.grid();
    copy.to.elements = Array{"memory", to_}.grid();
    copy.is_copy = true;
    ops::backend_of(ctx).run(copy);
    return to_;
  }

 private:
  Array from_;
  Erased to_;
  Index member_bytes_ = 0;
};

Index checked_packed_bytes(const Context& ctx, const MixedCheck& check, const Array& elements,
                           const Array& scales) {
  checked_factor(check, elements, scales, true);
  const double bytes = Packing(ctx, elements).bytes() + Packing(ctx, scales).bytes() + kAlignment;
  if (bytes > 0x1p52) check.refuse("b", "needs more than 2^52 bytes");
  return static_cast<Index>(bytes);
}

}  // namespace

void matmul(const Context& ctx, const MatrixIn& a_given, const MatrixIn& b_given,
            const MatrixOut& d_given, const MatmulOptions& options) {
  const Array d{"d", d_given.elements};
  const MixedCheck check(ctx, "matmul", d);
  const auto plain = [&](const char* name, const auto& matrix, ops::Encodings allowed) {
    const Array array{name, matrix.elements};
    check.unscaled(name, matrix.scales);
    check.alone(array, allowed);
    return array;
  };
  plain("d", d_given, kDownToBytes);
  const Array a{"a", a_given.elements};
  const Array b{"b", b_given.elements};
  const Array a_scales{"a's scales", a_given.scales};
  const Array b_scales{"b's scales", b_given.scales};
  const Array c = plain("c", options.c, kDownToBytes);
  const Array bias = plain("bias", options.bias, kFloatAndHalves);
  const auto with_bits = kDownToBytes | any_of(Encoding::bit);
  const Array z_out = plain("pre_activation", options.pre_activation, with_bits);
  const Array z_in = plain("gradient_at", options.gradient_at,
                           options.activation == Activation::relu ? with_bits : kDownToBytes);
  const Array bias_gradient = plain("bias_gradient", options.bias_gradient, kFloatAndHalves);
  const Array a_sums = plain("a_sums", options.a_sums, kFloatAndHalves);
  const Array b_sums = plain("b_sums", options.b_sums, kFloatAndHalves);

  mixed::Matmul p;
  p.count = d.given.count;
  p.a = checked_factor(check, a, a_scales, false);
  p.b = checked_factor(check, b, b_scales, true);
  p.m = a.rows();
  p.k = a.cols();
  p.n = b.cols();
  if (b.rows() != p.k) {
    check.refuse("b", "has shape " + to_string(b.rows()) + " x " + to_string(p.n) +
                          (b.given.is_vector ? ", as a Vector is one row" : "") + "; expected " +
                          to_string(p.k) + " rows, as a has columns");
  }
  for (const Array& array : {d, c, z_out, z_in}) check.shape(array, p.m, p.n);
  check.is_row(a_sums, p.m, p.m);
  check.is_row(b_sums, p.n, p.n);
  p.c = c.grid();
  p.d = d.grid();
  p.bias = repeated(bias.grid(), check.is_row(bias, p.m, p.n));
  p.pre_activation = z_out.grid();
  p.gradient_at = z_in.grid();
  p.sums_columns = check.is_row(bias_gradient, p.m, p.n);
  p.bias_gradient = repeated(bias_gradient.grid(), p.sums_columns);
  check.option("overflow", options.overflow);
  p.saturate = options.overflow == Overflow::saturate;
  p.activation = checked_curve(check, options);
  check.that(!z_in.is_present() || !z_out.is_present(),
             "pre_activation and gradient_at are both given; expected one pass at a time");
  p.amax = options.amax;

  const auto is_zero = [&](const char* name, const Factor<float>& from, Factor<float>& to) {
    to = from;
    if (p.amax != nullptr && from.address() == p.amax)
      check.refuse("amax", std::string("overlaps ") + name + "; expected separate memory");
    return check.value(ctx, name, from) == 0;
  };
  const bool no_alpha = is_zero("alpha", options.alpha, p.alpha);
  const bool no_beta = is_zero("beta", options.beta.value_or(c.is_present() ? 1 : 0), p.beta);
  const bool no_a = is_zero("a_scale", options.a_scale, p.a_scale);
  const bool no_b = is_zero("b_scale", options.b_scale, p.b_scale);
  const bool no_c = is_zero("c_scale", options.c_scale, p.c_scale);
  is_zero("d_scale", options.d_scale, p.d_scale);
  is_zero("z_scale", options.z_scale, p.z_scale);
  check.that(
      c.is_present() || no_beta || (p.beta.is_on_device() && ops::backend_of(ctx).has_own_memory),
      "beta is not zero but c is absent; expected a matrix, which may be d");

  const Erased amax_given = p.amax != nullptr ? detail::erase(vector(p.amax, 1)) : Erased{};
  const Array amax{"amax", amax_given};
  const Array outputs[] = {d, z_out, bias_gradient, a_sums, b_sums, amax};
  for (const Array* output = outputs; output != std::end(outputs); ++output) {
    if (&output->given != &amax_given) check.output(*output);
    for (const Array* earlier = outputs; earlier != output; ++earlier)
      check.apart(*output, *earlier);
  }
  const auto reads = [&](bool is_read, const Array& input, bool may_be_d = false) {
    if (!is_read || input.is_empty()) return;
    check.input(input);
    for (const Array& output : outputs) check.apart(output, input, may_be_d && &output == outputs);
  };
  const bool multiplies = !d.is_empty() && !no_alpha && !no_a && !no_b;
  for (const Array& x : {a, a_scales}) reads(multiplies || (!a_sums.is_empty() && !no_a), x);
  for (const Array& x : {b, b_scales}) reads(multiplies || (!b_sums.is_empty() && !no_b), x);
  reads(!no_beta && !no_c, c, true);
  reads(true, z_in, true);
  reads(!d.is_empty(), bias);

  const auto sum_both = [&](bool only_reserves) {
    p.only_reserves = only_reserves;
    sum_rows(ctx, p, p.a_scale, a_sums);
    if (b_sums.is_present()) sum_rows(ctx, p.transposed(), p.b_scale, b_sums);
    p.only_reserves = false;
  };
  // A GPU may lack the workspace for the later jobs, and must say so before D is written.
  if (ops::backend_of(ctx).has_own_memory) sum_both(true);
  if (d.is_empty()) {
    write_zeros(ctx, amax.grid(), 1, 1, 1);
    write_zeros(ctx, bias_gradient.grid(), p.count, bias_gradient.rows(), bias_gradient.cols());
  } else {
    ops::backend_of(ctx).run(p);
  }
  sum_both(false);
}

void convert(const Context& ctx, const MatrixIn& from_given, const MatrixOut& to_given,
             const ConvertOptions& options) {
  const Array to{"to", to_given.elements};
  const Array to_scales{"to's scales", to_given.scales};
  const MixedCheck check(ctx, "convert", to);
  const Array from{"from", from_given.elements};
  const Array from_scales{"from's scales", from_given.scales};
  const Array addend{"addend", options.addend.elements};
  const Array addend_scales{"addend's scales", options.addend.scales};
  check.present(from);
  const double beta = options.beta.value_or(addend.is_present() ? 1 : 0);
  if (beta != 0) check.present(addend);
  check.option("overflow", options.overflow);
  check_option(check, "rounding", options.rounding, Rounding::overflow_first);

  const bool is_integer = mixed::is_integer(from.given.encoding);
  const auto checked = [&](const Array& elements, const Array& scales) {
    check.alone(elements, is_integer ? kIntegers : kFloating);
    check.shape(elements, from.rows(), from.cols());
    // A wrong shape is reported as if its blocks ran along the size that differs.
    const bool fits_across = scales.has_shape(from.rows(), ceil_div(from.cols(), mixed::kBlock));
    return check.scaled(elements, scales, !fits_across && scales.cols() == from.cols());
  };
  mixed::Conversion job;
  job.count = to.given.count;
  job.rows = from.rows();
  job.cols = from.cols();
  job.from = checked(from, from_scales);
  job.to = checked(to, to_scales);
  job.addend = checked(addend, addend_scales);
  job.alpha = options.alpha;
  job.beta = beta;
  job.saturate = options.overflow == Overflow::saturate || to_scales.is_present();
  job.rounding = options.rounding;
  const Encoding target = to.given.encoding;
  job.is_copy = from.given.encoding == target && job.alpha == 1 && job.beta == 0 &&
                !from_scales.is_present() && !job.saturate && job.rounding == Rounding::once;
  if (target == Encoding::e8m0 && !job.is_copy) {
    check.refuse("to",
                 "has type Float8E8M0, which can only be copied; expected block_scaled's scales");
  }
  check.that(!is_integer || (is_whole_int32(job.alpha) && is_whole_int32(job.beta)),
             "alpha or beta is not an int32_t; expected whole factors for integer types");

  check.output(to);
  check.output(to_scales);
  check.apart(to_scales, to);
  const auto reads = [&](double factor, mixed::Scaled& input, const Array& elements,
                         const Array& scales) {
    if ((is_integer ? factor : static_cast<float>(factor)) == 0) input = {};
    if (!input.elements.is_present || to.is_empty()) return;
    check.input(elements);
    check.input(scales);
    check.apart(to, elements, true);
    check.apart(to, scales);
    check.apart(to_scales, elements);
    check.apart(to_scales, scales);
  };
  reads(job.alpha, job.from, from, from_scales);
  reads(job.beta, job.addend, addend, addend_scales);
  if (!to.is_empty()) ops::backend_of(ctx).run(job);
}

Index prepacked_bytes(const Context& ctx, const MatrixIn& b) {
  const Array elements{"b", b.elements};
  const MixedCheck check(ctx, "prepacked_bytes", elements);
  return checked_packed_bytes(ctx, check, elements, {"b's scales", b.scales});
}

MatrixIn prepack(const Context& ctx, const MatrixIn& b, void* memory, Index bytes) {
  const Array elements{"b", b.elements};
  const Array scales{"b's scales", b.scales};
  const MixedCheck check(ctx, "prepack", elements);
  const Index needed = checked_packed_bytes(ctx, check, elements, scales);
  check.pointer("memory", memory);
  if (bytes < needed) {
    check.refuse("bytes", "is " + to_string(bytes) + "; expected at least " + to_string(needed));
  }
  const Erased room = detail::erase(vector(static_cast<std::int8_t*>(memory), needed));
  for (const Array& input : {elements, scales}) {
    check.input(input);
    check.apart({"memory", room}, input);
  }

  auto* start = static_cast<std::byte*>(memory);
  start += -job::misalignment(start, kAlignment) & (kAlignment - 1);
  Packing first(ctx, elements);
  MatrixIn packed;
  packed.elements = first.copy_to(ctx, start);
  packed.scales = Packing(ctx, scales).copy_to(ctx, start + static_cast<Index>(first.bytes()));
  return packed;
}

}  // namespace ridge
