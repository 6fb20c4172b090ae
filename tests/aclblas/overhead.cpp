// A benchmark, not a test: what a tiny call costs through C++ and aclblas, beside CBLAS.
#include <cann_ops_blas.h>
#include <cblas.h>
#include <ridge/ridge.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

namespace {

constexpr int kRounds = 31, kCalls = 20'000;

// The two take turns, and each gets its median.
template <class Front, class Cblas>
void compare(const char* title, const Front& front, const Cblas& cblas) {
  std::vector<double> nanoseconds[2];
  const auto time = [&](const auto& call, std::vector<double>& all) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) call();
    const std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
    all.insert(std::ranges::upper_bound(all, spent.count() / kCalls), spent.count() / kCalls);
  };
  for (int round = 0; round < kRounds; ++round) {
    time(front, nanoseconds[0]);
    time(cblas, nanoseconds[1]);
  }
  const double first = nanoseconds[0][kRounds / 2], second = nanoseconds[1][kRounds / 2];
  std::printf("%-18s %6.1f ns, CBLAS %6.1f ns, ratio %.2f\n", title, first, second, first / second);
}

void check(aclblasStatus_t status) {
  if (status == ACLBLAS_STATUS_SUCCESS) return;
  std::fprintf(stderr, "%s\n", aclGetRecentErrMsg());
  std::exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace ridge;
  const int n = argc > 1 ? std::clamp(std::stoi(argv[1]), 1, 32) : 4;
  setenv("RIDGEBLAS_DEVICE", "cpu", 1);
  aclblasHandle_t handle = nullptr;
  check(aclblasCreate(&handle));
  const Context ctx;
  std::vector<float> memory(3300);
  float *const a = memory.data(), *const b = a + 1104, *const c = b + 1104;
  const float one = 1, zero = 0;
  const auto square = [n](float* data) { return col_major(data, n, n); };
  constexpr auto kColumns = CblasColMajor;
  constexpr auto kAsIs = CblasNoTrans;

  compare(
      "C++ axpy", [&] { axpy(ctx, 2, vector(a, n), vector(c, n)); },
      [&] { cblas_saxpy(n, 2, a, 1, c, 1); });
  compare(
      "C++ dot", [&] { dot(ctx, vector(a, n), vector(b, n)); }, [&] { cblas_sdot(n, a, 1, b, 1); });
  compare(
      "C++ gemv", [&] { gemv(ctx, 1, square(a), vector(b, n), 0, vector(c, n)); },
      [&] { cblas_sgemv(kColumns, kAsIs, n, n, 1, a, n, b, 1, 0, c, 1); });
  const auto ssymv = [&] { cblas_ssymv(kColumns, CblasLower, n, 1, a, n, b, 1, 0, c, 1); };
  compare(
      "C++ symv",
      [&] { symv(ctx, 1, symmetric(square(a), Uplo::lower), vector(b, n), 0, vector(c, n)); },
      ssymv);
  compare(
      "C++ trmv", [&] { trmv(ctx, triangular(square(a), Uplo::lower), vector(c, n)); },
      [&] { cblas_strmv(kColumns, CblasLower, kAsIs, CblasNonUnit, n, a, n, c, 1); });
  compare(
      "C++ spr", [&] { syr(ctx, 1, vector(a, n), symmetric(packed(c, n), Uplo::lower)); },
      [&] { cblas_sspr(kColumns, CblasLower, n, 1, a, 1, c); });
  compare(
      "C++ gemm", [&] { gemm(ctx, 1, square(a), square(b), 0, square(c)); },
      [&] { cblas_sgemm(kColumns, kAsIs, kAsIs, n, n, n, 1, a, n, b, n, 0, c, n); });
  compare(
      "C++ symm",
      [&] { symm(ctx, Side::left, 1, symmetric(square(a), Uplo::lower), square(b), 0, square(c)); },
      [&] { cblas_ssymm(kColumns, CblasLeft, CblasLower, n, n, 1, a, n, b, n, 0, c, n); });
  compare(
      "aclblasSsymv",
      [&] { check(aclblasSsymv(handle, ACLBLAS_LOWER, n, &one, a, n, b, 1, &zero, c, 1)); }, ssymv);
  check(aclblasDestroy(handle));
}
