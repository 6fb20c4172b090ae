// LAPACK's jobs. Each is one routine's work, on matrices in its storage. The arguments have been
// checked, but any matrix may be empty.
#pragma once

#include <span>
#include <string_view>

#include "job/layout.h"

namespace ridge::job {

/// Places in kLapackRoutines.
// clang-format off
enum class Lapack : std::uint8_t {
  getrf, getrs, gesv, getri, gecon, laswp, potrf, potrs, posv, potri, pocon, lauum, trtri, trtrs,
  geqrf, gelqf, orgqr, orglq, ormqr, ormlq, gels, larfg, larf, larft, larfb,
  lange, lasr, syev, syevd, syevr, gebrd, lahqr, laqr5, bdsdc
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

enum class Norm : std::uint8_t { largest, by_columns, by_rows, frobenius, largest_part };

/// An `info` for a job that has done nothing.
inline constexpr Index kOutOfMemory = -1;

/// Eigenvalues and singular values, and what leads to them.
template <class T>
struct Spectrum {
  Lapack routine;
  Uplo uplo = Uplo::upper;
  Side side = Side::left;  ///< These two are for lasr.
  bool is_forwards = true;
  Norm norm = Norm::largest;
  Index* info = nullptr;  ///< Gets 1 if an element is not finite, or kOutOfMemory.
  Block<T> a{};
  /// The values, or the diagonal and the one beside it. For lasr the cosines and sines, and for
  /// lange the result and the workspace.
  Real<T>*d = nullptr, *e = nullptr;
  /// The eigenvectors, if wanted, which may be `a` itself. syevd then copies them there. Or U and
  /// V^T.
  Block<T> u{}, v{};
  T *tau = nullptr, *row_tau = nullptr;
  /// For QR sweeps: the rows and columns that they work on, and whether the rest of `a` follows.
  Range active{};
  bool is_whole = false;
  std::span<const std::complex<Real<T>>> shifts{};
};

struct LapackSignature {
  std::string_view real_name, complex_name;
  /// As `ridgeblas bench` takes them. Flags: s side, u triangle, t transposition, d diagonal,
  /// j whether there are vectors.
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
    {"larfb", "larfb", "stmnk"}, {"lange", "lange", "mn"},    {"lasr", "lasr", "smn"},
    {"syev", "heev", "jun"},     {"syevd", "heevd", "jun"},   {"syevr", "heevr", "jun"},
    {"gebrd", "gebrd", "mn"},    {"lahqr", "lahqr", "jn"},    {"laqr5", "laqr5", "jn"},
    {"bdsdc", "bdsdc", "un"},
};
constexpr const LapackSignature& signature_of(Lapack routine) {
  return kLapackRoutines[static_cast<int>(routine)];
}
static_assert(signature_of(Lapack::bdsdc).real_name == "bdsdc");

/// The customary count, to its leading terms. For eigenvalues, r is the number of vectors.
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
    case lasr:
      return 3 * m * n;
    case gebrd:
      return 2 * factoring;
    case syev:
    case syevd:
    case syevr:
      return 2 * cube / 3 + 5 * n * n * r / 3;
    case bdsdc:
      return 4 * cube / 3;
    default:
      return 0;
  }
}

}  // namespace ridge::job
