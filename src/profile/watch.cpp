// `ridgeblas run` preloads these definitions of the core's operations, which pass each call on.
// Every front calls the core through them, and a program that is run in any other way never loads
// them.
#include <dlfcn.h>

#include <chrono>

#include "cpu/shortcuts.h"
#include "work.h"

namespace ridge {
namespace {

using namespace profile;

// The core's function with the same symbol as ours.
void* find_in_core(void* ours) {
  Dl_info found{};
  dladdr(ours, &found);
  return dlsym(RTLD_NEXT, found.dli_sname);
}

// One operation may call another, which is then part of it.
thread_local bool is_timing = false;

class Timer {
 public:
  explicit Timer(const Work& work) : work_(work) { is_timing = true; }
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() {
    const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start_;
    is_timing = false;
    add_to_record(work_, elapsed.count());
  }

 private:
  Work work_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Without a profile, each call after the first only loads `direct` and jumps there.
template <class Describe, class Result, class... Parameters>
struct Watch {
  using Function = Result (*)(Parameters...);
  static inline std::atomic<Function> core, direct;

  __attribute__((noinline)) static Result slowly(Function self, Parameters... arguments) {
    if (core == nullptr) {
      core = reinterpret_cast<Function>(find_in_core(reinterpret_cast<void*>(self)));
    }
    if (!note_call()) direct = core.load();
    if (direct != nullptr || is_timing) return core.load()(arguments...);
    const Timer timer(Describe()(arguments...));
    return core.load()(arguments...);
  }
};

template <class Describe, class Result, class... Parameters>
__attribute__((always_inline)) inline Result pass_on(Result (*self)(Parameters...),
                                                     detail::In<Parameters>... arguments) {
  using Hook = Watch<Describe, Result, Parameters...>;
  const auto direct = Hook::direct.load(std::memory_order_relaxed);
  return direct != nullptr ? direct(arguments...) : Hook::slowly(self, arguments...);
}

template <class T>
using Scale = const Factor<T>&;
template <class T>
using Read = const Vector<const T>&;
template <class T>
using Written = const Vector<T>&;
template <class T>
using MatrixOf = const Matrix<T>&;
using Ctx = const Context&;

template <class Group>
Work batch_of(char type, std::span<const Group> groups) {
  Description all(type);
  all.named("?gemm_batch");
  for (const Group& group : groups) {
    add_to_batch(all, group.a.first(), group.b.first(), group.c.first(), group.c.count());
  }
  return all;
}

}  // namespace

#define RIDGE_LIST(...) __VA_ARGS__
#define RIDGE_WATCH(Result, function, parameters, arguments, ...)                   \
  RIDGE_API Result function parameters {                                            \
    const auto describe = [] parameters { return __VA_ARGS__; };                    \
    return pass_on<decltype(describe)>(static_cast<Result(*) parameters>(function), \
                                       RIDGE_LIST arguments);                       \
  }
#define RIDGE_EACH \
  template <>      \
  RIDGE_WATCH

#define RIDGE_WATCH_TYPE(T, t)                                                                     \
  RIDGE_EACH(void, copy<T>, (Ctx ctx, Read<T> x, Written<T> y), (ctx, x, y),                       \
             level1(t, "?copy", x, 1, 1, 0, 0))                                                    \
  RIDGE_EACH(void, swap<T>, (Ctx ctx, Written<T> x, Written<T> y), (ctx, x, y),                    \
             level1(t, "?swap", x, 0, 2, 0, 0))                                                    \
  RIDGE_EACH(void, scal<T>, (Ctx ctx, Scale<T> f, Written<T> x), (ctx, f, x),                      \
             level1(t, "?scal", x, 0, 1, 1, 6))                                                    \
  RIDGE_EACH(void, scal_real<T>, (Ctx ctx, Scale<Real<T>> f, Written<T> x), (ctx, f, x),           \
             level1(t,                                                                             \
                    t == 'c'   ? "csscal"                                                          \
                    : t == 'z' ? "zdscal"                                                          \
                               : "?scal",                                                          \
                    x, 0, 1, 1, 2))                                                                \
  RIDGE_EACH(void, axpy<T>, (Ctx ctx, Scale<T> f, Read<T> x, Written<T> y), (ctx, f, x, y),        \
             level1(t, "?axpy", x, 1, 1, 2, 8))                                                    \
  RIDGE_EACH(void, axpby<T>, (Ctx ctx, Scale<T> f, Read<T> x, Scale<T> g, Written<T> y),           \
             (ctx, f, x, g, y), level1(t, "?axpby", x, 1, 1, 3, 14))                               \
  RIDGE_EACH(void, rot<T>,                                                                         \
             (Ctx ctx, Written<T> x, Written<T> y, Scale<Real<T>> c, Scale<Real<T>> s),            \
             (ctx, x, y, c, s),                                                                    \
             level1(t,                                                                             \
                    t == 'c'   ? "csrot"                                                           \
                    : t == 'z' ? "zdrot"                                                           \
                               : "?rot",                                                           \
                    x, 0, 2, 6, 12))                                                               \
  RIDGE_EACH(T, detail::dot<T>, (Ctx ctx, Read<T> x, Read<T> y), (ctx, x, y),                      \
             level1(t,                                                                             \
                    !kComplex<T>            ? "?dot"                                               \
                    : Operand(x).conjugated ? "?dotc"                                              \
                                            : "?dotu",                                             \
                    x, 2, 0, 2, 8))                                                                \
  RIDGE_EACH(Real<T>, detail::nrm2<T>, (Ctx ctx, Read<T> x), (ctx, x),                             \
             level1(t, "%nrm2", x, 1, 0, 2, 4))                                                    \
  RIDGE_EACH(Real<T>, detail::asum<T>, (Ctx ctx, Read<T> x), (ctx, x),                             \
             level1(t, "%asum", x, 1, 0, 1, 2))                                                    \
  RIDGE_EACH(Index, detail::extreme<T>, (Ctx ctx, Read<T> x, bool largest), (ctx, x, largest),     \
             level1(t, largest ? "i?amax" : "i?amin", x, 1, 0, 1, 2))                              \
  RIDGE_EACH(void, gemv<T>,                                                                        \
             (Ctx ctx, Scale<T> f, MatrixOf<const T> a, Read<T> x, Scale<T> g, Written<T> y),      \
             (ctx, f, a, x, g, y), vector_product(t, a, "mv"))                                     \
  RIDGE_EACH(void, gemv<T>,                                                                        \
             (Ctx ctx, Scale<T> f, const Banded<const T>& a, Read<T> x, Scale<T> g, Written<T> y), \
             (ctx, f, a, x, g, y), vector_product(t, a, "mv"))                                     \
  RIDGE_EACH(                                                                                      \
      void, symv<T>,                                                                               \
      (Ctx ctx, Scale<T> f, const Symmetric<const T>& a, Read<T> x, Scale<T> g, Written<T> y),     \
      (ctx, f, a, x, g, y), vector_product(t, a, "mv"))                                            \
  RIDGE_EACH(void, trmv<T>, (Ctx ctx, const Triangular<const T>& a, Written<T> x), (ctx, a, x),    \
             vector_product(t, a, "mv"))                                                           \
  RIDGE_EACH(void, trsv<T>, (Ctx ctx, const Triangular<const T>& a, Written<T> x), (ctx, a, x),    \
             vector_product(t, a, "sv"))                                                           \
  RIDGE_EACH(void, ger<T>, (Ctx ctx, Scale<T> f, Read<T> x, Read<T> y, MatrixOf<T> a),             \
             (ctx, f, x, y, a), rank_update(t, x, y, a, 1))                                        \
  RIDGE_EACH(void, syr<T>, (Ctx ctx, Scale<T> f, Read<T> x, const Symmetric<T>& a),                \
             (ctx, f, x, a), rank_update(t, x, x, a, 1))                                           \
  RIDGE_EACH(void, syr2<T>, (Ctx ctx, Scale<T> f, Read<T> x, Read<T> y, const Symmetric<T>& a),    \
             (ctx, f, x, y, a), rank_update(t, x, y, a, 2))                                        \
  RIDGE_EACH(                                                                                      \
      void, gemm<T>,                                                                               \
      (Ctx ctx, Scale<T> f, MatrixOf<const T> a, MatrixOf<const T> b, Scale<T> g, MatrixOf<T> c),  \
      (ctx, f, a, b, g, c), product(t, a, b, c))                                                   \
  RIDGE_EACH(void, gemmt<T>,                                                                       \
             (Ctx ctx, Scale<T> f, MatrixOf<const T> a, MatrixOf<const T> b, Scale<T> g,           \
              const Symmetric<T>& c),                                                              \
             (ctx, f, a, b, g, c), product(t, a, b, c))                                            \
  RIDGE_EACH(void, symm<T>,                                                                        \
             (Ctx ctx, Side side, Scale<T> f, const Symmetric<const T>& a, MatrixOf<const T> b,    \
              Scale<T> g, MatrixOf<T> c),                                                          \
             (ctx, side, f, a, b, g, c), symmetric_product(t, side, a, c))                         \
  RIDGE_EACH(void, syrk<T>,                                                                        \
             (Ctx ctx, Scale<T> f, MatrixOf<const T> a, Scale<T> g, const Symmetric<T>& c),        \
             (ctx, f, a, g, c), rank_k_update(t, a, c, 1))                                         \
  RIDGE_EACH(void, syr2k<T>,                                                                       \
             (Ctx ctx, Scale<T> f, MatrixOf<const T> a, MatrixOf<const T> b, Scale<T> g,           \
              const Symmetric<T>& c),                                                              \
             (ctx, f, a, b, g, c), rank_k_update(t, a, c, 2))                                      \
  RIDGE_EACH(void, trmm<T>,                                                                        \
             (Ctx ctx, Side side, Scale<T> f, const Triangular<const T>& a, MatrixOf<T> b),        \
             (ctx, side, f, a, b), triangular_product(t, "?trmm", side, a, b))                     \
  RIDGE_EACH(void, trsm<T>,                                                                        \
             (Ctx ctx, Side side, Scale<T> f, const Triangular<const T>& a, MatrixOf<T> b),        \
             (ctx, side, f, a, b), triangular_product(t, "?trsm", side, a, b))                     \
  RIDGE_EACH(void, detail::add<T>,                                                                 \
             (Ctx ctx, Scale<T> f, const Encoded<const void>& r, Scale<T> g,                       \
              const Encoded<const void>& c, const Encoded<void>& d, Overflow overflow),            \
             (ctx, f, r, g, c, d, overflow), sum(t, d.form, c.data != d.data))                     \
  RIDGE_EACH(void, gemm<T>, (Ctx ctx, std::span<const GemmGroup<T>> groups), (ctx, groups),        \
             batch_of(t, groups))

#define RIDGE_WATCH_REAL(T, t)                                                                 \
  RIDGE_WATCH_TYPE(T, t)                                                                       \
  RIDGE_EACH(void, rotm<T>, (Ctx ctx, Written<T> x, Written<T> y, const T* h), (ctx, x, y, h), \
             level1(t, "?rotm", x, 0, 2, 6, 0))

#pragma GCC diagnostic ignored "-Wunused-parameter"

RIDGE_WATCH_REAL(float, 's')
RIDGE_WATCH_REAL(double, 'd')
RIDGE_WATCH_TYPE(std::complex<float>, 'c')
RIDGE_WATCH_TYPE(std::complex<double>, 'z')

// A profile must see the short calls too.
void detail::open_shortcuts(cpu::Shortcuts& shortcuts, const char* version) {
  if (note_call()) return;
  void* const core = find_in_core(reinterpret_cast<void*>(open_shortcuts));
  reinterpret_cast<decltype(&open_shortcuts)>(core)(shortcuts, version);
}

RIDGE_WATCH(double, dsdot, (Ctx ctx, Read<float> x, Read<float> y), (ctx, x, y),
            level1('s', "dsdot", x, 2, 0, 2, 0))
RIDGE_WATCH(void, detail::matmul,
            (Ctx ctx, const MatrixIn& a, const MatrixIn& b, const MatrixOut& d,
             const MatmulOptions* options, std::size_t size),
            (ctx, a, b, d, options, size), mixed_product(a.elements, b.elements, d.elements))

}  // namespace ridge
