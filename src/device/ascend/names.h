// What to call a job in an error: its BLAS or LAPACK name, or else the C++ API's.
#pragma once

#include "job/backend.h"

namespace ridge::ascend {

using namespace job;

/// A place in "sdcz".
template <class T>
inline constexpr int kLetter = 2 * kComplex<T> + (sizeof(Real<T>) == 8);

template <class T>
std::string typed(std::string_view name) {
  return "sdcz"[kLetter<T>] + std::string(name);
}
template <class T>
std::string typed(Routine routine) {
  return signature_of(routine).name(kLetter<T>).data();
}
template <class T>
std::string typed(Lapack routine) {
  return std::string(signature_of(routine).real_name);
}

template <template <class> class Job, class T>
auto name_of(const Job<T>& job) -> decltype(typed<T>(job.routine)) {
  return typed<T>(job.routine);
}

// clang-format off
template <class S, class T> std::string name_of(const Map<S, T>& job) {
  return std::array{"copy", "scal", "scal_real", "axpy", "axpby", "swap", "rot", "rotm"}[int(job.formula)];
}
template <class S, class T> std::string name_of(const Reduction<S, T>& job) {
  return std::array{"dot", "dsdot", "nrm2", "asum", "iamax", "iamin"}[int(job.measure)];
}
template <class T> std::string name_of(const MakeRotation<T>&) { return "rotg"; }
template <class T> std::string name_of(const MakeModifiedRotation<T>&) { return "rotmg"; }
template <class T> std::string name_of(const TriangularProduct<T>& job) { return typed<T>(job.solve ? "trsm" : "trmm"); }
template <class T> std::string name_of(const Sum<T>&) { return "add in double"; }
template <class T> std::string name_of(const DiagonalProduct<T>&) { return "dgmm"; }
template <class T> std::string name_of(const TriangleCopy<T>&) { return "copy"; }
template <class T> std::string name_of(const batched::Groups<T>&) { return "batched gemm or gemv"; }
template <class T> std::string name_of(const batched::Factorings<T>&) { return "batched LU or QR"; }
inline std::string name_of(const mixed::Matmul&) { return "matmul"; }
inline std::string name_of(const mixed::Conversion&) { return "convert"; }
// clang-format on

}  // namespace ridge::ascend
