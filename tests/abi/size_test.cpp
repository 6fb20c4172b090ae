// Offsets beyond 32 bits, and working memory at large sizes. Sparse and aliased mappings keep the
// memory that these really use small.
#include <gtest/gtest.h>
#include <ridge/threads.h>
#include <ridgeblas/cblas.h>
#include <sys/mman.h>

#include <utility>

#include "invocation.h"
#include "process.h"

namespace ridge::abi_test {
namespace {

constexpr Index kMiB = 1 << 20;

TEST(Size, IncrementsAndLeadingDimensionsReachPast32Bits) {
  in_child([] {
    const Library library = Library::lp64();
    for (const Shape& shape : {Shape{5, 6, 7}, Shape{41, 35, 36, -1}}) {
      const std::vector<Case> cases = every_case(Interface::fortran, shape);
      // Each column costs a page table, so the larger shape takes only a sample of the options.
      for (std::size_t i = 0; i < cases.size(); ++i) {
        Case c = cases[i];
        if (shape.m > 5 && c.options.size() > 1 && i % 5 != 0) continue;
        const Digest right = right_digest(c);
        c.placement = Placement::spread;
        EXPECT_EQ(digest(c, library), right) << c.description();
      }
    }
  });
}

// Zeros without end: one small block, mapped over and over, and private pages where asked for.
class Zeros {
 public:
  explicit Zeros(Index count) : bytes_((count * 4 / kBlock + 1) * kBlock) {
    const int block = memfd_create("zeros", 0);
    if (ftruncate(block, kBlock) != 0) throw std::bad_alloc();
    data_ = map(nullptr, bytes_, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    for (Index at = 0; at < bytes_; at += kBlock) {
      map(data_ + at / 4, kBlock, MAP_SHARED | MAP_FIXED | MAP_POPULATE, block);
    }
    close(block);
  }
  Zeros(const Zeros&) = delete;
  Zeros& operator=(const Zeros&) = delete;
  ~Zeros() { munmap(data_, bytes_); }

  float* data() const { return data_; }
  // Gives an element's page memory of its own, which starts as zeros.
  void isolate(Index at) {
    const Index floats = getpagesize() / 4;
    map(data_ + at / floats * floats, floats * 4, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
  }

 private:
  static constexpr Index kBlock = kMiB;

  static float* map(void* address, Index bytes, int flags, int file) {
    void* const mapping = mmap(address, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    return static_cast<float*>(mapping);
  }

  Index bytes_;
  float* data_;
};

using PackedCall =
    std::function<void(const Library&, CBLAS_UPLO, int n, float* ap, float* x, float* y)>;

// Scatters a small problem over a few rows and columns of a huge one that is otherwise zero.
void expect_as_the_small_problem(Zeros& huge, int n, CBLAS_UPLO uplo, const PackedCall& call) {
  const std::vector<Index> chosen = {0, 23'171, 46'341, 65'536, n - 2, n - 1};
  const auto few = static_cast<int>(chosen.size());
  const bool upper = uplo == CblasUpper;
  std::vector<Index> places;
  for (const Index j : chosen) {
    for (const Index i : chosen) {
      if (upper && i <= j) places.push_back(i + j * (j + 1) / 2);
      if (!upper && i >= j) places.push_back(i + j * (Index{2} * n - j - 1) / 2);
    }
  }
  std::vector<float> ap(places.size());
  for (const Index at : places) huge.isolate(at);
  for (std::size_t i = 0; i < ap.size(); ++i) {
    huge.data()[places[i]] = ap[i] = static_cast<float>(i % 3 + 1);
  }
  const auto scattered = [&](const std::vector<float>& small) {
    std::vector<float> wide(n);
    for (int i = 0; i < few; ++i) wide[chosen[i]] = small[i];
    return wide;
  };
  std::vector<float> x = {1, -2, 3, 4, -5, 6};
  std::vector<float> y = {2, 1, -1, 3, 2, -4};
  std::vector<float> wide_x = scattered(x);
  std::vector<float> wide_y = scattered(y);

  call(Library::reference(), uplo, few, ap.data(), x.data(), y.data());
  call(Library::lp64(), uplo, n, huge.data(), wide_x.data(), wide_y.data());
  EXPECT_TRUE(wide_x == scattered(x));
  EXPECT_TRUE(wide_y == scattered(y));
  for (std::size_t i = 0; i < ap.size(); ++i) {
    EXPECT_EQ(std::exchange(huge.data()[places[i]], 0), ap[i]) << "at " << places[i];
  }
}

TEST(Size, PackedAndVectorIndicesReachPast32Bits) {
  in_child([] {
    constexpr int kPast31 = 65'600;
    constexpr int kPast32 = 92'700;
    constexpr CBLAS_LAYOUT kLayout = CblasColMajor;
    Zeros huge(Index{kPast32} * (kPast32 + 1) / 2);
    for (const CBLAS_UPLO triangle : {CblasUpper, CblasLower}) {
      const CBLAS_TRANSPOSE op = triangle == CblasUpper ? CblasNoTrans : CblasTrans;
      const auto check = [&](const char* name, int n, const PackedCall& call) {
        SCOPED_TRACE(testing::Message() << name << " uplo=" << triangle);
        expect_as_the_small_problem(huge, n, triangle, call);
      };
      check("sspr", kPast32, [&](auto& blas, auto uplo, int n, float* ap, float* x, float*) {
        FROM(blas, cblas_sspr)(kLayout, uplo, n, 2, x, 1, ap);
      });
      check("sspr2", kPast31, [&](auto& blas, auto uplo, int n, float* ap, float* x, float* y) {
        FROM(blas, cblas_sspr2)(kLayout, uplo, n, 2, x, 1, y, 1, ap);
      });
      check("sspmv", kPast31, [&](auto& blas, auto uplo, int n, float* ap, float* x, float* y) {
        FROM(blas, cblas_sspmv)(kLayout, uplo, n, 2, ap, x, 1, 3, y, 1);
      });
      check("stpmv", kPast31, [&](auto& blas, auto uplo, int n, float* ap, float* x, float*) {
        FROM(blas, cblas_stpmv)(kLayout, uplo, op, CblasNonUnit, n, ap, x, 1);
      });
      check("stpsv", kPast31, [&](auto& blas, auto uplo, int n, float* ap, float* x, float*) {
        FROM(blas, cblas_stpsv)(kLayout, uplo, op, CblasUnit, n, ap, x, 1);
      });
    }

    const Index length = (Index{1} << 31) + 9;
    const Index one = 1;
    huge.isolate(length - 2);
    huge.data()[length - 2] = 1;
    const auto isamax =
        Library::ilp64().find<Index(const Index*, float*, const Index*)>("isamax_64_");
    EXPECT_EQ(isamax(&length, huge.data(), &one), length - 1);
  });
}

TEST(Size, SsymmNeedsNoMoreMemoryAt8192ThanAt2048) {
  constexpr int kThreads = 2;
  for (const CBLAS_SIDE side : {CblasLeft, CblasRight}) {
    in_child([&] {
      const Library library = Library::lp64();
      FROM(library, ridgeblas_set_num_threads)(kThreads);
      constexpr Index kLargest = Index{8192} * 8192;
      const Zeros inputs(kLargest);
      const Zeros output(kLargest);
      const Index before = mapped_bytes("VmSize");
      const auto peak_after = [&](int order, int other) {
        const int m = side == CblasLeft ? order : other;
        const int n = side == CblasLeft ? other : order;
        FROM(library, cblas_ssymm)
        (CblasColMajor, side, CblasLower, m, n, 1, inputs.data(), order, inputs.data(), m, 0,
         output.data(), m);
        return mapped_bytes("VmPeak") - before;
      };
      const Index at_2048 = peak_after(2048, 2048);
      EXPECT_EQ(peak_after(8192, 96), at_2048);
      EXPECT_EQ(peak_after(512, 8192), at_2048);
      EXPECT_LT(at_2048, 32 * kMiB * kThreads);
    });
  }
}

// The padding of B's packed columns is most of their length when they are short.
TEST(Size, PacksAShallowProductWithinTheStatedLimit) {
  in_child([] {
    constexpr int kRows = 8192;
    constexpr int kCols = 120'000;
    constexpr int kDepth = 17;
    const Library library = Library::lp64();
    FROM(library, ridgeblas_set_num_threads)(1);
    const Zeros inputs(Index{kCols} * kDepth);
    const Zeros output(Index{kRows} * kCols);
    const Index before = mapped_bytes("VmSize");
    FROM(library, cblas_sgemm)
    (CblasColMajor, CblasNoTrans, CblasTrans, kRows, kCols, kDepth, 1, inputs.data(), kRows,
     inputs.data(), kCols, 0, output.data(), kRows);
    EXPECT_LT(mapped_bytes("VmPeak") - before, 14 * kMiB);  // With room to align a huge page.
  });
}

}  // namespace
}  // namespace ridge::abi_test
