// The operands of one LAPACK call, and whether what it leaves is right.
#pragma once

#include "bench/cases.h"
#include "job/lapack.h"

namespace ridge::cli {

// A routine that can be timed.
struct LapackRoutine {
  job::Lapack routine;
  // In calling order. f: the next flag. m, n, r: sizes. A, B: a matrix and its leading dimension.
  // P: pivots. T: tau. W: the workspace and its length. `info` follows.
  std::string_view arguments;
};
inline constexpr LapackRoutine kTimedRoutines[] = {
    {job::Lapack::getrf, "mnAP"},  {job::Lapack::gesv, "nrAPB"},   {job::Lapack::potrf, "fnA"},
    {job::Lapack::posv, "fnrAB"},  {job::Lapack::potri, "fnA"},    {job::Lapack::trtri, "ffnA"},
    {job::Lapack::geqrf, "mnATW"}, {job::Lapack::gels, "fmnrABW"},
};

class LapackProblem {
 public:
  // The case's sizes are m, n and r.
  LapackProblem(const Case& c, const LapackRoutine& routine, void* function);

  // Each call first copies its inputs in, as NumPy and R do.
  double time(Index calls);
  // By the factors' product with a random vector, or by the residual.
  bool is_right() const;

 private:
  using Numbers = std::vector<Number>;
  // An array in the routine's own type.
  struct Array {
    Number operator[](Index i) const;
    void set(Index i, Number value);
    void resize(Index count) { bytes.resize(count * parts * (is_double ? 8 : 4)); }

    bool is_double;
    int parts;
    std::vector<char> bytes{};
  };

  void call();
  Number given(Index i, Index j) const;
  Numbers times_triangle(const Array& a, const Numbers& x, bool is_upper, bool is_adjoint,
                         bool is_unit) const;
  Numbers times_factors(const Array& a, const Numbers& x) const;

  const Case& case_;
  const LapackRoutine& routine_;
  void* function_;
  // On a little-endian machine, these serve libraries of either integer width.
  Index m_, n_, count_, longer_, length_ = -1, info_ = 0;
  Array given_a_, given_b_, a_, b_, tau_, work_;
  std::vector<std::int32_t> pivots_;
  std::array<void*, 16> arguments_{};
};

}  // namespace ridge::cli
