#include "support/matmul_trial.h"

#include <cmath>
#include <numbers>

#include "support/device.h"

namespace ridge::test {
namespace {

using enum detail::Encoding;

// What one operation in float may lose. Tensor cores truncate their sums, so it is a whole unit.
constexpr double kUnit = 0x1p-23;
// The same for an activation or its derivative, of the larger of 1 and its value.
constexpr double kCurveError = 6 * kUnit;

double sigmoid(double z) { return 1 / (1 + std::exp(-z)); }
double tanh_argument(double z) {
  return std::sqrt(8 / std::numbers::pi) * (z + 0.044715 * z * z * z);
}

// A value in double, and how far a right result in float may be from it.
struct Bounded {
  double value = 0;
  double error = 0;

  Bounded times(double factor) const {
    return {value * factor, (error + kUnit * std::abs(value)) * std::abs(factor)};
  }
  void add_one_of(Index count, const Bounded& term) {
    value += term.value;
    error += term.error + kUnit * static_cast<double>(count) * std::abs(term.value);
  }
};

// Collects the first element that is wrong.
struct Verdict {
  void expect(const char* name, const AnyMatrix& out, Index i, Index j, Index member,
              Bounded wanted, bool saturate = false) {
    const auto stored = [&](double x) {
      return out.value_of(out.rounded(static_cast<float>(x), saturate));
    };
    const double found = out.value(i, j, member);
    if (found >= stored(wanted.value - wanted.error) &&
        found <= stored(wanted.value + wanted.error))
      return;
    if (!result) return;
    result = testing::AssertionFailure()
             << name << "(" << i << ", " << j << ") of member " << member << " is " << found
             << ", not " << wanted.value << " within " << wanted.error;
  }
  void expect_line(const char* name, const AnyMatrix& out, Index member,
                   const std::vector<Bounded>& wanted) {
    for (Index at = 0; out.is_present() && at < std::ssize(wanted); ++at) {
      const bool is_row = out.rows() == 1;
      expect(name, out, is_row ? 0 : at, is_row ? at : 0, member, wanted[at]);
    }
  }

  testing::AssertionResult result = testing::AssertionSuccess();
};

void choose_factor(MatmulTrial& trial, FactorType type, Arrangement arrangement, bool is_b) {
  Random& random = trial.random;
  AnyMatrix& elements = is_b ? trial.b : trial.a;
  AnyMatrix& scales = is_b ? trial.b_scales : trial.a_scales;
  elements = {type.elements, is_b ? trial.k : trial.m, is_b ? trial.n : trial.k, arrangement};
  elements.fill([&](Index, Index, Index) {
    return trial.is_exact ? random.among({0.0, 0.5, -0.5, 1.0, -1.0, 1.5, -1.5, 3.0, -3.0})
                          : random.fraction(24) * (type.elements == e2m1 ? 6 : 1);
  });
  scales = {};
  if (!type.is_scaled) return;
  Arrangement other = any_arrangement(random, e8m0);
  other.batching = arrangement.batching;
  other.count = arrangement.count;
  const Index blocks = (trial.k + 31) / 32;
  scales = {e8m0, is_b ? blocks : trial.m, is_b ? trial.n : blocks, other};
  scales.fill([&](Index, Index, Index) { return random.among({0.5F, 1.0F, 2.0F}); });
}

// The rows of A or the columns of B, one after another.
std::vector<double> along_k(const MatmulTrial& trial, Index member, bool is_b) {
  const AnyMatrix& scales = is_b ? trial.b_scales : trial.a_scales;
  const auto at = [&](const AnyMatrix& x, Index line, Index p) {
    return is_b ? x.value(p, line, member) : x.value(line, p, member);
  };
  std::vector<double> values;
  for (Index line = 0; line < (is_b ? trial.n : trial.m); ++line) {
    for (Index p = 0; p < trial.k; ++p) {
      values.push_back(at(is_b ? trial.b : trial.a, line, p) *
                       (scales.is_present() ? at(scales, line, p / 32) : 1));
    }
  }
  return values;
}

}  // namespace

double activation_in_double(const MatmulOptions& options, double z) {
  switch (options.activation) {
    case Activation::none:
      return z;
    case Activation::relu:
      return std::max(z, 0.0);
    case Activation::gelu_tanh:
      return z * sigmoid(tanh_argument(z));
    case Activation::gelu_erf:
      return z * std::erfc(-z / std::numbers::sqrt2) / 2;
    case Activation::sigmoid:
      return sigmoid(z);
    case Activation::swish:
      return z * sigmoid(options.swish_slope * z);
    default:
      return std::min<double>(std::max<double>(z, options.clamp_min), options.clamp_max);
  }
}

double derivative_in_double(const MatmulOptions& options, double z) {
  if (options.activation == Activation::relu) return z > 0;
  if (options.activation == Activation::clamp)
    return z > options.clamp_min && z < options.clamp_max;
  // A central difference, whose own error is about 1e-10.
  constexpr double kStep = 0x1p-17;
  return (activation_in_double(options, z + kStep) - activation_in_double(options, z - kStep)) /
         (2 * kStep);
}

MatmulTrial::MatmulTrial(Random& random, Index m, Index n, Index k, bool is_exact)
    : random(random), m(m), n(n), k(k), is_exact(is_exact) {}

void MatmulTrial::choose_a(FactorType type, Arrangement arrangement) {
  choose_factor(*this, type, arrangement, false);
}
void MatmulTrial::choose_b(FactorType type, Arrangement arrangement) {
  choose_factor(*this, type, arrangement, true);
}

AnyMatrix MatmulTrial::any(std::initializer_list<Encoding> types, Index rows, Index cols,
                           bool is_output) {
  const Encoding type = random.among(types);
  Arrangement arrangement = any_arrangement(random, type);
  if (rows == 1 || cols == 1) arrangement.order = Order::columns;
  if (rows == 1 && random.below(2) == 0) {
    arrangement = {Order::vector, false, type == bit ? 1 : random.among<Index>({1, 1, 3, -1})};
  }
  if (d.count() != 1 && (is_output || random.below(2) == 0)) {
    arrangement.batching = random.among({Batching::strided, Batching::pointers});
    arrangement.count = d.count();
  }
  AnyMatrix matrix(type, rows, cols, arrangement);
  if (!is_output) matrix.fill([&](Index, Index, Index) { return 4 * random.fraction(24); });
  return matrix;
}

void MatmulTrial::choose_epilogue() {
  const auto sometimes = [&] { return random.below(3) == 0; };
  const auto any_scale = [&] { return sometimes() ? random.among({0.3F, -1.25F, 2.0F}) : 1.0F; };
  const auto line = [&](Index rows, Index cols, bool is_output) {
    const bool is_row = random.below(2) == 0;
    return any({wide, bfloat16, float16}, is_row ? 1 : rows, is_row ? cols : 1, is_output);
  };
  // Z is then a few units, where the activations bend.
  options.alpha = any_scale() / std::sqrt(static_cast<float>(k + 1));
  for (Factor<float>* scale :
       {&options.a_scale, &options.b_scale, &options.c_scale, &options.d_scale, &options.z_scale}) {
    *scale = any_scale();
  }
  factors_on_device = sometimes();
  options.activation = static_cast<Activation>(random.below(7));
  options.swish_slope = random.among({1.0F, 1.702F, 0.0F});
  options.clamp_min = -0.75;
  options.clamp_max = 1.5;
  if (random.below(2) == 0) {
    if (random.below(4) != 0) options.beta = any_scale();
    c_is_d = sometimes();
    c = c_is_d ? d : any({wide, bfloat16, float16, e4m3}, m, n, false);
    c.fill([&](Index, Index, Index) { return random.fraction(24); });
  }
  if (random.below(2) == 0) bias = line(m, n, false);
  const Encoding mask = options.activation == Activation::relu ? bit : wide;
  if (sometimes()) {
    pre_activation = any({wide, bfloat16, float16, e5m2, bit}, m, n, true);
  } else if (sometimes()) {
    gradient_at = any({wide, bfloat16, float16, e4m3, mask}, m, n, false);
  }
  if (sometimes()) bias_gradient = line(m, n, true);
  if (sometimes()) a_sums = line(m, m, true);
  if (sometimes()) b_sums = line(n, n, true);
  if (sometimes()) amax = {wide, 1, 1};
  if (d.type() == e4m3 || sometimes()) options.overflow = Overflow::saturate;
}

std::vector<std::uint8_t> MatmulTrial::run(int threads) {
  const Context ctx = context(threads);
  MatmulOptions all = options;
  std::vector factors = {&all.alpha,   &all.a_scale, &all.b_scale,
                         &all.c_scale, &all.d_scale, &all.z_scale};
  if (all.beta) factors.push_back(&*all.beta);
  std::vector<float> values;
  values.reserve(factors.size());
  for (const Factor<float>* factor : factors) values.push_back(factor->value());
  const DeviceArray<float> on_the_device(values);
  for (std::size_t i = 0; factors_on_device && i < factors.size(); ++i) {
    *factors[i] = on_device<float>(on_the_device.data() + i);
  }
  if (c_is_d) c.upload();
  all.c = c.view();
  all.bias = bias.view();
  all.pre_activation = pre_activation.view();
  all.gradient_at = gradient_at.view();
  all.bias_gradient = bias_gradient.view();
  all.a_sums = a_sums.view();
  all.b_sums = b_sums.view();
  all.amax = static_cast<float*>(const_cast<void*>(amax.view().elements.data));

  MatrixIn weights = b.view(b_scales);
  const Index bytes = prepacks ? prepacked_bytes(ctx, weights) : 0;
  const auto room = allocate(bytes + 1);
  if (prepacks) weights = prepack(ctx, weights, room.get() + 1, bytes);
  matmul(ctx, a.view(a_scales), weights, d.view(), all);

  std::vector<std::uint8_t> results;
  for (AnyMatrix* output : {&d, &pre_activation, &bias_gradient, &a_sums, &b_sums, &amax}) {
    if (!output->is_present()) continue;
    padding_is_intact &= output->download();
    results.insert(results.end(), output->bytes().begin(), output->bytes().end());
  }
  return results;
}

testing::AssertionResult MatmulTrial::is_right() const {
  const auto value = [](const Factor<float>& factor) { return double{factor.value()}; };
  const bool saturate = options.overflow == Overflow::saturate;
  const Index roundings = is_exact ? 0 : k;
  const bool sums_columns = bias_gradient.rows() == 1 && bias_gradient.cols() == n;
  Verdict verdict;
  if (!padding_is_intact) verdict.result = testing::AssertionFailure() << "padding was written";
  Bounded largest;
  for (Index member = 0; member < d.count(); ++member) {
    const std::vector<double> rows = along_k(*this, member, false);
    const std::vector<double> cols = along_k(*this, member, true);
    std::vector<Bounded> totals(sums_columns ? n : m);
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < m; ++i) {
        Bounded z;
        for (Index p = 0; p < k; ++p) z.add_one_of(roundings, {rows[i * k + p] * cols[j * k + p]});
        z = z.times(value(options.alpha))
                .times(value(options.a_scale))
                .times(value(options.b_scale));
        if (c.is_present()) {
          z.add_one_of(1, Bounded{c.value(i, j, member)}
                              .times(value(options.beta.value_or(1)))
                              .times(value(options.c_scale)));
        }
        if (bias.is_present()) {
          z.add_one_of(1, {bias.value(bias.rows() == 1 ? 0 : i, bias.cols() == 1 ? 0 : j, member)});
        }
        if (pre_activation.is_present()) {
          verdict.expect("z", pre_activation, i, j, member, z.times(value(options.z_scale)),
                         saturate);
        }
        // No activation here is steeper than 1.13.
        Bounded y{activation_in_double(options, z.value), 1.13 * z.error};
        if (options.activation != Activation::none)
          y.error += kCurveError * std::max(1.0, std::abs(y.value));
        if (gradient_at.is_present()) {
          const float at =
              static_cast<float>(gradient_at.value(i, j, member)) * options.z_scale.value();
          y = z.times(derivative_in_double(options, at));
          y.error += kCurveError * std::abs(z.value);
        }
        verdict.expect("d", d, i, j, member, y.times(value(options.d_scale)), saturate);
        totals[sums_columns ? j : i].add_one_of(sums_columns ? m : n, y);
        largest = {std::max(largest.value, std::abs(y.value)), std::max(largest.error, y.error)};
      }
    }
    verdict.expect_line("bias_gradient", bias_gradient, member, totals);
    const auto sums_of = [&](const std::vector<double>& lines, Index count, double scale) {
      std::vector<Bounded> sums(count);
      for (Index at = 0; at < count * k; ++at) sums[at / k].add_one_of(roundings, {lines[at]});
      for (Bounded& sum : sums) sum = sum.times(scale);
      return sums;
    };
    verdict.expect_line("a_sums", a_sums, member, sums_of(rows, m, value(options.a_scale)));
    verdict.expect_line("b_sums", b_sums, member, sums_of(cols, n, value(options.b_scale)));
  }
  verdict.expect_line("amax", amax, 0, {largest});
  if (verdict.result) return verdict.result;
  verdict.result << "\nactivation " << static_cast<int>(options.activation)
                 << (prepacks ? ", prepacked" : "");
  for (const AnyMatrix* x : {&a, &a_scales, &b, &b_scales, &c, &d, &bias, &pre_activation,
                             &gradient_at, &bias_gradient}) {
    verdict.result << "\n" << x->describe();
  }
  return verdict.result;
}

}  // namespace ridge::test
