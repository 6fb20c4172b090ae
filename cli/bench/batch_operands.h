// The data of one timed batch, and the check of its result.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "bench/cases.h"

namespace ridge::cli {

inline bool is_gemm(const std::string& name) { return name.ends_with("gemm_batch"); }
inline bool is_gemm(const Case& c) { return is_gemm(c.name); }

// Square members by columns, one after another. The output C starts as a copy of A.
template <class T>
class BatchOperands {
 public:
  explicit BatchOperands(const Case& subject)
      : order(subject.sizes[0]),
        count(subject.sizes[1]),
        a(order * order * count),
        b(a),
        pivots(order * count),
        info(count),
        case_(subject) {
    srand48(order);
    for (std::size_t i = 0; i < a.size(); ++i) a[i] = drand48() - 0.5, b[i] = drand48() - 0.5;
    c = a;
  }

  bool flips(int operand) const { return case_.flags[operand] == 'T'; }

  // After one call. It looks at members from the first to the last.
  bool is_right() const {
    constexpr Index kChecked = 50;
    for (Index k = 0; k < std::min(kChecked, count); ++k) {
      if (!is_right(count <= kChecked ? k : k * (count - 1) / (kChecked - 1))) return false;
    }
    return true;
  }

  Index order, count;
  std::vector<T> a, b, c;
  std::vector<std::int32_t> pivots, info;

 private:
  // C = A B + beta A, or P A = L U with no multiplier above 1, within the bound for any order of
  // summation.
  bool is_right(Index member) const {
    const Index n = order;
    const T* own_b = &b[member * n * n];
    const T* own_c = &c[member * n * n];
    std::vector<T> own_a(a.begin() + member * n * n, a.begin() + (member + 1) * n * n);
    const double epsilon = std::numeric_limits<T>::epsilon();
    for (Index i = 0; i < n && !is_gemm(case_); ++i) {
      const Index other = pivots[member * n + i] - 1;
      if (other < i || other >= n || info[member] != 0) return false;
      for (Index j = 0; j < n; ++j) std::swap(own_a[i + j * n], own_a[other + j * n]);
    }
    for (Index e = 0; e < n * n; ++e) {
      const Index i = e % n, j = e / n;
      long double error = is_gemm(case_) ? case_.beta.real() * own_a[e] - own_c[e] : -own_a[e];
      long double size = std::abs(own_a[e]);
      for (Index k = 0; k < (is_gemm(case_) ? n : std::min(i, j) + 1); ++k) {
        const Index at = flips(0) ? k + i * n : i + k * n;
        const long double left = is_gemm(case_) ? own_a[at] : k == i ? 1 : own_c[at];
        const long double term =
            left * (is_gemm(case_) ? own_b : own_c)[flips(1) ? j + k * n : k + j * n];
        error += term, size += std::abs(term);
      }
      if (!(std::abs(error) <= (n + 2) * epsilon * size)) return false;
      if (!is_gemm(case_) && i > j && std::abs(own_c[e]) > 1 + epsilon) return false;
    }
    return true;
  }

  const Case& case_;
};

}  // namespace ridge::cli
