// What the tests of the CUDA back end share. They run on a GPU, real or emulated.
#pragma once

#include <functional>

#include "support/suite.h"

namespace ridge::test {

template <class Base>
class OnGpu : public Base {
  void SetUp() override {
    if (!on_gpu()) GTEST_SKIP() << "needs RIDGEBLAS_TEST_DEVICE=emulated or cuda";
  }
  void TearDown() override {
    if (emulator() != nullptr) emulator()->configure({});
  }
};

/// The message of the Error that `action` throws, or "".
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

/// A stream that does not wait for the default one, and a new context on it.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    error_of([&] {
      for (const cuda::Graph graph : graphs_) runtime().destroy_graph(graph);
      runtime().destroy_stream(stream_);
    });
  }

  const Context& context() const { return context_; }

  /// Captures what `calls` queues. The result replays it, and waits.
  std::function<void()> capture(const std::function<void()>& calls) {
    runtime().begin_capture(stream_);
    EXPECT_EQ(error_of(calls), "");
    return [this, graph = graphs_.emplace_back(runtime().end_capture(stream_))] {
      runtime().replay(stream_, graph);
      context_.wait();
    };
  }

 private:
  cuda::Stream stream_ = runtime().create_stream();
  Context context_ = Context::cuda(0, stream_);
  std::vector<cuda::Graph> graphs_;
};

}  // namespace ridge::test
