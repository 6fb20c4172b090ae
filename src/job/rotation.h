// The parts of the plane rotations that both back ends compile.
#pragma once

#include <array>
#include <limits>
#include <utility>

namespace ridge::job {

/// std::abs, which is not constexpr.
template <class T>
constexpr T size_of(T value) {
  return value < 0 ? -value : value;
}

/// BLAS's z: the one number from which a real rotation of (a, b) can be rebuilt.
template <class T>
constexpr T rotation_code(T a, T b, T c, T s) {
  if (b == 0) return 0;
  return size_of(a) > size_of(b) ? s : c == 0 ? 1 : 1 / c;
}

/// As ridge::rotmg.
template <class T>
constexpr std::array<T, 5> modified_rotation(T& d1, T& d2, T& x, T y) {
  const auto give_up = [&] {
    d1 = d2 = x = 0;
    return std::array<T, 5>{-1, 0, 0, 0, 0};
  };
  if (d1 < 0) return give_up();
  const T p2 = d2 * y;
  if (p2 == 0) return {-2, 0, 0, 0, 0};
  const T p1 = d1 * x;
  const T q1 = p1 * x;
  const T q2 = p2 * y;

  // H is kept whole, implied entries too, so that a rescaling can simply scale a row.
  const bool keeps_order = size_of(q1) > size_of(q2);
  if (!keeps_order && q2 < 0) return give_up();
  T h11 = keeps_order ? 1 : p1 / p2;
  T h12 = keeps_order ? p2 / p1 : 1;
  T h21 = keeps_order ? -y / x : -1;
  T h22 = keeps_order ? 1 : x / y;
  const T growth = h11 * h22 - h12 * h21;
  if (growth <= 0) return give_up();
  if (!keeps_order) std::swap(d1, d2);
  d1 /= growth;
  d2 /= growth;
  x = (keeps_order ? x : y) * growth;

  bool rescaled = false;
  const auto rescale = [&](T& d, std::initializer_list<T*> row) {
    constexpr T kStep = 4096;
    constexpr T kLimit = kStep * kStep;
    while (d != 0 && size_of(d) <= std::numeric_limits<T>::max() &&
           (size_of(d) <= 1 / kLimit || size_of(d) >= kLimit)) {
      const T factor = size_of(d) < 1 ? 1 / kStep : kStep;
      d /= factor * factor;
      for (T* entry : row) *entry *= factor;
      rescaled = true;
    }
  };
  rescale(d1, {&h11, &h12, &x});
  rescale(d2, {&h21, &h22});
  if (rescaled) return {-1, h11, h21, h12, h22};
  if (keeps_order) return {0, 0, h21, h12, 0};
  return {1, h11, 0, 0, h22};
}

/// Calls visit(h11, h12, h21, h22) with the matrix that rotm's `param` stands for.
template <class T, class Visit>
__attribute__((always_inline)) inline void with_modified_rotation(const T* param, Visit visit) {
  const T flag = param[0];
  if (flag == -2) return;
  const bool has_unit_diagonal = flag == 0;
  const bool has_rest = flag < 0 || has_unit_diagonal;
  visit(has_unit_diagonal ? 1 : param[1], has_rest ? param[3] : 1, has_rest ? param[2] : -1,
        has_unit_diagonal ? 1 : param[4]);
}

}  // namespace ridge::job
