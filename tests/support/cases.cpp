#include "support/cases.h"

#include <sstream>

#include "support/random.h"

namespace ridge::test {
namespace {

// An odometer whose wheels are found as they are asked for, so that the code that makes one case
// also makes them all, and a choice may depend on earlier ones.
class Chooser {
 public:
  Chooser(int exhaustive, Random& random) : exhaustive_(exhaustive), random_(random) {}

  bool exhausts(int group) const { return (exhaustive_ & group) != 0; }

  Index index(int group, Index count) {
    if (!exhausts(group)) return random_.below(count);
    if (depth_ == wheels_.size()) wheels_.push_back({0, count});
    if (wheels_[depth_].count != count)
      throw std::logic_error("a wheel depends on a random choice");
    return wheels_[depth_++].position;
  }
  bool flag(int group) { return index(group, 2) == 1; }
  template <class T>
  T among(int group, std::initializer_list<T> options) {
    return options.begin()[index(group, std::ssize(options))];
  }

  // Returns false after the last combination.
  bool advance() {
    depth_ = 0;
    while (!wheels_.empty() && ++wheels_.back().position == wheels_.back().count) {
      wheels_.pop_back();
    }
    return !wheels_.empty();
  }

 private:
  struct Wheel {
    Index position;
    Index count;
  };

  int exhaustive_;
  Random& random_;
  std::vector<Wheel> wheels_;
  std::size_t depth_ = 0;
};

constexpr int kAtRandom = 0;

Type choose_type(const Routine& routine, Chooser& choose) {
  if (routine.is({Op::dsdot, Op::add_mixed}) || !is_offered(routine, Type::c)) return Type::s;
  if (!is_offered(routine, Type::d)) return choose.among(kTypes, {Type::s, Type::c});
  if (routine.op == Op::rotm) return choose.among(kTypes, {Type::s, Type::d});
  return choose.among(kTypes, {Type::s, Type::d, Type::c, Type::z});
}

void set_sizes(Layout& layout, std::string_view sizes, const Shape& shape, Side side) {
  const auto size = [&](char name) -> Index {
    return name == 'm' ? shape.m : name == 'n' ? shape.n : name == 'k' ? shape.k : 1;
  };
  layout.rows = size(sizes[0]);
  layout.cols = sizes.size() == 2 ? size(sizes[1]) : 1;
  if (side == Side::right && sizes == "mn") std::swap(layout.rows, layout.cols);
  if (layout.storage != Storage::band) return;
  layout.below = shape.below;
  layout.above = layout.structure == Structure::general ? shape.above : shape.below;
}

Layout choose_layout(const Case& c, const Parameter& parameter, const Shape& shape, bool contiguous,
                     Chooser& choose) {
  const Routine& routine = *c.routine;
  Layout layout{.type = c.type, .storage = parameter.storage, .structure = parameter.structure};
  set_sizes(layout, parameter.sizes, shape, c.side);
  if (parameter.access == Access::result) {
    layout.type = routine.op == Op::dot && is_complex(c.type) ? Type::z : Type::d;
    return layout;
  }
  const bool is_input = parameter.access == Access::read;
  if (routine.op == Op::add_mixed && choose.flag(kTypes)) layout.type = Type::bf16;
  layout.conjugated = is_input && choose.flag(is_complex(c.type) ? kFlags : kAtRandom);
  if (layout.storage == Storage::vector) {
    if (contiguous) return layout;
    layout.step = is_input && routine.family == Family::vector
                      ? choose.among(kFlags, {1, 2, -1, -3, 0})
                      : choose.among(kFlags, {1, 2, -1, -3});
    return layout;
  }
  layout.transposed = choose.flag(kLayouts);
  layout.transposes_last = choose.flag(kAtRandom);
  if (routine.copies_triangle() && !is_input) {
    layout.uplo = c.layouts[0].uplo;
  } else if (layout.structure != Structure::general) {
    layout.uplo = choose.among(kLayouts, {Uplo::upper, Uplo::lower});
  }
  if (layout.structure == Structure::symmetric) {
    layout.structure = choose.among(kFlags, {Structure::symmetric, Structure::hermitian});
  } else if (layout.structure == Structure::triangular && !routine.copies_triangle()) {
    layout.diag = choose.among(kFlags, {Diag::stored, Diag::unit});
  }
  const Index least = layout.least_leading_dimension();
  layout.step = least + choose.among<Index>(kAtRandom, {0, 0, 1, 3, least < 8 ? 2 : -least & 15});
  return layout;
}

void choose_aliases(Case& c, Chooser& choose) {
  if (!choose.exhausts(kAliases) || !c.routine->is({Op::add, Op::add_mixed, Op::dgmm})) return;
  for (Layout& layout : c.layouts) {
    const bool is_candidate = &layout != &c.layouts.back() && layout.storage == Storage::full &&
                              layout.type == c.layouts.back().type &&
                              layout.transposed == c.layouts.back().transposed;
    if (!is_candidate || !choose.flag(kAliases)) continue;
    layout = c.layouts.back();
    layout.is_output = true;
  }
}

// 2i and 1 + i pass for zero and one if only their real parts are tested.
Number choose_factor(bool is_real, bool is_beta, Chooser& choose) {
  const Number general = is_beta ? Number(-3, is_real ? 0 : 1) : Number(2, is_real ? 0 : -3);
  if (!choose.exhausts(kFactors)) {
    return choose.among<Number>(kAtRandom, {general, general, 1, is_beta ? 0.0 : -1.0});
  }
  const auto factor =
      choose.among<Number>(kFactors, {general, 0, 1, -1, Number(0, 2), Number(1, 1)});
  return is_real ? factor.real() + factor.imag() : factor;
}

// Entries that the flag implies must not be read.
std::array<double, 5> choose_rotm_param(Chooser& choose) {
  using Param = std::array<double, 5>;
  return choose.among<Param>(kFlags | kFactors, {{-1, 2, -3, 4, 5},
                                                 {0, kNaN, -3, 4, kNaN},
                                                 {1, 2, kNaN, kNaN, 5},
                                                 {-2, kNaN, kNaN, kNaN, kNaN}});
}

Case choose_case(const Routine& routine, const Shapes& shapes, Chooser& choose) {
  Case c;
  c.routine = &routine;
  const Shape& shape = shapes[choose.index(kShapes, std::ssize(shapes))];
  c.type = choose_type(routine, choose);
  if (routine.has_side()) c.side = choose.among(kLayouts, {Side::left, Side::right});
  const bool contiguous = !choose.exhausts(kFlags) &&
                          choose.flag(routine.family == Family::vector ? kLayouts : kAtRandom);
  for (const Parameter& parameter : routine.parameters) {
    c.layouts.push_back(choose_layout(c, parameter, shape, contiguous, choose));
  }
  choose_aliases(c, choose);
  if (routine.is({Op::add, Op::add_mixed})) {
    c.overflow = choose.among(kFlags, {Overflow::infinity, Overflow::saturate});
  }
  if (routine.factors > 0) c.alpha = choose_factor(c.alpha_is_real(), false, choose);
  if (routine.factors > 1) c.beta = choose_factor(c.beta_is_real(), true, choose);
  if (routine.factors > 0 || routine.op == Op::rotm ||
      routine.parameters.back().access == Access::result) {
    c.factors_on_device = choose.flag(kFactors);
  }
  if (routine.op == Op::rotm) c.param = choose_rotm_param(choose);
  return c;
}

const char* name_of(Type type) { return std::array{"s", "d", "c", "z", "bf16"}[int(type)]; }

void describe(std::ostream& out, const Layout& layout) {
  out << name_of(layout.type) << ' ' << layout.rows;
  if (layout.storage == Storage::vector) {
    out << " stride " << layout.step;
  } else {
    out << 'x' << layout.cols;
    if (layout.storage == Storage::band) out << " band -" << layout.below << " +" << layout.above;
    if (layout.storage == Storage::packed) out << " packed";
    if (layout.storage != Storage::packed) out << " ld " << layout.step;
  }
  if (layout.structure != Structure::general) {
    out << std::array{"", " symmetric", " hermitian", " triangular"}[int(layout.structure)]
        << (layout.uplo == Uplo::upper ? " upper" : " lower");
  }
  if (layout.diag == Diag::unit) out << " unit";
  if (layout.transposed) out << " by rows";
  if (layout.conjugated) out << " conjugated";
  if (layout.is_output) out << " (is the output)";
}

}  // namespace

bool Case::alpha_is_real() const {
  return !is_complex(type) || routine->is({Op::scal_real, Op::rot}) ||
         (has_hermitian_output() && routine->is({Op::syr, Op::syrk}));
}

bool Case::beta_is_real() const {
  return !is_complex(type) || routine->op == Op::rot || has_hermitian_output();
}

bool Case::has_real_type(int factor) const {
  const bool is_real = (factor == 0 ? alpha : beta).imag() == 0;
  return routine->is({Op::scal_real, Op::rot}) || (is_real && (seed >> factor & 1) != 0);
}

std::string describe(const Case& c) {
  std::ostringstream out;
  out << c.routine->label;
  if (c.routine->has_side()) out << (c.side == Side::left ? " left" : " right");
  if (c.routine->factors > 0) out << " alpha " << c.alpha;
  if (c.routine->factors > 1) out << " beta " << c.beta;
  if (c.factors_on_device) out << " on device";
  if (c.overflow == Overflow::saturate) out << " saturating";
  if (c.routine->op == Op::rotm) out << " flag " << c.param[0];
  for (std::size_t i = 0; i < c.layouts.size(); ++i) {
    if (c.routine->parameters[i].access == Access::result) continue;
    describe(out << "; " << c.routine->parameters[i].name << ": ", c.layouts[i]);
  }
  return out.str();
}

std::vector<Case> cases(const Routine& routine, const Shapes& shapes, int exhaustive, int repeats) {
  Random random(routine.label + std::to_string(exhaustive) + ' ' + std::to_string(shapes[0].m));
  std::vector<Case> all;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    Chooser choose(exhaustive, random);
    do {
      all.push_back(choose_case(routine, shapes, choose));
      all.back().seed = random.next();
    } while (choose.advance());
  }
  // One from each run of cases, at random: a fixed step would fall in with some wheel's period.
  const Index step = thinning();
  std::vector<Case> kept;
  for (Index first = 0; first < std::ssize(all); first += step) {
    kept.push_back(std::move(all[first + random.below(std::min(step, std::ssize(all) - first))]));
  }
  return kept;
}

}  // namespace ridge::test
