// MKL's batches of gemm in both drop-in libraries, against the reference's gemm on each member.
#include <gtest/gtest.h>
#include <ridgeblas/cblas.h>

#include <complex>

#include "library.h"

namespace ridge::abi_test {
namespace {

using Report = std::pair<std::string, int>;
std::vector<Report> reports;

}  // namespace

extern "C" __attribute__((visibility("default"))) void xerbla_(const char* name,
                                                               const int* position,
                                                               std::size_t length) {
  reports.emplace_back(std::string(name, length), *position);
}

namespace {

constexpr CBLAS_TRANSPOSE kOps[] = {CblasNoTrans, CblasTrans, CblasConjTrans};
constexpr int kLd = 40;
constexpr int kStride = kLd * kLd + 3;
constexpr int kMembers = 6;

// Small integers, so that every order of summation gives the same result.
template <class T>
std::vector<T> integers(unsigned seed) {
  std::vector<T> values(std::size_t{kMembers} * kStride);
  auto* const parts = reinterpret_cast<decltype(std::real(T{}))*>(values.data());
  for (std::size_t i = 0; i < values.size() * sizeof(T) / sizeof *parts; ++i) {
    seed = seed * 1664525 + 1013904223;
    parts[i] = static_cast<int>(seed >> 29) - 4;
  }
  return values;
}

// As CBLAS passes a factor.
template <class T>
auto passed(const T& factor) {
  if constexpr (std::floating_point<T>) {
    return factor;
  } else {
    return &factor;
  }
}

template <class... Arguments>
void call(const Library& library, const std::string& name, Arguments... arguments) {
  library.find<void(Arguments...)>(name)(arguments...);
}

template <class T, class Int>
void expect_right(const Library& library, const std::string& gemm) {
  const std::vector<T> a = integers<T>(1), b = integers<T>(2), before = integers<T>(3);
  const T alphas[] = {a[1] + T(5), 7, 1, 0}, betas[] = {b[1] + T(6), 7, 0, 2};
  const Int m[] = {5, 9, 35, 2}, n[] = {3, 9, 4, 7}, k[] = {4, 9, 6, 3}, sizes[] = {3, 0, 2, 1};
  const Int lda[] = {6, 9, kLd, 8}, ldb[] = {7, 9, 8, 7}, ldc[] = {5, 9, 37, 9};
  const Library reference = Library::reference();
  for (const CBLAS_LAYOUT layout : {CblasColMajor, CblasRowMajor}) {
    for (int ops = 0; ops < 9; ++ops) {
      SCOPED_TRACE(testing::Message() << gemm << ", layout " << layout << ", options " << ops);
      const CBLAS_TRANSPOSE x = kOps[ops / 3], y = kOps[ops % 3];
      const CBLAS_TRANSPOSE op_a[] = {x, x, y, x}, op_b[] = {y, y, x, y};
      const auto one = [&](int g, const T* left, const T* right, T* out) {
        call(reference, gemm, layout, op_a[g], op_b[g], int(m[g]), int(n[g]), int(k[g]),
             passed(alphas[g]), left, int(lda[g]), right, int(ldb[g]), passed(betas[g]), out,
             int(ldc[g]));
      };

      std::vector<T> found = before, expected = before;
      const Int stride_b = ops % 2 * kStride;
      call(library, gemm + "_batch_strided", layout, x, y, m[0], n[0], k[0], passed(alphas[0]),
           a.data(), lda[0], Int{50}, b.data(), ldb[0], stride_b, passed(betas[0]), found.data(),
           ldc[0], Int{kStride}, Int{kMembers});
      for (std::ptrdiff_t i = 0; i < kMembers; ++i) {
        one(0, &a[i * 50], &b[i * stride_b], &expected[i * kStride]);
      }
      EXPECT_TRUE(found == expected);

      std::vector<const T*> as, bs;
      std::vector<T*> cs;
      for (int g = 0; g < 4; ++g) {
        for (int i = 0; i < sizes[g]; ++i) {
          const std::size_t start = cs.size() * kStride, reversed = a.size() - kStride - start;
          as.push_back(&a[start]), bs.push_back(&b[reversed]), cs.push_back(&found[reversed]);
          one(g, as.back(), bs.back(), &expected[reversed]);
        }
      }
      call(library, gemm + "_batch", layout, op_a, op_b, m, n, k, alphas, as.data(), lda, bs.data(),
           ldb, betas, cs.data(), ldc, Int{4}, sizes);
      EXPECT_TRUE(found == expected);
    }
  }
}

template <class Int>
void expect_right_in(const Library& library) {
  reports.clear();
  expect_right<float, Int>(library, "cblas_sgemm");
  expect_right<double, Int>(library, "cblas_dgemm");
  expect_right<std::complex<float>, Int>(library, "cblas_cgemm");
  expect_right<std::complex<double>, Int>(library, "cblas_zgemm");
  EXPECT_EQ(reports, std::vector<Report>());
}

TEST(AbiBatch, MatchesTheReferenceOnEveryMember) {
  expect_right_in<std::int32_t>(Library::lp64());
  expect_right_in<std::int64_t>(Library::ilp64());
}

TEST(AbiBatch, TakesEmptyBatchesWithoutMemory) {
  const auto strided = FROM(Library::lp64(), cblas_sgemm_batch_strided);
  reports.clear();
  for (const auto& [m, count] : {std::pair{2, 0}, {0, 2}}) {
    strided(CblasColMajor, CblasNoTrans, CblasNoTrans, m, 2, 2, 1, nullptr, 2, 0, nullptr, 2, 0, 0,
            nullptr, 2, 0, count);
  }
  FROM(Library::lp64(), cblas_sgemm_batch)
  (CblasColMajor, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr,
   nullptr, nullptr, nullptr, nullptr, 0, nullptr);
  EXPECT_EQ(reports, std::vector<Report>());
}

// In these two, `bad` is the position of the argument to spoil.
TEST(AbiBatch, ReportsEachBadArgumentOfAStridedBatch) {
  const std::vector<float> ones(8, 1);
  for (const int bad : {1, 2, 3, 4, 5, 6, 9, 10, 12, 13, 16, 17, 18}) {
    const auto at = [&](int position, int good, int other) {
      return position == bad ? other : good;
    };
    std::vector<float> c = ones;
    reports.clear();
    call(Library::lp64(), "cblas_sgemm_batch_strided", at(1, CblasColMajor, 0),
         at(2, CblasNoTrans, 0), at(3, CblasTrans, 0), at(4, 2, -1), at(5, 2, -1), at(6, 2, -1),
         1.0F, ones.data(), at(9, 2, 1), at(10, 4, -4), ones.data(), at(12, 2, 1), at(13, 4, -4),
         0.0F, c.data(), at(16, 2, 1), at(17, 4, 0), at(18, 2, -1));
    EXPECT_EQ(reports, (std::vector<Report>{{"cblas_sgemm_batch_strided", bad}}));
    EXPECT_EQ(c, ones);
  }
}

TEST(AbiBatch, ReportsEachBadArgumentOfALaterGroupAndLeavesTheFirstUnwritten) {
  const std::vector<float> ones(8, 1);
  for (const int bad : {1, 2, 3, 4, 5, 6, 9, 11, 14, 15, 16}) {
    const auto at = [&](int position, int good, int other) {
      return std::array{good, position == bad ? other : good};
    };
    std::vector<float> c = ones;
    const float* inputs[] = {ones.data(), ones.data()};
    float* outputs[] = {&c[0], &c[4]};
    reports.clear();
    call(Library::lp64(), "cblas_sgemm_batch", at(1, CblasRowMajor, 0)[1],
         at(2, CblasNoTrans, 0).data(), at(3, CblasTrans, 0).data(), at(4, 2, -1).data(),
         at(5, 2, -1).data(), at(6, 2, -1).data(), ones.data(), inputs, at(9, 2, 1).data(), inputs,
         at(11, 2, 1).data(), ones.data(), outputs, at(14, 2, 1).data(), at(15, 2, -1)[1],
         at(16, 1, -1).data());
    EXPECT_EQ(reports, (std::vector<Report>{{"cblas_sgemm_batch", bad}}));
    EXPECT_EQ(c, ones);
  }
}

}  // namespace
}  // namespace ridge::abi_test
