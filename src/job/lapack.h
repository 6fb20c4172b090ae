// LAPACK's jobs. Each is one routine's work, on matrices in its storage. The arguments have been
// checked, but any matrix may be empty.
#pragma once

#include <string_view>

#include "job/layout.h"

namespace ridge::job {

/// Places in kLapackRoutines.
// clang-format off
enum class Lapack : std::uint8_t {
  getrf, getrs, gesv, getri, gecon, laswp, potrf, potrs, posv, potri, pocon, lauum, trtri, trtrs,
  geqrf, gelqf, orgqr, orglq, ormqr, ormlq, gels, larfg, larf, larft, larfb
};
// clang-format on

/// A matrix by columns.
template <class T>
struct Block {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index step = 0;

  constexpr T* at(Index i, Index j) const { return data + i + j * step; }
  constexpr T& operator()(Index i, Index j) const { return *at(i, j); }
  constexpr Block block(Index i, Index j, Index height, Index width) const {
    return {at(i, j), height, width, step};
  }
  constexpr Block columns(Range some) const { return block(0, some.begin, rows, some.size()); }
  constexpr Matrix<T> view() const { return col_major(data, rows, cols, step); }
};

/// The caller's integers, of either width. They count rows from `origin`; we count from 0.
struct Pivots {
  void* data = nullptr;
  bool is_wide = false;
  Index origin = 1;

  RIDGE_INLINE Index operator[](Index i) const {
    return (is_wide ? static_cast<Index*>(data)[i] : static_cast<std::int32_t*>(data)[i]) - origin;
  }
  RIDGE_INLINE void set(Index i, Index row) const {
    if (is_wide) return void(static_cast<Index*>(data)[i] = row + origin);
    static_cast<std::int32_t*>(data)[i] = static_cast<std::int32_t>(row + origin);
  }
  /// For the part of the matrix that starts at row i.
  RIDGE_INLINE Pivots from(Index i) const {
    return {static_cast<char*>(data) + i * (is_wide ? 8 : 4), is_wide, origin + i};
  }
};

enum class Op : std::uint8_t { plain, transposed, adjoint };

/// LU, Cholesky and triangles. For laswp, `a` has one row for each pivot, and `op` says whether
/// they are taken backwards.
template <class T>
struct LinearSystem {
  Lapack routine;
  Uplo uplo = Uplo::upper;
  Diag diag = Diag::stored;
  Op op = Op::plain;
  Index* info =
      nullptr;  ///< Gets the place, from 1, of the first bad pivot. Otherwise it is left alone.
  Block<T> a;
  Block<T> b{};  ///< The right-hand sides, or else the routine's least workspace.
  Pivots pivots{};
  Real<T>* norm = nullptr;  ///< A's on the way in, and its reciprocal condition on the way out.
};

/// QR and LQ. `a` holds the reflectors, or gets them. For larfg it is x as a row, and `c` is alpha;
/// for larf it is v as a row, whose step may be negative.
template <class T>
struct Reflection {
  Lapack routine;
  Side side = Side::left;
  Op op = Op::plain;
  bool is_forwards = true;  ///< These two are for larft and larfb.
  bool is_by_rows = false;
  Index* info = nullptr;  ///< As LinearSystem's.
  Block<T> a;
  T* tau = nullptr;
  Index count = 0;  ///< Of reflectors.
  Block<T> c{};
  Block<T> t{};
  Strided<T> work{};  ///< For larf, and a row of larfb's.
};

struct LapackSignature {
  std::string_view real_name, complex_name;
  /// As `ridgeblas bench` takes them. Flags: s side, u triangle, t transposition, d diagonal.
  /// Sizes: m and n of the matrix, r right-hand sides, k reflectors.
  std::string_view arguments;
};

inline constexpr LapackSignature kLapackRoutines[] = {
    {"getrf", "getrf", "mn"},    {"getrs", "getrs", "tnr"},   {"gesv", "gesv", "nr"},
    {"getri", "getri", "n"},     {"gecon", "gecon", "n"},     {"laswp", "laswp", "mn"},
    {"potrf", "potrf", "un"},    {"potrs", "potrs", "unr"},   {"posv", "posv", "unr"},
    {"potri", "potri", "un"},    {"pocon", "pocon", "un"},    {"lauum", "lauum", "un"},
    {"trtri", "trtri", "udn"},   {"trtrs", "trtrs", "utdnr"}, {"geqrf", "geqrf", "mn"},
    {"gelqf", "gelqf", "mn"},    {"orgqr", "ungqr", "mnk"},   {"orglq", "unglq", "mnk"},
    {"ormqr", "unmqr", "stmnk"}, {"ormlq", "unmlq", "stmnk"}, {"gels", "gels", "tmnr"},
    {"larfg", "larfg", "n"},     {"larf", "larf", "smn"},     {"larft", "larft", "nk"},
    {"larfb", "larfb", "stmnk"},
};
constexpr const LapackSignature& signature_of(Lapack routine) {
  return kLapackRoutines[static_cast<int>(routine)];
}
static_assert(signature_of(Lapack::larfb).real_name == "larfb");

/// The customary count, to its leading terms.
constexpr double multiply_adds_in(Lapack routine, bool is_left, double m, double n, double r,
                                  double k) {
  using enum Lapack;
  const double shorter = std::min(m, n), longer = std::max(m, n), cube = n * n * n;
  const double factoring = shorter * shorter * (longer - shorter / 3);
  switch (routine) {
    case getrf:
      return factoring / 2;
    case getrs:
    case potrs:
      return n * n * r;
    case gesv:
      return cube / 3 + n * n * r;
    case posv:
      return cube / 6 + n * n * r;
    case getri:
      return 2 * cube / 3;
    case potri:
      return cube / 3;
    case potrf:
    case lauum:
    case trtri:
      return cube / 6;
    case trtrs:
      return n * n * r / 2;
    case gecon:
    case pocon:
      return 5 * n * n;
    case geqrf:
    case gelqf:
      return factoring;
    case orgqr:
    case orglq:
      return 2 * m * n * k - (m + n) * k * k + 2 * k * k * k / 3;
    case ormqr:
    case ormlq:
    case larfb:
      return 2 * m * n * k - (is_left ? n : m) * k * k;
    case gels:
      return factoring + r * shorter * (2 * longer - shorter / 2);
    case larfg:
      return 1.5 * n;
    case larf:
      return 2 * m * n;
    case larft:
      return k * k * (n - k / 3) / 2;
    default:
      return 0;
  }
}

}  // namespace ridge::job
