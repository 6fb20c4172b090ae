// The five core operations, as a program for an Ascend NPU would do them. Build it with
//   c++ core.cpp $(pkg-config --cflags --libs ridgeblas-aclblas)
#include <acl/acl.h>
#include <cann_ops_blas.h>
#include <cann_ops_blasLt.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

static void check(int status) {
  if (status == 0) return;
  std::fprintf(stderr, "Error %d: %s\n", status, aclGetRecentErrMsg());
  std::exit(1);
}

template <class T>
static T* to_device(const std::vector<T>& values) {
  const size_t bytes = values.size() * sizeof(T);
  void* memory = nullptr;
  check(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  check(aclrtMemcpy(memory, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  return static_cast<T*>(memory);
}

template <class T>
static T to_host(const T* element) {
  T value;
  check(aclrtMemcpy(&value, sizeof value, element, sizeof value, ACL_MEMCPY_DEVICE_TO_HOST));
  return value;
}

// D = alpha A B + beta C, for row-major matrices of 2 x 2. D is bf16.
static void multiply_and_add(float alpha, const float* a, const float* b, float beta,
                             const float* c, uint16_t* d, aclrtStream stream) {
  aclblasLtHandle_t handle = nullptr;
  aclblasLtMatmulDesc_t desc = nullptr;
  aclblasLtMatrixLayout_t fp32 = nullptr;
  aclblasLtMatrixLayout_t bf16 = nullptr;
  check(aclblasLtCreate(&handle));
  check(aclblasLtMatmulDescCreate(&desc, ACLBLAS_COMPUTE_32F, ACL_FLOAT));
  check(aclblasLtMatrixLayoutCreate(&fp32, ACL_FLOAT, 2, 2, 2));
  check(aclblasLtMatrixLayoutCreate(&bf16, ACL_BF16, 2, 2, 2));
  check(aclblasLtMatmul(handle, desc, &alpha, a, fp32, b, fp32, &beta, c, fp32, d, bf16, nullptr,
                        nullptr, 0, stream));
  check(aclblasLtMatrixLayoutDestroy(bf16));
  check(aclblasLtMatrixLayoutDestroy(fp32));
  check(aclblasLtMatmulDescDestroy(desc));
  check(aclblasLtDestroy(handle));
}

int main() {
  aclrtStream stream = nullptr;
  aclblasHandle_t handle = nullptr;
  check(aclInit(nullptr));
  check(aclrtSetDevice(0));
  check(aclrtCreateStream(&stream));
  check(aclblasCreate(&handle));
  check(aclblasSetStream(handle, stream));

  // Only one triangle is read, so the zero stands for a 2.
  float* a = to_device<float>({1, 2, 0, 3});
  float* b = to_device<float>({1, 0, 1, 1});
  float* c = to_device<float>({0, 0, 0, 0});
  float* x = to_device<float>({1, 1});
  float* y = to_device<float>({0, 0});
  float* packed = to_device<float>({0, 0, 0});
  auto* z = to_device<aclblasComplex>({{1, 0}, {0, 0}, {0, 1}, {1, 0}});
  auto* w = to_device<aclblasComplex>({{1, 0}, {1, 0}});
  auto* d = to_device<uint16_t>({0, 0, 0, 0});
  const float one = 1;
  const float zero = 0;

  // Ssymm is row-major and Ssymv column-major, so they have different names for that triangle.
  check(
      aclblasSsymm(handle, ACLBLAS_SIDE_LEFT, ACLBLAS_UPPER, 2, 2, &one, a, 2, b, 2, &zero, c, 2));
  check(aclblasSsymv(handle, ACLBLAS_LOWER, 2, &one, a, 2, x, 1, &zero, y, 1));
  check(aclblasCtrmv(handle, ACLBLAS_UPPER, ACLBLAS_OP_C, ACLBLAS_NON_UNIT, 2, z, 2, w, 1));
  check(aclblasSspr(handle, ACLBLAS_LOWER, 2, &one, y, 1, packed));
  multiply_and_add(0.5F, b, b, 1, c, d, stream);
  check(aclrtSynchronizeStream(stream));

  const float found[] = {to_host(c + 2), to_host(y + 1), to_host(w + 1).imag, to_host(packed + 1)};
  const uint16_t d10 = to_host(d + 2);
  std::printf("c10 = %g, y1 = %g, Im w1 = %g, ap1 = %g, d10 = %#x\n", found[0], found[1], found[2],
              found[3], d10);

  for (void* memory : std::vector<void*>{a, b, c, x, y, packed, z, w, d}) check(aclrtFree(memory));
  check(aclblasDestroy(handle));
  check(aclrtDestroyStream(stream));
  check(aclrtResetDevice(0));
  check(aclFinalize());
  const uint16_t six = 0x40C0;
  return found[0] == 5 && found[1] == 5 && found[2] == -1 && found[3] == 15 && d10 == six ? 0 : 1;
}
