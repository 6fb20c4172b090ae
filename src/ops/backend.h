// The seam between what an operation means and the back end that does it.
#pragma once

#include <typeinfo>

#include "cpu/layout.h"
#include "cpu/thread_count.h"
#include "cuda/jobs.h"

namespace ridge::ops {

/// Null for the CPU.
inline cuda::Queue* queue_of(const Context& ctx) {
  const detail::ContextState* state = detail::ContextAccess::state(ctx);
  return state != nullptr ? state->queue.get() : nullptr;
}

/// The CPU reads a factor on its device like any other.
template <class T>
RIDGE_INLINE T value_of(const Factor<T>& factor) {
  if (!factor.is_on_device()) [[likely]] {
    return factor.value();
  }
  if (cpu::kComplex<T> && factor.is_real()) return *static_cast<const Real<T>*>(factor.address());
  return *static_cast<const T*>(factor.address());
}

template <class T>
struct GpuTypeOf {
  using type = T;
};
template <class R>
struct GpuTypeOf<std::complex<R>> {
  using type = cuda::Complex<R>;
};
template <class T>
struct GpuTypeOf<const T> {
  using type = const typename GpuTypeOf<T>::type;
};
/// T as the CUDA back end spells it.
template <class T>
using GpuType = typename GpuTypeOf<T>::type;

template <class T>
GpuType<T>* for_gpu(T* data) {
  return reinterpret_cast<GpuType<T>*>(data);
}
/// The host cannot check that a factor on the device `is_real`, so its imaginary part is ignored.
template <class T>
cuda::Factor<GpuType<T>> for_gpu(const Factor<T>& factor, bool is_real = false,
                                 bool conjugated = false) {
  return {std::bit_cast<GpuType<T>>(factor.value()), factor.address(), is_real || factor.is_real(),
          conjugated};
}
template <class T>
cuda::Strided<GpuType<T>> for_gpu(const cpu::Strided<T>& x) {
  return {for_gpu(x.first), x.step, x.conjugated};
}
template <class T>
cuda::Strided<GpuType<T>> for_gpu(const Vector<T>& x) {
  return for_gpu(cpu::strided(x));
}
template <class T>
cuda::Columns<GpuType<T>> for_gpu(const cpu::Columns<T>& a) {
  return {for_gpu(a.base), a.rows, a.cols, a.above, a.below, a.step, a.curve};
}
template <class T>
cuda::Operand<GpuType<T>> for_gpu(const cpu::Operand<T>& a) {
  return {for_gpu(a.data), a.row_step, a.col_step, a.conjugated, a.structure, a.uplo};
}

/// Throws if the CUDA library has no such job.
cuda::Entry cuda_entry(const char* job_type);

struct OnCpu {
  static constexpr bool kGpu = false;

  template <class T>
  RIDGE_INLINE static bool knows(const Factor<T>& factor, int number) {
    return value_of(factor) == static_cast<Real<T>>(number);
  }
};

struct OnGpu {
  static constexpr bool kGpu = true;

  /// Whether the host can tell that `factor` is `number`. Kernels test the others themselves.
  template <class T>
  static bool knows(const Factor<T>& factor, int number) {
    return !factor.is_on_device() && factor.value() == static_cast<Real<T>>(number);
  }

  template <class Job>
  void run(const Job& job) const {
    static const cuda::Entry entry = cuda_entry(typeid(Job).name());
    entry(*queue, &job);
  }

  cuda::Queue* queue;
};

template <class Checks>
__attribute__((noinline)) cuda::Queue* run_checks(const Context& ctx, const Checks& checks) {
  checks();
  return queue_of(ctx);
}

template <class Work>
__attribute__((noinline, cold)) auto run_on_gpu(cuda::Queue* queue, const Work& work) {
  return work(OnGpu{queue});
}

/// Runs `checks`, and then work(OnCpu) or work(OnGpu). A BLAS front has made its ABI's checks and
/// is on the CPU, so one branch skips both the checks and the choice, which are out of line.
template <class Checks, class Work>
RIDGE_INLINE auto dispatch(const Context& ctx, const Checks& checks, const Work& work) {
  if (detail::ContextAccess::checks_arguments(ctx)) {
    // Copies, so that the other path need not put the captures in memory.
    if (cuda::Queue* queue = run_checks(ctx, Checks(checks))) return run_on_gpu(queue, Work(work));
  }
  return work(OnCpu{});
}

}  // namespace ridge::ops
