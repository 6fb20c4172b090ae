// OpenBLAS's sbgemm in the drop-in libraries, against the reference's sgemm on the same values.
#include <gtest/gtest.h>
#include <ridgeblas/cblas.h>

#include <bit>
#include <cmath>
#include <optional>

#include "library.h"
#include "process.h"

namespace ridge::abi_test {
namespace {

constexpr int kLd = 420;

// Small integers, so that every order of summation gives the same result.
struct Integers {
  explicit Integers(unsigned seed) {
    for (int i = 0; i < kLd * kLd; ++i) {
      seed = seed * 1664525 + 1013904223;
      floats.push_back(static_cast<int>(seed >> 29) - 4);
      halves.push_back(std::bit_cast<std::uint32_t>(floats.back()) >> 16);
    }
  }
  std::vector<float> floats;
  std::vector<std::uint16_t> halves;
};

void sweep(bool has_memory) {
  const Integers a(1), b(2), c(3);
  auto* const reference = FROM(Library::reference(), cblas_sgemm);
  auto* const sbgemm = FROM(Library::lp64(), cblas_sbgemm);
  for (const auto [m, n, k] : {std::array{70, 33, 410}, {130, 3, 100}, {5, 6, 0}, {0, 6, 5}}) {
    for (int flags = 0; flags < 16; ++flags) {
      const CBLAS_LAYOUT layout = (flags & 1) != 0 ? CblasRowMajor : CblasColMajor;
      const CBLAS_TRANSPOSE op_a = (flags & 2) != 0 ? CblasTrans : CblasNoTrans;
      const CBLAS_TRANSPOSE op_b = (flags & 4) != 0 ? CblasConjTrans : CblasNoTrans;
      const float beta = (flags & 8) != 0 ? -3 : 0;
      std::vector<float> wanted = c.floats, found = c.floats;
      if (beta == 0 && m > 0) found[0] = NAN;
      reference(layout, op_a, op_b, m, n, k, 2, a.floats.data(), kLd, b.floats.data(), kLd, beta,
                wanted.data(), kLd);
      std::optional<MemoryShortage> shortage;
      if (!has_memory) shortage.emplace(0);
      sbgemm(layout, op_a, op_b, m, n, k, 2, a.halves.data(), kLd, b.halves.data(), kLd, beta,
             found.data(), kLd);
      shortage.reset();
      ASSERT_TRUE(found == wanted) << m << " x " << n << " x " << k << ", flags " << flags;
    }
  }
}

template <class Int>
void call_fortran(const Library& library, Int lda, float wanted) {
  using Sbgemm = void(const char*, const char*, const Int&, const Int&, const Int&, const float&,
                      const std::uint16_t*, const Int&, const std::uint16_t*, const Int&,
                      const float&, float*, const Int&);
  const std::uint16_t one_and_two[] = {0x3F80, 0x4000};
  float c = 10;
  library.find<Sbgemm>("sbgemm_")("t", "N", 1, 1, 2, 3, one_and_two, lda, one_and_two, 2, 1, &c, 1);
  EXPECT_EQ(c, wanted);
}

TEST(Sbgemm, MatchesSgemm) {
  in_child([] { sweep(true); });
}

TEST(Sbgemm, MatchesSgemmWithNoMemory) {
  in_child([] { sweep(false); });
}

TEST(Sbgemm, HasAFortranFormThatReportsBadArguments) {
  in_child([] {
    call_fortran<std::int32_t>(Library::lp64(), 2, 25);
    call_fortran<std::int64_t>(Library::ilp64(), 2, 25);
    testing::internal::CaptureStderr();
    call_fortran<std::int32_t>(Library::lp64(), 1, 10);
    EXPECT_EQ(testing::internal::GetCapturedStderr(),
              "ridgeblas: argument 8 of SBGEMM has an illegal value\n");
  });
}

}  // namespace
}  // namespace ridge::abi_test
