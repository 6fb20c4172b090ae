#include "bench/lapack_problem.h"

#include <cstring>
#include <random>
#include <tuple>

#include "bench/calls.h"

namespace ridge::cli {
namespace {

using job::Lapack;

double norm_of(const std::vector<Number>& x) {
  double sum = 0;
  for (const Number& element : x) sum += std::norm(element);
  return std::sqrt(sum);
}

// Of `rows` elements, for the matrix element(i, j).
std::vector<Number> times(Index rows, const auto& element, const std::vector<Number>& x) {
  std::vector<Number> y(rows);
  for (Index j = 0; j < std::ssize(x); ++j) {
    for (Index i = 0; i < rows; ++i) y[i] += job::times<Number>(element(i, j), x[j]);
  }
  return y;
}

}  // namespace

Number LapackProblem::Array::operator[](Index i) const {
  const auto part = [&](Index k) -> double {
    return is_double ? reinterpret_cast<const double*>(bytes.data())[k]
                     : reinterpret_cast<const float*>(bytes.data())[k];
  };
  return {part(i * parts), parts == 2 ? part(i * parts + 1) : 0};
}

void LapackProblem::Array::set(Index i, Number value) {
  for (int k = 0; k < parts; ++k) {
    const double part = k == 0 ? value.real() : value.imag();
    is_double ? reinterpret_cast<double*>(bytes.data())[i * parts + k] = part
              : reinterpret_cast<float*>(bytes.data())[i * parts + k] = static_cast<float>(part);
  }
}

LapackProblem::LapackProblem(const Case& c, const LapackRoutine& routine, void* function)
    : case_(c),
      routine_(routine),
      function_(function),
      m_(c.sizes[0]),
      n_(c.sizes[1]),
      count_(c.sizes[2]),
      longer_(std::max(m_, n_)),
      given_a_{c.is_double, c.name[0] == 'c' || c.name[0] == 'z' ? 2 : 1},
      given_b_(given_a_),
      a_(given_a_),
      b_(given_a_),
      tau_(given_a_),
      work_(given_a_),
      pivots_(2 * longer_) {
  std::minstd_rand random(m_ + n_);
  std::uniform_real_distribution<double> part(-1, 1);
  for (const auto& [array, size] : {std::pair(&given_a_, m_ * n_), {&given_b_, longer_ * count_}}) {
    array->resize(size);
    for (Index i = 0; i < size; ++i) array->set(i, {part(random), part(random)});
  }
  // Well conditioned. An LU's large elements lie off the diagonal, so that it has rows to swap.
  const Index shorter = std::min(m_, n_);
  const bool swaps = routine.arguments.find('P') != std::string_view::npos;
  for (Index j = 0; j < shorter; ++j) {
    given_a_.set((swaps ? (j * 1'000'003 + 1) % shorter : j) + j * m_, 4 + 4 * std::sqrt(shorter));
  }
  for (Index i = 0; i < m_ * n_ && c.flags.size() == 2 && c.flags[1] == 'U'; ++i) {
    given_a_.set(i, given_a_[i] / static_cast<double>(n_));  // Beside a unit diagonal.
  }
  a_ = given_a_, b_ = given_b_;
  tau_.resize(shorter), work_.resize(1);

  const auto list_arguments = [&] {
    arguments_.fill(std::bit_cast<void*>(std::uintptr_t{1}));  // The lengths of the flags.
    auto* next = arguments_.begin();
    const char* flag = c.flags.data();
    for (const char letter : routine.arguments) {
      if (letter == 'f') *next++ = const_cast<char*>(flag++);
      if (letter >= 'm') *next++ = letter == 'm' ? &m_ : letter == 'n' ? &n_ : &count_;
      if (letter == 'A') *next++ = a_.bytes.data(), *next++ = &m_;
      if (letter == 'B') *next++ = b_.bytes.data(), *next++ = &longer_;
      if (letter == 'P') *next++ = pivots_.data();
      if (letter == 'T') *next++ = tau_.bytes.data();
      if (letter == 'W') *next++ = work_.bytes.data(), *next++ = &length_;
    }
    *next = &info_;
  };
  list_arguments();
  if (!routine.arguments.ends_with('W')) return;
  call();
  work_.resize(length_ = static_cast<Index>(work_[0].real() * 1.001) + 1);
  list_arguments();
}

void LapackProblem::call() {
  using P = void*;
  std::apply(reinterpret_cast<void (*)(P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P)>(function_),
             arguments_);
}

double LapackProblem::time(Index calls) {
  const double start = now();
  for (; calls > 0; --calls) {
    std::ranges::copy(given_a_.bytes, a_.bytes.begin());
    std::ranges::copy(given_b_.bytes, b_.bytes.begin());
    call();
  }
  return now() - start;
}

// As the routine understands it.
Number LapackProblem::given(Index i, Index j) const {
  const bool is_hermitian = routine_.routine == Lapack::potrf || routine_.routine == Lapack::posv;
  const bool is_mirrored = is_hermitian && (case_.flags[0] == 'U' ? i > j : i < j);
  return is_mirrored ? std::conj(given_a_[j + i * m_]) : given_a_[i + j * m_];
}

LapackProblem::Numbers LapackProblem::times_triangle(const Array& a, const Numbers& x,
                                                     bool is_upper, bool is_adjoint,
                                                     bool is_unit) const {
  return times(
      is_upper ? std::min(m_, n_) : m_,
      [&](Index i, Index j) {
        if (is_adjoint) std::swap(i, j);
        const Number stored = i == j && is_unit              ? 1
                              : (is_upper ? i <= j : i >= j) ? a[i + j * m_]
                                                             : 0;
        return is_adjoint ? std::conj(stored) : stored;
      },
      x);
}

LapackProblem::Numbers LapackProblem::times_factors(const Array& a, const Numbers& x) const {
  if (routine_.routine != Lapack::getrf && routine_.routine != Lapack::geqrf) {
    const bool is_upper = case_.flags[0] == 'U';
    return times_triangle(a, times_triangle(a, x, is_upper, !is_upper, false), is_upper, is_upper,
                          false);
  }
  Numbers y = times_triangle(a, x, true, false, false);
  if (routine_.routine == Lapack::getrf) y = times_triangle(a, y, false, false, true);
  y.resize(m_);
  // A library with 64-bit integers leaves a zero in the second place.
  const Index spacing = pivots_[1] == 0 ? 2 : 1;
  for (Index k = std::min(m_, n_) - 1; k >= 0; --k) {
    if (routine_.routine == Lapack::getrf) {
      std::swap(y[k], y.at(pivots_[k * spacing] - 1));
      continue;
    }
    Number dot = y[k];
    for (Index i = k + 1; i < m_; ++i) dot += std::conj(a[i + k * m_]) * y[i];
    for (Index i = k; i < m_; ++i) y[i] -= (i == k ? 1 : a[i + k * m_]) * tau_[k] * dot;
  }
  return y;
}

bool LapackProblem::is_right() const {
  const auto given_at = [&](Index i, Index j) { return given(i, j); };
  std::minstd_rand random(m_);
  Numbers x(count_ > 0 ? count_ : n_), got, wanted;
  for (Number& element : x) element = 1 + static_cast<double>(random() % 1024) / 1024;
  const bool is_upper = case_.flags.starts_with('U'),
             is_unit = case_.flags.ends_with("U") && case_.flags.size() == 2;
  double scale = 0;
  if (count_ > 0) {
    wanted = times(
        m_, [&](Index i, Index j) { return given_b_[i + j * longer_]; }, x);
    got = times(m_, given_at,
                times(
                    n_, [&](Index i, Index j) { return b_[i + j * longer_]; }, x));
    if (m_ > n_) {  // The residual is orthogonal to A's columns.
      scale = norm_of(wanted) * std::sqrt(m_);
      for (Numbers* y : {&got, &wanted})
        *y = times(
            n_, [&](Index i, Index j) { return std::conj(given(j, i)); }, *y);
    }
  } else if (routine_.routine == Lapack::trtri) {
    got = times_triangle(a_, times_triangle(given_a_, x, is_upper, false, is_unit), is_upper, false,
                         is_unit),
    wanted = x;
  } else if (routine_.routine == Lapack::potri) {
    const auto inverse = [&](Index i, Index j) {
      return (is_upper ? i <= j : i >= j) ? a_[i + j * m_] : std::conj(a_[j + i * m_]);
    };
    got = times(n_, inverse, times_factors(given_a_, x)), wanted = x;
  } else {
    got = times_factors(a_, x), wanted = times(m_, given_at, x);
  }
  scale = std::max(scale, norm_of(wanted));
  for (std::size_t i = 0; i < got.size(); ++i) got[i] -= wanted[i];
  return info_ == 0 &&
         norm_of(got) <= 16 * std::sqrt(longer_) * (case_.is_double ? 0x1p-52 : 0x1p-23) * scale;
}

}  // namespace ridge::cli
