#include "bench/check.h"

#include <algorithm>
#include <limits>

namespace ridge::cli {
namespace {

// In [-1, 1), and exact in a type of `bytes`. Being a function of the position, the data that a
// call started from needs no copy.
double noise(Index position, int bytes) {
  std::uint64_t bits = static_cast<std::uint64_t>(position + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93;
  bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93;
  const int dropped = bytes == 8 ? 11 : bytes == 4 ? 42 : 56;
  return static_cast<double>(static_cast<std::int64_t>(bits >> dropped << dropped)) * 0x1p-63;
}

double load(const Operand& x, const char* memory, Index part) {
  const void* data = memory + x.start;
  if (x.part_bytes == 8) return static_cast<const double*>(data)[part];
  if (x.part_bytes == 4) return static_cast<const float*>(data)[part];
  return static_cast<float>(static_cast<const BFloat16*>(data)[part]);
}

void store(const Operand& x, char* memory, Index part, double value) {
  void* data = memory + x.start;
  if (x.part_bytes == 8) static_cast<double*>(data)[part] = value;
  if (x.part_bytes == 4) static_cast<float*>(data)[part] = static_cast<float>(value);
  if (x.part_bytes == 2) static_cast<BFloat16*>(data)[part] = BFloat16(static_cast<float>(value));
}

Index position(const Operand& x, Index i, Index j) {
  if (x.storage == Storage::vector) return (x.stride > 0 ? i : i + 1 - x.rows) * x.stride;
  if (x.storage == Storage::band) return x.above + i - j + j * x.stride;
  if (x.storage == Storage::packed) return i + j * (x.upper ? j + 1 : 2 * x.rows - j - 1) / 2;
  return i + j * x.stride;
}

// An operand as the mathematics sees it: before the call, or after it if `memory` is given.
struct View {
  explicit View(const Operand& operand, const char* after = nullptr) : x(operand), memory(after) {
    // A power of two near 1 / sqrt(a row's length) keeps a triangle well conditioned.
    const auto length = static_cast<std::uint64_t>(std::min(x.below + x.above + 1, x.rows));
    if (x.triangular) scale = std::ldexp(0.5, -static_cast<int>(std::bit_width(length) / 2));
  }

  double part(Index at, bool on_diagonal = false) const {
    if (memory != nullptr) return load(x, memory, at);
    const double value = noise((x.start << 20) + at, x.part_bytes);
    if (!x.triangular) return value;
    return on_diagonal ? static_cast<float>(value + 2) : value * scale;
  }

  // Only for first(i) <= j < last(i).
  Number operator()(Index i, Index j) const {
    if (x.transposed) std::swap(i, j);
    const bool across = x.mirrored && (x.upper ? i > j : i < j);
    if (across) std::swap(i, j);
    if (i == j && x.unit) return 1;
    const Index at = position(x, i, j) * x.parts;
    const double imaginary = x.parts == 1 || (i == j && x.hermitian) ? 0 : part(at + 1, i == j);
    return {part(at, i == j), x.conjugated != (across && x.hermitian) ? -imaginary : imaginary};
  }

  Index rows() const { return x.transposed ? x.cols : x.rows; }
  Index cols() const { return x.transposed ? x.rows : x.cols; }
  Index reach(bool down) const { return x.mirrored ? x.below + x.above : down ? x.below : x.above; }
  Index first(Index i) const { return std::max<Index>(i - reach(!x.transposed), 0); }
  Index last(Index i) const { return std::min(i + reach(x.transposed) + 1, cols()); }

  Operand x;
  const char* memory;
  double scale = 1;
};

struct Sum {
  void add(Number factor, const Sum& term) {
    value += factor * term.value;
    squares += square(factor) * term.squares;
  }
  static double square(Number z) { return z.real() * z.real() + z.imag() * z.imag(); }

  Number value;
  double squares = 0;  // Of the terms.
};

// A factor times at most two operands.
struct Term {
  Number factor;
  std::vector<View> views{};
  std::vector<Sum> probed{};  // The second operand times the probe.
};

// As terms that should add up to zero.
std::vector<Term> read_equation(const Case& c, const char* memory, const std::string& equation) {
  double sign = 1;
  std::vector<Term> terms = {{sign}};
  for (const std::string& word : split(equation)) {
    if (word == "=" || word == "+") {
      terms.push_back({sign = word == "=" ? -1 : sign});
    } else if (word == "alpha" || word == "alpha*" || word == "beta") {
      terms.back().factor *= word == "beta" ? c.beta : word == "alpha" ? c.alpha : conj(c.alpha);
    } else {
      Operand x = c.operands[word[0] - 'A'];
      x.transposed ^= word.ends_with("^T") || word.ends_with("^H");
      x.conjugated ^= word.ends_with("^H");
      terms.back().views.emplace_back(x, word.ends_with('!') ? memory : nullptr);
    }
  }
  return terms;
}

// Rounding errors add up like a random walk, so a sum of k terms is off by about sqrt(k) epsilon
// times the size of its partial sums. The factor of 8 puts an honest miss beyond all likelihood.
// The second root allows for this file's own sums.
double tolerance(const Case& c, Index depth, Index width) {
  const double epsilon = c.is_double ? 0x1p-52 : 0x1p-23;
  return 8 * (epsilon * std::sqrt(depth + 2) + 0x1p-52 * std::sqrt(depth + width));
}

// Freivalds's test: multiplies each term by one random vector, and compares row by row. Where the
// output is a triangle, the rows go from shortest to longest and each brings in one more column.
bool holds(const Case& c, const char* memory, const std::string& equation) {
  std::vector<Term> terms = read_equation(c, memory, equation);
  const View out(c.operands[2]);
  const auto probe = [](Index j) {
    const double weight = 1.5 + noise(-2 - j, 8) / 2;
    return Sum{weight, weight * weight};
  };
  const Sum only = probe(0);
  for (Index step = 0; step < out.rows(); ++step) {
    const Index i = out.x.half && out.x.upper ? out.rows() - 1 - step : step;
    Number residual;
    double size = 0;
    Index depth = 0;
    for (auto& [factor, views, probed] : terms) {
      Sum sum = views.empty() ? only : Sum{};
      if (views.size() == 1)
        for (Index j = out.first(i); j < out.last(i); ++j) sum.add(views[0](i, j), probe(j));
      if (views.size() == 2) {
        const View &left = views[0], &right = views[1];
        const bool narrow = out.cols() == 1;  // Then nothing as long as a vector need be kept.
        if (!narrow && (step == 0 || out.x.half)) {
          probed.resize(right.rows());
          for (Index j = out.x.half ? i : 0; j < (out.x.half ? i + 1 : out.cols()); ++j)
            for (Index p = 0; p < right.rows(); ++p) probed[p].add(right(p, j), probe(j));
        }
        for (Index p = left.first(i), last = left.last(i); p < last; ++p) {
          if (narrow)
            sum.add(left(i, p) * right(p, 0), only);
          else
            sum.add(left(i, p), probed[p]);
        }
        depth += std::max<Index>(left.last(i) - left.first(i), 0);
      }
      residual += factor * sum.value;
      size += std::sqrt(Sum::square(factor) * (sum.squares + Sum::square(sum.value)));
    }
    const double allowed = tolerance(c, depth, out.cols()) * size;
    if (!(std::sqrt(Sum::square(residual)) <= allowed && std::isfinite(allowed))) return false;
  }
  return true;
}

bool reduction_is_right(const Case& c, const char* memory) {
  const View x(c.operands[0]);
  const std::string_view kind = c.routine->definition;
  const auto magnitude = [&](Index i) {
    return std::abs(x(i, 0).real()) + std::abs(x(i, 0).imag());
  };
  double sum = 0, squares = 0, largest = 0, smallest = std::numeric_limits<double>::infinity();
  for (Index i = 0; i < x.rows(); ++i) {
    const double size = magnitude(i);
    sum += size, squares += Sum::square(x(i, 0));
    largest = std::max(largest, size), smallest = std::min(smallest, size);
  }
  const double got = load(c.operands[2], memory, 0);
  if (kind == "norm" || kind == "sum") {
    const double want = kind == "sum" ? sum : std::sqrt(squares);
    return std::abs(got - want) <= tolerance(c, x.rows(), 1) * want;
  }
  if (got < 1 || got > static_cast<double>(x.rows())) return false;
  const double want = kind == "largest" ? largest : smallest;
  return std::abs(magnitude(static_cast<Index>(got) - 1) - want) <= tolerance(c, 0, 0) * want;
}

// add promises its bits.
bool add_is_right(const Case& c, const char* memory) {
  const View r(c.operands[0]), old(c.operands[1]), d(c.operands[2], memory);
  const auto narrow = [](double value) { return static_cast<float>(value); };
  for (Index j = 0; j < d.x.cols; ++j)
    for (Index at = j * d.x.stride; at < j * d.x.stride + d.x.rows; ++at) {
      const float want = std::fma(narrow(c.alpha.real()), narrow(r.part(at)),
                                  narrow(c.beta.real()) * narrow(old.part(at)));
      if (d.part(at) != (d.x.part_bytes == 2 ? static_cast<float>(BFloat16(want)) : want))
        return false;
    }
  return true;
}

}  // namespace

void fill(const Case& c, char* memory, Fill what) {
  for (const Operand& x : c.operands) {
    const bool tame = what == Fill::for_timing && x.triangular;
    if (what != Fill::all && !x.written && x.storage != Storage::returned && !tame) continue;
    View before(x);
    if (tame) before.scale = 0x1p-30;
    for (Index at = 0; at < x.extent * x.parts; ++at) store(x, memory, at, before.part(at));
    for (Index i = 0; x.triangular && i < x.rows; ++i)
      for (int part = 0; part < x.parts; ++part) {
        const Index at = position(x, i, i) * x.parts + part;
        store(x, memory, at, tame ? 1 - part : before.part(at, true));
      }
  }
}

bool is_right(const Case& c, const char* memory) {
  if (c.is_add()) return add_is_right(c, memory);
  if (split(c.routine->definition).size() == 1) return reduction_is_right(c, memory);
  return std::ranges::all_of(split(c.routine->definition, ";"), [&](const std::string& equation) {
    return holds(c, memory, equation);
  });
}

}  // namespace ridge::cli
