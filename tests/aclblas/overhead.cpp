// A benchmark, not a test: what a call costs on the CPU through aclblas, beside our other fronts.
#include <cann_ops_blas.h>
#include <cblas.h>
#include <ridge/ridge.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

namespace {

constexpr int kRounds = 31;

// The two take turns, and each gets its median.
template <class Ours, class Other>
void compare(const char* title, int calls, const Ours& ours, const Other& other) {
  std::vector<double> nanoseconds[2];
  const auto time = [&](const auto& call, std::vector<double>& all) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    const std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
    all.insert(std::ranges::upper_bound(all, spent.count() / calls), spent.count() / calls);
  };
  for (int round = 0; round < kRounds; ++round) {
    time(ours, nanoseconds[0]);
    time(other, nanoseconds[1]);
  }
  const double first = nanoseconds[0][kRounds / 2];
  const double second = nanoseconds[1][kRounds / 2];
  std::printf("%-28s aclblas %10.1f ns, other %10.1f ns, ratio %.3f\n", title, first, second,
              first / second);
}

void check(aclblasStatus_t status) {
  if (status == ACLBLAS_STATUS_SUCCESS) return;
  std::fprintf(stderr, "%s\n", aclGetRecentErrMsg());
  std::exit(1);
}

}  // namespace

int main() {
  using namespace ridge;
  setenv("RIDGEBLAS_DEVICE", "cpu", 1);
  aclblasHandle_t handle = nullptr;
  check(aclblasCreate(&handle));
  const Context ctx;
  std::vector<float> memory(3 << 22, 0.5F);
  float* const a = memory.data();
  float* const b = a + (1 << 22);
  float* const c = b + (1 << 22);
  const float one = 1;
  const float zero = 0;

  const auto ssymv = [&](int n) {
    return [&, n] { check(aclblasSsymv(handle, ACLBLAS_LOWER, n, &one, a, n, b, 1, &zero, c, 1)); };
  };
  compare("Ssymv 16, against CBLAS", 20000, ssymv(16),
          [&] { cblas_ssymv(CblasColMajor, CblasLower, 16, 1, a, 16, b, 1, 0, c, 1); });
  compare("Ssymv 2048, against C++", 20, ssymv(2048), [&] {
    symv(ctx, 1, symmetric(col_major(a, 2048, 2048), Uplo::lower), vector(b, 2048), 0,
         vector(c, 2048));
  });
  const int n = 1024;
  compare(
      "Ssymm 1024, against C++", 1,
      [&] {
        check(aclblasSsymm(handle, ACLBLAS_SIDE_LEFT, ACLBLAS_LOWER, n, n, &one, a, n, b, n, &zero,
                           c, n));
      },
      [&] {
        symm(ctx, Side::left, 1, symmetric(row_major(a, n, n), Uplo::lower), row_major(b, n, n), 0,
             row_major(c, n, n));
      });
  check(aclblasDestroy(handle));
}
