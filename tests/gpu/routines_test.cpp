// What every routine promises on a GPU beyond its result, at sizes that reach every kernel.
#include "gpu/suite.h"

namespace ridge::test {
namespace {

using emulator::Order;

// Several blocks with whole tiles, edges and diagonals; partial sums; slices of k; narrow and wide
// bands. The emulator has so few multiprocessors that these take gemm's large tile as well.
Shapes gpu_shapes(Family family) {
  switch (family) {
    case Family::vector:
      return {{6149}};
    case Family::rectangle:
      return {{532, 150}, {1027, 5}, {9, 2100}};
    case Family::triangle:
      return {{601}};
    case Family::band:
      return {{1300, 1200, 0, 9, 4}, {1100, 1150, 0, 70, 20}, {600, 700, 0, 300, 70}};
    case Family::product:
      return {{270, 290, 37}, {40, 30, 700}};
    case Family::rank_k:
      return {{270, 0, 37}, {30, 0, 700}};
    case Family::sided:
      return {{290, 130}};
  }
  return {};
}

// What takes a real GPU to the large tile, to a band's longer blocks, and to a reduction's second
// lap. It is too much for the emulator.
Shape large_shape(Family family) {
  switch (family) {
    case Family::vector:
      return {2'200'001};
    case Family::rectangle:
      return {300, 9000};
    case Family::triangle:
      return {2100};
    case Family::band:
      return {600'001, 600'000, 0, 2, 1};
    case Family::product:
    case Family::rank_k:
      return {1700, 1290, 37};
    case Family::sided:
      return {290, 4300};
  }
  return {};
}

// invoke() passes these through the default stream, and waits. context_test.cpp has them.
bool invoke_waits(const Routine& routine) {
  return routine.parameters.back().access == Access::result || routine.op == Op::rotm;
}

class GpuRoutine : public OnGpu<RoutineTest> {};

TEST_P(GpuRoutine, IsExactInEveryKernel) {
  std::vector<Case> all = sweep(gpu_shapes, kShapes | kTypes);
  if (emulator() == nullptr) {
    for (Case& c : sweep(gpu_shapes, kShapes | kTypes | kLayouts)) all.push_back(std::move(c));
    for (Case& c : cases(GetParam(), {large_shape(GetParam().family)}, kTypes)) {
      all.push_back(std::move(c));
    }
  }
  EXPECT_TRUE(none(faults(all, Data::integers)));
}

// A real GPU chooses its own order. scripts/gpu compares its digest with the emulator's.
TEST_P(GpuRoutine, GivesTheSameBitsInAnyOrderAndPlace) {
  std::string bits;
  for (const Case& c : sweep(gpu_shapes, kShapes)) {
    Stage stage(Problem(c, Data::random));
    const auto run = [&](const emulator::Settings& settings, Placement placement) {
      if (emulator() != nullptr) emulator()->configure(settings);
      return stage.run(context(), placement);
    };
    const Images first = run({}, Placement::front);
    const auto seed = static_cast<unsigned>(c.seed);
    ASSERT_TRUE(
        same_bits(run({.order = Order::shuffled, .seed = seed}, Placement::one_part), first))
        << describe(c);
    ASSERT_TRUE(same_bits(
        run({.order = Order::backwards, .multiprocessors = 132}, Placement::one_element), first))
        << describe(c);
    for (const Image& image : first) {
      bits.append(reinterpret_cast<const char*>(image.data()), image.size());
    }
  }
  RecordProperty("digest", std::to_string(std::hash<std::string>{}(bits)));
}

TEST_P(GpuRoutine, UsesABorrowedWorkspaceOrSaysHowMuchItNeeds) {
  for (const Case& c : sweep(gpu_shapes, kShapes)) {
    SCOPED_TRACE(describe(c));
    Stage stage(Problem(c, Data::random));
    const auto run_with = [&](Index bytes) {
      const auto workspace = allocate(bytes);
      const Context borrower = Context::cuda(0, nullptr, workspace.get(), bytes);
      const Call call = stage.place(Placement::front);
      if (emulator() != nullptr) emulator()->take_counts();
      std::string error = error_of([&] { invoke(borrower, call); });
      EXPECT_TRUE(emulator() == nullptr || emulator()->take_counts().allocations == 0);
      borrower.wait();
      return error;
    };
    const Images expected = stage.run(context(), Placement::front);
    if (const std::string error = run_with(0); !error.empty()) {
      const std::string start = "CUDA: this call needs a workspace of ";
      ASSERT_TRUE(error.starts_with(start)) << error;
      ASSERT_TRUE(same_bits(stage.outputs(), stage.initial_outputs()));
      ASSERT_EQ(run_with(std::stoll(error.substr(start.size()))), "");
    }
    ASSERT_TRUE(same_bits(stage.outputs(), expected));
  }
}

// alpha brings the imaginary part of a slice's sum into the real part of the diagonal.
class GpuHermitianProduct : public OnGpu<testing::Test> {};

TEST_F(GpuHermitianProduct, MakesItsDiagonalRealOnlyAfterAddingTheSlices) {
  for (const Op op : {Op::gemmt, Op::syr2k}) {
    Case c = cases(routine(op), {{9, 0, 700}}, 0).front();
    c.type = Type::c, c.alpha = {2, -3}, c.beta = 3;
    for (Layout& layout : c.layouts) layout.type = Type::c;
    c.layouts.back().structure = Structure::hermitian;
    EXPECT_TRUE(none(fault(Problem(c, Data::integers))));
  }
}

INSTANTIATE_TEST_SUITE_P(, GpuRoutine, testing::ValuesIn(routines()),
                         testing::PrintToStringParamName());

class GpuQueuedRoutine : public OnGpu<RoutineTest> {};

// The factors are zero during the capture, so a host that looked at them would skip the work.
TEST_P(GpuQueuedRoutine, IsCapturedAtItsFirstCallAndReadsFactorsWhenReplayed) {
  for (Case& c : sweep(gpu_shapes, kShapes)) {
    SCOPED_TRACE(describe(c));
    c.factors_on_device = true;
    Stage stage(Problem(c, Data::random));
    const Images expected = stage.run(context(), Placement::front);
    const Call call = stage.place(Placement::front);
    for (int which = 0; which < 2; ++which) {
      const Number zero = 0;
      copy_bytes(call.factor_addresses[which], &zero, size_of(c.type));
    }
    Stream stream;
    const auto replay = stream.capture([&] { invoke(stream.context(), call); });
    runtime().synchronize_device();
    ASSERT_TRUE(same_bits(stage.outputs(), stage.initial_outputs()));
    for (int again = 0; again < 2; ++again) {
      stage.place(Placement::front);
      replay();
      ASSERT_TRUE(same_bits(stage.outputs(), expected));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, GpuQueuedRoutine, routines_where(std::not_fn(invoke_waits)),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ridge::test
