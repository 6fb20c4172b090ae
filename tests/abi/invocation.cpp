#include "invocation.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <tuple>

namespace ridge::abi_test {
namespace {

constexpr Number kAlpha(2, -1);
constexpr Number kBeta(-1, 2);

bool is_factor(const std::string& word) {
  return word == "alpha" || word == "beta" || word == "real";
}

// CBLAS numbers each kind of option upwards from a value of its own.
Index enumerator(const std::string& word, char letter) {
  const auto from = [&](Index first, const std::string& letters) {
    const std::size_t at = letters.find(letter);
    return at == std::string::npos ? 0 : first + static_cast<Index>(at);
  };
  if (word == "order") return from(101, "RC");
  if (word == "uplo") return from(121, "UL");
  if (word == "diag") return from(131, "NU");
  return word == "side" ? from(141, "LR") : from(111, "NTCR");
}

// x86-64 and AArch64 place reals apart from integers and pointers, and ignore surplus arguments,
// so this one signature can call every routine.
template <class R>
#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
R call(void* function, const std::array<double, 2>& reals, const std::array<std::uintptr_t, 16>& words) {
  return std::apply(
      [&](auto... word) {
        using Function = R(double, double, decltype(word)...);
        return reinterpret_cast<Function*>(function)(reals[0], reals[1], word...);
      },
      words);
}

}  // namespace

Invocation::Invocation(const Case& c)
    : case_(c), type_(c.routine->type), by_rows_(c.interface == Interface::row_major) {
  const std::vector<std::string>& words = c.routine->arguments;
  if (c.interface != Interface::fortran && c.routine->level > 1 && words[0] != "order") {
    arguments_.push_back({"order", by_rows_ ? 'R' : 'C'});
  }
  int factors = 0;
  auto letter = c.options.begin();
  for (const std::string& word : words) {
    Argument& argument = arguments_.emplace_back(Argument{word});
    if (is_option(word)) {
      argument.integer = static_cast<unsigned char>(*letter);
      options_[word.starts_with("op") && word != "opb" ? "opa" : word] = *letter;
      if (word == "order") by_rows_ = *letter == 'R';
      ++letter;
    } else if (is_factor(word)) {
      const Index shift = c.placement == Placement::misaligned ? real_size(type_) : 0;
      argument.address = argument.storage.data() + shift;
      store(type_, argument.address, factors++ == 0 ? kAlpha : kBeta);
    } else if (word.find(':') != std::string::npos) {
      add_operand(word);
      argument.address = operands_.back().data();
    } else if (word == "ld" || word == "ld2") {
      argument.integer = word == "ld" ? operands_.back().before().ld : operands_.back().after().ld;
    } else if (word == "inc") {
      const Index step = operands_.back().before().ld;
      argument.integer = c.shape.increment < 0 ? -step : step;
    } else {
      argument.integer = word == "kl" ? c.shape.k / 2 : size(word[0]);
    }
  }
}

Index Invocation::size(char letter) const {
  const char op = options_.at("opa");
  const bool transposes = op == 'T' || op == 'C';
  const Shape& shape = case_.shape;
  if (letter == 's') return options_.at("side") == 'L' ? shape.m : shape.n;
  if (letter == 'r' || letter == 'c') return (letter == 'c') == transposes ? shape.m : shape.n;
  return letter == 'm' ? shape.m : letter == 'n' ? shape.n : shape.k;
}

// `word` is an operand's, without the mark of an output.
Layout Invocation::layout_of(const std::string& word) const {
  const char kind = word[0];
  if (kind == 'R') return {5, 1, 5};
  Index rows = std::max<Index>(size(word[2]), 0);
  Index cols = std::max<Index>(size(word.back()), 0);
  if (kind == 'P') return {rows * (rows + 1) / 2, 1, 0};

  const bool transposed =
      (kind == 'A' && options_.at("opa") != 'N') || (kind == 'B' && options_.at("opb") != 'N');
  if (transposed != by_rows_) std::swap(rows, cols);
  const Shape& shape = case_.shape;
  if (kind == 'x') rows = 1;
  if (kind == 'H') rows = shape.k + 1;
  if (kind == 'G') rows = shape.k / 2 + shape.k + 1;
  if (case_.placement == Placement::spread) return {rows, cols, (Index{1} << 32) / (cols - 2)};
  if (kind == 'x') return {1, cols, std::abs(shape.increment)};
  return {rows, cols, std::max<Index>(rows, 1) + shape.padding};
}

void Invocation::add_operand(const std::string& word) {
  const bool is_output = word[0] == '>';
  const std::string plain = word.substr(is_output);
  const Layout before = layout_of(plain);
  Layout after = before;
  if (case_.routine->family == "?imatcopy") {
    // With an odd k the leading dimension grows, and with an even one it loses its padding.
    after = layout_of("M:rc");
    after.ld += case_.shape.k % 2 == 1 ? case_.shape.padding : -case_.shape.padding;
  }
  Operand& operand = operands_.emplace_back(type_, before, after, case_.placement);
  fill(operand, plain[0]);
  if (is_output) {
    outputs_.push_back(&operand);
  } else {
    operand.forbid_writes();
  }
}

void Invocation::fill(Operand& operand, char kind) {
  const double smallest = is_double(type_) ? std::numeric_limits<double>::denorm_min()
                                           : std::numeric_limits<float>::denorm_min();
  const double scale = case_.values == Values::exact     ? 1
                       : case_.values == Values::inexact ? 1.0 / 3
                                                         : smallest;
  const std::string& family = case_.routine->family;
  const bool solves = family.ends_with("sv") || family.ends_with("sm");
  const bool is_solved = solves && (kind == 'T' || kind == 'H' || kind == 'P');
  const auto element = [&](Index i, Index j) -> Number {
    // With entries only in even rows of odd columns, a solution stays small and exact.
    if (is_solved && i == j) return i % 3 == 0 ? 2 : -1;
    if (is_solved && (i % 2 != 0 || j % 2 == 0)) return 0;
    random_ = random_ * 6364136223846793005 + 1442695040888963407;
    const auto part = [&](int shift) { return static_cast<int>(random_ >> shift & 7) - 3; };
    return {scale * part(61), scale * part(58)};
  };

  const Layout& layout = operand.before();
  const bool upper = options_.contains("uplo") && (options_["uplo"] == 'U') != by_rows_;
  if (kind == 'P') {
    const Index n = case_.shape.n;
    for (Index j = 0, at = 0; j < n; ++j) {
      for (Index i = upper ? 0 : j; i < (upper ? j + 1 : n); ++i) operand.set(at++, element(i, j));
    }
    return;
  }
  for (Index j = 0; j < layout.cols; ++j) {
    const Index first_row = kind != 'H' ? 0 : upper ? j - case_.shape.k : j;
    for (Index i = 0; i < layout.rows; ++i)
      operand.set(i + j * layout.ld, element(first_row + i, j));
  }
  if (kind == 'R') operand.set(0, static_cast<double>(std::abs(case_.shape.n) % 4 - 2));
}

void Invocation::forbid_writes() {
  for (Operand* output : outputs_) output->forbid_writes();
}

Invocation& Invocation::bind(const Library& library) {
  function_ = library.find(case_.symbol());
  is_ilp64_ = library.is_ilp64();
  const bool is_fortran = case_.interface == Interface::fortran;
  auto* word = words_.begin();
  auto* real = reals_.begin();
  const auto pass = [&](const void* address) {
    *word++ = reinterpret_cast<std::uintptr_t>(address);
  };
  for (Argument& argument : arguments_) {
    if (is_factor(argument.word) && !is_fortran &&
        (argument.word == "real" || !is_complex(type_))) {
      std::memcpy(real++, argument.address, real_size(type_));
    } else if (argument.address != nullptr) {
      pass(argument.address);
    } else if (is_fortran) {
      // Rubbish follows the value, to catch a read that is too wide.
      argument.storage.fill(std::byte{0x5A});
      const std::size_t bytes = is_option(argument.word) ? 1 : is_ilp64_ ? 8 : 4;
      std::memcpy(argument.storage.data(), &argument.integer, bytes);
      pass(argument.storage.data());
    } else if (is_option(argument.word)) {
      *word++ = enumerator(argument.word, static_cast<char>(argument.integer));
    } else {
      *word++ = argument.integer;
    }
  }
  // Where Fortran would put the length of a string, this is as wrong as a C caller's leavings.
  pass(stored_result_.data());
  return *this;
}

Invocation& Invocation::run() {
  const Result result = case_.routine->result;
  const bool is_fortran = case_.interface == Interface::fortran;
  if (result == Result::none) {
    call<void>(function_, reals_, words_);
  } else if (result == Result::index) {
    result_ = is_fortran && !is_ilp64_
                  ? call<std::int32_t>(function_, reals_, words_)
                  : static_cast<double>(call<std::int64_t>(function_, reals_, words_));
  } else if (result != Result::element || !is_complex(type_)) {
    result_ = is_double(type_) || result == Result::wide ? call<double>(function_, reals_, words_)
                                                         : call<float>(function_, reals_, words_);
  } else if (!is_fortran) {
    call<void>(function_, reals_, words_);
    result_ = load(type_, stored_result_.data());
  } else if (type_ == 'c') {
    const auto value = call<__complex__ float>(function_, reals_, words_);
    result_ = {__real__ value, __imag__ value};
  } else {
    const auto value = call<__complex__ double>(function_, reals_, words_);
    result_ = {__real__ value, __imag__ value};
  }
  return *this;
}

Invocation& Invocation::run_reference() {
  static const Library reference = Library::reference();
  return run_extension() ? *this : bind(reference).run();
}

bool Invocation::run_extension() {
  const std::string& family = case_.routine->family;
  const Shape& shape = case_.shape;
  const Number alpha = is_complex(type_) ? kAlpha : kAlpha.real();
  const Number beta = is_complex(type_) ? kBeta : kBeta.real();
  Operand& first = operands_.front();
  Operand& last = operands_.back();
  const auto offset = [&](const Layout& layout, Index i, Index j) {
    return by_rows_ ? j + i * layout.ld : i + j * layout.ld;
  };
  const auto element = [&](const Operand& a, char op, Index i, Index j) {
    if (op == 'T' || op == 'C') std::swap(i, j);
    const Number value = a.get(offset(a.before(), i, j));
    return op == 'C' || op == 'R' ? std::conj(value) : value;
  };
  const char op_a = options_["opa"];

  if (family == "?axpby") {
    for (Index i = 0; i < shape.n; ++i) {
      const Index at = i * first.before().ld;
      last.set(at, alpha * first.get(at) + beta * last.get(at));
    }
  } else if (family == "i?amin") {
    const auto magnitude = [&](Index i) {
      const Number x = first.get(i * first.before().ld);
      return std::abs(x.real()) + std::abs(x.imag());
    };
    if (shape.n <= 0 || shape.increment <= 0) return true;
    Index best = 0;
    for (Index i = 1; i < shape.n; ++i) best = magnitude(i) < magnitude(best) ? i : best;
    result_ = static_cast<double>(best + (case_.interface == Interface::fortran));
  } else if (family.starts_with("?gemmt")) {
    const char op_b = options_["opb"];
    const bool upper = options_["uplo"] == 'U';
    for (Index j = 0; j < shape.n; ++j) {
      for (Index i = upper ? 0 : j; i < (upper ? j + 1 : shape.n); ++i) {
        Number sum = 0;
        for (Index p = 0; p < shape.k; ++p) {
          sum += element(first, op_a, i, p) * element(operands_[1], op_b, p, j);
        }
        last.set(offset(last.after(), i, j), alpha * sum + beta * element(last, 'N', i, j));
      }
    }
  } else if (family.ends_with("matcopy")) {
    const Index rows = size('r');
    std::vector<Number> copy(rows * size('c'));
    const auto count = static_cast<Index>(copy.size());
    for (Index at = 0; at < count; ++at) copy[at] = element(first, op_a, at % rows, at / rows);
    for (Index at = 0; at < count; ++at) {
      last.set(offset(last.after(), at % rows, at / rows), alpha * copy[at]);
    }
  } else {
    return false;
  }
  return true;
}

Digest Invocation::take_digest() {
  Digest hash = mix(0, result_);
  for (Operand* output : outputs_) hash = hash * 3 + output->take_digest();
  return hash;
}

}  // namespace ridge::abi_test
