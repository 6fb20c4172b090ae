// The back end's table. Each entry respells its job for the device, checks its factors and queues
// it.
#include "job/backend.h"

#include "device/simt/factors.h"
#include "device/simt/queue.h"

namespace ridge::cuda {
namespace {

constexpr const char* kRefusal = "a CUDA device factors only batches";

struct Launcher {
  template <class Job>
  static void run(const Backend& on, const Job& given) {
    const auto job = respelt(given);
    check_factors(job);
    Queue& queue = *static_cast<Queue*>(on.state);
    queue.enter([&] { cuda::run(queue, job); });
  }

  static void run(const Backend& on, const Wait&) {
    Queue& queue = *static_cast<Queue*>(on.state);
    queue.enter([&] { runtime().synchronize(queue.stream()); });
  }

  template <class T>
  static void run(const Backend&, const LinearSystem<T>& job) {
    refuse(job.routine);
  }
  template <class T>
  static void run(const Backend&, const Reflection<T>& job) {
    refuse(job.routine);
  }
  template <class T>
  static void run(const Backend&, const Spectrum<T>& job) {
    refuse(job.routine);
  }
  [[noreturn]] static void refuse(Lapack routine) {
    throw Error(std::string(signature_of(routine).real_name) + ": " + kRefusal);
  }

  template <class T>
  static void run(const Backend& on, const VectorProduct<T>& job) {
    run(on, VectorProducts<T>{job});
  }

  template <class T>
  static void run(const Backend& on, const Product<T>& job) {
    run(on, Products<T>{job});
    if (!job.mirrored || job.depth == 0) return;
    Products<T> second{job.mirror(T{1})};
    second.alpha.conjugated = job.hermitian;
    run(on, second);
  }

  template <class T>
  static void run(const Backend& on, const batched::Groups<T>& groups) {
    const auto first = [](const auto& x) { return x.pointers == nullptr ? x.start(0) : nullptr; };
    const auto others = [](const auto& x) {
      return Members{x.stride, reinterpret_cast<const void* const*>(x.pointers), x.offset};
    };
    for (Index g = 0; g < groups.count; ++g) {
      const batched::Products<T> p = groups[g];
      if (p.count == 0) continue;
      Products<T> all{p.product(), p.count, others(p.a), others(p.b), others(p.c)};
      VectorProducts<T> vectors{p.vector_product(), p.count, others(p.a), others(p.b), others(p.c)};
      vectors.sweep.a.base = all.a.data = first(p.a);
      vectors.x.first = all.b.data = first(p.b);
      vectors.y.first = all.c.base = first(p.c);
      if (std::max({all.c.rows, all.c.cols, all.depth}) <= SmallProducts<T>::kLargestSide) {
        run(on, SmallProducts<T>{all, p.c.shape.row_step});
      } else {
        p.is_gemv ? run(on, vectors) : run(on, all);
      }
    }
  }
};

struct Device : Backend {
  Device(int device, void* stream, void* workspace, std::size_t bytes)
      : Backend(of<Launcher>([] { return Index{1}; })),
        queue(runtime(), device, stream, workspace, bytes) {
    has_own_memory = true;
    refusal = kRefusal;
    state = &queue;
  }

  Queue queue;
};

std::shared_ptr<Backend> open(int device, void* stream, void* workspace, std::size_t bytes) {
  const int devices = runtime().device_count();
  if (device >= devices) {
    throw NoSuchDevice("Context::cuda: device is " + std::to_string(device) +
                       "; expected less than " + std::to_string(devices) + ", the number of GPUs");
  }
  if (workspace != nullptr) {
    const Location found = DeviceScope(runtime(), device)->locate(workspace);
    if (found.memory != Memory::managed &&
        (found.memory != Memory::device || found.device != device)) {
      throw Error("Context::cuda: workspace is not in the memory of device " +
                  std::to_string(device));
    }
  }
  return std::make_shared<Device>(device, stream, workspace, bytes);
}

}  // namespace

extern "C" RIDGE_API const DeviceLibrary ridgeblas_cuda_library{RIDGE_VERSION, open};

}  // namespace ridge::cuda
