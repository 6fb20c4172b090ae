#include "dialect.h"
#include "probes.h"

namespace ridge::ascend {

struct Echo {
  static constexpr int kThreads = 32, kWords = cuda::native::kMostArgumentBytes / 4 - 4;
  int* answers;
  float factor, addend;
  int words[kWords];

  RIDGE_DEVICE void operator()() const {
    if (cuda::thread_index() != 0) return;
    cuda::store(answers, words[kWords - 1]);
    cuda::store(answers + 1, int(reinterpret_cast<std::uintptr_t>(cuda::shared<char>()) % 128));
    cuda::store(answers + 2, int(factor * factor + addend != 0));
  }
};

void probe_launch(void* stream, int* answers) {
  Echo echo{answers, 0x1.001p0F, -0x1.002p0F, {}};
  echo.words[Echo::kWords - 1] = 1;
  cuda::launch(stream, 1, echo);
}

}  // namespace ridge::ascend
