// Where operations run, and what the library found on this machine.
#pragma once

#include <ridge/types.h>

#include <cstddef>
#include <memory>
#include <string>

namespace ridge {
namespace job {
struct Backend;
}
namespace detail {
struct ContextAccess;
}

/// The first argument of every operation. Cheap to copy. Any number of threads may share one.
class RIDGE_API Context {
 public:
  /// The CPU, with as many threads as ridgeblas_get_num_threads() allows at each call.
  constexpr Context() noexcept = default;

  /// The CPU, with at most `threads` threads, from 1 to 1024.
  static Context cpu(int threads);

  /// An NVIDIA GPU. Operands are in its memory, and calls are queued on `stream`, a cudaStream_t.
  /// Copies share one workspace, which grows as calls need it and lives as long as they do.
  /// Throws if the CUDA back end, the driver or the device is missing.
  static Context cuda(int device = 0, void* stream = nullptr);

  /// The same, with the caller's device memory as the workspace. Nothing is ever allocated: a call
  /// that needs more throws, and says how much.
  static Context cuda(int device, void* stream, void* workspace, std::size_t bytes);

  /// An Ascend 950, in the same way, with an aclrtStream. It has only some of the operations, and
  /// the rest throw. The program has called aclInit, and does not link ridgeblas::aclblas.
  static Context ascend(int device = 0, void* stream = nullptr);

  /// Returns when all calls so far have finished, and throws if the device reports a fault.
  /// On the CPU, they finish before they return.
  void wait() const;

 private:
  friend struct detail::ContextAccess;

  std::shared_ptr<const job::Backend> backend_;  // Null for the default.
  bool checks_arguments_ = true;
};

namespace detail {
struct ContextAccess {
  // For the BLAS fronts, which check by their own ABI's rules and may not throw.
  static Context unchecked() noexcept {
    Context context;
    context.checks_arguments_ = false;
    return context;
  }
  static bool checks_arguments(const Context& context) { return context.checks_arguments_; }
  static const job::Backend* backend(const Context& context) { return context.backend_.get(); }
};
}  // namespace detail

struct Info {
  std::string version;
  std::string isa;  ///< baseline, avx2, avx512 or neon.
  std::string isa_reason;
  int threads = 1;  ///< As ridgeblas_get_num_threads().
  std::string threads_reason;
};

/// The reasons are for people to read, and their wording may change.
RIDGE_API Info info();

}  // namespace ridge
