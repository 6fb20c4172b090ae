// What the core asks of the CUDA back end. A job is a plain structure that says all about one call:
// src/ops fills it in, and most go on unchanged to be a kernel's parameter. Their arguments have
// been checked, and no output is empty. Nothing here needs CUDA.
#pragma once

#include <ridge/elementwise.h>

#include <cstddef>
#include <memory>

namespace ridge::cuda {

/// Laid out as std::complex, which device code cannot use.
template <class R>
struct Complex {
  R re;
  R im;
};

/// An alpha or a beta.
template <class T>
struct Factor {
  T value{};
  const void* address = nullptr;  ///< In device memory. If set, it replaces `value`.
  bool is_real = false;           ///< Whether only a real part is to be read there.
  bool conjugated = false;
};

/// A vector by its first element, which is not its lowest if `step` is negative.
template <class T>
struct Strided {
  T* first = nullptr;
  Index step = 1;
  bool conjugated = false;

  constexpr T* at(Index i) const { return first + i * step; }
};

/// A matrix in full, band or packed storage. Column j holds rows j - above to j + below, and its
/// row 0 is, or would be, at base + j step + curve j (j + 1) / 2.
template <class T>
struct Columns {
  T* base;
  Index rows;
  Index cols;
  Index above;
  Index below;
  Index step;
  Index curve = 0;

  constexpr T* column(Index j) const { return base + j * step + curve * (j * (j + 1) / 2); }
  constexpr bool holds(Index i, Index j) const {
    return i >= 0 && i < rows && j < cols && i >= j - above && i <= j + below;
  }
};

/// A matrix in full storage, of which one step is 1.
template <class T>
struct Operand {
  const T* data;
  Index row_step;
  Index col_step;
  bool conjugated = false;
  /// If symmetric or Hermitian, it is stored by columns and only `uplo` is read.
  detail::Structure structure = detail::Structure::general;
  Uplo uplo = Uplo::upper;

  constexpr const T* at(Index i, Index j) const { return data + i * row_step + j * col_step; }
};

/// Where an operand is in member b of a batch: `stride` b elements after the job's own, or else
/// `offset` elements after pointers[b]. The pointers are in device memory.
struct Members {
  Index stride = 0;
  const void* const* pointers = nullptr;
  Index offset = 0;
};

/// One device's stream and working memory: see queue.h.
class Queue;

/// Runs a job of the type that it was found for.
using Entry = void (*)(Queue& queue, const void* job);

/// All that the core takes from the CUDA library, which exports it as `ridgeblas_cuda_library`.
struct Library {
  const char* version;
  /// Owns its working memory if `workspace` is null.
  std::shared_ptr<Queue> (*open)(int device, void* stream, void* workspace, std::size_t bytes);
  /// By typeid(Job).name(). Null if there is none.
  Entry (*find)(const char* job_type);
};

/// Returns when all earlier jobs have finished.
struct Wait {};

// Level 1. S is the type in memory, and T the one that arithmetic is done in.

enum class Formula : std::uint8_t {
  copy,         ///< y = x.
  scale,        ///< y = alpha y, even if alpha is zero.
  scale_parts,  ///< The same, where alpha is real and meets each part of y by itself.
  combine,      ///< y = alpha x + beta y, reading nothing whose factor is zero.
  swap,         ///< (x, y) = (y, x).
  rotate,       ///< (x, y) = (alpha x + beta y, alpha y - beta x), where both are real.
  rotate_by_h,  ///< As rotm.
};

template <class S, class T = S>
struct Map {
  Formula formula;
  Index size;
  Strided<S> x;  ///< Written only by the last three formulas.
  Strided<S> y;
  Factor<T> alpha{};
  Factor<T> beta{};
  Factor<T> param[5]{};  ///< rotm's.
};

enum class Measure : std::uint8_t { dot, dot_in_double, norm, magnitudes, largest, smallest };

/// `size` may be zero. The result is a T, a double, a real number or an Index, as in level1.h.
template <class S, class T = S>
struct Reduction {
  Measure measure;
  Index size;
  Strided<const S> x;
  Strided<const S> y;
  void* result;
  bool is_for_host;  ///< If so, the job waits for the result.
};

template <class T>
struct MakeRotation {
  T* a;
  T* b;
  void* c;
  T* s;
};

template <class T>
struct MakeModifiedRotation {
  T* d1;
  T* d2;
  T* x;
  const T* y;
  T* param;
};

// Level 2.

/// The stored columns are added up with x as weights (down), each multiplied with x (across), or
/// used both ways, with the diagonal counted once.
enum class Pass : std::uint8_t { down, across, both };

template <class T>
struct Sweep {
  Columns<const T> a;
  Pass pass;
  bool conjugate_down;
  bool conjugate_across;  ///< If it differs from conjugate_down, `both` is Hermitian.
};

/// y = alpha (the sweep's product with x) + beta y, for each of `count` members. y may be x.
template <class T>
struct VectorProduct {
  Sweep<T> sweep;
  Factor<T> alpha;
  Strided<const T> x;
  Factor<T> beta;
  Strided<T> y;
  Index count = 1;
  Members a_members{};
  Members x_members{};
  Members y_members{};
};

/// Solves in place with a triangle that includes its diagonal, which is not read if `unit`.
template <class T>
struct VectorSolve {
  Sweep<T> sweep;
  bool unit;
  Strided<T> x;
};

/// Adds one or two terms alpha x y^T to the stored elements.
template <class T>
struct RankUpdate {
  struct Term {
    Factor<T> alpha;
    Strided<const T> x;
    Strided<const T> y;
  };

  Columns<T> a;
  bool real_diagonal;
  int count;
  Term terms[2];
};

// Level 3.

/// C = alpha A B + beta C on the elements that C holds, for each of `count` members. `depth` may be
/// zero.
template <class T>
struct Product {
  Columns<T> c;
  Index depth;
  Operand<T> a;
  Operand<T> b;
  Factor<T> alpha;
  Factor<T> beta;
  bool real_diagonal = false;
  Index count = 1;
  Members a_members{};
  Members b_members{};
  Members c_members{};
};

/// B = alpha A B or alpha B A, with the inverse of A if `solve`.
template <class T>
struct TriangularProduct {
  Side side;
  Operand<T> a;
  Uplo uplo;
  bool unit;
  bool solve;
  Factor<T> alpha;
  Columns<T> b;
};

// Element by element.

/// D = alpha R + beta C.
template <class T>
struct Sum {
  Factor<T> alpha;
  detail::Encoded<const void> r;
  Factor<T> beta;
  detail::Encoded<const void> c;
  detail::Encoded<void> d;
  bool saturate;
};

/// C = diag(x) A or A diag(x).
template <class T>
struct DiagonalProduct {
  Side side;
  Strided<const T> x;
  Operand<T> a;
  Columns<T> c;
};

/// Copies the elements that `packed` holds to their places in `full`, or from them.
template <class T>
struct TriangleCopy {
  Columns<T> packed;
  Operand<T> full;
  bool unpacks;
  bool conjugates;
};

}  // namespace ridge::cuda
