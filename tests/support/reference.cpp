// W is the type that the reference computes in: real or complex, double or long double.
#include "support/reference.h"

#include <optional>

namespace ridge::test {
namespace {

template <class W>
W widened(const Number& value) {
  if constexpr (std::floating_point<W>) {
    return value.real();
  } else {
    return W(value);
  }
}

template <class W>
Number narrowed(const W& value) {
  return {static_cast<double>(std::real(value)), static_cast<double>(std::imag(value))};
}

// However a sum of t products is ordered, a term passes through at most t roundings, or 2t in
// complex arithmetic, and n roundings leave an error of at most nu / (1 - nu) times the sum of the
// terms' sizes (Higham's gamma). Four more terms pay for alpha, for beta, for adding the two parts
// and for narrowing the reference to double; its own roundings are 2^11 times smaller or less.
class Bound {
 public:
  Bound(Type type, bool is_exact)
      : per_term_(is_exact ? 0 : (is_complex(type) ? 2 : 1) * unit_roundoff(type) * (1 + 0x1p-10)) {
  }

  bool is_zero() const { return per_term_ == 0; }
  double operator()(Index terms, double size) const {
    const double first_order = static_cast<double>(terms + 4) * per_term_;
    return is_zero() ? 0 : first_order / (1 - first_order) * size;
  }

 private:
  double per_term_;
};

// A matrix of sums, with what their error bounds need.
template <class W>
class Sums {
 public:
  Sums(const Region& region, Bound bound)
      : bound_(bound), sums_(region), weights_(bound.is_zero() ? Region{} : region) {}

  void add(Number factor, const Values& a) {
    if (factor == 0.0) return;
    for (Index j = 0; j < sums_.cols; ++j) add_column(j, widened<W>(factor), abs1(factor), a, j);
  }

  void add_product(Number factor, const Values& a, const Values& b) {
    if (factor == 0.0) return;
    b.for_each([&](Index p, Index j) {
      add_column(j, widened<W>(factor) * widened<W>(b(p, j)), abs1(factor) * abs1(b(p, j)), a, p);
    });
  }

  Grid<Estimate> estimates() const {
    Grid<Estimate> result(sums_);
    result.for_each([&](Index i, Index j) {
      result(i, j).value = narrowed(sums_(i, j));
      if (bound_.is_zero()) return;
      result(i, j).tolerance = bound_(weights_(i, j).terms, weights_(i, j).size);
    });
    return result;
  }

 private:
  struct Weight {
    Index terms = 0;
    double size = 0;
  };

  // Adds a multiple of a's column p to column j, in the rows that both have.
  void add_column(Index j, W factor, double factor_size, const Values& a, Index p) {
    const Index first = std::max(sums_.first_row(j), a.first_row(p));
    const Index count = std::min(sums_.end_row(j), a.end_row(p)) - first;
    if (count <= 0) return;
    const Number* const column = &a(first, p);
    W* const sums = &sums_(first, j);
    for (Index i = 0; i < count; ++i) sums[i] += factor * widened<W>(column[i]);
    if (bound_.is_zero()) return;
    Weight* const weights = &weights_(first, j);
    for (Index i = 0; i < count; ++i) {
      ++weights[i].terms;
      weights[i].size += factor_size * abs1(column[i]);
    }
  }

  Bound bound_;
  Grid<W> sums_;
  Grid<Weight> weights_;
};

Values transpose_as(Structure structure, const Values& a) {
  Values result = transpose(a);
  if (structure != Structure::hermitian) return result;
  result.for_each([&](Index i, Index j) { result(i, j) = std::conj(result(i, j)); });
  return result;
}

Values mirrored(Structure structure, const Values& triangle) {
  const Index width = triangle.below + triangle.above;
  Values whole({triangle.rows, triangle.cols, width, width});
  triangle.for_each([&](Index i, Index j) {
    whole(j, i) = structure == Structure::hermitian ? std::conj(triangle(i, j)) : triangle(i, j);
    whole(i, j) = triangle(i, j);
  });
  return whole;
}

Values diagonal(const Values& x) {
  Values result({x.rows, x.rows, 0, 0});
  for (Index i = 0; i < x.rows; ++i) result(i, i) = x(i);
  return result;
}

// Every routine whose output is a sum of products.
template <class W>
Grid<Estimate> multiply(const Problem& p, Bound bound) {
  const Values& first = p.values[0];
  const Values& second = p.values[1];
  const Structure structure = p.layouts.back().structure;
  Sums<W> out(p.values.back(), bound);
  const auto add_from_side = [&](const Values& a) {
    out.add_product(p.alpha, p.side == Side::left ? a : second, p.side == Side::left ? second : a);
  };
  switch (p.routine->op) {
    case Op::dot:
    case Op::dsdot:
      out.add_product(1, transpose(first), second);
      break;
    case Op::symv:
    case Op::symm:
      add_from_side(mirrored(p.layouts[0].structure, first));
      break;
    case Op::dgmm:
      add_from_side(diagonal(first));
      break;
    case Op::ger:
      out.add_product(p.alpha, first, transpose(second));
      break;
    case Op::syr:
    case Op::syrk:
      out.add_product(p.alpha, first, transpose_as(structure, first));
      break;
    case Op::syr2:
    case Op::syr2k:
      out.add_product(p.alpha, first, transpose_as(structure, second));
      out.add_product(structure == Structure::hermitian ? std::conj(p.alpha) : p.alpha, second,
                      transpose_as(structure, first));
      break;
    case Op::add:
      out.add(p.alpha, first);
      out.add(p.beta, second);
      break;
    default:
      add_from_side(first);
  }
  if (p.routine->parameters.back().access == Access::update &&
      !p.routine->is({Op::trmv, Op::trmm})) {
    out.add(p.beta, p.values.back());
  }
  Grid<Estimate> result = out.estimates();
  for (Index i = 0; structure == Structure::hermitian && i < result.rows; ++i) {
    result(i, i).value.imag(0);
  }
  return result;
}

// Substitution with a running error bound: an unknown inherits the errors of those before it, and
// adds those of its own sum and of a division, which costs no more than a sum of four terms.
template <class W>
Grid<Estimate> solve(Number alpha, const Values& a, const Values& b, Bound bound) {
  Grid<Estimate> x(b);
  if (alpha == 0.0) return x;
  const Index terms = std::min(a.rows, a.below + a.above + 1);
  std::vector<W> rest(b.rows);
  std::vector<double> size(b.rows);
  for (Index j = 0; j < b.cols; ++j) {
    for (Index i = 0; i < b.rows; ++i) {
      rest[i] = widened<W>(alpha) * widened<W>(b(i, j));
      size[i] = abs1(alpha) * abs1(b(i, j));
    }
    for (Index step = 0; step < b.rows; ++step) {
      const Index p = a.above == 0 ? step : b.rows - 1 - step;
      const Index first = a.above == 0 ? p + 1 : a.first_row(p);
      const Index end = a.above == 0 ? a.end_row(p) : p;
      const W unknown = rest[p] / widened<W>(a(p, p));
      x(p, j).value = narrowed(unknown);
      const Number* const pivot = &a(p, p);
      for (Index i = first; i < end; ++i) rest[i] -= widened<W>(pivot[i - p]) * unknown;
      if (bound.is_zero()) continue;
      double& error = x(p, j).tolerance;
      error = (error + bound(terms, size[p])) * abs1(1.0 / *pivot);
      error += bound(4, abs1(unknown) + error);
      for (Index i = first; i < end; ++i) {
        size[i] += abs1(pivot[i - p]) * (abs1(unknown) + error);
        x(i, j).tolerance += abs1(pivot[i - p]) * error;
      }
    }
  }
  return x;
}

// Level 1's updates are all (x, y) = (h11 x + h12 y, h21 x + h22 y), where an absent entry, unlike
// a zero, does not read its operand. In the order h11, h12, h21, h22.
using Entry = std::optional<Number>;
std::array<Entry, 4> pair_matrix(const Problem& p) {
  const auto unless_zero = [](Number factor) { return factor == 0.0 ? Entry() : factor; };
  const auto& [flag, h11, h21, h12, h22] = p.param;
  switch (p.routine->op) {
    case Op::copy:
      return {1, Entry(), 1, Entry()};
    case Op::swap:
      return {Entry(), 1, 1, Entry()};
    case Op::axpy:
    case Op::axpby:
      return {1, Entry(), unless_zero(p.alpha), unless_zero(p.beta)};
    case Op::rot:
      return {p.alpha, p.beta, -p.beta, p.alpha};
    case Op::rotm:
      if (flag == 0) return {1, h12, h21, 1};
      if (flag == 1) return {h11, 1, -1, h22};
      return {h11, h12, h21, h22};
    default:
      return {p.alpha, Entry(), Entry(), Entry()};
  }
}

template <class W>
Expected update_pairs(const Problem& p, Bound bound) {
  const std::array<Entry, 4> h = pair_matrix(p);
  const auto combine = [&](const Entry& of_x, Number x, const Entry& of_y, Number y) {
    W sum{};
    if (of_x) sum += widened<W>(*of_x) * widened<W>(x);
    if (of_y) sum += widened<W>(*of_y) * widened<W>(y);
    const double size = (of_x ? abs1(*of_x) * abs1(x) : 0) + (of_y ? abs1(*of_y) * abs1(y) : 0);
    return Estimate{narrowed(sum), bound(2, size)};
  };
  const Index count = p.values[0].rows;
  Expected out(2, Grid<Estimate>({count, 1}));
  // With a zero stride, each step starts from the last one's result, and only the last shows.
  const bool x_stays = p.layouts.front().step == 0;
  const bool y_stays = p.layouts.back().step == 0;
  for (Index i = 0; i < count; ++i) {
    const Number x = x_stays && i > 0 ? out[0](i - 1).value : p.values.front()(i);
    const Number y = y_stays && i > 0 ? out[1](i - 1).value : p.values.back()(i);
    out[0](i) = combine(h[0], x, h[1], y);
    out[1](i) = combine(h[2], x, h[3], y);
  }
  for (Index i = 0; i < count; ++i) {
    if (x_stays) out[0](i) = out[0](count - 1);
    if (y_stays) out[1](i) = out[1](count - 1);
  }
  return out;
}

template <class Part>
Estimate norm(const Problem& p, Bound bound) {
  const Values& x = p.values[0];
  const auto measure = [&](Part part) {
    return p.routine->op == Op::asum ? std::abs(part) : part * part;
  };
  Part sum = 0;
  for (Index i = 0; i < x.rows; ++i) sum += measure(x(i).real()) + measure(x(i).imag());
  const auto value = static_cast<double>(p.routine->op == Op::asum ? sum : std::sqrt(sum));
  if (p.routine->op == Op::asum) return {value, bound(x.rows, value)};
  // The root rounds even when the sum is exact, and may be subnormal.
  return {value, bound(x.rows, value) + 2 * unit_roundoff(p.type) * value +
                     (value == 0 ? 0 : std::ldexp(1.0, least_exponent(p.type)))};
}

Estimate position_of_extreme(const Problem& p) {
  const Values& x = p.values[0];
  const auto size = [&](Index i) {
    const double rounded = is_double(p.type) ? abs1(x(i)) : abs1(std::complex<float>(x(i)));
    return p.routine->op == Op::iamax ? rounded : -rounded;
  };
  Index best = x.rows == 0 ? -1 : 0;
  for (Index i = 1; i < x.rows; ++i) best = size(i) > size(best) ? i : best;
  return {static_cast<double>(best)};
}

// Real add is defined to the bit.
template <class T>
Grid<Estimate> fused_add(const Problem& p) {
  const auto alpha = static_cast<T>(p.alpha.real());
  const auto beta = static_cast<T>(p.beta.real());
  const bool is_narrow = p.layouts[2].type == Type::bf16;
  Grid<Estimate> d(p.values[2]);
  d.for_each([&](Index i, Index j) {
    const auto r = static_cast<T>(p.values[0](i, j).real());
    const T scaled_c = beta == 0 ? 0 : beta * static_cast<T>(p.values[1](i, j).real());
    const T sum = alpha == 0 ? scaled_c : std::fma(alpha, r, scaled_c);
    d(i, j).value = is_narrow ? rounded_to_bf16(static_cast<float>(sum), p.overflow) : sum;
  });
  return d;
}

Grid<Estimate> exactly(const Values& values) {
  Grid<Estimate> result(values);
  result.for_each([&](Index i, Index j) { result(i, j).value = values(i, j); });
  return result;
}

Grid<Estimate> single(const Estimate& estimate) {
  Grid<Estimate> result({1, 1});
  result(0) = estimate;
  return result;
}

template <class W>
Grid<Estimate> last_operand(const Problem& p, Bound bound) {
  const Routine& routine = *p.routine;
  if (routine.is({Op::nrm2, Op::asum})) return single(norm<Real<W>>(p, bound));
  if (routine.is({Op::iamax, Op::iamin})) return single(position_of_extreme(p));
  if (routine.copies_triangle()) return exactly(p.values[0]);
  if (routine.is({Op::add, Op::add_mixed}) && !is_complex(p.type)) {
    return is_double(p.type) ? fused_add<double>(p) : fused_add<float>(p);
  }
  if (!routine.solves()) return multiply<W>(p, bound);
  if (p.side == Side::left) return solve<W>(p.alpha, p.values[0], p.values[1], bound);
  return transpose(solve<W>(p.alpha, transpose(p.values[0]), transpose(p.values[1]), bound));
}

template <class W>
Expected evaluate(const Problem& p, Bound bound) {
  if (p.routine->family == Family::vector &&
      p.routine->parameters.back().access != Access::result) {
    return update_pairs<W>(p, bound);
  }
  Expected expected(p.values.size());
  expected.back() = last_operand<W>(p, bound);
  return expected;
}

}  // namespace

Expected reference(const Problem& problem) {
  const Type type = problem.routine->op == Op::dsdot ? Type::d : problem.type;
  const Bound bound(type, problem.is_exact);
  // Long double is slow, in an emulator above all, so it is kept for where double would round.
  if (problem.is_exact || !is_double(type)) {
    return is_complex(type) ? evaluate<Number>(problem, bound) : evaluate<double>(problem, bound);
  }
  static_assert(std::numeric_limits<long double>::digits >= 64);
  return is_complex(type) ? evaluate<std::complex<long double>>(problem, bound)
                          : evaluate<long double>(problem, bound);
}

Values product(const Values& a, const Values& b) {
  Sums<Number> sums({a.rows, b.cols}, Bound(Type::z, true));
  sums.add_product(1, a, b);
  const Grid<Estimate> estimates = sums.estimates();
  Values result(estimates);
  result.for_each([&](Index i, Index j) { result(i, j) = estimates(i, j).value; });
  return result;
}

}  // namespace ridge::test
