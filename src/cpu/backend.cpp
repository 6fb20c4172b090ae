#include "cpu/backend.h"

#include <pthread.h>
#include <ridge/threads.h>

#include "cpu/batch/kernels.h"
#include "cpu/batch/run.h"
#include "cpu/eigen/run.h"
#include "cpu/lapack/run.h"
#include "cpu/level1/run.h"
#include "cpu/level2/kernels.h"
#include "cpu/level2/run.h"
#include "cpu/level3/run.h"
#include "cpu/machine/machine.h"
#include "cpu/mixed/run.h"
#include "cpu/mixed/weights.h"

#pragma weak ridgeblas_trace

namespace ridge::cpu {
namespace {

struct Runner {
  static void run(const Backend&, const Wait&) {}
  static void run(const Backend& on, const auto& job) { cpu::run(on, job); }
};

// Stands in until the first call, so that nothing happens at load time.
struct Opener {
  static void run(const Backend&, const auto& job) { opened_backend().run(job); }
};

constexpr Backend kUnopened =
    Backend::of<Opener>([] { return opened_backend().prepacked_width(); });
constinit Backend backend = Backend::of<Runner>([] { return panel_width(tuning.isa); });

template <class Table, Isa kIsa = Isa::baseline>
void choose_one() {
  if constexpr (is_built(kIsa)) {
    if (tuning.isa == kIsa) chosen<Table> = &compiled<kIsa, Table>();
  }
  if constexpr (kIsa != Isa::neon) choose_one<Table, Isa{static_cast<int>(kIsa) + 1}>();
}
template <class... Table>
void choose() {
  (choose_one<Table>(), ...);
}

template <class T>
void open() {
  choose<MapKernels<T>, ReduceKernels<T>, PackKernels<T>, AddKernels<T>, SweepKernels<T>,
         BandKernels<T>, DiagonalKernels<T>, ElementKernels<T>, StripKernels<T>, TriangleKernels<T>,
         RankKernels<T>, TileKernels<T>, MirrorKernels<T>, DotKernels<T>, ShallowKernels<T>,
         ThinKernels<T>, PanelKernels<T>, TinyKernels<T>, LuKernels<T>, CholeskyKernels<T>,
         ReflectKernels<T>, ReductionKernels<T>, BulgeKernels<T>>();
  if constexpr (!kComplex<T>) choose<FactorKernels<T>, RotationKernels<T>>();
  static_cast<Maps<T>&>(backend) = kernels<MapKernels<T>>().entries;
  static_cast<Reductions<T>&>(backend) = kernels<ReduceKernels<T>>().entries;
}

}  // namespace

const Backend& opened_backend() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;  // Unlike a lock, it outlives a fork.
  pthread_once(&once, [] {
    const Machine machine = this_processor();
    tuning = Tuning::of(machine.isa, machine.l2);
    backend.state = &tuning;
    open<float>(), open<double>(), open<std::complex<float>>(), open<std::complex<double>>();
    choose<RecodeKernels, CurveKernels, StreamKernels, PairKernels, SecularKernels, PackedKernels,
           IntegerKernels, FitKernels>();
    chosen<IntegerKernels::Sets> =
        &kernels<IntegerKernels>().by_dots[has_byte_dots() && !machine.hides_dots];
    offer_to_trace(backend);
    detail::default_backend.store(&backend, std::memory_order_release);
  });
  return backend;
}

void offer_to_trace(Backend& any) {
  if (ridgeblas_trace != nullptr) ridgeblas_trace(any, RIDGE_VERSION);
}

}  // namespace ridge::cpu

const char* ridgeblas_get_version() { return RIDGE_VERSION; }

constinit std::atomic<const ridge::job::Backend*> ridge::detail::default_backend =
    &ridge::cpu::kUnopened;
