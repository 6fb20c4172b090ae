// matmul and convert: their checks, and the problems that they hand to a back end.
#include "job/mixed.h"
#include "ops/mixed_check.h"

namespace ridge {
namespace {

using detail::Encoding;
using detail::Erased;
using job::ceil_div;
using mixed::Grid;
using ops::any_of;
using ops::Array;
using ops::Arrays;
using ops::kDownToBytes;
using ops::kFloatAndHalves;
using ops::MixedCheck;
using std::to_string;

constexpr auto kFloating = kDownToBytes | any_of(Encoding::e2m1, Encoding::e8m0, Encoding::bit);
constexpr auto kIntegers = any_of(Encoding::int8, Encoding::int32);

template <class Option>
void check_option(const MixedCheck& check, const char* name, Option value, Option last) {
  if (value > last) check.option(name, static_cast<int>(value));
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

// The limits of integer arithmetic.
void check_integers(const MixedCheck& check, const mixed::Matmul& p, const MatmulOptions& options) {
  const bool has_bytes = p.a.elements.encoding == Encoding::int8;
  check.that(p.b.group > 0 || !has_bytes,
             "a has type int8_t, but b a floating one; expected b quantized or of integers");
  const auto is_given = [](const detail::Valued& x) { return Array{"", x.elements}.is_present(); };
  check.that(p.b.group == 0 || (!is_given(options.a_sums) && !is_given(options.b_sums)),
             "a_sums or b_sums is given, but b is quantized or of integers; expected a floating b");
  if (p.d.encoding != Encoding::int32) return;
  check.that(has_bytes && !p.b.scales.is_present,
             "d has type int32_t; expected a of int8_t, and b of integers without scales");
  // The largest product is 128 by 128, or by 255.
  const Index deepest = p.b.elements.encoding == Encoding::uint8 ? 65'793 : 131'071;
  if (p.k > deepest) {
    check.refuse("b", "has " + to_string(p.k) + " rows; expected at most " + to_string(deepest) +
                          ", so that no sum overflows d's int32_t");
  }
  const auto is_one = [](const Factor<float>& x) { return !x.is_on_device() && x.value() == 1; };
  check.that(
      std::ranges::none_of(
          std::initializer_list<detail::Valued>{options.c, options.bias, options.pre_activation,
                                                options.gradient_at, options.bias_gradient},
          is_given) &&
          std::ranges::all_of(std::array{p.alpha, p.a_scale, p.b_scale, p.d_scale}, is_one) &&
          options.activation == Activation::none && options.amax == nullptr,
      "d has type int32_t, and options are given; expected a floating d for those");
}

// To or from quantized weights.
void convert_weights(const Context& ctx, const MixedCheck& check, const Arrays& from,
                     const Arrays& to, const ConvertOptions& options) {
  const bool quantizes = to.given.is_quantized;
  const Arrays &weights = quantizes ? to : from, &floats = quantizes ? from : to;
  check.that(options.alpha == 1 && options.beta.value_or(0) == 0 &&
                 options.rounding == Rounding::once &&
                 !Array{"addend", options.addend.elements}.is_present(),
             "alpha, beta, addend or rounding is given; expected none with quantized weights");
  check.that(!from.given.is_prepacked || quantizes,
             "from is prepacked; expected the weights that it was made from");
  check.unscaled(floats.elements.name, floats.given);
  check.alone(floats.elements, kDownToBytes);
  mixed::Conversion job;
  (quantizes ? job.to : job.from) = check.quantized(weights);
  (quantizes ? job.from : job.to).elements = floats.elements.grid();
  job.count = to.elements.given.count;
  job.rows = from.elements.rows();
  job.cols = from.elements.cols();
  job.saturate = options.overflow == Overflow::saturate;
  check.shape(to.elements, job.rows, job.cols);
  if (quantizes) {
    const Encoding type = to.elements.given.encoding;
    check.that(type != Encoding::e2m1,
               "to is quantized with type Float4x2; expected it block_scaled");
    check.alone(to.scales, kFloatAndHalves);
    if (mixed::is_unsigned(type)) check.present(to.zero_points);
    check.alone(to.zero_points,
                any_of(type, mixed::is_unsigned(type) ? Encoding::uint8 : Encoding::int8));
  }
  for (const Array& output : to.all()) {
    check.output(output);
    for (const Array& other : to.all()) {
      if (&other.given != &output.given) check.apart(output, other);
    }
    for (const Array& input : from.all()) check.apart(output, input);
  }
  if (to.elements.is_empty()) return;
  for (const Array& input : from.all()) check.input(input);
  ops::backend_of(ctx).run(job);
}

}  // namespace

void matmul(const Context& ctx, const MatrixIn& a_given, const MatrixIn& b_given,
            const MatrixOut& d_given, const MatmulOptions& options) {
  const Array d{"d", d_given.elements};
  const MixedCheck check(ctx, "matmul", d);
  const auto plain = [&](const char* name, const auto& matrix, ops::Encodings allowed) {
    const Array array{name, matrix.elements};
    check.unscaled(name, matrix);
    check.alone(array, allowed);
    return array;
  };
  plain("d", d_given, kDownToBytes | any_of(Encoding::int32));
  const auto a_arrays = RIDGE_ARRAYS("a", a_given), b_arrays = RIDGE_ARRAYS("b", b_given);
  const Array &a = a_arrays.elements, &b = b_arrays.elements;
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
  p.a = check.factor(a_arrays, false);
  p.b = check.factor(b_arrays, true);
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
  check_integers(check, p, options);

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
  for (const Array& x : a_arrays.all()) reads(multiplies || (!a_sums.is_empty() && !no_a), x);
  for (const Array& x : b_arrays.all()) reads(multiplies || (!b_sums.is_empty() && !no_b), x);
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
  const auto to_arrays = RIDGE_ARRAYS("to", to_given),
             from_arrays = RIDGE_ARRAYS("from", from_given),
             addend_arrays = RIDGE_ARRAYS("addend", options.addend);
  const Array &to = to_arrays.elements, &to_scales = to_arrays.scales, &from = from_arrays.elements,
              &addend = addend_arrays.elements;
  const MixedCheck check(ctx, "convert", to);
  check.present(from);
  const double beta = options.beta.value_or(addend.is_present() ? 1 : 0);
  if (beta != 0) check.present(addend);
  check.option("overflow", options.overflow);
  check_option(check, "rounding", options.rounding, Rounding::overflow_first);
  if (from_given.is_quantized || to_given.is_quantized) {
    return convert_weights(ctx, check, from_arrays, to_arrays, options);
  }
  if (options.addend.is_quantized) check.unscaled("addend", options.addend);

  const bool is_integer = mixed::is_integer(from.given.encoding);
  const auto checked = [&](const Arrays& matrix) {
    const Array &elements = matrix.elements, &scales = matrix.scales;
    check.alone(elements, is_integer ? kIntegers : kFloating);
    check.shape(elements, from.rows(), from.cols());
    // A wrong shape is reported as if its blocks ran along the size that differs.
    const bool fits_across = scales.has_shape(from.rows(), ceil_div(from.cols(), mixed::kBlock));
    return check.scaled(matrix, !fits_across && scales.cols() == from.cols());
  };
  mixed::Conversion job;
  job.count = to.given.count;
  job.rows = from.rows();
  job.cols = from.cols();
  job.from = checked(from_arrays);
  job.to = checked(to_arrays);
  job.addend = checked(addend_arrays);
  job.alpha = options.alpha;
  job.beta = beta;
  job.saturate = options.overflow == Overflow::saturate || to_scales.is_present();
  job.rounding = options.rounding;
  const Encoding target = to.given.encoding;
  job.is_copy = from.given.encoding == target && job.alpha == 1 && job.beta == 0 &&
                !from_arrays.scales.is_present() && !job.saturate && job.rounding == Rounding::once;
  if (target == Encoding::e8m0 && !job.is_copy) {
    check.refuse("to",
                 "has type Float8E8M0, which can only be copied; expected block_scaled's scales");
  }
  check.that(!is_integer || (is_whole_int32(job.alpha) && is_whole_int32(job.beta)),
             "alpha or beta is not an int32_t; expected whole factors for integer types");

  check.output(to);
  check.output(to_scales);
  check.apart(to_scales, to);
  const auto reads = [&](double factor, mixed::Scaled& input, const Arrays& matrix) {
    const Array &elements = matrix.elements, &scales = matrix.scales;
    if ((is_integer ? factor : static_cast<float>(factor)) == 0) input = {};
    if (!input.elements.is_present || to.is_empty()) return;
    check.input(elements);
    check.input(scales);
    check.apart(to, elements, true);
    check.apart(to, scales);
    check.apart(to_scales, elements);
    check.apart(to_scales, scales);
  };
  reads(job.alpha, job.from, from_arrays);
  reads(job.beta, job.addend, addend_arrays);
  if (!to.is_empty()) ops::backend_of(ctx).run(job);
}

}  // namespace ridge
