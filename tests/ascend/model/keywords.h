// What Huawei's compiler adds to C++. Clang's CUDA mode, which scripts/lint-ascend uses, has its
// like. For a host compiler it all becomes calls into the model, which is a test fixture for the
// back end and no way to run on a CPU.
#pragma once

#include <cstdint>

#define __gm__
#define __cube__
#ifdef __CUDA__
#define __host__ __attribute__((host))
#define __aicore__ __attribute__((device))
#define __global__ __attribute__((global))
#define __ubuf__ __attribute__((shared))
#define __launch_bounds__(threads) __attribute__((launch_bounds(threads)))
#else
#include <typeinfo>

#define __host__
#define __aicore__
#define __global__
#define __launch_bounds__(threads)

// See src/device/ascend/syntax.h.
#define RIDGE_LAUNCH(entry, ...) ::ridge::model::launcher(entry, ::ridge::model::Grid(__VA_ARGS__))
#define RIDGE_SHARED_BYTES(name) char* const name = ::ridge::model::shared_bytes()
#define RIDGE_LOAD(from, site) (*::ridge::model::reach(from, false, site))
#define RIDGE_STORE(to, value, site) (*::ridge::model::reach(to, true, site) = (value))
#define RIDGE_COUNT(event) ::ridge::model::count_##event
#define RIDGE_UNROLLED
#define RIDGE_ROLLED

#pragma GCC visibility push(default)
namespace ridge::model {

struct Grid {
  /// Of Cube cores, which have no threads.
  Grid(std::int64_t cores, int, void* stream) : blocks(cores), stream(stream), is_cube(true) {}
  Grid(std::int64_t blocks, int threads, std::int64_t shared_bytes, void* stream)
      : blocks(blocks), threads(threads), shared_bytes(shared_bytes), stream(stream) {}

  std::int64_t blocks;
  int threads = 0;
  std::int64_t shared_bytes = 0;
  void* stream;
  bool is_cube = false;
};

/// Queues run(a copy of the closure). A launch that is refused leaves the thread's last error.
void launch(const Grid& grid, void (*run)(const void*), const void* closure, int bytes,
            const char* name);

template <class... Parameters>
auto launcher(void (*entry)(Parameters...), Grid grid) {
  return [=](Parameters... arguments) {
    const auto call = [=] { entry(arguments...); };
    const auto run = [](const void* closure) { (*static_cast<decltype(&call)>(closure))(); };
    launch(grid, run, &call, sizeof call, typeid(entry).name());
  };
}

/// Checks and counts an access, and returns where the bytes really are.
template <int kBytes>
void* access(const void* address, bool is_write, int site);
template <class T>
T* reach(T* address, bool is_write, int site) {
  return static_cast<T*>(access<sizeof(T)>(address, is_write, site));
}
char* shared_bytes();
void count_fma();
void count_idle_lane(bool is_write, int bytes, int site);

}  // namespace ridge::model
#pragma GCC visibility pop
#endif
