// The runtime, handles and loggers: what has a lifetime or is shared, for the sanitizers to watch.
#include <cann_ops_blas.h>
#include <cann_ops_blasLt.h>
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <ridge/context.h>

#include <climits>
#include <fstream>
#include <functional>
#include <thread>
#include <utility>

#include "emulator/emulator.h"

// Counts the calling thread's allocations and locks, and passes each on.
thread_local int allocations_and_locks = 0;
thread_local int allocations_until_failure = 0;  // 0 for never.

// NOLINTNEXTLINE(misc-new-delete-overloads): the memory is still the next definition's.
void* operator new(std::size_t bytes) {
  ++allocations_and_locks;
  if (allocations_until_failure > 0 && --allocations_until_failure == 0) throw std::bad_alloc();
  return reinterpret_cast<void* (*)(std::size_t)>(dlsym(RTLD_NEXT, "_Znwm"))(bytes);
}
extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  ++allocations_and_locks;
  return reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"))(mutex);
}

namespace {

using testing::ExitedWithCode;
using testing::internal::CaptureStdout;
using testing::internal::GetCapturedStdout;

constexpr auto kPolicy = ACL_MEM_MALLOC_HUGE_FIRST;
constexpr int kInvalidValue = ACLBLAS_STATUS_INVALID_VALUE;
constexpr int kNullHandle = ACLBLAS_STATUS_HANDLE_IS_NULLPTR;

#define EXPECT_OK(call) expect_status(call, 0, #call)
#define EXPECT_STATUS(call, status) expect_status(call, status, #call)
#define EXPECT_ERROR(call) expect_status((call) != 0, 1, #call)

void expect_status(int found, int wanted, const char* call) {
  const char* message = aclGetRecentErrMsg();
  EXPECT_EQ(found, wanted) << call << "; last: " << (message != nullptr ? message : "");
}

bool is_gpu() { return std::getenv("RIDGEBLAS_TEST_DEVICE") != nullptr; }
bool is_emulated() {
  return is_gpu() && std::getenv("RIDGEBLAS_TEST_DEVICE") == std::string("emulated");
}

// A handle on a stream, and four floats on the device.
struct Session {
  explicit Session(int device = 0) : device(device) {
    EXPECT_OK(aclrtSetDevice(device));
    EXPECT_OK(aclrtCreateStream(&stream));
    EXPECT_OK(aclblasCreate(&handle));
    EXPECT_OK(aclblasSetStream(handle, stream));
    EXPECT_OK(aclrtMalloc(reinterpret_cast<void**>(&x), 16, kPolicy));
    const float ones[] = {1, 1, 1, 1};
    EXPECT_OK(aclrtMemcpy(x, 16, ones, 16, ACL_MEMCPY_HOST_TO_DEVICE));
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    EXPECT_OK(aclblasDestroy(handle));
    EXPECT_OK(aclrtFree(x));
    aclrtDestroyStream(stream);
    aclrtResetDevice(device);
  }

  int twice(int n = 4) const {
    const float two = 2;
    return aclblasSscal(handle, n, &two, x, 1);
  }
  float sum() const {
    float result = 0;
    EXPECT_OK(aclblasSasum(handle, 4, x, 1, &result));
    return result;
  }

  int device;
  aclrtStream stream = nullptr;
  aclblasHandle_t handle = nullptr;
  float* x = nullptr;
};

TEST(Runtime, RepeatsItsWholeCycle) {
  for (const bool resets : {true, false, true}) {
    int32_t device = -1;
    aclblasLtHandle_t light = nullptr;
    EXPECT_OK(aclInit(nullptr));
    EXPECT_STATUS(aclInit(nullptr), ACL_ERROR_REPEAT_INITIALIZE);
    EXPECT_ERROR(aclrtGetDevice(&device));
    EXPECT_STATUS(aclblasLtCreate(&light), ACLBLAS_STATUS_NOT_INITIALIZED);
    EXPECT_OK(aclrtSetDevice(0));
    EXPECT_EQ(Session().sum(), 4);
    EXPECT_OK(aclrtGetDevice(&device) + device);
    EXPECT_OK(aclblasLtCreate(&light));
    EXPECT_OK(aclblasLtDestroy(light));
    if (resets) EXPECT_OK(aclrtResetDevice(0));
    EXPECT_STATUS(aclrtGetDevice(&device) != 0, resets);
    EXPECT_OK(aclFinalize());
    EXPECT_STATUS(aclFinalize(), ACL_ERROR_REPEAT_FINALIZE);
  }
}

TEST(Runtime, KeepsItsDeviceIfFinalizingFails) {
  const Session session;
  int32_t device = -1;
  EXPECT_STATUS(aclFinalize(), ACL_ERROR_REPEAT_FINALIZE);
  EXPECT_OK(aclrtGetDevice(&device));
}

TEST(Runtime, IsTornDownInAnyOrderEvenAtExit) {
  EXPECT_OK(aclInit(nullptr));
  const Session after_finalize;
  EXPECT_OK(aclFinalize());
  EXPECT_EQ(after_finalize.sum(), 4);
  EXPECT_EXIT(
      {
        std::atexit([] {
          const bool works = Session().sum() == 4 && aclblasDestroy(nullptr) == kNullHandle;
          std::fputs(works ? aclGetRecentErrMsg() : "", stderr);
        });
        std::exit(0);
      },
      ExitedWithCode(0), "aclblasDestroy: handle is a null pointer");
}

TEST(Runtime, HasDevicesAndContexts) {
  uint32_t count = 0;
  aclrtRunMode mode = ACL_DEVICE;
  aclrtContext own = nullptr, made = nullptr, current = nullptr;
  EXPECT_OK(aclrtGetDeviceCount(&count));
  EXPECT_OK(aclrtGetRunMode(&mode));
  EXPECT_TRUE(count >= 1 && mode == ACL_HOST);
  for (const int missing : {-1, static_cast<int>(count)}) {
    EXPECT_ERROR(aclrtSetDevice(missing));
    EXPECT_ERROR(aclrtResetDevice(missing));
    EXPECT_ERROR(aclrtCreateContext(&made, missing));
  }
  const Session session;
  EXPECT_OK(aclrtGetCurrentContext(&own));
  EXPECT_OK(aclrtCreateContext(&made, 0));
  EXPECT_OK(aclrtGetCurrentContext(&current));
  EXPECT_TRUE(current == made && made != own);
  EXPECT_OK(aclrtDestroyContext(made));
  EXPECT_ERROR(aclrtGetCurrentContext(&current));
  EXPECT_ERROR(aclrtSetCurrentContext(made));
  EXPECT_ERROR(aclrtDestroyContext(made));
  EXPECT_ERROR(aclrtDestroyContext(own));
  EXPECT_OK(aclrtSetCurrentContext(own));
}

TEST(Runtime, KnowsWhereMemoryIs) {
  const Session session;
  const auto is_device = [](const void* address) {
    aclrtPtrAttributes attributes;
    EXPECT_OK(aclrtPointerGetAttributes(address, &attributes));
    return attributes.location.type == ACL_MEM_LOCATION_TYPE_DEVICE;
  };
  void* host = nullptr;
  EXPECT_OK(aclrtMallocHost(&host, 16));
  EXPECT_TRUE(is_device(session.x) && is_device(session.x + 3));
  EXPECT_FALSE(is_device(host) || is_device(&host));
  // CUDA does not say whose the bytes just past a block are.
  EXPECT_FALSE((!is_gpu() || is_emulated()) && is_device(session.x + 4));
  EXPECT_ERROR(aclrtFree(host));
  EXPECT_ERROR(aclrtFreeHost(session.x));
  EXPECT_ERROR(aclrtFree(session.x + 1));
  EXPECT_OK(aclrtFreeHost(host));
  EXPECT_ERROR(aclrtFreeHost(host));
  EXPECT_OK(aclrtFree(nullptr));
  for (const size_t bytes : {SIZE_MAX, size_t{1} << 50}) {
    EXPECT_STATUS(aclrtMalloc(&host, bytes, kPolicy), ACL_ERROR_BAD_ALLOC);
    EXPECT_STATUS(aclrtMallocHost(&host, bytes), ACL_ERROR_BAD_ALLOC);
  }
  EXPECT_OK(aclrtMalloc(&host, 0, kPolicy));
  EXPECT_EQ(host, nullptr);
  size_t free = 0, total = 0;
  EXPECT_OK(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total));
  EXPECT_TRUE(free > 0 && free <= total);
  EXPECT_TRUE(aclDataTypeSize(ACL_FLOAT) == 4 && aclDataTypeSize(ACL_FLOAT16) == 2 &&
              aclDataTypeSize(ACL_BF16) == 2 && aclDataTypeSize(ACL_FLOAT8_E4M3FN) == 1 &&
              aclDataTypeSize(ACL_FLOAT8_E5M2) == 1 && aclDataTypeSize(ACL_DT_UNDEFINED) == 0);
}

TEST(Runtime, CopiesAndFillsInTheOrderOfTheStream) {
  const Session s;
  const auto kind = ACL_MEMCPY_DEVICE_TO_DEVICE;
  EXPECT_OK(aclrtMemset(s.x + 1, 12, 0, 4));
  EXPECT_OK(s.twice());
  EXPECT_OK(aclrtMemsetAsync(s.x + 2, 8, 0, 4, s.stream));
  EXPECT_OK(aclrtMemcpyAsync(s.x + 2, 8, s.x + 3, 4, kind, s.stream));
  EXPECT_OK(aclrtSynchronizeStream(s.stream));
  EXPECT_ERROR(aclrtMemset(s.x, 4, 0, 8));
  EXPECT_ERROR(aclrtMemsetAsync(s.x, 4, 0, 8, s.stream));
  EXPECT_ERROR(aclrtMemcpy(s.x, 4, s.x + 1, 8, kind));
  EXPECT_ERROR(aclrtMemcpyAsync(s.x, 4, s.x + 1, 8, kind, s.stream));
  EXPECT_OK(aclrtMemcpy(nullptr, 0, nullptr, 0, kind));
  EXPECT_EQ(s.sum(), 6);
}

TEST(Runtime, HasDoneWithPageableMemoryWhenACopyReturns) {
  const Session s;
  float value = 7;
  EXPECT_OK(aclrtMemcpyAsync(s.x, 4, &value, 4, ACL_MEMCPY_HOST_TO_DEVICE, s.stream));
  value = 0;
  EXPECT_OK(aclrtMemcpyAsync(&value, 4, s.x, 4, ACL_MEMCPY_DEVICE_TO_HOST, s.stream));
  EXPECT_EQ(value, 7);
}

TEST(Runtime, FreesMemoryOnlyWhenQueuedCallsHaveDoneWithIt) {
  const Session s;
  void* zeros = nullptr;
  EXPECT_OK(aclrtMalloc(&zeros, 8, kPolicy));
  EXPECT_OK(aclrtMemset(zeros, 8, 0, 8));
  EXPECT_OK(aclblasScopy(s.handle, 2, static_cast<float*>(zeros), 1, s.x, 1));
  EXPECT_OK(aclrtFree(zeros));
  EXPECT_EQ(s.sum(), 2);
}

TEST(Runtime, OrdersAndTimesStreamsByEvents) {
  const Session first, second;
  aclrtEvent start = nullptr, end = nullptr;
  float ms = -1;
  EXPECT_OK(aclrtCreateEvent(&start));
  EXPECT_OK(aclrtCreateEventWithFlag(&end, ACL_EVENT_TIME_LINE));
  EXPECT_OK(aclrtRecordEvent(start, first.stream));
  EXPECT_OK(aclrtSynchronizeEvent(start));
  EXPECT_ERROR(aclrtEventElapsedTime(&ms, start, end));
  std::this_thread::sleep_for(std::chrono::milliseconds(3));
  for (int i = 0; i < 3; ++i) EXPECT_OK(first.twice());
  EXPECT_OK(aclrtRecordEvent(end, first.stream));
  EXPECT_OK(aclrtStreamWaitEvent(second.stream, end));
  EXPECT_OK(aclblasScopy(second.handle, 4, first.x, 1, second.x, 1));
  EXPECT_EQ(second.sum(), 32);

  aclrtEventRecordedStatus recorded = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  aclrtStreamStatus idle = ACL_STREAM_STATUS_NOT_READY;
  EXPECT_OK(aclrtQueryEventStatus(end, &recorded));
  EXPECT_OK(aclrtStreamQuery(second.stream, &idle));
  EXPECT_TRUE(recorded == ACL_EVENT_RECORDED_STATUS_COMPLETE && idle == ACL_STREAM_STATUS_COMPLETE);
  EXPECT_OK(aclrtEventElapsedTime(&ms, start, end));
  EXPECT_GE(ms, 3);
  EXPECT_OK(aclrtResetEvent(end, nullptr));
  EXPECT_ERROR(aclrtEventElapsedTime(&ms, start, end));
  for (aclrtEvent event : {start, end}) EXPECT_OK(aclrtDestroyEvent(event));
  EXPECT_ERROR(aclrtDestroyEvent(end));
  EXPECT_ERROR(aclrtRecordEvent(end, nullptr));
}

// The emulator starts queued work only once something has waited for it, or asked about it.
TEST(Runtime, AnswersQueriesWithoutWaiting) {
  const Session s;
  aclrtEvent event = nullptr;
  EXPECT_OK(aclrtCreateEvent(&event));
  const std::function<bool()> queries[] = {[&] {
                                             aclrtStreamStatus status = ACL_STREAM_STATUS_RESERVED;
                                             EXPECT_OK(aclrtStreamQuery(s.stream, &status));
                                             return status == ACL_STREAM_STATUS_COMPLETE;
                                           },
                                           [&] {
                                             aclrtEventRecordedStatus status =
                                                 ACL_EVENT_RECORDED_STATUS_NOT_READY;
                                             EXPECT_OK(aclrtQueryEventStatus(event, &status));
                                             return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
                                           }};
  for (const auto& is_complete : queries) {
    EXPECT_OK(s.twice());
    EXPECT_OK(aclrtRecordEvent(event, s.stream));
    if (!is_gpu() || is_emulated()) EXPECT_STATUS(is_complete(), !is_gpu());
    EXPECT_OK(aclrtSynchronizeStream(s.stream));
    EXPECT_TRUE(is_complete());
  }
  EXPECT_OK(aclrtDestroyEvent(event));
}

TEST(Runtime, RefusesNullPointersAndWildEnums) {
  const Session s;
  size_t size = 0;
  const auto kind = ACL_MEMCPY_DEFAULT;
  for (const aclError error : {aclrtGetDeviceCount(nullptr),
                               aclrtGetDevice(nullptr),
                               aclrtGetRunMode(nullptr),
                               aclrtCreateContext(nullptr, 0),
                               aclrtDestroyContext(nullptr),
                               aclrtSetCurrentContext(nullptr),
                               aclrtGetCurrentContext(nullptr),
                               aclrtCreateStream(nullptr),
                               aclrtDestroyStream(nullptr),
                               aclrtStreamQuery(s.stream, nullptr),
                               aclrtStreamWaitEvent(s.stream, nullptr),
                               aclrtCreateEvent(nullptr),
                               aclrtCreateEventWithFlag(nullptr, 0),
                               aclrtDestroyEvent(nullptr),
                               aclrtRecordEvent(nullptr, s.stream),
                               aclrtResetEvent(nullptr, s.stream),
                               aclrtQueryEventStatus(nullptr, nullptr),
                               aclrtSynchronizeEvent(nullptr),
                               aclrtEventElapsedTime(nullptr, nullptr, nullptr),
                               aclrtMalloc(nullptr, 4, kPolicy),
                               aclrtMallocHost(nullptr, 4),
                               aclrtMemcpy(nullptr, 4, s.x, 4, kind),
                               aclrtMemcpy(s.x, 4, nullptr, 4, kind),
                               aclrtMemset(nullptr, 4, 0, 4),
                               aclrtMemcpy(s.x, SIZE_MAX, s.x, SIZE_MAX, kind),
                               aclrtMemcpy(s.x, 4, s.x, 4, __builtin_bit_cast(aclrtMemcpyKind, 99)),
                               aclrtGetMemInfo(ACL_HBM_MEM, &size, nullptr),
                               aclrtGetMemInfo(ACL_HBM_MEM, nullptr, &size),
                               aclrtGetMemInfo(__builtin_bit_cast(aclrtMemAttr, 99), &size, &size),
                               aclrtPointerGetAttributes(s.x, nullptr)}) {
    EXPECT_GE(error, ACL_ERROR_INVALID_PARAM);
  }
  EXPECT_STREQ(aclGetRecentErrMsg(), "aclrtPointerGetAttributes: attributes is a null pointer");
}

TEST(Handle, ChecksItsArgumentsInOrder) {
  Session s;
  int version = 0;
  EXPECT_STATUS(aclblasCreate(nullptr), kNullHandle);
  EXPECT_STATUS(aclblasCreate(&s.handle), kInvalidValue);
  EXPECT_STATUS(aclblasDestroy(nullptr), kNullHandle);
  EXPECT_STATUS(aclblasSetStream(nullptr, nullptr), kNullHandle);
  EXPECT_STATUS(aclblasGetStream(nullptr, nullptr), kNullHandle);
  EXPECT_STATUS(aclblasGetStream(s.handle, nullptr), kInvalidValue);
  EXPECT_STATUS(aclblasSetWorkspace(nullptr, nullptr, 0), kNullHandle);
  EXPECT_STATUS(aclblasSetWorkspace(s.handle, nullptr, 4), kInvalidValue);
  EXPECT_STATUS(aclblasSetWorkspace(s.handle, s.x, 0), kInvalidValue);
  EXPECT_STATUS(aclblasGetVersion(s.handle, nullptr), kInvalidValue);
  EXPECT_OK(aclblasGetVersion(nullptr, &version));
  EXPECT_EQ(version, 10000);
  float* none = nullptr;
  EXPECT_STATUS(aclblasSsyr(s.handle, ACLBLAS_UPPER, INT_MAX, s.x, s.x, 1, none, INT_MAX),
                kInvalidValue);
}

TEST(Handle, StartsWithItsStreamAndWorkspace) {
  struct Start {
    aclrtStream stream;
    void* workspace;
    size_t bytes;
  };
  const Session s;
  const auto start = [&] { return *reinterpret_cast<const Start*>(s.handle); };
  const Start own = start();
  EXPECT_TRUE(own.stream == s.stream && own.workspace != nullptr && own.bytes == 32 << 20);
  EXPECT_OK(aclblasSetWorkspace(s.handle, s.x, 8));
  EXPECT_OK(aclblasSetWorkspace(s.handle, s.x + 2, 8));
  EXPECT_TRUE(start().workspace == s.x && start().bytes == 8);
  EXPECT_OK(aclblasSetWorkspace(s.handle, s.x + 1, 12));
  EXPECT_TRUE(start().workspace == s.x + 1 && start().bytes == 12);
  EXPECT_OK(aclblasSetStream(s.handle, s.stream));
  EXPECT_TRUE(start().workspace == own.workspace && start().bytes == own.bytes);
  aclrtStream bound = nullptr;
  EXPECT_OK(aclblasGetStream(s.handle, &bound));
  EXPECT_EQ(bound, s.stream);
  EXPECT_OK(aclblasSetWorkspace(s.handle, s.x, 16));  // Destroying the handle must not free it.
}

TEST(Handle, IsNotCreatedIfAnyAllocationFails) {
  const Session first_use;
  aclblasHandle_t handle = nullptr;
  int attempts = 0;
  while (handle == nullptr && attempts < 100) {
    allocations_until_failure = ++attempts;
    const int status = aclblasCreate(&handle);
    const bool has_failed = std::exchange(allocations_until_failure, 0) == 0;
    EXPECT_STATUS(status, has_failed ? ACLBLAS_STATUS_ALLOC_FAILED : 0);
    EXPECT_EQ(handle == nullptr, has_failed);
  }
  EXPECT_GT(attempts, 2);
  EXPECT_OK(aclblasDestroy(handle));
}

TEST(Handle, ReportsAFaultOfItsStreamWhenDestroyed) {
  if (!is_emulated()) GTEST_SKIP() << "Only the emulator recovers from a fault";
  aclblasHandle_t handle = nullptr;
  float on_host[] = {1, 2};
  EXPECT_OK(aclblasCreate(&handle));
  EXPECT_OK(aclblasScopy(handle, 1, on_host, 1, on_host + 1, 1));
  EXPECT_STATUS(aclblasDestroy(handle), ACLBLAS_STATUS_EXECUTION_FAILED);
}

TEST(Handle, OutlivesItsStream) {
  const Session destroyed, rebound;
  for (const Session* s : {&destroyed, &rebound}) {
    EXPECT_OK(s->twice());
    EXPECT_OK(aclrtDestroyStream(s->stream));
    EXPECT_STATUS(s->twice(), ACLBLAS_STATUS_EXECUTION_FAILED);
    EXPECT_ERROR(aclrtSynchronizeStream(s->stream));
    EXPECT_OK(aclblasSetStream(s->handle, s->stream));
    EXPECT_STATUS(s->twice(), ACLBLAS_STATUS_EXECUTION_FAILED);
  }
  EXPECT_OK(aclblasSetStream(rebound.handle, nullptr));
  EXPECT_EQ(rebound.sum(), 8);
}

TEST(Handle, HasDoneWithPinnedArraysWhenACallReturns) {
  const Session s;
  float** pinned = nullptr;
  EXPECT_OK(aclrtMallocHost(reinterpret_cast<void**>(&pinned), 2 * sizeof(float*)));
  pinned[0] = s.x;
  pinned[1] = s.x + 1;
  const auto plain = ACLBLAS_OP_N;
  const int one = 1;
  const float five = 5, zero = 0;
  EXPECT_OK(aclblasSgemmGroupedBatched(s.handle, 1, &plain, &plain, &one, &one, &one, &five, pinned,
                                       &one, pinned, &one, &zero, pinned + 1, &one, &one));
  pinned[1] = s.x + 2;
  float written = 0;
  EXPECT_OK(aclblasSasum(s.handle, 1, s.x + 1, 1, &written));
  EXPECT_EQ(written, 5);
  EXPECT_OK(aclrtFreeHost(static_cast<void*>(pinned)));
}

// What LtMatmul needs for matrices of 2 x 2.
struct Lt {
  Lt() {
    EXPECT_OK(aclblasLtCreate(&light));
    EXPECT_OK(aclblasLtMatrixLayoutCreate(&layout, ACL_FLOAT, 2, 2, 2));
    EXPECT_OK(aclblasLtMatmulDescCreate(&desc, ACLBLAS_COMPUTE_32F, ACL_FLOAT));
  }
  Lt(const Lt&) = delete;
  Lt& operator=(const Lt&) = delete;
  ~Lt() {
    EXPECT_OK(aclblasLtMatmulDescDestroy(desc));
    EXPECT_OK(aclblasLtMatrixLayoutDestroy(layout));
    EXPECT_OK(aclblasLtDestroy(light));
  }

  // C = A A, on C's stream.
  int square(const Session& a, const Session& c) const {
    const float one = 1, zero = 0;
    return aclblasLtMatmul(light, desc, &one, a.x, layout, a.x, layout, &zero, nullptr, layout, c.x,
                           layout, nullptr, nullptr, 0, c.stream);
  }

  aclblasLtHandle_t light = nullptr;
  aclblasLtMatrixLayout_t layout = nullptr;
  aclblasLtMatmulDesc_t desc = nullptr;
};

void square_by_lt(const Session& a, const Session& c) { EXPECT_OK(Lt().square(a, c)); }

TEST(LtMatmul, NeitherAllocatesNorLocksOnTheCpu) {
  if (is_gpu()) GTEST_SKIP() << "A launch takes locks";
  const Session a, c;
  const Lt lt;
  const auto cost = [&](const Session& output) {
    allocations_and_locks = 0;
    lt.square(a, output);
    return allocations_and_locks;
  };
  EXPECT_GT(cost(a), 0);  // A refusal does both.
  EXPECT_OK(lt.square(a, c));
  EXPECT_EQ(cost(c), 0);
}

TEST(LtMatmul, NoticesThatItsLastStreamIsDestroyed) {
  const Session a, c;
  const Lt lt;
  EXPECT_OK(lt.square(a, c));
  EXPECT_OK(aclrtDestroyStream(c.stream));
  EXPECT_STATUS(lt.square(a, c), kInvalidValue);
}

TEST(Threads, HaveTheirOwnHandlesDevicesAndMessages) {
  const auto work = [](int number) {
    int32_t device = 0;
    EXPECT_EQ(aclGetRecentErrMsg(), nullptr);
    EXPECT_ERROR(aclrtGetDevice(&device));
    for (int round = 0; round < (is_gpu() ? 2 : 20); ++round) {
      const Session a, c;
      EXPECT_OK(aclblasSetLoggerCallback(round % 2 == 0 ? nullptr : +[](const char*) {}));
      EXPECT_OK(a.twice());
      EXPECT_EQ(a.sum(), 8);
      square_by_lt(a, c);
      EXPECT_EQ(c.sum(), 32);
      EXPECT_STATUS(aclblasScopy(a.handle, -number, a.x, 1, c.x, 1), kInvalidValue);
      EXPECT_EQ(aclGetRecentErrMsg(),
                "aclblasScopy: n is " + std::to_string(-number) + "; expected at least 0");
    }
  };
  const std::jthread threads[] = {std::jthread(work, 1), std::jthread(work, 2),
                                  std::jthread(work, 3)};
}

std::string heard;

std::string take_file(const std::string& path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  std::remove(path.c_str());
  return text;
}

std::string scratch_path() { return testing::TempDir() + "aclblas" + std::to_string(getpid()); }

TEST(Logger, NamesTheDeviceAndEachFailure) {
  const aclblasLogCallback listen = [](const char* line) { heard += line + std::string("\n"); };
  aclblasLogCallback found = nullptr;
  EXPECT_STATUS(aclblasGetLoggerCallback(nullptr), kInvalidValue);
  EXPECT_OK(aclblasSetLoggerCallback(listen));
  EXPECT_OK(aclblasGetLoggerCallback(&found));
  EXPECT_EQ(found, listen);
  EXPECT_OK(aclblasLoggerConfigure(1, 0, 0, "/"));
  EXPECT_EQ(heard, "aclblasLoggerConfigure: logFile cannot be opened: Is a directory\n");

  heard.clear();
  CaptureStdout();
  EXPECT_OK(aclblasLoggerConfigure(1, 1, 0, scratch_path().c_str()));
  aclblasGetVersion(Session().handle, nullptr);
  EXPECT_OK(aclblasLoggerConfigure(0, 1, 0, nullptr));
  aclblasDestroy(nullptr);
  EXPECT_EQ(GetCapturedStdout(), heard);
  EXPECT_EQ(take_file(scratch_path()), heard);
  EXPECT_EQ(heard, std::string("aclblasCreate: the device is ") + (is_gpu() ? "cuda" : "cpu") +
                       " (RIDGEBLAS_DEVICE)\naclblasGetVersion: version is a null pointer\n");
  EXPECT_OK(aclblasSetLoggerCallback(nullptr));
}

// Each of these has a process of its own, since the settings are read once and disabling is final.
void in_new_process(void (*test)(), const char* error_output = "") {
  EXPECT_EXIT((test(), std::exit(testing::Test::HasFailure())), ExitedWithCode(0), error_output);
}

constexpr const char* kLtFailure = "aclblasLtDestroy: lightHandle is a null pointer\n";

TEST(Logger, OfLtNeedsALevelAndAMaskAndPrefersTheCallback) {
  in_new_process(
      [] {
        EXPECT_STATUS(aclblasLtLoggerSetLevel(6), kInvalidValue);
        EXPECT_STATUS(aclblasLtLoggerSetLevel(-1), kInvalidValue);
        EXPECT_STATUS(aclblasLtLoggerSetFile(nullptr), kInvalidValue);
        EXPECT_STATUS(aclblasLtLoggerOpenFile(nullptr), kInvalidValue);
        EXPECT_STATUS(aclblasLtLoggerOpenFile("/"), ACLBLAS_STATUS_INTERNAL_ERROR);
        CaptureStdout();
        for (const auto& [level, mask] : {std::pair{5, 0}, {0, 31}, {1, 1}}) {
          EXPECT_OK(aclblasLtLoggerSetLevel(level) + aclblasLtLoggerSetMask(mask));
          aclblasLtDestroy(nullptr);
        }
        EXPECT_EQ(GetCapturedStdout(), kLtFailure);
        for (int i = 0; i < 2; ++i) {
          EXPECT_OK(aclblasLtLoggerOpenFile(scratch_path().c_str()));
          aclblasLtDestroy(nullptr);
        }
        EXPECT_OK(aclblasLtLoggerSetFile(stderr));
        aclblasLtDestroy(nullptr);

        heard.clear();
        EXPECT_OK(aclblasLtLoggerSetMask(17));
        EXPECT_OK(aclblasLtLoggerSetCallback([](int category, const char* function, const char*) {
          heard += std::to_string(category) + " " + function + ";";
        }));
        aclblasLtDestroy(nullptr);
        EXPECT_OK(aclblasLtLoggerForceDisable());
        EXPECT_OK(aclblasLtLoggerSetLevel(5) + aclblasLtLoggerSetMask(31) +
                  aclblasLtLoggerOpenFile("/"));
        EXPECT_STATUS(aclblasLtLoggerSetLevel(6), kInvalidValue);
        aclblasLtDestroy(nullptr);
        EXPECT_EQ(heard, "16 aclblasLtDestroy;1 aclblasLtDestroy;");
        EXPECT_EQ(take_file(scratch_path()), kLtFailure + std::string(kLtFailure));
      },
      "^aclblasLtDestroy: lightHandle is a null pointer\n$");
}

TEST(Logger, OfLtStartsFromTheEnvironment) {
  in_new_process(
      [] {
        setenv("ACLBLASLT_LOG_LEVEL", " 4\n", 1);
        setenv("ACLBLASLT_LOG_MASK", "all", 1);
        setenv("ACLBLASLT_LOG_FILE", scratch_path().c_str(), 1);
        setenv("RIDGEBLAS_DEVICE", " CPU ", 1);
        square_by_lt(Session(), Session());
        aclblasLtDestroy(nullptr);
        EXPECT_EQ(
            take_file(scratch_path()),
            "aclblasLtCreate: the device is cpu (RIDGEBLAS_DEVICE)\n" + std::string(kLtFailure));
      },
      "ignoring ACLBLASLT_LOG_MASK=all");
}

// What a thread that has set no device may do with another's stream, handle and memory.
void use_in_helper_thread(const Session& s, aclrtEvent event) {
  void* pinned = nullptr;
  float value = 0;
  aclrtPtrAttributes found;
  aclrtStreamStatus idle = ACL_STREAM_STATUS_RESERVED;
  aclrtEventRecordedStatus recorded = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  EXPECT_OK(s.twice());
  EXPECT_OK(aclrtRecordEvent(event, s.stream));
  EXPECT_OK(aclrtStreamWaitEvent(s.stream, event));
  EXPECT_OK(aclrtStreamQuery(s.stream, &idle));
  EXPECT_OK(aclrtQueryEventStatus(event, &recorded));
  EXPECT_OK(aclrtSynchronizeEvent(event));
  EXPECT_OK(aclrtEventElapsedTime(&value, event, event));
  EXPECT_OK(aclrtDestroyEvent(event));
  EXPECT_OK(aclrtSynchronizeDevice());
  EXPECT_OK(aclrtMemcpy(&value, 4, s.x, 4, ACL_MEMCPY_DEVICE_TO_HOST));
  EXPECT_EQ(value, 2);
  EXPECT_OK(aclblasSrotg(s.handle, s.x, s.x + 1, s.x + 2, s.x + 3));
  EXPECT_OK(aclrtPointerGetAttributes(s.x, &found));
  EXPECT_EQ(found.location.id, s.device);
  EXPECT_OK(aclrtMallocHost(&pinned, 4));
  EXPECT_OK(aclrtFreeHost(pinned));
}

TEST(Device, TheSecondGpuIsUsedWithoutOpeningTheFirst) {
  if (!is_emulated()) GTEST_SKIP() << "Only the emulator lists the devices used";
  in_new_process([] {
    uint32_t count = 0;
    aclrtEvent event = nullptr;
    EXPECT_OK(aclInit(nullptr));
    EXPECT_OK(aclrtGetDeviceCount(&count));
    auto s = std::make_unique<Session>(1);
    square_by_lt(*s, Session(1));
    EXPECT_OK(aclrtCreateEvent(&event));
    std::thread(use_in_helper_thread, std::cref(*s), event).join();
    std::thread([&] { s.reset(); }).join();
    EXPECT_OK(aclrtSynchronizeDevice());
    EXPECT_OK(aclFinalize());
    const auto emulator = reinterpret_cast<decltype(&ridge::emulator::ridge_cuda_emulator)>(
        dlsym(dlopen(RIDGE_EMULATED_LIBRARY, RTLD_NOW), "ridge_cuda_emulator"));
    EXPECT_EQ(emulator()->take_counts().devices, std::set{1});
  });
}

TEST(Device, IsTheCpuIfTheSettingCannotBeUsed) {
  in_new_process(
      [] {
        setenv("RIDGEBLAS_DEVICE", "npu", 1);
        const Session s;
        EXPECT_OK(s.twice());
        EXPECT_EQ(s.x[0], 2);
      },
      "^ridgeblas: ignoring RIDGEBLAS_DEVICE=npu: expected cpu or cuda\n$");
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("RIDGEBLAS_DEVICE", is_gpu() ? "cuda" : "cpu", 1);
  // The core takes a CUDA library that is already loaded.
  if (is_emulated() && dlopen(RIDGE_EMULATED_LIBRARY, RTLD_NOW) == nullptr) return 1;
  try {
    if (is_gpu() && !is_emulated()) ridge::Context::cuda();
  } catch (const ridge::Error& error) {
    std::puts(error.what());
    return 77;  // Skipped.
  }
  return RUN_ALL_TESTS();
}
