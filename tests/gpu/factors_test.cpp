// A factor on the device may lie anywhere but in what its call writes.
#include <ridge/ridge.h>

#include "gpu/suite.h"

namespace ridge::test {
namespace {

using Floats = std::vector<float>;
using Call = std::function<void(const Factor<float>& factor, float* out)>;

class GpuFactor : public OnGpu<testing::Test> {
 protected:
  static constexpr Index kSize = 48;

  // With the factor in each place around the output in turn. A call with the same factor on the
  // host shows which places are written, and what the result must be for the others.
  static void expect_refused_only_where_written(const char* name, const Call& call) {
    SCOPED_TRACE(name);
    const Floats before(kSize, 2);
    const DeviceArray wanted(before);
    call(2, wanted.data() + 1);
    const Floats after = wanted.values();
    ASSERT_NE(after, before);
    for (Index place = 0; place < kSize; ++place) {
      const DeviceArray out(before);
      const std::string error =
          error_of([&] { call(on_device(out.data() + place), out.data() + 1); });
      EXPECT_EQ(error.find("lies in the call's output") != std::string::npos, after[place] != 2)
          << place << ": " << error;
      EXPECT_EQ(out.values(), error.empty() ? after : before) << place;
    }
  }
};

TEST_F(GpuFactor, IsRefusedInTheOutputAndServesInItsGaps) {
  const DeviceArray threes(Floats(200, 3));
  const Context on = context();
  const auto x = [&](Index size) { return vector(threes.data(), size); };
  const auto a = [&](Index rows, Index cols) { return col_major(threes.data(), rows, cols); };
#define EXPECT_CHECKED(...)                       \
  expect_refused_only_where_written(#__VA_ARGS__, \
                                    [&](const Factor<float>& f, float* out) { __VA_ARGS__; })
  EXPECT_CHECKED(scal(on, f, vector(out, 7, 3)));
  EXPECT_CHECKED(axpby(on, 1, x(7), f, vector(out, 7, -2)));
  EXPECT_CHECKED(rot(on, vector(out, 4, 2), vector(out + 20, 4), 5, f));
  EXPECT_CHECKED(gemv(on, f, a(3, 5), x(5), 1, vector(out, 3, 2)));
  EXPECT_CHECKED(gemv(on, 1, transposed(a(3, 5)), x(3), f, vector(out, 5, 2)));
  EXPECT_CHECKED(ger(on, f, x(3), x(4), row_major(out, 3, 4, 6)));
  for (const Uplo uplo : {Uplo::upper, Uplo::lower}) {
    EXPECT_CHECKED(syr(on, f, x(5), symmetric(packed(out, 5), uplo)));
    EXPECT_CHECKED(syr2(on, f, x(5), x(5), symmetric(col_major(out, 5, 5, 7), uplo)));
    EXPECT_CHECKED(syr2k(on, f, a(4, 2), a(4, 2), 1, symmetric(row_major(out, 4, 4, 5), uplo)));
  }
  EXPECT_CHECKED(gemm(on, 1, a(3, 2), a(2, 4), f, col_major(out, 3, 4, 5)));
  EXPECT_CHECKED(
      trmm(on, Side::left, f, triangular(a(3, 3), Uplo::lower), col_major(out, 3, 4, 5)));
  EXPECT_CHECKED(add(on, f, a(3, 4), row_major(out, 3, 4, 5)));
  EXPECT_CHECKED(
      matmul(on, a(3, 2), a(2, 4), batch(row_major(out, 3, 4, 5), 2, 19), {.d_scale = f}));
  for (const Index depth : {2, 40}) {  // Small members have a kernel of their own.
    EXPECT_CHECKED(gemm(on, f, batch(a(2, depth), 3, 0), batch(a(depth, 3), 3, 0), 0,
                        batch(col_major(out, 2, 3, 3), 3, 11)));
    EXPECT_CHECKED(gemv(on, f, batch(a(3, depth), 3, 0), batch(x(depth), 3, 0), 0,
                        batch(vector(out, 3, -2), 3, 9)));
  }
#undef EXPECT_CHECKED
}

}  // namespace
}  // namespace ridge::test
