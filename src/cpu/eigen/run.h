// The eigenproblems' runner, and its steps.
#pragma once

#include "cpu/eigen/kernels.h"

namespace ridge::cpu {

RIDGE_RUNNER(const Backend&, Spectrum)

/// Working memory that is taken at once, so that a routine knows before it writes whether it can
/// finish.
class Arena {
 public:
  explicit Arena(void* data = nullptr) : data_(static_cast<char*>(data)) {}

  /// Without data it only counts.
  template <class T>
  T* take(Index count) {
    const Index start = std::exchange(bytes_, bytes_ + round_up(count * kBytes<T>, kLineBytes));
    return data_ == nullptr ? nullptr : reinterpret_cast<T*>(data_ + start);
  }
  Index bytes() const { return bytes_; }

 private:
  char* data_;
  Index bytes_ = 0;
};

// tridiagonal.cpp. Reduces the lower triangle as sytrd does, but for what it leaves beside the
// diagonal. A may lie either way.
template <class T>
Index tridiagonal_bytes(Index n);
template <class T>
void tridiagonalise(const Backend& on, const Matrix<T>& a, Real<T>* d, Real<T>* e, T* tau,
                    Arena arena);

// bidiagonal.cpp: gebrd. It returns false, having done nothing, if memory has run out.
template <class T>
bool bidiagonalise(const Backend& on, const Spectrum<T>& job);

// divide.cpp. Each leaves the values in `d`, in LAPACK's order.
template <class R>
Index division_bytes(Index n, Index rows);
/// The eigenvectors go to Q, if it has any rows; or multiply it, if it `is_given`.
template <class R>
void divide_tridiagonal(const Backend& on, Index n, R* d, const R* e, const Block<R>& q,
                        bool is_given, Arena arena);
/// For an upper bidiagonal matrix, U diag(d) V^T.
template <class R>
void divide_bidiagonal(const Backend& on, Index n, R* d, const R* e, const Block<R>& u,
                       const Block<R>& v, Arena arena);

// symmetric.cpp: syev and its like. It returns false, having done nothing, if memory has run out.
template <class T>
bool solve_symmetric(const Backend& on, const Spectrum<T>& job);

// hessenberg.cpp: laqr5, likewise.
template <class T>
bool sweep(const Backend& on, const Spectrum<T>& job);

// norms.cpp: lange. `work` holds a column, for the norm by rows.
template <class T>
Real<T> norm_of(const Block<T>& a, Norm norm, Real<T>* work);

}  // namespace ridge::cpu
