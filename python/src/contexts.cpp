#include "contexts.h"

#include <nanobind/nanobind.h>

#include <map>
#include <stdexcept>
#include <thread>
#include <tuple>

#include "gil.h"

namespace ridge::python {
namespace {

namespace nb = nanobind;

// cudaStreamPerThread, which names another stream in each thread.
bool is_per_thread(void* stream) { return reinterpret_cast<std::uintptr_t>(stream) == 2; }

Context open_context(int device, void* stream) {
  try {
    return Context::cuda(device, stream);
  } catch (const Error& error) {
    throw std::runtime_error(error.what());  // Not a ValueError: the arguments are right.
  }
}

// It ends with the thread, as its stream does. Python's state of the thread holds it, because a
// thread_local would end after join() has returned, or after CUDA has shut down.
Context context_of_thread(int device, void* stream) {
  const auto state = nb::borrow<nb::dict>(PyThreadState_GetDict());
  const nb::tuple key = nb::make_tuple("ridgeblas", device);
  if (!state.contains(key)) {
    state[key] = nb::capsule(new Context(open_context(device, stream)), [](void* owned) noexcept {
      const WithoutGil released;  // This waits for the stream, whose callbacks may need the GIL.
      delete static_cast<Context*>(owned);
    });
  }
  return *static_cast<Context*>(nb::cast<nb::capsule>(state[key]).data());
}

}  // namespace

// Nothing tells us when a graph or a stream has ended, and freeing memory spoils any capture that
// is under way, so these are never destroyed. A graph may outlive the thread that captured it.
Context context_for(int device, void* stream, bool is_capturing) {
  if (is_per_thread(stream) && !is_capturing) return context_of_thread(device, stream);
  using Key = std::tuple<int, void*, std::thread::id>;
  static auto& contexts = *new std::map<Key, Context>;
  const Key key{device, stream,
                is_per_thread(stream) ? std::this_thread::get_id() : std::thread::id()};
  if (const auto found = contexts.find(key); found != contexts.end()) return found->second;
  return contexts.emplace(key, open_context(device, stream)).first->second;
}

}  // namespace ridge::python
