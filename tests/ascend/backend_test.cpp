// What the Ascend back end must do beyond the sweeps that every device runs.
#include <dlfcn.h>
#include <ridge/ridge.h>

#include "gpu/suite.h"

namespace ridge::test {
namespace {

class Ascend : public OnGpu<testing::Test> {
  void SetUp() override {
    if (!on_ascend()) GTEST_SKIP() << "needs RIDGEBLAS_TEST_DEVICE=modelled";
  }
};

TEST_F(Ascend, MultipliesAtTheEdgesOfFractalsAndTiles) {
  Shapes sided, products;
  for (const Index m : {1, 15, 17, 20, 129}) {
    for (const Index n : {1, 15, 17, 20, 129}) {
      sided.push_back({m, n});
      for (const Index k : {1, 15, 17, 20, 129}) products.push_back({m, n, k});
    }
  }
  for (const Data data : {Data::integers, Data::random}) {
    ASSERT_TRUE(none(faults(cases(routine(Op::gemm), products, kShapes), data)));
    ASSERT_TRUE(none(faults(cases(routine(Op::symm), sided, kShapes, 4), data)));
  }
}

// Each core has several tiles, and each tile several loads of L1, so that every slot is used again.
TEST_F(Ascend, MultipliesWithEverySlotUsedAgain) {
  emulator()->configure({.multiprocessors = 1});
  const Shapes shapes = {{300, 20, 300}, {20, 300, 300}, {300, 130, 40}};
  EXPECT_TRUE(none(faults(cases(routine(Op::gemm), shapes, kShapes), Data::integers)));
}

TEST_F(Ascend, MultipliesOverSeveralBlocks) {
  const Shapes shapes = {{2049, 3, 2}, {3, 2049, 2}, {3, 2, 4097}};
  EXPECT_TRUE(none(faults(cases(routine(Op::gemm), shapes, kShapes | kLayouts), Data::integers)));
  // Blocks on and off the diagonal of each triangle, once as the Cube's left and once its right.
  for (const auto& [side, uplo] :
       {std::pair{Side::left, Uplo::upper}, {Side::right, Uplo::lower}}) {
    const Layout general{.rows = side == Side::left ? 2180 : 1,
                         .cols = side == Side::left ? 1 : 2180,
                         .step = side == Side::left ? 2180 : 1};
    const Layout a{
        .structure = Structure::symmetric, .uplo = uplo, .rows = 2180, .cols = 2180, .step = 2181};
    const Case c{.routine = &routine(Op::symm),
                 .side = side,
                 .alpha = 2,
                 .beta = -3,
                 .layouts = {a, general, general}};
    EXPECT_TRUE(none(fault(Problem(c, Data::integers))));
  }
}

TEST_F(Ascend, MultipliesPastThePitchThatItsFieldsHold) {
  std::vector<Case> all = cases(routine(Op::symm), {{5, 3}}, kLayouts);
  for (Case& c : cases(routine(Op::gemm), {{5, 3, 4}}, kLayouts)) all.push_back(std::move(c));
  for (const Index pitch : {65535, 65536}) {
    for (Case& c : all) {
      for (Layout& layout : c.layouts) layout.step = pitch;
    }
    EXPECT_TRUE(none(faults(all, Data::integers)));
  }
  // Over several blocks of terms; and with the only line of each operand at any pitch whatever.
  Case c{.routine = &routine(Op::gemm),
         .layouts = {{.transposed = true, .rows = 3, .cols = 2049, .step = 65536},
                     {.rows = 2049, .cols = 2, .step = 70001},
                     {.rows = 3, .cols = 2, .step = 3}}};
  EXPECT_TRUE(none(fault(Problem(c, Data::integers))));
  c.layouts = {{.rows = 3, .cols = 1, .step = Index{1} << 40},
               {.transposed = true, .rows = 1, .cols = 2, .step = Index{1} << 40},
               c.layouts.back()};
  EXPECT_TRUE(none(fault(Problem(c, Data::integers))));
}

// A block takes 256 columns of a single row. The model runs the first and the last of each launch.
TEST_F(Ascend, CutsAGridIntoLaunchesOf65535Blocks) {
  constexpr Index kWidth = 256, kCols = 65536 * kWidth;
  const DeviceArray x(std::vector<float>(kCols, 3)), a(std::vector<float>(kCols, 1));
  emulator()->configure({.one_block_in = 65534});
  ger(context(), 2, vector(x.data(), 1), vector(x.data(), kCols), col_major(a.data(), 1, kCols));
  std::vector<float> expected(kCols, 1);
  for (const Index block : {0, 65534, 65535}) std::fill_n(&expected[block * kWidth], kWidth, 19);
  EXPECT_TRUE(a.values() == expected);
}

TEST_F(Ascend, HasTheBitsOfTheCudaEmulatorOnItsVectorCores) {
  void* const twin = dlopen(RIDGE_EMULATED_LIBRARY, RTLD_NOW);
  ASSERT_NE(twin, nullptr) << dlerror();
  const emulator::Emulator& gpu = *reinterpret_cast<decltype(&emulator::ridge_cuda_emulator)>(
      dlsym(twin, "ridge_cuda_emulator"))();
  const Context cuda = Context::cuda();
  for (const Routine& routine : routines()) {
    if (routine.is({Op::gemm, Op::symm})) continue;
    for (Case& c : cases(routine, {{37, 35, 0, 5, 3}, {270, 45, 0, 70, 9}}, kShapes | kTypes)) {
      c.factors_on_device = false;
      const Call call = Stage(Problem(c, Data::random)).place(Placement::front);
      Call same = call;
      Images memory;
      for (std::size_t i = 0; i < c.layouts.size(); ++i) {
        Image& image = memory.emplace_back(c.layouts[i].extent() * size_of(c.layouts[i].type));
        copy_bytes(image.data(), call.data[i], std::ssize(image));
        gpu.adopt(same.data[i] = image.data(), std::ssize(image));
      }
      invoke(context(), call), invoke(cuda, same), cuda.wait();
      Image output(memory.back().size());
      copy_bytes(output.data(), call.data.back(), std::ssize(output));
      ASSERT_TRUE(output == memory.back()) << describe(c);
    }
  }
}

TEST_F(Ascend, RefusesEveryOtherRoutineByNameAndWritesNothing) {
  for (const Routine& routine : all_routines()) {
    for (const Type type : {Type::s, Type::d, Type::c, Type::z}) {
      const bool exists = routine.is({Op::dsdot, Op::add_mixed})
                              ? type == Type::s
                              : routine.op != Op::rotm || !is_complex(type);
      if (!exists || is_offered(routine, type)) continue;
      Case c = cases(routine, {{5, 4, 3, 1, 1}}, 0).front();
      c.type = type, c.alpha = 2, c.beta = 3;
      for (std::size_t i = 0; i < c.layouts.size(); ++i) {
        Layout& layout = c.layouts[i];
        if (routine.parameters[i].access != Access::result) layout.type = type;
        if (layout.structure == Structure::hermitian) layout.structure = Structure::symmetric;
      }
      Stage stage(Problem(c, Data::integers));
      const std::string error = error_of([&] { stage.run(context(), Placement::front); });
      EXPECT_TRUE(error.ends_with(": not available on an Ascend device")) << describe(c) << error;
      // In level 2, BLAS has names only for the Hermitian ones.
      const bool is_hermitian = type == Type::z && routine.is({Op::symv, Op::syr, Op::syr2});
      const char* const name = is_hermitian                ? "zh"
                               : routine.copies_triangle() ? "copy"
                                                           : routine.label;
      EXPECT_PRED_FORMAT2(testing::IsSubstring, name, error);
      EXPECT_TRUE(same_bits(stage.outputs(), stage.initial_outputs())) << describe(c);
    }
  }
}

TEST_F(Ascend, RefusesMatmulBatchesAndLapack) {
  const DeviceArray in(std::vector<float>(16, 1)), out(std::vector<float>(16, 2));
  const DeviceArray pivots(std::vector<std::int32_t>(5));
  const auto a = col_major(in.data(), 4, 4), d = col_major(out.data(), 4, 4);
  const Context on = context();
#define EXPECT_REFUSED(name, ...) \
  EXPECT_EQ(error_of([&] { __VA_ARGS__; }), name ": not available on an Ascend device")
  EXPECT_REFUSED("matmul", matmul(on, a, a, d));
  EXPECT_REFUSED("convert", convert(on, a, d));
  EXPECT_REFUSED("batched gemm or gemv",
                 gemm(on, 1, batch(a, 1, 0), batch(a, 1, 0), 0, batch(d, 1, 0)));
  EXPECT_REFUSED("batched LU or QR", getrf(on, batch(d, 1, 0), pivots.data(), pivots.data() + 4));
  EXPECT_REFUSED("potrf", (void)cholesky(on, symmetric(d, Uplo::lower)));
  std::complex<float> values[4];
  EXPECT_REFUSED("eig", (void)eig(on, d, values));
  EXPECT_REFUSED("syevr", (void)eigh(on, symmetric(d, Uplo::lower), std::span(in.data(), 4)));
  EXPECT_EQ(out.values(), std::vector<float>(16, 2));
}

TEST_F(Ascend, RefusesAFactorInTheOutput) {
  const DeviceArray in(std::vector<float>(4, 1)), out(std::vector<float>(4, 2));
  const auto a = col_major(in.data(), 2, 2), c = col_major(out.data(), 2, 2);
  const auto factor = on_device(out.data() + 3);
  for (const std::string& error : {error_of([&] { gemm(context(), factor, a, a, 0, c); }),
                                   error_of([&] { add(context(), factor, a, c); })}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "lies in the call's output", error);
  }
  EXPECT_EQ(out.values(), std::vector<float>(4, 2));
}

TEST_F(Ascend, QueuesOnItsOwnDeviceAndStreamAndLeavesTheCallersDevice) {
  runtime().set_device(1);
  const cuda::Stream stream = runtime().create_stream();
  const DeviceArray a(std::vector<float>{3}), c(std::vector<float>{1});
  runtime().set_device(0);
  const auto square = [&](const Context& on) {
    gemm(on, 1, col_major(a.data(), 1, 1), col_major(a.data(), 1, 1), 1, col_major(c.data(), 1, 1));
    on.wait();
  };
  square(Context::ascend(1, stream));
  EXPECT_EQ(runtime().current_device(), 0);
  EXPECT_TRUE(
      error_of([&] { square(Context::ascend(0, stream)); }).starts_with("Ascend: cannot launch"));
  EXPECT_EQ(c.values()[0], 10);
  EXPECT_EQ(error_of([] { Context::ascend(2); }),
            "Context::ascend: device is 2; expected less than 2, the number of NPUs");
  EXPECT_EQ(error_of([] { Context::ascend(-1); }),
            "Context::ascend: device is -1; expected 0 or more");
}

#ifdef RIDGE_ACLBLAS_LIBRARY
TEST_F(Ascend, DoesNotOpenBesideOurOwnAclFunctions) {
  EXPECT_EQ(dlsym(dlopen(RIDGE_MODELLED_LIBRARY, RTLD_NOW), "aclrtMalloc"), nullptr);
  const auto open_both = [] {
    if (dlopen(RIDGE_ACLBLAS_LIBRARY, RTLD_NOW | RTLD_GLOBAL) == nullptr) std::abort();
    std::fputs(error_of([] { Context::ascend(); }).c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(open_both(), testing::ExitedWithCode(0), "Context::ascend: .*libridgeblas_aclblas");
}
#endif

}  // namespace
}  // namespace ridge::test
