// An array in a device's memory, for tests.
#pragma once

#include <vector>

#include "device/simt/runtime.h"

namespace ridge::emulator {

template <class T>
class Buffer {
 public:
  Buffer(const cuda::Runtime& runtime, const std::vector<T>& values)
      : runtime_(runtime), size_(values.size()), data_(static_cast<T*>(runtime.allocate(bytes()))) {
    runtime.copy(nullptr, data_, values.data(), bytes());
    runtime.synchronize(nullptr);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    try {
      runtime_.synchronize_device();
      runtime_.release(data_);
    } catch (const Error&) {  // After a fault, which the test has been told of.
    }
  }

  T* data() const { return data_; }

  /// Waits for the device.
  std::vector<T> values() const {
    std::vector<T> values(size_);
    runtime_.synchronize_device();
    runtime_.copy(nullptr, values.data(), data_, bytes());
    runtime_.synchronize(nullptr);
    return values;
  }

 private:
  Index bytes() const { return static_cast<Index>(size_ * sizeof(T)); }

  const cuda::Runtime& runtime_;
  std::size_t size_;
  T* data_;
};

}  // namespace ridge::emulator
