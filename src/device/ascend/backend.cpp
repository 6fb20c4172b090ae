// The back end's table: the jobs that it queues, and an error for all others.
#include "device/ascend/names.h"
#include "device/ascend/product.h"
#include "device/ascend/runtime.h"
#include "device/simt/factors.h"

namespace ridge::ascend {
namespace {

using cuda::Queue;

constexpr const char* kRefusal = "not available on an Ascend device";

template <class Job>
[[noreturn]] void refuse(const Job& job) {
  throw Error(name_of(job) + ": " + kRefusal);
}

struct State {
  int cores;
  Queue queue;
};

template <class Work>
void enqueue(const Backend& on, const Work& work) {
  State& state = *static_cast<State*>(on.state);
  state.queue.enter([&] {
    forget_error();
    work(state);
    check_launches();
  });
}

template <class Job>
void run_on_vector_cores(const Backend& on, const Job& given) {
  const auto job = cuda::respelt(given);
  cuda::check_factors(job);
  enqueue(on, [&](State& state) { cuda::run(state.queue, job); });
}

template <class T>
concept Single = std::same_as < Real<T>,
float > &&Scalar<T>;

struct Launcher {
  template <class Job>
  static void run(const Backend&, const Job& job) {
    refuse(job);
  }

  static void run(const Backend& on, const Wait&) {
    Queue& queue = static_cast<State*>(on.state)->queue;
    queue.enter([&] { driver().synchronize(queue.stream()); });
  }

  template <Single T>
  static void run(const Backend& on, const VectorProduct<T>& job) {
    run_on_vector_cores(on, cuda::VectorProducts<T>{job});
  }
  template <Single T>
  static void run(const Backend& on, const Update<T>& job) {
    run_on_vector_cores(on, job);
  }
  template <Single T>
  static void run(const Backend& on, const Sum<T>& job) {
    run_on_vector_cores(on, job);
  }

  // y = beta y is what a vector product with a zero alpha comes to. It is an `add` on one row.
  template <Single T>
  static void run(const Backend& on, const Map<T, T>& job) {
    if (job.formula != Formula::combine || !job.alpha.is(0) || job.y.step == 0) refuse(job);
    if (job.beta.is(1)) return;
    T* const lowest = job.y.at(job.y.step < 0 ? job.size - 1 : 0);
    const Matrix<T> y = col_major(lowest, 1, job.size, std::abs(job.y.step));
    const detail::Encoded<const void> old(y);
    run(on, Sum<T>{job.alpha, old, job.beta, old, detail::Encoded<void>(y), false});
  }

  static void run(const Backend& on, const Product<float>& job) {
    if (job.routine != Routine::gemm && job.routine != Routine::symm) refuse(job);
    cuda::check_factors(cuda::Products<float>{job});
    enqueue(on, [&](State& state) { multiply(state.queue, job, state.cores); });
  }
};

struct Device : Backend {
  Device(int device, void* stream)
      : Backend(of<Launcher>([] { return Index{1}; })),
        own{check_device(device), {driver(), device, stream, nullptr, 0}} {
    has_own_memory = true;
    refusal = kRefusal;
    state = &own;
  }

  State own;
};

std::shared_ptr<Backend> open(int device, void* stream, void*, std::size_t) {
  return std::make_shared<Device>(device, stream);
}

}  // namespace

extern "C" RIDGE_API const DeviceLibrary ridgeblas_ascend_library{RIDGE_VERSION, open};

}  // namespace ridge::ascend
