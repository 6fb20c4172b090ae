// Where the tests run, as RIDGEBLAS_TEST_DEVICE says: cpu (the default), emulated or cuda; or
// modelled, which is the Ascend back end on its model.
#pragma once

#include <ridge/context.h>

#include <vector>

#include "emulator/emulator.h"

namespace ridge::test {

/// Any device but the CPU, real or not.
bool on_gpu();
bool on_ascend();

/// The CPU with this many threads, or the GPU's default stream. Throws if the GPU is missing.
Context context(int threads = 1);

/// Only on a GPU.
const cuda::Runtime& runtime();

/// Null unless the device is emulated or modelled.
const emulator::Emulator* emulator();

/// The memory of whichever device the tests run on.
std::shared_ptr<std::byte> allocate(Index bytes);

/// To or from the device, after all calls on context() so far.
void copy_bytes(void* to, const void* from, Index bytes);

template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<T>& values)
      : size_(std::ssize(values)), memory_(allocate(bytes())) {
    copy_bytes(data(), values.data(), bytes());
  }

  T* data() const { return reinterpret_cast<T*>(memory_.get()); }
  Index size() const { return size_; }

  std::vector<T> values() const {
    std::vector<T> values(size_);
    copy_bytes(values.data(), data(), bytes());
    return values;
  }

 private:
  Index bytes() const { return size_ * Index{sizeof(T)}; }

  Index size_;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace ridge::test
