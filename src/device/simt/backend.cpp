// The back end's table. Each entry respells its job for the device, checks its factors and queues
// it.
#include "job/backend.h"

#include "device/simt/factors.h"
#include "device/simt/queue.h"

namespace ridge::cuda {
namespace {

template <class T>
struct Spelt : std::type_identity<T> {};
template <class R>
struct Spelt<std::complex<R>> : std::type_identity<Complex<R>> {};
template <template <class...> class Job, class... T>
struct Spelt<Job<T...>> : std::type_identity<Job<typename Spelt<T>::type...>> {};

struct Launcher {
  template <class Job>
  static void run(const Backend& on, const Job& given) {
    const auto job = std::bit_cast<typename Spelt<Job>::type>(given);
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
    throw Error(std::string(signature_of(routine).real_name) +
                ": a CUDA device factors only batches");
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
      : Backend(of<Launcher>([](detail::Encoding) { return Index{1}; })),
        queue(device, stream, workspace, bytes) {
    has_own_memory = true;
    state = &queue;
  }

  Queue queue;
};

std::shared_ptr<Backend> open(int device, void* stream, void* workspace, std::size_t bytes) {
  return std::make_shared<Device>(device, stream, workspace, bytes);
}

}  // namespace

extern "C" RIDGE_API const DeviceLibrary ridgeblas_cuda_library{RIDGE_VERSION, open};

}  // namespace ridge::cuda
