// The CPU widens runs that fit in the L1 cache, and gives them to the kernels for float.
#include <ridge/level1_half.h>

#include "cpu/level1.h"
#include "cpu/mixed_kernels.h"
#include "ops/check.h"

namespace ridge {
namespace {

using cpu::kernels;
using cpu::Strided;
using cpu::strided;
using cuda::Formula;

constexpr ops::Rules kRules{.zero_strides = true, .in_place = true};

// Operands are widened this many at a time.
constexpr Index kRun = 512;

template <class T>
mixed::Grid as_column(Strided<T> x) {
  return {.data = const_cast<std::remove_const_t<T>*>(x.first),
          .row_step = x.step,
          .encoding = detail::kEncodingOf<std::remove_const_t<T>>};
}

template <class T>
void widen(Index n, Strided<T> x, float* wide) {
  kernels<cpu::RecodeKernels>().widen({as_column(x), {}}, {0, n}, {0, 1}, {wide, n, n, n});
}

template <class T>
void narrow(Index n, const float* wide, Strided<T> x) {
  kernels<cpu::RecodeKernels>().narrow(wide, 1, false, as_column(x), {0, n}, 0);
}

template <class T>
void map_on_cpu(const Context& ctx, Formula formula, Index n, Strided<T> x, Strided<T> y,
                float alpha, float beta) {
  const bool independent = y.step != 0 && (x.step != 0 || formula != Formula::rotate);
  const Index run = independent ? kRun : 1;
  const auto& table = kernels<cpu::MapKernels<float>>();
  cpu::spread<T>(
      ctx, n, x.read_only(), y, formula == Formula::rotate, [&](Index begin, Index size) {
        alignas(cpu::kLineBytes) float wide_x[kRun];
        alignas(cpu::kLineBytes) float wide_y[kRun];
        for (Index i = begin; i < begin + size; i += run) {
          const Index count = std::min(run, begin + size - i);
          widen(count, x.from(i), wide_x);
          if (formula != Formula::scale) widen(count, y.from(i), wide_y);
          if (formula == Formula::rotate) {
            table.transform(count, wide_x, 1, wide_y, 1, alpha, beta, -beta, alpha);
            narrow(count, wide_x, x.from(i));
          } else {
            const auto update = formula == Formula::scale ? table.by_any.scale : table.by_any.axpy;
            cpu::run_kernel<float>(update, count, alpha, {wide_x, 1}, 0, {wide_y, 1});
          }
          narrow(count, wide_y, y.from(i));
        }
      });
}

template <class T>
void map(const Context& ctx, const char* name, Formula formula, const Vector<const T>& x,
         const Vector<T>& y, const Factor<float>& alpha, const Factor<float>& beta) {
  const bool rotates = formula == Formula::rotate;
  const bool adds = formula == Formula::combine;
  const auto checks = [&] {
    const ops::Argument output(formula == Formula::scale ? "x" : "y", y);
    const ops::Check check(name, {{"x", x}, output}, kRules);
    check.size(output, x.size());
    check.value(ctx, "s", beta);
    const bool is_zero = check.value(ctx, rotates ? "c" : "alpha", alpha) == 0;
    check.memory(output, {{"x", x}}, !adds || !is_zero);
  };
  ops::dispatch(ctx, checks, [&](auto on) {
    if (y.size() == 0 || (!rotates && on.knows(alpha, adds ? 0 : 1))) return;
    const Strided<T> from{const_cast<T*>(strided(x).first), x.stride()};
    if constexpr (on.kGpu) {
      on.run(cuda::Map<T, float>{formula, y.size(), ops::for_gpu(from), ops::for_gpu(y),
                                 ops::for_gpu(alpha), ops::for_gpu(beta)});
    } else {
      map_on_cpu(ctx, formula, y.size(), from, strided(y), ops::value_of(alpha),
                 ops::value_of(beta));
    }
  });
}

// The product of x and y. Without y it is x's norm, from squares in double, where none can overflow
// or underflow.
template <class T>
double measure_on_cpu(const Context& ctx, const Vector<const T>& x, const Vector<const T>* y) {
  const auto& table = kernels<cpu::ReduceKernels<float>>();
  const Index n = x.size();
  const double sum = cpu::reduce<double>(
      ctx, n, 2 * n * cpu::kBytes<float>, std::plus(), [&](Index begin, Index size) {
        alignas(cpu::kLineBytes) float wide_x[kRun];
        alignas(cpu::kLineBytes) float wide_y[kRun];
        double total = 0;
        for (Index i = begin; i < begin + size; i += kRun) {
          const Index count = std::min(kRun, begin + size - i);
          widen(count, strided(x).from(i), wide_x);
          if (y != nullptr) widen(count, strided(*y).from(i), wide_y);
          total += y != nullptr ? table.dot(count, wide_x, 1, wide_y, 1, false)
                                : table.dot_in_double(count, wide_x, 1, wide_x, 1);
        }
        return total;
      });
  return y != nullptr ? sum : std::sqrt(sum);
}

template <class T>
float reduce(const Context& ctx, const Vector<const T>& x, const Vector<const T>* y, float* result,
             bool stores) {
  const Vector<const T>& other = y != nullptr ? *y : x;
  const ops::Check check(y != nullptr ? "dot" : "nrm2", {{"x", x}, {"y", other}}, kRules);
  check.size({"y", other}, x.size());
  check.memory({"x", x});
  check.memory({"y", other});
  float returned = 0;
  if (!stores) result = &returned;
  check.pointer("result", result);
  if (cuda::Queue* queue = ops::queue_of(ctx)) {
    ops::OnGpu{queue}.run(
        cuda::Reduction<T, float>{y != nullptr ? cuda::Measure::dot : cuda::Measure::norm, x.size(),
                                  ops::for_gpu(x), ops::for_gpu(other), result, !stores});
  } else if (x.size() == 0) {
    *result = 0;
  } else {
    *result = static_cast<float>(measure_on_cpu(ctx, x, y));
  }
  return returned;
}

}  // namespace

#define RIDGE_DEFINE(T)                                                                        \
  void scal(const Context& ctx, const Factor<float>& alpha, const Vector<T>& x) {              \
    map<T>(ctx, "scal", Formula::scale, x, x, alpha, 0);                                       \
  }                                                                                            \
  void axpy(const Context& ctx, const Factor<float>& alpha, const Vector<const T>& x,          \
            const Vector<T>& y) {                                                              \
    map<T>(ctx, "axpy", Formula::combine, x, y, alpha, 1);                                     \
  }                                                                                            \
  void rot(const Context& ctx, const Vector<T>& x, const Vector<T>& y, const Factor<float>& c, \
           const Factor<float>& s) {                                                           \
    map<T>(ctx, "rot", Formula::rotate, x, y, c, s);                                           \
  }                                                                                            \
  float detail::reduce_halves(const Context& ctx, const Vector<const T>& x,                    \
                              const Vector<const T>* y, float* result, bool stores) {          \
    return reduce<T>(ctx, x, y, result, stores);                                               \
  }
RIDGE_DEFINE(Float16)
RIDGE_DEFINE(BFloat16)

}  // namespace ridge
