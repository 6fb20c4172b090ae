// One step of scripts/ascend, which RIDGEBLAS_TEST_STEP names; `list` lists them. Each has a
// process of its own, since some try what may be a fault. It prints its verdict, as a simulator may
// hide the exit status.
#include <acl/acl.h>
#include <ridge/ridge.h>

#include <chrono>
#include <cstdio>
#include <functional>
#include <map>

#include "probes.h"
#include "support/device.h"
#include "support/verify.h"

namespace ridge::test {
namespace {

using Floats = std::vector<float>;

aclrtStream stream = nullptr;
auto& allocations = *new std::map<const void*, const void*, std::greater<>>;  // Their ends.

void check(aclError status) {
  if (status == 0) return;
  const char* const reason = aclGetRecentErrMsg();
  throw Error("CANN's error " + std::to_string(status) + ": " + (reason != nullptr ? reason : ""));
}

void require(bool holds, const std::string& complaint) {
  if (!holds) throw Error(complaint);
}

void probe_launch_and_alignment() {
  const DeviceArray<int> answers({0, -1, -1});
  ascend::probe_launch(stream, answers.data());
  require(answers.values()[0] == 1, "the end of a large argument is lost");
  require(answers.values()[1] == 0, "shared memory is not aligned to 128 bytes");
  require(answers.values()[2] == 0, "a * b + c is fused, so the bits will differ");
  const DeviceArray<char> byte({0}), another({0});
  for (const char* address : {byte.data(), another.data()}) {
    require(reinterpret_cast<std::uintptr_t>(address) % 256 == 0, "memory is not aligned to 256");
  }
}

// Each launch reads what other cores wrote in the one before, at addresses that it has read before.
void probe_visibility() {
  constexpr Index kOrder = 128;
  const DeviceArray a(Floats(kOrder * kOrder, 1)), b(Floats(kOrder * kOrder));
  for (int pass = 0; pass < 2; ++pass) {
    add(context(), 2, row_major(a.data(), kOrder, kOrder), col_major(b.data(), kOrder, kOrder));
    add(context(), 2, col_major(b.data(), a.size(), 1), col_major(a.data(), a.size(), 1));
  }
  require(a.values() == Floats(a.size(), 16), "a launch read stale data");

  // The Cube cores read alpha too, and skip the product if it is 0.
  const DeviceArray alpha(Floats{0}), one(Floats{1});
  const auto square = [](const auto& x) { return col_major(x.data(), kOrder, kOrder); };
  for (int pass = 0; pass < 2; ++pass) {
    gemm(context(), on_device(alpha.data()), square(a), square(a), 0, square(b));
    add(context(), 2, col_major(one.data(), 1, 1), col_major(alpha.data(), 1, 1));
    add(context(), 2, square(a), square(a));
  }
  require(b.values() == Floats(b.size(), 2 * 32 * 32 * kOrder), "the Cube cores read stale data");
}

void probe_vector_arithmetic() {
  const DeviceArray<float> r({0x1p-140F, 0x1.001p0F}), c({0, -0x1.002p0F});
  add(context(), 0x1.001p0F, col_major(r.data(), 2, 1), 1, col_major(c.data(), 2, 1),
      col_major(c.data(), 2, 1));
  require(c.values() == Floats{0x1p-140F, 0x1p-24F},
          "subnormals are flushed, or fmaf is not fused");
}

void print_cube_sum(const char* what, const Floats& terms) {
  const DeviceArray a(terms), b(Floats(terms.size(), 1)), c(Floats(1));
  gemm(context(), 1, row_major(a.data(), 1, a.size()), col_major(b.data(), a.size(), 1), 0,
       col_major(c.data(), 1, 1));
  std::printf("note: %s is %a\n", what, c.values()[0]);
}

void probe_cube_rounding() {
  print_cube_sum("2^24 + 1 + 1", {0x1p24F, 1, 1});
  print_cube_sum("1 + 1 + 2^24", {1, 1, 0x1p24F});
  print_cube_sum("2^24 + 1.5", {0x1p24F, 1.5});
  print_cube_sum("2^-140", {0x1p-140F});
}

void probe_cube_infinity() {
  print_cube_sum("2^127 + 2^127", {0x1p127F, 0x1p127F});
  print_cube_sum("infinity", {INFINITY});
}

void probe_cube_fields(int rows, Index pitch) {
  Floats values(rows * pitch), expected(Index{rows} * rows + 16, -1);
  for (int i = 0; i < rows; ++i) values[i * pitch] = float(i + 1);
  const DeviceArray x(values), product(expected);
  ascend::probe_cube(stream, x.data(), pitch, rows, product.data());
  for (int i = 0; i < rows * rows; ++i)
    expected[i] = values[i / rows * pitch] * values[i % rows * pitch];
  require(product.values() == expected, "the product is wrong");
}

void sweep(const Routine& routine) {
  const Shapes shapes = {{1, 1, 1}, {15, 17, 20, 3, 2}, {20, 1, 15}, {129, 130, 290, 70, 9}};
  for (const Data data : {Data::integers, Data::random}) {
    const std::string found = faults(cases(routine, shapes, kShapes | kTypes, 2), data) +
                              faults(cases(routine, {shapes[1]}, kLayouts), data) +
                              faults(cases(routine, {shapes[1]}, kFactors), data);
    require(found.empty(), "\n" + found);
  }
}

// More than 65535 blocks, and several blocks of a product.
void check_large_calls() {
  constexpr Index kOrder = 16500;
  const DeviceArray x(Floats(kOrder, 3)), ap(Floats(kOrder * (kOrder + 1) / 2, 1));
  syr(context(), 2, vector(x.data(), kOrder), symmetric(packed(ap.data(), kOrder), Uplo::lower));
  require(ap.values() == Floats(ap.size(), 19), "sspr is wrong");
  const std::string found =
      faults(cases(routine(Op::symm), {{2180, 20}}, kShapes, 8), Data::integers);
  require(found.empty(), "\n" + found);
}

void time_core_operations() {
  constexpr Index kOrder = 4096, kSize = kOrder * kOrder;
  const DeviceArray zeros{Floats(3 * kSize)};
  float *const a = zeros.data(), *const b = a + kSize, *const c = b + kSize;
  const auto square = [](auto* data) { return col_major(data, kOrder, kOrder); };
  const auto complex = [](float* data) { return reinterpret_cast<std::complex<float>*>(data); };
  const Context on = context();
  const auto time = [&](const char* name, const std::function<void()>& call) {
    call(), on.wait();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 10; ++i) call();
    on.wait();
    const std::chrono::duration<double, std::micro> all = std::chrono::steady_clock::now() - start;
    std::printf("note: %s of order %td takes %.0f microseconds\n", name, kOrder, all.count() / 10);
  };
  const auto s = symmetric(square(a), Uplo::lower);
  time("ssymm", [&] { symm(on, Side::left, 2, s, square(b), 3, square(c)); });
  time("ssymv", [&] { symv(on, 2, s, vector(b, kOrder), 3, vector(c, kOrder)); });
  time("ctrmv",
       [&] { trmv(on, triangular(square(complex(a)), Uplo::lower), vector(complex(c), kOrder)); });
  time("sspr", [&] { syr(on, 2, vector(b, kOrder), symmetric(packed(a, kOrder), Uplo::lower)); });
  time("add", [&] { add(on, 2, square(a), 3, square(b), square(c)); });
}

// The back end relies on nothing that a step called `ask` finds.
std::vector<std::pair<std::string, std::function<void()>>> steps() {
  decltype(steps()) all = {{"probe.launch", probe_launch_and_alignment},
                           {"probe.visibility", probe_visibility},
                           {"probe.arithmetic", probe_vector_arithmetic},
                           {"probe.cube", [] { probe_cube_fields(32, 65535); }},
                           {"ask.rounding", probe_cube_rounding},
                           {"ask.infinity", probe_cube_infinity},
                           {"ask.nan", [] { print_cube_sum("NaN", {NAN}); }},
                           {"ask.rows-of-50", [] { probe_cube_fields(50, 8); }},
                           {"ask.long-pitch", [] { probe_cube_fields(16, 65544); }}};
  for (const Routine& routine : routines()) {
    all.emplace_back(std::string("sweep.") + routine.label, [&] { sweep(routine); });
  }
  all.emplace_back("large.calls", check_large_calls);
  all.emplace_back("large.times", time_core_operations);
  return all;
}

}  // namespace

// What the sweeps need of a device, on CANN's runtime.
bool on_gpu() { return true; }
bool on_ascend() { return true; }
const emulator::Emulator* emulator() { return nullptr; }
Context context(int) {
  static const auto* const npu = new Context(Context::ascend(0, stream));  // CANN may exit first.
  return *npu;
}

std::shared_ptr<std::byte> allocate(Index bytes) {
  void* address = nullptr;
  check(aclrtMalloc(&address, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  allocations[address] = static_cast<std::byte*>(address) + bytes;
  return {static_cast<std::byte*>(address), [](std::byte* start) {
            aclrtSynchronizeStream(stream), aclrtFree(start), allocations.erase(start);
          }};
}

void copy_bytes(void* to, const void* from, Index bytes) {
  const auto below = allocations.lower_bound(to);
  const bool is_to_device = below != allocations.end() && to < below->second;
  check(aclrtSynchronizeStream(stream));
  check(aclrtMemcpy(to, bytes, from, bytes,
                    is_to_device ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_HOST));
}

}  // namespace ridge::test

int main() try {
  using namespace ridge::test;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const char* const setting = std::getenv("RIDGEBLAS_TEST_STEP");
  const std::string wanted = setting != nullptr ? setting : "list";
  for (const auto& [name, step] : steps()) {
    if (wanted == "list") std::printf("step: %s\n", name.c_str());
    if (name != wanted) continue;
    check(aclInit(nullptr)), check(aclrtSetDevice(0)), check(aclrtCreateStream(&stream));
    const char* const chip = aclrtGetSocName();
    if (name == "probe.launch")
      std::printf("note: the chip is %s\n", chip != nullptr ? chip : "unnamed");
    step();
    std::puts("verdict: passed");
    aclrtDestroyStream(stream), aclrtResetDevice(0), aclFinalize();
  }
} catch (const std::exception& error) {
  std::printf("verdict: failed: %s\n", error.what());
  return 1;
}
