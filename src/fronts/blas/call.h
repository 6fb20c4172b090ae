// One call through either interface: checks its arguments and turns them into views.
//
// Options arrive as Fortran's capital letters, and arrays untyped, as CBLAS passes complex ones.
// Everything is inlined into the exported routine, where most of it folds to constants.
#pragma once

#include <ridge/ridge.h>

#include "errors.h"
#include "ops/meaning.h"

namespace ridge::abi {

using detail::Form;
using detail::kComplex;
using detail::Storage;
using detail::Structure;

using job::Formula;
using job::Routine;
using ops::default_backend;

// For the extensions that go through the C++ API. It leaves checking to us, and so never throws.
inline Context unchecked() { return detail::ContextAccess::unchecked(); }

// Some complex routines take real factors.
template <class T, bool kIsReal>
using RealIf = std::conditional_t<kIsReal, Real<T>, T>;

template <class T>
using Array = std::conditional_t<std::is_const_v<T>, const void*, void*>;

template <class T>
RIDGE_INLINE Vector<T> strided(Array<T> x, Index n, Index increment) {
  return vector(static_cast<T*>(x), n, increment);
}

// How one triangle is stored: the arguments that set trmv, tbmv and tpmv apart.
struct Stored {
  static Stored full(Index ld) { return {Storage::full, 0, ld}; }
  static Stored band(Index width, Index ld) { return {Storage::band, width, ld}; }
  static Stored packed() { return {Storage::packed, 0, 0}; }

  // The position of an argument that follows the matrix, given its position for full storage.
  int after(int position) const {
    return position + (storage == Storage::band) - (storage == Storage::packed);
  }

  Storage storage;
  Index width;
  Index ld;
};

constexpr Side side_of(char letter) { return letter == 'L' ? Side::left : Side::right; }

class Call {
 public:
  // A routine without a layout argument.
  explicit Call(const char* routine) : routine_(routine), shift_(0), layout_('C') {}
  // A routine whose first argument is the layout: C for column-major or R for row-major.
  Call(const char* routine, char layout) : routine_(routine), shift_(1), layout_(layout) {}

  // Each check reports a failure and returns false. Positions do not count the layout.
  RIDGE_INLINE bool require(int position, bool holds) const {
    if (!holds) report_bad_argument(routine_, position + shift_);
    return holds;
  }
  RIDGE_INLINE bool layout() const { return require(0, layout_ == 'C' || layout_ == 'R'); }
  RIDGE_INLINE bool op(int at, char c) const {
    return require(at, c == 'N' || c == 'T' || c == 'C');
  }
  RIDGE_INLINE bool uplo(int at, char c) const { return require(at, c == 'U' || c == 'L'); }
  RIDGE_INLINE bool diag(int at, char c) const { return require(at, c == 'N' || c == 'U'); }
  RIDGE_INLINE bool side(int at, char c) const { return require(at, c == 'L' || c == 'R'); }
  RIDGE_INLINE bool size(int at, Index n) const { return require(at, n >= 0); }
  RIDGE_INLINE bool increment(int at, Index n) const { return require(at, n != 0); }
  template <class View>
  RIDGE_INLINE bool leading(int at, const View& a) const {
    const Form& form = detail::Access::form(a);
    if (form.storage == Storage::packed) return true;
    if (form.storage == Storage::full) return require(at, form.ld >= form.rows && form.ld > 0);
    return require(at, form.ld > form.below && form.ld - form.below > form.above);
  }

  // op(A), which is rows x cols. The letter R conjugates without transposing.
  template <class T>
  RIDGE_INLINE Matrix<T> matrix(Array<T> a, Index rows, Index cols, Index ld, char op = 'N') const {
    const bool flip = flips(op);
    return {static_cast<T*>(a),
            {.rows = flip ? cols : rows,
             .cols = flip ? rows : cols,
             .ld = ld,
             .transposed = flip,
             .conjugated = conjugates<T>(op)}};
  }

  // op(A), where A itself is rows x cols.
  template <class T>
  RIDGE_INLINE Banded<T> band(Array<T> a, Index rows, Index cols, Index below, Index above,
                              Index ld, char op) const {
    const bool by_rows = layout_ == 'R';
    return {static_cast<T*>(a),
            {.rows = by_rows ? cols : rows,
             .cols = by_rows ? rows : cols,
             .ld = ld,
             .below = by_rows ? above : below,
             .above = by_rows ? below : above,
             .storage = Storage::band,
             .transposed = flips(op),
             .conjugated = conjugates<T>(op)}};
  }

  template <class T>
  RIDGE_INLINE Symmetric<T> symmetric(Array<T> a, Index n, Stored stored, char uplo,
                                      bool hermitian) const {
    const Structure structure = hermitian ? Structure::hermitian : Structure::symmetric;
    return {static_cast<T*>(a), triangle<T>(structure, n, stored, uplo, 'N', 'N')};
  }

  // op(A), where `uplo` names a triangle of A itself.
  template <class T>
  RIDGE_INLINE Triangular<T> triangular(Array<T> a, Index n, Stored stored, char uplo, char op,
                                        char diag) const {
    return {static_cast<T*>(a), triangle<T>(Structure::triangular, n, stored, uplo, op, diag)};
  }

 private:
  // Whether op(A) is the transpose of what lies in memory, read by columns.
  RIDGE_INLINE bool flips(char op) const { return (layout_ == 'R') != (op == 'T' || op == 'C'); }

  template <class T>
  RIDGE_INLINE static bool conjugates(char op) {
    return kComplex<std::remove_const_t<T>> && (op == 'C' || op == 'R');
  }

  template <class T>
  RIDGE_INLINE Form triangle(Structure structure, Index n, Stored stored, char uplo, char op,
                             char diag) const {
    const bool upper = (uplo == 'U') != (layout_ == 'R');
    return {.rows = n,
            .cols = n,
            .ld = stored.ld,
            .below = upper ? 0 : stored.width,
            .above = upper ? stored.width : 0,
            .storage = stored.storage,
            .structure = structure,
            .uplo = upper ? Uplo::upper : Uplo::lower,
            .diag = diag == 'U' ? Diag::unit : Diag::stored,
            .transposed = flips(op),
            .conjugated = conjugates<T>(op)};
  }

  const char* routine_;
  int shift_;
  char layout_;
};

}  // namespace ridge::abi
