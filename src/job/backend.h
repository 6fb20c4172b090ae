// A back end is a table with a function for each job. Nothing above it asks which one it has.
#pragma once

#include <atomic>

#include "job/batch.h"
#include "job/jobs.h"
#include "job/lapack.h"

namespace ridge::mixed {
struct Matmul;
struct Conversion;
}  // namespace ridge::mixed

namespace ridge::job {

struct Backend;

template <class Job>
struct Entry {
  void (*run)(const Backend& on, const Job& job);
};

template <class... Jobs>
struct Entries : Entry<Jobs>... {
  /// Each entry calls Handler::run(on, job).
  template <class Handler>
  constexpr void fill() {
    ((Entry<Jobs>::run = [](const Backend& on, const Jobs& job) { Handler::run(on, job); }), ...);
  }
};

template <Measure kMeasure, class T>
using ResultOf = std::conditional_t<
    kMeasure == Measure::dot, Returned<T>,
    std::conditional_t<kMeasure == Measure::dot_in_double, double,
                       std::conditional_t<(kMeasure >= Measure::largest), Index, Real<T>>>>;

template <Formula kFormula, class T, class R = Real<T>>
__attribute__((noinline)) void map_by_job(const Backend& on, Index n, T* x, Index x_step, T* y,
                                          Index y_step, R, R, R, R);
template <Measure kMeasure, bool kConjugatesX, class T>
__attribute__((noinline)) ResultOf<kMeasure, T> reduce_by_job(const Backend& on, Index n,
                                                              const T* x, Index x_step, const T* y,
                                                              Index y_step);

/// Level 1 with its arguments in registers, since a short call takes less time than making a job.
/// Vectors are given by their first elements, and n is positive. Unless a back end has a faster
/// way, these make the job after all.
template <class T>
struct Maps {
  /// By Formula. The numbers are the parts of alpha and of beta, or h11, h12, h21 and h22.
  decltype(&map_by_job<Formula::copy, T>) by[8] = {
      map_by_job<Formula::copy, T>,        map_by_job<Formula::scale, T>,
      map_by_job<Formula::scale_parts, T>, map_by_job<Formula::add, T>,
      map_by_job<Formula::combine, T>,     map_by_job<Formula::swap, T>,
      map_by_job<Formula::rotate, T>,      map_by_job<Formula::rotate_by_h, T>};
};
template <class T>
struct Reductions {
  template <Measure kMeasure>
  using Of = decltype(&reduce_by_job<kMeasure, false, T>);

  /// The second conjugates x.
  Of<Measure::dot> dot[2] = {reduce_by_job<Measure::dot, false, T>,
                             reduce_by_job<Measure::dot, true, T>};
  Of<Measure::dot_in_double> dot_in_double = reduce_by_job<Measure::dot_in_double, false, T>;
  Of<Measure::norm> norm = reduce_by_job<Measure::norm, false, T>;
  Of<Measure::magnitudes> magnitudes = reduce_by_job<Measure::magnitudes, false, T>;
  /// The second is for the largest.
  Of<Measure::largest> extreme[2] = {reduce_by_job<Measure::smallest, false, T>,
                                     reduce_by_job<Measure::largest, false, T>};
};

template <class... T>
struct Table
    : Maps<T>...,
      Reductions<T>...,
      Entries<Map<T>..., Reduction<T>..., MakeRotation<T>..., VectorProduct<T>...,
              VectorSolve<T>..., Update<T>..., Product<T>..., TriangularProduct<T>..., Sum<T>...,
              DiagonalProduct<T>..., TriangleCopy<T>..., batched::Groups<T>..., LinearSystem<T>...,
              Reflection<T>..., Spectrum<T>..., MakeModifiedRotation<float>,
              MakeModifiedRotation<double>, batched::Factorings<float>, batched::Factorings<double>,
              Map<Float16, float>, Map<BFloat16, float>, Reduction<Float16, float>,
              Reduction<BFloat16, float>, mixed::Matmul, mixed::Conversion, Wait> {};

struct Backend : Table<float, double, std::complex<float>, std::complex<double>> {
  template <class Handler>
  static constexpr Backend of(Index (*prepacked_width)()) {
    Backend backend;
    backend.fill<Handler>();
    backend.prepacked_width = prepacked_width;
    return backend;
  }

  template <class Job>
  RIDGE_INLINE void run(const Job& job) const {
    Entry<Job>::run(*this, job);
  }
  template <class T>
  RIDGE_INLINE const Reductions<T>& reductions() const {
    return *this;
  }

  /// The columns in a panel of prepacked weights. With 1 they run along k.
  Index (*prepacked_width)() = nullptr;
  /// Whether its memory is out of the host's reach. If not, no job's factor has an address.
  bool has_own_memory = false;
  int threads = 0;                 ///< The most for one job, or 0 for the default.
  void* state = nullptr;           ///< The back end's own.
  const Backend* inner = nullptr;  ///< For one that watches jobs: to whose entries it passes them.
  /// A device's error for an operation that it lacks, after the operation's name.
  const char* refusal = nullptr;
};

template <Formula kFormula, class T, class R>
void map_by_job(const Backend& on, Index n, T* x, Index x_step, T* y, Index y_step, R a, R b, R c,
                R d) {
  Map<T> job{kFormula, n, {x, x_step}, {y, y_step}, number<T>(a, b), number<T>(c, d)};
  if (kFormula == Formula::rotate_by_h) {
    std::ranges::copy(std::initializer_list<T>{-1, a, c, b, d}, job.param);
  }
  on.run(job);
}

template <Measure kMeasure, bool kConjugatesX, class T>
ResultOf<kMeasure, T> reduce_by_job(const Backend& on, Index n, const T* x, Index x_step,
                                    const T* y, Index y_step) {
  ResultOf<kMeasure, T> result{};
  on.run(Reduction<T>{kMeasure, n, {x, x_step, kConjugatesX}, {y, y_step}, &result, true});
  return result;
}

/// What a device's library exports, as `ridgeblas_NAME_library`.
struct DeviceLibrary {
  const char* version;
  /// It owns its working memory if `workspace` is null.
  std::shared_ptr<Backend> (*open)(int device, void* stream, void* workspace, std::size_t bytes);
};

}  // namespace ridge::job

namespace ridge::detail {
/// The CPU's, for the BLAS fronts and a default Context. At first, one that sets that up.
RIDGE_API extern std::atomic<const job::Backend*> default_backend;
}  // namespace ridge::detail

/// Defined only by the trace, if that is preloaded. The core offers it each back end that it makes.
extern "C" RIDGE_API void ridgeblas_trace(ridge::job::Backend& backend, const char* version);
